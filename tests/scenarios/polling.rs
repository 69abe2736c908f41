//! A loop that polls seldom or unevenly is not a slow machine.

use std::time::Duration;

use lockstep_room::testkit::Rng;

use crate::support::*;

#[test]
fn a_game_that_draws_few_frames_is_measured_rightly_and_neither_removed_nor_waited_for() {
    let policies = [LagPolicy::SlowToSlowest { floor: 25 }, LagPolicy::Remove(secs(2))];
    in_every_mode(|mode| {
        for (protocol, poll) in [(1, 70), (1, 100), (2, 40), (2, 100)] {
            for (rtt, policy) in
                [200, 700, 2500].into_iter().flat_map(|it| policies.map(|p| (it, p)))
            {
                println!("protocol {protocol}, polled every {poll} ms, {rtt} ms away");
                let mut game = mode.empty(seats(2).lag_policy(policy));
                game.join(mode.clean_link(20));
                game.join_with(game.next_config().max_protocol(protocol), mode.clean_link(rtt));
                game.set_poll_interval(1, ms(poll));
                game.run(secs(40));
                assert_count!(game.events(), 0, Event::Throttled { .. } | Event::Left { .. });
                let measured = game.room().player(Seat(1)).unwrap().rtt.unwrap();
                // The room remembers when it sealed a frame only for longer than any input delay.
                assert!(measured.abs_diff(ms(rtt.min(1000))) < ms(100), "{measured:?}");
            }
        }
    });
}

/// Polls for ten minutes with gaps in this range, and returns the ticks and the overloads.
fn poll_unevenly<S: Simulation>(mut room: Room<S>, least: u64, most: u64) -> (Tick, usize) {
    let (mut rng, mut now, mut overloads) = (Rng::new(1), Duration::ZERO, 0);
    room.start();
    while now < secs(600) {
        now += ms(least + rng.below(most - least));
        loop {
            match room.poll(now) {
                Output::Wait(_) => break,
                Output::Event(Event::Overloaded) => overloads += 1,
                _ => {}
            }
        }
    }
    (room.tick(), overloads)
}

#[test]
fn a_host_that_polls_unevenly_is_not_overloaded_and_loses_no_tick() {
    let config = || seats(1).late_join(true).build().unwrap();
    for (least, most) in [(5, 100), (20, 300), (100, 600)] {
        let with_world = poll_unevenly(Room::new(config(), Log::default()).unwrap(), least, most);
        for (ticks, overloads) in [with_world, poll_unevenly(Room::relay(config()), least, most)] {
            assert!(
                ticks > 17_900 && overloads == 0,
                "{ticks}, {overloads} at {least} to {most} ms"
            );
        }
    }
}

#[test]
fn a_backlog_that_a_link_leaves_behind_does_not_pass_for_a_slow_machine_when_ticks_are_long() {
    in_every_mode(|mode| {
        for (rate, rtt) in [1, 2, 5].into_iter().flat_map(|it| [(it, 6000), (it, 9000)]) {
            println!("{rate} Hz, {rtt} ms away");
            let config = seats(2).tick_rate(rate).lag_policy(LagPolicy::Remove(secs(2)));
            let mut game = mode.start(config);
            game.set_link(1, mode.clean_link(rtt));
            game.run(secs(40));
            game.set_link(1, mode.clean_link(20));
            game.run(secs(40));
            assert_count!(game.events(), 0, Event::Left { .. });
        }
    });
}

#[test]
fn reports_that_queue_on_a_narrow_link_do_not_pass_for_a_slow_machine() {
    in_every_mode(|mode| {
        for protocol in [1, 2] {
            let mut game = mode.empty(seats(2).lag_policy(LagPolicy::Remove(secs(2))));
            game.join(mode.clean_link(20));
            game.join_with(
                game.next_config().max_protocol(protocol),
                mode.clean_link(40).bandwidth(4000),
            );
            game.run(secs(1));
            (0..3000).for_each(|number| game.submit(1, &command(number)).unwrap());
            game.run(secs(30));
            assert_count!(game.events(), 0, Event::Left { .. });
        }
    });
}
