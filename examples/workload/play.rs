//! Plays a script's commands and the chosen faults through a match.

use std::time::Duration;

use lockstep_room::{ClientStatus, CommandError, Event, Phase, Reason, SavedGame, Simulation};

use crate::Result;
use crate::meter::Meter;
use crate::options::{Fault, Options};
use crate::report::Outcome;
use crate::save::save;
use crate::script::{Command, Script};
use crate::totals::Totals;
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
    totals: Totals,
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
            meter: Meter::new(seats, options.predict),
            totals: Totals::default(),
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
            Fault::Handover => self.totals.rooms.push(self.game.hand_over(HANDOVER_TIME)),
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
        self.totals.first_loads += self.game.room().stats().snapshot_resyncs;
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
        self.totals.add(&mut self.game);
        self.recordings.push(self.game.recording().to_vec());
    }

    fn outcome(self, script: &Script) -> Outcome {
        let Self { game, players, meter, totals, recordings, mut problems, .. } = self;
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

        let figures = totals.figures(&game, meter, executed.len(), worlds_agree);
        let history = game.client(game.clients() - 1).world().history();
        Outcome { figures, history, recordings, problems }
    }
}

#[cfg(test)]
mod tests;
