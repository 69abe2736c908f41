//! Gets a saved game out of a running match.

use std::time::Duration;

use lockstep_room::{Event, Room, RoomConfig, SavedGame};

use crate::venue::{Game, PATIENCE};
use crate::world::{BUILD_ID, Journal, World};

/// How soon a relay room is asked again, after no player could give it a sound world.
const RETRY: Duration = Duration::from_secs(1);

/// Returns the saved game's bytes and leaves the match paused, or returns `None` and lets it go on.
pub fn save(game: &mut Game) -> Option<Vec<u8>> {
    // Without the pause a relay room plays on past the saved tick, and those ticks count twice.
    game.room_mut().pause();
    let deadline = game.now() + PATIENCE;
    while game.now() < deadline {
        let asked = game.events().len();
        if game.room_mut().save_game().is_err() {
            break;
        }
        game.run_until(PATIENCE, |game| answer(&game.events()[asked..]).is_some());
        match answer(&game.events()[asked..]) {
            Some(Event::GameSaved(saved)) if loads(saved) => return Some(saved.to_bytes()),
            _ => game.run(RETRY),
        }
    }
    game.room_mut().resume();
    None
}

/// A relay room can't tell whether its donor's world has the checksum that the players agreed on.
/// A room with a world can, and the match must not end on a save that nobody can continue.
fn loads(saved: &SavedGame) -> bool {
    let config = RoomConfig::builder(0).build_id(BUILD_ID).saved_game(saved.clone()).build();
    config.is_ok_and(|config| Room::new(config, World::new(&Journal::default())).is_ok())
}

fn answer(events: &[Event]) -> Option<&Event> {
    events.iter().find(|event| matches!(event, Event::GameSaved(_) | Event::SaveFailed))
}
