//! Chooses which differences to show, so that no part of a value crowds out the others.

use alloc::string::String;
use alloc::vec::Vec;

use super::{Difference, Part};

/// What was found in one value.
#[derive(Default)]
pub(super) struct Sample {
    /// Any start of this list is spread over the value. Each has its place in the walk.
    pub(super) shown: Vec<(usize, Difference)>,
    /// With those that are not shown.
    pub(super) count: usize,
    /// Empty unless it names every part that differs.
    pub(super) parts: Vec<Part>,
}

/// The samples of a group's children.
pub(super) struct Children {
    limit: usize,
    /// A struct has few fields, so each is shown whatever the limit.
    shows_all: bool,
    samples: Vec<(String, Sample)>,
    count: usize,
}

impl Children {
    pub(super) fn new(limit: usize, is_struct: bool) -> Self {
        Self { limit, shows_all: is_struct && limit > 0, samples: Vec::new(), count: 0 }
    }

    /// The most that the next child can show, if each before it shows one.
    pub(super) fn next_limit(&self) -> usize {
        self.limit.saturating_sub(self.samples.len()).max(self.shows_all.into())
    }

    pub(super) fn add(&mut self, path: impl FnOnce() -> String, sample: Sample) {
        self.count += sample.count;
        if !sample.shown.is_empty() {
            self.samples.push((path(), sample));
        }
    }

    /// Takes a difference from each child in turn.
    pub(super) fn merge(mut self) -> Sample {
        let limit = self.limit.max(self.samples.len());
        let part = |(path, it): &(String, Sample)| Part { path: path.clone(), count: it.count };
        let mut parts: Vec<_> = match &mut self.samples[..] {
            // A wrapper around the real parts would say nothing.
            [(_, only)] if !only.parts.is_empty() => core::mem::take(&mut only.parts),
            all => all.iter().map(part).collect(),
        };
        if parts.iter().map(|part| part.count).sum::<usize>() < self.count {
            parts.clear();
        }
        let turns = self.samples.into_iter().flat_map(|(_, it)| it.shown.into_iter().enumerate());
        let mut turns: Vec<_> = turns.collect();
        turns.sort_by_key(|&(turn, _)| turn);
        let shown = turns.into_iter().take(limit).map(|(_, shown)| shown).collect();
        Sample { shown, count: self.count, parts }
    }
}
