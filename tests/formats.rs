//! The wire, replay, checkpoint and saved-game formats, against the bytes in `tests/golden`.
//!
//! After a change that is meant, `UPDATE_GOLDEN=1 cargo test --test formats` rewrites those files.
//! `docs/formats.md` says which changes also need a new version.

use std::path::Path;

use golden::rig::Rig;
use golden::script::{client, config, say};
use golden::world::World;
use lockstep_room::{
    CommandError, Fault, Reason, RestoreError, Room, SavedGame, SavedGameError, SeatState, codec,
};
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

#[test]
fn a_checkpoint_of_a_lobby_still_starts_its_match() {
    golden::checkpoint_of_a_lobby().unwrap();
}

#[test]
fn a_checkpoint_of_a_players_pause_still_plays_on() {
    golden::checkpoint_of_a_pause().unwrap();
}

#[test]
fn a_replay_with_profiles_still_plays() {
    golden::replay_with_profiles().unwrap();
}

#[test]
fn a_version_1_saved_game_still_plays_on() {
    golden::version_1_saved_game().unwrap();
}

#[test]
fn compressed_files_still_open() {
    golden::compressed_files().unwrap();
}

const SAVED_GAME: &[u8] = include_bytes!("golden/v1/saved.bin");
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

/// A checkpoint of format 2 or a saved game, with one more record before its end.
fn extended(file: &[u8], extra: &[u8]) -> Vec<u8> {
    let end = record(0, &[]);
    [file.strip_suffix(&end[..]).unwrap(), extra, &end].concat()
}

/// What a room that is restored from a checkpoint writes in its turn.
fn rewritten(seats: u16, checkpoint: &[u8]) -> Result<Vec<u8>, RestoreError> {
    let config = config(seats).build().unwrap();
    Ok(Room::restore_relay(config, checkpoint, 8)?.checkpoint().unwrap())
}

#[test]
fn an_unknown_record_is_skipped_in_format_2_and_refused_in_format_1() {
    let unknown = record(0xee, b"from a later release");
    assert_eq!(
        rewritten(4, &extended(CHECKPOINT_2, &unknown)).unwrap(),
        rewritten(4, CHECKPOINT_2).unwrap()
    );
    let format_1 = rewritten(3, &[CHECKPOINT_1, &unknown].concat());
    assert!(matches!(format_1, Err(RestoreError::Corrupt)), "{format_1:?}");
}

