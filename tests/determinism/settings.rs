//! The builder, and proptest's own settings.

use std::sync::{Arc, Mutex};

use lockstep_room::testkit::Determinism;
use lockstep_room::{Frame, Issuer, Setup, Simulation, StateError};
use proptest::test_runner::{Config, FailurePersistence, PersistedSeed};
use serde::{Deserialize, Serialize};

use crate::{Report, saved_by_serde};

/// Wants a certain setup, and breaks on the host's command at tick 100 or later.
#[derive(Default, Serialize, Deserialize)]
struct Picky;

impl Simulation for Picky {
    type Command = u8;

    fn start(&mut self, setup: &Setup) -> Result<(), StateError> {
        match (setup.seats, setup.tick_rate, &setup.data[..]) {
            (5, 20, b"map") => Ok(()),
            _ => Err(StateError::new("wrong setup")),
        }
    }
    fn step(&mut self, frame: &Frame<'_, u8>) {
        assert!(frame.tick() < 100 || !frame.commands().contains(&(Issuer::Host, 7)));
    }
    saved_by_serde!();
}

#[test]
fn a_refused_setup_is_reported() {
    Report::of_check(Determinism::new(|| Picky, 0..9u8))
        .says("At tick 0, `start` failed: wrong setup")
        .says("no commands");
}

#[test]
fn a_setup_that_no_room_takes_is_refused() {
    let check = || Determinism::new(|| Picky, 0..9u8);
    Report::of_check(check().seats(0)).says("no room could play").says("seats");
    Report::of_check(check().seats(1001)).says("no room could play").says("seats");
    Report::of_check(check().tick_rate(0)).says("no room could play").says("tick_rate");
}

#[test]
fn the_builder_shapes_the_match() {
    let check = Determinism::new(|| Picky, 0..9u8)
        .seats(5)
        .tick_rate(20)
        .setup_data("map")
        .ticks(150)
        .host_commands(7..8u8);
    Report::of_check(check).says("seats 5):\n  tick 100: the host gives 7\n\n");
}

#[derive(Clone, Debug, Default)]
struct Regressions(Arc<Mutex<Vec<(&'static str, PersistedSeed)>>>);

impl FailurePersistence for Regressions {
    fn load_persisted_failures2(&self, file: Option<&'static str>) -> Vec<PersistedSeed> {
        let saved = self.0.lock().unwrap();
        let ours = saved.iter().filter(|(saved, _)| Some(*saved) == file);
        ours.map(|(_, seed)| seed.clone()).collect()
    }
    fn save_persisted_failure2(
        &mut self,
        file: Option<&'static str>,
        seed: PersistedSeed,
        _: &dyn std::fmt::Debug,
    ) {
        self.0.lock().unwrap().push((file.unwrap(), seed));
    }
    fn box_clone(&self) -> Box<dyn FailurePersistence> {
        Box::new(self.clone())
    }
    fn eq(&self, _: &dyn FailurePersistence) -> bool {
        false
    }
    fn as_any(&self) -> &dyn std::any::Any {
        self
    }
}

#[test]
fn regressions_belong_to_the_callers_file_and_run_first() {
    let regressions = Regressions::default();
    let run = |cases| {
        let config = Config {
            failure_persistence: Some(regressions.box_clone()),
            ..Config::with_cases(cases)
        };
        Report::of(|| Determinism::new(|| Picky, 0..9u8).proptest_config(config).check())
    };
    run(1).says(&format!("regression file for {}", file!()));
    assert_eq!(regressions.0.lock().unwrap()[0].0, file!());
    run(0).says("regression file for");
    assert_eq!(regressions.0.lock().unwrap().len(), 1);
}
