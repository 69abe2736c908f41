//! A player's or spectator's side of a match.
//!
//! [`Client`] decides nothing but the order of steps over its parts. This file has `poll` and the
//! game's calls, and `intake` has `handle`.

mod commands;
mod config;
mod connection;
mod dialer;
mod event;
mod fate;
mod intake;
mod playout;
mod prediction;
mod replica;
mod requests;
mod session;
mod stats;
mod uplink;

use alloc::boxed::Box;
use alloc::string::ToString;
use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;

pub use config::{ClientConfig, ClientConfigBuilder};
pub use event::{ClientEvent, ClientOutput};
pub use fate::{CommandId, Fate};
pub use prediction::Prediction;
pub use stats::{ClientStats, ClientStatus};

use crate::format::control::{Limits, Pace, Timeline};
use crate::format::extensions::Up;
use crate::format::input::Progress;
use crate::format::mail::Bookmark;
use crate::format::messages::ToRoom;
use crate::format::protocol::Feature;
use crate::format::requests::Request;
use crate::ids::{Seat, Tick};
use crate::lobby::{Lobby, Stage};
use crate::message::Recipients;
use crate::reason::{CommandError, Fault, Reason};
use crate::request::{RequestError, RequestId};
use crate::runner::Runner;
use crate::saved::{SavedGame, SavedGameError};
use crate::simulation::{Setup, Simulation, StateError};
use crate::time::{Clock, LONGEST, MS, Nanos, Wake};
use crate::transport::outbox::Duty;
use crate::workload::Workload;
use commands::Commands;
use connection::{Connection, Life};
use dialer::Dial;
use event::Outbox;
use playout::Playout;
use prediction::Predictor;
use replica::{Loaded, Replica};
use requests::Requests;
use session::{Probe, Wanted};
use uplink::Round;

/// The rest between two bouts of catching up, in which the game can draw.
const BREATHER: Nanos = MS;
/// A client whose frames are overdue by more than this is catching up.
const OVERDUE: Nanos = 200 * MS;

/// A player or spectator: a state machine that owns a world and steps it.
///
/// It is driven like a [`Room`](crate::Room): [`handle`](Self::handle) what the transport did,
/// then [`poll`](Self::poll) until it says to wait. It asks for connections by itself, so the same
/// loop also reconnects.
pub struct Client<S: Simulation> {
    config: ClientConfig,
    clock: Clock,
    connection: Connection,
    /// `None` until the first welcome.
    room: Option<RoomInfo>,
    limits: Limits,
    pace: Pace,
    replica: Replica<S>,
    playout: Playout,
    commands: Commands,
    /// These four are `None` until the game or the room has a use for them.
    predictor: Option<Box<Predictor<S>>>,
    requests: Option<Box<Requests>>,
    bookmark: Option<Bookmark>,
    lobby: Option<Box<Lobby>>,
    outbox: Outbox,
    /// Something has changed since the world was last stepped and the room last told.
    has_work: bool,
    workload: Workload,
    /// The most steps between two waits.
    step_budget: u32,
    /// The room is told what has come before more is stepped, since steps seem to be slow.
    acks_first: bool,
    /// How long, at most, stepping has kept what has come from being acknowledged.
    held: Nanos,
    /// The client has waited since its snapshot became whole.
    may_load: bool,
    rtt: Option<Duration>,
    bytes_received: u64,
}

#[derive(Debug)]
struct RoomInfo {
    timeline: Timeline,
    seat: Option<Seat>,
    setup: Setup,
    /// That of the setup, while a lobby may change it. The world is built only after that.
    revision: Option<u64>,
    takes_requests: bool,
}

/// The game's calls.
impl<S: Simulation> Client<S> {
    /// A client that has yet to connect. The world is [started](Simulation::start) when a room
    /// welcomes it, or when that room's lobby is over.
    #[must_use]
    pub fn new(config: ClientConfig, world: S) -> Self {
        Self {
            clock: Clock::default(),
            connection: Connection::default(),
            room: None,
            limits: Limits::DEFAULT,
            pace: Pace::NORMAL,
            replica: Replica::new(world),
            playout: Playout::new(&config),
            commands: Commands::default(),
            predictor: None,
            requests: None,
            bookmark: None,
            lobby: None,
            outbox: Outbox::default(),
            has_work: true,
            workload: Workload::default(),
            step_budget: 1,
            acks_first: false,
            held: 0,
            may_load: false,
            rtt: None,
            bytes_received: 0,
            config,
        }
    }

