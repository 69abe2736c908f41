//! Whole fields of protocol 2 with hostile values. Random bytes seldom get past a field's length.

use serde::Deserialize;

use crate::edit::Number;
use crate::script::pick;
use crate::wire::Writer;

#[derive(Clone, Debug, Deserialize)]
pub enum Value<'a> {
    Small(u8),
    Numbers(Vec<Number>),
    Raw(&'a [u8]),
    /// One byte many times: as many as a list or a request may have, or one more.
    Run {
        byte: u8,
        times: u8,
    },
    Missing,
}

impl Value<'_> {
    /// The field that has this id and value.
    pub fn field(&self, id: u64) -> Vec<u8> {
        let value = match self {
            Self::Small(number) => vec![number % 12],
            Self::Numbers(numbers) => numbers.iter().flat_map(|it| it.varint()).collect(),
            Self::Raw(bytes) => bytes.to_vec(),
            Self::Run { byte, times } => {
                vec![
                    *byte;
                    pick(*times, [64, 1000, 1024, 2048, 16 << 10]) + usize::from(times / 5 % 2)
                ]
            }
            Self::Missing => return Vec::new(),
        };
        Writer::empty().field(id, &value).0
    }
}

/// A message that is only fields, whose ids count from 1.
#[derive(Clone, Debug, Deserialize)]
pub struct Extension<'a> {
    kind: u8,
    #[serde(borrow)]
    values: Vec<Value<'a>>,
}

impl Extension<'_> {
    /// The kinds are those that either end knows, and one more.
    pub fn bytes(&self) -> Vec<u8> {
        let fields = (1..=5).zip(&self.values).flat_map(|(id, value)| value.field(id));
        [0x10 + self.kind % 10].into_iter().chain(fields).collect()
    }
}
