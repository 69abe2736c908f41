//! Reads damaged saved games of real matches, and continues each that reads in both kinds of room.

use std::sync::LazyLock;

use lockstep_room::{NoWorld, SavedGame};
use serde::Deserialize;

use crate::container::{Damage, damaged};
use crate::script::{items, trace};
use crate::services::Services;
use crate::staged::action::{Action, ClientCall};
use crate::staged::options::Options;
use crate::staged::rooms::Hosted;
use crate::staged::stage::{Stage, Victim};
use crate::staged::world::World;

const MAX_ITEMS: usize = 32;
/// A damaged setup may have 1,000 seats and ticks a second, so each step can be slow.
const MAX_STEPS: u32 = 40;

#[derive(Debug, Deserialize)]
pub enum Item<'a> {
    Damage(#[serde(borrow)] Damage<'a>),
    Action(#[serde(borrow)] Action<'a>),
}

/// Of a plain match and of one with profiles, each with a seat that has left. By real and by blind
/// checksums, as the options' worlds have them.
static FILES: LazyLock<[[Vec<u8>; 2]; 2]> = LazyLock::new(|| {
    let options = |blind: u8, services| Options([1 | blind << 6, 0, 0, 0, services, 1]);
    [0, 1].map(|blind| [0, Services::USUAL.0].map(|services| save(options(blind, services))))
});

fn save(options: Options) -> Vec<u8> {
    let mut stage = Stage::<World>::open(Victim::Room, options);
    stage.perform(Action::Client(2, ClientCall::Leave));
    stage.perform(Action::Run(6));
    stage.peers[0].client.save_game().unwrap().to_bytes()
}

/// Any bytes give an answer, and no file that reads can break a room or its clients.
pub fn saved(data: &[u8]) {
    let Ok((options, script)) = postcard::take_from_bytes::<Options>(data) else { return };
    trace(&options);
    let damage = items(script).take(MAX_ITEMS).filter_map(|item| match item {
        Item::Damage(damage) => Some(damage),
        Item::Action(_) => None,
    });
    let damage = Vec::from_iter(damage);
    let file = &FILES[usize::from(options.world().blind)][usize::from(options.chatters())];
    let Ok(saved) = SavedGame::read(&damaged(file, &damage)) else {
        return assert!(!damage.is_empty(), "a real saved game is refused");
    };
    let again = SavedGame::read(&saved.to_bytes());
    assert!(again.as_ref() == Ok(&saved), "a saved game changes when it is written again");
    let is_sound = damage.is_empty();
    let ticks = [
        play_on::<World>(options, &saved, is_sound, script),
        play_on::<NoWorld>(options, &saved, is_sound, script),
    ];
    assert!(!is_sound || ticks.iter().all(Option::is_some), "a real saved game is not continued");
}

/// Returns how many ticks the opening played, or `None` if the config or the room refuses the game.
fn play_on<S: Hosted>(
    options: Options,
    saved: &SavedGame,
    is_sound: bool,
    script: &[u8],
) -> Option<u64> {
    let options = options.with_relay(S::IS_RELAY);
    let config = options.settings().saved_game(saved.clone()).build().ok()?;
    let mut stage = Stage::<S>::new(Victim::Room, options, config).ok()?;
    (stage.room_is_sound, stage.steps_left) = (is_sound, MAX_STEPS);
    stage.play_opening();
    let ticks = stage.room.tick() - saved.tick();
    for item in items(script).take(MAX_ITEMS) {
        if let Item::Action(action) = item {
            stage.perform(action);
        }
    }
    stage.finish();
    Some(ticks)
}

#[test]
fn each_real_file_plays_on_in_each_kind_of_room() {
    for (blind, files) in (0..).zip(&*FILES) {
        for (has_profiles, file) in [false, true].into_iter().zip(files) {
            let saved = SavedGame::read(file).unwrap();
            assert_eq!(saved.seats()[2], lockstep_room::SeatState::Left);
            assert_eq!(saved.setup().profiles.is_empty(), !has_profiles);
            let options = Options([1 | blind << 6, 0, 0, 0, 0, 0]);
            assert!(play_on::<World>(options, &saved, true, &[]) > Some(0));
            assert!(play_on::<NoWorld>(options, &saved, true, &[]) > Some(0));
        }
    }
}