    /// Queues a command, which goes out with the next poll. It runs exactly once, in order, on
    /// every world. While the client has no connection, it waits.
    ///
    /// # Errors
    /// When the command is past one of the room's limits (the default ones, before the first
    /// welcome), the client is a spectator, or the match is over for it. Nothing is queued then.
    #[inline]
    pub fn submit(&mut self, command: &S::Command) -> Result<(), CommandError> {
        self.push_command(command, false).map(drop)
    }

    /// As [`Self::submit`], and [`ClientEvent::CommandSettled`] will tell whether this very command ran,
    /// was refused or was lost.
    ///
    /// # Errors
    /// As [`Self::submit`].
    pub fn submit_tracked(&mut self, command: &S::Command) -> Result<CommandId, CommandError> {
        self.push_command(command, true)
    }

    #[inline]
    fn push_command(
        &mut self,
        command: &S::Command,
        tracked: bool,
    ) -> Result<CommandId, CommandError> {
        if self.config.spectator {
            return Err(CommandError::NoSeat);
        }
        if !matches!(self.connection.life(), Life::Staying) || self.replica.last_tick().is_some() {
            return Err(CommandError::Ended);
        }
        self.has_work = true;
        self.commands.push(command, &self.limits, tracked)
    }

    /// Gives up the seat for good. Poll on until [`ClientOutput::Finished`].
    ///
    /// The commands that were submitted still run, but before the first tick they are reported as lost. A
    /// player with no connection tries for three seconds to open one. If it can't, the room holds the seat
    /// until it expires.
    pub fn leave(&mut self) {
        self.connection.leave();
        self.has_work = true;
    }

    /// Drops the connection and opens another at once, as when the network has changed.
    pub fn reconnect(&mut self) {
        self.hang_up(Reason::ConnectionLost);
        self.connection.dial_at_once();
    }

    /// The confirmed world, as of [`Self::tick`]. It is as it was given until it is started.
    #[must_use]
    pub fn world(&self) -> &S {
        self.replica.runner().world()
    }

    /// Gives up the client for its world.
    #[must_use]
    pub fn into_world(self) -> S {
        self.replica.into_world()
    }

    #[cfg(feature = "testkit")]
    pub(crate) fn runner_mut(&mut self) -> &mut Runner<S> {
        self.replica.runner_mut()
    }

    #[cfg(feature = "testkit")]
    pub(crate) fn predicted_runner_mut(&mut self) -> Option<&mut Runner<S>> {
        self.predictor.as_mut().map(|predictor| predictor.runner_mut())
    }

    pub(crate) fn runner(&self) -> &Runner<S> {
        self.replica.runner()
    }

    /// Aims commands at the next tick, whatever the input delay.
    pub(crate) fn skip_delay(&mut self, skips: bool) {
        self.commands.skip_delay(skips);
    }

    /// Whether a frame or a snapshot waits only for another poll.
    pub(crate) fn has_backlog(&self) -> bool {
        self.replica.can_step() || self.replica.can_load()
    }

    /// Saves the game as of [`Self::tick`], to be continued in a new match. It works after the client has
    /// finished too, so a player whose host has quit can host on.
    ///
    /// The room judges a tick a round trip after it is stepped, so the very last may be unchecked. In a
    /// room of release 0.1, a client that has had a snapshot takes every seat to have been in play then.
    ///
    /// # Errors
    /// When there is no world that is fit to save, or its own `save` fails.
    pub fn save_game(&self) -> Result<SavedGame, SavedGameError> {
        self.replica.save_game(&self.config.build_id, self.setup().ok_or(SavedGameError::NoWorld)?)
    }

    /// The last tick that the world has executed.
    #[must_use]
    pub fn tick(&self) -> Tick {
        self.replica.tick()
    }

    /// Whether the world has stepped the last frame of the match. A client that was away at the end
    /// finishes without, and its world is then not the final one.
    #[must_use]
    pub fn reached_end(&self) -> bool {
        self.replica.reached_end()
    }

