//! The whole course of a game: a lobby, chat, a loading screen, a pause, a saved game and a result.
//!
//! `course` tells the story, and is the file to read. `siege` is the game that is played, and
//! `narrator` checks each line before it is printed.

mod course;
mod narrator;
mod siege;

use std::process::ExitCode;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    match course::run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("failed: {error}");
            ExitCode::FAILURE
        }
    }
}

#[test]
fn every_claim_holds() -> Result {
    course::run()
}
