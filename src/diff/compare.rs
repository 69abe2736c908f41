//! Walks two tapes side by side.

use alloc::collections::BTreeSet;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt::{self, Write};

use super::Difference;
use super::sample::{Children, Sample};
use super::show::{self, Shown};
use super::tape::{Head, Names, Node, Shape};

const MAX_SHOWN: usize = 32;

pub(super) fn tapes(left: &[u8], right: &[u8], names: &Names) -> Sample {
    let mut walk = Walk { names, path: String::new(), limit: MAX_SHOWN, place: 0 };
    walk.nodes(Node::read(left), Node::read(right))
}

/// `None` where only the other side has a value.
type Side<'a> = Option<Node<'a>>;

struct Walk<'n> {
    names: &'n Names,
    path: String,
    /// How many differences may be shown of the value at `path`. The rest are only counted.
    limit: usize,
    /// How many have been found.
    place: usize,
}

impl Walk<'_> {
    fn nodes(&mut self, left: Side<'_>, right: Side<'_>) -> Sample {
        if let (Some(left), Some(right)) = (left, right) {
            match (left.head, right.head) {
                _ if left.bytes == right.bytes => return Sample::default(),
                (Head::Unread, _) | (_, Head::Unread) => return Sample::default(),
                (Head::Str(a), Head::Str(b)) => return self.report(|| show::strings(a, b)),
                (Head::Group(a), Head::Group(b)) if a == b => return self.groups(a, left, right),
                _ => {}
            }
        }
        let names = self.names;
        self.report(|| {
            [left, right].map(|side| match side {
                Some(node) => show::clipped(Shown(node, names)),
                None => "(absent)".into(),
            })
        })
    }

    fn groups(&mut self, shape: Shape, left: Node<'_>, right: Node<'_>) -> Sample {
        let outside = self.path.len();
        if let Shape::TupleVariant(name) | Shape::StructVariant(name) = shape {
            _ = write!(self.path, ".{}", self.names.text(name));
        }
        let mut sample = match shape {
            Shape::Some => self.nodes(left.children().next(), right.children().next()),
            Shape::Seq | Shape::Tuple => self.listed(left, right, ("[", "]")),
            Shape::TupleStruct(_) | Shape::TupleVariant(_) => self.listed(left, right, (".", "")),
            Shape::Map => self.keyed(left, right, false),
            Shape::Struct(_) | Shape::StructVariant(_) => self.keyed(left, right, true),
        };
        self.path.truncate(outside);
        if shape == Shape::Seq {
            // A list is one part, however many of its elements differ.
            sample.parts.clear();
        }
        sample
    }

    fn listed(&mut self, left: Node<'_>, right: Node<'_>, (open, close): (&str, &str)) -> Sample {
        let mut found = Children::new(self.limit, false);
        let lengths = [left, right].map(|node| node.children().count());
        let mut shared_tail = 0;
        if lengths[0] != lengths[1] {
            self.at(".len()", &mut found, |walk| walk.report(|| lengths.map(|n| n.to_string())));
            // Otherwise one missing element shows as a change to every later one.
            shared_tail = self::shared_tail(left, right, lengths);
        }
        let mut lefts = left.children().take(lengths[0] - shared_tail);
        let mut rights = right.children().take(lengths[1] - shared_tail);
        for index in 0..lengths[0].max(lengths[1]) - shared_tail {
            let (a, b) = (lefts.next(), rights.next());
            if !same(a, b) {
                self.at(format_args!("{open}{index}{close}"), &mut found, |walk| walk.nodes(a, b));
            }
        }
        found.merge()
    }

    fn keyed(&mut self, left: Node<'_>, right: Node<'_>, is_struct: bool) -> Sample {
        let mut found = Children::new(self.limit, is_struct);
        let rights: Vec<_> = right.entries().collect();
        // With its index, since a multimap repeats keys.
        let mut unmatched: BTreeSet<_> = rights.iter().map(|(key, _)| key.bytes).zip(0..).collect();
        for (key, value) in left.entries() {
            let mut matches = unmatched.range((key.bytes, 0)..=(key.bytes, usize::MAX));
            let other = matches.next().copied().map(|matched| {
                unmatched.remove(&matched);
                rights[matched.1].1
            });
            self.entry(key, Some(value), other, &mut found);
        }
        for (index, (key, value)) in rights.into_iter().enumerate() {
            if unmatched.contains(&(key.bytes, index)) {
                self.entry(key, None, Some(value), &mut found);
            }
        }
        found.merge()
    }

    fn entry(&mut self, key: Node<'_>, left: Side<'_>, right: Side<'_>, found: &mut Children) {
        if same(left, right) || key.head == Head::Unread {
            return;
        }
        let text = show::clipped(Shown(key, self.names));
        let inside = |walk: &mut Self| walk.nodes(left, right);
        match key.head {
            Head::Field(_) => self.at(format_args!(".{text}"), found, inside),
            _ => self.at(format_args!("[{text}]"), found, inside),
        }
    }

    /// Walks one child, and adds what it finds to its siblings'.
    fn at(
        &mut self,
        step: impl fmt::Display,
        found: &mut Children,
        inside: impl FnOnce(&mut Self) -> Sample,
    ) {
        let (outside, limit) = (self.path.len(), self.limit);
        _ = write!(self.path, "{step}");
        self.limit = found.next_limit();
        let sample = inside(self);
        found.add(|| show::path(&self.path), sample);
        self.path.truncate(outside);
        self.limit = limit;
    }

    fn report(&mut self, values: impl FnOnce() -> [String; 2]) -> Sample {
        self.place += 1;
        let shown = (self.limit > 0).then(values).map(|[left, right]| {
            (self.place, Difference { path: show::path(&self.path), left, right })
        });
        Sample { shown: Vec::from_iter(shown), count: 1, parts: Vec::new() }
    }
}

fn same(left: Side<'_>, right: Side<'_>) -> bool {
    left.map(|node| node.bytes) == right.map(|node| node.bytes)
}

/// How many elements two lists end with alike, not counting those that they begin with alike.
fn shared_tail(left: Node<'_>, right: Node<'_>, lengths: [usize; 2]) -> usize {
    let pairs = left.children().zip(right.children());
    let shared_head = pairs.take_while(|(a, b)| a.bytes == b.bytes).count();
    let rest = lengths[0].min(lengths[1]) - shared_head;
    let lefts = left.children().skip(lengths[0] - rest);
    let rights = right.children().skip(lengths[1] - rest);
    let extend = |run, (a, b)| if same(Some(a), Some(b)) { run + 1 } else { 0 };
    lefts.zip(rights).fold(0, extend)
}
