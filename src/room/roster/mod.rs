//! Who may be in the match: seats, tickets, bans and held seats. It knows no connections.

mod holds;

use alloc::collections::{BTreeMap, VecDeque};
use alloc::vec::Vec;

use super::config::{MAX_SPECTATORS, RoomConfig};
use crate::format::checkpoint::{Checkpoint, SavedSeat, SeatNote};
use crate::ids::{Seat, SeatState, Ticket, TicketKey};
use crate::prefetch::prefetch;
use crate::reason::Reason;
use crate::simulation::SeatChange;
use crate::time::Awake;
use holds::Holds;

/// Only an open room that strangers churn through gets this far, and there tickets cost nothing.
const MAX_BARRED: usize = 4096;

#[derive(Clone, Debug, Default)]
struct Place {
    ticket: Option<Ticket>,
    /// The host chose the ticket, so the seat is not offered to a stranger in the lobby.
    invited: bool,
    state: SeatState,
    /// The state that frames have told the worlds.
    sealed: SeatState,
    /// Its player has left, and no frame has said so yet.
    leaving: bool,
    /// The same of the player before it, and whether the commands that wait are that one's.
    predecessor: Option<bool>,
}

#[derive(Debug)]
pub(super) struct Roster {
    places: Vec<Place>,
    /// Some seat's state may not be the sealed one.
    unsealed: bool,
    holds: Holds,
    /// Tickets that are refused, and why; oldest first.
    barred: VecDeque<(Ticket, Reason)>,
    /// Each with its turn, which keeps a checkpoint's list in the order of invitation.
    invited_spectators: BTreeMap<TicketKey, usize>,
}

impl Roster {
    #[inline]
    pub(super) fn prefetch(&self) {
        prefetch(&self.places[..]);
    }

    pub(super) fn new(config: &RoomConfig) -> Self {
        let mut roster = Self {
            places: alloc::vec![Place::default(); config.setup.seats.into()],
            unsealed: false,
            holds: Holds::new(config.limbo),
            barred: VecDeque::new(),
            invited_spectators: BTreeMap::new(),
        };
        let saved = config.saved_game.iter().flat_map(|saved| saved.seats());
        for (place, &sealed) in
            roster.places.iter_mut().zip(saved.filter(|_| config.first_tick > 0))
        {
            let state = if sealed == SeatState::Left { sealed } else { SeatState::Vacant };
            (place.state, place.sealed, roster.unsealed) = (state, sealed, true);
        }
        for (seat, &ticket) in roster.seats().zip(&config.tickets) {
            roster.reserve(seat, ticket, true, false);
        }
        config.spectator_tickets.iter().for_each(|&ticket| _ = roster.invite_spectator(ticket));
        roster
    }

    /// Every player's seat starts out held.
    pub(super) fn restore(config: &RoomConfig, saved: &Checkpoint<'_>) -> Self {
        let place = |saved: &SavedSeat| Place {
            ticket: saved.ticket,
            invited: saved.invited,
            state: saved.state.clone().into(),
            sealed: saved.sealed.clone().into(),
            leaving: saved.leaving,
            predecessor: None,
        };
        let barred = saved.barred.iter().map(|(ticket, why)| (*ticket, why.clone().into()));
        let mut roster = Self {
            places: saved.seats.iter().map(place).collect(),
            unsealed: true,
            barred: barred.collect(),
            ..Self::new(config)
        };
        for seat in roster.seats() {
            if roster.state(seat).is_taken() {
                roster.hold(seat, true);
            }
        }
        for &(seat, note) in saved.notes.iter().filter(|note| note.1 != SeatNote::Condemned) {
            roster.places[seat.index()].predecessor = Some(note == SeatNote::ReplacedWithCommands);
        }
        roster
    }

