//! Whole matches in virtual time: what goes wrong in lockstep games, and what must happen then.

mod raw;
mod support;

mod bad_bytes;
mod clock;
mod commands;
mod config;
mod crowds;
mod delay;
mod desync;
mod donors;
mod doors;
mod driving;
mod endings;
mod handover;
mod host;
mod limits;
mod pace;
mod polling;
mod protocol;
mod relay;
mod resync;
mod seats;
mod slow;
mod slow_saves;
mod spectators;
mod steps;
mod testkit;
mod ties;
mod unseen;
