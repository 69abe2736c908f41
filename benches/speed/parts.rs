//! What each of a room's parts does in one busy tick of 8 players.

use std::hint::black_box;
use std::time::Duration;

use bench_driver::world::command;
use criterion::{Bencher, Criterion};
use lockstep_room::parts::{AdaptiveN, FrameHistory, HashAgg, InputBuf, InputLimits, Limbo};
use lockstep_room::{DelayPolicy, Resync, Seat};

const PLAYERS: u16 = 8;
const FRAME: [u8; 80] = [7; 80];

pub fn benches(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("parts");
    group.bench_function("input_buf", input_buf);
    group.bench_function("hash_agg/world", |bencher| hash_agg(bencher, true));
    group.bench_function("hash_agg/majority", |bencher| hash_agg(bencher, false));
    group.bench_function("adaptive_n", adaptive_n);
    group.bench_function("frame_history", frame_history);
    // These two have work only when a player drops and returns.
    group.bench_function("limbo", limbo);
    group.bench_function("resync", resync);
}

fn seats() -> impl Iterator<Item = Seat> {
    (0..PLAYERS).map(Seat)
}

fn input_buf(bencher: &mut Bencher<'_>) {
    let mut inputs = InputBuf::new(PLAYERS, InputLimits::default());
    bencher.iter(|| {
        let target = inputs.sealed() + 3;
        for seat in seats() {
            inputs.push(seat.into(), target, &command(target, seat.0).to_le_bytes()).unwrap();
        }
        inputs.seal(|issuer, bytes| _ = black_box((issuer, bytes)))
    });
}

fn hash_agg(bencher: &mut Bencher<'_>, has_world: bool) {
    let mut hashes = HashAgg::new(PLAYERS, 100, Duration::from_secs(2));
    seats().for_each(|seat| hashes.expect(seat));
    let mut tick = 0;
    bencher.iter(|| {
        tick += 1;
        let now = Duration::from_millis(33 * tick);
        hashes.open(tick, has_world.then_some(tick), now);
        seats().for_each(|seat| assert!(hashes.report(seat, tick, black_box(tick))));
        hashes.expire(now);
        while let Some(finding) = hashes.pop_finding() {
            black_box(finding);
        }
    });
    assert_eq!(hashes.verified(), tick);
}

fn adaptive_n(bencher: &mut Bencher<'_>) {
    let mut delay = AdaptiveN::new(DelayPolicy::default(), 30, 2..=15, 3);
    let mut tick = 0;
    bencher.iter(|| {
        tick += 1;
        seats().for_each(|seat| delay.sample(seat, Duration::from_millis(40 + tick % 50)));
        if tick % 20 == 0 {
            black_box(delay.reconsider(tick));
        }
        delay.advance(tick)
    });
}

fn frame_history(bencher: &mut Bencher<'_>) {
    let mut history = FrameHistory::new(200, 8 << 20);
    bencher.iter(|| {
        history.push(black_box(&FRAME));
        black_box(history.get(history.newest()).unwrap());
    });
}

fn limbo(bencher: &mut Bencher<'_>) {
    let mut limbo = Limbo::new(Duration::from_secs(30));
    bencher.iter(|| {
        limbo.hold(black_box(Seat(3)), black_box(Duration::ZERO));
        assert!(limbo.release(black_box(Seat(3))));
    });
}

fn resync(bencher: &mut Bencher<'_>) {
    let mut history = FrameHistory::new(200, 8 << 20);
    (0..500).for_each(|_| history.push(&FRAME));
    bencher.iter(|| Resync::decide(black_box(Some(450)), 500, 100, black_box(&history)));
}
