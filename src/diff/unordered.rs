//! Equality that ignores the order of every sequence, since any of them may be a hash set.

use alloc::vec::Vec;

use serde::Serialize;

use super::record::Recorder;
use super::tape::{Head, Node, Shape};
use crate::{codec, format};

pub(crate) fn same_in_any_order<T: Serialize>(left: &T, right: &T) -> bool {
    let mut recorder = Recorder::default();
    let (left, right) = (recorder.record(left), recorder.record(right));
    left == right || Node::read(&left).map(digest) == Node::read(&right).map(digest)
}

fn digest(node: Node<'_>) -> u64 {
    let Head::Group(shape) = node.head else {
        return codec::checksum(node.bytes);
    };
    let mut parts: Vec<(u64, u64)> = if shape.is_keyed() {
        node.entries().map(|(k, v)| (digest(k), digest(v))).collect()
    } else {
        node.children().map(|child| (0, digest(child))).collect()
    };
    if matches!(shape, Shape::Seq | Shape::Map) {
        parts.sort_unstable();
    }
    let mut bytes = Vec::new();
    format::put(&mut bytes, &(shape, parts));
    codec::checksum(&bytes)
}
