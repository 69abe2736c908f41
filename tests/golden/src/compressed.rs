//! A compressed replay, checkpoint and saved game, which every later release must still open.
//!
//! Nothing rewrites them.

use lockstep_room::{Room, SavedGame, Simulation};

use crate::rig::Rig;
use crate::script::{self, client, finish, say};
use crate::world::World;
use crate::{Outcome, checksum_of, expect, play};

const FILES: [&[u8]; 3] = [
    include_bytes!("../v2/compressed-replay.bin"),
    include_bytes!("../v2/compressed-checkpoint.bin"),
    include_bytes!("../v1/compressed-saved.bin"),
];

/// The world's checksum when the checkpoint and the game were saved.
const CHECKSUM: u64 = 0x787c_7791_a994_abec;

fn write() -> Outcome<[Vec<u8>; 3]> {
    let config = script::config(1).record(true).compress_files(true);
    let config = config.keyframe_interval(std::time::Duration::from_secs(1)).build()?;
    let mut rig = Rig::speaking(2, Room::new(config, World::default())?);
    rig.add(client(0xa1), false)?;
    rig.peers[0].client.submit(&say(&"and again ".repeat(50)))?;
    rig.until("a keyframe with those words", |rig| rig.room.tick() == 6)?;
    rig.room.pause();
    rig.run(3)?;
    let (checkpoint, saved) = (rig.room.checkpoint()?, rig.peers[0].client.save_game()?);
    finish(&mut rig)?;
    Ok([rig.replay, checkpoint, saved.to_compressed_bytes()])
}

/// Opens the golden files, and those that today's room writes in the same match.
pub fn check() -> Outcome {
    let written = write()?;
    for [replay, checkpoint, saved] in [FILES, written.each_ref().map(|it| &it[..])] {
        let room = Room::restore(script::config(1).build()?, World::default(), checkpoint, 8)?;
        let mut world = World::default();
        world.load(SavedGame::read(saved)?.state())?;
        let found =
            [play(replay)?.get(6).copied(), Some(checksum_of(&room)?.1), Some(world.digest()?)];
        expect("the worlds", found, [Some(CHECKSUM); 3])?;
        expect("whether the saved game is compressed", saved.len() < 500, true)?;
    }
    Ok(())
}
