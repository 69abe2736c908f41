//! The schedules of the simulated world, and what their systems are told.

use std::ops::Deref;

use bevy_ecs::prelude::*;
use bevy_ecs::schedule::ScheduleLabel;
use lockstep_room::{Issuer, Seat, SeatChange, Setup, Tick};

/// Builds the world of tick 0. It runs on every machine, also on one that then loads a snapshot.
#[derive(ScheduleLabel, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Start;

/// Advances the world by one tick.
#[derive(ScheduleLabel, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Step;

/// The time in the simulated world.
#[derive(Resource, Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Clock {
    /// The tick that this step leads to, from 1. It is 0 in [`Start`].
    pub tick: Tick,
    /// The length of a tick.
    pub delta_secs: f32,
    /// Whether this step is a guess, for a world that will be rolled back.
    pub is_predicted: bool,
}

/// What the match was started with: its seed, seats, map and profiles.
#[derive(Resource, Clone, Debug)]
pub struct MatchSetup(pub Setup);

impl Deref for MatchSetup {
    type Target = Setup;

    fn deref(&self) -> &Setup {
        &self.0
    }
}

/// A command of this tick. A peer can send any that decodes, so check it against the game's rules.
#[derive(Message, Clone, Debug)]
#[non_exhaustive]
pub struct Order<C> {
    /// Who gave it.
    pub issuer: Issuer,
    /// What it is.
    pub command: C,
}

/// A player came or went at this tick. One seat can change several times in a tick, so a player may leave before what
/// `Commands` spawns for it exists.
#[derive(Message, Clone, Copy, Debug)]
#[non_exhaustive]
pub struct SeatChanged {
    /// Whose seat.
    pub seat: Seat,
    /// What happened.
    pub change: SeatChange,
}
