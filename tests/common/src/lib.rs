//! A world that remembers everything, and shorthands for matches of it.

#![cfg(feature = "testkit")]

mod terrain;

use std::time::Duration;

use lockstep_room::testkit::{Link, Match};
use lockstep_room::{
    Event, Frame, Issuer, RoomConfig, RoomConfigBuilder, Seat, Simulation, StateError, Tick, codec,
};
use serde::{Deserialize, Serialize};

pub use terrain::{Terrain, noise};

/// A number to tell commands apart, and padding to give them a size.
pub type Command = (u32, Vec<u8>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Log {
    /// Folds in all that follows, so that a checksum need not read it.
    pub hash: u64,
    pub commands: Vec<(Tick, Issuer, u32)>,
    pub seat_changes: Vec<(Tick, Seat, String)>,
    /// Gives snapshots a size. It is saved masked, so that neither compression nor a delta makes it smaller.
    pub ballast: Vec<u8>,
    /// A planted bug: this world goes wrong at that tick.
    #[serde(skip)]
    pub diverge_at: Option<Tick>,
}

impl Log {
    pub fn with_ballast(bytes: usize) -> Self {
        Self { ballast: vec![7; bytes], ..Self::default() }
    }

    /// The numbers of one player's commands, as they ran.
    pub fn numbers(&self, seat: u16) -> Vec<u32> {
        let own = self.commands.iter().filter(|command| command.1 == Issuer::Player(Seat(seat)));
        own.map(|command| command.2).collect()
    }

    /// The names of one seat's changes, as they ran.
    pub fn changes(&self, seat: u16) -> Vec<&str> {
        let own = self.seat_changes.iter().filter(|change| change.1 == Seat(seat));
        own.map(|change| change.2.as_str()).collect()
    }

    fn fold(&mut self, value: u64) {
        self.hash = (self.hash.rotate_left(17) ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }
}

impl Simulation for Log {
    type Command = Command;

    fn start(&mut self, setup: &lockstep_room::Setup) -> Result<(), StateError> {
        self.hash = setup.seed ^ u64::from(self.diverge_at == Some(0));
        Ok(())
    }

    fn step(&mut self, frame: &Frame<'_, Command>) {
        let tick = frame.tick();
        self.fold(tick + u64::from(self.diverge_at == Some(tick)));
        for (seat, change) in frame.seat_changes() {
            self.fold(codec::checksum(format!("{seat} {change:?}").as_bytes()));
            self.seat_changes.push((tick, *seat, format!("{change:?}")));
        }
        for (issuer, (number, padding)) in frame.commands() {
            self.fold(issuer.seat().map_or(u64::MAX, |seat| seat.0.into()));
            self.fold(u64::from(*number) ^ codec::checksum(padding));
            self.commands.push((tick, *issuer, *number));
        }
    }

    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        codec::encode(self, out)?;
        let start = out.len() - self.ballast.len();
        mask(&mut out[start..], self.hash);
        Ok(())
    }

    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        codec::decode_into(self, bytes).map(|()| mask(&mut self.ballast, self.hash))
    }

    fn checksum(&self, _: &mut Vec<u8>) -> Result<u64, StateError> {
        Ok(self.hash)
    }
}

fn mask(bytes: &mut [u8], key: u64) {
    let noise = noise(key, bytes.len());
    bytes.iter_mut().zip(noise).for_each(|(byte, noise)| *byte ^= noise);
}

pub type Game = Match<'static, Log>;

pub const fn ms(ms: u64) -> Duration {
    Duration::from_millis(ms)
}

pub const fn secs(secs: u64) -> Duration {
    Duration::from_secs(secs)
}

pub fn command(number: u32) -> Command {
    (number, Vec::new())
}

pub fn seats(count: u16) -> RoomConfigBuilder {
    RoomConfig::builder(1).seats(count)
}

/// A room with no clients yet.
pub fn empty(config: RoomConfigBuilder, relay: bool) -> Game {
    let config = config.build().unwrap();
    if relay { Match::relay(config, Log::default) } else { Match::new(config, Log::default) }
}

/// A match in which every seat is taken over `link`, at tick 1.
pub fn started(config: RoomConfigBuilder, relay: bool, link: Link) -> Game {
    let mut game = empty(config, relay);
    game.join_all(link);
    game.run_to_tick(1);
    game
}

/// Each desync so far: the seat, and the first bad tick.
pub fn desyncs(game: &Game) -> Vec<(u16, Tick)> {
    let desync = |event: &Event| match event {
        Event::Desync { seat, tick, .. } => Some((seat.0, *tick)),
        _ => None,
    };
    game.events().iter().filter_map(desync).collect()
}

/// Ends the match, and checks that the worlds agree without ever having been repaired.
#[track_caller]
pub fn finish_in_sync(game: &mut Game) {
    game.finish();
    assert_eq!(desyncs(game), [], "{game:?}");
    assert!(game.worlds_agree(), "{game:?}: {:#?}", game.events());
}
