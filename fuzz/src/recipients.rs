//! Watches what a real room sends, so that a game's message reaches only those whom it names.

use lockstep_room::ConnId;

use crate::wire::{Reader, down};

/// Each connection that was welcomed, and its seat. A spectator has none.
#[derive(Default)]
pub struct Recipients(Vec<(ConnId, Option<u64>)>);

impl Recipients {
    /// Must see each message on its way out.
    pub fn check(&mut self, to: &[ConnId], bytes: &[u8]) {
        let mut reader = Reader(bytes);
        match reader.byte() {
            down::WELCOME => {
                let (_timeline, seat) = (reader.numbers::<2>(), reader.option());
                self.0.extend(to.iter().map(|&conn| (conn, seat)));
            }
            down::MESSAGE => {
                for conn in to {
                    let welcomed = self.0.iter().find(|it| it.0 == *conn);
                    let seat = welcomed.expect("a message comes before the welcome").1;
                    assert!(names(&reader, seat), "a message goes to one whom it is not for");
                }
            }
            _ => {}
        }
    }
}

fn names(fields: &Reader<'_>, seat: Option<u64>) -> bool {
    match (fields.field(3).expect("a message for nobody").number(), seat) {
        (1, _) | (2, Some(_)) | (3, None) => true,
        (4, Some(seat)) => {
            let mut seats = fields.field(4).unwrap_or(Reader(&[]));
            std::iter::from_fn(|| (!seats.is_empty()).then(|| seats.number())).any(|it| it == seat)
        }
        _ => false,
    }
}
