//! The settings of a match, from an input's first bytes. Limits are small, so that inputs reach them.

use std::time::Duration;

use lockstep_room::{
    ClientConfig, DelayPolicy, DesyncPolicy, RoomConfig, RoomConfigBuilder, SavedGame, Simulation,
    Ticket,
};
use serde::Deserialize;

use super::world::World;
use crate::container;
use crate::services::Services;
use crate::wire::Writer;

pub const CLIENTS: usize = 5;
pub const SPECTATOR: usize = 3;
pub const BUILD: &str = "f";

/// The state that real clients bring the room to before the script starts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Opening {
    Lobby,
    Running,
    Paused,
    Download,
    Upload,
    Draining,
    Closing,
    Restored,
}

impl Opening {
    pub const ALL: [Self; 8] = {
        use Opening::*;
        [Lobby, Running, Paused, Download, Upload, Draining, Closing, Restored]
    };
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Options(pub [u8; 6]);

impl Options {
    fn field(self, bit: u32, width: u32) -> usize {
        let [a, b, c, d, e, f] = self.0;
        (u64::from_le_bytes([a, b, c, d, e, f, 0, 0]) >> bit) as usize % (1 << width)
    }

    fn flag(self, bit: u32) -> bool {
        self.field(bit, 1) == 1
    }

    pub fn opening(self) -> Opening {
        Opening::ALL[self.field(0, 3)]
    }

    pub fn relay(self) -> bool {
        self.flag(3)
    }

    pub fn with_relay(mut self, relay: bool) -> Self {
        self.0[0] = self.0[0] & !8 | u8::from(relay) << 3;
        self
    }

    pub fn services(self) -> Services {
        Services(self.0[4])
    }

    /// Whether the clients use the services during the opening.
    pub fn chatters(self) -> bool {
        self.flag(40)
    }

    /// Whether the room's world, or else its filter, rejects one command.
    pub fn picky(self) -> bool {
        self.flag(41)
    }

    /// A game at tick 5, perhaps of another build, in which seat 2 has left.
    fn saved_game(self, seats: u16, tick_rate: u32) -> SavedGame {
        let (world, mut state) = (self.world(), Vec::new());
        world.save(&mut state).unwrap();
        // The small limit on snapshots would refuse the largest ballast.
        state.truncate(9_008);
        let header = Writer::empty()
            .bytes(if self.flag(44) { b"other" } else { BUILD.as_bytes() })
            .numbers(&[0, seats.into(), tick_rate.into(), 0, 0])
            .numbers(&[5, world.checksum(&mut Vec::new()).unwrap()])
            .bytes(&[2, 3, 5, 0][..seats.into()]);
        let file = container::file(b"LSSAVEGM", &[(1, &header.0), (2, &state), (0, &[])]);
        SavedGame::read(&file).unwrap()
    }

    pub fn forges_to_clients(self) -> bool {
        self.flag(31)
    }

    /// The largest state is more than one window of chunks.
    pub fn world(self) -> World {
        World::new([0, 0, 9_000, 40_000][self.field(4, 2)], self.flag(6), self.picky())
    }

    pub fn datagram_size(self, client: usize) -> Option<usize> {
        [None, Some(1200), Some(40), (client % 2 == 1).then_some(1200)][self.field(8, 2)]
    }

    pub fn room(self) -> RoomConfig {
        let (seats, tick_rate) = (3 + self.field(10, 1) as u16, [10, 30][self.field(13, 1)]);
        let config = self.settings().seats(seats).tick_rate(tick_rate);
        let config = match self.field(42, 2) {
            3 => config.saved_game(self.saved_game(seats, tick_rate)),
            _ => config,
        };
        config.build().unwrap()
    }

    /// All but what a saved game decides.
    pub fn settings(self) -> RoomConfigBuilder {
        use DelayPolicy::*;
        use DesyncPolicy::*;
        let secs = Duration::from_secs;
        let config = RoomConfig::builder(1)
            .build_id(BUILD)
            .tickets((0..3).map(ticket))
            .spectator_tickets([ticket(SPECTATOR)])
            .spectators(2)
            .open(self.flag(11))
            .late_join(self.flag(12))
            .checksum_interval([1, 3][self.field(14, 1)])
            .diagnose(!self.flag(15))
            .desync_policy([Repair, Repair, Remove, Report][self.field(16, 2)])
            .delay_policy([Fixed(2), Plain, Steady, Plain][self.field(18, 2)])
            .per_player_delay(self.flag(20))
            .spectator_delay(secs(self.field(21, 1) as u64))
            .relay_keyframes(self.flag(21) || self.flag(22))
            .history_frames([60, 4][self.field(23, 1)])
            .history_bytes([1 << 20, 1024][self.field(24, 1)])
            .checksum_slots([30, 2][self.field(25, 1)])
            .max_snapshot_bytes([1 << 20, 10_000][self.field(26, 1)])
            .max_command_bytes([250, 60_000][self.field(27, 1)])
            .command_bytes_per_second([1_000, 100_000][self.field(27, 1)])
            .max_waiting_bytes([2_000, 100_000][self.field(27, 1)])
            .keyframe_bytes([1 << 20, 20][self.field(28, 1)])
            .max_command_depth(32)
            .max_ticks_ahead(20)
            .max_unacked_bytes(1024)
            .max_repairs(2)
            .spare_connections(0)
            .delay_check_interval(3)
            .record(true)
            .keyframe_interval(secs(1))
            .checksum_timeout(secs(1))
            .silence_timeout(secs(2))
            .load_timeout(secs(2))
            .hello_timeout(secs(1))
            .lobby_patience(secs(1))
            .closing_timeout(secs(1))
            .max_lag(secs(1))
            .limbo(secs(3));
        let config = self.services().apply(config);
        match self.picky() && self.relay() {
            true => config.command_filter(|_, bytes| if bytes == [0, 4] { Err(2) } else { Ok(()) }),
            false => config,
        }
    }

    pub fn client(self, client: usize) -> ClientConfig {
        let config = ClientConfig::builder(ticket(client))
            .build_id(BUILD)
            .spectator(client == SPECTATOR)
            .max_protocol(if self.field(45, 2) == 3 && client == 2 { 1 } else { 2 })
            .even_pace(self.flag(29))
            .connect_timeout(Duration::from_secs(1))
            .give_up_after(Duration::from_secs(4));
        let config = match self.flag(30) && client > 0 {
            true => config.max_buffered_bytes(1024).max_steps_per_poll(1),
            false => config,
        };
        config.build().unwrap()
    }
}

/// Client 0 is the honest one, and its ticket is the only one that is hard to guess.
pub fn ticket(client: usize) -> Ticket {
    match client {
        0 => Ticket::new(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c834_u128.to_le_bytes()),
        _ => Ticket::new([client as u8; 16]),
    }
}
