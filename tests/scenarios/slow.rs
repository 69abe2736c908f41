//! Slow machines: each costs only itself, unless the host asks the match to wait for it.

use std::time::Duration;

use lockstep_room::testkit::Machine;

use crate::support::*;

/// Steps at 70% of real time.
const OLD_LAPTOP: Duration = Duration::from_micros(47_600);
const SLOW: usize = 2;

fn stepping_in(time: Duration) -> Machine {
    Machine::default().step(time)
}

/// Three players on clean links at tick 30, of whom the last speaks `protocol`.
fn trio(mode: Mode, config: RoomConfigBuilder, protocol: u32) -> Game {
    let mut game = mode.empty(config);
    (0..SLOW).for_each(|_| _ = game.join(mode.clean_link(40)));
    game.join_with(game.next_config().max_protocol(protocol), mode.clean_link(40));
    game.run_to_tick(30);
    game
}

/// How many ticks the slow client is behind at worst, over this time.
fn worst_lag(game: &mut Game, time: Duration) -> u64 {
    let mut worst = 0;
    game.run_until(time, |game| {
        worst = worst.max(game.room().tick() - game.client(SLOW).tick());
        false
    });
    worst
}

fn ticks_in(game: &mut Game, time: Duration) -> u64 {
    let before = game.room().tick();
    game.run(time);
    game.room().tick() - before
}

#[test]
fn a_slow_machine_is_never_ten_seconds_behind_and_is_told_why_it_gets_snapshots() {
    in_every_mode(|mode| {
        for (protocol, step) in [(2, OLD_LAPTOP), (1, OLD_LAPTOP), (2, ms(300))] {
            let mut game = trio(mode, seats(3), protocol);
            game.set_machine(SLOW, stepping_in(step));
            let worst = worst_lag(&mut game, secs(300));
            assert!(worst < 300, "{worst} ticks behind, in protocol {protocol} at {step:?}");
            let snapshots = game.client(SLOW).stats().snapshots as usize;
            assert!(snapshots > 10);
            let told = game
                .client_events(SLOW)
                .iter()
                .filter(|it| matches!(it, ClientEvent::FellBehind { .. }));
            assert_eq!(told.count() >= snapshots, protocol == 2);
            assert_count!(game.events(), 1, Event::Lagging { .. } | Event::KeepingUp { .. });
            assert_count!(game.events(), 0, Event::Repaired { .. } | Event::Disconnected { .. });
            let stats = game.room().player(Seat(2)).unwrap();
            assert!(stats.lagging && !game.room().player(Seat(0)).unwrap().lagging);
            finish_in_sync(&mut game);
        }
    });
}

#[test]
fn a_slow_machine_keeps_its_polls_short_and_knows_that_it_is_catching_up() {
    in_every_mode(|mode| {
        let mut game = trio(mode, seats(3), 2);
        game.set_machine(SLOW, stepping_in(OLD_LAPTOP));
        game.run(secs(5));
        assert!(game.client(SLOW).is_catching_up() && !game.client(0).is_catching_up());
        let behind = game.room().player(Seat(2)).unwrap().ticks_behind.unwrap();
        assert!(behind.abs_diff(game.room().tick() - game.client(SLOW).tick()) <= 6);
        game.run(secs(60));
        assert!(game.longest_poll(SLOW) < ms(200), "{:?}", game.longest_poll(SLOW));

        game.set_machine(SLOW, Machine::default());
        await_event!(game, secs(15), Event::KeepingUp { seat: Seat(2) });
        assert!(!game.client(SLOW).is_catching_up());
    });
}

#[test]
fn a_slow_machine_does_not_raise_the_others_input_delay() {
    in_every_mode(|mode| {
        for (step, from_start) in
            [34, 40, 48, 100, 500].into_iter().flat_map(|it| [(it, false), (it, true)])
        {
            let mut game = mode.empty(seats(3));
            game.join_all(mode.clean_link(40));
            if !from_start {
                game.run(secs(10));
            }
            game.set_machine(SLOW, stepping_in(ms(step)));
            game.run(secs(120));
            println!("{step} ms a step, from the start: {from_start}");
            assert_count!(game.events(), 0, Event::DelayAnnounced { .. });
        }
    });
}

