//! Messages over TCP, each after its length as four little-endian bytes.
//!
//! No read or write blocks, and every buffer has a limit, so no peer can stall the program or grow
//! its memory. TCP is not encrypted: beyond a trusted network, tickets need TLS or QUIC.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use lockstep_room::{ConnId, Message, Transmit};

/// std can't wait on several sockets, so they are tried this often. A server of many rooms would
/// wait in `mio` or an async runtime.
const NAP: Duration = Duration::from_millis(2);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
/// More than a room has in flight to an honest peer, even during a snapshot.
pub const MAX_UNSENT: usize = 8 << 20;
/// How long a closed connection gets to take its last bytes, and how many do so at once.
const LINGER: Duration = Duration::from_secs(2);
const MAX_LINGERING: usize = 128;
/// What one round takes on, so that a flood can't hold up the ticks.
const ACCEPTS_PER_ROUND: usize = 16;
const READ_PER_ROUND: usize = 16 << 10;

/// All the connections of one room, or of one client.
pub struct Tcp {
    listener: Option<TcpListener>,
    max_message: usize,
    accepted: ConnId,
    peers: BTreeMap<ConnId, Peer>,
    lingering: VecDeque<(Instant, Peer)>,
}

impl Tcp {
    /// A client's end. A peer that announces more than `max_message` bytes is cut off.
    pub fn new(max_message: usize) -> Self {
        let (peers, lingering) = Default::default();
        Self { listener: None, max_message, accepted: 0, peers, lingering }
    }

    /// A room's end.
    pub fn listen(listener: TcpListener, max_message: usize) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        Ok(Self { listener: Some(listener), ..Self::new(max_message) })
    }

    /// Opens a connection. This one call blocks: a game that draws would give it a thread.
    pub fn connect(&mut self, conn: ConnId, address: SocketAddr) -> io::Result<()> {
        let stream = TcpStream::connect_timeout(&address, CONNECT_TIMEOUT)?;
        self.peers.insert(conn, Peer::new(stream)?);
        Ok(())
    }

    /// Queues a message, which leaves in the next [`wait`](Self::wait).
    pub fn send(&mut self, transmit: Transmit<'_>) {
        for conn in transmit.to {
            if let Some(peer) = self.peers.get_mut(conn) {
                peer.queue(transmit.bytes);
            }
        }
    }

    /// Closes a connection once what was sent has left.
    pub fn close(&mut self, conn: ConnId) {
        if let Some(peer) = self.peers.remove(&conn) {
            self.lingering.push_back((Instant::now(), peer));
        }
        if self.lingering.len() > MAX_LINGERING {
            self.lingering.pop_front();
        }
    }

    /// Moves bytes until something has been given to `handle`, or `timeout` has passed.
    pub fn wait(&mut self, timeout: Duration, mut handle: impl FnMut(Message<'_>)) {
        let start = Instant::now();
        loop {
            let mut heard = false;
            self.round(&mut |message| {
                heard = true;
                handle(message);
            });
            match timeout.checked_sub(start.elapsed()) {
                Some(left) if !heard => thread::sleep(left.min(NAP)),
                _ => return,
            }
        }
    }

    /// Waits until the closed connections have taken their last bytes.
    pub fn finish(mut self) {
        self.listener = None;
        while !self.lingering.is_empty() {
            self.wait(NAP, |_| {});
        }
    }

    fn round(&mut self, handle: &mut impl FnMut(Message<'_>)) {
        // An error here concerns one caller, or passes, as when file descriptors run out.
        let callers = self.listener.iter().flat_map(TcpListener::incoming).map_while(Result::ok);
        for peer in callers.take(ACCEPTS_PER_ROUND).flat_map(Peer::new) {
            self.accepted += 1;
            self.peers.insert(self.accepted, peer);
            handle(Message::connected(self.accepted));
        }
        self.peers.retain(|&conn, peer| {
            let deliver = |bytes: &[u8]| handle(Message::received(conn, bytes));
            let open = peer.exchange(self.max_message, deliver).is_ok();
            if !open {
                handle(Message::disconnected(conn));
            }
            open
        });
        self.lingering
            .retain_mut(|(since, peer)| peer.linger().is_ok() && since.elapsed() < LINGER);
    }
}

struct Peer {
    stream: TcpStream,
    unsent: VecDeque<u8>,
    /// The start of a message.
    received: Vec<u8>,
    overflowed: bool,
}

impl Peer {
    fn new(stream: TcpStream) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        // Otherwise a small message waits for the one before it to be acknowledged.
        stream.set_nodelay(true)?;
        Ok(Self { stream, unsent: VecDeque::new(), received: Vec::new(), overflowed: false })
    }

    fn queue(&mut self, message: &[u8]) {
        self.overflowed |= self.unsent.len() + 4 + message.len() > MAX_UNSENT;
        if !self.overflowed {
            self.unsent.extend((message.len() as u32).to_le_bytes());
            self.unsent.extend(message);
        }
    }

    /// Writes and reads what the socket allows now. Any error ends the connection.
    fn exchange(&mut self, max_message: usize, mut deliver: impl FnMut(&[u8])) -> io::Result<()> {
        if self.overflowed {
            return Err(ErrorKind::OutOfMemory.into());
        }
        // A peer that has stopped listening may have said why, so a failed write reads on.
        let flushed = self.flush();
        if self.read()? == 0 {
            return flushed;
        }
        let mut rest = &self.received[..];
        while let Some((length, body)) = rest.split_first_chunk() {
            let length = u32::from_le_bytes(*length) as usize;
            if length > max_message {
                return Err(ErrorKind::InvalidData.into());
            }
            let Some((message, after)) = body.split_at_checked(length) else { break };
            deliver(message);
            rest = after;
        }
        self.received.drain(..self.received.len() - rest.len());
        Ok(())
    }

    /// Closing with bytes unread resets a connection, which can lose the last that were sent. So
    /// this reads on until the peer closes too, and then fails.
    fn linger(&mut self) -> io::Result<()> {
        self.flush()?;
        if self.unsent.is_empty() {
            self.stream.shutdown(Shutdown::Write)?;
        }
        self.received.clear();
        self.read().map(drop)
    }

    fn flush(&mut self) -> io::Result<()> {
        if !self.unsent.is_empty() {
            let written = progress(self.stream.write(self.unsent.make_contiguous()))?;
            self.unsent.drain(..written);
        }
        Ok(())
    }

    fn read(&mut self) -> io::Result<usize> {
        let mut chunk = [0; READ_PER_ROUND];
        let read = progress(self.stream.read(&mut chunk))?;
        self.received.extend(&chunk[..read]);
        Ok(read)
    }
}

/// Makes "not now" 0 bytes, and the end of the stream an error.
fn progress(result: io::Result<usize>) -> io::Result<usize> {
    match result {
        Ok(0) => Err(ErrorKind::UnexpectedEof.into()),
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
            Ok(0)
        }
        result => result,
    }
}
