//! One connection to the store, which is replaced after any failure.
//!
//! The `redis` crate's own manager keeps a connection whose answers time out, as those behind a dead link do.

use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, RedisResult};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::FleetError;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
/// Those who were queued behind a failed attempt share its result.
const RETRY_AFTER: Duration = Duration::from_millis(100);

pub(super) struct Line {
    client: Client,
    config: AsyncConnectionConfig,
    state: Mutex<State>,
}

enum State {
    Closed,
    /// With the time at which it was opened, which tells it from the next.
    Open(MultiplexedConnection, Instant),
    Failed(FleetError, Instant),
}

impl Line {
    pub(super) fn new(client: &Client, answer_timeout: Duration) -> Self {
        let config = AsyncConnectionConfig::new().set_connection_timeout(Some(CONNECT_TIMEOUT));
        let config = config.set_response_timeout(Some(answer_timeout));
        Self { client: client.clone(), config, state: Mutex::new(State::Closed) }
    }

    /// A connection shows that the store has closed it only when it is next used, which may be long after the
    /// store is back. So a query that finds it closed is tried once more, and must be safe to repeat.
    pub(super) async fn query<T, F: Future<Output = RedisResult<T>>>(
        &self,
        query: impl Fn(MultiplexedConnection) -> F,
    ) -> Result<T, FleetError> {
        let mut is_repeat = false;
        loop {
            let (connection, opened) = self.connection().await?;
            let error = match query(connection).await {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            let mut state = self.state.lock().await;
            if matches!(*state, State::Open(_, time) if time == opened) {
                *state = State::Closed;
            }
            if is_repeat || !error.is_connection_dropped() {
                return Err(error.into());
            }
            is_repeat = true;
        }
    }

    async fn connection(&self) -> Result<(MultiplexedConnection, Instant), FleetError> {
        let mut state = self.state.lock().await;
        loop {
            match &*state {
                State::Open(connection, opened) => return Ok((connection.clone(), *opened)),
                State::Failed(error, time) if time.elapsed() < RETRY_AFTER => {
                    return Err(error.clone());
                }
                _ => {}
            }
            *state = match self
                .client
                .get_multiplexed_async_connection_with_config(&self.config)
                .await
            {
                Ok(connection) => State::Open(connection, Instant::now()),
                Err(error) => State::Failed(error.into(), Instant::now()),
            };
        }
    }
}
