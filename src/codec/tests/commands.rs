//! How the rest of the crate reads and writes through the codec.

use super::*;
use crate::format::control::Limits;
use crate::format::frame::Entry;
use crate::runner::Runner;
use crate::{CommandError, Frame, Issuer, Setup, Simulation};

/// Counts its commands.
struct Tally(usize);

impl Simulation for Tally {
    type Command = Vec<u8>;

    fn step(&mut self, frame: &Frame<'_, Vec<u8>>) {
        self.0 += frame.commands().len();
    }
    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        encode(&self.0, out)
    }
    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        decode_into(&mut self.0, bytes)
    }
}

#[test]
fn a_length_of_six_bytes_is_kept_out_of_frames_but_runs_if_it_is_in_one() {
    let padded = [0x80, 0x80, 0x80, 0x80, 0x80, 0];
    let mut runner = Runner::new(Tally(0));
    runner.start(&Setup::new(0, 1), 64).unwrap();
    assert_eq!(runner.stage_command(Issuer::Host, &padded), Err(CommandError::Malformed));
    assert_eq!(runner.stage_command(Issuer::Host, &padded[1..]), Ok(()));
    runner.step();
    assert_eq!(runner.world().0, 1);

    let mut frame = Vec::new();
    Entry::Command(Issuer::Host, &padded).write(&mut frame);
    runner.run(&frame, |_| {}).unwrap();
    assert_eq!(runner.world().0, 2);
}

#[test]
fn a_command_deeper_than_any_state_is_still_too_deep() {
    let tree = (0..700).fold(Tree::Leaf, |inner, _| Tree::Boxed(inner.into()));
    assert_eq!(Limits::DEFAULT.encode_command(&tree, &mut Vec::new()), Err(CommandError::TooDeep));
}
