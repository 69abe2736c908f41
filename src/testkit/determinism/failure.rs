//! What went wrong.

use alloc::string::{String, ToString};
use core::fmt;

use crate::ids::Tick;

pub(super) type Causes = &'static [&'static str];
pub(super) type Checked = Result<(), Failure>;

pub(super) struct Failure {
    pub(super) tick: Tick,
    pub(super) what: String,
    pub(super) causes: Causes,
    pub(super) differences: Option<String>,
}

impl Failure {
    pub(super) fn new(tick: Tick, what: impl fmt::Display, causes: Causes) -> Self {
        Self { tick, what: what.to_string(), causes, differences: None }
    }

    pub(super) fn showing(self, differences: String) -> Self {
        Self { differences: Some(differences), ..self }
    }
}
