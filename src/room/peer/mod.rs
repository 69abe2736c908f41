//! One connection's state machine. To add a state to a peer, this is the file.

mod connection;
mod sender;
mod transfer;

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::time::Duration;

pub(super) use connection::Traffic;
pub(super) use sender::{FellBehind, FrameLimits, Source};
pub(super) use transfer::Upload;

use super::config::RoomConfig;
use super::event::Outbox;
use super::sequencer::Sequencer;
use super::snapshots::Snapshot;
use crate::format::control::{Standing, ToClient, Welcome};
use crate::format::frames::Receipt;
use crate::format::input::Input;
use crate::ids::{ConnId, Seat, Tick, Ticket};
use crate::io::Lane;
use crate::reason::{CommandError, Fault, Reason};
use crate::time::{Awake, nanos};
use connection::Connection;
use sender::FrameSender;
use transfer::Download;

/// An honest client checks its commands first, so this many on one connection is no accident.
const MAX_REFUSALS: u32 = 64;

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
}

/// Only a peer's own `become_*` methods change its state.
#[derive(Debug)]
enum State {
    /// It has not said hello.
    Greeting,
    /// It has no world to play on, and no snapshot is on its way yet.
    AwaitingSnapshot,
    /// It is receiving a snapshot, or loading it.
    Downloading(Box<Download>),
    /// It has a world, and frames that were old when it began on them.
    CatchingUp,
    /// It plays each frame as it comes.
    Live,
    /// Its world diverged, and is being fetched before anything is done about that.
    Diagnosing,
}

#[derive(Debug)]
pub(super) struct Peer {
    connection: Connection,
    state: State,
    /// `None` while it is greeting.
    role: Option<Role>,
    frames: FrameSender,
    /// A state that it was asked for. Any peer with a world can give one, and plays on meanwhile.
    upload: Option<Box<Upload>>,
    /// Checksums of earlier ticks are repeats.
    next_checked: Tick,
    /// The newest frame when it began to catch up. Only later ones measure its round trip.
    catch_up_to: Tick,
    /// A newer frame was acknowledged since the last poll.
    fresh_ack: bool,
    refusals: u32,
}

/// Changes of state.
impl Peer {
    pub(super) fn new(conn: ConnId) -> Self {
        Self {
            connection: Connection::new(conn),
            state: State::Greeting,
            role: None,
            frames: FrameSender::default(),
            upload: None,
            next_checked: 0,
            catch_up_to: 0,
            fresh_ack: false,
            refusals: 0,
        }
    }

    /// Lets the peer in: by the frames after `resume`, or else by a snapshot.
    pub(super) fn become_welcomed(
        &mut self,
        role: Role,
        welcome: Welcome,
        resume: Option<Tick>,
        sequencer: &Sequencer,
        outbox: &mut Outbox,
    ) {
        (self.role, self.catch_up_to) = (Some(role), welcome.standing.tick);
        self.ask(outbox, welcome.standing.tick, &ToClient::Welcome(welcome));
        self.state = State::AwaitingSnapshot;
        if let Some(tick) = resume {
            self.frames.start_after(tick, sequencer.history());
            (self.state, self.next_checked) = (State::CatchingUp, tick);
        }
    }

    /// Its checksums don't count from now on. Frames still flow, so that it plays on meanwhile.
    pub(super) fn become_awaiting_snapshot(&mut self, outbox: &mut Outbox) {
        self.stop_upload(outbox);
        self.state = State::AwaitingSnapshot;
    }

    pub(super) fn become_downloading(
        &mut self,
        snapshot: Arc<Snapshot>,
        sequencer: &Sequencer,
        now: Awake,
        config: &RoomConfig,
        outbox: &mut Outbox,
    ) -> Standing {
        let standing = sequencer.standing(self.seat());
        let Snapshot { id, tick, checksum, .. } = *snapshot;
        let len = snapshot.state.len() as u64;
        self.ask(outbox, standing.tick, &ToClient::Snapshot { id, tick, len, checksum, standing });
        self.catch_up_to = standing.tick;
        self.frames.start_after(tick, sequencer.history());
        self.state = State::Downloading(Box::new(Download::new(snapshot, now, config)));
        standing
    }

