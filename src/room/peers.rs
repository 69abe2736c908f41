//! The table of peers, and the queue of those who are to go.

use alloc::collections::{BTreeMap, VecDeque};
use alloc::vec::Vec;
use core::ops::{Index, IndexMut};

use hashbrown::HashTable;

use super::config::RoomConfig;
use super::event::Outbox;
use super::peer::{Delivery, FellBehind, FrameLimits, Peer, Role, Source, Traffic};
use super::sequencer::Sequencer;
use super::stats::{PlayerStats, RoomStats};
use crate::format::extensions::Down;
use crate::format::frames;
use crate::ids::{ConnId, Seat, Tick, Ticket, TicketKey};
use crate::io::Lane;
use crate::prefetch::{prefetch, prefetch_buffer};
use crate::reason::Reason;
use crate::time::Awake;

/// A place in the table. Peers are removed only between steps, so it is valid for a whole step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct PeerId(u32);

/// Someone's going. A step only queues it, and the room carries it out when the step is over.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Departure {
    /// The connection is closed. A player's seat is held.
    Drop(PeerId, Reason),
    /// The seat is taken for good, and its connection closed if it has one.
    Unseat(Seat, Reason),
    /// The connection is closed so that the client dials again, since it takes frames only straight
    /// after a welcome.
    Recall(PeerId),
}

const VALID: &str = "an id is valid for a whole step";

#[derive(Debug)]
struct Slot {
    peer: Peer,
    /// Connections that opened later have higher ones.
    serial: u64,
    is_touched: bool,
}

/// A queue in which no peer stands twice. One that has gone stays in it until its turn.
#[derive(Debug, Default)]
struct Line {
    ids: VecDeque<PeerId>,
    /// By place in the table.
    is_queued: Vec<bool>,
}

impl Line {
    #[inline]
    fn push(&mut self, id: PeerId) {
        if !core::mem::replace(&mut self.is_queued[id.0 as usize], true) {
            self.ids.push_back(id);
        }
    }

    #[inline]
    fn pop(&mut self, slots: &[Option<Slot>]) -> Option<PeerId> {
        loop {
            let id = self.ids.pop_front()?;
            self.is_queued[id.0 as usize] = false;
            if slots[id.0 as usize].is_some() {
                return Some(id);
            }
        }
    }
}

/// What the table keeps of a seat.
#[derive(Clone, Copy, Debug, Default)]
struct Seated {
    peer: Option<PeerId>,
    /// That of its player's earlier connections.
    past: Traffic,
}

/// Finding a peer takes constant time. Going through them follows the places, never the hash, so
/// the order is the same everywhere.
#[derive(Debug)]
pub(super) struct Peers {
    slots: Vec<Option<Slot>>,
    by_conn: HashTable<PeerId>,
    /// By the low bits of a connection's id: the latest peer that has them. It spares most hashing in a
    /// small room.
    hints: [u8; 16],
    /// Those that await the time of the next poll.
    touched: Vec<PeerId>,
    /// Those with frames or chunks to be sent. They are served one at a time, as the host takes the
    /// outputs, so that a crowd's windows are never all in memory at once.
    scheduled: Line,
    /// Only during a broadcast: those that the shared reliable message is not for. Each has the number
    /// of frames in its shared datagram, or 0 if it shares none.
    unsent: Vec<(u8, PeerId)>,
    departures: VecDeque<Departure>,
    limits: FrameLimits,
    bytes_received: u64,
    spectators: BTreeMap<TicketKey, PeerId>,
    seats: Vec<Seated>,
    /// Those that have not said hello, by serial.
    strangers: BTreeMap<u64, PeerId>,
    free: Vec<PeerId>,
    opened: u64,
    /// Where [`Self::all`] last found an exception.
    exception: usize,
}

/// The host picks the ids, not a peer, so a fixed hash is safe.
#[inline]
fn hash(conn: ConnId) -> u64 {
    let mixed = conn.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    mixed ^ (mixed >> 32)
}

