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

    /// Waits for any. It yields even if one has rung, so that a busy room keeps no other from the thread.
    pub(super) async fn wait(&self) {
        let mut has_yielded = false;
        let poll = |cx: &mut std::task::Context<'_>| {
            let mut board = self.0.lock();
            match (board.rung.is_empty(), std::mem::replace(&mut has_yielded, true)) {
                (true, _) => board.listener = Some(cx.waker().clone()),
                (false, false) => cx.waker().wake_by_ref(),
                (false, true) => return Poll::Ready(()),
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
