//! What a large world costs to send, to store and to save.

use lockstep_room::replay::{Player, Reader};
use lockstep_room::testkit::Machine;

use crate::support::*;

const MB: usize = 1_000_000;

type Large = Match<'static, Terrain>;

fn start(mode: Mode, config: RoomConfigBuilder, ground: Vec<u8>) -> Large {
    mode.start_with(config, move || Terrain::new(ground.clone(), 60))
}

fn traffic(game: &Large, client: usize) -> usize {
    let stats = game.client(client).stats();
    (stats.bytes_sent + stats.bytes_received) as usize
}

/// Returns the bytes that it took each player, in both directions.
fn repair(game: &mut Large, damage: impl FnOnce(&mut Terrain)) -> Vec<usize> {
    let before = Vec::from_iter((0..game.clients()).map(|it| traffic(game, it)));
    game.corrupt(0, damage);
    await_event!(game, secs(60), Event::Repaired { .. });
    let costs =
        before.iter().enumerate().map(|(client, before)| traffic(game, client) - before).collect();
    game.finish();
    assert!(game.worlds_agree());
    assert_count!(game.events(), 0, Event::SnapshotRejected { .. } | Event::DonorFailed { .. });
    costs
}

fn text(len: usize) -> Vec<u8> {
    let words = ["grass ", "stone ", "water ", "a deep forest "];
    noise(1, len / 6 + 1)
        .iter()
        .flat_map(|&it| words[usize::from(it % 4)].bytes())
        .take(len)
        .collect()
}

#[test]
fn ten_megabytes_that_differ_in_sixty_places_cost_under_500_kb() {
    in_every_mode(|mode| {
        let costs = repair(&mut start(mode, seats(3), noise(1, 10 * MB)), |world| world.dig(60));
        assert!(costs[0] < 500_000, "{costs:?}");
    });
}

#[test]
fn a_repair_at_any_moment_of_a_download_costs_neither_the_connection_nor_the_world() {
    in_every_mode(|mode| {
        for wait in (0..1200).step_by(100) {
            let mut game = start(mode, seats(3), noise(1, 60_000));
            game.set_machine(0, Machine::default().load(ms(700)));
            game.room_mut().repair(Seat(0)).unwrap();
            game.run(ms(wait));
            game.room_mut().repair(Seat(0)).unwrap();
            game.run(secs(5));
            assert_eq!(game.client(0).status(), ClientStatus::Playing, "after {wait} ms");
            assert_count!(game.events(), 0, Event::Disconnected { .. });
        }
    });
}

#[test]
fn a_donor_sends_only_what_differs_from_the_relays_keyframe() {
    relayed(|mode| {
        let mut game = start(mode, seats(3).relay_keyframes(true), noise(1, 2 * MB));
        game.run(secs(10));
        let costs = repair(&mut game, |world| world.dig(10));
        assert!(costs.iter().all(|&cost| cost < 100_000), "{costs:?}");
    });
}

#[test]
fn a_player_who_was_away_for_long_gets_only_what_changed_meanwhile() {
    with_world(|mode| {
        let mut game = start(mode, seats(2), noise(1, 2 * MB));
        let before = traffic(&game, 0);
        game.cut(0, secs(15));
        await_event!(game, secs(30), Event::Reconnected { .. });
        assert_eq!(game.client(0).stats().snapshots, 1);
        assert!(traffic(&game, 0) - before < 50_000);
    });
}

#[test]
fn a_world_with_nothing_in_common_comes_compressed_from_the_room_and_from_a_donor() {
    in_every_mode(|mode| {
        let costs = repair(&mut start(mode, seats(3), text(MB)), |world| world.ground.clear());
        assert!(costs.iter().all(|&cost| cost < MB / 2), "{costs:?}");
    });
}

#[test]
fn an_old_client_and_a_room_that_opts_out_move_the_whole_state() {
    let mode = Mode { relay: false, datagrams: false };
    let costs =
        repair(&mut start(mode, seats(2).pack_snapshots(false), text(MB)), |world| world.dig(1));
    assert!(costs[0] > MB, "{costs:?}");

    let mut game = Match::new(seats(1).build().unwrap(), || Terrain::new(text(MB), 60));
    game.join_with(game.next_config().max_protocol(1), Link::ms(40));
    game.run_to_tick(5);
    assert!(repair(&mut game, |world| world.dig(1))[0] > MB);
}

