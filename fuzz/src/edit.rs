//! Changes to real bytes, which get further into a parser than random ones do.

use serde::Deserialize;

/// The values that checks tend to miss.
#[derive(Clone, Copy, Debug, Deserialize)]
pub enum Number {
    Small(u8),
    /// Near a power of two: an extreme tick, or a huge claimed length.
    Large {
        power: u8,
        offset: u8,
    },
}

impl Number {
    pub fn varint(self) -> Vec<u8> {
        varint(match self {
            Self::Small(number) => number.into(),
            Self::Large { power, offset } => {
                let power = [64, 32, 48, 47, 63, 16, 30, 13, 31, 20][usize::from(power) % 10];
                1u64.checked_shl(power).unwrap_or(0).wrapping_sub((offset % 4).into())
            }
        })
    }
}

/// Each position wraps around the length.
#[derive(Clone, Copy, Debug, Deserialize)]
pub enum Edit<'a> {
    Set {
        at: u8,
        byte: u8,
    },
    Splice {
        at: u16,
        remove: u8,
        insert: &'a [u8],
    },
    /// Replaces a varint.
    Number {
        at: u16,
        value: Number,
    },
    /// Appends `times` of a byte, with their count in front: a very deep command, or a full chunk.
    Run {
        byte: u8,
        times: u16,
    },
    Cut {
        at: u16,
    },
}

impl Edit<'_> {
    pub fn apply(self, bytes: &mut Vec<u8>) {
        let len = bytes.len();
        let wrap = |at: u16| usize::from(at) % (len + 1);
        match self {
            Self::Set { at, byte } => {
                bytes.get_mut(wrap(at.into())).into_iter().for_each(|old| *old = byte);
            }
            Self::Splice { at, remove, insert } => {
                let end = len.min(wrap(at) + usize::from(remove));
                bytes.splice(wrap(at)..end, insert.iter().copied());
            }
            Self::Number { at, value } => {
                let at = wrap(at);
                let end =
                    bytes[at..].iter().position(|&byte| byte < 0x80).map_or(len, |n| at + n + 1);
                bytes.splice(at..end, value.varint());
            }
            Self::Run { byte, times } => {
                bytes.extend(varint(times.into()));
                bytes.resize(bytes.len() + usize::from(times), byte);
            }
            Self::Cut { at } => bytes.truncate(wrap(at)),
        }
    }
}

fn varint(value: u64) -> Vec<u8> {
    postcard::to_allocvec(&value).unwrap()
}
