//! Every setting, and what it means.

use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::panic::RefUnwindSafe;
use core::time::Duration;

use super::{CommandFilter, DesyncPolicy, LagPolicy};
use crate::ids::{Seat, Ticket};
use crate::parts::DelayPolicy;
use crate::saved::SavedGame;

/// Declares the builder with one optional field, and one method that sets it, for each setting.
macro_rules! settings {
    ($($(#[$doc:meta])+ $name:ident: $type:ty,)+) => {
        /// Collects the settings of a [`RoomConfig`](crate::RoomConfig).
        ///
        /// Defaults in ticks are for 30 Hz. At another rate they cover the same time.
        #[derive(Clone, Debug)]
        #[must_use = "settings do nothing until they are built"]
        pub struct RoomConfigBuilder {
            pub(super) match_id: u64,
            pub(super) build_id: String,
            pub(super) setup_data: Vec<u8>,
            pub(super) tickets: Option<Vec<Ticket>>,
            pub(super) spectator_tickets: Option<Vec<Ticket>>,
            pub(super) saved_game: Option<SavedGame>,
            pub(super) command_filter: Option<CommandFilter>,
            $(pub(super) $name: Option<$type>,)+
        }

        impl RoomConfigBuilder {
            pub(super) fn new(match_id: u64) -> Self {
                Self {
                    match_id,
                    build_id: String::new(),
                    setup_data: Vec::new(),
                    tickets: None,
                    spectator_tickets: None,
                    saved_game: None,
                    command_filter: None,
                    $($name: None,)+
                }
            }

            $(
                $(#[$doc])+
                pub fn $name(mut self, $name: $type) -> Self {
                    self.$name = Some($name);
                    self
                }
            )+
        }
    };
}

impl RoomConfigBuilder {
    /// The game's own version, up to 128 bytes. Clients, replays and checkpoints must have the
    /// same. Change it whenever the simulation changes. Default empty.
    pub fn build_id(mut self, build_id: impl Into<String>) -> Self {
        self.build_id = build_id.into();
        self
    }

    /// Bytes for [`Setup::data`](crate::Setup::data), up to 1 MiB. Default empty.
    pub fn setup_data(mut self, data: impl Into<Vec<u8>>) -> Self {
        self.setup_data = data.into();
        self
    }

    /// Reserves the seats, in order, for these tickets, and closes the room to others, even if
    /// there are none. Further seats are filled by [`Room::invite`](crate::Room::invite).
    pub fn tickets(mut self, tickets: impl IntoIterator<Item = Ticket>) -> Self {
        self.tickets = Some(tickets.into_iter().collect());
        self
    }

    /// The tickets that may watch. It closes the spectator places to others.
    pub fn spectator_tickets(mut self, tickets: impl IntoIterator<Item = Ticket>) -> Self {
        self.spectator_tickets = Some(tickets.into_iter().collect());
        self
    }

    /// Continues a saved game, from its tick. It decides the seats, the tick rate, the seed and the setup
    /// data, so leave those unset. Whoever takes a seat plays on with what that seat had.
    ///
    /// If another build of the game saved it, every world takes whatever its
    /// [`load`](crate::Simulation::load) makes of the state, and their checksums are compared as usual.
    pub fn saved_game(mut self, saved: SavedGame) -> Self {
        self.saved_game = Some(saved);
        self
    }

    /// Asks `filter` about the bytes of each player's command, just before it is sealed, as
    /// [`Simulation::check_command`](crate::Simulation::check_command) asks the world. It works in a
    /// relay room too. Default: none.
    pub fn command_filter(
        mut self,
        filter: impl Fn(Seat, &[u8]) -> Result<(), u16> + Send + Sync + RefUnwindSafe + 'static,
    ) -> Self {
        self.command_filter = Some(CommandFilter(Arc::new(filter)));
        self
    }
}

settings! {
    /// From 1 to 1,000. Default: one for each of the [`tickets`](Self::tickets), or 2 without.
    seats: u16,
    /// Ticks per second, from 1 to 1,000. Default 30.
    tick_rate: u32,
    /// The worlds' seed. Default: the match id.
    seed: u64,
    /// Whether an unknown ticket may take a free seat or spectator place. Default: only if no
    /// [`tickets`](Self::tickets) are given; for watching, no
    /// [`spectator_tickets`](Self::spectator_tickets) either.
    open: bool,
    /// Whether the match starts by itself once every seat is filled and, in a [`lobby`](Self::lobby),
    /// every player is ready. Default true.
    auto_start: bool,
    /// Whether a newcomer may take a free seat after the start. Such a match also runs on when
    /// everyone has left. Default false.
    late_join: bool,
    /// How many may watch at once, up to 100,000. Default: one for each of the
    /// [`spectator_tickets`](Self::spectator_tickets).
    spectators: usize,
    /// How far behind the match spectators are held, in game time, up to 30 minutes. The frames
    /// of this and two keyframe intervals must fit in [`history_bytes`](Self::history_bytes), whose
    /// default allows for them, or a spectator who comes late is closed. Default zero.
    spectator_delay: Duration,
    /// The oldest protocol that a client may speak. With 2, clients of release 0.1 are refused, and
    /// so every spectator's world is checked. Default 1, or 2 where those could not play: with a
    /// [`lobby`](Self::lobby), and with a saved game that has profiles or is from another build.
    min_protocol: u32,
    /// What happens when a player's machine can't keep up. Default [`LagPolicy::CatchUp`].
    lag_policy: LagPolicy,

    /// Lets players choose profiles and get ready before the start. No world is built until then, so
    /// the setup can still change. Default false.
    lobby: bool,
    /// Makes the first player to come the lobby's leader, who may change the setup and start the match
    /// with seats empty. When that player is gone, another takes over. Default false.
    lobby_leader: bool,
    /// Holds the first tick until every player's world is built, and its checksum agrees. Default:
    /// only with a [`lobby`](Self::lobby) or a [`saved_game`](Self::saved_game).
    wait_for_worlds: bool,
    /// How long the first tick waits for the worlds, before the match starts without those that are
    /// missing. Default 90 s.
    max_world_wait: Duration,
    /// How many times each seat may pause the match. Default 0.
    player_pauses: u32,
    /// For how long only the player who paused can resume. Default 10 s.
    min_pause: Duration,
    /// When a player's pause ends by itself. Default 2 minutes.
    max_pause: Duration,
    /// Takes each player's result, for [`Event::Outcome`](crate::Event::Outcome). Default: only with
    /// [`end_on_result`](Self::end_on_result).
    results: bool,
    /// Ends the match when the outcome is known. Default false.
    end_on_result: bool,

    /// Passes the game's own [messages](crate::GameMessage), such as chat. Default false.
    messages: bool,
    /// The largest message, up to 16 KiB. Default 1 KiB.
    max_message_bytes: usize,
    /// Each sender's budget, counting 64 more bytes for each message and 2 for each seat that it lists.
    /// A sender may be two seconds ahead of it. All spectators together get four times as much.
    /// Default 2 KiB/s.
    message_bytes_per_second: usize,
    /// Gives every message to the host, and lets none through until
    /// [`Room::pass_message`](crate::Room::pass_message). Default false.
    screen_messages: bool,
    /// Whether a spectator may send messages to players. Default false.
    spectators_reach_players: bool,

    /// How the input delay follows the round-trip time. Default [`DelayPolicy::Steady`].
    delay_policy: DelayPolicy,
    /// Gives each player an input delay of its own, so that a distant one costs the others
    /// nothing. Default false: all share that of the slowest.
    per_player_delay: bool,
    /// The smallest input delay. Default 2 ticks.
    min_delay: u32,
    /// The largest input delay. Default 15 ticks.
    max_delay: u32,
    /// The input delay before anything is measured. Default 3 ticks.
    start_delay: u32,
    /// Ticks between checks of the input delay. Default 20.
    delay_check_interval: u32,

    /// Ticks between checksums. Default 1, at any rate.
    checksum_interval: u32,
    /// How many checked ticks are kept for late reports. Default 100.
    checksum_slots: u32,
    /// How long a checksum may take to arrive. Default 2 s.
    checksum_timeout: Duration,
    /// What happens to a diverged player. Default [`DesyncPolicy::Repair`].
    desync_policy: DesyncPolicy,
    /// Fetches the diverged state and the right one before the policy acts, for
    /// [`Event::Diagnosis`](crate::Event::Diagnosis). Default false.
    diagnose: bool,
    /// How many repairs a player gets within [`repair_span`](Self::repair_span). The next desync
    /// removes it. Default 3.
    max_repairs: u32,
    /// See [`max_repairs`](Self::max_repairs). Default 60 s.
    repair_span: Duration,

    /// How long a dropped player's seat is held. Default 30 s.
    limbo: Duration,
    /// How long a peer may be silent, or a snapshot stand still, before it counts as dropped. At
    /// least 1 s. Default 10 s.
    silence_timeout: Duration,
    /// How long a peer may be silent while its world is starting, loading a snapshot or saving one.
    /// Default 2 minutes.
    load_timeout: Duration,
    /// Ends the match when no player has been connected for this long, even in a lobby or a pause.
    /// Default: never.
    abandon_after: Duration,
    /// How long a new connection has to say hello. Default 10 s.
    hello_timeout: Duration,
    /// How many connections may wait to say hello, beyond one for each seat and spectator place.
    /// Past it the oldest is closed. Default 64.
    spare_connections: usize,
    /// How long after the first poll [`Event::StillWaiting`](crate::Event::StillWaiting) names
    /// those who are missing. Default 30 s.
    lobby_patience: Duration,
    /// How long the room waits for the last checksums when the match ends. A player who is
    /// still downloading a snapshot then gets `load_timeout` more, alone. Default 5 s.
    closing_timeout: Duration,
    /// How far behind its clock the room may fall and still seal every tick. Past it, it skips
    /// the lost time. Default 5 s.
    max_lag: Duration,

    /// How many frames are kept. Default 200.
    history_frames: u32,
    /// How many bytes of frames are kept, at most. Default: 8 MiB or, if that is more, what the frames
    /// that must be kept would take with every command budget used up, to at most 1 GiB.
    history_bytes: usize,
    /// How far behind a returning player may be and still get frames, not a snapshot. Default
    /// 100 ticks.
    resync_frames: u32,
    /// The largest saved world, up to 1 GiB. Default 64 MiB.
    max_snapshot_bytes: usize,
    /// The slowest that a snapshot may travel, in bytes per second. Default 4 KiB/s.
    min_transfer_rate: u32,
    /// How many bytes of frames one connection may leave unacknowledged before the room stops
    /// sending more. Default: 256 KiB or, if that is more, three quarters of a second of every
    /// player's command budget.
    max_unacked_bytes: usize,
    /// How many bytes of snapshots the room holds for downloads, and at most as many again for
    /// diagnoses. Past it, peers share an older snapshot or wait their turn. Spectators may take half.
    /// Default 256 MiB.
    transfer_bytes: usize,
    /// Whether snapshots travel compressed, and a large one only as what differs from the world that its receiver
    /// has. Peers of release 0.1 get them whole in any case. Default true.
    pack_snapshots: bool,
    /// Whether checkpoints, and the saved worlds in the replay, are compressed. Release 0.1 can't read such files.
    /// Default false.
    compress_files: bool,

    /// The largest encoded command, up to 16 MiB. Default 16 KiB.
    max_command_bytes: usize,
    /// How deep a command may nest, up to 256. Default 64.
    max_command_depth: u32,
    /// Each player's budget per second of game time, counting 4 more bytes for each command. What
    /// is over it waits for later ticks. Default 32 KiB/s.
    command_bytes_per_second: usize,
    /// How many bytes of commands each player may have waiting. Default 256 KiB.
    max_waiting_bytes: usize,
    /// How far ahead a command may be aimed. Default 256 ticks.
    max_ticks_ahead: u32,

    /// Whether the room gives out a replay, as [`Output::Record`](crate::Output::Record).
    /// Default false.
    record: bool,
    /// Game time between the saved worlds that replays seek by and delayed spectators start from.
    /// Default 30 s.
    keyframe_interval: Duration,
    /// How many bytes of saved worlds are kept for delayed spectators. Default 256 MiB.
    keyframe_bytes: usize,
    /// Makes a relay room fetch a player's world at every keyframe interval, so that its
    /// checkpoints can survive a crash and its replay can seek. Default: only if spectators are delayed.
    relay_keyframes: bool,
}
