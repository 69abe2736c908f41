//! Tells a room's task which of its connections have woken it, so that it polls only those.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Wake, Waker};

use parking_lot::Mutex;

#[derive(Clone, Debug, Default)]
pub(super) struct Bells(Arc<Mutex<Board>>);

#[derive(Debug, Default)]
struct Board {
    rung: Vec<usize>,
    listener: Option<Waker>,
}

struct Bell {
    number: usize,
    bells: Bells,
}

impl Bells {
    pub(super) fn bell(&self, number: usize) -> Waker {
        Arc::new(Bell { number, bells: self.clone() }).into()
    }

    /// Swaps the numbers that have rung for an empty list.
    pub(super) fn take(&self, empty: &mut Vec<usize>) {
        let mut board = self.0.lock();
        board.listener = None;
        std::mem::swap(&mut board.rung, empty);
    }

    /// Waits for any, and then lets the other tasks run first. So a busy room keeps none of them from the thread, and
    /// takes in one turn what several of quinn's have for it.
    pub(super) async fn wait(&self) {
        let mut has_yielded = false;
        let poll = |cx: &mut std::task::Context<'_>| {
            let mut board = self.0.lock();
            if board.rung.is_empty() {
                board.listener = Some(cx.waker().clone());
            } else if std::mem::replace(&mut has_yielded, true) {
                return Poll::Ready(());
            } else {
                cx.waker().wake_by_ref();
            }
            Poll::Pending
        };
        poll_fn(poll).await;
    }
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let listener = {
            let mut board = self.bells.0.lock();
            board.rung.push(self.number);
            board.listener.take()
        };
        listener.into_iter().for_each(Waker::wake);
    }
}