    /// A seat as a checkpoint keeps it, with what other parts know of it.
    pub(super) fn save(&self, seat: Seat, next_command: u64, diverged: bool) -> SavedSeat {
        let Place { ticket, invited, state, sealed, leaving, .. } = self.places[seat.index()];
        let (state, sealed) = (state.into(), sealed.into());
        SavedSeat { ticket, invited, state, sealed, leaving, next_command, diverged }
    }

    pub(super) fn note(&self, seat: Seat) -> Option<SeatNote> {
        let note = |has_commands| {
            if has_commands { SeatNote::ReplacedWithCommands } else { SeatNote::Replaced }
        };
        self.places[seat.index()].predecessor.map(note)
    }

    pub(super) fn seats(&self) -> impl Iterator<Item = Seat> + Clone + use<> {
        (0..self.places.len() as u16).map(Seat)
    }

    pub(super) fn has(&self, seat: Seat) -> bool {
        seat.index() < self.places.len()
    }

    #[inline]
    pub(super) fn state(&self, seat: Seat) -> SeatState {
        self.places[seat.index()].state
    }

    pub(super) fn ticket(&self, seat: Seat) -> Option<Ticket> {
        self.places.get(seat.index())?.ticket
    }

    /// What frames have told the worlds of each seat.
    pub(super) fn sealed(&self) -> Vec<SeatState> {
        self.places.iter().map(|place| place.sealed).collect()
    }

    pub(super) fn any(&self, is: impl Fn(SeatState) -> bool) -> bool {
        self.places.iter().any(|place| is(place.state))
    }

    /// Compares with every ticket, so that the time taken tells nothing.
    pub(super) fn find(&self, ticket: Ticket) -> Option<Seat> {
        self.seats().zip(&self.places).fold(None, |found, (seat, place)| {
            (place.ticket == Some(ticket)).then_some(seat).or(found)
        })
    }

    /// A seat that nobody has had, or else, if `reuse`, one whose player has left: best of all, one
    /// whose player is out of the worlds too. A saved game's seats that were in play come first.
    pub(super) fn free(&self, reuse: bool) -> Option<Seat> {
        let rank = |place: &Place| match (place.state, place.leaving, place.predecessor) {
            (SeatState::Vacant, ..) => Some(u8::from(!place.sealed.is_taken())),
            (SeatState::Left, false, None) if reuse => Some(2),
            (SeatState::Left, true, None) | (SeatState::Left, false, Some(_)) if reuse => Some(3),
            _ => None,
        };
        let ranked = self.places.iter().map(rank).zip(self.seats());
        ranked.filter(|(rank, _)| rank.is_some()).min().map(|(_, seat)| seat)
    }

    /// `has_commands` says whether any of the seat's last player still wait.
    pub(super) fn reserve(
        &mut self,
        seat: Seat,
        ticket: Ticket,
        invited: bool,
        has_commands: bool,
    ) {
        let place = &mut self.places[seat.index()];
        let predecessor = place.predecessor.or(place.leaving.then_some(has_commands));
        // In a saved game, a seat that the world has in play goes on with whoever takes it.
        let goes_on = predecessor.is_some() || place.sealed.is_taken();
        let sealed = if goes_on { place.sealed } else { SeatState::Vacant };
        let (ticket, state) = (Some(ticket), SeatState::Reserved);
        *place = Place { ticket, invited, state, sealed, leaving: false, predecessor };
    }

    /// Whether the commands that wait for the seat are those of its last player.
    #[inline]
    pub(super) fn awaits_predecessor(&self, seat: Seat) -> bool {
        self.unsealed && self.places[seat.index()].predecessor == Some(true)
    }

    /// Whether the seat's player may give a command now. An honest one waits until it has seen its
    /// predecessor's run.
    #[inline]
    pub(super) fn admits_command(&mut self, seat: Seat, has_commands: impl Fn() -> bool) -> bool {
        if self.awaits_predecessor(seat) && !has_commands() {
            self.places[seat.index()].predecessor = Some(false);
        }
        !self.awaits_predecessor(seat)
    }

