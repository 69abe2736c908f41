//! Finds the keyframe to seek from.

use core::cmp::Reverse;

use super::walk::{Item, Position, Walk};
use super::{Error, Reader, Source};
use crate::format::replay::Keyframe;
use crate::ids::Tick;

/// Each rejection reads part of the file again, so a file of wrong keyframes needs a limit.
const MAX_REJECTED: u32 = 32;

/// Where a seek would step from, if there were no keyframes.
#[derive(Clone, Copy)]
pub(super) struct Foothold {
    /// No keyframe before this is of any use.
    pub(super) at: Position,
    /// `None` if only a keyframe leads to the target.
    pub(super) tick: Option<Tick>,
}

#[derive(Clone, Copy)]
pub(super) struct Found {
    /// Where its record starts.
    pub(super) at: Position,
    pub(super) tick: Tick,
    pub(super) late: bool,
}

impl Found {
    /// Late keyframes are tried from the highest rank down.
    fn rank(&self) -> (Tick, Reverse<u64>) {
        (self.tick, Reverse(self.at.offset))
    }
}

/// A look through the records for the newest keyframe that is not past a tick.
pub(super) struct Search {
    target: Tick,
    foothold: Option<Tick>,
    /// The last late keyframe that was wrong, and how many have been.
    rejected: Option<Found>,
    rejections: u32,
    walk: Walk,
    found: Option<Found>,
    /// `found` is final, and `walk` is free to read it again.
    done: bool,
}

impl Search {
    pub(super) fn new<R>(reader: &Reader<R>, foothold: Foothold, target: Tick) -> Self {
        let known = reader.place_before(target);
        Self {
            target,
            foothold: foothold.tick,
            rejected: None,
            rejections: 0,
            walk: Walk::new(if known.offset > foothold.at.offset { known } else { foothold.at }),
            found: None,
            done: false,
        }
    }

    pub(super) fn target(&self) -> Tick {
        self.target
    }

    /// Whether it has left keyframes untried, because too many were wrong.
    pub(super) fn gave_up(&self) -> bool {
        self.rejections == MAX_REJECTED
    }

    /// Succeeds only if the file reaches the target. After an error it can be run again.
    pub(super) fn run(&mut self, reader: &mut Reader<impl Source>) -> Result<Option<Found>, Error> {
        let goal = self.rejected.map_or(self.target, |rejected| rejected.tick);
        while !self.done && self.is_worth_reading_on(goal) {
            let at = self.walk.position();
            match reader.next(&mut self.walk) {
                Ok(Item::Keyframe(Keyframe { tick, .. })) if tick <= goal => {
                    self.found = Some(Found { at, tick, late: false });
                }
                Ok(Item::LateKeyframe(Keyframe { tick, .. })) if tick <= goal => {
                    let late = Found { at, tick, late: true };
                    if self.found.is_none_or(|found| found.tick < tick)
                        && self.rejected.is_none_or(|rejected| late.rank() < rejected.rank())
                    {
                        self.found = Some(late);
                    }
                }
                Ok(Item::Finished(_)) if at.tick < goal => {
                    return Err(Error::PastEnd { tick: goal, last: at.tick });
                }
                Ok(Item::Finished(_)) => break,
                Ok(_) => {}
                Err(error @ (Error::Pending { .. } | Error::Read { .. })) => return Err(error),
                // What is wrong after the goal doesn't stand in the way.
                Err(_) if at.tick >= goal => break,
                Err(error) => return Err(error),
            }
        }
        self.done = true;
        Ok(self.found)
    }

    /// A late keyframe can lie any distance past `goal`. With a foothold to fall back on, the
    /// search reads no more ticks past it than such a keyframe could save in steps.
    fn is_worth_reading_on(&self, goal: Tick) -> bool {
        let at = self.walk.position();
        let best = self.foothold.map(|tick| self.found.map_or(tick, |found| found.tick.max(tick)));
        at.keyframes_from() <= goal
            && best.is_none_or(|best| at.tick.saturating_sub(goal) <= goal.saturating_sub(best))
    }

    /// Reads the late keyframe that [`run`](Self::run) found. After an error it can be repeated.
    pub(super) fn read(
        &mut self,
        reader: &mut Reader<impl Source>,
        found: Found,
    ) -> Result<Keyframe<'_>, Error> {
        let offset = found.at.offset;
        if self.walk.position().offset != offset {
            self.walk = Walk::new(found.at);
        }
        match reader.next(&mut self.walk)? {
            Item::LateKeyframe(keyframe) => Ok(keyframe),
            // The source has changed under the reader.
            _ => Err(Error::Corrupt { offset }),
        }
    }

    /// Starts again, for the next best after a late keyframe that is wrong.
    pub(super) fn reject<R>(&mut self, reader: &Reader<R>, foothold: Foothold, wrong: Found) {
        *self = Self {
            target: self.target,
            rejected: Some(wrong),
            rejections: self.rejections + 1,
            // Others of the same tick may come before the wrong one's place.
            ..Self::new(reader, foothold, wrong.tick.saturating_sub(1))
        };
        self.done = self.gave_up();
    }
}
