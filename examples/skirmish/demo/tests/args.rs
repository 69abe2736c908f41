use lockstep_room::Ticket;

use crate::args::{Command, parse};
use crate::player::{Mishaps, Outage};

fn parsed(line: &str) -> Result<Command, String> {
    parse(line.split_whitespace().map(Into::into)).map_err(|error| error.to_string())
}

#[test]
fn options_come_in_any_order() {
    assert_eq!(parsed("--record a"), Ok(Command::Demo { record: Some("a".into()) }));
    assert_eq!(parsed("bot --nonsense -h"), Ok(Command::Help));
    for line in ["replay a --seek 9", "replay --seek 9 a"] {
        assert_eq!(parsed(line), Ok(Command::Replay { file: "a".into(), seek: Some(9) }));
    }
    let ticket = "0a".repeat(16);
    assert_eq!(
        parsed(&format!("bot --corrupt 7 --ticket {ticket} --outage 3:1 --connect [::1]:5")),
        Ok(Command::Bot {
            connect: "[::1]:5".parse().unwrap(),
            ticket: Some(Ticket::new([10; 16])),
            mishaps: Mishaps { outage: Some(Outage { at: 3, length: 1 }), corrupt_at: Some(7) },
        })
    );
}

#[test]
fn the_server_listens_on_loopback_by_default() {
    let Ok(Command::Server { listen, .. }) = parsed("server") else { panic!("no server") };
    assert!(listen.ip().is_loopback());
}

#[test]
fn a_mistake_is_named() {
    for (line, message) in [
        ("serve", "unknown subcommand \"serve\""),
        ("--seek 3", "invalid option '--seek'"),
        ("--record", "--record needs a value"),
        ("server --record --players 2", "--record needs a value"),
        ("--record a --record b", "--record is given twice"),
        ("server --players 0", "--players 0: expected a whole number from 1 to 16"),
        ("server --listen 7777", "--listen 7777: expected HOST:PORT"),
        ("bot --ticket abc", "--ticket abc: expected 32 hex digits"),
        ("bot --outage 3", "--outage 3: expected AT_S:FOR_S"),
        ("replay", "replay needs a FILE"),
        ("replay a b", "unexpected argument \"b\""),
        ("replay a --seek -1", "--seek -1: expected a whole number"),
    ] {
        let error = parsed(line).unwrap_err();
        assert!(error.starts_with(message), "{line}: {error}");
    }
}
