//! What the client owes the room on one connection.

use alloc::boxed::Box;
use alloc::collections::VecDeque;
use alloc::sync::Arc;
use alloc::vec::Vec;

use super::commands::Commands;
use super::event::Outbox;
use super::uplink::{Round, Uplink};
use crate::allowance::{Allowance, REST};
use crate::format::control::Limits;
use crate::format::extensions::Up;
use crate::format::frames::Receipt;
use crate::format::messages::ToRoom;
use crate::format::packing::{Delta, Packing};
use crate::format::protocol::Dialect;
use crate::ids::{ConnId, Tick};
use crate::reason::Fault;
use crate::time::{Awake, Nanos};
use crate::transport::outgoing::Outgoing;

/// No honest room asks about this many ticks at once.
const MAX_PROBES: usize = 1024;

/// The room's question about one tick.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Probe {
    pub(super) tick: Tick,
    pub(super) wants: Wanted,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Wanted {
    Checksum,
    /// The checksum, and the state as the upload with this id.
    State(u64),
    FullChecksum,
}

#[derive(Debug, Default)]
pub(super) struct Session {
    conn: ConnId,
    dialect: Dialect,
    /// `None` until the next poll, after something has arrived.
    last_heard: Option<Awake>,
    uplink: Uplink,
    /// The first tick whose checksum has yet to be taken.
    next_checked: Tick,
    probes: VecDeque<Probe>,
    upload: Option<Box<Outgoing>>,
    allowance: Allowance,
}

impl Session {
    pub(super) fn new(conn: ConnId, dialect: Dialect) -> Self {
        Self { conn, dialect, ..Self::default() }
    }

    #[inline]
    pub(super) fn dialect(&self) -> Dialect {
        self.dialect
    }

    pub(super) fn set_dialect(&mut self, dialect: Dialect) {
        self.dialect = dialect;
    }

    #[inline]
    pub(super) fn conn(&self) -> ConnId {
        self.conn
    }

    pub(super) fn tell(&self, outbox: &mut Outbox, message: &ToRoom<'_>) {
        outbox.reliable(self.conn, |out| message.write(self.dialect, out));
    }

    pub(super) fn set_datagram_size(&mut self, size: usize) {
        self.uplink.set_datagram_size(size);
    }

    #[inline]
    pub(super) fn note_heard(&mut self) {
        self.last_heard = None;
    }

    #[inline]
    pub(super) fn note_receipt(&mut self, receipt: Receipt) {
        self.uplink.note_receipt(receipt);
    }

    #[inline]
    pub(super) fn implied_receipt(&mut self, ack: Tick) -> Receipt {
        self.uplink.implied_receipt(ack)
    }

    /// Gives the time to what has arrived. Returns when the room counts as silent.
    #[inline]
    pub(super) fn stamp(&mut self, now: Awake, tick_interval: Nanos, limits: &Limits) -> Awake {
        self.last_heard.get_or_insert(now);
        self.uplink.stamp(now, tick_interval);
        self.silent_at(limits)
    }

    #[inline]
    pub(super) fn silent_at(&self, limits: &Limits) -> Awake {
        self.last_heard.unwrap_or_default() + limits.silence()
    }

    /// When something is sent even if nothing is new.
    #[inline]
    pub(super) fn next_send(&self) -> Awake {
        self.uplink.next_due()
    }

    /// The room expects the checksums from this tick on.
    pub(super) fn check_from(&mut self, tick: Tick) {
        self.next_checked = tick;
    }

    #[inline]
    pub(super) fn owes_checksum(&self, tick: Tick, limits: &Limits) -> bool {
        tick >= self.next_checked && limits.is_checked(tick)
    }

    #[inline]
    pub(super) fn report(&mut self, tick: Tick, checksum: u64, now: Awake) {
        self.next_checked = tick + 1;
        self.uplink.push_checksum(tick, checksum, now);
    }

    pub(super) fn push_probe(&mut self, tick: Tick, wants: Wanted) -> Result<(), Fault> {
        self.probes.push_back(Probe { tick, wants });
        if self.probes.len() > MAX_PROBES { Err(Fault::Flood) } else { Ok(()) }
    }

    /// The next question that a world at `tick` has come to. Its answer is sent at once.
    #[inline]
    pub(super) fn pop_probe(&mut self, tick: Tick) -> Option<Probe> {
        self.probes.front().filter(|probe| probe.tick <= tick)?;
        self.uplink.hurry();
        self.probes.pop_front()
    }

