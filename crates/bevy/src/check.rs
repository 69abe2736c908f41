//! One call that tests a game's rules for all that would make worlds differ.

use std::fmt::Debug;

use lockstep_room::testkit::Determinism;
use lockstep_room::{Frame, Issuer, Seat, SeatChange, Setup, Simulation, StateError};
use proptest::collection::vec;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, TestRunner};

use crate::Command;
use crate::rules::Rules;

const PROBED_MATCHES: u64 = 4;
/// A Bevy world takes far longer to build than most, and each case builds dozens.
const CASES: u32 = 16;

impl<C: Command + Debug> Rules<C> {
    /// Plays random matches of so many ticks, with players who give `commands`. In a few it
    /// [probes](Self::probe_interval) every tick, and then it runs [`Determinism`]. Their seats, tick rate and data
    /// are those of `setup`.
    ///
    /// # Panics
    /// When worlds could differ, with the cause and the components and entities that show it.
    #[track_caller]
    pub fn check(&self, setup: &Setup, ticks: u64, commands: impl Strategy<Value = C> + 'static) {
        let (commands, mut runner) = (commands.boxed(), TestRunner::deterministic());
        let orders = vec((0..setup.seats.max(1)).prop_map(|seat| Issuer::Player(Seat(seat))), 0..3);
        let orders = orders.prop_flat_map(|mut issuers| {
            issuers.sort();
            Vec::from_iter(
                issuers.into_iter().map(|issuer| commands.clone().prop_map(move |it| (issuer, it))),
            )
        });
        for seed in 0..PROBED_MATCHES {
            let mut setup = setup.clone();
            setup.seed = setup.seed.wrapping_add(seed);
            let next_orders =
                || orders.new_tree(&mut runner).map(|tree| tree.current()).unwrap_or_default();
            if let Err(error) = self.play_probed(&setup, ticks, next_orders) {
                panic!("determinism check failed with seed {}: {error}", setup.seed);
            }
        }

        let rules = self.clone().probe_interval(0);
        Determinism::new(|| rules.sim(), commands)
            .seats(setup.seats)
            .tick_rate(setup.tick_rate)
            .setup_data(setup.data.clone())
            .ticks(ticks)
            .proptest_config(Config::with_cases(CASES))
            .check();
    }

    fn play_probed(
        &self,
        setup: &Setup,
        ticks: u64,
        mut orders: impl FnMut() -> Vec<(Issuer, C)>,
    ) -> Result<(), StateError> {
        let mut sim = self.clone().probe_interval(1).sim();
        sim.start(setup)?;
        let joins = Vec::from_iter((0..setup.seats).map(|seat| (Seat(seat), SeatChange::Joined)));
        for tick in 1..=ticks {
            sim.step(&Frame::new(tick, if tick == 1 { &joins } else { &[] }, &orders()));
        }
        sim.saved().map(drop)
    }
}
