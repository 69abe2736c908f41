//! The codec on its own.

mod causes;
mod commands;
mod format;
mod limits;

use super::*;
use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Tree {
    Leaf,
    Boxed(Box<Tree>),
    Pair(u8, Option<Box<Tree>>),
    Named { children: BTreeMap<String, Tree> },
}

fn chain(depth: usize) -> Vec<u8> {
    let mut bytes = vec![1; depth - 1];
    bytes.push(0);
    bytes
}

#[test]
fn every_shape_survives() {
    let children = BTreeMap::from([("a".into(), Tree::Pair(7, Some(Box::new(Tree::Leaf))))]);
    let tree = Tree::Boxed(Box::new(Tree::Named { children }));
    let value = (tree, vec![(); 3], -5i128, 1.5f32, 'é');
    let mut bytes = Vec::new();
    encode(&value, &mut bytes).unwrap();
    assert_eq!(decode(&bytes), Ok(value));
}

#[test]
fn the_depth_limit_is_exact() {
    assert!(decode_bounded::<Tree>(&chain(64), 64).is_ok());
    for depth in [65, 1_000_000] {
        let result = decode_bounded::<Tree>(&chain(depth), 64);
        assert_eq!(result, Err(DecodeError::TooDeep));
    }
}

#[test]
fn a_huge_claimed_length_is_refused_at_once() {
    let huge = [0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f];
    assert!(decode::<Vec<()>>(&huge).is_err());
    assert!(decode::<BTreeMap<(), ()>>(&huge).is_err());
    assert!(decode::<Vec<u64>>(&huge).is_err());
    assert!(decode::<String>(&huge).is_err());
}

#[test]
fn trailing_bytes_leave_the_value_alone() {
    let mut value = 9u8;
    assert!(decode_into(&mut value, &[1, 2]).is_err());
    assert_eq!(value, 9);
}

fn encoded(value: &impl Serialize) -> Result<Vec<u8>, StateError> {
    let mut bytes = Vec::new();
    encode(value, &mut bytes).map(|()| bytes)
}

#[track_caller]
fn assert_says<T>(result: Result<T, StateError>, words: &[&str]) {
    let text = alloc::format!("{}", result.err().expect("an error"));
    assert!(words.iter().all(|word| text.contains(word)), "{text}");
}
