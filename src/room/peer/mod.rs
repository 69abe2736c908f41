//! One connection's state machine. To add a state to a peer, this is the file.

mod connection;
mod lag;
mod reports;
mod sender;
#[cfg(test)]
mod tests;
mod transfer;

use alloc::boxed::Box;
use alloc::sync::Arc;

use core::ops::Range;

pub(super) use connection::Traffic;
pub(super) use sender::{Delivery, FellBehind, FrameLimits, Source};
pub(super) use transfer::{Offer, Upload};

use super::config::RoomConfig;
use super::event::Outbox;
use super::sequencer::Sequencer;
use super::snapshots::Snapshot;
use crate::allowance::Allowance;
use crate::format::control::Limits;
use crate::format::extensions::Down;
use crate::format::frames::Receipt;
use crate::format::input::Input;
use crate::format::messages::{ToClient, Welcome};
use crate::format::packing::{Delta, Packing};
use crate::format::protocol::Feature;
use crate::ids::{ConnId, Seat, Tick, Ticket};
use crate::io::Lane;
use crate::reason::{Fault, Reason};
use crate::time::{Awake, Nanos, nanos};
use crate::transport::incoming::Received;
use connection::Connection;
use lag::Lag;
use reports::Reports;
use transfer::Download;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Player(Seat),
    Spectator(Ticket),
}

impl Role {
    #[inline]
    pub(super) fn seat(self) -> Option<Seat> {
        match self {
            Self::Player(seat) => Some(seat),
            Self::Spectator(_) => None,
        }
    }

    pub(super) fn spectator_ticket(self) -> Option<Ticket> {
        match self {
            Self::Player(_) => None,
            Self::Spectator(ticket) => Some(ticket),
        }
    }
}

/// Only a peer's own `become_*` methods change its state.
#[derive(Debug)]
enum State {
    /// It has not said hello.
    Greeting,
    /// It waits for the final setup, with a world that has never been used if `is_fresh`.
    InLobby { is_fresh: bool },
    /// Its world is to be replaced, and no snapshot is on its way yet.
    AwaitingSnapshot,
    /// It is receiving a snapshot, or loading it.
    Downloading(Box<Download>),
    /// It has a world, and has yet to step frames that were old when it began on them.
    CatchingUp,
    /// It plays each frame as it comes.
    Live,
    /// Its world diverged, and is being fetched before anything is done about that.
    Diagnosing,
    /// The room is done with it, and has only its last frames and the close to send.
    Parting,
}

/// A call into its world that may keep a client from answering for long.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Chore {
    /// On its welcome, so any input shows that it is done.
    Starting,
    /// At the end of a lobby. Inputs from before that may be on their way, so it says when it is done.
    Building,
    /// Saving the world of this tick.
    Saving(Tick),
}

#[derive(Debug)]
pub(super) struct Peer {
    state: State,
    /// `None` until it is welcomed.
    role: Option<Role>,
    connection: Connection,
    reports: Reports,
    /// The newest frame when it began to catch up.
    catch_up_to: Tick,
    /// That, or the newest frame that a full window held back. Only later ones measure its round trip.
    timely_after: Tick,
    /// A state that it was asked for. Any peer with a world can give one, and plays on meanwhile.
    upload: Option<Box<Upload>>,
    chore: Option<Chore>,
}

/// Changes of state.
impl Peer {
    pub(super) fn new(conn: ConnId) -> Self {
        let (connection, reports) = (Connection::new(conn), Reports::default());
        Self {
            state: State::Greeting,
            role: None,
            connection,
            reports,
            catch_up_to: 0,
            timely_after: 0,
            upload: None,
            chore: None,
        }
    }

    /// Lets the peer in: to a lobby, or to wait for a snapshot unless it [resumes](Self::become_resuming).
    pub(super) fn become_welcomed(
        &mut self,
        role: Role,
        welcome: Welcome,
        is_fresh: bool,
        config: Arc<RoomConfig>,
        outbox: &mut Outbox,
    ) {
        self.role = Some(role);
        self.set_goal(welcome.standing.tick);
        (self.state, self.chore) = match welcome.revision {
            Some(_) => (State::InLobby { is_fresh }, None),
            None => (State::AwaitingSnapshot, is_fresh.then_some(Chore::Starting)),
        };
        self.connection.welcome(outbox, welcome, config);
    }

