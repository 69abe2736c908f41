//! The fuzz targets. Each reads its input as a script, so none needs a corpus to start from.

mod client;
mod container;
mod edit;
mod fields;
mod forgery;
mod mutator;
mod playback;
mod recipients;
mod request;
mod room;
mod saved;
mod script;
mod services;
mod silence;
mod staged;
mod toy;
mod wire;

pub use client::client;
pub use mutator::{mutate_client, mutate_match, mutate_replay, mutate_room, mutate_saved};
pub use playback::replay;
pub use room::room;
pub use saved::saved;
pub use staged::{both, checkpoint};
