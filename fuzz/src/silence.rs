//! How long an end has surely heard nothing on a connection.

use std::time::Duration;

/// `None` just after a message, which takes the time of the end's next poll.
#[derive(Default)]
pub struct Silence(Option<Duration>);

impl Silence {
    pub fn note_message(&mut self) {
        self.0 = None;
    }

    /// Only time in which the end was awake counts.
    pub fn pass(&mut self, time: Duration) {
        self.0 = Some(self.0.map_or(Duration::ZERO, |quiet| quiet + time));
    }

    pub fn is_over(&self, limit: Duration) -> bool {
        self.0 > Some(limit)
    }
}
