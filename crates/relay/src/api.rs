//! The HTTP routes.

use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{
    DefaultBodyLimit, FromRequest, FromRequestParts, Path, Request as HttpRequest, State,
};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::{StatusCode, request};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use metrics_exporter_prometheus::PrometheusHandle;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tracing::info;

use crate::matches::Matches;
use crate::refusal::Refusal;
use crate::relayed::{Relayed, Request, new_ticket};
use crate::settings::Settings;
use crate::token::Token;

/// Enough for a saved game of 16 MiB, in hex.
const MAX_BODY: usize = 33 << 20;

type Answer = Result<Json<Value>, Refusal>;

pub struct Api {
    pub token: Token,
    /// For a match that does not say.
    pub abandon_after: Duration,
    pub metrics: PrometheusHandle,
}

impl Api {
    pub fn router<M: Matches>(self, matches: M) -> Router {
        let Self { token, abandon_after, metrics } = self;
        let asking =
            |request: Request| async move |matches, id| ask::<M>(matches, id, request).await;
        let create = async move |matches, Body(settings): Body<Settings>| {
            create::<M>(matches, settings.or_defaults(abandon_after)).await
        };
        let kick = async |matches, id, Body(kick)| ask::<M>(matches, id, Request::Kick(kick)).await;
        let invite = async |matches, id, Body(invitation)| {
            ask::<M>(matches, id, Request::Invite(invitation, new_ticket()?)).await
        };
        Router::new()
            .route("/matches", post(create).get(list::<M>))
            .route("/matches/{id}", get(asking(Request::Inspect)))
            .route("/matches/{id}/result", get(asking(Request::Result)))
            .route("/matches/{id}/replay", get(replay::<M>))
            .route("/matches/{id}/start", post(asking(Request::Start)))
            .route("/matches/{id}/end", post(asking(Request::End)))
            .route("/matches/{id}/kick", post(kick))
            .route("/matches/{id}/invite", post(invite))
            // It guards the routes above.
            .route_layer(from_fn_with_state(token, authorize))
            .route("/healthz", get("ok\n"))
            .route("/readyz", get(ready::<M>))
            .route(
                "/metrics",
                get(async move || {
                    ([(CONTENT_TYPE, "text/plain; version=0.0.4")], metrics.render())
                }),
            )
            .fallback(async || Refusal::new(StatusCode::NOT_FOUND, "there is no such route"))
            .layer(DefaultBodyLimit::max(MAX_BODY))
            .with_state(matches.clone())
            .merge(matches.address_router())
    }
}

async fn authorize(State(token): State<Token>, request: HttpRequest, next: Next) -> Response {
    if request.headers().get(AUTHORIZATION).is_some_and(|header| token.admits(header)) {
        return next.run(request).await;
    }
    let refusal =
        Refusal::new(StatusCode::UNAUTHORIZED, "this needs `Authorization: Bearer` with the token");
    ([(WWW_AUTHENTICATE, "Bearer")], refusal).into_response()
}

async fn create<M: Matches>(State(matches): State<M>, settings: Settings) -> Answer {
    let relayed = Relayed::new(settings)?;
    let tickets = Vec::from_iter(relayed.tickets().iter().map(|ticket| ticket.to_hex()));
    let id = matches.create(relayed).await?;
    info!(%id, "created a match");
    Ok(Json(json!({"id": id.to_string(), "tickets": tickets})))
}

async fn list<M: Matches>(State(matches): State<M>) -> Answer {
    let entries = matches.list().await?.into_iter().map(|id| json!({"id": id.to_string()}));
    Ok(Json(json!({"matches": Vec::from_iter(entries)})))
}

async fn ask<M: Matches>(
    State(matches): State<M>,
    MatchId(id): MatchId,
    request: Request,
) -> Answer {
    matches.ask(id, request).await.map(Json)
}

async fn replay<M: Matches>(State(matches): State<M>, MatchId(id): MatchId) -> impl IntoResponse {
    matches.replay(id).await.map(|body| ([(CONTENT_TYPE, "application/octet-stream")], body))
}

async fn ready<M: Matches>(State(matches): State<M>) -> Result<&'static str, Refusal> {
    matches.is_ready().then_some("ready\n").ok_or_else(|| Refusal::unavailable("not ready"))
}

struct MatchId(u64);

impl<S: Send + Sync> FromRequestParts<S> for MatchId {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut request::Parts, state: &S) -> Result<Self, Refusal> {
        let id = Path::from_request_parts(parts, state).await;
        id.map(|Path(id)| Self(id)).map_err(|_| Refusal::no_such_match())
    }
}

/// A JSON object, whatever the content type says, since `curl -d` says another. No body counts as `{}`.
struct Body<T>(T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Refusal;

    async fn from_request(request: HttpRequest, state: &S) -> Result<Self, Refusal> {
        let bytes = Bytes::from_request(request, state).await;
        let bytes = bytes.map_err(|error| Refusal::new(error.status(), error.body_text()))?;
        let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
        let text = if text.trim().is_empty() { "{}" } else { &text };
        // serde would also take an array, as the fields in order.
        if is_damaged || !text.trim_start().starts_with('{') {
            return Err(Refusal::bad_request("the body must be a JSON object, in UTF-8"));
        }
        let mut json = serde_json::Deserializer::from_str(text);
        let value = serde_path_to_error::deserialize(&mut json).map_err(Refusal::bad_request)?;
        json.end().map(|()| Self(value)).map_err(Refusal::bad_request)
    }
}
