//! One made-up match.

use alloc::collections::BTreeSet;
use alloc::rc::Rc;
use alloc::string::String;
use alloc::vec::Vec;
use alloc::{format, vec};
use core::fmt;

use super::failure::{Causes, Failure};
use super::roster::Roster;
use crate::codec;
use crate::format::frame::Entry;
use crate::ids::{Issuer, Seat, Tick};
use crate::simulation::{SeatChange, Setup};

/// Why a command may not come through `encode` and back.
pub(super) const ENCODING_CAUSES: Causes = &[
    "a field is marked `#[serde(skip)]`",
    "`Serialize` and `Deserialize` are written by hand, and disagree",
    "serde's `untagged`, `tag`, `flatten` or `skip_serializing_if`, which the codec can't read",
];

pub(super) struct Script<C> {
    pub(super) setup: Setup,
    pub(super) ticks: Tick,
    /// In no order, and not all possible, so that shrinking may drop or move any of them.
    pub(super) events: Vec<(Tick, Event<C>)>,
    /// Where a property does its disturbing: a pause, a save, an outage.
    pub(super) marks: Vec<Tick>,
}

#[derive(Debug)]
pub(super) enum Event<C> {
    /// A seat joins at tick 1, unless its first change is a `Joined`.
    Seat(Seat, SeatChange),
    Command(Issuer, Rc<C>),
}

impl<C> Script<C> {
    /// The events that can happen, in the order of their frames.
    pub(super) fn timeline(&self) -> Vec<(Tick, Event<C>)> {
        let on_time = |seat: &Seat| {
            let changes = self.events.iter().filter_map(|(tick, event)| match event {
                Event::Seat(changed, change) if changed == seat => Some((tick, *change)),
                _ => None,
            });
            changes.min_by_key(|(tick, _)| *tick).is_none_or(|first| first.1 != SeatChange::Joined)
        };
        let seats = (0..self.setup.seats).map(Seat).filter(on_time);
        let joins = seats.map(|seat| (1, Event::Seat(seat, SeatChange::Joined)));
        let mut events: Vec<_> = joins.chain(self.events.iter().cloned()).collect();
        events.sort_by_key(|(tick, event)| match event {
            Event::Seat(seat, _) => (*tick, 0, Issuer::Player(*seat)),
            Event::Command(issuer, _) => (*tick, 1, *issuer),
        });
        let mut roster = Roster::new(self.setup.seats);
        events.retain(|(tick, event)| match event {
            _ if *tick > self.ticks => false,
            Event::Seat(seat, change) => roster.change(*tick, *seat, *change),
            Event::Command(issuer, _) => roster.can_command(*issuer),
        });
        events
    }

    /// The encoded frames, from that of tick 1.
    pub(super) fn frames(&self) -> Result<Vec<Vec<u8>>, Failure>
    where
        C: serde::Serialize,
    {
        let mut frames = vec![Vec::new(); self.ticks as usize];
        for (tick, event) in self.timeline() {
            let frame = &mut frames[tick as usize - 1];
            match event {
                Event::Seat(seat, change) => Entry::Seat(seat, change).write(frame),
                Event::Command(issuer, command) => {
                    Entry::Command(issuer, &encode(tick, &*command)?).write(frame);
                }
            }
        }
        Ok(frames)
    }

    /// The same match with each command as its bytes.
    pub(super) fn encoded(&self) -> Result<Script<Vec<u8>>, Failure>
    where
        C: serde::Serialize,
    {
        let mut events = Vec::new();
        for &(tick, ref event) in &self.events {
            let event = match event {
                Event::Seat(seat, change) => Event::Seat(*seat, *change),
                Event::Command(who, command) => {
                    Event::Command(*who, Rc::new(encode(tick, &**command)?))
                }
            };
            events.push((tick, event));
        }
        Ok(Script {
            setup: self.setup.clone(),
            ticks: self.ticks,
            events,
            marks: self.marks.clone(),
        })
    }

    /// The same match with no commands.
    pub(super) fn idle(&self) -> Self {
        let mut idle = self.clone();
        idle.events.retain(|(_, event)| matches!(event, Event::Seat(..)));
        idle
    }

    /// The same events and marks in the same order, with no idle ticks between them.
    pub(super) fn packed(&self) -> Self {
        let ticks = self.events.iter().map(|(tick, _)| tick).chain(&self.marks);
        let busy: BTreeSet<Tick> = ticks.copied().filter(|&tick| tick > 0).collect();
        let mut packed = self.clone();
        let ticks = packed.events.iter_mut().map(|(tick, _)| tick);
        for tick in ticks.chain(&mut packed.marks) {
            *tick = busy.range(..=*tick).count() as Tick;
        }
        packed
    }

    /// A line for each event but the joins of tick 1.
    pub(super) fn lines(&self) -> Vec<String>
    where
        C: fmt::Debug,
    {
        let line = |(tick, event)| match event {
            Event::Seat(_, SeatChange::Joined) if tick == 1 => None,
            Event::Seat(seat, change) => Some(format!("tick {tick}: {seat} {change:?}")),
            Event::Command(who, command) => Some(format!("tick {tick}: {who} gives {command:?}")),
        };
        self.timeline().into_iter().filter_map(line).collect()
    }
}

pub(super) fn encode(tick: Tick, command: &impl serde::Serialize) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    codec::encode(command, &mut bytes).map_err(|error| {
        let what = format!("a command can't be encoded: {error}");
        Failure::new(tick, what, ENCODING_CAUSES)
    })?;
    Ok(bytes)
}

impl<C> Event<C> {
    pub(super) fn seat(&self) -> Option<Seat> {
        match self {
            Self::Seat(seat, _) => Some(*seat),
            Self::Command(issuer, _) => issuer.seat(),
        }
    }
}

impl<C> Clone for Event<C> {
    fn clone(&self) -> Self {
        match self {
            Self::Seat(seat, change) => Self::Seat(*seat, *change),
            Self::Command(issuer, command) => Self::Command(*issuer, command.clone()),
        }
    }
}

impl<C> Clone for Script<C> {
    fn clone(&self) -> Self {
        Self {
            setup: self.setup.clone(),
            ticks: self.ticks,
            events: self.events.clone(),
            marks: self.marks.clone(),
        }
    }
}

/// Proptest writes this beside the seed in a regression file.
impl<C: fmt::Debug> fmt::Debug for Script<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "seed {} [{}]", self.setup.seed, self.lines().join("; "))
    }
}
