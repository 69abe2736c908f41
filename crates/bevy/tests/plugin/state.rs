//! Saving, loading and copying a simulated world.

use std::time::Duration;

use arena::{Input, Ship};
use bevy_app::App;
use bevy_ecs::entity::MapEntities;
use bevy_ecs::prelude::*;
use lockstep_bevy::Ids;
use lockstep_bevy::lockstep_room::testkit::{Link, Match};
use lockstep_bevy::lockstep_room::{Event, Frame, Seat, SeatChange, Setup, Simulation};
use lockstep_bevy::prelude::*;
use proptest::prelude::*;
use serde::{Deserialize, Serialize};

#[test]
fn the_example_game_is_deterministic() {
    let inputs = prop_oneof![Just(Input::Fire), any::<[i8; 2]>().prop_map(Input::Steer)];
    arena::rules().check(&Setup::new(0, 3), 40, inputs);
}

#[test]
fn a_seat_of_the_example_has_one_ship_or_none_however_often_it_changes_in_a_tick() {
    let (joined, left) = ((Seat(0), SeatChange::Joined), (Seat(0), SeatChange::Left));
    let frames = [&[joined, left][..], &[joined, left, joined], &[left, joined, left]];
    let mut sim = arena::rules().sim();
    sim.start(&Setup::new(0, 1)).unwrap();
    let ships = (1..).zip(frames).map(|(tick, changes)| {
        sim.step(&Frame::new(tick, changes, &[]));
        sim.world().iter_entities().filter(EntityRef::contains::<Ship>).count()
    });
    assert_eq!(Vec::from_iter(ships), [0, 1, 0]);
}

#[derive(Component, Clone, Default, Serialize, Deserialize)]
#[component(storage = "SparseSet")]
struct Marked;

