//! Inserts a whole random item into a script. libFuzzer's own mutations seldom make one.

use lockstep_room::codec;

use crate::playback::Item;
use crate::staged::action::Action;
use crate::staged::options::Options;
use crate::{client, room, saved};

const MAX_DRAWS: usize = 80;

/// How many bytes are left after the item at the front.
type Parse = fn(&[u8]) -> postcard::Result<usize>;

/// Returns the new size, or `None` to leave this mutation to libFuzzer.
pub fn mutate_match(data: &mut [u8], size: usize, max: usize, seed: u32) -> Option<usize> {
    let parse: Parse = |bytes| Ok(postcard::take_from_bytes::<Action<'_>>(bytes)?.1.len());
    insert(data.get_mut(..max)?, size, seed, size_of::<Options>(), parse)
}

/// As [`mutate_match`].
pub fn mutate_room(data: &mut [u8], size: usize, max: usize, seed: u32) -> Option<usize> {
    let parse: Parse = |bytes| Ok(postcard::take_from_bytes::<room::Action<'_>>(bytes)?.1.len());
    insert(data.get_mut(..max)?, size, seed, room::Options::BYTES, parse)
}

/// As [`mutate_match`].
pub fn mutate_client(data: &mut [u8], size: usize, max: usize, seed: u32) -> Option<usize> {
    let parse: Parse = |bytes| Ok(postcard::take_from_bytes::<client::Action<'_>>(bytes)?.1.len());
    insert(data.get_mut(..max)?, size, seed, client::Options::BYTES, parse)
}

/// As [`mutate_match`].
pub fn mutate_replay(data: &mut [u8], size: usize, max: usize, seed: u32) -> Option<usize> {
    let parse: Parse = |bytes| Ok(postcard::take_from_bytes::<Item<'_>>(bytes)?.1.len());
    insert(data.get_mut(..max)?, size, seed, 2, parse)
}

/// As [`mutate_match`].
pub fn mutate_saved(data: &mut [u8], size: usize, max: usize, seed: u32) -> Option<usize> {
    let parse: Parse = |bytes| Ok(postcard::take_from_bytes::<saved::Item<'_>>(bytes)?.1.len());
    insert(data.get_mut(..max)?, size, seed, size_of::<Options>(), parse)
}

fn insert(data: &mut [u8], size: usize, seed: u32, header: usize, parse: Parse) -> Option<usize> {
    let mut state = u64::from(seed);
    let mut below = |limit: usize| {
        state = codec::checksum(&state.to_le_bytes());
        state as usize % limit
    };
    if size < header || size > data.len() || below(3) == 0 {
        return None;
    }
    // Each byte is drawn until the parser takes it. Small ones make short lists and near ticks.
    let mut item = Vec::new();
    for _ in 0..MAX_DRAWS {
        let limit = [3, 16, 256][below(3)];
        item.push(below(limit) as u8);
        match parse(&item) {
            Ok(_) => break,
            Err(postcard::Error::DeserializeUnexpectedEnd) => {}
            Err(_) => _ = item.pop(),
        }
    }
    parse(&item).ok().filter(|_| size + item.len() <= data.len())?;
    let (mut at, goal) = (header, below(size + 1));
    while at < goal {
        at = parse(&data[at..size]).map_or(at + 1, |left| size - left);
    }
    data.copy_within(at..size, at + item.len());
    data[at..][..item.len()].copy_from_slice(&item);
    Some(size + item.len())
}
