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
            if self.tick.is_multiple_of(20)
                && let Some(change) = self.n.reconsider(self.tick)
            {
                assert!((2..=15).contains(&change.delay), "{change:?}");
                assert_eq!(change.at, self.tick + 2 * u64::from(change.delay));
                announced.push(change.delay);
            }
        }
        announced
    }

    /// Seat 0 takes 110 ms, which needs 5, for `slow` ticks in every `period`, and otherwise 90 ms,
    /// which needs 4. Seat 1 is quick.
    fn run_mixed(&mut self, seconds: u64, slow: Tick, period: Tick) -> Vec<u32> {
        let millis = |tick| if tick % period < slow { 110 } else { 90 };
        (0..seconds * 30).flat_map(|tick| self.run(1, &[millis(tick), 0])).collect()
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
}

#[test]
fn a_link_that_straddles_a_tick_keeps_whichever_delay_it_has() {
    for before in [90, 110] {
        assert_eq!(Driver::on(&[before]).run_mixed(60, 1, 5), []);
    }
}

#[test]
fn a_link_that_is_slow_half_the_time_is_covered() {
    assert_eq!(Driver::on(&[90]).run_mixed(TO_RISE, 1, 2), [5]);
}

#[test]
fn stray_samples_and_stray_spikes_do_not_hold_the_delay_up() {
    assert_eq!(Driver::on(&[110]).run_mixed(TO_FALL, 1, 10), [4]);
    assert_eq!(Driver::on(&[110]).run_mixed(TO_FALL, 15, 200), [4]);
}

#[test]
fn an_outage_of_two_seconds_changes_nothing() {
    let mut driver = Driver::on(&[40]);
    assert_eq!([driver.run(2 * 30, &[2000]), driver.run(TO_FALL * 30, &[40])].concat(), []);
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
fn the_largest_delay_is_reached_as_soon_as_any_that_covers_its_link() {
    let ticks_to_cover = |millis| {
        let mut driver = Driver::on(&[40]);
        (0..TO_RISE * 30).position(|_| driver.run(1, &[millis]) == [formula(millis)]).unwrap()
    };
    assert_eq!((formula(400), formula(440)), (14, 15));
    assert_eq!(ticks_to_cover(440), ticks_to_cover(400));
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
