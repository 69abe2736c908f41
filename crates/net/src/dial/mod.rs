//! A game's way to a hosted match.

#[cfg(target_arch = "wasm32")]
mod browser;
#[cfg(not(target_arch = "wasm32"))]
mod connect;
mod error;
#[cfg(not(target_arch = "wasm32"))]
mod native;
mod pump;
mod route;
#[cfg(not(target_arch = "wasm32"))]
mod tls;

use std::fmt;
use std::ops::{Deref, DerefMut};

use lockstep_room::{Client, ClientEvent, ClientStatus, Simulation};

pub use error::DialError;
pub use route::Route;

#[cfg(target_arch = "wasm32")]
use browser::{BackgroundPump as Pump, Link};
#[cfg(not(target_arch = "wasm32"))]
use {native::Link, pump::Pump};

/// The longest message from a room, and the most that may wait to be sent to one.
const MAX_MESSAGE: usize = 64 << 20;

/// A [`Client`] with a connection. It connects, and connects again, by itself.
///
/// Once for each drawn frame: submit commands, [`poll`](Self::poll) until that gives `None`, and draw. Nothing
/// here blocks or needs an async runtime.
///
/// # In a browser
///
/// On `wasm32-unknown-unknown` it uses the browser's `fetch` and `WebSocket`, through `wasm-bindgen`, and has no
/// QUIC. A hidden tab draws no frames, so once the game has not polled for 100 ms the dialler polls by itself:
/// the world steps on, the seat is kept, and a dead link is noticed and dialled again. The events of that time
/// come from the game's next polls, when the world has already moved past them. Up to 4,096 are kept. Past that
/// the oldest go: first `Stepped`, `Predicted` and `Corrected`, and then any.
///
/// Chrome runs a hidden page's timers as seldom as once a minute, so the dialler takes its time from a tiny Web
/// Worker. A Content Security Policy must allow that with `worker-src blob:`. If it does not, messages from the
/// room still keep the seat, but a hidden tab may take many minutes to notice a dead link, and up to a minute
/// between attempts to connect. A page that the browser freezes, as phones do, runs nothing: it drops, and
/// returns when it is woken.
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
