//! How a returning player catches up: by frames, or by snapshot.

use crate::raw::*;
use crate::support::*;

/// How a player who claims this world is brought to tick 300.
fn resync(config: RoomConfigBuilder, world: Held) -> Option<Resync> {
    let mut host = Host::started(config.seats(2));
    host.ticks(300);
    host.connect(9, &hello(ticket(1), world));
    host.welcome(9)
}

#[test]
fn up_to_a_hundred_ticks_behind_gets_frames() {
    for tick in [300, 299, 200] {
        assert_eq!(resync(seats(2), at(tick)), Some(Resync::Frames), "{tick}");
    }
}

#[test]
fn further_behind_ahead_or_with_no_world_gets_a_snapshot() {
    for world in [at(199), at(0), at(301), at(Tick::MAX), Held::Fresh, Held::Spoiled] {
        assert_eq!(resync(seats(2), world), Some(Resync::Snapshot), "{world:?}");
    }
}

#[test]
fn a_world_from_another_match_or_epoch_never_gets_frames() {
    for (match_id, epoch) in [(2, 0), (1, 5)] {
        let world = Held::At { match_id, epoch, tick: 300 };
        assert_eq!(resync(seats(2), world), Some(Resync::Snapshot), "{world:?}");
    }
}

#[test]
fn limits_in_ticks_cover_the_same_time_at_another_rate() {
    assert_eq!(resync(seats(2).tick_rate(60), at(100)), Some(Resync::Frames));
    assert_eq!(resync(seats(2).tick_rate(60), at(99)), Some(Resync::Snapshot));
}

#[test]
fn frames_past_the_historys_bytes_go_and_a_resync_takes_a_snapshot() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(2).history_bytes(8 << 10));
        game.cut(1, secs(1));
        for number in 0..30 {
            game.submit(0, &padded(number, 500)).unwrap();
            game.run(ms(33));
        }
        await_event!(game, secs(2), Event::Reconnecting { by: Resync::Snapshot, .. });
        finish_together(&mut game);
    });
}

#[test]
fn a_rejoin_two_hours_in_costs_one_snapshot() {
    for relay in [false, true] {
        let mut game = started(seats(2), relay, Link::ms(40));
        game.run(secs(2 * 3600));
        game.restart(1);
        await_event!(game, secs(1), Event::Reconnected { .. });
        let stats = game.client(1).stats();
        assert!(stats.snapshots == 1 && stats.bytes_received < 1000, "{stats:?}");
        finish_in_sync(&mut game);
    }
}

#[test]
fn ten_players_who_resync_at_the_same_tick_share_one_snapshot() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(12));
        (2..12).for_each(|player| game.cut(player, secs(8)));
        play(&mut game, 0..220);
        finish_having_run(&mut game, 0..220);
        let stats = game.room().stats();
        assert_eq!((stats.snapshot_resyncs, stats.snapshots_taken), (10, 1));
    });
}

#[test]
fn a_download_may_outlast_the_history_the_silence_timeout_and_limbo() {
    in_every_mode(|mode| {
        let mut game = mode.start_with(seats(2), || Log::with_ballast(500_000));
        game.set_link(1, mode.link(40).bandwidth(12_000));
        game.restart(1);
        play(&mut game, 0..700);
        assert!(matches!(game.client(1).status(), ClientStatus::Loading { received: 1.., .. }));
        assert_eq!(state(&game, 1), SeatState::Reconnecting);
        play(&mut game, 700..1200);
        let rtt = game.client(1).stats().rtt.unwrap();
        assert!(rtt < ms(150), "the line is still choked: {rtt:?}");
        finish_having_run(&mut game, 0..1200);
        assert_eq!(game.room().stats().snapshots_taken, 1);
        assert_count!(game.events(), 1, Event::Disconnected { .. });
    });
}

#[test]
fn a_download_below_the_minimum_rate_is_cut_off() {
    in_every_mode(|mode| {
        let mut game = mode.start_with(seats(2), || Log::with_ballast(500_000));
        game.set_link(1, mode.link(40).bandwidth(2000));
        game.restart(1);
        await_event!(game, secs(40), Event::Disconnected { reason: Reason::TransferStalled, .. });
        assert_count!(game.events(), 0, Event::Disconnected { seat: Seat(0), .. });
    });
}

#[test]
fn a_cut_in_the_middle_of_a_download_loses_no_command() {
    in_every_mode(|mode| {
        let mut game = mode.start_with(seats(2), || Log::with_ballast(200_000));
        game.set_link(1, mode.link(40).bandwidth(50_000));
        game.cut(1, secs(5));
        play(&mut game, 0..150);
        assert!(matches!(game.client(1).status(), ClientStatus::Loading { received: 1.., .. }));
        game.cut(1, ms(100));
        play(&mut game, 150..400);
        finish_having_run(&mut game, 0..400);
        assert_eq!(desyncs(&game), []);
    });
}

#[test]
fn one_peer_cannot_make_the_room_save_every_tick() {
    let mut host = Host::started(seats(2));
    for conn in 10..910 {
        host.ticks(1);
        host.connect(conn, &hello(ticket(1), Held::Spoiled));
    }
    let saves = host.room.stats().snapshots_taken;
    assert!((2..=10).contains(&saves), "{saves} saves in 30 s");
}

#[test]
fn a_snapshot_is_verified_after_loading() {
    with_world(|mode| {
        let mut game = mode.start_with(seats(2), || Buggy::with(Bug::SavesAnotherState));
        game.restart(1);
        game.run(secs(30));
        assert_closed(&game, 1, Reason::NoSnapshot);
        assert_count!(game.events(), 5, Event::SnapshotRejected { .. });
        assert_count!(game.client_events(1), 5, ClientEvent::SnapshotRejected { .. });
        assert_count!(game.client_events(1), 0, ClientEvent::SnapshotLoaded { .. });
    });
}

#[test]
fn a_world_that_cannot_be_saved_costs_only_the_player_who_needed_it() {
    with_world(|mode| {
        let mut game = mode.start_with(seats(2), || Buggy::with(Bug::FailsToSave));
        game.restart(1);
        game.run(secs(2));
        assert_closed(&game, 1, Reason::NoSnapshot);
        assert_count!(game.events(), 1, Event::WorldFailed(_));
        assert_eq!(game.client(0).status(), ClientStatus::Playing);
    });
}

#[test]
fn a_snapshot_over_the_limit_is_a_typed_error() {
    in_every_mode(|mode| {
        let config = seats(2).max_snapshot_bytes(1000);
        let mut game = mode.start_with(config, || Log::with_ballast(1000));
        game.restart(1);
        game.run(secs(40));
        assert_closed(&game, 1, if mode.relay { Reason::NoDonor } else { Reason::NoSnapshot });
        let too_large = usize::from(!mode.relay);
        assert_count!(game.events(), too_large, Event::SnapshotTooLarge { limit: 1000, .. });
        assert_count!(game.events(), 0, Event::Disconnected { seat: Seat(0), .. });
    });
}
