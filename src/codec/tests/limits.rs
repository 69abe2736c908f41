//! What encodes also decodes, and commands keep their own limits.

use core::cell::Cell;
use core::fmt::{self, Debug};

use serde::de::{DeserializeOwned, Deserializer, SeqAccess, Visitor};

use super::*;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Marker;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Node {
    value: u32,
    next: Option<Box<Node>>,
}

fn list(nodes: u32) -> Node {
    let last = Node { value: 0, next: None };
    (1..nodes).fold(last, |next, value| Node { value, next: Some(next.into()) })
}

/// Whether `value` encodes, having checked that it decodes if and only if it does.
#[track_caller]
fn survives<T: Debug + PartialEq + Serialize + DeserializeOwned>(value: T) -> bool {
    let mut bytes = Vec::new();
    let encodes = encode(&value, &mut bytes).is_ok();
    assert!(decode(&bytes).ok() == encodes.then_some(value), "encodes: {encodes}");
    encodes
}

#[test]
fn a_long_list_decodes_if_it_encodes() {
    assert!([129, 256, 320].into_iter().all(|nodes| survives(list(nodes))));
    assert!(!survives(list(321)));
    assert_says(encoded(&list(321)), &["640 levels"]);
}

#[test]
fn every_shape_takes_as_many_levels_to_write_as_to_read() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Buried<T> {
        Here(T),
        Under(Box<Buried<T>>),
    }
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Newtype(u8);
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Pair(u8, u8);
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    enum Variant {
        Unit,
        Tuple(u8, u8),
        Named { x: u8 },
    }

    #[track_caller]
    fn takes<T: Clone + Debug + PartialEq + Serialize + DeserializeOwned>(levels: u32, value: T) {
        let under = |depth| {
            (1..depth).fold(Buried::Here(value.clone()), |inner, _| Buried::Under(inner.into()))
        };
        assert!(survives(under(640 - levels)));
        assert!(!survives(under(640 - levels + 1)));
        let bytes = encoded(&under(3)).unwrap();
        assert!(decode_bounded::<Buried<T>>(&bytes, 3 + levels).is_ok());
        assert_eq!(decode_bounded::<Buried<T>>(&bytes, 2 + levels), Err(DecodeError::TooDeep));
    }
    takes(0, ());
    takes(0, String::from("text"));
    takes(1, Marker);
    takes(1, Newtype(1));
    takes(1, Pair(1, 2));
    takes(1, [1, 2]);
    takes(1, None::<u8>);
    takes(2, Some(Marker));
    takes(1, Vec::<Marker>::new());
    takes(2, BTreeMap::from([(Marker, 1)]));
    takes(1, Variant::Unit);
    takes(1, Variant::Tuple(1, 2));
    takes(1, Variant::Named { x: 1 });
    takes(1, 1..2);
}

#[test]
fn elements_that_take_no_bytes_decode_if_they_encode() {
    assert!(survives(vec![Marker; 1027]));
    // The length itself takes three bytes.
    assert!(survives(vec![Marker; 65_539]));
    assert!(!survives(vec![Marker; 65_540]));
    assert!(survives((vec![(); 70_000], "x".repeat(5000))));
    assert!(!survives(vec![vec![(); 1000]; 70]));
    assert!(!survives((vec![(); 65_540], BTreeMap::from([((), ())]))));
    assert_says(encode(&vec![(); 70_000], &mut vec![0; 9000]), &["65536 more elements"]);
}

#[test]
fn a_command_has_1024_more_elements_than_bytes_at_most() {
    let decodes = |len| decode_bounded::<Vec<()>>(&encoded(&vec![(); len]).unwrap(), 1).map(|_| ());
    assert_eq!(decodes(1026), Ok(()));
    assert_eq!(decodes(1027), Err(DecodeError::Malformed));
}

#[test]
fn endless_nesting_stops_within_a_small_stack() {
    let decoding = std::thread::Builder::new().stack_size(512 << 10).spawn(|| {
        assert_says(decode::<Node>(&vec![1; 1 << 20]), &["640 levels"]);
        assert_says(decode::<Tree>(&[3, 1, 0].repeat(1 << 16)), &["640 levels"]);
    });
    decoding.unwrap().join().unwrap();
}

#[test]
fn nested_claims_share_one_allowance_of_size_hints() {
    std::thread_local!(static HINTED: Cell<usize> = const { Cell::new(0) });
    struct Nest;
    impl<'de> Deserialize<'de> for Nest {
        fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
            from.deserialize_seq(Nest)
        }
    }
    impl<'de> Visitor<'de> for Nest {
        type Value = Self;
        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a sequence")
        }
        fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Self, A::Error> {
            HINTED.set(HINTED.get() + seq.size_hint().unwrap_or(0));
            seq.next_element::<Self>().map(|_| Nest)
        }
    }
    let claims = encoded(&100_000u32).unwrap().repeat(40_000);
    assert!(decode::<Nest>(&claims).is_err());
    assert_eq!(HINTED.get(), 100_000);
}
