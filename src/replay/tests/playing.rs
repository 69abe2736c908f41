//! Stepping, verifying and seeking.

use proptest::prelude::*;

use super::*;

fn with_bug(file: &[u8], tick: Tick) -> Player<World, &[u8]> {
    let world = World { bug_at: Some(tick), ..World::default() };
    Player::new(Reader::new(file), BUILD, world).unwrap()
}

fn bad_tick(result: Result<Ending, Error>) -> Tick {
    match result {
        Err(Error::Desync { tick, .. }) => tick,
        other => panic!("{other:?}"),
    }
}

/// Seeks, and returns how many steps it took.
pub(super) fn seek(player: &mut Player<World, impl Source>, tick: Tick) -> u64 {
    player.world().steps.set(0);
    player.seek(tick).unwrap();
    assert_eq!(player.tick(), tick);
    assert_eq!(player.world().state, state_at(tick));
    player.world().steps.get()
}

/// Answers a request for bytes, and returns whether `error` was one.
pub(super) fn supply(feed: &mut Feed, file: &[u8], chunk: usize, error: Option<Error>) -> bool {
    let Some(Error::Pending { offset }) = error else {
        assert_eq!(error, None);
        return false;
    };
    match file[offset as usize..].chunks(chunk).next() {
        Some(bytes) => feed.put(offset, bytes),
        None => feed.end_at(offset),
    }
    true
}

pub(super) fn open_fed(file: &[u8], chunk: usize) -> Player<World, Feed> {
    let mut reader = Reader::new(Feed::new());
    while let error @ Some(_) = reader.header().err() {
        supply(reader.source_mut(), file, chunk, error);
    }
    Player::new(reader, BUILD, World::default()).unwrap()
}

#[test]
fn it_plays_tick_by_tick_whatever_the_summary_reads() {
    let mut player = open(whole(33)).unwrap();
    for tick in 1..=33 {
        assert_eq!(player.step(), Ok(Some(tick)));
        assert_eq!(player.world().state, state_at(tick));
        assert_eq!(player.verified_tick(), Some(tick - tick % 2));
        assert_eq!(player.reader_mut().summary().unwrap().last_tick, 33);
    }
    assert_eq!(player.step(), Ok(None));
    assert_eq!(player.verified_tick(), Some(33));
    assert_eq!(player.play_to_end(), Ok(Ending::Ended));
}

#[test]
fn a_desync_stops_play_at_the_first_checked_tick() {
    let file = whole(33);
    for bug in 1..=33 {
        let expected = (bug + bug % 2).min(33);
        let mut player = with_bug(&file, bug);
        assert_eq!(bad_tick(player.play_to_end()), expected);
        assert_eq!(bad_tick(player.play_to_end()), expected);
        assert_eq!(player.tick(), expected);
        seek(&mut player, bug - 1);
    }
}

#[test]
fn a_wrong_starting_world_is_bad_at_tick_0() {
    for file in [whole(20), relayed(0, 20, &[0])] {
        let world = World { state: 1, ..World::default() };
        let mut player = Player::new(Reader::new(file), BUILD, world).unwrap();
        assert_eq!(bad_tick(player.play_to_end()), 0);
    }
}

#[test]
fn late_checksums_are_verified_where_they_can_be() {
    let file = relayed(0, 50, &[0, 2, 7, 20, 22]);
    assert_eq!(play(&file), Ok(Ending::Ended));
    for (bug, expected) in [(1, 2), (3, 20), (21, 22)] {
        assert_eq!(bad_tick(with_bug(&file, bug).play_to_end()), expected);
    }
    let mut player = with_bug(&file, 23);
    assert_eq!(player.play_to_end(), Ok(Ending::Ended));
    assert_eq!(player.verified_tick(), Some(22));
}

#[test]
fn a_keyframe_is_verified_in_passing_and_on_loading() {
    let mut writer = Writer::new(&header(0), Options::default());
    write_frame(&mut writer, 1);
    writer.keyframe(1, 99, vec![2].into());
    writer.end(false);
    assert_eq!(bad_tick(play(&writer.out)), 1);
    let mut player = open(&writer.out).unwrap();
    assert!(matches!(player.seek(1), Err(Error::World(_))));
    assert!(matches!(player.step(), Err(Error::World(_))));
    seek(&mut player, 0);
    // A seek to where the world is loads nothing.
    assert_eq!(player.step(), Ok(Some(1)));
    seek(&mut player, 1);
}

