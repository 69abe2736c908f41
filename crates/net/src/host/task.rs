//! The task of one room: it waits for messages, calls and deadlines, and chooses the thread for each turn.

use std::pin::pin;
use std::sync::Arc;

use lockstep_room::Simulation;
use metrics::{gauge, histogram};
use tokio::sync::{mpsc, watch};
use tokio::task::{spawn_blocking, unconstrained};
use tokio::time::{Instant, sleep_until};
use tokio_util::task::task_tracker::TaskTrackerToken;
use tracing::Span;

use super::Finish;
use super::crew::Crew;
use super::doors::Doors;
use super::engine::{Call, Engine, Next, Remains};
use super::guests::Guest;

pub(super) struct Task<S: Simulation> {
    pub(super) match_id: u64,
    pub(super) doors: Arc<Doors>,
    pub(super) crew: Arc<Crew>,
    pub(super) newcomers: mpsc::Receiver<Guest>,
    pub(super) calls: mpsc::Receiver<Call<S>>,
    pub(super) finish: watch::Sender<Option<Finish>>,
    /// Keeps the host from being idle.
    pub(super) busy: TaskTrackerToken,
}

impl<S: Simulation<Command: Send> + Send + 'static> Task<S> {
    /// It ends early only when the runtime shuts down.
    pub(super) async fn run(mut self, engine: Box<Engine<S>>) -> Option<()> {
        gauge!("lockstep_rooms").increment(1);
        let Remains { room, reply, recorder, events, farewell } =
            self.play(engine).await?.into_remains();
        gauge!("lockstep_rooms").decrement(1);
        // Before the reply, so that whoever has handed the match over can open it again.
        self.doors.close(self.match_id, farewell);
        drop(self.newcomers);
        reply.into_iter().for_each(|reply| reply());

        let replay_error = match recorder {
            Some(recorder) => recorder.finish().await.err().map(Arc::new),
            None => None,
        };
        self.finish
            .send_replace(Some(Finish { panic: room.as_ref().err().cloned(), replay_error }));
        drop((events, self.busy));

        let mut room = Box::new(room.ok()?);
        while let Some(call) = self.calls.recv().await {
            room = spawn_blocking(move || {
                call(&mut room)();
                room
            })
            .await
            .ok()?;
        }
        Some(())
    }

    async fn play(&mut self, mut engine: Box<Engine<S>>) -> Option<Box<Engine<S>>> {
        let lateness = histogram!("lockstep_tick_lateness_seconds");
        let mut timer = pin!(sleep_until(Instant::now()));
        let bells = engine.guests().bells();
        loop {
            // All that has arrived is taken in before a tick is sealed, so tokio must not cut a turn short.
            let mut next = unconstrained(async { engine.turn(false) }).await;
            if next == Next::Block {
                // A world may take any time, and a worker that it held would hold up other rooms.
                let span = Span::current();
                let turn = move || (span.in_scope(|| engine.turn(true)), engine);
                (next, engine) = self.crew.run(turn).await?;
            }
            let Next::Wait(deadline) = next else {
                return Some(engine);
            };
            if deadline != timer.deadline() {
                if let Some(late) = Instant::now().checked_duration_since(timer.deadline()) {
                    lateness.record(late);
                }
                timer.as_mut().reset(deadline);
            }
            if unconstrained(async { engine.flush() }).await {
                continue;
            }
            tokio::select! {
                // The bells are never ready at once, so all the others are asked.
                biased;
                () = bells.wait() => {}
                Some(call) = self.calls.recv() => engine.set_call(call),
                Some(guest) = self.newcomers.recv() => engine.guests().admit(guest),
                () = &mut timer => {}
            }
        }
    }
}
