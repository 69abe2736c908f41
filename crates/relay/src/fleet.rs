//! The matches of a relay that is in a fleet.

use std::time::Duration;

use axum::Router;
use axum::body::Body;
use lockstep_net::fleet::Fleet;

use crate::matches::Matches;
use crate::refusal::Refusal;
use crate::relayed::{Relayed, Reply, Request};

/// A node that has drained still answers for this long, for players who know no other to ask for the address.
const LAST_LOOKUPS: Duration = Duration::from_millis(1500);

impl Matches for Fleet<Relayed> {
    async fn create(&self, mut relayed: Relayed) -> Result<u64, Refusal> {
        relayed.survive_crashes();
        Ok(self.create(&relayed).await?)
    }

    async fn list(&self) -> Result<Vec<u64>, Refusal> {
        Ok(self.list().await?)
    }

    fn address_router(&self) -> Router {
        self.address_router()
    }

    async fn ask(&self, match_id: u64, request: Request) -> Reply {
        self.ask(match_id, request).await?
    }

    async fn replay(&self, match_id: u64) -> Result<Body, Refusal> {
        Ok(self.replay(match_id).await?.into())
    }

    fn is_ready(&self) -> bool {
        self.is_ready()
    }

    async fn drain(&self) -> anyhow::Result<()> {
        self.drain().await?;
        tokio::time::sleep(LAST_LOOKUPS).await;
        Ok(())
    }
}
