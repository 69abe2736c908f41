//! What `DelayPolicy::Steady` promises, whatever its tuning.

use lockstep_room::parts::AdaptiveN;
use lockstep_room::{DelayPolicy, Seat, Tick};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::ms;

/// Seconds within which a lasting change of the link must show.
const TO_RISE: u64 = 10;
const TO_FALL: u64 = 30;

/// Drives the policy as a room at 30 Hz does: a sample every tick, a check every 20.
struct Driver {
    n: AdaptiveN,
    tick: Tick,
}

impl Driver {
    fn new() -> Self {
        Self { n: AdaptiveN::new(DelayPolicy::Steady, 30, 2..=15, 3), tick: 0 }
    }

    /// One that has had time to settle on these links.
    fn on(round_trips: &[u64]) -> Self {
        let mut driver = Self::new();
        driver.run(TO_FALL * 30, round_trips);
        driver
    }

    /// Each seat has one round trip, in milliseconds. Returns the delays that were announced.
    fn run(&mut self, ticks: Tick, round_trips: &[u64]) -> Vec<u32> {
        let mut announced = Vec::new();
        for _ in 0..ticks {
            self.tick += 1;
            for (seat, &millis) in (0..).map(Seat).zip(round_trips) {
                self.n.sample(seat, ms(millis));
            }
            self.n.advance(self.tick);
            if self.tick % 20 == 0
                && let Some(change) = self.n.reconsider(self.tick)
            {
                assert!((2..=15).contains(&change.delay), "{change:?}");
                assert_eq!(change.at, self.tick + 2 * u64::from(change.delay));
                announced.push(change.delay);
            }
        }
        announced
    }
}

fn formula(millis: u64) -> u32 {
    (millis as u32 * 30 / 1000 + 2).min(15)
}

proptest! {
    #[test]
    fn steady_links_soon_get_the_formula_for_the_slowest(links in vec(0..600u64, 1..4)) {
        let mut driver = Driver::new();
        assert!(driver.run(2 * 30, &links).len() <= 1);
        assert_eq!(driver.n.current(), formula(*links.iter().max().unwrap()));
        assert_eq!(driver.run(10 * 30, &links), []);
    }

    #[test]
    fn spikes_of_up_to_a_second_change_nothing(
        usual in 0..200u64,
        spikes in vec((1..=30u64, 200..900u64, 300..320u64), 1..4),
    ) {
        let mut driver = Driver::on(&[usual]);
        for (ticks, millis, calm) in spikes {
            assert_eq!(driver.run(ticks, &[millis]), []);
            assert_eq!(driver.run(calm, &[usual]), []);
        }
    }

    #[test]
    fn a_lasting_change_is_followed_up_and_down(
        first in 0..600u64,
        later in vec((0..600u64, 0..20u64), 1..4),
    ) {
        let mut driver = Driver::on(&[first]);
        for (millis, phase) in later {
            let (from, to) = (driver.n.current(), formula(millis));
            let steps = driver.run(30 * if to > from { TO_RISE } else { TO_FALL }, &[millis]);
            assert_eq!(driver.n.current(), to);
            let between = from.min(to)..=from.max(to);
            assert!(steps.iter().all(|step| between.contains(step)), "{from} to {to}: {steps:?}");
            assert_eq!(driver.run(5 * 30 + phase, &[millis]), []);
        }
    }

    /// Every third sample is on the far side of the step from 4 to 5, at 100 ms.
    #[test]
    fn jitter_does_not_make_the_delay_flap(usual in 70..100u64, slow in 100..130u64) {
        let mut driver = Driver::new();
        let mut jitter = || [driver.run(2, &[usual]), driver.run(1, &[slow])].concat();
        (0..100).for_each(|_| _ = jitter());
        (0..200).for_each(|_| assert_eq!(jitter(), []));
        assert!((4..=5).contains(&driver.n.current()));
    }
}

#[test]
fn a_link_too_slow_for_any_delay_gets_the_largest_until_it_recovers() {
    let mut driver = Driver::on(&[40]);
    driver.run(TO_RISE * 30, &[5000]);
    assert_eq!(driver.n.current(), 15);
    driver.run(TO_FALL * 30, &[40]);
    assert_eq!(driver.n.current(), 3);
}

#[test]
fn a_brief_calm_does_not_lower_the_delay() {
    let mut driver = Driver::on(&[300]);
    assert_eq!(driver.run(3 * 30, &[20]), []);
    assert_eq!(driver.run(TO_FALL * 30, &[300]), []);
}

#[test]
fn the_delay_comes_down_once_the_slowest_player_is_gone() {
    let mut driver = Driver::on(&[20, 300]);
    driver.n.forget(Seat(1));
    driver.run(TO_FALL * 30, &[20]);
    assert_eq!(driver.n.current(), 2);
}

#[test]
fn a_new_speed_is_followed_at_the_next_check() {
    let mut driver = Driver::on(&[100]);
    for (percent, delay) in [(200, 8), (50, 3)] {
        driver.n.set_speed(percent);
        assert_eq!(driver.run(20, &[100]), [delay]);
    }
}
