//! One real client, against a scripted room.

mod action;
mod desk;
mod host;
mod log;
mod options;

use std::sync::LazyLock;
use std::time::Duration;

use lockstep_room::{
    Client, ClientEvent, ClientOutput, ClientStatus, CommandError, ConnId, Lane, Message, Reason,
    RoomConfig, Wait,
};

pub use action::Action;
use action::Mishap;
use host::Host;
pub use options::Options;
use options::{DATAGRAM_SIZE, OWN, TICK, TIMEOUT};

use crate::forgery::Forger;
use crate::request::times;
use crate::script::{Head, items, pick, trace};
use crate::silence::Silence;
use crate::staged::stage::check_saved;
use crate::toy::{MAX_COMMAND, MAX_WAITING, SMALLEST_COMMAND, Shape, State, Toy, Trail};
use crate::wire::{COMMAND_OVERHEAD, Writer, message};

const MAX_ACTIONS: usize = 16;
/// The times that a script may let time pass.
const MAX_STEPS: u32 = 16;
/// More outputs than this at one instant is a loop.
const MAX_OUTPUTS: usize = 10_000;

/// What a real room with the scripted one's limits tells its transport.
static MAX_MESSAGE: LazyLock<usize> = LazyLock::new(|| {
    RoomConfig::builder(1)
        .seats(2)
        .max_command_bytes(MAX_COMMAND)
        .build()
        .unwrap()
        .max_client_message()
});

/// A scripted room, forged bytes and the game's calls, against a client.
pub fn client(data: &[u8]) {
    if let Some((&options, script)) = data.split_first_chunk() {
        let mut rig = Rig::open(Options::new(options));
        items(script).take(MAX_ACTIONS).for_each(|action| rig.perform(action));
        rig.poll();
    }
}

/// Asserts what holds only as long as the room has sent no forged bytes.
macro_rules! expect {
    ($rig:ident, $holds:expr, $($message:tt)+) => {
        assert!($rig.forged || $holds, $($message)+)
    };
}

#[derive(Clone, Copy, PartialEq)]
enum Dialling {
    Works,
    Fails,
    Hangs,
}

struct Connection {
    id: ConnId,
    is_up: bool,
    deaf: bool,
    quiet: Silence,
}

struct Rig<'a> {
    options: Options,
    client: Client<Toy>,
    trail: Trail,
    host: Host,
    forger: Forger<'a>,
    forged: bool,
    /// The one that the client has asked for, and has not closed.
    conn: Option<Connection>,
    dialling: Dialling,
    loses_datagrams: bool,
    has_left: bool,
    has_closed: bool,
    commands_lost: u64,
    /// For how long the client has had a frame, and not stepped.
    stuck: Duration,
    now: Duration,
    /// What the last poll said; `None` once the client has finished.
    wait: Option<Wait>,
    steps_left: u32,
}

impl<'a> Rig<'a> {
    fn open(options: Options) -> Self {
        trace(&options);
        let trail = Trail::default();
        let mut rig = Self {
            options,
            client: Client::new(options.config(), Toy::new(options.ballast(), &trail)),
            trail,
            host: Host::new(options),
            forger: Forger::default(),
            forged: false,
            conn: None,
            dialling: Dialling::Works,
            loses_datagrams: false,
            has_left: false,
            has_closed: false,
            commands_lost: 0,
            stuck: Duration::ZERO,
            now: Duration::from_secs(1_000_000),
            wait: None,
            steps_left: MAX_STEPS,
        };
        if options.predicts() {
            // Its steps are in no frame, so they leave a trail of their own.
            let world = Toy::new(options.ballast(), &Trail::default());
            rig.client.predict(world, lockstep_room::Prediction::default());
        }
        rig.poll();
        if options.welcomed() {
            rig.host.answer();
            rig.flush();
        }
        rig
    }

