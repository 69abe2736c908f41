//! The client's commands, from `submit` until they are seen to run.
//!
//! Each has a number, counted on from the one that the room last said it expects. The counters keep
//! this order: `retired <= front <= accepted <= sent <= end()`, and `sent_reliably <= sent`.

use alloc::collections::BTreeSet;
use core::ops::Range;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::event::{ClientEvent, Outbox};
use super::fate::{CommandId, Fate, Past};
use crate::format::control::{COMMAND_OVERHEAD, Limits, Standing};
use crate::format::frame::{DelayEntry, Entry};
use crate::ids::{Issuer, Seat, Tick};
use crate::queue::Queue;
use crate::reason::CommandError;

#[derive(Clone, Copy, Debug, Default)]
struct Tag {
    /// Set when the command is sent.
    target: Tick,
    /// The game has been told that the room refused it.
    refused: bool,
    /// The game is to be told its fate.
    tracked: bool,
}

#[derive(Debug, Default)]
pub(super) struct Commands {
    commands: Queue<Tag>,
    /// How many of them are refused, and stay only until those before them have run.
    refused: usize,
    /// The numbers from `retired` on that will be in no frame.
    gaps: BTreeSet<u64>,
    /// The number of the first in `commands`.
    front: u64,
    /// Its id, which unlike its number never changes.
    front_id: u64,
    past: Past,
    /// The number of the first that this client gave, as the room now counts.
    first: u64,
    /// Those below have run or been refused. It is behind `front` while the room still holds
    /// commands that are not this client's, such as those from before a restart.
    retired: u64,
    /// Those below have reached the room.
    accepted: u64,
    sent_reliably: u64,
    sent: u64,
    /// The last welcome or snapshot accounts for the frames up to this.
    known_up_to: Tick,
    /// The input delay in force.
    delay: u32,
    /// The room is on this thread and has no other player, so there is no need for any.
    skips_delay: bool,
    /// The tick that a predicting client aims at, in place of both.
    aim: Option<Tick>,
}

impl Commands {
    /// How many may yet run.
    pub(super) fn len(&self) -> usize {
        self.commands.len() - self.refused
    }

    pub(super) fn delay(&self) -> u32 {
        self.delay
    }

    pub(super) fn skip_delay(&mut self, skips: bool) {
        self.skips_delay = skips;
    }

    pub(super) fn aim_at(&mut self, tick: Option<Tick>) {
        self.aim = tick;
    }

    /// Those that have been sent and may yet run, each with the tick that it is aimed at.
    pub(super) fn in_flight(&self) -> impl Iterator<Item = (Tick, &[u8])> {
        let sent = self.commands.iter().take(self.sent.saturating_sub(self.front) as usize);
        sent.filter(|command| !command.0.refused).map(|(tag, bytes)| (tag.target, bytes))
    }

    pub(super) fn known_up_to(&self) -> Tick {
        self.known_up_to
    }

    #[inline]
    pub(super) fn push<C: Serialize + DeserializeOwned>(
        &mut self,
        command: &C,
        limits: &Limits,
        tracked: bool,
    ) -> Result<CommandId, CommandError> {
        let others = self.commands.size(COMMAND_OVERHEAD);
        self.commands.push_with(Tag { tracked, ..Tag::default() }, |out| {
            let start = out.len();
            limits.encode_command(command, out)?;
            match others + out.len() - start + COMMAND_OVERHEAD > limits.waiting_bytes as usize {
                true => Err(CommandError::QueueFull),
                false => Ok(()),
            }
        })?;
        Ok(CommandId(self.front_id + self.commands.len() as u64 - 1))
    }

    /// Takes a welcome's list of rejected commands, some of which the last connection may not have
    /// told. It comes before [`Self::realign`], which takes the rest to have run.
    pub(super) fn note_rejections(
        &mut self,
        rejections: &[(u64, u16)],
        standing: &Standing,
        outbox: &mut Outbox,
    ) {
        let ours =
            self.front..if standing.next_command <= self.sent { standing.next_command } else { 0 };
        for &(number, code) in rejections.iter().filter(|it| ours.contains(&it.0)) {
            self.report_refusal(number, CommandError::Rejected { code }, outbox);
        }
    }

