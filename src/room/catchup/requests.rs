//! Who waits for a snapshot, which one each gets, and when one waits in vain.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::sync::Arc;
use alloc::vec::Vec;

use super::backoff::Backoffs;
use super::context::Context;
use crate::format::extensions::Down;
use crate::format::messages::ToClient;
use crate::format::packing::Packing;
use crate::ids::{Seat, Tick};
use crate::reason::Reason;
use crate::room::authority::Donors;
use crate::room::config::RoomConfig;
use crate::room::event::Event;
use crate::room::peer::{Offer, Role};
use crate::room::peers::{Departure, PeerId};
use crate::room::snapshots::{Choice, Need, Snapshot, Snapshots};
use crate::simulation::Simulation;
use crate::time::{Awake, Nanos, SECOND, nanos};

/// A relay room with more seats than this tries every donor.
const MAX_REJECTIONS: u16 = 5;
/// After a laggard could not be helped, none is tried for this long.
const LAGGARD_REST: Nanos = 30 * SECOND;

/// What a peer can do if no snapshot is to be had.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::room) enum Fallback {
    None,
    /// Return by the frames after its world's tick, however many they are.
    Frames(Tick),
    /// Play on from this tick: it is only slow.
    PlayOn(Tick),
}

impl Fallback {
    /// The seat and tick of a player whom the frames on hand could bring back if a snapshot fails.
    /// One that has never stepped needs a snapshot, unless there is nobody to ask.
    fn frames<S: Simulation>(self, role: Role, cx: &Context<'_, S>) -> Option<(Seat, Tick)> {
        match (self, role) {
            (Self::Frames(tick), Role::Player(seat))
                if tick > 0 && cx.frames_lead_from(tick, Some(seat)) =>
            {
                Some((seat, tick))
            }
            _ => None,
        }
    }
}

/// One peer's need of a snapshot, until it has loaded one.
#[derive(Debug)]
struct Request {
    role: Role,
    fallback: Fallback,
    /// Since when donors have been failing it, and how many failures there had been by then.
    since: Option<(Awake, u64)>,
    rejected: Vec<u64>,
    /// The donors of those.
    doubted: BTreeSet<Seat>,
    /// The snapshot that it is downloading, and since when.
    offered: Option<(u64, Awake)>,
}

/// What a relay room's players can give. It is the same for every request of one pass.
#[derive(Clone, Copy)]
struct Supply {
    able: u64,
    may_yet_give: bool,
    is_fetching: bool,
    failures: u64,
}

#[derive(Debug)]
pub(super) struct Requests {
    by_peer: BTreeMap<PeerId, Request>,
    /// Those that no pass has seen yet.
    new: BTreeSet<PeerId>,
    backoffs: Backoffs,
    laggards_after: Awake,
    /// The players who were told to dial again for frames, with the ticks of their worlds.
    recalled: BTreeMap<Seat, Tick>,
}

impl Requests {
    pub(super) fn new(config: &RoomConfig) -> Self {
        let (by_peer, new, laggards_after, recalled) = Default::default();
        Self { by_peer, new, backoffs: Backoffs::new(config), laggards_after, recalled }
    }

    pub(super) fn reset_seat(&mut self, seat: Seat) {
        self.backoffs.reset_seat(seat);
        self.end_recall(seat);
    }

    pub(super) fn is_recalled(&self, seat: Seat) -> bool {
        self.recalled.contains_key(&seat)
    }

    pub(super) fn end_recall(&mut self, seat: Seat) {
        self.recalled.remove(&seat);
    }

    pub(super) fn contains(&self, id: PeerId) -> bool {
        self.by_peer.contains_key(&id)
    }

    pub(super) fn takes_laggard(&mut self, role: Role, now: Awake) -> bool {
        now >= self.laggards_after && self.backoffs.of(role).allows_snapshot(now)
    }

    /// Replaces any request that the peer has. The snapshots that it rejected stay rejected.
    pub(super) fn insert(
        &mut self,
        id: PeerId,
        role: Role,
        fallback: Fallback,
        snapshots: &mut Snapshots,
    ) {
        let (rejected, doubted) =
            self.take(id, snapshots).map(|old| (old.rejected, old.doubted)).unwrap_or_default();
        let request = Request { role, fallback, since: None, rejected, doubted, offered: None };
        self.by_peer.insert(id, request);
        self.new.insert(id);
    }

    /// Returns when its download began, if one had.
    pub(super) fn remove(&mut self, id: PeerId, snapshots: &mut Snapshots) -> Option<Awake> {
        self.take(id, snapshots)?.offered.map(|(_, since)| since)
    }

    fn take(&mut self, id: PeerId, snapshots: &mut Snapshots) -> Option<Request> {
        self.new.remove(&id);
        let request = self.by_peer.remove(&id)?;
        if let Some((snapshot, _)) = request.offered {
            snapshots.take_back(snapshot, request.role.seat().is_some());
        }
        Some(request)
    }

