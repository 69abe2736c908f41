//! The scripted clients can play.

use super::*;

fn rigs() -> impl Iterator<Item = Rig<'static>> {
    // Three players, in each kind of room, on each lane and protocol, with each size of state.
    (0..16u8).map(|n| Rig::open(Options::new([2 | n & 1 | (n >> 1) << 4, 0, 0xe0])))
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
