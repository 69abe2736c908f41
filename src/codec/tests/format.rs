//! The bytes are postcard's, and so is the verdict on any bytes.

use core::fmt::Debug;

use proptest::prelude::*;

use super::*;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Marker;
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Newtype(u8);
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Pair(i8, bool);

#[cfg(target_pointer_width = "64")]
fn reads_like_postcard<'a, T: Debug + Deserialize<'a>>(bytes: &'a [u8]) {
    // Every prefix, since few random strings are exactly one value.
    for bytes in (0..=bytes.len()).map(|len| &bytes[..len]) {
        let theirs = postcard::take_from_bytes::<T>(bytes).ok().filter(|read| read.1.is_empty());
        let ours = decode_bounded::<T>(bytes, 64).ok();
        // As text, so that a NaN equals itself.
        assert_eq!(alloc::format!("{ours:?}"), alloc::format!("{:?}", theirs.map(|read| read.0)));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn values_have_postcards_bytes(bits: i128, shift in 0..128u32, letter: char, text: String) {
        let n = bits >> shift;
        let value = (
            (n as u8, n as u16, n as u32, n as u64, n as u128),
            (n as i16, n as i32, n as i64, n, n as f32, n as f64),
            (Marker, Newtype(1), Pair(n as i8, n < 0), letter, text.clone()),
            Tree::Named { children: [(text.clone(), Tree::Pair(3, None))].into() },
        );
        let bytes = encoded(&value).unwrap();
        prop_assert_eq!(&bytes, &postcard::to_allocvec(&value).unwrap());
        prop_assert_eq!(decode(&bytes), Ok(value));
        let shown = text.repeat(5);
        prop_assert_eq!(encoded(&(1, format_args!("{shown}"))), encoded(&(1, &shown)));
    }

    #[cfg(target_pointer_width = "64")]
    #[test]
    fn any_bytes_read_as_postcard_reads_them_on_64_bits(
        first in 0..4u8,
        padding in 0..20usize,
        rest in prop::collection::vec(prop_oneof![0..5u8, 0x0f..0x11u8, any::<u8>()], 0..8),
    ) {
        let bytes = [&[first | 0x80][..], &[0x80; 20]].concat();
        let bytes = [&bytes[..padding], &rest].concat();
        macro_rules! each {
            ($($type:ty),*) => { $(reads_like_postcard::<$type>(&bytes);)* };
        }
        each!(u16, u32, u64, u128, i16, i32, i64, i128, f32, f64, char, String, &str, &[u8]);
        each!(Vec<u16>, BTreeMap<u8, bool>, Option<Pair>, Tree);
    }
}
