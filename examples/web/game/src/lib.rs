//! What the web demo's server and page share: the world, and what the server tells the page beside it.

mod contest;
mod notice;

pub use contest::{BUILD_ID, Contest, Pilot, Side};
pub use notice::Notice;
