//! A real room and real clients, and what must hold whatever is done to them.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use lockstep_room::replay::{Error, Player, Reader};
use lockstep_room::{
    Client, ClientEvent, ClientOutput, CommandError, ConnId, Event, GameMessage, Lane, Message,
    Output, Phase, Reason, Room, RoomConfig, SavedGame, StateError, Wait,
};

use super::options::{BUILD, CLIENTS, Options};
use super::rooms::Hosted;
use super::wires::{Packet, Wire};
use super::world::{Sickness, World};
use crate::recipients::Recipients;
use crate::script::trace;

pub const STEP: Duration = Duration::from_millis(100);
/// More outputs than this at one instant is a loop.
const MAX_OUTPUTS: usize = 100_000;
/// Far more steps than the config's limits let an ending take.
const STEPS_TO_END: usize = 300;

/// What the script's forgeries are aimed at.
#[derive(Clone, Copy, PartialEq)]
pub enum Victim {
    Room,
    Clients,
    Checkpoint,
}

pub struct Peer {
    pub client: Client<World>,
    pub sickness: Rc<Cell<Option<Sickness>>>,
    pub awake: bool,
    /// The room's id for the connection, and the client's.
    pub conn: Option<(ConnId, ConnId)>,
    pub up: Wire,
    pub down: Wire,
}

impl Peer {
    pub fn new(options: Options, index: usize, awake: bool) -> Self {
        let world = options.world();
        let sickness = world.sickness.clone();
        let client = Client::new(options.client(index), world);
        Self { client, sickness, awake, conn: None, up: Wire::default(), down: Wire::default() }
    }
}

pub struct Stage<S: Hosted> {
    pub victim: Victim,
    pub options: Options,
    /// As the host gives it to each room.
    pub config: RoomConfig,
    pub room: Room<S>,
    pub peers: Vec<Peer>,
    pub now: Duration,
    /// The connections that the room has been told of, and has not closed.
    pub open: BTreeSet<ConnId>,
    /// The last number that was used as a connection id or an epoch.
    pub serial: u64,
    pub recording: Vec<u8>,
    pub checkpoint: Option<Vec<u8>>,
    /// False once the room comes from an edited checkpoint, which can wrong anyone.
    pub room_is_sound: bool,
    /// Keeps inputs quick.
    pub steps_left: u32,
    /// The latest message that the host was shown.
    pub shown: Option<GameMessage>,
    recipients: Recipients,
}

impl<S: Hosted> Stage<S> {
    pub fn new(victim: Victim, options: Options, config: RoomConfig) -> Result<Self, StateError> {
        Ok(Self {
            victim,
            options,
            room: S::create(config.clone(), options.world())?,
            config,
            peers: (0..CLIENTS).map(|index| Peer::new(options, index, index < 2)).collect(),
            now: Duration::from_secs(1000),
            open: BTreeSet::new(),
            serial: 0,
            recording: Vec::new(),
            checkpoint: None,
            room_is_sound: true,
            steps_left: 200,
            shown: None,
            recipients: Recipients::default(),
        })
    }

    /// Lets time pass, and then the room and each client take in what has come and answer.
    pub fn step(&mut self, time: Duration) {
        self.now = self.now.saturating_add(time);
        for index in 0..CLIENTS {
            while let Some((conn, packet)) = self.peers[index].up.arrival() {
                if matches!(packet, Packet::Closed) {
                    self.open.remove(&conn);
                }
                self.room.handle(packet.message(conn)).unwrap();
            }
        }
        self.drain_room();
        for index in 0..CLIENTS {
            let peer = &mut self.peers[index];
            if peer.awake {
                while let Some((conn, packet)) = peer.down.arrival() {
                    peer.client.handle(packet.message(conn));
                }
                assert!((0..MAX_OUTPUTS).any(|_| !self.poll_client(index)), "a client never waits");
            }
        }
    }

    pub fn drain_room(&mut self) {
        assert!((0..MAX_OUTPUTS).any(|_| !self.poll_room()), "the room never waits");
    }

