//! Asks for memory before it is needed. A tick waits for each miss of the cache in turn, but these all overlap.

use alloc::vec::Vec;

/// The size of a cache line on most processors.
const LINE: usize = 64;
/// More than this of one list would push out what was asked for before.
const MOST: usize = 64 * LINE;

#[inline(always)]
pub(crate) fn prefetch<T: ?Sized>(value: &T) {
    bytes(core::ptr::from_ref(value).cast(), size_of_val(value));
}

/// Its spare capacity too, for a buffer that a tick fills anew.
#[inline(always)]
pub(crate) fn prefetch_buffer<T>(buffer: &Vec<T>) {
    bytes(buffer.as_ptr().cast(), (buffer.capacity() * size_of::<T>()).min(3 * LINE));
}

#[inline(always)]
fn bytes(start: *const u8, len: usize) {
    let mut line = start.wrapping_sub(start.addr() % LINE);
    while line.addr() < start.addr() + len.min(MOST) {
        hint(line);
        line = line.wrapping_add(LINE);
    }
}

#[cfg(feature = "std")]
#[inline(always)]
fn hint(line: *const u8) {
    // A hint reads nothing, so the index may be out of bounds, and any slice will do to count from.
    let origin: &[u8] = &[];
    prefetch_index::prefetch_index(origin, line.addr().wrapping_sub(origin.as_ptr().addr()));
}

#[cfg(not(feature = "std"))]
fn hint(_: *const u8) {}
