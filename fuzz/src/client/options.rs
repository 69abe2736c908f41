//! The settings of the client and its scripted room, from an input's first bytes.

use std::time::Duration;

use lockstep_room::{ClientConfig, Ticket};

use crate::toy::BALLAST;

pub const MATCH_ID: u64 = 1;
pub const BUILD: &str = "f";
pub const TICKET: [u8; 16] = [7; 16];
pub const TICK_RATE: u64 = 5;
pub const TICK: Duration = Duration::from_millis(200);
pub const TIMEOUT: Duration = Duration::from_secs(1);
pub const MAX_BUFFERED: usize = 1024;
pub const DATAGRAM_SIZE: usize = 100;
/// In frames, the client's seat is 1 and the other player's is 2.
pub const OWN: u8 = 1;
pub const OTHER: u8 = 2;

#[derive(Clone, Copy, Debug)]
pub struct Options(u16);

impl Options {
    pub const BYTES: usize = 2;

    pub fn new(bytes: [u8; Self::BYTES]) -> Self {
        Self(u16::from_le_bytes(bytes))
    }

    fn flag(self, bit: u32) -> bool {
        self.0 >> bit & 1 == 1
    }

    pub fn datagrams(self) -> bool {
        self.flag(0)
    }

    /// The room speaks only protocol 1.
    pub fn old_room(self) -> bool {
        self.flag(1)
    }

    pub fn ballast(self) -> usize {
        if self.flag(2) { BALLAST } else { 0 }
    }

    pub fn spectator(self) -> bool {
        self.flag(3)
    }

    pub fn checksum_interval(self) -> u64 {
        1 + u64::from(self.flag(4))
    }

    /// The commands that the seat gave before this client was started. The last still waits.
    pub fn earlier_commands(self) -> u64 {
        if self.flag(5) && !self.spectator() { 3 } else { 0 }
    }

    /// Whether the client is in before the script starts.
    pub fn welcomed(self) -> bool {
        !self.flag(6)
    }

    /// The room takes requests, and sends messages and its lobby.
    pub fn services(self) -> bool {
        (self.flag(10) || self.flag(11)) && !self.old_room()
    }

    /// The match has a lobby, which is open when the script starts.
    pub fn lobby(self) -> bool {
        self.flag(11) && self.services()
    }

    /// The game follows its commands to their fates.
    pub fn tracks(self) -> bool {
        self.flag(12)
    }

    pub fn predicts(self) -> bool {
        self.flag(13)
    }

    pub fn features(self) -> bool {
        !self.flag(15)
    }

    pub fn config(self) -> ClientConfig {
        let config = ClientConfig::builder(Ticket::new(TICKET))
            .build_id(BUILD)
            .spectator(self.spectator())
            .even_pace(self.flag(7))
            .step_events(self.flag(8))
            .max_steps_per_poll(if self.flag(9) { 1 } else { 8 })
            .max_buffered_bytes(MAX_BUFFERED)
            .connect_timeout(TIMEOUT)
            .give_up_after(2 * TIMEOUT);
        config.build().unwrap()
    }
}
