//! Hosts match 1 on loopback, serves the probe, and prints the room's events.
//!
//! Usage: `probe-server PUBLIC_URL SILENCE_MS TICK_RATE`

use std::error::Error;
use std::net::Ipv4Addr;
use std::time::Duration;

use lockstep_net::{Host, Listener, ServerConfig};
use lockstep_room::{Room, RoomConfig};
use skirmish::game::World;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let [_, public_url, silence_ms, tick_rate] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: probe-server PUBLIC_URL SILENCE_MS TICK_RATE".into());
    };
    let page = web_bundle::file("text/html", "<!doctype html><title>Probe</title>");
    let files = web_bundle::build("dial-probe")?.route("/", page);

    let host = Host::default();
    let config = RoomConfig::builder(1).seats(1).tick_rate(tick_rate.parse()?);
    let config = config.silence_timeout(Duration::from_millis(silence_ms.parse()?)).build()?;
    let room = host.open(Room::new(config, World::default())?)?;
    let config = ServerConfig::new((Ipv4Addr::LOCALHOST, 0)).public_url(public_url);
    let listener = Listener::bind(config).await?;
    let routes = listener.server().address_router(&host).merge(files);
    let server = listener.serve(&host, routes).await;

    println!("Open http://{}/", server.local_addr());
    while let Some(event) = room.next_event().await {
        println!("{event}");
    }
    Ok(())
}
