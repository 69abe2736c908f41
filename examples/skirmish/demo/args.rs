//! The command line.

use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4, ToSocketAddrs};
use std::ops::RangeInclusive;
use std::path::PathBuf;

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

pub fn parse(words: Vec<String>) -> Result<Command, String> {
    if words.iter().any(|word| word == "--help" || word == "-h") {
        return Ok(Command::Help);
    }
    let mut args = Args(words);
    let command = match args.word().as_deref() {
        None => Command::Demo { record: args.option("--record", path)? },
        Some("server") => Command::Server {
            listen: args.option("--listen", address)?.unwrap_or(ADDRESS),
            players: args.option("--players", |text| number(text, 1..=16))?.unwrap_or(4) as u16,
            seconds: args.option("--seconds", |text| number(text, 1..=DAY))?.unwrap_or(SECONDS),
            record: args.option("--record", path)?,
        },
        Some("bot") => Command::Bot {
            connect: args.option("--connect", address)?.unwrap_or(ADDRESS),
            ticket: args.option("--ticket", ticket)?,
            mishaps: Mishaps {
                outage: args.option("--outage", outage)?,
                corrupt_at: args.option("--corrupt", |text| number(text, 0..=DAY))?,
            },
        },
        Some("replay") => Command::Replay {
            seek: args.option("--seek", |text| number(text, 0..=Tick::MAX))?,
            file: args.word().ok_or("replay needs a FILE")?.into(),
        },
        Some(other) => return Err(format!("unknown subcommand {other:?}")),
    };
    match args.0.first() {
        Some(extra) => Err(format!("unexpected argument {extra:?}")),
        None => Ok(command),
    }
}

/// The arguments that nothing has taken yet.
struct Args(Vec<String>);

impl Args {
    /// Takes the first, unless it is an option.
    fn word(&mut self) -> Option<String> {
        (!self.0.first()?.starts_with('-')).then(|| self.0.remove(0))
    }

    fn option<T>(
        &mut self,
        name: &str,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>, String> {
        let Some(at) = self.0.iter().position(|word| word == name) else { return Ok(None) };
        let text = self.0.get(at + 1).filter(|text| !text.starts_with("--"));
        let text = text.ok_or_else(|| format!("{name} needs a value"))?;
        let value = parse(text).map_err(|why| format!("{name} {text}: {why}"))?;
        self.0.drain(at..at + 2);
        if self.0.iter().any(|word| word == name) {
            return Err(format!("{name} is given twice"));
        }
        Ok(Some(value))
    }
}

fn path(text: &str) -> Result<PathBuf, String> {
    Ok(text.into())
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

fn ticket(text: &str) -> Result<Ticket, String> {
    let is_hex = text.len() == 32 && text.bytes().all(|digit| digit.is_ascii_hexdigit());
    let secret = u128::from_str_radix(text, 16).ok().filter(|_| is_hex);
    Ok(Ticket::new(secret.ok_or("expected 32 hex digits")?.to_be_bytes()))
}

fn outage(text: &str) -> Result<Outage, String> {
    let (at, length) = text.split_once(':').ok_or("expected AT_S:FOR_S, such as 3:1")?;
    Ok(Outage { at: number(at, 0..=DAY)?, length: number(length, 0..=DAY)? })
}
