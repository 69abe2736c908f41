//! A checkpoint of format 2, which every later release must still open.
//!
//! Nothing rewrites `v2/`, and a new format version leaves its check as it is.

use lockstep_room::{ClientStatus, Reason, Room, RoomConfig, Seat, Tick};

use crate::rig::Rig;
use crate::script::{self, client, say, ticket};
use crate::world::World;
use crate::{Outcome, checksum_of, expect};

const CHECKPOINT: &[u8] = include_bytes!("../v2/checkpoint.bin");

/// Ticks, and the world's checksums there.
const AT_CHECKPOINT: (Tick, u64) = (6, 0x448e_1950_5507_bdaf);
const PLAYED_ON: (Tick, u64) = (11, 0x80e5_5f02_bd31_c942);

/// The tickets of seats 0 to 3.
const PLAYERS: [u8; 4] = [0xa1, 0xb2, 0xc3, 0xd4];
/// Those that take over seats 1 and 2.
const SUBSTITUTES: [u8; 2] = [0xe5, 0xf6];

fn config() -> Outcome<RoomConfig> {
    let config = script::config(4).tickets(PLAYERS.map(ticket)).late_join(true);
    Ok(config.diagnose(true).max_repairs(1).build()?)
}

/// Writes a checkpoint with each kind of note.
fn write_checkpoint() -> Outcome<Vec<u8>> {
    let mut rig = Rig::speaking(2, Room::new(config()?, World::default())?);
    PLAYERS.into_iter().try_for_each(|number| rig.add(client(number), false).map(drop))?;
    rig.until_sent("Next")?;
    rig.peers[3].faults.step.set(true);
    rig.until_sent("Loaded")?;
    rig.run(4)?;

    // Seat 3 diverges again, and the pause comes before its wrong checksum does.
    rig.peers[3].faults.step.set(true);
    rig.until("a second desync", |rig| !rig.peers[3].faults.step.get())?;
    rig.room.pause();
    rig.peers[2].client.submit(&say("parting words"))?;
    rig.peers[2].client.leave();
    rig.until_sent("Farewell")?;
    rig.room.kick(Seat(1), "replaced")?;
    SUBSTITUTES.into_iter().try_for_each(|number| rig.room.invite(ticket(number)).map(drop))?;
    Ok(rig.room.checkpoint()?)
}

/// Plays on from the golden file, and from the one that today's room writes in the same match.
pub fn checkpoint() -> Outcome {
    let written = write_checkpoint()?;
    expect("the worlds", play_on(CHECKPOINT)?, [AT_CHECKPOINT, PLAYED_ON])?;
    expect("the preamble", written.get(..14), CHECKPOINT.get(..14))?;
    play_on(&written).map(drop)
}

/// Seat 3 is removed, and seats 1 and 2 change hands, after the last command of 2's. Returns the world
/// at the checkpoint, and five ticks later.
fn play_on(checkpoint: &[u8]) -> Outcome<[(Tick, u64); 2]> {
    let mut rig = Rig::speaking(2, Room::restore(config()?, World::default(), checkpoint, 8)?);
    let restored = checksum_of(&rig.room)?;
    let condemned = rig.add(client(PLAYERS[3]), false)?;
    SUBSTITUTES.into_iter().try_for_each(|number| rig.add(client(number), false).map(drop))?;
    rig.run(10)?;
    let removed = ClientStatus::Closed(Reason::Desynced);
    expect("the condemned player", rig.peers[condemned].client.status(), removed)?;
    rig.room.resume();
    rig.until("five more ticks", |rig| rig.room.tick() == restored.0 + 5)?;
    let world = rig.room.world().ok_or("no world")?;
    expect("the last words", &world.state.last_words[..], "parting words")?;
    Ok([restored, checksum_of(&rig.room)?])
}
