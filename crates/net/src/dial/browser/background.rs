//! Polls the client while the game does not.

use std::cell::{Ref, RefCell, RefMut};
use std::rc::{Rc, Weak};
use std::time::Duration;

use lockstep_room::{Client, ClientEvent, ClientStatus, Simulation};
use web_time::Instant;

use super::Wake;
use super::alarm::Alarm;
use super::backlog::Backlog;
use crate::dial::pump::Pump;
use crate::dial::{DialError, Route};

/// A game that has not polled for this long is taken to be hidden.
const PATIENCE: Duration = Duration::from_millis(100);

/// A [`Pump`] that the browser's callbacks can reach. They hold it weakly, so dropping this frees everything.
pub(in crate::dial) struct BackgroundPump<S: Simulation>(Rc<RefCell<State<S>>>);

struct State<S: Simulation> {
    pump: Pump<S>,
    backlog: Backlog,
    game_polled_at: Instant,
    wake: Wake,
    /// From the first poll until the client has finished.
    alarm: Option<Alarm>,
}

impl<S: Simulation + 'static> BackgroundPump<S> {
    pub(in crate::dial) fn new(client: Client<S>, route: Route) -> Self {
        Self(Rc::new_cyclic(|state: &Weak<RefCell<State<S>>>| {
            let state = state.clone();
            let wake = Rc::new(move || {
                // The game may be holding the client across an `await`.
                if let Some(state) = state.upgrade()
                    && let Ok(mut state) = state.try_borrow_mut()
                {
                    state.stand_in();
                }
            });
            RefCell::new(State {
                pump: Pump::new(client, route),
                backlog: Backlog::default(),
                game_polled_at: Instant::now(),
                wake,
                alarm: None,
            })
        }))
    }

    pub(in crate::dial) fn poll(&mut self) -> Option<ClientEvent> {
        let mut state = self.0.try_borrow_mut().ok()?;
        state.game_polled_at = Instant::now();
        state.backlog.pop().or_else(|| state.poll())
    }

    // These borrows hold: a callback runs only between the game's calls, and gives its own back before it ends.

    pub(in crate::dial) fn client(&self) -> Ref<'_, Client<S>> {
        Ref::map(self.0.borrow(), |state| state.pump.client())
    }

    pub(in crate::dial) fn client_mut(&mut self) -> RefMut<'_, Client<S>> {
        RefMut::map(self.0.borrow_mut(), |state| state.pump.client_mut())
    }

    pub(in crate::dial) fn last_error(&self) -> Option<DialError> {
        self.0.borrow().pump.last_error()
    }
}

impl<S: Simulation> State<S> {
    fn stand_in(&mut self) {
        if self.game_polled_at.elapsed() >= PATIENCE {
            while let Some(event) = self.poll() {
                self.backlog.push(event);
            }
        }
    }

    fn poll(&mut self) -> Option<ClientEvent> {
        let event = self.pump.poll();
        if let Some(link) = self.pump.link() {
            link.wake_with(&self.wake);
        }
        if event.is_none() && matches!(self.pump.client().status(), ClientStatus::Closed(_)) {
            self.alarm = None;
        } else {
            self.alarm.get_or_insert_with(|| Alarm::start(self.wake.clone()));
        }
        event
    }
}
