//! Remembers where keyframes are, in fixed memory.

use alloc::vec::Vec;

use super::walk::Position;
use crate::ids::Tick;

const MAX_MARKS: usize = 256;

/// Evenly spaced keyframes from the part of the file that has been read, so that a seek needn't
/// look from the start.
#[derive(Debug, Default)]
pub(super) struct Keyframes {
    marks: Vec<Position>,
    /// Each thinning doubles the spacing.
    thinnings: u32,
}

impl Keyframes {
    /// Takes note of a keyframe that starts `at` this position. Repeats do no harm.
    pub(super) fn note(&mut self, at: Position) {
        if at.keyframes != (self.marks.len() as u64) << self.thinnings {
            return;
        }
        self.marks.push(at);
        if self.marks.len() == MAX_MARKS {
            self.thinnings += 1;
            let spacing = 1 << self.thinnings;
            self.marks.retain(|mark| mark.keyframes % spacing == 0);
        }
    }

    /// The last one remembered that no frame after `tick` comes before.
    pub(super) fn at_or_before(&self, tick: Tick) -> Option<Position> {
        let count = self.marks.partition_point(|mark| mark.tick <= tick);
        self.marks[..count].last().copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_stay_few_and_evenly_spaced() {
        let mut keyframes = Keyframes::default();
        let mut at = Position::default();
        for number in 0..100_000 {
            (at.keyframes, at.tick) = (number, number * 10);
            keyframes.note(at);
            keyframes.note(at);
            assert!(keyframes.marks.len() < MAX_MARKS);
        }
        for tick in (0..1_000_000).step_by(777) {
            let mark = keyframes.at_or_before(tick).unwrap();
            assert_eq!(mark.tick, tick - tick % 5120);
        }
    }
}
