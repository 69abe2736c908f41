//! A relay room's tie lasts until it is settled, whoever drops meanwhile.

use lockstep_room::replay::{Player, Reader};
use lockstep_room::testkit::Link;
use lockstep_room::{Event, RoomConfigBuilder, RoomError, Seat};
use test_common::{Game, Log, desyncs, seats, secs, started};

fn count(game: &Game, is: fn(&Event) -> bool) -> usize {
    game.events().iter().filter(|event| is(event)).count()
}

/// Seat 1 is wrong, and seat 0 is right.
fn tied(config: RoomConfigBuilder) -> Game {
    let mut game = started(config, true, Link::ms(40));
    game.run(secs(1));
    game.corrupt(1, |world| world.hash ^= 1);
    game.run(secs(1));
    assert_eq!(count(&game, |event| matches!(event, Event::Undecided { .. })), 1);
    game
}

#[test]
fn a_drop_does_not_settle_a_tie_or_spoil_the_replay() {
    for (away, pick_after) in [(1, 3), (10, 1), (10, 12)] {
        let mut game = tied(seats(2).record(true));
        game.cut(0, secs(away));
        game.run(secs(pick_after));
        game.room_mut().pick(Seat(0)).unwrap();
        game.run(secs(15));
        game.finish();
        assert_eq!(
            count(&game, |e| matches!(e, Event::Undecided { .. } | Event::Decided { .. })),
            1
        );
        assert!(matches!(desyncs(&game)[..], [(1, _)]) && game.worlds_agree());

        let mut replay = Player::new(Reader::new(game.recording()), "", Log::default()).unwrap();
        replay.play_to_end().unwrap();
        assert_eq!(replay.world(), game.client(1).world());
    }
}

#[test]
fn a_tie_is_decided_when_one_side_leaves() {
    let mut game = tied(seats(2));
    game.room_mut().kick(Seat(0), "bye").unwrap();
    assert_eq!(game.room_mut().pick(Seat(0)), Err(RoomError::NoTie(Seat(0))));
    game.run(secs(1));
    assert_eq!(count(&game, |event| matches!(event, Event::Decided { .. })), 1);
}

#[test]
fn a_tie_at_the_last_tick_can_still_be_settled() {
    let mut game = started(seats(2), true, Link::ms(40));
    game.run(secs(1));
    game.corrupt(1, |world| world.hash ^= 1);
    game.room_mut().end();
    game.run(secs(2));
    game.room_mut().pick(Seat(0)).unwrap();
    game.finish();
    assert!(game.worlds_agree());
    assert_eq!(game.room_mut().pick(Seat(0)), Err(RoomError::Ended));
}

#[test]
fn a_newcomer_waits_out_a_tie_and_no_donor_is_blamed() {
    let mut game = started(seats(2).spectators(1), true, Link::ms(40));
    game.run(secs(10));
    game.corrupt(1, |world| world.hash ^= 1);
    game.run(secs(1));
    let spectator = game.watch(Link::ms(40));
    game.run(secs(5));
    game.room_mut().pick(Seat(0)).unwrap();
    game.run(secs(3));
    game.finish();
    assert_eq!(count(&game, |event| matches!(event, Event::DonorFailed { .. })), 0);
    assert!(game.client(spectator).reached_end() && game.worlds_agree());
}
