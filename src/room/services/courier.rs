//! Sends answers, messages and lobby updates to the peers that are to have them.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use super::context::Context;
use super::mail::{Backlog, Delivery};
use crate::format::board::Update;
use crate::format::extensions::Down;
use crate::format::mail::Bookmark;
use crate::format::requests::IN_FLIGHT;
use crate::reason::Fault;
use crate::room::peers::PeerId;

#[derive(Debug, Default)]
pub(super) struct Courier {
    /// Those that have yet to be brought up to date, and so get no news. They are served one at a time,
    /// so that a crowd's backlogs are never all in memory at once.
    newcomers: BTreeMap<PeerId, Option<Bookmark>>,
    answers: BTreeMap<PeerId, Vec<u8>>,
}

impl Courier {
    pub(super) fn add_newcomer(&mut self, id: PeerId, bookmark: Option<Bookmark>) {
        self.newcomers.insert(id, bookmark);
    }

    pub(super) fn pop_newcomer(&mut self) -> Option<(PeerId, Option<Bookmark>)> {
        self.newcomers.pop_first()
    }

    pub(super) fn has_newcomers(&self) -> bool {
        !self.newcomers.is_empty()
    }

    pub(super) fn forget(&mut self, id: PeerId) {
        self.newcomers.remove(&id);
        self.answers.remove(&id);
    }

    /// An honest client waits for answers before it asks for more.
    pub(super) fn check_window(&self, id: PeerId) -> Result<(), Fault> {
        let is_full = self.answers.get(&id).is_some_and(|answers| answers.len() >= IN_FLIGHT);
        if is_full { Err(Fault::Flood) } else { Ok(()) }
    }

    pub(super) fn queue_answer(&mut self, id: PeerId, answer: u8) {
        self.answers.entry(id).or_default().push(answer);
    }

    pub(super) fn send_answers(&mut self, cx: &mut Context<'_>) {
        for (id, answers) in core::mem::take(&mut self.answers) {
            cx.peers.tell_all([id], &Down::Answers(&answers), cx.outbox);
        }
    }

    pub(super) fn send_backlog(&self, id: PeerId, backlog: Backlog, cx: &mut Context<'_>) {
        let Backlog { count, missed, letters } = backlog;
        cx.peers.tell_all([id], &Down::MessagesFrom { count, missed }, cx.outbox);
        letters
            .iter()
            .for_each(|letter| cx.peers.tell_all([id], &Down::Message(&letter.bytes), cx.outbox));
    }

    pub(super) fn deliver(&self, delivery: &Delivery, cx: &mut Context<'_>) {
        let spectators = || Vec::from_iter(cx.peers.spectator_ids());
        let (ids, message) = match delivery {
            Delivery::Players(letter) => {
                let seats = letter.to.among(cx.facts.config.setup.seats);
                (
                    seats.filter_map(|seat| cx.peers.in_seat(seat)).collect(),
                    Down::Message(&letter.bytes),
                )
            }
            Delivery::Spectators(letter) => (spectators(), Down::Message(&letter.bytes)),
            &Delivery::Gap { count, missed } => {
                (spectators(), Down::MessagesFrom { count, missed })
            }
        };
        self.send(ids, &message, cx);
    }

    pub(super) fn publish(&self, update: Update, cx: &mut Context<'_>) {
        let mut ids =
            Vec::from_iter(cx.facts.roster.seats().filter_map(|seat| cx.peers.in_seat(seat)));
        if cx.facts.spectators_see_lobby() {
            ids.extend(cx.peers.spectator_ids());
        }
        self.send(ids, &Down::Board(update), cx);
    }

    fn send(&self, ids: Vec<PeerId>, message: &Down<'_>, cx: &mut Context<'_>) {
        cx.peers.tell_all(
            ids.into_iter().filter(|id| !self.newcomers.contains_key(id)),
            message,
            cx.outbox,
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::testing::Parts;

    #[test]
    fn a_peer_that_asks_on_without_waiting_for_answers_is_flooding() {
        let (mut courier, id) = (Courier::default(), Parts::relay(1).peers.insert(1));
        (1..IN_FLIGHT).for_each(|_| courier.queue_answer(id, 0));
        assert_eq!(courier.check_window(id), Ok(()));
        courier.queue_answer(id, 0);
        assert_eq!(courier.check_window(id), Err(Fault::Flood));
    }
}
