//! The wire, replay and checkpoint formats, against the bytes in `tests/golden`.
//!
//! After a change that is meant, `UPDATE_GOLDEN=1 cargo test --test formats` rewrites those files.
//! `docs/formats.md` says which changes also need a new version.

use std::path::Path;

use lockstep_room::{CommandError, Fault, Reason, RestoreError, Room, SeatState, codec};
use serde::Serialize;

#[test]
fn the_scripted_matches_give_the_golden_bytes() {
    if std::env::var_os("UPDATE_GOLDEN").is_some_and(|value| value == "1") {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden");
        for file in golden::files().unwrap() {
            std::fs::write(folder.join(file.name), file.made).unwrap();
        }
    } else if let Err(error) = golden::check() {
        panic!("{error}\nIf this is meant: UPDATE_GOLDEN=1 cargo test --test formats");
    }
}

#[test]
fn a_version_1_replay_still_plays() {
    golden::version_1_replay().unwrap();
}

#[test]
fn a_version_1_checkpoint_still_plays_on() {
    golden::version_1_checkpoint().unwrap();
}

#[test]
fn a_version_2_checkpoint_still_plays_on() {
    golden::version_2_checkpoint().unwrap();
}

const CHECKPOINT_1: &[u8] = include_bytes!("golden/v1/checkpoint.bin");
const CHECKPOINT_2: &[u8] = include_bytes!("golden/v2/checkpoint.bin");

/// A part of a file, and its check.
fn checked(bytes: &[u8]) -> Vec<u8> {
    [bytes, &codec::checksum(bytes).to_le_bytes()[..4]].concat()
}

fn record(kind: u8, payload: &[u8]) -> Vec<u8> {
    let head = [&[kind], &(payload.len() as u64).to_le_bytes()[..]].concat();
    [checked(&head), checked(payload)].concat()
}

/// The checkpoint of format 2, with one more record before its end.
fn extended(extra: &[u8]) -> Vec<u8> {
    let end = record(0, &[]);
    [CHECKPOINT_2.strip_suffix(&end[..]).unwrap(), extra, &end].concat()
}

/// What a room that is restored from a checkpoint writes in its turn.
fn rewritten(seats: u16, checkpoint: &[u8]) -> Result<Vec<u8>, RestoreError> {
    let config = golden::script::config(seats).build().unwrap();
    Ok(Room::restore_relay(config, checkpoint, 8)?.checkpoint().unwrap())
}

#[test]
fn an_unknown_record_is_skipped_in_format_2_and_refused_in_format_1() {
    let unknown = record(0xee, b"from a later release");
    assert_eq!(rewritten(4, &extended(&unknown)).unwrap(), rewritten(4, CHECKPOINT_2).unwrap());
    let format_1 = rewritten(3, &[CHECKPOINT_1, &unknown].concat());
    assert!(matches!(format_1, Err(RestoreError::Corrupt)), "{format_1:?}");
}

#[test]
fn a_damaged_checkpoint_of_format_2_is_refused() {
    let mut flipped = record(0xee, b"from a later release");
    flipped[20] ^= 1;
    let [no_such_seat, no_such_note] = [[1, 4, 0], [1, 0, 99]].map(|notes| record(2, &notes));
    let overlong = [CHECKPOINT_2, &[0]].concat();
    for bytes in [extended(&flipped), extended(&no_such_seat), extended(&no_such_note), overlong] {
        assert!(matches!(rewritten(4, &bytes), Err(RestoreError::Corrupt)));
    }
    for len in 1..CHECKPOINT_2.len() {
        assert!(matches!(rewritten(4, &CHECKPOINT_2[..len]), Err(RestoreError::Cut)), "{len}");
    }
}

#[test]
fn a_checkpoint_of_format_3_is_called_newer() {
    let preamble = checked(b"LSCHKPNT\x03\x00");
    assert!(matches!(rewritten(4, &preamble), Err(RestoreError::NewerVersion(3))));
}

/// The script shows only a few of these, and moving one would change the meaning of the rest.
#[test]
fn variants_keep_their_numbers() {
    fn assert_numbered<T: Serialize + std::fmt::Debug>(variants: &[T]) {
        for (number, variant) in variants.iter().enumerate() {
            let mut bytes = Vec::new();
            codec::encode(variant, &mut bytes).unwrap();
            assert_eq!(usize::from(bytes[0]), number, "{variant:?}");
        }
    }
    {
        use Reason::*;
        assert_numbered(&[
            ProtocolMismatch { room: 1, client: 2 },
            BuildMismatch { room: "1".into(), client: "2".into() },
            UnknownTicket,
            Full,
            AlreadyStarted,
            Kicked(String::new()),
            Expired,
            Left,
            Desynced,
            NoDonor,
            NoSnapshot,
            Superseded,
            Ended,
            HandedOver,
            Silent,
            TransferStalled,
            Crowded,
            Fault(lockstep_room::Fault::Flood),
            ConnectionLost,
            Unreachable,
            WorldFailed(String::new()),
        ]);
    }
    {
        use Fault::*;
        assert_numbered(&[Malformed, Unexpected, OutOfSequence, Flood, TooManyRefusals]);
    }
    {
        use CommandError::*;
        let too_large = TooLarge { size: 2, limit: 1 };
        assert_numbered(&[too_large, TooDeep, Malformed, TooFarAhead, QueueFull, NoSeat, Ended]);
    }
    {
        use SeatState::*;
        assert_numbered(&[Vacant, Reserved, Connected, Disconnected, Reconnecting, Left]);
    }
}