    /// The seat's player is there. Returns whether it has been there before.
    pub(super) fn occupy(&mut self, seat: Seat) -> bool {
        let returns = self.state(seat).is_taken();
        self.holds.release(seat);
        self.set_state(seat, if returns { SeatState::Reconnecting } else { SeatState::Connected });
        returns
    }

    /// The seat's player has caught up. Returns whether the worlds knew that it was behind.
    pub(super) fn note_caught_up(&mut self, seat: Seat) -> bool {
        let was_returning = self.state(seat) == SeatState::Reconnecting;
        self.set_state(seat, SeatState::Connected);
        was_returning
    }

    /// Keeps a seat for a player who dropped, or whom the room told to dial again.
    pub(super) fn hold(&mut self, seat: Seat, was_sent_away: bool) {
        self.set_state(seat, SeatState::Disconnected);
        self.holds.hold(seat, was_sent_away);
    }

    /// Takes the seat from its ticket for good.
    pub(super) fn vacate(&mut self, seat: Seat, reason: Reason, started: bool, has_commands: bool) {
        self.holds.release(seat);
        let place = &mut self.places[seat.index()];
        let offer_again = !started && !place.invited && place.state.is_taken();
        // A substitute that no frame has brought in, and that gave no command, need not be taken out.
        let matters = place.predecessor.is_none_or(|theirs| has_commands && !theirs);
        place.leaving = started && place.state.is_taken() && matters;
        if let Some(ticket) = place.ticket.take() {
            self.bar(ticket, reason);
        }
        self.set_state(seat, if offer_again { SeatState::Vacant } else { SeatState::Left });
    }

    /// Frees a lobby's seat with no bar on its ticket. Returns the ticket if the host chose it, and the
    /// seat is to be reserved for it again.
    pub(super) fn step_out(&mut self, seat: Seat) -> Option<Ticket> {
        self.holds.release(seat);
        self.set_state(seat, SeatState::Vacant);
        let place = &mut self.places[seat.index()];
        place.ticket.take().filter(|_| place.invited)
    }

    fn set_state(&mut self, seat: Seat, state: SeatState) {
        self.places[seat.index()].state = state;
        self.unsealed = true;
    }

    /// Moves to `now`, and returns a held seat whose time is up.
    pub(super) fn pop_expired(&mut self, now: Awake, paused: bool) -> Option<Seat> {
        self.holds.pop_expired(now, paused)
    }

    pub(super) fn next_expiry(&self) -> Option<Awake> {
        self.holds.next_deadline()
    }

    pub(super) fn barred(&self) -> impl Iterator<Item = &(Ticket, Reason)> {
        self.barred.iter()
    }

