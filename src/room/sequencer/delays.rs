//! One input delay for everyone, or one for each player.

use alloc::collections::BTreeSet;
use alloc::vec;
use alloc::vec::Vec;

use crate::format::control::NORMAL_SPEED;
use crate::format::frame::DelayEntry;
use crate::ids::{Seat, Tick};
use crate::parts::AdaptiveN;
use crate::room::config::RoomConfig;

#[derive(Debug)]
pub(super) struct Delays {
    per_player: bool,
    each: Vec<AdaptiveN>,
    /// Those whose clients go by their own round trips, which therefore count for no delay.
    exempt: BTreeSet<Seat>,
    normal_check_interval: u32,
    check_interval: u32,
    until_check: u32,
}

impl Delays {
    /// `carried` has the delays that were in force in a checkpoint, by seat.
    pub(super) fn new(config: &RoomConfig, carried: &[u32]) -> Self {
        let starting_at = |start: Option<&u32>| {
            AdaptiveN::new(
                config.delay_policy,
                config.setup.tick_rate,
                config.min_delay..=config.max_delay,
                start.copied().unwrap_or(config.start_delay),
            )
        };
        let seats = 0..usize::from(config.setup.seats);
        Self {
            per_player: config.per_player_delay,
            exempt: BTreeSet::new(),
            each: match config.per_player_delay {
                true => seats.map(|seat| starting_at(carried.get(seat))).collect(),
                false => vec![starting_at(carried.iter().max())],
            },
            normal_check_interval: config.delay_check_interval,
            check_interval: config.delay_check_interval,
            until_check: config.delay_check_interval,
        }
    }

    pub(super) fn current(&self, seat: Seat) -> u32 {
        self.each[self.locate(seat).0].current()
    }

    #[inline]
    pub(super) fn sample(&mut self, seat: Seat, rtt_micros: u64) {
        if !self.is_exempt(seat) {
            let (index, seat) = self.locate(seat);
            self.each[index].sample_micros(seat, rtt_micros);
        }
    }

    /// Until the seat is [forgotten](Self::forget).
    pub(super) fn exempt(&mut self, seat: Seat) {
        self.forget(seat);
        self.exempt.insert(seat);
    }

    #[inline]
    pub(super) fn is_exempt(&self, seat: Seat) -> bool {
        !self.exempt.is_empty() && self.exempt.contains(&seat)
    }

    pub(super) fn forget(&mut self, seat: Seat) {
        self.exempt.remove(&seat);
        let (index, seat) = self.locate(seat);
        self.each[index].forget(seat);
    }

    #[inline]
    pub(super) fn prefetch(&self) {
        self.each.iter().for_each(AdaptiveN::prefetch);
    }

    /// The delay that a seat has, or is about to have.
    pub(super) fn upcoming(&self, seat: Seat) -> u32 {
        self.each[self.locate(seat).0].upcoming()
    }

    /// Goes, at `tick`, to the delays that these round trips need at the new speed. Checks keep their
    /// spacing in real time.
    pub(super) fn set_speed(
        &mut self,
        percent: u32,
        rtts: impl Iterator<Item = (Seat, u64)>,
        tick: Tick,
    ) {
        let mut slowest = vec![None; self.each.len()];
        for (seat, rtt) in rtts.filter(|it| !self.is_exempt(it.0)) {
            let index = self.locate(seat).0;
            slowest[index] = slowest[index].max(Some(rtt));
        }
        for (n, rtt) in self.each.iter_mut().zip(slowest) {
            n.set_speed(percent);
            rtt.into_iter().for_each(|rtt| n.jump(rtt, tick));
        }
        self.check_interval = (self.normal_check_interval * percent / NORMAL_SPEED).max(1);
        self.until_check = self.until_check.min(self.check_interval);
    }

    /// Moves to `tick`, and gives `changed` each delay that takes effect or is announced there.
    #[inline]
    pub(super) fn advance(&mut self, tick: Tick, mut changed: impl FnMut(DelayEntry)) {
        self.until_check -= 1;
        let check = self.until_check == 0;
        if check {
            self.until_check = self.check_interval;
        }
        for (index, n) in self.each.iter_mut().enumerate() {
            let seat = self.per_player.then_some(Seat(index as u16));
            let mut entry = |delay, notice| changed(DelayEntry { seat, delay, notice });
            if let Some(delay) = n.advance(tick) {
                entry(delay, 0);
            }
            if check && let Some(change) = n.reconsider(tick) {
                entry(change.delay, (change.at - tick) as u32);
            }
        }
    }

    /// Which chooser a seat belongs to, and its seat there.
    #[inline]
    fn locate(&self, seat: Seat) -> (usize, Seat) {
        match self.per_player {
            true => (seat.index(), Seat(0)),
            false => (0, seat),
        }
    }
}
