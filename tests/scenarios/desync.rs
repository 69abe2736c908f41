//! Blame, repair, the other policies, and diagnosis.

use crate::raw::*;
use crate::support::*;

/// Makes a client's world go wrong at `tick`.
pub fn diverge(game: &mut Game, client: usize, tick: Tick) {
    game.corrupt(client, |world| world.diverge_at = Some(tick));
}

#[test]
fn the_very_tick_of_a_corruption_is_reported_once_and_repaired() {
    in_every_mode(|mode| {
        for (tick, rtt) in [0, 1, 299, 400].into_iter().flat_map(|tick| [(tick, 0), (tick, 300)]) {
            println!("tick {tick} at {rtt} ms");
            let mut game = mode.empty(seats(3));
            game.join_all(mode.link(rtt));
            diverge(&mut game, 1, tick);
            game.run_to_tick(400);
            game.finish();
            assert_eq!((desyncs(&game), game.room().tick()), (vec![(1, tick)], 400));
            assert_count!(game.client_events(1), 1, ClientEvent::Desync { tick: t, .. } if *t == tick);
            assert_closed(&game, 1, Reason::Ended);
            assert!(game.worlds_agree(), "{:?}", game.events());
        }
    });
}

#[test]
fn blame_gives_both_checksums() {
    let mut host = Host::started(seats(1));
    host.ticks(5);
    let truth = host.world().hash;
    host.send(0, &checksum(5, 0xbad));
    let blame = Event::Desync { seat: Seat(0), tick: 5, expected: truth, actual: 0xbad };
    assert!(host.events.contains(&blame), "{:?}", host.events);
}

#[test]
fn a_player_in_limbo_does_not_blind_the_check() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(3 + u16::from(mode.relay)));
        game.cut(0, secs(20));
        diverge(&mut game, 1, 60);
        game.run_to_tick(70);
        assert_eq!(desyncs(&game), [(1, 60)]);
    });
}

#[test]
fn a_silent_player_does_not_delay_the_verdict_on_another() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(5));
        game.freeze(0, secs(8));
        diverge(&mut game, 1, 60);
        game.run_to_tick(70);
        assert_eq!(desyncs(&game), [(1, 60)]);
    });
}

#[test]
fn the_rooms_world_outweighs_all_the_clients() {
    with_world(|mode| {
        let mut game = mode.start(seats(3));
        (0..3).for_each(|client| diverge(&mut game, client, 60));
        game.run(secs(3));
        finish_together(&mut game);
        let mut blamed = desyncs(&game);
        blamed.sort_unstable();
        assert_eq!(blamed, [(0, 60), (1, 60), (2, 60)]);
    });
}

#[test]
fn each_checksum_is_compared_or_counted_unverified_however_late() {
    in_every_mode(|mode| {
        for (interval, rtt) in
            [1, 100, 1000].into_iter().flat_map(|n| [(n, 40), (n, 3000), (n, 5000)])
        {
            let mut game =
                mode.start(seats(3).checksum_interval(interval).closing_timeout(secs(9)));
            game.set_link(2, mode.clean_link(rtt));
            game.run_to_tick(3000);
            game.finish();
            let stats = game.room().stats();
            println!("every {interval} at {rtt} ms: {stats:?}");
            assert_eq!(
                stats.verified_ticks + stats.unverified_ticks,
                3000 / u64::from(interval) + 1
            );
            assert!(rtt > 2000 || stats.unverified_ticks == 0);
            // Only a report whose slot has gone is not compared.
            assert_eq!(stats.unverified_reports > 0, (interval, rtt) == (1, 5000));
            assert!(game.worlds_agree() && stats.desyncs == 0);
        }
    });
}

#[test]
fn a_sparse_or_overdue_checksum_still_finds_a_desync() {
    in_every_mode(|mode| {
        for (interval, rtt, found) in [(1, 3000, 950), (100, 5000, 1000), (1000, 5000, 1000)] {
            let mut game = mode.start(seats(3).checksum_interval(interval));
            game.set_link(2, mode.clean_link(rtt));
            diverge(&mut game, 2, 950);
            game.run_to_tick(2500);
            assert_eq!(desyncs(&game), [(2, found)], "every {interval} at {rtt} ms");
        }
    });
}

