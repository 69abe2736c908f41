//! Plays a script's commands and the chosen faults through a match.

use std::time::Duration;

use lockstep_room::{
    ClientStatus, CommandError, Event, Phase, Reason, RoomStats, SavedGame, Simulation,
};
use serde_json::json;

use crate::Result;
use crate::meter::Meter;
use crate::options::{Fault, Options};
use crate::report::Outcome;
use crate::save::save;
use crate::script::{Command, Script};
use crate::venue::{self, Game, PATIENCE, Venue};
use crate::world::{Journal, World};

const HANDOVER_TIME: Duration = Duration::from_secs(1);
/// How often a command is offered again to a client whose queue is full.
const RETRY: Duration = Duration::from_millis(10);
/// Play goes on this long after the last fault, so that the room notices it.
const AFTERMATH: Duration = Duration::from_secs(5);

struct Run<'a> {
    venue: Venue<'a>,
    game: Game,
    clock: Clock,
    players: Vec<Player<'a>>,
    meter: Meter,
    /// The figures of the rooms that have handed over or finished.
    rooms: Vec<RoomStats>,
    /// What the clients of the finished matches sent.
    bytes_up: u64,
    /// The snapshots that brought saved games to new clients. A room counts them as resyncs.
    first_loads: u64,
    recordings: Vec<Vec<u8>>,
    problems: Vec<String>,
}

/// The script's time, which stands still from a save until the next match starts.
#[derive(Clone, Copy, Default)]
struct Clock {
    /// In the earlier matches.
    played: Duration,
    /// When this match started, in its own time.
    start: Duration,
}

impl Clock {
    fn read(self, game: &Game) -> Duration {
        self.played + (game.now() - self.start)
    }
}

/// What outlasts a seat's client.
#[derive(Clone, Default)]
struct Player<'a> {
    /// Every command whose time has come.
    due: Vec<&'a Command>,
    /// How many of those its client has been given, or ran before the last save.
    given: usize,
    away_until: Duration,
    /// Why it did not stay to the end, if it didn't.
    exit: Option<String>,
}

pub fn play(script: &Script, options: &Options) -> Result<Outcome> {
    let mut faults = options.faults.clone();
    faults.sort_by_key(|&(at, _)| at);
    let victims = faults.iter().filter_map(|&(_, fault)| match fault {
        Fault::Outage { player, .. } | Fault::Corrupt { player } => Some(player),
        Fault::Handover | Fault::Save => None,
    });
    let mut named = victims.chain(options.slow.iter().map(|&(player, _)| player));
    if let Some(player) = named.find(|&player| player >= script.seats.into()) {
        let last = script.seats - 1;
        return Err(format!("there is no player {player}: the file has 0 to {last}").into());
    }
    let mut run = Run::new(script.seats, options)?;
    if run.start(Duration::ZERO) {
        run.follow(&script.commands, &faults)?;
        run.run_until(PATIENCE, is_settled);
    }
    run.game.finish();
    run.keep_figures();
    run.note_exits();
    Ok(run.outcome(script))
}

/// Whether every client is out for good, or is in step and has seen all its commands run.
fn is_settled(game: &Game) -> bool {
    (0..game.clients()).map(|index| game.client(index)).all(|client| match client.status() {
        ClientStatus::Closed(_) => true,
        ClientStatus::Playing => client.stats().waiting_commands == 0,
        _ => false,
    })
}

/// Why a player did not stay to the end, if it didn't.
fn exit(game: &Game, player: u16) -> Option<String> {
    let by_room = game.events().iter().find_map(|event| match event {
        Event::Left { seat, reason } if seat.0 == player => Some(reason.clone()),
        _ => None,
    });
    let client = game.client(player.into());
    let reason = by_room.or(match client.status() {
        ClientStatus::Closed(reason) if reason != Reason::Ended => Some(reason),
        _ => None,
    })?;
    Some(format!("player {player} stopped at tick {}: {reason}", client.tick()))
}

impl<'a> Run<'a> {
    fn new(seats: u16, options: &'a Options) -> Result<Self> {
        let mut venue = Venue::new(seats, options)?;
        Ok(Self {
            game: venue.open(None)?,
            venue,
            clock: Clock::default(),
            players: vec![Player::default(); seats.into()],
            meter: Meter::new(seats),
            rooms: Vec::new(),
            bytes_up: 0,
            first_loads: 0,
            recordings: Vec::new(),
            problems: Vec::new(),
        })
    }

