//! Logs and counts a room's events, and keeps them for the application.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use lockstep_room::Event;
use metrics::counter;
use tokio::sync::{Mutex, mpsc};
use tracing::{debug, info, warn};

const QUEUE: usize = 1024;
/// Places that are kept for the two events that sum up a match.
const RESERVED: usize = 2;

pub(super) fn channel() -> (EventSink, Events) {
    let (sender, receiver) = mpsc::channel(QUEUE + RESERVED);
    let missed = Arc::<AtomicU64>::default();
    (
        EventSink { sender, missed: missed.clone() },
        Events { receiver: Mutex::new(receiver), missed },
    )
}

#[derive(Debug)]
pub(super) struct EventSink {
    sender: mpsc::Sender<Event>,
    missed: Arc<AtomicU64>,
}

impl EventSink {
    pub(super) fn push(&self, event: Event) {
        report(&event);
        let reserved = match event {
            Event::Ended { .. } | Event::Outcome(_) => 0,
            _ => RESERVED,
        };
        if self.sender.capacity() <= reserved || self.sender.try_send(event).is_err() {
            self.missed.fetch_add(1, Ordering::Relaxed);
        }
    }
}

#[derive(Debug)]
pub(super) struct Events {
    receiver: Mutex<mpsc::Receiver<Event>>,
    missed: Arc<AtomicU64>,
}

impl Events {
    pub(super) async fn next(&self) -> Option<Event> {
        self.receiver.lock().await.recv().await
    }

    #[cfg(feature = "fleet")]
    pub(super) fn waiting(&self) -> Option<Event> {
        self.receiver.try_lock().ok()?.try_recv().ok()
    }

    pub(super) fn missed(&self) -> u64 {
        self.missed.load(Ordering::Relaxed)
    }
}

/// What a peer can cause many times a second is logged only for debugging.
fn report(event: &Event) {
    match event {
        Event::Desync { .. } | Event::SpectatorDesync { .. } | Event::Undecided { .. } => {
            counter!("lockstep_desyncs_total").increment(1);
            warn!("{event}");
        }
        Event::Disconnected { .. } => {
            counter!("lockstep_disconnects_total").increment(1);
            info!("{event}");
        }
        Event::StandsAlone { .. }
        | Event::Overloaded
        | Event::Stalled { .. }
        | Event::WorldFailed(_)
        | Event::SnapshotTooLarge { .. }
        | Event::WorldTooLarge { .. } => warn!("{event}"),
        Event::Joined { .. }
        | Event::Reconnected { .. }
        | Event::Repaired { .. }
        | Event::Left { .. }
        | Event::Started
        | Event::Ended { .. }
        | Event::Outcome(_) => info!("{event}"),
        _ => debug!("{event}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use lockstep_room::Reason;

    #[tokio::test]
    async fn a_full_queue_still_takes_the_end() {
        let (sink, events) = channel();
        (0..QUEUE + 5).for_each(|_| sink.push(Event::Overloaded));
        let last =
            [Event::Ended { tick: 1, reason: Reason::Ended }, Event::Outcome(Box::default())];
        last.iter().for_each(|event| sink.push(event.clone()));
        drop(sink);
        let mut kept = Vec::new();
        while let Some(event) = events.next().await {
            kept.push(event);
        }
        assert_eq!((&kept[QUEUE..], events.missed()), (&last[..], 5));
    }
}
