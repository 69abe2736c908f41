//! Worlds that must pass, though they do what a careless check would blame.

use std::collections::{BTreeMap, HashSet};

use lockstep_room::testkit::{Determinism, Rng};
use lockstep_room::{Frame, Issuer, Seat, SeatChange, Setup, Simulation, StateError, codec};
use proptest::prelude::*;
use serde::{Deserialize, Serialize};

use crate::saved_by_serde;

#[test]
fn a_serde_world_that_sees_only_frames_a_room_could_seal() {
    #[derive(Default, Serialize, Deserialize)]
    struct World {
        seats: BTreeMap<Seat, (String, f32)>,
    }
    impl Simulation for World {
        type Command = f32;
        fn step(&mut self, frame: &Frame<'_, f32>) {
            assert!(frame.seat_changes().is_sorted_by_key(|(seat, _)| seat));
            assert!(frame.commands().is_sorted_by_key(|(issuer, _)| issuer));
            for pair in frame.seat_changes().windows(2) {
                assert!(pair[0].0 != pair[1].0 || pair[0].1 == SeatChange::Joined);
            }
            for &(seat, change) in frame.seat_changes() {
                let last = self.seats.insert(seat, (format!("{change:?}"), 0.0));
                let last = last.map(|(last, _)| last).unwrap_or_default();
                assert_eq!(matches!(&*last, "" | "Left"), change == SeatChange::Joined);
                assert!(change != SeatChange::Reconnected || last != "Joined");
                assert_ne!(last, format!("{change:?}"));
            }
            for (issuer, speed) in frame.commands() {
                let (last, old_speed) = self.seats.get_mut(&issuer.seat().unwrap()).unwrap();
                assert_ne!(last, "Left");
                *old_speed = *speed;
            }
        }
        saved_by_serde!();
    }
    let speeds = prop_oneof![any::<f32>(), Just(f32::NAN)];
    Determinism::new(World::default, speeds).seats(3).check();
}

#[test]
fn hash_sets_whose_order_is_never_used_and_a_custom_checksum() {
    #[derive(Default, Serialize)]
    struct World {
        explored: HashSet<u8>,
    }
    impl Simulation for World {
        type Command = HashSet<u8>;
        fn step(&mut self, frame: &Frame<'_, HashSet<u8>>) {
            self.explored.extend(frame.commands().iter().flat_map(|(_, cells)| cells));
        }
        fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
            out.extend(&self.explored);
            let start = out.len() - self.explored.len();
            out[start..].sort_unstable();
            Ok(())
        }
        fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
            self.explored = bytes.iter().copied().collect();
            Ok(())
        }
        fn checksum(&self, _: &mut Vec<u8>) -> Result<u64, StateError> {
            let cells = self.explored.iter().map(|&cell| codec::checksum(&[cell]));
            Ok(cells.fold(0, u64::wrapping_add))
        }
    }
    Determinism::new(World::default, prop::collection::hash_set(0..32u8, 0..4)).check();
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Id(u32);
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Hp(u8);
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Poison(u8);

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Order {
    Spawn(u8),
    PoisonOne(u8),
}

/// Entity handles and query order depend on an ECS's history, which a snapshot doesn't keep. So
/// units carry ids of their own, and whatever depends on order sorts by them.
#[derive(Default)]
struct Ecs<const SORTED: bool> {
    entities: hecs::World,
    next_id: u32,
    seed: u64,
}

type Snapshot = (u32, Vec<(Id, Hp, Option<Poison>)>);

impl<const SORTED: bool> Simulation for Ecs<SORTED> {
    type Command = Order;

    fn start(&mut self, setup: &Setup) -> Result<(), StateError> {
        self.seed = setup.seed;
        Ok(())
    }

    fn step(&mut self, frame: &Frame<'_, Order>) {
        let mut rng = Rng::new(self.seed ^ frame.tick());
        for (issuer, order) in frame.commands() {
            match *order {
                Order::Spawn(hp) => {
                    let bonus = u8::from(*issuer == Issuer::Host);
                    self.entities.spawn((Id(self.next_id), Hp(hp + bonus)));
                    self.next_id += 1;
                }
                Order::PoisonOne(dose) => {
                    let units = self.entities.query_mut::<&Id>();
                    let mut units: Vec<_> = units.into_iter().map(|(e, id)| (*id, e)).collect();
                    if SORTED {
                        units.sort_by_key(|(id, _)| *id);
                    }
                    if let Some(&(_, unit)) = units.get(rng.below(units.len() as u64) as usize) {
                        self.entities.insert_one(unit, Poison(dose)).unwrap();
                    }
                }
            }
        }
        let mut dead = Vec::new();
        for (unit, (hp, poison)) in self.entities.query_mut::<(&mut Hp, &Poison)>() {
            hp.0 = hp.0.saturating_sub(poison.0);
            dead.extend((hp.0 == 0).then_some(unit));
        }
        for unit in dead {
            self.entities.despawn(unit).unwrap();
        }
    }

    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        let mut query = self.entities.query::<(&Id, &Hp, Option<&Poison>)>();
        let mut units: Vec<_> = query.iter().map(|(_, unit)| unit).collect();
        units.sort_by_key(|(id, ..)| **id);
        codec::encode(&(self.next_id, units), out)
    }

    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        let (next_id, units): Snapshot = codec::decode(bytes)?;
        self.next_id = next_id;
        self.entities.clear();
        for (id, hp, poison) in units {
            match poison {
                Some(poison) => self.entities.spawn((id, hp, poison)),
                None => self.entities.spawn((id, hp)),
            };
        }
        Ok(())
    }
}

fn ecs_check<const SORTED: bool>() -> Determinism<'static, Ecs<SORTED>> {
    let spawns = (1..20u8).prop_map(Order::Spawn);
    let orders = prop_oneof![spawns.clone(), (1..4u8).prop_map(Order::PoisonOne)];
    Determinism::without_serde(Ecs::default, orders).host_commands(spawns).saved_as::<Snapshot>()
}

#[test]
fn a_world_on_hecs() {
    ecs_check::<true>().check();
}

#[test]
fn the_same_world_fails_if_it_trusts_the_query_order() {
    crate::Report::of_check(ecs_check::<false>()).says("rebuilds a collection in another order");
}

#[test]
fn a_quick_checksum_that_leaves_most_of_the_state_out() {
    Determinism::new(crate::gallery::Hasty::<false>::default, 0..10u8).check();
}
