//! Compares a world's checksums with the recorded ones, whichever come first.

use alloc::collections::VecDeque;

use super::Error;
use crate::ids::Tick;
use crate::runner::Runner;
use crate::simulation::Simulation;

/// A relay room records a checksum seconds after its frame, or never. This covers 16 s of waiting
/// at the highest tick rate.
const MAX_WAITING: usize = 1 << 14;

#[derive(Debug, Default)]
pub(super) struct Verifier {
    /// From the current batch, and not yet compared.
    recorded: VecDeque<(Tick, u64)>,
    /// The world's own, by rising tick, for which the record may be yet to come.
    actual: VecDeque<(Tick, u64)>,
    /// The last tick that was compared, and held.
    pub(super) verified: Option<Tick>,
}

impl Verifier {
    pub(super) fn expect(&mut self, tick: Tick, checksum: u64) {
        self.recorded.push_back((tick, checksum));
    }

    /// Keeps the world's present checksum, which can't be had once it has moved on.
    pub(super) fn remember(&mut self, runner: &mut Runner<impl Simulation>) -> Result<(), Error> {
        let tick = runner.tick();
        if self.actual.back().is_none_or(|&(last, _)| last < tick) {
            if self.actual.len() == MAX_WAITING {
                self.actual.pop_front();
            }
            let checksum = runner.checksum().map_err(Error::World)?;
            self.actual.push_back((tick, checksum));
        }
        Ok(())
    }

    /// Compares all that is expected up to the world's tick.
    pub(super) fn catch_up(&mut self, runner: &mut Runner<impl Simulation>) -> Result<(), Error> {
        while let Some(&(tick, recorded)) = self.recorded.front()
            && tick <= runner.tick()
        {
            self.recorded.pop_front();
            self.compare(runner, tick, recorded)?;
            let passed = self.actual.partition_point(|&(kept, _)| kept < tick);
            self.actual.drain(..passed);
        }
        Ok(())
    }

    /// Does nothing for a past tick whose checksum was not kept.
    pub(super) fn compare(
        &mut self,
        runner: &mut Runner<impl Simulation>,
        tick: Tick,
        recorded: u64,
    ) -> Result<(), Error> {
        if tick == runner.tick() {
            self.remember(runner)?;
        }
        if let Ok(index) = self.actual.binary_search_by_key(&tick, |&(kept, _)| kept) {
            let (_, actual) = self.actual[index];
            // A keyframe has the full checksum, even at a tick that has a quick one.
            if actual != recorded
                && !(tick == runner.tick() && runner.full_checksum() == Ok(recorded))
            {
                return Err(Error::Desync { tick, recorded, actual });
            }
            self.verified = self.verified.max(Some(tick));
        }
        Ok(())
    }
}
