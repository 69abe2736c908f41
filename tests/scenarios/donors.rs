//! In a relay room no player loses a seat while frames or a right snapshot can be had, or may yet be.

use lockstep_room::replay::{Player, Reader};
use lockstep_room::testkit::Machine;

use crate::raw::*;
use crate::support::*;

#[test]
fn a_donor_is_not_blamed_for_another_players_late_vote() {
    let troubles: [fn(&mut Game, Mode); 3] = [
        |game, mode| game.set_link(1, mode.link(2500)),
        |game, mode| game.set_link(1, mode.link(6000)),
        |game, _| game.set_machine(1, Machine::default().step(ms(48))),
    ];
    relayed(|mode| {
        for (trouble, after) in troubles.into_iter().flat_map(|it| [(it, 9), (it, 14), (it, 30)]) {
            let mut game = mode.start(seats(3));
            trouble(&mut game, mode);
            game.run(secs(after));
            game.restart(2);
            await_event!(game, secs(15), Event::Reconnected { seat: Seat(2) });
            assert_count!(
                game.events(),
                0,
                Event::DonorFailed { seat: Seat(0) } | Event::Left { .. }
            );
        }
    });
}

/// Seals ticks that the connections in `voters` report the checksum 7 for.
fn vote(host: &mut Host<NoWorld>, voters: &[ConnId], ticks: u64) {
    for _ in 0..ticks {
        host.ticks(1);
        // The room may have asked again about the tick before.
        for tick in [host.room.tick() - 1, host.room.tick()] {
            voters.iter().for_each(|&conn| host.send(conn, &checksum(tick, 7)));
        }
    }
}

/// Uploads a small state for each of the room's requests to `conn` after the first `answered`.
fn donate(host: &mut Host<NoWorld>, conn: ConnId, answered: &mut usize) {
    let probes =
        host.sent_to(conn).filter_map(|bytes| codec::decode::<(u8, Tick, Option<u64>)>(bytes).ok());
    let ids: Vec<_> = probes.filter(|probe| probe.0 == 6).filter_map(|probe| probe.2).collect();
    for id in &ids[std::mem::replace(answered, ids.len())..] {
        host.send(conn, &encode(&(5u8, id, 1u8)));
        host.send(conn, &encode(&(6u8, id, vec![0u8])));
    }
}

fn was_offered_a_snapshot(host: &Host<NoWorld>, conn: ConnId) -> bool {
    host.sent_to(conn).any(|bytes| bytes[0] == 4)
}

#[test]
fn a_donor_that_announces_a_huge_state_and_trickles_is_passed_over() {
    let mut host = Host::of(Room::relay(seats(5).build().unwrap())).filled();
    vote(&mut host, &[0, 1, 2, 3, 4], 30);
    host.connect(9, &hello(ticket(4), Held::Spoiled));
    host.send(0, &encode(&(5u8, 1u8, 64u64 << 20)));
    let mut answered = 0;
    for _ in 0..7 {
        host.send(0, &encode(&(6u8, 1u8, vec![0u8; 8192])));
        host.send(9, &ack(0));
        vote(&mut host, &[0, 1, 2, 3], 30);
        donate(&mut host, 1, &mut answered);
    }
    assert!(was_offered_a_snapshot(&host, 9));
    assert_count!(host.events, 1, Event::DonorFailed { .. });
    assert_count!(host.events, 1, Event::DonorFailed { seat: Seat(0) });
}

#[test]
fn a_player_who_never_votes_does_not_keep_another_from_its_snapshot() {
    let mut host = Host::of(Room::relay(seats(3).build().unwrap())).filled();
    host.connect(9, &hello(ticket(2), Held::Spoiled));
    let mut answered = [0, 0];
    for _ in 0..15 {
        host.send(9, &ack(0));

        vote(&mut host, &[0], 30);
        [0, 1].into_iter().for_each(|conn| donate(&mut host, conn, &mut answered[conn as usize]));
    }
    assert!(was_offered_a_snapshot(&host, 9), "{:?}", host.events);
}