    /// Whether the world is running through frames that are long overdue, as after a drop or on a
    /// slow machine. A game can mute its sounds and skip its effects meanwhile.
    #[must_use]
    pub fn is_catching_up(&self) -> bool {
        let waiting = self.replica.can_step().then(|| self.replica.newest() - self.tick());
        waiting.is_some_and(|frames| self.playout.overdue(frames) > OVERDUE)
    }

    /// How far the last poll was from the last step to the next, from 0 to 1. Draw the world that
    /// far between its previous state and its present one.
    #[must_use]
    pub fn tick_fraction(&self) -> f32 {
        self.playout.fraction(self.clock.real())
    }

    /// The player's seat, once a room has welcomed it.
    #[must_use]
    #[inline]
    pub fn seat(&self) -> Option<Seat> {
        self.room.as_ref()?.seat
    }

    /// What the world starts from, once a room has welcomed the client. In a lobby it is not final, and
    /// has no profiles yet.
    #[must_use]
    pub fn setup(&self) -> Option<&Setup> {
        self.room.as_ref().map(|room| &room.setup)
    }

    /// Who is there, once a room has said so: one with a [lobby](crate::RoomConfigBuilder::lobby), that
    /// waits for worlds, or that lets players pause. A delayed spectator is told no more of it after the
    /// start.
    #[must_use]
    pub fn lobby(&self) -> Option<&Lobby> {
        self.lobby.as_deref()
    }

    /// What the client is doing.
    #[must_use]
    pub fn status(&self) -> ClientStatus {
        match (self.connection.life(), self.replica.loading()) {
            (Life::Finished(reason), _) => ClientStatus::Closed(reason.clone()),
            (Life::Stopping(_), _) => ClientStatus::Playing,
            _ if !self.connection.is_welcomed() => ClientStatus::Connecting,
            _ if self.room.as_ref().is_some_and(|room| room.revision.is_some()) => {
                ClientStatus::Lobby
            }
            (_, Some(loading)) => loading,
            _ if self.pace.paused => ClientStatus::Paused,
            _ if self.replica.newest() == 0
                || self.lobby().is_some_and(|it| it.stage != Stage::Playing) =>
            {
                ClientStatus::Lobby
            }
            _ => ClientStatus::Playing,
        }
    }

    /// The client's figures.
    #[must_use]
    pub fn stats(&self) -> ClientStats {
        let mut stats = ClientStats {
            rtt: self.rtt,
            delay: self.commands.delay(),
            waiting_commands: self.commands.len(),
            bytes_sent: self.outbox.bytes_sent(),
            bytes_received: self.bytes_received,
            ..ClientStats::default()
        };
        self.replica.fill_stats(&mut stats);
        self.playout.fill_stats(&mut stats);
        self.predictor.iter().for_each(|predictor| predictor.fill_stats(&mut stats));
        stats
    }
}

/// Prediction: showing one's own commands at once.
impl<S: Simulation> Client<S> {
    /// Runs `world` ahead of the confirmed world from now on, with this player's commands at the ticks that
    /// they are aimed at. Draw [`Self::predicted_world`], and a command shows at the next tick.
    ///
    /// Pass `world` as you would to [`Self::new`]. It needs nothing of the room, and no checksum, snapshot or
    /// saved game sees it. The confirmed world then steps each frame as it arrives, and commands are aimed by
    /// this client's own round trip, which no longer counts towards the room's input delay.
    pub fn predict(&mut self, world: S, settings: Prediction) {
        self.stop_predicting();
        let mut predictor = Box::new(Predictor::new(world, settings));
        predictor.note_rtt(self.rtt);
        predictor.set_pace(self.pace.paused, (1, 1), self.tick());
        let room = self.room.as_ref().filter(|room| room.revision.is_none());
        let result =
            room.map_or(Ok(()), |room| predictor.start(&room.setup, self.limits.command_depth));
        self.predictor = Some(predictor);
        self.playout.set_predicting(true);
        self.tell(Up::AimsItself(true));
        self.check_prediction(result);
    }

    /// Goes back to the confirmed world alone, and returns the other.
    pub fn stop_predicting(&mut self) -> Option<S> {
        let predictor = self.predictor.take()?;
        self.playout.set_predicting(false);
        self.commands.aim_at(None);
        self.tell(Up::AimsItself(false));
        Some(predictor.into_world())
    }

