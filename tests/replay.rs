//! Replays of real matches.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io::Cursor;
use std::rc::Rc;
use std::time::Duration;

use lockstep_room::replay::{Ending, Error, IoSource, Player, Reader, Source};
use lockstep_room::testkit::{Link, Match};
use lockstep_room::{Frame, Phase, RoomConfig, Setup, Simulation, StateError, Tick, Ticket, codec};

const BUILD: &str = "replay tests";
const SEED: u64 = 6;
const KEYFRAME_TICKS: Tick = 30;

/// The state after each tick.
type States = Rc<RefCell<BTreeMap<Tick, u64>>>;

/// A digest of all that it was shown.
#[derive(Clone, Debug, Default)]
struct World {
    state: u64,
    bug_at: Option<Tick>,
    steps: Cell<u64>,
    log: Option<States>,
}

impl World {
    fn mix(&mut self, value: u64) {
        self.state = self.state.wrapping_mul(0x0100_0000_01b3) ^ value;
    }

    fn log(&self, tick: Tick) {
        if let Some(log) = &self.log {
            log.borrow_mut().insert(tick, self.state);
        }
    }
}

impl Simulation for World {
    type Command = u32;

    fn start(&mut self, setup: &Setup) -> Result<(), StateError> {
        self.state = setup.seed ^ u64::from(self.bug_at == Some(0));
        self.log(0);
        Ok(())
    }

    fn step(&mut self, frame: &Frame<'_, u32>) {
        self.steps.set(self.steps.get() + 1);
        self.mix(frame.tick() + u64::from(self.bug_at == Some(frame.tick())));
        for &(seat, change) in frame.seat_changes() {
            self.mix(u64::from(seat.0) << 8 | change as u64);
        }
        for &(issuer, command) in frame.commands() {
            self.mix(issuer.seat().map_or(u64::MAX, |seat| seat.0.into()));
            self.mix(command.into());
        }
        self.log(frame.tick());
    }

    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        codec::encode(&self.state, out)
    }

    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        codec::decode_into(&mut self.state, bytes)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    WithWorld,
    Relay,
}

struct Recording {
    kind: Kind,
    /// One for each room.
    segments: Vec<Vec<u8>>,
    /// What the live worlds held.
    states: BTreeMap<Tick, u64>,
}

impl Recording {
    fn file(&self) -> Vec<u8> {
        self.segments.concat()
    }

    fn last_tick(&self) -> Tick {
        *self.states.keys().next_back().unwrap()
    }

    fn assert_matches(&self, player: &Player<World, impl Source>) {
        let tick = player.tick();
        assert_eq!(player.world().state, self.states[&tick], "tick {tick}");
    }
}

fn tickets() -> [Ticket; 2] {
    [Ticket::new(*b"the first secret"), Ticket::new(*b"a second secret!")]
}

/// A recorded match of two players, at tick 0. The first player's world logs its states.
fn start(kind: Kind, checksum_interval: u32) -> (Match<'static, World>, States) {
    let config = RoomConfig::builder(SEED)
        .build_id(BUILD)
        .tickets(tickets())
        .checksum_interval(checksum_interval)
        .record(true)
        .keyframe_interval(Duration::from_secs(1));
    let config = config.build().unwrap();
    let mut game = match kind {
        Kind::WithWorld => Match::new(config, World::default),
        Kind::Relay => Match::relay(config, World::default),
    };
    let states = States::default();
    let witness = World { log: Some(states.clone()), ..World::default() };
    game.add(game.next_config().build().unwrap(), witness, Link::ms(40));
    game.join(Link::ms(120));
    assert!(game.run_until(Duration::from_secs(1), |game| game.room().phase() == Phase::Running));
    (game, states)
}

/// Both players give a command ten times a second.
fn play(game: &mut Match<'_, World>, seconds: u32) {
    for number in 0..seconds * 10 {
        (0..2).for_each(|player| game.submit(player, &number).unwrap());
        game.run(Duration::from_millis(100));
    }
}

fn record(kind: Kind, seconds: u32, handover: bool) -> Recording {
    let (mut game, states) = start(kind, 1);
    play(&mut game, seconds / 2);
    let mut split = 0;
    if handover {
        game.hand_over(Duration::from_millis(300));
        split = game.recording().len();
    }
    play(&mut game, seconds / 2);
    game.finish();
    assert!(game.worlds_agree(), "{game:?}");
    let (first, second) = game.recording().split_at(split);
    let segments = [first, second].into_iter().filter(|bytes| !bytes.is_empty());
    Recording { kind, segments: segments.map(Vec::from).collect(), states: states.take() }
}