#[test]
fn a_slow_machines_corrupt_world_is_detected_or_replaced_even_just_before_the_end() {
    in_every_mode(|mode| {
        for (protocol, lead) in [1, 2].into_iter().flat_map(|it| [(it, 0), (it, 2), (it, 20)]) {
            for lagging_for in [3, 8, 13, 15] {
                let mut game = trio(mode, seats(3), protocol);
                game.set_machine(SLOW, stepping_in(OLD_LAPTOP));
                game.run(secs(lagging_for));
                game.corrupt(SLOW, |world| world.hash ^= 1);
                game.run(secs(lead));
                game.finish();
                assert!(
                    game.client(SLOW).reached_end() && game.worlds_agree(),
                    "{protocol}, {lead}, {lagging_for}"
                );
            }
        }
    });
}

#[test]
fn a_client_that_reaches_the_end_after_the_room_has_gone_checks_itself() {
    in_every_mode(|mode| {
        let mut game = trio(mode, seats(3), 2);
        game.freeze(SLOW, secs(8));
        game.corrupt(SLOW, |world| world.hash ^= 1);
        game.run(secs(1));
        game.finish();
        assert_count!(game.client_events(SLOW), 1, ClientEvent::Desync { .. });
        assert!(!game.client(SLOW).reached_end() && game.client(0).reached_end());
    });
}

#[test]
fn a_long_start_load_or_save_costs_nobody_a_connection() {
    in_every_mode(|mode| {
        for (protocol, time) in [1, 2].into_iter().flat_map(|it| [(it, secs(14)), (it, secs(50))]) {
            let slow = Machine::default();
            for (client, machine) in
                [(SLOW, slow.load(time)), (SLOW, slow.start(time)), (0, slow.save(time))]
            {
                let mut game = trio(mode, seats(3), protocol);
                game.room_mut().kick(Seat(1), "").unwrap();
                game.run(secs(10));
                game.set_machine(client, machine);
                game.restart(SLOW);
                await_event!(game, time + secs(5), Event::Reconnected { seat: Seat(2) });
                game.run(secs(5));
                assert_count!(game.events(), 1, Event::Disconnected { .. });
                assert_eq!(game.client(SLOW).stats().snapshots, 1);
                finish_in_sync(&mut game);
            }
        }
    });
}

#[test]
fn a_machine_that_is_slow_to_step_and_to_load_still_gets_to_play() {
    in_every_mode(|mode| {
        let mut game = trio(mode, seats(3), 2);
        game.set_machine(SLOW, stepping_in(OLD_LAPTOP).load(secs(14)));
        game.run(secs(600));
        assert!((2..12).contains(&game.client(SLOW).stats().snapshots));
        assert_count!(game.events(), 0, Event::Disconnected { .. });
    });
}

#[test]
fn a_room_that_is_too_slow_runs_the_match_slower_says_so_and_takes_orders() {
    with_world(|mode| {
        for step in [35, 50, 100] {
            let mut game = trio(mode, seats(3), 2);
            game.set_host_machine(stepping_in(ms(step)));
            game.run(secs(10));
            for number in 0..100 {
                game.submit(0, &command(number)).unwrap();
                let ran = |game: &Game| game.client(0).world().commands.len() > number as usize;
                assert!(game.run_until(secs(1), ran), "order {number} at {step} ms a step");
                game.run(ms(900));
            }
            assert!(ticks_in(&mut game, secs(10)).abs_diff(10_000 / step) <= 5);
            assert_count!(
                game.events(),
                1,
                Event::Overloaded | Event::OverloadEnded | Event::Stalled { .. }
            );

            game.set_host_machine(Machine::default());
            assert!(ticks_in(&mut game, secs(1)) < 40, "no burst makes up the lost time");
            await_event!(game, secs(21), Event::OverloadEnded);
            finish_in_sync(&mut game);
        }
    });
}

#[test]
fn a_returning_player_is_reconnected_only_once_it_has_stepped_what_it_missed() {
    in_every_mode(|mode| {
        for (protocol, interval) in [(1, 1), (2, 1), (2, 1000)] {
            let mut game = trio(mode, seats(3).checksum_interval(interval), protocol);
            game.set_machine(SLOW, stepping_in(ms(20)));
            game.cut(SLOW, secs(3));
            await_event!(game, secs(4), Event::Reconnecting { by: Resync::Frames, .. });
            let missed_up_to = game.room().tick();
            await_event!(game, secs(4), Event::Reconnected { .. });
            assert!(game.client(SLOW).tick() >= missed_up_to, "protocol {protocol}");
        }
    });
}

#[test]
fn a_slow_spectator_is_caught_up_and_slows_nobody() {
    in_every_mode(|mode| {
        let config = seats(2).spectators(1).lag_policy(LagPolicy::SlowToSlowest { floor: 10 });
        let mut game = mode.start(config);
        game.watch(mode.link(40));
        game.run(secs(1));
        game.set_machine(SLOW, stepping_in(OLD_LAPTOP));
        assert!(worst_lag(&mut game, secs(100)) < 300);
        assert_count!(game.events(), 0, Event::Throttled { .. } | Event::Lagging { .. });
    });
}

