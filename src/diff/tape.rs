//! A value laid flat in bytes, with its field names.
//!
//! A tree of nodes would take some forty times the memory of a large state. On a tape, equal parts
//! are equal slices too, so they are skipped at the speed of `memcmp`.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::iter;

use serde::{Deserialize, Serialize};

use crate::format;

/// What each value on a tape begins with.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Head<'a> {
    Bool(bool),
    Signed(i128),
    Unsigned(u128),
    F32(u32),
    F64(u64),
    Char(char),
    Str(&'a str),
    /// The key of a struct's field.
    Field(Name),
    /// Too deep, or its `Serialize` failed.
    Unread,
    /// The children's size in bytes follows, then the children.
    Group(Shape),
}

/// The children of a struct or a map are keys and values in turn.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Shape {
    Some,
    Seq,
    Map,
    /// Also an array, and `()`.
    Tuple,
    Struct(Name),
    TupleStruct(Name),
    StructVariant(Name),
    /// Also a unit variant, and `None`.
    TupleVariant(Name),
}

impl Shape {
    pub(super) fn is_keyed(self) -> bool {
        matches!(self, Self::Map | Self::Struct(_) | Self::StructVariant(_))
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Name(usize);

/// Two tapes compare only if they share these.
#[derive(Default)]
pub(super) struct Names {
    texts: Vec<&'static str>,
    known: BTreeMap<&'static str, Name>,
}

impl Names {
    pub(super) fn intern(&mut self, text: &'static str) -> Name {
        *self.known.entry(text).or_insert_with(|| {
            self.texts.push(text);
            Name(self.texts.len() - 1)
        })
    }

    pub(super) fn text(&self, name: Name) -> &'static str {
        self.texts[name.0]
    }
}

const SIZE: usize = size_of::<usize>();

/// Begins a group, and returns where its children start.
pub(super) fn open(tape: &mut Vec<u8>, shape: Shape) -> usize {
    format::put(tape, &Head::Group(shape));
    tape.extend_from_slice(&[0; SIZE]);
    tape.len()
}

pub(super) fn close(tape: &mut [u8], start: usize) {
    let size = tape.len() - start;
    tape[start - SIZE..start].copy_from_slice(&size.to_le_bytes());
}

/// One value on a tape.
#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    pub(super) head: Head<'a>,
    /// All of it, head and children.
    pub(super) bytes: &'a [u8],
    body: &'a [u8],
}

impl<'a> Node<'a> {
    /// The first value of `tape`.
    pub(super) fn read(tape: &'a [u8]) -> Option<Self> {
        let (head, rest) = postcard::take_from_bytes(tape).ok()?;
        let (body, rest) = match head {
            Head::Group(_) => {
                let (size, rest) = rest.split_first_chunk()?;
                rest.split_at_checked(usize::from_le_bytes(*size))?
            }
            _ => (&[][..], rest),
        };
        let bytes = &tape[..tape.len() - rest.len()];
        Some(Self { head, bytes, body })
    }

    pub(super) fn children(self) -> impl Iterator<Item = Self> + Clone {
        let mut rest = self.body;
        iter::from_fn(move || Self::read(rest).inspect(|node| rest = &rest[node.bytes.len()..]))
    }

    /// The keys and values of a keyed group.
    pub(super) fn entries(self) -> impl Iterator<Item = (Self, Self)> + Clone {
        let mut children = self.children();
        iter::from_fn(move || Some((children.next()?, children.next()?)))
    }
}
