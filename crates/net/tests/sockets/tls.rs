//! Certificates: from files, trusted or not, and pinned.

use std::path::Path;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use crate::stage::*;

/// A certificate for the loopback address and its key, in PEM form.
fn pem_pair() -> (String, String) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    (made.cert.pem(), made.signing_key.serialize_pem())
}

fn identity(chain: impl AsRef<[u8]>, key: impl AsRef<[u8]>) -> Result<Identity, String> {
    let dir = tempfile::tempdir().unwrap();
    let paths = ["chain.pem", "key.pem"].map(|name| dir.path().join(name));
    std::fs::write(&paths[0], chain).and(std::fs::write(&paths[1], key)).unwrap();
    Identity::from_pem_files(&paths[0], &paths[1]).map_err(|error| error.to_string())
}

async fn dial_error(route: Route) -> String {
    let mut players = [Player::new(ticket(0), route)];
    play(&mut players, |players| players[0].dialer.last_error().is_some()).await;
    players[0].dialer.last_error().unwrap().to_string()
}

#[tokio::test]
async fn a_server_with_tls_is_reached_only_by_those_who_trust_it() {
    let (chain, key) = pem_pair();
    let limits = HostConfig::default().handshake_timeout(Duration::from_secs(2));
    let stage = Stage::with(limits, any_port().tls(identity(&chain, key).unwrap())).await;
    let mut stalled = TcpStream::connect(stage.server.local_addr()).await.unwrap();
    let room = stage.host.open(room(config(1, 2))).unwrap();
    let urls =
        [stage.url(1, Transport::WebSocket), format!("{}/matches/1/address", stage.server.url())];
    let routes = urls.map(|url| url.parse::<Route>().unwrap());
    for route in routes.clone() {
        let error = dial_error(route).await;
        assert!(error.contains("invalid peer certificate"), "{error}");
    }
    let players = (0..)
        .zip(routes)
        .map(|(seat, route)| Player::new(ticket(seat), route.trust(&chain).unwrap()));
    end_undisturbed(&room, &mut Vec::from_iter(players)).await;
    assert_eq!(tokio::time::timeout(PATIENCE, stalled.read(&mut [0])).await.unwrap().unwrap(), 0);
}

#[tokio::test]
async fn quic_takes_only_the_pinned_certificate() {
    let (stage, other) = (Stage::new().await, Stage::new().await);
    let [url, other] = [&stage, &other].map(|stage| stage.url(1, Transport::Quic));
    let wrong = format!("{}?{}", url.split_once('?').unwrap().0, other.split_once('?').unwrap().1);
    let error = dial_error(wrong.parse().unwrap()).await;
    assert!(error.contains("invalid peer certificate"), "{error}");
}

#[test]
fn pem_files_are_read_as_people_save_them() {
    let (chain, key) = pem_pair();
    let utf16 = |text: String| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    type Saving<'a> = &'a dyn Fn(&str) -> Vec<u8>;
    let savings: [Saving<'_>; 5] = [
        &|text| text.replace('\n', "\r\n").into(),
        &|text| format!("\u{feff}{text}").into(),
        &|text| utf16(format!("\u{feff}{text}")),
        &|text| format!("Bag Attributes\n{}", text.trim_end()).into(),
        &|_| format!("{key}{chain}").into(),
    ];
    for save in savings {
        identity(save(&chain), save(&key)).unwrap();
        Route::ask(|| Ok(String::new())).trust(save(&chain)).unwrap();
    }
}

#[test]
fn a_bad_pem_file_is_named_with_its_fault() {
    let ((chain, key), (_, other_key)) = (pem_pair(), pem_pair());
    let cases = [
        (&key[..], &chain[..], "chain.pem: it holds no certificate"),
        (&chain, "", "key.pem: it holds no unencrypted private key"),
        (&chain, &key[..100], "key.pem: its unencrypted private key is cut short"),
        (&chain, &other_key, "the certificate and key can't be used"),
    ];
    for (chain, key, words) in cases {
        let error = identity(chain, key).unwrap_err();
        assert!(error.contains(words), "{error}");
    }
    let missing = Identity::from_pem_files("missing.pem", "missing.pem").unwrap_err();
    assert!(matches!(missing, ServerError::File { path, .. } if path == Path::new("missing.pem")));
}
