//! The application's hold on a hosted room.

use std::sync::Arc;
use std::{fmt, io};

use lockstep_room::{Event, Room, Simulation};
use tokio::sync::{mpsc, oneshot, watch};

use super::engine::{Call, Reply};
use super::events::Events;

/// Calls into a room that a [`Host`](crate::Host) runs, and reads its events.
///
/// The match plays on if every handle is dropped. A room that has finished is kept while one is left, so that
/// its world and stats can be read.
pub struct RoomHandle<S: Simulation> {
    match_id: u64,
    calls: mpsc::Sender<Call<S>>,
    events: Arc<Events>,
    finish: watch::Receiver<Option<Finish>>,
}

/// What went wrong in a room that has finished, if anything did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Finish {
    /// The message of the panic that ended it.
    pub panic: Option<String>,
    /// Why its replay is cut short. What was written before that still plays.
    pub replay_error: Option<Arc<io::Error>>,
}

/// The room is gone: it panicked, in this call or before, or its runtime has shut down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the room has panicked, or its runtime has shut down")]
#[non_exhaustive]
pub struct CallError;

impl<S: Simulation> RoomHandle<S> {
    pub(super) fn new(
        match_id: u64,
        calls: mpsc::Sender<Call<S>>,
        events: Events,
        finish: watch::Receiver<Option<Finish>>,
    ) -> Self {
        Self { match_id, calls, events: Arc::new(events), finish }
    }

    /// The id that clients ask for.
    #[must_use]
    pub fn match_id(&self) -> u64 {
        self.match_id
    }

    /// Runs `call` on the room, between two ticks. Leave the room's `poll` and `handle` to the host.
    ///
    /// # Errors
    /// When the room is gone. A panic in `call` ends the room, as one in its world does.
    pub async fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut Room<S>) -> T + Send + 'static,
    ) -> Result<T, CallError> {
        let (sender, reply) = oneshot::channel();
        let call = Box::new(move |room: &mut Room<S>| {
            let value = call(room);
            Box::new(move || _ = sender.send(value)) as Reply
        });
        self.calls.send(call).await.map_err(|_| CallError)?;
        reply.await.map_err(|_| CallError)
    }

    /// The next event, or `None` once the room has [finished](Self::finished). Clones of a handle share one
    /// queue, so each event goes to one of them. It is safe to cancel.
    pub async fn next_event(&self) -> Option<Event> {
        self.events.next().await
    }

    #[cfg(feature = "fleet")]
    pub(crate) fn waiting_event(&self) -> Option<Event> {
        self.events.waiting()
    }

    /// How many events were dropped because 1,024 were unread. [`Event::Ended`] and [`Event::Outcome`] never
    /// are.
    #[must_use]
    pub fn missed_events(&self) -> u64 {
        self.events.missed()
    }

    /// Waits until the match is over or handed over, and its replay is written.
    pub async fn finished(&self) -> Finish {
        let mut finish = self.finish.clone();
        finish.wait_for(Option::is_some).await.ok().and_then(|it| it.clone()).unwrap_or_default()
    }
}

impl<S: Simulation> Clone for RoomHandle<S> {
    fn clone(&self) -> Self {
        let Self { match_id, calls, events, finish } = self;
        Self {
            match_id: *match_id,
            calls: calls.clone(),
            events: events.clone(),
            finish: finish.clone(),
        }
    }
}

impl<S: Simulation> fmt::Debug for RoomHandle<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RoomHandle").field("match_id", &self.match_id).finish_non_exhaustive()
    }
}
