//! Saves the game at any moment, and holds that what was saved plays on in another match.

use std::cell::RefCell;
use std::rc::Rc;

use lockstep_room::testkit::{Link, Match};
use lockstep_room::{Event, RoomConfig, SavedGame, SeatState, codec};

use crate::witness::{Ledger, State, Witness};
use crate::{Checked, Sim, ensure, ms};

impl Sim {
    pub fn save_some(&mut self) {
        if self.plan.services.is_none() || !self.dice.chance(0.05) {
            return;
        }
        let client = self.dice.below(self.actors.len() as u64) as usize;
        // A save would hold up the bystander or a slow machine, and protocol 1 does not tell the seats.
        let actor = &self.actors[client];
        if self.dice.chance(0.5) && self.plan.spared == crate::Spared::Nothing {
            _ = self.game.room_mut().save_game();
        } else if !(actor.old || actor.lied || actor.slow) {
            self.saves.extend(self.game.client(client).save_game());
        }
    }

    pub fn check_saves(&mut self) -> Checked {
        let by_room = self.game.events().iter().filter_map(|event| match event {
            Event::GameSaved(saved) => Some(saved),
            _ => None,
        });
        // A relay room has only a donor's word for the bytes.
        let has_liars =
            self.plan.relay && self.actors.iter().any(|it| it.lied || it.corruptions > 0);
        let saves = Vec::from_iter(by_room.filter(|_| !has_liars).chain(&self.saves).cloned());
        let mut sound = Vec::new();
        for saved in saves {
            let state: State = codec::decode(saved.state()).map_err(|error| error.to_string())?;
            let in_play = saved
                .seats()
                .iter()
                .map(|it| !matches!(it, SeatState::Vacant | SeatState::Reserved | SeatState::Left));
            ensure!(state.tick == saved.tick(), "{saved:?} holds tick {}", state.tick);
            ensure!(
                in_play.eq(state.present.iter().copied()),
                "{saved:?} has {:?} for {:?}",
                saved.seats(),
                state.present
            );
            sound.push(saved);
        }
        sound.pop().map_or(Ok(()), |saved| self.play_on(&saved))
    }

    /// Some of the seats get players, who need not be those that were in play.
    fn play_on(&mut self, saved: &SavedGame) -> Checked {
        let saved = SavedGame::read(&saved.to_bytes()).map_err(|error| error.to_string())?;
        let (ledger, goal) = (Rc::<RefCell<Ledger>>::default(), saved.tick() + 5);
        let make = || Witness::new(ledger.clone(), 0, self.plan.quick);
        let players = 1 + self.dice.below(saved.setup().seats.into());
        let config = RoomConfig::builder(self.dice.next_u64())
            .saved_game(saved)
            .build()
            .map_err(|error| error.to_string())?;
        let mut game = match self.dice.below(3) {
            0 => Match::new(config, make),
            1 => Match::relay(config, make),
            _ => Match::listen(config, make),
        };
        (game.clients() as u64..players)
            .for_each(|_| _ = game.join(Link::ms(self.dice.below(100))));
        game.run(self.dice.duration(ms(300)) + ms(200));
        game.room_mut().start();
        game.run_to_tick(goal);
        game.finish();
        ensure!(game.worlds_agree(), "a saved game does not play on: {:?}", game.events());
        ledger
            .borrow_mut()
            .violation
            .take()
            .map_or(Ok(()), |it| Err(format!("in a saved game, {it}")))
    }
}
