//! The same frames give the same checksums.

use alloc::vec::Vec;
use core::time::Duration;
use std::thread::sleep;

use super::failure::{Causes, Checked, Failure};
use super::script::Script;
use super::subject::Subject;
use crate::runner::Runner;
use crate::simulation::Simulation;

pub(super) const NAME: &str = "the same frames give the same checksums";

const CAUSES: Causes = &[
    "iterating over a `HashMap` or `HashSet`, in `step` or in `save`",
    "reading a clock instead of counting ticks",
    "random numbers that don't come from `Setup::seed`",
    "a global, a thread-local or an address",
    "results taken from threads in the order they finish",
];

/// Steps two worlds in turn, so that whatever they share shows.
pub(super) fn check<S: Simulation>(
    subject: &Subject<'_, S>,
    script: &Script<S::Command>,
    pause: bool,
) -> Checked {
    let frames = script.frames()?;
    // Without a pause, a clock of milliseconds would read the same in both.
    let pause_at = |tick| {
        if pause && script.marks.contains(&tick) {
            sleep(Duration::from_millis(1));
        }
    };
    let mut first = subject.start(&script.setup)?;
    pause_at(0);
    let mut second = subject.start(&script.setup)?;
    for tick in 0..=script.ticks {
        if tick > 0 {
            subject.advance(&mut first, &frames, tick);
            pause_at(tick);
            subject.advance(&mut second, &frames, tick);
        }
        if subject.checksum(&mut first)? != subject.checksum(&mut second)? {
            let failure = Failure::new(tick, "two worlds that got the same frames differ", CAUSES);
            return subject.fail(failure, first.world(), second.world());
        }
    }
    Ok(())
}

/// A match to play again later, for clocks of whole seconds, which no short pause moves.
pub(super) struct Rematch<S: Simulation> {
    checksums: Vec<u64>,
    /// Started now and stepped later, in case it measures the time since `start`.
    waiting: Runner<S>,
}

impl<S: Simulation> Rematch<S> {
    pub(super) const DELAY: Duration = Duration::from_secs(1);

    pub(super) fn new(
        subject: &Subject<'_, S>,
        script: &Script<S::Command>,
    ) -> Result<Self, Failure> {
        Ok(Self {
            checksums: subject.trace(&mut subject.start(&script.setup)?, &script.frames()?)?,
            waiting: subject.start(&script.setup)?,
        })
    }

    pub(super) fn check(self, subject: &Subject<'_, S>, script: &Script<S::Command>) -> Checked {
        let frames = script.frames()?;
        for mut world in [self.waiting, subject.start(&script.setup)?] {
            let checksums = subject.trace(&mut world, &frames)?;
            let mut pairs = checksums.iter().zip(&self.checksums);
            if let Some(tick) = pairs.position(|(now, before)| now != before) {
                let what = "a match played again a second later has another checksum";
                return Err(Failure::new(tick as u64, what, CAUSES));
            }
        }
        Ok(())
    }
}
