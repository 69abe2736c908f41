//! Keeps one player or spectator from drawing snapshot after snapshot.

use alloc::collections::{BTreeMap, VecDeque};
use alloc::vec::Vec;

use crate::ids::{Seat, TicketKey};
use crate::room::config::RoomConfig;
use crate::room::peer::Role;
use crate::time::{Awake, MS, Nanos, SECOND};

const FIRST_WAIT: Nanos = 500 * MS;
const LONGEST_WAIT: Nanos = 8 * SECOND;
/// Whoever needs no snapshot for this long starts afresh.
const FORGIVEN_AFTER: Nanos = 60 * SECOND;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Backoff {
    last_snapshot: Awake,
    wait: Nanos,
}

impl Backoff {
    pub(super) fn allows_snapshot(&self, now: Awake) -> bool {
        now >= self.last_snapshot + self.wait
    }

    pub(super) fn note_snapshot(&mut self, now: Awake) {
        self.wait = match now >= self.last_snapshot + FORGIVEN_AFTER {
            true => FIRST_WAIT,
            false => (self.wait * 2).clamp(FIRST_WAIT, LONGEST_WAIT),
        };
        self.last_snapshot = now;
    }
}

/// One for each seat, and at most one for each spectator place.
#[derive(Debug)]
pub(super) struct Backoffs {
    seats: Vec<Backoff>,
    spectators: BTreeMap<TicketKey, Backoff>,
    /// Their tickets, oldest first.
    order: VecDeque<TicketKey>,
    places: usize,
}

impl Backoffs {
    pub(super) fn new(config: &RoomConfig) -> Self {
        let seats = alloc::vec![Backoff::default(); config.setup.seats.into()];
        Self {
            seats,
            spectators: BTreeMap::new(),
            order: VecDeque::new(),
            places: config.spectators,
        }
    }

    pub(super) fn reset_seat(&mut self, seat: Seat) {
        self.seats[seat.index()] = Backoff::default();
    }

    /// Once every place has had a ticket, a new one takes over the oldest's. So changing tickets
    /// gains nothing.
    pub(super) fn of(&mut self, role: Role) -> &mut Backoff {
        let ticket = match role {
            Role::Player(seat) => return &mut self.seats[seat.index()],
            Role::Spectator(ticket) => ticket.into(),
        };
        let mut inherited = None;
        if !self.spectators.contains_key(&ticket) {
            if self.order.len() >= self.places {
                inherited =
                    self.order.pop_front().and_then(|oldest| self.spectators.remove(&oldest));
            }
            self.order.push_back(ticket);
        }
        self.spectators.entry(ticket).or_insert(inherited.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::testing::{at, config, ticket};

    #[test]
    fn a_new_ticket_waits_as_the_one_that_it_replaces_would_have() {
        let mut backoffs = Backoffs::new(&RoomConfig { spectators: 2, ..config(1) });
        let allowed = [1, 2, 3].map(|number| {
            let backoff = backoffs.of(Role::Spectator(ticket(number)));
            (backoff.allows_snapshot(at(100)), backoff.note_snapshot(at(100))).0
        });
        assert_eq!((allowed, backoffs.spectators.len()), ([true, true, false], 2));
    }
}