    /// The world to draw: the predicted one while that is ahead, and otherwise the confirmed one.
    #[must_use]
    pub fn predicted_world(&self) -> &S {
        self.shown().world()
    }

    /// The tick of [`Self::predicted_world`].
    #[must_use]
    pub fn predicted_tick(&self) -> Tick {
        self.shown().tick()
    }

    /// As [`Self::tick_fraction`], for [`Self::predicted_world`].
    #[must_use]
    pub fn predicted_fraction(&self) -> f32 {
        let fraction = |it: &Predictor<S>| it.fraction(self.clock.real(), self.playout.interval());
        self.predictor.as_deref().map_or_else(|| self.tick_fraction(), fraction)
    }

    pub(crate) fn enable_step_events(&mut self) {
        self.config.step_events = true;
    }

    fn shown(&self) -> &Runner<S> {
        let predictor = self.predictor.as_ref().filter(|_| !self.connection.is_finished());
        predictor.and_then(|it| it.ahead_of(self.tick())).unwrap_or(self.replica.runner())
    }

    #[inline(never)]
    fn step_prediction(&mut self) {
        let seat = self.seat().filter(|&seat| self.replica.knows(seat));
        let mut cx = prediction::Context {
            now: self.clock.real(),
            confirmed: self.replica.runner(),
            may_copy: self.replica.can_predict(),
            seat,
            commands: &self.commands,
            playout: &self.playout,
            last_tick: self.replica.last_tick(),
            step_events: self.config.step_events,
            workload: &mut self.workload,
            outbox: &mut self.outbox,
        };
        let result = self.predictor.as_mut().map_or(Ok(()), |predictor| predictor.poll(&mut cx));
        self.check_prediction(result);
    }

    fn check_prediction(&mut self, result: Result<(), StateError>) {
        if let Err(error) = result {
            self.stop_predicting();
            self.outbox.event(ClientEvent::PredictionFailed { error });
        }
    }
}

/// Requests: what the game asks of the room beside its commands.
///
/// Each goes out with the next poll, or waits for a connection. The room takes each once, in order, and
/// [`ClientEvent::RequestDone`] or [`ClientEvent::RequestRefused`] answers it. An `Err` means that it
/// is already known to fail, and then nothing is queued.
#[expect(clippy::missing_errors_doc, reason = "they are the same for all, and stand above")]
impl<S: Simulation> Client<S> {
    /// Sends the game's own bytes, in a lobby, in play or in a pause. It needs a room with
    /// [`messages`](crate::RoomConfigBuilder::messages).
    pub fn send_message(
        &mut self,
        to: impl Into<Recipients>,
        bytes: impl Into<Vec<u8>>,
    ) -> Result<RequestId, RequestError> {
        let to = to.into().sorted();
        let seats = self.setup().map_or(crate::format::v1::MAX_SEATS, |setup| setup.seats);
        if to.listed().iter().any(|seat| seat.0 >= seats) {
            return Err(RequestError::NoSuchSeat);
        }
        self.request(Request::Message(to, bytes.into()))
    }

    /// Sets this player's profile, of up to 1 KiB, which all can see and the worlds are built from. After
    /// the lobby only a player with none can set one. That reaches no world, and in a saved game none does.
    pub fn set_profile(&mut self, profile: impl Into<Vec<u8>>) -> Result<RequestId, RequestError> {
        self.request(Request::Profile(profile.into()))
    }

    /// Agrees to the [setup](Self::setup) as it is now, or takes that back. Before the first welcome it
    /// agrees to the first that comes.
    pub fn set_ready(&mut self, ready: bool) -> Result<RequestId, RequestError> {
        let revision = self.room.as_ref().and_then(|room| room.revision).unwrap_or(0);
        self.request(if ready { Request::Ready(revision) } else { Request::Unready })
    }

    /// As the lobby's leader, replaces [`Setup::data`] with up to 16 KiB. That clears every ready flag.
    pub fn set_setup(&mut self, data: impl Into<Vec<u8>>) -> Result<RequestId, RequestError> {
        self.request(Request::Setup(data.into()))
    }

    /// As the lobby's leader, starts the match with those who are there. The others must be ready.
    pub fn request_start(&mut self) -> Result<RequestId, RequestError> {
        self.request(Request::Start)
    }

