//! The game's messages: who is to get each, and those that are kept for someone who is away.

use alloc::collections::VecDeque;
use alloc::sync::Arc;
use alloc::vec::Vec;

use crate::format::control::Timeline;
use crate::format::mail::{Bookmark, cost, put_message, read_message};
use crate::format::services::SavedMail;
use crate::ids::{Seat, Tick};
use crate::message::{GameMessage, Recipients, Sender};

/// How many bytes of messages are kept for all the players.
const KEPT: usize = 256 << 10;
/// The most that one client gets when it comes, so that its frames don't queue for long.
const CATCH_UP: usize = 64 << 10;
/// How many bytes of messages may wait for delayed spectators.
const WITHHELD: usize = 8 << 20;

#[derive(Debug)]
pub(super) struct Letter {
    pub(super) to: Recipients,
    /// As on the wire.
    pub(super) bytes: Vec<u8>,
    cost: usize,
}

impl Letter {
    fn new(message: &GameMessage) -> Arc<Self> {
        let mut bytes = Vec::new();
        put_message(&mut bytes, message);
        Arc::new(Self { to: message.to.clone(), bytes, cost: cost(&message.to, &message.bytes) })
    }
}

/// What is to be sent to those who are connected.
#[derive(Debug)]
pub(super) enum Delivery {
    Players(Arc<Letter>),
    Spectators(Arc<Letter>),
    /// So many messages did not fit among those withheld. `count` includes them.
    Gap {
        count: u64,
        missed: u64,
    },
}

/// What a client gets when it comes.
#[derive(Debug)]
pub(super) struct Backlog {
    /// How many messages for it came before these.
    pub(super) count: u64,
    /// How many of those it has not had.
    pub(super) missed: u64,
    pub(super) letters: Vec<Arc<Letter>>,
}

/// The newest letters, each with the tick of the match when it came.
#[derive(Debug, Default)]
struct Log {
    letters: VecDeque<(Tick, Arc<Letter>)>,
    bytes: usize,
}

impl Log {
    /// Returns how many older letters made way.
    fn push(&mut self, tick: Tick, letter: Arc<Letter>, limit: usize) -> u64 {
        self.bytes += letter.cost;
        self.letters.push_back((tick, letter));
        core::iter::from_fn(|| (self.bytes > limit).then(|| self.pop(Tick::MAX))?).count() as u64
    }

    /// The oldest, if it came by `tick`.
    fn pop(&mut self, tick: Tick) -> Option<Arc<Letter>> {
        self.letters.front().filter(|it| it.0 <= tick)?;
        self.letters.pop_front().map(|it| it.1).inspect(|letter| self.bytes -= letter.cost)
    }

    fn save(&self) -> impl Iterator<Item = (Tick, Vec<u8>)> {
        self.letters.iter().map(|(tick, letter)| (*tick, letter.bytes.clone()))
    }

    fn restore<'a>(
        saved: impl Iterator<Item = (Tick, &'a Vec<u8>)>,
        seats: u16,
        limit: usize,
    ) -> Self {
        let mut log = Self::default();
        for (tick, bytes) in saved {
            read_message(bytes, seats)
                .iter()
                .for_each(|it| _ = log.push(tick, Letter::new(it), limit));
        }
        log
    }
}

/// Counts the messages for one seat, or for the spectators.
#[derive(Clone, Copy, Debug, Default)]
struct Inbox {
    count: u64,
    /// So many were for the seat's earlier players.
    earlier: u64,
    /// The count when this room took the match over. A crash may have undone later ones.
    restored: u64,
}

#[derive(Debug)]
pub(super) struct Mail {
    seats: Vec<Inbox>,
    for_players: Log,
    spectators: Inbox,
    for_spectators: Log,
    withheld: Log,
    /// How many have been pushed out of `withheld` since the last was let go.
    overflow: u64,
    deliveries: VecDeque<Delivery>,
}

impl Mail {
    pub(super) fn new(seats: u16) -> Self {
        Self::restore(&SavedMail {
            seats: alloc::vec![(0, 0); seats.into()],
            ..SavedMail::default()
        })
    }

    pub(super) fn restore(saved: &SavedMail) -> Self {
        let inbox = |&(count, earlier): &(u64, u64)| Inbox { count, earlier, restored: count };
        let seats = saved.seats.len() as u16;
        Self {
            seats: saved.seats.iter().map(inbox).collect(),
            for_players: Log::restore(saved.for_players.iter().map(|it| (0, it)), seats, KEPT),
            spectators: inbox(&(saved.spectators, 0)),
            for_spectators: Log::restore(
                saved.for_spectators.iter().map(|it| (0, it)),
                seats,
                CATCH_UP,
            ),
            withheld: Log::restore(saved.withheld.iter().map(|it| (it.0, &it.1)), seats, WITHHELD),
            overflow: 0,
            deliveries: VecDeque::new(),
        }
    }

    pub(super) fn save(&self) -> SavedMail {
        // A backlog is counted back from the newest, so no letter is kept from before a gap.
        let for_spectators = self.for_spectators.save().filter(|_| self.overflow == 0);
        SavedMail {
            seats: self.seats.iter().map(|inbox| (inbox.count, inbox.earlier)).collect(),
            for_players: self.for_players.save().map(|it| it.1).collect(),
            spectators: self.spectators.count + self.overflow,
            for_spectators: for_spectators.map(|it| it.1).collect(),
            withheld: self.withheld.save().collect(),
        }
    }

    /// The seat's next player gets nothing that was meant for its last.
    pub(super) fn reset_seat(&mut self, seat: Seat) {
        let inbox = &mut self.seats[seat.index()];
        inbox.earlier = inbox.count;
    }

