//! Types whose bytes don't load, and what the errors say of them.

use super::*;
use crate::{Frame, Simulation};

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct Unit {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    target: Option<u8>,
    hp: u8,
}

impl Simulation for Unit {
    type Command = ();

    fn step(&mut self, _: &Frame<'_, ()>) {}
    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        match self.hp {
            0 => Err(StateError::new("dead")),
            _ => encode(self, out),
        }
    }
    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        decode_into(self, bytes)
    }
}

#[test]
fn a_skipped_field_is_named_when_encoding() {
    #[derive(Serialize)]
    enum Order {
        Say {
            #[serde(skip_serializing_if = "String::is_empty")]
            text: String,
        },
    }
    assert_says(encoded(&[Unit::default()]), &["skip_serializing_if", "`Unit::target`"]);
    assert_says(encoded(&Order::Say { text: String::new() }), &["`Say::text`"]);
    let aiming = Unit { target: Some(1), hp: 2 };
    assert_eq!(decode(&encoded(&aiming).unwrap()), Ok(aiming));
}

#[test]
fn a_state_that_would_not_load_keeps_its_bytes_and_its_checksum() {
    let unit = Unit { target: None, hp: 7 };
    let mut bytes = Vec::new();
    assert!(unit.save(&mut bytes).is_err());
    assert_eq!(bytes, [7]);
    assert_eq!(unit.checksum(&mut Vec::new()), Ok(checksum(&[7])));
    assert_says(Unit::default().checksum(&mut Vec::new()), &["dead"]);
}

#[test]
fn flatten_is_named_when_encoding() {
    #[derive(Default, Serialize)]
    struct Flat {
        #[serde(flatten)]
        rest: BTreeMap<String, u8>,
    }
    assert_says(encoded(&Flat::default()), &["`flatten`"]);
}

#[test]
fn enums_without_a_variant_number_are_named_when_decoding() {
    #[derive(Serialize, Deserialize)]
    struct Holder<T>(T);
    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Untagged {
        A(u8),
    }
    #[derive(Serialize, Deserialize)]
    #[serde(tag = "type")]
    enum Internal {
        A { x: u8 },
    }
    #[derive(Serialize, Deserialize)]
    #[serde(tag = "type", content = "with")]
    enum Adjacent {
        A { x: u8 },
    }
    let bytes = encoded(&Holder(Untagged::A(1))).unwrap();
    assert_says(decode::<Holder<Untagged>>(&bytes), &["`untagged`", "in `Holder`"]);
    assert_says(decode::<Internal>(&encoded(&Internal::A { x: 1 }).unwrap()), &["`tag`"]);
    assert_says(decode::<Adjacent>(&encoded(&Adjacent::A { x: 1 }).unwrap()), &["`tag`"]);
}

#[test]
fn a_field_that_only_one_side_skips_is_named_when_decoding() {
    #[derive(Default, Serialize, Deserialize)]
    struct Unwritten(u8, #[serde(skip_serializing)] u8);
    #[derive(Default, Serialize, Deserialize)]
    struct Unread(u8, #[serde(skip_deserializing)] u8);

    let unwritten = Unwritten::default();
    assert_eq!(encoded(&unwritten), Ok(vec![unwritten.1]));
    assert_says(decode::<Unwritten>(&[0]), &["`skip_serializing`", "in `Unwritten`"]);
    assert_says(decode::<Unread>(&encoded(&Unread::default()).unwrap()), &["`skip_deserializing`"]);
}

#[test]
fn a_types_own_message_is_kept_but_cut_short() {
    #[derive(Debug, Deserialize)]
    #[serde(try_from = "String")]
    struct Picky;
    impl TryFrom<String> for Picky {
        type Error = String;
        fn try_from(text: String) -> Result<Self, String> {
            Err(text)
        }
    }
    let error = decode::<Picky>(&encoded(&"é".repeat(9000)).unwrap()).unwrap_err();
    assert_eq!(alloc::format!("{error}").matches('é').count(), 200);
    let busy = core::cell::RefCell::new(0);
    let _borrowed = busy.borrow_mut();
    assert_says(encoded(&busy), &["already mutably borrowed"]);
}
