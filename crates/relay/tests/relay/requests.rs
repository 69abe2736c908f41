//! Requests that are wrong, or are written as people write them.

use crate::node::*;

#[tokio::test]
async fn each_route_for_the_backend_needs_the_token() {
    let node = Node::start("").await;
    let game = node.create(json!({"seats": 1})).await;
    let of_match = [
        "GET ",
        "GET /result",
        "GET /replay",
        "POST /start",
        "POST /end",
        "POST /kick",
        "POST /invite",
    ];
    let of_match = of_match.map(|route| route.replace(' ', &format!(" /matches/{}", game.id)));
    for route in of_match.iter().map(String::as_str).chain(["GET /matches", "POST /matches"]) {
        let wrong = ["", "Bearer", &format!("Bearer {TOKEN}x"), &format!("Basic {TOKEN}"), TOKEN];
        let requests = wrong.map(|header| node.request(route).header("authorization", header));
        for request in requests.into_iter().chain([node.request(route)]) {
            assert_eq!(request.send().await.unwrap().status(), 401, "{route}");
        }
    }
    for open in [
        "GET /healthz",
        "GET /readyz",
        "GET /metrics",
        &format!("GET /matches/{}/address", game.id),
    ] {
        assert_eq!(node.request(open).send().await.unwrap().status(), 200, "{open}");
    }
}

#[tokio::test]
async fn a_bad_field_is_named() {
    let node = Node::start("").await;
    let kick = format!("POST /matches/{}/kick", node.create(json!({"seats": 1})).await.id);
    let cases = [
        ("POST /matches", "", "seats"),
        ("POST /matches", r#"{"seats": 0}"#, "seats"),
        ("POST /matches", r#"{"seats": 1001}"#, "seats"),
        ("POST /matches", r#"{"seats": 99999999999}"#, "seats"),
        ("POST /matches", r#"{"seats": "2"}"#, "seats"),
        ("POST /matches", r#"{"seats": 2, "seats": 3}"#, "seats"),
        ("POST /matches", r#"{"seats": 2, "tickrate": 30}"#, "tickrate"),
        ("POST /matches", r#"{"seats": 2, "tick_rate": 0}"#, "tick_rate"),
        ("POST /matches", r#"{"seats": 2, "reserved": 3}"#, "reserved"),
        ("POST /matches", r#"{"seats": 2, "setup_data": "xyz"}"#, "setup_data"),
        ("POST /matches", r#"{"saved_game": "00"}"#, "saved_game"),
        ("POST /matches", r#"{"seats": 2, "delay_policy": "fast"}"#, "delay_policy"),
        ("POST /matches", r#"{"seats": 2, "limbo_ms": 18446744073709551615}"#, "limbo"),
        ("POST /matches", r#"{"seats": 2} x"#, "trailing"),
        ("POST /matches", "[2]", "JSON object"),
        ("POST /matches", "seats=2", "JSON object"),
        (&kick, "{}", "seat"),
        (&kick, r#"{"seat": 1}"#, "seat"),
        (&kick, &json!({"seat": 0, "reason": "x".repeat(2000)}).to_string(), "reason"),
    ];
    for (route, body, name) in cases {
        let (status, reply) = node.send(route, body.to_owned()).await;
        assert!(
            status == 400 && reply["error"].as_str().unwrap().contains(name),
            "{body}: {status} {reply}"
        );
    }
    for unknown in
        ["GET /matches/7", "GET /matches/x/address", "GET /matches/..%2f7/replay", "GET /"]
    {
        assert_eq!(node.send(unknown, "").await.0, 404, "{unknown}");
    }
    assert_eq!(node.ok("GET /matches", json!({})).await["matches"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_body_is_read_as_editors_and_shells_save_it() {
    let node = Node::start("").await;
    let text = "\u{feff}{\r\n  \"seats\": 3,\r\n  \"delay_policy\": {\"fixed\": 4}\r\n}\r\n";
    for body in [text.as_bytes().to_vec(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()]
    {
        let (status, reply) = node.send("POST /matches", body).await;
        assert!(status == 200 && reply["tickets"].as_array().unwrap().len() == 3, "{reply}");
    }
}
