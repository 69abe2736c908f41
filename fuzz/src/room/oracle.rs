//! What a room must and must not say, given all that was said to it.

use std::time::Duration;

use lockstep_room::{Event, Reason, Resync, SeatChange, Tick};

use super::ledger::Ledger;
use super::options::{MATCH_ID, Options, SEATS, SPECTATOR, TICKS_AHEAD, TIMEOUT};
use super::puppet::Hello;
use super::{HONEST, PUPPETS};
use crate::toy::{Digest, MAX_SNAPSHOT, SEAT_CHANGES, Shape, State, Trail};
use crate::wire::{Held, Reader, entry, reason};

/// A room with a world needs only one wrong checksum. The rest allow for those it has excused.
const LIES_UNNOTICED: u8 = 4;

pub struct Oracle {
    options: Options,
    trail: Trail,
    /// The room's tick before the poll in hand.
    sealed: Tick,
    ending: bool,
    /// The checkpoint is written, so the next room must find any further desync for itself.
    handing_over: bool,
    /// A change of speed can bring any aim within reach.
    changed_speed: bool,
    epoch: u64,
    elapsed: Duration,
    /// Each frame that a puppet has had, by tick.
    frames: Vec<Option<Vec<u8>>>,
    /// Of the frames that were new in this poll.
    digests: Vec<(Tick, Digest)>,
    seats: [Seat; SEATS],
    host_commands: Ledger,
    conduct: [Conduct; PUPPETS],
    /// A bit for each ticket: whether it may play, may watch, and is barred.
    players: u8,
    watchers: u8,
    barred: u8,
    /// The honest puppet has done nothing but play.
    honest: bool,
    /// Forged bytes may have passed for anything but the honest player's messages.
    forged: bool,
    /// A bit for each seat that has reported a wrong checksum.
    liars: u8,
    wrong_upload: bool,
    picked: bool,
    latest_spectator_frame: Tick,
}

struct Seat {
    ledger: Ledger,
    diverged: bool,
    /// A player has gone whose commands still run, even if its substitute is kicked.
    had_leaver: bool,
    /// The host has asked for a repair. A room ignores checksums while one backs off.
    repaired_by_host: bool,
    dropped_at: Duration,
}

#[derive(Clone, Copy, Default)]
struct Conduct {
    may_enter: bool,
    /// The room may have another idea of its state, since it sent or will send forged bytes.
    forger: bool,
    lies_unnoticed: u8,
}

impl Oracle {
    pub fn new(options: Options, trail: &Trail) -> Self {
        let seat = |_| Seat {
            ledger: Ledger::new(),
            diverged: false,
            had_leaver: false,
            repaired_by_host: false,
            dropped_at: Duration::ZERO,
        };
        let mut host_commands = Ledger::new();
        host_commands.check_change(0, SeatChange::Joined);
        let anyone = if options.open() { u8::MAX } else { 0 };
        Self {
            options,
            trail: trail.clone(),
            sealed: 0,
            ending: false,
            handing_over: false,
            changed_speed: false,
            epoch: 0,
            elapsed: Duration::ZERO,
            frames: Vec::with_capacity(32),
            digests: Vec::new(),
            seats: std::array::from_fn(seat),
            host_commands,
            conduct: Default::default(),
            players: anyone | ((1 << SEATS) - 1),
            watchers: anyone | 1 << SPECTATOR,
            barred: 0,
            honest: true,
            forged: false,
            liars: 0,
            wrong_upload: false,
            picked: false,
            latest_spectator_frame: 0,
        }
    }

    pub fn is_honest(&self) -> bool {
        self.honest
    }

    pub fn has_forgers(&self) -> bool {
        self.forged
    }

    pub fn pass_time(&mut self, time: Duration) {
        self.elapsed += time;
    }

    pub fn note_speed(&mut self) {
        self.changed_speed = true;
    }

