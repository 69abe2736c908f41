//! What a checkpoint keeps of the lobby, messages, pauses and results. Lists are by seat.

use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use super::bytes::MAX_TICK;
use super::mail::read_message;
use super::requests::{IN_FLIGHT, MAX_REQUEST};
use super::v1;
use crate::ids::{Seat, Tick, Ticket};

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct SavedServices {
    pub(crate) accounts: SavedAccounts,
    pub(crate) mail: SavedMail,
    pub(crate) board: SavedBoard,
    pub(crate) pauses: SavedPauses,
    pub(crate) results: SavedResults,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct SavedAccounts {
    pub(crate) players: Vec<SavedAccount>,
    /// Each with its number as a sender.
    pub(crate) spectators: Vec<(u64, Ticket, SavedAccount)>,
    pub(crate) next_spectator: u64,
    pub(crate) muted: Vec<Ticket>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct SavedAccount {
    pub(crate) taken: u64,
    pub(crate) answers: Vec<u8>,
}

/// Messages have the bytes that they have on the wire, and are oldest first.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct SavedMail {
    /// How many messages there have been for the seat, and how many of those for earlier players.
    pub(crate) seats: Vec<(u64, u64)>,
    pub(crate) for_players: Vec<Vec<u8>>,
    pub(crate) spectators: u64,
    pub(crate) for_spectators: Vec<Vec<u8>>,
    /// Each with the tick that spectators must have been sent first.
    pub(crate) withheld: Vec<(Tick, Vec<u8>)>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct SavedBoard {
    pub(crate) revision: u64,
    pub(crate) leader: Option<Seat>,
    pub(crate) ready: Vec<bool>,
    pub(crate) profiles: Vec<Vec<u8>>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct SavedPauses {
    pub(crate) used: Vec<u32>,
    /// Whose pause this is, and how many milliseconds it has lasted.
    pub(crate) current: Option<(Seat, u32)>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct SavedResults {
    /// Whether the seat has had a player, and what that one reported.
    pub(crate) seats: Vec<(bool, Option<Vec<u8>>)>,
    pub(crate) is_settled: bool,
}

impl SavedServices {
    /// Refuses whatever no room of this setup writes.
    pub(super) fn is_valid(&self, setup: &v1::Setup) -> bool {
        let Self { accounts, mail, board, pauses, results } = self;
        let lists = [
            accounts.players.len(),
            mail.seats.len(),
            board.ready.len(),
            board.profiles.len(),
            pauses.used.len(),
            results.seats.len(),
        ];
        let mut all_accounts =
            accounts.players.iter().chain(accounts.spectators.iter().map(|it| &it.2));
        let counts = mail.seats.iter().map(|it| it.0).chain([mail.spectators, board.revision]);
        let withheld = mail.withheld.iter().map(|it| &it.1);
        let mut messages = mail.for_players.iter().chain(&mail.for_spectators).chain(withheld);
        let mut named = board.leader.into_iter().chain(pauses.current.map(|it| it.0));
        lists.iter().all(|&len| len == usize::from(setup.seats))
            && all_accounts.all(|it| it.taken < MAX_TICK / 2 && it.answers.len() <= IN_FLIGHT)
            && counts.chain([accounts.next_spectator]).all(|count| count < MAX_TICK / 2)
            && mail.seats.iter().all(|(count, earlier)| earlier <= count)
            && messages
                .all(|it| it.len() <= 2 * MAX_REQUEST && read_message(it, setup.seats).is_ok())
            && named.all(|seat| seat.0 < setup.seats)
            && setup.fits(&board.profiles)
    }
}
