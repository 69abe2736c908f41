//! Runs worlds on tokio's blocking threads, several at one wake, since waking a thread costs more than a small step.

use std::collections::VecDeque;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::task::{spawn_blocking, yield_now};
use tokio::time::timeout;

/// How long a job waits behind others. Then it wakes another thread.
const PATIENCE: Duration = Duration::from_millis(1);

#[derive(Default)]
pub(super) struct Crew(Mutex<Queue>);

#[derive(Default)]
struct Queue {
    jobs: VecDeque<Box<dyn FnOnce() + Send>>,
    started: u64,
}

impl Crew {
    /// `None` if the runtime is shutting down.
    pub(super) async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        let (sender, mut result) = oneshot::channel();
        let (ahead, number) = {
            let mut queue = self.0.lock();
            let ahead = queue.jobs.len() as u64;
            queue.jobs.push_back(Box::new(|| _ = sender.send(job())));
            (ahead, queue.started + ahead)
        };
        if ahead == 0 {
            // The other rooms that are due get in line first.
            yield_now().await;
            self.wake_thread();
        }
        let mut patience = PATIENCE;
        loop {
            match timeout(patience, &mut result).await {
                Ok(result) => return result.ok(),
                Err(_) if self.0.lock().started > number => return result.await.ok(),
                Err(_) => self.wake_thread(),
            }
            patience *= 2;
        }
    }

    fn wake_thread(self: &Arc<Self>) {
        let crew = self.clone();
        spawn_blocking(move || std::iter::from_fn(|| crew.next_job()).for_each(|job| job()));
    }

    fn next_job(&self) -> Option<Box<dyn FnOnce() + Send>> {
        let mut queue = self.0.lock();
        let job = queue.jobs.pop_front()?;
        queue.started += 1;
        Some(job)
    }
}

impl std::fmt::Debug for Crew {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Crew").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[tokio::test]
    async fn jobs_that_come_together_never_wait_for_each_other() {
        let (crew, barrier) = (Arc::<Crew>::default(), Arc::new(Barrier::new(5)));
        let jobs =
            (0..5).map(|_| barrier.clone()).map(|it| crew.run(move || it.wait().is_leader()));
        let results = futures_util::future::join_all(jobs).await;
        assert_eq!(results.iter().filter(|it| it.unwrap()).count(), 1);
    }
}
