//! No desync goes unseen, and nobody is removed for the room's own.

use lockstep_room::testkit::Machine;

use crate::desync::diverge;
use crate::support::*;

#[test]
fn a_desync_in_the_last_step_before_everyone_leaves_is_reported() {
    in_every_mode(|mode| {
        for players in [2, 3] {
            let mut game = started(seats(players), mode.relay, mode.clean_link(40));
            diverge(&mut game, 1, 60);
            assert!(game.run_until(secs(3), |game| {
                (0..game.clients()).all(|it| game.client(it).tick() == 60)
            }));
            (0..game.clients()).for_each(|client| game.client_mut(client).leave());
            game.run(secs(10));
            assert_eq!(game.room().phase(), Phase::Finished);
            match mode.relay && players == 2 {
                true => assert_count!(game.events(), 1, Event::Undecided { tick: 60, .. }),
                false => assert_eq!(desyncs(&game), [(1, 60)]),
            }
        }
    });
}

#[test]
fn a_corrupt_spectator_is_told_and_repaired_however_it_is_placed() {
    in_every_mode(|mode| {
        // The players are further away than the first spectator, so it reports before they do.
        for (delay, rtt, lead) in [(0, 0, 5), (0, 900, 5), (60, 40, 5), (0, 0, 0), (60, 40, 0)] {
            let mut game = mode.start(seats(2).spectators(1).spectator_delay(secs(delay)));
            let spectator = game.watch(mode.link(rtt));
            game.run(secs(delay + 10));
            game.corrupt(spectator, |world| world.hash ^= 1);
            game.run(secs(lead));
            game.finish();
            println!("delay {delay}, {rtt} ms, {lead} s before the end");
            assert_count!(game.events(), 1, Event::SpectatorDesync { .. });
            assert_count!(
                game.client_events(spectator),
                2,
                ClientEvent::Desync { .. } | ClientEvent::Repaired
            );
            assert!(game.worlds_agree() && desyncs(&game).is_empty());
        }
    });
}

#[test]
fn nobody_is_removed_when_only_the_rooms_world_is_wrong() {
    with_world(|mode| {
        for (policy, players) in [DesyncPolicy::Repair, DesyncPolicy::Remove]
            .into_iter()
            .flat_map(|it| [(it, 2), (it, 4)])
        {
            let mut game = mode.start_with(seats(players).desync_policy(policy), Buggy::default);
            game.set_link(1, mode.link(600));
            game.corrupt_room(|world| world.bug = Bug::DivergesEveryStep);
            game.run(secs(300));
            assert_count!(game.events(), 1, Event::StandsAlone { .. });
            assert_count!(game.events(), 0, Event::Left { .. });
        }
    });
}

#[test]
fn players_who_agree_with_each_other_are_removed_if_one_agrees_with_the_room() {
    with_world(|mode| {
        let mut game = mode.start(seats(4).desync_policy(DesyncPolicy::Remove));
        game.set_link(3, mode.link(600));
        (0..3).for_each(|client| diverge(&mut game, client, 60));
        game.run(secs(5));
        assert_count!(game.events(), 3, Event::Left { reason: Reason::Desynced, .. });
        assert_count!(game.events(), 0, Event::StandsAlone { .. });
    });
}

#[test]
fn a_handover_during_a_diagnosis_does_not_save_a_player_from_removal() {
    in_every_mode(|mode| {
        for (policy, repairs) in [(DesyncPolicy::Remove, 0), (DesyncPolicy::Repair, 1)] {
            let mut game = mode.start(seats(3).diagnose(true).desync_policy(policy).max_repairs(1));
            for _ in 0..repairs {
                game.corrupt(2, |world| world.hash ^= 1);
                game.run(secs(5));
            }
            game.corrupt(2, |world| world.hash ^= 1);
            assert!(game.run_until(secs(1), |game| desyncs(game).len() > repairs));
            game.hand_over(ms(100));
            game.run(secs(5));
            assert_closed(&game, 2, Reason::Desynced);
            assert_count!(game.events(), repairs, Event::Repaired { .. });
        }
    });
}

/// A world with the default checksum.
#[derive(Default)]
struct Heap(Vec<u8>);

