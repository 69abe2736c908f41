//! A scripted room. It speaks the protocol properly, and checks that its one client does.

use lockstep_room::{Lane, Tick};

use super::action::{Extra, Move, Snapshot};
use super::desk::{Desk, Notice};
use super::log::Log;
use super::options::{BUILD, MATCH_ID, MAX_BUFFERED, OWN, Options, TICK_RATE, TICKET, TIMEOUT};
use crate::script::pick;
use crate::toy::{MAX_COMMAND, MAX_DEPTH, MAX_SNAPSHOT, MAX_WAITING, Shape, State};
use crate::wire::{CHUNK, Held, Reader, Writer, down, feature, features, lane, reason, up};

const MAX_TICKS: Tick = 40;
/// A client that is further behind than this gets a snapshot.
const RESYNC_FRAMES: Tick = 6;

pub struct Host {
    options: Options,
    log: Log,
    desk: Desk,
    /// What the client's `submit` has taken.
    submitted: Vec<Shape>,
    epoch: u64,
    pace: [u64; 2],
    ended: bool,
    holding: bool,
    mute: bool,
    /// The last number that named a transfer.
    transfers: u64,
    /// The client knows that its world is wrong.
    spoiled: bool,
    /// Whether the latest snapshot is a right one.
    snapshot_is_right: bool,
    /// The room has told the client to stay away.
    dismissed: bool,
    /// The room has broken the protocol or said that the client did, since the client last dialled.
    provoked: bool,
    session: Option<Session>,
    outbox: Vec<(Lane, Writer)>,
}

#[derive(Default)]
struct Session {
    /// The version and the world of a hello that has had no answer.
    hello: Option<(u64, Held)>,
    greeted: bool,
    welcomed: bool,
    /// The welcome named the features that change an input.
    has_features: bool,
    /// The last frame that was sent; `None` while the client waits for a snapshot.
    sent: Option<Tick>,
    /// The tick of a snapshot that the client has not loaded.
    loading: Option<Tick>,
    late_chunk: Option<Writer>,
    next_checked: Tick,
    hears_datagrams: bool,
    /// The id and the tick of each state that was asked for.
    asked: Vec<(u64, Tick)>,
    upload: Vec<u8>,
    replies: Vec<Writer>,
    leaving: bool,
    /// The client must close this connection.
    doomed: bool,
}

impl Host {
    pub fn new(options: Options) -> Self {
        Self {
            options,
            log: Log::new(options.earlier_commands()),
            desk: Desk::new(options),
            submitted: Vec::new(),
            epoch: 0,
            pace: [100, 0],
            ended: false,
            holding: false,
            mute: false,
            transfers: 0,
            spoiled: false,
            snapshot_is_right: false,
            dismissed: false,
            provoked: false,
            session: None,
            outbox: Vec::new(),
        }
    }

    pub fn log(&self) -> &Log {
        &self.log
    }

    #[cfg(test)]
    pub fn desk(&self) -> &Desk {
        &self.desk
    }

