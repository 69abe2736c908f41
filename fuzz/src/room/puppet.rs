//! A scripted client. It speaks the protocol properly until a script tells it not to.

use lockstep_room::{ConnId, Lane, Tick};

use super::action::{Claim, Manner, Volley};
use super::options::{BUILD, MATCH_ID, Options, ticket_bytes};
use super::oracle::Oracle;
use crate::script::pick;
use crate::toy::{MAX_SNAPSHOT, State};
use crate::wire::{CHUNK, Held, Reader, Writer, down, feature, features, lane, up};

/// The oracle keeps a bit for each command of a seat.
const MAX_COMMANDS: u64 = 128;

#[derive(Clone, Copy, Debug)]
pub struct Hello {
    pub version: u64,
    pub right_build: bool,
    pub ticket: u8,
    pub spectator: bool,
    pub held: Held,
    pub datagrams: bool,
}

pub struct Puppet {
    index: usize,
    options: Options,
    awake: bool,
    /// How many of its frames it has not stepped.
    lag: u64,
    manner: Manner,
    /// Its tick is that of the last frame it has.
    world: State,
    epoch: Option<u64>,
    session: Option<Session>,
    outbox: Vec<(Lane, Writer)>,
}

struct Session {
    conn: ConnId,
    hello: Hello,
    /// `Some(None)` for a spectator that is in.
    seat: Option<Option<usize>>,
    /// That of a room whose lobby it is in. Its world is of that epoch only once it is built.
    lobby_epoch: Option<u64>,
    streaming: bool,
    next_command: u64,
    next_checked: Tick,
    download: Option<Download>,
    probes: Vec<(Tick, Option<u64>)>,
}

struct Download {
    id: u64,
    tick: Tick,
    len: usize,
    checksum: u64,
    bytes: Vec<u8>,
}

impl Puppet {
    pub fn new(index: usize, options: Options) -> Self {
        Self {
            index,
            options,
            awake: true,
            lag: 0,
            manner: Manner::Faithful,
            world: State::default(),
            epoch: None,
            session: None,
            outbox: Vec::new(),
        }
    }

    pub fn conn(&self) -> Option<ConnId> {
        Some(self.session.as_ref()?.conn)
    }

    pub fn hello(&self) -> Option<Hello> {
        Some(self.session.as_ref()?.hello)
    }

    pub fn seat(&self) -> Option<usize> {
        self.session.as_ref()?.seat?
    }

    pub fn is_playing(&self) -> bool {
        self.session.as_ref().is_some_and(|session| session.streaming && session.download.is_none())
    }

    pub fn tick(&self) -> Tick {
        self.world.tick
    }

    pub fn toggle_awake(&mut self) {
        self.awake ^= true;
    }

    pub fn set_lag(&mut self, ticks: u64) {
        self.lag = ticks;
    }

    pub fn set_manner(&mut self, manner: Manner) {
        self.manner = manner;
    }

    pub fn diverge(&mut self, flaw: u8) {
        self.world.flaw = flaw;
    }

    pub fn forget_connection(&mut self) {
        self.session = None;
        self.outbox.clear();
    }