    /// It says that it loaded the snapshot. Returns false if it was downloading no such one.
    pub(super) fn become_loaded(&mut self, id: u64) -> bool {
        let Some(tick) = self.download(id).map(|download| download.snapshot().tick) else {
            return false;
        };
        (self.state, self.next_checked) = (State::CatchingUp, tick + 1);
        true
    }

    /// It says that the snapshot is no good. Returns its tick, if it was downloading that one.
    pub(super) fn become_spoiled(&mut self, id: u64) -> Option<Tick> {
        let tick = self.download(id)?.snapshot().tick;
        self.frames.stop();
        self.state = State::AwaitingSnapshot;
        Some(tick)
    }

    /// Returns whether it has just caught up.
    #[inline]
    pub(super) fn become_live_if_caught_up(&mut self) -> bool {
        let caught_up = matches!(self.state, State::CatchingUp)
            && self.frames.acked() >= Some(self.catch_up_to);
        if caught_up {
            self.state = State::Live;
        }
        caught_up
    }

    pub(super) fn become_diagnosing(&mut self) {
        self.state = State::Diagnosing;
    }

    /// It plays on in the world that it has. Returns that world's state, if all of it came.
    pub(super) fn become_diagnosed(&mut self, outbox: &mut Outbox) -> Option<Vec<u8>> {
        let state = self.take_upload();
        self.stop_upload(outbox);
        self.state = State::CatchingUp;
        state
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
            | State::AwaitingSnapshot
            | State::Downloading(_)
            | State::Diagnosing => false,
        }
    }

    pub(super) fn awaits_snapshot(&self) -> bool {
        matches!(self.state, State::AwaitingSnapshot)
    }

    pub(super) fn is_diagnosing(&self) -> bool {
        matches!(self.state, State::Diagnosing)
    }

    /// Whether a state is wanted or on its way, in either direction.
    #[inline]
    pub(super) fn is_transferring(&self) -> bool {
        !self.is_playing() || self.upload.is_some()
    }

    /// Whether the room needs no more of it, in a match whose last tick is `last`.
    pub(super) fn has_finished(&self, last: Tick) -> bool {
        match self.role {
            None => true,
            Some(Role::Player(_)) => self.is_playing() && self.next_checked > last,
            Some(Role::Spectator(_)) => self.is_playing() && self.frames.acked() == Some(last),
        }
    }

    /// The tick after which it needs old frames kept, while it is catching up.
    pub(super) fn catching_up_from(&self) -> Option<Tick> {
        self.frames.assured().filter(|&at| at < self.catch_up_to || !self.is_playing())
    }

    /// Why the connection should be closed, if its time has run out.
    pub(super) fn timeout(&mut self, now: Awake, config: &RoomConfig) -> Option<Reason> {
        let patience = match self.state {
            State::Greeting => nanos(config.hello_timeout),
            _ => config.limits.silence(),
        };
        if now >= self.connection.last_heard() + patience {
            return Some(Reason::Silent);
        }
        let State::Downloading(download) = &mut self.state else {
            return None;
        };
        download.has_stalled(now, config).then_some(Reason::TransferStalled)
    }
}

/// Messages, in any state.
impl Peer {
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

    pub(super) fn traffic(&self) -> Traffic {
        self.connection.traffic()
    }

    pub(super) fn acked(&self) -> Option<Tick> {
        self.frames.acked()
    }

    pub(super) fn set_datagram_size(&mut self, size: usize) {
        self.frames.set_datagram_size(size);
    }

    pub(super) fn set_rtt(&mut self, rtt: Duration) {
        self.connection.set_rtt(rtt);
    }

    #[inline]
    pub(super) fn note_received(&mut self, bytes: usize) {
        self.connection.note_received(bytes);
    }