    pub fn outbox(&mut self) -> std::vec::Drain<'_, (Lane, Writer)> {
        self.outbox.drain(..)
    }

    pub fn submitted(&self) -> u64 {
        self.submitted.len() as u64
    }

    /// How many of the commands that were submitted have reached the room.
    pub fn accepted(&self) -> u64 {
        self.log.next_command() - self.options.earlier_commands()
    }

    pub fn note_submit(&mut self, shape: Shape) {
        self.submitted.push(shape);
    }

    /// The last frame that a client with a world has been sent on this connection.
    pub fn streamed(&self) -> Option<Tick> {
        self.session.as_ref().filter(|session| session.loading.is_none())?.sent
    }

    pub fn has_ended(&self) -> bool {
        self.ended
    }

    pub fn was_provoked(&self) -> bool {
        self.provoked
    }

    pub fn has_dismissed(&self) -> bool {
        self.dismissed
    }

    pub fn expects_close(&self) -> bool {
        self.session.as_ref().is_some_and(|session| session.doomed)
    }

    pub fn open(&mut self) {
        (self.session, self.provoked) = (Some(Session::default()), false);
    }

    pub fn close(&mut self) {
        self.session = None;
    }

    /// The client says that it has loaded the latest snapshot, or could not. Returns whether it
    /// was right to.
    pub fn note_load(&mut self, loaded: bool) -> bool {
        self.spoiled = !loaded;
        if let Some(session) = &mut self.session {
            session.loading = None;
            session.sent = session.sent.filter(|_| loaded);
        }
        loaded == self.snapshot_is_right
    }

    /// Takes in one message of the client's. Returns what is wrong with it, if anything.
    pub fn receive(&mut self, lane: Lane, bytes: &[u8]) -> Result<(), &'static str> {
        let Some(session) = &mut self.session else { return Ok(()) };
        let mut reader = Reader(bytes);
        let kind = reader.byte();
        require(session.greeted != (kind == up::HELLO), "the hello does not come first, and once")?;
        require(kind == up::HELLO || session.welcomed, "a message before the welcome")?;
        match kind {
            up::INPUT.. => return self.take_input(kind, lane, reader),
            up::PROGRESS => {
                require(session.has_features, "progress that the room has not asked for")?;
                let (_behind_and_held, flags) = (reader.numbers::<2>(), reader.byte());
                return self.take_input(flags, lane, reader);
            }
            up::HELLO => {
                let version = reader.number();
                let name = (reader.bytes(), reader.take(16), reader.byte() == 1);
                let held = reader.held();
                (session.greeted, session.hello) = (true, Some((version, held)));
                let own = (BUILD.as_bytes(), &TICKET[..], self.options.spectator());
                require(name == own, "a hello in another's name")?;
                require(!self.spoiled || held == Held::Spoiled, "a spoiled world is offered")?;
                if let Held::At { match_id, epoch, tick } = held {
                    let is_known = match_id == MATCH_ID && epoch <= self.epoch;
                    require(is_known && tick <= self.log.tick(), "a world of no known tick")?;
                }
            }
            up::LEAVE => session.leaving = true,
            up::REQUEST => session.replies.push(self.desk.take_request()?),
            up::UPLOAD => session.upload.clear(),
            up::CHUNK => {
                let id = reader.number();
                session.upload.extend_from_slice(reader.bytes());
                let total = session.upload.len();
                session.replies.push(Writer::new(down::RECEIVED, &[id, total as u64]));
                let asked = session.asked.iter().find(|asked| asked.0 == id);
                let state = State::right(asked.ok_or("a state that was not asked for")?.1);
                let state = state.save(self.options.ballast());
                require(state.starts_with(&session.upload), "the upload is of another state")?;
            }
            _ => {}
        }
        require(lane == Lane::Reliable, "a control message in a datagram")
    }

    fn take_input(
        &mut self,
        flags: u8,
        lane: Lane,
        mut reader: Reader<'_>,
    ) -> Result<(), &'static str> {
        let Some(session) = &mut self.session else { return Ok(()) };
        session.hears_datagrams |= lane == Lane::Datagram;
        let ack = reader.number();
        require(ack <= session.sent.unwrap_or(0), "frames that were never sent are acknowledged")?;
        let (interval, checksums) = (self.options.checksum_interval(), flags & up::CHECKSUMS);
        let mut tick = if checksums > 0 { ack.wrapping_sub(reader.number()) } else { 0 };
        for _ in 0..checksums {
            require(tick <= ack, "a checksum of a tick that has not come")?;
            require(reader.fixed() == State::right(tick).checksum(), "a wrong checksum")?;
            let due = session.next_checked.next_multiple_of(interval);
            require(tick <= due, "a checked tick is skipped")?;
            session.next_checked = session.next_checked.max(tick + 1);
            tick = (tick + 1).next_multiple_of(interval);
        }
        let is_numbered = flags & up::NUMBERED != 0;
        let mut number = if is_numbered { reader.number() } else { self.log.next_command() };
        require(
            reader.is_empty() || is_numbered || lane == Lane::Reliable,
            "a datagram's commands have no numbers",
        )?;
        let is_silent = (checksums == 0 || session.has_features) && reader.is_empty();
        require(is_silent || !self.options.spectator(), "a spectator plays")?;
        while !reader.is_empty() {
            let (_aim, command) = (reader.number(), reader.bytes());
            require(number <= self.log.next_command(), "a gap in the commands")?;
            let serial = number.wrapping_sub(self.options.earlier_commands());
            let shape = self.submitted.get(serial as usize).ok_or("a command is doubled")?;
            let is_next = command == shape.bytes(OWN, serial as u8);
            require(is_next, "a command is lost, doubled or out of order")?;
            if number == self.log.next_command() {
                require(self.log.accept(command), "more commands than may wait")?;
            }
            number += 1;
        }
        Ok(())
    }

    /// Does what a room does in a tick. `stepped` is the tick of the client's world.
    pub fn run(&mut self, stepped: Tick) {
        if self.mute {
            return;
        }
        self.answer();
        if self.pace[1] == 0 {
            self.seal(Extra::Nothing);
        }
        if self.streamed() == Some(self.log.tick()) {
            self.tell(Writer::new(down::HEARTBEAT, &[1, 40]));
        }
        let datagram = self.session.as_ref().is_some_and(|session| session.hears_datagrams);
        self.send_frames(0, datagram, stepped);
    }

    pub fn answer(&mut self) {
        let Some(session) = &mut self.session else { return };
        let replies = session.replies.drain(..).chain(session.late_chunk.take());
        self.outbox.extend(replies.map(|reply| (Lane::Reliable, reply)));
        if let Some((version, held)) = session.hello.take() {
            self.welcome(version, held);
        } else if session.leaving {
            self.tell(Writer::new(down::FAREWELL, &[self.log.next_command()]));
            self.hang_up(&[reason::LEFT], !self.expects_close() && !self.provoked);
        } else if session.welcomed && session.sent.is_none() {
            self.snapshot(0, Snapshot::Right);
        }
    }

    fn welcome(&mut self, version: u64, held: Held) {
        if version > 1 && self.options.old_room() {
            return self.hang_up(&[reason::PROTOCOL_MISMATCH, 1, version], false);
        }
        let resume = match held {
            Held::Fresh => Some(0).filter(|_| self.log.tick() == 0),
            Held::Spoiled => None,
            Held::At { tick, .. } => Some(tick).filter(|tick| {
                self.log.tick().checked_sub(*tick).is_some_and(|behind| behind <= RESYNC_FRAMES)
            }),
        };
        let seat: &[u64] = if self.options.spectator() { &[0] } else { &[1, 0] };
        let sizes = [MAX_COMMAND as u64, MAX_DEPTH.into(), MAX_WAITING as u64, MAX_SNAPSHOT as u64];
        let welcome = Writer::new(down::WELCOME, &[MATCH_ID, self.epoch])
            .numbers(seat)
            .numbers(&[1, 2, TICK_RATE])
            .bytes(self.desk.setup_data())
            .numbers(&sizes)
            .numbers(&[self.options.checksum_interval(), TIMEOUT.as_millis() as u64])
            .numbers(&self.pace)
            .numbers(&self.standing())
            .numbers(&[resume.is_none().into()]);
        let Some(session) = &mut self.session else { return };
        (session.welcomed, session.sent) = (true, resume);
        session.next_checked = resume.unwrap_or(0);
        session.has_features = version == 2 && self.options.features();
        let granted = features(feature::PROGRESS | feature::SPECTATOR_CHECKSUMS);
        let welcome = if session.has_features { welcome.raw(&granted) } else { welcome };
        self.desk.welcome(welcome).into_iter().for_each(|message| self.tell(message));
        if self.ended {
            self.tell(Writer::new(down::END, &[self.log.tick()]));
        }
    }

    fn standing(&self) -> [u64; 4] {
        let delay = if self.options.spectator() { 0 } else { 2 };
        [self.log.tick(), delay, self.log.next_command(), self.log.waiting()]
    }

    fn tell(&mut self, message: Writer) {
        if self.session.as_ref().is_some_and(|session| session.welcomed) {
            self.outbox.push((Lane::Reliable, message));
        }
    }

    fn hang_up(&mut self, reason: &[u64], for_good: bool) {
        if self.session.take().is_some() {
            self.dismissed |= for_good;
            self.outbox.push((Lane::Reliable, Writer::new(down::CLOSE, reason)));
        }
    }

    fn doom(&mut self) {
        self.provoked = true;
        self.session.iter_mut().for_each(|session| session.doomed = true);
    }

    fn seal(&mut self, extra: Extra) {
        if !self.ended && !self.desk.in_lobby() && self.log.tick() < MAX_TICKS {
            self.log.seal(extra, if self.holding { 0 } else { 2 });
        }
    }

    /// Sends the frames that are due. A `shift` below zero repeats some, and one above skips some.
    fn send_frames(&mut self, shift: i64, datagram: bool, stepped: Tick) {
        let Some(session) = &mut self.session else { return };
        let (Some(sent), last) = (session.sent, self.log.tick()) else { return };
        let first = (sent + 1).saturating_add_signed(shift).max(1);
        let datagram = datagram && self.options.datagrams();
        if first > last {
            return;
        }
        let message = if first == last && shift == 0 && !self.options.datagrams() {
            Writer::new(down::NEXT, &[]).raw(self.log.frame(last))
        } else {
            let kind = if session.hears_datagrams { down::HEARING_RUN } else { down::DEAF_RUN };
            let run = match datagram {
                true => Writer::new(kind, &[self.log.next_command(), session.next_checked, first]),
                false => Writer::new(down::RUN, &[first]),
            };
            (first..=last).fold(run, |run, tick| run.bytes(self.log.frame(tick)))
        };
        self.outbox.push((lane(datagram), message));
        if shift <= 0 {
            session.sent = Some(last);
            let kept_after = session.loading.unwrap_or(stepped);
            self.provoked |= self.log.size(kept_after, last) > MAX_BUFFERED;
            if self.log.size(kept_after, last - 1) > MAX_BUFFERED && last > sent {
                self.doom();
            }
        } else if !datagram {
            self.doom();
        }
    }

    fn snapshot(&mut self, behind: u8, kind: Snapshot) {
        let standing = self.standing();
        let Some(session) = self.session.as_mut().filter(|session| session.welcomed) else {
            return;
        };
        self.transfers += 1;
        let (id, tick) = (self.transfers, self.log.tick().saturating_sub((behind % 4).into()));
        let flaw = u8::from(kind == Snapshot::Flawed);
        let mut state = State { tick, flaw }.save(self.options.ballast());
        match kind {
            Snapshot::Unloadable => state.push(1),
            Snapshot::Oversized => state.resize(MAX_SNAPSHOT + 1, 0),
            _ => {}
        }
        let head = [id, tick, state.len() as u64, State::right(tick).checksum()];
        self.outbox.push((Lane::Reliable, Writer::new(down::SNAPSHOT, &head).numbers(&standing)));
        let mut chunks =
            state.chunks(CHUNK).map(|chunk| Writer::new(down::CHUNK, &[id]).bytes(chunk));
        session.late_chunk = if kind == Snapshot::Slow { chunks.next_back() } else { None };
        self.outbox.extend(chunks.map(|chunk| (Lane::Reliable, chunk)));
        (session.sent, session.loading, session.next_checked) = (Some(tick), Some(tick), tick + 1);
        self.snapshot_is_right = matches!(kind, Snapshot::Right | Snapshot::Slow);
        if kind == Snapshot::Oversized {
            self.doom();
        }
    }

    pub fn give(&mut self, notice: Notice) {
        self.desk.give(notice).into_iter().for_each(|message| self.tell(message));
    }

    pub fn make(&mut self, step: Move, stepped: Tick) {
        // These are about a world, and a lobby has none.
        if matches!(
            step,
            Move::Seal { .. }
                | Move::Snapshot { .. }
                | Move::Probe { .. }
                | Move::End
                | Move::Desync
        ) {
            self.give(Notice::Build);
        }
        let tick = self.log.tick();
        let is_in =
            self.session.as_ref().is_some_and(|session| session.welcomed && !session.doomed);
        match step {
            Move::Seal { count, extra } => {
                (0..pick(count, [1, 1, 2, 3, 1, 2, 8, 16])).for_each(|_| self.seal(extra));
            }
            Move::Snapshot { behind, kind } => self.snapshot(behind, kind),
            Move::Send { shift, datagram } => {
                self.send_frames(pick(shift, [0, -1, 1, -3]), datagram, stepped);
            }
            Move::Probe { ahead, upload } => {
                self.transfers += 1;
                let asked = (self.transfers, (tick + u64::from(ahead % 4)).saturating_sub(1));
                self.session.iter_mut().for_each(|session| session.asked.push(asked));
                let upload: &[u64] = if upload { &[1, asked.0] } else { &[0] };
                self.tell(Writer::new(down::PROBE, &[asked.1]).numbers(upload));
            }
            Move::Close(choice) => {
                let why = pick(choice, [13, 12, 17, 14, 8, 6, 11, 15, 16, 9, 10, 2, 3]);
                self.epoch += u64::from(why == reason::HANDED_OVER);
                self.provoked |= why == reason::FAULT;
                let reason: &[u64] = if why == reason::FAULT { &[why, 0] } else { &[why] };
                let is_heard = !self.expects_close() && !self.provoked;
                self.hang_up(reason, why < reason::HANDED_OVER && is_heard);
            }
            Move::End => {
                self.ended = true;
                self.send_frames(0, false, stepped);
                self.tell(Writer::new(down::END, &[tick]));
            }
            Move::Desync if is_in && !self.provoked => {
                self.spoiled = true;
                self.tell(Writer::new(down::DESYNC, &[tick, 1, 2]));
            }
            Move::Refuse if is_in && self.log.refuse() => {
                self.tell(Writer::new(down::REFUSED, &[2]))
            }
            Move::Desync | Move::Refuse => {}
            Move::Pace(choice) => {
                self.pace = pick(choice, [[100, 1], [100, 0], [200, 0], [50, 0], [1600, 0]]);
                self.tell(Writer::new(down::PACE, &self.pace));
            }
            Move::ToggleHold => self.holding ^= true,
            Move::ToggleMute => self.mute ^= true,
            Move::StopUpload => self.tell(Writer::new(down::STOP_UPLOAD, &[])),
            Move::Undecided => self.tell(Writer::new(down::UNDECIDED, &[tick])),
        }
    }
}

fn require(holds: bool, otherwise: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(otherwise) }
}
