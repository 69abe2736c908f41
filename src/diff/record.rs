//! The serializer that writes a tape.

use alloc::string::String;
use alloc::vec::Vec;
use core::{fmt, mem};

use serde::ser::{self, Serialize};

use super::show;
use super::tape::{self, Head, Names, Shape};
use crate::format;

/// Less than `codec::decode` allows, since comparing takes several times the stack for each level.
const MAX_DEPTH: u32 = 256;
/// A value with cycles reaches the depth limit by more paths than could ever be walked.
const MAX_TOO_DEEP: u32 = 1024;

#[derive(Default)]
pub(super) struct Recorder {
    pub(super) names: Names,
    /// The first reason for leaving a part out.
    pub(super) unread: Option<String>,
    tape: Vec<u8>,
    depth: u32,
    too_deep: u32,
}

impl Recorder {
    pub(super) fn record<T: Serialize + ?Sized>(&mut self, value: &T) -> Vec<u8> {
        self.too_deep = 0;
        self.value(value);
        mem::take(&mut self.tape)
    }

    /// A part that fails is marked, so the rest can still be compared.
    fn value<T: Serialize + ?Sized>(&mut self, value: &T) {
        let start = self.tape.len();
        let result = if self.depth > MAX_DEPTH || self.too_deep > MAX_TOO_DEEP {
            self.too_deep = self.too_deep.saturating_add(1);
            Err(ser::Error::custom("it nests too deep"))
        } else {
            self.depth += 1;
            let result = value.serialize(&mut *self);
            self.depth -= 1;
            result
        };
        if let Err(Error(why)) = result {
            self.tape.truncate(start);
            format::put(&mut self.tape, &Head::Unread);
            self.unread.get_or_insert(why);
        }
    }

    fn leaf(&mut self, head: Head<'_>) -> Done {
        format::put(&mut self.tape, &head);
        Ok(())
    }

    fn group(&mut self, shape: Shape) -> Group<'_> {
        Group { start: tape::open(&mut self.tape, shape), recorder: self }
    }

    fn named(&mut self, shape: fn(tape::Name) -> Shape, name: &'static str) -> Group<'_> {
        let shape = shape(self.names.intern(name));
        self.group(shape)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Error(String);

impl ser::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self(show::clipped(message))
    }
}

type Done = Result<(), Error>;
type Text = &'static str;

macro_rules! leaves {
    ($($method:ident($type:ty) => $head:ident;)*) => {$(
        fn $method(self, value: $type) -> Done {
            self.leaf(Head::$head(value.into()))
        }
    )*};
}

impl<'r> ser::Serializer for &'r mut Recorder {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Group<'r>;
    type SerializeTuple = Group<'r>;
    type SerializeTupleStruct = Group<'r>;
    type SerializeTupleVariant = Group<'r>;
    type SerializeMap = Group<'r>;
    type SerializeStruct = Group<'r>;
    type SerializeStructVariant = Group<'r>;

    leaves! {
        serialize_bool(bool) => Bool;
        serialize_char(char) => Char;
        serialize_str(&str) => Str;
        serialize_i8(i8) => Signed;
        serialize_i16(i16) => Signed;
        serialize_i32(i32) => Signed;
        serialize_i64(i64) => Signed;
        serialize_i128(i128) => Signed;
        serialize_u8(u8) => Unsigned;
        serialize_u16(u16) => Unsigned;
        serialize_u32(u32) => Unsigned;
        serialize_u64(u64) => Unsigned;
        serialize_u128(u128) => Unsigned;
    }

    fn serialize_f32(self, value: f32) -> Done {
        self.leaf(Head::F32(value.to_bits()))
    }

    fn serialize_f64(self, value: f64) -> Done {
        self.leaf(Head::F64(value.to_bits()))
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Done {
        self.collect_seq(bytes)
    }

    fn serialize_none(self) -> Done {
        self.named(Shape::TupleVariant, "None").close()
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Done {
        self.group(Shape::Some).around(value)
    }

    fn serialize_unit(self) -> Done {
        self.group(Shape::Tuple).close()
    }

    fn serialize_unit_struct(self, name: Text) -> Done {
        self.named(Shape::TupleStruct, name).close()
    }

    fn serialize_unit_variant(self, _: Text, _: u32, variant: Text) -> Done {
        self.named(Shape::TupleVariant, variant).close()
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: Text, value: &T) -> Done {
        self.value(value);
        Ok(())
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: Text,
        _: u32,
        variant: Text,
        value: &T,
    ) -> Done {
        self.named(Shape::TupleVariant, variant).around(value)
    }

    fn serialize_seq(self, _: Option<usize>) -> Opened<'r> {
        Ok(self.group(Shape::Seq))
    }

    fn serialize_tuple(self, _: usize) -> Opened<'r> {
        Ok(self.group(Shape::Tuple))
    }

    fn serialize_tuple_struct(self, name: Text, _: usize) -> Opened<'r> {
        Ok(self.named(Shape::TupleStruct, name))
    }

    fn serialize_tuple_variant(self, _: Text, _: u32, variant: Text, _: usize) -> Opened<'r> {
        Ok(self.named(Shape::TupleVariant, variant))
    }

    fn serialize_map(self, _: Option<usize>) -> Opened<'r> {
        Ok(self.group(Shape::Map))
    }

    fn serialize_struct(self, name: Text, _: usize) -> Opened<'r> {
        Ok(self.named(Shape::Struct, name))
    }

    fn serialize_struct_variant(self, _: Text, _: u32, variant: Text, _: usize) -> Opened<'r> {
        Ok(self.named(Shape::StructVariant, variant))
    }

    /// As in the codec: the form that is saved is the one to compare.
    fn is_human_readable(&self) -> bool {
        false
    }
}

pub(super) struct Group<'r> {
    recorder: &'r mut Recorder,
    start: usize,
}

type Opened<'r> = Result<Group<'r>, Error>;

impl Group<'_> {
    fn around<T: Serialize + ?Sized>(self, value: &T) -> Done {
        self.recorder.value(value);
        self.close()
    }

    fn close(self) -> Done {
        tape::close(&mut self.recorder.tape, self.start);
        Ok(())
    }
}

macro_rules! groups {
    ($($trait:ident { $($method:ident($($field:ident)?))* })*) => {$(
        impl ser::$trait for Group<'_> {
            type Ok = ();
            type Error = Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $($field: Text,)? value: &T) -> Done {
                $(
                    let name = self.recorder.names.intern($field);
                    self.recorder.leaf(Head::Field(name))?;
                )?
                self.recorder.value(value);
                Ok(())
            })*

            fn end(self) -> Done {
                self.close()
            }
        }
    )*};
}

groups! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key() serialize_value() }
    SerializeStruct { serialize_field(field) }
    SerializeStructVariant { serialize_field(field) }
}
