//! Bytes that follow no rule, for a scripted end to send.

use lockstep_room::Lane;
use serde::Deserialize;

use crate::edit::{Edit, Number};
use crate::fields::{Extension, Value};
use crate::wire::{CHUNK, lane};

#[derive(Debug, Deserialize)]
pub enum Forgery<'a> {
    /// A first byte and then numbers, as most messages are.
    Fields {
        kind: u8,
        numbers: Vec<Number>,
    },
    /// Changes one of the next four messages.
    Garble {
        after: u8,
        edit: Edit<'a>,
    },
    Raw {
        datagram: bool,
        bytes: &'a [u8],
    },
    /// Adds fields to one of the next four messages, as a later protocol does.
    Extend {
        after: u8,
        bytes: &'a [u8],
    },
    Extension(#[serde(borrow)] Extension<'a>),
    /// Adds one whole field to one of the next four messages.
    Field {
        after: u8,
        id: u8,
        value: Value<'a>,
    },
}

/// Holds a forgery until the message that it is to change.
#[derive(Default)]
pub struct Forger<'a> {
    armed: Option<(u8, Change<'a>)>,
}

enum Change<'a> {
    Edit(Edit<'a>),
    Append(Vec<u8>),
}

impl<'a> Forger<'a> {
    /// Returns the message to send now, if the forgery is a whole one.
    pub fn forge(&mut self, forgery: Forgery<'a>) -> Option<(Lane, Vec<u8>)> {
        let (after, change) = match forgery {
            Forgery::Fields { kind, numbers } => {
                let fields = numbers.into_iter().flat_map(Number::varint);
                return Some((Lane::Reliable, [kind].into_iter().chain(fields).collect()));
            }
            Forgery::Raw { datagram, bytes } => return Some((lane(datagram), bytes.to_vec())),
            Forgery::Garble { after, edit } => (after, Change::Edit(edit)),
            Forgery::Extend { after, bytes } => (after, Change::Append(bytes.to_vec())),
            Forgery::Extension(extension) => return Some((Lane::Reliable, extension.bytes())),
            Forgery::Field { after, id, value } => {
                (after, Change::Append(value.field((id % 8).into())))
            }
        };
        self.armed = Some((after % 4, change));
        None
    }

    /// Must see each message on its way out.
    pub fn pass(&mut self, message: &mut Vec<u8>) {
        match self.armed.take() {
            None => {}
            // Longer runs than a chunk only make inputs slow.
            Some((0, Change::Edit(Edit::Run { byte, times }))) => {
                Edit::Run { byte, times: times % (CHUNK as u16 + 2) }.apply(message);
            }
            Some((0, Change::Edit(edit))) => edit.apply(message),
            Some((0, Change::Append(bytes))) => message.extend(bytes),
            Some((after, change)) => self.armed = Some((after - 1, change)),
        }
    }
}
