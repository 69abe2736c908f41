//! What a world is built from.

use alloc::borrow::Cow;
use alloc::vec::Vec;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::codec;
use crate::ids::Seat;

/// What every world is told before the first frame.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Setup {
    /// The seed for the world's random numbers.
    pub seed: u64,
    /// How many seats there are. Frames say who takes them, with
    /// [`SeatChange::Joined`](crate::SeatChange::Joined).
    pub seats: u16,
    /// Ticks per second, at normal speed.
    pub tick_rate: u32,
    /// The host's own bytes: the map, the teams, the rules. A lobby's leader can replace them.
    pub data: Vec<u8>,
    /// What each seat chose in the [lobby](crate::RoomConfigBuilder::lobby), in order; empty if
    /// nobody chose anything. These bytes come from peers, so give a default for any that don't parse.
    pub profiles: Vec<Vec<u8>>,
}

impl Setup {
    /// A 30 Hz setup with no data, for starting a world by hand.
    #[must_use]
    pub const fn new(seed: u64, seats: u16) -> Self {
        Self { seed, seats, tick_rate: 30, data: Vec::new(), profiles: Vec::new() }
    }

    /// One seat's profile, which is empty if it has none.
    #[must_use]
    pub fn profile(&self, seat: Seat) -> &[u8] {
        self.profiles.get(seat.index()).map_or(&[], Vec::as_slice)
    }
}

/// A setup as serde sees it. Worlds and users' files hold these four fields by position, so a fifth
/// would make them unreadable. A setup with profiles has no `seats` here, and a [`Folded`] as its `data`.
#[derive(Serialize, Deserialize)]
#[serde(rename = "Setup")]
struct Stored<'a> {
    seed: u64,
    seats: u16,
    tick_rate: u32,
    data: Cow<'a, [u8]>,
}

/// Seats, data and profiles.
type Folded = (u16, Vec<u8>, Vec<Vec<u8>>);

impl Serialize for Setup {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let &Self { seed, seats, tick_rate, ref data, ref profiles } = self;
        let mut stored = Stored { seed, seats, tick_rate, data: data.into() };
        if !profiles.is_empty() {
            let mut folded = Vec::new();
            codec::encode(&(seats, data, profiles), &mut folded)
                .map_err(serde::ser::Error::custom)?;
            (stored.seats, stored.data) = (0, folded.into());
        }
        stored.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Setup {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Stored { seed, seats, tick_rate, data } = Stored::deserialize(deserializer)?;
        let folded = (seats == 0).then(|| codec::decode::<Folded>(&data).ok()).flatten();
        let folded = folded.filter(|folded| !folded.2.is_empty());
        let (seats, data, profiles) = folded.unwrap_or_else(|| (seats, data.into(), Vec::new()));
        Ok(Self { seed, seats, tick_rate, data, profiles })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use alloc::vec;

    fn encoded(setup: &Setup) -> Vec<u8> {
        let mut bytes = Vec::new();
        codec::encode(setup, &mut bytes).unwrap();
        bytes
    }

    #[test]
    fn a_setup_without_profiles_has_the_bytes_of_release_0_1() {
        assert_eq!(encoded(&Setup { data: vec![9], ..Setup::new(7, 2) }), [7, 2, 30, 1, 9]);
    }

    #[test]
    fn a_world_that_holds_its_setup_keeps_the_profiles() {
        let setup = Setup { data: vec![9], profiles: vec![vec![], vec![1, 2]], ..Setup::new(7, 2) };
        assert_eq!(codec::decode::<Setup>(&encoded(&setup)).unwrap(), setup);
    }
}
