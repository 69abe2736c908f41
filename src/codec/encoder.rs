//! Writes postcard's format, and notes whatever would keep the decoder from reading it back.

use alloc::vec::Vec;
use core::fmt::{self, Write};

use serde::ser::{self, Serialize};

use super::error::{Cause, Error};
use super::limits::Limits;

type Result<T = ()> = core::result::Result<T, Error>;
type Name = &'static str;

/// Appends all of `value`, even if it won't decode as a state; in that case it returns why.
#[inline]
pub(super) fn write<T: Serialize + ?Sized>(value: &T, out: &mut Vec<u8>) -> Result<Option<Error>> {
    let limits = Limits::STATE;
    let start = out.len();
    let mut output = Output { bytes: out, elements: 0, flaw: None };
    value.serialize(Encoder { output: &mut output, levels_left: limits.depth })?;
    if output.elements > limits.elements(output.bytes.len() - start) {
        output.note(Cause::TooManyElements(limits.free_elements));
    }
    Ok(output.flaw)
}

struct Output<'o> {
    bytes: &'o mut Vec<u8>,
    /// Of all sequences and maps so far.
    elements: u64,
    flaw: Option<Error>,
}

impl Output<'_> {
    #[cold]
    fn note(&mut self, cause: Cause) {
        self.flaw.get_or_insert_with(|| cause.into());
    }

    #[inline]
    fn byte(&mut self, byte: u8) {
        self.bytes.push(byte);
    }

    #[inline]
    fn raw<const N: usize>(&mut self, bytes: [u8; N]) {
        self.bytes.extend_from_slice(&bytes);
    }

    #[inline]
    fn varint(&mut self, value: u64) {
        match value {
            ..0x80 => self.byte(value as u8),
            0x80..0x4000 => self.raw([value as u8 | 0x80, (value >> 7) as u8]),
            _ => self.long_varint(value),
        }
    }

    /// Spreads the low 56 bits over eight bytes at once, with no loop and no call to copy them.
    #[inline]
    fn long_varint(&mut self, value: u64) {
        const MORE: u64 = 0x8080_8080_8080_8080;
        let halves = value & 0xfff_ffff | (value << 4) & 0x0fff_ffff_0000_0000;
        let quarters = halves & 0x3fff_0000_3fff | (halves << 2) & 0x3fff_0000_3fff_0000;
        let groups = quarters & 0x007f_007f_007f_007f | (quarters << 1) & 0x7f00_7f00_7f00_7f00;
        match (value >> 56) as u8 {
            0 => {
                let unused = groups.leading_zeros() / 8;
                self.raw((groups | MORE >> 8 >> (8 * unused)).to_le_bytes());
                self.bytes.truncate(self.bytes.len() - unused as usize);
            }
            top => {
                self.raw((groups | MORE).to_le_bytes());
                if top < 0x80 { self.byte(top) } else { self.raw([top, 1]) }
            }
        }
    }

    fn wide_varint(&mut self, mut value: u128) {
        while value > u64::MAX.into() {
            self.byte(value as u8 | 0x80);
            value >>= 7;
        }
        self.varint(value as u64);
    }

    #[inline]
    fn counted(&mut self, bytes: &[u8]) {
        self.varint(bytes.len() as u64);
        self.bytes.extend_from_slice(bytes);
    }
}

impl Write for Output<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.bytes.extend_from_slice(text.as_bytes());
        Ok(())
    }
}

/// Passed down by value, so the depth stays in a register and needs no restoring.
struct Encoder<'a, 'o> {
    output: &'a mut Output<'o>,
    levels_left: u32,
}

impl<'o> Encoder<'_, 'o> {
    #[inline]
    fn nested(mut self) -> Self {
        match self.levels_left.checked_sub(1) {
            Some(left) => self.levels_left = left,
            None => self.output.note(Cause::TooDeep(Limits::STATE.depth)),
        }
        self
    }

    #[inline]
    fn variant(self, number: u32) -> Self {
        self.output.varint(number.into());
        self.nested()
    }

    #[inline]
    fn elements(self, len: Option<usize>) -> Result<Self> {
        let Some(len) = len else {
            return Err(Cause::UnknownLength.into());
        };
        self.output.varint(len as u64);
        self.output.elements = self.output.elements.saturating_add(len as u64);
        Ok(self.nested())
    }

    #[inline]
    fn part<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        value.serialize(Encoder { output: self.output, levels_left: self.levels_left })
    }
}

macro_rules! leaves {
    ($($method:ident($value:ident: $type:ty) => $write:ident($bytes:expr);)*) => {$(
        #[inline]
        fn $method(self, $value: $type) -> Result {
            self.output.$write($bytes);
            Ok(())
        }
    )*};
}

#[inline]
fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