#[test]
fn the_last_tick_is_checked_whatever_the_interval() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(3).checksum_interval(1000));
        diverge(&mut game, 2, 50);
        game.run_to_tick(77);
        game.finish();
        assert_eq!(desyncs(&game), [(2, 77)]);
        assert!(game.worlds_agree(), "{:?}", game.events());
    });
}

#[test]
fn a_repair_loses_no_command_and_the_others_notice_nothing() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(3));
        diverge(&mut game, 2, 60);
        play(&mut game, 0..100);
        finish_having_run(&mut game, 0..100);
        assert_count!(game.events(), 1, Event::Repaired { seat: Seat(2) });
        assert_count!(game.client_events(2), 1, ClientEvent::Repaired);
        assert_eq!(game.client(0).world().changes(2), ["Joined"]);
        let noticed = [0, 1].map(|client| game.client_events(client)).concat();
        assert_count!(noticed, 0, ClientEvent::Desync { .. } | ClientEvent::SnapshotLoaded { .. });
        assert_count!(noticed, 0, ClientEvent::Undecided { .. });
    });
}

#[test]
fn checksums_from_before_a_repair_are_no_new_desync() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(3));
        game.set_link(2, mode.link(1200).jitter(ms(200)));
        diverge(&mut game, 2, 100);
        game.run(secs(20));
        finish_together(&mut game);
        assert_eq!((desyncs(&game), game.client(2).stats().snapshots), (vec![(2, 100)], 1));
    });
}

#[test]
fn a_diverged_client_that_reconnects_gets_a_snapshot_even_if_it_was_never_told() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(3));
        diverge(&mut game, 2, 60);
        await_event!(game, secs(2), Event::Desync { .. });
        game.cut(2, ms(100));
        game.run(secs(3));
        finish_together(&mut game);
        assert_count!(game.events(), 1, Event::Reconnecting { by: Resync::Snapshot, .. });
        assert_eq!(desyncs(&game), [(2, 60)]);
    });
}

#[test]
fn a_world_that_went_wrong_while_away_is_caught_on_return() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(3));
        game.cut(2, secs(1));
        diverge(&mut game, 2, 45);
        game.run(secs(4));
        finish_together(&mut game);
        // A majority judges only those who were there to be part of it.
        let found = if mode.relay { 60..70 } else { 45..46 };
        assert!(matches!(desyncs(&game)[..], [(2, tick)] if found.contains(&tick)));
    });
}

#[test]
fn a_client_that_keeps_diverging_gets_three_repairs_with_back_off_and_is_removed() {
    in_every_mode(|mode| {
        let mut game = mode.start_with(seats(3), Buggy::default);
        game.corrupt(2, |world| world.bug = Bug::DivergesEveryStep);
        let [first, second, third] = [1, 2, 3].map(|count| {
            assert!(game.run_until(secs(20), |game| game.client(2).stats().snapshots == count));
            game.now()
        });
        assert!(
            second - first >= ms(450) && third - second >= ms(950),
            "{first:?} {second:?} {third:?}"
        );
        game.run(secs(20));
        assert_count!(game.events(), 3, Event::Repaired { .. });
        assert_count!(game.events(), 1, Event::Left { seat: Seat(2), reason: Reason::Desynced });
        assert_closed(&game, 2, Reason::Desynced);
    });
}

#[test]
fn rare_desyncs_are_always_repaired() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(3));
        for _ in 0..6 {
            game.corrupt(2, |world| world.hash ^= 1);
            game.run(secs(25));
        }
        finish_together(&mut game);
        assert_count!(game.events(), 6, Event::Repaired { seat: Seat(2) });
    });
}

#[test]
fn report_only_says_it_once_and_leaves_the_repair_to_the_host() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(3).desync_policy(DesyncPolicy::Report));
        diverge(&mut game, 2, 60);
        play(&mut game, 0..200);
        assert_eq!((desyncs(&game), game.client(2).stats().snapshots), (vec![(2, 60)], 0));
        game.room_mut().repair(Seat(2)).unwrap();
        finish_having_run(&mut game, 0..200);
        assert_count!(game.events(), 1, Event::Repaired { seat: Seat(2) });
        assert_count!(game.events(), 0, Event::ChecksumTimeout { .. });
    });
}