    /// Carries out one duty. Returns whether there was one.
    pub fn poll_room(&mut self) -> bool {
        let peer_of = |peers: &[Peer], conn| {
            let own = |peer: &Peer| peer.conn.filter(|ids| ids.0 == conn).map(|ids| ids.1);
            peers.iter().enumerate().find_map(|(index, peer)| Some((index, own(peer)?)))
        };
        let longest = self.room.config().max_room_message();
        match self.room.poll(self.now) {
            Output::Send(send) => {
                assert!(!send.to.is_empty());
                assert!(send.bytes.len() <= longest, "a message over `max_room_message`");
                if self.room_is_sound {
                    self.recipients.check(send.to, send.bytes);
                }
                for conn in send.to {
                    assert!(self.open.contains(conn), "sent to a closed connection");
                    if let Some((index, own)) = peer_of(&self.peers, *conn) {
                        check_size(send.lane, send.bytes, self.options.datagram_size(index));
                        self.peers[index].down.send(own, send.lane, send.bytes);
                    }
                }
            }
            Output::Close(conn) => {
                assert!(self.open.remove(&conn), "closed twice");
                if let Some((index, own)) = peer_of(&self.peers, conn) {
                    self.peers[index].down.close(own);
                }
            }
            Output::Record(bytes) => self.recording.extend_from_slice(bytes),
            Output::Event(event) => {
                trace(&format!("room: {event}"));
                match event {
                    Event::Message(message) => self.shown = Some(message),
                    Event::GameSaved(saved) => check_saved(&saved),
                    _ => {}
                }
            }
            Output::Wait(wait) => return check_wait(wait, self.now),
            Output::Finished => {
                assert!(self.open.is_empty(), "finished with a connection open");
                return false;
            }
        }
        true
    }

    /// As [`Self::poll_room`].
    pub fn poll_client(&mut self, index: usize) -> bool {
        let peer = &mut self.peers[index];
        let size = self.options.datagram_size(index);
        match peer.client.poll(self.now) {
            ClientOutput::Connect(own) => {
                let conn = self.connect();
                let peer = &mut self.peers[index];
                peer.conn = Some((conn, own));
                peer.client.handle(Message::connected(own));
                if let Some(size) = size {
                    peer.client.handle(Message::datagram_size(own, size));
                    self.room.handle(Message::datagram_size(conn, size)).unwrap();
                }
            }
            ClientOutput::Send(send) => {
                let (conn, own) = peer.conn.expect("sent with no connection");
                assert_eq!(send.to, [own]);
                check_size(send.lane, send.bytes, size);
                let longest = self.config.max_client_message();
                assert!(send.bytes.len() <= longest, "a message over `max_client_message`");
                peer.up.send(conn, send.lane, send.bytes);
            }
            ClientOutput::Close(_) => peer.up.close(peer.conn.take().expect("closed twice").0),
            ClientOutput::Event(event) => {
                trace(&format!("client {index}: {event}"));
                if index == 0 && self.room_is_sound {
                    self.check_honest_clients(&event);
                }
            }
            ClientOutput::Wait(wait) => {
                assert!((0.0..=1.0).contains(&peer.client.tick_fraction()));
                _ = (peer.client.status(), peer.client.stats());
                return check_wait(wait, self.now);
            }
            ClientOutput::Finished => return false,
        }
        true
    }

    /// Nothing that others send may get client 0 blamed. In a relay room they can outvote it.
    fn check_honest_clients(&self, event: &ClientEvent) {
        let wronged = match event {
            ClientEvent::Disconnected { reason } => matches!(reason, Reason::Fault(_)),
            ClientEvent::CommandRefused { error: CommandError::Rejected { .. } } => {
                !self.options.picky()
            }
            ClientEvent::CommandRefused { .. } => true,
            ClientEvent::Desync { .. } | ClientEvent::SnapshotRejected { .. } => {
                !self.options.relay()
            }
            _ => false,
        };
        assert!(!wronged, "the honest client was wronged: {event}");
    }

    pub fn connect(&mut self) -> ConnId {
        self.serial += 1;
        self.open.insert(self.serial);
        self.room.handle(Message::connected(self.serial)).unwrap();
        self.serial
    }

    /// The match must end when the host says so, and the room's replay must verify.
    pub fn finish(&mut self) {
        _ = (self.room.stats(), self.room.players().count());
        self.room.set_speed(100).unwrap();
        self.room.end();
        let finished = (0..STEPS_TO_END).any(|_| {
            self.step(2 * STEP);
            self.room.phase() == Phase::Finished
        });
        assert!(finished, "the match never ends");
        self.step(STEP);
        if self.recording.is_empty() {
            return;
        }
        let mut reader = Reader::new(&self.recording);
        assert!(reader.summary().unwrap().ending.is_some());
        // A relay room records what its majority claims, and a restored one may lack a keyframe.
        if !self.options.relay() && self.room_is_sound {
            match Player::new(reader, BUILD, self.options.world()) {
                Err(Error::NoKeyframe { .. }) => {}
                player => _ = player.unwrap().play_to_end().unwrap(),
            }
        }
    }
}

pub fn check_saved(saved: &SavedGame) {
    assert!(SavedGame::read(&saved.to_bytes()).as_ref() == Ok(saved), "a saved game won't read");
}

fn check_size(lane: Lane, bytes: &[u8], limit: Option<usize>) {
    assert!(lane == Lane::Reliable || Some(bytes.len()) <= limit, "an oversized datagram");
}

fn check_wait(wait: Wait, now: Duration) -> bool {
    assert!(wait.deadline > now && !wait.timeout.is_zero(), "a deadline that has passed");
    false
}
