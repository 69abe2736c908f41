//! One open connection, the same at either end.

mod pipe;
pub(crate) mod quic;
pub(crate) mod websocket;

pub(crate) use pipe::{Arrival, Delivery, Inbox, Limits, Outlet, Pipe};
