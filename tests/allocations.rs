//! A steady tick allocates nothing, and a room's heap stays as it is.

use bench_driver::table::{Table, config};
use bench_driver::{Load, TICKS_PER_MINUTE};
use lockstep_room::Lane;

const LANES: [Lane; 2] = [Lane::Reliable, Lane::Datagram];

#[test]
fn steady_ticks_allocate_nothing_in_the_room_or_its_clients() {
    for lane in LANES {
        for (players, load) in [(2, Load::Busy), (8, Load::Busy), (8, Load::Idle)] {
            let mut table = Table::warm(players, lane, load);
            // Long enough for all that a room does only now and then.
            let count = bench_heap::allocations(&mut table, 2 * TICKS_PER_MINUTE);
            assert_eq!(count, 0, "{players} players, {load:?}, {lane:?}");
        }
    }
}

#[test]
fn the_counter_sees_the_history_grow_in_a_new_match() {
    let mut table: Table = Table::new(config(8), Lane::Reliable, Load::Busy);
    table.run(60);
    assert_ne!(bench_heap::allocations(&mut table, TICKS_PER_MINUTE), 0);
}

#[test]
fn a_busy_room_holds_no_more_after_an_hour_than_after_ten_minutes() {
    for lane in LANES {
        let (early, late) =
            (bench_heap::room_bytes(8, lane, 10), bench_heap::room_bytes(8, lane, 60));
        assert!(early > 200 * 8 * 8, "{early} bytes can't hold the history's commands");
        assert!(late <= early, "{lane:?}: {early} bytes grew to {late}");
    }
}