    pub fn note_ending(&mut self) {
        self.ending = true;
    }

    pub fn note_hand_over(&mut self, epoch: u64) {
        (self.epoch, self.handing_over) = (epoch, false);
        self.seats.iter_mut().for_each(|seat| seat.ledger.note_restore(self.sealed));
        self.host_commands.note_restore(self.sealed);
    }

    /// The script has meddled with this puppet, or with the seat of that number.
    pub fn note_meddling(&mut self, puppet: usize) {
        if puppet == HONEST {
            self.honest = false;
            self.seats[HONEST].ledger.drop_promises();
        }
    }

    pub fn note_forger(&mut self, puppet: usize) {
        (self.forged, self.conduct[puppet].forger) = (true, true);
    }

    pub fn note_repair(&mut self, seat: usize) {
        self.note_meddling(seat);
        self.seats.get_mut(seat).into_iter().for_each(|seat| seat.repaired_by_host = true);
    }

    pub fn note_pick(&mut self) {
        self.picked = true;
    }

    pub fn note_kick(&mut self, seat: usize, ticket: Option<u8>) {
        if !self.seats[seat].had_leaver {
            self.seats[seat].ledger.note_kick(self.sealed);
        }
        self.barred |= ticket.map_or(0, |ticket| 1 << ticket);
    }

    pub fn note_invitation(&mut self, ticket: u8, spectator: bool) {
        *(if spectator { &mut self.watchers } else { &mut self.players }) |= 1 << ticket;
        self.barred &= !(1 << ticket);
        // A room may read a hello as late as its next poll.
        self.conduct.iter_mut().for_each(|conduct| conduct.may_enter = true);
    }

    pub fn note_host_command(&mut self, number: u8, shape: Shape) {
        let is_sound =
            shape != Shape::TooLarge && (shape != Shape::TooDeep || self.options.relay());
        assert!(is_sound, "the host's command is over a limit");
        self.host_commands.note_sent(number, true, false);
    }

    pub fn greeted(&mut self, puppet: usize, hello: Hello) {
        let known = if hello.spectator { self.watchers } else { self.players } & !self.barred;
        self.conduct[puppet].may_enter =
            known >> hello.ticket & 1 == 1 && hello.right_build && hello.version > 0;
    }

    pub fn can_order(&self) -> bool {
        self.honest && !self.ending && self.seats[HONEST].ledger.promises() < 8
    }

    pub fn commanded(&mut self, seat: usize, number: u8, shape: Shape, aim: Tick) {
        let is_rejected = shape == Shape::Largest && self.options.filters();
        let fits =
            shape != Shape::TooLarge && (shape.decodes() || self.options.relay()) && !is_rejected;
        let limit = self.sealed + TICKS_AHEAD;
        let ledger = &mut self.seats[seat].ledger;
        ledger.note_sent(
            number,
            fits && (aim <= limit + 1 || self.changed_speed),
            !fits || aim > limit,
        );
        if seat == HONEST && self.honest {
            ledger.promise(aim, self.sealed);
        }
    }

    pub fn reported(&mut self, puppet: usize, seat: usize, state: State) {
        if state.flaw == 0 {
            return;
        }
        self.liars |= 1 << seat;
        let is_judged = !self.options.relay() && self.honest && !self.forged;
        let is_excused = self.seats[seat].diverged || self.seats[seat].repaired_by_host;
        if is_judged && state.tick == self.sealed && !is_excused && !self.ending {
            let lies = &mut self.conduct[puppet].lies_unnoticed;
            *lies += 1;
            assert!(*lies <= LIES_UNNOTICED, "a desync goes unseen");
        }
    }

    pub fn uploaded(&mut self, flaw: u8) {
        self.wrong_upload |= flaw != 0;
    }

    /// Whether the room can only have the right idea of the world.
    fn knows_truth(&self) -> bool {
        !self.options.relay() || (self.liars == 0 && !self.forged)
    }

