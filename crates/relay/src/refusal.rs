//! The reply to a request that was not carried out.

use std::fmt::Display;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use lockstep_net::fleet::FleetError;
use serde::{Deserialize, Serialize};
use serde_json::json;

#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{error}")]
pub struct Refusal {
    status: u16,
    error: String,
}

impl Refusal {
    pub fn new(status: StatusCode, error: impl Display) -> Self {
        Self { status: status.as_u16(), error: error.to_string() }
    }

    pub fn bad_request(error: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, error)
    }

    /// The request is sound, and the match is in no state for it.
    pub fn conflict(error: impl Display) -> Self {
        Self::new(StatusCode::CONFLICT, error)
    }

    /// Worth trying again.
    pub fn unavailable(error: impl Display) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, error)
    }

    pub fn no_such_match() -> Self {
        FleetError::NoSuchMatch.into()
    }
}

/// A relay that is alone uses the same words.
impl From<FleetError> for Refusal {
    fn from(error: FleetError) -> Self {
        match error {
            FleetError::NoSuchMatch | FleetError::NoReplay => {
                Self::new(StatusCode::NOT_FOUND, error)
            }
            FleetError::NotFinished => Self::conflict(error),
            _ => Self::unavailable(error),
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        (status, Json(json!({"error": self.error}))).into_response()
    }
}