impl Peers {
    pub(super) fn new(config: &RoomConfig) -> Self {
        Self {
            slots: Vec::new(),
            by_conn: HashTable::new(),
            hints: [0; 16],
            touched: Vec::new(),
            scheduled: Line::default(),
            unsent: Vec::new(),
            departures: VecDeque::new(),
            limits: FrameLimits::new(config),
            bytes_received: 0,
            spectators: BTreeMap::new(),
            seats: alloc::vec![Seated::default(); config.setup.seats.into()],
            strangers: BTreeMap::new(),
            free: Vec::new(),
            opened: 0,
            exception: 0,
        }
    }

    pub(super) fn insert(&mut self, conn: ConnId) -> PeerId {
        let id = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);

            self.scheduled.is_queued.push(false);
            PeerId(self.slots.len() as u32 - 1)
        });
        self.opened += 1;
        let slot = Slot { peer: Peer::new(conn), serial: self.opened, is_touched: false };
        self.slots[id.0 as usize] = Some(slot);
        let rehash =
            |id: &PeerId| hash(self.slots[id.0 as usize].as_ref().expect(VALID).peer.conn());
        self.by_conn.insert_unique(hash(conn), id, rehash);
        self.hints[conn as usize % 16] = id.0 as u8;
        self.strangers.insert(self.opened, id);
        // A place can be filled many times between two polls.
        if self.touched.len() > 2 * self.slots.len() {
            self.touched.sort_unstable();
            self.touched.dedup();
        }
        self.note_received(id, 0);
        id
    }

    /// Files a stranger under the role that it is being welcomed to.
    pub(super) fn admit(&mut self, id: PeerId, role: Role) {
        let serial = self.slot(id).serial;
        self.strangers.remove(&serial);
        if self.strangers.is_empty() {
            // An emptied map keeps its root.
            self.strangers = BTreeMap::new();
        }
        match role {
            Role::Player(seat) => self.seats[seat.index()].peer = Some(id),
            Role::Spectator(ticket) => _ = self.spectators.insert(ticket.into(), id),
        }
    }

    /// With a `reason` the peer is told, and its connection is closed. `None` if it has gone already.
    pub(super) fn remove(
        &mut self,
        id: PeerId,
        reason: Option<Reason>,
        outbox: &mut Outbox,
    ) -> Option<Peer> {
        let Slot { mut peer, serial, .. } = self.slots[id.0 as usize].take()?;
        if let Some(reason) = reason {
            peer.connection_mut().close(outbox, reason);
        }
        if let Ok(entry) = self.by_conn.find_entry(hash(peer.conn()), |&entry| entry == id) {
            entry.remove();
        }
        match peer.role() {
            None => _ = self.strangers.remove(&serial),
            Some(Role::Spectator(ticket)) => _ = self.spectators.remove(&ticket.into()),
            Some(Role::Player(seat)) => {
                let seated = &mut self.seats[seat.index()];
                *seated = Seated {
                    peer: None,
                    past: seated.past.followed_by(peer.connection().traffic()),
                };
            }
        }

        self.free.push(id);
        Some(peer)
    }

    /// Forgets what was counted for the seat's last player.
    pub(super) fn reset_seat(&mut self, seat: Seat) {
        self.seats[seat.index()] = Seated::default();
    }

    #[inline]
    pub(super) fn find(&self, conn: ConnId) -> Option<PeerId> {
        let hint = self.hints[conn as usize % 16];
        match self.slots.get(usize::from(hint)) {
            Some(Some(slot)) if slot.peer.conn() == conn => Some(PeerId(hint.into())),
            _ => self.by_conn.find(hash(conn), |&id| self[id].conn() == conn).copied(),
        }
    }

    pub(super) fn contains(&self, id: PeerId) -> bool {
        self.slots[id.0 as usize].is_some()
    }

    pub(super) fn in_seat(&self, seat: Seat) -> Option<PeerId> {
        self.seats[seat.index()].peer
    }

    pub(super) fn watching(&self, ticket: Ticket) -> Option<PeerId> {
        self.spectators.get(&ticket.into()).copied()
    }

    pub(super) fn spectators(&self) -> usize {
        self.spectators.len()
    }

    pub(super) fn spectator_ids(&self) -> impl Iterator<Item = PeerId> {
        self.spectators.values().copied()
    }

    pub(super) fn in_lobby(&self) -> Vec<PeerId> {
        let ids = core::iter::successors(self.next_after(None), |&id| self.next_after(Some(id)));
        ids.filter(|&id| self[id].is_in_lobby()).collect()
    }

    /// Sends one message to those of the peers that can read it.
    pub(super) fn tell_all(
        &mut self,
        ids: impl IntoIterator<Item = PeerId>,
        message: &Down<'_>,
        outbox: &mut Outbox,
    ) {
        let mut bytes = Vec::new();
        message.write(&mut bytes);
        for id in ids {
            if !self[id].is_parting() {
                self[id].connection_mut().share_extension(outbox, bytes.len());
            }
        }
        outbox.post(Lane::Reliable, usize::MAX, |out| out.extend(bytes));
    }

    /// The oldest stranger, if there are more than `limit`.
    pub(super) fn stranger_over(&self, limit: usize) -> Option<PeerId> {
        self.strangers.values().next().copied().filter(|_| self.strangers.len() > limit)
    }

    pub(super) fn is_newer(&self, id: PeerId, than: PeerId) -> bool {
        self.slot(id).serial > self.slot(than).serial
    }

    /// The first peer after `id`, or the first of all, for a loop whose body needs the table.
    #[inline]
    pub(super) fn next_after(&self, id: Option<PeerId>) -> Option<PeerId> {
        let start = id.map_or(0, |id| id.0 + 1);
        (start..self.slots.len() as u32).find(|&at| self.slots[at as usize].is_some()).map(PeerId)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Peer> {
        self.slots.iter().flatten().map(|slot| &slot.peer)
    }

    pub(super) fn players(&self) -> impl Iterator<Item = (Seat, &Peer)> {
        (0..)
            .map(Seat)
            .zip(&self.seats)
            .filter_map(|(seat, seated)| Some((seat, &self[seated.peer?])))
    }

    /// It starts at the last exception, so asking again as each peer in turn complies takes linear time.
    pub(super) fn all(&mut self, holds: impl Fn(&Peer) -> bool) -> bool {
        let fails = |&at: &usize| self.slots[at].as_ref().is_some_and(|slot| !holds(&slot.peer));
        let found = (self.exception..self.slots.len()).chain(0..self.exception).find(fails);
        found.map(|at| self.exception = at).is_none()
    }

    /// The players and spectators that the room is not done with.
    #[inline]
    pub(super) fn admitted(&mut self) -> impl Iterator<Item = &mut Peer> {
        let peers = self.slots.iter_mut().flatten().map(|slot| &mut slot.peer);
        peers.filter(|peer| peer.role().is_some() && !peer.is_parting())
    }

    /// Notes that a peer showed life, with so many bytes.
    #[inline]
    pub(super) fn note_received(&mut self, id: PeerId, bytes: usize) -> &mut Peer {
        self.bytes_received += bytes as u64;
        let slot = self.slots[id.0 as usize].as_mut().expect(VALID);
        if !core::mem::replace(&mut slot.is_touched, true) {
            self.touched.push(id);
        }
        slot.peer.connection_mut().note_received(bytes);
        &mut slot.peer
    }

    #[inline]
    pub(super) fn any_touched(&self) -> bool {
        !self.touched.is_empty()
    }

    /// Visits each peer that has shown life since the last poll. Those for which `visit` returns true
    /// are [scheduled](Self::schedule).
    #[inline]
    pub(super) fn visit_touched(&mut self, mut visit: impl FnMut(&mut Peer) -> bool) {
        for &id in &self.touched {
            if let Some(slot) = &mut self.slots[id.0 as usize]
                && core::mem::take(&mut slot.is_touched)
                && visit(&mut slot.peer)
            {
                self.scheduled.push(id);
            }
        }
        self.touched.clear();
    }

    /// Has the peer sent what it is owed, in its turn.
    pub(super) fn schedule(&mut self, id: PeerId) {
        self.scheduled.push(id);
    }

    #[inline]
    pub(super) fn pop_scheduled(&mut self) -> Option<PeerId> {
        self.scheduled.pop(&self.slots)
    }

    pub(super) fn queue(&mut self, departure: Departure) {
        self.departures.push_back(departure);
    }

    /// Queues a peer's going for good: a player loses its seat.
    pub(super) fn dismiss(&mut self, id: PeerId, reason: Reason) {
        self.queue(match self[id].seat() {
            Some(seat) => Departure::Unseat(seat, reason),
            None => Departure::Drop(id, reason),
        });
    }

    #[inline]
    pub(super) fn pop_departure(&mut self) -> Option<Departure> {
        self.departures.pop_front()
    }

    /// Sends everyone the newest frame that they may see. Returns those whose frames have left the history.
    #[inline]
    pub(super) fn broadcast(
        &mut self,
        sequencer: &Sequencer,
        now: Awake,
        outbox: &mut Outbox,
    ) -> Vec<PeerId> {
        let (live, delayed) = (sequencer.tick(), sequencer.horizon(None));
        let mut fell_behind = Vec::new();
        let is_split = delayed != live && !self.spectators.is_empty();
        self.send_newest(live, is_split.then_some(true), sequencer, now, outbox, &mut fell_behind);
        if is_split {
            self.send_newest(delayed, Some(false), sequencer, now, outbox, &mut fell_behind);
        }
        fell_behind
    }

    /// Sends the frame of `tick`, in as few messages as will do, to everyone or else to those who are
    /// `seated`, or are not.
    fn send_newest(
        &mut self,
        tick: Tick,
        seated: Option<bool>,
        sequencer: &Sequencer,
        now: Awake,
        outbox: &mut Outbox,
        fell_behind: &mut Vec<PeerId>,
    ) {
        let in_group = |peer: &Peer| seated.is_none_or(|seated| peer.seat().is_some() == seated);
        let (history, source) =
            (sequencer.history(), Source::new(sequencer, tick, self.limits, now));
        let newest = history.get_with_span(tick);
        let mut unsent = core::mem::take(&mut self.unsent);
        for (id, slot) in (0..).map(PeerId).zip(&mut self.slots) {
            let Some(Slot { peer, .. }) = slot.as_mut().filter(|slot| in_group(&slot.peer)) else {
                continue;
            };
            let Some((frame, span)) = newest.as_ref().filter(|_| !peer.is_parting()) else {
                unsent.push((0, id));
                continue;
            };
            match peer.share_frame(&source, span) {
                Delivery::None => {}
                Delivery::Next => {
                    peer.connection_mut().note_sent(1 + frame.len());
                    outbox.address(peer.conn());
                }
                Delivery::Brief(count) => unsent.push((count, id)),
                Delivery::Alone => unsent.push((0, id)),
            }
        }
        let frame = newest.map_or(&[][..], |newest| newest.0);
        outbox.post(Lane::Reliable, usize::MAX, |out| frames::write_next(out, frame));

        if !unsent.is_sorted_by_key(|unsent| unsent.0) {
            unsent.sort_unstable();
        }
        let mut rest = &unsent[..];
        while let Some(&(count, id)) = rest.first() {
            let sent = match count {
                0 => {
                    fell_behind
                        .extend(self.send_frames(id, sequencer, now, outbox).err().map(|_| id));
                    1
                }
                _ => {
                    let first = tick + 1 - u64::from(count);
                    let earlier = (0..count - 1)
                        .map(|index| history.get(first + u64::from(index)).unwrap_or_default());
                    let group = rest.iter().take_while(|it| it.0 == count).map(|it| it.1);
                    self.share_datagram(group, outbox, |out| {
                        frames::write_brief(out, first, earlier, frame)
                    })
                }
            };
            rest = &rest[sent..];
        }
        unsent.clear();
        self.unsent = unsent;
    }

    /// Returns to how many it went.
    #[inline]
    fn share_datagram(
        &mut self,
        ids: impl Iterator<Item = PeerId>,
        outbox: &mut Outbox,
        write: impl FnOnce(&mut Vec<u8>),
    ) -> usize {
        outbox.share(Lane::Datagram, write, |len, recipients| {
            for id in ids {
                let connection = self[id].connection_mut();
                connection.note_sent(len);
                recipients.push(connection.id());
            }
        })
    }

    /// Sends one peer the frames that it lacks.
    #[inline(never)]
    pub(super) fn send_frames(
        &mut self,
        id: PeerId,
        sequencer: &Sequencer,
        now: Awake,
        outbox: &mut Outbox,
    ) -> Result<(), FellBehind> {
        let limits = self.limits;
        self[id].send_frames(sequencer, limits, now, outbox)
    }

    /// Whether frames are piling up for every player who is playing. More commands would then push the
    /// frames that they all need out of the history.
    pub(super) fn all_are_choked(&self, sequencer: &Sequencer, config: &RoomConfig) -> bool {
        let limit = (config.history_bytes / 2).min(2 * config.max_unacked_bytes) as u64;
        let playing = self.players().filter(|(_, peer)| peer.is_playing());
        let backlogs = playing.filter_map(|(_, peer)| sequencer.bytes_after(peer.acked()?));
        backlogs.min().is_some_and(|least| least > limit)
    }

    #[inline]
    pub(super) fn prefetch(&self) {
        prefetch(&self.slots[..]);
        prefetch_buffer(&self.touched);
        prefetch_buffer(&self.unsent);
    }

    pub(super) fn fill_stats(&self, stats: &mut RoomStats) {
        stats.spectators = self.spectators();
        stats.bytes_received = self.bytes_received;
    }

    pub(super) fn fill_player_stats(&self, seat: Seat, tick: Tick, stats: &mut PlayerStats) {
        let Seated { peer, past } = self.seats[seat.index()];
        peer.map_or(past, |id| past.followed_by(self[id].connection().traffic())).fill_stats(stats);
        stats.ticks_behind =
            peer.and_then(|id| self[id].world_tick()).map(|stepped| tick.saturating_sub(stepped));
    }

    #[inline]
    fn slot(&self, id: PeerId) -> &Slot {
        self.slots[id.0 as usize].as_ref().expect(VALID)
    }

    #[inline]
    fn slot_mut(&mut self, id: PeerId) -> &mut Slot {
        self.slots[id.0 as usize].as_mut().expect(VALID)
    }
}

