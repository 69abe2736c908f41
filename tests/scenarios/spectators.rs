//! Spectators see the match, perhaps late, and change nothing in it.

use crate::raw::*;
use crate::support::*;

#[test]
fn spectators_join_at_any_time_and_take_no_seat() {
    in_every_mode(|mode| {
        let mut game = mode.empty(seats(2).spectators(3).auto_start(false));
        game.join_all(mode.link(40));
        game.watch(mode.link(40));
        game.run(secs(1));
        game.room_mut().start();
        for numbers in [0..10, 10..400] {
            play(&mut game, numbers);
            game.watch(mode.link(40));
        }
        assert_eq!(game.submit(2, &command(0)), Err(CommandError::NoSeat));
        finish_having_run(&mut game, 0..400);
        assert_eq!((game.client(4).seat(), game.client(4).world().seat_changes.len()), (None, 2));
        assert_count!(game.events(), 3, Event::SpectatorJoined { .. });
    });
}

#[test]
fn a_distant_or_frozen_spectator_changes_no_delay_verdict_or_pace() {
    in_every_mode(|mode| {
        let mut game = started(seats(2).spectators(2), mode.relay, mode.clean_link(40));
        let [_, frozen] = [900, 40].map(|rtt| game.watch(mode.link(rtt)));
        game.run(secs(2));
        game.freeze(frozen, secs(60));
        game.run(secs(18));
        assert_eq!((game.room().tick(), game.room().stats().unverified_ticks), (601, 0));
        assert_count!(
            game.events(),
            0,
            Event::DelayAnnounced { .. } | Event::ChecksumTimeout { .. }
        );
        assert_count!(game.events(), 1, Event::SpectatorLeft { reason: Reason::Silent, .. });
    });
}

#[test]
fn a_spectator_that_sends_a_command_or_a_checksum_is_closed() {
    for bytes in [order(0, 666), checksum(0, 0xbad)] {
        let mut host = Host::started(seats(1).spectators(1));
        host.connect(9, &spectator_hello(ticket(9)));
        host.send(9, &bytes);
        host.ticks(3);
        assert_eq!(host.close_reason(9), Some(Reason::Fault(Fault::Unexpected)));
        assert_eq!((host.room.stats().commands, host.room.stats().desyncs), (0, 0));
    }
}

#[test]
fn places_are_limited_and_come_free_again() {
    let mut host = Host::started(seats(1).spectators(1));
    host.connect(7, &spectator_hello(ticket(7)));
    host.connect(8, &spectator_hello(ticket(8)));
    assert_eq!((host.close_reason(7), host.close_reason(8)), (None, Some(Reason::Full)));
    host.handle(Message::disconnected(7));
    host.connect(9, &spectator_hello(ticket(8)));
    assert_eq!((host.close_reason(9), host.room.stats().spectators), (None, 1));
}

#[test]
fn a_closed_room_admits_only_its_spectator_tickets_and_those_only_to_watch() {
    let config = seats(2).tickets([ticket(0)]).spectator_tickets([ticket(7)]).spectators(5);
    let mut host = Host::new(config);
    host.connect(6, &hello(ticket(7), Held::Fresh));
    host.connect(7, &spectator_hello(ticket(7)));
    host.connect(8, &spectator_hello(ticket(8)));
    let unknown = Some(Reason::UnknownTicket);
    assert_eq!([6, 7, 8].map(|conn| host.close_reason(conn)), [unknown.clone(), None, unknown]);
}

#[test]
fn a_kicked_spectator_stays_out() {
    let mut host = Host::started(seats(1).spectators(1));
    host.connect(7, &spectator_hello(ticket(7)));
    [0, 7].into_iter().for_each(|conn| host.room.kick_spectator(conn, "spy").unwrap());
    host.connect(8, &spectator_hello(ticket(7)));
    let kicked = Some(Reason::Kicked("spy".into()));
    assert_eq!([0, 7, 8].map(|conn| host.close_reason(conn)), [None, kicked.clone(), kicked]);
}

#[test]
fn the_delay_covers_a_spectators_frames_and_snapshots_until_the_end() {
    in_every_mode(|mode| {
        for joins_after in [0, 50, 200] {
            let mut game = mode.start(seats(2).spectators(1).spectator_delay(secs(120)));
            game.run(secs(joins_after));
            let spectator = game.watch(mode.link(40));
            let lag = |game: &Game| game.room().tick() - game.client(spectator).tick();
            for fault in [
                |_: &mut Game| {},
                |game: &mut Game| game.cut(2, secs(20)),
                |game: &mut Game| game.restart(2),
            ] {
                fault(&mut game);
                let peeks = |game: &Game| game.client(spectator).tick() > 0 && lag(game) < 3600;
                assert!(!game.run_until(secs(130), peeks), "{game:?}");
                assert!(lag(&game) < 3610, "{} behind: {:?}", lag(&game), game.events());
            }
            finish_together(&mut game);
        }
    });
}

#[test]
fn a_delayed_spectator_on_a_slow_link_still_gets_the_end() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(2).spectators(1).spectator_delay(secs(60)));
        game.watch(mode.link(200).bandwidth(50_000));
        for number in 0..1200 {
            game.submit(0, &padded(number, 500)).unwrap();
            game.run(ms(50));
        }
        finish_together(&mut game);
    });
}

#[test]
fn a_thousand_spectators_cost_one_encoding_a_frame() {
    for (delay, encodings) in [(0, 1), (1, 2)] {
        let mut host = Host::started(seats(2).spectators(1000).spectator_delay(secs(delay)));
        for conn in 10..1010 {
            host.connect(conn, &spectator_hello(u128::from(conn).to_le_bytes().into()));
        }
        host.ticks(40);
        host.sent.clear();
        host.ticks(1);
        let frames: Vec<_> = host.sent.iter().filter(|sent| sent.1[0] >= FRAME).collect();
        assert_eq!(frames.len(), encodings);
        assert_eq!(frames.iter().map(|sent| sent.0.len()).sum::<usize>(), 1002);
    }
}

#[test]
fn what_is_kept_for_delayed_spectators_is_bounded_in_bytes() {
    let config = seats(1).spectators(1).spectator_delay(secs(300)).keyframe_interval(secs(1));
    let config = config.keyframe_bytes(200_000).build().unwrap();
    let mut host = Host::of(Room::new(config, Log::with_ballast(50_000)).unwrap()).filled();
    let heap = allocation_counter::measure(|| {
        host.ticks(12_000);
        host.sent = Vec::new();
    });
    assert!(heap.bytes_current < 1_000_000, "{heap:?}");
    host.connect(9, &spectator_hello(ticket(9)));
    assert!(host.sent_to(9).any(|bytes| bytes.len() > 8000), "no chunk of a snapshot");
}

#[test]
fn a_spectator_is_told_when_the_history_is_too_small_for_the_delay() {
    in_every_mode(|mode| {
        let config = seats(2).spectators(1).spectator_delay(secs(20)).history_bytes(1024);
        let mut game = mode.start(config);
        play(&mut game, 0..600);
        let spectator = game.watch(mode.link(40));
        play(&mut game, 600..2600);
        assert_eq!(game.client(spectator).tick(), 0);
        let reason = if mode.relay { Reason::NoDonor } else { Reason::NoSnapshot };
        assert_closed(&game, spectator, reason);
    });
}
