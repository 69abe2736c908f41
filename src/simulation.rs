//! Where the game plugs in.

use alloc::vec::Vec;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::codec;
use crate::ids::{Issuer, Seat, SeatState, Tick};
pub use crate::setup::Setup;
pub use crate::state_error::StateError;

/// A deterministic world: given the same [`Setup`] and frames, it reaches the same state on every
/// machine.
///
/// ```
/// use lockstep_room::{Frame, Simulation, StateError, codec};
///
/// #[derive(Default, serde::Serialize, serde::Deserialize)]
/// struct Total(u64);
///
/// impl Simulation for Total {
///     type Command = u8;
///
///     fn step(&mut self, frame: &Frame<'_, u8>) {
///         for (_issuer, amount) in frame.commands() {
///             self.0 += u64::from(*amount);
///         }
///     }
///     fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
///         codec::encode(self, out)
///     }
///     fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
///         codec::decode_into(self, bytes)
///     }
/// }
/// ```
pub trait Simulation {
    /// What a player can order. It travels as [`codec`] bytes. Keep `usize` and `isize` out of it:
    /// a value over 32 bits decodes on some platforms and not on others.
    type Command: Serialize + DeserializeOwned;

    /// Builds the world of tick 0. It runs first on every machine, also before a `load`.
    ///
    /// # Errors
    /// When the game can't use this setup.
    fn start(&mut self, setup: &Setup) -> Result<(), StateError> {
        let _ = setup;
        Ok(())
    }

    /// Advances one tick.
    ///
    /// A peer can send any command that decodes. Ignore those that break the game's rules, and
    /// never panic on one.
    fn step(&mut self, frame: &Frame<'_, Self::Command>);

    /// Whether a player's command may go into the next frame. A room with a world asks, and so does a
    /// [`Local`](crate::Local) one, just before it seals the command. One that is refused reaches no client, and its sender gets
    /// [`CommandError::Rejected`](crate::CommandError::Rejected), with no other penalty.
    ///
    /// The world has not yet run the other commands of that frame, so `step` must still enforce the
    /// rules.
    ///
    /// # Errors
    /// A code of the game's own, for the sender.
    fn check_command(&self, seat: Seat, command: &Self::Command) -> Result<(), u16> {
        let _ = (seat, command);
        Ok(())
    }

    /// Appends the whole state to `out`.
    ///
    /// # Errors
    /// When the state can't be written.
    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError>;

    /// Replaces the whole state with one that `save` wrote. In a relay room the bytes come from
    /// another player.
    ///
    /// # Errors
    /// When the bytes are not a state of this game.
    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError>;

    /// A digest of the state; by default XXH3-64 of what `save` writes. `scratch` arrives empty,
    /// and keeps its capacity from call to call.
    ///
    /// # Errors
    /// When the state can't be read. By default, a state that [`codec::encode`] writes whole and
    /// refuses only as unloadable still has a checksum, so a match plays until it needs a snapshot.
    #[inline]
    fn checksum(&self, scratch: &mut Vec<u8>) -> Result<u64, StateError> {
        hash_of_saved(self, scratch)
    }

    /// A digest of what matters most, such as where the bodies are, for a world that is too large to save at every
    /// tick. A world that gives one should always give one.
    ///
    /// Most ticks are then checked by it. The *full* checksum is used at every
    /// [`full_checksum_interval`](Self::full_checksum_interval), and for snapshots. For such a world that is the
    /// hash of what `save` writes, and [`checksum`](Self::checksum) is not called.
    fn quick_checksum(&self) -> Option<u64> {
        None
    }

    /// Ticks between the full checksums of a world that has a [quick one](Self::quick_checksum). Keep it a multiple
    /// of the room's [`checksum_interval`](crate::RoomConfigBuilder::checksum_interval). Default 30; 0 counts as 1.
    fn full_checksum_interval(&self) -> u32 {
        30
    }

    /// Makes this world the same as `source`, for a [predicting](crate::Client::predict) client's rollback.
    /// By default that is `save` and `load`, through `scratch`, which arrives empty. Copying the fields
    /// with `clone_from` is faster, and allocates nothing.
    ///
    /// # Errors
    /// When the state can't be copied. The client then plays on without prediction.
    fn copy_from(&mut self, source: &Self, scratch: &mut Vec<u8>) -> Result<(), StateError>
    where
        Self: Sized,
    {
        source.save(scratch)?;
        self.load(scratch)
    }
}

/// The checksum that covers the whole state.
#[inline(always)]
pub(crate) fn full_checksum(
    world: &impl Simulation,
    scratch: &mut Vec<u8>,
) -> Result<u64, StateError> {
    match world.quick_checksum() {
        Some(_) => hash_of_saved(world, scratch),
        None => world.checksum(scratch),
    }
}

#[inline(always)]
fn hash_of_saved(
    world: &(impl Simulation + ?Sized),
    scratch: &mut Vec<u8>,
) -> Result<u64, StateError> {
    match world.save(scratch) {
        Err(error) if !error.is_unloadable() => Err(error),
        _ => Ok(codec::checksum(scratch)),
    }
}

/// What happened to a seat. Every world sees it at the same tick.
///
/// A frame tells where a seat has got to, so a state that lasted less than a tick is left out:
/// `Reconnected` may follow `Disconnected` directly. With late join, a seat that was `Left` may be
/// `Joined` by another player.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum SeatChange {
    /// A player took the seat. Those present at the start join in frame 1.
    Joined,
    /// The player dropped, and the seat is held.
    Disconnected,
    /// The player is back, and catching up.
    Reconnecting,
    /// The player has caught up.
    Reconnected,
    /// The player is gone for good.
    Left,
}

