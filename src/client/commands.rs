//! The client's commands, from `submit` until they are seen to run.
//!
//! Each has a number, counted on from the one that the room last said it expects. The counters keep
//! this order: `retired <= front <= accepted <= sent <= end()`, and `sent_reliably <= sent`.

use alloc::vec::Vec;
use core::ops::Range;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::event::{ClientEvent, Outbox};
use crate::format::control::{COMMAND_OVERHEAD, Limits, Standing};
use crate::format::frame::Entry;
use crate::ids::{Issuer, Seat, Tick};
use crate::queue::Queue;
use crate::reason::CommandError;

#[derive(Debug, Default)]
pub(super) struct Commands {
    /// Tagged with their targets, which are set when they are sent.
    commands: Queue<Tick>,
    /// The number of the first in `commands`.
    front: u64,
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
    /// The command that is being encoded.
    scratch: Vec<u8>,
}

impl Commands {
    pub(super) fn len(&self) -> usize {
        self.commands.len()
    }

    pub(super) fn delay(&self) -> u32 {
        self.delay
    }

    pub(super) fn known_up_to(&self) -> Tick {
        self.known_up_to
    }

    #[inline]
    pub(super) fn push<C: Serialize + DeserializeOwned>(
        &mut self,
        command: &C,
        limits: &Limits,
    ) -> Result<(), CommandError> {
        limits.encode_command(command, &mut self.scratch)?;
        let size = self.commands.size(COMMAND_OVERHEAD) + self.scratch.len() + COMMAND_OVERHEAD;
        if size > limits.waiting_bytes as usize {
            return Err(CommandError::QueueFull);
        }
        self.commands.push(0, &self.scratch);
        Ok(())
    }

    /// Lines up with a new connection's welcome, so that just what is missing is sent again.
    pub(super) fn realign(&mut self, standing: &Standing, outbox: &mut Outbox) {
        (self.known_up_to, self.delay) = (standing.tick, standing.delay);
        let next = standing.next_command;
        // Those that had run were undone by a return to a checkpoint.
        report_lost(self.front.saturating_sub(next), outbox);
        self.retired = next - standing.waiting;
        if (self.front..=self.sent).contains(&next) {
            // The numbers line up. Those that wait in the room stay until they are seen to run.
            self.drop_below(self.retired);
        } else {
            // The room is back at a checkpoint, or has heard from another client with this ticket.
            // What it doesn't have is numbered afresh.
            self.drop_below(next.min(self.sent));
            self.front = next;
        }
        (self.accepted, self.sent_reliably, self.sent) = (next, next, next);
    }

    /// A snapshot skips the frames up to `standing`, and the commands in them.
    pub(super) fn skip_to(&mut self, standing: &Standing) {
        (self.known_up_to, self.delay) = (standing.tick, standing.delay);
        self.retire_below(standing.next_command - standing.waiting);
    }

    /// Gives up on all that wait.
    pub(super) fn abandon(&mut self, outbox: &mut Outbox) {
        report_lost(self.len() as u64, outbox);
        *self = Self { delay: self.delay, ..Self::default() };
    }

    /// Takes what an entry in the frame of `tick` means for the commands of `seat`.
    #[inline]
    pub(super) fn observe(
        &mut self,
        entry: Entry<'_>,
        tick: Tick,
        seat: Seat,
        outbox: &mut Outbox,
    ) {
        match entry {
            _ if tick <= self.known_up_to => {}
            Entry::Command(issuer, _) if issuer == Issuer::Player(seat) => self.retire_one(),
            Entry::Delay(entry) if entry.seat.is_none_or(|whose| whose == seat) => {
                match entry.notice {
                    0 => self.delay = entry.delay,
                    notice => outbox.event(ClientEvent::DelayAnnounced {
                        delay: entry.delay,
                        at: tick + u64::from(notice),
                    }),
                }
            }
            _ => {}
        }
    }

    #[inline]
    pub(super) fn retire_one(&mut self) {
        self.retire_below(self.retired + 1);
    }

    #[inline]
    pub(super) fn retire_below(&mut self, number: u64) {
        self.retired = self.retired.max(number.min(self.sent));
        self.drop_below(self.retired);
        self.accept_below(self.retired);
    }

    #[inline]
    pub(super) fn accept_below(&mut self, number: u64) {
        self.accepted = self.accepted.max(number.min(self.sent));
    }

    /// Aims the commands that can go out now, from the newest frame. Returns whether there were any.
    #[inline]
    pub(super) fn release(&mut self, newest: Tick, limit: u32) -> bool {
        let target = newest.max(self.known_up_to) + u64::from(self.delay);
        let before = self.sent;
        let all_fit = self.commands.size(COMMAND_OVERHEAD) <= limit as usize;
        // The size of another client's commands is unknown, so none may join them.
        while self.retired >= self.front && self.sent < self.end() {
            let index = (self.sent - self.front) as usize;
            if !all_fit && index > 0 && !self.fits(index + 1, limit) {
                break;
            }
            if let Some(tag) = self.commands.tag_mut(index) {
                *tag = target;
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

    #[inline]
    pub(super) fn note_sent_reliably(&mut self, number: u64) {
        self.sent_reliably = number + 1;
    }

    #[inline]
    pub(super) fn get(&self, number: u64) -> Option<(Tick, &[u8])> {
        self.commands.get(number.checked_sub(self.front)? as usize)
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
    fn drop_below(&mut self, number: u64) {
        while self.front < number && self.commands.pop().is_some() {
            self.front += 1;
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
        (0..3u8).for_each(|byte| commands.push(&byte, &Limits::DEFAULT).unwrap());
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
        commands.retire_below(2);
        commands.realign(&standing(0, 0), &mut outbox);
        assert_eq!(outbox.take_events(), [ClientEvent::CommandsLost { count: 2 }]);
        assert_eq!(commands.get(0).map(|command| command.1), Some(&[2][..]));
    }
}
