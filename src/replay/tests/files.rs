//! Files that are joined, growing, foreign or hostile.

use proptest::prelude::*;

use super::*;
use crate::format::bytes::MAX_TICK;
use crate::format::file::{self, HEAD_LEN, PREAMBLE_LEN};

pub(super) fn record(kind: u8, payload: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    file::write_record(&mut bytes, kind, &[payload]);
    bytes
}

fn preamble(magic: &file::Magic, version: u16) -> Vec<u8> {
    let mut bytes = Vec::new();
    file::write_preamble(&mut bytes, magic, version);
    bytes
}

fn changed(tick: Tick, change: fn(&mut wire::Header)) -> Vec<u8> {
    let mut header = header(tick);
    change(&mut header);
    Writer::new(&header, Options::default()).out
}

#[test]
fn each_wrong_file_has_its_own_error() {
    assert_eq!(play(&[]), Err(Error::Empty));
    for other in [&b"x"[..], &[0; 100], &preamble(b"LSOTHERS", 1)] {
        assert_eq!(play(other), Err(Error::NotAReplay));
    }
    let (found, supported) = (3, 2);
    let newer = Error::NewerVersion { found, supported };
    assert_eq!(play(&preamble(&wire::MAGIC, 3)), Err(newer));
    let other_build = Err(Error::OtherBuild { recorded: "old".into(), expected: BUILD.into() });
    let old = |header: &mut wire::Header| header.build_id = "old".into();
    assert_eq!(play(&changed(0, old)), other_build);
    assert_eq!(play(&[whole(3), changed(3, old)].concat()), other_build);
    let offset = whole(3).len() as u64;
    let trailing = [&whole(3)[..], b"\n"].concat();
    assert_eq!(play(&trailing), Err(Error::Corrupt { offset }));
}

/// Two segments, and where each record ends, with the last tick that it holds.
fn handed_over() -> (Vec<u8>, Vec<(usize, Tick)>) {
    let segments = [
        with_world(&header(0), 13, Some(Ending::HandedOver)),
        with_world(&header(13), 23, Some(Ending::Ended)),
    ];
    let bytes = segments.concat();
    let (mut end, mut tick) = (0, 0);
    let mut ends = alloc::vec![(end, tick)];
    while end < bytes.len() {
        let found = file::read_record(&bytes[end..]).ok();
        if let Some(Ok(wire::Payload::Batch(batch))) =
            found.map(|record| wire::Payload::read(record, 2))
        {
            tick = batch.last;
        }
        end += found.map_or(PREAMBLE_LEN, |found| found.size());
        ends.push((end, tick));
    }
    (bytes, ends)
}

#[test]
fn a_cut_or_a_flip_at_any_byte_spares_the_records_before_it() {
    let (bytes, ends) = handed_over();
    let handover = with_world(&header(0), 13, Some(Ending::HandedOver)).len();
    let outcome = |file: &[u8]| match open(file) {
        Ok(mut player) => (player.play_to_end(), player.tick()),
        Err(error) => (Err(error), 0),
    };
    for at in 0..bytes.len() {
        let &(offset, tick) = ends.iter().rfind(|&&(end, _)| end <= at).unwrap();
        let offset = offset as u64;
        let expected = match at {
            0 => Err(Error::Empty),
            _ if at == handover => Ok(Ending::HandedOver),
            _ => Err(Error::Cut { tick, offset }),
        };
        assert_eq!(outcome(&bytes[..at]), (expected, tick), "cut at {at}");
        for mask in 1..=255 {
            let mut flipped = bytes.clone();
            flipped[at] ^= mask;
            let expected = (Err(Error::Corrupt { offset }), tick);
            assert_eq!(outcome(&flipped), expected, "{mask:#x} at {at}");
        }
    }
}

#[test]
fn continuous_segments_play_as_one() {
    for ending in [Some(Ending::HandedOver), None] {
        let first = with_world(&header(0), 13, ending);
        assert_eq!(play(&first).ok(), ending);
        assert_eq!(Reader::new(&first).summary().unwrap().ending, ending);
        let mut player = open([first, relayed(13, 40, &[16])].concat()).unwrap();
        assert_eq!(player.play_to_end(), Ok(Ending::Ended));
        assert_eq!(player.verified_tick(), Some(16));
        assert_eq!(player.world().state, state_at(40));
    }
}

#[test]
fn a_segment_that_does_not_follow_on_is_refused() {
    let first = with_world(&header(0), 13, Some(Ending::HandedOver));
    let (offset, expected) = (first.len() as u64, 13);
    let joined = |second: Vec<u8>| play(&[first.clone(), second].concat()).unwrap_err();
    for found in [0, 12, 14] {
        let error = Error::Discontinuous { offset, expected, found };
        assert_eq!(joined(relayed(found, 20, &[])), error);
    }
    for second in [
        changed(13, |header| header.match_id += 1),
        changed(13, |header| header.setup.seed += 1),
        changed(13, |header| header.command_depth += 1),
    ] {
        assert_eq!(joined(second), Error::OtherMatch { offset });
    }
}

#[test]
fn a_later_segment_alone_plays_from_its_first_keyframe() {
    let relay = relayed(13, 20, &[]);
    assert_eq!(open(&relay).err(), Some(Error::NoKeyframe { tick: 20 }));
    let file = [relay, with_world(&header(20), 25, Some(Ending::Ended))].concat();
    let mut player = open(file).unwrap();
    assert_eq!(player.reader_mut().header().unwrap().first_tick, 13);
    assert_eq!(player.step(), Ok(Some(21)));
    assert_eq!(player.seek(15), Err(Error::NoKeyframe { tick: 15 }));
}

