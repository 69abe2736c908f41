//! A saved game of version 1, which every later release must still continue.
//!
//! Nothing rewrites `v1/`, and a new format version leaves this check as it is.

use lockstep_room::{Event, Room, RoomConfig, SavedGame, SeatState, Simulation, Tick};

use crate::lobby_files::{PROFILES, running};
use crate::rig::Rig;
use crate::script::{BUILD, client, say};
use crate::world::World;
use crate::{Outcome, expect};

pub const FILE: &[u8] = include_bytes!("../v1/saved.bin");

/// Ticks, and the world's checksums there.
const AT_SAVE: (Tick, u64) = (7, 0xacd0_cb9d_ba20_77a7);
const PLAYED_ON: (Tick, u64) = (10, 0x9ce7_01f2_b459_63bf);

/// Saves a match with profiles, once the player of seat 2 has left.
pub fn write() -> Outcome<Vec<u8>> {
    let mut rig = running()?;
    let leaver = &mut rig.peers.last_mut().ok_or("no peers")?.client;
    leaver.submit(&say("until tomorrow"))?;
    leaver.leave();
    rig.run(10)?;
    rig.room.save_game()?;
    rig.poll_room()?;
    let saved = rig.events.iter().find_map(|event| match event {
        Event::GameSaved(saved) => Some(saved.to_bytes()),
        _ => None,
    });
    Ok(saved.ok_or("the game was not saved")?)
}

/// Continues the golden file, and the one that today's room writes in the same match, in each kind of
/// room.
pub fn check() -> Outcome {
    let frozen = SavedGame::read(FILE)?;
    let mut world = World::default();
    world.load(frozen.state())?;
    expect("the saved world", (frozen.tick(), world.digest()?), AT_SAVE)?;
    expect("the world that plays on", continue_in_both(frozen)?, PLAYED_ON)?;
    continue_in_both(SavedGame::read(&write()?)?).map(drop)
}

fn continue_in_both(saved: SavedGame) -> Outcome<(Tick, u64)> {
    use SeatState::{Connected, Left};
    expect("the seats", saved.seats(), &[Connected, Connected, Left])?;
    expect(
        "the build and the map",
        (saved.build_id(), &saved.setup().data[..]),
        (BUILD, b"isles"),
    )?;
    expect("the profiles", &saved.setup().profiles, &PROFILES.map(Vec::from).into())?;
    let config = RoomConfig::builder(2).build_id(BUILD).saved_game(saved).build()?;
    let with_a_world = play_on(Room::new(config.clone(), World::default())?)?;
    expect("the relay room's world", play_on(Room::relay(config))?, with_a_world)?;
    Ok(with_a_world)
}

/// The match starts with two new tickets, since nobody waits for a seat that has left. Returns a
/// player's world three ticks later.
fn play_on(room: Room<impl Simulation>) -> Outcome<(Tick, u64)> {
    let (tick, mut rig) = (room.tick() + 3, Rig::speaking(2, room));
    [0xe5, 0xf6].into_iter().try_for_each(|number| rig.add(client(number), false).map(drop))?;
    rig.until("three more ticks", |rig| rig.peers[0].client.tick() == tick)?;
    let world = rig.peers[0].client.world();
    expect("the last words", &world.state.last_words[..], "until tomorrow")?;
    expect("the desyncs", rig.room.stats().desyncs, 0)?;
    Ok((tick, world.digest()?))
}