#[test]
fn a_player_whose_only_donor_leaves_as_it_returns_comes_back_by_frames() {
    relayed(|mode| {
        for (protocol, away, limbo) in [(1, 4, 30), (2, 4, 30), (2, 25, 30)] {
            let mut game = mode.empty(seats(2).limbo(secs(limbo)));
            game.join(mode.link(40));
            game.join_with(game.next_config().max_protocol(protocol), mode.link(40));
            game.run(secs(20));
            game.cut(1, secs(away));
            game.submit(1, &command(0)).unwrap();
            await_event!(game, secs(away + 2), Event::Reconnecting { by: Resync::Snapshot, .. });
            game.room_mut().kick(Seat(0), "").unwrap();
            await_event!(game, secs(2), Event::Reconnected { seat: Seat(1) });
            game.run(secs(1));
            game.finish();
            assert_eq!(
                (game.client(1).stats().snapshots, game.client(1).world().numbers(1)),
                (0, vec![0])
            );
            assert!(game.client(1).reached_end());
        }
    });
}

#[test]
fn a_player_returns_by_frames_when_no_right_snapshot_can_be_had() {
    let troubles: [fn(&mut Match<Buggy>); 3] = [
        |game| game.corrupt(0, |world| world.bug = Bug::FailsToSave),
        |game| game.corrupt(0, |world| world.bug = Bug::SavesAnotherState),
        |game| game.set_machine(0, Machine::default().save(secs(100))),
    ];
    relayed(|mode| {
        for trouble in troubles {
            let mut game = mode.start_with(seats(2), Buggy::default);
            trouble(&mut game);
            game.cut(1, secs(4));
            game.submit(1, &command(0)).unwrap();
            await_event!(game, secs(20), Event::Reconnected { seat: Seat(1) });
            game.run(secs(1));
            assert_eq!(game.client(1).world().log.numbers(1), [0]);
            assert_count!(game.events(), 0, Event::Desync { .. });
        }
    });
    with_world(|mode| {
        let mut game = mode.start_with(seats(2), Buggy::default);
        game.corrupt_room(|world| world.bug = Bug::FailsToSave);
        game.cut(1, secs(4));
        await_event!(game, secs(10), Event::Reconnected { seat: Seat(1) });
        finish_together(&mut game);
    });
}

#[test]
fn a_donor_that_saves_another_state_does_not_cost_a_laggard_its_seat() {
    relayed(|mode| {
        let mut game = mode.start_with(seats(2), Buggy::default);
        game.corrupt(0, |world| world.bug = Bug::SavesAnotherState);
        game.set_machine(1, Machine::default().step(ms(48)));
        await_event!(game, secs(30), Event::SnapshotRejected { .. });
        game.run(secs(90));
        game.set_machine(1, Machine::default());
        game.run(secs(10));
        finish_together(&mut game);
    });
}

#[test]
fn a_player_who_rejects_a_snapshot_gets_the_next_from_another_donor_however_slow() {
    relayed(|mode| {
        let mut game = mode.start_with(seats(3), Buggy::default);
        game.set_link(0, mode.clean_link(5000));
        game.corrupt(1, |world| world.bug = Bug::SavesAnotherState);
        game.run(secs(20));
        assert!(game.room().player(Seat(0)).unwrap().lagging);
        game.restart(2);
        await_event!(game, secs(40), Event::Reconnected { seat: Seat(2) });
        assert_count!(game.events(), 1, Event::SnapshotRejected { .. });
    });
}

#[test]
fn a_player_waits_out_a_pause_or_a_tie_for_its_donor() {
    relayed(|mode| {
        let mut game = mode.start(seats(2));
        game.run(secs(20));
        game.cut(0, secs(45));
        game.room_mut().pause();
        game.restart(1);
        await_event!(game, secs(50), Event::Reconnected { seat: Seat(1) });
        finish_together(&mut game);

        let mut game = mode.start(seats(3));
        game.run(secs(20));
        game.cut(2, secs(2));
        game.corrupt(1, |world| world.hash ^= 1);
        game.restart(2);
        game.run(secs(60));
        game.room_mut().pick(Seat(0)).unwrap();
        game.run(secs(5));
        finish_together(&mut game);
    });
}