impl Simulation for Heap {
    type Command = ();

    fn step(&mut self, _: &Frame<'_, ()>) {
        self.0.extend([0; 10]);
    }
    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        codec::encode(&self.0, out)
    }
    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        codec::decode_into(&mut self.0, bytes)
    }
}

fn size_warnings<S: Simulation>(game: &Match<S>) -> usize {
    let warns =
        |it: &&Event| matches!(it, Event::SnapshotTooLarge { .. } | Event::WorldTooLarge { .. });
    game.events().iter().filter(warns).count()
}

#[test]
fn the_host_is_warned_once_as_the_world_outgrows_the_snapshot_limit() {
    in_every_mode(|mode| {
        let mut game = mode.start_with(seats(2).max_snapshot_bytes(1000), Heap::default);
        let warnings = [99, 103, 3000].map(|tick| (game.run_to_tick(tick), size_warnings(&game)).1);
        assert_eq!(warnings, [0, 1, 1]);

        // A checksum of the game's own says nothing of the size, so that shows when the world is next
        // saved: by the room, now and then, or by a relay room's donor.
        let mut game = mode.start(seats(2).max_snapshot_bytes(1000).relay_keyframes(true));
        play(&mut game, 0..200);
        game.run(secs(25));
        assert_eq!(size_warnings(&game), 1);
    });
}

#[test]
fn a_corrupt_player_who_returns_as_the_match_closes_is_caught() {
    in_every_mode(|mode| {
        for players in [2, 3] {
            let mut game = mode.start(seats(players));
            game.cut(1, secs(2));
            game.corrupt(1, |world| world.hash ^= 1);
            game.run(secs(1));
            game.finish();
            match mode.relay && players == 2 {
                true => assert_count!(game.events(), 1, Event::Undecided { .. }),
                false => assert!(desyncs(&game).len() == 1 && game.worlds_agree()),
            }
        }
    });
}

#[test]
fn a_desync_is_seen_in_a_relay_room_whose_players_are_all_minutes_behind() {
    relayed(|mode| {
        let mut game = mode.start(seats(3));
        (0..3).for_each(|client| game.set_machine(client, Machine::default().step(ms(48))));
        game.run(secs(300));
        game.corrupt(2, |world| world.hash ^= 1);
        await_event!(game, secs(10), Event::Desync { seat: Seat(2), .. });
    });
}

#[test]
fn a_spectator_that_no_snapshot_cures_is_sent_away_after_its_repairs() {
    in_every_mode(|mode| {
        let mut game = mode.start_with(seats(2).spectators(1).max_repairs(2), Buggy::default);
        let spectator = game.watch(mode.link(40));
        game.corrupt(spectator, |world| world.bug = Bug::DivergesEveryStep);
        game.run(secs(30));
        assert_closed(&game, spectator, Reason::Desynced);
        assert_count!(game.events(), 3, Event::SpectatorDesync { .. });
    });
}

#[test]
fn a_slow_players_word_counts_when_the_rooms_world_is_wrong() {
    with_world(|mode| {
        let mut game = mode.start(seats(2).desync_policy(DesyncPolicy::Remove));
        game.freeze(1, secs(5));
        game.corrupt_room(|world| world.hash ^= 1);
        game.run(secs(20));
        assert_count!(game.events(), 1, Event::StandsAlone { .. });
        assert_count!(game.events(), 0, Event::Left { .. });
    });
}

#[test]
fn a_handover_removes_nobody_who_was_spared_because_the_room_stands_alone() {
    with_world(|mode| {
        let mut game = mode.start(seats(4).desync_policy(DesyncPolicy::Remove));
        game.corrupt_room(|world| world.hash ^= 1);
        await_event!(game, secs(5), Event::StandsAlone { .. });
        game.hand_over(ms(100));
        game.run(secs(10));
        finish_together(&mut game);
    });
}

#[test]
fn a_room_whose_world_fits_in_no_snapshot_is_not_recoverable() {
    with_world(|mode| {
        let mut game = mode.start_with(seats(2).max_snapshot_bytes(1000), Heap::default);
        assert!(game.room().is_recoverable());
        game.run_to_tick(103);
        assert!(!game.room().is_recoverable());
    });
}
