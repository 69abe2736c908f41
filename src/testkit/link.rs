//! The qualities of a virtual link, and how long bytes take on it.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::str::FromStr;
use core::time::Duration;

use super::Rng;

/// What one chance of a [`Trace`] carries, and the unit in which the reliable lane loses bytes.
const PACKET: usize = 1500;

/// The path between one client and the room. The default is perfect, with no datagram lane.
///
/// ```
/// use lockstep_room::testkit::Link;
///
/// let mobile = Link::ms(100).loss(0.05).datagrams(1200);
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct Link {
    rtt: Duration,
    jitter: Duration,
    bandwidth: Option<u64>,
    loss: f64,
    datagram_loss: Option<f64>,
    duplication: f64,
    reordering: f64,
    pub(super) datagram_size: Option<usize>,
    /// Up, then down.
    traces: Option<[Trace; 2]>,
}

impl Link {
    /// A link with this round-trip time, of up to an hour.
    pub fn rtt(rtt: Duration) -> Self {
        Self { rtt: rtt.min(Duration::from_secs(3600)), ..Self::default() }
    }

    /// [`Self::rtt`] in milliseconds.
    pub fn ms(rtt: u64) -> Self {
        Self::rtt(Duration::from_millis(rtt))
    }

    /// Delays each message by up to this much more, each way.
    pub fn jitter(self, jitter: Duration) -> Self {
        Self { jitter, ..self }
    }

    /// Carries this many bytes a second, each way. The rest queues.
    pub fn bandwidth(self, bytes_per_second: u64) -> Self {
        let bandwidth = Some(bytes_per_second.max(1));
        Self { bandwidth, ..self }
    }

    /// Loses this share of packets. A datagram is gone. The reliable lane sends the packet again a
    /// round trip and a quarter later, and holds all that follows behind it.
    pub fn loss(self, loss: f64) -> Self {
        Self { loss, ..self }
    }

    /// Loses this share of datagrams, in place of [`Self::loss`]. With 1, a firewall drops them all.
    pub fn datagram_loss(self, loss: f64) -> Self {
        let datagram_loss = Some(loss);
        Self { datagram_loss, ..self }
    }

    /// Delivers this share of datagrams twice.
    pub fn duplication(self, duplication: f64) -> Self {
        Self { duplication, ..self }
    }

    /// Holds this share of datagrams back by up to a round trip and 100 ms, so others overtake.
    pub fn reordering(self, reordering: f64) -> Self {
        Self { reordering, ..self }
    }

    /// Gives new connections a datagram lane of this size.
    pub fn datagrams(self, size: usize) -> Self {
        let datagram_size = Some(size);
        Self { datagram_size, ..self }
    }

    /// Makes bytes wait for the chances of recorded traces, before they take the link's own delay.
    pub fn traces(self, up: Trace, down: Trace) -> Self {
        let traces = Some([up, down]);
        Self { traces, ..self }
    }

    pub(super) fn one_way(&self) -> Duration {
        self.rtt / 2
    }

    /// When a reliable message that left at `sent` arrives, order aside.
    pub(super) fn reliable_arrival(&self, sent: Duration, len: usize, rng: &mut Rng) -> Duration {
        let mut resends = 0;
        if self.loss > 0.0 {
            for _ in 0..len.div_ceil(PACKET) {
                // The cap lets a link that loses everything still end.
                let tries = (0..1000).take_while(|_| rng.chance(self.loss)).count();
                resends = resends.max(tries as u32);
            }
        }
        let resend = (self.rtt * 5 / 4).max(Duration::from_millis(5));
        sent + self.one_way() + rng.duration(self.jitter) + resend * resends
    }

    /// When each copy of a datagram that left at `sent` arrives.
    pub(super) fn datagram_arrivals(&self, sent: Duration, rng: &mut Rng) -> [Option<Duration>; 2] {
        let kept = !rng.chance(self.datagram_loss.unwrap_or(self.loss));
        let doubled = kept && rng.chance(self.duplication);
        [kept, doubled].map(|arrives| {
            let held = arrives && rng.chance(self.reordering);
            let hold = if held { self.rtt + Duration::from_millis(100) } else { Duration::ZERO };
            arrives.then(|| sent + self.one_way() + rng.duration(self.jitter) + rng.duration(hold))
        })
    }
}

