//! What the room keeps for each one who makes requests: the answers, the budgets, and who is muted.

use alloc::collections::{BTreeMap, BTreeSet, VecDeque};
use alloc::vec::Vec;

use crate::format::requests::{IN_FLIGHT, Request};
use crate::format::services::{SavedAccount, SavedAccounts};
use crate::ids::{Seat, Ticket, TicketKey};
use crate::message::Sender;
use crate::request::RequestError;
use crate::room::peer::Role;
use crate::time::{Awake, Nanos, SECOND};

/// How far ahead of its rate a sender may be.
const BURST: Nanos = 2 * SECOND;
/// In bytes a second, for the requests that are not messages.
const CONTROL_RATE: usize = 16 << 10;
/// All spectators together may send as much as so many players.
const CROWD_SHARE: usize = 4;
/// Past this, the spectator who first spoke longest ago is forgotten.
const MAX_SPECTATORS: usize = 4096;

/// When all that was sent will have been paid for. One request of any size may overdraw it.
#[derive(Clone, Copy, Debug, Default)]
struct Budget(Awake);

impl Budget {
    fn check(self, now: Awake) -> Result<(), RequestError> {
        if self.0 - now < BURST { Ok(()) } else { Err(RequestError::TooFast) }
    }

    fn spend(&mut self, now: Awake, bytes: usize, rate: usize) -> Result<(), RequestError> {
        self.check(now)?;
        self.0 = self.0.max(now) + bytes as Nanos * SECOND / rate as Nanos;
        Ok(())
    }
}

#[derive(Clone, Debug, Default)]
struct Account {
    taken: u64,
    /// To the last requests, for a client whose connection broke before it heard.
    answers: VecDeque<u8>,
    messages: Budget,
    control: Budget,
}

#[derive(Debug)]
pub(super) struct Accounts {
    players: Vec<Account>,
    /// By the spectator's number as a sender.
    spectators: BTreeMap<u64, (Ticket, Account)>,
    numbers: BTreeMap<TicketKey, u64>,
    next_number: u64,
    crowd: Budget,
    muted: BTreeSet<TicketKey>,
}

impl Accounts {
    pub(super) fn new(seats: u16) -> Self {
        let players = (0..seats).map(|_| SavedAccount::default()).collect();
        Self::restore(&SavedAccounts { players, ..SavedAccounts::default() })
    }

    pub(super) fn restore(saved: &SavedAccounts) -> Self {
        let account = |saved: &SavedAccount| Account {
            taken: saved.taken,
            answers: saved.answers.clone().into(),
            ..Account::default()
        };
        Self {
            players: saved.players.iter().map(account).collect(),
            spectators: saved.spectators.iter().map(|it| (it.0, (it.1, account(&it.2)))).collect(),
            numbers: saved.spectators.iter().map(|it| (it.1.into(), it.0)).collect(),
            next_number: saved.next_spectator,
            crowd: Budget::default(),
            muted: saved.muted.iter().map(|&ticket| ticket.into()).collect(),
        }
    }

    pub(super) fn save(&self) -> SavedAccounts {
        let saved =
            |it: &Account| SavedAccount { taken: it.taken, answers: it.answers.clone().into() };
        SavedAccounts {
            players: self.players.iter().map(saved).collect(),
            spectators: self
                .spectators
                .iter()
                .map(|(&number, it)| (number, it.0, saved(&it.1)))
                .collect(),
            next_spectator: self.next_number,
            muted: self.muted.iter().map(|key| key.ticket()).collect(),
        }
    }

    /// The budgets stay with the seat, or leaving and coming back would refill them.
    pub(super) fn reset_seat(&mut self, seat: Seat) {
        let account = &mut self.players[seat.index()];
        account.taken = 0;
        account.answers.clear();
    }

    /// How many requests have come from this role, and the answers to the last of them.
    pub(super) fn answers(&self, role: Role) -> (u64, Vec<u8>) {
        let account = match role {
            Role::Player(seat) => Some(&self.players[seat.index()]),
            Role::Spectator(ticket) => self
                .numbers
                .get(&ticket.into())
                .and_then(|number| self.spectators.get(number))
                .map(|it| &it.1),
        };
        account.map_or((0, Vec::new()), |it| (it.taken, it.answers.clone().into()))
    }

