//! Rooms with many connections. Each cost should be the same for every size, connection for connection.

use std::time::Duration;

use criterion::{Criterion, Throughput};
use lockstep_room::{ConnId, Message, NoWorld, Output, Room, RoomConfig, Ticket, codec};

use crate::{size, timed};

pub fn benches(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("crowd");
    for count in [size(2000, 2), size(20_000, 20)] {
        group.throughput(Throughput::Elements(count as u64));
        group.bench_function(format!("join_and_drop/{count}"), |bencher| {
            let churn = || {
                let mut room = crowd(count);
                (0..count as ConnId)
                    .for_each(|conn| room.handle(Message::disconnected(conn)).unwrap());
                drain(&mut room);
            };
            bencher.iter_custom(|rounds| (0..rounds).map(|_| timed(churn)).sum());
        });
    }
    for count in [size(10_000, 10), size(100_000, 100)] {
        group.throughput(Throughput::Elements(count as u64));
        group.bench_function(format!("invite/{count}"), |bencher| {
            bencher.iter(|| {
                let mut room = crowd(1);
                (0..count).for_each(|number| room.invite_spectator(ticket(number)).unwrap());
            });
        });
    }
    group.throughput(Throughput::Elements(1));
    for count in [8, size(10_000, 10)] {
        group.bench_function(format!("control_message/{count}"), |bencher| {
            let mut room = crowd(count);
            bencher.iter(|| {
                // `Received`, of a download that has been replaced.
                room.handle(Message::received(0, &[2, 1, 0])).unwrap();
                drain(&mut room);
            });
            assert_eq!(room.stats().spectators, count);
        });
    }
    for count in [8, size(1000, 10)] {
        group.bench_function(format!("game_message/{count}"), |bencher| {
            let (mut room, mut now) = (talkers(count), Duration::ZERO);
            // "hello", from seat 0 to seat 1.
            let message = b"\x11\x01\x01\x01\x02\x05hello\x03\x01\x04\x04\x01\x01";
            bencher.iter(|| {
                // Just within the sender's budget.
                now += Duration::from_micros(70);
                room.handle(Message::received(0, message)).unwrap();
                assert!(drain_at(&mut room, now) >= 2, "an answer, and the message");
            });
        });
    }
}

/// A lobby with so many players, who may talk much and stay silent for long.
fn talkers(count: usize) -> Room<NoWorld> {
    let config = RoomConfig::builder(1).seats(count as u16).auto_start(false).messages(true);
    let config =
        config.message_bytes_per_second(1 << 20).silence_timeout(Duration::from_secs(86_400));
    let mut room = Room::relay(config.build().unwrap());
    greet(&mut room, count, (2, false));
    room
}

fn ticket(number: usize) -> Ticket {
    (number as u128).to_le_bytes().into()
}

/// A lobby in which so many spectators have said hello between two polls.
fn crowd(count: usize) -> Room<NoWorld> {
    let mut room = Room::relay(RoomConfig::builder(1).spectators(count).build().unwrap());
    greet(&mut room, count, (1, true));
    assert_eq!(room.stats().spectators, count);
    room
}

fn greet(room: &mut Room<NoWorld>, count: usize, (protocol, spectator): (u32, bool)) {
    let mut hello = Vec::new();
    (0..count as ConnId).for_each(|conn| room.handle(Message::connected(conn)).unwrap());
    for number in 0..count {
        hello.clear();
        codec::encode(&(0u8, protocol, "", ticket(number), spectator, 0u8), &mut hello).unwrap();
        room.handle(Message::received(number as ConnId, &hello)).unwrap();
    }
    drain(room);
}

fn drain(room: &mut Room<NoWorld>) {
    drain_at(room, Duration::ZERO);
}

/// Returns how many outputs there were.
fn drain_at(room: &mut Room<NoWorld>, now: Duration) -> usize {
    (0..).take_while(|_| !matches!(room.poll(now), Output::Wait(_))).count()
}