    /// Takes an input's acknowledgement.
    #[inline]
    pub(super) fn note_input(&mut self, lane: Lane, input: &Input<'_>) {
        self.fresh_ack |= self.frames.acknowledge(input.ack);
        self.frames.note_input(lane, input.hears_datagrams);
    }

    /// Whether the checksum of this tick is news. If so, it no longer is.
    #[inline]
    pub(super) fn accept_checksum(&mut self, tick: Tick) -> bool {
        let is_news = tick >= self.next_checked;
        self.next_checked = self.next_checked.max(tick + 1);
        is_news
    }

    /// Gives the time to what has arrived. Returns the round trip that it shows, in microseconds.
    #[inline]
    pub(super) fn stamp(&mut self, now: Awake, sequencer: &Sequencer) -> Option<(Seat, u64)> {
        self.connection.note_heard(now);
        self.frames.stamp(now, sequencer.interval());
        let fresh_ack = core::mem::take(&mut self.fresh_ack);
        let (seat, acked) = (self.seat()?, self.frames.acked()?);
        // A transfer fills the line, and would raise everyone's input delay.
        let counts = fresh_ack && acked > self.catch_up_to && !self.is_transferring();
        counts.then(|| (seat, self.connection.sample_rtt(|| sequencer.age(acked, now))))
    }

    pub(super) fn tell(&mut self, outbox: &mut Outbox, message: &ToClient<'_>) {
        self.connection.tell(outbox, message);
    }

    /// Asks about one tick. The fence stops the client from stepping past it before it is asked.
    fn ask(&mut self, outbox: &mut Outbox, tick: Tick, message: &ToClient<'_>) {
        self.frames.fence_after(tick);
        self.tell(outbox, message);
    }

    pub(super) fn ask_for_checksum(&mut self, outbox: &mut Outbox, tick: Tick) {
        self.next_checked = self.next_checked.min(tick);
        self.ask(outbox, tick, &ToClient::Probe { tick, upload: None });
    }

    pub(super) fn announce_end(&mut self, outbox: &mut Outbox, tick: Tick) {
        self.next_checked = self.next_checked.min(tick);
        self.tell(outbox, &ToClient::End { tick });
    }

    pub(super) fn send_heartbeat(&mut self, outbox: &mut Outbox) {
        self.tell(outbox, &ToClient::Heartbeat { rtt_ms: self.connection.rtt_ms() });
    }

    pub(super) fn refuse_command(
        &mut self,
        outbox: &mut Outbox,
        error: CommandError,
    ) -> Result<(), Fault> {
        self.tell(outbox, &ToClient::CommandRefused(error.into()));
        self.refusals += 1;
        if self.refusals > MAX_REFUSALS { Err(Fault::TooManyRefusals) } else { Ok(()) }
    }

    pub(super) fn close(&mut self, outbox: &mut Outbox, reason: Reason) {
        self.tell(outbox, &ToClient::Close(reason.into()));
        outbox.close(self.conn());
    }

    /// Whether a full window has held frames back.
    #[inline]
    pub(super) fn lacks_frames(&self, sequencer: &Sequencer) -> bool {
        self.frames.lags(sequencer.horizon(self.seat()))
    }

    /// Takes the newest frame, of `len` bytes, as sent if that is all it lacks. It can then share
    /// one message with others.
    #[inline]
    pub(super) fn share_frame(&mut self, source: &Source<'_>, start: u64, len: usize) -> bool {
        let shares = self.frames.share_newest(source, start);
        if shares {
            self.connection.note_sent(len);
        }
        shares
    }

