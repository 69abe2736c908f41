//! What the targets in `fuzz/` have found.

use lockstep_room::testkit::{Link, Match};
use lockstep_room::{ClientEvent, ClientStatus, Reason};
use test_common::*;

#[test]
fn a_restored_room_offers_no_snapshot_over_its_limit() {
    let config = seats(2).max_snapshot_bytes(1000).build().unwrap();
    let mut game = Match::new(config, || Log::with_ballast(2000));
    game.join_all(Link::ms(40));
    game.run_to_tick(30);
    game.hand_over(ms(0));
    game.restart(0);
    game.run(secs(5));

    let events = game.client_events(0);
    let is_fault = |event| matches!(event, &ClientEvent::Disconnected { reason: Reason::Fault(_) });
    assert!(!events.iter().any(is_fault), "{game:?}: {events:?}");
    assert_eq!(game.client(0).status(), ClientStatus::Closed(Reason::NoSnapshot));
    assert_eq!(game.client(1).status(), ClientStatus::Playing);
}