    /// Lines up with a new connection's welcome, so that just what is missing is sent again.
    pub(super) fn realign(&mut self, standing: &Standing, outbox: &mut Outbox) {
        (self.known_up_to, self.delay) = (standing.tick, standing.delay);
        let next = standing.next_command;
        // The room names them again, if it still knows them.
        self.gaps.clear();
        // Those that had run were undone by a return to a checkpoint.
        report_lost(self.front.saturating_sub(next.max(self.first)), outbox);
        self.past.undo_from(next, outbox);
        self.first = self.first.min(next);
        self.retired = next - standing.waiting;
        if (self.front..=self.sent).contains(&next) {
            // The numbers line up. Those that wait in the room stay until they are seen to run.
            self.drop_below(self.retired, None, outbox);
        } else {
            // The room is back at a checkpoint, or has heard from another client with this ticket.
            // What it doesn't have is numbered afresh.
            self.drop_below(next.min(self.sent), None, outbox);
            self.front = next;
        }
        (self.accepted, self.sent_reliably, self.sent) = (next, next, next);
    }

    /// The room has had none of this client's commands, and counts on from `next`. Any that had run were
    /// undone by a return to a checkpoint from before the player joined.
    pub(super) fn start_over(&mut self, next: u64, outbox: &mut Outbox) {
        report_lost(self.front.saturating_sub(self.first), outbox);
        self.past.undo_from(0, outbox);
        (self.first, self.front, self.sent) = (next, next, next);
    }

    /// A snapshot skips the frames up to `standing`, and the commands in them.
    pub(super) fn skip_to(&mut self, standing: &Standing, outbox: &mut Outbox) {
        (self.known_up_to, self.delay) = (standing.tick, standing.delay);
        self.retire_below(standing.next_command - standing.waiting, None, outbox);
    }

    /// Gives up on all that wait.
    pub(super) fn abandon(&mut self, outbox: &mut Outbox) {
        report_lost(self.len() as u64, outbox);
        for (id, (tag, _)) in (self.front_id..).map(CommandId).zip(self.commands.iter()) {
            if tag.tracked && !tag.refused {
                outbox.event(ClientEvent::CommandSettled { id, fate: Fate::Lost });
            }
        }
        let front_id = self.front_id + self.commands.len() as u64;
        *self = Self { delay: self.delay, front_id, ..Self::default() };
    }

    /// Takes what an entry in the frame of `tick` means for the commands of `seat`.
    #[inline(always)]
    pub(super) fn observe(
        &mut self,
        entry: Entry<'_>,
        tick: Tick,
        seat: Option<Seat>,
        outbox: &mut Outbox,
    ) {
        let Some(seat) = seat else { return };
        match entry {
            Entry::Command(Issuer::Player(whose), _)
                if whose == seat && tick > self.known_up_to =>
            {
                self.note_ran(tick, outbox)
            }
            Entry::Delay(entry)
                if entry.seat.is_none_or(|whose| whose == seat) && tick > self.known_up_to =>
            {
                self.note_delay(entry, tick, outbox)
            }
            _ => {}
        }
    }

    /// Out of line, since few of a frame's commands are one's own.
    #[inline(never)]
    fn note_ran(&mut self, tick: Tick, outbox: &mut Outbox) {
        self.retire_below(self.retired + 1, Some(tick), outbox);
    }

    #[cold]
    fn note_delay(
        &mut self,
        DelayEntry { delay, notice, .. }: DelayEntry,
        tick: Tick,
        outbox: &mut Outbox,
    ) {
        match notice {
            0 => self.delay = delay,
            _ => outbox.event(ClientEvent::DelayAnnounced { delay, at: tick + u64::from(notice) }),
        }
    }

