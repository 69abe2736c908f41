//! Work on whole worlds: checksums, snapshots and replays.

use std::cell::LazyCell;
use std::hint::black_box;

use bench_driver::table::{Table, config};
use bench_driver::world::{Command, Tally};
use bench_driver::{Load, TICKS_PER_MINUTE};
use criterion::{BatchSize, Criterion, Throughput};
use lockstep_room::replay::{Ending, Player, Reader};
use lockstep_room::{Frame, Lane, RoomConfig, Seat, Simulation, StateError, codec};
use serde::{Deserialize, Serialize};

use crate::size;

const UNITS: u32 = 1000;
const RESYNCING: u16 = 10;

#[derive(Serialize, Deserialize)]
struct Unit {
    id: u32,
    owner: u8,
    position: [i32; 2],
    velocity: [i16; 2],
    health: u16,
    target: Option<u32>,
}

/// Large to save, and cheap to step.
#[derive(Serialize, Deserialize)]
struct Army {
    tally: Tally,
    units: Vec<Unit>,
}

impl Default for Army {
    fn default() -> Self {
        let unit = |id: u32| {
            let random = codec::checksum(&id.to_le_bytes());
            Unit {
                id,
                owner: (id % 8) as u8,
                position: [random as i32 >> 10, (random >> 32) as i32 >> 10],
                velocity: [random as i16 >> 6, (random >> 8) as i16 >> 6],
                health: (random % 500) as u16,
                target: random.is_multiple_of(3).then_some(UNITS - 1 - id),
            }
        };
        Self { tally: Tally::default(), units: (0..UNITS).map(unit).collect() }
    }
}

impl Simulation for Army {
    type Command = Command;

    fn step(&mut self, frame: &Frame<'_, Command>) {
        self.tally.step(frame);
    }

    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        codec::encode(self, out)
    }

    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        codec::decode_into(self, bytes)
    }
}

pub fn benches(criterion: &mut Criterion) {
    world(criterion);
    snapshots(criterion);
    replay(criterion);
}

fn world(criterion: &mut Criterion) {
    let (mut army, mut bytes) = (Army::default(), Vec::new());
    army.save(&mut bytes).unwrap();
    let mut scratch = bytes.clone();
    let mut group = criterion.benchmark_group("world_of_1000_units");
    group.throughput(Throughput::Bytes(bytes.len() as u64));
    group.bench_function("save", |bencher| {
        bencher.iter(|| {
            scratch.clear();
            black_box(&army).save(black_box(&mut scratch)).unwrap();
        });
    });
    group.bench_function("checksum", |bencher| {
        bencher.iter(|| {
            scratch.clear();
            black_box(&army).checksum(&mut scratch).unwrap()
        });
    });
    group.bench_function("load", |bencher| bencher.iter(|| army.load(black_box(&bytes)).unwrap()));
}

fn snapshots(criterion: &mut Criterion) {
    let table = |config| {
        let mut table = Table::<Army>::new(config, Lane::Reliable, Load::Busy);
        table.run(10);
        table
    };
    let mut group = criterion.benchmark_group("snapshot");
    for players in [1, RESYNCING] {
        // From the host's order until all have loaded, with the clients' work. Checksums of every
        // tick would drown that out.
        let config = RoomConfig::builder(1).seats(RESYNCING).checksum_interval(30);
        let config = config.build().unwrap();
        group.bench_function(format!("resync/{players}"), |bencher| {
            // A new match each time, since a room spaces out one player's snapshots.
            let resync = |table: &mut _| resync(table, players);
            bencher.iter_batched_ref(|| table(config.clone()), resync, BatchSize::PerIteration);
        });
    }
    let mut room = table(config(8)).room;
    group.bench_function("checkpoint", |bencher| bencher.iter(|| room.checkpoint().unwrap()));
}

fn resync(table: &mut Table<Army>, players: u16) {
    let before = table.room.stats();
    (0..players).for_each(|seat| table.room.repair(Seat(seat)).unwrap());
    let all_loaded = (0..100).any(|_| {
        table.run(1);
        table.room.stats().snapshot_resyncs == before.snapshot_resyncs + u64::from(players)
    });
    assert!(all_loaded, "{:?}", table.room.stats());
    let taken = table.room.stats().snapshots_taken - before.snapshots_taken;
    assert_eq!(taken, 1, "{players} players share one snapshot");
}

fn replay(criterion: &mut Criterion) {
    let ticks = size(10, 1) * TICKS_PER_MINUTE;
    let record = || {
        let config = RoomConfig::builder(1).seats(8).record(true).build().unwrap();
        let mut table: Table = Table::new(config, Lane::Reliable, Load::Busy);
        table.run(ticks);
        table.finish()
    };
    let file = LazyCell::new(record);
    let open = || Player::new(Reader::new(file.as_slice()), "", Tally::default()).unwrap();
    let mut group = criterion.benchmark_group("replay");
    group.bench_function("seek", |bencher| {
        // Back and forth, to halfway between two keyframes.
        let mut targets = [ticks as u64 - 450, 450].into_iter().cycle();
        let mut player = open();
        bencher.iter(|| player.seek(targets.next().unwrap()).unwrap());
    });
    group.throughput(Throughput::Elements(ticks as u64));
    group.bench_function("record_with_clients", |bencher| bencher.iter(record));
    group.bench_function("verify", |bencher| {
        LazyCell::force(&file);
        bencher.iter(|| assert_eq!(open().play_to_end().unwrap(), Ending::Ended));
    });
}
