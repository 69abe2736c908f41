//! Every accepted command runs exactly once, in its player's order.

use crate::raw::*;
use crate::support::*;

#[test]
fn late_commands_all_run_once_in_order_and_are_counted() {
    in_every_mode(|mode| {
        let config = seats(2).delay_policy(DelayPolicy::Fixed(1));
        let mut game = started(config, mode.relay, mode.link(300));
        game.run(secs(1));
        play(&mut game, 0..1000);
        finish_having_run(&mut game, 0..1000);
        assert_eq!(game.room().stats().late_commands, 2000);
        let player = game.room().player(Seat(0)).unwrap();
        assert_eq!(
            (player.commands, player.late_commands, player.waiting_commands),
            (1000, 1000, 0)
        );
        assert_eq!(game.client(0).stats().waiting_commands, 0);
    });
}

#[test]
fn late_commands_leave_memory_flat() {
    let mut host = Host::of(Room::relay(seats(1).build().unwrap())).filled();
    let mut send_late = |count| {
        for number in 0..count {
            host.send(0, &order(0, number % 100));
            host.ticks(1);
            host.sent.clear();
        }
    };
    send_late(1000);
    let heap = allocation_counter::measure(|| send_late(5000));
    assert!(heap.bytes_current < 1024, "{heap:?}");
    assert_eq!(host.room.stats().late_commands, 6000);
}

#[test]
fn a_command_runs_at_its_target_or_else_in_the_next_open_tick() {
    let mut host = Host::started(seats(2));
    host.ticks(10);
    host.send(0, &order(15, 1));
    host.send(1, &order(10, 2));
    host.ticks(10);
    assert_eq!(host.world().commands, [(11, Seat(1).into(), 2), (15, Seat(0).into(), 1)]);
    assert_eq!(host.room.stats().late_commands, 1);
}

#[test]
fn a_frame_is_ordered_by_seat_then_submission_never_by_arrival() {
    let mut host = Host::started(seats(3));
    host.room.submit(&command(5)).unwrap();
    for (conn, number) in [(2, 3), (0, 0), (2, 4), (1, 2), (0, 1)] {
        host.send(conn, &order(1, number));
    }
    host.ticks(1);
    let ran: Vec<_> = host.world().commands.iter().map(|ran| (ran.0, ran.2)).collect();
    assert_eq!(ran, [0, 1, 2, 3, 4, 5].map(|number| (1, number)));
}

#[test]
fn a_command_aimed_earlier_does_not_overtake_the_one_before() {
    let mut host = Host::started(seats(1));
    host.send(0, &order(10, 0));
    host.send(0, &order(2, 1));
    host.ticks(12);
    assert_eq!(host.world().numbers(0), [0, 1]);
}

#[test]
fn commands_keep_their_order_while_the_delay_is_swept() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(2).delay_policy(DelayPolicy::Plain));
        for (round, (rtt, delay)) in (0..).zip([(10, 2), (280, 10), (10, 2), (280, 10), (10, 2)]) {
            game.set_link(1, mode.clean_link(rtt));
            game.set_link(0, mode.clean_link(10));
            play(&mut game, round * 1000..(round + 1) * 1000);
            assert_eq!(game.client(0).stats().delay, delay);
        }
        finish_having_run(&mut game, 0..5000);
    });
}

#[test]
fn commands_run_once_wherever_a_cut_falls() {
    in_every_mode(|mode| {
        let mut game = started(seats(2), mode.relay, mode.link(130));
        game.run(secs(1));
        // Short cuts come back by frames, and long ones by snapshot.
        for (round, away) in (0..).zip([0, 13, 100, 2000, 5000, 47, 8000, 0, 1]) {
            game.cut(1, ms(away));
            play(&mut game, round * 200..(round + 1) * 200);
            game.run(ms(away % 33));
        }
        finish_having_run(&mut game, 0..1800);
        let stats = game.room().stats();
        assert_eq!((stats.frame_resyncs, stats.snapshot_resyncs, stats.desyncs), (7, 2, 0));
    });
}

#[test]
fn commands_submitted_before_the_first_welcome_run() {
    in_every_mode(|mode| {
        let mut game = mode.empty(seats(2));
        game.join_all(mode.link(400));
        play(&mut game, 0..40);
        finish_having_run(&mut game, 0..40);
    });
}

#[test]
fn a_restarted_client_numbers_on_after_the_commands_that_still_wait() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(2).delay_policy(DelayPolicy::Fixed(90)));
        play(&mut game, 0..20);
        game.run(ms(500));
        game.restart(1);
        play(&mut game, 20..40);
        game.run(secs(4));
        finish_having_run(&mut game, 0..40);
        assert_count!(game.client_events(1), 0, ClientEvent::CommandsLost { .. });
    });
}

#[test]
fn a_command_that_is_sent_again_runs_once() {
    let mut host = Host::started(seats(1));
    for number in [0, 0, 1, 0, 1, 2] {
        host.send(0, &numbered(number));
        host.ticks(1);
    }
    assert_eq!(host.world().numbers(0), [0, 1, 2]);
}

#[test]
fn a_refused_command_leaves_no_gap() {
    let mut host = Host::started(seats(1));
    host.send(0, &numbered(0));
    host.send(0, &order(30_000, 1));
    host.send(0, &input(0, &[0xff]));
    host.send(0, &numbered(3));
    host.ticks(2);
    assert_eq!(host.world().numbers(0), [0, 3]);
    assert_eq!(host.refusals(0), [CommandError::TooFarAhead, CommandError::Malformed]);
}

#[test]
fn a_command_taken_before_the_rooms_limits_were_known_does_not_block_the_rest() {
    in_every_mode(|mode| {
        let mut game = mode.empty(seats(1).max_command_bytes(100).max_waiting_bytes(500));
        game.join_all(mode.link(40));
        for (number, padding) in [(0, 0), (1, 1000), (2, 0)] {
            game.submit(0, &padded(number, padding)).unwrap();
        }
        game.run(secs(1));
        finish_together(&mut game);
        assert_eq!(game.client(0).world().numbers(0), [0, 2]);
        assert_count!(game.client_events(0), 1, ClientEvent::CommandRefused { .. });
        assert_count!(game.client_events(0), 0, ClientEvent::CommandsLost { .. });
    });
}

#[test]
fn bytes_that_claim_another_seat_do_nothing_to_it() {
    // A frame's entries name seats: a command of seat 0, and seat 0 leaving.
    let claims =
        [encode(&(FRAME, 4u8, encode(&command(666)))), vec![FRAME, 5, 4], hello(ticket(0), at(0))];
    for claim in claims {
        let mut host = Host::started(seats(2));
        host.ticks(10);
        host.send(1, &claim);
        host.send(1, &order(0, 666));
        host.send(0, &numbered(0));
        host.ticks(10);
        assert_eq!(host.world().numbers(0), [0]);
        assert_eq!(host.world().changes(0), ["Joined"]);
        assert_eq!(host.close_reason(0), None);
    }
}
