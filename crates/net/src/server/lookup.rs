//! The route that tells a dialler where its match is.

use axum::extract::Path;
use axum::extract::rejection::PathRejection;
use axum::routing::get;
use axum::{Json, Router};
use http::StatusCode;
use http::header::{ACCESS_CONTROL_ALLOW_ORIGIN, CACHE_CONTROL};
use serde_json::json;

use crate::Address;
use crate::address::NO_SUCH_MATCH;

/// The route `GET /matches/{id}/address`, for a server that knows by itself where its matches are. Pages of any
/// origin may ask.
///
/// `find` gives `None` if there is no such match, at which a dialler gives up. At an error it tries again. The
/// error's words are not shown, since anyone may ask.
pub fn address_router<F, E>(find: impl Fn(u64) -> F + Clone + Send + Sync + 'static) -> Router
where
    F: Future<Output = Result<Option<Address>, E>> + Send,
{
    let answer = move |id: Result<Path<u64>, PathRejection>| async move {
        let found = match id {
            Ok(Path(id)) => find(id).await,
            Err(_) => Ok(None),
        };
        let refuse = |status, words| (status, Json(json!({"error": words})));
        let reply = match found {
            Ok(Some(address)) => Ok(Json(address)),
            Ok(None) => Err(refuse(StatusCode::NOT_FOUND, NO_SUCH_MATCH)),
            Err(_) => {
                Err(refuse(StatusCode::SERVICE_UNAVAILABLE, "the match can't be reached just now"))
            }
        };
        ([(ACCESS_CONTROL_ALLOW_ORIGIN, "*"), (CACHE_CONTROL, "no-store")], reply)
    };
    Router::new().route("/matches/{id}/address", get(answer))
}
