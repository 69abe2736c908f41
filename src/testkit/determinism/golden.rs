//! A seeded match's checksums, pinned in a text file.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt;
use std::path::Path;
use std::{env, fs};

use super::subject::COMMAND_DEPTH;
use crate::codec;
use crate::ids::{Issuer, Seat, Tick};
use crate::runner::Runner;
use crate::simulation::SeatChange::{Disconnected, Joined, Reconnected, Reconnecting};
use crate::simulation::{Setup, Simulation, StateError};
use crate::testkit::Rng;

const UPDATE: &str = "UPDATE_GOLDEN";

/// The checksums of one seeded match, to compare across platforms and builds.
///
/// The match depends only on the arguments of [`play`](Self::play), in every release of this crate.
/// `Display` writes the text to pin: a tick and its checksum on each line.
///
/// ```no_run
/// # use lockstep_room::Simulation;
/// # fn test<World: Simulation<Command = u64> + Default>() {
/// use lockstep_room::Setup;
/// use lockstep_room::testkit::Golden;
///
/// let golden = Golden::play(World::default(), &Setup::new(7, 4), 300, |rng, _world, _issuer| {
///     rng.chance(0.2).then(|| rng.below(100))
/// });
/// golden.check_file("tests/golden.txt");
/// # }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "nothing is compared until `check` or `check_file` is called"]
pub struct Golden {
    checksums: Vec<u64>,
}

impl Golden {
    /// Plays `ticks` ticks, with no clock, thread or file.
    ///
    /// Every seat joins at tick 1, and now and then one drops and comes back. Before each tick,
    /// `command` is asked once for each seat and once for the host. It must draw only on the
    /// [`Rng`] and the world that it is given.
    ///
    /// # Panics
    /// When the world fails to start or to give a checksum, or a command doesn't survive encoding.
    #[track_caller]
    pub fn play<S: Simulation>(
        world: S,
        setup: &Setup,
        ticks: Tick,
        command: impl FnMut(&mut Rng, &S, Issuer) -> Option<S::Command>,
    ) -> Self {
        let mut runner = Runner::new(world);
        match checksums(&mut runner, setup, ticks, command) {
            Ok(checksums) => Self { checksums },
            Err(error) => panic!("the golden match stopped at tick {}: {error}", runner.tick()),
        }
    }

    /// Compares with pinned text. With `include_str!`, this needs no file system.
    ///
    /// # Panics
    /// When they differ, naming the first tick that does.
    #[track_caller]
    pub fn check(&self, pinned: &str) {
        if let Err(difference) = self.compare(pinned) {
            panic!(
                "golden check failed: {difference}\n\n\
                 If the game changed on purpose, pin the new checksums: run a test that calls \
                 `check_file` with {UPDATE}=1.\n\
                 If not, this build would desync from the one that pinned them. Usual causes:\n  \
                 - float functions such as `sin` and `powf`, which differ between platforms\n  \
                 - `usize` in arithmetic, hashing or random numbers\n  \
                 - `DefaultHasher`, or a dependency whose output changed with its version\n  \
                 - code that runs only with `debug_assertions`\n  \
                 - anything that `Determinism::check` finds\n"
            );
        }
    }

    /// Compares with a pinned file. If the environment has `UPDATE_GOLDEN=1`, writes it instead.
    ///
    /// # Panics
    /// As [`check`](Self::check), and when the file can't be read or written. A missing file is a
    /// failure, so that CI can't pass with nothing pinned.
    #[track_caller]
    pub fn check_file(&self, path: impl AsRef<Path>) {
        let path = path.as_ref();
        let name = path.display();
        if env::var_os(UPDATE).is_some_and(|value| value == "1") {
            let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
            if let Err(error) = folder.and_then(|()| fs::write(path, self.to_string())) {
                panic!("can't write {name}: {error}");
            }
            return;
        }
        match fs::read_to_string(path) {
            Ok(pinned) => self.check(&pinned),
            Err(error) => panic!("can't read {name}: {error}\nTo write it, run with {UPDATE}=1."),
        }
    }

    fn compare(&self, pinned: &str) -> Result<(), String> {
        // An editor or git may have changed the line endings, or added a byte order mark.
        let lines = pinned.trim_start_matches('\u{feff}').lines().map(str::trim);
        let mut lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
        for (tick, &actual) in self.checksums.iter().enumerate() {
            let line = lines.next().ok_or_else(|| format!("nothing is pinned for tick {tick}"))?;
            let expected = line
                .strip_prefix(&format!("{tick} "))
                .and_then(|hex| u64::from_str_radix(hex, 16).ok())
                .ok_or_else(|| format!("{line:?} is not the checksum of tick {tick}"))?;
            if actual != expected {
                return Err(format!(
                    "the first difference is at tick {tick}: \
                     {actual:016x} here, {expected:016x} pinned"
                ));
            }
        }
        match lines.next() {
            Some(_) => Err(format!(
                "the match ends at tick {}, but more is pinned",
                self.checksums.len() - 1
            )),
            None => Ok(()),
        }
    }
}

impl fmt::Display for Golden {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "# Tick and checksum. To write them again, run the test with {UPDATE}=1.")?;
        let mut checksums = self.checksums.iter().enumerate();
        checksums.try_for_each(|(tick, checksum)| writeln!(f, "{tick} {checksum:016x}"))
    }
}

/// Users pin what this returns: any change to its frames or its draws breaks their tests.
fn checksums<S: Simulation>(
    runner: &mut Runner<S>,
    setup: &Setup,
    ticks: Tick,
    mut command: impl FnMut(&mut Rng, &S, Issuer) -> Option<S::Command>,
) -> Result<Vec<u64>, StateError> {
    // Neither is the stream that a world gets from the same seed.
    let mut seeds = Rng::new(setup.seed);
    let (mut for_seats, mut for_commands) =
        (Rng::new(seeds.next_u64()), Rng::new(seeds.next_u64()));
    let seats = (0..setup.seats).map(Seat);
    let mut last_changes = alloc::vec![Joined; setup.seats.into()];

    runner.start(setup, COMMAND_DEPTH)?;
    let mut checksums = Vec::from([runner.full_checksum()?]);
    for tick in 1..=ticks {
        for seat in seats.clone() {
            let last = &mut last_changes[seat.index()];
            *last = match tick {
                1 => Joined,
                // A drop is rare, and the way back is quick. Users' files pin these rules.
                _ => match (*last, for_seats.below(100)) {
                    (Joined | Reconnecting | Reconnected, 0) => Disconnected,
                    (Disconnected, 1..=20) => Reconnecting,
                    (Reconnecting, 21..=50) => Reconnected,
                    _ => continue,
                },
            };
            runner.stage_seat_change(seat, *last);
        }
        for issuer in seats.clone().map(Issuer::Player).chain([Issuer::Host]) {
            if let Some(command) = command(&mut for_commands, runner.world(), issuer) {
                let mut bytes = Vec::new();
                codec::encode(&command, &mut bytes)?;
                runner.stage_command(issuer, &bytes).map_err(StateError::new)?;
            }
        }
        runner.step();
        checksums.push(runner.full_checksum()?);
    }
    Ok(checksums)
}