    /// Only the recipient can tell, and it may be lying: so it gets another, and nobody is blamed.
    pub(super) fn reject<S: Simulation>(
        &mut self,
        id: PeerId,
        snapshot: u64,
        snapshots: &mut Snapshots,
        cx: &mut Context<'_, S>,
    ) {
        let donor = snapshots.guarantor(snapshot);
        let Some(mut request) = self.take(id, snapshots) else {
            return;
        };
        request.rejected.push(snapshot);
        request.doubted.extend(donor);
        let tries = match cx.authority.donors() {
            Some(_) if request.fallback.frames(request.role, cx).is_some() => {
                cx.able_donors().count()
            }
            Some(_) => MAX_REJECTIONS.max(cx.config.setup.seats).into(),
            None => MAX_REJECTIONS.into(),
        };
        let is_last = request.rejected.len() >= tries;
        self.by_peer.insert(id, Request { since: None, offered: None, ..request });
        if is_last { self.give_up(id, snapshots, cx) } else { _ = self.new.insert(id) }
    }

    /// The donors whose snapshots a waiting player has rejected. It has few tries, and plain turns would
    /// not do: the good donor's turn can pass while that player rests or downloads.
    pub(super) fn doubted<S: Simulation>(&self, cx: &Context<'_, S>) -> BTreeSet<Seat> {
        let requests =
            cx.roster.seats().filter_map(|seat| self.by_peer.get(&cx.peers.in_seat(seat)?));
        requests.flat_map(|request| &request.doubted).copied().collect()
    }

    /// The oldest tick from which a waiting peer could return by frames.
    pub(super) fn oldest_fallback(&self) -> Option<Tick> {
        let tick = |request: &Request| match request.fallback {
            Fallback::Frames(tick) | Fallback::PlayOn(tick) => Some(tick),
            Fallback::None => None,
        };
        self.by_peer.values().filter_map(tick).chain(self.recalled.values().copied()).min()
    }

    /// Takes the new requests, or `all` that wait, a step further. Returns whether any needs a new
    /// snapshot to be taken.
    pub(super) fn serve<S: Simulation>(
        &mut self,
        all: bool,
        snapshots: &mut Snapshots,
        cx: &mut Context<'_, S>,
    ) -> bool {
        let new = core::mem::take(&mut self.new);
        let ids = if all { self.waiting() } else { Vec::from_iter(new) };
        let supply =
            cx.authority.donors().filter(|_| !ids.is_empty()).map(|donors| self.supply(donors, cx));
        ids.into_iter().fold(false, |needed, id| self.follow(id, supply, snapshots, cx) | needed)
    }

    /// No snapshot can be had for those who wait.
    pub(super) fn give_up_all<S: Simulation>(
        &mut self,
        snapshots: &mut Snapshots,
        cx: &mut Context<'_, S>,
    ) {
        self.waiting().into_iter().for_each(|id| self.give_up(id, snapshots, cx));
    }

    fn waiting(&self) -> Vec<PeerId> {
        self.by_peer
            .iter()
            .filter(|entry| entry.1.offered.is_none())
            .map(|entry| *entry.0)
            .collect()
    }

    fn supply<S: Simulation>(&self, donors: &Donors, cx: &Context<'_, S>) -> Supply {
        let may_yet_give =
            |seat: Seat| match cx.peers.in_seat(seat).and_then(|id| self.by_peer.get(&id)) {
                Some(request) if request.offered.is_some() => true,
                Some(Request {
                    fallback: Fallback::Frames(tick) | Fallback::PlayOn(tick), ..
                }) => cx.frames_lead_from(*tick, Some(seat)),
                Some(_) => false,
                None => cx.roster.state(seat).is_taken() && !cx.referee.has_diverged(seat),
            };
        Supply {
            able: cx.able_donors().count() as u64,
            may_yet_give: cx.roster.seats().any(may_yet_give),
            is_fetching: donors.fetch_tick().is_some(),
            failures: donors.failures(),
        }
    }

    /// Offers a waiting peer a snapshot, gives up on it, or returns true for one to be taken.
    fn follow<S: Simulation>(
        &mut self,
        id: PeerId,
        supply: Option<Supply>,
        snapshots: &mut Snapshots,
        cx: &mut Context<'_, S>,
    ) -> bool {
        let Some(request) = self.by_peer.get_mut(&id) else {
            return false;
        };
        let (seat, lacks_donors) = (request.role.seat(), supply.is_some_and(|it| it.able == 0));
        let oldest = match request.fallback {
            Fallback::Frames(tick) if lacks_donors && cx.frames_lead_from(tick, seat) => {
                cx.peers.queue(Departure::Recall(id));
                return false;
            }
            Fallback::PlayOn(_) if lacks_donors => {
                self.give_up(id, snapshots, cx);
                return false;
            }
            Fallback::PlayOn(tick) => tick + 1,
            _ => 0,
        };
        if !self.backoffs.of(request.role).allows_snapshot(cx.now) {
            return false;
        }
        let goal = cx.sequencer.horizon(seat);
        let any_age = lacks_donors
            || cx.rests_on_saved_game()
            || (seat.is_none() && cx.config.spectator_delay > 0);
        let need = Need {
            ticks: oldest..=goal,
            rejected: &request.rejected,
            any_age,
            is_player: seat.is_some(),
        };
        match snapshots.choose(&need, cx.sequencer.history(), cx.now) {
            Choice::Offer(snapshot) => self.offer(id, snapshot, snapshots, cx),
            Choice::Wait => request.since = None,
            Choice::TakeNew if request.is_hopeless(supply, cx) => self.give_up(id, snapshots, cx),
            // A snapshot of now is of no use to a delayed spectator, who waits for a keyframe.
            Choice::TakeNew => return goal == cx.sequencer.tick(),
        }
        false
    }

