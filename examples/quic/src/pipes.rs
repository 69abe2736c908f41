//! Moves messages between one room or client and its connections, so that it never waits for a
//! peer. Each connection has a task, and every queue is bounded.

use std::collections::HashMap;
use std::future::pending;
use std::time::Duration;

use anyhow::{Result, ensure};
use bytes::Bytes;
use lockstep_room::{ConnId, Lane, Message, Transmit};
use quinn::{Connection, RecvStream, SendStream};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::{mpsc, oneshot};

use crate::link::Link;

/// Queue lengths, in messages. A full inbox holds the readers back, a full stream queue closes its
/// connection, and a full datagram queue drops the datagram.
const INBOX: usize = 256;
const STREAM_QUEUE: usize = 1024;
const DATAGRAM_QUEUE: usize = 32;
/// How long a closed connection has to deliver what was sent to it.
const LINGER: Duration = Duration::from_secs(10);

/// Something that a connection did.
pub struct Arrival(ConnId, News);

enum News {
    Connected,
    Bytes(Lane, Bytes),
    DatagramSize(usize),
    Disconnected,
}

impl Arrival {
    pub fn message(&self) -> Message<'_> {
        match &self.1 {
            News::Connected => Message::connected(self.0),
            News::Bytes(Lane::Reliable, bytes) => Message::received(self.0, bytes),
            News::Bytes(Lane::Datagram, bytes) => Message::datagram(self.0, bytes),
            News::DatagramSize(size) => Message::datagram_size(self.0, *size),
            News::Disconnected => Message::disconnected(self.0),
        }
    }
}

/// How many messages have come by each lane.
#[derive(Clone, Copy, Debug, Default)]
pub struct Received {
    pub reliable: u64,
    pub datagrams: u64,
}

/// Dropping it closes every connection, as [`Self::close`] does.
pub struct Pipes {
    open: HashMap<ConnId, Pipe>,
    inbox: mpsc::Receiver<Arrival>,
    to_inbox: mpsc::Sender<Arrival>,
    max_message: usize,
    pub received: Received,
}

struct Pipe {
    stream: mpsc::Sender<Bytes>,
    datagrams: mpsc::Sender<Bytes>,
    /// The task sees this dropped even while a write is blocked.
    _wanted: oneshot::Sender<()>,
}

impl Pipes {
    /// A peer that announces a message of over `max_message` bytes is disconnected.
    pub fn new(max_message: usize) -> Self {
        let (to_inbox, inbox) = mpsc::channel(INBOX);
        Self { open: HashMap::new(), inbox, to_inbox, max_message, received: Received::default() }
    }

    /// Runs the connection that `opening` gives, under an id that was not used before. However it
    /// ends, its last arrival says that it is disconnected.
    pub fn open(
        &mut self,
        conn: ConnId,
        opening: impl Future<Output = Result<Link>> + Send + 'static,
    ) {
        let (stream, stream_queue) = mpsc::channel(STREAM_QUEUE);
        let (datagrams, datagram_queue) = mpsc::channel(DATAGRAM_QUEUE);
        let (_wanted, closed) = oneshot::channel();
        self.open.insert(conn, Pipe { stream, datagrams, _wanted });
        let task = Task { conn, inbox: self.to_inbox.clone(), max_message: self.max_message };
        tokio::spawn(async move {
            if let Err(error) = task.run(opening, stream_queue, datagram_queue, closed).await {
                eprintln!("connection {conn} failed: {error:#}");
            }
            task.tell(News::Disconnected).await;
        });
    }

    pub fn send(&mut self, transmit: Transmit<'_>) {
        // One copy serves all recipients.
        let bytes = Bytes::copy_from_slice(transmit.bytes);
        for conn in transmit.to {
            let Some(pipe) = self.open.get(conn) else { continue };
            match transmit.lane {
                Lane::Datagram => _ = pipe.datagrams.try_send(bytes.clone()),
                // This lane may not skip a message. The peer can reconnect and catch up.
                Lane::Reliable => {
                    if pipe.stream.try_send(bytes.clone()).is_err() {
                        self.close(*conn);
                    }
                }
            }
        }
    }

