//! Looks at what the clients see, and prints only what is true.

use std::time::Duration;

use lockstep_room::testkit::Match;
use lockstep_room::{Client, ClientEvent, Lobby, Member};

use crate::siege::Siege;

pub type Game = Match<'static, Siege>;

#[derive(Debug, thiserror::Error)]
#[error("this does not hold: {0}")]
pub struct Untrue(String);

pub fn claim(line: &str, holds: bool) -> Result<(), Untrue> {
    holds.then(|| println!("  {line}")).ok_or_else(|| Untrue(line.into()))
}

/// Lets a second pass, in which all that was sent arrives and is answered.
pub fn wait(game: &mut Game) {
    game.run(Duration::from_secs(1));
}

pub fn everyone(game: &Game, holds: impl Fn(&Client<Siege>) -> bool) -> bool {
    (0..game.clients()).all(|client| holds(game.client(client)))
}

pub fn all_lobbies(game: &Game, holds: impl Fn(&Lobby) -> bool) -> bool {
    everyone(game, |client| client.lobby().is_some_and(&holds))
}

/// Whether every client's lobby screen has this column, with a row for each seat.
pub fn all_see<T: PartialEq>(game: &Game, column: fn(&Member) -> T, rows: &[T]) -> bool {
    all_lobbies(game, |lobby| lobby.members.iter().map(column).collect::<Vec<_>>() == rows)
}

pub fn was_told(game: &Game, client: usize, event: ClientEvent) -> bool {
    game.client_events(client).contains(&event)
}

/// The clients that got a message, each as often as it did.
pub fn who_heard(game: &Game, words: &str) -> Vec<usize> {
    let has_words = |event: &&ClientEvent| match event {
        ClientEvent::Message(message) => message.bytes == words.as_bytes(),
        _ => false,
    };
    let heard = |client| game.client_events(client).iter().filter(has_words).map(move |_| client);
    (0..game.clients()).flat_map(heard).collect()
}
