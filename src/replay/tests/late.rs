//! Format 2: late keyframes, and records of unknown kinds.

use proptest::prelude::*;

use super::files::record;
use super::playing::{open_fed, seek, supply};
use super::*;

const LATE: Options = Options { late_keyframes: true, compress: false };

/// What a player sent for a keyframe.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Sent {
    Right,
    /// It loads, to another checksum.
    Wrong,
    Garbage,
}
use Sent::{Garbage, Right, Wrong};

/// A relay room's segment. At each tenth tick, and at the first, it asks for a keyframe, and `lag`
/// ticks later it records all that `sent` gives for that tick.
fn segment(first: Tick, last: Tick, lag: Tick, sent: impl Fn(Tick) -> Vec<Sent>) -> Writer {
    let mut writer = Writer::new(&header(first), LATE);
    let mut state = state_at(first);
    let mut states = alloc::vec![state];
    for tick in first + 1..=last {
        write_frame(&mut writer, tick);
        state = mix(state, tick as u8);
        states.push(state);
        if tick % 5 == 0 {
            writer.flush();
        }
        let Some(past) = tick.checked_sub(lag).filter(|&past| past >= first) else { continue };
        let state = states[(past - first) as usize];
        if past % 2 == 0 {
            writer.checksum(past, state);
        }
        if past % 10 != 0 && past != first {
            continue;
        }
        for sent in sent(past) {
            let bytes = match sent {
                Right => postcard::to_allocvec(&state).unwrap(),
                Wrong => postcard::to_allocvec(&!state).unwrap(),
                Garbage => Vec::new(),
            };
            writer.keyframe(past, state, bytes.into());
        }
    }
    writer
}

fn ended(mut writer: Writer) -> Vec<u8> {
    writer.end(false);
    writer.out
}

fn right(_: Tick) -> Vec<Sent> {
    [Right].into()
}

/// Keyframes that are right, but for those of these ticks.
fn wrong_at(ticks: &[Tick], sent: Sent) -> impl Fn(Tick) -> Vec<Sent> {
    move |tick| [if ticks.contains(&tick) { sent } else { Right }].into()
}

/// Seeks through a feed that gives `chunk` bytes at a time. Returns the steps and the requests.
fn seek_fed(player: &mut Player<World, Feed>, file: &[u8], chunk: usize, tick: Tick) -> (u64, u64) {
    player.world().steps.set(0);
    let mut requests = 0;
    while let error @ Some(_) = player.seek(tick).err() {
        supply(player.reader_mut().source_mut(), file, chunk, error);
        requests += 1;
    }
    assert_eq!(player.tick(), tick);
    (player.world().steps.get(), requests)
}

#[test]
fn a_seek_steps_less_than_an_interval_or_the_lateness() {
    for lag in [1, 7, 10, 23] {
        let file = ended(segment(0, 70, lag, right));
        for (from, to) in (0..=45).flat_map(|from| (0..=45u64).map(move |to| (from, to))) {
            let mut player = open(&file).unwrap();
            seek(&mut player, from);
            let steps = seek(&mut player, to);
            assert!(steps < lag.max(10), "{steps} steps from {from} to {to}, {lag} late");
            assert_eq!(player.play_to_end(), Ok(Ending::Ended));
            assert_eq!(player.world().state, state_at(70));
        }
    }
}

#[test]
fn a_step_back_in_a_long_match_reads_and_steps_little() {
    let file = ended(segment(0, 20_000, 7, right));
    let mut player = open_fed(&file, 64);
    seek_fed(&mut player, &file, 64, 20_000);
    for tick in [19_999, 19_998, 10_240, 10_239, 3] {
        let (steps, requests) = seek_fed(&mut player, &file, 64, tick);
        assert_eq!(player.world().state, state_at(tick));
        assert!(steps < 10, "{steps} steps to {tick}");
        assert!(requests < 100, "{requests} of {} chunks", file.len() / 64);
    }
}

#[test]
fn a_short_seek_does_not_read_to_the_end_for_a_keyframe_that_never_came() {
    let file = ended(segment(0, 5000, 7, |_| Vec::new()));
    let (steps, requests) = seek_fed(&mut open_fed(&file, 64), &file, 64, 20);
    assert_eq!(steps, 20);
    assert!(requests < 40, "{requests} of {} chunks", file.len() / 64);
}

#[test]
fn a_wrong_keyframe_gives_way_to_an_earlier_one() {
    for sent in [Wrong, Garbage] {
        let file = ended(segment(0, 70, 3, wrong_at(&[0, 10, 40, 50], sent)));
        let mut player = open(&file).unwrap();
        assert_eq!(player.play_to_end(), Ok(Ending::Ended));
        assert_eq!(seek(&mut player, 55), 25);
        assert_eq!(seek(&mut player, 15), 15);
        assert_eq!(seek(&mut player, 38), 8);
        // The world is put back after each try, so it is still the nearest place.
        assert_eq!(seek(&mut player, 55), 17);
        assert_eq!(player.play_to_end(), Ok(Ending::Ended));
    }
}

#[test]
fn of_keyframes_that_share_a_tick_the_right_one_is_used() {
    for sent in [[Right, Wrong, Wrong], [Wrong, Right, Garbage], [Garbage, Wrong, Right]] {
        let mut player = open(ended(segment(0, 70, 3, |_| sent.into()))).unwrap();
        for tick in [66, 45, 24] {
            assert_eq!(seek(&mut player, tick), tick % 10);
        }
    }
}

#[test]
fn a_seek_past_countless_wrong_keyframes_steps_from_the_start() {
    for (first, usable) in [(0, 0), (13, 30)] {
        let sent = |tick| [if tick == usable { Right } else { Wrong }].into();
        let mut player = open(ended(segment(first, 1000, 3, sent))).unwrap();
        player.play_to_end().unwrap();
        assert_eq!(seek(&mut player, 995), 995 - usable);
    }
}

