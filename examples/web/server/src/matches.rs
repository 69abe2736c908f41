//! Opens matches, and remembers those that run.

use std::collections::HashMap;
use std::error::Error;
use std::num::NonZeroU16;
use std::sync::Arc;
use std::time::Duration;

use lockstep_net::{Host, RoomHandle};
use lockstep_room::{ConfigError, Room, RoomConfig};
use parking_lot::Mutex;
use skirmish_contest::{BUILD_ID, Contest, Notice};

use crate::umpire;

const MAX_MATCHES: usize = 256;

type Opened = Result<u64, Box<dyn Error + Send + Sync>>;

/// What the command line says of every match, in seconds.
#[derive(Clone, Copy)]
pub struct Rules {
    length: u16,
    hold: u16,
}

impl Default for Rules {
    fn default() -> Self {
        Self { length: 180, hold: 120 }
    }
}

impl Rules {
    pub fn set_length(&mut self, seconds: NonZeroU16) {
        self.length = seconds.get();
    }

    pub fn set_hold(&mut self, seconds: NonZeroU16) {
        self.hold = seconds.get();
    }

    fn config(self, match_id: u64) -> Result<RoomConfig, ConfigError> {
        RoomConfig::builder(match_id)
            .build_id(BUILD_ID)
            .setup_data(Contest::setup_data(self.length))
            .seats(4)
            .spectators(32)
            .lobby(true)
            .messages(true)
            .spectators_reach_players(true)
            // One visitor's added latency must not slow the others' orders.
            .per_player_delay(true)
            .max_delay(30)
            // The page has a button that breaks its world.
            .max_repairs(100)
            .max_world_wait(Duration::from_secs(5))
            .limbo(Duration::from_secs(self.hold.into()))
            // A phone freezes the page while its owner sends the link to friends.
            .abandon_after(Duration::from_secs(300))
            .build()
    }
}

/// Clones share the matches.
#[derive(Clone)]
pub struct Matches {
    host: Host,
    rules: Rules,
    running: Arc<Mutex<HashMap<u64, Running>>>,
}

struct Running {
    room: RoomHandle<Contest>,
    rematch: Option<u64>,
}

impl Matches {
    pub fn new(host: Host, rules: Rules) -> Self {
        Self { host, rules, running: Arc::default() }
    }

    /// Returns the new match's id.
    pub fn open(&self) -> Opened {
        self.open_in(&mut self.running.lock())
    }

    /// Everyone who asks for the rematch of one match gets the same, and the others there are told of it.
    pub async fn rematch(&self, old_id: u64) -> Opened {
        let (room, match_id) = {
            let mut running = self.running.lock();
            let match_id = match running.get(&old_id).and_then(|old| old.rematch) {
                Some(match_id) if running.contains_key(&match_id) => return Ok(match_id),
                _ => self.open_in(&mut running)?,
            };
            let Some(old) = running.get_mut(&old_id) else { return Ok(match_id) };
            old.rematch = Some(match_id);
            (old.room.clone(), match_id)
        };
        // A room that has gone has nobody to tell.
        _ = room.call(move |room| umpire::announce(room, Notice::Rematch { match_id })).await;
        Ok(match_id)
    }

    fn open_in(&self, running: &mut HashMap<u64, Running>) -> Opened {
        if running.len() >= MAX_MATCHES {
            return Err("the server has as many matches as it takes".into());
        }
        // Random, since knowing it is the invitation, and no link from before a restart may lead to a new match.
        let match_id = getrandom::u64()?;
        let room = self.host.open(Room::new(self.rules.config(match_id)?, Contest::default())?)?;
        running.insert(match_id, Running { room: room.clone(), rematch: None });
        let running = self.running.clone();
        tokio::spawn(async move {
            umpire::follow(&room).await;
            running.lock().remove(&match_id);
        });
        Ok(match_id)
    }
}
