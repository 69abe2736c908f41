//! Times a step, a save, a checksum and a rollback in lockstep-bevy and in bevy_ggrs, which take turns.

mod game;

use std::hint::black_box;
use std::time::Instant;

use bevy::ecs::schedule::{ScheduleLabel, SingleThreadedExecutor};
use bevy::prelude::*;
use bevy_ggrs::prelude::*;
use bevy_ggrs::{
    AdvanceWorld, ChecksumPlugin, ConfirmedFrameCount, EntityChecksumPlugin, LoadWorld,
    RollbackFrameCount, SaveWorld, SnapshotPlugin,
};
use game::{Born, Health, Position, Target, Velocity};
use lockstep_bevy::lockstep_room::{Frame, Setup, Simulation};
use lockstep_bevy::{Rules, RulesApp, Sim, Start, Step};

/// By then nearly every unit has been replaced, so the tables are in no order.
const WARM_UP: u64 = 600;
const ROUNDS: u64 = 101;
/// How far a rollback goes.
const DEPTH: u64 = 4;

fn main() {
    println!("{:<34}{:>14}{:>12}", "median, in µs", "lockstep-bevy", "bevy_ggrs");
    for count in [2000, 20_000] {
        let (mut ours, mut plain, mut checked) =
            (Ours::new(count), Ggrs::new(count, false), Ggrs::new(count, true));
        let mut steps = Vec::new();
        for tick in 1..=WARM_UP {
            // Whoever goes second finds Bevy's code in the cache, so they take turns at that.
            let early = (tick % 2 == 0).then(|| plain.step());
            steps.push([ours.step(tick), early.unwrap_or_else(|| plain.step())]);
            checked.step();
        }
        // Later they drift a little: bevy_ggrs does not remap the `Target` of a unit that its rollback respawns.
        assert_eq!(game::summary(ours.confirmed.world()), game::summary(plain.0.world()));
        let step =
            |side: usize| median(steps.iter().rev().take(ROUNDS as usize).map(|it| it[side]));

        let rounds = Vec::from_iter(
            (WARM_UP + 1..=WARM_UP + ROUNDS)
                .map(|tick| [ours.round(tick), plain.round(tick), checked.round(tick)]),
        );
        let median = |side: usize, work: fn(&Times) -> f64| {
            median(rounds.iter().map(|round| work(&round[side])))
        };
        let save = median(1, |it| it.save);
        for (work, ours, theirs) in [
            ("step", step(0), step(1)),
            ("save", median(0, |it| it.save), save),
            ("checksum", median(0, |it| it.checksum), median(2, |it| it.save) - save),
            ("rollback", median(0, |it| it.rollback), median(1, |it| it.rollback)),
        ] {
            println!("{:<34}{ours:>14.1}{theirs:>12.1}", format!("{count} entities: {work}"));
        }
    }
}

struct Times {
    save: f64,
    checksum: f64,
    rollback: f64,
}

fn median(times: impl Iterator<Item = f64>) -> f64 {
    let mut times = Vec::from_iter(times);
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn micros<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    black_box(work());
    start.elapsed().as_secs_f64() * 1e6
}

struct Ours {
    confirmed: Sim<()>,
    predicted: Sim<()>,
    bytes: Vec<u8>,
}

impl Ours {
    fn new(count: usize) -> Self {
        let rules = Rules::new(move |app: &mut App| {
            app.state_component::<Position>()
                .state_component::<Velocity>()
                .state_component::<Health>();
            app.state_component::<Target>().state_resource::<Born>();
            app.add_systems(Start, move |world: &mut World| game::populate::<()>(world, count));
            app.add_systems(Step, game::systems::<()>());
        });
        let [mut confirmed, mut predicted] = [rules.sim(), rules.sim()];
        for sim in [&mut confirmed, &mut predicted] {
            sim.start(&Setup::new(0, 1)).expect("the rules are sound");
        }
        Self { confirmed, predicted, bytes: Vec::new() }
    }

    fn step(&mut self, tick: u64) -> f64 {
        micros(|| self.confirmed.step(&Frame::new(tick, &[], &[])))
    }

    fn round(&mut self, tick: u64) -> Times {
        self.step(tick);
        self.bytes.clear();
        let save = micros(|| self.confirmed.save(&mut self.bytes).expect("it saves"));
        self.bytes.clear();
        let checksum = micros(|| self.confirmed.checksum(&mut self.bytes).expect("it saves"));
        let mut roll_back = |predicted: &mut Sim<()>| {
            predicted.copy_from(&self.confirmed, &mut self.bytes).expect("it copies")
        };
        roll_back(&mut self.predicted);
        (1..=DEPTH)
            .for_each(|ahead| self.predicted.step(&Frame::new(tick + ahead, &[], &[]).predicted()));
        let rollback = micros(|| roll_back(&mut self.predicted));
        assert_eq!(game::summary(self.predicted.world()), game::summary(self.confirmed.world()));
        Times { save, checksum, rollback }
    }
}

/// It takes checksums while it saves, so their cost is the difference between one with them and one without.
struct Ggrs(App);

impl Ggrs {
    fn new(count: usize, has_checksums: bool) -> Self {
        let mut app = App::new();
        app.add_plugins(SnapshotPlugin).add_systems(AdvanceWorld, game::systems::<Rollback>());
        app.rollback_component_with_copy::<Position>().rollback_component_with_copy::<Velocity>();
        app.rollback_component_with_copy::<Health>().rollback_component_with_copy::<Target>();
        app.rollback_resource_with_copy::<Born>().update_component_with_map_entities::<Target>();
        if has_checksums {
            app.add_plugins((ChecksumPlugin, EntityChecksumPlugin))
                .checksum_resource_with_hash::<Born>();
            app.checksum_component_with_hash::<Position>()
                .checksum_component_with_hash::<Velocity>();
            app.checksum_component_with_hash::<Health>();
        }
        for label in [AdvanceWorld.intern(), SaveWorld.intern(), LoadWorld.intern()] {
            app.edit_schedule(label, |schedule| {
                _ = schedule.set_executor(SingleThreadedExecutor::new())
            });
        }
        game::populate::<Rollback>(app.world_mut(), count);
        Self(app)
    }

    fn step(&mut self) -> f64 {
        micros(|| {
            self.0.world_mut().run_schedule(AdvanceWorld);
            self.0.world_mut().clear_trackers();
        })
    }

    fn round(&mut self, tick: u64) -> Times {
        self.step();
        let world = self.0.world_mut();
        let frame = tick as i32;
        world.insert_resource(RollbackFrameCount(frame));
        world.insert_resource(ConfirmedFrameCount(frame - DEPTH as i32));
        let save = micros(|| world.run_schedule(SaveWorld));
        (0..DEPTH).for_each(|_| world.run_schedule(AdvanceWorld));
        let rollback = micros(|| world.run_schedule(LoadWorld));
        Times { save, checksum: 0.0, rollback }
    }
}
