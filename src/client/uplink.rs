//! Gets acknowledgements, checksums and commands to the room, by whichever lane will carry them.

use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::ops::Range;

use super::commands::Commands;
use super::event::Outbox;
use crate::format::BATCH;
use crate::format::control::Limits;
use crate::format::frames::{MAX_BRIEF_FRAMES, Receipt};
use crate::format::input::{Head, InputWriter, MAX_CHECKSUMS, Progress};
use crate::ids::{ConnId, Tick};
use crate::time::{Awake, MS, Nanos, SECOND};
use crate::transport::datagrams::{self, Datagrams};

/// A checksum or a repeat waits no longer than this for an acknowledgement to travel with.
const LONGEST_HOLD: Nanos = 100 * MS;
/// How long a choked line gets to drain. Repeats grow with the queue, and would keep it full.
const DRAIN_TIME: Nanos = 2000 * MS;
/// The room leaves no more frames than this unacknowledged in a brief run.
const MAX_MARKS: usize = MAX_BRIEF_FRAMES as usize;

/// What one sending goes by.
pub(super) struct Round<'a> {
    pub(super) conn: ConnId,
    pub(super) ack: Tick,
    /// `None` if the room has no use for it.
    pub(super) progress: Option<Progress>,
    pub(super) now: Awake,
    pub(super) tick_interval: Nanos,
    pub(super) limits: &'a Limits,
    /// Repeats would starve a transfer on a thin line.
    pub(super) transferring: bool,
    pub(super) may_be_brief: bool,
}

/// What the first datagram to acknowledge a frame had, and so every later one too.
#[derive(Clone, Copy, Debug)]
struct Mark {
    ack: Tick,
    next_command: u64,
    next_checked: Tick,
}

#[derive(Debug, Default)]
pub(super) struct Uplink {
    datagrams: Datagrams,
    /// Once datagrams may have been sent, commands carry their numbers.
    numbered: bool,
    /// Those that the room is not known to have.
    checksums: VecDeque<(Tick, u64)>,
    /// How many of them have gone reliably.
    checksums_assured: usize,
    /// Those that no brief run has answered yet, and the newest `ack` that a datagram has had.
    marks: VecDeque<Mark>,
    marked: Tick,
    last_ack: Tick,
    last_stepped: Tick,
    /// The world's tick at the last sending.
    told_stepped: Option<Tick>,
    /// When something is sent even if nothing is new.
    next_due: Awake,
    /// The next sending is at once, and reliable.
    urgent: bool,
    choked_until: Awake,
}

impl Uplink {
    pub(super) fn set_datagram_size(&mut self, size: usize) {
        self.datagrams.set_size(size);
        self.numbered = true;
    }

    #[inline]
    pub(super) fn push_checksum(&mut self, tick: Tick, checksum: u64, now: Awake) {
        self.checksums.push_back((tick, checksum));
        self.next_due = self.next_due.min(now + LONGEST_HOLD);
    }

    /// The world is being replaced, perhaps by an earlier one, whose ticks will be checked again.
    pub(super) fn forget_checksums(&mut self) {
        self.drop_checksums_before(Tick::MAX);
        self.marks.iter_mut().for_each(|mark| mark.next_checked = 0);
    }

    /// Forgets the checksums before `tick`: the room has them, or wants them no more.
    #[inline]
    fn drop_checksums_before(&mut self, tick: Tick) {
        while self.checksums.front().is_some_and(|check| check.0 < tick) {
            self.checksums.pop_front();
            self.checksums_assured = self.checksums_assured.saturating_sub(1);
        }
    }

    /// A datagram has come, and says what the room has.
    #[inline]
    pub(super) fn note_receipt(&mut self, receipt: Receipt) {
        self.datagrams.note_arrival();
        self.datagrams.note_peer_hears(receipt.hears_datagrams);
        self.drop_checksums_before(receipt.next_checked);
    }

    /// The receipt that a brief run stands for: the room has taken a datagram with this `ack`.
    #[inline]
    pub(super) fn implied_receipt(&mut self, ack: Tick) -> Receipt {
        let mut receipt = Receipt { hears_datagrams: true, ..Receipt::default() };
        while let Some(mark) = self.marks.front().filter(|mark| mark.ack <= ack) {
            (receipt.next_command, receipt.next_checked) = (mark.next_command, mark.next_checked);
            self.marks.pop_front();
        }
        receipt
    }

