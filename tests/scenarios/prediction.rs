//! The world that runs ahead: how soon it shows a command, what it costs, and that it is right.

use std::time::Duration;

use lockstep_room::replay::{Player, Reader};
use lockstep_room::testkit::Machine;

use crate::support::*;

/// Client 0 predicts, and has had time to measure its link.
fn predicting(mode: Mode, config: RoomConfigBuilder, link: Link, settings: Prediction) -> Game {
    let mut game = mode.empty(config);
    game.join(link);
    game.join_all(mode.clean_link(40));
    game.predict(0, settings);
    game.run(secs(6));
    game
}

fn on_link(mode: Mode, rtt: u64) -> Game {
    predicting(mode, seats(2), mode.clean_link(rtt), Prediction::default())
}

fn lead(game: &Game) -> u64 {
    game.client(0).predicted_tick() - game.client(0).tick()
}

/// How long a command takes to show in the predicted world.
fn felt(game: &mut Game, number: u32) -> Duration {
    let given = game.now();
    game.submit(0, &command(number)).unwrap();
    assert!(
        game.run_until(secs(2), |game| game
            .client(0)
            .predicted_world()
            .numbers(0)
            .contains(&number))
    );
    game.now() - given
}

/// The times between the predicted world's steps, for so long.
fn gaps(game: &mut Game, time: Duration) -> Vec<Duration> {
    let (mut times, mut tick) = (Vec::new(), game.client(0).predicted_tick());
    game.run_until(time, |game| {
        let before = std::mem::replace(&mut tick, game.client(0).predicted_tick());
        times.extend((before..tick).map(|_| game.now()));
        false
    });
    times.windows(2).map(|pair| pair[1] - pair[0]).collect()
}

/// With no more input, the confirmed world becomes what is predicted now.
#[track_caller]
fn assert_comes_true(game: &mut Game) {
    let (tick, predicted) =
        (game.client(0).predicted_tick(), game.client(0).predicted_world().clone());
    assert!(lead(game) > 0, "{:?}", game.client(0));
    assert!(game.run_until(secs(5), |game| game.client(0).tick() >= tick));
    assert_eq!((game.client(0).tick(), game.client(0).world()), (tick, &predicted));
}

#[test]
fn ones_own_command_shows_at_the_next_tick_at_any_ping_and_needs_no_rollback() {
    in_every_mode(|mode| {
        for rtt in [0, 40, 130, 250, 400] {
            let mut game = on_link(mode, rtt);
            let rollbacks = game.client(0).stats().rollbacks;
            for number in 0..40 {
                game.run(ms(7 * u64::from(number)));
                assert!(felt(&mut game, number) <= ms(35), "{rtt} ms, command {number}");
            }
            game.run(secs(1));
            assert_eq!(
                (game.client(0).stats().rollbacks, game.room().stats().late_commands),
                (rollbacks, 0)
            );
            assert!(lead(&game) <= rtt * 30 / 1000 + 2, "{} ticks at {rtt} ms", lead(&game));
            finish_in_sync(&mut game);
        }
    });
}

#[test]
fn commands_show_at_the_next_tick_while_the_round_trip_is_first_measured() {
    in_every_mode(|mode| {
        for rtt in [0, 130, 250] {
            let mut game = mode.empty(seats(2));
            game.join_all(mode.clean_link(rtt));
            game.predict(0, Prediction::default());
            assert!(game.run_until(secs(5), |game| game.client(0).tick() > 1));
            for number in 0..60 {
                game.run(ms(30));
                let felt = felt(&mut game, number);
                assert!(felt <= ms(35), "{felt:?} at {rtt} ms, command {number}");
            }
            assert_eq!(game.client(0).stats().predicted_stalls, 0);
            finish_in_sync(&mut game);
        }
    });
}

#[test]
fn another_players_command_is_one_correction() {
    in_every_mode(|mode| {
        let mut game = on_link(mode, 100);
        let seen = game.client_events(0).len();
        game.submit(1, &command(7)).unwrap();
        game.run(secs(1));
        let ran_at = game.client(0).world().commands[0].0;
        assert_eq!(
            game.client_events(0)[seen..],
            [ClientEvent::Corrected { tick: ran_at, depth: 3 }]
        );
        assert_comes_true(&mut game);
    });
}