    pub fn outbox(&mut self) -> std::vec::Drain<'_, (Lane, Writer)> {
        self.outbox.drain(..)
    }

    pub fn claim(&self, claim: Claim) -> Held {
        let (epoch, tick) = (self.epoch.unwrap_or(0), self.world.tick);
        let at = |match_id, epoch, tick| Held::At { match_id, epoch, tick };
        match claim {
            Claim::Own if self.epoch.is_some() => at(MATCH_ID, epoch, tick),
            Claim::Own | Claim::Fresh => Held::Fresh,
            Claim::Spoiled => Held::Spoiled,
            Claim::Earlier(by) => at(MATCH_ID, epoch, tick.saturating_sub(u64::from(by % 16))),
            Claim::Future => at(MATCH_ID, epoch, tick + 1000),
            Claim::OtherMatch => at(MATCH_ID + 1, epoch, tick),
            Claim::OtherEpoch => at(MATCH_ID, 1000, tick),
        }
    }

    pub fn greet(&mut self, conn: ConnId, hello: Hello) {
        self.forget_connection();
        let build = if hello.right_build { BUILD } else { "other" };
        let message = Writer::new(up::HELLO, &[hello.version])
            .bytes(build.as_bytes())
            .raw(&ticket_bytes(hello.ticket))
            .raw(&[hello.spectator.into()])
            .held(hello.held);
        let all =
            features(feature::PROGRESS | feature::SPECTATOR_CHECKSUMS | feature::NUMBERED_REFUSALS);
        self.tell(if hello.version == 2 { message.raw(&all) } else { message });
        self.session = Some(Session {
            conn,
            hello,
            seat: None,
            lobby_epoch: None,
            streaming: false,
            next_command: 0,
            next_checked: 0,
            download: None,
            probes: Vec::new(),
        });
    }

    pub fn tell(&mut self, message: Writer) {
        self.outbox.push((Lane::Reliable, message));
    }

    /// Takes in one message from the room, and shows the oracle what it says.
    pub fn receive(&mut self, lane: Lane, bytes: &[u8], oracle: &mut Oracle) {
        let Some(session) = &mut self.session else { return };
        let mut reader = Reader(bytes);
        let kind = reader.byte();
        if session.seat.is_none() && !matches!(kind, down::WELCOME | down::CLOSE) {
            return assert!(
                !(down::HEARTBEAT..=down::FAREWELL).contains(&kind) && kind < down::NEXT,
                "message {kind} comes before the welcome"
            );
        }
        match kind {
            down::NEXT => self.take_frame(self.world.tick + 1, reader.0, lane, oracle),
            down::RUN..=down::HEARING_RUN => {
                if kind != down::RUN {
                    reader.numbers::<2>();
                }
                let mut tick = reader.number();
                while !reader.is_empty() {
                    self.take_frame(tick, reader.bytes(), lane, oracle);
                    tick += 1;
                }
            }
            down::CLOSE => oracle.closed(self.index, reader.number()),
            down::WELCOME => self.take_welcome(reader, oracle),
            down::SNAPSHOT => {
                let [id, tick, len, checksum] = reader.numbers();
                oracle.snapshot_announced(self.index, tick, len, checksum);
                let len = len as usize;
                session.download = Some(Download { id, tick, len, checksum, bytes: Vec::new() });
                session.probes.retain(|probe| probe.1.is_none() && probe.0 >= tick);
                (session.streaming, self.world.tick) = (true, tick);
            }
            down::CHUNK => {
                let (id, chunk) = (reader.number(), reader.bytes());
                let download = session.download.as_mut().filter(|download| download.id == id);
                let download = download.expect("a chunk of no snapshot");
                let rest = download.len - download.bytes.len();
                assert_eq!(chunk.len(), rest.min(CHUNK), "a chunk of the wrong size");
                download.bytes.extend_from_slice(chunk);
                let received = Writer::new(up::RECEIVED, &[id, download.bytes.len() as u64]);
                if self.manner != Manner::Ignores {
                    self.tell(received);
                }
            }
            down::PING => self.tell(Writer::new(up::PONG, &[])),
            down::BUILD => {
                // Any other world waits for a snapshot.
                session.streaming = session.hello.held == Held::Fresh;
                self.epoch = Some(session.lobby_epoch.take().expect("a build outside a lobby"));
                self.tell(Writer::new(up::BUILT, &[]));
            }
            down::PROBE => session.probes.push((reader.number(), reader.option())),
            down::STOP_UPLOAD => session.probes.iter_mut().for_each(|probe| probe.1 = None),
            down::END => {
                let tick = reader.number();
                oracle.ended(self.index, tick);
                session.probes.push((tick, None));
            }
            _ => {}
        }
    }

    fn take_welcome(&mut self, mut reader: Reader<'_>, oracle: &mut Oracle) {
        let Some(session) = &mut self.session else { return };
        assert!(session.seat.is_none(), "welcomed twice");
        let [_match_id, epoch] = reader.numbers();
        let seat = reader.option().map(|seat| seat as usize);
        let _setup = (reader.numbers::<3>(), reader.bytes());
        let _limits_and_pace = reader.numbers::<8>();
        let [_tick, _delay, next_command, _waiting, snapshot] = reader.numbers();
        let in_lobby = reader.field(4).is_some();
        let by_frames = snapshot == 0 && !in_lobby;
        oracle.welcomed(self.index, session.hello, seat, by_frames);
        if in_lobby {
            (session.lobby_epoch, self.world.tick) = (Some(epoch), 0);
        } else if by_frames {
            self.epoch = Some(epoch);
            self.world.tick = match session.hello.held {
                Held::At { tick, .. } => tick,
                Held::Fresh | Held::Spoiled => 0,
            };
        } else {
            self.epoch = self.epoch.max(Some(epoch));
        }
        (session.seat, session.streaming) = (Some(seat), by_frames);
        (session.next_command, session.next_checked) = (next_command, self.world.tick);
    }

    fn take_frame(&mut self, tick: Tick, frame: &[u8], lane: Lane, oracle: &mut Oracle) {
        let Some(session) = self.session.as_ref().filter(|session| session.streaming) else {
            return;
        };
        let follows = tick == self.world.tick + 1;
        let leaves_gap = tick > self.world.tick + 1 && lane == Lane::Reliable;
        oracle.frame(self.index, session.hello.spectator, tick, frame, leaves_gap);
        self.world.tick += u64::from(follows);
    }

    /// Does what a client does in a poll: loads, reports and uploads.
    pub fn answer(&mut self, oracle: &mut Oracle) {
        if !self.awake || self.session.as_ref().is_none_or(|session| session.seat.is_none()) {
            return;
        }
        self.load(oracle);
        while let Some((tick, upload)) = self.take_due_probe() {
            self.report(tick, Lane::Reliable, oracle);
            self.report_once(tick, oracle);
            upload.into_iter().for_each(|id| self.upload(id, tick, oracle));
        }
        let datagrams = self.hello().is_some_and(|hello| hello.datagrams);
        match self.world.tick {
            // The match may not have begun, and then tick 0 is not yet open to checksums.
            0 => self.outbox.push((lane(datagrams), self.input(0))),
            tick => self.report(tick.saturating_sub(self.lag), lane(datagrams), oracle),
        }
    }

    fn load(&mut self, oracle: &mut Oracle) {
        let Some(session) = &mut self.session else { return };
        let is_whole = |download: &mut Download| download.bytes.len() == download.len;
        if self.manner == Manner::Ignores {
            return;
        }
        let Some(download) = session.download.take_if(is_whole) else { return };
        let state = State::load(&download.bytes, self.options.ballast());
        let state = state.filter(|state| state.checksum() == download.checksum);
        oracle.snapshot_arrived(download.tick, state);
        match state.filter(|_| self.manner != Manner::Refuses) {
            Some(state) => {
                (self.world.flaw, session.next_checked) = (state.flaw, download.tick + 1);
                self.tell(Writer::new(up::LOADED, &[download.id]));
            }
            None => {
                session.streaming = false;
                self.tell(Writer::new(up::REJECTED, &[download.id]));
            }
        }
    }

    fn take_due_probe(&mut self) -> Option<(Tick, Option<u64>)> {
        let (tick, is_playing) = (self.world.tick, self.is_playing());
        let probes = &mut self.session.as_mut()?.probes;
        (probes.first()?.0 <= tick && is_playing).then(|| probes.remove(0))
    }

    fn speaks_protocol_2(&self) -> bool {
        self.hello().is_some_and(|hello| hello.version == 2)
    }

    fn gives_checksums(&self) -> bool {
        self.seat().is_some() || self.speaks_protocol_2()
    }

    fn ack(&self) -> Tick {
        if self.session.as_ref().is_some_and(|session| session.streaming) { self.tick() } else { 0 }
    }

    fn input(&self, flags: u8) -> Writer {
        let hears = self.hello().is_some_and(|hello| hello.datagrams);
        Writer::new(up::INPUT | flags | if hears { up::HEARS } else { 0 }, &[self.ack()])
    }

    /// Acknowledges its frames, with the checksums up to `last` that it has not yet given.
    fn report(&mut self, last: Tick, lane: Lane, oracle: &mut Oracle) {
        let (interval, seat) = (self.options.checksum_interval(), self.seat());
        let mut input = self.input(0);
        if self.gives_checksums()
            && self.is_playing()
            && let Some(session) = &mut self.session
            && let first = session.next_checked.next_multiple_of(interval)
            && first <= last
        {
            input = input.numbers(&[self.world.tick - first]);
            for tick in (first..=last).step_by(interval as usize).take(up::CHECKSUMS.into()) {
                input = input.raw(&State { tick, ..self.world }.checksum().to_le_bytes());
                input.0[0] += 1;
                session.next_checked = tick + 1;
            }
            let state = State { tick: session.next_checked - 1, ..self.world };
            seat.into_iter().for_each(|seat| oracle.reported(self.index, seat, state));
        }
        if self.speaks_protocol_2() && self.is_playing() {
            input =
                Writer::new(up::PROGRESS, &[self.world.tick - last, 100 * self.lag]).raw(&input.0);
        }
        self.outbox.push((lane, input));
    }

    /// Gives the checksum of a tick that was asked for, which may be off the interval.
    fn report_once(&mut self, tick: Tick, oracle: &mut Oracle) {
        if !self.gives_checksums() {
            return;
        }
        let state = State { tick, ..self.world };
        self.seat().into_iter().for_each(|seat| oracle.reported(self.index, seat, state));
        self.tell(
            self.input(1).numbers(&[self.tick() - tick]).raw(&state.checksum().to_le_bytes()),
        );
    }

    fn upload(&mut self, id: u64, tick: Tick, oracle: &mut Oracle) {
        let flaw = match self.manner {
            Manner::Faithful => self.world.flaw,
            Manner::Cheats => u8::MAX,
            Manner::Ignores => return,
            Manner::Refuses => return self.tell(Writer::new(up::UPLOAD_FAILED, &[id])),
            Manner::Boasts => {
                let chunk = Writer::new(up::CHUNK, &[id]).bytes(&[0; CHUNK]);
                self.tell(Writer::new(up::UPLOAD, &[id, MAX_SNAPSHOT as u64 + 1]));
                self.tell(chunk);
                return self
                    .tell(Writer::new(up::CHUNK, &[id]).bytes(&[0; MAX_SNAPSHOT + 1 - CHUNK]));
            }
        };
        oracle.uploaded(flaw);
        let state = State { tick, flaw }.save(self.options.ballast());
        self.tell(Writer::new(up::UPLOAD, &[id, state.len() as u64]));
        for chunk in state.chunks(CHUNK) {
            self.tell(Writer::new(up::CHUNK, &[id]).bytes(chunk));
        }
    }

    /// Sends commands, each of which carries its own number on the wire.
    pub fn command(&mut self, volley: Volley, oracle: &mut Oracle) {
        let (ack, seat) = (self.ack(), self.seat());
        let Some(session) = &mut self.session else { return };
        let next = session.next_command;
        let numbered =
            pick(volley.numbering, [None, Some(next), next.checked_sub(1), Some(next + 1)]);
        let first = numbered.unwrap_or(next);
        let numbers = first..first + pick(volley.count, [1, 2, 3, 4, 1, 2, 13, 26]);
        if numbers.end > MAX_COMMANDS {
            return;
        }
        if first <= next {
            session.next_command = next.max(numbers.end);
        }
        let lane = lane(session.hello.datagrams && numbered.is_some());
        let mut input = match numbered {
            Some(first) => self.input(up::NUMBERED).numbers(&[first]),
            None => self.input(0),
        };
        let ahead = u64::from(volley.aim % 16);
        for number in numbers {
            let who = seat.map_or(u8::MAX, |seat| seat as u8 + 1);
            input = input.numbers(&[ahead]).bytes(&volley.shape.bytes(who, number as u8));
            if let Some(seat) = seat.filter(|_| first <= next) {
                oracle.commanded(seat, number as u8, volley.shape, ack + ahead);
            }
        }
        self.outbox.push((lane, input));
    }
}
