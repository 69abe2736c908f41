//! What players have chosen in the lobby, and how much of the whole picture clients have been told.

use alloc::collections::BTreeSet;
use alloc::vec::Vec;

use crate::format::board::{Head, Row, Update};
use crate::format::services::SavedBoard;
use crate::ids::{Seat, SeatState};
use crate::lobby::Stage;
use crate::room::config::RoomConfig;
use crate::room::event::{Event, Outbox};
use crate::room::roster::Roster;
use crate::time::{Awake, MS, Nanos};

/// Changes are gathered for this long, so that no player can flood the others with them.
const SPACING: Nanos = 50 * MS;

#[derive(Debug)]
pub(super) struct Board {
    /// Counts the changes of the setup.
    revision: u64,
    leader: Option<Seat>,
    ready: Vec<bool>,
    /// The leader who has made every change since this revision.
    author: Option<(Seat, u64)>,
    profiles: Vec<Vec<u8>>,
    /// What clients have been told.
    head: Head,
    rows: Vec<Row>,
    untold_profiles: BTreeSet<Seat>,
    /// Something may have changed since then.
    is_stale: bool,
    next_update: Awake,
}

impl Board {
    pub(super) fn new(seats: u16) -> Self {
        let (ready, profiles) = (0..seats).map(|_| (false, Vec::new())).unzip();
        Self::restore(&SavedBoard { ready, profiles, ..SavedBoard::default() })
    }

    pub(super) fn restore(saved: &SavedBoard) -> Self {
        Self {
            revision: saved.revision,
            author: None,
            leader: saved.leader,
            ready: saved.ready.clone(),
            profiles: saved.profiles.clone(),
            head: Head::default(),
            rows: alloc::vec![Row::default(); saved.ready.len()],
            untold_profiles: BTreeSet::new(),
            is_stale: true,
            next_update: Awake::default(),
        }
    }

    pub(super) fn save(&self) -> SavedBoard {
        let (ready, profiles) = (self.ready.clone(), self.profiles.clone());
        SavedBoard { revision: self.revision, leader: self.leader, ready, profiles }
    }

    pub(super) fn revision(&self) -> u64 {
        self.revision
    }

    /// The setup has changed, so nobody has agreed to it.
    pub(super) fn revise(&mut self, by: Option<Seat>) {
        self.author =
            by.map(|by| self.author.filter(|it| it.0 == by).unwrap_or((by, self.revision)));
        self.revision += 1;
        self.ready.fill(false);
    }

    /// Whether a player who has seen `revision` knows the present setup. It knows its own changes.
    pub(super) fn is_known_to(&self, seat: Seat, revision: u64) -> bool {
        let oldest = self.author.filter(|it| it.0 == seat).map_or(self.revision, |it| it.1);
        (oldest..=self.revision).contains(&revision)
    }

    pub(super) fn leader(&self) -> Option<Seat> {
        self.leader
    }

    pub(super) fn set_leader(&mut self, leader: Option<Seat>) {
        self.leader = leader;
    }

    /// Fills the post if it is vacant, and the config has it filled.
    pub(super) fn elect(&mut self, candidate: Option<Seat>, config: &RoomConfig) {
        self.leader = self.leader.or(candidate.filter(|_| config.lobby_leader));
    }

    pub(super) fn is_ready(&self, seat: Seat) -> bool {
        self.ready[seat.index()]
    }

    pub(super) fn set_ready(&mut self, seat: Seat, ready: bool, outbox: &mut Outbox) {
        if core::mem::replace(&mut self.ready[seat.index()], ready) != ready {
            outbox.event(Event::ReadyChanged { seat, ready });
        }
    }

    /// Whether every player, but for one who is `asking` to start, is there and ready.
    pub(super) fn are_ready(&self, asking: Option<Seat>, roster: &Roster) -> bool {
        roster.seats().filter(|&seat| Some(seat) != asking).all(|seat| match roster.state(seat) {
            SeatState::Disconnected => false,
            state => !state.is_taken() || self.is_ready(seat),
        })
    }

