#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

#[cfg(feature = "testkit")]
mod check;
mod guard;
mod id;
#[cfg(all(feature = "listen", not(target_arch = "wasm32")))]
mod listen;
mod mirror;
mod plugin;
mod probe;
mod rules;
mod session;
mod sim;
mod state;
mod tick;
mod transport;

pub use id::{Id, Ids};
pub use mirror::{Mirror, Mirrors};
pub use plugin::{
    Chat, Heard, LockstepPlugin, LockstepSystems, MatchEvent, MatchLobby, MatchStatus, Submit,
};
pub use rules::{Rules, RulesApp};
pub use session::{Session, SessionError};
pub use sim::Sim;
pub use tick::{Clock, MatchSetup, Order, SeatChanged, Start, Step};
pub use transport::{ClientMut, ClientRef, Transport};

#[cfg(feature = "online")]
pub use lockstep_net;
pub use lockstep_room;

/// What can be a game's command.
pub trait Command:
    serde::Serialize + serde::de::DeserializeOwned + Clone + Send + Sync + 'static
{
}

impl<C: serde::Serialize + serde::de::DeserializeOwned + Clone + Send + Sync + 'static> Command
    for C
{
}

/// What most games use.
pub mod prelude {
    pub use lockstep_room::{
        ClientConfig, ClientEvent, ClientStatus, Effect, Prediction, RoomConfig, Seat, SeatChange,
        Ticket,
    };

    pub use crate::{
        Chat, Clock, Heard, Id, LockstepPlugin, MatchEvent, MatchLobby, MatchSetup, MatchStatus,
        Mirror, Order, Rules, RulesApp, SeatChanged, Session, Start, Step, Submit,
    };
}
