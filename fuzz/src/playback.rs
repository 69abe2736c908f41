//! Plays damaged replays of real matches, from memory and from a feed that gives a little at a time.

use std::sync::LazyLock;

use lockstep_room::replay::{Error, Feed, Player, Reader, Source};
use lockstep_room::{NoWorld, Tick};
use serde::Deserialize;

use crate::container::{Damage, damaged};
use crate::staged::action::{Action, ClientCall};
use crate::staged::options::{BUILD, Options};
use crate::staged::rooms::Hosted;
use crate::staged::stage::{Stage, Victim};
use crate::staged::world::World;

const MAX_ITEMS: usize = 64;

#[derive(Debug, Deserialize)]
pub enum Item<'a> {
    Damage(#[serde(borrow)] Damage<'a>),
    Call(Call),
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub enum Call {
    Step,
    Seek(Tick),
    Summary,
    PlayToEnd,
}

/// With and without a world, with real and blind checksums, at both checksum intervals, and with
/// and without profiles.
static RECORDINGS: LazyLock<Vec<(Options, Vec<u8>)>> = LazyLock::new(|| {
    let options =
        |n: u8| Options([1 | (n & 1) << 3 | (n & 2) << 5, (n & 4) << 4, 0, 0, n >> 3, n >> 3]);
    let record = |options: Options| match options.relay() {
        true => (options, record::<NoWorld>(options)),
        false => (options, record::<World>(options)),
    };
    (0..16).map(options).map(record).collect()
});

fn record<S: Hosted>(options: Options) -> Vec<u8> {
    let mut stage = Stage::<S>::open(Victim::Room, options);
    for size in 0..4 {
        stage.perform(Action::Client(size % 3, ClientCall::Submit { size: 8 + size, repeats: 0 }));
        stage.perform(Action::Run(6));
        if size == 1 {
            stage.restore(true, &[]);
        }
    }
    stage.finish();
    stage.recording
}

/// Any bytes give an answer, and how they arrive doesn't change it.
pub fn replay(data: &[u8]) {
    let [which, piece, script @ ..] = data else {
        return;
    };
    let (mut damage, mut calls) = (Vec::new(), Vec::new());
    crate::script::items(script).take(MAX_ITEMS).for_each(|item| match item {
        Item::Damage(item) => damage.push(item),
        Item::Call(call) => calls.push(call),
    });
    calls.push(Call::PlayToEnd);
    let (options, file) = &RECORDINGS[usize::from(*which) % RECORDINGS.len()];
    let file = damaged(file, &damage);
    let piece = usize::from(*piece).max(file.len() / 256) + 1;

    let whole = play(Reader::new(&file[..]), options.world(), &calls, |_, _| unreachable!());
    let fed = play(Reader::new(Feed::new()), options.world(), &calls, |feed, offset| {
        match file.get(offset as usize..).and_then(|rest| rest.chunks(piece).next()) {
            Some(bytes) => feed.put(offset, bytes),
            None => feed.end_at(file.len() as u64),
        }
    });
    // A file that starts in mid-match loads its first keyframe at once only if it is there.
    if Reader::new(&file).header().is_ok_and(|header| header.first_tick > 0) {
        let last = |results: Result<Vec<String>, Error>| results.map(|mut all| all.pop());
        assert!(whole.is_err() || last(whole) == last(fed));
    } else {
        assert_eq!(whole, fed);
    }
}

/// Returns what each call gave, and where it left the world.
fn play<R: Source>(
    mut reader: Reader<R>,
    world: World,
    calls: &[Call],
    supply: impl Fn(&mut R, u64),
) -> Result<Vec<String>, Error> {
    while let Err(Error::Pending { offset }) = reader.header() {
        supply(reader.source_mut(), offset);
    }
    let mut player = Player::new(reader, BUILD, world)?;
    let mut repeat = |call: Call| loop {
        match call.make(&mut player) {
            Err(Error::Pending { offset }) => supply(player.reader_mut().source_mut(), offset),
            result => {
                let place = (player.tick(), player.world().hash, player.verified_tick());
                return format!("{result:?} at {place:?}");
            }
        }
    };
    Ok(calls.iter().map(|&call| repeat(call)).collect())
}

impl Call {
    fn make(self, player: &mut Player<World, impl Source>) -> Result<String, Error> {
        Ok(match self {
            Self::Step => format!("{:?}", player.step()?),
            Self::Seek(tick) => {
                player.seek(tick)?;
                assert_eq!(player.tick(), tick);
                String::new()
            }
            Self::Summary => format!("{:?}", player.reader_mut().summary()?),
            Self::PlayToEnd => format!("{:?}", player.play_to_end()?),
        })
    }
}
