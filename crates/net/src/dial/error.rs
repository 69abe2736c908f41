//! Why a connection could not be opened.

/// Why a [`Route`](crate::Route) is unusable, or an attempt to connect failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DialError {
    /// The text is no URL that can be dialled.
    #[error("{url:?} can't be dialled: {problem}")]
    BadUrl {
        /// The text.
        url: String,
        /// What is wrong with it.
        problem: &'static str,
    },
    /// The bytes that were to be trusted hold no certificate.
    #[error("no usable certificate was given: {0}")]
    BadCertificate(String),
    /// The match's address could not be had.
    #[error("the match's address could not be had: {0}")]
    Lookup(String),
    /// The address route says that it has no such match, so the client gives up.
    #[error("there is no such match")]
    NoSuchMatch,
    /// The address did not answer, or not with the right certificate.
    #[error("could not connect: {0}")]
    Connect(String),
}

/// An error's own words often say little, so its causes are added.
pub(super) fn explain(error: &(dyn std::error::Error + 'static)) -> String {
    let causes =
        std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string);
    let add = |text: String, cause: String| {
        if text.contains(&cause) { text } else { text + ": " + &cause }
    };
    causes.reduce(add).unwrap_or_default()
}