#[test]
fn a_damaged_checkpoint_of_format_2_is_refused() {
    let mut flipped = record(0xee, b"from a later release");
    flipped[20] ^= 1;
    let [no_such_seat, no_such_note] = [[1, 4, 0], [1, 0, 99]].map(|notes| record(2, &notes));
    let overlong = [CHECKPOINT_2, &[0]].concat();
    let damaged = [flipped, no_such_seat, no_such_note].map(|extra| extended(CHECKPOINT_2, &extra));
    for bytes in damaged.into_iter().chain([overlong]) {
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

#[test]
fn a_room_that_uses_nothing_new_writes_format_1() {
    let config = config(1).record(true).build().unwrap();
    let mut rig = Rig::speaking(2, Room::new(config, World::default()).unwrap());
    rig.add(client(0xa1), false).unwrap();
    rig.peers[0].client.submit(&say("hello")).unwrap();
    let in_the_lobby = rig.room.checkpoint().unwrap();
    rig.until("the command", |rig| rig.room.stats().commands == 1).unwrap();
    // Saving a game leaves no trace in the room's other files.
    rig.room.save_game().unwrap();
    let running = rig.room.hand_over().unwrap();
    rig.poll_room().unwrap();
    assert_eq!([&in_the_lobby[..10], &running[..10]], [b"LSCHKPNT\x01\x00"; 2]);
    assert_eq!(&rig.replay[..10], b"LSREPLAY\x01\x00");
}

#[test]
fn a_saved_game_is_written_as_it_was_read() {
    assert_eq!(SavedGame::read(SAVED_GAME).unwrap().to_bytes(), SAVED_GAME);
}

#[test]
fn every_cut_of_a_saved_game_is_called_cut() {
    for len in 1..SAVED_GAME.len() {
        assert_eq!(SavedGame::read(&SAVED_GAME[..len]), Err(SavedGameError::Cut), "{len}");
    }
}

#[test]
fn every_changed_byte_of_a_saved_game_is_noticed() {
    for (at, bits) in (0..SAVED_GAME.len()).flat_map(|at| (1..=255).map(move |bits| (at, bits))) {
        let mut bytes = SAVED_GAME.to_vec();
        bytes[at] ^= bits;
        let is_magic = at < 8;
        let error = if is_magic { SavedGameError::NotASavedGame } else { SavedGameError::Corrupt };
        assert_eq!(SavedGame::read(&bytes), Err(error), "byte {at}, bits {bits:02x}");
    }
}

#[test]
fn other_files_are_not_saved_games() {
    for file in [&[], &include_bytes!("golden/v1/replay.bin")[..], CHECKPOINT_1, CHECKPOINT_2] {
        assert_eq!(SavedGame::read(file), Err(SavedGameError::NotASavedGame));
    }
    assert!(matches!(rewritten(3, SAVED_GAME), Err(RestoreError::NotACheckpoint)));
}

#[test]
fn a_saved_game_of_version_2_is_called_newer() {
    let newer = [&checked(b"LSSAVEGM\x02\x00"), &SAVED_GAME[14..]].concat();
    assert_eq!(SavedGame::read(&newer), Err(SavedGameError::NewerVersion(2)));
}

#[test]
fn an_unknown_record_of_a_saved_game_is_checked_and_skipped() {
    let mut unknown = record(0xee, b"from a later release");
    assert_eq!(SavedGame::read(&extended(SAVED_GAME, &unknown)).unwrap().to_bytes(), SAVED_GAME);
    unknown[20] ^= 1;
    assert_eq!(SavedGame::read(&extended(SAVED_GAME, &unknown)), Err(SavedGameError::Corrupt));
}

/// Each file is put together by hand from `docs/formats.md`, so all its checks are right.
#[test]
fn a_saved_game_that_no_room_writes_is_damaged() {
    let read = |records: &[&[u8]]| {
        SavedGame::read(&[checked(b"LSSAVEGM\x01\x00"), records.concat()].concat())
    };
    // Build "b", seed 7, one seat, 30 Hz and no data. Then profiles, tick 5, checksum 9 and seats.
    let header = |profiles: &[u8], seats: &[u8]| {
        record(1, &[&[1, b'b', 7, 1, 30, 0], profiles, &[5, 9], seats].concat())
    };
    let (sound, state, end) = (header(&[1, 1, 42], &[1, 2]), record(2, b"state"), record(0, &[]));
    let saved = read(&[&sound, &state, &end]).unwrap();
    assert_eq!((saved.tick(), saved.seats()), (5, &[SeatState::Connected][..]));
    assert_eq!((&saved.setup().profiles, saved.state()), (&vec![vec![42]], &b"state"[..]));

    let cases: [(&str, &[&[u8]]); 7] = [
        ("no header", &[&state, &end]),
        ("no state", &[&sound, &end]),
        ("a byte after the end", &[&sound, &state, &end, &[0]]),
        ("a byte after the header", &[&header(&[0], &[1, 2, 0]), &state, &end]),
        ("too many profiles", &[&header(&[2, 0, 0], &[1, 2]), &state, &end]),
        ("too few seats", &[&header(&[0], &[0]), &state, &end]),
        ("no such seat state", &[&header(&[0], &[1, 6]), &state, &end]),
    ];
    for (case, records) in cases {
        assert_eq!(read(records), Err(SavedGameError::Corrupt), "{case}");
    }
}

#[test]
fn a_compressed_state_must_be_as_long_as_it_claims() {
    // A state of kind 2, its length, and one block of three bytes as they are.
    let read = |len: &[u8]| {
        let packed = record(16, &[&[2], len, &[3 << 2], b"abc"].concat());
        SavedGame::read(&extended(SAVED_GAME, &packed)).map(|saved| saved.state().to_vec())
    };
    assert_eq!(read(&[3]), Ok(b"abc".to_vec()));
    for len in [&[2][..], &[4], &[0x80, 0x80, 0x80, 0x80, 2], &[0xff, 0xff, 0xff, 0xff, 0xff, 0x7f]]
    {
        assert_eq!(read(len), Err(SavedGameError::Corrupt), "{len:?}");
    }
}

#[test]
fn a_saved_game_holds_no_ticket() {
    let has_ticket = |file: &[u8]| {
        let numbers = [0xa1, 0xb2, 0xc3, 0xd4];
        file.windows(4).any(|part| numbers.iter().any(|&number| part == [number; 4]))
    };
    assert!(has_ticket(include_bytes!("golden/v2/paused.bin")), "the match has other tickets");
    assert!(!has_ticket(SAVED_GAME));
    assert!(!has_ticket(&golden::todays_saved_game().unwrap()));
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
