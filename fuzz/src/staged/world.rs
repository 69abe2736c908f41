//! A world with a recursive command, which panics if the crate breaks a promise to it.

use std::cell::Cell;
use std::rc::Rc;

use lockstep_room::{Frame, Seat, Setup, Simulation, StateError, Tick, codec};
use serde::{Deserialize, Serialize};

/// A run of the byte 1 nests without end, and a list of units costs no bytes for any length.
#[derive(Debug, Serialize, Deserialize)]
pub enum Command {
    Number(u8),
    Not(Box<Command>),
    All(Vec<Command>),
    Units(Vec<()>),
    Say(String),
}

impl Command {
    /// What a picky world rejects.
    pub const UNWELCOME: Self = Self::Number(4);

    pub fn sample(size: u8) -> Self {
        match size % 4 {
            0 => Self::Number(size),
            1 => (0..size / 4).fold(Self::Units(vec![]), |inner, _| Self::Not(Box::new(inner))),
            2 => Self::All((0..size / 4).map(Self::Number).collect()),
            _ => Self::Say("x".repeat(size.into())),
        }
    }

    fn weight(&self) -> u64 {
        match self {
            Self::Number(number) => (*number).into(),
            Self::Not(inner) => !inner.weight(),
            Self::All(all) => all.iter().map(Self::weight).fold(1, u64::wrapping_add),
            Self::Units(units) => units.len() as u64,
            Self::Say(words) => words.len() as u64,
        }
    }
}

/// What a world does wrong, once, at its next chance.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub enum Sickness {
    Diverge,
    FailSave,
    FailLoad,
    FailChecksum,
}

#[derive(Debug, Default)]
pub struct World {
    pub hash: u64,
    /// Bytes of padding in the saved state.
    pub ballast: usize,
    /// Gives one checksum for every state, so that edited states and frames are taken for good.
    pub blind: bool,
    pub picky: bool,
    pub sickness: Rc<Cell<Option<Sickness>>>,
    seats: Option<u16>,
    /// Unknown after a load.
    tick: Option<Tick>,
    load_failed: bool,
}

impl World {
    pub fn new(ballast: usize, blind: bool, picky: bool) -> Self {
        Self { ballast, blind, picky, ..Self::default() }
    }

    fn suffer(&self, sickness: Sickness) -> Result<(), StateError> {
        if self.sickness.get() != Some(sickness) {
            return Ok(());
        }
        self.sickness.set(None);
        Err(StateError::new("sick"))
    }

    fn mix(&mut self, value: u64) {
        self.hash = (self.hash ^ value).wrapping_mul(0x0100_0000_01b3).rotate_left(23);
    }
}

impl Simulation for World {
    type Command = Command;

    fn start(&mut self, setup: &Setup) -> Result<(), StateError> {
        assert!((1..=1000).contains(&setup.seats) && (1..=1000).contains(&setup.tick_rate));
        assert!(setup.profiles.len() <= setup.seats.into(), "more profiles than seats");
        assert!(setup.profiles.iter().all(|it| it.len() <= 1024), "an oversized profile");
        (self.hash, self.seats, self.tick) = (setup.seed, Some(setup.seats), Some(0));
        setup.profiles.iter().chain([&setup.data]).for_each(|it| self.mix(it.len() as u64));
        Ok(())
    }

    fn step(&mut self, frame: &Frame<'_, Command>) {
        let seats = self.seats.expect("stepped before the start");
        assert!(!self.load_failed, "stepped after a failed load");
        let before = self.tick.replace(frame.tick());
        assert!(before.is_none_or(|tick| tick + 1 == frame.tick()), "a tick was skipped");
        self.mix(frame.tick() + u64::from(self.suffer(Sickness::Diverge).is_err()));
        for &(seat, change) in frame.seat_changes() {
            assert!(seat.0 < seats);
            self.mix(u64::from(seat.0) << 8 | change as u64);
        }
        for (issuer, command) in frame.commands() {
            assert!(issuer.seat().is_none_or(|seat| seat.0 < seats));
            self.mix(command.weight());
        }
    }

    fn check_command(&self, _: Seat, command: &Command) -> Result<(), u16> {
        if self.picky && matches!(command, Command::Number(4)) { Err(1) } else { Ok(()) }
    }

    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        self.suffer(Sickness::FailSave)?;
        out.extend_from_slice(&self.hash.to_le_bytes());
        out.resize(out.len() + self.ballast, 0);
        Ok(())
    }

    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        assert!(self.seats.is_some(), "loaded before the start");
        (self.tick, self.load_failed) = (None, true);
        self.suffer(Sickness::FailLoad)?;
        self.hash = u64::from_le_bytes(*bytes.first_chunk().ok_or(StateError::new("too short"))?);
        self.load_failed = false;
        Ok(())
    }

    fn checksum(&self, _: &mut Vec<u8>) -> Result<u64, StateError> {
        self.suffer(Sickness::FailChecksum)?;
        Ok(if self.blind { 0 } else { codec::checksum(&self.hash.to_le_bytes()) })
    }
}
