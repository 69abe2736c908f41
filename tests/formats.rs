//! The wire, replay and checkpoint formats, against the bytes in `tests/golden`.
//!
//! After a change that is meant, `UPDATE_GOLDEN=1 cargo test --test formats` rewrites those files.
//! If a layout changed, and not just what is sent when, its version must rise too: see
//! `docs/formats.md`.

use std::path::Path;

use lockstep_room::{CommandError, Fault, Reason, SeatState, codec};
use serde::Serialize;

#[test]
fn the_scripted_match_gives_the_golden_bytes() {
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