    pub(super) fn why_barred(&self, ticket: Ticket) -> Option<&Reason> {
        self.barred().find(|barred| barred.0 == ticket).map(|barred| &barred.1)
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

    /// Returns false if too many are invited.
    pub(super) fn invite_spectator(&mut self, ticket: Ticket) -> bool {
        let turn = self.invited_spectators.len();
        if turn < MAX_SPECTATORS {
            self.invited_spectators.entry(ticket.into()).or_insert(turn);
        }
        self.may_watch(ticket)
    }

    pub(super) fn may_watch(&self, ticket: Ticket) -> bool {
        self.invited_spectators.contains_key(&ticket.into())
    }

    pub(super) fn invited_spectators(&self) -> Vec<Ticket> {
        let mut invited = Vec::from_iter(&self.invited_spectators);
        invited.sort_unstable_by_key(|invited| invited.1);
        invited.into_iter().map(|invited| invited.0.ticket()).collect()
    }

    /// Whether some player's leaving is in no frame yet.
    pub(super) fn has_leavers(&self) -> bool {
        self.places.iter().any(|place| place.leaving || place.predecessor.is_some())
    }

    /// Gives out what the worlds have yet to be told. A player leaves only after its last command.
    #[inline]
    pub(super) fn seal_changes(
        &mut self,
        has_commands: impl Fn(Seat) -> bool,
        mut emit: impl FnMut(Seat, SeatChange),
    ) {
        if !core::mem::take(&mut self.unsealed) {
            return;
        }
        for (seat, place) in self.seats().zip(&mut self.places) {
            if let Some(their_commands) = place.predecessor {
                if !place.sealed.is_taken() {
                    place.sealed = SeatState::Connected;
                    emit(seat, SeatChange::Joined);
                }
                if their_commands && has_commands(seat) {
                    self.unsealed = true;
                    continue;
                }
                (place.sealed, place.predecessor) = (SeatState::Left, None);
                emit(seat, SeatChange::Left);
            }
            if !place.sealed.is_taken() && (place.state.is_taken() || place.leaving) {
                place.sealed = SeatState::Connected;
                emit(seat, SeatChange::Joined);
            }
            // To the world of a saved game, a player who has yet to come has dropped.
            let state = if place.state == SeatState::Reserved {
                SeatState::Disconnected
            } else {
                place.state
            };
            if place.leaving && has_commands(seat) {
                self.unsealed = true;
            } else if place.sealed.is_taken() && place.sealed != state {
                (place.sealed, place.leaving) = (state, false);
                let change = match state {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::testing::{at, config, ticket};

    const SEAT: Seat = Seat(0);

    fn seated() -> Roster {
        let mut roster = Roster::new(&config(2));
        roster.reserve(SEAT, ticket(1), false, false);
        assert!(!roster.occupy(SEAT));
        roster
    }

    fn sealed(roster: &mut Roster, has_commands: bool) -> Vec<SeatChange> {
        let mut changes = Vec::new();
        roster.seal_changes(|_| has_commands, |_, change| changes.push(change));
        changes
    }

    #[test]
    fn a_player_leaves_the_worlds_after_its_last_command() {
        let mut roster = seated();
        roster.vacate(SEAT, Reason::Left, true, true);
        assert_eq!(sealed(&mut roster, true), [SeatChange::Joined]);
        assert_eq!(sealed(&mut roster, false), [SeatChange::Left]);
        assert_eq!(roster.why_barred(ticket(1)), Some(&Reason::Left));
    }

    #[test]
    fn a_drop_that_is_over_within_a_tick_is_not_sealed() {
        let mut roster = seated();
        sealed(&mut roster, false);
        roster.hold(SEAT, false);
        assert!(roster.occupy(SEAT) && roster.note_caught_up(SEAT));
        assert_eq!(sealed(&mut roster, false), []);
    }

    #[test]
    fn a_held_seat_waits_out_a_pause() {
        let mut roster = seated();
        roster.hold(SEAT, false);
        assert_eq!(roster.pop_expired(at(0), true), None);
        assert_eq!(roster.pop_expired(at(50_000), false), None);
        assert_eq!(roster.next_expiry(), Some(at(80_000)));
        assert_eq!(roster.pop_expired(at(80_000), false), Some(SEAT));
    }

    #[test]
    fn a_strangers_lobby_seat_is_offered_again() {
        let mut roster = seated();
        assert_eq!(roster.free(false), Some(Seat(1)));
        roster.vacate(SEAT, Reason::Left, false, false);
        assert_eq!(roster.free(false), Some(SEAT));
    }

    #[test]
    fn a_substitute_joins_the_worlds_after_the_last_players_commands_and_leaving() {
        let mut roster = seated();
        sealed(&mut roster, false);
        roster.reserve(Seat(1), ticket(2), true, false);
        roster.vacate(SEAT, Reason::Left, true, true);
        assert_eq!(roster.free(true), Some(SEAT));
        roster.reserve(SEAT, ticket(3), true, true);
        roster.occupy(SEAT);
        assert!(sealed(&mut roster, true).is_empty() && roster.awaits_predecessor(SEAT));
        assert_eq!(sealed(&mut roster, false), [SeatChange::Left, SeatChange::Joined]);
    }
}
