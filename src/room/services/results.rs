//! Collects the players' results, and says when the outcome is known.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use crate::format::services::SavedResults;
use crate::ids::Seat;
use crate::request::RequestError;
use crate::room::outcome::Outcome;
use crate::time::{Awake, Nanos, SECOND};

/// Once there is a majority, the others have this long to be heard.
const PATIENCE: Nanos = 5 * SECOND;

#[derive(Debug)]
pub(super) struct Results {
    /// Whether the seat has had a player, and what that one reported.
    seats: Vec<(bool, Option<Vec<u8>>)>,
    /// How many gave each result.
    tally: BTreeMap<Vec<u8>, usize>,
    majority_since: Option<Awake>,
    is_settled: bool,
}

impl Results {
    pub(super) fn new(seats: u16) -> Self {
        Self::restore(&SavedResults {
            seats: alloc::vec![(false, None); seats.into()],
            is_settled: false,
        })
    }

    pub(super) fn restore(saved: &SavedResults) -> Self {
        let mut tally = BTreeMap::new();
        saved
            .seats
            .iter()
            .flat_map(|it| it.1.clone())
            .for_each(|it| *tally.entry(it).or_default() += 1);
        Self {
            seats: saved.seats.clone(),
            tally,
            majority_since: None,
            is_settled: saved.is_settled,
        }
    }

    pub(super) fn save(&self) -> SavedResults {
        SavedResults { seats: self.seats.clone(), is_settled: self.is_settled }
    }

    /// A seat has one voice, which is that of its latest player.
    pub(super) fn reset_seat(&mut self, seat: Seat) {
        if let (_, Some(report)) = core::mem::take(&mut self.seats[seat.index()]) {
            self.tally.entry(report).and_modify(|count| *count -= 1);
            self.tally.retain(|_, count| *count > 0);
        }
    }

    pub(super) fn note_player(&mut self, seat: Seat) {
        self.seats[seat.index()].0 = true;
    }

    pub(super) fn awaits(&self, seat: Seat) -> bool {
        !self.is_settled && self.seats[seat.index()].1.is_none()
    }

    /// Returns whether this is news. A client that was restarted may say the same again.
    pub(super) fn report(&mut self, seat: Seat, result: Vec<u8>) -> Result<bool, RequestError> {
        if !self.awaits(seat) {
            let is_repeat = self.seats[seat.index()].1.as_ref() == Some(&result);
            return is_repeat.then_some(false).ok_or(RequestError::NotNow);
        }
        *self.tally.entry(result.clone()).or_default() += 1;
        self.seats[seat.index()].1 = Some(result);
        Ok(true)
    }

    /// Gives the outcome, once: when all have reported who `may_report`, or a majority has stood for a
    /// while.
    pub(super) fn poll(
        &mut self,
        now: Awake,
        may_report: impl Fn(Seat) -> bool,
    ) -> Option<Outcome> {
        if self.is_settled || self.tally.is_empty() {
            return None;
        }
        let awaited = self.awaited(&may_report);
        self.majority_since = self.majority(awaited).map(|_| self.majority_since.unwrap_or(now));
        let is_due =
            awaited == 0 || self.majority_since.is_some_and(|since| now - since >= PATIENCE);
        is_due.then(|| self.settle(may_report))?
    }

    /// Gives the outcome as it stands, unless it has been given or nobody played.
    pub(super) fn settle(&mut self, may_report: impl Fn(Seat) -> bool) -> Option<Outcome> {
        let result = self.majority(self.awaited(may_report)).cloned();
        if core::mem::replace(&mut self.is_settled, true) || !self.seats.iter().any(|it| it.0) {
            return None;
        }
        let mut outcome = Outcome { result, ..Outcome::default() };
        for (seat, (has_played, report)) in (0..).map(Seat).zip(&self.seats) {
            match report {
                Some(_) if *report == outcome.result => outcome.agreed.push(seat),
                Some(other) => outcome.disagreed.push((seat, other.clone())),
                None => outcome.silent.extend(has_played.then_some(seat)),
            }
        }
        Some(outcome)
    }

    fn awaited(&self, may_report: impl Fn(Seat) -> bool) -> usize {
        (0..self.seats.len() as u16)
            .map(Seat)
            .filter(|&seat| self.awaits(seat) && may_report(seat))
            .count()
    }

    fn majority(&self, awaited: usize) -> Option<&Vec<u8>> {
        let voices = awaited + self.tally.values().sum::<usize>();
        self.tally.iter().find(|it| 2 * it.1 > voices).map(|it| it.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::testing::at;

    fn reported(seats: u16, reports: &[u8]) -> Results {
        let mut results = Results::new(seats);
        (0..seats).for_each(|seat| results.note_player(Seat(seat)));
        (0..).zip(reports).for_each(|(seat, &it)| _ = results.report(Seat(seat), alloc::vec![it]));
        results
    }

    #[test]
    fn half_is_no_majority_while_the_other_half_may_yet_speak() {
        let mut results = reported(2, &[1]);
        assert_eq!([0, 3_600_000].map(|ms| results.poll(at(ms), |_| true)), [None, None]);
        let outcome = results.poll(at(3_600_000), |_| false).unwrap();
        assert_eq!((outcome.result, outcome.silent), (Some(alloc::vec![1]), alloc::vec![Seat(1)]));
    }

    #[test]
    fn a_majority_waits_a_little_for_the_rest_and_is_given_once() {
        let mut results = reported(3, &[1, 1]);
        let given = [0, 4999, 5000, 9000].map(|ms| results.poll(at(ms), |_| true).is_some());
        assert_eq!(given, [false, false, true, false]);
    }

    #[test]
    fn a_report_can_be_repeated_but_not_changed() {
        let mut results = reported(2, &[1]);
        let again = [1, 2].map(|it| results.report(Seat(0), alloc::vec![it]));
        assert_eq!(again, [Ok(false), Err(RequestError::NotNow)]);
    }
}
