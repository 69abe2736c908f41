//! A client's connection outside a browser. One thread in the background serves all of a process's.

use std::io;
use std::sync::LazyLock;

use bytes::Bytes;
use lockstep_room::{Client, ConnId, Message, Simulation, Transmit};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{mpsc, oneshot};

use super::connect::Socket;
use super::{DialError, MAX_MESSAGE, Route};
use crate::link::{Delivery, Limits, Outlet, Pipe};

const LIMITS: Limits =
    Limits { message_in: MAX_MESSAGE, bytes_in_per_second: usize::MAX, queued_out: MAX_MESSAGE };

static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    Builder::new_multi_thread()
        .worker_threads(1)
        .thread_name("lockstep-dialer")
        .enable_all()
        .build()
});

/// Dropping it closes the connection, or stops opening it.
#[derive(Debug)]
pub(super) struct Link {
    conn: ConnId,
    /// `None` once the room has left too much unread.
    outlet: Option<Outlet>,
    deliveries: mpsc::UnboundedReceiver<Delivery>,
    failure: oneshot::Receiver<DialError>,
}

impl Link {
    pub(super) fn open(conn: ConnId, route: Route) -> Self {
        let ((inbox, deliveries), (failed, failure)) =
            (mpsc::unbounded_channel(), oneshot::channel());
        let (outlet, pipe) = Pipe::new(conn, inbox, LIMITS);
        match &*RUNTIME {
            Ok(runtime) => _ = runtime.spawn(run(route, pipe, failed)),
            Err(error) => _ = failed.send(DialError::Connect(error.to_string())),
        }
        Self { conn, outlet: Some(outlet), deliveries, failure }
    }

    /// At once, since the client may step for long before it next waits.
    pub(super) fn send(&mut self, transmit: Transmit<'_>) {
        self.outlet.take_if(|outlet| {
            outlet.stage(transmit.lane, Bytes::copy_from_slice(transmit.bytes));
            outlet.flush().is_err()
        });
    }

    /// Gives the client all that has come. It fails, with nothing given, if the connection never opened.
    pub(super) fn receive(
        &mut self,
        client: &mut Client<impl Simulation>,
    ) -> Result<(), DialError> {
        // Counted first, since a failure is sent before the end that follows it.
        let waiting = self.deliveries.len();
        if let Ok(error) = self.failure.try_recv() {
            return Err(error);
        }
        let arrived = std::iter::from_fn(|| self.deliveries.try_recv().ok());
        arrived.take(waiting).for_each(|delivery| client.handle(delivery.message()));
        if self.outlet.is_none() {
            client.handle(Message::disconnected(self.conn));
        }
        Ok(())
    }
}

async fn run(route: Route, mut pipe: Pipe, failed: oneshot::Sender<DialError>) {
    let socket = tokio::select! {
        socket = Socket::open(route, LIMITS) => socket,
        () = pipe.hangup.wait() => return,
    };
    match socket {
        Ok(socket) => socket.carry(pipe).await,
        Err(error) => _ = failed.send(error),
    }
}