    /// Waits for the match to start, and returns whether it has. The script goes on from `played`.
    fn start(&mut self, played: Duration) -> bool {
        let has_started = venue::start(&mut self.game);
        self.clock = Clock { played, start: self.game.now() };
        has_started
    }

    fn now(&self) -> Duration {
        self.clock.read(&self.game)
    }

    fn run_until(&mut self, limit: Duration, done: impl Fn(&Game) -> bool) {
        self.game.run_until(limit, |game| {
            self.meter.observe(game, self.clock.read(game));
            done(game)
        });
    }

    /// Gives each command and fault its turn. Both are in order of time.
    fn follow(&mut self, commands: &'a [Command], faults: &[(Duration, Fault)]) -> Result<()> {
        let end = faults.last().map_or(Duration::ZERO, |&(at, _)| at + AFTERMATH);
        let (mut commands, mut faults) = (commands.iter().peekable(), faults.iter().peekable());
        loop {
            let now = self.now();
            while let Some(&(_, fault)) = faults.next_if(|fault| fault.0 <= now) {
                self.cause(fault)?;
            }
            while let Some(command) = commands.next_if(|command| command.at <= now) {
                self.players[usize::from(command.player)].due.push(command);
            }
            (0..self.players.len()).try_for_each(|player| self.submit(player))?;
            let next = [
                commands.peek().map(|command| command.at),
                faults.peek().map(|fault| fault.0),
                self.players.iter().any(|it| it.given < it.due.len()).then_some(now + RETRY),
                (now < end).then_some(end),
            ];
            match next.into_iter().flatten().min() {
                Some(next) => self.run_until(next - now, |_| false),
                None => return Ok(()),
            }
        }
    }

    /// Submits one player's commands, as far as its client has room.
    fn submit(&mut self, player: usize) -> Result<()> {
        let now = self.now();
        let Player { due, given, .. } = &mut self.players[player];
        while let Some(command) = due.get(*given) {
            match self.game.submit(player, &command.payload) {
                Ok(()) => self.meter.note_submit(player, *given, now),
                Err(CommandError::QueueFull) => break,
                // The outcome says why the player is out.
                Err(CommandError::Ended) => {}
                Err(error) => return Err(format!("line {}: {error}", command.line).into()),
            }
            *given += 1;
        }
        Ok(())
    }

    fn cause(&mut self, fault: Fault) -> Result<()> {
        match fault {
            Fault::Outage { player, time } => {
                self.game.cut(player, time);
                let until = self.now() + time;
                self.players[player].away_until = self.players[player].away_until.max(until);
            }
            Fault::Corrupt { player } => self.game.corrupt(player, World::corrupt),
            Fault::Handover | Fault::Save if self.game.room().phase() != Phase::Running => {}
            Fault::Handover => self.rooms.push(self.game.hand_over(HANDOVER_TIME)),
            Fault::Save => self.save_and_continue()?,
        }
        Ok(())
    }

    fn save_and_continue(&mut self) -> Result<()> {
        let now = self.now();
        let Some(bytes) = save(&mut self.game) else {
            self.problems.push(format!("the game could not be saved at {now:?}"));
            self.clock = Clock { played: now, start: self.game.now() };
            return Ok(());
        };
        self.note_exits();
        // A player who is away must not return to both matches, or its return counts twice.
        for (index, _) in self.players.iter().enumerate().filter(|(_, it)| it.away_until > now) {
            self.game.cut(index, PATIENCE);
        }
        // Only the room is waited for: a very slow client may need hours for its last frames.
        self.game.room_mut().end();
        self.game.run_until(PATIENCE, |game| game.room().phase() == Phase::Finished);
        self.keep_figures();

        let saved = SavedGame::read(&bytes)?;
        let mut world = World::new(&Journal::default());
        world.load(saved.state())?;
        self.game = self.venue.open(Some(saved))?;
        self.meter.note_new_clients();
        if !self.start(now) {
            self.problems.push(format!("the game that was saved at {now:?} did not start"));
        }
        self.first_loads += self.game.room().stats().snapshot_resyncs;
        for (index, player) in self.players.iter_mut().enumerate() {
            player.given = world.count(index);
            if player.exit.is_some() {
                self.game.client_mut(index).leave();
            } else if player.away_until > now {
                self.game.cut(index, player.away_until - now);
            }
        }
        Ok(())
    }

    fn note_exits(&mut self) {
        for (seat, player) in (0..).zip(&mut self.players) {
            player.exit = player.exit.take().or_else(|| exit(&self.game, seat));
        }
    }