#[test]
fn an_abandoned_seek_starts_afresh_once_the_world_has_moved() {
    let file = whole(33);
    let mut player = open_fed(&file, file.len());
    seek(&mut player, 21);
    player.reader_mut().source_mut().put(0, &[]);
    assert!(matches!(player.seek(27), Err(Error::Pending { .. })));
    player.reader_mut().source_mut().put(0, &file);
    while player.step().unwrap().unwrap() < 28 {}
    assert_eq!(seek(&mut player, 27), 7);
}

#[test]
fn a_seek_steps_from_the_nearest_place() {
    for (file, interval) in [(whole(33), 10), (relayed(0, 33, &[2, 20]), 100)] {
        for (from, to) in (0..=33).flat_map(|from| (0..=33u64).map(move |to| (from, to))) {
            let mut player = open(&file).unwrap();
            seek(&mut player, from);
            let onwards = to.checked_sub(from).unwrap_or(Tick::MAX);
            assert_eq!(seek(&mut player, to), onwards.min(to % interval));
            assert_eq!(player.play_to_end(), Ok(Ending::Ended));
        }
    }
}

#[test]
fn a_seek_reads_little_of_a_file_that_was_read_before() {
    let file = whole(6000);
    let mut player = open_fed(&file, file.len());
    let feed = player.reader_mut().source_mut();
    feed.end_at(file.len() as u64);
    player.play_to_end().unwrap();
    for tick in [5999, 3037, 12, 4444] {
        player.world().steps.set(0);
        player.reader_mut().source_mut().put(0, &[]);
        let mut bytes = 0;
        while let error @ Some(_) = player.seek(tick).err() {
            supply(player.reader_mut().source_mut(), &file, 1, error);
            bytes += 1;
        }
        assert!(bytes < 1000, "{bytes} of {}", file.len());
        assert_eq!(player.world().steps.get(), tick % 10);
    }
}

#[test]
fn a_seek_out_of_reach_leaves_the_world_alone() {
    let mut player = open(with_world(&header(13), 33, Some(Ending::Ended))).unwrap();
    assert_eq!((player.tick(), player.world().state), (13, state_at(13)));
    seek(&mut player, 17);
    assert_eq!(player.seek(12), Err(Error::NoKeyframe { tick: 12 }));
    for tick in [34, Tick::MAX] {
        assert_eq!(player.seek(tick), Err(Error::PastEnd { tick, last: 33 }));
    }
    assert_eq!(player.step(), Ok(Some(18)));
    assert_eq!(seek(&mut player, 13), 0);
}

#[test]
fn plain_play_asks_for_each_byte_once_and_in_order() {
    let file = whole(33);
    let mut player = open_fed(&file, 1);
    let mut asked = Vec::new();
    while let error @ Some(Error::Pending { offset }) = player.play_to_end().err() {
        asked.push(offset);
        supply(player.reader_mut().source_mut(), &file, 1, error);
    }
    let after_header = Writer::new(&header(0), Options::default()).out.len() as u64;
    assert!(asked.into_iter().eq(after_header..=file.len() as u64));
    assert_eq!(player.play_to_end(), Ok(Ending::Ended));
}

#[test]
fn a_feed_can_grow_past_its_end() {
    let mut feed = Feed::new();
    feed.end_at(2);
    feed.put(0, &[1, 2]);
    assert_eq!(feed.bytes_at(2), Ok(&[][..]));
    feed.put(2, &[3]);
    assert_eq!(feed.bytes_at(2), Ok(&[3][..]));
    assert_eq!(feed.bytes_at(3), Err(Error::Pending { offset: 3 }));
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
        chunk in 1..90usize,
        calls in prop::collection::vec((0..4, 0..4usize, 1..12), 1..40),
    ) {
        let file = [
            with_world(&header(first), 27, Some(Ending::HandedOver)),
            with_world(&header(27), 45, Some(Ending::Ended)),
        ]
        .concat();
        let mut player = open_fed(&file, chunk);
        let endless = (0, 1, 2 * file.len() as i32);
        for (call, target, tries) in calls.into_iter().chain([endless]) {
            let target = [first + 1, 24, 27, 45][target];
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
        prop_assert_eq!(player.tick(), 24);
    }
}