    #[inline]
    pub(super) fn stamp(&mut self, now: Awake, tick_interval: Nanos) {
        self.datagrams.stamp(now, tick_interval);
    }

    #[inline]
    pub(super) fn next_due(&self) -> Awake {
        self.next_due
    }

    pub(super) fn hurry(&mut self) {
        self.urgent = true;
    }

    pub(super) fn send_by(&mut self, time: Awake) {
        self.next_due = self.next_due.min(time);
    }

    /// A step that brings no checksum is news too.
    #[inline]
    pub(super) fn note_progress(&mut self, round: &Round<'_>) {
        if let Some(Progress { stepped, .. }) = round.progress
            && core::mem::replace(&mut self.last_stepped, stepped) != stepped
        {
            self.next_due = self.next_due.min(round.now + LONGEST_HOLD);
        }
    }

    #[inline]
    pub(super) fn is_due(&self, ack: Tick, now: Awake) -> bool {
        self.urgent || ack != self.last_ack || now >= self.next_due
    }

    #[inline]
    pub(super) fn send(&mut self, round: &Round<'_>, commands: &mut Commands, outbox: &mut Outbox) {
        let urgent = core::mem::take(&mut self.urgent);
        // Only a sending that is due anyway repeats it, in case it was lost.
        let stepped = round.progress.map(|progress| progress.stepped);
        let is_news = core::mem::replace(&mut self.told_stepped, stepped) != stepped
            || round.now >= self.next_due;
        let round =
            &Round { progress: round.progress.filter(|it| is_news || it.held_ms > 0), ..*round };
        self.last_ack = round.ack;
        self.next_due = round.now + round.limits.heartbeat();
        if self.checksums.len() > MAX_CHECKSUMS || self.repeats_too_much(round, commands) {
            self.choked_until = round.now + DRAIN_TIME;
        }
        if !urgent
            && round.now >= self.choked_until
            && !round.transferring
            && self.datagrams.is_trusted(round.now)
            && self.send_datagram(round, commands, outbox)
        {
            if self.checksums.len() > self.checksums_assured || !commands.unassured().is_empty() {
                self.next_due =
                    self.next_due.min(round.now + LONGEST_HOLD.min(round.tick_interval * 3 / 2));
            }
            return;
        }
        self.send_reliably(round, commands, outbox);
        if self.numbered && self.datagrams.take_probe(round.now, round.tick_interval) {
            // An empty datagram shows when the path works.
            outbox.datagram(round.conn, self.datagrams.size(), |out| {
                let hears_datagrams = self.datagrams.hears(round.now);
                let head = Head { ack: round.ack, hears_datagrams, ..Head::default() };
                InputWriter::new(out, head, core::iter::empty());
            });
        }
    }

    /// Only ticks that come faster than 60 a second can repeat too much while a line is clear.
    #[inline]
    fn repeats_too_much(&self, round: &Round<'_>, commands: &Commands) -> bool {
        self.numbered && round.tick_interval < 16 * MS && {
            let limit = datagrams::max_repeats((SECOND / round.tick_interval) as u32);
            let unconfirmed = (self.checksums.len() - self.checksums_assured) as u64;
            unconfirmed.max(commands.unassured_ticks()) > limit.into()
        }
    }

    /// Sends all that the room is not known to have, if it fits. Anything less could overtake the
    /// rest and leave a gap.
    #[inline]
    fn send_datagram(
        &mut self,
        round: &Round<'_>,
        commands: &Commands,
        outbox: &mut Outbox,
    ) -> bool {
        let (size, run) = (self.datagrams.size(), 0..self.checksums.len());
        if self.run_len(0, round.limits) < run.end {
            return false;
        }
        let numbers = commands.unaccepted();
        let len = outbox.datagram(round.conn, size, |out| {
            let mut input = self.begin(round, run, &numbers, round.may_be_brief, out);
            for (target, bytes) in commands.range(numbers.clone()) {
                input.command(target, bytes);
                if input.len() > size {
                    break;
                }
            }
        });
        if len > 0 && round.may_be_brief && round.ack > self.marked {
            self.mark(round.ack, numbers.end);
        }
        len > 0
    }

