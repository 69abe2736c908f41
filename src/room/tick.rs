//! One tick: seal a frame, send it, step the world.

use alloc::vec::Vec;

use super::feed::{FellBehind, Source};
use super::link::Role;
use super::links::LinkId;
use super::{Event, Phase, Room};
use crate::format::frame::Entry;
use crate::format::frames::{self, Receipt};
use crate::ids::{Issuer, Tick};
use crate::io::Lane;
use crate::reason::Reason;
use crate::simulation::Simulation;
use crate::time::{Nanos, duration, nanos};

impl<S: Simulation> Room<S> {
    #[inline]
    pub(super) fn is_tick_due(&mut self) -> bool {
        let now = self.clock.real();
        self.next_due().is_some_and(|due| due <= now)
    }

    #[inline]
    pub(super) fn next_due(&mut self) -> Option<Nanos> {
        match self.phase {
            Phase::Running | Phase::Draining => {
                self.schedule.next_due(self.tick(), self.clock.real())
            }
            _ => None,
        }
    }

    pub(super) fn seal_tick(&mut self) {
        self.keep_time();
        self.scratch.clear();
        self.seal_seat_changes();
        self.seal_delays();
        self.seal_commands();
        self.history.push(&self.scratch);
        if let Some(recorder) = &mut self.recorder {
            recorder.writer().frame(&self.scratch);
        }
        self.broadcast();
        if let Some(world) = &mut self.world {
            world.step();
        }
        if self.config.limits.is_checked(self.tick()) {
            self.open_hash_slot();
        }
        self.hashes.expire(self.clock.awake_time());
        self.agenda.pressing |= self.phase == Phase::Draining || self.is_keyframe_due();
    }

    fn keep_time(&mut self) {
        let (tick, now) = (self.tick(), self.clock.real());
        if let Some(skipped) = self.schedule.skip_if_behind(tick, now, nanos(self.config.max_lag)) {
            self.outbox.event(Event::Stalled { skipped: duration(skipped) });
        }
        self.schedule.note_sealed(tick + 1, self.clock.awake());
    }

    fn seal_seat_changes(&mut self) {
        let has_commands = |seat| self.inputs.waiting_count(Issuer::Player(seat)) > 0;
        self.seats.seal_changes(has_commands, |seat, change| {
            Entry::Seat(seat, change).write(&mut self.scratch);
            if let Some(world) = &mut self.world {
                world.stage_seat_change(seat, change);
            }
        });
    }

    fn seal_delays(&mut self) {
        let tick = self.tick() + 1;
        self.delays.advance(tick, |entry| {
            Entry::Delay(entry).write(&mut self.scratch);
            match entry.notice {
                0 => self.totals.delay_changes += 1,
                notice => self.outbox.event(Event::DelayAnnounced {
                    seat: entry.seat,
                    delay: entry.delay,
                    at: tick + u64::from(notice),
                }),
            }
        });
    }

    /// A room with a world decodes each command here, once, and leaves out any that won't.
    fn seal_commands(&mut self) {
        let mut refused = Vec::new();
        self.inputs.seal(|issuer, bytes| {
            if let Some(world) = &mut self.world
                && let Err(error) = world.stage_command(issuer, bytes)
            {
                return refused.extend(issuer.seat().map(|seat| (seat, error)));
            }
            Entry::Command(issuer, bytes).write(&mut self.scratch);
            self.totals.commands += 1;
            if let Issuer::Player(seat) = issuer {
                self.seats[seat].totals.commands += 1;
            }
        });
        for (seat, error) in refused {
            if let Err(fault) = self.refuse_command(seat, error)
                && let Some(id) = self.seats[seat].link
            {
                self.close(id, Reason::Fault(fault));
            }
        }
    }

    pub(super) fn open_hash_slot(&mut self) {
        let tick = self.tick();
        let checksum = self.world.as_mut().map(|world| world.checksum()).transpose();
        // With no checksum of its own, the room falls back on the majority.
        if let Err(error) = &checksum
            && !self.agenda.world_is_failing
        {
            self.outbox.event(Event::WorldFailed(error.clone()));
        }
        self.agenda.world_is_failing = checksum.is_err();
        let truth = checksum.ok().flatten();
        self.hashes.open(tick, truth, self.clock.awake_time());
        if let Some(truth) = truth {
            self.note_truth(tick, truth);
        }
    }

