//! What a replay says about itself, with no world to play it.

use alloc::string::String;
use core::{fmt, mem};

use super::keyframes::Keyframes;
use super::walk::{Input, Item, Position, Walk};
use super::{Error, Source};
use crate::ids::Tick;
use crate::simulation::Setup;

/// Room for the largest snapshot that a room allows by default.
const DEFAULT_RECORD_LIMIT: usize = 65 << 20;

/// Which match a replay holds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Header {
    /// The id that the host gave the match.
    pub match_id: u64,
    /// The build of the game that recorded it.
    pub build_id: String,
    /// What its worlds were started with.
    pub setup: Setup,
    /// The tick that the file starts from: 0, unless a restored room began it or the match continues a
    /// saved game.
    pub first_tick: Tick,
}

/// How far a replay goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// The last tick that it holds.
    pub last_tick: Tick,
    /// How it finishes, or `None` if it is cut short or still being written.
    pub ending: Option<Ending>,
}

/// How a whole replay finishes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Ending {
    /// The match is over.
    Ended,
    /// The match went on in another room, whose recording is not in this file.
    HandedOver,
}

/// Reads a replay's records from a [`Source`]. Give it to a [`Player`](super::Player) to play them.
///
/// ```
/// use lockstep_room::replay::{Error, Reader};
///
/// fn seconds(recording: &[u8]) -> Result<u64, Error> {
///     let mut reader = Reader::new(recording);
///     let header = reader.header()?;
///     let ticks = reader.summary()?.last_tick - header.first_tick;
///     Ok(ticks / u64::from(header.setup.tick_rate))
/// }
/// assert_eq!(seconds(b"GIF89a"), Err(Error::NotAReplay));
/// ```
pub struct Reader<R> {
    input: Input<R>,
    /// Just after the first header, once that has been read.
    pub(super) start: Position,
    keyframes: Keyframes,
    /// How far `header` and `summary` have come. It is never wound back.
    survey: Walk,
}

impl<R: Source> Reader<R> {
    /// Wraps `source`, and reads nothing yet.
    pub fn new(source: R) -> Self {
        Self {
            input: Input { source, record_limit: DEFAULT_RECORD_LIMIT, header: None },
            start: Position::default(),
            keyframes: Keyframes::default(),
            survey: Walk::default(),
        }
    }

    /// Refuses records of more than `bytes`, which is 65 MiB by default. A keyframe takes the
    /// world's saved state and up to 16 bytes more.
    #[must_use]
    pub fn with_record_limit(mut self, bytes: usize) -> Self {
        self.input.record_limit = bytes;
        self
    }

    /// The source, for giving it more bytes.
    pub fn source_mut(&mut self) -> &mut R {
        &mut self.input.source
    }

    /// Reads which match this is, from the file's first bytes.
    ///
    /// # Errors
    /// When the source fails, or the file doesn't start with a whole header that this release
    /// can read.
    pub fn header(&mut self) -> Result<Header, Error> {
        self.open().map(|(header, _)| header)
    }

    /// Reads to the end of the file, checking every record for damage. It steps no world, and
    /// doesn't move a player. A later call reads only what has been appended since.
    ///
    /// # Errors
    /// As [`header`](Self::header), and when a record is bad or a segment doesn't follow on. A cut
    /// after the header is no error here.
    pub fn summary(&mut self) -> Result<Summary, Error> {
        self.open()?;
        let mut survey = mem::take(&mut self.survey);
        let ending = loop {
            match self.next(&mut survey) {
                Ok(Item::Finished(ending)) => break Ok(Some(ending)),
                Ok(_) => {}
                Err(Error::Cut { .. }) => break Ok(None),
                Err(error) => break Err(error),
            }
        };
        self.survey = survey;
        Ok(Summary { last_tick: self.survey.position().tick, ending: ending? })
    }

    /// Returns the header, and how deep commands may nest.
    pub(super) fn open(&mut self) -> Result<(Header, u32), Error> {
        loop {
            if let Some(found) = &self.input.header {
                let header = Header {
                    match_id: found.match_id,
                    build_id: found.build_id.clone(),
                    setup: found.setup.clone().with_profiles(found.profiles.clone()),
                    first_tick: found.tick,
                };
                return Ok((header, found.command_depth));
            }
            self.survey.next(&mut self.input)?;
            self.start = self.survey.position();
        }
    }

    /// Moves `walk` on by one item, and remembers the keyframes that it passes.
    pub(super) fn next<'w>(&mut self, walk: &'w mut Walk) -> Result<Item<'w>, Error> {
        let at = walk.position();
        let item = walk.next(&mut self.input)?;
        match item {
            Item::Keyframe(_) => self.keyframes.note(at),
            Item::LateKeyframe(late) if at.is_newest(late.tick) => self.keyframes.note(at),
            _ => {}
        }
        Ok(item)
    }
}

impl<R> Reader<R> {
    /// The latest place known that comes before every frame after `tick`. No keyframe before it is
    /// newer than the one that it leads to.
    pub(super) fn place_before(&self, tick: Tick) -> Position {
        self.keyframes.at_or_before(tick).unwrap_or(self.start)
    }
}

impl<R> fmt::Debug for Reader<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").field("header", &self.input.header).finish_non_exhaustive()
    }
}
