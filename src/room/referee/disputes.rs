//! Asks whether the room's own world is the wrong one, before anyone is removed for differing from it.

use alloc::vec::Vec;
use core::time::Duration;

use super::verdict::{Divergence, Verdict};
use crate::ids::{Seat, Tick};
use crate::parts::Support;
use crate::room::config::DesyncPolicy;
use crate::time::Awake;

#[derive(Debug, Default)]
pub(super) struct Disputes {
    /// Ticks at which a player differed from the room's world, until it is known who else did.
    ticks: Vec<Tick>,
    /// Removals that wait for their dispute.
    held: Vec<Divergence>,
    /// Until then the room's own world is in doubt, and nobody is removed for differing from it.
    doubt_until: Awake,
}

impl Disputes {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.ticks.is_empty()
    }

    /// Returns the divergence, unless it is a removal, which must wait.
    pub(super) fn open(&mut self, divergence: Divergence) -> Option<Divergence> {
        if !self.ticks.contains(&divergence.tick) {
            self.ticks.push(divergence.tick);
        }
        if divergence.policy != DesyncPolicy::Remove {
            return Some(divergence);
        }
        self.held.push(divergence);
        None
    }

    pub(super) fn forget(&mut self, seat: Seat) {
        self.held.retain(|held| held.seat != seat);
    }

    /// Gives out what waited for the players' word on a tick, which `support` has once they have all
    /// spoken. When that casts doubt on the room, the doubt lasts for `span`, and `forgive` is called.
    #[cold]
    pub(super) fn settle(
        &mut self,
        support: impl Fn(Tick) -> Option<Support>,
        mut forgive: impl FnMut(),
        now: Awake,
        span: Duration,
    ) -> Option<Verdict> {
        loop {
            let decided = |(index, &tick)| Some((index, tick, support(tick)?));
            let (index, tick, support) = self.ticks.iter().enumerate().find_map(decided)?;
            let was_in_doubt = now < self.doubt_until;
            if support == Support::Outvoted || (was_in_doubt && support == Support::Unconfirmed) {
                self.doubt_until = now + span;
                forgive();
                if !was_in_doubt {
                    return Some(Verdict::StandsAlone { tick });
                }
            }
            let Some(at) = self.held.iter().position(|held| held.tick == tick) else {
                self.ticks.remove(index);
                continue;
            };
            // A player whom another contradicts is wrong, whatever the doubt.
            let is_spared = now < self.doubt_until && support != Support::Confirmed;
            let policy = if is_spared { DesyncPolicy::Repair } else { DesyncPolicy::Remove };
            return Some(Verdict::Diverged(Divergence { policy, ..self.held.remove(at) }));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const REMOVAL: Divergence =
        Divergence { seat: Seat(1), tick: 7, expected: 1, actual: 2, policy: DesyncPolicy::Remove };

    fn verdicts(support: Option<Support>) -> Vec<Verdict> {
        let mut disputes = Disputes::default();
        assert_eq!(disputes.open(REMOVAL), None);
        let settle =
            || disputes.settle(|_| support, || {}, Awake::default(), Duration::from_secs(60));
        core::iter::from_fn(settle).collect()
    }

    #[test]
    fn a_removal_waits_until_another_player_backs_the_room() {
        assert_eq!(verdicts(None), []);
        assert_eq!(verdicts(Some(Support::Confirmed)), [Verdict::Diverged(REMOVAL)]);
    }

    #[test]
    fn a_room_that_is_outvoted_repairs_and_does_not_remove() {
        let repair = Divergence { policy: DesyncPolicy::Repair, ..REMOVAL };
        assert_eq!(
            verdicts(Some(Support::Outvoted)),
            [Verdict::StandsAlone { tick: 7 }, Verdict::Diverged(repair)]
        );
    }
}