#[test]
fn the_host_can_have_a_slow_machine_removed_but_never_a_slow_link() {
    in_every_mode(|mode| {
        let mut game = trio(mode, seats(3).lag_policy(LagPolicy::Remove(secs(2))), 2);
        game.set_link(1, mode.clean_link(5000));
        game.set_machine(SLOW, stepping_in(OLD_LAPTOP));
        game.run(secs(6));
        assert_eq!(state(&game, 2), SeatState::Connected);
        game.run(secs(60));
        assert_closed(&game, SLOW, Reason::TooSlow);
        assert_count!(game.events(), 1, Event::Left { .. });
        assert!(!game.room().player(Seat(2)).unwrap().lagging);
    });
}

#[test]
fn the_match_can_slow_to_its_slowest_player_and_speeds_up_afterwards() {
    in_every_mode(|mode| {
        for protocol in [1, 2] {
            let config = seats(3).lag_policy(LagPolicy::SlowToSlowest { floor: 25 });
            let mut game = trio(mode, config, protocol);
            game.room_mut().set_speed(200).unwrap();
            game.set_machine(SLOW, stepping_in(OLD_LAPTOP));
            game.run(secs(20));
            let before = game.room().tick();
            assert!(worst_lag(&mut game, secs(100)) < 40);
            // The machine can hold 21 ticks a second.
            assert!((1600..2140).contains(&(game.room().tick() - before)), "{game:?}");
            assert_eq!((game.room().speed(), game.client(SLOW).stats().snapshots), (200, 0));

            game.set_machine(SLOW, Machine::default());
            assert!(game.run_until(secs(60), |game| game.room().throttle() == 100));
            assert!(ticks_in(&mut game, secs(5)).abs_diff(300) <= 1);
            finish_in_sync(&mut game);
        }
    });
}

#[test]
fn one_player_can_hold_the_match_no_lower_than_the_floor_and_is_no_median() {
    in_every_mode(|mode| {
        for (policy, ticks) in [
            (LagPolicy::SlowToSlowest { floor: 50 }, 900),
            (LagPolicy::SlowToMedian { floor: 50 }, 1800),
        ] {
            let mut game = trio(mode, seats(3).lag_policy(policy), 2);
            game.set_machine(SLOW, stepping_in(ms(300)));
            game.run(secs(10));
            let sealed = ticks_in(&mut game, secs(60));
            assert!((ticks - 1..ticks + ticks / 8).contains(&sealed), "{sealed} under {policy:?}");
            assert!(game.client(SLOW).stats().snapshots > 0);

            game.set_machine(1, stepping_in(OLD_LAPTOP));
            game.run(secs(10));
            assert!(ticks_in(&mut game, secs(60)) < 1300);
        }
    });
}

#[test]
fn a_player_is_not_removed_for_a_save_or_a_load_that_the_room_asked_for() {
    in_every_mode(|mode| {
        let mut game = trio(mode, seats(3).lag_policy(LagPolicy::Remove(secs(4))), 2);
        game.set_machine(0, stepping_in(ms(15)).save(secs(14)));
        game.set_machine(SLOW, stepping_in(ms(15)).load(secs(14)));
        game.restart(SLOW);
        game.run(secs(60));
        finish_in_sync(&mut game);
        assert_count!(game.events(), 0, Event::Left { .. });
    });
}

#[test]
fn a_player_is_reconnected_only_once_it_has_stepped_what_came_during_its_load() {
    in_every_mode(|mode| {
        let mut game = trio(mode, seats(3), 2);
        game.set_machine(SLOW, stepping_in(ms(5)).load(secs(14)));
        game.restart(SLOW);
        await_event!(game, secs(30), Event::Reconnected { .. });
        assert!(game.room().tick() - game.client(SLOW).tick() < 90);
    });
}

#[test]
fn a_throttle_is_lifted_at_once_when_the_host_lowers_the_speed() {
    in_every_mode(|mode| {
        let mut game = trio(mode, seats(3).lag_policy(LagPolicy::SlowToSlowest { floor: 10 }), 2);
        game.room_mut().set_speed(400).unwrap();
        game.set_machine(SLOW, stepping_in(ms(20)));
        game.run(secs(60));
        assert!(game.room().throttle() < 60);
        game.room_mut().set_speed(100).unwrap();
        assert_eq!(game.room().throttle(), 100);
    });
}
