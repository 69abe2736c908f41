//! What a script can do to a client.

use serde::Deserialize;

use super::desk::Notice;
use crate::forgery::Forgery;
use crate::request::Request;
use crate::toy::Shape;

/// The mutator favours low numbers, so the variants that matter most come first.
#[derive(Debug, Deserialize)]
pub enum Action<'a> {
    /// Up to four ticks pass, in each of which the room answers, seals a frame and sends it.
    Run(u8),
    Room(Move),
    Submit {
        shape: Shape,
        repeats: u8,
    },
    Net(Mishap),
    Forge(#[serde(borrow)] Forgery<'a>),
    /// The client is polled, and no time passes.
    Poll,
    /// The game stalls for a power of two in milliseconds.
    Leap(u8),
    /// By an hour, which no end can take for a stale reading.
    ClockBack,
    Leave,
    Reconnect,
    Notice(Notice),
    /// Made once, or many times.
    Request(Request, u8),
    SaveGame,
}

/// Something that the scripted room does.
#[derive(Clone, Copy, Debug, Deserialize)]
pub enum Move {
    /// Seals frames, and doesn't send them yet.
    Seal {
        count: u8,
        extra: Extra,
    },
    Snapshot {
        behind: u8,
        kind: Snapshot,
    },
    /// Sends its frames, starting a little early or late.
    Send {
        shift: u8,
        datagram: bool,
    },
    Probe {
        ahead: u8,
        upload: bool,
    },
    Close(u8),
    End,
    Desync,
    /// Refuses the oldest command that waits.
    Refuse,
    Pace(u8),
    /// Stops sealing the client's commands, or starts again.
    ToggleHold,
    /// Stops answering and sending, or starts again.
    ToggleMute,
    StopUpload,
    Undecided,
}

/// What a frame holds besides the client's commands.
#[derive(Clone, Copy, Debug, Deserialize)]
pub enum Extra {
    Nothing,
    /// The other player's.
    Command(Shape),
    HostCommand,
    SeatChange(u8),
    Delay {
        own: bool,
        delay: u8,
        notice: u8,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub enum Snapshot {
    Right,
    /// It loads, with another checksum than was announced.
    Flawed,
    Unloadable,
    /// Its last chunk comes a tick later.
    Slow,
    Oversized,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub enum Mishap {
    /// The connection closes.
    Cut,
    /// Nothing more from this connection reaches the room.
    Deafen,
    /// The client's datagrams are lost, or arrive again.
    ToggleLoss,
    /// New connections fail, hang or work.
    Dialling(u8),
}
