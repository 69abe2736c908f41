//! A small real-time strategy game in lockstep, over TCP and with loops written by hand. Try `--help`.
//!
//! The world and the two loops are in the `skirmish` package, one folder up.

mod args;
mod demo;
mod player;
mod replay;
mod report;

mod server;
#[cfg(test)]
mod tests;

use std::env;
use std::error::Error;
use std::process::ExitCode;

use args::Command;

type Result<T, E = Box<dyn Error + Send + Sync>> = std::result::Result<T, E>;

fn main() -> ExitCode {
    match args::parse(env::args_os().skip(1)).map(run) {
        Ok(Ok(())) => ExitCode::SUCCESS,
        Ok(Err(error)) => {
            eprintln!("skirmish: {error}");
            ExitCode::FAILURE
        }
        Err(mistake) => {
            eprintln!("skirmish: {mistake}\nTry --help.");
            ExitCode::from(2)
        }
    }
}

fn run(command: Command) -> Result<()> {
    match command {
        Command::Help => println!("{}", args::HELP),
        Command::Demo { record } => demo::run(record.as_deref())?,
        Command::Server { listen, players, seconds, record } => {
            let (config, listener) = (server::config()?.seats(players), server::listen(listen)?);
            let room = server::run(config, listener, seconds, record.as_deref())?;
            let reports = room.players().map(|(_, stats)| stats.checksum.ok_or("no report".into()));
            report::verdict(&room, reports.collect())?;
        }
        Command::Bot { connect, ticket, mishaps } => {
            let ticket = ticket.map_or_else(player::new_ticket, Ok)?;
            println!("connecting to {connect}");
            let (tick, checksum) =
                player::run(connect, ticket, mishaps, |event| println!("{event}"))?;
            println!("final checksum {checksum:016x} at tick {tick}");
        }
        Command::Replay { file, seek } => {
            replay::run(&file, seek).map_err(|why| format!("{}: {why}", file.display()))?;
        }
    }
    Ok(())
}
