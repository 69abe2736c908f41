//! What the page is told, as JSON. `page/client.js` has the same types.

use std::time::Duration;

use lockstep_room::{Client, ClientEvent, ClientOutput, ClientStatus, Reason};
use serde_json::{Value, json};
use skirmish::game::{FIELD, HILL_RADIUS, MAX_HP};

use crate::scene::Scene;

/// Polls the client for its next duty.
pub fn duty(client: &mut Client<Scene>, now: Duration) -> Value {
    match client.poll(now) {
        ClientOutput::Connect(conn) => json!({ "kind": "connect", "conn": conn }),
        ClientOutput::Send(transmit) => json!({ "kind": "send", "bytes": transmit.bytes }),
        ClientOutput::Close(_) => json!({ "kind": "close" }),
        ClientOutput::Event(event) => json!({ "kind": "event", "event": news(client, &event) }),
        ClientOutput::Wait(wait) => json!({ "kind": "wait", "ms": millis(wait.timeout) }),
        ClientOutput::Finished => json!({ "kind": "finished" }),
    }
}

fn news(client: &Client<Scene>, event: &ClientEvent) -> Value {
    let kind = match event {
        ClientEvent::Welcomed { .. } => "welcomed",
        ClientEvent::Disconnected { .. } => "dropped",
        ClientEvent::Desync { .. } => "desync",
        ClientEvent::Repaired => "repaired",
        ClientEvent::Closed { reason: Reason::Left } => "left",
        ClientEvent::Closed { .. } => "closed",
        _ => "other",
    };
    let replaced = if kind == "repaired" { &client.world().replaced[..] } else { &[] };
    json!({ "kind": kind, "tick": client.tick(), "text": event.to_string(), "replaced": replaced })
}

/// All that one picture needs.
pub fn view(client: &Client<Scene>) -> Value {
    let (scene, stats) = (client.world(), client.stats());
    let status = match client.status() {
        ClientStatus::Connecting => "connecting",
        ClientStatus::Loading { .. } => "loading",
        ClientStatus::Playing => "playing",
        ClientStatus::Closed(_) => "closed",
        _ => "waiting",
    };
    let checksum = stats.checksum.filter(|&(tick, _)| tick == client.tick());
    json!({
        "status": status,
        "seat": client.seat(),
        "tick": client.tick(),
        "fraction": client.tick_fraction(),
        "rtt": stats.rtt.map(millis),
        "delay": stats.delay,
        // As text, because a JavaScript number has only 53 bits.
        "checksum": checksum.map(|(_, sum)| format!("{sum:016x}")),
        "rules": { "field": FIELD, "hillRadius": HILL_RADIUS, "maxHp": MAX_HP },
        "world": scene.world,
        "previous": scene.previous,
    })
}

fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}
