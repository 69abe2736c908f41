//! Why a replay stops.

use alloc::string::String;

use crate::ids::Tick;
use crate::simulation::StateError;

/// Why a replay can't be read or played any further. Offsets count bytes from the file's start.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file has no bytes.
    #[error("the replay is empty")]
    Empty,
    /// The file is of another kind.
    #[error("the file is not a replay")]
    NotAReplay,
    /// A later release of this crate wrote the file.
    #[error("the replay has format version {found}, and this program reads up to {supported}")]
    NewerVersion {
        /// The file's version.
        found: u16,
        /// The newest version that this release reads.
        supported: u16,
    },
    /// Another build of the game recorded the match.
    #[error("the replay was recorded by build {recorded:?}, not {expected:?}")]
    OtherBuild {
        /// The build id in the file.
        recorded: String,
        /// The build id that was asked for, or that of the file's first segment.
        expected: String,
    },
    /// The file stops before its end record. If it is still being written, call again later.
    #[error("the replay is cut short after tick {tick}; its first {offset} bytes are whole")]
    Cut {
        /// The last tick that can be played.
        tick: Tick,
        /// Where the last whole record ends.
        offset: u64,
    },
    /// Bytes have changed since they were written.
    #[error("the replay is damaged in the record at byte {offset}")]
    Corrupt {
        /// Where the record starts.
        offset: u64,
    },
    /// A record is undamaged, but no room would have written it there.
    #[error("the record at byte {offset} breaks the replay format")]
    Malformed {
        /// Where the record starts.
        offset: u64,
    },
    /// A record is over the [limit](super::Reader::with_record_limit).
    #[error("the record at byte {offset} holds {len} bytes, and the limit is {limit}")]
    RecordTooLarge {
        /// Where the record starts.
        offset: u64,
        /// The length that it claims.
        len: u64,
        /// The limit in force.
        limit: usize,
    },
    /// An appended segment has another match id, setup or command depth than the first.
    #[error("the segment at byte {offset} is from another match, or one with other settings")]
    OtherMatch {
        /// Where the segment starts.
        offset: u64,
    },
    /// An appended segment doesn't start where the one before it stops.
    #[error("the segment at byte {offset} starts from tick {found}, not from tick {expected}")]
    Discontinuous {
        /// Where the segment starts.
        offset: u64,
        /// The last tick before it.
        expected: Tick,
        /// The tick that it starts from.
        found: Tick,
    },
    /// The file starts in mid-match, and holds no state to reach this tick from.
    #[error("the replay starts in mid-match, with no keyframe at or before tick {tick}")]
    NoKeyframe {
        /// The tick that can't be reached.
        tick: Tick,
    },
    /// A seek aimed past the end of a whole file.
    #[error("tick {tick} is past the replay's last tick, {last}")]
    PastEnd {
        /// The tick that was asked for.
        tick: Tick,
        /// The file's last tick.
        last: Tick,
    },
    /// The world has diverged from the one that was recorded.
    #[error("tick {tick} plays with checksum {actual:016x}, but {recorded:016x} was recorded")]
    Desync {
        /// The first tick whose recorded checksum doesn't hold.
        tick: Tick,
        /// The checksum in the file.
        recorded: u64,
        /// The world's checksum.
        actual: u64,
    },
    /// The world failed to start, save or load, or loaded a keyframe to the wrong checksum.
    #[error("the world failed: {0}")]
    World(StateError),
    /// The source doesn't have the next bytes yet. Supply them and repeat the call.
    #[error("the replay's bytes from {offset} on have not arrived")]
    Pending {
        /// The first byte that is needed.
        offset: u64,
    },
    /// The source failed. The call can be repeated.
    #[error("the replay can't be read at byte {offset}: {cause}")]
    Read {
        /// The first byte that is needed.
        offset: u64,
        /// What the source said.
        cause: String,
    },
}