    /// Uses one of the seat's [pauses](crate::RoomConfigBuilder::player_pauses).
    pub fn request_pause(&mut self) -> Result<RequestId, RequestError> {
        self.request(Request::Pause)
    }

    /// Ends this player's pause, or another's that has lasted
    /// [long enough](crate::RoomConfigBuilder::min_pause).
    pub fn request_resume(&mut self) -> Result<RequestId, RequestError> {
        self.request(Request::Resume)
    }

    /// Says how the match came out, once, in up to 16 KiB. Results are compared byte for byte, so derive
    /// them from the world alone. A room with [`results`](crate::RoomConfigBuilder::results) waits for
    /// them after its last tick.
    pub fn report_result(&mut self, result: impl Into<Vec<u8>>) -> Result<RequestId, RequestError> {
        self.request(Request::Result(result.into()))
    }

    fn request(&mut self, request: Request) -> Result<RequestId, RequestError> {
        if !matches!(self.connection.life(), Life::Staying) {
            return Err(RequestError::Ended);
        }
        let is_for_players = !matches!(request, Request::Message(..));
        if self.room.as_ref().is_some_and(|room| !room.takes_requests)
            || (is_for_players && self.config.spectator)
        {
            return Err(RequestError::NotAllowed);
        }
        self.has_work = true;
        self.requests.get_or_insert_default().push(request)
    }
}

/// What time brings.
impl<S: Simulation> Client<S> {
    /// Moves the client to `now`, steps the frames that are due, and returns the next duty. Call it
    /// again, with the same `now`, until it returns [`ClientOutput::Wait`] or
    /// [`ClientOutput::Finished`].
    ///
    /// `now` is the time since any epoch that the game likes. If it goes backwards, no time passes.
    pub fn poll(&mut self, now: Duration) -> ClientOutput<'_> {
        if let Some(wake) = self.clock.advance(now) {
            self.note_wake(wake);
        }
        self.outbox.settle();
        if self.has_work {
            self.take_in();
            if self.acks_first {
                self.send_first();
            }
            if self.outbox.is_empty() && !self.connection.is_finished() {
                self.has_work = false;
                if core::mem::take(&mut self.may_load) {
                    self.load_snapshot();
                }
                self.step_frames();
                self.send();
            }
        }

        // Only once the game has taken what is to be sent, so that a rollback holds nothing up.
        if self.predictor.is_some()
            && self.outbox.is_empty()
            && !self.replica.can_step()
            && !self.connection.is_finished()
        {
            self.step_prediction();
        }