    pub(super) fn profiles(&self) -> &[Vec<u8>] {
        &self.profiles
    }

    pub(super) fn choose_profile(&mut self, seat: Seat, profile: Vec<u8>, outbox: &mut Outbox) {
        if self.set_profile(seat, profile) {
            outbox.event(Event::ProfileChanged { seat });
        }
    }

    pub(super) fn reset_seat(&mut self, seat: Seat) {
        self.set_profile(seat, Vec::new());
    }

    /// Returns whether this is a change.
    fn set_profile(&mut self, seat: Seat, profile: Vec<u8>) -> bool {
        let is_change = self.profiles[seat.index()] != profile;
        if is_change {
            self.profiles[seat.index()] = profile;
            self.untold_profiles.insert(seat);
        }
        is_change
    }

    /// The seat's player is gone.
    pub(super) fn note_left(&mut self, seat: Seat) {
        self.leader.take_if(|leader| *leader == seat);
        self.ready[seat.index()] = false;
    }

    pub(super) fn note_stale(&mut self) {
        self.is_stale = true;
    }

    /// When to look for changes next. A new stage is told at once, ahead of its first frame.
    pub(super) fn next_update(&self, stage: Stage) -> Option<Awake> {
        self.is_stale
            .then(|| if stage == self.head.stage { self.next_update } else { Awake::default() })
    }

    /// Takes the picture as it is now, and returns what clients don't know of it.
    pub(super) fn update(&mut self, head: Head, rows: Vec<Row>, now: Awake) -> Option<Update> {
        self.is_stale = false;
        let mut update = Update { head, ..Update::default() };
        for ((seat, told), mut row) in (0..).map(Seat).zip(&mut self.rows).zip(rows) {
            if told
                .ping_ms
                .zip(row.ping_ms)
                .is_some_and(|(old, new)| old.abs_diff(new) <= (old / 10).max(5))
            {
                row.ping_ms = told.ping_ms;
            }
            if core::mem::replace(told, row) != row {
                update.rows.push((seat, row));
            }
        }
        let untold = core::mem::take(&mut self.untold_profiles).into_iter();
        update.profiles.extend(untold.map(|seat| (seat, self.profiles[seat.index()].clone())));
        let is_news = core::mem::replace(&mut self.head, head) != head
            || !update.rows.is_empty()
            || !update.profiles.is_empty();
        is_news.then(|| {
            self.next_update = now + SPACING;
            update
        })
    }

    /// All that clients have been told, for one that has just come.
    pub(super) fn told(&self) -> Update {
        self.whole(self.head, self.rows.clone())
    }

    pub(super) fn whole(&self, head: Head, rows: Vec<Row>) -> Update {
        let seats = || (0..).map(Seat);
        Update {
            head,
            rows: seats().zip(rows).collect(),
            profiles: seats().zip(self.profiles.clone()).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::testing::at;

    fn changed_rows(board: &mut Board, pings: [u32; 2]) -> Option<usize> {
        let rows = pings.map(|ms| Row { ping_ms: Some(ms), ..Row::default() });
        board.update(Head::default(), rows.into(), at(0)).map(|update| update.rows.len())
    }

    #[test]
    fn only_rows_that_changed_are_told_and_a_ping_that_wobbles_is_no_change() {
        let mut board = Board::new(2);
        let told = [[40, 200], [44, 219], [47, 219]].map(|pings| changed_rows(&mut board, pings));
        assert_eq!(told, [Some(2), None, Some(1)]);
    }

    #[test]
    fn updates_are_spaced_but_for_a_new_stage() {
        let mut board = Board::new(2);
        changed_rows(&mut board, [1, 1]);
        assert_eq!(board.next_update(Stage::Open), None);
        board.note_stale();
        assert_eq!(
            [Stage::Open, Stage::Playing].map(|it| board.next_update(it)),
            [Some(at(50)), Some(at(0))]
        );
    }
}
