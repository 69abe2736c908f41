//! One open connection, the same at either end. Its owner is a room or a client, so only closing it ever waits.

pub(crate) mod quic;
#[cfg(test)]
mod tests;
mod throttle;
pub(crate) mod websocket;

use std::collections::VecDeque;
use std::future::poll_fn;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use lockstep_room::{ConnId, Lane, Message};
use tokio::time::timeout;

use throttle::Throttle;

/// How long a connection that was closed at this end has to take its last messages.
const LINGER: Duration = Duration::from_secs(5);
/// So many bytes are read in one go. Then others have their turn.
const READ_BYTES: usize = 1 << 20;
/// What an arriving message counts for at least, since handling it costs more than its bytes do.
const READ_FLOOR: usize = 4 << 10;
/// The memory that a queued message takes beyond its bytes.
const QUEUED_OVERHEAD: usize = 64;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) message_in: usize,
    pub(crate) bytes_in_per_second: usize,
    /// How many bytes may wait to be written.
    pub(crate) queued_out: usize,
}

/// A transport's part of a link. The calls that write are those of a `Sink`.
pub(crate) trait Socket: Send {
    fn poll_read(&mut self, cx: &mut Context<'_>) -> Poll<Arrival>;
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Broken>>;
    fn start_send(&mut self, lane: Lane, bytes: Bytes) -> Result<(), Broken>;
    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Broken>>;
    /// Tells the peer that nothing more comes.
    fn poll_close(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Broken>>;
}

#[derive(Debug)]
pub(crate) enum Arrival {
    Message(Lane, Bytes),
    DatagramSize(usize),
    /// Something of the transport's own, such as a ping.
    Control,
    /// Something that is no message, or is too long.
    Garbage,
    End,
}

#[derive(Debug)]
pub(crate) struct Broken;

/// The peer has left too much unread.
#[derive(Debug)]
pub(crate) struct Overflow;

pub(crate) struct Link {
    socket: Box<dyn Socket>,
    throttle: Throttle,
    /// Nothing is read after garbage.
    is_deaf: bool,
    queue: VecDeque<(Lane, Bytes)>,
    queued_bytes: usize,
    max_queued_bytes: usize,
    is_flushed: bool,
}

impl Link {
    pub(crate) fn new(socket: impl Socket + 'static, limits: Limits) -> Self {
        Self {
            socket: Box::new(socket),
            throttle: Throttle::new(limits.bytes_in_per_second),
            is_deaf: false,
            queue: VecDeque::new(),
            queued_bytes: 0,
            max_queued_bytes: limits.queued_out,
            is_flushed: true,
        }
    }

    /// Gives `handle` what has come. It is ready once the peer has gone.
    pub(crate) fn poll_read(
        &mut self,
        cx: &mut Context<'_>,
        conn: ConnId,
        mut handle: impl FnMut(Message<'_>, usize),
    ) -> Poll<()> {
        let mut total = 0;
        while !self.is_deaf {
            if total >= READ_BYTES {
                cx.waker().wake_by_ref();
                break;
            }
            ready!(self.throttle.poll_ready(cx));
            let arrival = ready!(self.socket.poll_read(cx));
            let size = if let Arrival::Message(_, bytes) = &arrival { bytes.len() } else { 0 };
            match &arrival {
                Arrival::Message(Lane::Reliable, bytes) => {
                    handle(Message::received(conn, bytes), size)
                }
                Arrival::Message(Lane::Datagram, bytes) => {
                    handle(Message::datagram(conn, bytes), size)
                }
                Arrival::DatagramSize(most) => handle(Message::datagram_size(conn, *most), size),
                Arrival::Control => {}
                // An empty message, so that the room or client names the fault and closes, as for any other.
                Arrival::Garbage => handle(Message::received(conn, &[]), size),
                Arrival::End => return Poll::Ready(()),
            }
            self.is_deaf = matches!(arrival, Arrival::Garbage);
            self.throttle.charge(size.max(READ_FLOOR));
            total += size.max(READ_FLOOR);
        }
        Poll::Pending
    }

    /// Keeps a message for the next [`Self::write`].
    pub(crate) fn queue(&mut self, lane: Lane, bytes: Bytes) {
        self.queued_bytes += bytes.len() + QUEUED_OVERHEAD;
        self.queue.push_back((lane, bytes));
        self.is_flushed = false;
    }

    /// Writes all that is queued, in one write if the socket takes it. Call it again when `cx` is woken.
    pub(crate) fn write(&mut self, cx: &mut Context<'_>) -> Result<(), Overflow> {
        // A socket that can't be written has more to read, or is about to say that it has ended.
        if !self.is_flushed && self.poll_write(cx).is_ready() {
            self.queue.clear();
            (self.queued_bytes, self.is_flushed) = (0, true);
        }
        if self.queued_bytes > self.max_queued_bytes { Err(Overflow) } else { Ok(()) }
    }

    fn poll_write(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Broken>> {
        while !self.queue.is_empty() {
            ready!(self.socket.poll_ready(cx))?;
            if let Some((lane, bytes)) = self.queue.pop_front() {
                self.queued_bytes -= bytes.len() + QUEUED_OVERHEAD;
                self.socket.start_send(lane, bytes)?;
            }
        }
        self.socket.poll_flush(cx)
    }

    /// Writes what is queued, and waits for the peer to close. A socket that is closed with data unread is reset,
    /// and that can destroy a close reason on its way.
    pub(crate) async fn close(mut self) {
        let (mut is_written, mut is_closed) = (false, false);
        let linger = poll_fn(|cx| {
            is_written = is_written || self.poll_write(cx).is_ready();
            is_closed = is_closed || (is_written && self.socket.poll_close(cx).is_ready());
            self.poll_read(cx, 0, |_, _| {})
        });
        _ = timeout(LINGER, linger).await;
    }
}
