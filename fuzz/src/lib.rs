//! The fuzz targets. Each reads its input as a script, so none needs a corpus to start from.

mod client;
mod container;
mod edit;
mod forgery;
mod mutator;
mod playback;
mod room;
mod script;
mod silence;
mod staged;
mod toy;
mod wire;

pub use client::client;
pub use mutator::{mutate_client, mutate_match, mutate_replay, mutate_room};
pub use playback::replay;
pub use room::room;
pub use staged::{both, checkpoint};