    /// Whether nothing may happen to the honest player. In a relay room, others can outvote it.
    fn is_protected(&self) -> bool {
        let outvoted = self.forged || self.picked || self.liars.count_ones() > 1;
        self.honest && !(self.options.relay() && outvoted)
    }

    pub fn welcomed(&mut self, puppet: usize, hello: Hello, seat: Option<usize>, by_frames: bool) {
        let is_thief = self.is_protected() && seat == Some(HONEST) && puppet != HONEST;
        assert!(!is_thief, "the honest player's seat is given away");
        let conduct = &mut self.conduct[puppet];
        conduct.lies_unnoticed = 0;
        if self.forged {
            return;
        }
        assert!(conduct.may_enter, "let in with {hello:?}");
        assert_eq!(seat.is_none(), hello.spectator, "let in to the wrong role");
        let can_follow = match hello.held {
            Held::Fresh => true,
            Held::Spoiled => false,
            Held::At { match_id, epoch, tick } => {
                match_id == MATCH_ID && epoch <= self.epoch && tick <= self.sealed
            }
        };
        assert!(can_follow || !by_frames, "frames for a world that is {:?}", hello.held);
    }

    pub fn closed(&self, puppet: usize, why: u64) {
        if puppet == HONEST && self.honest {
            let is_routine = matches!(why, reason::ENDED | reason::HANDED_OVER);
            let may_upgrade = why == reason::PROTOCOL_MISMATCH && self.options.version() > 1;
            let is_fair =
                is_routine || may_upgrade || (!self.is_protected() && why != reason::FAULT);
            assert!(is_fair, "the honest player is closed for reason {why}");
        }
    }

    pub fn snapshot_announced(&mut self, puppet: usize, tick: Tick, len: u64, checksum: u64) {
        self.conduct[puppet].lies_unnoticed = 0;
        assert!(len <= MAX_SNAPSHOT as u64, "a snapshot over the size limit");
        let is_right = checksum == State::right(tick).checksum();
        assert!(is_right || !self.knows_truth(), "a snapshot with a wrong checksum");
    }

    /// `state` is `None` if the bytes don't load, or don't have the checksum that came with them.
    pub fn snapshot_arrived(&self, tick: Tick, state: Option<State>) {
        let may_be_wrong = self.options.relay() && (self.wrong_upload || !self.knows_truth());
        assert!(may_be_wrong || state == Some(State::right(tick)), "a wrong snapshot: {state:?}");
    }

    pub fn ended(&self, puppet: usize, tick: Tick) {
        if puppet == HONEST && self.frames.len() as u64 > tick {
            self.seats[HONEST].ledger.check_nothing_overdue(Tick::MAX);
        }
    }

    pub fn frame(&mut self, puppet: usize, spectator: bool, tick: Tick, frame: &[u8], gap: bool) {
        if self.conduct[puppet].forger {
            return;
        }
        assert!(!gap, "frames are skipped on the reliable lane");
        if spectator {
            self.latest_spectator_frame = self.latest_spectator_frame.max(tick);
        }
        let index = tick as usize;
        if index >= self.frames.len() {
            if index > self.frames.len().max(1) {
                self.seats.iter_mut().for_each(|seat| seat.ledger.note_unseen_frames());
                self.host_commands.note_unseen_frames();
            }
            self.frames.resize(index + 1, None);
            self.check_entries(tick, frame);
        }
        let first = self.frames[index].get_or_insert_with(|| frame.to_vec());
        assert!(first == frame, "two peers get different frames for tick {tick}");
    }

