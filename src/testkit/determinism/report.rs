//! The text of a failed check.

use alloc::format;
use alloc::string::String;
use core::fmt;

use super::failure::Failure;
use super::script::Script;

const MAX_LINES: usize = 40;

pub(super) fn report<C: fmt::Debug>(
    failure: &Failure,
    property: &str,
    script: &Script<C>,
    repeat: &str,
) -> String {
    let Failure { tick, what, .. } = failure;
    let mut text = format!("determinism check failed: {property}\n\nAt tick {tick}, {what}.\n");
    if let Some(differences) = &failure.differences {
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

    let causes = failure.causes.iter().map(|cause| format!("- {cause}"));
    section(&mut text, "Usual causes", causes);
    section(&mut text, "To repeat it", [repeat]);
    text
}

fn section(text: &mut String, title: &str, lines: impl IntoIterator<Item: fmt::Display>) {
    *text += &format!("\n{title}:\n");
    text.extend(lines.into_iter().map(|line| format!("  {line}\n")));
}