#[test]
fn nothing_of_the_predicted_world_reaches_the_room_a_save_or_the_replay() {
    /// Goes wrong in every predicted frame.
    #[derive(Default)]
    struct Sloppy(Log);

    impl Simulation for Sloppy {
        type Command = Command;

        fn step(&mut self, frame: &Frame<'_, Command>) {
            self.0.step(frame);
            self.0.hash ^= u64::from(frame.is_predicted());
        }

        fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
            self.0.save(out)
        }

        fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
            self.0.load(bytes)
        }
    }

    relayed(|mode| {
        let mut game = mode.start_with(seats(2).record(true), Sloppy::default);
        game.predict(0, Prediction::default().refresh(ms(500)));
        game.restart(1);
        game.run(secs(5));
        let rollbacks = game.client(0).stats().rollbacks;
        game.run(secs(5));
        assert!((9..=10).contains(&(game.client(0).stats().rollbacks - rollbacks)));

        let saved = game.client(0).save_game().unwrap();
        finish_together(&mut game);
        assert_count!(game.events(), 0, Event::Desync { .. } | Event::Undecided { .. });
        let mut replay = Player::new(Reader::new(game.recording()), "", Sloppy::default()).unwrap();
        replay.seek(saved.tick()).unwrap();
        assert_eq!(codec::decode::<Log>(saved.state()).unwrap(), replay.world().0);
    });
}

#[test]
fn the_pace_is_even_through_late_frames_up_to_the_limit() {
    in_every_mode(|mode| {
        let mut game = on_link(mode, 100);
        game.black_out(0, ms(300));
        assert!(gaps(&mut game, secs(10)).iter().all(|gap| (ms(28)..ms(38)).contains(gap)));

        game.black_out(0, secs(2));
        game.run(ms(1900));
        assert_eq!(lead(&game), 15);
        game.run(secs(10));
        assert_eq!(game.client(0).stats().predicted_stalls, 1);
        assert_comes_true(&mut game);
    });
}

#[test]
fn the_lead_follows_the_link_gradually() {
    relayed(|mode| {
        let mut game = on_link(mode, 40);
        for (rtt, expected) in [(250, 7..=9), (40, 1..=3)] {
            game.set_link(0, mode.clean_link(rtt));
            let gaps = gaps(&mut game, secs(40));
            assert!(gaps.iter().all(|gap| (ms(22)..ms(45)).contains(gap)), "{gaps:?}");
            assert!(expected.contains(&lead(&game)), "{}", lead(&game));
        }
    });
}

#[test]
fn input_delay_buys_shorter_rollbacks() {
    relayed(|mode| {
        let mut game =
            predicting(mode, seats(2), mode.clean_link(200), Prediction::default().input_delay(4));
        assert!((ms(133)..=ms(167)).contains(&felt(&mut game, 0)));
        let seen = game.client_events(0).len();
        game.submit(1, &command(0)).unwrap();
        game.run(secs(1));
        assert!(matches!(game.client_events(0)[seen..], [ClientEvent::Corrected { depth: 2, .. }]));
        assert_eq!(game.room().stats().late_commands, 0);
    });
}

#[test]
fn a_command_that_comes_late_stays_in_view_and_one_that_is_refused_goes() {
    in_every_mode(|mode| {
        let config =
            seats(2).command_filter(|_, bytes| if bytes[0] == 13 { Err(0) } else { Ok(()) });
        let mut game = predicting(mode, config, mode.clean_link(100), Prediction::default());
        game.black_out(0, ms(200));
        felt(&mut game, 1);
        assert!(
            !game.run_until(secs(2), |game| game.client(0).predicted_world().numbers(0) != [1])
        );
        assert_eq!(game.room().stats().late_commands, 1);

        felt(&mut game, 13);
        game.run(ms(300));
        assert_eq!(game.client(0).predicted_world().numbers(0), [1]);
        game.run(secs(1));
        assert_comes_true(&mut game);
    });
}

#[test]
fn no_command_lands_in_the_predicted_past_through_pauses_and_changes_of_speed() {
    in_every_mode(|mode| {
        let mut game = on_link(mode, 150);
        let changes: [fn(&mut Room<Log>); 6] = [
            Room::pause,
            Room::resume,
            |room| room.set_speed(400).unwrap(),
            |room| room.set_speed(50).unwrap(),
            |room| room.set_speed(100).unwrap(),
            Room::pause,
        ];
        let mut shown_when_given = Vec::new();
        for change in changes {
            // A slowdown takes the lead back, and the commands that are then on their way with it.
            game.run(ms(90));
            change(game.room_mut());
            game.run(ms(90));
            for _ in 0..20 {
                game.submit(0, &command(shown_when_given.len() as u32)).unwrap();
                shown_when_given.push(game.client(0).predicted_tick());
                game.run(ms(47));
            }
        }
        game.room_mut().resume();
        game.run(secs(2));
        let ran = &game.client(0).world().commands;
        assert_eq!(ran.len(), shown_when_given.len());
        for (ran, shown) in ran.iter().zip(shown_when_given) {
            assert!(ran.0 > shown, "{ran:?} was given at {shown}");
        }
        assert!(felt(&mut game, 999) <= ms(35));
        assert_comes_true(&mut game);
    });
}

