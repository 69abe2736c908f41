//! Matches on one relay, from their creation to their replay.

use lockstep_room::{ClientConfig, ClientStatus, Reason};

use crate::node::*;

#[tokio::test]
async fn a_match_gives_its_result_and_replay_and_no_secret_reaches_the_log() {
    let node = Node::start("--log-level trace").await;
    let game = node.create(json!({"seats": 2})).await;
    let address = node.request(&format!("GET /matches/{}/address", game.id)).send().await.unwrap();
    let address: Value = serde_json::from_slice(&address.bytes().await.unwrap()).unwrap();
    let player = |seat: usize, kind| {
        // As a client of release 0.1.
        let config = ClientConfig::builder(game.tickets[seat]).max_protocol(1 + seat as u32);
        Player::with(config.build().unwrap(), address[kind].as_str().unwrap().parse().unwrap())
    };
    let mut players = [player(0, "websocket"), player(1, "quic")];
    play_ticks(&mut players, 20).await;
    assert_eq!(node.ask(&game, "GET /matches").await, json!({"matches": [{"id": game.id}]}));
    let state = node.ask(&game, "GET /matches/ID").await;
    assert!(state["phase"] == "Running" && state["players"][1]["state"] == "Connected", "{state}");
    for early in ["result", "replay"] {
        assert_eq!(node.send(&format!("GET /matches/{}/{early}", game.id), "").await.0, 409);
    }
    players[1].dialer.client_mut().report_result([0xab]).unwrap();
    node.end(&game, &mut players).await;

    assert_eq!(play_back(&node.replay(&game).await), players[0].world());
    let result = node.ask(&game, "GET /matches/ID/result").await;
    assert_eq!(result["end"], json!({"tick": players[0].tick(), "reason": "Ended"}));
    assert!(result["outcome"].to_string().contains(r#""result":"ab""#), "{result}");
    assert_eq!(node.ask(&game, "GET /matches").await, json!({"matches": []}));

    let metrics = node.request("GET /metrics").send().await.unwrap().text().await.unwrap();
    for line in
        ["lockstep_rooms 0", "lockstep_sent_bytes_total", "lockstep_tick_lateness_seconds_bucket"]
    {
        assert!(metrics.contains(line), "{metrics}");
    }
    assert_eq!(node.line("the match started").unwrap()["span"]["id"], game.id);
    let shown = node.log() + &metrics + &address.to_string() + &state.to_string();
    let bytes =
        |ticket: &lockstep_room::Ticket| format!("{:?}", ticket.to_bytes()).replace(['[', ']'], "");
    let secrets = game.tickets.iter().flat_map(|ticket| [ticket.to_hex(), bytes(ticket)]);
    secrets.chain([TOKEN.into()]).for_each(|secret| assert!(!shown.contains(&secret)));
}

#[tokio::test]
async fn a_backend_starts_kicks_and_invites() {
    let node = Node::start("").await;
    let game =
        node.create(json!({"seats": 3, "reserved": 2, "late_join": true, "spectators": 1})).await;
    let mut players = node.players(&game);
    play(&mut players, |players| players.iter().all(|it| it.status() == ClientStatus::Lobby)).await;
    node.ask(&game, "POST /matches/ID/start").await;
    play_ticks(&mut players, 10).await;

    node.ok(&format!("POST /matches/{}/kick", game.id), json!({"seat": 1, "reason": "rude"})).await;
    play(&mut players, |players| players[1].dialer.is_finished()).await;
    assert_eq!(players.remove(1).status(), ClientStatus::Closed(Reason::Kicked("rude".into())));

    for spectator in [false, true] {
        let reply = node
            .ok(&format!("POST /matches/{}/invite", game.id), json!({"spectator": spectator}))
            .await;
        assert_eq!(reply["seat"].is_null(), spectator);
        let config = ClientConfig::builder(reply["ticket"].as_str().unwrap().parse().unwrap());
        players.push(Player::with(config.spectator(spectator).build().unwrap(), node.route(&game)));
    }
    play_ticks(&mut players, 30).await;
    drop(players.pop());
    node.end(&game, &mut players).await;
    node.finished(&game).await;
    assert_eq!(node.send(&format!("POST /matches/{}/invite", game.id), "").await.0, 409);
}

#[tokio::test]
async fn a_saved_game_continues() {
    let node = Node::start("").await;
    let first = node.create(json!({"seats": 1})).await;
    let mut players = node.players(&first);
    play_ticks(&mut players, 10).await;
    node.end(&first, &mut players).await;
    let (world, saved) = (players[0].world(), players[0].dialer.client().save_game().unwrap());

    let mut players =
        node.players(&node.create(json!({"saved_game": hex::encode(saved.to_bytes())})).await);
    play(&mut players, |players| players[0].tick() > saved.tick()).await;
    assert!(!world.commands.is_empty() && players[0].world().commands.starts_with(&world.commands));
}

#[tokio::test]
async fn an_abandoned_match_frees_its_place_and_is_forgotten() {
    let node = Node::start("--max-matches 1 --abandon-after 3 --keep 3").await;
    let game = node.create(json!({"seats": 2})).await;
    assert_eq!(node.send("POST /matches", r#"{"seats": 2}"#).await.0, 503);
    assert_eq!(node.finished(&game).await["end"]["reason"], "Abandoned");
    assert_eq!(node.send(&format!("GET /matches/{}/replay", game.id), "").await.0, 404);
    let inspect = format!("GET /matches/{}", game.id);
    eventually("the end of --keep", async || {
        (node.send(&inspect, "").await.0 == 404).then_some(())
    })
    .await;
    node.create(json!({"seats": 2})).await;
}

#[tokio::test]
async fn a_match_plays_with_no_disk_for_its_replay() {
    let node = Node::start("--replay-disk-mib 0").await;
    let game = node.create(json!({"seats": 1})).await;
    let mut players = node.players(&game);
    play_ticks(&mut players, 30).await;
    node.end(&game, &mut players).await;
    assert!(node.line("the match has no replay").is_some());
}

#[cfg(unix)]
#[tokio::test]
async fn a_signal_ends_the_matches_and_their_replays_outlive_it() {
    let dir = tempfile::tempdir().unwrap();
    let start = async || Node::of(relay("--replay-dir").arg(dir.path())).await;
    let mut node = start().await;
    let game = node.create(json!({"seats": 2, "results": false})).await;
    let mut players = node.players(&game);
    play_ticks(&mut players, 20).await;
    finish(&mut players, async { node.signal(rustix::process::Signal::TERM) }).await;
    assert_each_ran_once(&players);
    assert!(node.exit().await.success());

    let node = start().await;
    let reply =
        node.request(&format!("GET /matches/{}/replay", game.id)).bearer_auth(TOKEN).send().await;
    assert_eq!(play_back(&reply.unwrap().bytes().await.unwrap()), players[0].world());
}
