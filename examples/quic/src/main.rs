//! Plays several matches over QUIC on the loopback interface, with streams and datagrams. It fails
//! unless all worlds agree, the players who dropped came back, and datagrams carried data both ways.
//!
//! | File | Job |
//! | --- | --- |
//! | `server.rs` | a room's loop, and many rooms behind one endpoint |
//! | `player.rs` | a client's loop |
//! | `pipes.rs` | carries messages between either loop and its connections |
//! | `link.rs` | certificates, and opening a connection |
//! | `demo.rs` | the bots and the checks: the part that your game replaces |

mod demo;
mod link;
mod pipes;
mod player;
mod server;
#[cfg(test)]
mod tests;

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::task::JoinSet;
use tokio::time::timeout;

use link::Address;
use server::Server;

const MATCHES: u64 = 4;
const ANY_LOOPBACK_PORT: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 0);
const SERVER_NAME: &str = "localhost";
/// A match takes about four seconds.
const PATIENCE: Duration = Duration::from_secs(90);

#[tokio::main]
async fn main() -> Result<()> {
    ensure!(std::env::args_os().len() <= 1, "quic-example takes no arguments");
    let (endpoint, certificate) = link::server_endpoint(ANY_LOOPBACK_PORT, SERVER_NAME)?;
    let clients = link::client_endpoint(ANY_LOOPBACK_PORT, certificate)?;
    let server = Server::default();
    tokio::spawn(server.clone().listen(endpoint.clone()));

    let mut matches = JoinSet::new();
    for match_id in 1..=MATCHES {
        let address = Address { server: endpoint.local_addr()?, name: SERVER_NAME, match_id };
        let run = timeout(PATIENCE, demo::run(server.clone(), clients.clone(), address));
        matches.spawn(async move {
            let result = run.await.context("orders, returns or datagrams are still missing");
            result.and_then(|result| result).with_context(|| format!("match {match_id} failed"))
        });
    }
    while let Some(result) = matches.join_next().await {
        result??;
    }
    // Exiting at once could cut off the last messages, and leave peers to wait for a timeout.
    tokio::join!(endpoint.wait_idle(), clients.wait_idle());
    println!("all worlds of {MATCHES} matches agree");
    Ok(())
}
