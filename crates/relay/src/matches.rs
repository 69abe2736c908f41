//! What the routes need of wherever the matches are kept.

use axum::Router;
use axum::body::Body;

use crate::refusal::Refusal;
use crate::relayed::{Relayed, Reply, Request};

pub trait Matches: Clone + Send + Sync + 'static {
    /// Returns the new match's id.
    fn create(&self, relayed: Relayed) -> impl Future<Output = Result<u64, Refusal>> + Send;

    /// Those that have not finished.
    fn list(&self) -> impl Future<Output = Result<Vec<u64>, Refusal>> + Send;

    fn address_router(&self) -> Router;

    fn ask(&self, match_id: u64, request: Request) -> impl Future<Output = Reply> + Send;

    fn replay(&self, match_id: u64) -> impl Future<Output = Result<Body, Refusal>> + Send;

    /// Whether it can take matches.
    fn is_ready(&self) -> bool;

    /// Takes no more, and returns when none is left here.
    async fn drain(&self) -> anyhow::Result<()>;
}
