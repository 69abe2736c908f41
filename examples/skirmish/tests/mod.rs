//! They are kept apart because other programs include the files that they test.

mod args;
mod game;
mod report;
mod tcp;
