//! Commands survive encoding.

use alloc::format;
use alloc::vec::Vec;
use core::fmt::Debug;

use super::failure::{Checked, Failure};
use super::script::{self, ENCODING_CAUSES, Event, Script};
use super::subject::{COMMAND_DEPTH, Subject};
use crate::codec;
use crate::simulation::Simulation;

pub(super) const NAME: &str = "commands survive encoding";

pub(super) fn check<S: Simulation<Command: Debug>>(
    subject: &Subject<'_, S>,
    script: &Script<S::Command>,
) -> Checked {
    for (tick, event) in script.timeline() {
        let Event::Command(_, sent) = event else {
            continue;
        };
        subject.tick.set(tick);
        let bytes = script::encode(tick, &*sent)?;
        let what = match codec::decode_bounded::<S::Command>(&bytes, COMMAND_DEPTH) {
            Ok(received) if look_alike(&sent, &received) => continue,
            Ok(received) => format!("{sent:?} arrives as {received:?}"),
            // Only the decoder of states names causes.
            Err(error) => match codec::decode::<S::Command>(&bytes) {
                Err(cause) => format!("{sent:?} can't be decoded: {cause}"),
                Ok(_) => format!("{sent:?} can't be decoded: {error}"),
            },
        };
        return Err(Failure::new(tick, what, ENCODING_CAUSES));
    }
    Ok(())
}

/// `Debug` shows what serde skips, and asks for no `PartialEq`, which a NaN would fail. The lines
/// are sorted because a hash set prints in any order.
fn look_alike(left: &impl Debug, right: &impl Debug) -> bool {
    fn sorted(text: &str) -> Vec<&str> {
        let mut lines: Vec<_> = text.lines().collect();
        lines.sort_unstable();
        lines
    }
    format!("{left:?}") == format!("{right:?}")
        || sorted(&format!("{left:#?}")) == sorted(&format!("{right:#?}"))
}
