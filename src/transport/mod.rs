//! What both ends of a connection do to move bytes, whatever the bytes mean.

pub(crate) mod datagrams;
pub(crate) mod incoming;
pub(crate) mod outbox;
pub(crate) mod outgoing;
mod pieces;
#[cfg(test)]
mod tests;
