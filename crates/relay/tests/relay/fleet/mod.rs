//! Fleets of real processes on a real Valkey. Run these with `-- --ignored`, and `valkey-server` on `PATH`.

mod faults;
mod own_world;
mod routes;
mod stage;
