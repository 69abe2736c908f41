//! A world that was loaded, or copied into, carries on identically.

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

pub(super) const COPIED: &str = "a copied world carries on identically";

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

const MISCOPIED: Causes = &[
    "`copy_from` leaves out a field, or keeps a cache or an index of the old state",
    "`copy_from` adds to a collection instead of replacing it, or leaves its extra items",
    "the copy shares something with its source, such as an `Rc`",
];

/// How a world is made the same as another.
#[derive(Clone, Copy)]
enum Way {
    /// It loads the state, after playing up to this tick if it has been used.
    Load(Option<Tick>),
    /// It is copied into, after playing up to this tick.
    Copy(Tick),
}

/// As for a player who joins late, or whose game was restarted.
pub(super) fn check_fresh<S: Simulation>(
    subject: &Subject<'_, S>,
    script: &Script<S::Command>,
) -> Checked {
    let original = Original::play(subject, script)?;
    let mut marks = script.marks.iter();
    marks.try_for_each(|&tick| original.carry_on(tick, Way::Load(None)))
}

/// As for a player who fell behind, and one who is ahead of a restored room.
pub(super) fn check_used<S: Simulation>(
    subject: &Subject<'_, S>,
    script: &Script<S::Command>,
) -> Checked {
    let original = Original::play(subject, script)?;
    script.marks.iter().try_for_each(|&tick| {
        original.carry_on(tick, Way::Load(Some(script.ticks)))?;
        original.carry_on(tick, Way::Load(Some(tick / 2)))
    })
}

/// As for a predicted world: when it is new, when it is rolled back, and when it has been left behind.
pub(super) fn check_copied<S: Simulation>(
    subject: &Subject<'_, S>,
    script: &Script<S::Command>,
) -> Checked {
    let original = Original::play(subject, script)?;
    script.marks.iter().try_for_each(|&tick| {
        [0, script.ticks, tick / 2]
            .into_iter()
            .try_for_each(|used| original.carry_on(tick, Way::Copy(used)))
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

    /// Gives a world the state of tick `saved`, and plays on.
    fn carry_on(&self, saved: Tick, way: Way) -> Checked {
        let subject = self.subject;
        let fail = |tick, how: &str, loaded: &Runner<S>| {
            let (which, causes) = match way {
                Way::Load(None) => ("a fresh world that loaded".into(), MISSING),
                Way::Load(Some(used)) => {
                    (format!("a world that had reached tick {used} and loaded"), STALE)
                }
                Way::Copy(used) => {
                    (format!("a world that had reached tick {used} and copied"), MISCOPIED)
                }
            };
            let what = format!("{which} the state of tick {saved} {how}");
            let original = self.at(tick)?;
            subject.fail(Failure::new(tick, what, causes), original.world(), loaded.world())
        };

        let (mut source, checksum) = (self.at(saved)?, self.checksums[saved as usize]);
        let (mut world, result);
        match way {
            Way::Load(used) => {
                world = self.at(used.unwrap_or(0))?;
                result = world.load(saved, &subject.save(&source)?, checksum);
            }
            Way::Copy(used) => {
                world = self.at(used)?;
                result = world.copy_from(&source);
            }
        }
        // The default `copy_from` saves its source. A `save` that changes the world is another property's to find.
        let source_checksum = subject.checksum(&mut source)?;
        if let Err(error) = result {
            return fail(saved, &format!("fails: {error}"), &world);
        }
        if matches!(way, Way::Copy(_)) && subject.checksum(&mut world)? != checksum {
            return fail(saved, "differs from the original", &world);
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
        if matches!(way, Way::Copy(_)) && subject.checksum(&mut source)? != source_checksum {
            return fail(saved, "changes its source when it steps", &source);
        }
        Ok(())
    }
}
