//! Reads postcard's format, within limits and alike on every platform.
//!
//! Postcard's own reader has no limits, drops the text of errors, and reads a length as a `usize`,
//! so that the same bytes can be a value on one machine and an error on another.

use core::marker::PhantomData;

use serde::de::{self, DeserializeSeed, IntoDeserializer, Visitor};

use super::error::{Cause, Failure};
use super::limits::Limits;

type Names = &'static [&'static str];

pub(super) struct Decoder<'de, E> {
    rest: &'de [u8],
    limits: Limits,
    levels_left: u32,
    elements_left: u64,
    /// What size hints may yet promise. Collections reserve memory for a hint, and nested ones
    /// could otherwise each claim the whole input.
    hints_left: u64,
    /// Kept apart from the error, which a type may replace with its own.
    went_too_deep: bool,
    read_wide_length: bool,
    error: PhantomData<E>,
}

// Errors are made out of line, so that the readers stay small enough to inline.
#[cold]
fn end<E: Failure>() -> E {
    Cause::End.into()
}

#[cold]
fn too_deep<E: Failure>(limit: u32) -> E {
    Cause::TooDeep(limit).into()
}

#[cold]
fn invalid<E: Failure>(what: &'static str) -> E {
    Cause::Invalid(what).into()
}

macro_rules! varints {
    ($($method:ident -> $type:ty;)*) => {$(
        /// LEB128. It may be padded, up to the length of the type's largest value.
        #[inline]
        fn $method(&mut self) -> Result<$type, E> {
            const LAST: usize = (<$type>::BITS as usize - 1) / 7;
            let bytes = self.rest;
            let mut value = 0;
            for index in 0..LAST + 1 {
                let Some(&byte) = bytes.get(index) else {
                    self.rest = &[];
                    return Err(end());
                };
                value |= <$type>::from(byte & 0x7f) << (7 * index);
                if byte < 0x80 || index == LAST {
                    self.rest = &bytes[index + 1..];
                    if index < LAST || <$type>::from(byte) <= <$type>::MAX >> (7 * LAST) {
                        return Ok(value);
                    }
                }
            }
            Err(invalid("number"))
        }
    )*};
}

impl<'de, E: Failure> Decoder<'de, E> {
    #[inline]
    pub(super) fn new(bytes: &'de [u8], limits: Limits) -> Self {
        let elements = limits.elements(bytes.len());
        Self {
            rest: bytes,
            limits,
            levels_left: limits.depth,
            elements_left: elements,
            hints_left: elements,
            went_too_deep: false,
            read_wide_length: false,
            error: PhantomData,
        }
    }