#[test]
fn a_growing_file_plays_on() {
    let file = whole(33);
    let (head, rest) = file.split_at(Writer::new(&header(0), Options::default()).out.len());
    let mut player = open(head.to_vec()).unwrap();
    for &byte in rest {
        assert!(matches!(player.play_to_end(), Err(Error::Cut { .. })));
        let summary = player.reader_mut().summary().unwrap();
        assert_eq!((summary.last_tick, summary.ending), (player.tick(), None));
        player.reader_mut().source_mut().push(byte);
    }
    assert_eq!(player.play_to_end(), Ok(Ending::Ended));
    assert_eq!(player.world().steps.get(), 33);
}

#[cfg(feature = "std")]
#[test]
fn a_failed_read_can_be_repeated() {
    use std::io::{self, Cursor, Read, Seek};

    struct Flaky(Cursor<Vec<u8>>, u32);
    impl Read for Flaky {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.1 += 1;
            match self.1 % 5 {
                0 => Err(io::Error::other("unplugged")),
                _ => self.0.by_ref().take(100).read(buffer),
            }
        }
    }
    impl Seek for Flaky {
        fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
            self.0.seek(to)
        }
    }

    let mut reader = Reader::new(IoSource::new(Flaky(Cursor::new(whole(200)), 0)));
    let (offset, cause) = (0, "unplugged".into());
    assert_eq!(reader.header(), Err(Error::Read { offset, cause }));
    let mut player = Player::new(reader, BUILD, World::default()).unwrap();
    assert!((0..100).any(|_| player.seek(155).is_ok()));
    assert!((0..100).any(|_| player.play_to_end().is_ok()));
    assert_eq!(player.world().state, state_at(200));
}

#[test]
fn a_claimed_length_is_capped_and_never_allocated() {
    let start = Writer::new(&header(0), Options::default()).out;
    let offset = start.len() as u64;
    let claiming = |len: u64, limit| {
        let head = [&[wire::BATCH][..], &len.to_le_bytes()].concat();
        let check = (codec::checksum(&head) as u32).to_le_bytes();
        let reader = Reader::new([&start[..], &head, &check].concat()).with_record_limit(limit);
        Player::new(reader, BUILD, World::default())?.step()
    };
    for (len, limit) in [(101, 100), (u64::MAX, usize::MAX)] {
        let error = Error::RecordTooLarge { offset, len, limit };
        assert_eq!(claiming(len, limit), Err(error));
    }
    for (len, limit) in [(100, 100), (usize::MAX as u64 - 100, usize::MAX)] {
        assert_eq!(claiming(len, limit), Err(Error::Cut { tick: 0, offset }));
    }
}

#[test]
fn impossible_records_are_malformed() {
    let start = Writer::new(&header(0), Options::default()).out;
    let offset = start.len() as u64;
    for (what, bad) in [
        ("an unknown kind", record(9, &[])),
        ("a second header", start[PREAMBLE_LEN..].to_vec()),
        ("a frame for tick 0", record(wire::BATCH, &[0, 0, 0])),
        ("a skipped tick", record(wire::BATCH, &[2, 0, 0])),
        ("half a frame", record(wire::BATCH, &[1, 0, 5, 0])),
        ("no such seat", record(wire::BATCH, &[1, 0, 2, 3 << 2, 0])),
        ("half a checksum", record(wire::BATCH, &[1, 2, 0, 0])),
        ("a checksum before its frame", record(wire::BATCH, &[1, 9, 1, 0, 0, 0, 0, 0, 0, 0, 0])),
        ("a keyframe out of place", record(wire::KEYFRAME, &[1; 10])),
        ("an end out of place", record(wire::END, &[1, 0])),
        ("an unknown ending", record(wire::END, &[0, 2])),
    ] {
        let file = [&start[..], &bad].concat();
        assert_eq!(play(&file), Err(Error::Malformed { offset }), "{what}");
    }
    let offset = PREAMBLE_LEN as u64;
    for file in [
        changed(0, |header| header.command_depth = u32::MAX),
        changed(0, |header| header.setup.seats = 0),
        changed(0, |header| header.setup.tick_rate = 0),
        changed(0, |header| header.tick = MAX_TICK + 1),
        [preamble(&wire::MAGIC, 1), record(wire::END, &[0, 0])].concat(),
    ] {
        assert_eq!(play(&file), Err(Error::Malformed { offset }));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000,
        rng_seed: proptest::test_runner::RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// The container's checksums are made good again, so the edits reach the parsers.
    #[test]
    fn edited_records_never_panic(
        edits in prop::collection::vec((0..12usize, 0..40usize, any::<u8>(), 0..11usize), 1..3),
        target in 0..40u64,
    ) {
        let original = whole(33);
        let (preamble, mut rest) = original.split_at(PREAMBLE_LEN);
        let mut file = preamble.to_vec();
        for number in 0.. {
            let Ok(found) = file::read_record(rest) else { break };
            let mut payload = found.payload.to_vec();
            for &(_, at, byte, count) in edits.iter().filter(|edit| edit.0 == number) {
                let at = at.min(payload.len());
                payload.splice(at..payload.len().min(at + 1), [byte].repeat(count));
            }
            file.extend(record(found.kind, &payload));
            rest = &rest[found.size()..];
        }
        prop_assert!(rest.len() < HEAD_LEN);
        if let Ok(mut player) = open(&file) {
            let played = player.play_to_end();
            let summary = player.reader_mut().summary();
            if played.is_ok() {
                prop_assert_eq!(summary.map(|summary| summary.last_tick), Ok(player.tick()));
            }
            if player.seek(target).is_ok() {
                prop_assert_eq!(player.tick(), target);
            }
        }
    }
}
