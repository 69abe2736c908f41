//! Acts on the time: gives it to what has arrived, and runs the timeouts.

use core::time::Duration;

use super::link::{Fitness, Role};
use super::links::LinkId;
use super::{Event, Phase, Room, RoomConfig, SeatState};
use crate::format::control::ToClient;
use crate::ids::Tick;
use crate::reason::Reason;
use crate::simulation::Simulation;
use crate::time::{MS, Nanos, duration, nanos};

/// Going through every connection takes time, so it is done only this often.
const ROUND: Nanos = 250 * MS;
/// A round may be this late, so that it shares a wake-up with a tick.
const ROUND_SLACK: Nanos = 50 * MS;

/// What the room has yet to do, and when.
#[derive(Debug)]
pub(super) struct Agenda {
    /// Something has changed that upkeep must see before the next tick.
    pub(super) pressing: bool,
    pub(super) pace_changed: bool,
    pub(super) next_keyframe: Tick,
    /// When to name the missing players, or to stop waiting for the last checksums.
    pub(super) phase_deadline: Option<Duration>,
    pub(super) end_reason: Reason,
    pub(super) world_is_failing: bool,
    next_round: Nanos,
    next_heartbeat: Nanos,
}

impl Agenda {
    pub(super) fn new(config: &RoomConfig) -> Self {
        Self {
            pressing: false,
            pace_changed: false,
            next_keyframe: Tick::MAX,
            phase_deadline: Some(config.lobby_patience),
            end_reason: Reason::Ended,
            world_is_failing: false,
            next_round: 0,
            next_heartbeat: 0,
        }
    }
}

impl<S: Simulation> Room<S> {
    /// Gives the time to all that was handled since the last poll.
    #[inline]
    pub(super) fn take_in(&mut self) {
        let (now, tick) = (self.clock.awake(), self.tick());
        while let Some((id, link)) = self.links.pop_touched() {
            link.last_heard = now;
            if let Some(datagrams) = &mut link.feed.datagrams {
                datagrams.stamp(now, self.schedule.interval());
            }
            let fresh_ack = core::mem::take(&mut link.fresh_ack);
            // A transfer fills the line, and would raise everyone's input delay.
            if let (true, Some(seat), Some(acked)) = (fresh_ack, link.seat(), link.feed.acked())
                && acked > link.behind_until
                && !link.is_transferring()
            {
                let rtt = link.given_rtt.unwrap_or_else(|| self.schedule.age(acked, tick, now));
                link.note_rtt(rtt);
                self.delays.sample(seat, rtt);
            }
            if link.returning || link.feed.lags(tick) || self.phase == Phase::Closing {
                self.follow_catch_up(id);
            }
        }
        self.act_on_findings();
    }

    fn follow_catch_up(&mut self, id: LinkId) {
        self.agenda.pressing |= self.phase == Phase::Closing;
        let Some(link) = self.links.get_mut(id) else {
            return;
        };
        if let Some(seat) = link.seat()
            && link.returning
            && link.is_fit()
            && link.feed.acked() >= Some(link.behind_until)
        {
            link.returning = false;
            self.seats.set_state(seat, SeatState::Connected);
            self.outbox.event(Event::Reconnected { seat });
            self.agenda.pressing = true;
        }
        if self.links.get(id).is_some_and(|link| link.feed.lags(self.horizon(link.role))) {
            self.feed(id);
        }
    }

    #[inline]
    pub(super) fn needs_upkeep(&self) -> bool {
        let now = self.clock.awake();
        self.agenda.pressing
            || now >= self.agenda.next_round
            || self.holds.next_deadline().is_some_and(|deadline| now >= deadline)
    }

    /// How long the room has nothing to do.
    #[inline]
    pub(super) fn idle_time(&mut self) -> Nanos {
        let round = self.agenda.next_round + ROUND_SLACK;
        let timer = self.holds.next_deadline().map_or(round, |limbo| limbo.min(round));
        let idle = timer - self.clock.awake();
        let tick = self.next_due().map(|due| due - self.clock.real());
        tick.map_or(idle, |tick| tick.min(idle))
    }

    pub(super) fn upkeep(&mut self) {
        self.agenda.pressing = false;
        let now = self.clock.awake();
        if now >= self.agenda.next_round {
            self.agenda.next_round = now + ROUND;
            self.close_the_silent(now);
            self.send_heartbeats(now);
        }
        self.run_limbo(duration(now));
        self.hashes.expire(duration(now));
        self.act_on_findings();
        self.announce_pace();
        self.supply_snapshots();
        self.advance_phase();
        if let Some(recorder) = &mut self.recorder {
            recorder.flush_if_due(duration(now));
        }
    }

    fn close_the_silent(&mut self, now: Nanos) {
        let silence = self.config.limits.silence();
        for id in self.links.ids() {
            let Some(link) = self.links.get_mut(id) else {
                continue;
            };
            let patience = match link.role {
                Role::Stranger => nanos(self.config.hello_timeout),
                _ => silence,
            };
            if now >= link.last_heard + patience {
                self.close(id, Reason::Silent);
            } else if let Fitness::Loading(download) = &mut link.fitness
                && download.progress.has_stalled(
                    download.chunks.acked(),
                    duration(now),
                    &self.config,
                )
            {
                self.close(id, Reason::TransferStalled);
            }
        }
    }

    fn send_heartbeats(&mut self, now: Nanos) {
        if now >= self.agenda.next_heartbeat {
            self.agenda.next_heartbeat = now + self.config.limits.heartbeat();
            for link in self.links.admitted() {
                let rtt_ms = link.rtt_ms();
                link.tell(&mut self.outbox, &ToClient::Heartbeat { rtt_ms });
            }
        }
    }

    fn run_limbo(&mut self, now: Duration) {
        while let Some(seat) = self.holds.pop_expired(now, self.is_paused()) {
            self.remove_player(seat, Reason::Expired);
        }
    }

    fn announce_pace(&mut self) {
        if core::mem::take(&mut self.agenda.pace_changed) {
            let pace = self.schedule.pace();
            if pace.paused {
                self.flush_frames();
            }
            for link in self.links.admitted() {
                link.tell(&mut self.outbox, &ToClient::Pace(pace));
            }
        }
    }
}