    /// Closes a connection, after what was sent to it has been delivered.
    pub fn close(&mut self, conn: ConnId) {
        self.open.remove(&conn);
    }

    /// Cancelling it loses nothing, so it may be used in `select!`.
    pub async fn next(&mut self) -> Arrival {
        let arrival = self.inbox.recv().await.expect("`self` holds a sender");
        match arrival.1 {
            News::Bytes(Lane::Reliable, _) => self.received.reliable += 1,
            News::Bytes(Lane::Datagram, _) => self.received.datagrams += 1,
            News::Disconnected => self.close(arrival.0),
            News::Connected | News::DatagramSize(_) => {}
        }
        arrival
    }
}

struct Task {
    conn: ConnId,
    inbox: mpsc::Sender<Arrival>,
    max_message: usize,
}

impl Task {
    /// Closing a QUIC connection discards whatever the peer has not yet read. So the end that wants
    /// to close only finishes its stream, and the other closes once it has read all of that.
    async fn run(
        &self,
        opening: impl Future<Output = Result<Link>>,
        stream_queue: mpsc::Receiver<Bytes>,
        datagram_queue: mpsc::Receiver<Bytes>,
        mut closed: oneshot::Receiver<()>,
    ) -> Result<()> {
        let Link { connection, send, recv } = tokio::select! {
            link = opening => link?,
            _ = &mut closed => return Ok(()),
        };
        self.tell(News::Connected).await;
        let linger = async {
            _ = closed.await;
            tokio::time::sleep(LINGER).await;
        };
        // Only the stream's reader says that the connection has ended, since quinn may still hold
        // messages for it when the others fail.
        let pumps = async {
            _ = tokio::join!(
                write_stream(send, stream_queue),
                self.write_datagrams(&connection, datagram_queue),
                self.read_datagrams(&connection),
            );
            pending().await
        };
        let result = tokio::select! {
            result = self.read_stream(recv) => result,
            () = linger => Ok(()),
            never = pumps => never,
        };
        connection.close(0u8.into(), b"");
        result
    }

    /// A stream has no message bounds, so each message follows its length.
    async fn read_stream(&self, mut recv: RecvStream) -> Result<()> {
        while let Ok(len) = recv.read_u32().await {
            let len = len as usize;
            ensure!(len <= self.max_message, "a message of {len} bytes is over the limit");
            let mut bytes = vec![0; len];
            recv.read_exact(&mut bytes).await?;
            self.tell(News::Bytes(Lane::Reliable, bytes.into())).await;
        }
        Ok(())
    }

    async fn read_datagrams(&self, connection: &Connection) {
        while let Ok(bytes) = connection.read_datagram().await {
            self.tell(News::Bytes(Lane::Datagram, bytes)).await;
        }
    }

    async fn write_datagrams(&self, connection: &Connection, mut queue: mpsc::Receiver<Bytes>) {
        let mut told = 0;
        loop {
            // It follows the path's MTU, up and down. It is `None` if the peer takes no datagrams.
            let size = connection.max_datagram_size().unwrap_or(0);
            if size != told {
                told = size;
                self.tell(News::DatagramSize(size)).await;
            }
            let Some(bytes) = queue.recv().await else { return };
            // If it has just become too large, or the connection is gone, it counts as lost.
            _ = connection.send_datagram(bytes);
        }
    }

    async fn tell(&self, news: News) {
        // A room that has finished hears no more, but its last messages must still go out.
        _ = self.inbox.send(Arrival(self.conn, news)).await;
    }
}

async fn write_stream(mut send: SendStream, mut queue: mpsc::Receiver<Bytes>) -> Result<()> {
    while let Some(bytes) = queue.recv().await {
        send.write_u32(bytes.len().try_into()?).await?;
        send.write_chunk(bytes).await?;
    }
    Ok(send.finish()?)
}
