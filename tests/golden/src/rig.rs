//! A room and its clients on wires that take one step to cross, with all that crosses written down.

use std::fmt::Write;
use std::rc::Rc;
use std::time::Duration;

use lockstep_room::{
    Client, ClientConfigBuilder, ClientEvent, ClientOutput, ConnId, Event, Lane, Message, Output,
    Room, Simulation, codec,
};

use crate::Outcome;
use crate::details::{self, Detail};
use crate::kinds::Kind;
use crate::world::{Faults, World};

const STEP: Duration = Duration::from_millis(100);
const PATIENCE: u32 = 300;
/// The messages that come with every tick or second, whatever else goes on.
const ROUTINE: [&str; 5] = ["Input", "Progress", "Next", "Heartbeat", "Run"];
/// A longer message is shown by its start, its length and its hash.
const LONGEST_SHOWN: usize = 1500;

pub struct Peer {
    name: char,
    pub client: Client<World>,
    pub faults: Rc<Faults>,
    pub events: Vec<ClientEvent>,
    datagrams: bool,
    /// The room's name for the open connection, and the client's.
    conn: Option<(ConnId, ConnId)>,
}

struct InFlight {
    conn: ConnId,
    to_room: bool,
    /// `None` closes the connection.
    message: Option<(Lane, Vec<u8>)>,
}

/// What has been sent.
#[derive(Default)]
pub struct Wire {
    pub text: String,
    pub kinds: Vec<Kind>,
    pub details: Vec<Detail>,
    /// Keeps the routine messages out of the text.
    pub is_terse: bool,
    now: Duration,
    /// Whose each connection is, by the room's id.
    names: Vec<char>,
    in_flight: Vec<InFlight>,
}

impl Wire {
    fn send(&mut self, conn: ConnId, to_room: bool, lane: Lane, bytes: &[u8]) -> Outcome {
        let kind =
            Kind::of(to_room, lane, bytes).ok_or_else(|| format!("kinds.rs lacks {bytes:02x?}"))?;
        let (ms, name) = (self.now.as_millis(), self.names[conn as usize]);
        let arrow = if to_room { "->" } else { "<-" };
        if !(self.is_terse && ROUTINE.contains(&kind.name)) {
            write!(self.text, "{ms:5} {name} {arrow} {lane:?} {:14}", kind.name)?;
            let shown = if bytes.len() > LONGEST_SHOWN { &bytes[..24] } else { bytes };
            shown.iter().try_for_each(|byte| write!(self.text, " {byte:02x}"))?;
            if shown.len() < bytes.len() {
                write!(self.text, " ... {} bytes, {:016x}", bytes.len(), codec::checksum(bytes))?;
            }
            self.text.push('\n');
            self.details.extend(details::of(kind.name, bytes));
        }
        self.kinds.push(kind);
        self.in_flight.push(InFlight { conn, to_room, message: Some((lane, bytes.to_vec())) });
        Ok(())
    }
}

pub struct Rig<S: Simulation> {
    pub room: Room<S>,
    pub peers: Vec<Peer>,
    pub wire: Wire,
    pub replay: Vec<u8>,
    pub events: Vec<Event>,
    /// The newest that its clients offer.
    protocol: u32,
}

impl<S: Simulation> Rig<S> {
    pub fn new(room: Room<S>) -> Self {
        Self::speaking(1, room)
    }

    pub fn speaking(protocol: u32, room: Room<S>) -> Self {
        Self {
            room,
            peers: Vec::new(),
            wire: Wire::default(),
            replay: Vec::new(),
            events: Vec::new(),
            protocol,
        }
    }

    pub fn note(&mut self, text: &str) {
        self.wire.text += &format!("\n# {text}\n");
    }

    /// Adds a client, and returns its number. The transcript calls them a, b, c and so on.
    pub fn add(&mut self, config: ClientConfigBuilder, datagrams: bool) -> Outcome<usize> {
        let (index, world) = (self.peers.len(), World::default());
        self.peers.push(Peer {
            name: (b'a' + index as u8).into(),
            faults: world.faults.clone(),
            events: Vec::new(),
            client: Client::new(
                config.max_protocol(self.protocol).even_pace(false).build()?,
                world,
            ),
            datagrams,
            conn: None,
        });
        Ok(index)
    }

