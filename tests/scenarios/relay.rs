//! Rooms with no world: majorities, ties and donors.

use crate::desync::diverge;
use crate::raw::*;
use crate::support::*;

/// Takes several seconds to upload over [`slow`].
fn large() -> Log {
    Log::with_ballast(200_000)
}

fn slow(mode: Mode) -> Link {
    mode.link(40).bandwidth(40_000)
}

#[test]
fn two_players_stand_against_eight_spectators() {
    relayed(|mode| {
        let mut game = mode.start(seats(2).spectators(8));
        let spectators = [(); 8].map(|()| game.watch(mode.link(40)));
        game.run(secs(2));
        spectators.into_iter().for_each(|spectator| diverge(&mut game, spectator, 120));
        game.run(secs(5));
        assert_count!(game.events(), 8, Event::SpectatorDesync { .. });
        assert_count!(game.events(), 0, Event::Desync { .. } | Event::Undecided { .. });
        assert_eq!(game.room().stats().unverified_ticks, 0);
    });
}

#[test]
fn one_against_one_is_undecided_until_the_host_picks() {
    relayed(|mode| {
        for (winner, loser) in [(0, 1), (1, 0)] {
            let mut game = mode.start(seats(2));
            diverge(&mut game, 1, 60);
            play(&mut game, 0..200);
            assert_count!(game.events(), 1, Event::Undecided { .. } | Event::Desync { .. });
            let told = [0, 1].map(|client| game.client_events(client)).concat();
            assert_count!(told, 2, ClientEvent::Undecided { tick: 60 });
            game.room_mut().pick(Seat(winner)).unwrap();
            play(&mut game, 200..300);
            finish_having_run(&mut game, 0..300);
            assert_eq!(desyncs(&game), [(loser, 60)]);
            assert_count!(game.events(), 1, Event::Undecided { .. });
        }
    });
}

#[test]
fn a_player_in_limbo_does_not_hide_a_tie() {
    relayed(|mode| {
        let mut game = mode.start(seats(3));
        game.cut(0, secs(20));
        diverge(&mut game, 1, 60);
        game.run_to_tick(70);
        assert_count!(game.events(), 1, Event::Undecided { tick: 60, .. });
        assert_eq!(game.room_mut().pick(Seat(0)), Err(RoomError::NoTie(Seat(0))));
    });
}

#[test]
fn a_returning_player_breaks_a_tie() {
    relayed(|mode| {
        let mut game = mode.start(seats(3));
        game.cut(0, secs(2));
        diverge(&mut game, 1, 45);
        game.run(secs(6));
        assert_eq!(game.room_mut().pick(Seat(1)), Err(RoomError::NoTie(Seat(1))));
        finish_together(&mut game);
        assert_count!(game.events(), 1, Event::Desync { .. });
        assert_count!(game.events(), 1, Event::Repaired { seat: Seat(1) });
    });
}

#[test]
fn a_pick_settles_a_second_tie_as_it_did_the_first() {
    relayed(|mode| {
        let mut game = mode.start(seats(4));
        for (tick, winner) in [(60, 0), (300, 3)] {
            [2, 3].into_iter().for_each(|client| diverge(&mut game, client, tick));
            game.run_to_tick(tick + 30);
            game.room_mut().pick(Seat(winner)).unwrap();
            game.run(secs(3));
        }
        finish_together(&mut game);
        assert_eq!(desyncs(&game), [(2, 60), (3, 60), (0, 300), (1, 300)]);
    });
}

#[test]
fn a_majority_is_of_those_expected_and_not_of_those_who_answered() {
    let mut host = Host::of(Room::relay(seats(5).build().unwrap())).filled();
    for (conn, sum) in [(0, 7), (1, 7), (2, 8)] {
        host.send(conn, &checksum(0, sum));
    }
    host.ticks(61);
    assert_count!(host.events, 0, Event::Desync { .. });
    assert_eq!(host.room.stats().verified_ticks, 0);
    assert!(host.room.stats().unverified_ticks > 0);
}

#[test]
fn a_command_that_does_not_decode_is_skipped_alike_by_every_client() {
    relayed(|mode| {
        let mut game = mode.start(seats(3));
        game.send_to_room(2, &input(0, &[0xff, 0xff]));
        game.submit(0, &command(0)).unwrap();
        finish_together(&mut game);
        assert_eq!(game.room().stats().commands, 2);
        assert_eq!((desyncs(&game), game.client(1).world().commands.len()), (vec![], 1));
    });
}

#[test]
fn a_donors_upload_may_outlast_the_history_and_the_silence_timeout() {
    relayed(|mode| {
        let mut game = mode.start_with(seats(2), large);
        game.set_link(0, mode.link(40).bandwidth(10_000));
        game.restart(1);
        play(&mut game, 0..600);
        finish_having_run(&mut game, 0..600);
        assert_count!(
            game.events(),
            0,
            Event::DonorFailed { .. } | Event::Disconnected { seat: Seat(0), .. }
        );
        assert_eq!(game.room().stats().snapshots_taken, 1);
    });
}

#[test]
fn another_donor_takes_over_when_the_first_stalls_drops_or_leaves() {
    let faults: [fn(&mut Game); 4] = [
        |game| game.set_link(0, Link::ms(40).bandwidth(1500)),
        |game| game.freeze(0, secs(25)),
        |game| game.cut(0, secs(25)),
        |game| game.client_mut(0).leave(),
    ];
    relayed(|mode| {
        for fault in faults {
            let mut game = mode.start_with(seats(4), large);
            game.set_link(0, slow(mode));
            game.restart(3);
            game.run(secs(2));
            fault(&mut game);
            await_event!(game, secs(25), Event::Reconnected { seat: Seat(3) });
            assert_count!(game.events(), 1, Event::DonorFailed { seat: Seat(0) });
            assert_eq!(desyncs(&game), []);
        }
    });
}