    /// It has been told that the lobby is over, and goes on as if just welcomed at `tick`. Returns
    /// whether its world is fresh.
    pub(super) fn become_building(&mut self, tick: Tick) -> bool {
        let is_fresh = matches!(self.state, State::InLobby { is_fresh: true });
        self.connection.frames_mut().fence_after(tick);
        (self.state, self.chore) = (State::AwaitingSnapshot, Some(Chore::Building));
        is_fresh
    }

    /// It catches up by the frames after `tick`.
    pub(super) fn become_resuming(&mut self, tick: Tick, sequencer: &Sequencer) {
        self.connection.frames_mut().start_after(tick, sequencer.history());
        self.reports.restart(tick, tick, 0, self.connection.dialect());
        self.become_catching_up();
    }

    /// Its checksums don't count from now on. Frames still flow, so that it plays on meanwhile.
    pub(super) fn become_awaiting_snapshot(&mut self, outbox: &mut Outbox) {
        self.stop_upload(outbox);
        self.state = State::AwaitingSnapshot;
    }

    pub(super) fn become_downloading(
        &mut self,
        offer: Offer,
        sequencer: &Sequencer,
        now: Awake,
        config: &RoomConfig,
        outbox: &mut Outbox,
    ) {
        let standing = sequencer.standing(self.seat(), self.connection.dialect());
        let Offer { ref snapshot, is_donated, packing } = offer;
        let Snapshot { id, tick, checksum, is_foreign, .. } = **snapshot;
        let message = ToClient::Snapshot {
            id,
            tick,
            len: snapshot.state.len() as u64,
            checksum,
            standing,
            is_donated,
            seats: snapshot.seats.clone(),
            is_foreign,
            packing,
        };
        self.connection.tell_at(outbox, standing.tick, &message);
        if packing == Packing::Delta {
            self.chore.get_or_insert(Chore::Saving(standing.tick));
        }
        self.connection.frames_mut().start_after(tick, sequencer.history());
        self.set_goal(standing.tick);
        self.state = State::Downloading(Box::new(Download::new(offer, now, config)));
    }

    /// It says that it has loaded the snapshot, which it was offered so long ago.
    pub(super) fn become_loaded(&mut self, after: Nanos, sequencer: &Sequencer) {
        if let State::Downloading(download) = &self.state {
            let tick = download.snapshot().tick;
            self.reports.restart(tick, tick + 1, after, self.connection.dialect());
            self.chore = None;
            self.set_goal(sequencer.horizon(self.seat()));
            self.become_catching_up();
        }
    }

    /// It says that the snapshot is no good. Returns its tick, if it was downloading that one.
    pub(super) fn become_spoiled(&mut self, id: u64) -> Option<Tick> {
        let tick = self.download(id)?.snapshot().tick;
        self.connection.frames_mut().stop();
        self.state = State::AwaitingSnapshot;
        Some(tick)
    }

    fn set_goal(&mut self, tick: Tick) {
        (self.catch_up_to, self.timely_after) = (tick, tick);
    }

    /// It plays on in the world that it has.
    pub(super) fn become_catching_up(&mut self) {
        self.state = State::CatchingUp;
    }

    /// Returns whether it has just caught up.
    #[inline]
    pub(super) fn become_live_if_caught_up(&mut self) -> bool {
        let caught_up =
            matches!(self.state, State::CatchingUp) && self.lag().stepped() >= self.catch_up_to;
        if caught_up {
            self.state = State::Live;
        }
        caught_up
    }

    pub(super) fn become_diagnosing(&mut self) {
        self.state = State::Diagnosing;
    }

    /// Returns its world's state, if all of it came.
    pub(super) fn become_diagnosed(&mut self, outbox: &mut Outbox) -> Option<Received> {
        let state = self.take_upload();
        self.stop_upload(outbox);
        self.become_catching_up();
        state
    }

    /// With the true checksum of the last tick, a client that has yet to get there can check itself.
    pub(super) fn become_parting(&mut self, last: Option<(Tick, u64)>, outbox: &mut Outbox) {
        if let Some((_, checksum)) =
            last.filter(|last| self.role.is_some() && !self.has_finished(last.0))
        {
            self.tell(outbox, &ToClient::Extension(Down::FinalChecksum(checksum)));
        }
        (self.state, self.upload) = (State::Parting, None);
    }
}

