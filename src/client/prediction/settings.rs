//! What a game can choose about its prediction.

use core::time::Duration;

/// The settings for [`Client::predict`](crate::Client::predict).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Prediction {
    pub(super) limit: Duration,
    pub(super) input_delay: u32,
    pub(super) refresh: Option<Duration>,
}

impl Default for Prediction {
    fn default() -> Self {
        Self { limit: Duration::from_millis(500), input_delay: 0, refresh: None }
    }
}

impl Prediction {
    /// How far the predicted world may run ahead of the confirmed one, which bounds every rollback. The
    /// round trip takes part of it, and the rest rides out late frames. Over 4 s counts as 4 s. Default
    /// 500 ms.
    pub fn limit(self, limit: Duration) -> Self {
        Self { limit, ..self }
    }

    /// Shows one's own commands so many ticks later, and makes rollbacks as many ticks shorter. More than
    /// the [`limit`](Self::limit) counts as that. Default 0.
    pub fn input_delay(self, ticks: u32) -> Self {
        Self { input_delay: ticks, ..self }
    }

    /// Rolls back this often even if every guess was right. A world that leaves part of its state alone in
    /// [predicted frames](crate::Frame::is_predicted) needs it, to be given that part. Default: never.
    pub fn refresh(self, interval: Duration) -> Self {
        Self { refresh: Some(interval), ..self }
    }
}