    /// Reads a value that takes all the bytes.
    #[inline]
    pub(super) fn read<T: de::Deserialize<'de>>(&mut self) -> Result<T, E> {
        let value = T::deserialize(&mut *self)?;
        match self.rest.len() {
            0 => Ok(value),
            left => Err(Cause::LeftOver(left).into()),
        }
    }

    pub(super) fn rest(&self) -> &'de [u8] {
        self.rest
    }

    pub(super) fn went_too_deep(&self) -> bool {
        self.went_too_deep
    }

    /// Whether any length was no 32-bit number, by its value or its padding.
    pub(super) fn read_wide_length(&self) -> bool {
        self.read_wide_length
    }

    #[inline]
    fn byte(&mut self) -> Result<u8, E> {
        self.array().map(|[byte]| byte)
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N], E> {
        let Some((bytes, rest)) = self.rest.split_first_chunk() else {
            return Err(end());
        };
        self.rest = rest;
        Ok(*bytes)
    }

    varints! {
        u16 -> u16;
        u32 -> u32;
        u64 -> u64;
        u128 -> u128;
    }

    /// A length has 64 bits on every platform.
    #[inline]
    fn length(&mut self) -> Result<u64, E> {
        let before = self.rest.len();
        let len = self.u64()?;
        self.read_wide_length |= before - self.rest.len() > 5 || len > u32::MAX.into();
        Ok(len)
    }

    #[inline]
    fn take(&mut self, len: u64) -> Result<&'de [u8], E> {
        let parts = usize::try_from(len).ok().and_then(|len| self.rest.split_at_checked(len));
        let Some((bytes, rest)) = parts else {
            return Err(end());
        };
        self.rest = rest;
        Ok(bytes)
    }

    #[inline]
    fn bytes(&mut self) -> Result<&'de [u8], E> {
        let len = self.length()?;
        self.take(len)
    }

    #[inline]
    fn str(&mut self) -> Result<&'de str, E> {
        str::from_utf8(self.bytes()?).map_err(|_| invalid("UTF-8"))
    }

    #[inline]
    fn nested<T>(&mut self, inside: impl FnOnce(&mut Self) -> Result<T, E>) -> Result<T, E> {
        let levels = self.levels_left;
        if levels == 0 {
            self.went_too_deep = true;
            return Err(too_deep(self.limits.depth));
        }
        self.levels_left = levels - 1;
        let result = inside(self);
        self.levels_left = levels;
        result
    }

    /// As [`Self::nested`], for a struct or enum, which an error then names.
    #[inline]
    fn named<T>(
        &mut self,
        name: &'static str,
        inside: impl FnOnce(&mut Self) -> Result<T, E>,
    ) -> Result<T, E> {
        self.nested(inside).map_err(|error: E| error.within(name))
    }

    #[inline]
    fn fields(&mut self, len: usize) -> Fields<'_, 'de, E> {
        Fields { decoder: self, left: len }
    }

    /// Reads a tuple that has more parts than there are bytes left. It takes the decoder by value so that
    /// the caller's can stay in registers.
    #[cold]
    #[inline(never)]
    fn short_tuple<V: Visitor<'de>>(
        mut self,
        len: usize,
        visitor: V,
    ) -> (Self, Result<V::Value, E>) {
        let result = visitor.visit_seq(self.fields(len));
        (self, result)
    }

    #[inline]
    fn elements(&mut self) -> Result<Elements<'_, 'de, E>, E> {
        let len = self.length()?;
        let hints_left = self.hints_left.checked_sub(len);
        self.hints_left = hints_left.unwrap_or(0);
        Ok(Elements { decoder: self, left: len, plausible: hints_left.is_some() })
    }

    #[inline]
    fn count_element(&mut self) -> Result<(), E> {
        let Some(left) = self.elements_left.checked_sub(1) else {
            return Err(Cause::TooManyElements(self.limits.free_elements).into());
        };
        self.elements_left = left;
        Ok(())
    }
}

macro_rules! leaves {
    ($($method:ident => $visit:ident($read:ident $(, $convert:expr)?);)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, E> {
            visitor.$visit(self.$read()$(.map($convert))??)
        }
    )*};
}

macro_rules! unzigzag {
    ($type:ty) => {
        |bits| (bits >> 1) as $type ^ -((bits & 1) as $type)
    };
}

