//! Changes of speed, leaving, substitutes, and the ways that a match ends.

use std::time::Duration;

use crate::support::*;

fn latency(game: &mut Game, number: u32) -> Duration {
    let start = game.now();
    game.submit(0, &command(number)).unwrap();
    assert!(game.run_until(secs(5), |game| game.client(0).world().numbers(0).contains(&number)));
    game.now() - start
}

#[test]
fn the_input_delay_follows_a_change_of_speed_at_once() {
    in_every_mode(|mode| {
        for (per_player, wait) in
            [false, true].into_iter().flat_map(|it| [0, 40, 100, 500].map(|wait| (it, wait)))
        {
            let mut game =
                started(seats(2).per_player_delay(per_player), mode.relay, mode.clean_link(100));
            game.room_mut().set_speed(400).unwrap();
            game.run(secs(10));
            game.room_mut().set_speed(50).unwrap();
            game.run(ms(wait));
            let latency = latency(&mut game, 0);
            assert!(latency < ms(300), "{latency:?}, {wait} ms after the change");

            let late = game.room().stats().late_commands;
            game.room_mut().set_speed(400).unwrap();
            game.run(ms(200));
            play(&mut game, 1..20);
            assert_eq!(game.room().stats().late_commands, late);
        }
    });
}

#[test]
fn a_delayed_spectator_sees_every_tick_at_its_pace_however_the_match_ends() {
    let endings: [fn(&mut Game); 4] = [
        |game| game.room_mut().end(),
        |game| {
            game.room_mut().pause();
            game.run(secs(5));
            game.room_mut().end();
        },
        |game| (0..2).for_each(|player| game.client_mut(player).leave()),
        |game| {
            game.cut(2, secs(2));
            game.room_mut().end();
        },
    ];
    in_every_mode(|mode| {
        for (ending, protocol) in endings.into_iter().flat_map(|it| [(it, 1), (it, 2)]) {
            let mut game =
                mode.start(seats(2).spectators(1).spectator_delay(secs(60)).record(true));
            game.join_with(
                game.next_config().spectator(true).max_protocol(protocol),
                mode.link(40),
            );
            game.run(secs(100));
            ending(&mut game);
            game.run(secs(4));
            assert!(
                matches!(game.client(0).status(), ClientStatus::Closed(_)),
                "players need not wait"
            );
            replay::Reader::new(game.recording()).summary().unwrap().ending.unwrap();
            for _ in 0..55 {
                let before = game.client(2).tick();
                game.run(secs(1));
                assert!((game.client(2).tick() - before).abs_diff(30) <= 3);
            }
            game.run(secs(3));
            assert!(game.client(2).reached_end() && game.room().phase() == Phase::Finished);
        }
    });
}

#[test]
fn a_round_trip_that_hovers_round_the_checksum_timeout_is_reported_once_a_minute() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(3));
        game.set_link(2, mode.link(1900).jitter(ms(100)));
        game.run(secs(119));
        assert_count!(game.events(), 2, Event::ChecksumTimeout { seat: Seat(2), .. });
    });
}

#[test]
fn a_room_that_nobody_is_connected_to_ends_if_the_host_asks() {
    in_every_mode(|mode| {
        for (abandons, is_played) in [(true, true), (true, false), (false, true), (false, false)] {
            let config = if abandons { seats(2).abandon_after(secs(60)) } else { seats(2) };
            let mut game = mode.empty(config);
            if is_played {
                game.join_all(mode.link(40));
                game.run(secs(100));
                game.room_mut().pause();
                (0..2).for_each(|player| game.cut(player, secs(9999)));
            }
            game.run(secs(59));
            assert!(game.room().phase() <= Phase::Running);
            game.run(secs(7));
            assert_eq!(game.room().phase() == Phase::Finished, abandons);
            assert_count!(
                game.events(),
                usize::from(abandons),
                Event::Ended { reason: Reason::Abandoned, .. }
            );
        }
    });
}

#[test]
fn leaving_during_a_short_outage_reaches_the_room_and_a_long_one_holds_nobody_up() {
    in_every_mode(|mode| {
        for (outage, cut_first) in
            [(ms(200), true), (ms(200), false), (secs(2), true), (secs(60), true)]
        {
            let mut game = mode.start(seats(2));
            game.room_mut().pause();
            if cut_first {
                game.cut(1, outage);
                game.run(ms(10));
            }
            game.client_mut(1).leave();
            if !cut_first {
                game.run(ms(10));
                game.cut(1, outage);
            }
            game.run(ms(3100));
            assert_closed(&game, 1, Reason::Left);
            let heard = usize::from(outage < secs(3));
            assert_count!(
                game.events(),
                heard,
                Event::Left { seat: Seat(1), reason: Reason::Left }
            );
        }
    });
}

