//! The public types as version 1 of each format writes them.
//!
//! These never change. A public type may gain a field or a variant, and its conversion here then
//! says what an older reader gets in its place.

use alloc::string::String;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::{ids, reason, simulation};

pub(crate) const MAX_SEATS: u16 = 1000;
pub(crate) const MAX_TICK_RATE: u32 = 1000;
pub(crate) const MAX_PROFILE: usize = 1 << 10;

/// Declares a frozen enum, and conversions to and from the live one. Live variants that it lacks
/// follow `else`, each with its stand-in.
macro_rules! frozen_enum {
    ($name:ident = $live:path {
        $($variant:ident $(($item:ident: $item_type:ty))? $({ $($field:ident: $type:ty),+ })?),+ $(,)?
    } $(else { $($newer:ident => $stand_in:expr),+ $(,)? })?) => {
        #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub(crate) enum $name {
            $($variant $(($item_type))? $({ $($field: $type),+ })?),+
        }

        impl From<$live> for $name {
            fn from(live: $live) -> Self {
                use $live as Live;
                match live {
                    $(Live::$variant $(($item))? $({ $($field),+ })? => {
                        Self::$variant $(($item.into()))? $({ $($field),+ })?
                    })+
                    $($(Live::$newer { .. } => $stand_in,)+)?
                }
            }
        }

        impl From<$name> for $live {
            fn from(frozen: $name) -> Self {
                match frozen {
                    $($name::$variant $(($item))? $({ $($field),+ })? => {
                        Self::$variant $(($item.into()))? $({ $($field),+ })?
                    })+
                }
            }
        }
    };
}

frozen_enum!(Reason = reason::Reason {
    ProtocolMismatch { room: u32, client: u32 },
    BuildMismatch { room: String, client: String },
    UnknownTicket,
    Full,
    AlreadyStarted,
    Kicked(words: String),
    Expired,
    Left,
    Desynced,
    NoDonor,
    NoSnapshot,
    Superseded,
    Ended,
    HandedOver,
    Silent,
    TransferStalled,
    Crowded,
    Fault(fault: Fault),
    ConnectionLost,
    Unreachable,
    WorldFailed(words: String),
} else {
    // An old client takes a reason that it doesn't know for a fault, and dials again.
    TooSlow => Reason::Kicked("the machine is too slow for the match".into()),
    Abandoned => Reason::Ended,
});

frozen_enum!(
    Fault = reason::Fault { Malformed, Unexpected, OutOfSequence, Flood, TooManyRefusals }
);

frozen_enum!(CommandError = reason::CommandError {
    TooLarge { size: u64, limit: u64 },
    TooDeep,
    Malformed,
    TooFarAhead,
    QueueFull,
    NoSeat,
    Ended,
} else {
    Rejected => CommandError::Malformed,
});

frozen_enum!(
    SeatState = ids::SeatState { Vacant, Reserved, Connected, Disconnected, Reconnecting, Left }
);

frozen_enum!(Issuer = ids::Issuer {
    Player(seat: ids::Seat),
    Host,
});

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Setup {
    pub(crate) seed: u64,
    pub(crate) seats: u16,
    pub(crate) tick_rate: u32,
    #[serde(serialize_with = "whole")]
    pub(crate) data: Vec<u8>,
}

/// The same bytes as a list of them gives, in one copy.
fn whole<S: serde::Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

impl Setup {
    /// Worlds size and divide by these numbers.
    pub(crate) fn is_valid(&self) -> bool {
        (1..=MAX_SEATS).contains(&self.seats) && (1..=MAX_TICK_RATE).contains(&self.tick_rate)
    }

    /// Whether these could be its profiles.
    pub(crate) fn fits(&self, profiles: &[Vec<u8>]) -> bool {
        profiles.len() <= self.seats.into() && profiles.iter().all(|it| it.len() <= MAX_PROFILE)
    }

    /// Later versions carry the profiles beside it.
    pub(crate) fn with_profiles(self, profiles: Vec<Vec<u8>>) -> simulation::Setup {
        let Self { seed, seats, tick_rate, data } = self;
        simulation::Setup { seed, seats, tick_rate, data, profiles }
    }
}

impl From<simulation::Setup> for Setup {
    fn from(simulation::Setup { seed, seats, tick_rate, data, .. }: simulation::Setup) -> Self {
        Self { seed, seats, tick_rate, data }
    }
}
