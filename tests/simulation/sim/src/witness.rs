//! A world that reports every step to a ledger outside the match.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use lockstep_room::{Frame, Seat, SeatChange, Setup, Simulation, StateError, Tick, codec};
use serde::{Deserialize, Serialize};

/// The client, its life, and the command's number in that life.
pub type Order = (u32, u32, u32);

/// The client whose world was corrupted, and the noise that did it.
pub type Taint = (usize, u64);

/// Garbage is all but sure not to carry this.
const SEAL: u64 = 0x5ea1_5ea1_5ea1_5ea1;
const ILLEGAL: &str = "illegal";

#[derive(Serialize, Deserialize)]
pub enum Command {
    Order(u64, Order, String),
    /// The host's first word after a crash, so that the ledger can tell the timelines apart.
    Fork(u32),
}

impl Command {
    pub fn order(order: Order, padding: usize) -> Self {
        Self::Order(SEAL, order, "x".repeat(padding))
    }

    /// One that a room which checks commands will refuse.
    pub fn illegal(order: Order) -> Self {
        Self::Order(SEAL, order, ILLEGAL.into())
    }

    pub fn check(&self) -> Result<(), u16> {
        if matches!(self, Self::Order(_, _, padding) if padding == ILLEGAL) {
            Err(1)
        } else {
            Ok(())
        }
    }
}

#[derive(Debug, Default)]
pub struct Ledger {
    /// The checksum that healthy worlds have, by timeline and tick.
    pub healthy: HashMap<(u32, Tick), u64>,
    /// The timelines and ticks whose frames were not empty.
    pub eventful: BTreeSet<(u32, Tick)>,
    /// The checksums that corrupted worlds have had, and whose they were.
    pub tainted: HashSet<(usize, Tick, u64)>,
    pub violation: Option<String>,
    /// The newest timeline, and the earliest tick that a crash has gone back to.
    pub fork: Option<(u32, Tick)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub tick: Tick,
    pub hash: u64,
    pub fork: u32,
    pub present: Vec<bool>,
    /// Each with the seat that it came from.
    pub orders: Vec<(u16, Order)>,
    ballast: String,
    /// It is part of the state so that it follows a snapshot.
    pub taint: Option<Taint>,
}

/// What a world gives when it is saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Saves {
    Itself,
    AnotherState,
    Garbage,
    AnError,
}

pub struct Witness {
    pub state: State,
    pub saves: Saves,
    is_quick: bool,
    ledger: Rc<RefCell<Ledger>>,
}

impl Witness {
    pub fn new(ledger: Rc<RefCell<Ledger>>, ballast: usize, is_quick: bool) -> Self {
        // It must not compress, or no transfer would be slow.
        let words = (0..ballast as u64 / 16)
            .map(|it| format!("{:016x}", codec::checksum(&it.to_le_bytes())));
        let state = State { ballast: words.collect(), ..State::default() };
        Self { state, saves: Saves::Itself, is_quick, ledger }
    }

    pub fn is_tainted(&self) -> bool {
        self.state.taint.is_some()
    }

    pub fn corrupt(&mut self, client: usize, noise: u64) {
        self.state.taint = Some((client, noise));
        self.state.hash ^= noise | 1;
        self.report();
    }

    fn fold(&mut self, value: u64) {
        self.state.hash = (self.state.hash.rotate_left(17) ^ value).wrapping_mul(SEAL);
    }

    fn report(&self) {
        let State { tick, hash, fork, .. } = self.state;
        let mut ledger = self.ledger.borrow_mut();
        let agrees = match self.state.taint {
            Some((client, _)) => {
                let checksums = [hash].into_iter().chain(self.full_checksum());
                ledger.tainted.extend(checksums.map(|checksum| (client, tick, checksum)));
                true
            }
            // The word of a fork can be held up, and until it comes there is no telling the timeline.
            None if ledger.fork.is_some_and(|(newest, at)| fork < newest && tick > at) => true,
            None => *ledger.healthy.entry((fork, tick)).or_insert(hash) == hash,
        };
        drop(ledger);
        self.expect(agrees, "two healthy worlds differ");
    }

    fn full_checksum(&self) -> Option<u64> {
        let mut saved = Vec::new();
        (self.is_quick && self.save(&mut saved).is_ok()).then(|| codec::checksum(&saved))
    }

    fn expect(&self, holds: bool, otherwise: &str) {
        if !holds {
            let violation = format!("{otherwise} at tick {}", self.state.tick);
            self.ledger.borrow_mut().violation.get_or_insert(violation);
        }
    }
}

impl Simulation for Witness {
    type Command = Command;

    fn start(&mut self, setup: &Setup) -> Result<(), StateError> {
        (self.state.hash, self.state.taint) = (setup.seed, None);
        self.state.present = vec![false; setup.seats.into()];
        for bytes in setup.profiles.iter().chain([&setup.data]).filter(|it| !it.is_empty()) {
            self.fold(codec::checksum(bytes));
        }
        Ok(())
    }

    fn check_command(&self, _: Seat, command: &Command) -> Result<(), u16> {
        command.check()
    }

    fn step(&mut self, frame: &Frame<'_, Command>) {
        self.state.tick += 1;
        self.expect(frame.tick() == self.state.tick, "a frame was skipped or repeated");
        self.expect(frame.commands().is_sorted_by_key(|c| c.0), "a frame is out of seat order");
        self.fold(frame.tick());
        for &(seat, change) in frame.seat_changes() {
            let present = &mut self.state.present[seat.index()];
            let was_present = std::mem::replace(present, change != SeatChange::Left);
            self.expect(
                was_present != (change == SeatChange::Joined),
                "a seat change is out of turn",
            );
            self.fold(u64::from(seat.0) << 8 | change as u64);
        }
        for (issuer, command) in frame.commands() {
            match (issuer.seat(), command) {
                (Some(seat), &Command::Order(SEAL, order, ref padding)) => {
                    self.expect(self.state.present[seat.index()], "an empty seat gave a command");
                    self.expect(
                        command.check().is_ok() || frame.is_predicted(),
                        "an illegal command was sealed",
                    );
                    self.state.orders.push((seat.0, order));
                    self.fold(u64::from(order.0) << 40 | u64::from(order.2));
                    self.fold(padding.len() as u64);
                }
                (None, &Command::Fork(fork)) => self.state.fork = fork,
                _ => {}
            }
        }
        if let Some(at) = (frame.tick() as usize * 7919).checked_rem(self.state.ballast.len()) {
            self.state.ballast.replace_range(at..=at, "-");
        }
        if frame.is_predicted() {
            return;
        }
        if !frame.commands().is_empty() || !frame.seat_changes().is_empty() {
            self.ledger.borrow_mut().eventful.insert((self.state.fork, self.state.tick));
        }
        self.report();
    }

    fn copy_from(&mut self, source: &Self, _: &mut Vec<u8>) -> Result<(), StateError> {
        self.state.clone_from(&source.state);
        Ok(())
    }

    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        match self.saves {
            Saves::Itself => codec::encode(&self.state, out),
            Saves::AnotherState => {
                codec::encode(&State { hash: !self.state.hash, ..self.state.clone() }, out)
            }
            Saves::Garbage => codec::encode(&[0xff_u8; 20], out),
            Saves::AnError => Err(StateError::new("it won't")),
        }
    }

    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        codec::decode_into(&mut self.state, bytes)
    }

    fn checksum(&self, _: &mut Vec<u8>) -> Result<u64, StateError> {
        Ok(self.state.hash)
    }

    fn quick_checksum(&self) -> Option<u64> {
        self.is_quick.then_some(self.state.hash)
    }
}
