//! The duel in this crate: two predicting clients of a relay room, with datagrams.

use std::cell::RefCell;
use std::time::Duration;

use lockstep_room::{
    Client, ClientConfig, Frame, Prediction, Room, RoomConfig, Simulation, StateError, Ticket,
    codec,
};

use crate::game::{Paddles, Work};
use crate::input::{Change, LENGTH};
use crate::screens::Screens;
use crate::star::Star;
use crate::{Side, TICK_RATE};

/// For the players to join, and to learn their round trips.
const WARM_UP: Duration = Duration::from_secs(5);
const WIND_DOWN: Duration = Duration::from_secs(1);

/// It leaves `checksum` and `copy_from` at their defaults, so the one counts as a save, and the other as a
/// save and a load.
struct World<'a> {
    paddles: Paddles,
    work: &'a RefCell<Work>,
}

impl Simulation for World<'_> {
    type Command = i8;

    fn step(&mut self, frame: &Frame<'_, i8>) {
        self.work.borrow_mut().steps += 1;
        let mut held = self.paddles.held;
        for (issuer, direction) in frame.commands() {
            if let Some(seat) = issuer.seat() {
                held[seat.index()] = *direction;
            }
        }
        self.paddles.step(held);
    }

    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        self.work.borrow_mut().saves += 1;
        codec::encode(&self.paddles, out)
    }

    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        self.work.borrow_mut().loads += 1;
        codec::decode_into(&mut self.paddles, bytes)
    }
}

/// `rtt` is each player's, to the room. Panics unless the worlds agree.
pub fn play(changes: &[Change], rtt: Duration, checksum_interval: u32) -> Side {
    let config = RoomConfig::builder(1).seats(2).tick_rate(TICK_RATE);
    let config = config.checksum_interval(checksum_interval).build();
    let room = Room::relay(config.expect("the settings are valid"));
    let work = &RefCell::default();
    let world = || World { paddles: Paddles::default(), work };
    let clients = [0, 1].map(|player| {
        let config = ClientConfig::builder(Ticket::new([player; 16])).build();
        let mut client = Client::new(config.expect("the defaults are valid"), world());
        client.predict(world(), Prediction::default());
        client
    });
    let mut star = Star::new(room, clients, rtt);
    star.run_to(WARM_UP, |_| {});
    work.take();

    let (first_tick, mut screens) = (star.room.tick(), Screens::default());
    let mut watch = |star: &Star<World<'_>>| {
        for (viewer, client) in star.clients.iter().enumerate() {
            screens.note(viewer, &client.predicted_world().paddles, star.now - WARM_UP);
        }
    };
    for change in changes {
        star.run_to(WARM_UP + change.at, &mut watch);
        star.clients[change.player].submit(&change.direction).expect("the client plays");
    }
    star.run_to(WARM_UP + LENGTH, watch);
    let side = Side::new(work.take(), star.room.tick() - first_tick, &screens, changes);

    star.room.end();
    star.run_to(WARM_UP + LENGTH + WIND_DOWN, |_| {});
    assert!(star.clients.iter().all(Client::reached_end) && star.room.stats().desyncs == 0);
    assert_eq!(star.clients[0].world().paddles, star.clients[1].world().paddles);
    side
}
