//! Files of format version 1, which every later release must still open.
//!
//! Nothing rewrites `v1/`, and a new format version leaves these checks as they are.

use lockstep_room::replay::{Player, Reader};
use lockstep_room::{ClientStatus, Reason, Seat, SeatState, Tick};

use crate::rig::Rig;
use crate::script::{BUILD, client};
use crate::world::World;
use crate::{Outcome, checksum_of, expect, play, restore};

const REPLAY: &[u8] = include_bytes!("../v1/replay.bin");
const CHECKPOINT: &[u8] = include_bytes!("../v1/checkpoint.bin");

/// Ticks, and the world's checksums there.
const AT_CHECKPOINT: (Tick, u64) = (36, 0x8d63_c35f_e378_bafd);
const AT_END: (Tick, u64) = (38, 0x0fb6_86b6_20a0_ccab);

/// It plays through both its segments, and seeks by its keyframes.
pub fn replay() -> Outcome {
    let checksums = play(REPLAY)?;
    expect("the replay's end", (0..).zip(checksums).last(), Some(AT_END))?;
    let mut player = Player::new(Reader::new(REPLAY), BUILD, World::default())?;
    player.seek(AT_CHECKPOINT.0)?;
    expect("the world after a seek", player.world().digest()?, AT_CHECKPOINT.1)
}

/// Its world loads, its tickets hold, and its waiting commands run.
pub fn checkpoint() -> Outcome {
    let mut rig = Rig::new(restore(CHECKPOINT)?);
    expect("the restored world", checksum_of(&rig.room)?, AT_CHECKPOINT)?;
    let (b, kicked) = (rig.add(client(0xb2), true)?, rig.add(client(0xc3), false)?);
    rig.run(30)?;
    let state = rig.room.player(Seat(1)).map(|player| player.state);
    expect("the returning player", state, Some(SeatState::Connected))?;
    let barred = ClientStatus::Closed(Reason::Kicked("absent".into()));
    expect("the kicked player", rig.peers[kicked].client.status(), barred)?;
    expect("the commands run", rig.room.stats().commands, 2)?;
    expect("the last words", &rig.peers[b].client.world().state.last_words[..], "carried over")?;
    expect("the desyncs", rig.room.stats().desyncs, 0)
}