        let mut idle = LONGEST;
        if self.outbox.is_empty() {
            match self.connection.dial(self.clock.awake(), &self.config) {
                Some(Dial::Connect(conn)) => return ClientOutput::Connect(conn),
                Some(Dial::TimedOut) => self.hang_up(Reason::Silent),
                Some(Dial::GiveUp) if self.connection.life() == &Life::Leaving => {
                    self.abort(Reason::Left)
                }
                Some(Dial::GiveUp) => self.abort(Reason::Unreachable),
                Some(Dial::Wait(time)) => idle = time,
                None => {}
            }
        }
        self.announce_end();
        if self.outbox.is_empty() && !self.connection.is_finished() {
            let idle = idle.min(self.idle_time());
            self.workload.note_wait();
            (self.may_load, self.has_work) = (self.replica.can_load(), true);
            return ClientOutput::Wait(self.clock.wait(now, idle));
        }
        match self.outbox.pop() {
            Some(Duty::Send(transmit)) => ClientOutput::Send(transmit),
            Some(Duty::Close(conn)) => ClientOutput::Close(conn),
            Some(Duty::Event(event)) => ClientOutput::Event(event),
            None => ClientOutput::Finished,
        }
    }

    #[inline]
    fn note_wake(&mut self, wake: Wake) {
        self.has_work = true;
        self.playout.note_overslept(wake.overslept);
        let interval = self.playout.interval();
        self.acks_first = self.workload.note_wake(wake) && wake.gap > interval + BREATHER / 2;
        self.held = match self.acks_first {
            // The wait behind the last bout, and perhaps one behind the next for the game to flush.
            true if self.workload.cost() > interval / 2 => 2 * wake.gap,
            // However seldom a game polls, its newest frame has waited no more than a tick.
            true if wake.overslept > BREATHER => interval,
            _ => 0,
        };
    }

    /// Gives the time to all that was handled since the last poll.
    #[inline]
    fn take_in(&mut self) {
        let Some(session) = self.connection.session() else {
            return;
        };
        let now = self.clock.awake();
        if now >= session.stamp(now, self.playout.interval(), &self.limits) {
            self.hang_up(Reason::Silent);
        } else if let Some(arrived) = self.replica.take_arrivals() {
            self.playout.note_arrival(arrived.start, arrived.end, self.clock.real());
        }
    }

    /// A load may take long. It comes after a wait, so that the game has flushed the last chunk's
    /// acknowledgement, from which the room knows to be patient.
    #[cold]
    #[inline(never)]
    fn load_snapshot(&mut self) {
        let before = self.tick();
        let (Some(Loaded { id, result }), Some(session)) =
            (self.replica.load(), self.connection.session())
        else {
            return;
        };
        let tick = self.replica.tick();
        self.predictor.iter_mut().for_each(|predictor| predictor.note_snapshot(before, tick));
        match result {
            Ok(repaired) => {
                session.check_from(tick + 1);
                session.tell(&mut self.outbox, &ToRoom::Loaded { id });
                self.outbox.event(ClientEvent::SnapshotLoaded { tick });
                if repaired {
                    self.outbox.event(ClientEvent::Repaired);
                }
            }
            Err(error) => {
                session.tell(&mut self.outbox, &ToRoom::Rejected { id });
                self.outbox.event(ClientEvent::SnapshotRejected { error });
            }
        }
    }

    #[inline]
    fn step_frames(&mut self) {
        self.answer_probes();
        let now = self.clock.real();
        while self.replica.can_step()
            && self.workload.may_step(self.step_budget)
            && self.playout.is_due(self.tick() + 1, now)
        {
            // The world that a connection starts with is checked too.
            self.report_checksum(false);
            self.step();
            self.answer_probes();
            self.report_checksum(false);
            if self.config.step_events {
                self.has_work = true;
                return self.outbox.event(ClientEvent::Stepped { tick: self.tick() });
            }
        }
    }

    #[inline]
    fn step(&mut self) {
        let (seat, tick) = (self.seat(), self.tick() + 1);
        let result = match self.predictor {
            Some(_) => self.step_with_predictor(seat, tick),
            None => self.replica.step(
                #[inline(always)]
                |entry| self.commands.observe(entry, tick, seat, &mut self.outbox),
            ),
        };
        self.workload.note_step();
        self.playout.note_step(tick, self.clock.real());
        if let Err(fault) = result {
            self.hang_up(Reason::Fault(fault));
        }
    }

    /// Apart from [`Self::step`], so that a game that does not predict pays nothing for it.
    #[inline(never)]
    fn step_with_predictor(&mut self, seat: Option<Seat>, tick: Tick) -> Result<(), Fault> {
        let Some(predictor) = &mut self.predictor else {
            return Ok(());
        };
        let result = self.replica.step(|entry| {
            self.commands.observe(entry, tick, seat, &mut self.outbox);
            predictor.observe(entry, tick, seat);
        });
        predictor.note_confirmed(self.replica.tick(), self.clock.real(), self.playout.interval());
        result
    }

    /// Reports the checksum of the world's tick, if that is a checked one or was `asked` for.
    #[inline(always)]
    fn report_checksum(&mut self, asked: bool) {
        let tick = self.tick();
        if self.replica.is_playing()
            && let Some(session) = self.connection.session()
            && (!self.config.spectator || session.dialect().has(Feature::SpectatorChecksums))
            && (asked || session.owes_checksum(tick, &self.limits))
        {
            match self.replica.checksum() {
                Ok(checksum) => {
                    session.report(tick, checksum, self.clock.awake());

                    if let Some(size) =
                        self.replica.check_size(checksum, self.limits.snapshot_bytes)
                    {
                        self.tell(Up::WorldTooLarge { size: size as u64 });
                    }
                }
                Err(error) => self.abort(Reason::WorldFailed(error.to_string())),
            }
        }
    }

    #[inline]
    fn answer_probes(&mut self) {
        while self.replica.is_playing()
            && let Some(probe) =
                self.connection.session().and_then(|it| it.pop_probe(self.replica.tick()))
        {
            self.answer(probe);
        }
    }

    #[cold]
    fn answer(&mut self, Probe { tick, wants }: Probe) {
        let is_here = tick == self.tick();
        if is_here && wants != Wanted::FullChecksum {
            self.report_checksum(true);
        } else if is_here && let Ok(checksum) = self.replica.full_checksum() {
            self.tell(Up::FullChecksum { tick, checksum });
        }
        if let (Wanted::State(id), Some(session)) = (wants, self.connection.session()) {
            let mut state = is_here.then(|| self.replica.runner().save().ok()).flatten();
            if let Some(large) =
                state.take_if(|state| state.len() > self.limits.snapshot_bytes as usize)
            {
                session.tell(
                    &mut self.outbox,
                    &ToRoom::Extension(Up::WorldTooLarge { size: large.len() as u64 }),
                );
            }
            session.begin_upload(id, state, self.clock.awake(), &mut self.outbox);
        }
    }

    /// Acknowledges what has come, before more slow steps hold that back.
    #[cold]
    fn send_first(&mut self) {
        self.acks_first = false;
        self.send();
    }

    #[inline(always)]
    fn send(&mut self) {
        let is_leaving = matches!(self.connection.life(), Life::Leaving);
        let Some(session) = self.connection.sending() else {
            return;
        };
        if is_leaving {
            session.hurry();
        }
        let tells_progress = self.replica.is_playing() && session.dialect().has(Feature::Progress);
        let progress = Progress { stepped: self.replica.tick(), held_ms: (self.held / MS) as u64 };
        let round = Round {
            progress: tells_progress.then_some(progress),
            conn: session.conn(),
            ack: self.replica.receiving().unwrap_or(0),
            now: self.clock.awake(),
            tick_interval: self.playout.interval(),
            limits: &self.limits,
            transferring: self.replica.is_downloading(),
            may_be_brief: session.dialect().has(Feature::BriefDatagrams),
        };
        if let Some(predictor) = &self.predictor {
            let newest = round.ack.max(self.commands.known_up_to());
            let aim =
                predictor.aim(newest, self.commands.delay(), &self.playout, self.clock.real());
            // After a return to a checkpoint, both worlds are in lost ticks until the snapshot comes.
            self.commands.aim_at(Some(aim).filter(|_| self.replica.runner().tick() <= newest));
        }
        session.send(round, &mut self.commands, &mut self.outbox);
        if self.replica.is_downloading() {
            session.send_pieces(self.clock.awake(), &mut self.outbox, |it| {
                self.replica.next_pieces(it)
            });
        }
        while let Some(request) = self.requests.as_mut().and_then(|it| it.next_to_send()) {
            self.tell(Up::Request(request));
        }
        if is_leaving {
            self.connection.become_parting(&mut self.outbox);
        }
    }

    /// Tells the game when its world reaches the last tick, and when the client is done.
    #[inline]
    fn announce_end(&mut self) {
        if let Some(event) = self.replica.check_end() {
            self.outbox.event(event);
        }
        if !self.replica.has_frames()
            && let Some(reason) = self.connection.finish()
        {
            self.commands.abandon(&mut self.outbox);
            self.abandon_requests(RequestError::Ended);
            self.outbox.event(ClientEvent::Closed { reason });
        }
    }

    /// How long the client has nothing to do, dialling aside.
    #[inline]
    fn idle_time(&self) -> Nanos {
        let now = self.clock.real();
        let step = match self.replica.can_step() {
            true if self.workload.may_step(self.step_budget) => {
                self.playout.time_until(self.tick() + 1, now)
            }
            true => self.playout.time_until(self.tick() + 1, now).max(BREATHER),
            false if self.replica.can_load() => 0,
            false => self.playout.time_until_stall(now).unwrap_or(LONGEST),
        };
        let predicted = self
            .predictor
            .as_ref()
            .filter(|_| !self.replica.can_step())
            .and_then(|it| it.next_due());
        let step = predicted.map_or(step, |due| step.min(due - now));
        let deadline = self.connection.deadline(&self.limits);
        deadline.map_or(step, |deadline| step.min(deadline - self.clock.awake()))
    }
}

impl<S: Simulation> fmt::Debug for Client<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("seat", &self.seat())
            .field("status", &self.status())
            .field("tick", &self.tick())
            .finish_non_exhaustive()
    }
}