    fn check_entries(&mut self, tick: Tick, frame: &[u8]) {
        let (mut reader, mut digest) = (Reader(frame), Digest::default());
        while !reader.is_empty() {
            let head = reader.number();
            let who = head / 4;
            let ledger = match who.checked_sub(1) {
                Some(seat) => &mut self.seats[seat as usize].ledger,
                None => &mut self.host_commands,
            };
            match head % 4 {
                entry::COMMAND => {
                    let command = reader.bytes();
                    let name = command.first_chunk().copied().unwrap_or_default();
                    digest.command(who, name);
                    ledger.check_any_command(tick, command.len(), self.ending);
                    if !self.forged || who == 0 || (who == 1 && self.honest) {
                        assert_eq!(u64::from(name[0]), who, "a command runs as another's");
                        ledger.check_number(name[1]);
                    }
                }
                entry::SEAT => {
                    let change = reader.byte();
                    digest.seat_change(who, change);
                    ledger.check_change(tick, SEAT_CHANGES[usize::from(change)]);
                }
                entry::DELAY => {
                    let [delay, _notice] = reader.numbers();
                    assert!((1..=5).contains(&delay), "an input delay out of range");
                }
                _ => panic!("an entry of no known kind"),
            }
        }
        self.seats[HONEST].ledger.check_nothing_overdue(tick);
        self.digests.push((tick, digest));
    }

    pub fn event(&mut self, event: &Event) {
        match *event {
            Event::Desync { seat, tick, expected, actual } => {
                self.seats[seat.index()].diverged |= !self.handing_over;
                assert_ne!(expected, actual, "a desync with the right checksum");
                let is_right = expected == State::right(tick).checksum();
                assert!(is_right || !self.knows_truth(), "a desync against a wrong checksum");
                let is_liar = self.forged || self.liars >> seat.0 & 1 == 1;
                assert!(is_liar || !self.knows_truth(), "{seat} is blamed, and never lied");
                let is_wronged = seat.index() == HONEST && self.is_protected();
                assert!(!is_wronged, "the honest player is blamed for a desync");
            }
            Event::Ended { reason: Reason::HandedOver, .. } => self.handing_over = true,
            Event::Outcome(_) => self.ending |= self.options.services().ends_on_result(),
            Event::Undecided { .. } => assert!(!self.knows_truth(), "a tie with no liar"),
            Event::Repaired { seat } => self.seats[seat.index()].diverged = false,
            Event::Reconnecting { seat, by: Resync::Frames, .. } => {
                assert!(!self.seats[seat.index()].diverged, "a diverged world returns by frames");
            }
            Event::Disconnected { seat, .. } => self.seats[seat.index()].dropped_at = self.elapsed,
            Event::Left { seat, ref reason } => {
                let away = self.elapsed - self.seats[seat.index()].dropped_at;
                assert!(*reason != Reason::Expired || away >= TIMEOUT, "a seat expires early");
                self.seats[seat.index()].had_leaver |= !matches!(reason, Reason::Kicked(_));
                self.seats[seat.index()].diverged = false;
                if seat.index() == HONEST {
                    assert!(!self.is_protected(), "the honest player loses its seat");
                    self.note_meddling(HONEST);
                }
            }
            Event::CommandRefused { seat, .. } => {
                let is_wronged = seat.index() == HONEST && self.honest;
                assert!(!is_wronged, "the honest player's command is refused");
            }
            _ => {}
        }
    }

    /// Must follow each poll, once the room has said to wait.
    pub fn polled(&mut self, sealed: Tick, ending: bool) {
        (self.sealed, self.ending) = (sealed, self.ending || ending);
        assert!(self.frames.len() as u64 <= sealed + 1, "a frame that was never sealed");
        let horizon = sealed.saturating_sub(self.options.spectator_delay());
        let is_early = !self.ending && self.latest_spectator_frame > horizon;
        assert!(!is_early, "a spectator gets a frame before its delay");
        let trail = self.trail.borrow();
        for (tick, digest) in self.digests.drain(..).filter(|_| !self.options.relay()) {
            let step = trail[tick as usize - 1];
            assert!(
                step.tick == tick && step.digest == digest,
                "the room's world misreads a frame"
            );
        }
    }
}
