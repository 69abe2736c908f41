//! Takes in one message. Nothing here knows the time: that comes with the next poll.

use core::time::Duration;

use super::session::Download;
use super::{Client, ClientEvent, RoomInfo};
use crate::format::control::{Pace, Standing, ToClient, ToRoom, Welcome};
use crate::format::frame::FRAME_OVERHEAD;
use crate::format::frames::Frames;
use crate::ids::{ConnId, Tick};
use crate::io::Lane;
use crate::reason::{Fault, Reason};
use crate::simulation::Simulation;
use crate::transport::chunks::Incoming;

/// No honest room makes this many outputs pile up between two polls.
const MAX_BACKLOG: usize = 1 << 16;
const MAX_PROBES: usize = 1024;

impl<S: Simulation> Client<S> {
    #[inline]
    pub(super) fn on_bytes(&mut self, conn: ConnId, lane: Lane, bytes: &[u8]) {
        let Some(session) = self.session.as_mut().filter(|session| session.conn == conn) else {
            return;
        };
        self.totals.bytes_received += bytes.len() as u64;
        // A datagram can overtake the welcome. The room repeats whatever it held.
        if lane == Lane::Datagram && !session.welcomed {
            return;
        }
        session.last_heard = None;
        let result = match Frames::starts(bytes) {
            true => self.on_frames(lane, bytes),
            false => self.on_control(lane, bytes),
        };
        if let Err(fault) = result {
            self.hang_up(Reason::Fault(fault));
        }
    }