    /// The world is being replaced, so nothing is owed for it but the checksum of the `last` tick.
    pub(super) fn forget_world(&mut self, last: Option<Tick>) {
        self.upload = None;
        self.uplink.forget_checksums();
        self.probes =
            last.map(|tick| Probe { tick, wants: Wanted::Checksum }).into_iter().collect();
    }

    pub(super) fn begin_upload(
        &mut self,
        id: u64,
        state: Option<Vec<u8>>,
        now: Awake,
        outbox: &mut Outbox,
    ) {
        let Some(state) = state else {
            return self.tell(outbox, &ToRoom::UploadFailed { id });
        };
        let packing = Packing::best(state.len(), self.dialect);
        self.tell(outbox, &ToRoom::Upload { id, len: state.len() as u64, packing });
        self.upload = Some(Box::new(Outgoing::new(id, Arc::new(state), packing, now)));
    }

    /// The room lists what it has of an upload, which may have been stopped.
    pub(super) fn on_pieces(
        &mut self,
        id: u64,
        hashes: &[u64],
        outbox: &mut Outbox,
    ) -> Result<(), Fault> {
        let upload = self.upload.as_mut().filter(|upload| upload.id() == id);
        if let Some(answer) = upload.map_or(Ok(None), |upload| upload.on_pieces(hashes))? {
            self.tell(outbox, &ToRoom::Extension(Up::Delta(answer)));
        }
        Ok(())
    }

    /// Sends all that `next` makes within the allowance.
    #[cold]
    pub(super) fn send_pieces(
        &mut self,
        now: Awake,
        outbox: &mut Outbox,
        mut next: impl FnMut(&mut Allowance) -> Option<Delta>,
    ) {
        while let Some(pieces) = next(self.allowance.refill(now)) {
            self.tell(outbox, &ToRoom::Extension(Up::Delta(pieces)));
        }
        self.note_put_off(now);
    }

    /// Has the client woken soon if work on a state has been put off.
    fn note_put_off(&mut self, now: Awake) {
        if self.allowance.is_spent() {
            self.uplink.send_by(now + REST);
        }
    }

    pub(super) fn on_received(&mut self, id: u64, bytes: u64) -> Result<(), Fault> {
        let upload = self.upload.as_mut().filter(|upload| upload.id() == id);
        upload.map_or(Ok(()), |upload| upload.acknowledge(bytes))
    }

    pub(super) fn stop_upload(&mut self) {
        self.upload = None;
        let uploads =
            self.probes.iter_mut().filter(|probe| matches!(probe.wants, Wanted::State(_)));
        uploads.for_each(|probe| probe.wants = Wanted::Checksum);
    }

    /// The next sending is at once, and reliable.
    pub(super) fn hurry(&mut self) {
        self.uplink.hurry();
    }

    /// Sends what is new or due: the acknowledgement, checksums, commands and chunks.
    #[inline(always)]
    pub(super) fn send(
        &mut self,
        mut round: Round<'_>,
        commands: &mut Commands,
        outbox: &mut Outbox,
    ) {
        round.transferring |= self.upload.is_some();
        self.uplink.note_progress(&round);
        if commands.release(round.ack, round.limits.waiting_bytes)
            || self.uplink.is_due(round.ack, round.now)
        {
            self.uplink.send(&round, commands, outbox);
        }
        if self.upload.is_some() {
            self.send_chunks(round.now, outbox);
        }
    }

    #[cold]
    fn send_chunks(&mut self, now: Awake, outbox: &mut Outbox) {
        if let Some(upload) = &mut self.upload {
            let id = upload.id();
            while let Some(bytes) = upload.next_chunk(now, self.allowance.refill(now)) {
                outbox.reliable(self.conn, |out| {
                    ToRoom::Chunk { id, bytes: &bytes }.write(self.dialect, out)
                });
            }
            self.upload.take_if(|upload| upload.is_done());
            self.note_put_off(now);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_probe_waits_for_its_tick_and_a_stopped_upload_leaves_its_checksum_owed() {
        let mut session = Session::new(1, Dialect::of(1));
        session.push_probe(5, Wanted::State(9)).unwrap();
        assert_eq!(session.pop_probe(4), None);
        session.stop_upload();
        assert_eq!(session.pop_probe(5), Some(Probe { tick: 5, wants: Wanted::Checksum }));
    }
}
