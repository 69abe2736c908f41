//! What a game can tell of its client's steps.

use lockstep_room::ClientEvent;
use lockstep_room::testkit::Link;
use test_common::{empty, seats, secs, started};

#[test]
fn step_events_show_every_tick_even_in_a_catch_up() {
    let mut game = empty(seats(1), false);
    game.join_with(game.next_config().step_events(true), Link::ms(40));
    game.run(secs(1));
    game.cut(0, secs(2));
    game.run(secs(3));
    game.finish();
    let stepped = game.client_events(0).iter().filter_map(|event| match event {
        ClientEvent::Stepped { tick } => Some(*tick),
        _ => None,
    });
    assert!(stepped.eq(1..=game.room().tick()));
}

#[test]
fn a_client_that_was_away_at_the_end_knows_that_its_world_is_not_final() {
    let mut game = started(seats(2), false, Link::ms(40));
    game.cut(1, secs(20));
    game.run(secs(1));
    game.finish();
    assert!(game.client(0).reached_end() && !game.client(1).reached_end());
}