impl<'de, E: Failure> de::Deserializer<'de> for &mut Decoder<'de, E> {
    type Error = E;

    leaves! {
        deserialize_u8 => visit_u8(byte);
        deserialize_u16 => visit_u16(u16);
        deserialize_u32 => visit_u32(u32);
        deserialize_u64 => visit_u64(u64);
        deserialize_u128 => visit_u128(u128);
        deserialize_i8 => visit_i8(array, i8::from_le_bytes);
        deserialize_i16 => visit_i16(u16, unzigzag!(i16));
        deserialize_i32 => visit_i32(u32, unzigzag!(i32));
        deserialize_i64 => visit_i64(u64, unzigzag!(i64));
        deserialize_i128 => visit_i128(u128, unzigzag!(i128));
        deserialize_f32 => visit_f32(array, f32::from_le_bytes);
        deserialize_f64 => visit_f64(array, f64::from_le_bytes);
        deserialize_str => visit_borrowed_str(str);
        deserialize_string => visit_borrowed_str(str);
        deserialize_bytes => visit_borrowed_bytes(bytes);
        deserialize_byte_buf => visit_borrowed_bytes(bytes);
    }

    serde::forward_to_deserialize_any! { identifier ignored_any }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, E> {
        Err(Cause::NotSelfDescribing.into())
    }

    #[inline]
    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, E> {
        match self.byte()? {
            byte @ (0 | 1) => visitor.visit_bool(byte == 1),
            _ => Err(invalid("bool")),
        }
    }

    fn deserialize_char<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, E> {
        let text = match self.length()? {
            len @ ..=4 => str::from_utf8(self.take(len)?).ok(),
            _ => None,
        };
        visitor.visit_char(
            text.and_then(|text| text.parse().ok()).ok_or_else(|| invalid::<E>("char"))?,
        )
    }

    #[inline]
    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, E> {
        visitor.visit_unit()
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, E> {
        self.nested(|this| match this.byte()? {
            0 => visitor.visit_none(),
            1 => visitor.visit_some(this),
            _ => Err(invalid("option")),
        })
    }

    #[inline]
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, E> {
        self.nested(|this| visitor.visit_seq(this.elements()?))
    }

    #[inline]
    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, E> {
        self.nested(|this| visitor.visit_map(this.elements()?))
    }

    #[inline]
    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, E> {
        self.nested(|this| {
            // With this known, the optimiser reads an array of bytes in one move.
            if this.rest.len() >= len {
                return visitor.visit_seq(this.fields(len));
            }
            let result;
            (*this, result) = Decoder { ..*this }.short_tuple(len, visitor);
            result
        })
    }

    #[inline]
    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, E> {
        self.nested(|_| visitor.visit_unit())
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, E> {
        self.named(name, |this| visitor.visit_newtype_struct(this))
    }

    #[inline]
    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, E> {
        self.named(name, |this| visitor.visit_seq(this.fields(len)))
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: Names,
        visitor: V,
    ) -> Result<V::Value, E> {
        self.deserialize_tuple_struct(name, fields.len(), visitor)
    }

    #[inline]
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        _: Names,
        visitor: V,
    ) -> Result<V::Value, E> {
        self.named(name, |this| visitor.visit_enum(this))
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

impl<'de, E: Failure> de::EnumAccess<'de> for &mut Decoder<'de, E> {
    type Error = E;
    type Variant = Self;

    #[inline]
    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), E> {
        let number = IntoDeserializer::<E>::into_deserializer(self.u32()?);
        Ok((seed.deserialize(number)?, self))
    }
}

/// A variant's fields are on the level of its enum.
impl<'de, E: Failure> de::VariantAccess<'de> for &mut Decoder<'de, E> {
    type Error = E;

    #[inline]
    fn unit_variant(self) -> Result<(), E> {
        Ok(())
    }

    #[inline]
    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, E> {
        seed.deserialize(self)
    }

    #[inline]
    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, E> {
        visitor.visit_seq(self.fields(len))
    }

    #[inline]
    fn struct_variant<V: Visitor<'de>>(self, fields: Names, visitor: V) -> Result<V::Value, E> {
        visitor.visit_seq(self.fields(fields.len()))
    }
}

/// The parts of a tuple or struct, whose number the type chose.
struct Fields<'a, 'de, E> {
    decoder: &'a mut Decoder<'de, E>,
    left: usize,
}

impl<'de, E: Failure> de::SeqAccess<'de> for Fields<'_, 'de, E> {
    type Error = E;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, E> {
        if self.left == 0 {
            return Ok(None);
        }
        self.left -= 1;
        seed.deserialize(&mut *self.decoder).map(Some)
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        Some(self.left).filter(|&left| left <= self.decoder.rest.len())
    }
}

/// The parts of a sequence or map, whose number the input chose.
struct Elements<'a, 'de, E> {
    decoder: &'a mut Decoder<'de, E>,
    left: u64,
    /// The input is long enough for this many, beside all that came before.
    plausible: bool,
}

impl<E> Elements<'_, '_, E> {
    #[inline]
    fn hint(&self) -> Option<usize> {
        usize::try_from(self.left).ok().filter(|_| self.plausible)
    }
}

impl<'de, E: Failure> de::SeqAccess<'de> for Elements<'_, 'de, E> {
    type Error = E;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, E> {
        if self.left == 0 {
            return Ok(None);
        }
        self.left -= 1;
        let element = seed.deserialize(&mut *self.decoder)?;
        self.decoder.count_element()?;
        Ok(Some(element))
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        self.hint().filter(|&left| left <= self.decoder.rest.len())
    }
}

impl<'de, E: Failure> de::MapAccess<'de> for Elements<'_, 'de, E> {
    type Error = E;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, E> {
        if self.left == 0 {
            return Ok(None);
        }
        self.left -= 1;
        seed.deserialize(&mut *self.decoder).map(Some)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, E> {
        self.decoder.count_element()?;
        seed.deserialize(&mut *self.decoder)
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        self.hint()
    }
}
