//! What went wrong, and the report that says so.

use alloc::format;
use alloc::string::{String, ToString};
use core::fmt;

use super::script::Script;
use crate::ids::Tick;

const MAX_LINES: usize = 40;

pub(super) type Causes = &'static [&'static str];
pub(super) type Checked = Result<(), Failure>;

pub(super) struct Failure {
    pub(super) tick: Tick,
    what: String,
    causes: Causes,
    differences: Option<String>,
}

impl Failure {
    pub(super) fn new(tick: Tick, what: impl fmt::Display, causes: Causes) -> Self {
        Self { tick, what: what.to_string(), causes, differences: None }
    }

    pub(super) fn showing(self, differences: String) -> Self {
        Self { differences: Some(differences), ..self }
    }

    pub(super) fn report<C: fmt::Debug>(
        &self,
        property: &str,
        script: &Script<C>,
        repeat: &str,
    ) -> String {
        let Self { tick, what, .. } = self;
        let mut text = format!("determinism check failed: {property}\n\nAt tick {tick}, {what}.\n");
        if let Some(differences) = &self.differences {
            section(&mut text, "Differences", differences.lines());
        }

        let mut lines = script.lines();
        if lines.len() > MAX_LINES {
            let more = lines.len() - MAX_LINES;
            lines.truncate(MAX_LINES);
            lines.push(format!("... and {more} more"));
        } else if lines.is_empty() {
            lines.push("no commands".into());
        }
        let (seed, seats) = (script.setup.seed, script.setup.seats);
        let title = format!("Smallest match found (seed {seed}, seats {seats})");
        section(&mut text, &title, lines);

        let causes = self.causes.iter().map(|cause| format!("- {cause}"));
        section(&mut text, "Usual causes", causes);
        section(&mut text, "To repeat it", [repeat]);
        text
    }
}

fn section(text: &mut String, title: &str, lines: impl IntoIterator<Item: fmt::Display>) {
    *text += &format!("\n{title}:\n");
    text.extend(lines.into_iter().map(|line| format!("  {line}\n")));
}