    fn perform(&mut self, action: Action<'a>) {
        match action {
            Action::Run(ticks) => (0..=ticks % 4).for_each(|_| self.step(TICK)),
            Action::Room(step) => {
                self.host.make(step, self.client.tick());
                self.flush();
            }
            Action::Submit { shape, repeats } => {
                (0..pick(repeats, [1, 2, 3, 4])).for_each(|_| self.submit(shape));
            }
            Action::Net(mishap) => self.suffer(mishap),
            Action::Forge(forgery) => {
                self.forged = true;
                if let Some((lane, bytes)) = self.forger.forge(forgery)
                    && let Some(conn) = self.conn.as_mut().filter(|conn| conn.is_up)
                {
                    conn.quiet.note_message();
                    self.client.handle(message(conn.id, lane, &bytes));
                }
            }
            Action::Poll => self.poll(),
            Action::Leap(power) => self.step(Duration::from_millis(1 << (power % 48))),
            Action::ClockBack => {
                self.now -= Duration::from_secs(3600);
                self.poll();
            }
            Action::Leave => {
                self.has_left = true;
                self.client.leave();
            }
            Action::Reconnect => {
                self.client.reconnect();
                self.poll();
            }
            Action::Notice(notice) => {
                self.host.give(notice);
                self.flush();
            }
            Action::Request(request, repeats) => {
                (0..times(repeats)).for_each(|_| request.make(&mut self.client));
            }
            Action::SaveGame => self.client.save_game().iter().for_each(check_saved),
        }
    }

    fn submit(&mut self, shape: Shape) {
        // Until it is welcomed, a client can't know that a command is over the room's limits.
        let knows_limits = self.client.setup().is_some();
        let shape = if shape == Shape::Junk || !knows_limits { Shape::Small } else { shape };
        let order = shape.order(OWN, self.host.submitted() as u8);
        let result = match self.options.tracks() {
            true => self.client.submit_tracked(&order).map(drop),
            false => self.client.submit(&order),
        };
        let is_sound = matches!(shape, Shape::Small | Shape::Largest);
        match result {
            Ok(()) => {
                expect!(self, is_sound, "a command that is {shape:?} is taken");
                let may_play = !self.options.spectator() && !self.has_left && !self.has_closed;
                assert!(may_play, "a command is taken from one who doesn't play");
                self.host.note_submit(shape);
            }
            Err(CommandError::QueueFull) => {
                let most =
                    (self.client.stats().waiting_commands + 1) * (MAX_COMMAND + COMMAND_OVERHEAD);
                expect!(self, most > MAX_WAITING, "the queue is full too soon");
            }
            Err(CommandError::Ended | CommandError::NoSeat) => {}
            Err(error) => expect!(self, !is_sound, "a sound command is refused: {error}"),
        }
    }

    fn suffer(&mut self, mishap: Mishap) {
        match mishap {
            Mishap::Cut => {
                // The client would otherwise drop outputs that the room counts on.
                self.poll();
                self.cut();
            }
            Mishap::Deafen => self.conn.iter_mut().for_each(|conn| conn.deaf = true),
            Mishap::ToggleLoss => self.loses_datagrams ^= true,
            Mishap::Dialling(choice) => {
                self.dialling = pick(choice, [Dialling::Fails, Dialling::Hangs, Dialling::Works]);
            }
        }
    }

    fn cut(&mut self) {
        if let Some(conn) = self.conn.take() {
            self.host.close();
            self.client.handle(Message::disconnected(conn.id));
        }
    }

    fn step(&mut self, time: Duration) {
        let Some(wait) = self.wait.filter(|_| self.steps_left > 0) else { return };
        self.steps_left -= 1;
        let (before, awake) = (self.client.tick(), time.min(wait.timeout));
        let has_frame = self.host.streamed() > Some(before);
        self.host.run(before);
        self.flush();
        self.conn.iter_mut().for_each(|conn| conn.quiet.pass(awake));
        self.now += time;
        self.poll();
        let is_stuck =
            has_frame && self.client.tick() == before && self.host.streamed() > Some(before);
        self.stuck = if is_stuck { self.stuck + time.min(TICK) } else { Duration::ZERO };
        expect!(self, self.stuck <= TIMEOUT, "a frame is never stepped");
    }

    /// Hands the client all that the room has to say.
    fn flush(&mut self) {
        for (lane, Writer(mut bytes)) in self.host.outbox() {
            let Some(conn) = &mut self.conn else { continue };
            self.forger.pass(&mut bytes);
            trace(&format_args!("  to {} {lane:?} {:02x?}", conn.id, Head(&bytes)));
            conn.quiet.note_message();
            self.client.handle(message(conn.id, lane, &bytes));
        }
    }

