//! A match that outlives its room: a planned handover, or a crash.

use crate::raw::*;
use crate::support::*;

fn checkpoint() -> Vec<u8> {
    let mut host = Host::started(seats(2));
    host.ticks(10);
    host.send(0, &input(20, &encode(&padded(0, 100))));
    host.room.checkpoint().unwrap()
}

fn restore(config: RoomConfigBuilder, bytes: &[u8], epoch: u64) -> Result<Room<Log>, RestoreError> {
    Room::restore(config.build().unwrap(), Log::default(), bytes, epoch)
}

fn refusal(bytes: &[u8]) -> RestoreError {
    restore(seats(2), bytes, 1).unwrap_err()
}

#[test]
fn planned_handovers_lose_and_double_no_command() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(3).spectators(1));
        game.watch(mode.link(40));
        for (round, downtime) in (0..).zip([0, 1000, 17, 8000]) {
            play(&mut game, round * 300..round * 300 + 30);
            game.hand_over(ms(downtime));
            assert_eq!(state(&game, 0), SeatState::Disconnected);
            play(&mut game, round * 300 + 30..(round + 1) * 300);
        }
        finish_having_run(&mut game, 0..1200);
        assert_count!(game.events(), 12, Event::Reconnecting { by: Resync::Frames, .. });
        assert_count!(game.events(), 4, Event::Ended { reason: Reason::HandedOver, .. });
        assert_count!(game.events(), 0, Event::Desync { .. });
    });
}

#[test]
fn a_player_who_is_away_during_two_handovers_comes_back() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(3));
        game.cut(2, secs(10));
        for numbers in [0..60, 60..300] {
            game.hand_over(ms(500));
            play(&mut game, numbers);
        }
        finish_having_run(&mut game, 0..300);
    });
}

#[test]
fn a_lobby_can_be_handed_over() {
    in_every_mode(|mode| {
        let mut game = mode.empty(seats(2));
        game.join(mode.link(40));
        game.run(secs(1));
        game.hand_over(secs(1));
        game.join(mode.link(40));
        play(&mut game, 0..100);
        finish_having_run(&mut game, 0..100);
        assert_eq!(game.client(1).world().changes(0)[0], "Joined");
    });
}

#[test]
fn a_handover_keeps_the_pause_the_speed_the_delay_and_the_hosts_commands() {
    in_every_mode(|mode| {
        let mut game = started(seats(2), mode.relay, mode.clean_link(210));
        game.run(secs(10));
        game.room_mut().set_speed(110).unwrap();
        game.room_mut().pause();
        game.room_mut().submit(&command(7)).unwrap();
        game.hand_over(secs(1));
        game.run(secs(60));
        assert_eq!((game.room().tick(), game.room().speed()), (301, 110));
        assert_eq!(
            (game.client(0).status(), game.client(0).stats().delay),
            (ClientStatus::Paused, 8)
        );
        finish_together(&mut game);
        assert_eq!(game.client(0).world().commands, [(302, Issuer::Host, 7)]);
    });
}

#[test]
fn a_handover_remembers_who_was_kicked_and_who_has_diverged() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(4).late_join(true).desync_policy(DesyncPolicy::Report));
        game.cut(3, secs(5));
        game.room_mut().kick(Seat(3), "rude").unwrap();
        game.corrupt(2, |world| world.hash ^= 1);
        await_event!(game, secs(1), Event::Desync { .. });
        game.cut(2, secs(1));
        game.hand_over(secs(1));
        game.run(secs(8));
        assert_closed(&game, 3, Reason::Kicked("rude".into()));
        assert_count!(game.events(), 1, Event::Desync { .. });
        assert_count!(game.events(), 1, Event::Repaired { seat: Seat(2) });
    });
}

#[test]
fn a_delayed_spectator_can_join_right_after_a_handover() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(2).spectators(1).spectator_delay(secs(45)));
        game.run(secs(100));
        game.hand_over(ms(100));
        let spectator = game.watch(mode.link(40));
        game.run(secs(3));
        let lag = game.room().tick() - game.client(spectator).tick();
        assert!((1350..1360).contains(&lag), "{lag}");
        finish_together(&mut game);
    });
}

