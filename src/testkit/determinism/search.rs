//! Runs each property under proptest, and shrinks what fails.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::cell::RefCell;
use core::fmt::Debug;
use std::thread::sleep;
use std::time::Instant;

use proptest::strategy::{BoxedStrategy, Strategy, ValueTree};
use proptest::test_runner::{Config, TestCaseError, TestCaseResult, TestError, TestRunner};

use super::failure::{Checked, Failure};
use super::report::report;
use super::script::Script;
use super::subject::Subject;
use super::twins::Rematch;
use super::{checksum, encoding, network, reload, twins};
use crate::simulation::Simulation;

/// Two hash maps of two entries agree half the time, so one run that passes proves little.
const TRIES_WHILE_SHRINKING: u32 = 32;
const REMATCHES: usize = 8;
/// A match over a network runs a room and a world for each player, so it gets fewer cases.
const CASES_PER_NETWORK_MATCH: u32 = 8;

/// `Err` holds the report.
type Verdict = Result<(), String>;

pub(super) struct Search<'a, S: Simulation> {
    pub(super) subject: &'a Subject<'a, S>,
    pub(super) scripts: BoxedStrategy<Script<S::Command>>,
    pub(super) config: Config,
}

impl<S: Simulation<Command: Debug>> Search<'_, S> {
    /// Each property relies on those before it, and would be blamed for their bugs. So each passes
    /// all its cases before the next begins.
    pub(super) fn all_properties(&self) -> Verdict {
        let subject = self.subject;
        self.property(encoding::NAME, |script, _| encoding::check(subject, script))?;
        self.same_frames()?;
        self.property(reload::FRESH, |script, _| reload::check_fresh(subject, script))?;
        self.property(reload::USED, |script, _| reload::check_used(subject, script))?;
        self.property(checksum::NAME, |script, _| checksum::check(subject, script))?;
        self.property(checksum::QUICK, |script, _| checksum::check_quick(subject, script))?;
        self.property(reload::COPIED, |script, _| reload::check_copied(subject, script))?;
        self.over_a_network()
    }

    fn over_a_network(&self) -> Verdict {
        let config = Config {
            cases: self.config.cases.div_ceil(CASES_PER_NETWORK_MATCH),
            // Its default follows the number of cases.
            max_shrink_iters: self.config.max_shrink_iters(),
            ..self.config.clone()
        };
        let search = Search { subject: self.subject, scripts: self.scripts.clone(), config };
        search.property(network::NAME, |script, _| network::check(self.subject, script))
    }

    fn same_frames(&self) -> Verdict {
        let subject = self.subject;
        let mut runner = TestRunner::new(self.config.clone());
        let trees = (0..REMATCHES).filter_map(|_| self.scripts.new_tree(&mut runner).ok());
        let mut scripts: Vec<_> = trees.map(|tree| tree.current()).collect();
        // Shrinking would take a second for each step, so the simplest is tried first instead.
        scripts
            .extend(scripts.first().map(|script| Script { events: Vec::new(), ..script.clone() }));
        scripts.sort_by_key(|script| script.events.len());
        let first_play = |script| subject.guard(|| Rematch::new(subject, script));
        let rematches: Vec<_> = scripts.iter().map(first_play).collect();
        let played = Instant::now();

        self.property(twins::NAME, |script, shrinking| {
            let tries = if shrinking { TRIES_WHILE_SHRINKING } else { 1 };
            (0..tries).try_for_each(|done| twins::check(subject, script, done == 0))
        })?;

        sleep(Rematch::<S>::DELAY.saturating_sub(played.elapsed()));
        for (mut script, rematch) in scripts.into_iter().zip(rematches) {
            if let Err(failure) = subject.guard(|| rematch?.check(subject, &script)) {
                script.ticks = failure.tick;
                return Err(report(&failure, twins::NAME, &script, "run the test again"));
            }
        }
        Ok(())
    }

    /// `check` is told whether a failure is being shrunk.
    fn property(
        &self,
        name: &str,
        check: impl Fn(&Script<S::Command>, bool) -> Checked,
    ) -> Verdict {
        // Kept as it happens, since a world that is not deterministic may not fail twice.
        let smallest = RefCell::new(None);
        let result = run_in_process(&self.config, &self.scripts, |script| {
            let shrinking = smallest.borrow().is_some();
            self.subject.guard(|| check(&script, shrinking)).map_err(|failure| {
                let report = report(&failure, name, &script, &self.how_to_repeat());
                smallest.replace(Some((script, failure)));
                TestCaseError::fail(report)
            })
        });
        match (result, smallest.into_inner()) {
            (Ok(()), _) => Ok(()),
            (Err(_), Some(found)) => {
                let retry = |script: &_| self.subject.guard(|| check(script, true));
                let (script, failure) = self.finish_shrinking(found, retry);
                Err(report(&failure, name, &script, &self.how_to_repeat()))
            }
            (Err(error), None) => Err(format!("proptest stopped at \"{name}\": {error}")),
        }
    }

    /// Proptest tries to drop each event only once, before it simplifies the others. This goes on
    /// until every event that is left is needed, within as many steps again.
    fn finish_shrinking(
        &self,
        (mut script, mut failure): (Script<S::Command>, Failure),
        check: impl Fn(&Script<S::Command>) -> Checked,
    ) -> (Script<S::Command>, Failure) {
        let mut kept = 0;
        for _ in 0..self.config.max_shrink_iters() {
            if kept == script.events.len() {
                break;
            }
            let mut smaller = script.clone();
            smaller.events.remove(kept);
            match check(&smaller) {
                Ok(()) => kept += 1,
                Err(again) => (script, failure, kept) = (smaller, again, 0),
            }
        }
        // Proptest moves one tick at a time, so it can't move events that must stay close.
        let packed = script.packed();
        match check(&packed) {
            Ok(()) => (script, failure),
            Err(again) => (packed, again),
        }
    }

    fn how_to_repeat(&self) -> String {
        match (&self.config.failure_persistence, self.config.source_file) {
            (Some(_), Some(file)) if !self.config.fork() => format!(
                "run the test again: it starts with the seeds in proptest's regression file for {file}"
            ),
            _ => "step a world through the match above, with `Setup::new` and `Frame::new`".into(),
        }
    }
}

/// Proptest forks by running a test again in a child, which would stop at the first property. So a
/// config that asks for that, or for a timeout, runs here case by case. Proptest gives such cases
/// no access to regression files.
fn run_in_process<S: Strategy>(
    config: &Config,
    strategy: &S,
    test: impl Fn(S::Value) -> TestCaseResult,
) -> Result<(), TestError<S::Value>> {
    let mut runner = TestRunner::new(config.clone());
    if !config.fork() {
        return runner.run(strategy, test);
    }
    for _ in 0..config.cases {
        let case = strategy.new_tree(&mut runner).map_err(TestError::Abort)?;
        runner.run_one(case, &test)?;
    }
    Ok(())
}
