//! Values and paths as text of bounded length.

use alloc::format;
use alloc::string::String;
use core::fmt::{self, Write};

use super::tape::{Head, Names, Node, Shape};

const MAX_VALUE: usize = 120;
const MAX_PATH: usize = 240;
/// Characters shown before the place where two long strings part.
const CONTEXT: usize = 16;

/// Formatting stops at the limit, so a huge value costs no more than a small one.
pub(super) fn clipped(value: impl fmt::Display) -> String {
    struct Clip(String, usize);

    impl Write for Clip {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            for letter in text.chars() {
                self.1 = self.1.checked_sub(1).ok_or(fmt::Error)?;
                self.0.push(letter);
            }
            Ok(())
        }
    }

    let mut clip = Clip(String::new(), MAX_VALUE);
    if write!(clip, "{value}").is_err() {
        clip.0.push_str("...");
    }
    clip.0
}

/// A long path loses its middle: both ends are needed to find the field.
pub(super) fn path(whole: &str) -> String {
    let whole = whole.strip_prefix('.').unwrap_or(whole);
    let mut starts = whole.char_indices().map(|(at, _)| at);
    match (starts.nth(MAX_PATH / 2), starts.nth_back(MAX_PATH / 2 - 1)) {
        (Some(head), Some(tail)) => format!("{}...{}", &whole[..head], &whole[tail..]),
        _ => whole.into(),
    }
}

/// Two strings, from near where they part if clipping would hide that place.
pub(super) fn strings(left: &str, right: &str) -> [String; 2] {
    let pairs = left.chars().zip(right.chars());
    let shared = pairs.take_while(|(a, b)| a == b).count();
    [left, right].map(|text| match text.char_indices().nth(shared.saturating_sub(CONTEXT)) {
        Some((at, _)) if shared > MAX_VALUE / 2 => clipped(format_args!("...{:?}", &text[at..])),
        _ => clipped(format_args!("{text:?}")),
    })
}

/// Writes a value much as `Debug` would.
pub(super) struct Shown<'a>(pub(super) Node<'a>, pub(super) &'a Names);

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.head {
            Head::Bool(value) => write!(f, "{value}"),
            Head::Signed(value) => write!(f, "{value}"),
            Head::Unsigned(value) => write!(f, "{value}"),
            // Every other float has a decimal form of its own.
            Head::F32(bits) if f32::from_bits(bits).is_nan() => write!(f, "NaN({bits:#x})"),
            Head::F64(bits) if f64::from_bits(bits).is_nan() => write!(f, "NaN({bits:#x})"),
            Head::F32(bits) => write!(f, "{:?}", f32::from_bits(bits)),
            Head::F64(bits) => write!(f, "{:?}", f64::from_bits(bits)),
            Head::Char(value) => write!(f, "{value:?}"),
            Head::Str(value) => write!(f, "{value:?}"),
            Head::Field(name) => f.write_str(self.1.text(name)),
            Head::Unread => f.write_str("..."),
            Head::Group(shape) => self.group(shape, f),
        }
    }
}

impl Shown<'_> {
    fn group(&self, shape: Shape, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(node, names) = *self;
        let (name, open, close) = match shape {
            Shape::Some => ("Some", "(", ")"),
            Shape::Seq => ("", "[", "]"),
            Shape::Map => ("", "{", "}"),
            Shape::Tuple => ("", "(", ")"),
            Shape::Struct(name) | Shape::StructVariant(name) => (names.text(name), " { ", " }"),
            Shape::TupleStruct(name) | Shape::TupleVariant(name) => (names.text(name), "(", ")"),
        };
        f.write_str(name)?;
        if !name.is_empty() && node.children().next().is_none() {
            return Ok(());
        }
        f.write_str(open)?;
        for (index, child) in node.children().enumerate() {
            let before = match index {
                0 => "",
                _ if shape.is_keyed() && index % 2 == 1 => ": ",
                _ => ", ",
            };
            write!(f, "{before}{}", Shown(child, names))?;
        }
        f.write_str(close)
    }
}