/// What each state means to the other parts.
impl Peer {
    /// Whether its world is one whose checksums count.
    #[inline]
    pub(super) fn is_playing(&self) -> bool {
        match self.state {
            State::CatchingUp | State::Live => true,
            State::Greeting
            | State::InLobby { .. }
            | State::AwaitingSnapshot
            | State::Downloading(_)
            | State::Diagnosing
            | State::Parting => false,
        }
    }

    pub(super) fn is_in_lobby(&self) -> bool {
        matches!(self.state, State::InLobby { .. })
    }

    /// Whether it is playing, and has shown that its world has started.
    pub(super) fn has_world(&self) -> bool {
        self.is_playing() && !matches!(self.chore, Some(Chore::Starting | Chore::Building))
    }

    pub(super) fn is_live(&self) -> bool {
        matches!(self.state, State::Live)
    }

    pub(super) fn needs_snapshot(&self) -> bool {
        matches!(self.state, State::AwaitingSnapshot | State::Downloading(_))
    }

    pub(super) fn has_download(&self) -> bool {
        matches!(self.state, State::Downloading(_))
    }

    pub(super) fn is_downloading(&self, id: u64) -> bool {
        matches!(&self.state, State::Downloading(download) if download.snapshot().id == id)
    }

    pub(super) fn is_diagnosing(&self) -> bool {
        matches!(self.state, State::Diagnosing)
    }

    #[inline]
    pub(super) fn is_parting(&self) -> bool {
        matches!(self.state, State::Parting)
    }

    /// Whether a state is wanted or on its way, in either direction.
    #[inline]
    fn is_transferring(&self) -> bool {
        !self.is_playing() || self.upload.is_some()
    }

    /// Whether the room needs no more of it, in a match whose last tick is `last`.
    pub(super) fn has_finished(&self, last: Tick) -> bool {
        match self.role {
            None => true,
            Some(_) if !self.is_playing() => self.is_parting(),
            Some(_) if self.reports_checksums() => self.reports.next_checked() > last,
            Some(_) => self.acked() == Some(last),
        }
    }

    #[inline]
    pub(super) fn reports_checksums(&self) -> bool {
        self.seat().is_some() || self.connection.dialect().has(Feature::SpectatorChecksums)
    }

    /// The tick of its world, if that is one to play on.
    pub(super) fn world_tick(&self) -> Option<Tick> {
        self.is_playing().then(|| self.lag().stepped())
    }

    /// The tick after which it needs old frames kept, while it is catching up.
    pub(super) fn catching_up_from(&self) -> Option<Tick> {
        self.connection.frames().assured().filter(|&at| at < self.catch_up_to || !self.is_playing())
    }

    /// Why the connection should be closed, if its time has run out.
    pub(super) fn timeout(&mut self, now: Awake, config: &RoomConfig) -> Option<Reason> {
        let is_loading = matches!(&self.state, State::Downloading(download) if download.is_done());
        let is_busy = is_loading || self.chore.is_some();
        let patience = match self.state {
            State::Greeting => nanos(config.hello_timeout),
            _ if is_busy => nanos(config.load_timeout).max(config.limits.silence()),
            _ => config.limits.silence(),
        };
        if now >= self.connection.last_heard() + patience {
            return Some(Reason::Silent);
        }
        let State::Downloading(download) = &mut self.state else {
            return None;
        };
        // A client that is heard from is not stuck in a call into its world.
        if is_busy && now - self.connection.last_heard() > 2 * config.limits.heartbeat() {
            download.excuse(now, config);
        }
        download.has_stalled(now, config).then_some(Reason::TransferStalled)
    }
}

/// Messages, in any state.
impl Peer {
    #[inline]
    pub(super) fn connection(&self) -> &Connection {
        &self.connection
    }

    #[inline]
    pub(super) fn connection_mut(&mut self) -> &mut Connection {
        &mut self.connection
    }

    #[inline]
    pub(super) fn conn(&self) -> ConnId {
        self.connection.id()
    }

    #[inline]
    pub(super) fn role(&self) -> Option<Role> {
        self.role
    }

    #[inline]
    pub(super) fn seat(&self) -> Option<Seat> {
        self.role?.seat()
    }

    pub(super) fn acked(&self) -> Option<Tick> {
        self.connection.frames().acked()
    }

