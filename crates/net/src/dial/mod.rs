//! A game's way to a hosted match.

mod connect;
mod error;
mod native;
mod pump;
mod route;
mod tls;

use std::fmt;
use std::ops::{Deref, DerefMut};

use lockstep_room::{Client, ClientEvent, ClientStatus, Simulation};

pub use error::DialError;
pub use route::Route;

use native::Link;
use pump::Pump;

/// The longest message from a room, and the most that may wait to be sent to one.
const MAX_MESSAGE: usize = 64 << 20;

/// A [`Client`] with a connection. It connects, and connects again, by itself.
///
/// Once for each drawn frame: submit commands, [`poll`](Self::poll) until that gives `None`, and draw. Nothing
/// here blocks or needs an async runtime.
pub struct Dialer<S: Simulation> {
    pump: Pump<S>,
}

impl<S: Simulation + 'static> Dialer<S> {
    /// It first connects at the first poll.
    #[must_use]
    pub fn new(client: Client<S>, route: Route) -> Self {
        Self { pump: Pump::new(client, route) }
    }

    /// Takes in what has arrived, steps the frames that are due, and sends what was submitted. It stops at each
    /// event, so call it until it gives `None`.
    pub fn poll(&mut self) -> Option<ClientEvent> {
        self.pump.poll()
    }

    /// The client, which has the world.
    pub fn client(&self) -> impl Deref<Target = Client<S>> {
        self.pump.client()
    }

    /// The client, for the game's calls. Leave its `poll` and `handle` to the dialler.
    pub fn client_mut(&mut self) -> impl DerefMut<Target = Client<S>> {
        self.pump.client_mut()
    }

    /// Whether the client has stopped for good. Its [`status`](Client::status) says why.
    #[must_use]
    pub fn is_finished(&self) -> bool {
        matches!(self.client().status(), ClientStatus::Closed(_))
    }

    /// Why the last attempt to connect failed, until a room welcomes the client.
    #[must_use]
    pub fn last_error(&self) -> Option<DialError> {
        self.pump.last_error()
    }
}

impl<S: Simulation + 'static> fmt::Debug for Dialer<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dialer").field("client", &*self.client()).finish_non_exhaustive()
    }
}
