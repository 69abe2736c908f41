//! A world whose right state follows from its tick alone, so a scripted end need not step one.

use std::cell::RefCell;
use std::rc::Rc;

use lockstep_room::{Frame, SeatChange, Setup, Simulation, StateError, Tick};
use serde::{Deserialize, Serialize};

pub const SMALLEST_COMMAND: usize = 4;
pub const MAX_COMMAND: usize = 64;
pub const MAX_DEPTH: u32 = 12;
pub const MAX_WAITING: usize = 200;
pub const MAX_SNAPSHOT: usize = 10_000;
/// With this a state takes two chunks.
pub const BALLAST: usize = 9000;

/// A command. Its first two bytes say whose it is and which, so that none can pass for another.
#[derive(Debug, Serialize, Deserialize)]
pub struct Order {
    who: u8,
    number: u8,
    nest: Nest,
    padding: String,
}

#[derive(Debug, Serialize, Deserialize)]
struct Nest(Option<Box<Nest>>);

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub enum Shape {
    Small,
    Largest,
    TooLarge,
    TooDeep,
    /// On the wire it doesn't decode. As a value it is small.
    Junk,
}

impl Shape {
    /// The depth, and the bytes of padding.
    fn size(self) -> (usize, usize) {
        match self {
            Self::Small | Self::Junk => (0, 0),
            Self::Largest => (0, MAX_COMMAND - SMALLEST_COMMAND),
            Self::TooLarge => (0, MAX_COMMAND - SMALLEST_COMMAND + 1),
            Self::TooDeep => (MAX_DEPTH as usize + 1, 0),
        }
    }

    pub fn decodes(self) -> bool {
        !matches!(self, Self::TooDeep | Self::Junk)
    }

    pub fn order(self, who: u8, number: u8) -> Order {
        let (depth, padding) = self.size();
        let nest = (0..depth).fold(Nest(None), |inner, _| Nest(Some(Box::new(inner))));
        Order { who, number, nest, padding: "x".repeat(padding) }
    }

    #[inline(never)]
    pub fn bytes(self, who: u8, number: u8) -> Vec<u8> {
        let (depth, padding) = self.size();
        let mut bytes = vec![b'x'; SMALLEST_COMMAND + depth + padding];
        bytes[..2].copy_from_slice(&[who, number]);
        bytes[2..][..depth].fill(1);
        bytes[2 + depth] = if self == Self::Junk { 9 } else { 0 };
        bytes[3 + depth] = padding as u8;
        bytes
    }
}

/// A world's whole state. With no flaw it is the right one for its tick.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct State {
    pub tick: Tick,
    pub flaw: u8,
}

impl State {
    pub fn right(tick: Tick) -> Self {
        Self { tick, flaw: 0 }
    }

    pub fn checksum(self) -> u64 {
        self.tick << 8 | u64::from(self.flaw)
    }

    pub fn save(self, ballast: usize) -> Vec<u8> {
        let mut bytes = vec![0; 8 + ballast];
        bytes[..8].copy_from_slice(&self.checksum().to_le_bytes());
        bytes
    }

    pub fn load(bytes: &[u8], ballast: usize) -> Option<Self> {
        let checksum = u64::from_le_bytes(*bytes.first_chunk()?);
        let state = Self { tick: checksum >> 8, flaw: checksum as u8 };
        (state.save(ballast) == bytes).then_some(state)
    }
}

/// Sums up a frame's commands and seat changes, in order.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Digest(u64);

impl Digest {
    /// `who` is the seat + 1, or 0 for the host.
    pub fn command(&mut self, who: u64, name: [u8; 2]) {
        self.mix(who << 32 | 1 << 16 | u64::from(u16::from_le_bytes(name)));
    }

    pub fn seat_change(&mut self, who: u64, change: u8) {
        self.mix(who << 32 | u64::from(change));
    }

    fn mix(&mut self, value: u64) {
        self.0 = (self.0.rotate_left(23) ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }
}

/// The wire's number for a seat change is its place here.
pub const SEAT_CHANGES: [SeatChange; 5] = {
    use SeatChange::*;
    [Joined, Disconnected, Reconnecting, Reconnected, Left]
};

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub from: State,
    pub tick: Tick,
    pub digest: Digest,
}

/// The steps that a world has taken, for an oracle to read.
pub type Trail = Rc<RefCell<Vec<Step>>>;

pub struct Toy {
    /// `None` before the start, and after a failed load.
    state: Option<State>,
    seats: u16,
    ballast: usize,
    trail: Trail,
}

impl Toy {
    pub fn new(ballast: usize, trail: &Trail) -> Self {
        Self { state: None, seats: 0, ballast, trail: Rc::clone(trail) }
    }
}

impl Simulation for Toy {
    type Command = Order;

    fn start(&mut self, setup: &Setup) -> Result<(), StateError> {
        assert!((1..=1000).contains(&setup.seats) && (1..=1000).contains(&setup.tick_rate));
        (self.state, self.seats) = (Some(State::default()), setup.seats);
        Ok(())
    }

    fn step(&mut self, frame: &Frame<'_, Order>) {
        let from = self.state.expect("stepped before the start, or after a failed load");
        let mut digest = Digest::default();
        for (seat, change) in frame.seat_changes() {
            assert!(seat.0 < self.seats, "a change to a seat that doesn't exist");
            let change = SEAT_CHANGES.iter().position(|known| known == change).unwrap();
            digest.seat_change(u64::from(seat.0) + 1, change as u8);
        }
        for (issuer, order) in frame.commands() {
            let who = issuer.seat().map_or(0, |seat| u64::from(seat.0) + 1);
            assert!(who <= self.seats.into(), "a command from a seat that doesn't exist");
            digest.command(who, [order.who, order.number]);
        }
        self.state = Some(State { tick: from.tick + 1, ..from });
        self.trail.borrow_mut().push(Step { from, tick: frame.tick(), digest });
    }

    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        out.extend(self.state.ok_or_else(|| StateError::new("no state"))?.save(self.ballast));
        Ok(())
    }

    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        assert!(self.seats > 0, "loaded before the start");
        self.state = State::load(bytes, self.ballast);
        self.state.map(drop).ok_or_else(|| StateError::new("no state"))
    }

    fn checksum(&self, _: &mut Vec<u8>) -> Result<u64, StateError> {
        self.state.map(State::checksum).ok_or_else(|| StateError::new("no state"))
    }
}

#[test]
fn each_shape_has_the_bytes_of_its_order() {
    for shape in [Shape::Small, Shape::Largest, Shape::TooLarge, Shape::TooDeep] {
        assert_eq!(shape.bytes(2, 200), postcard::to_allocvec(&shape.order(2, 200)).unwrap());
    }
    assert_eq!(Shape::Largest.bytes(0, 0).len(), MAX_COMMAND);
    assert!(postcard::from_bytes::<Order>(&Shape::Junk.bytes(0, 0)).is_err());
}
