//! A steady tick allocates nothing, and a room's heap and its traffic stay small.

use bench_driver::table::{Table, config};
use bench_driver::{Load, TICKS_PER_MINUTE};
use lockstep_room::{Frame, Lane, Room, RoomConfig, Simulation, StateError, codec};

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

#[test]
fn a_busy_player_of_eight_takes_85_bytes_down_and_25_up_at_most() {
    for lane in LANES {
        let mut table = Table::warm(8, lane, Load::Busy);
        // Later ticks have longer numbers.
        table.run(10 * TICKS_PER_MINUTE);
        table.checked(300, |table| table.run(300));
        let (traffic, messages) = (table.traffic, 300 * 8);
        assert!(traffic.down <= 85 * messages && traffic.up <= 25 * messages, "{traffic:?}");
    }
}

#[test]
fn a_checkpoint_takes_little_more_heap_than_the_world() {
    const SIZE: usize = 4 << 20;
    /// It is saved a byte at a time, into a buffer that would double.
    #[derive(serde::Serialize)]
    struct World(Vec<u8>, #[serde(skip)] bool);
    impl Simulation for World {
        type Command = u8;
        fn step(&mut self, _: &Frame<'_, u8>) {}
        fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
            codec::encode(self, out)
        }
        fn load(&mut self, _: &[u8]) -> Result<(), StateError> {
            Ok(())
        }
        fn quick_checksum(&self) -> Option<u64> {
            self.1.then_some(0)
        }
    }
    for (is_quick, compress) in [(false, false), (true, false), (false, true)] {
        let ground = (0..SIZE).map(|it| codec::checksum(&it.to_le_bytes()) as u8).collect();
        let config = RoomConfig::builder(1).compress_files(compress).build().unwrap();
        let mut room = Room::new(config, World(ground, is_quick)).unwrap();
        room.start();
        let peak = allocation_counter::measure(|| drop(room.checkpoint())).bytes_max as usize;
        assert!((SIZE..SIZE * 6 / 5).contains(&peak), "{peak}: {is_quick}, {compress}");
    }
}