/// The state that a seat is in after the change.
impl From<SeatChange> for SeatState {
    fn from(change: SeatChange) -> Self {
        match change {
            SeatChange::Joined | SeatChange::Reconnected => Self::Connected,
            SeatChange::Disconnected => Self::Disconnected,
            SeatChange::Reconnecting => Self::Reconnecting,
            SeatChange::Left => Self::Left,
        }
    }
}

/// Everything that happens at one tick. Apply its seat changes first, then its commands.
#[derive(Debug)]
pub struct Frame<'a, C> {
    tick: Tick,
    seat_changes: &'a [(Seat, SeatChange)],
    commands: &'a [(Issuer, C)],
    is_predicted: bool,
}

impl<'a, C> Frame<'a, C> {
    /// Builds a frame, for stepping a world by hand.
    #[must_use]
    pub const fn new(
        tick: Tick,
        seat_changes: &'a [(Seat, SeatChange)],
        commands: &'a [(Issuer, C)],
    ) -> Self {
        Self { tick, seat_changes, commands, is_predicted: false }
    }

    /// Makes it a [predicted](Self::is_predicted) one.
    #[must_use]
    pub const fn predicted(self) -> Self {
        Self { is_predicted: true, ..self }
    }

    /// Whether this is a guess, for a world that will be thrown away. Such a step may skip what is costly or
    /// can't be undone. If that leaves some state behind, set
    /// [`Prediction::refresh`](crate::Prediction::refresh).
    #[must_use]
    pub const fn is_predicted(&self) -> bool {
        self.is_predicted
    }

    /// The tick that this frame leads to, from 1.
    #[must_use]
    pub const fn tick(&self) -> Tick {
        self.tick
    }

    /// Who came and went, by seat.
    #[must_use]
    pub const fn seat_changes(&self) -> &'a [(Seat, SeatChange)] {
        self.seat_changes
    }

    /// The commands: by seat, the host's last, and each issuer's in the order it gave them.
    #[must_use]
    pub const fn commands(&self) -> &'a [(Issuer, C)] {
        self.commands
    }
}

impl<C> Clone for Frame<'_, C> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C> Copy for Frame<'_, C> {}