impl<'a, 'o> ser::Serializer for Encoder<'a, 'o> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Fields<'a, 'o>;
    type SerializeStructVariant = Fields<'a, 'o>;

    leaves! {
        serialize_bool(value: bool) => byte(value.into());
        serialize_u8(value: u8) => byte(value);
        serialize_u16(value: u16) => varint(value.into());
        serialize_u32(value: u32) => varint(value.into());
        serialize_u64(value: u64) => varint(value);
        serialize_u128(value: u128) => wide_varint(value);
        serialize_i8(value: i8) => byte(value as u8);
        serialize_i16(value: i16) => varint(zigzag(value.into()));
        serialize_i32(value: i32) => varint(zigzag(value.into()));
        serialize_i64(value: i64) => varint(zigzag(value));
        serialize_i128(value: i128) => wide_varint(((value << 1) ^ (value >> 127)) as u128);
        serialize_f32(value: f32) => raw(value.to_le_bytes());
        serialize_f64(value: f64) => raw(value.to_le_bytes());
        serialize_char(value: char) => counted(value.encode_utf8(&mut [0; 4]).as_bytes());
        serialize_str(value: &str) => counted(value.as_bytes());
        serialize_bytes(value: &[u8]) => counted(value);
    }

    /// Serde's own version allocates. This writes the text, then moves its length in front.
    fn collect_str<T: fmt::Display + ?Sized>(self, value: &T) -> Result {
        let start = self.output.bytes.len();
        write!(self.output, "{value}").map_err(<Error as ser::Error>::custom)?;
        let len = self.output.bytes.len() - start;
        self.output.varint(len as u64);
        self.output.bytes[start..].rotate_left(len);
        Ok(())
    }

    #[inline]
    fn serialize_unit(self) -> Result {
        Ok(())
    }

    #[inline]
    fn serialize_none(self) -> Result {
        self.variant(0).serialize_unit()
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result {
        value.serialize(self.variant(1))
    }

    #[inline]
    fn serialize_seq(self, len: Option<usize>) -> Result<Self> {
        self.elements(len)
    }

    #[inline]
    fn serialize_map(self, len: Option<usize>) -> Result<Self> {
        self.elements(len)
    }

    #[inline]
    fn serialize_tuple(self, _: usize) -> Result<Self> {
        Ok(self.nested())
    }

    #[inline]
    fn serialize_unit_struct(self, _: Name) -> Result {
        self.nested().serialize_unit()
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: Name, value: &T) -> Result {
        value.serialize(self.nested())
    }

    #[inline]
    fn serialize_tuple_struct(self, _: Name, _: usize) -> Result<Self> {
        Ok(self.nested())
    }

    #[inline]
    fn serialize_struct(self, name: Name, _: usize) -> Result<Fields<'a, 'o>> {
        Ok(Fields { encoder: self.nested(), name })
    }

    #[inline]
    fn serialize_unit_variant(self, _: Name, number: u32, _: Name) -> Result {
        self.variant(number).serialize_unit()
    }

    #[inline]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: Name,
        number: u32,
        _: Name,
        value: &T,
    ) -> Result {
        value.serialize(self.variant(number))
    }

    #[inline]
    fn serialize_tuple_variant(self, _: Name, number: u32, _: Name, _: usize) -> Result<Self> {
        Ok(self.variant(number))
    }

    #[inline]
    fn serialize_struct_variant(
        self,
        _: Name,
        number: u32,
        name: Name,
        _: usize,
    ) -> Result<Fields<'a, 'o>> {
        Ok(Fields { encoder: self.variant(number), name })
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

macro_rules! unnamed_parts {
    ($($role:ident: $($method:ident)+;)*) => {$(
        impl ser::$role for Encoder<'_, '_> {
            type Ok = ();
            type Error = Error;

            $(
                #[inline]
                fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
                    self.part(value)
                }
            )+

            #[inline]
            fn end(self) -> Result {
                Ok(())
            }
        }
    )*};
}

unnamed_parts! {
    SerializeSeq: serialize_element;
    SerializeTuple: serialize_element;
    SerializeTupleStruct: serialize_field;
    SerializeTupleVariant: serialize_field;
    SerializeMap: serialize_key serialize_value;
}

/// The fields of the struct or variant `name`.
struct Fields<'a, 'o> {
    encoder: Encoder<'a, 'o>,
    name: Name,
}

macro_rules! named_parts {
    ($($role:ident)*) => {$(
        impl ser::$role for Fields<'_, '_> {
            type Ok = ();
            type Error = Error;

            #[inline]
            fn serialize_field<T: Serialize + ?Sized>(&mut self, _: Name, value: &T) -> Result {
                self.encoder.part(value)
            }

            fn skip_field(&mut self, field: Name) -> Result {
                self.encoder.output.note(Cause::SkippedField(self.name, field));
                Ok(())
            }

            #[inline]
            fn end(self) -> Result {
                Ok(())
            }
        }
    )*};
}

named_parts! { SerializeStruct SerializeStructVariant }
