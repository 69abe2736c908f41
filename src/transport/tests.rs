//! A state's way from one end to the other, with no room.

use alloc::sync::Arc;
use alloc::vec::Vec;

use proptest::prelude::*;

use super::incoming::Incoming;
use super::outgoing::Outgoing;
use crate::allowance::Allowance;
use crate::codec;
use crate::format::packing::{BLOCK, Delta, MAX_CHUNK, Packing, put_block, put_copy};
use crate::reason::Fault;
use crate::time::{Awake, MS};

fn noise(seed: u64, len: usize) -> Vec<u8> {
    let words = (seed << 32..).flat_map(|it| codec::checksum(&it.to_le_bytes()).to_le_bytes());
    words.take(len).collect()
}

/// Returns the bytes of hashes and chunks that it took, and the milliseconds.
fn transfer(base: &[u8], state: &[u8], packing: Packing) -> (usize, i64) {
    let mut sender = Outgoing::new(7, Arc::new(state.to_vec()), packing, Awake::default());
    let mut receiver = Incoming::new(7, state.len() as u64, packing, u32::MAX).unwrap();
    receiver.offer_base(|| Arc::new(base.to_vec()));
    let (mut allowance, mut bytes, mut ms) = (Allowance::default(), 0, 0);
    while !sender.is_done() {
        ms += 1;
        assert!(ms < 10_000, "it has stalled");
        let now = Awake::default() + ms * MS;
        while let Some(Delta::Pieces { hashes, .. }) = receiver.next_pieces(allowance.refill(now)) {
            bytes += 8 * hashes.len();
            sender
                .on_pieces(&hashes)
                .unwrap()
                .into_iter()
                .for_each(|_| receiver.on_more_pieces().unwrap());
        }
        while let Some(chunk) = sender.next_chunk(now, allowance.refill(now)) {
            assert!(chunk.len() <= BLOCK + 8);
            bytes += chunk.len();
            let total = receiver.push(&chunk).unwrap();
            sender.acknowledge(total).unwrap();
        }
    }
    let received = receiver.finish();
    assert!(received.state == state && received.hash == codec::checksum(state));
    (bytes, ms)
}

/// Stretches of noise, of one byte, and of a short pattern.
fn stretches() -> impl Strategy<Value = Vec<u8>> {
    let stretch = (0..6_u64, 0..30_000_usize, prop_oneof![Just(1), 2..300_usize, Just(30_000)]);
    let stretch = stretch.prop_map(|(seed, len, period)| {
        Vec::from_iter(noise(seed, period).into_iter().cycle().take(len))
    });
    prop::collection::vec(stretch, 0..12).prop_map(|it| it.concat())
}

proptest! {
    #[test]
    fn any_state_arrives_whatever_the_receiver_had(base in stretches(), state in stretches()) {
        for packing in [Packing::Plain, Packing::Compressed, Packing::Delta] {
            let (bytes, _) = transfer(&base, &state, packing);
            prop_assert!(bytes <= state.len() + state.len() / 15 + 8);
        }
    }
}

#[test]
fn an_insertion_costs_only_the_pieces_around_it_and_the_work_is_spread() {
    let base = noise(1, 2 << 20);
    let state = [&base[..1000], b"new", &base[1000..]].concat();
    let (bytes, ms) = transfer(&base, &state, Packing::Delta);
    assert!(bytes < 32_000 && ms >= 15, "{bytes} bytes in {ms} ms");
}

#[test]
fn a_chunk_inflates_to_no_more_than_was_announced_or_than_a_chunk_may() {
    let push = |len: usize, blocks| {
        let mut chunk = Vec::new();
        (0..blocks).for_each(|_| put_block(&mut chunk, &[0; BLOCK]));
        Incoming::new(1, len as u64, Packing::Compressed, u32::MAX).unwrap().push(&chunk)
    };
    assert_eq!(push(1 << 30, MAX_CHUNK / BLOCK), Ok(MAX_CHUNK as u64));
    assert_eq!(push(1 << 30, MAX_CHUNK / BLOCK + 1), Err(Fault::Malformed));
    assert_eq!(push(BLOCK - 1, 1), Err(Fault::Malformed));
    assert_eq!(push(BLOCK, 0), Err(Fault::OutOfSequence));
}

#[test]
fn a_copy_of_pieces_that_were_never_offered_is_refused() {
    let mut receiver = Incoming::new(1, 100, Packing::Delta, u32::MAX).unwrap();
    receiver.offer_base(|| Arc::new(noise(1, 100)));
    let mut chunk = Vec::new();
    put_copy(&mut chunk, 0..1);
    assert_eq!(receiver.push(&chunk), Err(Fault::Malformed));
}

#[test]
fn a_receiver_can_list_only_so_many_pieces_and_only_once() {
    let sender =
        || Outgoing::new(1, Arc::new(alloc::vec![0; 1 << 16]), Packing::Delta, Awake::default());
    assert_eq!(sender().on_pieces(&[0; 513]).unwrap_err(), Fault::Flood);
    let mut sender = sender();
    assert!(sender.on_pieces(&[0; 512]).unwrap().is_none());
    assert_eq!(sender.on_pieces(&[]).unwrap_err(), Fault::OutOfSequence);
}