#[test]
fn after_a_crash_clients_that_ran_ahead_get_a_snapshot_even_once_the_room_has_passed_them() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(3).relay_keyframes(true));
        play(&mut game, 0..20);
        game.run(secs(1));
        let checkpoint = game.room_mut().checkpoint().unwrap();
        play(&mut game, 20..30);
        game.run(ms(500));
        game.crash(&checkpoint, ms(100));
        game.cut(2, secs(2));
        play(&mut game, 30..130);
        finish_together(&mut game);
        assert_count!(game.events(), 3, Event::Reconnecting { by: Resync::Snapshot, .. });
        assert_count!(game.client_events(2), 1, ClientEvent::CommandsLost { count: 10 });
        assert_eq!(game.client(0).world().numbers(2), Vec::from_iter((0..20).chain(30..130)));
        assert_eq!(desyncs(&game), []);
    });
}

#[test]
fn two_rooms_restored_from_one_checkpoint_are_different_timelines() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(2).relay_keyframes(true));
        let checkpoint = game.room_mut().checkpoint().unwrap();
        for number in 0..2 {
            game.crash(&checkpoint, ms(100));
            game.room_mut().submit(&command(number)).unwrap();
            game.cut(1, secs(2 + u64::from(number)));
            game.run(secs(4));
        }
        finish_together(&mut game);
        assert_eq!((desyncs(&game), game.client(1).world().commands.len()), (vec![], 1));
    });
}

#[test]
fn only_a_world_from_before_the_split_gets_frames() {
    for (tick, by) in [(9, Resync::Frames), (10, Resync::Frames), (11, Resync::Snapshot)] {
        let mut host = Host::of(restore(seats(2), &checkpoint(), 1).unwrap());
        host.ticks(20);
        host.connect(9, &hello(ticket(1), at(tick)));
        assert_eq!(host.welcome(9), Some(by), "{tick}");
    }
}

#[test]
fn a_relay_room_that_crashes_with_no_snapshot_ends_with_a_reason() {
    relayed(|mode| {
        let mut game = mode.start(seats(2));
        game.run(secs(20));
        let checkpoint = game.room_mut().checkpoint().unwrap();
        game.run(secs(1));
        game.crash(&checkpoint, ms(100));
        game.run(secs(5));
        (0..2).for_each(|client| assert_closed(&game, client, Reason::NoDonor));
        assert_count!(game.events(), 1, Event::Ended { reason: Reason::NoDonor, .. });
    });
}

#[test]
fn another_kind_of_file_is_not_a_checkpoint() {
    let mut game = started(seats(1).record(true), false, Link::ms(0));
    game.finish();
    for bytes in [&[][..], b"{}", game.recording()] {
        assert_eq!(refusal(bytes), RestoreError::NotACheckpoint);
    }
}

#[test]
fn a_checkpoint_cut_at_any_byte_is_truncated() {
    let bytes = checkpoint();
    for len in 1..bytes.len() {
        assert_eq!(refusal(&bytes[..len]), RestoreError::Cut, "{len}");
    }
}

#[test]
fn a_checkpoint_with_any_byte_flipped_or_added_is_corrupt() {
    let bytes = checkpoint();
    for at in 8..bytes.len() {
        let mut bytes = bytes.clone();
        bytes[at] ^= 0x10;
        assert_eq!(refusal(&bytes), RestoreError::Corrupt, "{at}");
    }
    assert_eq!(refusal(&[&bytes[..], &[0]].concat()), RestoreError::Corrupt);
}

#[test]
fn a_checkpoint_of_a_newer_version_says_so() {
    let mut bytes = checkpoint();
    bytes[8..10].copy_from_slice(&900u16.to_le_bytes());
    let check = codec::checksum(&bytes[..10]) as u32;
    bytes[10..14].copy_from_slice(&check.to_le_bytes());
    assert_eq!(refusal(&bytes), RestoreError::NewerVersion(900));
}

#[test]
fn a_config_of_another_match_is_refused_by_field() {
    let cases = [
        (RoomConfig::builder(2), "`match_id` is 1 in the checkpoint and 2 in the config"),
        (seats(2).build_id("b"), "`build_id` is \"\" in the checkpoint and \"b\" in the config"),
        (seats(3), "`seats` is 2 in the checkpoint and 3 in the config"),
        (seats(2).tick_rate(60), "`tick_rate` is 30 in the checkpoint and 60 in the config"),
        (
            seats(2).max_command_depth(9),
            "`max_command_depth` is 64 in the checkpoint and 9 in the config",
        ),
    ];
    for (config, message) in cases {
        let error = restore(config, &checkpoint(), 1).unwrap_err();
        assert!(matches!(error, RestoreError::Mismatch { .. }), "{error:?}");
        assert_eq!(error.to_string(), message);
    }
}

