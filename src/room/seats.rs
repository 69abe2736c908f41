//! Who holds each seat, and what the worlds have been told of it.

use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::ops::{Index, IndexMut};

use super::backoff::Backoff;
use super::links::LinkId;
use super::stats::PlayerStats;
use crate::format::checkpoint::SavedSeat;
use crate::ids::{Seat, SeatState, Tick, Ticket};
use crate::reason::Reason;
use crate::simulation::SeatChange;

/// Only an open room that strangers churn through gets this far, and there tickets cost nothing.
const MAX_BARRED: usize = 4096;

/// The part of a seat that a checkpoint keeps.
#[derive(Clone, Debug, Default)]
pub(super) struct Tenure {
    ticket: Option<Ticket>,
    /// The host chose the ticket, so the seat is not offered to a stranger in the lobby.
    invited: bool,
    state: SeatState,
    /// The state that frames have sealed.
    sealed: SeatState,
    /// Its player's last commands, or its leaving, have yet to be sealed.
    leaving: bool,
    pub(super) next_command: u64,
    pub(super) diverged: bool,
}

#[derive(Debug, Default)]
pub(super) struct Player {
    pub(super) tenure: Tenure,
    pub(super) link: Option<LinkId>,
    pub(super) backoff: Backoff,
    /// Checksums of earlier ticks came from a world that a snapshot has since replaced.
    pub(super) judged_from: Tick,
    pub(super) totals: PlayerStats,
}

impl Player {
    #[inline]
    pub(super) fn state(&self) -> SeatState {
        self.tenure.state
    }
}

#[derive(Debug)]
pub(super) struct Seats {
    players: Vec<Player>,
    /// Tickets that lost their seat, and why.
    pub(super) barred: VecDeque<(Ticket, Reason)>,
    changed: bool,
}

impl Seats {
    pub(super) fn new(count: u16, tickets: &[Ticket]) -> Self {
        let mut seats = Self::from_tenures((0..count).map(|_| Tenure::default()));
        for (seat, &ticket) in (0..count).map(Seat).zip(tickets) {
            seats.reserve(seat, ticket, true);
        }
        seats
    }

    pub(super) fn from_tenures(tenures: impl Iterator<Item = Tenure>) -> Self {
        let player = |tenure| Player { tenure, ..Player::default() };
        Self { players: tenures.map(player).collect(), barred: VecDeque::new(), changed: true }
    }

    pub(super) fn get(&self, seat: Seat) -> Option<&Player> {
        self.players.get(seat.index())
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Seat, &Player)> + Clone {
        (0..).map(Seat).zip(&self.players)
    }

    /// Compares with every ticket, so that the time taken tells nothing.
    pub(super) fn find(&self, ticket: Ticket) -> Option<Seat> {
        self.iter().fold(None, |found, (seat, player)| {
            (player.tenure.ticket == Some(ticket)).then_some(seat).or(found)
        })
    }

    pub(super) fn why_barred(&self, ticket: Ticket) -> Option<&Reason> {
        let barred = self.barred.iter().find(|barred| barred.0 == ticket);
        barred.map(|barred| &barred.1)
    }

    pub(super) fn bar(&mut self, ticket: Ticket, reason: Reason) {
        if self.barred.len() >= MAX_BARRED {
            self.barred.pop_front();
        }
        self.barred.push_back((ticket, reason));
    }

    pub(super) fn unbar(&mut self, ticket: Ticket) {
        self.barred.retain(|barred| barred.0 != ticket);
    }

    /// A seat that nobody has had, or else, if `reuse`, one whose last player is out of the worlds.
    pub(super) fn free(&self, reuse: bool) -> Option<Seat> {
        let first = |state| {
            let mut seats = self.iter();
            seats.find(|(_, player)| player.state() == state && !player.tenure.leaving)
        };
        let found = first(SeatState::Vacant).or_else(|| first(SeatState::Left).filter(|_| reuse));
        found.map(|(seat, _)| seat)
    }

    pub(super) fn reserve(&mut self, seat: Seat, ticket: Ticket, invited: bool) {
        self[seat] = Player::default();
        let tenure = &mut self[seat].tenure;
        tenure.ticket = Some(ticket);
        tenure.invited = invited;
        tenure.state = SeatState::Reserved;
    }

    pub(super) fn set_state(&mut self, seat: Seat, state: SeatState) {
        self[seat].tenure.state = state;
        self.changed = true;
    }

    /// Takes the seat from its ticket for good.
    pub(super) fn vacate(&mut self, seat: Seat, reason: Reason, started: bool) {
        let tenure = &mut self[seat].tenure;
        let offer_again = !started && !tenure.invited && tenure.state.is_taken();
        tenure.leaving = started && tenure.state.is_taken();
        if let Some(ticket) = tenure.ticket.take() {
            self.bar(ticket, reason);
        }
        self.set_state(seat, if offer_again { SeatState::Vacant } else { SeatState::Left });
    }

    /// The seats that the start waits for.
    pub(super) fn missing(&self) -> impl Iterator<Item = Seat> {
        let absent = |player: &Player| player.link.is_none() && player.state() != SeatState::Left;
        self.iter().filter_map(move |(seat, player)| absent(player).then_some(seat))
    }

    /// Whether the worlds have been told everything.
    pub(super) fn is_settled(&self) -> bool {
        !self.players.iter().any(|player| player.tenure.leaving)
    }

    /// Gives out what the worlds have yet to be told. A player leaves only after its last command.
    #[inline]
    pub(super) fn seal_changes(
        &mut self,
        has_commands: impl Fn(Seat) -> bool,
        mut emit: impl FnMut(Seat, SeatChange),
    ) {
        if !core::mem::take(&mut self.changed) {
            return;
        }
        for (seat, Player { tenure, .. }) in (0..).map(Seat).zip(&mut self.players) {
            if !tenure.sealed.is_taken() && (tenure.state.is_taken() || tenure.leaving) {
                tenure.sealed = SeatState::Connected;
                emit(seat, SeatChange::Joined);
            }
            if tenure.leaving && has_commands(seat) {
                self.changed = true;
            } else if tenure.sealed.is_taken() && tenure.sealed != tenure.state {
                tenure.sealed = tenure.state;
                tenure.leaving = false;
                let change = match tenure.state {
                    SeatState::Connected => SeatChange::Reconnected,
                    SeatState::Disconnected => SeatChange::Disconnected,
                    SeatState::Reconnecting => SeatChange::Reconnecting,
                    _ => SeatChange::Left,
                };
                emit(seat, change);
            }
        }
    }
}

impl Tenure {
    pub(super) fn save(&self) -> SavedSeat {
        let Self { ticket, invited, state, sealed, leaving, next_command, diverged } = *self;
        SavedSeat {
            ticket,
            invited,
            state: state.into(),
            sealed: sealed.into(),
            leaving,
            next_command,
            diverged,
        }
    }

    pub(super) fn restore(saved: SavedSeat) -> Self {
        let SavedSeat { ticket, invited, state, sealed, leaving, next_command, diverged } = saved;
        Self {
            ticket,
            invited,
            state: state.into(),
            sealed: sealed.into(),
            leaving,
            next_command,
            diverged,
        }
    }
}

impl Index<Seat> for Seats {
    type Output = Player;

    #[inline]
    fn index(&self, seat: Seat) -> &Player {
        &self.players[seat.index()]
    }
}

impl IndexMut<Seat> for Seats {
    #[inline]
    fn index_mut(&mut self, seat: Seat) -> &mut Player {
        &mut self.players[seat.index()]
    }
}
