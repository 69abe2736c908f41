//! The page's files, and the route that opens a match. The sockets are lockstep-net's.

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use serde::Deserialize;
use web_bundle::file;

use crate::matches::Matches;

macro_rules! page {
    ($($name:literal),+) => {
        [$((concat!("/", $name), include_str!(concat!("../../page/", $name)))),+]
    };
}

/// As JSON, which another site's page can't send here without asking first.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NewMatch {
    /// Ids are text, since a JavaScript number has only 53 bits.
    rematch_of: Option<String>,
}

pub fn routes(matches: Matches) -> Router {
    let scripts = page!(
        "banner.js",
        "buttons.js",
        "card.js",
        "controls.js",
        "dom.js",
        "feed.js",
        "field.js",
        "latency.js",
        "main.js",
        "match.js",
        "matches.js",
        "panel.js",
        "player.js",
        "storage.js",
        "words.js"
    );
    let router = Router::new()
        .route("/matches", post(open))
        .with_state(matches)
        .route("/", file("text/html; charset=utf-8", include_str!("../../page/index.html")))
        .route("/style.css", file("text/css", include_str!("../../page/style.css")));
    let add = |router: Router, (path, text)| router.route(path, file("text/javascript", text));
    scripts.into_iter().fold(router, add)
}

async fn open(
    State(matches): State<Matches>,
    Json(request): Json<NewMatch>,
) -> Result<String, (StatusCode, String)> {
    let opened = match request.rematch_of.map(|id| id.parse()) {
        Some(Ok(old_id)) => matches.rematch(old_id).await,
        Some(Err(_)) => return Err((StatusCode::BAD_REQUEST, "that is no match id".into())),
        None => matches.open(),
    };
    opened
        .map(|id| id.to_string())
        .map_err(|error| (StatusCode::SERVICE_UNAVAILABLE, error.to_string()))
}