/// The queue in front of one direction of a link. Both lanes share it.
#[derive(Debug, Default)]
pub(super) struct Bottleneck {
    free_at: Duration,
    /// The trace's chance that is in use, and how much of it is taken.
    chance: u64,
    taken: usize,
}

impl Bottleneck {
    /// When the last of these bytes leaves.
    pub(super) fn pass(
        &mut self,
        link: &Link,
        direction: usize,
        len: usize,
        mut now: Duration,
    ) -> Duration {
        if let Some(rate) = link.bandwidth {
            let time = Duration::from_nanos(len as u64 * 1_000_000_000 / rate);
            self.free_at = self.free_at.max(now) + time;
            now = self.free_at;
        }
        let Some(trace) = link.traces.as_ref().map(|traces| &traces[direction]) else {
            return now;
        };
        if trace.time(self.chance) < now {
            (self.chance, self.taken) = (trace.first_from(now), 0);
        }
        self.taken += len;
        while self.taken > PACKET {
            self.chance += 1;
            self.taken -= PACKET;
        }
        trace.time(self.chance)
    }
}

/// One direction of a recorded link, in Mahimahi's format: a line for each time, in milliseconds,
/// at which 1,500 bytes can cross. It repeats at its end.
///
/// ```
/// let trace: lockstep_room::testkit::Trace = "5\n5\n40\n".parse()?;
/// # Ok::<(), lockstep_room::testkit::TraceError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trace(Arc<[u32]>);

/// Text that is no [`Trace`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TraceError {
    /// This line, from 1, is not a whole number at least as large as the one before.
    #[error("line {0} is not a time in milliseconds at or after the one before")]
    Line(usize),
    /// There is no time after 0.
    #[error("the trace has no time after 0")]
    Empty,
}

impl FromStr for Trace {
    type Err = TraceError;

    fn from_str(text: &str) -> Result<Self, TraceError> {
        let mut times = Vec::new();
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        for (index, line) in lines.enumerate().filter(|(_, line)| !line.is_empty()) {
            let time = line.parse().ok().filter(|time| times.last() <= Some(time));
            times.push(time.ok_or(TraceError::Line(index + 1))?);
        }
        match times.last() {
            Some(1..) => Ok(Self(times.into())),
            _ => Err(TraceError::Empty),
        }
    }
}

impl Trace {
    fn period(&self) -> u64 {
        self.0.last().map_or(1, |&last| last.into())
    }

    fn time(&self, chance: u64) -> Duration {
        let len = self.0.len() as u64;
        let within = self.0[(chance % len) as usize];
        Duration::from_millis(chance / len * self.period() + u64::from(within))
    }

    fn first_from(&self, now: Duration) -> u64 {
        let ms = now.as_nanos().div_ceil(1_000_000) as u64;
        // A time on the seam belongs to the lap that ends there.
        let lap = ms.saturating_sub(1) / self.period();
        let within = self.0.partition_point(|&time| u64::from(time) < ms - lap * self.period());
        lap * self.0.len() as u64 + within as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_wait_their_turn_on_a_trace_that_repeats() {
        let trace: Trace = "10\n10\n50".parse().unwrap();
        let link = Link::default().traces(trace.clone(), trace);
        let mut queue = Bottleneck::default();
        let mut pass = |len, ms| queue.pass(&link, 0, len, Duration::from_millis(ms)).as_millis();
        assert_eq!(pass(1000, 0), 10);
        assert_eq!(pass(2000, 1), 10);
        assert_eq!(pass(1, 2), 50);
        assert_eq!(pass(1, 50), 50);
        assert_eq!(pass(1, 51), 60);
        assert_eq!(pass(1, 150), 150);
    }

    #[test]
    fn a_bad_trace_line_is_named() {
        assert_eq!("1\n\n9\n8".parse::<Trace>(), Err(TraceError::Line(4)));
        assert_eq!("0\n".parse::<Trace>(), Err(TraceError::Empty));
    }

    #[test]
    fn a_reliable_loss_costs_about_a_round_trip() {
        let (link, mut rng) = (Link::ms(100).loss(0.05), Rng::new(1));
        let arrivals = (0..10_000).map(|_| link.reliable_arrival(Duration::ZERO, 10, &mut rng));
        let resent_once = arrivals.filter(|&at| at == Duration::from_millis(175)).count();
        assert!((400..550).contains(&resent_once), "{resent_once}");
    }
}