    /// Carries out the client's duties until it says to wait.
    fn poll(&mut self) {
        assert!((0..MAX_OUTPUTS).any(|_| !self.poll_once()), "the client never waits");
        assert!((0.0..=1.0).contains(&self.client.tick_fraction()), "a tick fraction out of range");
        if self.forged {
            return self.trail.borrow_mut().clear();
        }
        assert!(!self.host.expects_close(), "the client puts up with a broken room");
        let is_overdue = self.conn.as_ref().is_some_and(|conn| conn.quiet.is_over(2 * TIMEOUT));
        assert!(!is_overdue || self.client.setup().is_none(), "a silent connection stays open");
        self.check_world();
        self.check_commands();
    }

    fn poll_once(&mut self) -> bool {
        let now = self.now;
        match self.client.poll(now) {
            ClientOutput::Connect(id) => self.dial(id),
            ClientOutput::Send(send) => {
                trace(&format_args!(
                    "  from {:?} {:?} {:02x?}",
                    send.to,
                    send.lane,
                    Head(send.bytes)
                ));
                let conn = self.conn.as_ref().filter(|conn| conn.is_up && send.to == [conn.id]);
                let conn = conn.expect("sent on a connection that is not open");
                let is_datagram = send.lane == Lane::Datagram;
                let size = if self.options.datagrams() { DATAGRAM_SIZE } else { 0 };
                assert!(!is_datagram || send.bytes.len() <= size, "an oversized datagram");
                assert!(send.bytes.len() <= *MAX_MESSAGE, "a message over `max_client_message`");
                let is_lost = conn.deaf || (is_datagram && self.loses_datagrams);
                if !is_lost && let Err(fault) = self.host.receive(send.lane, send.bytes) {
                    assert!(self.forged, "{fault}");
                }
            }
            ClientOutput::Close(id) => {
                assert!(self.conn.take().is_some_and(|conn| conn.id == id), "closed twice");
                self.host.close();
            }
            ClientOutput::Event(event) => self.check_event(&event),
            ClientOutput::Wait(wait) => {
                assert!(
                    wait.deadline > now && wait.deadline - now == wait.timeout,
                    "{wait:?} at {now:?}"
                );
                self.wait = Some(wait);
                return false;
            }
            ClientOutput::Finished => {
                assert!(self.conn.is_none(), "finished with a connection open");
                assert!(self.has_closed, "finished with no word of why");
                self.wait = None;
                return false;
            }
        }
        true
    }

    fn dial(&mut self, id: ConnId) {
        assert!(self.conn.is_none(), "two connections at once");
        assert!(!self.has_closed, "a client that has closed dials");
        expect!(self, !self.host.has_dismissed(), "a client that was dismissed dials again");
        let is_up = self.dialling == Dialling::Works;
        self.conn = Some(Connection { id, is_up, deaf: false, quiet: Silence::default() });
        match self.dialling {
            Dialling::Works => {
                self.host.open();
                self.client.handle(Message::connected(id));
                if self.options.datagrams() {
                    self.client.handle(Message::datagram_size(id, DATAGRAM_SIZE));
                }
            }
            Dialling::Fails => self.cut(),
            Dialling::Hangs => {}
        }
    }

    fn check_event(&mut self, event: &ClientEvent) {
        trace(&format_args!("client: {event}"));
        assert!(!self.has_closed, "an event after the last");
        match event {
            ClientEvent::SnapshotLoaded { .. } => {
                let is_right = self.host.note_load(true);
                expect!(self, is_right, "a wrong snapshot is taken for good");
            }
            ClientEvent::SnapshotRejected { .. } => {
                let is_right = self.host.note_load(false);
                expect!(self, is_right, "a right snapshot is rejected");
            }
            ClientEvent::Disconnected { reason: Reason::Fault(fault) } => {
                expect!(self, self.host.was_provoked(), "the room is blamed for {fault}");
            }
            ClientEvent::Ended { tick } => {
                let is_last = self.host.has_ended() && *tick == self.host.log().tick();
                expect!(self, is_last && self.client.tick() == *tick, "the end is reached early");
            }
            ClientEvent::CommandsLost { count } => {
                self.commands_lost = self.commands_lost.saturating_add(*count);
            }
            ClientEvent::Closed { .. } => {
                self.has_closed = true;
                let is_told = self.host.submitted()
                    <= self.host.accepted().saturating_add(self.commands_lost);
                expect!(self, is_told, "commands are lost, and the game is not told");
            }
            _ => {}
        }
    }

