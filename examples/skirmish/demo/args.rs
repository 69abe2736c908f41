//! The command line.

use std::ffi::OsString;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4, ToSocketAddrs};
use std::ops::RangeInclusive;
use std::path::PathBuf;

use lexopt::prelude::*;
use lockstep_room::{Tick, Ticket};

use crate::player::{Mishaps, Outage};

pub const HELP: &str = "\
A small real-time strategy game in lockstep, over TCP.

skirmish [--record FILE]
    Plays a 15 s match of a server and four bots on loopback. One bot drops briefly, one
    stays away for longer, and one has a bug. Fails unless all worlds agree at the end.
    --record FILE         write a replay

skirmish server [--listen ADDRESS] [--players N] [--seconds N] [--record FILE]
    Hosts a match for the first players to come. Fails unless all worlds agree at the end.
    --listen ADDRESS      default 127.0.0.1:7777; port 0 picks a free one
    --players N           from 1 to 16; default 4
    --seconds N           the length of the match; default 15
    --record FILE         write a replay

skirmish bot [--connect ADDRESS] [--ticket HEX] [--outage AT_S:FOR_S] [--corrupt AT_S]
    Plays one seat. Fails unless it reaches the end of the match with no known desync.
    --connect ADDRESS     default 127.0.0.1:7777
    --ticket HEX          32 digits; the same ticket gets its seat back; default random
    --outage AT_S:FOR_S   lose the network this many seconds into the match, for that many
    --corrupt AT_S        make the world go wrong this many seconds into the match

skirmish replay FILE [--seek TICK]
    Plays a replay. Fails unless it is whole and its checksums hold.
    --seek TICK           first show the world at this tick";

/// The length of a match, unless the command line gives one.
pub const SECONDS: u64 = 15;
const ADDRESS: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 7777));
const DAY: u64 = 24 * 3600;

#[derive(Debug, PartialEq)]
pub enum Command {
    Help,
    Demo { record: Option<PathBuf> },
    Server { listen: SocketAddr, players: u16, seconds: u64, record: Option<PathBuf> },
    Bot { connect: SocketAddr, ticket: Option<Ticket>, mishaps: Mishaps },
    Replay { file: PathBuf, seek: Option<Tick> },
}

pub fn parse(words: impl IntoIterator<Item = OsString>) -> Result<Command, lexopt::Error> {
    let words = Vec::from_iter(words);
    if words.iter().any(|word| word == "--help" || word == "-h") {
        return Ok(Command::Help);
    }
    let mut parser = lexopt::Parser::from_args(words);
    let subcommand = parser.raw_args()?.next_if(|word| !word.as_encoded_bytes().starts_with(b"-"));
    let mut command = match subcommand.map(ValueExt::string).transpose()?.as_deref() {
        None => Command::Demo { record: None },
        Some("server") => {
            Command::Server { listen: ADDRESS, players: 4, seconds: SECONDS, record: None }
        }
        Some("bot") => Command::Bot {
            connect: ADDRESS,
            ticket: None,
            mishaps: Mishaps { outage: None, corrupt_at: None },
        },
        Some("replay") => Command::Replay { file: PathBuf::new(), seek: None },
        Some(other) => return Err(format!("unknown subcommand {other:?}").into()),
    };
    let mut given = Vec::new();
    while let Some(arg) = parser.next()? {
        match (arg, &mut command) {
            (Long(name), _) if given.iter().any(|it| it == name) => {
                return Err(format!("--{name} is given twice").into());
            }
            (Long(name), command) => {
                let name = name.to_owned();
                set(command, &name, &mut parser)?;
                given.push(name);
            }
            (Value(path), Command::Replay { file, .. }) if file.as_os_str().is_empty() => {
                *file = path.into()
            }
            (arg, _) => return Err(arg.unexpected()),
        }
    }
    match command {
        Command::Replay { file, .. } if file.as_os_str().is_empty() => {
            Err("replay needs a FILE".into())
        }
        _ => Ok(command),
    }
}

fn set(
    command: &mut Command,
    name: &str,
    parser: &mut lexopt::Parser,
) -> Result<(), lexopt::Error> {
    // A value that was left out must not swallow the next option.
    let value = parser.value().ok().filter(|value| !value.as_encoded_bytes().starts_with(b"--"));
    let value = value.ok_or_else(|| format!("--{name} needs a value"));
    let text = || value.clone().map(|value| value.to_string_lossy().into_owned());
    let explain = |why| format!("--{name} {}: {why}", text().unwrap_or_default());
    match (command, name) {
        (Command::Demo { record } | Command::Server { record, .. }, "record") => {
            *record = Some(value?.into())
        }
        (Command::Server { listen: to, .. }, "listen")
        | (Command::Bot { connect: to, .. }, "connect") => {
            *to = address(&text()?).map_err(explain)?;
        }
        (Command::Server { players, .. }, "players") => {
            *players = number(&text()?, 1..=16).map_err(explain)? as u16
        }
        (Command::Server { seconds, .. }, "seconds") => {
            *seconds = number(&text()?, 1..=DAY).map_err(explain)?
        }
        (Command::Bot { ticket, .. }, "ticket") => {
            *ticket = Some(text()?.parse().map_err(|_| explain("expected 32 hex digits".into()))?);
        }
        (Command::Bot { mishaps, .. }, "outage") => {
            mishaps.outage = Some(outage(&text()?).map_err(explain)?)
        }
        (Command::Bot { mishaps, .. }, "corrupt") => {
            mishaps.corrupt_at = Some(number(&text()?, 0..=DAY).map_err(explain)?)
        }
        (Command::Replay { seek, .. }, "seek") => {
            *seek = Some(number(&text()?, 0..=Tick::MAX).map_err(explain)?)
        }
        _ => return Err(Long(name).unexpected()),
    }
    Ok(())
}

fn number(text: &str, range: RangeInclusive<u64>) -> Result<u64, String> {
    let number = text.parse().ok().filter(|number| range.contains(number));
    number.ok_or_else(|| match range.into_inner() {
        (0, u64::MAX) => "expected a whole number".into(),
        (low, high) => format!("expected a whole number from {low} to {high}"),
    })
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let mut found = text.to_socket_addrs().map_err(|why| format!("expected HOST:PORT ({why})"))?;
    found.next().ok_or_else(|| "the host has no address".into())
}

fn outage(text: &str) -> Result<Outage, String> {
    let (at, length) = text.split_once(':').ok_or("expected AT_S:FOR_S, such as 3:1")?;
    Ok(Outage { at: number(at, 0..=DAY)?, length: number(length, 0..=DAY)? })
}
