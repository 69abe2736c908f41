//! The loops that drive a room and a client. This file and `tcp.rs` suit any game: copy them.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::time::{Duration, Instant};

use lockstep_room::{Client, ClientEvent, ClientOutput, Event, Message, Output, Room, Simulation};

use crate::tcp::{MAX_UNSENT, Tcp};

/// What a server does besides moving bytes.
pub trait Host<S: Simulation> {
    /// Runs after each wait: the place to end, pause or hand over the match.
    fn update(&mut self, room: &mut Room<S>);
    fn on_event(&mut self, room: &mut Room<S>, event: Event);
    /// Appends to the replay.
    fn record(&mut self, bytes: &[u8]);
}

/// Runs a room until it has finished.
pub fn serve<S: Simulation>(
    room: &mut Room<S>,
    listener: TcpListener,
    host: &mut impl Host<S>,
) -> io::Result<()> {
    let mut tcp = Tcp::listen(listener, room.config().max_client_message())?;
    let (clock, mut now) = (Instant::now(), Duration::ZERO);
    loop {
        match room.poll(now) {
            Output::Send(transmit) => tcp.send(transmit),
            Output::Close(conn) => tcp.close(conn),
            Output::Record(bytes) => host.record(bytes),
            Output::Event(event) => host.on_event(room, event),
            Output::Wait(wait) => {
                tcp.wait(wait.deadline.saturating_sub(clock.elapsed()), |message| {
                    room.handle(message).expect("ids are never reused, and the room is polled");
                });
                host.update(room);
                now = clock.elapsed();
            }
            Output::Finished => break,
        }
    }
    tcp.finish();
    Ok(())
}

/// What a player's program does besides moving bytes.
pub trait Player<S: Simulation> {
    /// Runs after each wait: the place to draw the world and submit commands.
    fn update(&mut self, client: &mut Client<S>);
    fn on_event(&mut self, event: ClientEvent);
    /// Where the room is now, or `None` if it can't be reached.
    fn room_address(&self) -> Option<SocketAddr>;
}

/// Runs a client until it has finished. The client asks for each connection, so this reconnects.
pub fn play<S: Simulation>(client: &mut Client<S>, player: &mut impl Player<S>) {
    let mut tcp = Tcp::new(MAX_UNSENT);
    let (clock, mut now) = (Instant::now(), Duration::ZERO);
    loop {
        match client.poll(now) {
            ClientOutput::Connect(conn) => {
                client.handle(match player.room_address().map(|to| tcp.connect(conn, to)) {
                    Some(Ok(())) => Message::connected(conn),
                    _ => Message::disconnected(conn),
                });
            }
            ClientOutput::Send(transmit) => tcp.send(transmit),
            ClientOutput::Close(conn) => tcp.close(conn),
            ClientOutput::Event(event) => player.on_event(event),
            ClientOutput::Wait(wait) => {
                let timeout = wait.deadline.saturating_sub(clock.elapsed());
                tcp.wait(timeout, |message| client.handle(message));
                player.update(client);
                now = clock.elapsed();
            }
            ClientOutput::Finished => break,
        }
    }
    tcp.finish();
}
