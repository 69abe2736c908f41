#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod address;
#[cfg(feature = "dial")]
mod dial;
#[cfg(all(feature = "fleet", not(target_arch = "wasm32")))]
pub mod fleet;
#[cfg(all(feature = "host", not(target_arch = "wasm32")))]
mod host;
#[cfg(all(any(feature = "dial", feature = "host"), not(target_arch = "wasm32")))]
mod link;
#[cfg(all(feature = "host", not(target_arch = "wasm32")))]
mod server;

pub use address::Address;
#[cfg(feature = "dial")]
pub use dial::{DialError, Dialer, Route};
#[cfg(all(feature = "host", not(target_arch = "wasm32")))]
pub use {
    host::{CallError, Finish, Host, HostConfig, OpenError, RoomHandle},
    server::{Identity, Listener, Server, ServerConfig, ServerError, address_router},
};
