//! Walks two tapes side by side.

use alloc::collections::BTreeSet;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt::{self, Write};

use super::Difference;
use super::show::{self, Shown};
use super::tape::{Head, Names, Node, Shape};

const MAX_DIFFERENCES: usize = 32;

/// The first differences, and whether there are more.
pub(super) fn tapes(left: &[u8], right: &[u8], names: &Names) -> (Vec<Difference>, bool) {
    let mut walk = Walk { names, path: String::new(), found: Vec::new() };
    let more = walk.nodes(Node::read(left), Node::read(right)).is_err();
    (walk.found, more)
}

/// There is no room for another difference.
struct Full;

type Walked = Result<(), Full>;
/// `None` where only the other side has a value.
type Side<'a> = Option<Node<'a>>;

struct Walk<'n> {
    names: &'n Names,
    path: String,
    found: Vec<Difference>,
}

impl Walk<'_> {
    fn nodes(&mut self, left: Side<'_>, right: Side<'_>) -> Walked {
        if let (Some(left), Some(right)) = (left, right) {
            match (left.head, right.head) {
                _ if left.bytes == right.bytes => return Ok(()),
                (Head::Unread, _) | (_, Head::Unread) => return Ok(()),
                (Head::Str(a), Head::Str(b)) => return self.report(show::strings(a, b)),
                (Head::Group(a), Head::Group(b)) if a == b => return self.groups(a, left, right),
                _ => {}
            }
        }
        self.report([left, right].map(|side| match side {
            Some(node) => show::clipped(Shown(node, self.names)),
            None => "(absent)".into(),
        }))
    }

    fn groups(&mut self, shape: Shape, left: Node<'_>, right: Node<'_>) -> Walked {
        let names = self.names;
        match shape {
            Shape::Some => self.nodes(left.children().next(), right.children().next()),
            Shape::Seq | Shape::Tuple => self.listed(left, right, ("[", "]")),
            Shape::TupleStruct(_) => self.listed(left, right, (".", "")),
            Shape::Map | Shape::Struct(_) => self.keyed(left, right),
            Shape::TupleVariant(name) => self.at(format_args!(".{}", names.text(name)), |walk| {
                walk.listed(left, right, (".", ""))
            }),
            Shape::StructVariant(name) => {
                self.at(format_args!(".{}", names.text(name)), |walk| walk.keyed(left, right))
            }
        }
    }

    fn listed(&mut self, left: Node<'_>, right: Node<'_>, (open, close): (&str, &str)) -> Walked {
        let lengths = [left, right].map(|node| node.children().count());
        let mut shared_tail = 0;
        if lengths[0] != lengths[1] {
            self.at(".len()", |walk| walk.report(lengths.map(|n| n.to_string())))?;
            // Otherwise one missing element shows as a change to every later one.
            shared_tail = self::shared_tail(left, right, lengths);
        }
        let mut lefts = left.children().take(lengths[0] - shared_tail);
        let mut rights = right.children().take(lengths[1] - shared_tail);
        for index in 0..lengths[0].max(lengths[1]) - shared_tail {
            let (a, b) = (lefts.next(), rights.next());
            if !same(a, b) {
                self.at(format_args!("{open}{index}{close}"), |walk| walk.nodes(a, b))?;
            }
        }
        Ok(())
    }

    fn keyed(&mut self, left: Node<'_>, right: Node<'_>) -> Walked {
        let rights: Vec<_> = right.entries().collect();
        // With its index, since a multimap repeats keys.
        let mut unmatched: BTreeSet<_> = rights.iter().map(|(key, _)| key.bytes).zip(0..).collect();
        for (key, value) in left.entries() {
            let mut matches = unmatched.range((key.bytes, 0)..=(key.bytes, usize::MAX));
            let other = matches.next().copied().map(|found| {
                unmatched.remove(&found);
                rights[found.1].1
            });
            self.entry(key, Some(value), other)?;
        }
        for (index, (key, value)) in rights.into_iter().enumerate() {
            if unmatched.contains(&(key.bytes, index)) {
                self.entry(key, None, Some(value))?;
            }
        }
        Ok(())
    }

    fn entry(&mut self, key: Node<'_>, left: Side<'_>, right: Side<'_>) -> Walked {
        if same(left, right) || key.head == Head::Unread {
            return Ok(());
        }
        let text = show::clipped(Shown(key, self.names));
        let inside = |walk: &mut Self| walk.nodes(left, right);
        match key.head {
            Head::Field(_) => self.at(format_args!(".{text}"), inside),
            _ => self.at(format_args!("[{text}]"), inside),
        }
    }

    fn at(&mut self, step: impl fmt::Display, inside: impl FnOnce(&mut Self) -> Walked) -> Walked {
        let outside = self.path.len();
        _ = write!(self.path, "{step}");
        let walked = inside(self);
        self.path.truncate(outside);
        walked
    }

    fn report(&mut self, [left, right]: [String; 2]) -> Walked {
        if self.found.len() == MAX_DIFFERENCES {
            return Err(Full);
        }
        let path = show::path(&self.path);
        self.found.push(Difference { path, left, right });
        Ok(())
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
