//! What carries a client's messages to its room.

use std::ops::{Deref, DerefMut};
use std::time::Duration;

use lockstep_room::{Client, ClientEvent, Local, LocalOutput};
use web_time::Instant;

use crate::Command;
use crate::sim::Sim;

/// A client that is lent to be read.
pub type ClientRef<'a, C> = Box<dyn Deref<Target = Client<Sim<C>>> + 'a>;
/// A client that is lent for the game's calls.
pub type ClientMut<'a, C> = Box<dyn DerefMut<Target = Client<Sim<C>>> + 'a>;

/// Owns a client, and carries out its duties. Implement it to play over a transport of your own, with
/// [`Session::over`](crate::Session::over).
pub trait Transport<C: Command>: Send + Sync + 'static {
    /// Gives the client what has arrived, and polls it up to its next event. Returns `None` once it waits. It must not
    /// block.
    fn poll(&mut self) -> Option<ClientEvent>;

    /// The client. `Box::new(&self.client)` will do.
    fn client(&self) -> ClientRef<'_, C>;

    /// The same, to change.
    fn client_mut(&mut self) -> ClientMut<'_, C>;
}

pub(crate) struct Offline<C: Command> {
    game: Local<Sim<C>>,
    start: Instant,
    /// The time of the polls under way, until the client says to wait.
    now: Option<Duration>,
}

impl<C: Command> Offline<C> {
    pub(crate) fn new(game: Local<Sim<C>>) -> Self {
        Self { game, start: Instant::now(), now: None }
    }
}

impl<C: Command> Transport<C> for Offline<C> {
    fn poll(&mut self) -> Option<ClientEvent> {
        let now = *self.now.get_or_insert_with(|| self.start.elapsed());
        loop {
            match self.game.poll(now) {
                LocalOutput::ClientEvent(event) => return Some(event),
                LocalOutput::Wait(_) | LocalOutput::Finished => break,
                _ => {}
            }
        }
        self.now = None;
        None
    }

    fn client(&self) -> ClientRef<'_, C> {
        Box::new(self.game.client())
    }

    fn client_mut(&mut self) -> ClientMut<'_, C> {
        Box::new(self.game.client_mut())
    }
}

#[cfg(feature = "online")]
pub(crate) use online::Online;

#[cfg(feature = "online")]
mod online {
    use lockstep_net::{Dialer, Route};

    use super::{Client, ClientEvent, ClientMut, ClientRef, Command, Sim, Transport};

    /// A browser's dialler is bound to its thread, where Bevy runs every system.
    #[cfg(target_arch = "wasm32")]
    type Shared<T> = send_wrapper::SendWrapper<T>;
    #[cfg(not(target_arch = "wasm32"))]
    type Shared<T> = Box<T>;

    pub(crate) struct Online<C: Command>(Shared<Dialer<Sim<C>>>);

    impl<C: Command> Online<C> {
        pub(crate) fn new(client: Client<Sim<C>>, route: Route) -> Self {
            Self(Shared::new(Dialer::new(client, route)))
        }
    }

    impl<C: Command> Transport<C> for Online<C> {
        fn poll(&mut self) -> Option<ClientEvent> {
            let event = self.0.poll();
            if let (Some(ClientEvent::Disconnected { .. }), Some(error)) =
                (&event, self.0.last_error())
            {
                log::warn!("can't reach the match: {error}");
            }
            event
        }

        fn client(&self) -> ClientRef<'_, C> {
            Box::new(self.0.client())
        }

        fn client_mut(&mut self) -> ClientMut<'_, C> {
            Box::new(self.0.client_mut())
        }
    }
}
