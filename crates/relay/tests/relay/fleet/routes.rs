//! A fleet in good health.

use lockstep_room::{ClientStatus, Reason};

use super::stage::*;
use crate::node::*;

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn matches_spread_and_every_route_works_on_any_node() {
    let stage = Stage::new(3).await;
    let (mut games, mut loads) = (Vec::new(), [0; 3]);
    for _ in 0..6 {
        games
            .push(stage.nodes[0].create(json!({"seats": 3, "reserved": 1, "results": true})).await);
        loads[stage.owner(games.last().unwrap()).await] += 1;
    }
    assert_eq!(loads, [2; 3]);

    let mut game = games.remove(0);
    let other = &stage.nodes[(stage.owner(&game).await + 1) % 3];
    assert_eq!(other.ok("GET /matches", json!({})).await["matches"].as_array().unwrap().len(), 6);
    game.tickets.push(
        other.ask(&game, "POST /matches/ID/invite").await["ticket"]
            .as_str()
            .unwrap()
            .parse()
            .unwrap(),
    );
    let mut players = other.players(&game);
    play(&mut players, |players| players.iter().all(|it| it.status() == ClientStatus::Lobby)).await;
    other.ask(&game, "POST /matches/ID/start").await;
    play_ticks(&mut players, 20).await;
    assert_eq!(
        other.send(&format!("POST /matches/{}/kick", game.id), r#"{"seat": 9}"#).await.0,
        400
    );
    assert_eq!(other.send(&format!("GET /matches/{}/replay", game.id), "").await.0, 409);
    players.iter_mut().for_each(|it| _ = it.dialer.client_mut().report_result([7]).unwrap());
    other.end(&game, &mut players).await;
    assert_eq!(play_back(&other.replay(&game).await), players[0].world());
    assert_eq!(other.ask(&game, "GET /matches/ID/result").await["outcome"]["result"], "07");

    let mut late = other.players(&game);
    play(&mut late, |late| late[0].status() == ClientStatus::Closed(Reason::Ended)).await;
    for unknown in ["GET /matches/7", "GET /matches/7/address", "GET /matches/7/replay"] {
        assert_eq!(other.send(unknown, "").await.0, 404, "{unknown}");
    }
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn the_store_shows_no_ticket_and_all_in_it_expires() {
    let stage = Stage::new(1).await;
    let (game, _players) = stage.game().await;
    let fields: Vec<Vec<u8>> =
        stage.valkey.query(&["HGETALL", &format!("lockstep:match:{}", game.id)]);
    assert!(fields.contains(&b"checkpoint".to_vec()));
    for ticket in &game.tickets {
        let forms = [
            ticket.to_bytes().into(),
            ticket.to_hex().into_bytes(),
            serde_json::to_vec(ticket).unwrap(),
        ];
        assert!(forms.iter().all(|form| fields.concat().windows(form.len()).all(|it| it != form)));
    }
    for key in stage.valkey.query::<Vec<String>>(&["KEYS", "*"]) {
        assert_ne!(stage.valkey.query::<i64>(&["TTL", &key]), -1, "{key}");
    }
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_node_needs_the_secret_of_its_fleet_and_a_full_fleet_says_so() {
    let valkey = Valkey::new().await;
    let args = format!("--valkey {} --max-matches 1", valkey.url());
    let node = Node::start(&args).await;
    let cases = [
        ("LOCKSTEP_TOKEN", "", "LOCKSTEP_TOKEN"),
        ("LOCKSTEP_FLEET_SECRET", "other", "another secret"),
    ];
    for (variable, value, words) in cases {
        let output =
            relay(&format!("{args} --listen 127.0.0.1:0")).env(variable, value).output().unwrap();
        assert!(
            !output.status.success() && String::from_utf8(output.stderr).unwrap().contains(words)
        );
    }
    let output = relay(&format!("{args} --listen 127.0.0.1:0 --keep 59")).output().unwrap();
    assert!(String::from_utf8(output.stderr).unwrap().contains("--keep of at least 60"));
    let neighbour =
        Node::of(relay(&format!("{args} --fleet-name b")).env("LOCKSTEP_FLEET_SECRET", "other"))
            .await;
    node.create(json!({"seats": 1})).await;
    assert_eq!(node.send("POST /matches", r#"{"seats": 1}"#).await.0, 503);
    neighbour.create(json!({"seats": 1})).await;
}
