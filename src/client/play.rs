//! Steps the world, and tells the room what it needs to know.

use alloc::sync::Arc;
use alloc::vec::Vec;

use super::connection::Life;
use super::session::Session;
use super::uplink::Round;
use super::{Client, ClientEvent};
use crate::format::control::{NORMAL_SPEED, ToRoom};
use crate::format::frame::Entry;
use crate::ids::Issuer;
use crate::reason::Reason;
use crate::simulation::Simulation;
use crate::time::{LONGEST, MS, Nanos};
use crate::transport::chunks::Outgoing;

/// The rest between two bouts of catching up, in which the game can draw.
const BREATHER: Nanos = MS;

impl<S: Simulation> Client<S> {
    /// Gives the time to all that was handled since the last poll.
    #[inline]
    pub(super) fn take_in(&mut self) {
        let Some(session) = &mut self.session else {
            return;
        };
        let now = self.clock.awake();
        match session.last_heard {
            Some(heard) if now >= heard + self.limits.silence() => self.hang_up(Reason::Silent),
            Some(_) => {}
            None => {
                session.last_heard = Some(now);
                session.uplink.datagrams.stamp(now, self.playout.interval());
                let before = core::mem::replace(&mut session.timed, self.newest);
                // The last frames come all at once, and are played at the pace so far.
                if self.newest > before && self.last_tick.is_none() {
                    self.playout.note_arrival(before, self.newest, self.clock.real());
                }
            }
        }
    }

    #[inline]
    pub(super) fn load_snapshot(&mut self) {
        let Some(session) = &mut self.session else {
            return;
        };
        let Some(download) = session.download.take_if(|download| download.chunks.is_done()) else {
            return;
        };
        let (id, tick) = (download.id, download.tick);
        match self.world.load(tick, &download.chunks.into_state(), download.checksum) {
            Ok(()) => {
                self.timeline = Some(download.timeline);
                self.totals.snapshots += 1;
                self.totals.checksum = Some((tick, download.checksum));
                session.next_checked = tick + 1;
                session.tell(&mut self.outbox, &ToRoom::Loaded { id });
                self.outbox.event(ClientEvent::SnapshotLoaded { tick });
                if core::mem::take(&mut self.diverged) {
                    self.outbox.event(ClientEvent::Repaired);
                }
            }
            Err(error) => {
                self.timeline = None;
                self.frames.clear();
                session.streaming = false;
                session.tell(&mut self.outbox, &ToRoom::Rejected { id });
                self.outbox.event(ClientEvent::SnapshotRejected { error });
            }
        }
    }

    #[inline]
    pub(super) fn step_frames(&mut self) {
        self.answer_probes();
        let (now, budget) = (self.clock.real(), self.step_budget());
        while self.can_step() && self.steps < budget && self.playout.is_due(self.tick() + 1, now) {
            // The world that a connection starts with is checked too.
            self.take_checksum(false);
            self.step();
            self.answer_probes();
            self.take_checksum(false);
            if self.config.step_events {
                self.has_work = true;
                return self.outbox.event(ClientEvent::Stepped { tick: self.tick() });
            }
        }
    }

    #[inline]
    fn can_step(&self) -> bool {
        !self.frames.is_empty() && self.session.as_ref().is_none_or(|s| s.download.is_none())
    }

    /// `None` if there is no frame that could be stepped.
    #[inline]
    fn time_until_step(&self) -> Option<Nanos> {
        if !self.can_step() {
            return None;
        }
        let wait = self.playout.time_until(self.tick() + 1, self.clock.real());
        Some(if self.steps < self.step_budget() { wait } else { wait.max(BREATHER) })
    }

    #[inline]
    fn step_budget(&self) -> u32 {
        let rate = self.setup().map_or(1, |setup| setup.tick_rate);
        let two_seconds = 2 * rate * self.pace.speed.max(NORMAL_SPEED) / NORMAL_SPEED;
        self.config.max_steps_per_poll.unwrap_or(two_seconds)
    }

    #[inline]
    fn step(&mut self) {
        let (seat, tick) = (self.seat(), self.tick() + 1);
        let Some(((), frame)) = self.frames.pop() else {
            return;
        };
        // The standing already accounts for older frames.
        let is_news = tick > self.standing.tick && seat.is_some();
        let result = self.world.run(frame, |entry| match entry {
            Entry::Command(Issuer::Player(issuer), _) if is_news && Some(issuer) == seat => {
                self.pending.retire_one();
            }
            Entry::Delay(entry) if is_news && (entry.seat.is_none() || entry.seat == seat) => {
                match entry.notice {
                    0 => self.standing.delay = entry.delay,
                    notice => self.outbox.event(ClientEvent::DelayAnnounced {
                        delay: entry.delay,
                        at: tick + u64::from(notice),
                    }),
                }
            }
            _ => {}
        });
        self.steps += 1;
        self.playout.note_step(tick, self.clock.real());
        if let Err(fault) = result {
            self.frames.clear();
            self.last_tick = None;
            self.hang_up(Reason::Fault(fault));
        }
    }

