//! The checksum covers the saved state, and a quick one depends on nothing else.

use alloc::vec::Vec;

use super::failure::{Causes, Checked, Failure};
use super::script::Script;
use super::subject::Subject;
use crate::codec;
use crate::ids::Tick;
use crate::runner::Runner;
use crate::simulation::{Setup, Simulation};
use crate::testkit::Rng;

pub(super) const NAME: &str = "the checksum covers the saved state";

const CAUSES: Causes = &[
    "`checksum` leaves out a field that `save` writes; a partial digest belongs in `quick_checksum`",
    "`checksum` adds or XORs its parts, so that changes cancel out",
    "a running checksum is loaded with the state, instead of being computed again",
];

pub(super) const QUICK: &str = "the quick checksum depends only on the saved state";

const QUICK_CAUSES: Causes = &[
    "`quick_checksum` iterates over a `HashMap` or `HashSet`, or uses a hasher with a random key",
    "it or `full_checksum_interval` reads a field that `save` leaves out",
];

const PROBES: usize = 32;

struct Sample {
    state: Vec<u8>,
    checksum: u64,
}

/// Looks for two states with one checksum: in successive ticks, between a match and the same match
/// without commands, and between a state and the same with one bit changed.
pub(super) fn check<S: Simulation>(
    subject: &Subject<'_, S>,
    script: &Script<S::Command>,
) -> Checked {
    let setup = &script.setup;
    let (frames, idle_frames) = (script.frames()?, script.idle().frames()?);
    let (mut world, mut idle) = (subject.start(setup)?, subject.start(setup)?);
    let mut before = sample(subject, &mut world)?;
    for tick in 0..=script.ticks {
        subject.advance(&mut world, &frames, tick);
        subject.advance(&mut idle, &idle_frames, tick);
        let now = sample(subject, &mut world)?;
        compare(subject, setup, tick, &before, &now)?;
        compare(subject, setup, tick, &sample(subject, &mut idle)?, &now)?;
        if script.marks.contains(&tick) && now.checksum != codec::checksum(&now.state) {
            probe(subject, setup, tick, &now)?;
        }
        before = now;
    }
    Ok(())
}

/// Compares the world at each tick with a fresh one that has loaded its state.
pub(super) fn check_quick<S: Simulation>(
    subject: &Subject<'_, S>,
    script: &Script<S::Command>,
) -> Checked {
    let (frames, mut world) = (script.frames()?, subject.start(&script.setup)?);
    let quick = |world: &S| world.quick_checksum().map(|it| (it, world.full_checksum_interval()));
    for tick in 0..=script.ticks {
        subject.advance(&mut world, &frames, tick);
        if quick(world.world()).is_some() {
            let mut loaded = subject.start(&script.setup)?.into_world();
            subject.called("load", loaded.load(&subject.save(&world)?))?;
            if quick(&loaded) != quick(world.world()) {
                let what = "a world that loaded this state has another quick checksum";
                return Err(Failure::new(tick, what, QUICK_CAUSES));
            }
        }
    }
    Ok(())
}

/// Play alone can't expose a field that only ever changes along with one that is covered.
fn probe<S: Simulation>(
    subject: &Subject<'_, S>,
    setup: &Setup,
    tick: Tick,
    real: &Sample,
) -> Checked {
    // A zero may be the top of a length, and changing that would ask `load` for terabytes.
    let mut places: Vec<_> = (0..real.state.len()).collect();
    places.retain(|&at| real.state[at] != 0);
    let mut rng = Rng::new(setup.seed ^ tick);
    let mut world = subject.start(setup)?;
    for _ in 0..PROBES.min(places.len()) {
        let mut state = real.state.clone();
        state[places.swap_remove(rng.below(places.len() as u64) as usize)] ^= 1;
        let loaded = subject.guard(|| match world.world_mut().load(&state) {
            Ok(()) => sample(subject, &mut world).map(Some),
            Err(_) => Ok(None),
        });
        match loaded {
            Ok(Some(changed)) if changed.state == state => {
                compare(subject, setup, tick, real, &changed)?;
            }
            // The world refused or mended the change, as it may.
            Ok(_) => {}
            // No match reaches this state, so a panic on it is no verdict on the checksum.
            Err(_) => world = subject.start(setup)?,
        }
    }
    Ok(())
}

fn sample<S: Simulation>(
    subject: &Subject<'_, S>,
    world: &mut Runner<S>,
) -> Result<Sample, Failure> {
    Ok(Sample { state: subject.save(world)?, checksum: subject.checksum(world)? })
}

fn compare<S: Simulation>(
    subject: &Subject<'_, S>,
    setup: &Setup,
    tick: Tick,
    left: &Sample,
    right: &Sample,
) -> Checked {
    if left.checksum != right.checksum || left.state == right.state {
        return Ok(());
    }
    let failure = Failure::new(tick, "two different states have the same checksum", CAUSES);
    let mut a = subject.start(setup)?.into_world();
    let mut b = subject.start(setup)?.into_world();
    match a.load(&left.state).and(b.load(&right.state)) {
        Ok(()) => subject.fail(failure, &a, &b),
        Err(_) => Err(failure),
    }
}
