//! Acts on what the checksums show: blame, diagnosis, and the desync policy.

use alloc::boxed::Box;

use super::link::Fitness;
use super::links::LinkId;
use super::transfers::Case;
use super::{DesyncPolicy, Event, Phase, Room};
use crate::format::control::ToClient;
use crate::ids::{Seat, Tick};
use crate::parts::Finding;
use crate::reason::Reason;
use crate::simulation::Simulation;

impl<S: Simulation> Room<S> {
    #[inline(always)]
    pub(super) fn act_on_findings(&mut self) {
        while let Some(finding) = self.hashes.pop_finding() {
            self.act_on(finding);
        }
    }

    fn act_on(&mut self, finding: Finding) {
        match finding {
            Finding::Diverged { seat, tick, expected, actual } => {
                self.on_diverged(seat, tick, expected, actual);
            }
            Finding::Agreed { tick, checksum } => self.on_agreed(tick, checksum),
            Finding::Undecided { tick, checksums } => self.on_undecided(tick, checksums),
            Finding::Overdue { seat, tick } => {
                self.outbox.event(Event::ChecksumTimeout { seat, tick });
            }
        }
    }

    /// Whether a report of this tick came from the world that the seat has now, and is news.
    pub(super) fn is_answerable(&self, seat: Seat, tick: Tick) -> bool {
        let player = &self.seats[seat];
        player.state().is_taken() && !player.tenure.diverged && tick >= player.judged_from
    }

    #[cold]
    pub(super) fn on_diverged(&mut self, seat: Seat, tick: Tick, expected: u64, actual: u64) {
        if !self.is_answerable(seat, tick) {
            return;
        }
        self.outbox.event(Event::Desync { seat, tick, expected, actual });
        self.hashes.excuse(seat);
        self.totals.desyncs += 1;
        self.agenda.pressing = true;
        let (config, player) = (&self.config, &mut self.seats[seat]);
        player.tenure.diverged = true;
        player.totals.desyncs += 1;
        let mut policy = config.desync_policy;
        if policy == DesyncPolicy::Repair
            && !player.backoff.try_repair(
                self.clock.awake_time(),
                config.max_repairs,
                config.repair_span,
            )
        {
            policy = DesyncPolicy::Remove;
        }
        if let Some(link) = player.link.and_then(|id| self.links.get_mut(id)) {
            link.tell(&mut self.outbox, &ToClient::Desync { tick, expected, actual });
            link.stop_upload(&mut self.outbox);
            if config.diagnose && link.is_fit() {
                link.fitness = Fitness::Examined(Box::new(Case {
                    then: policy,
                    against: None,
                    expected: None,
                    retries: 3,
                }));
                return;
            }
        }
        self.apply_policy(seat, policy);
    }

    fn apply_policy(&mut self, seat: Seat, policy: DesyncPolicy) {
        match (policy, self.seats[seat].link) {
            (DesyncPolicy::Remove, _) if self.phase != Phase::Finished => {
                self.remove_player(seat, Reason::Desynced);
            }
            (DesyncPolicy::Repair, Some(id)) => self.want_snapshot(id),
            _ => {}
        }
    }

    /// Closes a link's diagnosis once both states are in, or one never will be.
    pub(super) fn follow_case(&mut self, id: LinkId) {
        let Some(link) = self.links.get(id) else {
            return;
        };
        let Fitness::Examined(case) = &link.fitness else {
            return;
        };
        let over = match (case.against, &link.upload) {
            (None, _) => self.lacks_donors(),
            (Some(_), None) => true,
            (Some(_), Some(upload)) if case.expected.is_some() => upload.is_done(),
            (Some(snapshot), Some(_)) => !self.donors.is_fetching(snapshot),
        };
        if over {
            self.close_case(id);
        }
    }

    /// Both states must be of one tick, so when a donor fails, both are asked for again.
    pub(super) fn reopen_cases(&mut self, failed: u64) {
        for link in self.links.admitted() {
            if let Fitness::Examined(case) = &mut link.fitness
                && case.against == Some(failed)
                && case.retries > 0
            {
                (case.against, case.retries) = (None, case.retries - 1);
                link.stop_upload(&mut self.outbox);
            }
        }
    }

    pub(super) fn close_case(&mut self, id: LinkId) {
        let Some(link) = self.links.get_mut(id) else {
            return;
        };
        let (Some(seat), Fitness::Examined(case)) = (link.seat(), &link.fitness) else {
            return;
        };
        let policy = case.then;
        let event = match (&case.expected, link.upload.take_if(|upload| upload.is_done())) {
            (Some(expected), Some(actual)) => Event::Diagnosis {
                seat,
                tick: expected.tick,
                expected: expected.state.to_vec(),
                actual: actual.into_state(),
            },
            _ => Event::DiagnosisFailed { seat },
        };
        link.stop_upload(&mut self.outbox);
        link.fitness = Fitness::Fit;
        self.outbox.event(event);
        self.apply_policy(seat, policy);
    }
}
