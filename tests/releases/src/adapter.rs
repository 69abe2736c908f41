//! Lets the release step a world that is written for today's `Simulation`.

use std::borrow::Borrow;

use released::StateError;
use today::{Frame, Issuer, Seat, SeatChange, Setup, Simulation};

#[derive(Debug, Default)]
pub struct Released<S>(pub S);

impl<S> Borrow<S> for Released<S> {
    fn borrow(&self) -> &S {
        &self.0
    }
}

impl<S: Simulation<Command: Clone>> released::Simulation for Released<S> {
    type Command = S::Command;

    fn start(&mut self, old: &released::Setup) -> Result<(), StateError> {
        let mut setup = Setup::new(old.seed, old.seats);
        (setup.tick_rate, setup.data) = (old.tick_rate, old.data.clone());
        self.0.start(&setup).map_err(StateError::new)
    }

    fn step(&mut self, old: &released::Frame<'_, S::Command>) {
        let changes = old.seat_changes().iter().map(|&(seat, it)| (Seat(seat.0), seat_change(it)));
        let commands = old.commands().iter().map(|(by, command)| (issuer(*by), command.clone()));
        let (changes, commands): (Vec<_>, Vec<_>) = (changes.collect(), commands.collect());
        self.0.step(&Frame::new(old.tick(), &changes, &commands));
    }

    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        self.0.save(out).map_err(StateError::new)
    }

    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        self.0.load(bytes).map_err(StateError::new)
    }

    fn checksum(&self, scratch: &mut Vec<u8>) -> Result<u64, StateError> {
        self.0.checksum(scratch).map_err(StateError::new)
    }
}

fn issuer(old: released::Issuer) -> Issuer {
    old.seat().map_or(Issuer::Host, |seat| Issuer::Player(Seat(seat.0)))
}

fn seat_change(old: released::SeatChange) -> SeatChange {
    match old {
        released::SeatChange::Joined => SeatChange::Joined,
        released::SeatChange::Disconnected => SeatChange::Disconnected,
        released::SeatChange::Reconnecting => SeatChange::Reconnecting,
        released::SeatChange::Reconnected => SeatChange::Reconnected,
        released::SeatChange::Left => SeatChange::Left,
        _ => unreachable!("the release has no {old:?}"),
    }
}
