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

#[derive(Debug, Default)]
pub(super) struct Reports {
    /// Checksums of earlier ticks are repeats.
    next_checked: Tick,
    /// The client says how far it has stepped. Otherwise only its checksums tell.
    tells_progress: bool,
    /// The tick of its world. If only checksums tell, it is as far as it can be without owing another.
    reach: Tick,
    /// The newest frame that it had when it reported.
    in_hand: Tick,
    /// Set if newer frames were acknowledged since the last poll: for how many milliseconds the machine
    /// held that back if it tells its progress, and otherwise how many frames they were.
    fresh_ack: Option<u32>,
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
    pub(super) fn restart(
        &mut self,
        tick: Tick,
        first_checked: Tick,
        snapshot_time: Nanos,
        dialect: Dialect,
    ) {
        (self.next_checked, self.tells_progress) = (first_checked, dialect.has(Feature::Progress));
        self.reach = if self.tells_progress { tick } else { Tick::MAX };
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
        lane: Lane,
        input: &Input<'_>,
        new_frames: u64,
        limits: &Limits,
        mut report: impl FnMut(Tick, u64),
    ) -> Result<(), Fault> {
        let (mut tick, mut checksums) = (input.first_checked, input.checksums);
        while let Some(&checksum) = checksums.split_off_first() {
            if tick >= self.next_checked {
                self.next_checked = tick + 1;
                self.reach = match self.tells_progress {
                    true => self.reach.max(tick),
                    false => limits.next_checked(tick) - 1,
                };
                report(tick, u64::from_le_bytes(checksum));
            }
            if checksums.is_empty() {
                break;
            }
            tick = limits.next_checked(tick);
            if tick > input.ack {
                return Err(Fault::OutOfSequence);
            }
        }
        let mut held = if self.tells_progress { 0 } else { new_frames };
        if let Some(progress) = input.progress {
            (self.reach, held) = (self.reach.max(progress.stepped), progress.held_ms);
        }
        // A bare datagram may have overtaken reports that are stuck on a narrow line.
        if !input.checksums.is_empty() || lane == Lane::Reliable || input.progress.is_some() {
            self.in_hand = self.in_hand.max(input.ack);
        }
        if new_frames > 0 {
            self.fresh_ack = Some(u32::try_from(held).unwrap_or(u32::MAX));
        }
        Ok(())
    }

    /// Works out the lag of a client that has the frames up to `acked`, and could have those up to
    /// `newest`. If a newer frame was acknowledged, it returns for how many microseconds the machine
    /// held that back, which may not be known.
    #[inline]
    pub(super) fn stamp(
        &mut self,
        acked: Tick,
        newest: Tick,
        interval: Nanos,
    ) -> Option<Option<u64>> {
        // A busy machine does not read, so frames that it has not acknowledged may be waiting for it.
        let (unread, held) = match (self.fresh_ack.take(), self.tells_progress) {
            (None, _) => (0, None),
            (Some(0), _) => (0, Some(Some(0))),
            (Some(millis), true) => {
                ((Nanos::from(millis) * MS / interval) as u64, Some(Some(u64::from(millis) * 1000)))
            }
            (Some(frames), false) => (
                u64::from(frames) - 1,
                Some(self.held_for(frames, interval).map(|time| time as u64 / 1000)),
            ),
        };
        self.lag.report(self.reach.min(acked), newest.min(self.in_hand + unread));
        held
    }

    /// How long a protocol 1 client held back an acknowledgement of so many frames, if that can be told.
    fn held_for(&mut self, frames: u32, interval: Nanos) -> Option<Nanos> {
        // However slow a machine is, no frames have piled up behind a step before its first.
        let is_first = self.bunch.0 == 0;
        self.bunch = match self.bunch {
            (usual @ 1.., times) if frames.abs_diff(usual) <= 1 => (usual, times.saturating_add(1)),
            _ => (frames, 0),
        };
        match interval.saturating_mul(frames.into()) {
            _ if is_first => None,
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
        reports.restart(0, 0, 0, dialect);
        reports.take(Lane::Reliable, &input, 1, &limits, |_, _| {}).unwrap();
        let held = reports.stamp(input.ack, 60, 33 * MS);
        (reports.lag.stepped(), reports.lag.machine(), held)
    }

    #[test]
    fn an_old_clients_tick_is_read_from_its_checksums() {
        let checksum_of_20 = [0x81, 50, 30, 0, 0, 0, 0, 0, 0, 0, 0];
        assert_eq!(after(&checksum_of_20, 1, 1), (20, 30, Some(None)));
        assert_eq!(after(&checksum_of_20, 1, 10), (29, 21, Some(None)));
    }

    #[test]
    fn a_busy_client_is_behind_by_what_it_has_not_read_too() {
        assert_eq!(after(&[8, 30, 0, 0x80, 50], 2, 1), (20, 30, Some(Some(0))));
        assert_eq!(after(&[8, 30, 99, 0x80, 50], 2, 1), (20, 33, Some(Some(99_000))));
    }
}
