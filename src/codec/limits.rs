//! What keeps hostile bytes from overflowing the stack, or spinning on a claimed length.

/// How much a value may hold. The encoder and the decoder count both alike.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    /// Each struct, enum, tuple, option, sequence and map is one level.
    pub(super) depth: u32,
    /// How many more elements than bytes there may be, over all sequences and maps. Only elements
    /// that take no bytes need this allowance.
    pub(super) free_elements: u64,
}

impl Limits {
    /// A linked node takes two levels, so this fits a list of 256 and the world round it.
    pub(super) const STATE: Self = Self { depth: 640, free_elements: 1 << 16 };

    /// These decide which commands every world skips, so they are part of the frame format.
    #[inline]
    pub(super) const fn command(depth: u32) -> Self {
        Self { depth, free_elements: 1024 }
    }

    #[inline]
    pub(super) const fn elements(self, bytes: usize) -> u64 {
        self.free_elements.saturating_add(bytes as u64)
    }
}
