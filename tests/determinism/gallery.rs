//! Worlds with one planted bug each.

use std::cell::Cell;
use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use lockstep_room::testkit::{Determinism, Rng};
use lockstep_room::{Frame, SeatChange, Setup, Simulation, StateError, codec};
use proptest::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{Report, saved_by_serde};

const ENCODING: &str = "commands survive encoding";
const SAME_FRAMES: &str = "the same frames give the same checksums";
const FRESH: &str = "a loaded world carries on identically (into a fresh world)";
const USED: &str = "a loaded world carries on identically (into a used world)";
const CHECKSUM: &str = "the checksum covers the saved state";
const COPIED: &str = "a copied world carries on identically";

/// Each bug needs commands of at least this, so shrinking has a known end.
const BIG: u8 = 50;

fn big(frame: &Frame<'_, u8>) -> impl Iterator<Item = u8> {
    let commands = frame.commands().iter().map(|(_, command)| *command);
    commands.filter(|&command| command >= BIG)
}

fn report<S: Simulation<Command = u8> + Serialize + Default>() -> Report {
    Report::of_check(Determinism::new(S::default, 0..100u8))
}

/// Stores what `source` gives at each big command.
#[derive(Serialize)]
struct Tainted {
    value: u64,
    #[serde(skip)]
    started: Instant,
    #[serde(skip)]
    source: fn(Instant) -> u64,
}

impl Simulation for Tainted {
    type Command = u8;

    fn step(&mut self, frame: &Frame<'_, u8>) {
        big(frame).for_each(|_| self.value = (self.source)(self.started));
    }
    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        codec::encode(&self.value, out)
    }
    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        codec::decode_into(&mut self.value, bytes)
    }
}

fn tainted_by(source: fn(Instant) -> u64) -> Report {
    let world = || Tainted { value: 0, started: Instant::now(), source };
    Report::of_check(Determinism::new(world, 0..100u8))
}

fn wall_clock() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap()
}

#[test]
fn hash_map_order() {
    #[derive(Default, Serialize, Deserialize)]
    struct World {
        units: Vec<u8>,
        target: Option<usize>,
    }
    impl Simulation for World {
        type Command = u8;
        fn step(&mut self, frame: &Frame<'_, u8>) {
            self.units.extend(big(frame));
            let by_id: HashMap<_, _> = self.units.iter().enumerate().collect();
            self.target = by_id.into_keys().next();
        }
        saved_by_serde!();
    }
    report::<World>()
        .blames(SAME_FRAMES)
        .says("\n  target: ")
        .says("`HashMap`")
        .shrinks_to(&["gives 50", "gives 50"]);
}

#[test]
fn a_clock_read() {
    tainted_by(|_| wall_clock().as_nanos() as u64)
        .blames(SAME_FRAMES)
        .says("At tick 1,")
        .says("reading a clock")
        .shrinks_to(&["gives 50"]);
}

#[test]
fn a_clock_of_milliseconds() {
    tainted_by(|started| started.elapsed().as_millis() as u64)
        .blames(SAME_FRAMES)
        .says("\n  value: ");
}

#[test]
fn a_clock_of_seconds() {
    tainted_by(|_| wall_clock().as_secs()).blames(SAME_FRAMES);
}

#[test]
fn a_timer_of_seconds() {
    tainted_by(|started| started.elapsed().as_secs()).blames(SAME_FRAMES);
}

#[test]
fn an_unseeded_rng() {
    // A coin: half of all runs agree by chance.
    tainted_by(|_| RandomState::new().hash_one(0) % 2)
        .blames(SAME_FRAMES)
        .says("`Setup::seed`")
        .shrinks_to(&["gives 50"]);
}

#[test]
fn a_global_counter() {
    static NEXT_ID: AtomicU64 = AtomicU64::new(0);
    tainted_by(|_| NEXT_ID.fetch_add(1, Ordering::Relaxed))
        .blames(SAME_FRAMES)
        .says("At tick 1,")
        .says("(seed 0, seats 2):\n  tick 1: seat 0 gives 50\n\n");
}

#[test]
fn a_bug_that_only_a_seat_change_reaches() {
    #[derive(Default, Serialize, Deserialize)]
    struct World(u64);
    impl Simulation for World {
        type Command = u8;
        fn step(&mut self, frame: &Frame<'_, u8>) {
            if let [(_, SeatChange::Reconnected)] = frame.seat_changes() {
                self.0 = RandomState::new().hash_one(0);
            }
        }
        saved_by_serde!();
    }
    report::<World>().blames(SAME_FRAMES).says("Reconnected\n\n");
}

#[test]
fn a_bug_that_only_a_seats_second_player_reaches() {
    #[derive(Default, Serialize, Deserialize)]
    struct World(BTreeSet<u16>);
    impl Simulation for World {
        type Command = u8;
        fn step(&mut self, frame: &Frame<'_, u8>) {
            for (seat, change) in frame.seat_changes() {
                assert!(*change != SeatChange::Joined || self.0.insert(seat.0), "seat is taken");
            }
        }
        saved_by_serde!();
    }
    report::<World>().blames(SAME_FRAMES).says("seat is taken").shrinks_to(&["Joined", "Left"]);
}

