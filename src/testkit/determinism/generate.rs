//! The proptest strategy for whole matches.

use alloc::rc::Rc;
use alloc::vec;
use alloc::vec::Vec;
use core::fmt;

use proptest::collection::vec as list;
use proptest::prelude::*;

use super::script::{Event, Script};
use crate::ids::{Issuer, Seat, Tick};
use crate::simulation::SeatChange::{Disconnected, Joined, Left, Reconnected, Reconnecting};
use crate::simulation::Setup;

/// Keeps a long match within the steps that proptest spends on shrinking.
const MAX_COMMANDS: Tick = 400;

/// What the user has said about the matches to make.
pub(super) struct Plan<C> {
    pub(super) setup: Setup,
    pub(super) ticks: Tick,
    pub(super) commands: BoxedStrategy<C>,
    pub(super) host_commands: Option<BoxedStrategy<C>>,
}

impl<C: fmt::Debug + 'static> Plan<C> {
    pub(super) fn scripts(self) -> BoxedStrategy<Script<C>> {
        let Self { setup, ticks, .. } = self;
        let seats = (0..setup.seats).prop_map(Seat);

        let by_players = (seats.clone().prop_map(Issuer::Player), self.commands);
        let given = match self.host_commands {
            Some(host) => prop_oneof![4 => by_players, 1 => (Just(Issuer::Host), host)].boxed(),
            None => by_players.boxed(),
        };
        let given = given.prop_map(|(issuer, command)| Event::Command(issuer, Rc::new(command)));
        let most = ticks.saturating_mul(2).min(MAX_COMMANDS) as usize;
        let commands = list((1..=ticks, given), 0..=most);

        let stories = list((1..=ticks, seats, 0..9u8, 1..=8u64).prop_map(story), 0..=4);
        let marks = list(0..=ticks, 1..=3);

        // Proptest shrinks from left to right, and an absent player would pin commands down.
        let parts = (stories, commands, marks, any::<u64>());
        let script = move |(stories, mut events, marks, seed): (Vec<_>, Vec<_>, _, _)| {
            events.extend(stories.into_iter().flatten());
            Script { setup: Setup { seed, ..setup.clone() }, ticks, events, marks }
        };
        parts.prop_map(script).boxed()
    }
}

/// Something that happens to a seat, one change every `gap` ticks.
fn story<C>((first, seat, kind, gap): (Tick, Seat, u8, Tick)) -> Vec<(Tick, Event<C>)> {
    let changes = match kind {
        0 => vec![Left],
        1 => vec![Joined],
        2 => vec![Disconnected, Left],
        3 => vec![Disconnected, Reconnecting, Disconnected, Reconnecting],
        4 => vec![Left, Joined],
        5 => vec![Disconnected, Reconnected],
        6 => vec![Reconnecting, Reconnected],
        _ => vec![Disconnected, Reconnecting, Reconnected],
    };
    let event = |(index, change)| (first + index * gap, Event::Seat(seat, change));
    (0..).zip(changes).map(event).collect()
}
