//! Many rooms behind one endpoint.

use std::collections::HashMap;
use std::future::ready;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Result};
use lockstep_room::{Output, Room, Simulation};
use quinn::{Endpoint, Incoming};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout};

use crate::link::Link;
use crate::pipes::{Pipes, Received};

const MAX_CONNECTIONS: usize = 10_000;
/// For a new connection to name its match and be taken by the room.
const ADMISSION_TIMEOUT: Duration = Duration::from_secs(10);

/// Leads each new connection to its room.
#[derive(Clone, Default)]
pub struct Server {
    doors: Arc<Mutex<HashMap<u64, mpsc::Sender<Link>>>>,
}

impl Server {
    /// Accepts connections until the endpoint is closed.
    pub async fn listen(self, endpoint: Endpoint) {
        while let Some(incoming) = endpoint.accept().await {
            if endpoint.open_connections() >= MAX_CONNECTIONS {
                incoming.refuse();
                continue;
            }
            let server = self.clone();
            tokio::spawn(async move {
                let peer = incoming.remote_address();
                if let Err(error) = server.admit(incoming).await {
                    eprintln!("turned {peer} away: {error:#}");
                }
            });
        }
    }

    async fn admit(&self, incoming: Incoming) -> Result<()> {
        let admission = async {
            let (match_id, link) = Link::accept(incoming).await?;
            let door = self.doors().get(&match_id).cloned();
            let door = door.with_context(|| format!("there is no match {match_id}"))?;
            door.send(link).await.ok().with_context(|| format!("match {match_id} is over"))
        };
        timeout(ADMISSION_TIMEOUT, admission).await?
    }

    /// Runs a room to its end. `manage` is called whenever it wakes, to give the host's orders.
    pub async fn host<S: Simulation>(
        &self,
        room: &mut Room<S>,
        manage: impl FnMut(&mut Room<S>, Received),
    ) -> Result<()> {
        let match_id = room.config().match_id();
        let (door, newcomers) = mpsc::channel(16);
        self.doors().insert(match_id, door);
        let result = drive(room, newcomers, manage).await;
        self.doors().remove(&match_id);
        result
    }

    fn doors(&self) -> MutexGuard<'_, HashMap<u64, mpsc::Sender<Link>>> {
        self.doors.lock().expect("nothing panics while it holds the lock")
    }
}

async fn drive<S: Simulation>(
    room: &mut Room<S>,
    mut newcomers: mpsc::Receiver<Link>,
    mut manage: impl FnMut(&mut Room<S>, Received),
) -> Result<()> {
    let match_id = room.config().match_id();
    let mut pipes = Pipes::new(room.config().max_client_message());
    let mut last_conn = 0;
    let epoch = Instant::now();
    loop {
        manage(room, pipes.received);
        let now = epoch.elapsed();
        let wait = loop {
            match room.poll(now) {
                Output::Send(transmit) => pipes.send(transmit),
                Output::Close(conn) => pipes.close(conn),
                // Only a room with `record(true)` gives these. Append them to a file.
                Output::Record(_) => {}
                Output::Event(event) => println!("match {match_id}: {event}"),
                Output::Wait(wait) => break wait,
                Output::Finished => return Ok(()),
            }
        };
        tokio::select! {
            arrival = pipes.next() => room.handle(arrival.message())?,
            Some(link) = newcomers.recv() => {
                last_conn += 1;
                pipes.open(last_conn, ready(Ok(link)));
            }
            () = sleep_until(epoch + wait.deadline) => {}
        }
    }
}