#[test]
fn a_field_skipped_by_serde() {
    #[derive(Default, Serialize, Deserialize)]
    struct World {
        damage: u32,
        #[serde(skip)]
        poisoned: bool,
    }
    impl Simulation for World {
        type Command = u8;
        fn step(&mut self, frame: &Frame<'_, u8>) {
            self.damage += u32::from(self.poisoned);
            self.poisoned |= big(frame).count() > 0;
        }
        saved_by_serde!();
    }
    report::<World>()
        .blames(FRESH)
        .says("At tick 2, a fresh world that loaded the state of tick 1 differs")
        .says("damage: 1 != 0")
        .says("`#[serde(skip)]`")
        .shrinks_to(&["gives 50"]);
}

#[test]
fn a_field_missing_from_save_that_no_checksum_sees() {
    #[derive(Default, Serialize)]
    struct World {
        turns: u32,
        score: u32,
    }
    impl Simulation for World {
        type Command = u8;
        fn step(&mut self, frame: &Frame<'_, u8>) {
            self.turns += 1;
            self.score += big(frame).map(u32::from).sum::<u32>();
        }
        fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
            codec::encode(&self.turns, out)
        }
        fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
            codec::decode_into(&mut self.turns, bytes)
        }
    }
    report::<World>()
        .blames(FRESH)
        .says("score: 50 != 0")
        .says("a field is missing from `save`")
        .shrinks_to(&["gives 50"]);
}

#[test]
fn an_rng_left_out_of_the_snapshot() {
    #[derive(Default, Serialize, Deserialize)]
    struct Saved {
        roll: u64,
    }
    struct World(Saved, Rng);
    impl Simulation for World {
        type Command = u8;
        fn start(&mut self, setup: &Setup) -> Result<(), StateError> {
            self.1 = Rng::new(setup.seed);
            Ok(())
        }
        fn step(&mut self, frame: &Frame<'_, u8>) {
            big(frame).for_each(|_| self.0.roll = self.1.next_u64());
        }
        fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
            codec::encode(&self.0, out)
        }
        fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
            codec::decode_into(&mut self.0, bytes)
        }
    }
    let check = || Determinism::without_serde(|| World(Saved::default(), Rng::new(0)), 0..100u8);
    Report::of_check(check())
        .blames(FRESH)
        .says("the saved states part at byte")
        .says("random number generator")
        .shrinks_to(&["gives 50", "gives 50"]);
    Report::of_check(check().saved_as::<Saved>()).says("\n  roll: ");
}

#[test]
fn a_cache_that_load_does_not_reset() {
    #[derive(Default, Serialize)]
    struct World {
        units: Vec<u8>,
        gold: usize,
        #[serde(skip)]
        income: Option<usize>,
    }
    impl Simulation for World {
        type Command = u8;
        fn step(&mut self, frame: &Frame<'_, u8>) {
            for unit in big(frame) {
                self.units.push(unit);
                self.income = None;
            }
            self.gold += *self.income.get_or_insert(self.units.len());
        }
        fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
            codec::encode(self, out)
        }
        fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
            (self.units, self.gold) = codec::decode(bytes)?;
            Ok(())
        }
    }
    report::<World>()
        .blames(USED)
        .says("\n  gold: ")
        .says("doesn't reset a cache")
        .shrinks_to(&["gives 50"]);
}

#[test]
fn a_load_that_adds_instead_of_replacing() {
    /// Only a world that is ahead has cells which the state lacks.
    #[derive(Default, Serialize)]
    struct World {
        explored: BTreeSet<u8>,
    }
    impl Simulation for World {
        type Command = u8;
        fn step(&mut self, frame: &Frame<'_, u8>) {
            self.explored.extend(big(frame));
        }
        fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
            self.explored.extend(bytes);
            Ok(())
        }
        fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
            out.extend(&self.explored);
            Ok(())
        }
    }
    report::<World>()
        .blames(USED)
        .says("had reached tick 60 and loaded the state of tick 0")
        .says("explored[0]: (absent) != 50");
}

#[test]
fn a_field_left_out_of_a_custom_checksum() {
    /// No play tells `mana` apart: it changes only along with `casts`.
    #[derive(Default, Serialize, Deserialize)]
    struct World {
        casts: u32,
        mana: u32,
    }
    impl Simulation for World {
        type Command = u8;
        fn step(&mut self, frame: &Frame<'_, u8>) {
            for _ in big(frame) {
                self.casts += 1;
                self.mana += 4;
            }
        }
        saved_by_serde!();
        fn checksum(&self, _: &mut Vec<u8>) -> Result<u64, StateError> {
            Ok(self.casts.into())
        }
    }
    report::<World>().blames(CHECKSUM).says("mana: 4 != 5").shrinks_to(&["gives 50"]);
}

