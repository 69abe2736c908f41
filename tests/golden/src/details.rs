//! Finds the fields in a message of protocol 2, and the numbered choices in them, as
//! `docs/formats.md` gives them. A transcript must show each.

use std::ops::RangeInclusive;

/// A message's name, what is numbered, and the number.
pub type Detail = (&'static str, &'static str, u64);

const ALL: [(&str, &str, RangeInclusive<u64>); 26] = [
    ("Hello", "field", 1..=2),
    ("Welcome", "field", 1..=6),
    ("Close", "field", 1..=1),
    ("Snapshot", "field", 1..=4),
    ("Upload", "field", 1..=1),
    ("Pieces", "field", 1..=2),
    ("MorePieces", "field", 1..=1),
    ("Audit", "field", 1..=1),
    ("FullChecksum", "field", 1..=2),
    ("CommandRefused", "field", 1..=2),
    ("WorldTooLarge", "field", 1..=1),
    ("Request", "field", 1..=4),
    ("Request", "kind", 1..=9),
    ("Request", "recipients", 0..=4),
    ("FellBehind", "field", 1..=1),
    ("FinalChecksum", "field", 1..=1),
    ("Answers", "answer", 0..=10),
    ("Message", "field", 1..=4),
    ("Message", "sender", 0..=2),
    ("Message", "recipients", 1..=4),
    ("MessagesFrom", "field", 1..=2),
    ("Board", "field", 1..=3),
    ("Board", "stage", 0..=2),
    ("Setup", "field", 1..=2),
    ("Build", "field", 1..=2),
    ("Build", "saved game", 0..=1),
];

pub fn all() -> impl Iterator<Item = Detail> {
    ALL.into_iter().flat_map(|(name, what, numbers)| numbers.map(move |it| (name, what, it)))
}

/// Those of one message.
pub fn of(name: &'static str, bytes: &[u8]) -> Vec<Detail> {
    let mut details = Vec::new();
    let mut fields = fields_of(name, bytes).unwrap_or(Reader(&[]));
    let mut is_message = name == "Message";
    while let Some((id, value)) = fields.number().zip(fields.bytes()) {
        details.push((name, "field", id));
        let (what, count) = match (name, id) {
            ("Request", 1) => ("kind", 1),
            ("Message", 1) => ("sender", 1),
            (_, 3) if is_message => ("recipients", 1),
            ("Answers", 1) => ("answer", value.len()),
            ("Board", 1) => ("stage", 1),
            ("Build", 1) => ("saved game", 1),
            _ => continue,
        };
        is_message |= what == "kind" && value == [1];
        details.extend(value.iter().take(count).map(|&byte| (name, what, byte.into())));
    }
    details
}

/// Passes over a message's fixed part. `None` for a message that no script gives fields.
fn fields_of<'a>(name: &str, bytes: &'a [u8]) -> Option<Reader<'a>> {
    // `n` is a number, `b` bytes, `o` an optional number, `t` a ticket and `h` a Held.
    let layout = match (name, bytes) {
        ("Hello", _) => "nbtnh",
        ("Welcome", _) => "nnonnnbnnnnnnnnnnnnn",
        ("Snapshot", _) => "nnnnnnnn",
        ("Upload", _) => "nn",
        ("Close", [_, 5, ..]) => "nb",
        ("CommandRefused", [_, 1..=6, ..]) => "n",
        (_, [0x10..=0x6f, ..]) => "",
        _ => return None,
    };
    let mut reader = Reader(&bytes[1..]);
    for part in layout.chars() {
        let numbers = match part {
            'b' => reader.bytes().map(|_| 0)?,
            't' => reader.0.split_off(..16).map(|_| 0)?,
            'o' => reader.number()?,
            'h' => 3 * u64::from(reader.number()? == 2),
            _ => 1,
        };
        (0..numbers).try_for_each(|_| reader.number().map(drop))?;
    }
    Some(reader)
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn number(&mut self) -> Option<u64> {
        let len = self.0.iter().position(|&byte| byte < 0x80)? + 1;
        let groups = self.0.split_off(..len)?.iter().rev();
        Some(groups.fold(0, |number, &group| number << 7 | u64::from(group & 0x7f)))
    }

    fn bytes(&mut self) -> Option<&'a [u8]> {
        let len = self.number()?;
        self.0.split_off(..len as usize)
    }
}
