//! The testkit's own promises: what a slow machine costs and when, and when worlds agree.

use std::time::Duration;

use lockstep_room::testkit::Machine;

use crate::support::*;

const PLAIN: Mode = Mode { relay: false, datagrams: false };

/// The time from now until the match is as wanted.
#[track_caller]
fn time_until(game: &mut Game, wanted: impl FnMut(&Game) -> bool) -> Duration {
    let start = game.now();
    assert!(game.run_until(secs(60), wanted), "{:?}", game.events());
    game.now() - start
}

fn time_to_next_tick(game: &mut Game) -> Duration {
    let tick = game.room().tick();
    time_until(game, |game| game.room().tick() > tick)
}

fn loads(game: &Game, client: usize) -> usize {
    let events = game.client_events(client).iter();
    events.filter(|event| matches!(event, ClientEvent::SnapshotLoaded { .. })).count()
}

#[test]
fn a_poll_takes_the_sum_of_its_calls_on_that_machine_alone() {
    let mut game = PLAIN.start(seats(2).checksum_interval(1));
    game.run(secs(2));
    game.set_machine(1, Machine::default().step(ms(10)).checksum(ms(3)).load(secs(9)));
    game.set_host_machine(Machine::default().step(ms(2)).checksum(ms(1)));
    game.run(secs(2));
    let polls = [game.longest_poll(0), game.longest_poll(1), game.longest_host_poll()];
    assert_eq!(polls, [ms(0), ms(13), ms(3)]);

    game.set_machine(1, Machine::default());
    game.run(secs(2));
    assert_eq!(game.longest_poll(1), ms(0));
}

#[test]
fn work_that_fits_in_a_tick_does_not_slow_the_match() {
    let mut game = PLAIN.start(seats(2));
    game.set_host_machine(Machine::default().step(ms(25)));
    game.run(secs(10) + ms(1));
    assert_eq!((game.room().tick(), game.longest_host_poll()), (330, ms(25)));
}

#[test]
fn a_frame_leaves_when_its_step_is_done() {
    let arrival = |step| {
        let mut game = PLAIN.start(seats(1));
        game.set_host_machine(Machine::default().step(step));
        game.run_to_tick(40);
        game.run(ms(33));
        game.run_to_tick(41);
        let before = game.client(0).stats().bytes_received;
        game.run(ms(19));
        time_until(&mut game, |game| game.client(0).stats().bytes_received > before) + ms(19)
    };
    assert_eq!([arrival(ms(0)), arrival(ms(7))], [ms(20), ms(27)]);
}

#[test]
fn each_event_of_a_poll_comes_after_the_calls_before_it() {
    let mut game = PLAIN.empty(seats(1));
    game.join_with(game.next_config().step_events(true), Link::ms(40));
    game.run(secs(2));
    game.set_machine(0, Machine::default().step(ms(5)));
    game.freeze(0, ms(500));
    game.run(ms(500));
    for _ in 0..2 {
        let seen = game.client_events(0).len();
        assert_eq!(time_until(&mut game, |game| game.client_events(0).len() > seen), ms(5));
    }
}

#[test]
fn a_busy_room_reads_nothing_and_loses_nothing() {
    with_world(|mode| {
        let mut game = mode.start(seats(2));
        game.set_host_machine(Machine::default().save(secs(2)));
        game.room_mut().checkpoint().unwrap();
        let before = game.room().stats().bytes_received;
        play(&mut game, 0..39);
        assert_eq!((game.room().tick(), game.room().stats().bytes_received), (30, before));
        assert_eq!(time_to_next_tick(&mut game), ms(50));
        finish_having_run(&mut game, 0..39);
    });
}

#[test]
fn a_client_keeps_its_machine_over_a_restart() {
    let return_time = |machine| {
        let mut game = PLAIN.start(seats(2));
        game.run(secs(20));
        game.set_machine(1, machine);
        game.restart(1);
        let time = time_until(&mut game, |game| loads(game, 1) == 1);
        finish_together(&mut game);
        time
    };
    let free = return_time(Machine::default());
    assert_eq!(return_time(Machine::default().load(secs(2))), free + secs(2));
    assert!(return_time(Machine::default().start(secs(2))) >= secs(2) && free < secs(1));
}

