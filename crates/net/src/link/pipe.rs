//! The bounded queues between a room or client, which never waits, and the task of one connection.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use lockstep_room::{ConnId, Lane, Message};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio::time::{Instant, sleep, sleep_until};

/// How long a connection that was closed at this end has to take its last messages.
const LINGER: Duration = Duration::from_secs(5);
/// So many bytes from one connection may wait to be handled. Then it is not read.
const INBOUND_BYTES: usize = 1 << 20;
/// What an arriving message counts for at least, since handling it costs more than its bytes do.
const INBOUND_FLOOR: usize = 4 << 10;
/// The memory that a queued message takes beyond its bytes.
const OUTBOUND_OVERHEAD: usize = 64;
/// A connection may use a second's allowance in this many bursts.
const BURSTS: usize = 10;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) message_in: usize,
    pub(crate) bytes_in_per_second: usize,
    /// How many bytes may wait to be written.
    pub(crate) queued_out: usize,
}

#[derive(Debug)]
pub(crate) enum Arrival {
    Connected,
    Message(Lane, Bytes),
    DatagramSize(usize),
    Disconnected,
}

#[derive(Debug)]
pub(crate) struct Delivery {
    pub(crate) conn: ConnId,
    pub(crate) arrival: Arrival,
    _credit: Option<OwnedSemaphorePermit>,
}

impl Delivery {
    pub(crate) fn message(&self) -> Message<'_> {
        match &self.arrival {
            Arrival::Connected => Message::connected(self.conn),
            Arrival::Message(Lane::Reliable, bytes) => Message::received(self.conn, bytes),
            Arrival::Message(Lane::Datagram, bytes) => Message::datagram(self.conn, bytes),
            Arrival::DatagramSize(size) => Message::datagram_size(self.conn, *size),
            Arrival::Disconnected => Message::disconnected(self.conn),
        }
    }
}

/// Many connections share one. Each bounds its own share, so that a flood keeps nobody else out.
pub(crate) type Inbox = mpsc::UnboundedSender<Delivery>;

/// Messages that leave in one write.
#[derive(Debug)]
pub(crate) struct Batch {
    pub(crate) messages: Vec<(Lane, Bytes)>,
    _credit: OwnedSemaphorePermit,
}

/// The connection's end.
#[derive(Debug)]
pub(crate) struct Pipe {
    pub(crate) inlet: Inlet,
    pub(crate) batches: mpsc::UnboundedReceiver<Batch>,
    pub(crate) hangup: Hangup,
    pub(crate) limits: Limits,
}

impl Pipe {
    pub(crate) fn new(conn: ConnId, inbox: Inbox, limits: Limits) -> (Outlet, Self) {
        let (sender, batches) = mpsc::unbounded_channel();
        let (is_open, hangup) = oneshot::channel();
        let credit = |bytes: usize| Arc::new(Semaphore::new(bytes.min(Semaphore::MAX_PERMITS)));
        let outlet = Outlet {
            staged: Vec::new(),
            sender,
            credit: credit(limits.queued_out),
            _is_open: is_open,
        };
        let inlet = Inlet {
            conn,
            inbox,
            credit: credit(INBOUND_BYTES),
            burst: (limits.bytes_in_per_second / BURSTS).max(1),
            spent: 0,
            burst_start: Instant::now(),
        };
        (outlet, Self { inlet, batches, hangup: Hangup(hangup), limits })
    }
}

/// The room's or client's end. Dropping it closes the connection, after what was flushed.
#[derive(Debug)]
pub(crate) struct Outlet {
    staged: Vec<(Lane, Bytes)>,
    sender: mpsc::UnboundedSender<Batch>,
    credit: Arc<Semaphore>,
    _is_open: oneshot::Sender<()>,
}

/// The peer has left too much unread.
#[derive(Debug)]
pub(crate) struct Overflow;

impl Outlet {
    /// Returns whether this is the first message since the last flush.
    pub(crate) fn stage(&mut self, lane: Lane, bytes: Bytes) -> bool {
        self.staged.push((lane, bytes));
        self.staged.len() == 1
    }

    /// After an error the outlet must be dropped, since messages are missing.
    pub(crate) fn flush(&mut self) -> Result<(), Overflow> {
        if self.staged.is_empty() {
            return Ok(());
        }
        let messages = std::mem::take(&mut self.staged);
        let size: usize = messages.iter().map(|it| it.1.len() + OUTBOUND_OVERHEAD).sum();
        let size = size.try_into().map_err(|_| Overflow)?;
        let credit = self.credit.clone().try_acquire_many_owned(size).map_err(|_| Overflow)?;
        // A connection that can't write has more to read, or is about to say that it is gone.
        _ = self.sender.send(Batch { messages, _credit: credit });
        Ok(())
    }
}