    /// Names a role as a sender. A spectator gets its account with its first request.
    pub(super) fn open(&mut self, role: Role) -> Sender {
        let ticket = match role {
            Role::Player(seat) => return Sender::Player(seat),
            Role::Spectator(ticket) => ticket,
        };
        if let Some(&number) = self.numbers.get(&ticket.into()) {
            return Sender::Spectator(number);
        }
        if self.spectators.len() >= MAX_SPECTATORS
            && let Some((_, (oldest, _))) = self.spectators.pop_first()
        {
            self.numbers.remove(&oldest.into());
        }
        let number = self.next_number;
        self.next_number += 1;
        self.numbers.insert(ticket.into(), number);
        self.spectators.insert(number, (ticket, Account::default()));
        Sender::Spectator(number)
    }

    pub(super) fn spectator_ticket(&self, number: u64) -> Option<Ticket> {
        self.spectators.get(&number).map(|it| it.0)
    }

    /// Takes a request's cost from its sender, whose messages may have `rate` bytes a second.
    pub(super) fn charge(
        &mut self,
        sender: Sender,
        request: &Request,
        now: Awake,
        rate: usize,
    ) -> Result<(), RequestError> {
        let crowd = matches!(sender, Sender::Spectator(_)).then_some(self.crowd);
        let Some(account) = self.account(sender) else {
            return Ok(());
        };
        match request {
            // Each player has one, and it must never be lost to a budget.
            Request::Result(_) => Ok(()),
            Request::Message(..) => {
                crowd.map_or(Ok(()), |crowd| crowd.check(now))?;
                account.messages.spend(now, request.cost(), rate)?;
                crowd.map_or(Ok(()), |_| self.crowd.spend(now, request.cost(), CROWD_SHARE * rate))
            }
            _ => account.control.spend(now, request.cost(), CONTROL_RATE),
        }
    }

    pub(super) fn note_answer(&mut self, sender: Sender, answer: u8) {
        if let Some(account) = self.account(sender) {
            account.taken += 1;
            if account.answers.len() == IN_FLIGHT {
                account.answers.pop_front();
            }
            account.answers.push_back(answer);
        }
    }

    pub(super) fn set_muted(&mut self, ticket: Ticket, muted: bool) {
        _ = if muted {
            self.muted.insert(ticket.into())
        } else {
            self.muted.remove(&ticket.into())
        };
    }

    pub(super) fn is_muted(&self, ticket: Ticket) -> bool {
        self.muted.contains(&ticket.into())
    }

    fn account(&mut self, sender: Sender) -> Option<&mut Account> {
        match sender {
            Sender::Host => None,
            Sender::Player(seat) => self.players.get_mut(seat.index()),
            Sender::Spectator(number) => self.spectators.get_mut(&number).map(|it| &mut it.1),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::Recipients;
    use crate::room::testing::{at, ticket};

    /// How many messages of 100 bytes in all get through, at 100 bytes a second.
    fn passed(accounts: &mut Accounts, role: Role, ms: i64) -> usize {
        let (sender, request) =
            (accounts.open(role), Request::Message(Recipients::Host, alloc::vec![0; 36]));
        (0..100).filter(|_| accounts.charge(sender, &request, at(ms), 100).is_ok()).count()
    }

    #[test]
    fn a_sender_gets_a_burst_and_then_its_rate() {
        let (mut accounts, role) = (Accounts::new(1), Role::Player(Seat(0)));
        assert_eq!([0, 0, 1000, 60_000].map(|ms| passed(&mut accounts, role, ms)), [2, 0, 1, 2]);
    }

    #[test]
    fn spectators_share_a_budget_that_players_do_not_draw_on() {
        let mut accounts = Accounts::new(1);
        let crowd = (0..50).map(|number| passed(&mut accounts, Role::Spectator(ticket(number)), 0));
        assert_eq!(crowd.sum::<usize>(), 2 * CROWD_SHARE);
        assert_eq!(passed(&mut accounts, Role::Player(Seat(0)), 0), 2);
    }

    #[test]
    fn spectators_who_come_and_go_fill_no_more_than_the_limit() {
        let mut accounts = Accounts::new(1);
        for number in 0..=MAX_SPECTATORS as u128 {
            accounts.open(Role::Spectator(Ticket::new(number.to_le_bytes())));
        }
        assert_eq!((accounts.numbers.len(), accounts.spectator_ticket(0)), (MAX_SPECTATORS, None));
    }
}
