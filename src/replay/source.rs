//! Where a replay's bytes come from.

use alloc::vec::Vec;
use core::fmt;
#[cfg(feature = "std")]
use std::io;

use super::Error;

/// The bytes of a replay, by offset.
///
/// Anything that is `AsRef<[u8]>` is a source, such as a slice or a `Vec`. With the `std` feature,
/// `IoSource` makes one of a file. [`Feed`] leaves all reading to the host.
pub trait Source {
    /// Returns bytes from `offset` on: as many as are at hand, and none only at the file's end.
    /// The file may grow between calls, but must not change otherwise.
    ///
    /// # Errors
    /// [`Error::Pending`] when they haven't arrived, and [`Error::Read`] when reading fails.
    fn bytes_at(&mut self, offset: u64) -> Result<&[u8], Error>;
}

impl<T: AsRef<[u8]>> Source for T {
    fn bytes_at(&mut self, offset: u64) -> Result<&[u8], Error> {
        Ok(tail(T::as_ref(self), 0, offset))
    }
}

/// The part from `offset` on of `bytes`, which begin at `start`. Empty if they don't hold it.
fn tail(bytes: &[u8], start: u64, offset: u64) -> &[u8] {
    let skip = offset.checked_sub(start);
    skip.and_then(|skip| bytes.get(usize::try_from(skip).ok()?..)).unwrap_or_default()
}

/// A source that the host fills on demand, for downloads and asynchronous files.
///
/// A call that runs out of bytes fails with [`Error::Pending`], and keeps its progress. Playing
/// asks for each byte once and in order; only seeking and [`summary`](super::Reader::summary)
/// jump.
///
/// ```
/// use lockstep_room::replay::{Error, Feed, Reader};
///
/// # let fetch = |_: u64| Vec::new();
/// let mut reader = Reader::new(Feed::new());
/// while let Err(Error::Pending { offset }) = reader.header() {
///     match fetch(offset) {
///         bytes if bytes.is_empty() => reader.source_mut().end_at(offset),
///         bytes => reader.source_mut().put(offset, &bytes),
///     }
/// }
/// ```
#[derive(Clone, Default)]
pub struct Feed {
    start: u64,
    bytes: Vec<u8>,
    end: Option<u64>,
}

impl Feed {
    /// A feed with no bytes yet.
    #[must_use]
    pub fn new() -> Self {
        Self::default()
    }

    /// Supplies any number of bytes from `offset` on, in place of those supplied before.
    pub fn put(&mut self, offset: u64, bytes: &[u8]) {
        self.start = offset;
        self.bytes.clear();
        self.bytes.extend_from_slice(bytes);
        let stop = offset.saturating_add(bytes.len() as u64);
        self.end = self.end.filter(|&end| stop <= end);
    }

    /// Says that the file is `len` bytes long. Putting bytes past that takes it back.
    pub fn end_at(&mut self, len: u64) {
        self.end = Some(len);
    }
}

impl Source for Feed {
    fn bytes_at(&mut self, offset: u64) -> Result<&[u8], Error> {
        match tail(&self.bytes, self.start, offset) {
            [] if self.end.is_none_or(|end| offset < end) => Err(Error::Pending { offset }),
            bytes => Ok(bytes),
        }
    }
}

impl fmt::Debug for Feed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Feed")
            .field("start", &self.start)
            .field("len", &self.bytes.len())
            .field("end", &self.end)
            .finish()
    }
}

/// A source over a file, or anything else that is `Read + Seek`. It does its own buffering.
///
/// ```no_run
/// use lockstep_room::replay::{IoSource, Reader};
///
/// let file = std::fs::File::open("match.replay")?;
/// let ticks = Reader::new(IoSource::new(file)).summary()?.last_tick;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[cfg(feature = "std")]
pub struct IoSource<R> {
    file: R,
    start: u64,
    bytes: Vec<u8>,
}

#[cfg(feature = "std")]
impl<R: io::Read + io::Seek> IoSource<R> {
    const CHUNK: u64 = 32 * 1024;

    /// Reads `file` from its start, wherever its cursor is.
    pub fn new(file: R) -> Self {
        Self { file, start: 0, bytes: Vec::new() }
    }

    fn refill(&mut self, offset: u64) -> io::Result<usize> {
        use io::Read;

        self.start = offset;
        self.bytes.clear();
        self.file.seek(io::SeekFrom::Start(offset))?;
        let mut chunk = self.file.by_ref().take(Self::CHUNK);
        chunk.read_to_end(&mut self.bytes)
    }
}

#[cfg(feature = "std")]
impl<R: io::Read + io::Seek> Source for IoSource<R> {
    fn bytes_at(&mut self, offset: u64) -> Result<&[u8], Error> {
        if tail(&self.bytes, self.start, offset).is_empty() {
            self.refill(offset)
                .map_err(|error| Error::Read { offset, cause: alloc::format!("{error}") })?;
        }
        Ok(tail(&self.bytes, self.start, offset))
    }
}

#[cfg(feature = "std")]
impl<R: fmt::Debug> fmt::Debug for IoSource<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IoSource").field("file", &self.file).finish_non_exhaustive()
    }
}
