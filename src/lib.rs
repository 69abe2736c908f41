//! Deterministic lockstep for game servers and clients, as state machines with no sockets and no
//! clocks.
//!
//! At a fixed rate a [`Room`] seals its players' commands into a frame and sends it to all. Each
//! [`Client`] steps its own copy of your [`Simulation`] with the same frames, and reports a
//! checksum. The room adapts the input delay, repairs a world that diverges, and brings dropped
//! players back. It never waits for a slow player.
//!
//! # The driving loop
//!
//! Both ends are driven alike. Tell them what the transport did with `handle`. Then `poll`, and
//! carry out each duty, until they say to wait. Here the transport is a function call.
//!
//! ```
//! use lockstep_room::{
//!     Client, ClientConfig, ClientOutput, Message, Output, Room, RoomConfig, Ticket,
//! };
//! use std::time::Duration;
//! # use lockstep_room::{Frame, Simulation, StateError, codec};
//! # #[derive(Default, serde::Serialize, serde::Deserialize)]
//! # struct Total(u64);
//! # impl Simulation for Total {
//! #     type Command = u8;
//! #     fn step(&mut self, frame: &Frame<'_, u8>) {
//! #         self.0 += frame.commands().iter().map(|c| u64::from(c.1)).sum::<u64>();
//! #     }
//! #     fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> { codec::encode(self, out) }
//! #     fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> { codec::decode_into(self, bytes) }
//! # }
//!
//! // `Total` is the world of the `Simulation` example: it adds up its commands.
//! let mut room = Room::new(RoomConfig::builder(1).seats(1).build()?, Total::default())?;
//! let config = ClientConfig::builder(Ticket::new([7; 16])).build()?;
//! let mut client = Client::new(config, Total::default());
//! client.submit(&5)?;
//!
//! for now in (0..500).map(Duration::from_millis) {
//!     loop {
//!         match client.poll(now) {
//!             ClientOutput::Connect(conn) => {
//!                 room.handle(Message::connected(conn))?;
//!                 client.handle(Message::connected(conn));
//!             }
//!             ClientOutput::Send(send) => room.handle(Message::received(send.to[0], send.bytes))?,
//!             ClientOutput::Close(conn) => room.handle(Message::disconnected(conn))?,
//!             ClientOutput::Event(event) => println!("client: {event}"),
//!             ClientOutput::Wait(_) | ClientOutput::Finished => break,
//!         }
//!     }
//!     loop {
//!         match room.poll(now) {
//!             Output::Send(send) => {
//!                 for &conn in send.to {
//!                     client.handle(Message::received(conn, send.bytes));
//!                 }
//!             }
//!             Output::Close(conn) => client.handle(Message::disconnected(conn)),
//!             Output::Record(_bytes) => {}
//!             Output::Event(event) => println!("room: {event}"),
//!             Output::Wait(_) | Output::Finished => break,
//!         }
//!     }
//! }
//! assert_eq!(client.world().0, 5);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! - Time enters only through `poll`. A real loop sleeps until [`Wait::deadline`] or the next
//!   message.
//! - Any order of calls is valid, and the same calls give the same bytes on any platform.
//! - What a peer does wrong is an [`Event`]. An `Err` from `handle` is the host's own mistake, so
//!   `?` never lets one peer end the match.
//! - Each end has its own [`ConnId`]s. With one client, the room can borrow the client's, as here.
//!
//! # Where to look
//!
//! | To | See |
//! | --- | --- |
//! | Plug in a game | [`Simulation`], [`codec`] |
//! | Set up a match | [`RoomConfigBuilder`], [`ClientConfigBuilder`] |
//! | Run a server with no world | [`Room::relay`] |
//! | Play alone, or host from the game | [`Local`] |
//! | Show one's own commands at once | [`Client::predict`], [`Effects`] |
//! | Gather players, and let them talk | [`Lobby`], [`Client::send_message`] |
//! | Learn who has won | [`Outcome`] |
//! | Save a game, and continue it | [`SavedGame`] |
//! | Find the field that diverged | [`Event::Diagnosis`], [`diff`] |
//! | Move a match to another process | [`Room::hand_over`], [`Room::restore`] |
//! | Play a recording | [`replay`] |
//! | Build a server of your own | [`parts`] |
//!
//! # Features
//!
//! - `std` (default): faster checksums, [`Room::prefetch`], and replays from files. Without it the crate needs only
//!   `alloc`.
//! - `serialize`: `serde::Serialize` for events, stats and what they hold, for logs and dashboards.
//! - `testkit`: the `testkit` module, with determinism checks and whole matches on a virtual
//!   network.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

mod allowance;
mod client;
pub mod codec;
mod config_error;
pub mod diff;
mod effects;
mod format;
mod ids;
mod io;
mod lobby;
mod local;
mod message;
pub mod parts;
mod prefetch;
mod queue;
mod reason;
pub mod replay;
mod request;
mod room;
mod runner;
mod saved;
mod setup;
mod simulation;
mod size_watch;
mod state_error;
#[cfg(test)]
mod testing;
#[cfg(feature = "testkit")]
pub mod testkit;
mod time;
mod transport;
mod workload;

pub use client::{
    Client, ClientConfig, ClientConfigBuilder, ClientEvent, ClientOutput, ClientStats,
    ClientStatus, CommandId, Fate, Prediction,
};
pub use config_error::ConfigError;
pub use effects::{Effect, Effects};
pub use format::messages::refusal;
pub use ids::{ConnId, Issuer, ParseTicketError, Seat, SeatState, Tick, Ticket};
pub use io::{Lane, Message, Transmit, Wait};
pub use lobby::{Lobby, Member, Stage};
pub use local::{Local, LocalOutput};
pub use message::{GameMessage, Recipients, Sender};
pub use parts::{DelayPolicy, Resync};
pub use reason::{CommandError, Fault, Reason};
pub use request::{RequestError, RequestId};
pub use room::{
    DesyncPolicy, Event, LagPolicy, NoWorld, Outcome, Output, Phase, PlayerStats, RestoreError,
    Room, RoomConfig, RoomConfigBuilder, RoomError, RoomStats,
};
pub use saved::{SavedGame, SavedGameError};
pub use simulation::{Frame, SeatChange, Setup, Simulation, StateError};

/// Compiles and runs the Rust blocks of the manual.
#[cfg(all(doctest, feature = "testkit"))]
mod manual {
    macro_rules! pages {
        ($($name:ident: $path:literal,)+) => {$(
            #[doc = include_str!($path)]
            mod $name {}
        )+};
    }

    pages! {
        readme: "../README.md",
        architecture: "../docs/architecture.md",
        config: "../docs/config.md",
        desyncs: "../docs/desyncs.md",
        determinism: "../docs/determinism.md",
        driving: "../docs/driving.md",
        fleet: "../docs/fleet.md",
        formats: "../docs/formats.md",
        large_worlds: "../docs/large-worlds.md",
        lobby: "../docs/lobby.md",
        messages: "../docs/messages.md",
        performance: "../docs/performance.md",
        prediction: "../docs/prediction.md",
        reconnects: "../docs/reconnects.md",
        replays: "../docs/replays.md",
        saved_games: "../docs/saved-games.md",
        slow_machines: "../docs/slow-machines.md",
        transports: "../docs/transports.md",
    }
}
