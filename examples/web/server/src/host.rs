//! Drives the room of one match.

use std::collections::{BTreeMap, HashMap};
use std::error::Error;
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use lockstep_room::{ConnId, Event, Message, Output, Room, RoomConfig, Tick, Ticket};
use skirmish::game::{BUILD_ID, World};

use crate::door::Input;

/// Ten minutes' worth.
const CHECKSUMS_KEPT: usize = 18_000;

pub struct Match {
    room: Room<World>,
    peers: HashMap<ConnId, Sender<Vec<u8>>>,
    checksums: BTreeMap<Tick, u64>,
}

impl Match {
    /// Reserves a seat for each bot, and leaves one open for whoever comes.
    pub fn new(bots: &[Ticket]) -> Result<Self, Box<dyn Error>> {
        let config = RoomConfig::builder(getrandom::u64()?)
            .build_id(BUILD_ID)
            .tickets(bots.iter().copied())
            .seats(u16::try_from(bots.len())? + 1)
            .open(true)
            // A browser may be slow to reload, or stopped in a debugger.
            .silence_timeout(Duration::from_secs(30))
            .limbo(Duration::from_secs(120))
            // The page has a button for desyncs.
            .max_repairs(1000)
            .build()?;
        let room = Room::new(config, World::default())?;
        Ok(Self { room, peers: HashMap::new(), checksums: BTreeMap::new() })
    }

    /// Plays until someone is gone for good. Bots never leave, so only bots are left to tell.
    pub fn play(mut self, inputs: &Receiver<Input>) -> Result<(), Box<dyn Error>> {
        let epoch = Instant::now();
        let mut is_over = false;
        loop {
            self.note_checksum();
            match self.room.poll(epoch.elapsed()) {
                Output::Send(transmit) => {
                    for peer in transmit.to.iter().filter_map(|conn| self.peers.get(conn)) {
                        _ = peer.send(transmit.bytes.to_vec());
                    }
                }
                Output::Close(conn) => _ = self.peers.remove(&conn),
                Output::Record(_) => {}
                Output::Event(event) => {
                    is_over |= matches!(event, Event::Left { .. });
                    println!("tick {:>6}  {event}", self.room.tick());
                }
                Output::Wait(wait) if !is_over => {
                    let first = inputs.recv_timeout(wait.timeout).ok();
                    for input in first.into_iter().chain(inputs.try_iter()) {
                        self.handle(input)?;
                    }
                }
                Output::Wait(_) | Output::Finished => return Ok(()),
            }
        }
    }

    fn handle(&mut self, input: Input) -> Result<(), Box<dyn Error>> {
        match input {
            Input::Opened(conn, peer) => {
                self.room.handle(Message::connected(conn))?;
                self.peers.insert(conn, peer);
            }
            Input::Received(conn, bytes) => self.room.handle(Message::received(conn, &bytes))?,
            Input::Closed(conn) => {
                self.room.handle(Message::disconnected(conn))?;
                self.peers.remove(&conn);
            }
            Input::AskChecksum(tick, reply) => _ = reply.send(self.checksums.get(&tick).copied()),
        }
        Ok(())
    }

    /// The room compares checksums by itself. These let a person, or a test, do so too.
    fn note_checksum(&mut self) {
        self.checksums.extend(self.room.stats().checksum);
        if self.checksums.len() > CHECKSUMS_KEPT {
            self.checksums.pop_first();
        }
    }
}