#[test]
fn a_checksum_that_misses_a_field_of_a_sealed_state() {
    /// Refuses a changed state, so only play can expose it.
    #[derive(Default, Serialize)]
    struct World {
        tick: u64,
        mana: u64,
    }
    impl Simulation for World {
        type Command = u8;
        fn step(&mut self, frame: &Frame<'_, u8>) {
            self.tick = frame.tick();
            self.mana += big(frame).count() as u64;
        }
        fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
            codec::encode(&(self, self.tick ^ self.mana), out)
        }
        fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
            let seal: u64;
            (self.tick, self.mana, seal) = codec::decode(bytes)?;
            let intact = seal == self.tick ^ self.mana;
            intact.then_some(()).ok_or(StateError::new("damaged"))
        }
        fn checksum(&self, _: &mut Vec<u8>) -> Result<u64, StateError> {
            Ok(self.tick)
        }
    }
    report::<World>().blames(CHECKSUM).says("mana: 0 != 1");
}

#[test]
fn a_copy_that_keeps_the_old_worlds_extra_units() {
    #[derive(Default, Serialize, Deserialize)]
    struct World {
        units: Vec<u8>,
    }
    impl Simulation for World {
        type Command = u8;
        fn step(&mut self, frame: &Frame<'_, u8>) {
            self.units.extend(big(frame));
        }
        saved_by_serde!();
        fn copy_from(&mut self, source: &Self, _: &mut Vec<u8>) -> Result<(), StateError> {
            self.units.resize(self.units.len().max(source.units.len()), 0);
            self.units[..source.units.len()].copy_from_slice(&source.units);
            Ok(())
        }
    }
    report::<World>().blames(COPIED).says("units").shrinks_to(&["gives 50"]);
}

#[test]
fn a_copy_that_shares_its_state_with_the_source() {
    #[derive(Default)]
    struct World(Rc<Cell<u64>>);
    impl Simulation for World {
        type Command = u8;
        fn step(&mut self, frame: &Frame<'_, u8>) {
            self.0.set(self.0.get() + big(frame).count() as u64);
        }
        fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
            codec::encode(&self.0.get(), out)
        }
        fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
            codec::decode(bytes).map(|count| self.0.set(count))
        }
        fn copy_from(&mut self, source: &Self, _: &mut Vec<u8>) -> Result<(), StateError> {
            self.0.clone_from(&source.0);
            Ok(())
        }
    }
    Report::of_check(Determinism::without_serde(World::default, 0..100u8))
        .blames(COPIED)
        .says("changes its source");
}

#[test]
fn a_command_field_lost_in_encoding() {
    #[derive(Debug, Serialize, Deserialize)]
    struct Attack {
        unit: u8,
        #[serde(skip)]
        power: u8,
    }
    #[derive(Default, Serialize, Deserialize)]
    struct World(u32);
    impl Simulation for World {
        type Command = Attack;
        fn step(&mut self, frame: &Frame<'_, Attack>) {
            for (_, attack) in frame.commands() {
                self.0 += u32::from(attack.power);
            }
        }
        saved_by_serde!();
    }
    let attacks = any::<(u8, u8)>().prop_map(|(unit, power)| Attack { unit, power });
    Report::of_check(Determinism::new(World::default, attacks))
        .blames(ENCODING)
        .says("Attack { unit: 0, power: 1 } arrives as Attack { unit: 0, power: 0 }")
        .shrinks_to(&["gives Attack { unit: 0, power: 1 }"]);
}

#[test]
fn a_panic_in_step() {
    tainted_by(|_| panic!("no such unit"))
        .says("At tick 1, the world panicked: no such unit")
        .shrinks_to(&["gives 50"]);
}

/// Its quick checksum leaves out the trail, and may take in a cache.
#[derive(Default, Serialize, Deserialize)]
pub struct Hasty<const READS_CACHE: bool> {
    position: u64,
    trail: Vec<u8>,
    #[serde(skip)]
    cache: u64,
}

impl<const READS_CACHE: bool> Simulation for Hasty<READS_CACHE> {
    type Command = u8;
    fn step(&mut self, frame: &Frame<'_, u8>) {
        self.trail.extend(frame.commands().iter().map(|it| it.1));
        self.position = self.trail.len() as u64 / 3;
        self.cache += 1;
    }
    fn quick_checksum(&self) -> Option<u64> {
        Some(self.position + if READS_CACHE { self.cache } else { 0 })
    }
    saved_by_serde!();
}

#[test]
fn a_quick_checksum_that_reads_what_is_not_saved() {
    Report::of_check(Determinism::new(Hasty::<true>::default, 0..10u8))
        .blames("the quick checksum depends only on the saved state")
        .says("reads a field that `save` leaves out");
}
