//! One issuer's waiting commands.

use alloc::vec::Vec;

use crate::format::control::COMMAND_OVERHEAD;
use crate::ids::Tick;
use crate::prefetch::prefetch_buffer;

/// The longest command that a line can hold.
pub(super) const MAX_COMMAND: usize = u32::MAX as usize;
/// A command's target, and its length.
const HEAD: usize = 8 + 4;

/// Each command lies right behind its head, so a tick touches little memory. Only the first can go,
/// which keeps the order when the input delay shrinks.
#[derive(Clone, Debug, Default)]
pub(super) struct Line {
    records: Vec<u8>,
    /// How many bytes of them are popped.
    front: usize,
    len: usize,
}

/// Splits off the first record's target and command.
#[inline]
fn split(records: &[u8]) -> Option<(Tick, &[u8], &[u8])> {
    let (&[target @ .., a, b, c, d], rest) = records.split_first_chunk::<HEAD>()?;
    let (command, rest) = rest.split_at_checked(u32::from_le_bytes([a, b, c, d]) as usize)?;
    Some((Tick::from_le_bytes(target), command, rest))
}

impl Line {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// What its commands count as, in budgets and limits.
    #[inline]
    pub(super) fn size(&self) -> usize {
        self.records.len() - self.front - self.len * (HEAD - COMMAND_OVERHEAD)
    }

    #[inline]
    pub(super) fn push(&mut self, target: Tick, command: &[u8]) {
        if self.records.capacity() - self.records.len() < HEAD + command.len() {
            self.make_room(HEAD + command.len());
        }
        let mut head = [0; HEAD];
        head[..8].copy_from_slice(&target.to_le_bytes());
        head[8..].copy_from_slice(&(command.len() as u32).to_le_bytes());
        self.records.extend_from_slice(&head);
        self.records.extend_from_slice(command);
        self.len += 1;
    }

    /// Takes the first command, if it is aimed at `tick` or earlier.
    #[inline]
    pub(super) fn pop_due(&mut self, tick: Tick) -> Option<&[u8]> {
        let (_, command, _) = split(self.records.get(self.front..)?).filter(|it| it.0 <= tick)?;
        self.front += HEAD + command.len();
        self.len -= 1;
        Some(command)
    }

    /// Aims every command at `tick` at the latest.
    pub(super) fn hasten(&mut self, tick: Tick) {
        let mut at = self.front;
        while let Some((target, command, _)) = split(&self.records[at..]) {
            let next = at + HEAD + command.len();
            self.records[at..][..8].copy_from_slice(&target.min(tick).to_le_bytes());
            at = next;
        }
    }

    #[inline]
    pub(super) fn prefetch(&self) {
        prefetch_buffer(&self.records);
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Tick, &[u8])> {
        let first = split(&self.records[self.front..]);
        core::iter::successors(first, |record| split(record.2)).map(|it| (it.0, it.1))
    }

    /// Drops what was popped, and grows unless a sixth is then free, which keeps the copying linear.
    #[inline(never)]
    fn make_room(&mut self, more: usize) {
        let len = self.records.len() - self.front;
        self.records.copy_within(core::mem::take(&mut self.front).., 0);
        self.records.truncate(len);
        let needed = len + more;
        if needed + needed / 5 > self.records.capacity() {
            self.records.reserve_exact((needed + needed / 3).max((6 * more).min(4096)) - len);
        }
    }
}
