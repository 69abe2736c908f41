//! Plays a script's commands and the chosen faults through a match.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::time::Duration;

use lockstep_room::testkit::{Link, Machine, Match, Trace};
use lockstep_room::{
    ClientStatus, CommandError, DelayPolicy, Event, Phase, Reason, RoomConfig, RoomStats,
};
use serde_json::json;

use crate::Result;
use crate::meter::Meter;
use crate::options::{Fault, Options};
use crate::report::Outcome;
use crate::script::{Command, Script};
use crate::world::{BUILD_ID, Journal, World};

const DATAGRAM_SIZE: usize = 1200;
const HANDOVER_TIME: Duration = Duration::from_secs(1);
/// How often a command is offered again to a client whose queue is full.
const RETRY: Duration = Duration::from_millis(10);
/// Play goes on this long after the last fault, so that the room notices it.
const AFTERMATH: Duration = Duration::from_secs(5);
/// The longest wait for the players to join, and for their last commands to run.
const PATIENCE: Duration = Duration::from_secs(600);

struct Run {
    game: Match<'static, World>,
    meter: Meter,
    /// The figures of the rooms that have handed over.
    rooms: Vec<RoomStats>,
}

pub fn play(script: &Script, options: &Options) -> Result<Outcome> {
    let mut faults = options.faults.clone();
    faults.sort_by_key(|&(at, _)| at);
    let victims = faults.iter().filter_map(|&(_, fault)| match fault {
        Fault::Outage { player, .. } | Fault::Corrupt { player } => Some(player),
        Fault::Handover => None,
    });
    let mut named = victims.chain(options.slow.iter().map(|&(player, _)| player));
    if let Some(player) = named.find(|&player| player >= script.seats.into()) {
        let last = script.seats - 1;
        return Err(format!("there is no player {player}: the file has 0 to {last}").into());
    }
    let game = set_up(script.seats, options)?;
    let mut run = Run { game, meter: Meter::new(script.seats), rooms: Vec::new() };
    if run.game.run_until(PATIENCE, |game| game.room().phase() != Phase::Lobby) {
        run.follow(&script.commands, &faults)?;
        run.run_until(PATIENCE, is_settled);
    }
    run.game.finish();
    Ok(run.outcome(script))
}

fn set_up(seats: u16, options: &Options) -> Result<Match<'static, World>> {
    let policy = if options.plain_delay { DelayPolicy::Plain } else { DelayPolicy::default() };
    let config = RoomConfig::builder(1).build_id(BUILD_ID).seats(seats).seed(options.seed);
    let config = config.delay_policy(policy).record(options.record.is_some()).build()?;
    let journal = Journal::default();
    let make_world = move || World::new(&journal);
    let mut game = match options.relay {
        true => Match::relay(config, make_world),
        false => Match::new(config, make_world),
    };
    let mut link = Link::rtt(options.rtt).loss(options.loss);
    if options.datagrams {
        link = link.datagrams(DATAGRAM_SIZE);
    }
    if let Some(prefix) = &options.link {
        game.join(link.clone().traces(trace(prefix, ".up")?, trace(prefix, ".down")?));
    }
    game.join_all(link);
    for &(player, step) in &options.slow {
        game.set_machine(player, Machine::default().step(step));
    }
    Ok(game)
}

fn trace(prefix: &OsStr, ending: &str) -> Result<Trace> {
    let mut path = prefix.to_owned();
    path.push(ending);
    crate::read(path.as_ref(), |text| Ok(text.parse()?))
}

/// Whether every client is out for good, or is in step and has seen all its commands run.
fn is_settled(game: &Match<'_, World>) -> bool {
    (0..game.clients()).map(|index| game.client(index)).all(|client| match client.status() {
        ClientStatus::Closed(_) => true,
        ClientStatus::Playing => client.stats().waiting_commands == 0,
        _ => false,
    })
}

