//! Counts allocations. Using this replaces the program's allocator, so it is apart from the driver.

use bench_driver::table::Table;
use bench_driver::{Load, TICKS_PER_MINUTE};
use lockstep_room::Lane;

/// How often the room and its clients allocate in the next `ticks` ticks.
pub fn allocations(table: &mut Table, ticks: usize) -> u64 {
    table.checked(ticks, |table| allocation_counter::measure(|| table.run(ticks)).count_total)
}

/// The bytes that a boxed, busy room holds after so many minutes: all that dropping it frees.
pub fn room_bytes(players: u16, lane: Lane, minutes: usize) -> u64 {
    let mut table = Table::warm(players, lane, Load::Busy);
    let ticks = minutes * TICKS_PER_MINUTE - table.room.tick() as usize;
    table.checked(ticks, |table| table.run(ticks));
    let room = std::hint::black_box(Box::new(table.room));
    allocation_counter::measure(|| drop(room)).bytes_current.unsigned_abs()
}
