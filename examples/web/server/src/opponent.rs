//! A bot with a native `Client` of its own.

use std::sync::mpsc::RecvTimeoutError;
use std::time::Instant;

use lockstep_room::{Client, ClientConfig, ClientOutput, Message};
use skirmish::bot::Bot;
use skirmish::game::World;

use crate::door::Door;

/// Plays for as long as one connection lasts, which is to the end of a match.
pub fn play(config: ClientConfig, bot: &mut Bot, door: &Door) {
    let mut client = Client::new(config, World::default());
    let (connection, incoming) = door.connect();
    let epoch = Instant::now();
    let mut conn = 0;
    loop {
        if let Some(seat) = client.seat()
            && let Some(order) = bot.think(client.world(), seat, client.tick())
        {
            // A bot whose order is refused thinks of another.
            _ = client.submit(&order);
        }
        match client.poll(epoch.elapsed()) {
            ClientOutput::Connect(id) => {
                conn = id;
                client.handle(Message::connected(conn));
            }
            ClientOutput::Send(transmit) => connection.send(transmit.bytes),
            ClientOutput::Event(_) => {}
            ClientOutput::Wait(wait) => match incoming.recv_timeout(wait.timeout) {
                Ok(bytes) => client.handle(Message::received(conn, &bytes)),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            },
            ClientOutput::Close(_) | ClientOutput::Finished => return,
        }
    }
}
