//! What nodes say to each other. It goes through the store, so nodes need no way to reach one another.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::store::NodeId;

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Letter {
    /// Try to claim these matches.
    Adopt(Vec<u64>),
    Ask {
        match_id: u64,
        request: Value,
        from: NodeId,
        number: u64,
    },
    /// No reply means that the match is not here. The array tells that from a reply of `null`.
    Answer {
        number: u64,
        reply: Option<[Value; 1]>,
    },
}