/// Where a connection puts what it reads. Dropping it reports the connection as gone.
#[derive(Debug)]
pub(crate) struct Inlet {
    conn: ConnId,
    inbox: Inbox,
    credit: Arc<Semaphore>,
    burst: usize,
    spent: usize,
    burst_start: Instant,
}

impl Inlet {
    pub(crate) fn announce(&self, arrival: Arrival) {
        self.post(arrival, None);
    }

    /// Waits while too much of this connection's is unhandled, or it sends too fast.
    pub(crate) async fn deliver(&mut self, lane: Lane, bytes: Bytes) {
        let size = bytes.len();
        let credit = self.credit.clone();
        let credit =
            credit.acquire_many_owned(size.clamp(INBOUND_FLOOR, INBOUND_BYTES) as u32).await;
        self.post(Arrival::Message(lane, bytes), credit.ok());
        self.charge(size).await;
    }

    /// Counts something that was read against the connection's rate.
    pub(crate) async fn charge(&mut self, size: usize) {
        self.spent += size.max(INBOUND_FLOOR);
        if self.spent >= self.burst {
            let bursts = std::mem::take(&mut self.spent) as f64 / self.burst as f64;
            let end = self.burst_start + Duration::from_secs_f64(bursts / BURSTS as f64);
            if end > Instant::now() {
                sleep_until(end).await;
            }
            self.burst_start = Instant::now();
        }
    }

    /// For something that is no message, or is too long. It is passed on as an empty one, so that the room or
    /// client names the fault and closes, as for any other. Nothing more is read.
    pub(crate) async fn reject(&mut self) {
        self.deliver(Lane::Reliable, Bytes::new()).await;
        std::future::pending().await
    }

    fn post(&self, arrival: Arrival, credit: Option<OwnedSemaphorePermit>) {
        // A room that has finished takes nothing more.
        _ = self.inbox.send(Delivery { conn: self.conn, arrival, _credit: credit });
    }
}

impl Drop for Inlet {
    fn drop(&mut self) {
        self.announce(Arrival::Disconnected);
    }
}

/// Learns that the [`Outlet`] is gone.
#[derive(Debug)]
pub(crate) struct Hangup(oneshot::Receiver<()>);

impl Hangup {
    pub(crate) async fn wait(&mut self) {
        _ = (&mut self.0).await;
    }

    /// Runs a connection until the peer has closed it, or it has lingered. The end of `write` ends nothing: a
    /// socket that is closed with data unread is reset, and that can destroy a close reason on its way.
    pub(crate) async fn run(mut self, read: impl Future, write: impl Future) {
        let write = async {
            write.await;
            std::future::pending().await
        };
        let linger = async {
            self.wait().await;
            sleep(LINGER).await;
        };
        tokio::select! {
            biased;
            () = pin!(write) => {}
            _ = pin!(read) => {}
            () = pin!(linger) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use tokio::time::timeout;

    fn pipe(rate: usize) -> (Outlet, Pipe, mpsc::UnboundedReceiver<Delivery>) {
        let (inbox, deliveries) = mpsc::unbounded_channel();
        let limits = Limits { message_in: 100, bytes_in_per_second: rate, queued_out: 1000 };
        let (outlet, pipe) = Pipe::new(7, inbox, limits);
        (outlet, pipe, deliveries)
    }

    #[tokio::test]
    async fn an_outlet_overflows_only_while_nothing_is_written() {
        let (mut outlet, mut pipe, _) = pipe(usize::MAX);
        let mut send = || {
            outlet.stage(Lane::Reliable, vec![0; 400].into());
            outlet.flush().is_ok()
        };
        assert!(send() && send());
        drop(pipe.batches.recv().await);
        assert!(send() && !send());
    }

    #[tokio::test(start_paused = true)]
    async fn a_connection_is_not_read_while_its_messages_wait() {
        let (_outlet, mut pipe, mut deliveries) = pipe(usize::MAX);
        for room in [256, 1] {
            let mut taken = 0;
            while timeout(LINGER, pipe.inlet.deliver(Lane::Reliable, Bytes::new())).await.is_ok() {
                taken += 1;
            }
            assert_eq!(taken, room);
            drop(deliveries.recv().await);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_flood_is_slowed_to_the_rate() {
        let (_outlet, mut pipe, _) = pipe(100 * INBOUND_FLOOR);
        let start = Instant::now();
        for _ in 0..300 {
            pipe.inlet.deliver(Lane::Reliable, Bytes::new()).await;
        }
        assert_eq!(start.elapsed().as_secs(), 3);
    }

    #[tokio::test(start_paused = true)]
    async fn a_peer_that_neither_reads_nor_closes_is_given_up() {
        let (outlet, pipe, _) = pipe(usize::MAX);
        let (start, never) = (Instant::now(), std::future::pending::<()>);
        drop(outlet);
        pipe.hangup.run(never(), never()).await;
        assert_eq!(start.elapsed(), LINGER);
    }
}
