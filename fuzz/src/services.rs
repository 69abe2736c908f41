//! The settings and the host's calls for what goes on beside the frames, for any real room.

use std::time::Duration;

use lockstep_room::{GameMessage, Room, RoomConfigBuilder, Seat, Sender, Simulation, Ticket};
use serde::Deserialize;

use crate::request::{Audience, Text};

/// Which services a room has: a byte of an input's options.
#[derive(Clone, Copy, Debug)]
pub struct Services(pub u8);

impl Services {
    /// A lobby with a leader, messages, pauses and results.
    pub const USUAL: Self = Self(0b0010_1111);

    fn flag(self, bit: u32) -> bool {
        self.0 >> bit & 1 == 1
    }

    pub fn lobby(self) -> bool {
        self.flag(0)
    }

    /// Whether the room takes requests.
    pub fn any(self) -> bool {
        self.0 & 0b1_1111 != 0
    }

    pub fn ends_on_result(self) -> bool {
        self.flag(3) && self.flag(7)
    }

    pub fn apply(self, config: RoomConfigBuilder) -> RoomConfigBuilder {
        let messages = self.flag(1);
        config
            .lobby(self.lobby())
            .messages(messages)
            .player_pauses(2 * u32::from(self.flag(2)))
            .results(self.flag(3))
            .wait_for_worlds(self.lobby() != self.flag(4))
            .lobby_leader(self.lobby() && self.flag(5))
            .spectators_reach_players(messages && self.flag(5))
            .screen_messages(messages && self.flag(6))
            .end_on_result(self.ends_on_result())
            .max_message_bytes(if self.flag(7) { 16 << 10 } else { 1024 })
            .message_bytes_per_second(if self.flag(7) { 1 << 20 } else { 200 })
            .max_world_wait(Duration::from_secs(1))
            .min_pause(Duration::from_millis(400))
            .max_pause(Duration::from_secs(1))
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub enum ServiceCall {
    Send(Audience, Text),
    SaveGame,
    /// Lets the latest message that the host was shown through.
    Pass,
    Setup(Text),
    Profile(u8, Text),
    Leader(Option<u8>),
    Mute(u8, bool),
    LateJoin(bool),
    /// Any ticket but the honest player's.
    Bar(u8),
}

impl ServiceCall {
    /// A call may be refused. That is no finding, so results are dropped.
    pub fn make(
        self,
        room: &mut Room<impl Simulation>,
        ticket: fn(u8) -> Ticket,
        shown: Option<&GameMessage>,
    ) {
        let seat = |choice: u8| Seat((choice % 5).into());
        match self {
            Self::Send(to, text) => _ = room.send_message(to.recipients(), text.bytes()),
            Self::SaveGame => _ = room.save_game(),
            Self::Pass => _ = shown.map(|message| room.pass_message(message.clone())),
            Self::Setup(text) => _ = room.set_setup(text.bytes()),
            Self::Profile(choice, text) => _ = room.set_profile(seat(choice), text.bytes()),
            Self::Leader(choice) => _ = room.set_leader(choice.map(seat)),
            Self::Mute(choice, muted) => room.mute(ticket(choice % 5), muted),
            Self::LateJoin(late_join) => room.set_late_join(late_join),
            Self::Bar(choice) => _ = room.bar(ticket(1 + choice % 4), "out"),
        }
        _ = (room.lobby(), room.ticket(Sender::Spectator(0)), room.spectators().count());
    }
}
