//! Busy ticks, in functions that a profiler can single out by name.

use bench_driver::table::Table;
use bench_driver::tape::{Fleet, Playback, STAGGER, Tape};
use bench_driver::{Load, WARM_UP};
use lockstep_room::Lane;

/// Enough that a simulated cache of 256 KiB has lost each room by its next turn.
const FLEET_ROOMS: usize = 100;

pub fn run(ticks: usize, players: u16, lane: Lane) {
    let tape = Tape::record(players, lane, WARM_UP, STAGGER + ticks);
    tape.warm_room().checked(ticks, |room| room_ticks(room, ticks));
    let mut table = Table::warm(players, lane, Load::Busy);
    table.checked(ticks, |table| match_ticks(table, ticks));
    let ticks = ticks / FLEET_ROOMS;
    Fleet::new(&tape, FLEET_ROOMS).checked(ticks, |fleet| fleet_ticks(fleet, ticks));
}

#[inline(never)]
fn room_ticks(room: &mut Playback<'_>, ticks: usize) {
    room.run(ticks);
}

#[inline(never)]
fn match_ticks(table: &mut Table, ticks: usize) {
    table.run(ticks);
}

#[inline(never)]
fn fleet_ticks(fleet: &mut Fleet<'_>, ticks: usize) {
    (0..ticks).for_each(|_| fleet.tick());
}
