//! One client's loop. It also reconnects, since the client asks for each connection itself.

use anyhow::Result;
use lockstep_room::{Client, ClientEvent, ClientOutput, Simulation};
use tokio::time::{Instant, sleep_until};

use crate::link::Link;
use crate::pipes::{Pipes, Received};

/// Snapshots come in small chunks, so it need only exceed the setup data and the largest frame.
const MAX_ROOM_MESSAGE: usize = 4 << 20;

/// Runs a client to its end. `act` is called whenever it wakes, to draw and to give commands.
pub async fn play<S: Simulation, Opening>(
    client: &mut Client<S>,
    dial: impl Fn() -> Opening,
    mut act: impl FnMut(&mut Client<S>, Received),
) where
    Opening: Future<Output = Result<Link>> + Send + 'static,
{
    let mut pipes = Pipes::new(MAX_ROOM_MESSAGE);
    let epoch = Instant::now();
    loop {
        act(client, pipes.received);
        let now = epoch.elapsed();
        let wait = loop {
            match client.poll(now) {
                ClientOutput::Connect(conn) => pipes.open(conn, dial()),
                ClientOutput::Send(transmit) => pipes.send(transmit),
                ClientOutput::Close(conn) => pipes.close(conn),
                ClientOutput::Event(event @ ClientEvent::Disconnected { .. }) => {
                    println!("a player: {event}");
                }
                ClientOutput::Event(_) => {}
                ClientOutput::Wait(wait) => break wait,
                ClientOutput::Finished => return,
            }
        };
        tokio::select! {
            arrival = pipes.next() => client.handle(arrival.message()),
            () = sleep_until(epoch + wait.deadline) => {}
        }
    }
}
