//! Measures what large worlds cost. It takes no options, and about 1 GB.

mod bulk;
mod physics;

use std::time::{Duration, Instant};

use lockstep_room::testkit::Match;
use lockstep_room::{Event, Simulation};

fn main() {
    physics::report();
    bulk::report();
}

/// In microseconds.
fn median_time(mut work: impl FnMut()) -> f64 {
    let mut times = Vec::from_iter((0..301).map(|_| timed(&mut work).1));
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1e6
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let start = Instant::now();
    (work(), start.elapsed())
}

/// Damages the world of client 0. Returns the kilobytes that each client sends and receives until that is repaired.
fn repair<S: Simulation>(game: &mut Match<'_, S>, damage: impl FnOnce(&mut S)) -> Vec<u64> {
    let traffic = |game: &Match<'_, S>| {
        let stats = (0..game.clients()).map(|client| game.client(client).stats());
        Vec::from_iter(stats.map(|it| it.bytes_sent + it.bytes_received))
    };
    let before = traffic(game);
    game.corrupt(0, damage);
    let is_repaired =
        |game: &Match<'_, S>| game.events().iter().any(|it| matches!(it, Event::Repaired { .. }));
    assert!(game.run_until(Duration::from_secs(60), is_repaired), "{:?}", game.events());
    let costs =
        traffic(game).iter().zip(before).map(|(after, before)| (after - before) / 1000).collect();
    game.finish();
    assert!(game.worlds_agree());
    costs
}
