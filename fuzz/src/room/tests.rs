//! The scripted clients can play.

use super::*;
use crate::request::{Audience, Request, Text};
use crate::services::Services;

fn rigs() -> impl Iterator<Item = Rig<'static>> {
    // Three players, in each kind of room, on each lane and protocol, with each size of state.
    (0..16u8).map(|n| Rig::open(Options::new([2 | n & 1 | (n >> 1) << 4, 0, 0xe0, 0, 0])))
}

#[test]
fn puppets_play_a_match_to_its_end() {
    for mut rig in rigs() {
        for action in [Action::Order, Action::Run(3), Action::HandOver, Action::Order] {
            rig.perform(action);
        }
        rig.perform(Action::Host(HostCall::End));
        (0..2).for_each(|_| rig.perform(Action::Run(3)));
        let (phase, stats) = on!(rig, room => (room.phase(), room.stats()));
        assert_eq!((phase, stats.commands), (Phase::Finished, 1), "{:?}", rig.options);
        assert!(rig.oracle.is_honest());
    }
}

#[test]
fn a_puppet_that_diverges_is_repaired() {
    for mut rig in rigs() {
        rig.perform(Action::Run(1));
        rig.direct(1, Deed::Diverge(false));
        (0..3).for_each(|_| rig.perform(Action::Run(3)));
        let stats = on!(rig, room => room.stats());
        assert_eq!((stats.desyncs, stats.snapshot_resyncs), (1, 1), "{:?}", rig.options);
    }
}

#[test]
fn puppets_go_from_a_lobby_to_a_pause() {
    for relay in 0..2 {
        let mut rig = Rig::open(Options::new([8 | relay, 0, 0, Services::USUAL.0, 0]));
        rig.request(1, Request::Profile(Text(2)), 0);
        rig.request(1, Request::Ready(0), 0);
        rig.request(HONEST, Request::Start, 0);
        rig.perform(Action::Run(3));
        rig.request(1, Request::Message(Audience::Everyone, Text(1)), 0);
        rig.request(1, Request::Pause, 0);
        rig.poll();
        let lobby = on!(rig, room => room.lobby()).unwrap();
        assert_eq!((lobby.paused_by, &lobby.members[1].profile[..]), (Some(Seat(1)), &[1, 1][..]));
        assert!(rig.puppets[1].tick() > 0 && rig.shown.is_some(), "relay {relay}");
    }
}
