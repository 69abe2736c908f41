//! Takes the measurements. Every one checks, outside its timing, that the work was really done.

use std::time::Instant;

use bench_driver::table::Table;
use bench_driver::tape::{Fleet, STAGGER, Tape};
use bench_driver::{Load, TICKS_PER_MINUTE, WARM_UP};
use lockstep_room::Lane;
use serde::Serialize;

use crate::mesh::Mesh;

/// Each time is the median of all batches. The contestants take turns, so that a slow spell of the
/// machine falls on all of them.
const TURNS: usize = 101;
const BATCHES_PER_TURN: usize = 6;
/// Long enough to hold a room's periodic work, and short enough to be seldom interrupted.
const BATCH_TICKS: usize = 100;
const TURN_TICKS: usize = BATCHES_PER_TURN * BATCH_TICKS;
const FLEET_ROOMS: usize = 20_000;
const FLEET_TICKS: usize = 61;

/// Times and allocations are per tick, and bytes per player per tick.
#[derive(Serialize)]
pub struct Comparison {
    pub players: u16,
    /// The room and all its clients.
    pub ours_ns: f64,
    /// All peers.
    pub ggrs_ns: f64,
    pub room_ns: f64,
    pub allocs_per_tick: f64,
    pub bytes_down: f64,
    pub bytes_up: f64,
    /// After ten minutes.
    pub room_heap_bytes: u64,
    pub room_heap_bytes_10h: u64,
    pub idle_bytes_down: f64,
    pub idle_bytes_up: f64,
    pub datagram_ns: f64,
    pub datagram_room_ns: f64,
    pub datagram_allocs_per_tick: f64,
    pub datagram_bytes_down: f64,
    pub datagram_bytes_up: f64,
    pub datagram_room_heap_bytes: u64,
    pub datagram_idle_bytes_down: f64,
    pub datagram_idle_bytes_up: f64,
    pub ggrs_allocs_per_tick: f64,
    /// Each way.
    pub ggrs_bytes: f64,
}

#[derive(Serialize)]
pub struct ManyRooms {
    pub rooms: usize,
    #[serde(flatten)]
    pub reliable: FleetTimes,
    pub datagram: FleetTimes,
}

#[derive(Serialize)]
pub struct FleetTimes {
    /// With `Room::prefetch`. A whole tick is too long to escape interruption on a busy machine. So it is timed in slices,
    /// and this is the sum of each slice's median.
    pub tick_ms: f64,
    /// The median of whole ticks. On a quiet machine the two agree.
    pub wall_tick_ms: f64,
    /// As `tick_ms`, for a host that does not prefetch.
    pub plain_tick_ms: f64,
}

pub fn compare(players: u16) -> Comparison {
    let mut reliable = Contestant::new(players, Lane::Reliable);
    let mut datagram = Contestant::new(players, Lane::Datagram);
    let mut mesh = Mesh::warm(players);
    // A mesh's work grows with the square of its size. This keeps its batches about as short as ours.
    let frames = 4 * BATCH_TICKS / usize::from(players).pow(2);
    let mut ggrs_times = Vec::new();
    for _ in 0..TURNS {
        reliable.take_turn();
        datagram.take_turn();
        mesh.checked(BATCHES_PER_TURN * frames, |mesh| {
            time_batches(&mut ggrs_times, frames, |frames| mesh.run(frames));
        });
    }
    let ggrs_allocations = mesh.checked(TURN_TICKS, |mesh| {
        allocation_counter::measure(|| mesh.run(TURN_TICKS)).count_total
    });
    let counts = |lane, load| Counts::take(players, lane, load);
    let [busy, idle] = [Load::Busy, Load::Idle].map(|load| counts(Lane::Reliable, load));
    let [busy_datagram, idle_datagram] =
        [Load::Busy, Load::Idle].map(|load| counts(Lane::Datagram, load));
    Comparison {
        players,
        ours_ns: median(&mut reliable.match_times),
        ggrs_ns: median(&mut ggrs_times),
        room_ns: median(&mut reliable.room_times),
        allocs_per_tick: busy.allocations,
        bytes_down: busy.down,
        bytes_up: busy.up,
        room_heap_bytes: bench_heap::room_bytes(players, Lane::Reliable, 10),
        room_heap_bytes_10h: bench_heap::room_bytes(players, Lane::Reliable, 10 * 60),
        idle_bytes_down: idle.down,
        idle_bytes_up: idle.up,
        datagram_ns: median(&mut datagram.match_times),
        datagram_room_ns: median(&mut datagram.room_times),
        datagram_allocs_per_tick: busy_datagram.allocations,
        datagram_bytes_down: busy_datagram.down,
        datagram_bytes_up: busy_datagram.up,
        datagram_room_heap_bytes: bench_heap::room_bytes(players, Lane::Datagram, 10),
        datagram_idle_bytes_down: idle_datagram.down,
        datagram_idle_bytes_up: idle_datagram.up,
        ggrs_allocs_per_tick: ggrs_allocations as f64 / TURN_TICKS as f64,
        ggrs_bytes: per_player_tick(mesh.bytes_sent(), players),
    }
}

