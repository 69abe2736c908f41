//! The plugin, as a game would use it.

mod drawn;
mod state;
mod traps;