    #[inline]
    fn mark(&mut self, ack: Tick, next_command: u64) {
        if self.marks.len() == MAX_MARKS {
            self.marks.pop_front();
        }
        let next_checked = self.checksums.back().map_or(0, |newest| newest.0 + 1);
        self.marks.push_back(Mark { ack, next_command, next_checked });
        self.marked = ack;
    }

    #[inline(never)]
    fn send_reliably(&mut self, round: &Round<'_>, commands: &mut Commands, outbox: &mut Outbox) {
        loop {
            let run = self.checksums_assured
                ..self.checksums_assured + self.run_len(self.checksums_assured, round.limits);
            outbox.reliable(round.conn, |out| {
                let numbers = commands.unassured();
                let mut input = self.begin(round, run.clone(), &numbers, false, out);
                for number in numbers {
                    let Some((target, bytes)) =
                        commands.get(number).filter(|_| input.len() < BATCH)
                    else {
                        break;
                    };
                    input.command(target, bytes);
                    commands.note_sent_reliably(number);
                }
            });
            self.checksums_assured = run.end;
            if run.end == self.checksums.len() && commands.unassured().is_empty() {
                break;
            }
        }
        // Later datagrams repeat the latest, so that they can't overtake them.
        if !self.numbered {
            self.checksums.clear();
        }
        while self.checksums.len() > MAX_CHECKSUMS {
            self.checksums.pop_front();
        }
        self.checksums_assured = self.checksums.len();
    }

    /// Writes an input with this `run` of the checksums, up to the commands with these `numbers`.
    #[inline(always)]
    fn begin<'a>(
        &self,
        round: &Round<'_>,
        run: Range<usize>,
        numbers: &Range<u64>,
        may_be_brief: bool,
        out: &'a mut Vec<u8>,
    ) -> InputWriter<'a> {
        // The newest checksum says how far the world has stepped, on most ticks.
        let implied = run.clone().next_back().map(|index| self.checksums[index].0);
        let head = Head {
            progress: round.progress.filter(|it| it.held_ms > 0 || Some(it.stepped) != implied),
            ack: round.ack,
            hears_datagrams: self.datagrams.hears(round.now),
            first_command: (self.numbered && !numbers.is_empty()).then_some(numbers.start),
            may_be_brief,
        };
        InputWriter::new(out, head, run.map(|index| self.checksums[index]))
    }

    /// How many checksums from `start` on one message can carry: it names only the first tick.
    #[inline]
    fn run_len(&self, start: usize, limits: &Limits) -> usize {
        let end = self.checksums.len().min(start + MAX_CHECKSUMS);
        if end <= start + 1 {
            return end - start;
        }
        let follows = |index: usize| {
            self.checksums[index].0 == limits.next_checked(self.checksums[index - 1].0)
        };
        (start + 1..end).find(|&index| !follows(index)).unwrap_or(end) - start
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::at;

    #[test]
    fn a_brief_run_answers_only_what_every_datagram_with_its_ack_had() {
        let (mut uplink, mut commands) = (Uplink::default(), Commands::default());
        uplink.set_datagram_size(1200);
        // The last is from after a snapshot of an earlier tick.
        for ack in [5, 5, 6, 4] {
            uplink.note_receipt(Receipt { hears_datagrams: true, ..Receipt::default() });
            uplink.stamp(at(0), 33 * MS);
            commands.push(&0u8, &Limits::DEFAULT, false).unwrap();
            commands.release(ack, u32::MAX);
            let round = Round {
                conn: 1,
                ack,
                progress: None,
                now: at(0),
                tick_interval: 33 * MS,
                limits: &Limits::DEFAULT,
                transferring: false,
                may_be_brief: true,
            };
            uplink.send(&round, &mut commands, &mut Outbox::default());
        }
        assert_eq!([4, 5, 6].map(|ack| uplink.implied_receipt(ack).next_command), [0, 1, 3]);
    }
}
