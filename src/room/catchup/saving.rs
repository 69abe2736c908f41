//! The host's wish for a saved game, until a snapshot answers it.

use crate::ids::Tick;
use crate::room::config::RoomConfig;
use crate::room::event::{Event, Outbox};
use crate::room::snapshots::Snapshot;
use crate::saved::SavedGame;

#[derive(Debug, Default)]
pub(super) struct Saving {
    /// The host wants this tick or a later one.
    wanted: Option<Tick>,
    /// A donor's that may be wrong, kept in case no other comes.
    doubtful: Option<SavedGame>,
}

impl Saving {
    pub(super) fn ask(&mut self, tick: Tick) {
        (self.wanted, self.doubtful) = (Some(tick), None);
    }

    pub(super) fn is_wanted(&self) -> bool {
        self.wanted.is_some()
    }

    /// Nobody loads a saved game until it is too late to ask again. So the first snapshot that `is_doubtful`
    /// is passed over for another donor's.
    pub(super) fn offer(
        &mut self,
        snapshot: &Snapshot,
        is_doubtful: bool,
        config: &RoomConfig,
        outbox: &mut Outbox,
    ) {
        if self.wanted.is_some_and(|tick| tick <= snapshot.tick) {
            let (game, at) =
                ((&*config.build_id, &config.setup), (snapshot.tick, snapshot.checksum));
            let saved = SavedGame::new(game, at, &snapshot.seats, snapshot.state.clone());
            if self.doubtful.replace(saved).is_some() || !is_doubtful {
                self.conclude(outbox);
            }
        }
    }

    /// Answers with what there is.
    pub(super) fn conclude(&mut self, outbox: &mut Outbox) {
        if self.wanted.take().is_some() {
            outbox.event(self.doubtful.take().map_or(Event::SaveFailed, Event::GameSaved));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::testing::{config, snapshot};

    #[test]
    fn an_older_snapshot_is_no_answer_and_a_doubtful_one_is_better_than_none() {
        let (mut saving, mut outbox) = (Saving::default(), Outbox::default());
        saving.ask(5);
        saving.offer(&snapshot(1, 4), false, &config(1), &mut outbox);
        saving.offer(&snapshot(2, 6), true, &config(1), &mut outbox);
        assert!(saving.is_wanted());
        saving.conclude(&mut outbox);
        assert!(
            matches!(&outbox.take_events()[..], [Event::GameSaved(saved)] if saved.tick() == 6)
        );
    }
}
