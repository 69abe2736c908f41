//! What both ends of a connection do to move bytes, whatever the bytes mean.

pub(crate) mod chunks;
pub(crate) mod datagrams;
pub(crate) mod outbox;
