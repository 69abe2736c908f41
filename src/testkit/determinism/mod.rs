//! Property checks and golden checksums for a game's [`Simulation`].

mod checksum;
mod encoding;
mod erased;
mod failure;
mod generate;
mod golden;
mod network;
mod referee;
mod reload;
mod report;
mod roster;
mod script;
mod search;
mod subject;
mod twins;

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::fmt;
use core::panic::Location;

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, contextualize_config};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::diff;
use crate::ids::Tick;
use crate::simulation::{Setup, Simulation};
use generate::Plan;
pub use golden::Golden;
use search::Search;
use subject::{Fields, Subject};

/// Checks that a world is fit for lockstep, on random matches.
///
/// [`check`](Self::check) tests these properties in turn:
///
/// 1. Commands survive encoding.
/// 2. The same frames give the same checksums.
/// 3. A loaded world carries on identically, whether it was fresh or used.
/// 4. The checksum covers the saved state. A [quick one](Simulation::quick_checksum) need not, but must depend on
///    nothing else.
/// 5. A world that is copied into, as for prediction, carries on identically.
/// 6. A match over a faulty network ends with all worlds equal.
///
/// ```
/// # use lockstep_room::{Frame, Simulation, StateError, codec};
/// # #[derive(Default, serde::Serialize, serde::Deserialize)]
/// # struct World(u64);
/// # impl Simulation for World {
/// #     type Command = u8;
/// #     fn step(&mut self, frame: &Frame<'_, u8>) {
/// #         self.0 += frame.commands().len() as u64;
/// #     }
/// #     fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> { codec::encode(self, out) }
/// #     fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
/// #         codec::decode_into(self, bytes)
/// #     }
/// # }
/// use lockstep_room::testkit::Determinism;
///
/// Determinism::new(World::default, 0..10u8).seats(4).check();
/// ```
#[must_use = "nothing is tested until `check` is called"]
pub struct Determinism<'a, S: Simulation> {
    subject: Subject<'a, S>,
    plan: Plan<S::Command>,
    config: Config,
}

impl<'a, S: Simulation<Command: fmt::Debug + 'static>> Determinism<'a, S> {
    /// Prepares a check of the worlds that `make_world` returns, with players who give `commands`.
    ///
    /// A failure shows the fields that differ. Every field that the world serializes counts as
    /// state, and must come back from `load`.
    pub fn new(
        make_world: impl Fn() -> S + 'a,
        commands: impl Strategy<Value = S::Command> + 'static,
    ) -> Self
    where
        S: Serialize,
    {
        let mut this = Self::without_serde(make_world, commands);
        this.subject.fields =
            Some(Fields { diff: diff::values, same: diff::unordered::same_in_any_order });
        this
    }

    /// As [`new`](Self::new), for a world that is not `Serialize`. A failure shows fields only
    /// with [`saved_as`](Self::saved_as).
    pub fn without_serde(
        make_world: impl Fn() -> S + 'a,
        commands: impl Strategy<Value = S::Command> + 'static,
    ) -> Self {
        Self {
            subject: Subject::new(Box::new(make_world)),
            plan: Plan {
                setup: Setup::new(0, 2),
                ticks: 60,
                commands: commands.boxed(),
                host_commands: None,
            },
            config: Config::default(),
        }
    }

    /// Says that `save` writes a `T` with [`codec::encode`](crate::codec::encode), so that a
    /// failure can show the fields of `T` that differ.
    pub fn saved_as<T: Serialize + DeserializeOwned>(mut self) -> Self {
        self.subject.saved_fields = Some(diff::states::<T>);
        self
    }

    /// The number of seats; 2 by default.
    pub fn seats(mut self, seats: u16) -> Self {
        self.plan.setup.seats = seats;
        self
    }

    /// The [`Setup::data`] that worlds start with; empty by default.
    pub fn setup_data(mut self, data: impl Into<Vec<u8>>) -> Self {
        self.plan.setup.data = data.into();
        self
    }

    /// Ticks per second; 30 by default.
    pub fn tick_rate(mut self, tick_rate: u32) -> Self {
        self.plan.setup.tick_rate = tick_rate;
        self
    }

    /// The length of each match; 60 ticks by default. Raise it to reach the game's slowest timer.
    pub fn ticks(mut self, ticks: Tick) -> Self {
        self.plan.ticks = ticks;
        self
    }

    /// Commands for the host to give. By default it gives none.
    pub fn host_commands(mut self, commands: impl Strategy<Value = S::Command> + 'static) -> Self {
        self.plan.host_commands = Some(commands.boxed());
        self
    }

    /// Proptest's settings, such as the number of matches for each property; the last plays an
    /// eighth as many. As in `proptest!`, the `PROPTEST_*` environment variables override them.
    ///
    /// The check never forks. With `fork` or `timeout` it uses no regression file, and a match that
    /// takes too long fails once it has finished.
    pub fn proptest_config(mut self, config: Config) -> Self {
        self.config = config;
        self
    }

    /// Runs the checks. They take at least a second, so that a world which reads a clock is caught.
    ///
    /// Proptest keeps the seeds of failures in the regression file of the calling source file.
    ///
    /// # Panics
    /// When a property is broken, with a report of the smallest match that breaks it; or when
    /// there are no ticks, or no room could have these seats, tick rate and setup data.
    #[track_caller]
    pub fn check(self) {
        if let Err(error) = network::room_config(&self.plan.setup) {
            panic!("no room could play this match: {error}");
        }
        assert!(self.plan.ticks > 0, "a match needs at least one tick");
        let mut config = contextualize_config(self.config);
        config.source_file.get_or_insert(Location::caller().file());
        let search = Search { subject: &self.subject, scripts: self.plan.scripts(), config };
        if let Err(report) = search.all_properties() {
            panic!("{report}");
        }
    }
}

impl<S: Simulation> fmt::Debug for Determinism<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Determinism")
            .field("setup", &self.plan.setup)
            .field("ticks", &self.plan.ticks)
            .finish_non_exhaustive()
    }
}
