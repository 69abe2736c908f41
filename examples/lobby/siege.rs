//! A tiny game: each seat has a keep, and the last team with a wall standing wins.

use lockstep_room::{Frame, Seat, Setup, Simulation, StateError, codec};
use serde::{Deserialize, Serialize};

pub const MAX_POWER: u8 = 10;
/// The game's codes for a shot that it refuses.
pub const TOO_STRONG: u16 = 1;
pub const NO_ENEMY: u16 = 2;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Team {
    #[default]
    Red,
    Blue,
}

/// What a player chooses in the lobby.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub name: String,
    pub team: Team,
}

impl Profile {
    /// The bytes come from a peer, so any that don't parse give the default.
    pub fn read(bytes: &[u8]) -> Self {
        codec::decode(bytes).unwrap_or_default()
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Shot {
    pub at: Seat,
    pub power: u8,
}

impl Shot {
    /// The rule that needs no world, and so the one that a relay room can enforce.
    pub fn check_power(&self) -> Result<(), u16> {
        if self.power <= MAX_POWER { Ok(()) } else { Err(TOO_STRONG) }
    }
}

#[derive(Debug, Serialize, Deserialize)]
struct Keep {
    team: Team,
    wall: u8,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Siege {
    keeps: Vec<Keep>,
}

impl Siege {
    pub fn walls(&self) -> Vec<u8> {
        self.keeps.iter().map(|keep| keep.wall).collect()
    }

    pub fn winner(&self) -> Option<Team> {
        let mut standing = self.keeps.iter().filter(|keep| keep.wall > 0).map(|keep| keep.team);
        standing.next().filter(|&first| standing.all(|team| team == first))
    }
}

impl Simulation for Siege {
    type Command = Shot;

    fn start(&mut self, setup: &Setup) -> Result<(), StateError> {
        let wall = if setup.data == b"cliffs" { 20 } else { 10 };
        let keep = |seat| Keep { team: Profile::read(setup.profile(Seat(seat))).team, wall };
        self.keeps = (0..setup.seats).map(keep).collect();
        Ok(())
    }

    fn check_command(&self, seat: Seat, shot: &Shot) -> Result<(), u16> {
        match (self.keeps.get(seat.index()), self.keeps.get(shot.at.index())) {
            (Some(own), Some(target)) if own.team != target.team => shot.check_power(),
            _ => Err(NO_ENEMY),
        }
    }

    fn step(&mut self, frame: &Frame<'_, Shot>) {
        for (issuer, shot) in frame.commands() {
            // A relay room has no world to ask, so every world applies the rules again.
            if issuer.seat().is_some_and(|seat| self.check_command(seat, shot).is_ok()) {
                let target = &mut self.keeps[shot.at.index()];
                target.wall = target.wall.saturating_sub(shot.power);
            }
        }
    }

    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        codec::encode(self, out)
    }

    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        codec::decode_into(self, bytes)
    }
}
