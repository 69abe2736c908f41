//! One real room, against scripted clients.

mod action;
mod ledger;
mod options;
mod oracle;
mod puppet;

use std::time::Duration;

use lockstep_room::{
    ConnId, Event, GameMessage, Lane, Message, NoWorld, Output, Phase, Room, Seat, SeatState, Tick,
    Wait,
};

pub use action::Action;
use action::{Claim, Deed, Greeting, HostCall, Volley};
pub use options::Options;
use options::{DATAGRAM_SIZE, SEATS, SPECTATOR, STRANGERS, TICK, TIMEOUT, ticket};
use oracle::Oracle;
use puppet::{Hello, Puppet};

use crate::forgery::Forger;
use crate::recipients::Recipients;
use crate::script::{Head, items, pick, trace};
use crate::silence::Silence;
use crate::toy::{MAX_WAITING, SMALLEST_COMMAND, Shape, Toy, Trail};
use crate::wire::{COMMAND_OVERHEAD, Writer, message, up};

const PUPPETS: usize = SEATS + 1;
/// The number of the honest player's puppet, ticket and seat.
const HONEST: usize = 0;
const MAX_ACTIONS: usize = 16;
/// The times that a script may let time pass.
const MAX_STEPS: u32 = 16;
/// More outputs than this at one instant is a loop.
const MAX_OUTPUTS: usize = 10_000;

/// Scripted clients, forged bytes and the host's calls, against a room.
pub fn room(data: &[u8]) {
    if let Some((&options, script)) = data.split_first_chunk() {
        let mut rig = Rig::open(Options::new(options));
        items(script).take(MAX_ACTIONS).for_each(|action| rig.perform(action));
        rig.poll();
    }
}

/// An enum and no type parameter, so that the rig's own code is there once for the fuzzer to cover.
enum Hosted {
    World(Box<Room<Toy>>),
    Relay(Box<Room<NoWorld>>),
}

/// Evaluates an expression on either kind of room.
macro_rules! on {
    ($rig:ident, $room:ident => $call:expr) => {
        match &mut $rig.room {
            Hosted::World($room) => $call,
            Hosted::Relay($room) => $call,
        }
    };
}

mod services;
#[cfg(test)]
mod tests;

struct Connection {
    id: ConnId,
    has_spoken: bool,
    quiet: Silence,
}

struct Rig<'a> {
    options: Options,
    room: Hosted,
    trail: Trail,
    oracle: Oracle,
    puppets: [Puppet; PUPPETS],
    forgers: [Forger<'a>; PUPPETS],
    /// Those that the room has been told of, and has not closed.
    open: Vec<Connection>,
    /// The last number that was used as a connection id or an epoch.
    serial: u64,
    host_commands: u8,
    /// The latest message that the host was shown.
    shown: Option<GameMessage>,
    recipients: Recipients,
    now: Duration,
    /// What the last poll said; `None` once the room has finished.
    wait: Option<Wait>,
    steps_left: u32,
}

impl<'a> Rig<'a> {
    fn open(options: Options) -> Self {
        trace(&options);
        let trail = Trail::default();
        let room = match options.relay() {
            true => Hosted::Relay(Box::new(Room::relay(options.config()))),
            false => {
                let world = Toy::new(options.ballast(), &trail);
                Hosted::World(Box::new(Room::new(options.config(), world).unwrap()))
            }
        };
        let mut rig = Self {
            options,
            room,
            oracle: Oracle::new(options, &trail),
            trail,
            puppets: std::array::from_fn(|index| Puppet::new(index, options)),
            forgers: Default::default(),
            open: Vec::with_capacity(8),
            serial: 0,
            host_commands: 0,
            shown: None,
            recipients: Recipients::default(),
            now: Duration::from_secs(1_000_000),
            wait: None,
            steps_left: MAX_STEPS,
        };
        if options.started() {
            rig.enter(0..options.present());
            on!(rig, room => room.start());
            rig.poll();
        } else {
            rig.enter(0..options.present().min(SEATS - 1));
        }
        rig
    }

