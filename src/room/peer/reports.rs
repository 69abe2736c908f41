//! What a client's inputs say of its world and its machine.

use super::lag::Lag;
use crate::format::control::Limits;
use crate::format::input::Input;
use crate::format::protocol::{Dialect, Feature};
use crate::ids::Tick;
use crate::io::Lane;
use crate::reason::Fault;
use crate::time::{MS, Nanos};

/// A protocol 1 client that acknowledges more than this at once may have been busy stepping.
const BUNCHED: Nanos = 50 * MS;

/// Up to this much, so many times in a row, shows a game that only draws few frames a second.
const STEADY: (Nanos, u8) = (250 * MS, 16);

/// How long the client's machine may have held its latest acknowledgement back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Held {
    Millis(u32),
    /// It doesn't say, and so many frames were acknowledged at once.
    Frames(u32),
}

#[derive(Debug, Default)]
pub(super) struct Reports {
    /// Checksums of earlier ticks are repeats.
    next_checked: Tick,
    /// The last tick that its world is known to have stepped.
    reported: Option<Tick>,
    /// The newest frame that it had when it reported.
    in_hand: Tick,
    /// Set if a newer frame was acknowledged since the last poll.
    fresh_ack: Option<Held>,
    /// About how many frames each acknowledgement has lately brought, and for how many in a row.
    bunch: (u32, u8),
    lag: Lag,
}

impl Reports {
    #[inline]
    pub(super) fn next_checked(&self) -> Tick {
        self.next_checked
    }

    #[inline]
    pub(super) fn lag(&self) -> &Lag {
        &self.lag
    }

    pub(super) fn lag_mut(&mut self) -> &mut Lag {
        &mut self.lag
    }

    /// The client has a new world, at `tick`, and owes the checksums from `first_checked` on.
    pub(super) fn restart(&mut self, tick: Tick, first_checked: Tick, snapshot_time: Nanos) {
        (self.next_checked, self.reported) = (first_checked, None);
        self.lag.restart(tick, snapshot_time);
    }

    /// Takes a checksum of this tick even if one has come already.
    pub(super) fn ask_again(&mut self, tick: Tick) {
        self.next_checked = self.next_checked.min(tick);
    }

    /// Takes an input that acknowledges so many new frames, and gives `report` each new checksum.
    #[inline]
    pub(super) fn take(
        &mut self,
        (lane, input): (Lane, &Input<'_>),
        new_frames: u64,
        dialect: Dialect,
        limits: &Limits,
        mut report: impl FnMut(Tick, u64),
    ) -> Result<(), Fault> {
        let mut tick = input.first_checked;
        for &checksum in input.checksums {
            if tick > input.ack {
                return Err(Fault::OutOfSequence);
            }
            if tick >= self.next_checked {
                (self.next_checked, self.reported) = (tick + 1, self.reported.max(Some(tick)));
                report(tick, u64::from_le_bytes(checksum));
            }
            tick = limits.next_checked(tick);
        }
        self.reported = self.reported.max(input.progress.map(|progress| progress.stepped));
        // A bare datagram may have overtaken reports that are stuck on a narrow line.
        if lane == Lane::Reliable || input.progress.is_some() || !input.checksums.is_empty() {
            self.in_hand = self.in_hand.max(input.ack);
        }
        if new_frames > 0 {
            let narrow = |number| u32::try_from(number).unwrap_or(u32::MAX);
            self.fresh_ack = Some(match dialect.has(Feature::Progress) {
                true => Held::Millis(narrow(input.progress.map_or(0, |it| it.held_ms))),
                false => Held::Frames(narrow(new_frames)),
            });
        }
        Ok(())
    }

    /// Works out the lag of a client that has the frames up to `acked`, and could have those up to
    /// `newest`. If a newer frame was acknowledged, it returns for how many microseconds the machine
    /// held that back, which may not be known.
    #[inline]
    pub(super) fn stamp(
        &mut self,
        (acked, newest): (Tick, Tick),
        dialect: Dialect,
        limits: &Limits,
        interval: Nanos,
    ) -> Option<Option<u64>> {
        let stepped = match (dialect.has(Feature::Progress), self.reported) {
            (true, reported) => reported.unwrap_or(0),
            // Only checksums tell, so it is taken to be as far as it can be without owing another.
            (false, Some(reported)) => limits.next_checked(reported) - 1,
            (false, None) => acked,
        };
        let fresh_ack = self.fresh_ack.take();
        // A busy machine does not read, so frames that it has not acknowledged may be waiting for it.
        let unread = match fresh_ack {
            None | Some(Held::Millis(0)) => 0,
            Some(Held::Millis(millis)) => (Nanos::from(millis) * MS / interval) as u64,
            Some(Held::Frames(frames)) => u64::from(frames) - 1,
        };
        self.lag.report(stepped.min(acked), newest.min(self.in_hand + unread));
        fresh_ack.map(|held| match held {
            Held::Millis(millis) => Some(u64::from(millis) * 1000),
            Held::Frames(frames) => self.held_for(frames, interval).map(|time| time as u64 / 1000),
        })
    }

    /// How long a protocol 1 client held back an acknowledgement of so many frames, if that can be told.
    fn held_for(&mut self, frames: u32, interval: Nanos) -> Option<Nanos> {
        self.bunch = match self.bunch {
            (usual, times) if frames.abs_diff(usual) <= 1 => (usual, times.saturating_add(1)),
            _ => (frames, 0),
        };
        match interval.saturating_mul(frames.into()) {
            time if frames == 1 || time <= BUNCHED => Some(0),
            time => (time <= STEADY.0 && self.bunch.1 >= STEADY.1).then_some(time - interval),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The world's tick, the machine's lag and the hold, after an input from a room at tick 60.
    fn after(
        bytes: &[u8],
        version: u32,
        checksum_interval: u32,
    ) -> (Tick, u64, Option<Option<u64>>) {
        let (mut reports, input) = (Reports::default(), Input::read(bytes).unwrap());
        let (dialect, limits) =
            (Dialect::of(version), Limits { checksum_interval, ..Limits::DEFAULT });
        reports.take((Lane::Reliable, &input), 1, dialect, &limits, |_, _| {}).unwrap();
        let held = reports.stamp((input.ack, 60), dialect, &limits, 33 * MS);
        (reports.lag.stepped(), reports.lag.machine(), held)
    }

    #[test]
    fn an_old_clients_tick_is_read_from_its_checksums() {
        let checksum_of_20 = [0x81, 50, 30, 0, 0, 0, 0, 0, 0, 0, 0];
        assert_eq!(after(&checksum_of_20, 1, 1), (20, 30, Some(Some(0))));
        assert_eq!(after(&checksum_of_20, 1, 10), (29, 21, Some(Some(0))));
    }

    #[test]
    fn a_busy_client_is_behind_by_what_it_has_not_read_too() {
        assert_eq!(after(&[8, 30, 0, 0x80, 50], 2, 1), (20, 30, Some(Some(0))));
        assert_eq!(after(&[8, 30, 99, 0x80, 50], 2, 1), (20, 33, Some(Some(99_000))));
    }
}
