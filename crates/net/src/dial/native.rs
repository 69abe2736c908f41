//! A client's connection outside a browser. One thread in the background serves all of a process's.

use std::io;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use bytes::Bytes;
use lockstep_room::{Client, ConnId, Message, Simulation, Transmit};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{Notify, mpsc, oneshot};

use super::connect::{Socket, resolve};
use super::route::Sockets;
use super::{DialError, MAX_MESSAGE, Route};
use crate::link::{Delivery, Limits, Outlet, Pipe};

const LIMITS: Limits =
    Limits { message_in: MAX_MESSAGE, bytes_in_per_second: usize::MAX, queued_out: MAX_MESSAGE };

/// A room sends something each second. After this much silence the match may be elsewhere.
const SILENCE: Duration = Duration::from_secs(3);
const LOOKUP_INTERVAL: Duration = Duration::from_secs(1);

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
    /// Has the connection's task ask where the match is.
    doubt: Arc<Notify>,
    next_doubt: Instant,
}

impl Link {
    pub(super) fn open(conn: ConnId, route: Route) -> Self {
        let ((inbox, deliveries), (failed, failure)) =
            (mpsc::unbounded_channel(), oneshot::channel());
        let (outlet, pipe) = Pipe::new(conn, inbox, LIMITS);
        let doubt = Arc::<Notify>::default();
        match &*RUNTIME {
            Ok(runtime) => _ = runtime.spawn(run(route, pipe, doubt.clone(), failed)),
            Err(error) => _ = failed.send(DialError::Connect(error.to_string())),
        }
        Self {
            conn,
            outlet: Some(outlet),
            deliveries,
            failure,
            doubt,
            next_doubt: Instant::now() + SILENCE,
        }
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
        if waiting > 0 {
            self.next_doubt = Instant::now() + SILENCE;
        } else if Instant::now() >= self.next_doubt {
            self.next_doubt = Instant::now() + LOOKUP_INTERVAL;
            self.doubt.notify_waiters();
        }
        let arrived = std::iter::from_fn(|| self.deliveries.try_recv().ok());
        arrived.take(waiting).for_each(|delivery| client.handle(delivery.message()));
        if self.outlet.is_none() {
            client.handle(Message::disconnected(self.conn));
        }
        Ok(())
    }
}

async fn run(route: Route, mut pipe: Pipe, doubt: Arc<Notify>, failed: oneshot::Sender<DialError>) {
    let open = async {
        let sockets = resolve(&route).await?;
        tokio::select! {
            socket = Socket::open(sockets.clone(), &route, LIMITS) => Ok((socket?, sockets)),
            () = moved(&route, &sockets, &doubt) => Err(DialError::Connect("the match has moved".into())),
        }
    };
    let opened = tokio::select! {
        opened = open => opened,
        () = pipe.hangup.wait() => return,
    };
    match opened {
        Ok((socket, sockets)) => tokio::select! {
            () = socket.carry(pipe) => {}
            () = moved(&route, &sockets, &doubt) => {}
        },
        Err(error) => _ = failed.send(error),
    }
}

/// Asks the route at each doubt, until it leads elsewhere.
async fn moved(route: &Route, from: &Sockets, doubt: &Notify) {
    loop {
        doubt.notified().await;
        if resolve(route).await.is_ok_and(|sockets| sockets != *from) {
            return;
        }
    }
}
