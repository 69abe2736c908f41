//! The client's commands, from `submit` until they are seen to run.
//!
//! Each has a number, counted on from the one that the room last said it expects. The counters keep
//! this order: `retired <= front <= accepted <= sent <= end()`, and `sent_reliably <= sent`.

use core::ops::Range;

use crate::format::control::{COMMAND_OVERHEAD, Standing};
use crate::ids::Tick;
use crate::queue::Queue;
use crate::reason::CommandError;

#[derive(Debug, Default)]
pub(super) struct Pending {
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
}

impl Pending {
    pub(super) fn len(&self) -> usize {
        self.commands.len()
    }

    #[inline]
    pub(super) fn push(&mut self, bytes: &[u8], limit: u32) -> Result<(), CommandError> {
        if self.commands.size(COMMAND_OVERHEAD) + bytes.len() + COMMAND_OVERHEAD > limit as usize {
            return Err(CommandError::QueueFull);
        }
        self.commands.push(0, bytes);
        Ok(())
    }

    /// Lines up with a new connection's welcome, so that just what is missing is sent again.
    /// Returns how many commands that had run were undone by a return to a checkpoint.
    pub(super) fn realign(&mut self, standing: &Standing) -> u64 {
        let next = standing.next_command;
        let undone = self.front.saturating_sub(next);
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
        undone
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

    /// Aims the commands that can go out now. Returns whether there were any.
    #[inline]
    pub(super) fn release(&mut self, target: Tick, limit: u32) -> bool {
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
