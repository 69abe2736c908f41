//! Takes the match from its lobby to its end.

use core::time::Duration;

use super::link::Role;
use super::recorder::Recorder;
use super::{Event, Room, SeatState};
use crate::format::control::{Pace, ToClient};
use crate::reason::Reason;
use crate::simulation::Simulation;

/// How far a match has come. Phases compare in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Phase {
    /// Players are joining, and the clock has not started.
    Lobby,
    /// The match is on, or paused.
    Running,
    /// The match is ending. It takes no new commands, and ticks until those accepted have run.
    Draining,
    /// The last frame is sealed. The room waits, for a bounded time, for the last checksums.
    Closing,
    /// Every connection is closed.
    Finished,
}

impl<S: Simulation> Room<S> {
    pub(super) fn advance_phase(&mut self) {
        let now = self.clock.awake_time();
        let overdue = self.agenda.phase_deadline.take_if(|&mut at| now >= at).is_some();
        match self.phase {
            Phase::Lobby if self.config.auto_start && self.missing().next().is_none() => {
                self.begin()
            }
            Phase::Lobby if overdue && self.missing().next().is_some() => {
                let missing = self.missing().collect();
                self.outbox.event(Event::StillWaiting { missing });
            }
            Phase::Draining if self.inputs.is_empty() && self.seats.is_settled() => {
                self.begin_closing()
            }
            Phase::Closing if overdue || self.all_have_finished() => self.finish(),
            _ => {}
        }
    }

    pub(super) fn begin(&mut self) {
        self.outbox.event(Event::Started);
        self.run();
        self.open_hash_slot();
    }

    /// Runs on from the current tick: 0, or that of a checkpoint.
    pub(super) fn run(&mut self) {
        self.phase = Phase::Running;
        self.agenda.phase_deadline = None;
        self.agenda.pressing = true;
        self.recorder = self.config.record.then(|| Recorder::new(&self.config, self.tick()));
        let takes_keyframes = match self.world {
            Some(_) => self.config.record || self.config.spectator_delay > 0,
            None => self.config.relay_keyframes,
        };
        if takes_keyframes {
            self.agenda.next_keyframe = self.tick();
        }
    }

    pub(super) fn end_if_deserted(&mut self, last_reason: Reason) {
        let states = || self.seats.iter().map(|(_, player)| player.state());
        let deserted = match self.phase {
            Phase::Lobby => states().all(|state| state == SeatState::Left),
            _ => !self.config.late_join && !states().any(SeatState::is_taken),
        };
        if deserted {
            self.wind_down(last_reason);
        }
    }

    pub(super) fn wind_down(&mut self, reason: Reason) {
        match self.phase {
            Phase::Lobby => self.stop(reason),
            Phase::Running => {
                self.phase = Phase::Draining;
                self.agenda.end_reason = reason;
                self.agenda.pressing = true;
                self.set_pace(Pace { paused: false, ..self.schedule.pace() });
            }
            _ => {}
        }
    }

    /// Finishes at once, with no closing phase.
    pub(super) fn stop(&mut self, reason: Reason) {
        self.agenda.end_reason = reason;
        self.announce_end();
        self.finish();
    }

    fn begin_closing(&mut self) {
        self.phase = Phase::Closing;
        self.agenda.phase_deadline = Some(self.clock.awake_time() + self.config.closing_timeout);
        self.agenda.pressing = true;
        self.announce_end();
        self.open_hash_slot();
        let tick = self.tick();
        for link in self.links.admitted() {
            link.next_checked = link.next_checked.min(tick);
            link.tell(&mut self.outbox, &ToClient::End { tick });
        }
        self.flush_frames();
    }

    fn announce_end(&mut self) {
        self.outbox
            .event(Event::Ended { tick: self.tick(), reason: self.agenda.end_reason.clone() });
    }

    /// Everyone stays until all are done: one of them may yet be needed as a donor. The host may
    /// yet settle a tie.
    fn all_have_finished(&self) -> bool {
        let last = self.tick();
        self.holds.is_empty()
            && !self.ties.is_open()
            && self.links.iter().all(|link| match link.role {
                Role::Stranger => true,
                Role::Player(_) => link.is_fit() && link.next_checked > last,
                Role::Spectator(_) => link.is_fit() && link.feed.acked() == Some(last),
            })
    }

    fn finish(&mut self) {
        self.phase = Phase::Finished;
        let handed_over = self.agenda.end_reason == Reason::HandedOver;
        // Clients hear only whether to come back: the last player's reason is not theirs.
        self.agenda.end_reason = if handed_over { Reason::HandedOver } else { Reason::Ended };
        if !handed_over {
            self.flush_frames();
        }
        for id in self.links.ids() {
            self.hang_up(id, &self.agenda.end_reason.clone());
            self.detach(id);
        }
        self.hashes.expire(Duration::MAX);
        self.act_on_findings();
        if let Some(recorder) = &mut self.recorder {
            recorder.writer().end(handed_over);
        }
    }
}
