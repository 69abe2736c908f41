//! Whole matches between the last release and today's source.

mod game;
mod ledger;
mod release;

use game::{Game, Plan};
use release::Release::{self, Released, Today};
use release::SPECTATOR;

const SEEDS: u64 = 3;

/// Every incident happens in a room of each release, and the match is handed over both ways.
fn play(plan: Plan) {
    println!("{plan:?}");
    let mut game = Game::start(plan);
    game.watch(SPECTATOR);
    game.return_by_frames(0);
    game.return_by_snapshot(1);
    game.repair(2);
    game.leave(3);
    game.hand_over();

    game.turn_away(3);
    game.watch(SPECTATOR + 1);
    game.return_by_frames(1);
    game.return_by_snapshot(2);
    game.repair(1);
    game.leave(4);
    game.hand_over();

    game.turn_away(4);
    game.finish();
}

fn play_every_kind(first_room: Release, clients: [Release; 2]) {
    for (relay, datagrams) in [(false, false), (false, true), (true, false), (true, true)] {
        (0..SEEDS).for_each(|seed| play(Plan { first_room, clients, relay, datagrams, seed }));
    }
}

#[test]
fn released_clients_begin_in_todays_room() {
    play_every_kind(Today, [Released; 2]);
}

#[test]
fn released_clients_follow_a_handover_to_todays_room() {
    play_every_kind(Released, [Released; 2]);
}

#[test]
fn todays_clients_begin_in_a_released_room() {
    play_every_kind(Released, [Today; 2]);
}

#[test]
fn todays_clients_follow_a_handover_to_a_released_room() {
    play_every_kind(Today, [Today; 2]);
}

#[test]
fn mixed_clients_begin_in_todays_room() {
    play_every_kind(Today, [Released, Today]);
    play_every_kind(Today, [Today, Released]);
}

#[test]
fn mixed_clients_begin_in_a_released_room() {
    play_every_kind(Released, [Released, Today]);
    play_every_kind(Released, [Today, Released]);
}
