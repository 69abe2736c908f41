//! The game's rules, and its bot.

use lockstep_room::testkit::Determinism;
use lockstep_room::{Frame, Issuer, Seat, SeatChange, Setup, Simulation, diff};
use proptest::prelude::*;
use skirmish::bot::Bot;
use skirmish::game::{Order, Point, World};

/// A world at tick 1, with every seat taken.
fn started(seats: u16) -> World {
    let mut world = World::default();
    world.start(&Setup::new(1, seats)).unwrap();
    let joins: Vec<_> = (0..seats).map(|seat| (Seat(seat), SeatChange::Joined)).collect();
    world.step(&Frame::new(1, &joins, &[]));
    world
}

#[test]
fn the_game_is_deterministic_under_any_orders() {
    let ids = prop::collection::vec(prop_oneof![9 => 0..60u32, 1 => any::<u32>()], 0..40);
    // Most go to the middle, so that the armies meet.
    let place = || prop_oneof![9 => 30_000..34_000u16, 1 => any::<u16>()];
    let order = |(units, x, y)| Order { units, to: Point { x, y } };
    Determinism::new(World::default, (ids, place(), place()).prop_map(order))
        .seats(4)
        .ticks(320)
        .proptest_config(ProptestConfig::with_cases(8))
        .check();
}

#[test]
fn an_order_moves_only_its_issuers_units() {
    let (mut ordered, mut idle) = (started(2), started(2));
    let order = Order { units: (0..5000).collect(), to: Point { x: u16::MAX, y: 0 } };
    let issuers = [0, 999].map(|seat| (Issuer::Player(Seat(seat)), order.clone()));
    ordered.step(&Frame::new(2, &[], &issuers));
    idle.step(&Frame::new(2, &[], &[]));
    for (unit, twin) in ordered.units.iter().zip(&idle.units) {
        assert_eq!(unit.goal != twin.goal, unit.owner == Seat(0), "{unit:?}");
    }
}

#[test]
fn a_planted_bug_changes_one_field_once() {
    let (mut right, mut wrong) = (started(2), started(2));
    wrong.plant_bug();
    for tick in 2..5 {
        right.step(&Frame::new(tick, &[], &[]));
        wrong.step(&Frame::new(tick, &[], &[]));
        assert_eq!(diff::values(&right, &wrong).to_string(), "units[19].hp: 100 != 101");
    }
}

#[test]
fn every_bot_still_fights_and_scores_in_the_fifth_minute() {
    let mut world = started(4);
    let mut bots = [0, 1, 2, 3].map(|seat| (Seat(seat), Bot::new(seat.into())));
    let mut minute_ago = Vec::new();
    for tick in 2..=5 * 1800 {
        let think = |(seat, bot): &mut (Seat, Bot)| {
            Some((Issuer::Player(*seat), bot.think(&world, *seat, tick)?))
        };
        let orders: Vec<_> = bots.iter_mut().filter_map(think).collect();
        world.step(&Frame::new(tick, &[], &orders));
        if tick == 4 * 1800 {
            minute_ago = world.armies.clone();
        }
    }
    for (now, then) in world.armies.iter().zip(minute_ago) {
        assert!(now.damage > then.damage && now.score > then.score, "{then:?} to {now:?}");
    }
}
