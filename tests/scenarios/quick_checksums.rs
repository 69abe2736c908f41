//! Worlds that are checked by a quick digest at most ticks, and by the hash of their state at some.

use lockstep_room::replay::{Player, Reader};

use crate::support::*;

fn world() -> Terrain {
    Terrain::new(noise(1, 2000), 50)
}

fn desync_ticks(game: &Match<Terrain>) -> Vec<(u16, Tick)> {
    let desync = |event: &Event| match event {
        Event::Desync { seat, tick, .. } => Some((seat.0, *tick)),
        _ => None,
    };
    game.events().iter().filter_map(desync).collect()
}

#[test]
fn the_world_is_saved_only_for_the_full_checksums() {
    in_every_mode(|mode| {
        let mut game = mode.start_with(seats(2), world);
        game.run_to_tick(220);
        assert!(game.room().stats().verified_ticks > 200);
        // Those of ticks 0, 50, 100, 150 and 200.
        assert_eq!(game.client(0).world().saves.get(), 5);
    });
}

#[test]
fn what_the_quick_one_covers_is_caught_at_once_and_the_rest_at_the_next_full_one() {
    in_every_mode(|mode| {
        let mut game = mode.start_with(seats(3), world);
        let next = game.client(0).tick() + 1;
        game.corrupt(0, |world| world.total += 1);
        game.run_to_tick(110);
        game.corrupt(1, |world| world.ground[0] ^= 1);
        game.run_to_tick(220);
        game.finish();
        assert_eq!(desync_ticks(&game), [(0, next), (1, 150)]);
        assert!(game.worlds_agree());
    });
}

#[test]
fn a_donor_whose_fault_the_quick_checksum_misses_is_passed_over_even_in_a_pause() {
    relayed(|mode| {
        let mut game = mode.start_with(seats(4), world);
        game.room_mut().pause();
        game.run(secs(1));
        game.corrupt(0, |world| world.ground[0] ^= 1);
        game.restart(3);
        game.room_mut().save_game().unwrap();
        await_event!(game, secs(10), Event::GameSaved(_));
        assert_count!(game.events(), 1, Event::DonorFailed { seat: Seat(0) });
        assert_count!(game.events(), 1, Event::GameSaved(saved) if saved.state().ends_with(&world().ground));
    });
}

#[test]
fn clients_of_protocol_1_are_repaired_by_the_checksum_that_they_reported() {
    let mut game = Match::relay(seats(3).build().unwrap(), world);
    (0..3).for_each(|_| _ = game.join_with(game.next_config().max_protocol(1), Link::ms(40)));
    game.run_to_tick(10);
    game.corrupt(0, |world| world.total += 1);
    await_event!(game, secs(1), Event::Repaired { .. });
}

#[test]
fn a_replay_and_a_checkpoint_verify_with_keyframes_between_the_full_checksums() {
    in_every_mode(|mode| {
        let config = seats(2).record(true).relay_keyframes(true).keyframe_interval(ms(1100));
        let mut game = mode.start_with(config, world);
        game.run_to_tick(77);
        game.hand_over(ms(100));
        game.run_to_tick(170);
        game.finish();
        assert!(desync_ticks(&game).is_empty() && game.worlds_agree());
        let mut player = Player::new(Reader::new(game.recording()), "", world()).unwrap();
        player.play_to_end().unwrap();
        player.seek(140).unwrap();
    });
}
