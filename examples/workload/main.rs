//! Plays a recorded match through a real `Room` and real `Client`s in virtual time, and reports
//! what the players would have felt. `--help` lists the options.

mod meter;
mod options;
mod play;
mod report;
mod save;
mod script;
mod totals;
mod venue;
mod verify;
mod view;
mod world;

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use options::{Options, USAGE};
use report::Outcome;
use script::Script;

/// An error is a message for the user.
type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    match run() {
        Ok(problems) if problems.is_empty() => ExitCode::SUCCESS,
        Ok(problems) => {
            problems.iter().for_each(|problem| eprintln!("failed: {problem}"));
            ExitCode::FAILURE
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

/// Returns what went wrong in the match or the replay.
fn run() -> Result<Vec<String>> {
    let options = Options::parse(std::env::args_os().skip(1));
    let Some(options) = options.map_err(|error| format!("{error}; see --help"))? else {
        std::io::stdout().write_all(USAGE.as_bytes())?;
        return Ok(Vec::new());
    };
    let script = options.file.as_deref().map(|path| read(path, Script::parse)).transpose()?;
    let Outcome { figures, history, recordings, problems } = match (&options.verify, &script) {
        (Some(replay), _) => verify::verify(replay, script.as_ref())?,
        (None, Some(script)) => play::play(script, &options)?,
        (None, None) => return Err("no FILE to play; see --help".into()),
    };
    if let Some(path) = &options.dump {
        std::fs::write(path, report::dump(&history)).map_err(about(path))?;
    }
    if let Some(path) = &options.record {
        for (path, recording) in report::replay_paths(path, recordings.len()).zip(recordings) {
            std::fs::write(&path, recording).map_err(about(&path))?;
        }
    }
    let text = if options.json { format!("{figures}\n") } else { report::table(&figures) };
    std::io::stdout().write_all(text.as_bytes())?;
    Ok(problems)
}

/// Reads a text file. Bytes that are not UTF-8 are left for `parse` to refuse, by line.
fn read<T>(path: &Path, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    let bytes = std::fs::read(path).map_err(about(path))?;
    if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] = bytes[..] {
        return Err(about(path)("the file is UTF-16; save it as UTF-8").into());
    }
    Ok(parse(&String::from_utf8_lossy(&bytes)).map_err(about(path))?)
}

/// Puts a file's name before an error.
fn about<E: std::fmt::Display>(path: &Path) -> impl FnOnce(E) -> String {
    move |error| format!("{}: {error}", path.display())
}
