//! Plays a replay back.

use std::fs::File;
use std::path::Path;

use lockstep_room::replay::{Ending, IoSource, Player, Reader, Source};
use serde_json::json;

use crate::report::Outcome;
use crate::script::Script;
use crate::world::{BUILD_ID, Journal, World};
use crate::{Result, about};

pub fn verify(path: &Path, script: Option<&Script>) -> Result<Outcome> {
    let file = File::open(path).map_err(about(path))?;
    Ok(play_back(IoSource::new(file), script))
}

pub fn play_back(source: impl Source, script: Option<&Script>) -> Outcome {
    let world = World::new(&Journal::default());
    let player = Player::new(Reader::new(source), BUILD_ID, world);
    // The replay of a saved game begins with some of the commands behind it.
    let script = script.zip(player.as_ref().ok()).map(|(script, it)| script.after(it.world()));
    let (ending, ticks, history) = match player {
        Ok(mut player) => (player.play_to_end(), player.tick(), player.world().history()),
        Err(error) => (Err(error), 0, Vec::new()),
    };
    let problems = match ending {
        Ok(Ending::Ended) => script.map_or(Vec::new(), |script| script.compare(&history)),
        Ok(_) => vec![format!("the replay stops at a handover, after tick {ticks}")],
        Err(error) => vec![error.to_string()],
    };
    let figures =
        json!({ "ticks": ticks, "executed": history.len(), "verified": problems.is_empty() });
    Outcome { figures, history, recordings: Vec::new(), problems }
}
