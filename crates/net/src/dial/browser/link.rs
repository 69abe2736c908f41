//! A client's connection in a browser: a lookup, and then a WebSocket.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use lockstep_room::{Client, ConnId, Simulation, Transmit};
use wasm_bindgen_futures::spawn_local;
use web_sys::AbortController;
use web_time::Instant;

use super::socket::Socket;
use super::{Wake, describe, lookup};
use crate::dial::route::LOOKUP_TIMEOUT;
use crate::dial::{DialError, Route};

/// Dropping it closes the connection, or stops opening it.
pub(in crate::dial) struct Link {
    conn: ConnId,
    /// The lookup is timed by polls, since the page's timers may be throttled.
    started: Instant,
    abort: Option<AbortController>,
    /// `None` during the lookup.
    socket: Rc<RefCell<Option<Result<Socket, DialError>>>>,
    wake: Rc<OnceCell<Wake>>,
}

impl Link {
    pub(in crate::dial) fn open(conn: ConnId, route: Route) -> Self {
        let (socket, wake) = (Rc::default(), Rc::default());
        let mut link = Self { conn, started: Instant::now(), abort: None, socket, wake };
        match AbortController::new() {
            Ok(abort) => link.look_up(route, abort),
            Err(thrown) => {
                link.socket = Rc::new(Some(Err(DialError::Lookup(describe(&thrown)))).into())
            }
        }
        link
    }

    fn look_up(&mut self, route: Route, abort: AbortController) {
        let (signal, slot) = (self.abort.insert(abort).signal(), Rc::downgrade(&self.socket));
        let wake = self.wake.clone();
        let wake: Wake = Rc::new(move || wake.get().into_iter().for_each(|wake| wake()));
        spawn_local(async move {
            let url = lookup::websocket_url(&route, &signal).await;
            if let Some(slot) = slot.upgrade() {
                slot.replace(Some(url.and_then(|url| Socket::open(&url, wake.clone()))));
            }
            wake();
        });
    }

    /// Has `wake` called whenever there is something to receive.
    pub(super) fn wake_with(&self, wake: &Wake) {
        self.wake.get_or_init(|| wake.clone());
    }

    pub(in crate::dial) fn send(&mut self, transmit: Transmit<'_>) {
        if let Some(Ok(socket)) = &*self.socket.borrow() {
            socket.send(transmit.bytes);
        }
    }

    /// Gives the client all that has come. It fails, with nothing given, if the connection never opened.
    pub(in crate::dial) fn receive(
        &mut self,
        client: &mut Client<impl Simulation>,
    ) -> Result<(), DialError> {
        match &mut *self.socket.borrow_mut() {
            Some(Ok(socket)) => socket.receive(self.conn, client),
            Some(Err(error)) => Err(error.clone()),
            None if self.started.elapsed() < LOOKUP_TIMEOUT => Ok(()),
            None => Err(DialError::Lookup("no reply came in time".into())),
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.abort.iter().for_each(AbortController::abort);
    }
}
