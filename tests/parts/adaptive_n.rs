//! The policies whose every answer is specified.

use std::collections::BTreeMap;

use lockstep_room::parts::AdaptiveN;
use lockstep_room::{DelayPolicy, Seat, Tick};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::ms;

#[derive(Clone, Debug)]
enum Call {
    Sample { seat: Seat, millis: u64 },
    Forget(Seat),
    Speed(u32),
    Reconsider,
    Advance(u64),
}

fn calls() -> impl Strategy<Value = Vec<Call>> {
    let call = (0..40, 0..3u16, 0..60u32).prop_map(|(kind, seat, number)| match kind {
        0 => Call::Speed(10 + number * 5),
        1..3 => Call::Forget(Seat(seat)),
        3..11 => Call::Reconsider,
        11..19 => Call::Advance(u64::from(number / 6)),
        _ => Call::Sample { seat: Seat(seat), millis: u64::from(number * 10) },
    });
    vec(call, 0..200)
}

/// Of the last three; of two, the slower.
fn median(samples: &[u64]) -> u64 {
    let mut last: Vec<_> = samples.iter().rev().take(3).collect();
    last.sort();
    *last[last.len() / 2]
}

/// Checks `n` against the plain rule within `min..=max`.
fn follows(mut n: AdaptiveN, rate: u32, [min, max, start]: [u32; 3], calls: Vec<Call>) {
    let mut samples: BTreeMap<Seat, Vec<u64>> = BTreeMap::new();
    let (mut tick, mut speed, mut current) = (0, 100, start.clamp(min, max));
    // The last announcement: a delay, and the tick from which it holds.
    let mut announced: (u32, Tick) = (current, 0);
    for call in calls {
        match call {
            Call::Sample { seat, millis } => {
                n.sample(seat, ms(millis));
                samples.entry(seat).or_default().push(millis);
            }
            Call::Forget(seat) => {
                n.forget(seat);
                samples.remove(&seat);
            }
            Call::Speed(percent) => {
                n.set_speed(percent);
                speed = percent;
                samples.clear();
            }
            Call::Reconsider => {
                let slowest = samples.values().map(|samples| median(samples)).max();
                let ticks = slowest.map(|millis| millis as u32 * rate * speed / 100_000);
                let wanted = ticks.map(|ticks| (ticks + 2).clamp(min, max));
                let change = wanted.filter(|&delay| delay != announced.0);
                let change = change.map(|delay| (delay, tick + 2 * u64::from(delay)));
                assert_eq!(n.reconsider(tick).map(|change| (change.delay, change.at)), change);
                announced = change.unwrap_or(announced);
            }
            Call::Advance(ticks) => {
                tick += ticks;
                let due = tick >= announced.1 && current != announced.0;
                assert_eq!(n.advance(tick), due.then_some(announced.0));
                current = if due { announced.0 } else { current };
            }
        }
        assert_eq!(n.current(), current);
    }
}

proptest! {
    #[test]
    fn plain_follows_the_median_of_the_slowest_player(
        rate in 1..70u32,
        (min, max, start) in (0..6u32, 0..24u32, 0..24u32),
        calls in calls(),
    ) {
        let n = AdaptiveN::new(DelayPolicy::Plain, rate, min..=max, start);
        follows(n, rate, [min, max.max(min), start], calls);
    }

    #[test]
    fn fixed_never_changes_whatever_the_range(delay in 0..30u32, calls in calls()) {
        follows(AdaptiveN::new(DelayPolicy::Fixed(delay), 30, 2..=15, 3), 30, [delay; 3], calls);
    }
}

#[test]
fn the_delay_is_the_round_trip_in_whole_ticks_plus_two() {
    let cases = [(30, 0, 2), (30, 99, 4), (30, 100, 5), (20, 100, 4), (30, 60_000, 15)];
    for (rate, millis, delay) in cases {
        let mut n = AdaptiveN::new(DelayPolicy::Plain, rate, 2..=15, 3);
        n.sample(Seat(0), ms(millis));
        assert_eq!(n.reconsider(20).unwrap().delay, delay, "{millis} ms at {rate} Hz");
    }
}

#[test]
fn a_change_cancels_the_one_that_is_pending() {
    let mut n = AdaptiveN::new(DelayPolicy::Plain, 30, 2..=15, 3);
    n.sample(Seat(0), ms(1000));
    assert_eq!(n.reconsider(20).unwrap().at, 50);
    n.forget(Seat(0));
    n.sample(Seat(1), ms(200));
    assert_eq!(n.reconsider(40).unwrap().at, 56);
    assert_eq!([50, 55, 56, 57].map(|tick| n.advance(tick)), [None, None, Some(8), None]);
}
