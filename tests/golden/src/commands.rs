//! Commands that no encoder writes, which every platform must run or skip alike.
//!
//! Each goes into a replay's frame, so it takes the way that a peer's bytes take to a world.

use std::collections::BTreeMap;
use std::ffi::CString;

use lockstep_room::replay::{Player, Reader};
use lockstep_room::{Frame, Simulation, StateError, codec};
use serde::{Deserialize, Serialize};

use super::Outcome;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Command {
    Seq(Vec<u8>),
    Map(BTreeMap<u8, u8>),
    Text(String),
    Bytes(CString),
    Char(char),
    Units(Vec<()>),
    UnitMap(BTreeMap<(), ()>),
    Index(usize),
}

/// Each command's bytes, and what runs.
fn cases() -> Outcome<Vec<(Vec<u8>, Option<Command>)>> {
    use Command::*;
    let of_length_1: [(u8, &[u8], Command); 7] = [
        (0, &[7], Seq(vec![7])),
        (1, &[7, 8], Map([(7, 8)].into())),
        (2, b"a", Text("a".into())),
        (3, b"a", Bytes(CString::new("a")?)),
        (4, b"a", Char('a')),
        (5, &[], Units(vec![()])),
        (6, &[], UnitMap([((), ())].into())),
    ];
    let mut cases = Vec::new();
    for (variant, body, command) in of_length_1 {
        for size in 2..=11 {
            let bytes = [&[variant, 0x81], &[0x80; 9][..size - 2], &[0], body].concat();
            cases.push((bytes, (size <= 10).then(|| command.clone())));
        }
        // A length that is cut to 32 or 64 bits would take some of these for 1.
        for length in [u32::MAX.into(), (1 << 32) + 1, u64::MAX.into(), (1u128 << 64) + 1] {
            cases.push(([encoded(&(variant, length))?, body.into()].concat(), None));
        }
    }
    cases.extend([
        (vec![0, 0x80, 0x80, 0x80, 0x80, 0x80, 0], Some(Seq(Vec::new()))),
        (vec![4, 2, b'a', b'b'], None),
        (encoded(&(5u8, 1027u32))?, Some(Units(vec![(); 1027]))),
        (encoded(&(5u8, 1028u32))?, None),
        (vec![7, 0x81, 0x80, 0x80, 0x80, 0x80, 0], Some(Index(1))),
        (encoded(&(7u8, u32::MAX))?, Some(Index(u32::MAX as usize))),
    ]);
    Ok(cases)
}

pub fn check() -> Outcome {
    for (bytes, expected) in cases()? {
        let mut player = Player::new(Reader::new(replay_of(&bytes)?), "", Last(None))?;
        player.play_to_end()?;
        let Last(ran) = player.into_world();
        if ran != expected {
            return Err(
                format!("the command {bytes:02x?} runs as {ran:?}, not {expected:?}").into()
            );
        }
    }
    Ok(())
}

/// Keeps the last command that ran.
struct Last(Option<Command>);

impl Simulation for Last {
    type Command = Command;

    fn step(&mut self, frame: &Frame<'_, Command>) {
        self.0 = frame.commands().last().map(|(_, command)| command.clone());
    }
    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        codec::encode(&self.0, out)
    }
    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        codec::decode_into(&mut self.0, bytes)
    }
}

/// A replay of one tick, at which seat 0 gives `command`. `docs/formats.md` has the layout.
fn replay_of(command: &[u8]) -> Outcome<Vec<u8>> {
    let checked = |bytes: &[u8]| [bytes, &(codec::checksum(bytes) as u32).to_le_bytes()].concat();
    let record = |kind: u8, payload: &[u8]| {
        let head = [&[kind][..], &(payload.len() as u64).to_le_bytes()].concat();
        [checked(&head), checked(payload)].concat()
    };
    let frame = encoded(&(4u8, command))?;
    let parts = [
        checked(b"LSREPLAY\x01\x00"),
        record(1, &[0, 0, 0, 1, 30, 0, 64, 1, 0]),
        record(2, &encoded(&(1u8, 0u8, frame))?),
        record(4, &[1, 0]),
    ];
    Ok(parts.concat())
}

fn encoded(value: &impl Serialize) -> Outcome<Vec<u8>> {
    let mut bytes = Vec::new();
    codec::encode(value, &mut bytes)?;
    Ok(bytes)
}
