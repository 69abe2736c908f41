//! The pieces that a [`Room`](crate::Room) runs, for those who build a server of their own.
//!
//! Each owns its state, takes ticks and times as arguments, and returns a decision.

mod adaptive_n;
mod ballots;
mod hash_agg;
mod history;
mod input_buf;
mod limbo;
mod line;
mod resync;
mod ring;

pub use adaptive_n::{AdaptiveN, DelayChange, DelayPolicy};
pub(crate) use hash_agg::Support;
pub use hash_agg::{Finding, HashAgg, HashState};
pub use history::FrameHistory;
pub use input_buf::{Arrival, InputBuf, InputLimits};
pub use limbo::Limbo;
pub use resync::Resync;