#[test]
fn a_wrong_or_missing_snapshot_passes_to_another_donor_and_penalises_nobody() {
    relayed(|mode| {
        for bug in [Bug::SavesAnotherState, Bug::FailsToSave] {
            let mut game = mode.start_with(seats(3), Buggy::default);
            game.corrupt(0, |world| world.bug = bug);
            game.restart(2);
            game.run(secs(5));
            finish_together(&mut game);
            assert_count!(
                game.events(),
                1,
                Event::SnapshotRejected { .. } | Event::DonorFailed { .. }
            );
            assert_count!(game.events(), 0, Event::Desync { .. } | Event::Left { .. });
        }
    });
}

#[test]
fn one_good_donor_is_found_among_many_bad_ones() {
    relayed(|mode| {
        let mut game = mode.start_with(seats(8), Buggy::default);
        (0..6).for_each(|donor| game.corrupt(donor, |world| world.bug = Bug::SavesAnotherState));
        game.restart(7);
        await_event!(game, secs(60), Event::Reconnected { seat: Seat(7) });
        finish_together(&mut game);
    });
}

#[test]
fn a_recipient_that_rejects_every_snapshot_harms_no_donor() {
    relayed(|mode| {
        let mut game = mode.start_with(seats(3), Buggy::default);
        game.corrupt(2, |world| world.bug = Bug::FailsToLoad);
        game.cut(2, secs(5));
        game.run(secs(60));
        assert_closed(&game, 2, Reason::NoDonor);
        assert_count!(game.events(), 1, Event::Left { .. });
        assert_count!(game.events(), 0, Event::Desync { .. } | Event::DonorFailed { .. });
    });
}

#[test]
fn a_donor_that_diverges_as_it_is_asked_infects_nobody() {
    relayed(|mode| {
        let mut game = mode.start(seats(4));
        game.restart(3);
        await_event!(game, secs(1), Event::Reconnecting { .. });
        game.corrupt(0, |world| world.hash ^= 1);
        game.run(secs(5));
        finish_together(&mut game);
        assert_count!(game.events(), 1, Event::Desync { .. });
        assert_count!(game.events(), 1, Event::Repaired { seat: Seat(0) });
    });
}

#[test]
fn with_no_donor_the_returning_player_is_told_so() {
    relayed(|mode| {
        let mut game = mode.start(seats(2));
        game.run(secs(20));
        game.client_mut(0).leave();
        game.run(secs(1));
        game.restart(1);
        game.run(secs(2));
        assert_closed(&game, 1, Reason::NoDonor);
        assert_eq!(game.room().phase(), Phase::Finished);
    });
}

#[test]
fn a_player_waits_for_a_donor_who_is_only_away() {
    relayed(|mode| {
        let mut game = mode.start(seats(2));
        game.run(secs(20));
        game.cut(0, secs(15));
        game.restart(1);
        play(&mut game, 0..400);
        finish_having_run(&mut game, 0..400);
    });
}

#[test]
fn when_everyone_drops_at_once_all_come_back() {
    relayed(|mode| {
        let mut game = mode.start(seats(3));
        game.run(secs(20));
        (0..3).for_each(|player| game.cut(player, secs(15 + 2 * player as u64)));
        play(&mut game, 0..500);
        finish_having_run(&mut game, 0..500);
        assert_eq!(desyncs(&game), []);
    });
}

#[test]
fn a_snapshot_is_had_between_sparse_checksums() {
    relayed(|mode| {
        let mut game = mode.start(seats(3).checksum_interval(1000));
        game.restart(2);
        await_event!(game, secs(1), Event::Reconnected { seat: Seat(2) });
        finish_in_sync(&mut game);
    });
}

#[test]
fn the_host_of_a_relay_room_can_give_commands() {
    let mut host = Host::of(Room::relay(seats(1).build().unwrap())).filled();
    host.room.submit_any(&command(7)).unwrap();
    host.ticks(1);
    let entry = encode(&(0u8, encode(&command(7))));
    assert!(host.sent_to(0).any(|bytes| bytes[0] == FRAME && bytes.ends_with(&entry)));
}

#[test]
fn a_player_who_returns_during_a_tie_gets_frames_and_decides_it() {
    relayed(|mode| {
        let mut game = mode.start(seats(3));
        game.cut(2, secs(6));
        diverge(&mut game, 0, 60);
        game.run(secs(15));
        assert_eq!(game.client(2).stats().snapshots, 0);
        assert!(game.events().iter().any(|event| matches!(event, Event::Decided { .. })));
        finish_together(&mut game);
        assert!(matches!(desyncs(&game)[..], [(0, 60..)]));
    });
}

#[test]
fn no_welcome_or_frame_is_longer_than_the_room_says() {
    for (setup, padding) in [(1 << 20, 0), (0, 200_000)] {
        let config = seats(1).setup_data(vec![7; setup]).max_command_bytes(padding + 100);
        let config = config.build().unwrap();
        let limit = config.max_room_message();
        let mut host = Host::of(Room::relay(config)).filled();
        host.room.submit_any(&(0u32, vec![7u8; padding])).unwrap();
        host.ticks(1);
        let longest = host.sent_to(0).map(|bytes| bytes.len()).max().unwrap();
        assert!((setup + padding..=limit).contains(&longest), "{longest} of {limit}");
    }
    assert!(seats(200).build().unwrap().max_room_message() < 4 << 20);
}
