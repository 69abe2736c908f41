//! The first tick waits for every world.

use lockstep_room::testkit::Machine;

use crate::support::*;

/// The second of the players takes so long to build its world.
fn slow_start(mode: Mode, config: RoomConfigBuilder, seconds: u64) -> Game {
    let mut game = mode.empty(config);
    game.join_all(mode.link(40));
    game.set_machine(1, Machine::default().start(secs(seconds)));
    (0..game.clients()).for_each(|client| _ = game.client_mut(client).set_ready(true));
    game
}

#[test]
fn no_tick_runs_until_a_slow_world_is_built_and_all_see_whom_they_wait_for() {
    in_every_mode(|mode| {
        for (config, seconds) in [
            (seats(3).wait_for_worlds(true), 2),
            (seats(3).wait_for_worlds(true), 50),
            (seats(3).lobby(true), 50),
        ] {
            let mut game = slow_start(mode, config, seconds);
            game.run(secs(seconds));
            assert_eq!(game.room().tick(), 0);
            assert_eq!(game.client(0).lobby().unwrap().stage, Stage::Loading);
            assert_eq!(shown(&game, 0, |it| it.loading), [false, true, false]);

            game.run(ms(500));
            assert!(
                game.client(1).tick() > 0
                    && game.client(0).tick().abs_diff(game.client(1).tick()) <= 2
            );
            assert_eq!(shown(&game, 2, |it| it.loading), [false; 3]);
            assert_count!(
                game.events(),
                0,
                Event::Disconnected { .. }
                    | Event::ChecksumTimeout { .. }
                    | Event::StartedWithout { .. }
            );
            assert_count!(game.events(), 2, Event::Loading | Event::Started);
            finish_together(&mut game);
        }
    });
}

#[test]
fn a_client_of_protocol_1_is_waited_for_too() {
    in_every_mode(|mode| {
        let mut game = mode.empty(seats(2).wait_for_worlds(true));
        game.join(mode.link(40));
        game.join_with(game.next_config().max_protocol(1), mode.link(40));
        game.set_machine(1, Machine::default().start(secs(20)));
        game.run_to_tick(1);
        assert!((secs(20)..secs(21)).contains(&game.now()), "{game:?}");
        finish_together(&mut game);
    });
}

#[test]
fn the_wait_has_a_limit_and_the_latecomer_catches_up() {
    in_every_mode(|mode| {
        let mut game = slow_start(mode, seats(3).lobby(true).max_world_wait(secs(10)), 30);
        game.run_to_tick(1);
        assert!((secs(10)..secs(11)).contains(&game.now()), "{game:?}");
        assert_count!(game.events(), 1, Event::StartedWithout { seats } if *seats == [Seat(1)]);
        game.run(secs(30));
        finish_together(&mut game);
    });
}

#[test]
fn a_world_that_starts_wrong_is_repaired_before_the_first_tick() {
    in_every_mode(|mode| {
        let mut game = mode.empty(seats(3).wait_for_worlds(true));
        let wrong = Log { diverge_at: Some(0), ..Log::default() };
        game.add(game.next_config().build().unwrap(), wrong, mode.link(10));
        game.join_all(mode.link(40));
        game.set_machine(2, Machine::default().start(secs(5)));
        game.run_to_tick(1);
        assert_eq!(desyncs(&game), [(2, 0)]);
        assert_count!(game.events(), 1, Event::Repaired { seat: Seat(2) });
        assert!(game.now() < secs(7), "{game:?}");
        finish_together(&mut game);
    });
}

#[test]
fn two_who_disagree_in_a_relay_wait_for_the_host_to_pick() {
    relayed(|mode| {
        let mut game = mode.empty(seats(2).wait_for_worlds(true));
        game.join(mode.link(40));
        let wrong = Log { diverge_at: Some(0), ..Log::default() };
        game.add(game.next_config().build().unwrap(), wrong, mode.link(80));
        game.run(secs(5));
        assert_count!(game.events(), 1, Event::Undecided { tick: 0, .. });
        assert_eq!(game.room().tick(), 0);
        game.room_mut().pick(Seat(0)).unwrap();
        game.run(secs(3));
        assert!(game.room().tick() > 0, "{:?}", game.events());
        finish_together(&mut game);
    });
}

#[test]
fn the_wait_goes_on_through_a_handover_and_a_drop_and_ends_when_the_slow_one_is_gone() {
    in_every_mode(|mode| {
        let mut game = slow_start(mode, seats(3).lobby(true), 1000);
        game.run(secs(2));
        game.hand_over(ms(100));
        game.run(secs(2));
        game.cut(2, secs(2));
        game.room_mut().kick(Seat(1), "too slow").unwrap();
        game.run(ms(1900));
        assert_eq!(
            (game.room().tick(), shown(&game, 0, |it| it.loading)),
            (0, vec![false, false, true])
        );
        game.run(secs(2));
        assert!(game.client(2).tick() > 0, "{:?}", game.events());
    });
}
