//! Reads an input as a list of actions, and shows what they do.

use std::fmt::Debug;
use std::sync::LazyLock;

use serde::Deserialize;

/// Decodes one item after another and skips bytes that start none, so a mutation has a local effect.
pub fn items<'a, T: Deserialize<'a> + Debug>(mut data: &'a [u8]) -> impl Iterator<Item = T> {
    std::iter::from_fn(move || {
        loop {
            match postcard::take_from_bytes(data) {
                Ok((item, rest)) => {
                    data = rest;
                    trace(&item);
                    return Some(item);
                }
                Err(_) => data = data.get(1..)?,
            }
        }
    })
}

/// With `TRACE` set, shows what an input does.
#[inline(never)]
pub fn trace(what: &dyn Debug) {
    static ON: LazyLock<bool> = LazyLock::new(|| std::env::var_os("TRACE").is_some());
    if *ON {
        eprintln!("{what:?}");
    }
}

/// The choice that a byte of a script stands for.
pub fn pick<T: Copy, const N: usize>(choice: u8, among: [T; N]) -> T {
    among[usize::from(choice) % N]
}

/// Shows the start of a message.
pub struct Head<'a>(pub &'a [u8]);

impl Debug for Head<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0[..self.0.len().min(48)].fmt(f)
    }
}