#[test]
fn a_delta_that_is_rejected_is_followed_by_the_whole_state() {
    /// Its first load goes wrong, as one would after two pieces had the same hash.
    struct Unlucky(Terrain, bool);
    impl Simulation for Unlucky {
        type Command = u8;
        fn step(&mut self, frame: &Frame<'_, u8>) {
            self.0.step(frame);
        }
        fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
            self.0.save(out)
        }
        fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
            self.0.load(bytes).map(|()| self.0.ground[9] ^= u8::from(std::mem::take(&mut self.1)))
        }
    }
    let mode = Mode { relay: false, datagrams: false };
    let mut game = mode.start_with(seats(1), || Unlucky(Terrain::new(noise(1, 200_000), 0), true));
    game.corrupt(0, |world| world.0.total += 1);
    await_event!(game, secs(5), Event::SnapshotRejected { .. });
    assert!(game.client(0).stats().bytes_received < 10_000);
    await_event!(game, secs(5), Event::Repaired { .. });
    assert!(game.client(0).stats().bytes_received > 200_000);
}

#[test]
fn a_snapshot_and_a_checkpoint_save_the_world_once() {
    // With the default checksum, and at a tick that had only a quick one.
    for full_interval in [0, 1000] {
        let mode = Mode { relay: false, datagrams: false };
        let mut game = mode.start_with(seats(1), move || Terrain::new(text(5000), full_interval));
        game.room_mut().pause();
        let saves = |game: &Large| game.room().world().unwrap().saves.get();
        let before = saves(&game);
        game.room_mut().checkpoint().unwrap();
        game.room_mut().save_game().unwrap();
        assert_eq!(saves(&game) - before, 2);
    }
}

#[test]
fn a_large_keyframe_is_written_over_many_polls_unless_it_is_flushed() {
    for flushes in [false, true] {
        let config = seats(1).record(true).build().unwrap();
        let mut game = Match::new(config, || Terrain::new(noise(1, 20 * MB), 1000));
        game.room_mut().start();
        game.run(ms(40));
        assert!(game.room().tick() > 0 && game.recording().len() < MB);
        let mut file = game.recording().to_vec();
        match flushes {
            true => file.extend(game.room_mut().flush_replay()),
            false => file = (game.run(secs(1)), game.recording().to_vec()).1,
        }
        assert!(file.len() > 20 * MB);
        Player::new(Reader::new(file), "", Terrain::new(noise(1, 20 * MB), 1000))
            .unwrap()
            .step()
            .unwrap();
    }
}

#[test]
fn compressed_replays_checkpoints_and_saved_games_are_smaller_and_open() {
    in_every_mode(|mode| {
        let config = || {
            seats(2)
                .record(true)
                .relay_keyframes(true)
                .keyframe_interval(secs(4))
                .compress_files(true)
        };
        let mut game = start(mode, config(), text(MB));
        game.run(secs(5));
        let checkpoint = game.room_mut().checkpoint().unwrap();
        let restored =
            Room::restore(config().build().unwrap(), Terrain::new(Vec::new(), 60), &checkpoint, 1);
        assert!(checkpoint.len() < MB / 2 && restored.unwrap().world().unwrap().ground == text(MB));

        game.room_mut().save_game().unwrap();
        game.finish();
        let saved = game
            .events()
            .iter()
            .find_map(|it| if let Event::GameSaved(it) = it { Some(it) } else { None });
        let bytes = saved.unwrap().to_compressed_bytes();
        assert!(bytes.len() < MB / 2 && SavedGame::read(&bytes).ok().as_ref() == saved);

        assert!(game.recording().len() < MB);
        let open = |reader| Player::new(reader, "", Terrain::new(text(MB), 60));
        let mut player = open(Reader::new(game.recording())).unwrap();
        player.seek(game.room().tick()).unwrap();
        assert_eq!(player.world().total, game.client(0).world().total);
        let played = open(Reader::new(game.recording()).with_record_limit(MB / 2))
            .and_then(|mut it| it.play_to_end());
        assert!(matches!(played, Err(replay::Error::RecordTooLarge { .. })), "{played:?}");
    });
}