#[test]
fn a_substitute_takes_a_seat_in_a_pause_and_no_command_changes_hands() {
    in_every_mode(|mode| {
        for (is_kicked, hands_over) in [(true, false), (false, false), (true, true), (false, true)]
        {
            let mut game = mode.start(seats(2).late_join(true));
            game.room_mut().pause();
            game.submit(1, &command(1)).unwrap();
            game.run(ms(200));
            match is_kicked {
                true => game.room_mut().kick(Seat(1), "").unwrap(),
                false => game.client_mut(1).leave(),
            }
            game.run(ms(200));
            let substitute = game.join(mode.link(40));
            game.submit(substitute, &command(2)).unwrap();
            game.run(secs(1));
            assert_eq!(game.client(substitute).seat(), Some(Seat(1)));
            if hands_over {
                game.hand_over(ms(100));
                game.run(secs(1));
            }
            game.room_mut().resume();
            game.run(secs(1));
            finish_in_sync(&mut game);

            let world = game.client(0).world();
            assert_eq!(world.changes(1), ["Joined", "Left", "Joined"]);
            assert_eq!(world.numbers(1), if is_kicked { vec![2] } else { vec![1, 2] });
            let swapped_at = world.seat_changes.last().unwrap().0;
            assert!(
                world
                    .commands
                    .iter()
                    .all(|&(tick, _, number)| (tick >= swapped_at) == (number == 2))
            );
        }
    });
}

#[test]
fn a_refusal_retires_the_command_that_was_refused_and_not_the_one_before() {
    in_every_mode(|mode| {
        for reconnects in [false, true] {
            let mut game = mode.empty(seats(1).auto_start(false).max_command_bytes(100));
            let checkpoint = game.room_mut().checkpoint().unwrap();
            game.join(mode.link(40));
            // Before its welcome, the client does not know the room's limit.
            [command(0), padded(1, 200), command(2)]
                .iter()
                .for_each(|it| game.submit(0, it).unwrap());
            game.run(secs(1));
            if reconnects {
                game.cut(0, ms(100));
                game.run(secs(1));
            }
            assert_eq!(game.client(0).stats().waiting_commands, 2);
            // The new room has none of them, so the client sends again those that it has kept.
            game.crash(&checkpoint, ms(100));
            game.run(secs(1));
            game.room_mut().start();
            finish_together(&mut game);
            assert_eq!(game.client(0).world().numbers(0), [0, 2]);
            assert_count!(
                game.client_events(0),
                1,
                ClientEvent::CommandRefused { .. } | ClientEvent::CommandsLost { .. }
            );
        }
    });
}

#[test]
fn players_get_time_to_follow_a_handover_though_no_seat_is_otherwise_held() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(2).limbo(Duration::ZERO));
        game.hand_over(secs(1));
        play(&mut game, 0..100);
        assert_count!(game.events(), 0, Event::Left { .. });
        game.cut(1, secs(1));
        await_event!(game, ms(100), Event::Left { seat: Seat(1), reason: Reason::Expired });
    });
}

#[test]
fn a_substitute_may_give_a_command_as_soon_as_its_predecessors_have_run() {
    in_every_mode(|mode| {
        let mut game = started(seats(2).late_join(true), mode.relay, mode.clean_link(10));
        game.submit(1, &command(0)).unwrap();
        game.client_mut(1).leave();
        game.room_mut().pause();
        game.run(secs(1));
        let substitute = game.join(mode.clean_link(10));
        game.run(secs(1));
        game.submit(substitute, &command(1)).unwrap();
        game.room_mut().resume();
        game.run(secs(2));
        assert_eq!(game.client(0).world().numbers(1), [0, 1]);
        assert_count!(game.events(), 0, Event::Disconnected { .. });
    });
}

#[test]
fn a_substitute_is_told_what_a_crash_has_undone_even_among_its_predecessors_numbers() {
    with_world(|mode| {
        let mut game = mode.start(seats(2).late_join(true));
        game.room_mut().pause();
        (0..5).for_each(|number| game.submit(1, &command(number)).unwrap());
        game.client_mut(1).leave();
        game.run(secs(1));
        let checkpoint = game.room_mut().checkpoint().unwrap();
        game.room_mut().resume();
        game.run(secs(1));
        let substitute = game.join(mode.link(40));
        (5..7).for_each(|number| game.submit(substitute, &command(number)).unwrap());
        game.run(secs(2));
        game.submit(substitute, &command(7)).unwrap();
        game.crash(&checkpoint, ms(100));
        game.run(secs(3));
        game.room_mut().resume();
        game.run(secs(3));
        assert_eq!(game.client(0).world().numbers(1), [0, 1, 2, 3, 4, 7]);
        assert_count!(game.client_events(substitute), 1, ClientEvent::CommandsLost { count: 2 });
    });
}