    /// Keeps the figures and the replay of a match that has finished.
    fn keep_figures(&mut self) {
        let game = &self.game;
        self.rooms.push(game.room().stats());
        let sent = |index| game.client(index).stats().bytes_sent;
        self.bytes_up += (0..game.clients()).map(sent).sum::<u64>();
        self.recordings.push(game.recording().to_vec());
    }

    fn outcome(self, script: &Script) -> Outcome {
        let Self { game, players, mut meter, rooms, recordings, mut problems, .. } = self;
        let total = |figure: fn(&RoomStats) -> u64| rooms.iter().map(figure).sum::<u64>();
        let clients = (0..game.clients()).map(|index| game.client(index));

        let worlds_agree = players.iter().all(|it| it.exit.is_none()) && game.worlds_agree();
        problems.extend(players.into_iter().filter_map(|player| player.exit));
        if !game.worlds_agree() {
            let is_tie = |event: &&Event| matches!(event, Event::Undecided { .. });
            problems.extend(game.events().iter().find(is_tie).map(Event::to_string));
            problems.push("the worlds do not agree".into());
        }
        let furthest = clients.max_by_key(|client| client.tick());
        let executed = furthest.map_or(Vec::new(), |client| client.world().history());
        problems.extend(script.compare(&executed));

        let figures = json!({
            "players": script.seats,
            "ticks": game.room().tick(),
            "submitted": meter.submitted(),
            "executed": executed.len(),
            "late": total(|room| room.late_commands),
            "desyncs": total(|room| room.desyncs),
            "frame_resyncs": total(|room| room.frame_resyncs),
            "snapshot_resyncs": total(|room| room.snapshot_resyncs) - self.first_loads,
            "delay_mean": meter.delay_mean(),
            "delay_changes": total(|room| room.delay_changes),
            "stalls": meter.stalls,
            "latency_p50_ms": meter.latency_ms(50),
            "latency_p99_ms": meter.latency_ms(99),
            "bytes_down": total(|room| room.bytes_sent),
            "bytes_up": self.bytes_up,
            "worlds_agree": worlds_agree,
        });
        let history = game.client(game.clients() - 1).world().history();
        Outcome { figures, history, recordings, problems }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::verify::play_back;

    /// A minute of three players.
    fn script() -> Script {
        let line = |n: u32| format!("{}\t{}\t{n:08x}\n", n * 100, n % 3);
        Script::parse(&(0..600).map(line).collect::<String>()).unwrap()
    }

    fn run(script: &Script, args: &str) -> Outcome {
        play(script, &Options::parse(args.split_whitespace()).unwrap().unwrap()).unwrap()
    }

    #[test]
    fn a_clean_link_has_no_late_commands_and_no_stalls() {
        let Outcome { figures, problems, .. } = run(&script(), "--rtt 40");
        assert_eq!(problems, [""; 0]);
        assert!(figures["late"] == 0 && figures["stalls"] == 0, "{figures}");
        assert_eq!(figures["delay_mean"], 3.0);
        assert!((90.0..135.0).contains(&figures["latency_p50_ms"].as_f64().unwrap()), "{figures}");
        assert!(run(&script(), "--rtt 100 --loss 0.05").figures["stalls"].as_u64() > Some(10));
    }

    #[test]
    fn figures_dump_and_replay_span_snapshots_and_a_handover() {
        let faults = "--outage 2:5:10 --corrupt 2:25 --handover 40 --record unused";
        for mode in ["", "--relay"] {
            let outcome = run(&script(), &format!("{faults} {mode}"));
            let figures = &outcome.figures;
            assert_eq!(outcome.problems, [""; 0], "{mode}");
            assert!(figures["desyncs"] == 1 && figures["snapshot_resyncs"] == 2, "{figures}");
            assert_eq!(outcome.history.len(), 600);

            let replayed = play_back(&outcome.recordings[0], Some(&script()));
            assert_eq!((replayed.problems, replayed.history), (vec![], outcome.history));
            let cut = play_back(outcome.recordings[0].split_last().unwrap().1, None);
            assert!(cut.problems[0].contains("cut short"), "{:?}", cut.problems);
        }
    }

    #[test]
    fn saves_at_any_time_leave_every_command_to_run_once() {
        for args in [
            "--save 0",
            "--save 20 --save 20",
            "--save 90",
            "--rtt 0 --corrupt 0:20.02 --save 20.02",
            "--save 20.05 --save 20.1 --rtt 300 --loss 0.1 --datagrams",
            "--save 30 --slow 1:47.6",
            "--handover 20 --save 20 --handover 20",
            "--outage 0:10:8 --outage 1:10:8 --outage 2:10:8 --save 12",
        ] {
            for mode in ["", "--relay"] {
                let Outcome { figures, history, problems, .. } =
                    run(&script(), &format!("{args} {mode}"));
                assert_eq!(problems, [""; 0], "{args} {mode}");
                assert_eq!(script().compare(&history), [""; 0], "{args} {mode}");
                assert!(figures["submitted"] == 600 && figures["executed"] == 600, "{figures}");
            }
        }
    }

    #[test]
    fn figures_add_up_over_saves() {
        for mode in ["", "--relay"] {
            let faults = format!("--outage 0:5:2 --outage 1:15:20 --corrupt 2:40 {mode}");
            let whole = run(&script(), &faults).figures;
            let parts = run(&script(), &format!("{faults} --save 6 --save 25 --save 45")).figures;
            for name in ["desyncs", "frame_resyncs", "snapshot_resyncs", "worlds_agree"] {
                assert_eq!(parts[name], whole[name], "{name} {mode}");
            }
            // The slowest commands are those of the long outage, which a save must not shorten.
            for name in ["ticks", "bytes_up", "bytes_down", "latency_p50_ms", "latency_p99_ms"] {
                let ratio = parts[name].as_f64().unwrap() / whole[name].as_f64().unwrap();
                assert!((0.95..1.2).contains(&ratio), "{name} {mode}: {parts} against {whole}");
            }
        }
    }

    #[test]
    fn each_match_of_a_saved_game_has_a_replay() {
        for mode in ["", "--relay"] {
            let outcome = run(&script(), &format!("--save 20 --save 40 --record unused {mode}"));
            let [first, second, last] = &outcome.recordings[..] else { panic!("not three") };
            for earlier in [first, second] {
                assert_eq!(play_back(earlier, None).problems, [""; 0], "{mode}");
            }
            let last = play_back(last, Some(&script()));
            assert_eq!(last.problems, [""; 0], "{mode}");
            assert!(last.history.len() >= 200 && outcome.history.ends_with(&last.history));
        }
    }

    #[test]
    fn a_save_does_not_give_a_lost_seat_back() {
        let [whole, parts] =
            ["", "--save 45"].map(|save| run(&script(), &format!("--outage 1:5:40 {save}")));
        assert_eq!(parts.problems, whole.problems);
        assert_eq!(parts.figures["executed"], whole.figures["executed"]);
    }

    #[test]
    fn a_save_does_not_wait_for_a_hopeless_machine() {
        let problems = run(&script(), "--slow 0:60000 --save 3").problems;
        assert!(problems[0].starts_with("player 0 stopped"), "{problems:?}");
    }

    #[test]
    fn a_save_that_no_world_is_fit_for_fails_the_run() {
        let duel = Script::parse("0\t0\t01\n0\t1\t02").unwrap();
        let problems = run(&duel, "--relay --corrupt 0:1 --save 2").problems;
        assert_eq!(problems[0], "the game could not be saved at 2s");
    }

    #[test]
    fn a_step_that_outlasts_two_ticks_stalls_its_player() {
        let quick = run(&script(), "--slow 1:5 --slow 2:0.5");
        assert_eq!((quick.problems, quick.figures["stalls"].as_u64()), (vec![], Some(0)));
        assert!(run(&script(), "--slow 1:70").figures["stalls"].as_u64() > Some(0));
    }

    #[test]
    fn a_slow_player_must_be_in_the_file() {
        let options = Options::parse(["--slow", "3:10"]).unwrap().unwrap();
        let error = play(&script(), &options).unwrap_err();
        assert_eq!(error.to_string(), "there is no player 3: the file has 0 to 2");
    }

    #[test]
    fn a_player_who_loses_its_seat_fails_the_run() {
        let outcome = run(&script(), "--outage 1:5:40");
        assert!(outcome.problems[0].contains("expired"), "{:?}", outcome.problems);
        assert_eq!(outcome.figures["worlds_agree"], false);
    }

    #[test]
    fn a_burst_waits_for_room_in_the_client() {
        let burst = format!("0\t0\t{}\n", "ab".repeat(10_000)).repeat(40);
        let outcome = run(&Script::parse(&burst).unwrap(), "");
        assert_eq!((outcome.problems, outcome.history.len()), (vec![], 40));
    }
}
