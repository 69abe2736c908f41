//! Plays scripted matches, and compares all their bytes with the golden files.
//!
//! It does no IO, so [`check`] runs on any target.

mod commands;
mod compressed;
mod details;
mod kinds;
mod lobby_files;
mod lobby_script;
pub mod rig;
mod saved;
pub mod script;
mod v1;
mod v2;
pub mod world;

use std::fmt::{Debug, Write};

use lockstep_room::replay::{Ending, Player, Reader};
use lockstep_room::{Room, Tick, codec};

use details::Detail;
use kinds::Kind;
use rig::Wire;
use world::World;

pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// A golden file, and what this build makes of it.
pub struct File {
    pub name: &'static str,
    pub golden: &'static [u8],
    pub made: Vec<u8>,
}

macro_rules! golden {
    ($name:literal, $made:expr) => {
        File { name: $name, golden: include_bytes!(concat!("../", $name)), made: $made.into() }
    };
}

/// Runs every check, and describes the first that fails.
pub fn check() -> Result<(), String> {
    let all = || {
        files()?.iter().try_for_each(File::compare)?;
        commands::check()?;
        version_1_replay()?;
        version_1_checkpoint()?;
        version_2_checkpoint()?;
        checkpoint_of_a_lobby()?;
        checkpoint_of_a_pause()?;
        replay_with_profiles()?;
        compressed_files()?;
        version_1_saved_game()
    };
    all().map_err(|error| error.to_string())
}

pub use compressed::check as compressed_files;
pub use lobby_files::{checkpoint_of_a_lobby, checkpoint_of_a_pause, replay_with_profiles};
pub use saved::{check as version_1_saved_game, write as todays_saved_game};
pub use v1::{checkpoint as version_1_checkpoint, replay as version_1_replay};
pub use v2::checkpoint as version_2_checkpoint;

/// Plays the scripts. It fails unless every kind of message and field is sent, and the files open whole.
pub fn files() -> Outcome<Vec<File>> {
    let played = script::with_a_world(1)?;
    let wires_1 = [played.wire, script::relayed(1)?, script::changing_delay(1)?];
    let wires_2 = [
        script::with_a_world(2)?.wire,
        script::relayed(2)?,
        script::changing_delay(2)?,
        script::caught_up()?,
        script::too_slow()?,
        lobby_script::from_lobby_to_result()?,
        lobby_script::continued()?,
    ];

    let large = [script::large_world()?];
    check_coverage(1, wires_1.iter())?;
    check_coverage(2, wires_2.iter().chain(&large))?;

    let checksums = play(&played.replay)?;
    let (tick, restored) = checksum_of(&restore(&played.checkpoint)?)?;
    let replayed = [checksums.get(tick as usize), checksums.last()].map(|sum| sum.copied());
    if replayed != played.checksums.map(Some) || restored != played.checksums[0] {
        return Err("the replay or the checkpoint gives another world than the room had".into());
    }
    let mut files = vec![
        golden!("wire.txt", transcript(&wires_1)),
        golden!("wire2.txt", transcript(&wires_2)),
        golden!("checksums.txt", list(&checksums)?),
        golden!("replay.bin", played.replay),
        golden!("checkpoint.bin", played.checkpoint),
    ];
    // lz4_flex finds other matches with 32-bit words, so there this script is only played through.
    if cfg!(target_pointer_width = "64") {
        files.push(golden!("wire2-compressed.txt", transcript(&large)));
    }
    Ok(files)
}

fn check_coverage<'a>(protocol: u32, wires: impl Iterator<Item = &'a Wire> + Clone) -> Outcome {
    let is_unsent = |kind: &Kind| wires.clone().all(|wire| !wire.kinds.contains(kind));
    if let Some(kind) = Kind::all(protocol).find(is_unsent) {
        return Err(format!("no script of protocol {protocol} sends {kind:?}").into());
    }
    let is_unseen = |detail: &Detail| wires.clone().all(|wire| !wire.details.contains(detail));
    if let Some(detail) = details::all().find(is_unseen).filter(|_| protocol == 2) {
        return Err(format!("no script sends {detail:?}").into());
    }
    Ok(())
}

fn transcript(wires: &[Wire]) -> String {
    let mut text = String::from("# ms, client, -> to the room or <- from it, lane, kind, bytes\n");
    text.extend(wires.iter().map(|wire| wire.text.as_str()));
    text
}

impl File {
    pub fn compare(&self) -> Outcome {
        let (name, golden, made) = (self.name, self.golden, &self.made[..]);
        if golden == made {
            return Ok(());
        }
        let at = golden.iter().zip(made).take_while(|(golden, made)| golden == made).count();
        if !name.ends_with(".txt") {
            return Err(format!("{name} differs from byte {at} on").into());
        }
        let index = golden[..at].iter().filter(|&&byte| byte == b'\n').count();
        let line = |text| String::from_utf8_lossy(text).lines().nth(index).map(str::to_owned);
        let [golden, made] = [golden, made].map(|text| line(text).unwrap_or_default());
        Err(format!("{name} differs at line {}\ngolden: {golden}\n  made: {made}", index + 1)
            .into())
    }
}

/// The world's checksum at each tick of a replay, which must be whole and verify to its last tick.
fn play(replay: &[u8]) -> Outcome<Vec<u64>> {
    let mut player = Player::new(Reader::new(replay), script::BUILD, World::default())?;
    let mut checksums = vec![player.world().digest()?];
    while player.step()?.is_some() {
        checksums.push(player.world().digest()?);
    }
    match (player.play_to_end()?, player.verified_tick()) {
        (Ending::Ended, Some(tick)) if tick == player.tick() => Ok(checksums),
        other => Err(format!("the replay finishes with {other:?}").into()),
    }
}

fn restore(checkpoint: &[u8]) -> Outcome<Room<World>> {
    Ok(Room::restore(script::config(3).build()?, World::default(), checkpoint, 8)?)
}

fn checksum_of(room: &Room<World>) -> Outcome<(Tick, u64)> {
    Ok((room.tick(), room.world().ok_or("no world")?.digest()?))
}

fn expect<T: Debug + PartialEq>(what: &str, found: T, expected: T) -> Outcome {
    match found == expected {
        true => Ok(()),
        false => Err(format!("{what}: {found:x?}, not {expected:x?}").into()),
    }
}

fn list(checksums: &[u64]) -> Outcome<String> {
    let mut text = String::new();
    for (tick, checksum) in checksums.iter().enumerate() {
        writeln!(text, "tick {tick}: {checksum:016x}")?;
    }
    // The golden world is small, and XXH3 has other code for each of these lengths.
    for len in [0, 3, 8, 16, 128, 240, 1024, 5000] {
        let bytes: Vec<u8> = (0..len).map(|at: u32| (at % 251) as u8).collect();
        writeln!(text, "{len} bytes counting modulo 251: {:016x}", codec::checksum(&bytes))?;
    }
    Ok(text)
}
