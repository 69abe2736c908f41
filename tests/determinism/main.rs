//! The determinism checks, as a game would use them.

mod correct;
mod gallery;
mod golden;
mod network;
mod settings;

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};

use lockstep_room::Simulation;
use lockstep_room::testkit::Determinism;
use proptest::test_runner::Config;

/// The `save` and `load` of a serde world.
#[macro_export]
macro_rules! saved_by_serde {
    () => {
        fn save(&self, out: &mut Vec<u8>) -> Result<(), lockstep_room::StateError> {
            lockstep_room::codec::encode(self, out)
        }
        fn load(&mut self, bytes: &[u8]) -> Result<(), lockstep_room::StateError> {
            lockstep_room::codec::decode_into(self, bytes)
        }
    };
}

/// The message of a check that must fail.
struct Report(String);

impl Report {
    #[track_caller]
    fn of(test: impl FnOnce()) -> Self {
        let panic = catch_unwind(AssertUnwindSafe(test)).expect_err("the check passed");
        Self(*panic.downcast().expect("a formatted message"))
    }

    /// Default settings, but planted bugs leave no regression files.
    #[track_caller]
    fn of_check<S: Simulation<Command: Debug + 'static>>(check: Determinism<'_, S>) -> Self {
        let config = Config { failure_persistence: None, ..Config::default() };
        Self::of(|| check.proptest_config(config).check())
    }

    #[track_caller]
    fn says(&self, text: &str) -> &Self {
        assert!(self.0.contains(text), "no {text:?} in:\n{}", self.0);
        self
    }

    #[track_caller]
    fn blames(&self, property: &str) -> &Self {
        self.says(&format!("determinism check failed: {property}\n"))
    }

    /// The smallest match is exactly these events, at whatever ticks and seats.
    #[track_caller]
    fn shrinks_to(&self, expected: &[&str]) -> &Self {
        let lines = self.0.lines().filter(|line| line.starts_with("  tick "));
        let event = |line: &str| line.split([' ']).skip(6).collect::<Vec<_>>().join(" ");
        let mut events: Vec<_> = lines.map(event).collect();
        events.sort();
        assert_eq!(events, expected, "in:\n{}", self.0);
        self
    }
}
