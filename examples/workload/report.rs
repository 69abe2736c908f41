//! What a run found, and how that is written.

use serde_json::Value;

use crate::world::Executed;

#[derive(Debug)]
pub struct Outcome {
    /// A flat JSON object.
    pub figures: Value,
    /// What the last seat's world ran, or the replay's.
    pub history: Vec<Executed>,
    pub recording: Vec<u8>,
    /// Empty if all went well.
    pub problems: Vec<String>,
}

pub fn table(figures: &Value) -> String {
    let rows = figures.as_object().into_iter().flatten();
    rows.map(|(name, value)| format!("{name:<18}{:>12}\n", value.to_string())).collect()
}

pub fn dump(history: &[Executed]) -> String {
    let line =
        |ran: &Executed| format!("{}\t{}\t{}\n", ran.tick, ran.player, hex::encode(&ran.payload));
    history.iter().map(line).collect()
}