    /// The room has refused a command: the one with this number or, in protocol 1, the oldest.
    pub(super) fn refuse(&mut self, number: Option<u64>, error: CommandError, outbox: &mut Outbox) {
        match number.unwrap_or(self.retired) {
            own if own >= self.front => self.report_refusal(own, error, outbox),
            // It is from before a restart, or has been retired.
            _ if number.is_some() => {}
            _ => outbox.event(ClientEvent::CommandRefused { error }),
        }
        match number {
            Some(number) if (self.retired..self.sent).contains(&number) => {
                self.gaps.insert(number);
                self.retire_below(self.retired, None, outbox);
            }
            Some(_) => {}
            None => self.retire_below(self.retired + 1, None, outbox),
        }
    }

    /// Tells the game, unless it knows. `number` is not below `front`.
    fn report_refusal(&mut self, number: u64, error: CommandError, outbox: &mut Outbox) {
        let (index, is_sent) = (number - self.front, number < self.sent);
        let tag = self.commands.tag_mut(index as usize).filter(|_| is_sent);
        if !tag.as_ref().is_some_and(|tag| tag.refused) {
            outbox.event(ClientEvent::CommandRefused { error });
        }
        if let Some(tag) = tag.filter(|tag| !tag.refused) {
            (tag.refused, self.refused) = (true, self.refused + 1);
            if tag.tracked {
                let id = CommandId(self.front_id + index);
                outbox.event(ClientEvent::CommandSettled { id, fate: Fate::Refused(error) });
            }
        }
    }

    /// Those below `number` have run, in the frame of `tick` if that is known, or have been refused.
    #[inline(always)]
    pub(super) fn retire_below(&mut self, number: u64, tick: Option<Tick>, outbox: &mut Outbox) {
        self.retired = self.retired.max(number.min(self.sent));
        if !self.gaps.is_empty() {
            self.pass_gaps();
        }
        self.drop_below(self.retired, tick, outbox);
        self.accept_below(self.retired);
    }

    #[cold]
    fn pass_gaps(&mut self) {
        while let Some(&gap) = self.gaps.first().filter(|&&gap| gap <= self.retired) {
            self.gaps.pop_first();
            self.retired = self.retired.max(gap + 1);
        }
    }

    #[inline]
    pub(super) fn accept_below(&mut self, number: u64) {
        self.accepted = self.accepted.max(number.min(self.sent));
    }

    /// Aims the commands that can go out now, from the newest frame. Returns whether there were any.
    #[inline]
    pub(super) fn release(&mut self, newest: Tick, limit: u32) -> bool {
        if self.sent >= self.end() {
            return false;
        }
        let delay = if self.skips_delay { 1 } else { self.delay };
        let target = self.aim.unwrap_or(newest.max(self.known_up_to) + u64::from(delay));
        let before = self.sent;
        let all_fit = self.commands.size(COMMAND_OVERHEAD) <= limit as usize;
        // The size of another client's commands is unknown, so none may join them.
        while self.retired >= self.front && self.sent < self.end() {
            let index = (self.sent - self.front) as usize;
            if !all_fit && index > 0 && !self.fits(index + 1, limit) {
                break;
            }
            if let Some(tag) = self.commands.tag_mut(index) {
                tag.target = target;
            }
            self.sent += 1;
        }
        self.sent > before
    }

    /// The numbers that a datagram must carry.
    #[inline]
    pub(super) fn unaccepted(&self) -> Range<u64> {
        self.accepted..self.sent
    }

    /// The numbers that may yet be lost.
    #[inline]
    pub(super) fn unassured(&self) -> Range<u64> {
        self.accepted.max(self.sent_reliably)..self.sent
    }

    /// Over how many ticks those that may yet be lost were given.
    pub(super) fn unassured_ticks(&self) -> u64 {
        let target = |number: Option<u64>| Some(self.get(number?)?.0);
        let span = target(self.unassured().next()).zip(target(self.unassured().next_back()));
        span.map_or(0, |(first, last)| last.saturating_sub(first))
    }

