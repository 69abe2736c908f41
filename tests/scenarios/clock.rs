//! Ticks follow the clock, and the host's own trouble never counts against a player.

use std::time::Duration;

use crate::raw::*;
use crate::support::*;

#[track_caller]
fn assert_nobody_blamed(game: &Game) {
    assert_count!(game.events(), 0, Event::Disconnected { .. } | Event::ChecksumTimeout { .. });
}

#[test]
fn tick_k_is_sealed_at_k_over_the_rate_with_no_drift() {
    for rate in [1, 7, 30, 144, 1000] {
        let mut host = Host::started(seats(1).tick_rate(rate));
        for tick in 1..=5000 {
            host.ticks(1);
            let due = secs(tick) / rate;
            assert!(host.now.abs_diff(due) <= Duration::from_nanos(1), "{tick} at {rate} Hz");
        }
    }
}

#[test]
fn the_clock_starts_when_the_last_seat_is_filled() {
    let mut host = Host::new(seats(2));
    host.connect(0, &hello(ticket(0), Held::Fresh));
    host.run(secs(7));
    assert_eq!((host.room.phase(), host.room.tick()), (Phase::Lobby, 0));
    host.connect(1, &hello(ticket(1), Held::Fresh));
    host.run(secs(1));
    assert_eq!((host.room.phase(), host.room.tick()), (Phase::Running, 30));
}

#[test]
fn a_room_that_is_behind_seals_at_once() {
    let mut host = Host::started(seats(1));
    host.now += ms(4900);
    host.poll();
    assert_eq!(host.room.tick(), 147);
    assert_count!(host.events, 0, Event::Stalled { .. });
}

#[test]
fn past_five_seconds_behind_the_room_skips_the_time_and_says_so() {
    let mut host = Host::started(seats(1));
    host.now += ms(5200);
    host.poll();
    assert_eq!(host.room.tick(), 1);
    assert_count!(host.events, 1, Event::Stalled { skipped } if *skipped > secs(5));
    host.run(secs(1));
    assert_eq!(host.room.tick(), 31);
}

#[test]
fn a_host_stall_drops_nobody_and_times_out_no_checksum() {
    in_every_mode(|mode| {
        for stall in [ms(2500), ms(4900), secs(8)] {
            let mut game = mode.start(seats(3));
            game.stall_host(stall);
            play(&mut game, 0..300);
            assert_nobody_blamed(&game);
            assert_eq!(game.client(0).stats().delay, 3, "after {stall:?}");
            finish_having_run(&mut game, 0..300);
            assert_eq!(game.room().stats().unverified_ticks, 0);
        }
    });
}

#[test]
fn a_long_host_stall_costs_nobody_a_seat() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(3));
        game.cut(2, secs(70));
        game.run(secs(1));
        game.stall_host(secs(60));
        play(&mut game, 0..1600);
        finish_having_run(&mut game, 0..1600);
        assert_count!(game.events(), 0, Event::Disconnected { reason: Reason::Silent, .. });
        assert_count!(game.events(), 0, Event::ChecksumTimeout { .. });
    });
}

#[test]
fn time_going_backwards_counts_as_no_time() {
    let mut host = Host::started(seats(1));
    host.run(secs(5));
    for now in [ms(4990), ms(4000), secs(5), secs(0)] {
        host.now = now;
        host.poll();
        assert_eq!(host.room.tick(), 150, "at {now:?}");
    }
}

#[test]
fn a_match_carries_on_when_the_hosts_clock_is_set_back() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(2));
        game.set_host_clock_back(secs(3600));
        play(&mut game, 0..400);
        assert!(game.room().tick().abs_diff(630) <= 1, "{game:?}");
        assert_nobody_blamed(&game);
        finish_having_run(&mut game, 0..400);
    });
}

#[test]
fn any_epoch_will_do() {
    let mut host = Host::new(seats(1));
    host.now = Duration::MAX - secs(10);
    let mut host = host.filled();
    host.run(secs(2));
    assert_eq!(host.room.tick(), 60);
}

#[test]
fn a_match_runs_across_tick_65536_with_a_reconnect_over_it() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(3));
        game.run_to_tick(65_500);
        game.cut(1, secs(2));
        game.cut(2, secs(6));
        play(&mut game, 0..200);
        finish_having_run(&mut game, 0..200);
        let stats = game.room().stats();
        assert_eq!((stats.frame_resyncs, stats.snapshot_resyncs, stats.desyncs), (1, 1, 0));
    });
}

#[test]
fn a_host_that_polls_once_a_second_only_adds_latency() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(3));
        for second in 0..60 {
            game.stall_host(ms(999));
            play(&mut game, second * 20..(second + 1) * 20);
        }
        assert!(game.room().tick().abs_diff(1830) <= 1, "{game:?}");
        assert_nobody_blamed(&game);
        finish_having_run(&mut game, 0..1200);
    });
}
