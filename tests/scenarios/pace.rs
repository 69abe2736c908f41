//! Pause and game speed.

use std::time::Duration;

use crate::support::*;

/// How many ticks the room seals in this time, and how many client 0 steps.
fn ticks_in(game: &mut Game, time: Duration) -> (u64, u64) {
    let before = (game.room().tick(), game.client(0).tick());
    game.run(time);
    (game.room().tick() - before.0, game.client(0).tick() - before.1)
}

#[test]
fn a_pause_stops_every_world_at_one_tick_and_drops_nobody() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(2));
        game.room_mut().pause();
        play(&mut game, 0..20);
        game.run(secs(300));
        assert_eq!([game.room().tick(), game.client(0).tick(), game.client(1).tick()], [30; 3]);
        assert_eq!(game.client(0).status(), ClientStatus::Paused);
        game.room_mut().resume();
        finish_having_run(&mut game, 0..20);
        assert_count!(game.events(), 0, Event::Disconnected { .. } | Event::ChecksumTimeout { .. });
        assert_count!(game.client_events(0), 2, ClientEvent::PaceChanged { .. });
    });
}

#[test]
fn no_burst_follows_a_pause() {
    in_every_mode(|mode| {
        for pause in [ms(10), secs(3), secs(60)] {
            let mut game = mode.start(seats(2));
            game.room_mut().pause();
            game.run(pause);
            game.room_mut().resume();
            assert_eq!(ticks_in(&mut game, ms(110)).0, 3, "after {pause:?}");
            game.run(secs(10));
            assert_count!(game.events(), 0, Event::Stalled { .. } | Event::DelayAnnounced { .. });
        }
    });
}

#[test]
fn players_return_by_frames_and_by_snapshot_while_paused() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(4));
        game.cut(1, secs(8));
        game.run(secs(5));
        game.cut(2, secs(2));
        game.run(secs(1));
        game.room_mut().pause();
        game.restart(3);
        game.run(secs(6));
        assert_count!(game.events(), 3, Event::Reconnected { .. });
        for client in (0..4).map(|client| game.client(client)) {
            assert_eq!(
                (client.tick(), client.status()),
                (game.room().tick(), ClientStatus::Paused)
            );
        }
        finish_in_sync(&mut game);
    });
}

#[test]
fn a_paused_match_can_end_and_its_waiting_commands_run() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(2));
        game.room_mut().pause();
        play(&mut game, 0..5);
        finish_having_run(&mut game, 0..5);
    });
}

#[test]
fn room_and_clients_follow_each_speed_with_no_burst() {
    in_every_mode(|mode| {
        let mut game = started(seats(2), mode.relay, mode.clean_link(40));
        for speed in [200, 10, 1600, 50, 100] {
            game.room_mut().set_speed(speed).unwrap();
            let per_second = u64::from(speed) * 30 / 100;
            assert!(ticks_in(&mut game, secs(1)).0.abs_diff(per_second) <= 1, "{speed}%");
            let (sealed, stepped) = ticks_in(&mut game, secs(5));
            assert!(
                sealed == 5 * per_second && stepped.abs_diff(sealed) <= 1,
                "{speed}%: {sealed}, {stepped}"
            );
        }
        finish_in_sync(&mut game);
        assert_count!(game.events(), 0, Event::Disconnected { .. } | Event::ChecksumTimeout { .. });
    });
}

#[test]
fn the_input_delay_covers_the_round_trip_at_another_speed() {
    in_every_mode(|mode| {
        let mut game = started(seats(2), mode.relay, mode.clean_link(110));
        game.room_mut().set_speed(200).unwrap();
        game.run(secs(10));
        assert_eq!(game.client(0).stats().delay, 8);
    });
}

#[test]
fn the_slowest_pace_drops_nobody() {
    in_every_mode(|mode| {
        let mut game = started(seats(2).tick_rate(1), mode.relay, mode.link(40));
        game.room_mut().set_speed(10).unwrap();
        game.run(secs(200));
        assert_eq!(game.room().tick(), 21);
        assert_count!(game.events(), 0, Event::Disconnected { .. } | Event::ChecksumTimeout { .. });
        finish_in_sync(&mut game);
    });
}

#[test]
fn a_held_seat_does_not_expire_in_a_pause() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(2));
        game.cut(1, secs(600));
        game.run(secs(20));
        game.room_mut().pause();
        game.run(secs(100));
        game.room_mut().resume();
        game.run(ms(9900));
        assert_eq!(state(&game, 1), SeatState::Disconnected);
        game.run(ms(200));
        assert_eq!(state(&game, 1), SeatState::Left);
    });
}

#[test]
fn a_speed_that_changes_between_every_two_ticks_still_gives_ticks() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(2));
        for step in 0..1000 {
            game.room_mut().set_speed(99 + step % 3).unwrap();
            game.run(ms(10));
        }
        let ticks = [game.room().tick(), game.client(0).tick()];
        assert!(ticks.iter().all(|tick| tick.abs_diff(330) <= 6), "{ticks:?}");
        finish_in_sync(&mut game);
    });
}

#[test]
fn a_late_join_and_a_repair_work_in_a_pause() {
    in_every_mode(|mode| {
        let mut game = mode.empty(seats(4).late_join(true));
        _ = [(); 3].map(|()| game.join(mode.link(40)));
        game.room_mut().start();
        game.run_to_tick(200);
        game.corrupt(2, |world| world.hash ^= 1);
        game.room_mut().pause();
        let late = game.join(mode.link(40));
        game.run(secs(3));
        assert_count!(game.events(), 1, Event::Repaired { seat: Seat(2) });
        assert_eq!(game.client(late).tick(), 200);
        finish_together(&mut game);
    });
}
