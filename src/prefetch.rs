//! Asks for memory before it is needed.
//!
//! A tick does much work between one miss of the cache and the next, so it waits for each in turn. Plain
//! reads that come close together wait all at once.

/// The size of a cache line on most processors.
const LINE: usize = 64;

/// Reads a value only to bring it into the cache.
#[inline(always)]
pub(crate) fn touch<T: Copy>(value: T) {
    core::hint::black_box(value);
}

/// Reads something of each cache line in a list.
#[inline(always)]
pub(crate) fn touch_all<T, U: Copy>(list: &[T], field: impl Fn(&T) -> U) {
    let mut index = 0;
    while let Some(item) = list.get(index) {
        touch(field(item));
        index += (LINE / size_of::<T>()).max(1);
    }
    touch(list.last().map(field));
}
