//! What a client can ask of a room: as a real client's call, and as a scripted one's bytes.

use lockstep_room::{Client, Recipients, Seat, Simulation};
use serde::Deserialize;

use crate::script::pick;
use crate::wire::{Writer, up};

#[derive(Clone, Copy, Debug, Deserialize)]
pub enum Request {
    Message(Audience, Text),
    /// A scripted client names this revision of the setup.
    Ready(u8),
    Pause,
    Result(Text),
    Resume,
    Profile(Text),
    Start,
    Setup(Text),
    Unready,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub enum Audience {
    Everyone,
    /// One bit for each of five seats, of which no match has the last.
    Seats(u8),
    Spectators,
    Players,
    Host,
}

/// The game's own bytes: mostly a few, and at times at a limit or just over one.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Text(pub u8);

impl Text {
    pub fn bytes(self) -> Vec<u8> {
        match self.0 {
            0..240 => vec![1; usize::from(self.0 % 3)],
            _ => vec![2; pick(self.0, [1024, 1025, 16 << 10, (16 << 10) + 1])],
        }
    }
}

impl Audience {
    fn seats(bits: u8) -> impl Iterator<Item = u8> {
        (0..5).filter(move |seat| bits >> seat & 1 == 1)
    }

    pub fn recipients(self) -> Recipients {
        match self {
            Self::Host => Recipients::Host,
            Self::Everyone => Recipients::Everyone,
            Self::Players => Recipients::Players,
            Self::Spectators => Recipients::Spectators,
            Self::Seats(bits) => Self::seats(bits).map(|seat| Seat(seat.into())).collect(),
        }
    }

    /// Appends fields 3 and 4 of a request or a message.
    pub fn write(self, message: Writer) -> Writer {
        match self {
            Self::Host => message.field(3, &[0]),
            Self::Everyone => message.field(3, &[1]),
            Self::Players => message.field(3, &[2]),
            Self::Spectators => message.field(3, &[3]),
            Self::Seats(bits) => {
                message.field(3, &[4]).field(4, &Vec::from_iter(Self::seats(bits)))
            }
        }
    }
}

/// How many times a script makes a request. The last is more than may be unanswered.
pub fn times(choice: u8) -> usize {
    pick(choice, [1, 1, 1, 1, 1, 2, 3, 65])
}

impl Request {
    /// It may be refused. That is no finding, so the result is dropped.
    pub fn make(self, client: &mut Client<impl Simulation>) {
        _ = match self {
            Self::Message(to, text) => client.send_message(to.recipients(), text.bytes()),
            Self::Profile(text) => client.set_profile(text.bytes()),
            Self::Ready(_) => client.set_ready(true),
            Self::Unready => client.set_ready(false),
            Self::Setup(text) => client.set_setup(text.bytes()),
            Self::Start => client.request_start(),
            Self::Pause => client.request_pause(),
            Self::Resume => client.request_resume(),
            Self::Result(text) => client.report_result(text.bytes()),
        };
    }

    pub fn write(self) -> Writer {
        let kind = |kind| Writer::new(up::REQUEST, &[]).field(1, &[kind]);
        match self {
            Self::Message(to, text) => to.write(kind(1).field(2, &text.bytes())),
            Self::Profile(text) => kind(2).field(2, &text.bytes()),
            Self::Ready(revision) => kind(3).field(3, &[revision % 2]),
            Self::Unready => kind(4),
            Self::Setup(text) => kind(5).field(2, &text.bytes()),
            Self::Start => kind(6),
            Self::Pause => kind(7),
            Self::Resume => kind(8),
            Self::Result(text) => kind(9).field(2, &text.bytes()),
        }
    }
}
