//! What a run found, and how that is written.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::world::Executed;

#[derive(Debug)]
pub struct Outcome {
    /// A flat JSON object.
    pub figures: Value,
    /// What the last seat's world ran, or the replay's.
    pub history: Vec<Executed>,
    /// One for each match, in order.
    pub recordings: Vec<Vec<u8>>,
    /// Empty if all went well.
    pub problems: Vec<String>,
}

pub fn table(figures: &Value) -> String {
    let rows = figures.as_object().into_iter().flatten();
    rows.map(|(name, value)| format!("{name:<18}{:>12}\n", value.to_string())).collect()
}

/// Where each of `count` replays goes: the last to `path`, and those before it to `path.1` and on.
pub fn replay_paths(path: &Path, count: usize) -> impl Iterator<Item = PathBuf> {
    (1..=count).map(move |number| {
        let mut path = path.as_os_str().to_owned();
        if number < count {
            path.push(format!(".{number}"));
        }
        path.into()
    })
}

pub fn dump(history: &[Executed]) -> String {
    let line =
        |ran: &Executed| format!("{}\t{}\t{}\n", ran.tick, ran.player, hex::encode(&ran.payload));
    history.iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_replay_has_the_name_that_was_asked_for() {
        let paths = |count| replay_paths("a.replay".as_ref(), count).collect::<Vec<_>>();
        assert_eq!(paths(1), ["a.replay"].map(PathBuf::from));
        assert_eq!(paths(3), ["a.replay.1", "a.replay.2", "a.replay"].map(PathBuf::from));
    }
}