fn recordings() -> impl Iterator<Item = Recording> {
    [Kind::WithWorld, Kind::Relay]
        .into_iter()
        .flat_map(|kind| [false, true].map(|handover| record(kind, 4, handover)))
}

fn open<R: Source>(source: R) -> Result<Player<World, R>, Error> {
    Player::new(Reader::new(source), BUILD, World::default())
}

/// Where each preamble and record starts, going by the specification, and then the file's length.
fn boundaries(file: &[u8]) -> Vec<usize> {
    let mut starts = vec![0];
    let mut at = 0;
    while at < file.len() {
        at += match file[at] {
            b'L' => 14,
            _ => 17 + u64::from_le_bytes(file[at + 1..at + 9].try_into().unwrap()) as usize,
        };
        starts.push(at);
    }
    starts
}

#[test]
fn a_replay_goes_through_the_states_of_the_match() {
    for recording in recordings() {
        let mut player = open(IoSource::new(Cursor::new(recording.file()))).unwrap();
        let summary = player.reader_mut().summary().unwrap();
        assert_eq!(summary.last_tick, recording.last_tick());
        assert_eq!(summary.ending, Some(Ending::Ended));
        while player.step().unwrap().is_some() {
            recording.assert_matches(&player);
        }
        assert_eq!(player.verified_tick(), Some(recording.last_tick()));
    }
}

#[test]
fn segments_stored_apart_meet_at_the_handover() {
    for kind in [Kind::WithWorld, Kind::Relay] {
        let recording = record(kind, 4, true);
        let mut first = open(&recording.segments[0]).unwrap();
        assert_eq!(first.play_to_end(), Ok(Ending::HandedOver));
        let second = open(&recording.segments[1]);
        if kind == Kind::Relay {
            assert!(matches!(second, Err(Error::NoKeyframe { .. })));
            continue;
        }
        let mut second = second.unwrap();
        assert_eq!(second.tick(), first.tick());
        assert_eq!(second.play_to_end(), Ok(Ending::Ended));
        recording.assert_matches(&second);
    }
}

#[test]
fn a_file_cut_at_any_byte_plays_its_whole_records() {
    for recording in recordings() {
        let file = recording.file();
        let starts = boundaries(&file);
        let mut reached = 0;
        for len in 1..file.len() {
            let outcome = open(&file[..len]).and_then(|mut player| {
                let outcome = player.play_to_end();
                recording.assert_matches(&player);
                assert!((reached..=reached + 30).contains(&player.tick()));
                reached = player.tick();
                outcome
            });
            let offset = *starts.iter().rfind(|&&start| start <= len).unwrap() as u64;
            let tick = reached;
            match len == recording.segments[0].len() {
                true => assert_eq!(outcome, Ok(Ending::HandedOver)),
                false => assert_eq!(outcome, Err(Error::Cut { tick, offset })),
            }
        }
        assert_eq!(reached, recording.last_tick());
    }
}

#[test]
fn any_flipped_byte_is_reported_with_its_record() {
    for recording in recordings() {
        let starts = boundaries(&recording.file());
        for record in starts.windows(2) {
            for at in record[0]..record[1] {
                let mut file = recording.file();
                file[at] ^= 1 << (at % 8);
                let outcome = open(file).and_then(|mut player| player.play_to_end());
                let offset = record[0] as u64;
                assert_eq!(outcome, Err(Error::Corrupt { offset }));
            }
        }
    }
}

#[test]
fn a_seek_to_any_tick_steps_less_than_a_keyframe_interval() {
    for recording in recordings() {
        let file = recording.file();
        let mut backwards = open(&file).unwrap();
        for tick in (0..=recording.last_tick()).rev() {
            for player in [&mut backwards, &mut open(&file).unwrap()] {
                player.world().steps.set(0);
                player.seek(tick).unwrap();
                assert_eq!(player.tick(), tick);
                recording.assert_matches(player);
                match recording.kind {
                    Kind::WithWorld => assert!(player.world().steps.get() < KEYFRAME_TICKS),
                    Kind::Relay => assert_eq!(player.world().steps.get(), tick),
                }
            }
        }
    }
}