#[test]
fn it_is_right_again_after_a_drop_a_restart_a_repair_a_handover_and_a_crash() {
    with_world(|mode| {
        let faults: [fn(&mut Game, &[u8]); 6] = [
            |game, _| game.cut(0, ms(300)),
            |game, _| game.cut(0, secs(5)),
            |game, _| game.restart(0),
            |game, _| game.corrupt(0, |world| world.hash ^= 1),
            |game, _| _ = game.hand_over(ms(200)),
            |game, checkpoint| _ = game.crash(checkpoint, ms(200)),
        ];
        for fault in faults {
            let mut game = on_link(mode, 100);
            let checkpoint = game.room_mut().checkpoint().unwrap();
            play(&mut game, 0..10);
            fault(&mut game, &checkpoint);
            play(&mut game, 10..20);
            game.run(secs(10));
            assert!(felt(&mut game, 99) <= ms(35));
            assert_comes_true(&mut game);
            finish_together(&mut game);
        }
    });
}

#[test]
fn a_command_that_waits_out_a_crash_is_not_aimed_from_the_lost_ticks() {
    with_world(|mode| {
        let mut game = on_link(mode, 100);
        let checkpoint = game.room_mut().checkpoint().unwrap();
        game.run(secs(12));
        _ = game.crash(&checkpoint, secs(1));
        game.submit(0, &command(7)).unwrap();
        game.run(secs(10));
        assert_eq!(game.client(1).world().numbers(0), [7]);
    });
}

#[test]
fn at_the_end_the_game_is_shown_the_final_world() {
    in_every_mode(|mode| {
        let mut game = on_link(mode, 250);
        game.room_mut().end();
        assert!(game.run_until(secs(2), |game| game.client(0).reached_end()));
        assert_eq!(game.client(0).predicted_tick(), game.room().tick());
    });
}

#[test]
fn a_machine_too_slow_for_two_worlds_keeps_up_and_costs_the_others_nothing() {
    with_world(|mode| {
        for step in [8, 14, 25] {
            let mut game = on_link(mode, 60);
            game.set_machine(0, Machine::default().step(ms(step)).copy(ms(step)));
            let delay = game.client(1).stats().delay;
            play(&mut game, 0..600);
            assert!(
                game.room().tick() - game.client(0).tick() < 10,
                "{step} ms: {:?}",
                game.client(0)
            );
            assert!(game.longest_poll(0) < ms(250), "{step} ms: {:?}", game.longest_poll(0));
            assert!(game.client(1).stats().delay <= delay, "{step} ms");
            assert_count!(game.events(), 0, Event::Lagging { .. });
        }
    });
}

#[test]
fn a_distant_player_who_predicts_raises_nobodys_input_delay_until_it_stops() {
    relayed(|mode| {
        let mut game = on_link(mode, 300);
        game.client_mut(0).reconnect();
        game.run(secs(20));
        assert_eq!(game.client(1).stats().delay, 3);
        game.client_mut(0).stop_predicting();
        game.run(secs(10));
        assert!(game.client(1).stats().delay >= 10);
    });
}

#[test]
fn a_world_that_cannot_be_copied_plays_on_without_prediction() {
    let mut game = Match::new(seats(1).build().unwrap(), || Buggy::with(Bug::FailsToLoad));
    game.join_all(Link::ms(100));
    game.predict(0, Prediction::default());
    game.run(secs(2));
    assert_count!(game.client_events(0), 1, ClientEvent::PredictionFailed { .. });
    assert_eq!(game.client(0).predicted_tick(), game.client(0).tick());
    finish_together(&mut game);
}

#[test]
fn prediction_can_be_switched_in_mid_match_and_starts_after_a_lobby() {
    let mut game = empty(seats(1).lobby(true), true);
    game.join_all(Link::ms(200));
    game.predict(0, Prediction::default());
    game.client_mut(0).set_ready(true).unwrap();
    game.run(secs(6));
    assert!(felt(&mut game, 0) <= ms(35));
    assert!(game.client_mut(0).stop_predicting().is_some());
    assert!(felt(&mut game, 1) > ms(200));
    game.predict(0, Prediction::default());
    game.run(ms(100));
    assert!(felt(&mut game, 2) <= ms(35));
    assert_comes_true(&mut game);
}

#[test]
fn under_the_soonest_policy_a_command_runs_in_the_first_open_tick_and_is_not_late() {
    in_every_mode(|mode| {
        let mut game = mode.empty(seats(2).delay_policy(DelayPolicy::Soonest));
        game.join_all(mode.clean_link(100));
        game.run(secs(2));
        for number in 0..20 {
            game.submit(1, &command(number)).unwrap();
            game.run(ms(50) - Duration::from_micros(1));
            let first_open = game.room().tick() + 1;
            game.run(ms(207));
            assert_eq!(game.client(1).world().commands.last().unwrap().0, first_open);
        }
        assert_eq!((game.room().stats().late_commands, game.room().stats().delay_changes), (0, 0));
    });
}
