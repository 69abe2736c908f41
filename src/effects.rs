//! Plays each sound and shows each spark once, however often its tick is predicted.

use alloc::vec::Vec;

use crate::client::{Client, ClientEvent};
use crate::ids::Tick;
use crate::simulation::Simulation;

/// What is to be done about one effect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect<E> {
    /// It has happened, as far as is known: play it. One of the other two follows.
    New(E),
    /// It has happened on every machine. Do here what can't be taken back.
    Confirmed(E),
    /// It was a wrong guess: stop it, if it is still playing.
    Cancelled(E),
}

/// Follows the effects of a [predicting](Client::predict) client's two worlds, and tells which are new,
/// confirmed and cancelled. Without prediction, each is new and confirmed at once.
///
/// The world lists the effects of its last step. Two effects are the same one if they are equal
/// and their ticks are close. So an effect should say who and what, and not exactly where or when.
///
/// ```
/// # use lockstep_room::{Frame, Simulation, StateError};
/// # impl Simulation for World {
/// #     type Command = u8;
/// #     fn step(&mut self, _: &Frame<'_, u8>) {}
/// #     fn save(&self, _: &mut Vec<u8>) -> Result<(), StateError> { Ok(()) }
/// #     fn load(&mut self, _: &[u8]) -> Result<(), StateError> { Ok(()) }
/// # }
/// use lockstep_room::{Client, ClientEvent, Effect, Effects, Seat};
///
/// #[derive(Clone, Debug, PartialEq)]
/// enum Sound {
///     Shot { by: Seat },
/// }
///
/// struct World {
///     /// `step` clears it first.
///     sounds: Vec<Sound>,
/// }
///
/// /// For each event, before the next poll.
/// fn on_event(client: &Client<World>, event: &ClientEvent, sounds: &mut Effects<Sound>) {
///     for effect in sounds.observe(client, event, |world| &world.sounds) {
///         if let Effect::New(sound) = effect {
///             println!("play {sound:?}");
///         }
///     }
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Effects<E> {
    tolerance: u64,
    /// Those that were new and are not yet confirmed, oldest first.
    open: Vec<Guess<E>>,
    news: Vec<Effect<E>>,
}

#[derive(Clone, Debug)]
struct Guess<E> {
    effect: E,
    /// Where it was last predicted.
    tick: Tick,
    /// A rollback has undone it, and it has not come again.
    is_undone: bool,
}

impl<E> Effects<E> {
    /// For this client alone. It turns on the client's
    /// [`step_events`](crate::ClientConfigBuilder::step_events), without which it would see nothing.
    #[must_use]
    pub fn new<S: Simulation>(client: &mut Client<S>) -> Self {
        client.enable_step_events();
        Self { tolerance: 3, open: Vec::new(), news: Vec::new() }
    }

    /// One correction may move an effect by so many ticks, and it is still the same one. A command that
    /// is late moves by one tick at a time, so it is followed however late it runs. Default 3.
    #[must_use]
    pub fn tolerance(self, ticks: u64) -> Self {
        Self { tolerance: ticks, ..self }
    }
}

impl<E: Clone + PartialEq> Effects<E> {
    /// Takes an event that the client has just given, and returns what follows from it. `effects` lists
    /// those of a world's last step.
    pub fn observe<'a, S: Simulation, I: IntoIterator<Item = &'a E>>(
        &mut self,
        client: &'a Client<S>,
        event: &ClientEvent,
        effects: impl FnOnce(&'a S) -> I,
    ) -> impl Iterator<Item = Effect<E>>
    where
        E: 'a,
    {
        match *event {
            ClientEvent::Predicted { tick, .. } => {
                self.predict(tick, effects(client.predicted_world()))
            }
            ClientEvent::Stepped { tick } => self.confirm(tick, effects(client.world())),
            ClientEvent::Corrected { .. } | ClientEvent::PredictionFailed { .. } => self.undo(),
            ClientEvent::Ended { .. } | ClientEvent::Closed { .. } => self.cancel(|_| true),
            _ => {}
        }
        self.news.drain(..)
    }

    fn undo(&mut self) {
        self.open.iter_mut().for_each(|guess| guess.is_undone = true);
    }

    fn predict<'a>(&mut self, tick: Tick, effects: impl IntoIterator<Item = &'a E>)
    where
        E: 'a,
    {
        for effect in effects {
            let again = Guess { effect: effect.clone(), tick, is_undone: false };
            match self.find(effect, tick, |guess| guess.is_undone) {
                Some(at) => self.open[at] = again,
                None => {
                    self.open.push(again);
                    self.news.push(Effect::New(effect.clone()));
                }
            }
        }
        let last = tick.checked_sub(self.tolerance);
        self.cancel(|guess| guess.is_undone && Some(guess.tick) <= last);
    }

    fn confirm<'a>(&mut self, tick: Tick, effects: impl IntoIterator<Item = &'a E>)
    where
        E: 'a,
    {
        for effect in effects {
            match self.find(effect, tick, |_| true) {
                Some(at) => _ = self.open.remove(at),
                None => self.news.push(Effect::New(effect.clone())),
            }
            self.news.push(Effect::Confirmed(effect.clone()));
        }
        let last = tick.checked_sub(self.tolerance);
        self.cancel(|guess| Some(guess.tick) <= last);
    }

    /// The earliest guess that is close enough. Effects keep their order, so that is the one.
    fn find(&self, effect: &E, tick: Tick, may_be: impl Fn(&Guess<E>) -> bool) -> Option<usize> {
        self.open.iter().position(|it| {
            it.tick.abs_diff(tick) <= self.tolerance && may_be(it) && it.effect == *effect
        })
    }

    fn cancel(&mut self, is_over: impl Fn(&Guess<E>) -> bool) {
        let over = self.open.extract_if(.., |guess| is_over(guess));
        self.news.extend(over.map(|guess| Effect::Cancelled(guess.effect)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Effect::*;

    fn effects() -> Effects<char> {
        Effects { tolerance: 0, open: Vec::new(), news: Vec::new() }.tolerance(2)
    }

    #[test]
    fn an_effect_that_moves_a_little_is_the_same_one() {
        let mut effects = effects();
        effects.predict(10, &['a']);
        effects.undo();
        effects.predict(12, &['a']);
        effects.confirm(14, &['a']);
        assert_eq!(effects.news, [New('a'), Confirmed('a')]);
    }

    #[test]
    fn equal_effects_in_a_row_are_each_their_own() {
        let mut effects = effects();
        (10..12).for_each(|tick| effects.predict(tick, &['a']));
        effects.undo();
        (11..14).for_each(|tick| effects.predict(tick, &['a']));
        assert_eq!(effects.news, [New('a'), New('a'), New('a')]);
    }

    #[test]
    fn an_effect_that_does_not_come_again_is_cancelled_without_waiting_for_its_frame() {
        let mut effects = effects();
        effects.predict(10, &['a']);
        effects.undo();
        effects.predict(11, &[]);
        assert_eq!(effects.news, [New('a')]);
        effects.predict(12, &[]);
        assert_eq!(effects.news, [New('a'), Cancelled('a')]);
    }
}
