//! A peer's changes of state, with no room.

use super::*;
use crate::format::packing::Packing;
use crate::room::testing::{Parts, at, snapshot};

fn downloading(parts: &mut Parts) -> crate::room::peers::PeerId {
    let id = parts.welcome(Seat(0), None);
    parts.peers[id].become_downloading(
        Offer { snapshot: snapshot(1, 0), is_donated: false, packing: Packing::Plain },
        &parts.sequencer,
        at(0),
        &parts.config,
        &mut parts.outbox,
    );
    id
}

#[test]
fn a_peer_that_needs_a_snapshot_plays_once_it_has_loaded_it() {
    let mut parts = Parts::relay(1);
    let id = downloading(&mut parts);
    let peer = &mut parts.peers[id];
    assert!(peer.is_downloading(1) && !peer.is_downloading(2) && !peer.become_live_if_caught_up());
    peer.become_loaded(0, &parts.sequencer);
    assert!(peer.become_live_if_caught_up() && !peer.become_live_if_caught_up());
}

#[test]
fn only_a_peer_that_has_the_whole_snapshot_may_be_silent_for_long() {
    for (received, at_a_minute) in [(0, Some(Reason::Silent)), (100, None)] {
        let mut parts = Parts::relay(1);
        let id = downloading(&mut parts);
        parts.peers[id].send_bulk(
            at(0),
            &mut Allowance::default(),
            &parts.config,
            &mut parts.outbox,
        );
        parts.peers[id].on_received(1, received).unwrap();
        assert_eq!(parts.peers[id].timeout(at(60_000), &parts.config), at_a_minute);
        assert_eq!(parts.peers[id].timeout(at(120_000), &parts.config), Some(Reason::Silent));
    }
}
