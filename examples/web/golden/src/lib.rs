//! Exports the golden comparisons, for `tests/golden.test.js` to run on a 32-bit target.

use std::sync::OnceLock;

/// What went wrong. A panic leaves its message here too, since the module has nowhere to print.
static FAILURE: OnceLock<String> = OnceLock::new();

/// Whether every checksum and byte is as recorded.
#[unsafe(no_mangle)]
pub extern "C" fn check() -> bool {
    std::panic::set_hook(Box::new(|panic| _ = FAILURE.set(panic.to_string())));
    golden::check().map_err(|failure| FAILURE.set(failure)).is_ok()
}

/// Where the failure's UTF-8 text starts.
#[unsafe(no_mangle)]
pub extern "C" fn failure_start() -> *const u8 {
    FAILURE.get().map_or("", String::as_str).as_ptr()
}

/// How many bytes the failure's text has.
#[unsafe(no_mangle)]
pub extern "C" fn failure_len() -> usize {
    FAILURE.get().map_or(0, String::len)
}