#[test]
fn remove_at_once_takes_the_seat_and_the_rest_play_on() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(3).desync_policy(DesyncPolicy::Remove));
        diverge(&mut game, 2, 60);
        game.run(secs(3));
        assert_closed(&game, 2, Reason::Desynced);
        assert_count!(game.client_events(2), 1, ClientEvent::Desync { tick: 60, .. });
        game.finish();
        assert!(game.worlds_agree());
        assert_eq!(game.client(0).world().changes(2), ["Joined", "Left"]);
    });
}

#[test]
fn a_diagnosis_names_the_field_under_every_policy() {
    in_every_mode(|mode| {
        for policy in [DesyncPolicy::Repair, DesyncPolicy::Report, DesyncPolicy::Remove] {
            let config = seats(3).diagnose(true).desync_policy(policy);
            let mut game = mode.start_with(config, || Log::with_ballast(50_000));
            game.corrupt(2, |world| (world.hash, world.ballast[17]) = (0, 39));
            (0..100).for_each(|number| game.submit(0, &padded(number, 1000)).unwrap());
            await_event!(game, secs(3), Event::Diagnosis { seat: Seat(2), .. });
            let diff = game.events().iter().find_map(|event| match event {
                Event::Diagnosis { expected, actual, .. } => {
                    let load = |state| {
                        let mut world = Log::default();
                        world.load(state).map(|()| world).unwrap()
                    };
                    Some(diff::values(&load(expected), &load(actual)))
                }
                _ => None,
            });
            // Commands run every tick, so states of different ticks would differ in those too.
            let diff = diff.unwrap();
            assert_eq!(diff.differences().len(), 2, "{diff}");
            assert!(diff.to_string().contains("ballast[17]: 7 != 39"), "{diff}");
            game.run(secs(3));
            assert_count!(
                game.events(),
                usize::from(policy == DesyncPolicy::Repair),
                Event::Repaired { .. }
            );
            assert_count!(
                game.events(),
                usize::from(policy == DesyncPolicy::Remove),
                Event::Left { .. }
            );
        }
    });
}

#[test]
fn a_state_over_the_limit_is_not_diagnosed_but_is_repaired() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(3).diagnose(true).max_snapshot_bytes(1000));
        game.corrupt(2, |world| *world = Log::with_ballast(2000));
        game.run(secs(3));
        finish_together(&mut game);
        assert_count!(game.events(), 1, Event::DiagnosisFailed { seat: Seat(2) });
        assert_count!(game.events(), 0, Event::Disconnected { .. });
    });
}

#[test]
fn dropping_during_a_diagnosis_does_not_escape_the_policy() {
    in_every_mode(|mode| {
        for policy in [DesyncPolicy::Repair, DesyncPolicy::Remove] {
            let mut game = mode.start(seats(3).diagnose(true).desync_policy(policy));
            diverge(&mut game, 2, 60);
            await_event!(game, secs(2), Event::Desync { .. });
            game.cut(2, ms(100));
            game.run(secs(3));
            assert_count!(game.events(), 1, Event::DiagnosisFailed { seat: Seat(2) });
            assert_count!(game.events(), 1, Event::Repaired { .. } | Event::Left { .. });
            assert_eq!(state(&game, 2) == SeatState::Left, policy == DesyncPolicy::Remove);
        }
    });
}

#[test]
fn tick_zero_is_checked_after_a_long_lobby() {
    in_every_mode(|mode| {
        let mut game = mode.empty(seats(3));
        let early = game.join(mode.link(40));
        diverge(&mut game, early, 0);
        game.run(secs(20));
        game.join_all(mode.link(40));
        finish_together(&mut game);
        assert_eq!(desyncs(&game), [(0, 0)]);
    });
}

#[test]
fn a_repair_by_the_host_mends_a_desync_that_was_not_yet_found() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(3).checksum_interval(1000));
        game.corrupt(0, |world| world.hash ^= 1);
        game.room_mut().repair(Seat(0)).unwrap();
        play(&mut game, 0..20);
        finish_having_run(&mut game, 0..20);
        assert_eq!(desyncs(&game), []);
    });
}

#[test]
fn two_players_who_diverge_together_are_each_diagnosed() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(5).diagnose(true));
        diverge(&mut game, 0, 60);
        diverge(&mut game, 1, 62);
        game.run(secs(6));
        finish_together(&mut game);
        assert_eq!(desyncs(&game), [(0, 60), (1, 62)]);
        assert_count!(game.events(), 2, Event::Diagnosis { .. });
    });
}