    fn offer<S: Simulation>(
        &mut self,
        id: PeerId,
        snapshot: Arc<Snapshot>,
        snapshots: &mut Snapshots,
        cx: &mut Context<'_, S>,
    ) {
        let Some(request) = self.by_peer.get_mut(&id) else {
            return;
        };
        let seat = request.role.seat();
        if let Fallback::PlayOn(stepped) = request.fallback {
            let ticks = cx.sequencer.horizon(seat).saturating_sub(stepped);
            cx.peers[id].tell(cx.outbox, &ToClient::Extension(Down::FellBehind { ticks }));
            seat.into_iter().for_each(|seat| cx.outbox.event(Event::FellBehind { seat, ticks }));
        }
        // A client of protocol 2 keeps its world until a donor's has proved good.
        let is_donated = cx.authority.donors().is_some();
        request.fallback = match request.fallback {
            Fallback::Frames(tick) | Fallback::PlayOn(tick)
                if is_donated && cx.peers[id].connection().dialect().has_fields() =>
            {
                Fallback::Frames(tick)
            }
            _ => Fallback::None,
        };
        request.offered = Some((snapshot.id, cx.now));
        self.backoffs.of(request.role).note_snapshot(cx.now);
        snapshots.lend(snapshot.clone(), seat.is_some());
        // A delta takes memory, which a crowd of spectators would multiply. One that failed is not tried again.
        let takes_delta = seat.is_some() && request.rejected.is_empty();
        let packing = Packing::best(snapshot.state.len(), cx.peers[id].connection().dialect());
        let packing = if takes_delta { packing } else { packing.min(Packing::Compressed) };
        cx.peers[id].become_downloading(
            Offer { snapshot, is_donated, packing },
            cx.sequencer,
            cx.now,
            cx.config,
            cx.outbox,
        );
        cx.peers.schedule(id);
        if let Some(seat) = seat {
            cx.referee.pardon_up_to(seat, cx.sequencer.tick());
        }
    }

    fn give_up<S: Simulation>(
        &mut self,
        id: PeerId,
        snapshots: &mut Snapshots,
        cx: &mut Context<'_, S>,
    ) {
        let Some(Request { fallback, role, .. }) = self.take(id, snapshots) else {
            return;
        };
        if let Fallback::PlayOn(_) = fallback {
            self.laggards_after = cx.now + LAGGARD_REST;
            cx.peers[id].become_catching_up();
            role.seat().into_iter().for_each(|seat| cx.referee.expect(seat, cx.sequencer.tick()));
        } else if let Some((seat, tick)) = fallback.frames(role, cx) {
            self.laggards_after = cx.now + LAGGARD_REST;
            self.recalled.insert(seat, tick);
            cx.sequencer.also_keep_frames_after(tick);
            cx.peers.queue(Departure::Recall(id));
        } else {
            let reason = cx.authority.donors().map_or(Reason::NoSnapshot, |_| Reason::NoDonor);
            cx.peers.dismiss(id, reason);
        }
    }
}

impl Request {
    fn is_hopeless<S: Simulation>(&mut self, supply: Option<Supply>, cx: &Context<'_, S>) -> bool {
        let (since, failures) =
            *self.since.get_or_insert((cx.now, supply.map_or(0, |it| it.failures)));
        let (config, waited) = (cx.config, cx.now - since);
        let patience = nanos(config.limbo).max(3 * config.limits.silence());
        if cx.sequencer.horizon(self.role.seat()) < cx.sequencer.tick() {
            // How long it can take a keyframe to be made and to grow old enough.
            let ticks = config.spectator_delay + config.ticks(config.keyframe_interval);
            let ripening = cx.sequencer.interval().saturating_mul(ticks as Nanos);
            return matches!(self.fallback, Fallback::PlayOn(_)) || waited - patience >= ripening;
        }
        supply.is_some_and(|supply| {
            if supply.able == 0 {
                // Held seats expire by themselves, so waiting for one needs no limit of its own.
                self.since = None;
                return !supply.may_yet_give && !supply.is_fetching;
            }
            let all_failed = !supply.is_fetching && supply.failures - failures >= supply.able;
            match self.fallback {
                Fallback::PlayOn(_) => all_failed,
                frames if frames.frames(self.role, cx).is_some() => {
                    all_failed || waited >= config.limits.silence()
                }
                _ => all_failed && waited >= patience,
            }
        })
    }
}