    /// Sends bytes that no client would: on a client's connection, or on a new one called x.
    pub fn forge(&mut self, peer: Option<usize>, bytes: &[u8]) -> Outcome {
        let conn = match peer {
            Some(peer) => self.peers[peer].conn.ok_or("not connected")?.0,
            None => connect(&mut self.room, &mut self.wire, 'x')?,
        };
        self.wire.send(conn, true, Lane::Reliable, bytes)
    }

    pub fn run(&mut self, steps: u32) -> Outcome {
        (0..steps).try_for_each(|_| self.step())
    }

    pub fn until(&mut self, what: &str, done: impl Fn(&Self) -> bool) -> Outcome {
        for _ in 0..PATIENCE {
            if done(self) {
                return Ok(());
            }
            self.step()?;
        }
        Err(format!("the match never got to: {what}").into())
    }

    /// Runs until one more message of this name has been sent.
    pub fn until_sent(&mut self, name: &str) -> Outcome {
        let before = self.wire.kinds.len();
        self.until(name, |rig| rig.wire.kinds[before..].iter().any(|kind| kind.name == name))
    }

    fn step(&mut self) -> Outcome {
        self.wire.now += STEP;
        for InFlight { conn, to_room, message } in std::mem::take(&mut self.wire.in_flight) {
            let addressed = |conn| match &message {
                Some((Lane::Reliable, bytes)) => Message::received(conn, bytes),
                Some((Lane::Datagram, bytes)) => Message::datagram(conn, bytes),
                None => Message::disconnected(conn),
            };
            if to_room {
                self.room.handle(addressed(conn))?;
                continue;
            }
            for peer in &mut self.peers {
                if let Some((_, own)) = peer.conn.filter(|ids| ids.0 == conn) {
                    peer.client.handle(addressed(own));
                }
            }
        }
        self.poll_room()?;
        (0..self.peers.len()).try_for_each(|peer| self.poll_client(peer))
    }

    pub fn poll_room(&mut self) -> Outcome {
        loop {
            match self.room.poll(self.wire.now) {
                Output::Send(send) => {
                    for &conn in send.to {
                        self.wire.send(conn, false, send.lane, send.bytes)?;
                    }
                }
                Output::Close(conn) => {
                    self.wire.in_flight.push(InFlight { conn, to_room: false, message: None });
                }
                Output::Record(bytes) => self.replay.extend_from_slice(bytes),
                Output::Event(event) => self.events.push(event),
                Output::Wait(_) | Output::Finished => return Ok(()),
            }
        }
    }

    fn poll_client(&mut self, peer: usize) -> Outcome {
        let peer = &mut self.peers[peer];
        loop {
            match peer.client.poll(self.wire.now) {
                ClientOutput::Connect(own) => {
                    let conn = connect(&mut self.room, &mut self.wire, peer.name)?;
                    peer.conn = Some((conn, own));
                    peer.client.handle(Message::connected(own));
                    if peer.datagrams {
                        self.room.handle(Message::datagram_size(conn, 1200))?;
                        peer.client.handle(Message::datagram_size(own, 1200));
                    }
                }
                ClientOutput::Send(send) => {
                    let (conn, _) = peer.conn.ok_or("a client sent with no connection")?;
                    self.wire.send(conn, true, send.lane, send.bytes)?;
                }
                ClientOutput::Close(_) => {
                    let (conn, _) = peer.conn.take().ok_or("a client closed no connection")?;
                    self.wire.in_flight.push(InFlight { conn, to_room: true, message: None });
                }
                ClientOutput::Event(event) => peer.events.push(event),
                ClientOutput::Wait(_) | ClientOutput::Finished => return Ok(()),
            }
        }
    }
}

fn connect(room: &mut Room<impl Simulation>, wire: &mut Wire, name: char) -> Outcome<ConnId> {
    let conn = wire.names.len() as ConnId;
    wire.names.push(name);
    room.handle(Message::connected(conn))?;
    Ok(conn)
}
