//! Following one command from its submission to its end.

use alloc::collections::VecDeque;
use core::fmt;

use super::event::{ClientEvent, Outbox};
use crate::ids::Tick;
use crate::reason::CommandError;

/// So many commands that have run are remembered, in case a crash undoes them.
const REMEMBERED: usize = 4096;

/// Names one command of one client. Later commands have higher ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serialize", derive(serde::Serialize))]
pub struct CommandId(pub(super) u64);

impl fmt::Display for CommandId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "command {}", self.0)
    }
}

/// What became of a [tracked](crate::Client::submit_tracked) command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serialize", derive(serde::Serialize))]
#[non_exhaustive]
pub enum Fate {
    /// It ran. If the room then crashes and goes back to before that, `Lost` follows.
    Ran {
        /// In which frame; `None` if this client does not step that one, as when it is skipped by a
        /// snapshot or comes after the player has left.
        tick: Option<Tick>,
    },
    /// The room refused it, and it is in no frame.
    Refused(CommandError),
    /// It is not known to have run, and will not be sent again.
    Lost,
}

impl fmt::Display for Fate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ran { tick: Some(tick) } => write!(f, "ran at tick {tick}"),
            Self::Ran { .. } => f.write_str("ran"),
            Self::Refused(error) => write!(f, "was refused: {error}"),
            Self::Lost => f.write_str("is lost"),
        }
    }
}

/// The latest tracked commands that have run, each with its number on the wire.
#[derive(Debug, Default)]
pub(super) struct Past(VecDeque<(u64, CommandId)>);

impl Past {
    #[cold]
    pub(super) fn note_ran(
        &mut self,
        (number, id): (u64, CommandId),
        tick: Option<Tick>,
        outbox: &mut Outbox,
    ) {
        if self.0.len() == REMEMBERED {
            self.0.pop_front();
        }
        self.0.push_back((number, id));
        outbox.event(ClientEvent::CommandSettled { id, fate: Fate::Ran { tick } });
    }

    /// The room has gone back to before the command with this number.
    pub(super) fn undo_from(&mut self, number: u64, outbox: &mut Outbox) {
        let kept = self.0.partition_point(|ran| ran.0 < number);
        self.0
            .drain(kept..)
            .for_each(|(_, id)| outbox.event(ClientEvent::CommandSettled { id, fate: Fate::Lost }));
    }
}
