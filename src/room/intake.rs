//! Takes in one message. Nothing here knows the time: that comes with the next poll.

use core::time::Duration;

use super::link::Role;
use super::links::LinkId;
use super::{Event, Phase, Room, RoomError};
use crate::format::control::{PROTOCOL, ToClient, ToRoom, hello_protocol};
use crate::format::input::Input;
use crate::ids::{ConnId, Seat};
use crate::io::Lane;
use crate::parts::Arrival;
use crate::reason::{CommandError, Fault, Reason};
use crate::simulation::Simulation;

/// An honest client checks its commands first, so this many on one connection is no accident.
const MAX_REFUSALS: u32 = 64;

impl<S: Simulation> Room<S> {
    pub(super) fn on_connected(&mut self, conn: ConnId) -> Result<(), RoomError> {
        if self.links.find(conn).is_some() {
            return Err(RoomError::ConnectionInUse(conn));
        }
        self.check_backlog()?;
        let id = self.links.insert(conn);
        if self.phase == Phase::Finished {
            self.close(id, self.agenda.end_reason.clone());
        } else if let Some(oldest) = self.links.stranger_over(self.config.strangers) {
            self.close(oldest, Reason::Crowded);
        }
        Ok(())
    }

    /// Each connection can queue only so much between polls, so refusing new ones bounds it all.
    pub(super) fn check_backlog(&self) -> Result<(), RoomError> {
        match self.outbox.backlog() > (1 << 16) + 16 * self.config.strangers {
            true => Err(RoomError::Backlog),
            false => Ok(()),
        }
    }

    pub(super) fn on_disconnected(&mut self, conn: ConnId) {
        self.outbox.discard(conn);
        if let Some(id) = self.links.find(conn) {
            self.forget(id, Reason::ConnectionLost);
        }
    }

    pub(super) fn on_datagram_size(&mut self, conn: ConnId, size: usize) {
        if let Some(link) = self.links.find(conn).and_then(|id| self.links.get_mut(id)) {
            link.feed.datagrams.get_or_insert_default().size = size.min(crate::format::BATCH);
        }
    }

    pub(super) fn on_rtt(&mut self, conn: ConnId, rtt: Duration) {
        if let Some(link) = self.links.find(conn).and_then(|id| self.links.get_mut(id)) {
            link.given_rtt = Some(crate::time::micros(rtt));
        }
    }

    #[inline]
    pub(super) fn on_bytes(&mut self, conn: ConnId, lane: Lane, bytes: &[u8]) {
        let Some(id) = self.links.find(conn) else {
            return;
        };
        self.totals.bytes_received += bytes.len() as u64;
        let result = match Input::starts(bytes) {
            true => self.on_input(id, lane, bytes),
            false => self.on_control(id, lane, bytes),
        };
        if let Err(fault) = result {
            self.close(id, Reason::Fault(fault));
        }
    }

    #[inline]
    fn on_input(&mut self, id: LinkId, lane: Lane, bytes: &[u8]) -> Result<(), Fault> {
        let mut input = Input::read(bytes)?;
        let link = self.links.touch(id).ok_or(Fault::Unexpected)?;
        link.bytes_received += bytes.len() as u64;
        if input.ack > self.inputs.sealed() {
            return Err(Fault::OutOfSequence);
        }
        link.fresh_ack |= link.feed.acknowledge(input.ack);
        if let Some(datagrams) = &mut link.feed.datagrams {
            datagrams.note_peer_hears(input.hears_datagrams);
            if lane == Lane::Datagram {
                datagrams.note_arrival();
            }
        }
        let seat = match link.role {
            Role::Player(seat) => seat,
            Role::Spectator(_) if input.checksums.is_empty() && !input.has_commands() => {
                return Ok(());
            }
            _ => return Err(Fault::Unexpected),
        };
        if link.is_fit() {
            let mut tick = input.first_checked;
            for &checksum in input.checksums {
                if tick > input.ack {
                    return Err(Fault::OutOfSequence);
                }
                if tick >= link.next_checked {
                    link.next_checked = tick + 1;
                    let checksum = u64::from_le_bytes(checksum);
                    self.seats[seat].totals.checksum = Some((tick, checksum));
                    let compared = self.hashes.report(seat, tick, checksum);
                    self.totals.unverified_reports += u64::from(!compared);
                }
                tick = self.config.limits.next_checked(tick);
            }
        }
        match self.phase {
            Phase::Lobby | Phase::Running => self.take_commands(seat, &mut input),
            _ => Ok(()),
        }
    }

