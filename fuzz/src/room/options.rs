//! The room's settings, from an input's first bytes. Ticks are long and limits small, so that a few
//! steps reach every timeout.

use std::time::Duration;

use lockstep_room::{DelayPolicy, DesyncPolicy, RoomConfig, Ticket};

use crate::services::Services;
use crate::toy::{BALLAST, MAX_COMMAND, MAX_DEPTH, MAX_SNAPSHOT, MAX_WAITING};

pub const MATCH_ID: u64 = 1;
pub const BUILD: &str = "f";
pub const SEATS: usize = 3;
pub const TICK: Duration = Duration::from_millis(200);
pub const TIMEOUT: Duration = Duration::from_secs(1);
pub const BYTES_PER_TICK: usize = 20;
pub const TICKS_AHEAD: u64 = 8;
pub const DATAGRAM_SIZE: usize = 100;
/// The connections that may wait to say hello: one for each place.
pub const STRANGERS: usize = SEATS + 1;
/// The tickets below are those of the seats, and those above are unknown.
pub const SPECTATOR: u8 = SEATS as u8;

#[derive(Clone, Copy, Debug)]
pub struct Options(u64);

impl Options {
    pub const BYTES: usize = 5;

    pub fn new([a, b, c, d, e]: [u8; Self::BYTES]) -> Self {
        Self(u64::from_le_bytes([a, b, c, d, e, 0, 0, 0]))
    }

    fn field(self, bit: u32, width: u32) -> usize {
        (self.0 >> bit) as usize % (1 << width)
    }

    fn flag(self, bit: u32) -> bool {
        self.field(bit, 1) == 1
    }

    pub fn relay(self) -> bool {
        self.flag(0)
    }

    /// How many puppets are in before the script starts.
    pub fn present(self) -> usize {
        [2, 3, 1, 4][self.field(1, 2)]
    }

    pub fn started(self) -> bool {
        !self.flag(3)
    }

    /// Whether the puppets that are in from the start have a datagram lane.
    pub fn datagrams(self) -> bool {
        self.flag(4)
    }

    /// The protocol that they offer.
    pub fn version(self) -> u64 {
        1 + u64::from(self.flag(5) || self.services().any())
    }

    /// Large states are slow, so they take four bits to choose.
    pub fn ballast(self) -> usize {
        if self.flag(6) && self.field(21, 3) == 7 { BALLAST } else { 0 }
    }

    pub fn open(self) -> bool {
        self.flag(7)
    }

    pub fn checksum_interval(self) -> u64 {
        1 + self.field(8, 1) as u64
    }

    /// In ticks.
    pub fn spectator_delay(self) -> u64 {
        2 * self.field(9, 1) as u64
    }

    pub fn services(self) -> Services {
        Services(self.field(24, 8) as u8)
    }

    /// Whether a filter rejects the largest commands.
    pub fn filters(self) -> bool {
        self.flag(32)
    }

    pub fn config(self) -> RoomConfig {
        use DelayPolicy::*;
        use DesyncPolicy::*;
        let config = RoomConfig::builder(MATCH_ID)
            .build_id(BUILD)
            .tickets((0..SPECTATOR).map(ticket))
            .spectator_tickets([ticket(SPECTATOR)])
            .open(self.open())
            .checksum_interval(self.checksum_interval() as u32)
            .spectator_delay(TICK * self.spectator_delay() as u32)
            .late_join(self.flag(10))
            .diagnose(self.flag(11))
            .desync_policy([Repair, Repair, Remove, Report][self.field(12, 2)])
            .delay_policy([Fixed(2), Plain, Steady, Fixed(1)][self.field(14, 2)])
            .per_player_delay(self.flag(16))
            .relay_keyframes(self.flag(9) || self.flag(17))
            .history_frames([12, 4][self.field(18, 1)])
            .checksum_slots([8, 2][self.field(19, 1)])
            .record(self.flag(20))
            .tick_rate(5)
            .max_delay(5)
            .max_command_bytes(MAX_COMMAND)
            .max_command_depth(MAX_DEPTH)
            .max_waiting_bytes(MAX_WAITING)
            .command_bytes_per_second(5 * BYTES_PER_TICK)
            .max_snapshot_bytes(MAX_SNAPSHOT)
            .max_ticks_ahead(TICKS_AHEAD as u32)
            .max_unacked_bytes(1024)
            .max_repairs(1)
            .spare_connections(0)
            .delay_check_interval(2)
            .keyframe_interval(TIMEOUT)
            .checksum_timeout(TIMEOUT / 2)
            .silence_timeout(TIMEOUT)
            .load_timeout(TIMEOUT)
            .hello_timeout(TIMEOUT)
            .lobby_patience(TIMEOUT)
            .closing_timeout(TIMEOUT)
            .max_lag(TIMEOUT)
            .limbo(TIMEOUT);
        let config = match self.filters() {
            true => {
                config.command_filter(|_, it| if it.len() == MAX_COMMAND { Err(1) } else { Ok(()) })
            }
            false => config,
        };
        self.services().apply(config).build().unwrap()
    }
}

/// Ticket 0 is the honest player's, and the only one that is hard to guess.
pub fn ticket_bytes(number: u8) -> [u8; 16] {
    match number {
        0 => 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c834_u128.to_le_bytes(),
        _ => [number; 16],
    }
}

pub fn ticket(number: u8) -> Ticket {
    Ticket::new(ticket_bytes(number))
}
