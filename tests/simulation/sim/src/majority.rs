//! Tells whether a relay room could know which worlds were right.
//!
//! It has only the players' word. If the honest ones are away, a corrupted world may become the match.

use lockstep_room::testkit::Match;
use lockstep_room::{Client, ClientStatus, Event, Seat, SeatState};

use crate::plan::Plan;
use crate::witness::{Taint, Witness};

#[derive(Default)]
pub struct Majority {
    /// A corrupted player was there without two honest ones to outvote it.
    was_lost: bool,
    /// No player was connected at the last look.
    is_absent: bool,
    events_seen: usize,
    /// The players that were honest and connected at the last look.
    honest: Vec<Seat>,
}

impl Majority {
    pub fn was_lost(&self) -> bool {
        self.was_lost
    }

    pub fn is_absent(&self) -> bool {
        self.is_absent
    }

    /// Takes in what has happened since the last look, and settles a tie as a host that knows would.
    pub fn watch(&mut self, game: &mut Match<'_, Witness>, plan: &Plan) {
        if !plan.relay {
            return;
        }
        let events =
            &game.events()[std::mem::replace(&mut self.events_seen, game.events().len())..];
        let broke_off = |seat: Seat| {
            events.iter().any(|event| match *event {
                Event::Reconnecting { seat: it, .. } | Event::FellBehind { seat: it, .. } => {
                    it == seat
                }
                _ => false,
            })
        };
        let is_honest = |client: &&Client<Witness>| !client.world().is_tainted();
        let honest = Vec::from_iter(connected(game).filter(is_honest).filter_map(Client::seat));
        let steady =
            self.honest.iter().filter(|&&seat| honest.contains(&seat) && !broke_off(seat)).count();
        let corrupted = clients(game).filter(|it| it.seat().is_some() && it.world().is_tainted());
        let was_repaired = events.iter().any(|event| matches!(event, Event::Repaired { .. }));
        let corrupted = corrupted.count().max(was_repaired.into());
        self.was_lost |= corrupted > 0 && steady <= corrupted;
        let others = Vec::from_iter(connected(game).filter_map(Client::seat));
        self.is_absent = others.is_empty();
        // The room refuses a seat that is in no tie.
        honest.iter().chain(&others).any(|&seat| game.room_mut().pick(seat).is_ok());
        self.honest = honest;
    }

    /// What every world must come to share.
    pub fn taint(&self, game: &Match<'_, Witness>) -> Option<Taint> {
        connected(game).next().filter(|_| self.was_lost)?.world().state.taint
    }
}

fn clients<'a>(game: &'a Match<'_, Witness>) -> impl Iterator<Item = &'a Client<Witness>> {
    (0..game.clients())
        .map(|client| game.client(client))
        .filter(|it| !matches!(it.status(), ClientStatus::Closed(_)))
}

fn connected<'a>(game: &'a Match<'_, Witness>) -> impl Iterator<Item = &'a Client<Witness>> {
    clients(game).filter(|client| {
        let player = client.seat().and_then(|seat| game.room().player(seat));
        client.status() == ClientStatus::Playing
            && player.is_some_and(|it| it.state == SeatState::Connected)
    })
}