    /// Sends the frames that it lacks.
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
            next_checked: self.next_checked,
            ..Receipt::default()
        };
        let mut source = Source::new(sequencer, sequencer.horizon(seat), limits, now);
        // Repeats would starve a transfer on a thin line.
        if self.is_transferring() {
            source.forbid_repeats();
        }
        let sent = self.frames.send(self.conn(), &source, receipt, outbox);
        self.connection.note_sent(sent.inspect_err(|_| self.frames.stop())?);
        Ok(())
    }

    /// Keeps the frames so far off the datagram lane, for when no further tick will repeat them.
    pub(super) fn fence_frames(&mut self, sequencer: &Sequencer) {
        self.frames
            .fence_after(self.role.map_or(sequencer.tick(), |it| sequencer.horizon(it.seat())));
    }

    fn download(&mut self, id: u64) -> Option<&mut Download> {
        match &mut self.state {
            State::Downloading(download) if download.snapshot().id == id => Some(download),
            _ => None,
        }
    }

    pub(super) fn send_chunks(&mut self, now: Awake, outbox: &mut Outbox) {
        if let State::Downloading(download) = &mut self.state {
            let id = download.snapshot().id;
            while let Some(bytes) = download.next_chunk(now) {
                self.connection.tell(outbox, &ToClient::Chunk { id, bytes });
            }
        }
    }

    /// This and the three below name a transfer, and may come after it was replaced.
    pub(super) fn on_received(&mut self, id: u64, bytes: u64) -> Result<(), Fault> {
        self.download(id).map_or(Ok(()), |download| download.acknowledge(bytes))
    }

    pub(super) fn on_upload(&mut self, id: u64, len: u64, limit: u32) -> Result<(), Fault> {
        let upload = self.upload.as_mut().filter(|upload| upload.id() == id);
        upload.map_or(Ok(()), |upload| upload.begin(len, limit))
    }

    pub(super) fn on_chunk(
        &mut self,
        id: u64,
        chunk: &[u8],
        outbox: &mut Outbox,
    ) -> Result<(), Fault> {
        if let Some(upload) = self.upload.as_mut().filter(|upload| upload.id() == id) {
            let bytes = upload.push(chunk)?;
            self.tell(outbox, &ToClient::Received { id, bytes });
        }
        Ok(())
    }

    pub(super) fn on_upload_failed(&mut self, id: u64) {
        self.upload.take_if(|upload| upload.id() == id);
    }

    pub(super) fn upload(&self) -> Option<&Upload> {
        self.upload.as_deref()
    }

    pub(super) fn request_upload(&mut self, outbox: &mut Outbox, upload: Upload) {
        let tick = upload.tick();
        self.ask(outbox, tick, &ToClient::Probe { tick, upload: Some(upload.id()) });
        self.upload = Some(Box::new(upload));
    }

    /// The uploaded state, once it is whole.
    pub(super) fn take_upload(&mut self) -> Option<Vec<u8>> {
        self.upload.take_if(|upload| upload.is_done()).map(|upload| upload.into_state())
    }

    pub(super) fn stop_upload(&mut self, outbox: &mut Outbox) {
        if self.upload.take().is_some() {
            self.tell(outbox, &ToClient::StopUpload);
        }
    }

    pub(super) fn upload_has_stalled(&mut self, now: Awake, config: &RoomConfig) -> bool {
        self.upload.as_mut().is_some_and(|upload| upload.has_stalled(now, config))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::testing::{Parts, at, snapshot};

    #[test]
    fn a_peer_that_needs_a_snapshot_plays_once_it_has_loaded_that_one() {
        let mut parts = Parts::relay(1);
        let id = parts.welcome(Seat(0), None);
        let peer = &mut parts.peers[id];
        assert!(peer.awaits_snapshot() && !peer.become_loaded(1));

        peer.become_downloading(
            snapshot(1, 0),
            &parts.sequencer,
            at(0),
            &parts.config,
            &mut parts.outbox,
        );
        assert!(!peer.become_loaded(2) && !peer.is_playing());
        assert!(peer.become_loaded(1) && peer.is_playing());
        assert!(peer.become_live_if_caught_up() && !peer.become_live_if_caught_up());
    }

    #[test]
    fn a_checksum_is_news_once() {
        let mut peer = Peer::new(1);
        assert_eq!([4, 4, 3, 5].map(|tick| peer.accept_checksum(tick)), [true, false, false, true]);
    }
}