    /// Brings puppets in as real clients come, falling back to protocol 1 if they must.
    fn enter(&mut self, puppets: std::ops::Range<usize>) {
        for version in (1..=self.options.version()).rev() {
            let mut greeted = false;
            for index in puppets.clone() {
                if self.puppets[index].conn().is_none() {
                    let hello = Hello { version, ..self.own_hello(index) };
                    self.greet(index, hello);
                    greeted = true;
                }
            }
            if greeted {
                self.poll();
            }
        }
    }

    fn own_hello(&self, index: usize) -> Hello {
        Hello {
            version: 1,
            right_build: true,
            ticket: index as u8,
            spectator: index == SPECTATOR.into(),
            held: self.puppets[index].claim(Claim::Own),
            datagrams: self.options.datagrams(),
        }
    }

    fn perform(&mut self, action: Action<'a>) {
        match action {
            Action::Run(ticks) => (0..=ticks % 4).for_each(|_| self.step(TICK)),
            // The honest puppet is the least likely.
            Action::Puppet(index, deed) => self.direct(pick(index, [1, 2, 3, 1, 2, 1, 3, 0]), deed),
            Action::Host(call) => self.call_host(call),
            Action::Order if self.oracle.can_order() && self.puppets[HONEST].seat().is_some() => {
                let volley = Volley { shape: Shape::Small, count: 0, aim: 2, numbering: 1 };
                self.puppets[HONEST].command(volley, &mut self.oracle);
                self.flush(HONEST);
            }
            Action::Order => {}
            Action::Poll => self.poll(),
            Action::Early => self.poll_early(),
            Action::Leap(power) => self.step(Duration::from_millis(1 << (power % 48))),
            Action::ClockBack => {
                self.poll();
                let (before, is_behind) = (self.tick(), self.is_behind());
                self.now -= Duration::from_secs(3600);
                self.poll();
                assert!(
                    is_behind || self.tick() == before,
                    "a tick is sealed as the clock goes back"
                );
            }
            Action::HandOver => self.hand_over(),
            Action::Service(call) => self.call_service(call),
        }
    }

    fn tick(&mut self) -> Tick {
        on!(self, room => room.tick())
    }

    /// Late polls can pass for slow steps, and then the room leaves some ticks for the next poll.
    fn is_behind(&self) -> bool {
        self.wait.is_some_and(|wait| wait.timeout <= Duration::from_millis(1))
    }

    fn step(&mut self, time: Duration) {
        let Some(wait) = self.wait.filter(|_| self.steps_left > 0) else { return };
        self.steps_left -= 1;
        for index in 0..PUPPETS {
            self.puppets[index].answer(&mut self.oracle);
            self.flush(index);
        }
        self.open.iter_mut().for_each(|conn| conn.quiet.pass(time.min(wait.timeout)));
        self.pass_time(time);
    }

    fn pass_time(&mut self, time: Duration) {
        self.now += time;
        self.oracle.pass_time(time);
        let was_behind = self.is_behind();
        let (before, is_held) = (self.tick(), self.is_held());
        self.poll();
        let (sealed, phase) = on!(self, room => (room.tick() - before, room.phase()));
        if phase == Phase::Running {
            assert!(!is_held || sealed == 0, "a tick is sealed in a pause");
            // Twice the normal speed is the most that a script sets.
            let most = 2 * time.min(TIMEOUT).as_millis() / TICK.as_millis() + 2;
            assert!(
                was_behind || u128::from(sealed) <= most,
                "{sealed} ticks are sealed in {time:?}"
            );
        }
    }

    fn poll_early(&mut self) {
        self.poll();
        let Some(wait) = self.wait.filter(|wait| self.steps_left > 0 && wait.timeout <= TIMEOUT)
        else {
            return;
        };
        let (before, is_behind) = (self.tick(), self.is_behind());
        // A player's pause runs out at one of the room's rounds, which are due before its deadline.
        let may_resume = on!(self, room => room.is_paused()) && !self.is_held();
        self.step(wait.timeout - Duration::from_nanos(1));
        let is_running = on!(self, room => room.phase()) == Phase::Running;
        assert!(
            !is_running || is_behind || may_resume || before == 0 || self.tick() == before,
            "a tick is due before the deadline"
        );
    }