#[test]
fn the_first_bad_tick_is_named() {
    for kind in [Kind::WithWorld, Kind::Relay] {
        let recording = record(kind, 4, false);
        for bug in 0..=recording.last_tick() {
            let world = World { bug_at: Some(bug), ..World::default() };
            let mut player = Player::new(Reader::new(recording.file()), BUILD, world).unwrap();
            match player.play_to_end() {
                Err(Error::Desync { tick, .. }) => assert_eq!(tick, bug, "{kind:?}"),
                other => panic!("{kind:?}, tick {bug}: {other:?}"),
            }
        }
    }
}

#[test]
fn no_ticket_is_recorded() {
    for recording in recordings() {
        for ticket in tickets() {
            let secret = ticket.to_bytes();
            assert!(!recording.file().windows(16).any(|bytes| bytes == secret));
        }
    }
}

#[test]
fn memory_does_not_grow_with_the_match() {
    for kind in [Kind::WithWorld, Kind::Relay] {
        let recording = record(kind, 1800, false);
        let file = recording.file();
        let used = allocation_counter::measure(|| {
            let mut player = open(IoSource::new(Cursor::new(&file))).unwrap();
            player.reader_mut().summary().unwrap();
            player.play_to_end().unwrap();
            player.seek(recording.last_tick() / 2).unwrap();
        });
        assert!(file.len() > 500_000);
        assert!(used.bytes_max < 100_000, "{kind:?}: {}", used.bytes_max);
    }
}

#[test]
fn a_match_that_ends_before_its_first_tick_leaves_a_whole_replay() {
    for kind in [Kind::WithWorld, Kind::Relay] {
        let config = RoomConfig::builder(SEED).build_id(BUILD).record(true).build().unwrap();
        let mut game = match kind {
            Kind::WithWorld => Match::new(config, World::default),
            Kind::Relay => Match::relay(config, World::default),
        };
        game.room_mut().start();
        game.finish();
        assert_eq!(game.room().tick(), 0, "{kind:?}");
        let mut player = open(game.recording()).unwrap();
        assert_eq!(player.play_to_end(), Ok(Ending::Ended));
        assert_eq!(player.verified_tick(), (kind == Kind::WithWorld).then_some(0));
        assert_eq!(player.seek(0), Ok(()));
        assert_eq!(player.seek(1), Err(Error::PastEnd { tick: 1, last: 0 }));
    }
}

#[test]
fn a_match_that_never_starts_records_nothing() {
    let config = RoomConfig::builder(SEED).record(true).build().unwrap();
    let mut game = Match::new(config, World::default);
    game.join(Link::ms(40));
    game.run(Duration::from_secs(2));
    game.finish();
    assert_eq!(Reader::new(game.recording()).header(), Err(Error::Empty));
}

#[test]
fn the_last_tick_is_verified_at_any_checksum_interval() {
    for kind in [Kind::WithWorld, Kind::Relay] {
        let (mut game, _) = start(kind, 1000);
        play(&mut game, 2);
        game.finish();
        let mut player = open(game.recording()).unwrap();
        assert_eq!(player.play_to_end(), Ok(Ending::Ended));
        assert_eq!(player.verified_tick(), Some(game.room().tick()), "{game:?}");
    }
}

#[test]
fn a_crash_loses_at_most_a_second() {
    for kind in [Kind::WithWorld, Kind::Relay] {
        let (mut game, _) = start(kind, 1);
        for tick in 1..200 {
            game.run_to_tick(tick);
            let stored = Reader::new(game.recording()).summary().unwrap();
            assert_eq!(stored.ending, None);
            assert!(stored.last_tick + 30 >= tick, "{game:?}: {stored:?}");
        }
    }
}

#[test]
fn a_room_restored_after_a_crash_needs_a_file_of_its_own() {
    let (mut game, _) = start(Kind::WithWorld, 1);
    play(&mut game, 1);
    let (checkpoint, tick) = (game.room_mut().checkpoint().unwrap(), game.room().tick());
    play(&mut game, 2);
    let old = game.recording().to_vec();
    game.crash(&checkpoint, Duration::from_secs(1));
    play(&mut game, 3);
    game.finish();

    let mut player = open(game.recording()).unwrap();
    assert_eq!(player.tick(), tick);
    assert_eq!(player.play_to_end(), Ok(Ending::Ended));
    assert_eq!(player.world().state, game.client(0).world().state);
    let appended = open([&old, game.recording()].concat()).unwrap().play_to_end();
    assert!(matches!(appended, Err(Error::Discontinuous { found, .. }) if found == tick));
}
