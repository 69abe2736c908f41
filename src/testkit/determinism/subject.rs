//! The user's world, as the properties handle it.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::cell::Cell;
use core::panic::AssertUnwindSafe;
use std::panic::catch_unwind;

use super::failure::{Causes, Checked, Failure};
use crate::diff::Diff;
use crate::format::control::Limits;
use crate::ids::Tick;
use crate::runner::Runner;
use crate::simulation::{Setup, Simulation, StateError};

/// What a room allows by default.
pub(super) const COMMAND_DEPTH: u32 = Limits::DEFAULT.command_depth;

const REFUSED: Causes = &[
    "`start` needs other seats or data: set `seats` or `setup_data`",
    "the state uses serde's `flatten` or `skip_serializing_if`, or a sequence of unknown length",
];
const PANICKED: Causes = &[
    "`step` trusts a command, but a peer can send any that decodes",
    "arithmetic overflows, which wraps instead in a release build",
    "the world counts on a seat being taken, or on state that `load` doesn't restore",
];

/// How to look into a world that is `Serialize`.
pub(super) struct Fields<S> {
    pub(super) diff: fn(&S, &S) -> Diff,
    pub(super) same: fn(&S, &S) -> bool,
}

type SavedFields = fn(&[u8], &[u8]) -> Result<Diff, StateError>;

pub(super) struct Subject<'a, S> {
    pub(super) make: Box<dyn Fn() -> S + 'a>,
    pub(super) fields: Option<Fields<S>>,
    pub(super) saved_fields: Option<SavedFields>,
    /// The tick last begun, for the report of a panic or an error.
    pub(super) tick: Cell<Tick>,
}

impl<'a, S: Simulation> Subject<'a, S> {
    pub(super) fn new(make: Box<dyn Fn() -> S + 'a>) -> Self {
        Self { make, fields: None, saved_fields: None, tick: Cell::new(0) }
    }

    pub(super) fn start(&self, setup: &Setup) -> Result<Runner<S>, Failure> {
        self.tick.set(0);
        let mut world = Runner::new((self.make)());
        self.called("start", world.start(setup, COMMAND_DEPTH))?;
        Ok(world)
    }

    /// Steps `world` on to `tick`.
    pub(super) fn advance(&self, world: &mut Runner<S>, frames: &[Vec<u8>], tick: Tick) {
        while world.tick() < tick {
            self.tick.set(world.tick() + 1);
            let result = world.run(&frames[world.tick() as usize], |_| {});
            debug_assert!(result.is_ok(), "scripts write only valid frames");
        }
    }

    /// A new world that has played up to `tick`.
    pub(super) fn played(
        &self,
        setup: &Setup,
        frames: &[Vec<u8>],
        tick: Tick,
    ) -> Result<Runner<S>, Failure> {
        let mut world = self.start(setup)?;
        self.advance(&mut world, frames, tick);
        Ok(world)
    }

    /// The checksums of `world` from its own tick to the last.
    pub(super) fn trace(
        &self,
        world: &mut Runner<S>,
        frames: &[Vec<u8>],
    ) -> Result<Vec<u64>, Failure> {
        let ticks = world.tick()..=frames.len() as Tick;
        let checksum_at = |tick| {
            self.advance(world, frames, tick);
            self.checksum(world)
        };
        ticks.map(checksum_at).collect()
    }

    pub(super) fn checksum(&self, world: &mut Runner<S>) -> Result<u64, Failure> {
        self.called("checksum", world.full_checksum())
    }

    pub(super) fn save(&self, world: &Runner<S>) -> Result<Vec<u8>, Failure> {
        self.called("save", world.save())
    }

    pub(super) fn called<T>(
        &self,
        method: &str,
        result: Result<T, StateError>,
    ) -> Result<T, Failure> {
        let what = |error| format!("`{method}` failed: {error}");
        result.map_err(|error| Failure::new(self.tick.get(), what(error), REFUSED))
    }

    /// Runs a check, and takes a panic for a failure.
    pub(super) fn guard<T>(
        &self,
        check: impl FnOnce() -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        catch_unwind(AssertUnwindSafe(check)).unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied());
            let what = format!("the world panicked: {}", text.unwrap_or("no message"));
            Err(Failure::new(self.tick.get(), what, PANICKED))
        })
    }

    /// Fails with the differences between two worlds.
    pub(super) fn fail(&self, failure: Failure, left: &S, right: &S) -> Checked {
        Err(failure.showing(self.differences(left, right)))
    }

    fn differences(&self, left: &S, right: &S) -> String {
        if let (Some(fields), None) = (&self.fields, self.saved_fields) {
            return (fields.diff)(left, right).to_string();
        }
        let (mut a, mut b) = (Vec::new(), Vec::new());
        if let Err(error) = left.save(&mut a).and(right.save(&mut b)) {
            return format!("unknown, since `save` failed: {error}");
        }
        match self.saved_fields.map(|diff| diff(&a, &b)) {
            Some(Ok(diff)) => diff.to_string(),
            Some(Err(error)) => format!("unknown, since `saved_as` names another type: {error}"),
            None if a == b => "none in the saved bytes".into(),
            None => {
                let at = a.iter().zip(&b).take_while(|(a, b)| a == b).count();
                format!("the saved states part at byte {at}; `saved_as` would name the fields")
            }
        }
    }
}