    /// Carries out the room's duties until it says to wait.
    fn poll(&mut self) {
        assert!((0..MAX_OUTPUTS).any(|_| !self.poll_once()), "the room never waits");
        let (tick, phase, paused) =
            on!(self, room => (room.tick(), room.phase(), room.is_paused()));
        self.oracle.polled(tick, phase > Phase::Running);
        let sleeps_on = self.wait.is_some_and(|wait| wait.timeout > 4 * TICK);
        assert!(!sleeps_on || phase != Phase::Running || paused, "a running room sleeps on");
        self.check_connections();
    }

    fn poll_once(&mut self) -> bool {
        let (now, longest) = (self.now, on!(self, room => room.config().max_room_message()));
        match on!(self, room => room.poll(now)) {
            Output::Send(send) => {
                trace(&format_args!(
                    "  to {:?} {:?} {:02x?}",
                    send.to,
                    send.lane,
                    Head(send.bytes)
                ));
                assert!(!send.to.is_empty(), "a message for nobody");
                let fits = send.lane == Lane::Reliable || send.bytes.len() <= DATAGRAM_SIZE;
                assert!(fits, "an oversized datagram");
                assert!(send.bytes.len() <= longest, "a message over `max_room_message`");
                self.recipients.check(send.to, send.bytes);
                for &conn in send.to {
                    match self.puppets.iter_mut().find(|puppet| puppet.conn() == Some(conn)) {
                        Some(puppet) => puppet.receive(send.lane, send.bytes, &mut self.oracle),
                        None => assert!(
                            self.open.iter().any(|open| open.id == conn),
                            "sent to a closed connection"
                        ),
                    }
                }
            }
            Output::Close(conn) => assert!(self.forget(conn), "a connection is closed twice"),
            Output::Record(bytes) => assert!(!bytes.is_empty(), "an empty record"),
            Output::Event(event) => {
                trace(&format_args!("room: {event}"));
                self.oracle.event(&event);
                if let Event::Message(message) = event {
                    self.shown = Some(message);
                }
            }
            Output::Wait(wait) => {
                assert!(
                    wait.deadline > now && wait.deadline - now == wait.timeout,
                    "{wait:?} at {now:?}"
                );
                self.wait = Some(wait);
                return false;
            }
            Output::Finished => {
                assert!(self.open.is_empty(), "finished with a connection open");
                self.wait = None;
                return false;
            }
        }
        true
    }

    fn check_connections(&self) {
        let mut strangers = 0;
        for conn in &self.open {
            strangers += usize::from(!conn.has_spoken);
            // A room may be patient with a client that is loading.
            let is_playing =
                |puppet: &Puppet| puppet.conn() == Some(conn.id) && puppet.is_playing();
            let is_overdue = conn.quiet.is_over(2 * TIMEOUT)
                && (!conn.has_spoken
                    || !self.oracle.has_forgers() && self.puppets.iter().any(is_playing));
            assert!(!is_overdue, "a silent connection stays open");
        }
        assert!(strangers <= STRANGERS, "too many connections wait to say hello");
        let mut taken = 0u8;
        for seat in self.puppets.iter().filter_map(Puppet::seat) {
            assert!(taken >> seat & 1 == 0, "two connections hold seat {seat}");
            taken |= 1 << seat;
        }
    }

    /// Returns whether the connection was open.
    fn forget(&mut self, conn: ConnId) -> bool {
        let owner = self.puppets.iter_mut().find(|puppet| puppet.conn() == Some(conn));
        owner.into_iter().for_each(Puppet::forget_connection);
        let index = self.open.iter().position(|open| open.id == conn);
        index.map(|index| self.open.swap_remove(index)).is_some()
    }

    fn handle(&mut self, message: Message<'_>) {
        on!(self, room => room.handle(message)).unwrap();
    }

