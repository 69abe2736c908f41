//! Pinned checksums.

use std::process::Command;
use std::{env, fs};

use lockstep_room::testkit::Golden;
use lockstep_room::{Frame, Setup, Simulation, StateError, codec};

use crate::Report;

const PINNED: &str = include_str!("golden.txt");

/// A digest of everything in every frame, so that the pinned file pins the match itself.
struct Digest {
    value: u64,
    slip_at: u64,
}

impl Simulation for Digest {
    type Command = u64;

    fn step(&mut self, frame: &Frame<'_, u64>) {
        let changes = frame.seat_changes().iter();
        let changes: Vec<_> = changes.map(|(seat, c)| (seat, format!("{c:?}"))).collect();
        let mut bytes = Vec::new();
        codec::encode(&(self.value, changes, frame.commands()), &mut bytes).unwrap();
        self.value = codec::checksum(&bytes) ^ u64::from(frame.tick() == self.slip_at);
    }
    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        codec::encode(&self.value, out)
    }
    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        codec::decode_into(&mut self.value, bytes)
    }
}

fn play(ticks: u64, slip_at: u64) -> Golden {
    let world = Digest { value: 0, slip_at };
    Golden::play(world, &Setup::new(7, 16), ticks, |rng, _, _| {
        rng.chance(0.3).then(|| rng.below(1000))
    })
}

/// If this fails, so will the golden check of every game.
#[test]
fn the_match_is_the_same_in_every_release() {
    play(40, 0).check(PINNED);
    play(40, 0).check(&format!("\u{feff}{}", PINNED.replace('\n', "\r\n")));
}

#[test]
fn the_first_differing_tick_is_named() {
    Report::of(|| play(40, 17).check(PINNED)).says("the first difference is at tick 17:");
}

#[test]
fn too_little_or_too_much_is_a_failure() {
    Report::of(|| play(40, 0).check("")).says("nothing is pinned for tick 0");
    Report::of(|| play(41, 0).check(PINNED)).says("nothing is pinned for tick 41");
    Report::of(|| play(39, 0).check(PINNED)).says("ends at tick 39, but more is pinned");
    Report::of(|| play(40, 0).check("<<<<<<< ours")).says("not the checksum of tick 0");
}

/// Runs itself in a child process, since a test can't safely change its own environment.
#[test]
fn a_file_is_written_only_on_request() {
    if let Some(path) = env::var_os("GOLDEN_TEST_FILE") {
        return play(40, 0).check_file(path);
    }
    let folder = format!("{}/golden-{}", env!("CARGO_TARGET_TMPDIR"), std::process::id());
    let path = format!("{folder}/pinned.txt");
    let passes = |update| {
        let mut child = Command::new(env::current_exe().unwrap());
        child.arg("a_file_is_written_only_on_request");
        child.env("GOLDEN_TEST_FILE", &path).env("UPDATE_GOLDEN", update);
        child.output().unwrap().status.success()
    };
    assert!(!passes("0"), "nothing is pinned yet");
    assert!(passes("1") && passes("0"));
    fs::write(&path, play(40, 17).to_string()).unwrap();
    assert!(!passes("0"), "other checksums are pinned");
    fs::remove_dir_all(folder).unwrap();
}
