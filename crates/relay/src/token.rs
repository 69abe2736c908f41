//! The secret of the routes that are for the game's backend.

use anyhow::{Result, ensure};
use axum::http::HeaderValue;
use subtle::ConstantTimeEq;

const VARIABLE: &str = "LOCKSTEP_TOKEN";

/// It has no `Debug`, so that it can't reach a log.
#[derive(Clone)]
pub struct Token(String);

impl Token {
    /// `None` if it is unset or empty. White space round it is dropped, as it is in a header.
    pub fn from_env() -> Result<Option<Self>> {
        let text = std::env::var_os(VARIABLE).unwrap_or_default();
        let text = text.to_string_lossy();
        let text = text.trim();
        ensure!(
            HeaderValue::from_str(text).is_ok() && text.is_ascii(),
            "{VARIABLE} must be one line of ASCII"
        );
        Ok((!text.is_empty()).then(|| Self(text.into())))
    }

    /// Makes one, and prints it apart from the log.
    pub fn announce_new() -> Result<Self> {
        let mut secret = [0; 16];
        getrandom::fill(&mut secret)?;
        let token = hex::encode(secret);
        println!("{VARIABLE}={token}");
        Ok(Self(token))
    }

    pub fn secret(&self) -> &str {
        &self.0
    }

    pub fn admits(&self, authorization: &HeaderValue) -> bool {
        let (scheme, token) =
            authorization.to_str().ok().and_then(|it| it.split_once(' ')).unwrap_or_default();
        scheme.eq_ignore_ascii_case("bearer")
            && token.trim().as_bytes().ct_eq(self.0.as_bytes()).into()
    }
}