    fn connect(&mut self) -> ConnId {
        self.serial += 1;
        self.open.push(Connection {
            id: self.serial,
            has_spoken: false,
            quiet: Silence::default(),
        });
        self.handle(Message::connected(self.serial));
        self.serial
    }

    fn greet(&mut self, index: usize, hello: Hello) {
        let conn = self.connect();
        if hello.datagrams {
            self.handle(Message::datagram_size(conn, DATAGRAM_SIZE));
        }
        self.oracle.greeted(index, hello);
        self.puppets[index].greet(conn, hello);
        self.flush(index);
    }

    /// Hands the room all that a puppet has to say.
    fn flush(&mut self, index: usize) {
        let conn = self.puppets[index].conn();
        let Some(conn) = self.open.iter_mut().find(|open| Some(open.id) == conn) else { return };
        for (lane, Writer(mut bytes)) in self.puppets[index].outbox() {
            self.forgers[index].pass(&mut bytes);
            trace(&format_args!("  from {} {lane:?} {:02x?}", conn.id, Head(&bytes)));
            conn.has_spoken = true;
            conn.quiet.note_message();
            on!(self, room => room.handle(message(conn.id, lane, &bytes))).unwrap();
        }
    }

    fn direct(&mut self, index: usize, deed: Deed<'a>) {
        self.oracle.note_meddling(index);
        let puppet = &mut self.puppets[index];
        let conn = puppet.conn();
        match deed {
            Deed::Commands(volley) => self.send_commands(index, volley),
            Deed::Hello(greeting) => self.greet(index, self.odd_hello(index, greeting)),
            Deed::Forge(forgery) => {
                self.oracle.note_forger(index);
                if let Some((lane, bytes)) = self.forgers[index].forge(forgery) {
                    let conn = conn.unwrap_or_else(|| self.connect());
                    self.open.iter_mut().for_each(|open| open.has_spoken |= open.id == conn);
                    self.handle(message(conn, lane, &bytes));
                }
            }
            Deed::Request(request, repeats) => self.request(index, request, repeats),
            Deed::Diverge(other_way) => puppet.diverge(1 + u8::from(other_way)),
            Deed::Manner(manner) => puppet.set_manner(manner),
            Deed::ToggleAwake => puppet.toggle_awake(),
            Deed::Lag(ticks) => puppet.set_lag((ticks % 16).into()),
            Deed::HangUp => {
                if let Some(conn) = conn.filter(|&conn| self.forget(conn)) {
                    self.handle(Message::disconnected(conn));
                }
            }
            Deed::Leave => {
                puppet.tell(Writer::new(up::LEAVE, &[]));
                self.flush(index);
            }
            Deed::Crowd(count) => (0..=count % 4).for_each(|_| _ = self.connect()),
            Deed::Rtt(power) => {
                let rtt =
                    1u64.checked_shl(power.into()).map_or(Duration::MAX, Duration::from_nanos);
                conn.into_iter().for_each(|conn| self.handle(Message::rtt(conn, rtt)));
            }
        }
    }

    fn odd_hello(&self, index: usize, Greeting { claim, ticket, quirks }: Greeting) -> Hello {
        // Only the honest puppet has ticket 0.
        let ticket = if ticket == 0 { index as u8 } else { 1 + (index as u8 + ticket % 4) % 4 };
        Hello {
            version: if quirks >> 6 == 2 { 0 } else { 1 + u64::from(quirks & 1) },
            right_build: quirks >> 6 != 3,
            ticket,
            spectator: (ticket == SPECTATOR) != (quirks & 4 != 0),
            held: self.puppets[index].claim(claim),
            datagrams: quirks & 2 != 0,
        }
    }

    fn send_commands(&mut self, index: usize, volley: Volley) {
        // A puppet numbers its commands from what its welcome says.
        if self.puppets[index].seat().is_none() {
            self.poll();
        }
        self.puppets[index].command(volley, &mut self.oracle);
        self.flush(index);
        if let Some(seat) = self.puppets[index].seat() {
            let player = on!(self, room => room.player(Seat(seat as u16))).unwrap();
            let smallest =
                COMMAND_OVERHEAD + if self.oracle.has_forgers() { 0 } else { SMALLEST_COMMAND };
            assert!(player.waiting_commands * smallest <= MAX_WAITING, "too many commands wait");
        }
    }

