//! Sets up the matches of a run: the first, and one more for each saved game.

use std::ffi::OsStr;
use std::time::Duration;

use lockstep_room::testkit::{Link, Machine, Match, Trace};
use lockstep_room::{Event, Prediction, RoomConfig, SavedGame, Ticket};

use crate::Result;
use crate::options::Options;
use crate::world::{BUILD_ID, Journal, World};

const DATAGRAM_SIZE: usize = 1200;
/// The longest wait for the players to join, for a save, and for the last commands to run.
pub const PATIENCE: Duration = Duration::from_secs(600);

pub type Game = Match<'static, World>;

/// What all the matches of a run have in common.
pub struct Venue<'a> {
    options: &'a Options,
    /// One for each seat.
    links: Vec<Link>,
    journal: Journal,
    last_match_id: u64,
}

impl<'a> Venue<'a> {
    pub fn new(seats: u16, options: &'a Options) -> Result<Self> {
        let mut link = Link::rtt(options.rtt).loss(options.loss);
        if options.datagrams {
            link = link.datagrams(DATAGRAM_SIZE);
        }
        let mut links = vec![link.clone(); seats.into()];
        if let (Some(prefix), Some(first)) = (&options.link, links.first_mut()) {
            *first = link.traces(trace(prefix, ".up")?, trace(prefix, ".down")?);
        }
        Ok(Self { options, links, journal: Journal::default(), last_match_id: 0 })
    }

    /// A match with an id, tickets and clients of its own, which have yet to connect.
    pub fn open(&mut self, saved: Option<SavedGame>) -> Result<Game> {
        self.last_match_id += 1;
        let (options, id) = (self.options, self.last_match_id);
        let ticket = |seat| Ticket::new((u128::from(id) << 64 | seat as u128).to_le_bytes());
        let config = RoomConfig::builder(id)
            .build_id(BUILD_ID)
            .tickets((0..self.links.len()).map(ticket))
            .delay_policy(options.policy)
            .record(options.record.is_some());
        let config = match saved {
            Some(saved) => config.saved_game(saved),
            None => config.seed(options.seed),
        };
        let journal = self.journal.clone();
        let make_world = move || World::new(&journal);
        let mut game = match options.relay {
            true => Match::relay(config.build()?, make_world),
            false => Match::new(config.build()?, make_world),
        };
        for link in &self.links {
            let client = game.join(link.clone());
            if options.predict {
                game.predict(client, Prediction::default());
            }
        }
        for &(player, step) in &options.slow {
            game.set_machine(player, Machine::default().step(step));
        }
        Ok(game)
    }
}

/// Runs a new match until its clock starts, and returns whether it has.
pub fn start(game: &mut Game) -> bool {
    game.run_until(PATIENCE, |game| game.events().contains(&Event::Started))
}

fn trace(prefix: &OsStr, ending: &str) -> Result<Trace> {
    let mut path = prefix.to_owned();
    path.push(ending);
    crate::read(path.as_ref(), |text| Ok(text.parse()?))
}
