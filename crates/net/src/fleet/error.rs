//! Why a fleet could not do as it was asked.

/// A call to a [`Fleet`](super::Fleet) failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FleetError {
    /// The store's URL is unusable. The error leaves it out, since it may hold a password.
    #[error("the store's URL must look like redis://host:6379, or rediss:// for TLS")]
    BadUrl,
    /// The store did not answer, or refused. Try again.
    #[error("the store can't be used: {0}")]
    Store(String),
    /// The fleet of this name has another secret.
    #[error("the fleet in this store has another secret")]
    WrongSecret,
    /// The fleet has no such match, or no longer keeps it.
    #[error("there is no such match")]
    NoSuchMatch,
    /// No node can take another match.
    #[error("every node is full or draining")]
    Full,
    /// The match is between nodes, or its node does not answer. Try again.
    #[error("the match is moving to another node")]
    Moving,
    /// The match is still being played.
    #[error("the match has not finished")]
    NotFinished,
    /// The match recorded nothing, or the store has lost part of it.
    #[error("there is no replay of that match")]
    NoReplay,
    /// Something would not encode, or what the store holds would not decrypt or decode.
    #[error("unusable data: {0}")]
    Data(String),
    /// The node left with matches that it could not store. They resume from their last checkpoints.
    #[error("{0} matches could not be handed over")]
    Stranded(usize),
}

impl FleetError {
    pub(super) fn data(cause: impl ToString) -> Self {
        Self::Data(cause.to_string())
    }
}

impl From<redis::RedisError> for FleetError {
    fn from(error: redis::RedisError) -> Self {
        Self::Store(error.to_string())
    }
}