#[test]
fn a_waiting_command_past_the_new_limits_is_refused_and_not_lost() {
    let error = restore(seats(2).max_command_bytes(50), &checkpoint(), 1).unwrap_err();
    assert_eq!(error, RestoreError::Command(CommandError::TooLarge { size: 102, limit: 50 }));
}

#[test]
fn an_epoch_that_the_match_has_had_is_refused() {
    let second = restore(seats(2), &checkpoint(), 5).unwrap().checkpoint().unwrap();
    let third = restore(seats(2), &second, 6).unwrap().checkpoint().unwrap();
    for epoch in [0, 5, 6] {
        assert_eq!(restore(seats(2), &third, epoch).err(), Some(RestoreError::EpochReused(epoch)));
    }
}

#[test]
fn a_relay_checkpoint_gives_a_world_only_if_it_has_a_snapshot() {
    for keyframes in [false, true] {
        let mut game = started(seats(2).relay_keyframes(keyframes), true, Link::ms(40));
        play(&mut game, 0..900);
        game.room_mut().pause();
        game.run(secs(1));
        let room = restore(seats(2), &game.room_mut().checkpoint().unwrap(), 1);
        let world = keyframes.then(|| game.client(0).world().clone()).ok_or(RestoreError::NoWorld);
        assert_eq!(room.map(|room| room.into_world().unwrap()), world);
    }
}

#[test]
fn a_world_that_will_not_load_is_named() {
    let world = Buggy::with(Bug::FailsToLoad);
    let error = Room::restore(seats(2).build().unwrap(), world, &checkpoint(), 1).unwrap_err();
    assert_eq!(error, RestoreError::World(StateError::new("FailsToLoad")));
}

#[test]
fn a_handover_that_cannot_save_leaves_the_match_running() {
    let room = Room::new(seats(1).build().unwrap(), Buggy::with(Bug::FailsToSave)).unwrap();
    let mut host = Host::of(room).filled();
    assert_eq!(host.room.hand_over(), Err(RoomError::World(StateError::new("FailsToSave"))));
    host.ticks(3);
    assert_eq!((host.room.tick(), host.closed), (3, vec![]));
}

#[test]
fn a_handover_in_the_middle_of_a_download_loses_nothing() {
    in_every_mode(|mode| {
        let mut game = mode.start_with(seats(2), || Log::with_ballast(200_000));
        game.set_link(1, mode.link(40).bandwidth(100_000));
        game.restart(1);
        play(&mut game, 0..30);
        assert!(matches!(game.client(1).status(), ClientStatus::Loading { received: 1.., .. }));
        game.hand_over(secs(1));
        play(&mut game, 30..200);
        finish_having_run(&mut game, 0..200);
    });
}

#[test]
fn a_crash_back_to_the_lobby_starts_the_match_again() {
    with_world(|mode| {
        let mut game = mode.empty(seats(2));
        game.join_all(mode.link(40));
        let checkpoint = game.room_mut().checkpoint().unwrap();
        play(&mut game, 0..100);
        game.run(secs(1));
        game.crash(&checkpoint, secs(1));
        play(&mut game, 100..200);
        finish_having_run(&mut game, 100..200);
        assert_eq!(desyncs(&game), []);
    });
}

#[test]
fn a_player_who_was_away_for_a_relay_crash_is_the_donor_for_those_who_ran_ahead() {
    relayed(|mode| {
        let mut game = mode.start(seats(3));
        game.run(secs(20));
        game.cut(0, secs(5));
        game.run(secs(1));
        let checkpoint = game.room_mut().checkpoint().unwrap();
        game.run(secs(1));
        game.crash(&checkpoint, ms(100));
        play(&mut game, 0..200);
        finish_having_run(&mut game, 0..200);
    });
}

#[test]
fn a_lobby_handover_does_not_blind_the_check_of_tick_zero() {
    in_every_mode(|mode| {
        let mut game = mode.empty(seats(3).auto_start(false));
        game.join_all(mode.link(40));
        game.corrupt(1, |world| world.diverge_at = Some(0));
        game.run(secs(1));
        game.hand_over(secs(1));
        game.run(secs(3));
        game.room_mut().start();
        finish_together(&mut game);
        assert_eq!(desyncs(&game), [(1, 0)]);
    });
}