    /// Takes each numbered command once. A refused one uses up its number, so it leaves no gap.
    #[inline]
    fn take_commands(&mut self, seat: Seat, input: &mut Input<'_>) -> Result<(), Fault> {
        let expected = self.seats[seat].tenure.next_command;
        let first = input.first_command.unwrap_or(expected);
        let mut repeats = expected.checked_sub(first).ok_or(Fault::OutOfSequence)?;
        while input.has_commands() {
            let (target, bytes) = input.command()?;
            if repeats > 0 {
                repeats -= 1;
                continue;
            }
            let result = self.inputs.push(seat.into(), target, bytes);
            if result == Err(CommandError::QueueFull) {
                return Err(Fault::Flood);
            }
            let player = &mut self.seats[seat];
            player.tenure.next_command += 1;
            match result {
                Ok(Arrival::InTime) => {}
                Ok(Arrival::Late) => {
                    player.totals.late_commands += 1;
                    self.totals.late_commands += 1;
                }
                Err(error) => self.refuse_command(seat, error)?,
            }
        }
        Ok(())
    }

    #[cold]
    pub(super) fn refuse_command(&mut self, seat: Seat, error: CommandError) -> Result<(), Fault> {
        self.outbox.event(Event::CommandRefused { seat, error });
        let Some(link) = self.seats[seat].link.and_then(|id| self.links.get_mut(id)) else {
            return Ok(());
        };
        link.tell(&mut self.outbox, &ToClient::CommandRefused(error.into()));
        link.refusals += 1;
        match link.refusals > MAX_REFUSALS {
            true => Err(Fault::TooManyRefusals),
            false => Ok(()),
        }
    }

    #[cold]
    fn on_control(&mut self, id: LinkId, lane: Lane, bytes: &[u8]) -> Result<(), Fault> {
        let link = self.links.touch(id).ok_or(Fault::Unexpected)?;
        link.bytes_received += bytes.len() as u64;
        let stranger = link.role == Role::Stranger;
        if lane == Lane::Datagram {
            return Err(Fault::Unexpected);
        }
        if stranger && let Some(client) = hello_protocol(bytes).filter(|&v| v != PROTOCOL) {
            self.close(id, Reason::ProtocolMismatch { room: PROTOCOL, client });
            return Ok(());
        }
        self.agenda.pressing = true;
        match ToRoom::read(bytes)? {
            ToRoom::Hello(hello) if stranger => self.on_hello(id, hello),
            ToRoom::Hello(_) => return Err(Fault::Unexpected),
            _ if stranger => return Err(Fault::Unexpected),
            ToRoom::Leave => self.on_leave(id),
            // The rest name a transfer, and may come after it was replaced.
            ToRoom::Received { id: transfer, bytes } => {
                if let Some(download) = link.download(transfer) {
                    download.chunks.acknowledge(bytes)?;
                }
            }
            ToRoom::Loaded { id: transfer } => self.on_loaded(id, transfer),
            ToRoom::Rejected { id: transfer } => self.on_rejected(id, transfer),
            ToRoom::Upload { id: transfer, len } => {
                if let Some(upload) = link.upload.as_mut().filter(|up| up.id == transfer) {
                    upload.begin(len, self.config.limits.snapshot_bytes)?;
                }
            }
            ToRoom::Chunk { id, bytes } => {
                if let Some(upload) = link.upload.as_mut().filter(|up| up.id == id) {
                    let bytes = upload.push(bytes)?;
                    link.tell(&mut self.outbox, &ToClient::Received { id, bytes });
                }
            }
            ToRoom::UploadFailed { id } => _ = link.upload.take_if(|up| up.id == id),
        }
        Ok(())
    }
}
