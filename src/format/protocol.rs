//! How the wire protocol grows: versions, features, and the fields that a reader may skip.
//!
//! Every message of protocol 1 means the same in protocol 2. There any control message may end in
//! fields, and a range of first bytes is kept for messages that are nothing but fields.

use alloc::vec::Vec;
use core::ops::RangeInclusive;

use super::bytes::{Reader, put_bytes, put_varint};
use super::v1::MAX_SEATS;
use crate::reason::Fault;

/// In every version, a hello starts with 0 and its version, and a refusal of the version is
/// `Close(ProtocolMismatch)`.
pub(crate) const PROTOCOLS: RangeInclusive<u32> = 1..=NEWEST_PROTOCOL;
pub(crate) const NEWEST_PROTOCOL: u32 = 2;

/// The first bytes of the messages that a reader skips unless it knows them.
pub(super) const EXTENSIONS: RangeInclusive<u8> = 0x10..=0x6f;

/// Something that both ends must know for either to use it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Feature {
    /// An input can say how far the client has stepped.
    Progress = 1,
    SpectatorChecksums = 2,
    /// A refusal names its command, and a standing counts those refused among the ones that wait.
    NumberedRefusals = 4,
    /// Datagrams may leave out what the other end can tell by itself.
    BriefDatagrams = 8,
    /// A state may travel compressed, or as what differs from one that the receiver has.
    Packing = 16,
}

const ALL_FEATURES: u8 = 31;

/// What the two ends of one connection can say to each other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Dialect {
    has_fields: bool,
    features: u8,
}

impl Dialect {
    /// All that this release can say in a version.
    pub(crate) fn of(version: u32) -> Self {
        let has_fields = version >= 2;
        Self { has_fields, features: if has_fields { ALL_FEATURES } else { 0 } }
    }

    /// Leaves out the features that the other end did not name.
    pub(super) fn shared_with(self, features: u64) -> Self {
        Self { features: self.features & features as u8, ..self }
    }

    pub(crate) fn without(self, feature: Feature) -> Self {
        self.shared_with(!(feature as u64))
    }

    pub(super) fn features(self) -> u64 {
        self.features.into()
    }

    pub(crate) fn has_fields(self) -> bool {
        self.has_fields
    }

    #[inline]
    pub(crate) fn has(self, feature: Feature) -> bool {
        self.features & feature as u8 != 0
    }
}

/// Appends a field that holds one number.
pub(super) fn put_field(out: &mut Vec<u8>, id: u64, number: u64) {
    put_field_with(out, id, |value| put_varint(value, number));
}

pub(super) fn put_field_with(out: &mut Vec<u8>, id: u64, write: impl FnOnce(&mut Vec<u8>)) {
    let mut value = Vec::new();
    write(&mut value);
    put_bytes_field(out, id, &value);
}

pub(super) fn put_bytes_field(out: &mut Vec<u8>, id: u64, value: &[u8]) {
    put_varint(out, id);
    put_bytes(out, value);
}

/// Appends a field that lists the profiles, if there are any.
pub(super) fn put_profiles(out: &mut Vec<u8>, id: u64, profiles: &[Vec<u8>]) {
    if !profiles.is_empty() {
        put_field_with(out, id, |value| profiles.iter().for_each(|it| put_bytes(value, it)));
    }
}

/// What follows a message's fixed part: pairs of an id and a byte string.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a>(Reader<'a>);

impl<'a> Fields<'a> {
    pub(super) fn read(bytes: &'a [u8], dialect: Dialect) -> Result<Self, Fault> {
        let mut reader = Reader(bytes);
        while dialect.has_fields && !reader.is_empty() {
            reader.varint()?;
            reader.bytes()?;
        }
        reader.is_empty().then_some(Self(Reader(bytes))).ok_or(Fault::Malformed)
    }

    pub(super) fn all(self) -> &'a [u8] {
        self.0.0
    }

    /// The first field with this id.
    pub(super) fn get(self, id: u64) -> Option<Reader<'a>> {
        let mut reader = self.0;
        let mut fields = core::iter::from_fn(|| reader.varint().ok().zip(reader.bytes().ok()));
        fields.find(|field| field.0 == id).map(|field| Reader(field.1))
    }

    /// A field that is left out counts as empty.
    pub(super) fn bytes(self, id: u64) -> &'a [u8] {
        self.get(id).map_or(&[], |value| value.0)
    }

    /// The number that starts a field. A later release may put more after it.
    pub(super) fn number(self, id: u64) -> Result<Option<u64>, Fault> {
        self.get(id).map(|mut value| value.varint()).transpose()
    }

    /// A field that is a list of at most `max` items.
    pub(super) fn list<T>(
        self,
        id: u64,
        max: usize,
        mut read: impl FnMut(&mut Reader<'a>) -> Result<T, Fault>,
    ) -> Result<Vec<T>, Fault> {
        let (mut reader, mut items) = (Reader(self.bytes(id)), Vec::new());
        while !reader.is_empty() && items.len() < max {
            items.push(read(&mut reader)?);
        }
        reader.is_empty().then_some(items).ok_or(Fault::Malformed)
    }

    /// Reads what [`put_profiles`] wrote.
    pub(super) fn profiles(self, id: u64) -> Result<Vec<Vec<u8>>, Fault> {
        self.list(id, MAX_SEATS.into(), |reader| Ok(reader.bytes()?.to_vec()))
    }

    pub(super) fn required(self, id: u64) -> Result<u64, Fault> {
        self.number(id)?.ok_or(Fault::Malformed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unknown_fields_are_skipped_but_only_in_protocol_2() {
        let mut bytes = alloc::vec![99, 3, 0xff, 0xff, 0xff];
        put_field(&mut bytes, 1, 300);
        let fields = Fields::read(&bytes, Dialect::of(2)).unwrap();
        assert_eq!((fields.number(1), fields.number(2)), (Ok(Some(300)), Ok(None)));
        assert!(Fields::read(&bytes, Dialect::of(1)).is_err());
        assert!(Fields::read(&bytes[..4], Dialect::of(2)).is_err());
    }

    #[test]
    fn a_feature_is_used_only_if_both_ends_have_it() {
        let dialect = Dialect::of(2).shared_with(Feature::Progress as u64 | 1 << 40);
        assert!(dialect.has(Feature::Progress) && !dialect.has(Feature::NumberedRefusals));
        assert!(!Dialect::of(1).shared_with(u64::MAX).has(Feature::Progress));
    }
}