#[test]
fn a_file_that_begins_in_mid_match_plays_from_its_first_usable_keyframe() {
    for (wrong, start) in [(&[][..], 13), (&[13], 20), (&[13, 20, 40], 30)] {
        let mut player = open(ended(segment(13, 70, 17, wrong_at(wrong, Wrong)))).unwrap();
        assert_eq!((player.tick(), player.verified_tick()), (start, Some(start)));
        assert_eq!(player.step(), Ok(Some(start + 1)));
        assert_eq!(player.seek(start - 1), Err(Error::NoKeyframe { tick: start - 1 }));
        assert_eq!(player.world().state, state_at(start + 1));
        assert_eq!(player.play_to_end(), Ok(Ending::Ended));
        assert_eq!((player.world().state, player.verified_tick()), (state_at(70), Some(52)));
        assert_eq!(seek(&mut player, start), 0);
    }
    let hopeless = ended(segment(13, 70, 17, |_| [Wrong].into()));
    assert_eq!(open(hopeless).err(), Some(Error::NoKeyframe { tick: 70 }));
}

#[test]
fn a_keyframe_of_another_world_is_a_desync_only_once_it_is_loaded() {
    let mut writer = Writer::new(&header(0), LATE);
    (1..=4).for_each(|tick| write_frame(&mut writer, tick));
    writer.keyframe(2, 99, vec![99].into());
    writer.checksum(4, state_at(4));
    let mut player = open(ended(writer)).unwrap();
    assert_eq!(player.play_to_end(), Ok(Ending::Ended));
    player.seek(3).unwrap();
    assert!(matches!(player.play_to_end(), Err(Error::Desync { tick: 4, .. })));
}

#[test]
fn unknown_records_are_checked_and_skipped() {
    let original = ended(segment(0, 33, 3, right));
    let (start, rest) = original.split_at(Writer::new(&header(0), Options::default()).out.len());
    let offset = start.len() as u64;
    for kind in [0, 6, 0x4d, 0xff] {
        let mut file = [start, &record(kind, b"from a later release"), rest].concat();
        let mut player = open(&file).unwrap();
        assert_eq!(player.play_to_end(), Ok(Ending::Ended));
        assert_eq!(seek(&mut player, 25), 5);
        file[start.len() + 20] ^= 1;
        assert_eq!(play(&file), Err(Error::Corrupt { offset }));
    }
}

#[test]
fn a_late_keyframe_out_of_place_is_malformed_and_never_written() {
    let late = |tick| record(wire::LATE_KEYFRAME, &[tick, 0, 0, 0, 0, 0, 0, 0, 0]);
    let format_1 = || {
        let mut writer = Writer::new(&header(13), Options::default());
        (14..=25).for_each(|tick| write_frame(&mut writer, tick));
        writer
    };
    for (what, mut writer, tick) in [
        ("in format 1", format_1(), 20),
        ("before the segment", segment(13, 25, 3, |_| Vec::new()), 12),
        ("before the last one", segment(13, 25, 3, right), 19),
        ("ahead of the frames", segment(13, 25, 3, right), 26),
    ] {
        writer.flush();
        let offset = writer.out.len() as u64;
        let file = [&writer.out[..], &late(tick)].concat();
        assert_eq!(Reader::new(file).summary(), Err(Error::Malformed { offset }), "{what}");
        if what != "in format 1" {
            writer.keyframe(tick.into(), 0, Default::default());
            assert_eq!(writer.out.len() as u64, offset, "{what}");
        }
    }
}

/// A segment of each format, and of format 2 again after a crash.
fn mixed(first: Tick) -> Vec<u8> {
    let mut crashed = segment(first, 47, 6, wrong_at(&[13, 30], Wrong));
    crashed.flush();
    let last = ended(segment(60, 90, 6, |_| [Garbage, Right].into()));
    let unknown = record(200, b"skipped");
    [crashed.out, unknown, with_world(&header(47), 60, Some(Ending::HandedOver)), last].concat()
}

/// Nothing rewrites the file: every later release must open it.
#[test]
fn the_golden_file_of_format_2_is_written_and_read_as_ever() {
    let golden = include_bytes!("format2.bin");
    assert!(mixed(13) == golden);
    let mut player = open(golden).unwrap();
    assert_eq!(player.tick(), 20);
    assert_eq!(player.play_to_end(), Ok(Ending::Ended));
    for (tick, steps) in [(89, 9), (75, 5), (55, 5), (46, 6), (38, 18)] {
        assert_eq!(seek(&mut player, tick), steps);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// Each call gets a few tries, so many are abandoned half way for another.
    #[test]
    fn calls_in_any_order_keep_the_world_right(
        first in prop::sample::select(&[0, 13][..]),
        chunk in 1..200usize,
        calls in prop::collection::vec((0..4, 20..=90u64, 1..30), 1..40),
    ) {
        let file = mixed(first);
        let mut player = open_fed(&file, chunk);
        for (call, target, tries) in calls {
            for _ in 0..tries {
                let error = match call {
                    0 | 1 => player.seek(target).err(),
                    2 => player.step().err(),
                    _ => player.reader_mut().summary().err(),
                };
                prop_assert_eq!(player.world().state, state_at(player.tick()));
                if !supply(player.reader_mut().source_mut(), &file, chunk, error) && call < 2 {
                    prop_assert_eq!(player.tick(), target);
                    break;
                }
            }
        }
        seek_fed(&mut player, &file, chunk, 35);
        prop_assert_eq!(player.world().state, state_at(35));
    }
}
