//! When to open a connection, and when to give up.

use super::config::ClientConfig;
use crate::ids::ConnId;
use crate::time::{Awake, MS, Nanos, SECOND, nanos};

const FIRST_WAIT: Nanos = 100 * MS;
/// Short, because the seat is held for only so long.
const LONGEST_WAIT: Nanos = SECOND;
/// An attempt that lasted this long was no sign of a loop.
const FORGIVEN_AFTER: Nanos = 5 * SECOND;

#[derive(Debug, PartialEq)]
pub(super) enum Dial {
    Connect(ConnId),
    TimedOut,
    GiveUp,
    Wait(Nanos),
}

#[derive(Debug, Default)]
pub(super) struct Dialer {
    attempts: u64,
    dialing: bool,
    last_attempt: Awake,
    wait: Nanos,
    /// When the client was first seen without a welcome.
    lost_at: Option<Awake>,
}

impl Dialer {
    /// The connection that is being opened.
    pub(super) fn dialing(&self) -> Option<ConnId> {
        self.dialing.then_some(self.attempts)
    }

    pub(super) fn note_answer(&mut self) {
        self.dialing = false;
    }

    pub(super) fn note_welcome(&mut self) {
        self.lost_at = None;
    }

    pub(super) fn skip_wait(&mut self) {
        self.wait = 0;
    }

    /// What a client with no connection does next. It gives up at `deadline`, if not before.
    pub(super) fn poll(&mut self, now: Awake, deadline: Awake, config: &ClientConfig) -> Dial {
        let give_up = deadline.min(*self.lost_at.get_or_insert(now) + config.give_up_after);
        let next = self.last_attempt
            + if self.dialing { nanos(config.connect_timeout) } else { self.wait };
        if now >= give_up {
            Dial::GiveUp
        } else if now < next {
            Dial::Wait(next.min(give_up) - now)
        } else if self.dialing {
            Dial::TimedOut
        } else {
            self.wait = match now >= self.last_attempt + FORGIVEN_AFTER {
                true => FIRST_WAIT,
                false => (self.wait * 2).clamp(FIRST_WAIT, LONGEST_WAIT),
            };
            self.last_attempt = now;
            self.attempts += 1;
            self.dialing = true;
            Dial::Connect(self.attempts)
        }
    }
}
