//! Carries out a client's duties.

use std::time::Duration;

use lockstep_room::{
    Client, ClientEvent, ClientOutput, ConnId, Message, Reason, Simulation, refusal,
};
use web_time::Instant;

use super::{DialError, Link, Route};

pub(super) struct Pump<S: Simulation> {
    client: Client<S>,
    route: Route,
    link: Option<(ConnId, Link)>,
    start: Instant,
    /// The time of the polls under way, until the client says to wait.
    now: Option<Duration>,
    last_error: Option<DialError>,
}

impl<S: Simulation> Pump<S> {
    pub(super) fn new(client: Client<S>, route: Route) -> Self {
        Self { client, route, link: None, start: Instant::now(), now: None, last_error: None }
    }

    pub(super) fn poll(&mut self) -> Option<ClientEvent> {
        let now = self.now.take().unwrap_or_else(|| {
            self.receive();
            self.start.elapsed()
        });
        loop {
            match self.client.poll(now) {
                ClientOutput::Connect(conn) => {
                    self.link = Some((conn, Link::open(conn, self.route.clone())))
                }
                ClientOutput::Send(transmit) => {
                    self.link.iter_mut().for_each(|it| it.1.send(transmit))
                }
                ClientOutput::Close(conn) => _ = self.link.take_if(|link| link.0 == conn),
                ClientOutput::Event(event) => {
                    if let ClientEvent::Welcomed { .. } = event {
                        self.last_error = None;
                    }
                    self.now = Some(now);
                    return Some(event);
                }
                ClientOutput::Wait(_) => return None,
                ClientOutput::Finished => {
                    self.link = None;
                    return None;
                }
            }
        }
    }

    fn receive(&mut self) {
        let Some((conn, link)) = &mut self.link else {
            return;
        };
        let Err(error) = link.receive(&mut self.client) else {
            return;
        };
        if error == DialError::NoSuchMatch {
            // What the host itself would have answered.
            self.client.handle(Message::connected(*conn));
            self.client.handle(Message::received(*conn, &refusal(Reason::UnknownTicket)));
        }
        self.client.handle(Message::disconnected(*conn));
        (self.link, self.last_error) = (None, Some(error));
    }

    #[cfg(target_arch = "wasm32")]
    pub(super) fn link(&self) -> Option<&Link> {
        self.link.as_ref().map(|link| &link.1)
    }

    pub(super) fn client(&self) -> &Client<S> {
        &self.client
    }

    pub(super) fn client_mut(&mut self) -> &mut Client<S> {
        &mut self.client
    }

    pub(super) fn last_error(&self) -> Option<DialError> {
        self.last_error.clone()
    }
}
