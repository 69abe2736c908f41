//! Varints and byte strings, for the messages that are sent every tick.

use alloc::vec::Vec;

use crate::reason::Fault;

/// Far beyond any real match, and low enough that sums of ticks can't overflow.
pub(crate) const MAX_TICK: u64 = 1 << 48;

/// Three bytes hold the ticks of most matches, so up to there it takes no loop.
#[inline(always)]
pub(crate) fn put_varint(out: &mut Vec<u8>, value: u64) {
    let (low, middle, high) = (value as u8, (value >> 7) as u8, (value >> 14) as u8);
    match value {
        ..0x80 => out.push(low),
        0x80..0x4000 => out.extend_from_slice(&[low | 0x80, middle]),
        0x4000..0x20_0000 => out.extend_from_slice(&[low | 0x80, middle | 0x80, high]),
        _ => put_long_varint(out, value),
    }
}

fn put_long_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Writes `bytes` after their length.
#[inline(always)]
pub(crate) fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put_varint(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Reader<'a>(pub(crate) &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub(crate) fn byte(&mut self) -> Result<u8, Fault> {
        let (&byte, rest) = self.0.split_first().ok_or(Fault::Malformed)?;
        self.0 = rest;
        Ok(byte)
    }

    #[inline(always)]
    pub(crate) fn varint(&mut self) -> Result<u64, Fault> {
        let group = |byte: u8, index: u32| u64::from(byte & 0x7f) << (7 * index);
        let value;
        (value, self.0) = match *self.0 {
            [a @ ..0x80, ref rest @ ..] => (a.into(), rest),
            [a, b @ ..0x80, ref rest @ ..] => (group(a, 0) | group(b, 1), rest),
            [a, b, c @ ..0x80, ref rest @ ..] => (group(a, 0) | group(b, 1) | group(c, 2), rest),
            _ => self.long_varint().ok_or(Fault::Malformed)?,
        };
        Ok(value)
    }

    /// Returns the rest too. It takes the reader by value so that the caller's can stay in registers.
    fn long_varint(self) -> Option<(u64, &'a [u8])> {
        let mut value = 0;
        for (index, &byte) in self.0.iter().enumerate() {
            if index == 9 && byte > 1 {
                break;
            }
            value |= u64::from(byte & 0x7f) << (7 * index);
            if byte < 0x80 {
                return Some((value, &self.0[index + 1..]));
            }
        }
        None
    }

    #[inline(always)]
    pub(crate) fn tick(&mut self) -> Result<u64, Fault> {
        match self.varint()? {
            tick @ ..=MAX_TICK => Ok(tick),
            _ => Err(Fault::Malformed),
        }
    }

    /// A varint that must fit in a narrower type.
    pub(crate) fn narrow<T: TryFrom<u64>>(&mut self) -> Result<T, Fault> {
        T::try_from(self.varint()?).map_err(|_| Fault::Malformed)
    }

    pub(crate) fn u64(&mut self) -> Result<u64, Fault> {
        let (bytes, rest) = self.0.split_first_chunk().ok_or(Fault::Malformed)?;
        self.0 = rest;
        Ok(u64::from_le_bytes(*bytes))
    }

    #[inline]
    pub(crate) fn take(&mut self, len: u64) -> Result<&'a [u8], Fault> {
        let len = usize::try_from(len).map_err(|_| Fault::Malformed)?;
        let (bytes, rest) = self.0.split_at_checked(len).ok_or(Fault::Malformed)?;
        self.0 = rest;
        Ok(bytes)
    }

    /// Reads what [`put_bytes`] wrote.
    #[inline(always)]
    pub(crate) fn bytes(&mut self) -> Result<&'a [u8], Fault> {
        let len = self.varint()?;
        self.take(len)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn varints_match_postcards(value: u64, shift in 0..64u32) {
            let value = value >> shift;
            let mut ours = Vec::new();
            put_varint(&mut ours, value);
            prop_assert_eq!(&ours, &postcard::to_allocvec(&value).unwrap());
            prop_assert_eq!(Reader(&ours).varint(), Ok(value));
        }
    }

    #[test]
    fn an_overlong_varint_is_malformed() {
        assert_eq!(Reader(&[0xff; 11]).varint(), Err(Fault::Malformed));
    }
}
