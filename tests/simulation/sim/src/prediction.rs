//! Has clients predict, and holds that what they predict in calm comes true.

use lockstep_room::{ClientStatus, Prediction};

use crate::plan::pick;
use crate::{Checked, Sim, ensure, ms};

impl Sim {
    /// For a client that has just been added.
    pub fn perhaps_predict(&mut self, client: usize) {
        if self.dice.chance(self.plan.predicting_share) {
            let limit = ms(pick(&mut self.dice, &[0, 100, 500, 500, 2000]));
            let settings =
                Prediction::default().limit(limit).input_delay(pick(&mut self.dice, &[0, 0, 2]));
            self.game.predict(client, settings);
        }
    }

    /// Whatever goes wrong, no predicted world is further ahead than any limit allows.
    pub fn check_leads(&self) -> Checked {
        for (index, client) in (0..self.actors.len()).map(|it| (it, self.game.client(it))) {
            let lead = client.predicted_tick().checked_sub(client.tick());
            ensure!(
                lead.is_some_and(|it| it <= 4 * u64::from(self.plan.tick_rate)),
                "client {index} is {lead:?} ticks ahead"
            );
        }
        Ok(())
    }

    /// Once input has stopped, each predicted world is what the confirmed one becomes at that tick.
    pub fn check_predictions(&mut self) -> Checked {
        if self.plan.predicting_share == 0.0 || !self.is_running() {
            return Ok(());
        }
        let is_ahead = |&index: &usize| {
            let client = self.game.client(index);
            client.status() == ClientStatus::Playing
                && client.predicted_tick() > client.tick()
                && !self.actors[index].rogue
        };
        let guess = |index| {
            (
                index,
                self.game.client(index).tick(),
                self.game.client(index).predicted_world().state.clone(),
            )
        };
        let guesses = Vec::from_iter((0..self.actors.len()).filter(is_ahead).map(guess));
        self.run_for(ms(3000))?;
        let ledger = self.ledger.borrow();
        for (client, from, guess) in guesses.iter().filter(|it| it.2.taint.is_none()) {
            // Someone may still have come, gone or been heard from.
            let is_calm = ledger
                .eventful
                .range((guess.fork, from + 1)..=(guess.fork, guess.tick))
                .next()
                .is_none();
            let truth = ledger.healthy.get(&(guess.fork, guess.tick)).filter(|_| is_calm);
            ensure!(
                truth.is_none_or(|&it| it == guess.hash),
                "client {client} predicted tick {} wrongly",
                guess.tick
            );
        }
        Ok(())
    }
}
