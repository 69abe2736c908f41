//! The world and the client's figures as the page is told them.

use lockstep_room::{Client, ClientStatus, Seat, SeatState, Stage, Tick};
use serde_json::{Value, json};
use skirmish::game::{Army, FIELD, HILL_RADIUS, MAX_HP};
use skirmish_contest::{Pilot, Side};

use crate::audit::{Audit, Verdict};
use crate::scene::Scene;
use crate::text;

pub fn of(client: &Client<Scene>, audit: &Audit) -> Value {
    // What is drawn may be a guess. Scores and winners never are.
    let (shown, confirmed) = (client.predicted_world(), client.world().contest());
    let tick_rate = client.setup().map_or(1, |setup| setup.tick_rate);
    let seconds = |ticks: Tick| ticks as f64 / f64::from(tick_rate);
    let stats = client.stats();
    let status = match client.status() {
        ClientStatus::Connecting => "connecting",
        ClientStatus::Loading { .. } => "loading",
        ClientStatus::Closed(_) => "closed",
        ClientStatus::Lobby if client.lobby().is_none_or(|it| it.stage == Stage::Open) => "lobby",
        ClientStatus::Lobby => "starting",
        _ => "playing",
    };
    let (is_diverged, verified_at) = match audit.verdict() {
        Verdict::Verified(tick) => (false, Some(tick)),
        verdict => (verdict == Verdict::Diverged, None),
    };
    json!({
        "status": status,
        "seat": client.seat(),
        "members": members(client),
        "armies": armies(client),
        "winners": confirmed.winners(),
        "secondsLeft": seconds(confirmed.ticks_left()),
        "tick": client.tick(),
        "isDiverged": is_diverged,
        "verifiedAt": verified_at,
        "rtt": stats.rtt.map(|rtt| rtt.as_secs_f64() * 1000.0),
        "delay": seconds(stats.delay.into()) * 1000.0,
        "isPredicting": stats.predicted_steps > 0,
        "waitingOrders": stats.waiting_commands,
        "bytesReceived": stats.bytes_received,
        "rules": { "field": FIELD, "hillRadius": HILL_RADIUS, "maxHp": MAX_HP },
        "picture": {
            "tick": client.predicted_tick(),
            "fraction": client.predicted_fraction(),
            "hill": shown.contest().battle().hill,
            "hillMovesIn": shown.contest().ticks_until_hill_moves().map(seconds),
            "units": shown.contest().battle().units,
            "previous": shown.previous(),
        },
    })
}

fn members(client: &Client<Scene>) -> Vec<Value> {
    let players = client.lobby().into_iter().flat_map(|lobby| lobby.players());
    players
        .map(|(seat, member)| {
            json!({
                "seat": seat,
                "name": text::name(client, seat),
                "isReady": member.ready,
                "isAway": member.state != SeatState::Connected,
            })
        })
        .collect()
}

/// None until the world has stepped, since nobody has a seat in it before.
fn armies(client: &Client<Scene>) -> Vec<Value> {
    let contest = client.world().contest();
    let sides = contest.sides().iter().zip(&contest.battle().armies).filter(|_| contest.tick() > 0);
    let army = |(seat, (side, army)): (Seat, (&Side, &Army))| {
        let name = match side.pilot() {
            Pilot::Bot => format!("Bot {}", seat.index() + 1),
            _ => text::name(client, seat),
        };
        json!({
            "name": name,
            "pilot": side.pilot(),
            "base": army.base,
            "units": contest.battle().units_of(seat).count(),
            "orders": side.orders(),
            "score": army.score,
        })
    };
    (0..).map(Seat).zip(sides).map(army).collect()
}