#[derive(Component, Clone, Serialize, Deserialize)]
#[require(Marked)]
struct Node(#[entities] Vec<Entity>);

#[derive(Resource, MapEntities, Clone, Serialize, Deserialize)]
#[component(map_entities)]
struct Favourite(#[entities] Entity);

#[derive(Resource, Default)]
struct Orders(Vec<(u8, u8, u8)>);

fn collect(mut messages: MessageReader<Order<(u8, u8, u8)>>, mut orders: ResMut<Orders>) {
    orders.0.extend(messages.read().map(|it| it.command));
}

/// Each order does one thing to the entities at two places in the order of their ids.
fn tinker(world: &mut World) {
    for (kind, a, b) in world.resource::<Orders>().0.clone() {
        let all = Vec::from_iter(
            world.query::<(Entity, &Id)>().query(world).into_iter().sort::<&Id>().map(|it| it.0),
        );
        let [a, b] = [a, b].map(|at| usize::from(at) % all.len().max(1));
        match (kind, all.get(a.min(b)), all.get(a.max(b))) {
            (0, Some(&a), _) => _ = world.despawn(a),
            (1, Some(&a), Some(&b)) if a != b => _ = world.entity_mut(b).insert(ChildOf(a)),
            (2, _, Some(&b)) => _ = world.entity_mut(b).remove::<ChildOf>(),
            (3, Some(&a), _) => _ = world.entity_mut(a).remove::<Marked>(),
            (4, Some(&a), Some(&b)) => _ = world.entity_mut(a).insert(Node(vec![b, a])),
            (5, Some(&a), _) => world.insert_resource(Favourite(a)),
            (6, ..) => _ = world.remove_resource::<Favourite>(),
            _ => _ = world.spawn(Node(all.last().copied().into_iter().collect())),
        }
    }
}

fn workshop() -> Rules<(u8, u8, u8)> {
    Rules::new(|app: &mut App| {
        app.state_component::<Node>().state_component::<Marked>().state_resource::<Favourite>();
        app.state_relationship::<ChildOf>()
            .tick_resource::<Orders>()
            .add_systems(Step, (collect, tinker).chain());
    })
}

#[test]
fn references_hierarchies_required_components_and_absent_resources_survive_loads_and_copies() {
    workshop().check(&Setup::new(0, 2), 40, (0..11u8, any::<u8>(), any::<u8>()));
}

fn built() -> (lockstep_bevy::Sim<(u8, u8, u8)>, Vec<u8>) {
    let (mut sim, mut state) = (workshop().sim(), Vec::new());
    sim.start(&Setup::new(0, 1)).unwrap();
    let orders = [(9, 0, 0), (9, 0, 0), (9, 0, 0), (1, 0, 2), (1, 0, 1), (5, 1, 1)]
        .map(|it| (Seat(0).into(), it));
    sim.step(&Frame::new(1, &[], &orders));
    sim.save(&mut state).unwrap();
    (sim, state)
}

/// Replays and saved games hold these bytes, so every later release must load them.
#[test]
fn a_state_has_its_golden_bytes() {
    let ids = [5, 0, 0, 0, 5, 3, 2, 3, 4];
    let nodes = [9, 0, 0, 0, 3, 2, 0, 3, 1, 2, 4, 1, 3];
    let marked = [4, 0, 0, 0, 3, 2, 3, 4];
    let favourite = [2, 0, 0, 0, 1, 3];
    let children = [5, 0, 0, 0, 1, 2, 2, 4, 3];
    assert_eq!(built().1, [&ids[..], &nodes, &marked, &favourite, &children].concat());
}

#[test]
fn a_loaded_reference_leads_to_the_same_entity_and_children_keep_their_order() {
    let mut loaded = workshop().sim();
    loaded.edit(|world| (0..20).for_each(|_| _ = world.spawn_empty()));
    loaded.load(&built().1).unwrap();
    let [first, second] = [built().0, loaded].map(|sim| {
        let (world, ids) = (sim.world(), sim.world().resource::<Ids>());
        let favourite = world.resource::<Favourite>().0;
        let siblings =
            world.get::<Children>(world.get::<ChildOf>(favourite).unwrap().parent()).unwrap();
        (
            favourite,
            Vec::from_iter(
                siblings.iter().chain([favourite]).map(|it| ids.id(it).unwrap().to_string()),
            ),
        )
    });
    assert_ne!(first.0, second.0);
    assert_eq!([first.1, second.1], [["entity 4", "entity 3", "entity 3"]; 2]);
}

#[test]
fn a_damaged_state_is_refused_or_loaded_and_the_right_one_loads_after_it() {
    let (mut sim, state) = built();
    for at in 0..state.len() {
        assert!(sim.load(&state[..at]).is_err(), "{at}");
        for byte in [0, 1, 2, 3, 4, 0x7f, 0xff] {
            let (mut damaged, mut saved) = (state.clone(), Vec::new());
            damaged[at] = byte;
            _ = sim.load(&damaged);
            sim.load(&state).and_then(|()| sim.save(&mut saved)).unwrap();
            assert_eq!(saved, state, "{byte} at {at}");
        }
    }
}

#[test]
fn a_headless_room_repairs_a_player_and_the_report_names_the_entity_and_the_component() {
    let rules = arena::rules();
    let mut game =
        Match::new(RoomConfig::builder(1).seats(2).diagnose(true).build().unwrap(), || rules.sim());
    game.join_all(Link::ms(40));
    game.run_to_tick(10);
    game.corrupt(1, |sim| {
        sim.edit(|world| {
            world
                .query::<&mut Ship>()
                .iter_mut(world)
                .for_each(|mut it| it.score += u32::from(it.seat.0))
        })
    });
    game.run(Duration::from_secs(2));
    game.finish();
    let report = game.events().iter().find_map(|event| match event {
        Event::Diagnosis { expected, actual, .. } => {
            Some(rules.diff(expected, actual).unwrap().to_string())
        }
        _ => None,
    });
    assert_eq!(report.as_deref(), Some("Ship[3].score: 0 != 1"));
    assert!(game.worlds_agree());
}

#[test]
fn a_room_asks_the_rules_about_each_command() {
    let rules = arena::rules()
        .check_commands(|_, _, input| if *input == Input::Fire { Err(7) } else { Ok(()) });
    let sim = rules.sim();
    assert_eq!(
        [Input::Fire, Input::Steer([0, 0])].map(|it| sim.check_command(Seat(0), &it)),
        [Err(7), Ok(())]
    );
}
