//! The command line, the token and TLS.

use std::net::{Ipv4Addr, TcpListener};

use crate::node::*;

#[tokio::test]
async fn with_no_token_it_makes_one_and_keeps_it_out_of_the_log() {
    let node = Node::of(relay("").env_remove("LOCKSTEP_TOKEN")).await;
    let printed = std::fs::read_to_string(node.path("out")).unwrap();
    let token = printed.trim().strip_prefix("LOCKSTEP_TOKEN=").unwrap();
    assert_eq!(node.request("GET /matches").bearer_auth(token).send().await.unwrap().status(), 200);
    assert!(token.len() == 32 && !node.log().contains(token));
}

#[tokio::test]
async fn a_token_from_a_file_may_end_in_a_newline() {
    let node = Node::of(relay("").env("LOCKSTEP_TOKEN", format!("{TOKEN}\r\n"))).await;
    node.create(json!({"seats": 1})).await;
}

#[test]
fn what_keeps_it_from_starting_is_named() {
    let taken = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let cases = [
        ("--listen 0.0.0.0:0", "--behind-proxy"),
        ("--listen [::]:0 --behind-proxy", "--public-url"),
        ("--listen 127.0.0.1:0 --public-url example.com", "--public-url"),
        ("--listen 127.0.0.1:0 --valkey localhost:6379", "redis://"),
        ("--tls-cert a.pem", "--tls-key"),
        ("--tls-cert a.pem --tls-key b.pem", "a.pem"),
        ("--listen 127.0.0.1:0 --replay-dir Cargo.toml", "replays in Cargo.toml"),
        (&format!("--listen {}", taken.local_addr().unwrap()), "can't listen"),
    ];
    for (args, words) in cases {
        let output = relay(args).output().unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && error.contains(words), "{args}: {error}");
    }
}

#[tokio::test]
async fn it_serves_tls_from_files() {
    let (made, dir) = (
        rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap(),
        tempfile::tempdir().unwrap(),
    );
    let (certificate, both) = (made.cert.pem(), dir.path().join("both.pem"));
    std::fs::write(&both, certificate.clone() + &made.signing_key.serialize_pem()).unwrap();
    let mut node =
        Node::of(relay("--no-quic --tls-cert").arg(&both).arg("--tls-key").arg(&both)).await;
    let root = reqwest::Certificate::from_pem(certificate.as_bytes()).unwrap();
    node.http = reqwest::Client::builder().no_proxy().tls_certs_only([root]).build().unwrap();

    let game = node.create(json!({"seats": 1, "results": false})).await;
    let address = node.ask(&game, "GET /matches/ID/address").await;
    assert!(
        address["websocket"].as_str().unwrap().starts_with("wss://") && address["quic"].is_null()
    );
    let mut players = [Player::new(game.tickets[0], node.route(&game).trust(certificate).unwrap())];
    play_ticks(&mut players, 10).await;
    node.end(&game, &mut players).await;
}