    /// A call may be refused. That is no finding, so errors are dropped.
    fn call_host(&mut self, call: HostCall) {
        let seat = |choice| Seat(pick(choice, [1, 2, 1, 2, 0, 3]));
        match call {
            HostCall::Start => on!(self, room => room.start()),
            HostCall::End => {
                self.oracle.note_ending();
                on!(self, room => room.end());
            }
            HostCall::Pause => on!(self, room => room.pause()),
            HostCall::Resume => on!(self, room => room.resume()),
            HostCall::Speed(choice) => {
                self.oracle.note_speed();
                _ = on!(self, room => room.set_speed(pick(choice, [200, 50, 100, 0])));
            }
            HostCall::Submit(shape) => {
                let order = shape.order(0, self.host_commands);
                let result = match &mut self.room {
                    Hosted::World(room) => room.submit(&order),
                    Hosted::Relay(room) => room.submit_any(&order),
                };
                if result.is_ok() {
                    self.oracle.note_host_command(self.host_commands, shape);
                    self.host_commands += 1;
                }
            }
            HostCall::Kick(choice) => self.kick(seat(choice)),
            HostCall::KickSpectator(index) => {
                let conn = self.puppets[usize::from(index) % PUPPETS].conn().unwrap_or(0);
                _ = on!(self, room => room.kick_spectator(conn, "out"));
            }
            HostCall::Invite(number) => {
                self.oracle.note_invitation(1 + number % 4, false);
                _ = on!(self, room => room.invite(ticket(1 + number % 4)));
            }
            HostCall::InviteSpectator(number) => {
                self.oracle.note_invitation(1 + number % 4, true);
                _ = on!(self, room => room.invite_spectator(ticket(1 + number % 4)));
            }
            HostCall::Repair(choice) => {
                self.oracle.note_repair(seat(choice).index());
                _ = on!(self, room => room.repair(seat(choice)));
            }
            HostCall::Pick(choice) => {
                self.oracle.note_pick();
                _ = on!(self, room => room.pick(seat(choice)));
            }
        }
    }

    fn kick(&mut self, seat: Seat) {
        // The puppets must first learn who holds the seat.
        self.poll();
        self.oracle.note_meddling(seat.index());
        let holder = self.puppets.iter().find(|puppet| puppet.seat() == Some(seat.index()));
        let ticket = holder.and_then(Puppet::hello).map(|hello| hello.ticket);
        // The commands of a player who has already left still run.
        let player = on!(self, room => room.player(seat));
        let is_there = player.is_some_and(|player| player.state != SeatState::Left);
        if on!(self, room => room.kick(seat, "out")).is_ok() && is_there {
            self.oracle.note_kick(seat.index(), ticket);
        }
    }

    /// Moves the match to a new room. Only the honest puppet follows by itself.
    fn hand_over(&mut self) {
        self.poll();
        // Restoring costs about as much as two steps.
        let Some(steps_left) = self.steps_left.checked_sub(2) else { return };
        self.steps_left = steps_left;
        let Ok(checkpoint) = on!(self, room => room.hand_over()) else { return };
        assert!((0..MAX_OUTPUTS).any(|_| !self.poll_once()), "the room never waits");
        assert!(self.wait.is_none(), "the room goes on after a handover");
        self.serial += 1;
        let (config, epoch) = (self.options.config(), self.serial);
        match &mut self.room {
            Hosted::Relay(room) => {
                **room = Room::restore_relay(config, &checkpoint, epoch).unwrap()
            }
            Hosted::World(room) => {
                let world = Toy::new(self.options.ballast(), &self.trail);
                **room = Room::restore(config, world, &checkpoint, epoch).unwrap();
            }
        }
        self.oracle.note_hand_over(epoch);
        self.enter(HONEST..HONEST + usize::from(self.oracle.is_honest()));
        self.poll();
    }
}
