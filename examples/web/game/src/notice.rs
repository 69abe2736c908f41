//! The server's own messages.

use lockstep_room::Tick;
use serde::{Deserialize, Serialize};

/// What the host says to everyone in a match, as [`codec`](lockstep_room::codec) bytes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Notice {
    /// The checksum of the room's own world. A room speaks up only when a client's is wrong, and silence is
    /// not enough for a page to call its world verified.
    Checksum { tick: Tick, checksum: u64 },
    /// Someone has opened a rematch.
    Rematch { match_id: u64 },
}
