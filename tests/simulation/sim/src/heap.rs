//! Holds the room's heap to the limits that its config states.

use std::rc::Rc;

use lockstep_room::Room;

use crate::witness::Witness;
use crate::{Checked, Sim, ensure};

/// For the room's parts, its world and its replay's buffers.
const BASE: usize = 320 << 10;
/// For a player's waiting commands, its share of the frames, and what is queued for it.
const PER_PLAYER: usize = 96 << 10;
const PER_SPECTATOR: usize = 4 << 10;

/// Weighs the room by dropping it, which is the end of the match.
pub fn check(sim: &mut Sim) -> Checked {
    let spare = Room::new(sim.plan.config(0), Witness::new(Rc::default(), 0, false));
    let room = std::mem::replace(sim.game.room_mut(), spare.map_err(|error| error.to_string())?);
    let heap = -allocation_counter::measure(|| drop(room)).bytes_current;
    // Beside downloads: the room's own world, keyframes, and an upload from each player.
    let worlds = 4 + sim.actors.iter().filter(|actor| !actor.spectator).count();
    let clients: usize = sim
        .actors
        .iter()
        .map(|actor| if actor.spectator { PER_SPECTATOR } else { PER_PLAYER })
        .sum();
    let limit = BASE + clients + sim.plan.transfer_bytes + worlds * sim.plan.ballast;
    ensure!((1..limit as i64).contains(&heap), "the room holds {heap} bytes, and may hold {limit}");
    Ok(())
}
