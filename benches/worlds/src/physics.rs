//! A heap of 250 boxes in rapier2d.

use std::hint::black_box;

use lockstep_room::testkit::{Link, Match};
use lockstep_room::{
    Event, Frame, RoomConfig, RoomConfigBuilder, Simulation, StateError, codec, diff,
};
use rapier2d::prelude::*;

use crate::{median_time, repair};

const BODIES: u16 = 250;
/// By then the boxes lie on each other.
const SETTLING_TICKS: u64 = 200;

struct Scene(PhysicsWorld);

impl Scene {
    fn new() -> Self {
        let mut world = PhysicsWorld::new();
        for (x, y, width, height) in
            [(0.0, -1.0, 15.0, 1.0), (-14.0, 20.0, 1.0, 20.0), (14.0, 20.0, 1.0, 20.0)]
        {
            let wall = RigidBodyBuilder::fixed().translation(Vector::new(x, y));
            world.insert(wall, ColliderBuilder::cuboid(width, height));
        }
        for index in 0..BODIES {
            let (column, row) = (f32::from(index % 20), f32::from(index / 20));
            let place = Vector::new(1.2 * column - 11.9 + 0.07 * row, 1.0 + 1.3 * row);
            let body = RigidBodyBuilder::dynamic().translation(place).can_sleep(false);
            world.insert(body, ColliderBuilder::cuboid(0.5, 0.5));
        }
        Self(world)
    }

    fn push(&mut self) {
        let (_, body) = self.0.bodies.iter_mut().nth(77).expect("there are more");
        body.apply_impulse(Vector::new(0.5, 0.0), true);
    }
}

impl Simulation for Scene {
    type Command = ();

    fn step(&mut self, _: &Frame<'_, ()>) {
        self.0.step();
    }

    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        codec::encode(&self.0, out)
    }

    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        codec::decode_into(&mut self.0, bytes)
    }

    fn quick_checksum(&self) -> Option<u64> {
        let numbers = self
            .0
            .bodies
            .iter()
            .flat_map(|(_, it)| [it.translation(), it.linvel()])
            .flat_map(|it| [it.x, it.y]);
        Some(numbers.fold(0, |sum, it| {
            (sum.rotate_left(5) ^ u64::from(it.to_bits())).wrapping_mul(0x517c_c1b7_2722_0a95)
        }))
    }
}

fn settled(config: RoomConfigBuilder) -> Match<'static, Scene> {
    let mut game = Match::new(config.seats(1).build().expect("it is valid"), Scene::new);
    game.join_all(Link::ms(40));
    game.run_to_tick(SETTLING_TICKS);
    game
}

pub fn report() {
    let (mut scene, mut state) = (Scene::new(), Vec::new());
    (0..SETTLING_TICKS).for_each(|_| scene.0.step());
    let full = median_time(|| {
        state.clear();
        black_box(scene.checksum(&mut state)).expect("it saves");
    });
    let quick = median_time(|| _ = black_box(black_box(&scene).quick_checksum()));
    let step = median_time(|| scene.0.step());
    println!("A rapier2d scene of {BODIES} bodies, {} kB saved", state.len() / 1000);
    println!("  step {step:.0} µs, full checksum {full:.0} µs, quick checksum {quick:.1} µs");

    let config = || RoomConfig::builder(1);
    let [whole, packed] = [false, true]
        .map(|packs| repair(&mut settled(config().pack_snapshots(packs)), Scene::push)[0]);
    let checkpoint =
        settled(config().compress_files(true)).room_mut().checkpoint().expect("it runs");
    println!("  a repair after one body is pushed: {whole} kB whole, {packed} kB packed");
    println!("  a compressed checkpoint: {} kB", checkpoint.len() / 1000);

    let mut game = settled(config().diagnose(true));
    repair(&mut game, Scene::push);
    let diagnosis = game.events().iter().find_map(|event| match event {
        Event::Diagnosis { expected, actual, .. } => {
            Some(diff::states::<PhysicsWorld>(expected, actual))
        }
        _ => None,
    });
    let diff = diagnosis.expect("it was asked for").expect("both states decode");
    let parts = Vec::from_iter(diff.parts().iter().map(ToString::to_string));
    let shown = diff.differences().iter().filter(|it| it.path.starts_with("bodies")).count();
    println!("  its diff: {}. {shown} of those shown are in bodies.", parts.join(", "));
    assert!(shown > 0, "{diff}");
}