    #[inline]
    pub(super) fn lag(&self) -> &Lag {
        self.reports.lag()
    }

    pub(super) fn lag_mut(&mut self) -> &mut Lag {
        self.reports.lag_mut()
    }

    /// Takes all of an input but its commands, and gives `report` each checksum that counts.
    #[inline]
    pub(super) fn on_input(
        &mut self,
        lane: Lane,
        input: &Input<'_>,
        limits: &Limits,
        report: impl FnMut(Tick, u64),
    ) -> Result<(), Fault> {
        let is_playing = self.is_playing();
        let may_be_brief = is_playing && self.connection.dialect().has(Feature::BriefDatagrams);
        let frames = self.connection.frames_mut();
        let new_frames = frames.acknowledge(input.ack);
        frames.note_input(lane, input.hears_datagrams, may_be_brief && new_frames > 0);
        if self.chore.is_some() {
            let stepped = self.lag().stepped();
            self.chore.take_if(|chore| match *chore {
                Chore::Starting => true,
                Chore::Building => false,
                Chore::Saving(tick) => tick < stepped,
            });
        }
        match is_playing {
            true => self.reports.take(lane, input, new_frames, limits, report),
            false => Ok(()),
        }
    }

    /// Gives the time to what has arrived. `newest` is the newest frame that it may have. Returns the
    /// round trip of a player's link, in microseconds, if that shows one.
    #[inline]
    pub(super) fn stamp(
        &mut self,
        now: Awake,
        newest: Tick,
        sequencer: &Sequencer,
    ) -> Option<(Seat, u64)> {
        self.connection.stamp(now, sequencer.interval());
        if !self.is_playing() {
            return None;
        }
        let acked = self.acked()?;
        let held = self.reports.stamp(acked, newest, sequencer.interval())?;
        if self.lacks_frames(newest) {
            self.timely_after = newest;
        }
        // A transfer fills the line, and would raise everyone's input delay.
        if acked <= self.timely_after || self.upload.is_some() {
            return None;
        }
        let seat = self.seat()?;
        Some((seat, self.connection.sample_rtt(|| sequencer.age(acked, now).checked_sub(held?))))
    }

    pub(super) fn tell(&mut self, outbox: &mut Outbox, message: &ToClient<'_>) {
        self.connection.tell(outbox, message);
    }

    pub(super) fn ask_for_checksum(&mut self, outbox: &mut Outbox, tick: Tick) {
        self.reports.ask_again(tick);
        self.connection.tell_at(outbox, tick, &ToClient::Probe { tick, upload: None });
    }

    pub(super) fn ask_for_full_checksum(&mut self, outbox: &mut Outbox, tick: Tick) {
        self.connection.tell_at(outbox, tick, &ToClient::Extension(Down::Audit { tick }));
        self.chore.get_or_insert(Chore::Saving(tick));
    }

    pub(super) fn announce_end(&mut self, outbox: &mut Outbox, tick: Tick) {
        self.reports.ask_again(tick);
        self.connection.tell_at(outbox, tick, &ToClient::End { tick });
    }

    /// Keeps the frames so far off the datagram lane, for when no further tick will repeat them.
    pub(super) fn fence_frames(&mut self, sequencer: &Sequencer) {
        let horizon = sequencer.horizon(self.seat());
        self.connection.frames_mut().fence_after(horizon);
    }

    /// Whether a full window has held back some of the frames up to `newest`.
    #[inline]
    pub(super) fn lacks_frames(&self, newest: Tick) -> bool {
        self.connection.frames().lags(newest)
    }

    /// How it gets the newest frame, which has this `span` in the history. If that is in a message
    /// that it shares with others, the caller must send it.
    #[inline(always)]
    pub(super) fn share_frame(&mut self, source: &Source<'_>, span: &Range<u64>) -> Delivery {
        let mut source = *source;
        if self.is_transferring() {
            source.forbid_repeats();
        }
        self.connection.frames_mut().share_newest(&source, span)
    }

