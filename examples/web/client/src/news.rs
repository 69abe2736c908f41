//! The client's events as the page is told them.

use lockstep_room::{Client, ClientEvent, GameMessage, Reason, Sender, codec};
use serde_json::{Value, json};
use skirmish_contest::Notice;

use crate::scene::Scene;
use crate::text;

/// `None` for what the page has no use for.
pub fn of(client: &Client<Scene>, event: &ClientEvent) -> Option<Value> {
    Some(match event {
        ClientEvent::Welcomed { .. } => json!({ "kind": "welcomed" }),
        ClientEvent::Disconnected { reason } => {
            json!({ "kind": "dropped", "why": reason.to_string() })
        }
        ClientEvent::Desync { tick, .. } => json!({ "kind": "desync", "tick": tick }),
        ClientEvent::Repaired => {
            json!({ "kind": "repaired", "replaced": client.world().replaced() })
        }
        ClientEvent::CommandsLost { count } => json!({ "kind": "lost", "count": count }),
        ClientEvent::CommandRefused { .. }
        | ClientEvent::RequestRefused { .. }
        | ClientEvent::MessagesMissed { .. }
        | ClientEvent::PredictionFailed { .. } => trouble(event),
        ClientEvent::Closed { reason } => {
            json!({ "kind": "closed", "cause": cause(reason), "why": reason.to_string() })
        }
        ClientEvent::Message(message) => match notice(event) {
            Some(Notice::Rematch { match_id }) => {
                json!({ "kind": "rematch", "id": match_id.to_string() })
            }
            _ => chat(client, message)?,
        },
        _ => return None,
    })
}

/// What the server has said, if this is its message.
pub fn notice(event: &ClientEvent) -> Option<Notice> {
    match event {
        ClientEvent::Message(it) if it.from == Sender::Host => codec::decode(&it.bytes).ok(),
        _ => None,
    }
}

fn trouble(event: &ClientEvent) -> Value {
    let why = match event {
        // The request's number means nothing to a person.
        ClientEvent::RequestRefused { error, .. } => format!("not sent: {error}"),
        _ => event.to_string(),
    };
    json!({ "kind": "trouble", "why": why })
}

fn chat(client: &Client<Scene>, message: &GameMessage) -> Option<Value> {
    let (seat, name) = match message.from {
        Sender::Player(seat) => (Some(seat), text::name(client, seat)),
        Sender::Spectator(number) => (None, format!("Watcher {}", number % 1000)),
        _ => return None,
    };
    Some(json!({ "kind": "chat", "seat": seat, "name": name, "line": text::line(&message.bytes) }))
}

fn cause(reason: &Reason) -> &'static str {
    match reason {
        Reason::AlreadyStarted => "started",
        Reason::Full => "full",
        Reason::Expired => "expired",
        Reason::Left => "left",
        Reason::Superseded => "displaced",
        // The rooms are open to all, so it is the match that is unknown.
        Reason::UnknownTicket => "unknown",
        Reason::Ended | Reason::Abandoned => "ended",
        Reason::Unreachable => "unreachable",
        Reason::BuildMismatch { .. } | Reason::ProtocolMismatch { .. } => "outdated",
        _ => "other",
    }
}
