//! A loaded world carries on identically.

use alloc::format;
use alloc::vec::Vec;

use super::failure::{Causes, Checked, Failure};
use super::script::Script;
use super::subject::Subject;
use crate::ids::Tick;
use crate::runner::Runner;
use crate::simulation::{Setup, Simulation};

pub(super) const FRESH: &str = "a loaded world carries on identically (into a fresh world)";
pub(super) const USED: &str = "a loaded world carries on identically (into a used world)";

const MISSING: Causes = &[
    "a field is missing from `save` or `load`, or is marked `#[serde(skip)]`",
    "the state of a random number generator is not saved",
    "`load` rebuilds a collection in another order, or hands out other ids",
    "a serialized field is not state, and should be marked `#[serde(skip)]`",
];
const STALE: Causes = &[
    "`load` doesn't reset a cache or an index",
    "`load` adds to a collection instead of replacing it",
];

/// As for a player who joins late, or whose game was restarted.
pub(super) fn check_fresh<S: Simulation>(
    subject: &Subject<'_, S>,
    script: &Script<S::Command>,
) -> Checked {
    let original = Original::play(subject, script)?;
    let mut marks = script.marks.iter();
    marks.try_for_each(|&tick| original.load_into(tick, None))
}

/// As for a player who fell behind, and one who is ahead of a restored room.
pub(super) fn check_used<S: Simulation>(
    subject: &Subject<'_, S>,
    script: &Script<S::Command>,
) -> Checked {
    let original = Original::play(subject, script)?;
    script.marks.iter().try_for_each(|&tick| {
        original.load_into(tick, Some(script.ticks))?;
        original.load_into(tick, Some(tick / 2))
    })
}

/// The match as played by a world that never loads.
struct Original<'a, S> {
    subject: &'a Subject<'a, S>,
    setup: &'a Setup,
    frames: Vec<Vec<u8>>,
    checksums: Vec<u64>,
}

impl<'a, S: Simulation> Original<'a, S> {
    fn play(subject: &'a Subject<'a, S>, script: &'a Script<S::Command>) -> Result<Self, Failure> {
        let frames = script.frames()?;
        Ok(Self {
            subject,
            setup: &script.setup,
            checksums: subject.trace(&mut subject.start(&script.setup)?, &frames)?,
            frames,
        })
    }

    fn at(&self, tick: Tick) -> Result<Runner<S>, Failure> {
        self.subject.played(self.setup, &self.frames, tick)
    }

    /// Loads the state of tick `saved` into a world that has played up to `used`, and plays on.
    fn load_into(&self, saved: Tick, used: Option<Tick>) -> Checked {
        let subject = self.subject;
        let fail = |tick, how: &str, loaded: &Runner<S>| {
            let (which, causes) = match used {
                None => ("a fresh world that".into(), MISSING),
                Some(used) => (format!("a world that had reached tick {used} and"), STALE),
            };
            let what = format!("{which} loaded the state of tick {saved} {how}");
            let original = self.at(tick)?;
            subject.fail(Failure::new(tick, what, causes), original.world(), loaded.world())
        };

        let mut world = self.at(used.unwrap_or(0))?;
        let source = self.at(saved)?;
        let state = subject.save(&source)?;
        if let Err(error) = world.load(saved, &state, self.checksums[saved as usize]) {
            return fail(saved, &format!("fails: {error}"), &world);
        }
        // The checksum is usually of the saved bytes, and so is blind to what `save` leaves out.
        if let Some(fields) = &subject.fields
            && !(fields.same)(source.world(), world.world())
        {
            return fail(saved, "has other fields than the original", &world);
        }
        for tick in saved + 1..=self.frames.len() as Tick {
            subject.advance(&mut world, &self.frames, tick);
            if subject.checksum(&mut world)? != self.checksums[tick as usize] {
                return fail(tick, "differs from the original", &world);
            }
        }
        Ok(())
    }
}