    fn check_world(&self) {
        let log = self.host.log();
        for step in self.trail.borrow_mut().drain(..) {
            assert_eq!(step.from, State::right(step.tick - 1), "a wrong world is stepped");
            assert_eq!(Some(step.digest), log.digest(step.tick), "a frame is misread");
        }
    }

    /// Once the client has stepped all that was sealed, the two ends must agree on its commands.
    fn check_commands(&self) {
        let (log, submitted) = (self.host.log(), self.host.submitted());
        let is_heard = self.conn.as_ref().is_some_and(|conn| !conn.deaf);
        let is_level = self.host.streamed() == Some(log.tick()) && self.client.tick() == log.tick();
        if submitted == 0 || !is_heard || !is_level || self.has_left || self.host.has_ended() {
            return;
        }
        if matches!(self.client.status(), ClientStatus::Playing | ClientStatus::Lobby) {
            let done = self.host.accepted().saturating_sub(log.waiting());
            let waiting = self.client.stats().waiting_commands as u64;
            assert_eq!(waiting, submitted - done, "the client miscounts the commands that wait");
            // Commands stay behind those of the seat's earlier client, and lost datagrams take time.
            let may_lag = log.waiting() > self.host.accepted() || self.options.datagrams();
            // Before its welcome, the client takes more small commands than this room lets wait.
            let is_over_limit =
                waiting as usize * (SMALLEST_COMMAND + COMMAND_OVERHEAD) > MAX_WAITING;
            assert!(
                may_lag || is_over_limit || self.host.accepted() == submitted,
                "a command is never sent"
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::action::{Move, Snapshot};
    use super::desk::Notice;
    use super::*;
    use crate::request::{Request, Text};

    #[test]
    fn the_scripted_room_takes_a_client_through_a_match() {
        // On each lane and protocol, with each size of state.
        for options in 0..8 {
            let mut rig = Rig::open(Options::new([options, 0]));
            let script = [
                Action::Run(2),
                Action::Submit { shape: Shape::Largest, repeats: 1 },
                Action::Room(Move::Snapshot { behind: 1, kind: Snapshot::Flawed }),
                Action::Run(2),
                Action::Net(Mishap::Cut),
                Action::Run(3),
                Action::Room(Move::End),
                Action::Run(1),
                Action::Room(Move::Close(1)),
                Action::Run(1),
            ];
            script.into_iter().for_each(|action| rig.perform(action));
            assert_eq!(rig.client.status(), ClientStatus::Closed(Reason::Ended), "{options}");
            assert!(rig.client.reached_end() && rig.client.stats().snapshots == 1, "{options}");
            assert_eq!((rig.host.accepted(), rig.commands_lost), (2, 0), "{options}");
        }
    }

    #[test]
    fn the_scripted_room_takes_a_client_through_a_lobby() {
        let mut rig = Rig::open(Options::new([0, 8]));
        let script = [
            Action::Request(Request::Ready(0), 0),
            Action::Notice(Notice::Setup(Text(2))),
            Action::Notice(Notice::Board { stage: 2, state: 2, profile: Text(1) }),
            Action::Poll,
            // The answer is lost, so the next welcome has it.
            Action::Net(Mishap::Cut),
            Action::Run(3),
            Action::Notice(Notice::Build),
            Action::Run(3),
        ];
        script.into_iter().for_each(|action| rig.perform(action));
        let (setup, lobby) = (rig.client.setup().unwrap(), rig.client.lobby().unwrap());
        assert_eq!((&setup.data[..], &setup.profiles[0][..]), (&[1, 1][..], &[7][..]));
        assert_eq!((&lobby.members[1].profile[..], rig.host.desk().requests()), (&[1][..], 1));
        assert!(rig.client.tick() > 0);
    }
}