    /// Sends the frames that it lacks.
    #[inline]
    pub(super) fn send_frames(
        &mut self,
        sequencer: &Sequencer,
        limits: FrameLimits,
        now: Awake,
        outbox: &mut Outbox,
    ) -> Result<(), FellBehind> {
        let seat = self.seat();
        let receipt = Receipt {
            next_command: seat.map_or(0, |seat| sequencer.next_command(seat)),
            next_checked: self.reports.next_checked(),
            ..Receipt::default()
        };
        let limits = if self.is_parting() { limits.without_window() } else { limits };
        let mut source = Source::new(sequencer, sequencer.horizon(seat), limits, now);
        // Repeats would starve a transfer on a thin line.
        if self.is_transferring() {
            source.forbid_repeats();
        }
        self.connection.send_frames(&source, receipt, outbox)
    }

    fn download(&mut self, id: u64) -> Option<&mut Download> {
        match &mut self.state {
            State::Downloading(download) if download.snapshot().id == id => Some(download),
            _ => None,
        }
    }

    /// Sends what its download or upload calls for. Returns whether the allowance has held some of that back.
    pub(super) fn send_bulk(
        &mut self,
        now: Awake,
        allowance: &mut Allowance,
        config: &RoomConfig,
        outbox: &mut Outbox,
    ) -> bool {
        while let Some(pieces) = self.upload.as_mut().and_then(|it| it.next_pieces(allowance)) {
            self.tell(outbox, &ToClient::Extension(Down::Delta(pieces)));
        }
        let State::Downloading(download) = &mut self.state else {
            return self.upload.is_some() && allowance.is_spent();
        };
        let id = download.snapshot().id;
        while let Some(bytes) = download.chunks().next_chunk(now, allowance) {
            self.connection.tell(outbox, &ToClient::Chunk { id, bytes: &bytes });
        }
        let is_held_back = download.chunks().has_chunk(now);
        if is_held_back {
            download.excuse(now, config);
        }
        is_held_back
    }

    /// Returns whether it was about a transfer that is under way.
    pub(super) fn on_delta(&mut self, message: Delta, outbox: &mut Outbox) -> Result<bool, Fault> {
        match message {
            Delta::Pieces { id, hashes } => {
                let Some(download) = self.download(id) else {
                    return Ok(false);
                };
                if let Some(answer) = download.chunks().on_pieces(&hashes)? {
                    self.tell(outbox, &ToClient::Extension(Down::Delta(answer)));
                }
                self.chore = None;
                Ok(true)
            }
            Delta::MorePieces { id } => {
                self.answered_upload(id).map_or(Ok(false), |it| it.on_more_pieces().map(|()| true))
            }
        }
    }

    pub(super) fn on_built(&mut self) {
        self.chore.take_if(|chore| *chore == Chore::Building);
    }

    /// It may name a download that has been replaced.
    pub(super) fn on_received(&mut self, id: u64, bytes: u64) -> Result<(), Fault> {
        self.chore = None;
        self.download(id).map_or(Ok(()), |download| download.chunks().acknowledge(bytes))
    }

    pub(super) fn upload(&self) -> Option<&Upload> {
        self.upload.as_deref()
    }

    /// The upload that a message from the client names, unless it has been called off.
    pub(super) fn answered_upload(&mut self, id: u64) -> Option<&mut Upload> {
        let upload = self.upload.as_deref_mut().filter(|upload| upload.id() == id)?;
        self.chore = None;
        Some(upload)
    }

    pub(super) fn on_upload_failed(&mut self, id: u64) {
        if self.answered_upload(id).is_some() {
            self.upload = None;
        }
    }

    pub(super) fn request_upload(&mut self, outbox: &mut Outbox, upload: Upload) {
        let tick = upload.tick();
        self.connection.tell_at(outbox, tick, &ToClient::Probe { tick, upload: Some(upload.id()) });
        (self.upload, self.chore) = (Some(Box::new(upload)), Some(Chore::Saving(tick)));
    }

    /// The uploaded state, once it is whole.
    pub(super) fn take_upload(&mut self) -> Option<Received> {
        self.upload.take_if(|upload| upload.is_done()).map(|upload| upload.finish())
    }

    pub(super) fn stop_upload(&mut self, outbox: &mut Outbox) {
        if self.upload.take().is_some() {
            self.tell(outbox, &ToClient::StopUpload);
        }
    }

    pub(super) fn stop_upload_if_stalled(
        &mut self,
        now: Awake,
        config: &RoomConfig,
        outbox: &mut Outbox,
    ) {
        if self.upload.as_mut().is_some_and(|upload| upload.has_stalled(now, config)) {
            self.stop_upload(outbox);
        }
    }
}