#[test]
fn a_restart_loses_the_work_in_hand() {
    let mut game = PLAIN.start(seats(2));
    game.run(secs(20));
    game.set_machine(1, Machine::default().load(secs(5)));
    game.restart(1);
    game.run(secs(2));
    game.set_machine(1, Machine::default());
    game.restart(1);
    assert!(time_until(&mut game, |game| loads(game, 1) == 1) < secs(1));
    game.run(secs(10));
    assert_eq!(loads(&game, 1), 1);
    finish_together(&mut game);
}

#[test]
fn saving_and_restoring_add_to_a_rooms_downtime() {
    let machine = Machine::default().save(ms(800)).start(ms(400)).load(ms(200));
    for (crash, downtime) in [(false, ms(2400)), (true, ms(1600))] {
        let mut game = PLAIN.start(seats(2));
        let checkpoint = game.room_mut().checkpoint().unwrap();
        game.set_host_machine(machine);
        for _ in 0..2 {
            _ = if crash { game.crash(&checkpoint, secs(1)) } else { game.hand_over(secs(1)) };
            let has_read = |game: &Game| game.room().stats().bytes_received > 0;
            let time = time_until(&mut game, has_read);
            assert!((downtime..downtime + ms(100)).contains(&time), "{crash}: {time:?}");
            game.run(secs(5));
        }
        finish_together(&mut game);
    }
}

#[test]
fn a_busy_room_hands_over_every_command() {
    with_world(|mode| {
        let mut game = mode.start(seats(2));
        game.set_host_machine(Machine::default().step(ms(20)).save(secs(1)));
        game.room_mut().checkpoint().unwrap();
        play(&mut game, 0..10);
        game.hand_over(ms(100));
        play(&mut game, 10..20);
        game.run(secs(5));
        assert_count!(game.client_events(0), 1, ClientEvent::Disconnected { .. });
        finish_having_run(&mut game, 0..20);
    });
}

#[test]
fn the_rooms_own_world_can_be_corrupted() {
    let mut game = PLAIN.start(seats(2));
    game.corrupt_room(|world| world.ballast.push(1));
    assert_eq!(game.room().world().unwrap().ballast, [1]);
    assert!(game.client(0).world().ballast.is_empty());
}

#[test]
#[should_panic = "seed 1: a relay room has no world to corrupt"]
fn a_relay_has_no_world_to_corrupt() {
    empty(seats(2), true).corrupt_room(|world| world.hash += 1);
}

#[test]
fn worlds_do_not_agree_once_desyncs_have_cost_the_last_player() {
    for (corrupted, quitters, agree) in [(4, 0, false), (3, 1, false), (3, 0, true), (0, 4, true)] {
        let mut game = PLAIN.start(seats(4).desync_policy(DesyncPolicy::Remove));
        game.watch(Link::ms(40));
        game.run(secs(1));
        for client in 0..corrupted {
            game.corrupt(client, |world| world.hash ^= 1 << client);
            game.run(secs(5));
            assert_closed(&game, client, Reason::Desynced);
        }
        (4 - quitters..4).for_each(|client| game.client_mut(client).leave());
        game.run(secs(5));
        game.finish();
        assert_eq!(game.worlds_agree(), agree, "{corrupted} corrupted, {quitters} quit");
    }
}

#[test]
fn worlds_do_not_agree_if_none_but_the_rooms_would_start() {
    let mut bugs = [Bug::None].into_iter();
    let world = || Buggy::with(bugs.next().unwrap_or(Bug::FailsToStart));
    let mut game = Match::new(seats(2).build().unwrap(), world);
    game.join_all(Link::ms(40));
    game.run(secs(5));
    game.finish();
    assert_closed(&game, 0, Reason::WorldFailed("FailsToStart".into()));
    assert!(!game.worlds_agree());
}