    /// Takes a message that comes after `tick`, when spectators have been sent the frames up to `horizon`.
    pub(super) fn post(&mut self, message: &GameMessage, tick: Tick, horizon: Tick) {
        let letter = Letter::new(message);
        if message.to.has_players() {
            message
                .to
                .among(self.seats.len() as u16)
                .for_each(|seat| self.seats[seat.index()].count += 1);
            self.for_players.push(tick, letter.clone(), KEPT);
            self.deliveries.push_back(Delivery::Players(letter.clone()));
        }
        match message.from {
            _ if !message.to.has_spectators() => {}
            // It knows no more than the other spectators do.
            Sender::Spectator(_) => self.show_spectators(letter),
            _ => {
                self.overflow += self.withheld.push(tick, letter, WITHHELD);
                self.release(horizon);
            }
        }
    }

    /// Lets the spectators have what was said up to the tick `horizon`.
    pub(super) fn release(&mut self, horizon: Tick) {
        while let Some(letter) = self.withheld.pop(horizon) {
            if self.overflow > 0 {
                let missed = core::mem::take(&mut self.overflow);
                self.spectators.count += missed;
                self.for_spectators = Log::default();
                self.deliveries.push_back(Delivery::Gap { count: self.spectators.count, missed });
            }
            self.show_spectators(letter);
        }
    }

    fn show_spectators(&mut self, letter: Arc<Letter>) {
        self.spectators.count += 1;
        self.for_spectators.push(0, letter.clone(), CATCH_UP);
        self.deliveries.push_back(Delivery::Spectators(letter));
    }

    pub(super) fn deliveries(&self) -> usize {
        self.deliveries.len()
    }

    pub(super) fn next_delivery(&mut self) -> Option<Delivery> {
        self.deliveries.pop_front()
    }

    /// What a seat's player, or a spectator, has not had. With no bookmark a player gets all that is
    /// kept for it, and a spectator nothing.
    pub(super) fn backlog(
        &self,
        seat: Option<Seat>,
        bookmark: Option<Bookmark>,
        timeline: Timeline,
    ) -> Backlog {
        let (inbox, log) = match seat {
            Some(seat) => (self.seats[seat.index()], &self.for_players),
            None => (self.spectators, &self.for_spectators),
        };
        let bookmark =
            bookmark.filter(|it| it.seat == seat && it.timeline.match_id == timeline.match_id);
        let read = bookmark.map(|it| {
            it.count.min(if it.timeline == timeline { inbox.count } else { inbox.restored })
        });
        let from = read.or(seat.map(|_| 0)).unwrap_or(inbox.count).max(inbox.earlier);

        let own = log
            .letters
            .iter()
            .rev()
            .map(|it| &it.1)
            .filter(|it| seat.is_none_or(|seat| it.to.has_seat(seat)));
        let mut bytes = 0;
        let fitting = own.zip(from..inbox.count).map(|it| it.0).take_while(|letter| {
            bytes += letter.cost;
            bytes <= CATCH_UP
        });
        let mut letters = Vec::from_iter(fitting.cloned());
        letters.reverse();
        let count = inbox.count - letters.len() as u64;
        Backlog { count, missed: read.map_or(0, |read| count - read), letters }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Timeline = Timeline { match_id: 1, epoch: 0 };
    const SEAT: Option<Seat> = Some(Seat(0));

    fn post(mail: &mut Mail, to: Recipients, len: usize, tick: Tick) {
        mail.post(&GameMessage { from: Sender::Host, to, bytes: alloc::vec![0; len] }, tick, 0);
    }

    /// How many letters a client gets that has read `count`, and how many it has missed.
    fn backlog(mail: &Mail, seat: Option<Seat>, count: u64, timeline: Timeline) -> (usize, u64) {
        let backlog = mail.backlog(seat, Some(Bookmark { timeline: NOW, seat, count }), timeline);
        (backlog.letters.len(), backlog.missed)
    }

    #[test]
    fn a_backlog_has_only_a_seats_own_unread_letters() {
        let mut mail = Mail::new(2);
        [0, 1, 0, 1, 0].into_iter().for_each(|seat| post(&mut mail, Seat(seat).into(), 1, 0));
        assert_eq!(
            [1, 3, 99].map(|read| backlog(&mail, SEAT, read, NOW)),
            [(2, 0), (0, 0), (0, 0)]
        );
        mail.reset_seat(Seat(0));
        assert!(mail.backlog(SEAT, None, NOW).letters.is_empty());
    }

    #[test]
    fn what_does_not_fit_in_a_backlog_is_counted() {
        let mut mail = Mail::new(1);
        (0..100).for_each(|_| post(&mut mail, Recipients::Players, 1024 - 64, 0));
        assert_eq!(backlog(&mail, SEAT, 0, NOW), (64, 36));
    }

    #[test]
    fn letters_that_a_crash_undid_hide_no_newer_ones() {
        let mut mail = Mail::restore(&Mail::new(1).save());
        post(&mut mail, Recipients::Players, 1, 0);
        assert_eq!(backlog(&mail, SEAT, 5, Timeline { epoch: 9, ..NOW }), (1, 0));
    }

    #[test]
    fn spectators_are_told_of_what_could_not_be_withheld() {
        let mut mail = Mail::new(1);
        (0..515).for_each(|_| post(&mut mail, Recipients::Spectators, (16 << 10) - 64, 7));
        mail.release(6);
        assert_eq!(mail.deliveries(), 0);
        mail.release(7);
        assert!(matches!(mail.next_delivery(), Some(Delivery::Gap { count: 3, missed: 3 })));
        assert_eq!(mail.deliveries(), 512);
    }
}
