//! Bytes that break the protocol close one connection, with a cause, and harm nobody else.

use crate::raw::*;
use crate::support::*;

#[test]
fn a_players_bad_bytes_are_named_and_cost_nobody_a_command() {
    let cases = [
        (vec![], Fault::Malformed),
        (vec![0x7f], Fault::Malformed),
        (vec![0xff; 40], Fault::Malformed),
        (vec![0x85, 0, 0, 1], Fault::Malformed),
        (ack(Tick::MAX), Fault::Malformed),
        (ack(1_000_000), Fault::OutOfSequence),
        (numbered(1_000_000), Fault::OutOfSequence),
        (hello(ticket(9), Held::Fresh), Fault::Unexpected),
    ];
    in_every_mode(|mode| {
        for (bytes, fault) in &cases {
            let mut game = mode.start(seats(2));
            play(&mut game, 0..10);
            game.send_to_room(1, bytes);
            play(&mut game, 10..20);
            finish_having_run(&mut game, 0..20);
            let cause = Reason::Fault(*fault);
            assert_count!(game.events(), 1, Event::Disconnected { .. });
            assert_count!(game.events(), 1, Event::Disconnected { seat: Seat(1), reason, .. } if *reason == cause);
            assert!(game.client_events(1).contains(&ClientEvent::Disconnected { reason: cause }));
        }
    });
}

#[test]
fn anything_before_a_hello_is_refused() {
    for bytes in [ack(0), order(0, 0), vec![1], encode(&(3u8, 1u64))] {
        let mut host = Host::started(seats(1));
        host.connect(9, &bytes);
        assert_eq!(host.close_reason(9), Some(Reason::Fault(Fault::Unexpected)), "{bytes:?}");
        assert_count!(host.events, 1, Event::Refused { conn: 9, .. });
    }
}

#[test]
fn a_hello_that_is_cut_short_or_comes_by_datagram_takes_no_seat() {
    let hello = hello(ticket(0), at(300));
    let cut = (0..hello.len()).map(|len| Message::received(0, &hello[..len]));
    for message in cut.chain([Message::datagram(0, &hello)]) {
        let mut host = Host::new(seats(1));
        host.handle(Message::connected(0));
        host.handle(message);
        host.poll();
        assert!(matches!(host.close_reason(0), Some(Reason::Fault(_))), "{message:?}");
        assert_eq!(host.room.player(Seat(0)).unwrap().state, SeatState::Vacant);
    }
}

#[test]
fn claiming_to_have_loaded_a_snapshot_does_not_get_round_the_back_off() {
    let mut host = Host::started(seats(1).max_repairs(1000));
    for tick in 1..=900 {
        host.ticks(1);
        host.send(0, &checksum(tick, 0xbad));
        host.send(0, &encode(&(3u8, host.room.stats().snapshots_taken)));
    }
    let saves = host.room.stats().snapshots_taken;
    assert!((2..=10).contains(&saves), "{saves} saves in 30 s");
}

#[test]
fn a_donor_that_claims_a_huge_state_is_closed() {
    let mut host = Host::of(Room::relay(seats(2).build().unwrap())).filled();
    host.ticks(5);
    host.connect(9, &hello(ticket(1), Held::Spoiled));
    host.send(0, &encode(&(5u8, 1u64, u64::MAX)));
    assert_eq!(host.close_reason(0), Some(Reason::Fault(Fault::Flood)));
}

#[test]
fn a_client_given_bad_bytes_names_the_fault_and_recovers() {
    let snapshot_of = |len: u64| encode(&(4u8, 1u64, 0u64, len, 0u64, [0u8; 4]));
    let cases = [
        (vec![], Fault::Malformed),
        (vec![0x7f], Fault::Malformed),
        (vec![0xff; 40], Fault::Malformed),
        // A speed of zero.
        (vec![3, 0, 0], Fault::Malformed),
        // A frame with a seat that the match does not have.
        (vec![FRAME, 0x7d, 0], Fault::Malformed),
        // Frames that skip ahead, and a chunk of no snapshot.
        (encode(&(0x81u8, 1_000_000u64, 0u8)), Fault::OutOfSequence),
        (vec![5, 1, 1, 0], Fault::OutOfSequence),
        (snapshot_of(u64::MAX), Fault::Flood),
    ];
    in_every_mode(|mode| {
        for (bytes, fault) in &cases {
            let mut game = mode.start(seats(3));
            game.send_to_client(1, bytes);
            play(&mut game, 0..60);
            finish_having_run(&mut game, 0..60);
            let named = ClientEvent::Disconnected { reason: Reason::Fault(*fault) };
            assert!(
                game.client_events(1).contains(&named),
                "{bytes:?}: {:?}",
                game.client_events(1)
            );
            assert_eq!(desyncs(&game), []);
        }
    });
}

#[test]
fn a_client_flooded_with_frames_keeps_only_so_many() {
    let mut game = empty(seats(1), false);
    game.join_with(game.next_config().max_buffered_bytes(10_000), Link::ms(40));
    game.run_to_tick(30);
    (0..2000).for_each(|_| game.send_to_client(0, &[FRAME]));
    game.run(secs(5));
    let flooded = ClientEvent::Disconnected { reason: Reason::Fault(Fault::Flood) };
    assert!(game.client_events(0).contains(&flooded));
    finish_together(&mut game);
}
