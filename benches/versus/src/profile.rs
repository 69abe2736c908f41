//! Busy ticks of an 8-player match, in functions that a profiler can single out by name.

use bench_driver::table::Table;
use bench_driver::tape::{Playback, Tape};
use bench_driver::{Load, WARM_UP};
use lockstep_room::Lane;

const PLAYERS: u16 = 8;

pub fn run(ticks: usize) {
    let tape = Tape::record(PLAYERS, Lane::Reliable, WARM_UP, ticks);
    tape.warm_room().checked(ticks, |room| room_ticks(room, ticks));
    let mut table = Table::warm(PLAYERS, Lane::Reliable, Load::Busy);
    table.checked(ticks, |table| match_ticks(table, ticks));
}

#[inline(never)]
fn room_ticks(room: &mut Playback<'_>, ticks: usize) {
    room.run(ticks);
}

#[inline(never)]
fn match_ticks(table: &mut Table, ticks: usize) {
    table.run(ticks);
}
