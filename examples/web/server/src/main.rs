//! Builds the skirmish client for a browser, serves it on loopback, and hosts its matches.

mod door;
mod host;
mod http;
mod opponent;
mod socket;
mod wasm;

use std::error::Error;
use std::net::{Ipv4Addr, TcpListener};
use std::process::ExitCode;
use std::sync::{Arc, mpsc};
use std::{env, thread};

use lockstep_room::{ClientConfig, Ticket};
use skirmish::bot::Bot;
use skirmish::game::BUILD_ID;

use door::Door;
use host::Match;
use http::Site;

const BOTS: usize = 3;
const USAGE: &str = "usage: skirmish-web [--port PORT]    (default 8080; 0 picks a free one)";

fn main() -> ExitCode {
    let args: Vec<String> = env::args().skip(1).collect();
    let result = match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => run(8080),
        ["--port", port] => match port.parse() {
            Ok(port) => run(port),
            Err(_) => Err(format!("--port takes a number up to 65535, not {port:?}").into()),
        },
        ["-h" | "--help"] => {
            println!("{USAGE}");
            Ok(())
        }
        _ => Err(format!("unexpected arguments: {}\n{USAGE}", args.join(" ")).into()),
    };
    if let Err(error) = result {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run(port: u16) -> Result<(), Box<dyn Error>> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .map_err(|error| format!("can't listen on port {port}: {error}; try another --port"))?;
    let (sender, inputs) = mpsc::channel();
    let door = Door(sender);
    let site = Arc::new(Site { wasm: wasm::build()?, door: door.clone() });
    println!("Open http://{}/ to play.", listener.local_addr()?);

    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let site = Arc::clone(&site);
            // An error means only that this peer has gone.
            thread::spawn(move || _ = site.serve(stream));
        }
    });
    let bots = (0..BOTS).map(|_| spawn_bot(door.clone())).collect::<Result<Vec<_>, _>>()?;
    loop {
        Match::new(&bots)?.play(&inputs)?;
    }
}

/// Starts a bot that plays in every match, and returns its ticket.
fn spawn_bot(door: Door) -> Result<Ticket, Box<dyn Error>> {
    let mut secret = [0; 16];
    getrandom::fill(&mut secret)?;
    let ticket = Ticket::new(secret);
    let config = ClientConfig::builder(ticket).build_id(BUILD_ID).build()?;
    let mut bot = Bot::new(getrandom::u64()?);
    thread::spawn(move || {
        loop {
            opponent::play(config.clone(), &mut bot, &door);
        }
    });
    Ok(ticket)
}
