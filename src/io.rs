//! What passes between a host's transport and a room or client.

use core::fmt;
use core::time::Duration;

use crate::ids::ConnId;

/// Something that the transport did, for [`Room::handle`](crate::Room::handle) or
/// [`Client::handle`](crate::Client::handle). It takes the time of the next `poll`.
#[derive(Clone, Copy)]
#[must_use = "a message does nothing until it is handled"]
pub struct Message<'a> {
    pub(crate) conn: ConnId,
    pub(crate) kind: Kind<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum Kind<'a> {
    Connected,
    Received(Lane, &'a [u8]),
    DatagramSize(usize),
    Rtt(Duration),
    Disconnected,
}

impl<'a> Message<'a> {
    #[inline]
    const fn new(conn: ConnId, kind: Kind<'a>) -> Self {
        Self { conn, kind }
    }

    /// A connection opened.
    pub const fn connected(conn: ConnId) -> Self {
        Self::new(conn, Kind::Connected)
    }

    /// One whole message arrived on the reliable lane.
    #[inline]
    pub const fn received(conn: ConnId, bytes: &'a [u8]) -> Self {
        Self::new(conn, Kind::Received(Lane::Reliable, bytes))
    }

    /// One datagram arrived.
    #[inline]
    pub const fn datagram(conn: ConnId, bytes: &'a [u8]) -> Self {
        Self::new(conn, Kind::Received(Lane::Datagram, bytes))
    }

    /// This end can send datagrams of up to `size` bytes. Say it after [`Self::connected`], and
    /// again when the size changes. Without it, everything takes the reliable lane.
    pub const fn datagram_size(conn: ConnId, size: usize) -> Self {
        Self::new(conn, Kind::DatagramSize(size))
    }

    /// The transport's own round-trip time. From then on a room uses the latest such figure for
    /// this connection in place of its own measure. A client ignores it.
    pub const fn rtt(conn: ConnId, rtt: Duration) -> Self {
        Self::new(conn, Kind::Rtt(rtt))
    }

    /// A connection closed, or could not be opened. Whatever was queued for it is discarded, so
    /// its id may be used again.
    pub const fn disconnected(conn: ConnId) -> Self {
        Self::new(conn, Kind::Disconnected)
    }
}

// A hello holds a ticket, so neither `Debug` below shows bytes.
impl fmt::Debug for Message<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let conn = self.conn;
        match self.kind {
            Kind::Connected => write!(f, "Connected({conn})"),
            Kind::Received(lane, bytes) => write!(f, "{lane:?}({conn}, {} bytes)", bytes.len()),
            Kind::DatagramSize(size) => write!(f, "DatagramSize({conn}, {size})"),
            Kind::Rtt(rtt) => write!(f, "Rtt({conn}, {rtt:?})"),
            Kind::Disconnected => write!(f, "Disconnected({conn})"),
        }
    }
}

/// The two ways that bytes travel on a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lane {
    /// Whole messages, in order, none lost.
    Reliable,
    /// Whole messages that may be lost, repeated or reordered. Used only after
    /// [`Message::datagram_size`].
    Datagram,
}

/// One message to send.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Transmit<'a> {
    /// Who gets it: never empty, and for a client always its one connection.
    pub to: &'a [ConnId],
    /// How it travels.
    pub lane: Lane,
    /// The whole message.
    pub bytes: &'a [u8],
}

impl fmt::Debug for Transmit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transmit")
            .field("to", &self.to)
            .field("lane", &self.lane)
            .field("len", &self.bytes.len())
            .finish()
    }
}

/// When to poll again, unless a message arrives first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Wait {
    /// The time, on the clock that `poll` was given.
    pub deadline: Duration,
    /// How long that is from `now`. Never zero.
    pub timeout: Duration,
}