pub fn many_rooms() -> ManyRooms {
    let [reliable, datagram] = [Lane::Reliable, Lane::Datagram].map(time_fleet);
    ManyRooms { rooms: FLEET_ROOMS, reliable, datagram }
}

/// Every tick goes through all the rooms in order, so none finds its memory still in the cache. Ticks
/// with and without `Room::prefetch` take turns.
fn time_fleet(lane: Lane) -> FleetTimes {
    let tape = Tape::record(8, lane, WARM_UP, STAGGER + 2 * FLEET_TICKS);
    let (mut plain, mut prefetched) = (FleetClock::new(), FleetClock::new());
    Fleet::new(&tape, FLEET_ROOMS).checked(2 * FLEET_TICKS, |fleet| {
        for _ in 0..FLEET_TICKS {
            plain.time_tick(fleet, false);
            prefetched.time_tick(fleet, true);
        }
    });
    FleetTimes {
        tick_ms: prefetched.tick_ms(),
        wall_tick_ms: median(&mut prefetched.wall_times),
        plain_tick_ms: plain.tick_ms(),
    }
}

/// Times in milliseconds.
struct FleetClock {
    slice_times: Vec<Vec<f64>>,
    wall_times: Vec<f64>,
}

impl FleetClock {
    fn new() -> Self {
        Self {
            slice_times: vec![Vec::new(); FLEET_ROOMS.div_ceil(STAGGER)],
            wall_times: Vec::new(),
        }
    }

    fn time_tick(&mut self, fleet: &mut Fleet<'_>, prefetches: bool) {
        let start = Instant::now();
        for (rooms, times) in fleet.rooms.chunks_mut(STAGGER).zip(&mut self.slice_times) {
            let tick = || {
                for index in 0..rooms.len() {
                    rooms
                        .get(index + 1)
                        .filter(|_| prefetches)
                        .inspect(|next| next.room.prefetch());
                    rooms[index].run(1);
                }
            };
            times.push(nanos(tick) / 1e6);
        }
        self.wall_times.push(start.elapsed().as_secs_f64() * 1e3);
    }

    fn tick_ms(&mut self) -> f64 {
        self.slice_times.iter_mut().map(|times| median(times)).sum()
    }
}

/// This crate on one lane.
struct Contestant {
    table: Table,
    tape: Tape,
    match_times: Vec<f64>,
    room_times: Vec<f64>,
}

impl Contestant {
    fn new(players: u16, lane: Lane) -> Self {
        Self {
            table: Table::warm(players, lane, Load::Busy),
            tape: Tape::record(players, lane, WARM_UP, TURN_TICKS),
            match_times: Vec::new(),
            room_times: Vec::new(),
        }
    }

    fn take_turn(&mut self) {
        self.table.checked(TURN_TICKS, |table| {
            time_batches(&mut self.match_times, BATCH_TICKS, |ticks| table.run(ticks));
        });
        self.tape.warm_room().checked(TURN_TICKS, |room| {
            time_batches(&mut self.room_times, BATCH_TICKS, |ticks| room.run(ticks));
        });
    }
}

/// The figures that are the same in every run.
struct Counts {
    allocations: f64,
    down: f64,
    up: f64,
}

impl Counts {
    fn take(players: u16, lane: Lane, load: Load) -> Self {
        let mut table = Table::warm(players, lane, load);
        // Later ticks have longer numbers, so these are taken well into the match.
        table.run(10 * TICKS_PER_MINUTE);
        let allocations = bench_heap::allocations(&mut table, TURN_TICKS);
        Self {
            allocations: allocations as f64 / TURN_TICKS as f64,
            down: per_player_tick(table.traffic.down, players),
            up: per_player_tick(table.traffic.up, players),
        }
    }
}

fn per_player_tick(bytes: usize, players: u16) -> f64 {
    bytes as f64 / (TURN_TICKS * usize::from(players)) as f64
}

/// Adds each batch's time per tick to `times`.
fn time_batches(times: &mut Vec<f64>, ticks: usize, mut run: impl FnMut(usize)) {
    times.extend((0..BATCHES_PER_TURN).map(|_| nanos(|| run(ticks)) / ticks as f64));
}

/// Times `work` with allocations uncounted, since counting them would slow only ggrs.
fn nanos(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    allocation_counter::opt_out(work);
    start.elapsed().as_nanos() as f64
}

fn median(values: &mut [f64]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