impl Index<PeerId> for Peers {
    type Output = Peer;

    #[inline]
    fn index(&self, id: PeerId) -> &Peer {
        &self.slot(id).peer
    }
}

impl IndexMut<PeerId> for Peers {
    #[inline]
    fn index_mut(&mut self, id: PeerId) -> &mut Peer {
        &mut self.slot_mut(id).peer
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::testing::{Parts, config};

    #[test]
    fn the_oldest_stranger_makes_way_though_its_place_was_used_again() {
        let mut peers = Peers::new(&config(1));
        let (first, second) = (peers.insert(1), peers.insert(2));
        peers.remove(first, None, &mut Outbox::default());
        let third = peers.insert(3);
        assert_eq!((third, peers.find(1), peers.find(3)), (first, None, Some(third)));
        assert_eq!((peers.stranger_over(2), peers.stranger_over(1)), (None, Some(second)));
    }

    #[test]
    fn a_seat_keeps_its_figures_across_connections() {
        let mut parts = Parts::relay(1);
        for _ in 0..2 {
            let id = parts.welcome(Seat(0), Some(0));
            parts.peers.note_received(id, 10);
            parts.peers.remove(id, None, &mut parts.outbox);
        }
        let mut stats = PlayerStats::default();
        parts.peers.fill_player_stats(Seat(0), 0, &mut stats);
        assert_eq!((stats.bytes_received, parts.peers.in_seat(Seat(0))), (20, None));
    }
}