    #[inline]
    fn on_frames(&mut self, lane: Lane, bytes: &[u8]) -> Result<(), Fault> {
        let session = self.session.as_mut().filter(|session| session.welcomed);
        let session = session.ok_or(Fault::Unexpected)?;
        let streaming = session.streaming;
        match Frames::read(bytes)? {
            Frames::Next(_) if lane == Lane::Datagram => return Err(Fault::Unexpected),
            Frames::Next(frame) if streaming => self.store_frame(frame)?,
            Frames::Next(_) => {}
            Frames::Run { first, receipt, mut frames } => {
                if let Some(receipt) = receipt {
                    session.uplink.datagrams.note_arrival();
                    session.uplink.datagrams.note_peer_hears(receipt.hears_datagrams);
                    session.uplink.drop_checksums_before(receipt.next_checked);
                    self.pending.accept_below(receipt.next_command);
                }
                let mut tick = first;
                while streaming && !frames.is_empty() {
                    let frame = frames.bytes()?;
                    if tick == self.newest + 1 {
                        self.store_frame(frame)?;
                    } else if tick > self.newest && lane == Lane::Reliable {
                        return Err(Fault::OutOfSequence);
                    }
                    tick += 1;
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn store_frame(&mut self, frame: &[u8]) -> Result<(), Fault> {
        if self.frames.size(FRAME_OVERHEAD) > self.config.max_buffered_bytes {
            return Err(Fault::Flood);
        }
        self.frames.push((), frame);
        self.newest += 1;
        Ok(())
    }

    #[cold]
    fn on_control(&mut self, lane: Lane, bytes: &[u8]) -> Result<(), Fault> {
        let session = self.session.as_mut().filter(|_| lane == Lane::Reliable);
        let session = session.ok_or(Fault::Unexpected)?;
        if self.outbox.backlog() > MAX_BACKLOG || session.probes.len() > MAX_PROBES {
            return Err(Fault::Flood);
        }
        match ToClient::read(bytes)? {
            ToClient::Close(reason) => self.hang_up(reason.into()),
            ToClient::Welcome(welcome) if !session.welcomed => self.on_welcome(welcome)?,
            ToClient::Welcome(_) => return Err(Fault::Unexpected),
            _ if !session.welcomed => return Err(Fault::Unexpected),
            ToClient::Heartbeat { rtt_ms } => {
                self.totals.rtt = rtt_ms.map(|ms| Duration::from_millis(ms.into()));
            }
            ToClient::Pace(pace) => self.set_pace(pace, self.newest.max(self.standing.tick)),
            ToClient::Snapshot { id, tick, len, checksum, standing } => {
                let chunks = Incoming::new(len, self.limits.snapshot_bytes).ok_or(Fault::Flood)?;
                let timeline = self.room.as_ref().ok_or(Fault::Unexpected)?.timeline;
                self.begin_download(Download { id, timeline, tick, checksum, chunks }, standing);
            }
            ToClient::Chunk { id, bytes } => {
                let download = session.download.as_mut().filter(|download| download.id == id);
                let bytes = download.ok_or(Fault::OutOfSequence)?.chunks.push(bytes)?;
                session.tell(&mut self.outbox, &ToRoom::Received { id, bytes });
            }
            ToClient::Probe { tick, upload } => session.probes.push_back((tick, upload)),
            ToClient::Received { id, bytes } => {
                if let Some(upload) = session.upload.as_mut().filter(|upload| upload.id == id) {
                    upload.acknowledge(bytes)?;
                }
            }
            ToClient::StopUpload => {
                session.upload = None;
                session.probes.iter_mut().for_each(|probe| probe.1 = None);
            }
            ToClient::CommandRefused(error) => {
                self.pending.retire_one();
                self.outbox.event(ClientEvent::CommandRefused { error: error.into() });
            }
            ToClient::Desync { tick, expected, actual } => {
                (self.timeline, self.diverged) = (None, true);
                self.outbox.event(ClientEvent::Desync { tick, expected, actual });
            }
            ToClient::Undecided { tick } => self.outbox.event(ClientEvent::Undecided { tick }),
            ToClient::Farewell { next_command } => self.pending.retire_below(next_command),
            ToClient::End { tick } => {
                self.last_tick = Some(tick);
                session.probes.push_back((tick, None));
            }
        }
        Ok(())
    }

    fn on_welcome(&mut self, welcome: Welcome) -> Result<(), Fault> {
        let Welcome { timeline, seat, setup, limits, pace, standing, snapshot } = welcome;
        let setup = crate::Setup::from(setup);
        let is_new_match =
            |room: &RoomInfo| room.timeline.match_id != timeline.match_id || room.setup != setup;
        let other_match = self.room.as_ref().is_some_and(is_new_match);
        let can_take_frames = self.room.is_none() || (self.timeline.is_some() && !other_match);
        if (!snapshot && !can_take_frames) || seat.is_none() != self.config.spectator {
            return Err(Fault::Unexpected);
        }
        if other_match {
            self.timeline = None;
            self.abandon_commands();
        }
        if (self.room.is_none() || other_match)
            && let Err(error) = self.world.start(&setup, limits.command_depth)
        {
            self.fail(&error);
            return Ok(());
        }
        if !snapshot {
            self.timeline = Some(timeline);
        }
        self.room = Some(RoomInfo { timeline, seat, setup });
        self.limits = limits;
        self.standing = standing;
        (self.last_tick, self.reached_end) = (None, false);
        self.dialer.note_welcome();
        if let Some(session) = &mut self.session {
            session.welcomed = true;
            session.streaming = !snapshot;
            session.next_checked = self.world.tick();
        }
        self.outbox.event(ClientEvent::Welcomed { seat, snapshot });
        self.set_pace(pace, standing.tick);
        let undone = self.pending.realign(&standing);
        self.report_lost(undone);
        Ok(())
    }

    fn begin_download(&mut self, download: Download, standing: Standing) {
        self.frames.clear();
        self.newest = download.tick;
        self.standing = standing;
        self.pending.retire_below(standing.next_command - standing.waiting);
        self.set_pace(self.pace, standing.tick);
        if let Some(session) = &mut self.session {
            session.streaming = true;
            session.timed = download.tick;
            session.download = Some(download);
            session.upload = None;
            session.uplink.drop_checksums_before(Tick::MAX);
            session.probes = self.last_tick.map(|tick| (tick, None)).into_iter().collect();
        }
    }

    /// The frames after `tick` come at this pace.
    fn set_pace(&mut self, pace: Pace, tick: Tick) {
        if let Some(room) = &self.room {
            self.playout.restart(tick, pace.interval(room.setup.tick_rate));
        }
        if core::mem::replace(&mut self.pace, pace) != pace {
            let Pace { paused, speed } = pace;
            self.outbox.event(ClientEvent::PaceChanged { paused, speed });
        }
    }
}