    /// A majority can form late, after that of a later tick. The replay takes them only in order.
    #[inline]
    pub(super) fn note_truth(&mut self, tick: Tick, checksum: u64) {
        if self.totals.checksum.is_none_or(|(latest, _)| tick > latest) {
            self.totals.checksum = Some((tick, checksum));
            if let Some(recorder) = &mut self.recorder {
                recorder.writer().checksum(tick, checksum);
            }
        }
    }

    /// The newest tick that a client may see. The delay is lifted once the match is over.
    #[inline]
    pub(super) fn horizon(&self, role: Role) -> Tick {
        match role {
            Role::Spectator(_) => self.spectator_horizon(),
            _ => self.tick(),
        }
    }

    #[inline]
    pub(super) fn spectator_horizon(&self) -> Tick {
        match self.phase {
            Phase::Closing | Phase::Finished => self.tick(),
            _ => self.tick().saturating_sub(self.config.spectator_delay),
        }
    }

    fn broadcast(&mut self) {
        let (live, delayed) = (self.tick(), self.spectator_horizon());
        let all_served = if delayed == live || self.links.spectators() == 0 {
            self.share_frame(live, |_| true)
        } else {
            self.share_frame(live, |role| matches!(role, Role::Player(_)))
                & self.share_frame(delayed, |role| matches!(role, Role::Spectator(_)))
        };
        if !all_served {
            self.links.ids().for_each(|id| self.feed(id));
        }
    }

    /// Sends one message to all in a group who lack only this frame. Returns whether that was all.
    #[inline]
    fn share_frame(&mut self, tick: Tick, in_group: impl Fn(Role) -> bool) -> bool {
        let Some(frame) = self.history.get(tick) else {
            return false;
        };
        let source = Source::new(&self.history, tick, &self.config, self.clock.awake());
        let start = self.history.position(tick - 1).unwrap_or(0);
        let mut all = true;
        for link in self.links.admitted().filter(|link| in_group(link.role)) {
            if link.feed.share_newest(&source, start) {
                self.outbox.address(link.conn);
                link.bytes_sent += 1 + frame.len() as u64;
            } else {
                all = false;
            }
        }
        self.outbox.post(Lane::Reliable, usize::MAX, |out| frames::write_next(out, frame));
        all
    }

    /// Sends one client the frames that it lacks.
    pub(super) fn feed(&mut self, id: LinkId) {
        let Some(newest) = self.links.get(id).map(|link| self.horizon(link.role)) else {
            return;
        };
        let Some(link) = self.links.get_mut(id) else {
            return;
        };
        let receipt = Receipt {
            next_command: link.seat().map_or(0, |seat| self.seats[seat].tenure.next_command),
            next_checked: link.next_checked,
            ..Receipt::default()
        };
        let mut source = Source::new(&self.history, newest, &self.config, self.clock.awake());
        // Repeats would starve a transfer on a thin line.
        if !link.is_transferring() {
            source.max_repeats =
                self.schedule.max_repeats().min(self.config.history_frames / 2).into();
        }
        // Nothing more will be sent or acknowledged, so the window has no use.
        if self.phase == Phase::Finished {
            source.window = u64::MAX / 2;
        }
        match link.feed.send(link.conn, &source, receipt, &mut self.outbox) {
            Ok(bytes) => link.bytes_sent += bytes as u64,
            Err(FellBehind) => {
                link.feed.stop();
                self.want_snapshot(id);
            }
        }
    }

    /// Sends reliably all that may have been lost, for when no further tick will repeat it.
    pub(super) fn flush_frames(&mut self) {
        for id in self.links.ids() {
            let horizon = self.links.get(id).map(|link| self.horizon(link.role));
            if let (Some(link), Some(horizon)) = (self.links.get_mut(id), horizon) {
                link.feed.fence_after(horizon);
                self.feed(id);
            }
        }
    }
}
