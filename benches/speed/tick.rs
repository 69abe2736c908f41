//! Busy ticks. Matches are set up on first use, so that a filter skips that too.

use std::cell::LazyCell;
use std::hint::black_box;
use std::time::Duration;

use bench_driver::table::{Table, config};
use bench_driver::tape::{Fleet, STAGGER, Tape};
use bench_driver::{Load, WARM_UP};
use criterion::{Bencher, Criterion, SamplingMode, Throughput};
use lockstep_room::{Lane, Output};

use crate::{size, timed};

/// A room is in full swing by then, though its buffers still grow.
const SHORTEST_WARM_UP: usize = 8;

pub fn benches(criterion: &mut Criterion) {
    let warm_up = size(WARM_UP, SHORTEST_WARM_UP);
    let reliable = [2, 8, 64, 1000].map(|players| (players, Lane::Reliable, ""));
    for (players, lane, suffix) in reliable.into_iter().chain([(8, Lane::Datagram, "/datagrams")]) {
        let tape = LazyCell::new(|| Tape::record(players, lane, warm_up, size(600, 1)));
        let mut table = None;
        let mut group = criterion.benchmark_group("tick");
        group.throughput(Throughput::Elements(players.into())).sampling_mode(SamplingMode::Flat);
        group.bench_function(format!("room/{players}{suffix}"), |bencher| room(bencher, &tape));
        group.bench_function(format!("with_clients/{players}{suffix}"), |bencher| {
            let table = table.get_or_insert_with(|| {
                let mut table: Table = Table::new(config(players), lane, Load::Busy);
                table.run(warm_up);
                table
            });
            bencher.iter_custom(|ticks| {
                table.checked(ticks as usize, |table| timed(|| table.run(ticks as usize)))
            });
        });
        group.finish();
        if lane == Lane::Reliable && matches!(players, 8 | 1000) {
            criterion.bench_function(&format!("idle_poll/{players}"), |b| idle_poll(b, &tape));
            criterion.bench_function(&format!("handle/{players}"), |b| handle(b, &tape, players));
        }
    }
    many_rooms(criterion);
}

fn room(bencher: &mut Bencher<'_>, tape: &Tape) {
    bencher.iter_custom(|ticks| {
        let (mut left, mut time) = (ticks as usize, Duration::ZERO);
        while left > 0 {
            let mut room = tape.warm_room();
            let ticks = left.min(room.ticks_left());
            time += room.checked(ticks, |room| timed(|| room.run(ticks)));
            left -= ticks;
        }
        time
    });
}

fn idle_poll(bencher: &mut Bencher<'_>, tape: &Tape) {
    let mut playback = tape.warm_room();
    bencher.iter(|| {
        let output = black_box(&mut playback.room).poll(black_box(playback.now));
        assert!(matches!(black_box(output), Output::Wait(_)));
    });
}

/// Takes as many rooms as make 1,000 players, so that at every size the clock is read once for
/// 1,000 messages, and as many players compete for the cache.
fn handle(bencher: &mut Bencher<'_>, tape: &Tape, players: u16) {
    bencher.iter_custom(|wanted| {
        let (mut messages, mut time) = (0, Duration::ZERO);
        while messages < wanted as usize {
            let mut fleet =
                Fleet { rooms: (0..1000 / players).map(|_| tape.warm_room()).collect() };
            while fleet.ticks_left() > 0 && messages < wanted as usize {
                fleet.checked(1, |Fleet { rooms }| {
                    time += timed(|| rooms.iter_mut().for_each(|room| messages += room.take_in()));
                    rooms.iter_mut().for_each(|room| room.seal());
                });
            }
        }
        time.mul_f64(wanted as f64 / messages as f64)
    });
}

fn many_rooms(criterion: &mut Criterion) {
    let tape = LazyCell::new(|| Tape::record(8, Lane::Reliable, WARM_UP, STAGGER + size(5000, 1)));
    let mut group = criterion.benchmark_group("many_rooms");
    for rooms in [size(1000, 10), size(20_000, 50)] {
        let mut fleet: Option<Fleet<'_>> = None;
        group.throughput(Throughput::Elements(rooms as u64)).sampling_mode(SamplingMode::Flat);
        group.bench_function(rooms.to_string(), |bencher| {
            let mut tick = || {
                fleet.take_if(|fleet| fleet.ticks_left() == 0);
                let fleet = fleet.get_or_insert_with(|| Fleet::new(&tape, rooms));
                fleet.checked(1, |fleet| timed(|| fleet.tick()))
            };
            bencher.iter_custom(|ticks| (0..ticks).map(|_| tick()).sum());
        });
    }
}
