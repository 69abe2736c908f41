//! What a script can do to a room.

use serde::Deserialize;

use crate::forgery::Forgery;
use crate::request::Request;
use crate::services::ServiceCall;
use crate::toy::Shape;

/// The mutator favours low numbers, so the variants that matter most come first.
#[derive(Debug, Deserialize)]
pub enum Action<'a> {
    /// Up to four ticks pass, and the puppets that are awake answer the room.
    Run(u8),
    /// Once the honest puppet has been made to do anything, the oracle no longer protects it.
    Puppet(u8, #[serde(borrow)] Deed<'a>),
    Host(HostCall),
    /// The honest player gives a command.
    Order,
    /// The room is polled, and no time passes.
    Poll,
    /// The room is polled just before its deadline.
    Early,
    /// The host stalls for a power of two in milliseconds.
    Leap(u8),
    /// By an hour, which no end can take for a stale reading.
    ClockBack,
    HandOver,
    Service(ServiceCall),
}

#[derive(Debug, Deserialize)]
pub enum Deed<'a> {
    Commands(Volley),
    /// On a new connection. The old one stays open.
    Hello(Greeting),
    Forge(#[serde(borrow)] Forgery<'a>),
    /// Made once, or many times.
    Request(Request, u8),
    /// Its world goes wrong, in one of two ways.
    Diverge(bool),
    Manner(Manner),
    ToggleAwake,
    /// Stays so many ticks behind its frames.
    Lag(u8),
    HangUp,
    Leave,
    /// Opens up to four connections, and says nothing on them.
    Crowd(u8),
    /// The transport's figure, as a power of two in nanoseconds.
    Rtt(u8),
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Volley {
    pub shape: Shape,
    pub count: u8,
    pub aim: u8,
    /// Picks no number, the right one, one that was used, or one that leaves a gap.
    pub numbering: u8,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Greeting {
    pub claim: Claim,
    /// Added to the puppet's own number.
    pub ticket: u8,
    /// One bit each: protocol 2, a datagram lane, the other role, and at the top a bad version or
    /// build.
    pub quirks: u8,
}

/// The world that a puppet says it has.
#[derive(Clone, Copy, Debug, Deserialize)]
pub enum Claim {
    Own,
    Fresh,
    Spoiled,
    Earlier(u8),
    Future,
    OtherMatch,
    OtherEpoch,
}

/// How a puppet treats snapshots and requests for its state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub enum Manner {
    #[default]
    Faithful,
    Ignores,
    Refuses,
    /// Uploads a wrong state, and reports the right checksum.
    Cheats,
    /// Announces a state that is over the limit.
    Boasts,
}

#[derive(Debug, Deserialize)]
pub enum HostCall {
    End,
    Pause,
    Repair(u8),
    Kick(u8),
    Resume,
    Start,
    Speed(u8),
    Submit(Shape),
    Invite(u8),
    InviteSpectator(u8),
    KickSpectator(u8),
    Pick(u8),
}