/// Why a player did not stay to the end, if it didn't.
fn exit(game: &Match<'_, World>, player: u16) -> Option<String> {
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

impl Run {
    fn run_until(&mut self, limit: Duration, done: impl Fn(&Match<'_, World>) -> bool) {
        self.game.run_until(limit, |game| {
            self.meter.observe(game);
            done(game)
        });
    }

    /// Gives each command and fault its turn. Both are in order of time, which counts from now.
    fn follow(&mut self, commands: &[Command], faults: &[(Duration, Fault)]) -> Result<()> {
        let start = self.game.now();
        let end = faults.last().map_or(Duration::ZERO, |&(at, _)| at + AFTERMATH);
        let (mut commands, mut faults) = (commands.iter().peekable(), faults.iter().peekable());
        let mut due = vec![VecDeque::new(); self.game.clients()];
        loop {
            let now = self.game.now() - start;
            while let Some(&(_, fault)) = faults.next_if(|fault| fault.0 <= now) {
                self.cause(fault);
            }
            while let Some(command) = commands.next_if(|command| command.at <= now) {
                due[usize::from(command.player)].push_back(command);
            }
            due.iter_mut().try_for_each(|queue| self.submit(queue))?;
            let next = [
                commands.peek().map(|command| command.at),
                faults.peek().map(|fault| fault.0),
                due.iter().any(|queue| !queue.is_empty()).then_some(now + RETRY),
                (now < end).then_some(end),
            ];
            match next.into_iter().flatten().min() {
                Some(next) => self.run_until(next - now, |_| false),
                None => return Ok(()),
            }
        }
    }

    /// Submits one player's commands, as far as its client has room.
    fn submit(&mut self, queue: &mut VecDeque<&Command>) -> Result<()> {
        while let Some(command) = queue.front() {
            let player = command.player.into();
            match self.game.submit(player, &command.payload) {
                Ok(()) => self.meter.note_submit(player, self.game.now()),
                Err(CommandError::QueueFull) => break,
                // The outcome says why the player is out.
                Err(CommandError::Ended) => {}
                Err(error) => return Err(format!("line {}: {error}", command.line).into()),
            }
            queue.pop_front();
        }
        Ok(())
    }

    fn cause(&mut self, fault: Fault) {
        match fault {
            Fault::Outage { player, time } => self.game.cut(player, time),
            Fault::Corrupt { player } => self.game.corrupt(player, World::corrupt),
            Fault::Handover if self.game.room().phase() == Phase::Running => {
                self.rooms.push(self.game.hand_over(HANDOVER_TIME));
            }
            Fault::Handover => {}
        }
    }

    fn outcome(self, script: &Script) -> Outcome {
        let Self { game, mut meter, mut rooms } = self;
        rooms.push(game.room().stats());
        let total = |figure: fn(&RoomStats) -> u64| rooms.iter().map(figure).sum::<u64>();
        let clients = || (0..game.clients()).map(|index| game.client(index));

        let mut problems: Vec<_> = (0..script.seats).filter_map(|seat| exit(&game, seat)).collect();
        let worlds_agree = problems.is_empty() && game.worlds_agree();
        if !game.worlds_agree() {
            let is_tie = |event: &&Event| matches!(event, Event::Undecided { .. });
            problems.extend(game.events().iter().find(is_tie).map(Event::to_string));
            problems.push("the worlds do not agree".into());
        }
        let furthest = clients().max_by_key(|client| client.tick());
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
            "snapshot_resyncs": total(|room| room.snapshot_resyncs),
            "delay_mean": meter.delay_mean(),
            "delay_changes": total(|room| room.delay_changes),
            "stalls": meter.stalls,
            "latency_p50_ms": meter.latency_ms(50),
            "latency_p99_ms": meter.latency_ms(99),
            "bytes_down": total(|room| room.bytes_sent),
            "bytes_up": clients().map(|client| client.stats().bytes_sent).sum::<u64>(),
            "worlds_agree": worlds_agree,
        });
        let history = game.client(game.clients() - 1).world().history();
        Outcome { figures, history, recording: game.recording().to_vec(), problems }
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

            let replayed = play_back(&outcome.recording, Some(&script()));
            assert_eq!((replayed.problems, replayed.history), (vec![], outcome.history));
            let cut = play_back(&outcome.recording[..outcome.recording.len() - 1], None);
            assert!(cut.problems[0].contains("cut short"), "{:?}", cut.problems);
        }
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
