//! Takes a file apart, and puts it together with good checksums.

use lockstep_room::codec;
use serde::Deserialize;

use crate::edit::Edit;

/// A preamble, which has no kind, or a record.
#[derive(Clone)]
struct Part {
    kind: Option<u8>,
    body: Vec<u8>,
}

/// Parts are counted from the file's second, since the first is only the magic and the version.
#[derive(Clone, Copy, Debug, Deserialize)]
pub enum Damage<'a> {
    Body(u8, #[serde(borrow)] Edit<'a>),
    Kind(u8, u8),
    Remove(u8),
    Copy {
        from: u8,
        to: u8,
    },
    /// Changes the finished file, and repairs nothing.
    Raw(#[serde(borrow)] Edit<'a>),
    /// As `Body`, counting only the records that have a payload.
    Payload(u8, #[serde(borrow)] Edit<'a>),
}

pub fn damaged(file: &[u8], damage: &[Damage<'_>]) -> Vec<u8> {
    let mut parts = split(file);
    for &damage in damage {
        let count = parts.len();
        let index = |part: u8| (usize::from(part) + 1) % count;
        match damage {
            Damage::Body(part, edit) => edit.apply(&mut parts[index(part)].body),
            Damage::Payload(which, edit) => {
                let full =
                    parts.iter_mut().filter(|part| part.kind.is_some() && !part.body.is_empty());
                let mut full = Vec::from_iter(full);
                let which = usize::from(which) % full.len().max(1);
                full.get_mut(which).into_iter().for_each(|part| edit.apply(&mut part.body));
            }
            Damage::Kind(part, kind) => parts[index(part)].kind = Some(kind),
            Damage::Remove(part) if count > 1 => _ = parts.remove(index(part)),
            Damage::Copy { from, to } => parts.insert(index(to), parts[index(from)].clone()),
            Damage::Remove(_) | Damage::Raw(_) => {}
        }
    }
    let mut file = join(&parts);
    for damage in damage {
        if let Damage::Raw(edit) = damage {
            edit.apply(&mut file);
        }
    }
    file
}

/// A file of version 1 with these records.
pub fn file(magic: &[u8; 8], records: &[(u8, &[u8])]) -> Vec<u8> {
    let preamble = Part { kind: None, body: [&magic[..], &[1, 0]].concat() };
    let records = records.iter().map(|&(kind, body)| Part { kind: Some(kind), body: body.into() });
    join(&Vec::from_iter([preamble].into_iter().chain(records)))
}

#[cfg(test)]
pub fn kinds(file: &[u8]) -> Vec<u8> {
    split(file).iter().filter_map(|part| part.kind).collect()
}

fn split(mut file: &[u8]) -> Vec<Part> {
    let mut parts = Vec::new();
    while let Some(&first) = file.first() {
        let (kind, body) = match first {
            b'L' => (None, 0..10),
            kind => {
                let len = u64::from_le_bytes(file[1..9].try_into().unwrap());
                (Some(kind), 13..13 + len as usize)
            }
        };
        parts.push(Part { kind, body: file[body.clone()].to_vec() });
        file = &file[body.end + 4..];
    }
    parts
}

fn join(parts: &[Part]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut put = |bytes: &[u8]| {
        file.extend_from_slice(bytes);
        file.extend_from_slice(&codec::checksum(bytes).to_le_bytes()[..4]);
    };
    for Part { kind, body } in parts {
        if let Some(kind) = *kind {
            put(&[&[kind][..], &(body.len() as u64).to_le_bytes()].concat());
        }
        put(body);
    }
    file
}

#[test]
fn an_undamaged_file_comes_back_the_same() {
    let file = include_bytes!("../../tests/golden/replay.bin");
    assert_eq!(damaged(file, &[]), file);
}
