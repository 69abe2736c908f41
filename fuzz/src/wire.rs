//! The wire's types, written from `docs/formats.md` and apart from the crate's own code.
//!
//! Readers stop after the fields they know and pass over unknown kinds, so they suit any version
//! of the protocol that extends version 1.

use lockstep_room::{Lane, Tick};

pub const CHUNK: usize = 8192;
/// What a command costs beyond its bytes, in budgets and limits.
pub const COMMAND_OVERHEAD: usize = 4;

/// The first bytes of messages to a room.
pub mod up {
    pub const HELLO: u8 = 0;
    pub const LEAVE: u8 = 1;
    pub const RECEIVED: u8 = 2;
    pub const LOADED: u8 = 3;
    pub const REJECTED: u8 = 4;
    pub const UPLOAD: u8 = 5;
    pub const CHUNK: u8 = 6;
    pub const UPLOAD_FAILED: u8 = 7;
    pub const PROGRESS: u8 = 8;
    pub const REQUEST: u8 = 0x11;
    pub const PONG: u8 = 0x12;
    pub const BUILT: u8 = 0x13;
    pub const INPUT: u8 = 0x80;
    pub const HEARS: u8 = 0x40;
    pub const NUMBERED: u8 = 0x20;
    pub const CHECKSUMS: u8 = 0x1f;
}

/// The first bytes of messages to a client.
pub mod down {
    pub const CLOSE: u8 = 0;
    pub const WELCOME: u8 = 1;
    pub const HEARTBEAT: u8 = 2;
    pub const PACE: u8 = 3;
    pub const SNAPSHOT: u8 = 4;
    pub const CHUNK: u8 = 5;
    pub const PROBE: u8 = 6;
    pub const RECEIVED: u8 = 7;
    pub const STOP_UPLOAD: u8 = 8;
    pub const REFUSED: u8 = 9;
    pub const DESYNC: u8 = 10;
    pub const UNDECIDED: u8 = 11;
    pub const END: u8 = 12;
    pub const FAREWELL: u8 = 13;
    pub const ANSWERS: u8 = 0x12;
    pub const MESSAGE: u8 = 0x13;
    pub const MESSAGES_FROM: u8 = 0x14;
    pub const BOARD: u8 = 0x15;
    pub const PING: u8 = 0x16;
    pub const SETUP: u8 = 0x17;
    pub const BUILD: u8 = 0x18;
    pub const NEXT: u8 = 0x80;
    pub const RUN: u8 = 0x81;
    pub const DEAF_RUN: u8 = 0x82;
    pub const HEARING_RUN: u8 = 0x83;
}

/// The field of a hello or a welcome that names these features.
pub fn features(bits: u8) -> [u8; 3] {
    [1, 1, bits]
}

/// The bits of the features.
pub mod feature {
    pub const PROGRESS: u8 = 1;
    pub const SPECTATOR_CHECKSUMS: u8 = 2;
    pub const NUMBERED_REFUSALS: u8 = 4;
}

/// The kinds of a frame's entries.
pub mod entry {
    pub const COMMAND: u64 = 0;
    pub const SEAT: u64 = 1;
    pub const DELAY: u64 = 2;
}

/// The numbers of the reasons that a scripted end gives or looks for.
pub mod reason {
    pub const PROTOCOL_MISMATCH: u64 = 0;
    pub const LEFT: u64 = 7;
    pub const ENDED: u64 = 12;
    pub const HANDED_OVER: u64 = 13;
    pub const FAULT: u64 = 17;
}

/// The world that a hello brings.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Held {
    Fresh,
    Spoiled,
    At { match_id: u64, epoch: u64, tick: Tick },
}

/// Reads what the crate wrote, so bytes that are cut short are a finding, and panic.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn take(&mut self, len: usize) -> &'a [u8] {
        self.0.split_off(..len).expect("a message is cut short")
    }

    pub fn byte(&mut self) -> u8 {
        *self.0.split_off_first().expect("a message is cut short")
    }

    // Inlined copies would each count as new coverage.
    #[inline(never)]
    pub fn number(&mut self) -> u64 {
        let (mut number, mut shift) = (0, 0u32);
        loop {
            let byte = self.byte();
            number |= u64::from(byte & 0x7f).wrapping_shl(shift);
            if byte < 0x80 {
                return number;
            }
            shift = shift.wrapping_add(7);
        }
    }

    pub fn numbers<const N: usize>(&mut self) -> [u64; N] {
        [(); N].map(|()| self.number())
    }

    pub fn option(&mut self) -> Option<u64> {
        (self.byte() == 1).then(|| self.number())
    }

    pub fn fixed(&mut self) -> u64 {
        u64::from_le_bytes(self.take(8).try_into().unwrap())
    }

    #[inline(never)]
    pub fn bytes(&mut self) -> &'a [u8] {
        let len = self.number();
        self.take(len as usize)
    }

    /// The value with this id, where all that is left is fields.
    pub fn field(&self, id: u64) -> Option<Self> {
        let mut rest = Self(self.0);
        std::iter::from_fn(|| (!rest.is_empty()).then(|| (rest.number(), rest.bytes())))
            .find_map(|field| (field.0 == id).then_some(Self(field.1)))
    }

    pub fn held(&mut self) -> Held {
        match self.byte() {
            0 => Held::Fresh,
            1 => Held::Spoiled,
            _ => Held::At { match_id: self.number(), epoch: self.number(), tick: self.number() },
        }
    }
}

/// One message, or a part of one.
#[derive(Clone, Debug)]
pub struct Writer(pub Vec<u8>);

impl Writer {
    pub fn empty() -> Self {
        Self(Vec::with_capacity(64))
    }

    #[inline(never)]
    pub fn new(kind: u8, numbers: &[u64]) -> Self {
        Self::empty().raw(&[kind]).numbers(numbers)
    }

    #[inline(never)]
    pub fn numbers(mut self, numbers: &[u64]) -> Self {
        for mut number in numbers.iter().copied() {
            while number >= 0x80 {
                self.0.push(number as u8 | 0x80);
                number >>= 7;
            }
            self.0.push(number as u8);
        }
        self
    }

    #[inline(never)]
    pub fn raw(mut self, bytes: &[u8]) -> Self {
        self.0.extend_from_slice(bytes);
        self
    }

    pub fn bytes(self, bytes: &[u8]) -> Self {
        self.numbers(&[bytes.len() as u64]).raw(bytes)
    }

    pub fn field(self, id: u64, value: &[u8]) -> Self {
        self.numbers(&[id]).bytes(value)
    }

    pub fn held(self, held: Held) -> Self {
        match held {
            Held::Fresh => self.numbers(&[0]),
            Held::Spoiled => self.numbers(&[1]),
            Held::At { match_id, epoch, tick } => self.numbers(&[2, match_id, epoch, tick]),
        }
    }
}

pub fn lane(datagram: bool) -> Lane {
    if datagram { Lane::Datagram } else { Lane::Reliable }
}

pub fn message(conn: u64, lane: Lane, bytes: &[u8]) -> lockstep_room::Message<'_> {
    match lane {
        Lane::Reliable => lockstep_room::Message::received(conn, bytes),
        Lane::Datagram => lockstep_room::Message::datagram(conn, bytes),
    }
}
