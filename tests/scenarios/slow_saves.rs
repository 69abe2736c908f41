//! Snapshots that are slow to make or to send cost only whoever needs them.

use lockstep_room::testkit::Machine;

use crate::support::*;

#[test]
fn a_hopeless_laggard_does_not_keep_the_others_waiting_for_slow_saves() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(3));
        let slow_to_save = Machine::default().save(secs(1));
        game.set_host_machine(slow_to_save);
        (0..2).for_each(|client| game.set_machine(client, slow_to_save));
        game.set_machine(2, Machine::default().step(ms(48)));
        game.run(secs(100));
        assert!((1..=2).contains(&game.room().stats().snapshots_taken), "{:?}", game.events());
    });
}

#[test]
fn a_room_that_is_very_slow_to_save_does_not_keep_measuring_its_world() {
    with_world(|mode| {
        let mut game = mode.start(seats(2));
        game.set_host_machine(Machine::default().save(secs(14)));
        game.run(secs(600));
        assert_count!(game.events(), 1, Event::Stalled { .. });
        finish_together(&mut game);
    });
}

#[test]
fn a_laggard_whose_snapshot_outlasts_the_closing_timeout_reaches_the_end_and_keeps_nobody() {
    in_every_mode(|mode| {
        let mut game = mode.start_with(seats(3), || Log::with_ballast(1 << 20));
        game.set_link(2, mode.link(40).bandwidth(50_000));
        game.set_machine(2, Machine::default().step(ms(48)));
        game.run(secs(8));
        game.room_mut().end();
        game.run(secs(6));
        assert_closed(&game, 0, Reason::Ended);
        assert!(matches!(game.client(2).status(), ClientStatus::Loading { .. }));
        game.finish();
        assert!(game.client(2).reached_end() && game.worlds_agree());
    });
}