/// Every player gives as much as its budget allows, for this many ticks.
fn use_the_whole_budget(game: &mut Game, ticks: u32) {
    for number in 0..ticks {
        (0..game.clients()).for_each(|player| _ = game.submit(player, &padded(number, 1080)));
        game.run(secs(1) / 30);
    }
}

#[test]
fn eighty_players_who_use_their_whole_budget_all_play_on() {
    let mut game = started(seats(80), true, Link::ms(150));
    use_the_whole_budget(&mut game, 360);
    assert!(game.room().tick() - game.client(0).tick() < 10);
    assert!(game.room().stats().commands > 80 * 340);
    assert_count!(game.events(), 0, Event::Left { .. } | Event::Disconnected { .. });
}

#[test]
fn commands_wait_when_no_player_can_take_more_frames() {
    relayed(|mode| {
        let config = seats(4).max_unacked_bytes(8 << 10).history_bytes(200_000);
        let mut game = started(config, true, mode.link(150));
        use_the_whole_budget(&mut game, 300);
        game.run(secs(30));
        finish_together(&mut game);
        assert_count!(game.events(), 0, Event::Left { .. } | Event::Disconnected { .. });
    });
}

#[test]
fn one_wrong_keyframe_does_not_sink_a_restored_room() {
    relayed(|mode| {
        for (bad, age) in (0..4).flat_map(|bad| [3, 35, 65, 95].map(|age| (bad, age))) {
            let config = seats(4).relay_keyframes(true).build().unwrap();
            let mut game = Match::relay(config, Buggy::default);
            game.join_all(mode.link(40));
            game.corrupt(bad, |world| world.bug = Bug::SavesAnotherState);
            game.run(secs(age));
            let checkpoint = game.room_mut().checkpoint().unwrap();
            game.run(secs(2));
            game.crash(&checkpoint, ms(100));
            game.run(secs(10));
            finish_together(&mut game);
        }
    });
}

#[test]
fn the_host_can_tell_whether_a_relays_checkpoint_would_survive_a_crash() {
    relayed(|mode| {
        for keyframes in [false, true] {
            let mut game = mode.start(seats(2).relay_keyframes(keyframes));
            game.run(secs(20));
            assert_eq!(game.room().is_recoverable(), keyframes);
            let checkpoint = game.room_mut().checkpoint().unwrap();
            game.run(secs(1));
            game.crash(&checkpoint, ms(100));
            game.run(secs(5));
            assert_eq!(game.room().phase() == Phase::Running, keyframes);
        }
    });
}

/// Counts its steps, which a load does not undo.
#[derive(Default)]
struct Counted(Log, u64);

impl Simulation for Counted {
    type Command = Command;

    fn start(&mut self, setup: &Setup) -> Result<(), StateError> {
        self.0.start(setup)
    }
    fn step(&mut self, frame: &Frame<'_, Command>) {
        self.1 += 1;
        self.0.step(frame);
    }
    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        self.0.save(out)
    }
    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        self.0.load(bytes)
    }
    fn checksum(&self, scratch: &mut Vec<u8>) -> Result<u64, StateError> {
        self.0.checksum(scratch)
    }
}

#[test]
fn a_relays_replay_seeks_by_keyframes_and_plays_from_a_crash() {
    relayed(|mode| {
        for crashes in [false, true] {
            let mut game = mode.start(seats(2).record(true).relay_keyframes(true));
            game.run(secs(100));
            if crashes {
                let checkpoint = game.room_mut().checkpoint().unwrap();
                game.run(secs(1));
                game.crash(&checkpoint, ms(100));
            }
            game.run(secs(500));
            finish_together(&mut game);
            let mut player =
                Player::new(Reader::new(game.recording()), "", Counted::default()).unwrap();
            player.play_to_end().unwrap();
            assert_eq!(&player.world().0, game.client(0).world());
            let steps = player.world().1;
            player.seek(game.room().tick() - 1).unwrap();
            assert!(player.world().1 - steps <= 900);
        }
    });
}
