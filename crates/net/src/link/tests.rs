use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::Waker;

use tokio::time::Instant;

use super::*;

/// A peer that never closes.
#[derive(Default)]
struct Peer {
    to_send: usize,
    /// How many more messages it will take.
    takes: Arc<AtomicUsize>,
}

impl Socket for Peer {
    fn poll_read(&mut self, _: &mut Context<'_>) -> Poll<Arrival> {
        let Some(left) = self.to_send.checked_sub(1) else {
            return Poll::Pending;
        };
        self.to_send = left;
        Poll::Ready(Arrival::Message(Lane::Reliable, Bytes::new()))
    }
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Broken>> {
        if self.takes.load(Ordering::Relaxed) > 0 { Poll::Ready(Ok(())) } else { Poll::Pending }
    }
    fn start_send(&mut self, _: Lane, _: Bytes) -> Result<(), Broken> {
        self.takes.fetch_sub(1, Ordering::Relaxed);
        Ok(())
    }
    fn poll_flush(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Broken>> {
        Poll::Ready(Ok(()))
    }
    fn poll_close(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Broken>> {
        Poll::Ready(Ok(()))
    }
}

fn link(peer: Peer, rate: usize) -> Link {
    Link::new(peer, Limits { message_in: 100, bytes_in_per_second: rate, queued_out: 1000 })
}

/// Reads this many messages, and returns how many came at each wake.
async fn read(link: &mut Link, count: usize) -> Vec<usize> {
    let mut wakes = Vec::new();
    let reading = poll_fn(|cx| {
        let mut taken = 0;
        _ = link.poll_read(cx, 0, |_, _| taken += 1);
        wakes.push(taken);
        if wakes.iter().sum::<usize>() < count { Poll::Pending } else { Poll::Ready(()) }
    });
    timeout(Duration::from_secs(60), reading).await.expect("it was not woken");
    wakes
}

#[test]
fn a_link_overflows_only_while_nothing_is_written() {
    let takes = Arc::<AtomicUsize>::default();
    let mut link = link(Peer { to_send: 0, takes: takes.clone() }, usize::MAX);
    let mut send = || {
        link.queue(Lane::Reliable, vec![0; 400].into());
        link.write(&mut Context::from_waker(Waker::noop())).is_ok()
    };
    assert!(send() && send());
    takes.store(1, Ordering::Relaxed);
    assert!(send() && !send());
}

#[tokio::test(start_paused = true)]
async fn a_backlog_is_read_in_turns() {
    let mut link = link(Peer { to_send: 600, ..Peer::default() }, usize::MAX);
    let start = Instant::now();
    assert_eq!(read(&mut link, 600).await, [256, 256, 88]);
    assert_eq!(start.elapsed(), Duration::ZERO);
}

#[tokio::test(start_paused = true)]
async fn a_flood_is_slowed_to_the_rate() {
    let mut link = link(Peer { to_send: usize::MAX, ..Peer::default() }, 100 * READ_FLOOR);
    let start = Instant::now();
    read(&mut link, 301).await;
    assert_eq!(start.elapsed().as_secs(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_peer_that_neither_reads_nor_closes_is_given_up() {
    let (mut link, start) = (link(Peer::default(), usize::MAX), Instant::now());
    link.queue(Lane::Reliable, Bytes::new());
    link.close().await;
    assert_eq!(start.elapsed(), LINGER);
}
