//! Verifies a recording, and shows its world.

use std::fs::File;
use std::path::Path;

use lockstep_room::Tick;
use lockstep_room::replay::{Ending, IoSource, Player, Reader};
use skirmish::game::{BUILD_ID, World};

use crate::{Result, report};

pub fn run(file: &Path, seek: Option<Tick>) -> Result<()> {
    let mut reader = Reader::new(IoSource::new(File::open(file)?));
    let header = reader.header()?;
    let mut player = Player::new(reader, BUILD_ID, World::default())?;
    println!("match {:016x}, {} seats", header.match_id, header.setup.seats);

    if let Some(tick) = seek {
        player.seek(tick)?;
        report::standings(tick, player.world())?;
        // A seek verifies nothing before its keyframe.
        player.seek(header.first_tick)?;
    }
    let ending = player.play_to_end()?;
    report::standings(player.tick(), player.world())?;
    let end = if ending == Ending::HandedOver { "a handover" } else { "the end of the match" };
    println!("\nthe replay is whole up to {end}, and its checksums hold");
    Ok(())
}
