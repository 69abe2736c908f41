//! Holds the room's heap to the limits that its config states.

use std::rc::Rc;

use lockstep_room::Room;

use crate::witness::Witness;
use crate::{Checked, Sim, ensure};

/// For the room's parts, its world, and the frames of a match this short.
const BASE: usize = 256 << 10;
/// For a client's waiting commands and what is queued for it.
const PER_CLIENT: usize = 8 << 10;

/// Weighs the room by dropping it, which is the end of the match.
pub fn check(sim: &mut Sim) -> Checked {
    let spare = Room::new(sim.plan.config(0), Witness::new(Rc::default(), 0));
    let room = std::mem::replace(sim.game.room_mut(), spare.map_err(|error| error.to_string())?);
    let heap = -allocation_counter::measure(|| drop(room)).bytes_current;
    // Beside downloads: the room's own world, keyframes, and an upload from each player.
    let worlds = 4 + usize::from(sim.plan.players);
    let limit =
        BASE + PER_CLIENT * sim.actors.len() + sim.plan.transfer_bytes + worlds * sim.plan.ballast;
    ensure!((1..limit as i64).contains(&heap), "the room holds {heap} bytes, and may hold {limit}");
    Ok(())
}
