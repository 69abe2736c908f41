//! Finds the keyframe to seek from.

use super::walk::{Item, Position, Walk};
use super::{Error, Reader, Source};
use crate::ids::Tick;

/// A look through the records for the last keyframe that is not past a tick.
pub(super) struct Search {
    pub(super) target: Tick,
    walk: Walk,
    found: Option<Position>,
}

impl Search {
    /// Looks no earlier than `from`.
    pub(super) fn new<R>(reader: &Reader<R>, from: Position, target: Tick) -> Self {
        let known = reader.keyframes.at_or_before(target);
        let found = known.filter(|keyframe| keyframe.offset >= from.offset);
        Self { target, walk: Walk::new(found.unwrap_or(from)), found }
    }

    /// Succeeds only if the file reaches the target. After an error it can be run again.
    pub(super) fn run(
        &mut self,
        reader: &mut Reader<impl Source>,
    ) -> Result<Option<Position>, Error> {
        loop {
            let at = self.walk.position();
            if at.tick > self.target {
                break;
            }
            match reader.next(&mut self.walk) {
                Ok(Item::Keyframe(_)) => self.found = Some(at),
                Ok(Item::Batch(_) | Item::Boundary) => {}
                Err(error @ (Error::Pending { .. } | Error::Read { .. })) => return Err(error),
                // What is wrong after the target doesn't stand in the way.
                _ if at.tick == self.target => break,
                Ok(Item::Finished(_)) => {
                    return Err(Error::PastEnd { tick: self.target, last: at.tick });
                }
                Err(error) => return Err(error),
            }
        }
        Ok(self.found)
    }
}
