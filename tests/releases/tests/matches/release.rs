//! Makes the rooms, clients and replay players of either release, with the same settings.

use std::borrow::Borrow;

use cross_release::{AnyClient, AnyRoom};

use crate::ledger::Ledger;

pub const SEATS: u8 = 5;
/// The number of the first spectator's ticket. Those below are the seats'.
pub const SPECTATOR: u8 = SEATS;
const BUILD: &str = "ledger";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    Released,
    Today,
}

/// Evaluates `$body` with `api` as the release's crate, and `World` as a ledger that it can step.
macro_rules! with_api {
    ($release:expr, $body:block) => {
        match $release {
            Release::Released => {
                use released as api;
                type World = cross_release::Released<Ledger>;
                $body
            }
            Release::Today => {
                use today as api;
                type World = Ledger;
                $body
            }
        }
    };
}

impl Release {
    pub fn other(self) -> Self {
        match self {
            Self::Released => Self::Today,
            Self::Today => Self::Released,
        }
    }

    /// The protocols that a client offers, in turn, to get into a room.
    pub fn offers_to(self, room: Self) -> &'static [u8] {
        match (self, room) {
            (Self::Released, _) => &[1],
            (Self::Today, Self::Released) => &[2, 1],
            (Self::Today, Self::Today) => &[2],
        }
    }

    /// A new room, or one that carries on from a checkpoint in the given epoch.
    pub fn room(self, relay: bool, from: Option<(&[u8], u64)>) -> Box<dyn AnyRoom> {
        with_api!(self, {
            use api::{Room, RoomConfig, Ticket};

            let ticket = |number| Ticket::new([number; 16]);
            let config = RoomConfig::builder(7)
                .build_id(BUILD)
                .setup_data(*b"map")
                .tickets((0..SEATS).map(ticket))
                .spectator_tickets([SPECTATOR, SPECTATOR + 1].map(ticket))
                .diagnose(true)
                .record(true)
                .build()
                .unwrap();
            match (relay, from) {
                (false, None) => Box::new(Room::new(config, World::default()).unwrap()),
                (true, None) => Box::new(Room::relay(config)),
                (false, Some((bytes, epoch))) => {
                    Box::new(Room::restore(config, World::default(), bytes, epoch).unwrap())
                }
                (true, Some((bytes, epoch))) => {
                    Box::new(Room::restore_relay(config, bytes, epoch).unwrap())
                }
            }
        })
    }

    pub fn client(self, ticket: u8) -> Box<dyn AnyClient<Ledger>> {
        with_api!(self, {
            let config = api::ClientConfig::builder(api::Ticket::new([ticket; 16]));
            let config = config.build_id(BUILD).spectator(ticket >= SPECTATOR).build().unwrap();
            Box::new(api::Client::new(config, World::default()))
        })
    }

    /// Verifies a whole replay, and returns its last world.
    pub fn play(self, replay: &[u8]) -> Ledger {
        with_api!(self, {
            use api::replay::{Ending, Player, Reader};

            let mut player = Player::new(Reader::new(replay), BUILD, World::default()).unwrap();
            assert_eq!(player.play_to_end(), Ok(Ending::Ended));
            assert_eq!(player.verified_tick(), Some(player.tick()));
            Borrow::<Ledger>::borrow(player.world()).clone()
        })
    }
}