    /// Takes the checksum of the world's tick, if that is a checked one or was `asked` for.
    #[inline(always)]
    fn take_checksum(&mut self, asked: bool) {
        let tick = self.tick();
        let Some(session) = self.session.as_mut().filter(|session| session.is_playing()) else {
            return;
        };
        let due = tick >= session.next_checked && self.limits.is_checked(tick);
        if self.config.spectator || !(due || asked) {
            return;
        }
        match self.world.checksum() {
            Ok(checksum) => {
                self.totals.checksum = Some((tick, checksum));
                session.next_checked = tick + 1;
                session.uplink.push_checksum(tick, checksum, self.clock.awake());
            }
            Err(error) => self.fail(&error),
        }
    }

    #[inline]
    fn answer_probes(&mut self) {
        if self.session.as_ref().is_some_and(|session| !session.probes.is_empty()) {
            self.answer_due_probes();
        }
    }

    #[cold]
    fn answer_due_probes(&mut self) {
        while let Some(session) = self.session.as_mut().filter(|session| session.is_playing())
            && let Some(&(tick, upload)) = session.probes.front()
            && tick <= self.world.tick()
        {
            session.probes.pop_front();
            session.uplink.hurry();
            let is_here = tick == self.tick();
            if is_here {
                self.take_checksum(true);
            }
            if let Some(id) = upload {
                self.begin_upload(id, is_here.then(|| self.world.save().ok()).flatten());
            }
        }
    }

    fn begin_upload(&mut self, id: u64, state: Option<Vec<u8>>) {
        let Some(session) = &mut self.session else {
            return;
        };
        match state.filter(|state| state.len() <= self.limits.snapshot_bytes as usize) {
            Some(state) => {
                let len = state.len() as u64;
                session.tell(&mut self.outbox, &ToRoom::Upload { id, len });
                session.upload = Some(Outgoing::new(id, Arc::new(state), self.clock.awake_time()));
            }
            None => session.tell(&mut self.outbox, &ToRoom::UploadFailed { id }),
        }
    }

    #[inline]
    pub(super) fn send(&mut self) {
        let Some(session) = self.session.as_mut().filter(|s| s.welcomed && !s.said_leave) else {
            return;
        };
        let now = self.clock.awake();
        let leaving = matches!(self.life, Life::Leaving);
        let ack = if session.streaming { self.newest } else { 0 };
        let target = ack.max(self.standing.tick) + u64::from(self.standing.delay);
        if leaving {
            session.uplink.hurry();
        }
        if self.pending.release(target, self.limits.waiting_bytes)
            || session.uplink.is_due(ack, now)
        {
            let round = Round {
                conn: session.conn,
                ack,
                now,
                tick_interval: self.playout.interval(),
                limits: &self.limits,
                transferring: session.download.is_some() || session.upload.is_some(),
            };
            session.uplink.send(&round, &mut self.pending, &mut self.outbox);
        }
        if let Some(upload) = &mut session.upload {
            let id = upload.id;
            while let Some(bytes) = upload.next_chunk(self.clock.awake_time()) {
                self.outbox.reliable(session.conn, |out| {
                    crate::format::put(out, &ToRoom::Chunk { id, bytes })
                });
            }
            session.upload.take_if(|upload| upload.is_done());
        }
        if leaving {
            session.said_leave = true;
            session.tell(&mut self.outbox, &ToRoom::Leave);
        }
    }

    /// How long the client has nothing to do, connecting aside.
    #[inline]
    pub(super) fn idle_time(&self) -> Nanos {
        let timer = |session: &Session| {
            let silent = session.last_heard.unwrap_or_default() + self.limits.silence();
            match session.welcomed && !session.said_leave {
                true => silent.min(session.uplink.next_due),
                false => silent,
            }
        };
        let timer = self.session.as_ref().map_or(LONGEST, timer);
        let step =
            self.time_until_step().or_else(|| self.playout.time_until_stall(self.clock.real()));
        (timer - self.clock.awake()).min(step.unwrap_or(LONGEST))
    }
}
