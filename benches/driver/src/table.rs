//! A room and its real clients, each polled once a tick, with nothing lost between them.

use std::time::Duration;

use lockstep_room::{
    Client, ClientConfig, ClientOutput, ConnId, Lane, Message, Room, RoomConfig, Simulation,
    Ticket, Transmit,
};

use crate::batch::{Arrival, Batch, DATAGRAM_SIZE, message};
use crate::world::{Command, Tally, command};
use crate::{Load, Progress, WARM_UP};

/// Rounded up, so that each round finds one tick due.
const INTERVAL: Duration = Duration::from_nanos(1_000_000_000_u64.div_ceil(30));

/// Bytes of messages, for all players together, without a transport's framing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    pub down: usize,
    pub up: usize,
    /// How many of those took another lane than the table's.
    pub off_lane: usize,
}

pub struct Table<S: Simulation = Tally> {
    pub room: Room<S>,
    /// Each with its own name for its connection. The room's name for it is its index.
    clients: Vec<(Client<S>, ConnId)>,
    lane: Lane,
    load: Load,
    /// What the room takes in at the next tick.
    pub inbox: Batch,
    pub traffic: Traffic,
    pub replay: Vec<u8>,
}

/// Everything at its default.
pub fn config(players: u16) -> RoomConfig {
    RoomConfig::builder(1).seats(players).build().expect("from 1 to 1,000 players")
}

impl Table {
    /// A match of the trivial world, in its steady state.
    pub fn warm(players: u16, lane: Lane, load: Load) -> Self {
        let mut table = Self::new(config(players), lane, load);
        table.run(WARM_UP);
        table
    }
}

impl<S: Simulation<Command = Command> + Default> Table<S> {
    pub fn new(config: RoomConfig, lane: Lane, load: Load) -> Self {
        let client = |player: u16| {
            let ticket = Ticket::new(u128::from(player).to_le_bytes());
            let config = ClientConfig::builder(ticket).build().expect("the defaults are valid");
            (Client::new(config, S::default()), 0)
        };
        Self {
            clients: (0..config.setup().seats).map(client).collect(),
            room: Room::new(config, S::default()).expect("the world starts"),
            lane,
            load,
            inbox: Batch::default(),
            traffic: Traffic::default(),
            replay: Vec::new(),
        }
    }

    pub fn run(&mut self, ticks: usize) {
        for _ in 0..ticks {
            self.serve();
            self.play();
        }
    }

    /// Runs `work`, and panics unless it moved the room and every client on by `ticks` full ticks,
    /// on the table's lane. Afterwards `traffic` is that of those ticks.
    #[track_caller]
    pub fn checked<T>(&mut self, ticks: usize, work: impl FnOnce(&mut Self) -> T) -> T {
        let steps = |table: &Self| table.clients.iter().map(|c| c.0.tick()).sum::<u64>();
        let (progress, steps_before) = (Progress::of(&self.room), steps(self));
        self.traffic = Traffic::default();
        let result = work(self);
        progress.assert_advanced(&self.room, ticks, self.load);
        assert_eq!(steps(self) - steps_before, (ticks * self.clients.len()) as u64);
        // Beside datagrams, the reliable lane still carries a few bytes of control messages.
        let Traffic { down, up, off_lane } = self.traffic;
        assert!(off_lane <= (down + up) / 10, "{:?} left {:?}", self.traffic, self.lane);
        result
    }

    /// The room's half of a tick.
    fn serve(&mut self) {
        let send = |Transmit { to, lane, bytes, .. }: Transmit<'_>| {
            self.traffic.down += to.len() * bytes.len();
            self.traffic.off_lane += usize::from(lane != self.lane) * to.len() * bytes.len();
            for &player in to {
                let (client, conn) = &mut self.clients[player as usize];
                client.handle(message(*conn, lane, bytes));
            }
        };
        self.inbox.hand_to(&mut self.room);
        self.inbox.poll(&mut self.room, send, |bytes| self.replay.extend_from_slice(bytes));
        self.inbox.clear();
    }

    /// The clients' half of a tick.
    fn play(&mut self) {
        let (now, tick) = (self.inbox.now, self.room.tick());
        for (player, (client, conn)) in (0..).zip(&mut self.clients) {
            if self.load == Load::Busy && tick > 0 {
                client.submit(&command(tick, player).to_le_bytes()).expect("the match is on");
            }
            loop {
                match client.poll(now) {
                    ClientOutput::Send(Transmit { lane, bytes, .. }) => {
                        self.traffic.up += bytes.len();
                        self.traffic.off_lane += usize::from(lane != self.lane) * bytes.len();
                        self.inbox.push_bytes(player, lane, bytes);
                    }
                    ClientOutput::Connect(id) => {
                        *conn = id;
                        client.handle(Message::connected(id));
                        self.inbox.push(player, Arrival::Connected);
                        if self.lane == Lane::Datagram {
                            client.handle(Message::datagram_size(id, DATAGRAM_SIZE));
                            self.inbox.push(player, Arrival::DatagramSize);
                        }
                    }
                    ClientOutput::Event(_) | ClientOutput::Close(_) => {}
                    ClientOutput::Wait(_) | ClientOutput::Finished => break,
                }
            }
        }
        self.inbox.now += INTERVAL;
    }

    /// Ends the match, and returns its replay.
    pub fn finish(mut self) -> Vec<u8> {
        self.load = Load::Idle;
        self.room.end();
        while self.room.phase() != lockstep_room::Phase::Finished {
            self.run(1);
        }
        self.replay
    }
}
