//! Whether this world is known to be the server's.

use std::collections::VecDeque;

use lockstep_room::{ClientEvent, Tick};
use skirmish_contest::Notice;

use crate::news::notice;

/// The server vouches once a second, and the world is seldom more than a second behind it.
const KEPT_CLAIMS: usize = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Verdict {
    #[default]
    Unchecked,
    /// Both had the same checksum at this tick.
    Verified(Tick),
    Diverged,
}

#[derive(Default)]
pub struct Audit {
    /// The server's checksums of ticks that have not been compared.
    claims: VecDeque<(Tick, u64)>,
    verdict: Verdict,
}

impl Audit {
    pub fn observe(&mut self, event: &ClientEvent) {
        match (event, notice(event)) {
            (_, Some(Notice::Checksum { tick, checksum })) => self.note_claim(tick, checksum),
            (ClientEvent::Desync { .. }, _) => self.verdict = Verdict::Diverged,
            (ClientEvent::SnapshotLoaded { .. }, _) => self.verdict = Verdict::Unchecked,
            _ => {}
        }
    }

    fn note_claim(&mut self, tick: Tick, checksum: u64) {
        if self.claims.len() == KEPT_CLAIMS {
            self.claims.pop_front();
        }
        self.claims.push_back((tick, checksum));
    }

    /// Settles the claims that the world has come to. Only a snapshot undoes a divergence.
    pub fn compare(&mut self, own: &VecDeque<(Tick, u64)>) {
        self.claims.retain(|&(tick, claimed)| {
            let Some(&(_, checksum)) = own.iter().find(|it| it.0 == tick) else { return true };
            let agrees = checksum == claimed && self.verdict != Verdict::Diverged;
            self.verdict = if agrees { Verdict::Verified(tick) } else { Verdict::Diverged };
            false
        });
    }

    pub fn verdict(&self) -> Verdict {
        self.verdict
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_equal_checksums_of_one_tick_verify_a_world() {
        let mut audit = Audit::default();
        (1..=3).for_each(|tick| audit.note_claim(tick, 7));
        let verdicts = [(0, 7), (1, 7), (2, 8), (3, 7)].map(|own| {
            audit.compare(&[own].into());
            audit.verdict()
        });
        use Verdict::*;
        assert_eq!(verdicts, [Unchecked, Verified(1), Diverged, Diverged]);
    }
}