    #[inline]
    pub(super) fn note_sent_reliably(&mut self, number: u64) {
        self.sent_reliably = number + 1;
    }

    #[inline]
    pub(super) fn get(&self, number: u64) -> Option<(Tick, &[u8])> {
        let (tag, bytes) = self.commands.get(number.checked_sub(self.front)? as usize)?;
        Some((tag.target, bytes))
    }

    /// Those with these numbers, each with the tick that it is aimed at.
    #[inline]
    pub(super) fn range(&self, numbers: Range<u64>) -> impl Iterator<Item = (Tick, &[u8])> {
        let index = |number: u64| number.saturating_sub(self.front) as usize;
        let commands = self.commands.range(index(numbers.start)..index(numbers.end));
        commands.map(|(tag, bytes)| (tag.target, bytes))
    }

    #[inline]
    fn end(&self) -> u64 {
        self.front + self.commands.len() as u64
    }

    /// `push` has made sure of this, unless the room's limit is lower than the one it knew.
    #[inline]
    fn fits(&self, count: usize, limit: u32) -> bool {
        let span = self.commands.position(count).zip(self.commands.position(0));
        span.is_some_and(|(end, start)| {
            (end - start) as usize + count * COMMAND_OVERHEAD <= limit as usize
        })
    }

    #[inline]
    fn drop_below(&mut self, number: u64, tick: Option<Tick>, outbox: &mut Outbox) {
        while self.front < number
            && let Some((tag, _)) = self.commands.pop()
        {
            if tag.tracked && !tag.refused {
                self.past.note_ran((self.front, CommandId(self.front_id)), tick, outbox);
            }
            self.refused -= usize::from(tag.refused);
            (self.front, self.front_id) = (self.front + 1, self.front_id + 1);
        }
    }
}

fn report_lost(count: u64, outbox: &mut Outbox) {
    if count > 0 {
        outbox.event(ClientEvent::CommandsLost { count });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The commands 0, 1 and 2, of which the room has had all and run none.
    fn sent() -> Commands {
        let mut commands = Commands::default();
        (0..3u8).for_each(|byte| _ = commands.push(&byte, &Limits::DEFAULT, false).unwrap());
        assert!(commands.release(0, u32::MAX));
        commands
    }

    fn standing(next_command: u64, waiting: u64) -> Standing {
        Standing { tick: 10, delay: 3, next_command, waiting }
    }

    #[test]
    fn only_what_the_room_lacks_is_sent_again() {
        let mut commands = sent();
        commands.realign(&standing(2, 1), &mut Outbox::default());
        assert!(commands.release(0, u32::MAX));
        assert_eq!((commands.len(), commands.unassured()), (2, 2..3));
        assert_eq!(commands.get(2), Some((13, &[2][..])));
    }

    #[test]
    fn a_return_to_a_checkpoint_reports_what_it_undid() {
        let (mut commands, mut outbox) = (sent(), Outbox::default());
        commands.retire_below(2, None, &mut outbox);
        commands.realign(&standing(0, 0), &mut outbox);
        assert_eq!(outbox.take_events(), [ClientEvent::CommandsLost { count: 2 }]);
        assert_eq!(commands.get(0).map(|command| command.1), Some(&[2][..]));
    }

    #[test]
    fn a_refusal_retires_the_command_that_it_names() {
        let (mut commands, mut outbox) = (sent(), Outbox::default());
        (0..2).for_each(|_| commands.refuse(Some(1), CommandError::TooFarAhead, &mut outbox));
        assert_eq!((commands.len(), outbox.take_events().len()), (2, 1));
        assert!(commands.get(0).is_some());
        commands.observe(Entry::Command(Seat(0).into(), &[0]), 1, Some(Seat(0)), &mut outbox);
        assert!(commands.get(1).is_none() && commands.get(2).is_some() && commands.len() == 1);
    }
}
