//! A client's connection outside a browser. The game's thread reads and writes it. One thread in the background
//! opens, watches and closes all of a process's.

use std::io;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::FutureExt;
use lockstep_room::{Client, ConnId, Message, Simulation, Transmit};
use parking_lot::Mutex;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{Notify, mpsc};
use tokio::task::unconstrained;

use super::connect::{open, resolve};
use super::route::Sockets;
use super::{DialError, MAX_MESSAGE, Route};
use crate::link::{self, Limits};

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
pub(super) struct Link {
    conn: ConnId,
    /// It is never locked: the lock only makes a dialler `Sync`, as engines ask.
    open: Option<Mutex<link::Link>>,
    news: mpsc::Receiver<News>,
    /// Has the background task ask where the match is.
    doubt: Arc<Notify>,
    next_doubt: Instant,
}

/// What the background task says: that the link is open, and then that its match has moved. Or why it did not open.
enum News {
    Opened(link::Link),
    Moved,
    Failed(DialError),
}

impl Link {
    pub(super) fn open(conn: ConnId, route: Route) -> Self {
        let ((sender, news), doubt) = (mpsc::channel(2), Arc::<Notify>::default());
        match &*RUNTIME {
            Ok(runtime) => _ = runtime.spawn(run(route, doubt.clone(), sender)),
            Err(error) => _ = sender.try_send(News::Failed(DialError::Connect(error.to_string()))),
        }
        Self { conn, open: None, news, doubt, next_doubt: Instant::now() + SILENCE }
    }

    /// At once, since the client may step for long before it next waits. An overflow shows at the next `receive`.
    pub(super) fn send(&mut self, transmit: Transmit<'_>) {
        if let Some(link) = self.open.as_mut().map(Mutex::get_mut) {
            link.queue(transmit.lane, Bytes::copy_from_slice(transmit.bytes));
            _ = at_once(|cx| link.write(cx));
        }
    }

    /// Gives the client all that has come. It fails, with nothing given, if the connection never opened.
    pub(super) fn receive(
        &mut self,
        client: &mut Client<impl Simulation>,
    ) -> Result<(), DialError> {
        let (now, mut is_over) = (Instant::now(), false);
        match self.news.try_recv() {
            Ok(News::Opened(link)) => {
                (self.open, self.next_doubt) = (Some(link.into()), now + SILENCE);
                client.handle(Message::connected(self.conn));
            }
            Ok(News::Moved) => is_over = true,
            Ok(News::Failed(error)) => return Err(error),
            Err(_) => {}
        }
        if let Some(link) = self.open.as_mut().map(Mutex::get_mut) {
            let handle = |message: Message<'_>, _| {
                self.next_doubt = now + SILENCE;
                client.handle(message);
            };
            is_over |= at_once(|cx| {
                link.poll_read(cx, self.conn, handle).is_ready() || link.write(cx).is_err()
            }) == Some(true);
        }
        if is_over {
            self.close();
            client.handle(Message::disconnected(self.conn));
        } else if now >= self.next_doubt {
            self.next_doubt = now + LOOKUP_INTERVAL;
            self.doubt.notify_waiters();
        }
        Ok(())
    }

    fn close(&mut self) {
        self.news.close();
        if let (Some(link), Ok(runtime)) = (self.open.take(), &*RUNTIME) {
            runtime.spawn(link.into_inner().close());
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.close();
    }
}

/// The game polls at each frame, so it needs no waking. If it runs in a tokio task, that task's budget must not
/// hold up the link.
fn at_once<T>(work: impl FnOnce(&mut Context<'_>) -> T) -> Option<T> {
    unconstrained(async { work(&mut Context::from_waker(Waker::noop())) }).now_or_never()
}

async fn run(route: Route, doubt: Arc<Notify>, news: mpsc::Sender<News>) {
    let work = async {
        let sockets = resolve(&route).await?;
        let link = tokio::select! {
            link = open(sockets.clone(), &route, LIMITS) => link?,
            () = moved(&route, &sockets, &doubt) => return Err(DialError::Connect("the match has moved".into())),
        };
        _ = news.try_send(News::Opened(link));
        moved(&route, &sockets, &doubt).await;
        Ok(News::Moved)
    };
    tokio::select! {
        last = work => drop(news.try_send(last.unwrap_or_else(News::Failed))),
        () = news.closed() => {}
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
