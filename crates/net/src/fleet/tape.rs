//! The part of a replay that the store is not known to have.

/// Offsets count from the start of the whole replay, over all of a match's nodes.
#[derive(Debug)]
pub(super) struct Tape {
    start: u64,
    bytes: Vec<u8>,
    limit: u64,
}

impl Tape {
    pub(super) fn new(start: u64, limit: u64) -> Self {
        Self { start, bytes: Vec::new(), limit }
    }

    pub(super) fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    /// The record that passes the limit is the last, here and on any later node.
    pub(super) fn append(&mut self, bytes: &[u8]) {
        if self.end() < self.limit {
            self.bytes.extend(bytes);
        }
    }

    /// The offset and the bytes of what is not stored before `end`, if there is any.
    pub(super) fn piece(&self, end: u64) -> Option<(u64, Vec<u8>)> {
        let bytes = self.bytes.get(..end.checked_sub(self.start)? as usize)?;
        (!bytes.is_empty()).then(|| (self.start, bytes.to_vec()))
    }

    pub(super) fn note_stored(&mut self, end: u64) {
        let len = (end.saturating_sub(self.start) as usize).min(self.bytes.len());
        self.bytes = self.bytes.split_off(len);
        self.start += len as u64;
    }
}

/// Adds a stored piece to a replay. It may repeat the one before, whose write was never answered. Returns false
/// if something is missing before it.
pub(super) fn splice(replay: &mut Vec<u8>, offset: u64, piece: &[u8]) -> bool {
    let follows = offset <= replay.len() as u64;
    if follows {
        replay.truncate(offset as usize);
        replay.extend(piece);
    }
    follows
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_join_up_though_a_write_was_never_answered() {
        let (mut tape, mut replay) = (Tape::new(0, 7), Vec::new());
        for (bytes, is_answered) in [("ab", true), ("cd", false), ("ef", true), ("gh", true)] {
            tape.append(bytes.as_bytes());
            let (end, (offset, piece)) = (tape.end(), tape.piece(tape.end()).unwrap());
            assert!(splice(&mut replay, offset, &piece));
            tape.note_stored(if is_answered { end } else { 0 });
        }
        tape.append(b"over the limit");
        assert_eq!((&replay[..], tape.piece(tape.end())), (&b"abcdefgh"[..], None));
        assert!(!splice(&mut replay, 9, b"after a gap"));
    }
}
