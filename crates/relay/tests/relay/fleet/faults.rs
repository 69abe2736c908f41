//! Nodes and stores that go away in mid-match.

use lockstep_room::Reason;

use super::stage::*;
use crate::node::*;

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_drain_loses_no_command() {
    let mut stage = Stage::new(3).await;
    let (game, mut players) = stage.game().await;
    for _ in 0..2 {
        let (mut node, _link) = stage.take(stage.owner(&game).await);
        node.signal(Signal::TERM);
        beside(&mut players, await_readiness(&node, 503)).await;
        assert!(beside(&mut players, node.exit()).await.success());
    }
    assert_eq!(stage.finish("drain", &game, &mut players).await, 0);
    assert_eq!(players[0].drops(), [Reason::HandedOver, Reason::HandedOver]);
    stage.assert_replay_is_whole(&game, &players).await;

    let (mut last, _link) = stage.take(0);
    last.signal(Signal::INT);
    assert!(last.exit().await.success());
    stage.add_node().await;
    assert_eq!(
        stage.nodes[0].ask(&game, "GET /matches/ID/result").await["end"]["tick"],
        players[0].tick()
    );
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn the_last_node_leaves_its_matches_for_the_next() {
    let mut stage = Stage::new(1).await;
    let (game, mut players) = stage.game().await;
    let (mut node, _link) = stage.take(0);
    node.signal(Signal::TERM);
    assert!(beside(&mut players, node.exit()).await.success());
    beside(&mut players, stage.add_node()).await;
    assert_eq!(stage.finish("no node for a while", &game, &mut players).await, 0);
    stage.assert_replay_is_whole(&game, &players).await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_crash_loses_only_commands_that_it_reports() {
    let mut stage = Stage::new(3).await;
    let (game, mut players) = stage.game().await;
    // A kick is stored at once, and the second of commands after it is not.
    let kick = format!("POST /matches/{}/kick", game.id);
    beside(&mut players, stage.nodes[0].ok(&kick, json!({"seat": 2}))).await;
    players.pop();
    play_ticks(&mut players, 30).await;
    drop(stage.take(stage.owner(&game).await));
    play(&mut players, |players| players.iter().all(|it| it.lost() > 0)).await;
    assert_eq!(stage.nodes[0].ask(&game, "GET /matches/ID").await["players"][2]["state"], "Left");
    stage.finish("kill", &game, &mut players).await;
    // QUIC does not say that a process has died, and they must not wait for their silence timeout.
    assert!(players.iter().all(|it| !it.drops().contains(&Reason::Silent)));
    stage.assert_replay_is_whole(&game, &players).await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_crash_in_the_first_second_is_survived() {
    let mut stage = Stage::new(2).await;
    let game = stage.nodes[0].create(json!({"seats": 2, "results": false})).await;
    let (owner, mut players) = (stage.owner(&game).await, stage.players(&game));
    play_ticks(&mut players, 25).await;
    drop(stage.take(owner));
    stage.finish("early kill", &game, &mut players).await;
    stage.assert_replay_is_whole(&game, &players).await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_frozen_node_never_serves_what_it_lost() {
    // It thaws after the players have given it up, and while they are still connected to it.
    for thaws_early in [false, true] {
        let mut stage = Stage::new(3).await;
        let (game, mut players) = stage.game().await;
        let (frozen, _link) = stage.take(stage.owner(&game).await);
        frozen.signal(Signal::STOP);
        let is_taken = async || stage.nodes.iter().find_map(|node| node.line("took the match"));
        beside(&mut players, eventually("a new owner", is_taken)).await;
        let frozen_at = players[0].tick();
        if thaws_early {
            frozen.signal(Signal::CONT);
            play(&mut players, |players| !players[0].drops().is_empty()).await;
            assert!(players[0].tick() <= frozen_at + 1);
        }
        play_ticks(&mut players, 10).await;
        frozen.signal(Signal::CONT);
        beside(&mut players, await_line(&frozen, "the match has another owner")).await;
        beside(&mut players, await_readiness(&frozen, 200)).await;
        stage.finish("freeze", &game, &mut players).await;
        stage.assert_replay_is_whole(&game, &players).await;
    }
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_node_that_is_cut_off_from_the_store_stops_before_another_starts() {
    let mut stage = Stage::new(3).await;
    let (game, mut players) = stage.game().await;
    let (cut_off, link) = stage.take(stage.owner(&game).await);
    link.set_dead(true);
    let is_taken = async || stage.nodes.iter().find_map(|node| node.line("took the match"));
    let taken = beside(&mut players, eventually("a new owner", is_taken)).await;
    let log = cut_off.log();
    let stopped: Value =
        serde_json::from_str(log.lines().find(|it| it.contains("stopped at tick")).unwrap())
            .unwrap();
    assert!(stopped["timestamp"].as_str() < taken["timestamp"].as_str());
    beside(&mut players, await_readiness(&cut_off, 503)).await;

    link.set_dead(false);
    beside(&mut players, await_line(&cut_off, "the match has another owner")).await;
    stage.finish("partition", &game, &mut players).await;
    stage.assert_replay_is_whole(&game, &players).await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_store_that_restarts_empty_at_once_stops_nobody() {
    let mut stage = Stage::new(3).await;
    let (game, mut players) = stage.game().await;
    stage.valkey.kill();
    beside(&mut players, stage.valkey.start()).await;
    let address = format!("GET /matches/{}/address", game.id);
    for node in &stage.nodes {
        assert_ne!(beside(&mut players, node.send(&address, "")).await.0, 404);
    }
    let key = format!("lockstep:match:{}", game.id);
    let is_back = async || stage.valkey.query::<bool>(&["EXISTS", &key]).then_some(());
    beside(&mut players, eventually("the next checkpoint", is_back)).await;
    assert_eq!(players[0].drops(), []);

    // The match is back in the store, so it survives its node. Its replay has lost its beginning.
    drop(stage.take(stage.owner(&game).await));
    stage.finish("quick restart of the store, then a kill", &game, &mut players).await;
    stage.nodes[0].finished(&game).await;
    assert_eq!(stage.nodes[0].send(&format!("GET /matches/{}/replay", game.id), "").await.0, 404);
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_connection_that_the_store_closed_while_it_was_idle_fails_nothing() {
    let stage = Stage::new(1).await;
    for _ in 0..2 {
        stage.nodes[0].ok("GET /matches", json!({})).await;
        assert!(stage.valkey.query::<u32>(&["CLIENT", "KILL", "TYPE", "normal"]) > 0);
    }
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_store_that_is_down_for_long_stops_play_and_loses_no_command() {
    for keeps_data in [true, false] {
        let mut stage = Stage::new(3).await;
        let (game, mut players) = stage.game().await;
        if keeps_data {
            stage.valkey.query::<()>(&["SAVE"]);
        }
        stage.valkey.kill();
        play(&mut players, |players| players.iter().all(|it| !it.drops().is_empty())).await;
        assert_eq!(stage.nodes[0].send("POST /matches", r#"{"seats": 1}"#).await.0, 503);
        play_for(&mut players, 2).await;
        beside(&mut players, stage.valkey.start()).await;
        let fault = format!("store down for 7 s, keeps data: {keeps_data}");
        assert_eq!(stage.finish(&fault, &game, &mut players).await, 0);
    }
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_write_for_a_match_that_has_another_owner_is_refused() {
    let stage = Stage::new(1).await;
    let (game, mut players) = stage.game().await;
    // As after a failover that lost this node's claim, and then took another's.
    let key = format!("lockstep:match:{}", game.id);
    stage.valkey.query::<()>(&["HSET", &key, "epoch", "1", "checkpoint", "another's"]);
    play(&mut players, |players| players[0].drops().contains(&Reason::HandedOver)).await;
    assert_eq!(stage.valkey.query::<String>(&["HGET", &key, "checkpoint"]), "another's");
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_rolling_restart_under_200_matches_loses_no_command() {
    let mut stage = Stage::new(3).await;
    let (mut games, mut players) = (Vec::new(), Vec::new());
    for index in 0..200 {
        games.push(stage.nodes[index % 3].create(json!({"seats": 2, "results": false})).await);
    }
    for game in &games {
        players.extend(stage.players(game));
    }
    play_ticks(&mut players, 100).await;

    let names = [
        "total_net_input_bytes",
        "total_commands_processed",
        "used_cpu_user",
        "used_cpu_sys",
        "used_memory",
    ];
    let before = names.map(|name| stage.valkey.figure(name));
    // A checkpoint holds the frames since the last keyframe, so this is the time between two of those.
    play_for(&mut players, 30).await;
    for (name, before) in names.into_iter().zip(before) {
        println!(
            "{name}: {:.6} a match a second",
            (stage.valkey.figure(name) - before) / 30.0 / 200.0
        );
    }
    println!("used_memory_dataset: {} a match", stage.valkey.figure("used_memory_dataset") / 200.0);

    players.iter_mut().for_each(|player| player.longest_stop = Default::default());
    for _ in 0..3 {
        let (mut node, _link) = stage.take(0);
        node.signal(Signal::TERM);
        assert!(beside(&mut players, node.exit()).await.success());
        beside(&mut players, stage.add_node()).await;
    }
    play_ticks(&mut players, 30).await;
    report("rolling restart", &players);
    let end_all = async {
        for game in &games {
            stage.nodes[0].ask(game, "POST /matches/ID/end").await;
        }
    };
    finish(&mut players, end_all).await;
    for (game, players) in games.iter().zip(players.chunks(2)) {
        assert_each_ran_once(players);
        assert!(
            players.iter().all(|it| it.lost() == 0 && it.drops().contains(&Reason::HandedOver))
        );
        stage.assert_replay_is_whole(game, players).await;
    }
}
