//! Each way in which ordinary Bevy code makes worlds differ, and the message that it gets.

use std::panic::{AssertUnwindSafe, catch_unwind};

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_ecs::system::ScheduleSystem;
use lockstep_bevy::lockstep_room::testkit::{Link, Match};
use lockstep_bevy::lockstep_room::{Reason, Setup};
use lockstep_bevy::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Component, Clone, Serialize, Deserialize)]
struct Health(u64);

#[derive(Resource, Clone, Default, Serialize, Deserialize)]
struct Total(u64);

/// Three units, and these systems.
fn rules<M, S: IntoScheduleConfigs<ScheduleSystem, M>>(
    systems: impl Fn() -> S + Send + Sync + 'static,
) -> Rules<u8> {
    Rules::new(move |app: &mut App| {
        app.state_component::<Health>().state_resource::<Total>().init_resource::<Total>();
        app.add_systems(Start, |mut commands: Commands| {
            commands.spawn_batch([10, 20, 30].map(Health))
        });
        app.add_systems(Step, systems());
    })
}

fn check(rules: &Rules<u8>) {
    rules.check(&Setup::new(0, 2), 10, 0..5u8);
}

#[track_caller]
fn assert_caught(rules: Rules<u8>, words: &[&str]) {
    let panic = catch_unwind(AssertUnwindSafe(|| check(&rules))).expect_err("the check passed");
    let report = panic.downcast::<String>().unwrap();
    words.iter().for_each(|words| assert!(report.contains(words), "no {words:?} in:\n{report}"));
}

#[test]
fn the_order_of_a_query() {
    fn fold(units: Query<&Health>, mut total: ResMut<Total>) {
        units.iter().for_each(|health| total.0 = total.0 % 1000 * 3 + health.0);
    }
    assert_caught(
        rules(|| fold),
        &["at tick 1", "the order of a query, which a snapshot changes", "Total"],
    );
}

#[test]
fn spawning_in_a_loop_over_a_query_unless_it_is_sorted() {
    fn breed<const SORTS: bool>(units: Query<(&Id, &Health)>, mut commands: Commands) {
        let units =
            if SORTS { Vec::from_iter(units.iter().sort::<&Id>()) } else { Vec::from_iter(&units) };
        units
            .into_iter()
            .filter(|it| it.1.0 >= 10)
            .for_each(|it| _ = commands.spawn(Health(it.1.0 / 10)));
    }
    assert_caught(rules(|| breed::<false>), &["sort::<&Id>", "Health[5]"]);
    check(&rules(|| breed::<true>));
}

#[test]
fn changed_and_added() {
    fn count<F: bevy_ecs::query::QueryFilter>(units: Query<&Health, F>, mut total: ResMut<Total>) {
        total.0 += units.iter().count() as u64;
    }
    assert_caught(rules(|| count::<Changed<Health>>), &["at tick 2", "depends on `Changed`"]);
    assert_caught(rules(|| count::<Added<Health>>), &["depends on `Changed`, `Added`"]);
}

#[test]
fn change_detection_that_only_skips_work_is_fine() {
    fn clamp(mut units: Query<&mut Health, Changed<Health>>) {
        units.iter_mut().filter(|it| it.0 > 15).for_each(|mut it| it.0 = 15);
    }
    check(&rules(|| clamp));
}

#[test]
fn a_local() {
    fn count(mut calls: Local<u64>, mut total: ResMut<Total>) {
        *calls += 1;
        total.0 = *calls;
    }
    assert_caught(rules(|| count), &["at tick 2", "most likely a `Local`", "Total: 2 != 1"]);
}

#[test]
fn the_value_of_an_entity() {
    fn heal_first(mut units: Query<(Entity, &mut Health)>) {
        units.iter_mut().min_by_key(|it| it.0).into_iter().for_each(|mut it| it.1.0 += 1);
    }
    assert_caught(rules(|| heal_first), &["the value of an `Entity`", "Health[2]"]);
}

#[test]
fn a_reference_that_is_not_marked() {
    #[derive(Component, Clone, Serialize, Deserialize)]
    struct Target(Entity);
    let rules = Rules::new(|app: &mut App| {
        app.state_component::<Health>().state_component::<Target>().add_systems(
            Start,
            |mut commands: Commands| {
                let target = Target(commands.spawn(Health(1)).id());
                commands.spawn(target);
            },
        );
    });
    assert_caught(rules, &["`#[entities]`", "Target[3]"]);
}

#[test]
fn a_component_or_a_resource_that_is_not_registered() {
    #[derive(Component)]
    struct Poisoned;
    #[derive(Resource)]
    struct Weather;
    fn poison(units: Query<Entity, With<Health>>, mut commands: Commands) {
        units.iter().for_each(|unit| _ = commands.entity(unit).insert(Poisoned));
    }
    assert_caught(rules(|| poison), &["`Poisoned` is on an entity", "`state_component`"]);
    assert_caught(rules(|| |mut commands: Commands| _ = commands.spawn(Poisoned)), &["`Poisoned`"]);
    assert_caught(
        rules(|| |mut commands: Commands| commands.insert_resource(Weather)),
        &["the resource `Weather`"],
    );
}

#[test]
fn a_resource_that_is_not_registered_may_be_read_but_not_changed() {
    #[derive(Resource)]
    struct Map(u64);
    let rules = |changes: bool| {
        Rules::new(move |app: &mut App| {
            app.add_systems(Start, |mut commands: Commands| commands.insert_resource(Map(0)));
            app.add_systems(Step, move |mut map: ResMut<Map>| {
                _ = (changes && map.0 == 0).then(|| map.0 += 1)
            });
        })
    };
    check(&rules(false));
    assert_caught(rules(true), &["the resource `Map`", "`state_resource`"]);
}

#[test]
fn two_systems_that_could_run_in_either_order() {
    fn double(mut total: ResMut<Total>) {
        total.0 = total.0 % 1000 * 2;
    }
    fn add(mut total: ResMut<Total>) {
        total.0 += 1;
    }
    assert_caught(rules(|| (double, add)), &["have no one order", "double", "add", "Total"]);
}

#[test]
fn a_match_with_no_check_stops_with_the_cause_and_is_not_repaired_for_ever() {
    fn count(units: Query<&Health, Changed<Health>>, mut total: ResMut<Total>) {
        total.0 += units.iter().count() as u64;
    }
    let rules = rules(|| count).probe_interval(30);
    let mut game = Match::relay(RoomConfig::builder(1).seats(2).build().unwrap(), || rules.sim());
    game.join_all(Link::ms(40));
    game.run(std::time::Duration::from_secs(2));
    let status = game.client(0).status();
    assert!(
        matches!(&status, ClientStatus::Closed(Reason::WorldFailed(why)) if why.contains("`Changed`")),
        "{status:?}"
    );
}
