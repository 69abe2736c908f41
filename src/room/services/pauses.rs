//! The pauses that players take: how many each has had, and who may end this one.

use alloc::vec::Vec;

use crate::format::services::SavedPauses;
use crate::ids::Seat;
use crate::request::RequestError;
use crate::room::config::PauseRules;
use crate::time::{Awake, MS, Nanos, nanos};

#[derive(Debug)]
pub(super) struct Pauses {
    rules: PauseRules,
    /// By seat, whoever is in it: otherwise leaving and joining again would bring new ones.
    used: Vec<u32>,
    /// Whose pause this is, and since when.
    current: Option<(Seat, Awake)>,
}

impl Pauses {
    pub(super) fn new(rules: PauseRules, seats: u16) -> Self {
        Self { rules, used: alloc::vec![0; seats.into()], current: None }
    }

    /// The new room's clock starts at zero.
    pub(super) fn restore(rules: PauseRules, saved: &SavedPauses) -> Self {
        let current =
            saved.current.map(|(seat, ms)| (seat, Awake::default() - Nanos::from(ms) * MS));
        Self { rules, used: saved.used.clone(), current }
    }

    pub(super) fn save(&self, now: Awake) -> SavedPauses {
        let millis = |since| u32::try_from((now - since) / MS).unwrap_or(u32::MAX);
        SavedPauses {
            used: self.used.clone(),
            current: self.current.map(|it| (it.0, millis(it.1))),
        }
    }

    pub(super) fn left(&self, seat: Seat) -> u32 {
        self.rules.count.saturating_sub(self.used[seat.index()])
    }

    pub(super) fn paused_by(&self) -> Option<Seat> {
        self.current.map(|it| it.0)
    }

    pub(super) fn pause(&mut self, seat: Seat, now: Awake) -> Result<(), RequestError> {
        if self.left(seat) == 0 {
            return Err(RequestError::NoPausesLeft);
        }
        self.used[seat.index()] += 1;
        self.current = Some((seat, now));
        Ok(())
    }

    /// For a match that is paused. Only the host ends a pause of its own.
    pub(super) fn resume(&mut self, seat: Seat, now: Awake) -> Result<(), RequestError> {
        let (owner, since) = self.current.ok_or(RequestError::NotAllowed)?;
        if owner != seat && now - since < nanos(self.rules.shortest) {
            return Err(RequestError::NotNow);
        }
        self.current = None;
        Ok(())
    }

    /// Ends a pause that has lasted as long as one may, and returns whether it did.
    pub(super) fn expire(&mut self, now: Awake) -> bool {
        self.current.take_if(|it| now - it.1 >= nanos(self.rules.longest)).is_some()
    }

    /// The host has ended the pause, or made it its own.
    pub(super) fn overrule(&mut self) {
        self.current = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::testing::at;
    use core::time::Duration;

    const RULES: PauseRules =
        PauseRules { count: 1, shortest: Duration::from_secs(1), longest: Duration::from_secs(5) };

    #[test]
    fn a_pause_keeps_its_age_and_its_count_in_the_next_room() {
        let mut pauses = Pauses::new(RULES, 2);
        pauses.pause(Seat(0), at(10_000)).unwrap();
        assert_eq!(pauses.resume(Seat(1), at(10_999)), Err(RequestError::NotNow));
        let mut pauses = Pauses::restore(RULES, &pauses.save(at(14_000)));
        assert_eq!([999, 1000].map(|ms| pauses.expire(at(ms))), [false, true]);
        assert_eq!(pauses.pause(Seat(0), at(1000)), Err(RequestError::NoPausesLeft));
    }
}
