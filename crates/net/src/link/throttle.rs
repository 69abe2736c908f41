//! Holds the reading of a connection to a rate.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::time::{Instant, Sleep, sleep_until};

/// A connection may use a second's allowance in this many bursts.
const BURSTS: usize = 10;

#[derive(Debug)]
pub(super) struct Throttle {
    burst: usize,
    spent: usize,
    burst_start: Instant,
    rest: Option<Pin<Box<Sleep>>>,
}

impl Throttle {
    pub(super) fn new(bytes_per_second: usize) -> Self {
        let burst = (bytes_per_second / BURSTS).max(1);
        Self { burst, spent: 0, burst_start: Instant::now(), rest: None }
    }

    pub(super) fn charge(&mut self, bytes: usize) {
        self.spent += bytes;
        if self.spent >= self.burst {
            let bursts = std::mem::take(&mut self.spent) as f64 / self.burst as f64;
            let end = self.burst_start + Duration::from_secs_f64(bursts / BURSTS as f64);
            let now = Instant::now();
            self.rest = (end > now).then(|| Box::pin(sleep_until(end)));
            self.burst_start = end.max(now);
        }
    }

    pub(super) fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if let Some(rest) = &mut self.rest {
            ready!(rest.as_mut().poll(cx));
            self.rest = None;
        }
        Poll::Ready(())
    }
}
