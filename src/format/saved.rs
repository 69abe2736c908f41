//! A saved game's records.

use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use super::bytes::MAX_TICK;
use super::control::{MAX_BUILD_ID, MAX_SNAPSHOT};
use super::file::{self, END, FileError, Magic, PACKED, ReadError, Records};
use super::long_record::write_file;
use super::v1;
use crate::ids::{SeatState, Tick};
use crate::setup::Setup;

const MAGIC: Magic = *b"LSSAVEGM";
const VERSION: u16 = 1;
/// A postcard [`Header`].
const HEADER: u8 = 1;
/// The world's own bytes.
const STATE: u8 = 2;

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Saved {
    pub(crate) build_id: String,
    pub(crate) setup: Setup,
    pub(crate) tick: Tick,
    pub(crate) checksum: u64,
    pub(crate) seats: Vec<SeatState>,
    pub(crate) state: Arc<Vec<u8>>,
}

#[derive(Serialize, Deserialize)]
struct Header {
    build_id: String,
    setup: v1::Setup,
    profiles: Vec<Vec<u8>>,
    tick: Tick,
    checksum: u64,
    seats: Vec<v1::SeatState>,
}

impl Saved {
    pub(crate) fn write(&self, compress: bool) -> Vec<u8> {
        let header = Header {
            build_id: self.build_id.clone(),
            setup: self.setup.clone().into(),
            profiles: self.setup.profiles.clone(),
            tick: self.tick,
            checksum: self.checksum,
            seats: self.seats.iter().map(|&state| state.into()).collect(),
        };
        let mut out = Vec::new();
        file::write_preamble(&mut out, &MAGIC, VERSION);
        file::write_value(&mut out, HEADER, &header);
        let mut end = Vec::new();
        file::write_record(&mut end, END, &[]);
        // A reader inflates no more than that.
        let compress = compress && self.state.len() <= MAX_SNAPSHOT;
        write_file((out, &end), STATE, (&[&self.state], Vec::new()), compress)
    }

    pub(crate) fn read(bytes: &[u8]) -> Result<Self, ReadError> {
        let (version, mut records) = Records::open(bytes, &MAGIC, VERSION)?;
        let (mut header, mut state) = (None, None);
        while let Some(record) = records.next_before_end()? {
            match record.kind {
                HEADER => header = Some(record.value::<Header>()?),
                STATE => state = Some(record),
                PACKED if record.payload.first() == Some(&STATE) => state = Some(record),
                _ => {}
            }
        }
        records.finish()?;
        let (header, state) = header
            .filter(|it| version == VERSION && it.is_valid())
            .zip(state)
            .ok_or(FileError::Corrupt)?;
        let mut unpacked = Vec::new();
        match state.kind {
            STATE => unpacked = state.payload.to_vec(),
            _ if state.unpacked_len()? > MAX_SNAPSHOT as u64 => Err(FileError::Corrupt)?,
            _ => _ = state.unpacked(&mut unpacked)?,
        }
        Ok(Self {
            build_id: header.build_id,
            setup: header.setup.with_profiles(header.profiles),
            tick: header.tick,
            checksum: header.checksum,
            seats: header.seats.into_iter().map(SeatState::from).collect(),
            state: Arc::new(unpacked),
        })
    }
}

impl Header {
    /// Refuses whatever no room or client writes.
    fn is_valid(&self) -> bool {
        self.setup.is_valid()
            && self.setup.fits(&self.profiles)
            && self.build_id.len() <= MAX_BUILD_ID
            && self.tick < MAX_TICK / 4
            && self.seats.len() == usize::from(self.setup.seats)
    }
}
