//! How other threads reach the host. Sockets and bots come in the same way.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};

use lockstep_room::{ConnId, Tick};

/// What the host's thread is told.
pub enum Input {
    /// The host writes to the sender, and drops it to close the connection.
    Opened(ConnId, Sender<Vec<u8>>),
    Received(ConnId, Vec<u8>),
    Closed(ConnId),
    AskChecksum(Tick, Sender<Option<u64>>),
}

#[derive(Clone)]
pub struct Door(pub Sender<Input>);

impl Door {
    /// Opens a connection. The receiver gets the room's messages, until the room closes it.
    pub fn connect(&self) -> (Connection, Receiver<Vec<u8>>) {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let conn = NEXT.fetch_add(1, Ordering::Relaxed);
        let (sender, receiver) = mpsc::channel();
        _ = self.0.send(Input::Opened(conn, sender));
        (Connection { conn, host: self.0.clone() }, receiver)
    }

    /// The checksum of the room's own world at a recent tick.
    pub fn checksum(&self, tick: Tick) -> Option<u64> {
        let (reply, answer) = mpsc::channel();
        self.0.send(Input::AskChecksum(tick, reply)).ok()?;
        answer.recv().ok()?
    }
}

/// The way to the room. Dropping it closes the connection.
pub struct Connection {
    conn: ConnId,
    host: Sender<Input>,
}

impl Connection {
    pub fn send(&self, bytes: impl Into<Vec<u8>>) {
        _ = self.host.send(Input::Received(self.conn, bytes.into()));
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        _ = self.host.send(Input::Closed(self.conn));
    }
}
