//! Saving a match, and continuing it in another.

use lockstep_room::replay::{Player, Reader};
use serde::{Deserialize, Serialize};

use crate::support::*;

/// Through its file.
fn stored(saved: &SavedGame) -> SavedGame {
    SavedGame::read(&saved.to_bytes()).unwrap()
}

fn saved_by_room<S: Simulation>(game: &mut Match<S>) -> Option<SavedGame> {
    let seen = game.events().len();
    game.room_mut().save_game().unwrap();
    let is_answer = |event: &&Event| matches!(event, Event::GameSaved(_) | Event::SaveFailed);
    assert!(game.run_until(secs(30), |game| game.events()[seen..].iter().any(|it| is_answer(&it))));
    match game.events()[seen..].iter().find(is_answer) {
        Some(Event::GameSaved(saved)) => Some(stored(saved)),
        _ => None,
    }
}

/// A new match, with new tickets.
fn sequel(saved: &SavedGame) -> RoomConfigBuilder {
    let tickets = (0..saved.setup().seats as u8).map(|seat| ticket(100 + seat));
    RoomConfig::builder(2).saved_game(saved.clone()).tickets(tickets)
}

fn played(mode: Mode, count: u16) -> Game {
    let mut game = mode.start(seats(count).tick_rate(20).setup_data("map").seed(9));
    play(&mut game, 0..10);
    game.run(secs(1));
    game
}

#[test]
fn a_game_that_a_room_or_a_client_saved_continues_in_either_kind_of_room() {
    in_every_mode(|before| {
        let mut old = played(before, 2);
        let saves = [stored(&old.client(1).save_game().unwrap()), saved_by_room(&mut old).unwrap()];
        for (saved, relay) in saves.iter().flat_map(|saved| [(saved, false), (saved, true)]) {
            let mut game = Mode { relay, ..before }.empty(sequel(saved).record(true));
            game.join_all(before.link(40));
            game.run_to_tick(saved.tick() + 1);
            assert_eq!(game.client(1).setup(), old.client(1).setup());
            play(&mut game, 10..20);
            finish_having_run(&mut game, 0..20);
            // To the world, nothing has happened to the seats.
            assert_eq!(game.client(0).world().changes(1), ["Joined"]);

            let mut replay =
                Player::new(Reader::new(game.recording()), "", Log::default()).unwrap();
            assert_eq!(replay.tick(), saved.tick());
            replay.play_to_end().unwrap();
            assert_eq!(replay.world(), game.client(0).world());
        }
    });
}

#[test]
fn the_world_is_told_who_has_not_come_and_who_is_new() {
    in_every_mode(|mode| {
        let mut old = played(mode, 4);
        old.client_mut(3).leave();
        old.cut(1, secs(1000));
        old.run(secs(1));
        // It knows of the seats only by its snapshot.
        old.restart(0);
        old.run(secs(3));
        let saved = old.client(0).save_game().unwrap();
        use SeatState::*;
        assert_eq!(saved.seats(), [Connected, Disconnected, Connected, Left]);

        let mut game = mode.empty(sequel(&saved));
        let come = |game: &mut Game, seat: u8| {
            stranger(game, ClientConfig::builder(ticket(100 + seat)), mode.link(40))
        };
        [0, 1, 3].into_iter().for_each(|seat| _ = come(&mut game, seat));
        game.run(secs(1));
        game.room_mut().start();
        game.run(secs(2));
        come(&mut game, 2);
        game.run(secs(3));
        finish_together(&mut game);
        let changes = game.client(0).world().seat_changes.iter().filter(|it| it.0 > saved.tick());
        let changes = Vec::from_iter(changes.map(|it| (it.1.0, it.2.as_str())));
        assert_eq!(
            changes,
            [(1, "Reconnected"), (2, "Disconnected"), (3, "Joined"), (2, "Reconnected")]
        );
    });
}

#[test]
fn a_survivor_hosts_on_when_the_listen_server_is_gone() {
    let mut old = Match::listen(seats(3).build().unwrap(), Log::default);
    old.join_all(Link::ms(40));
    play(&mut old, 0..10);
    old.run(secs(1));
    old.stall_host(secs(10_000));
    old.run(secs(200));
    assert_closed(&old, 1, Reason::Unreachable);
    let saved = old.client(1).save_game().unwrap();

    // The first ticket is the new host's, and an open seat goes to a stranger.
    let mut game =
        Match::listen(RoomConfig::builder(2).saved_game(saved).build().unwrap(), Log::default);
    game.join(Link::ms(40));
    game.run(secs(1));
    game.room_mut().start();
    game.submit(1, &command(10)).unwrap();
    game.run(secs(1));
    finish_together(&mut game);
    assert_eq!(game.client(1).world().numbers(1), Vec::from_iter(0..11));
    assert_eq!(game.client(1).world().changes(2), ["Joined", "Left"]);
}

#[test]
fn a_saved_game_waits_in_a_lobby_through_a_handover_and_everyone_leaving() {
    in_every_mode(|mode| {
        let saved = played(mode, 2).client(0).save_game().unwrap();
        for lobby in [false, true] {
            let mut game =
                mode.empty(sequel(&saved).lobby(lobby).spectators(1).spectator_delay(secs(5)));
            game.join(mode.link(40));
            game.run(secs(5));
            game.restart(0);
            game.hand_over(secs(1));
            game.run(secs(40));
            assert_eq!(game.client(0).status(), ClientStatus::Lobby);
            if lobby {
                assert_eq!(game.room_mut().set_setup("other"), Err(RequestError::NotNow));
            }
            game.join(mode.link(40));
            game.watch(mode.link(40));
            (0..2).for_each(|client| _ = game.client_mut(client).set_ready(true));
            game.run_to_tick(saved.tick() + 1);
            play(&mut game, 10..20);
            finish_having_run(&mut game, 0..20);
        }
    });
}

/// A later build of [`Log`], which has one more field and can load the earlier one's state.
#[derive(Default, Serialize, Deserialize)]
struct Newer {
    log: Log,
    steps: u64,
}

impl Simulation for Newer {
    type Command = Command;

    fn step(&mut self, frame: &Frame<'_, Command>) {
        self.log.step(frame);
        self.steps += 1;
    }

    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        codec::encode(self, out)
    }

    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        codec::decode_into(self, bytes).or_else(|_| self.log.load(bytes))
    }
}

#[test]
fn a_newer_build_continues_it_if_its_load_accepts_the_state() {
    in_every_mode(|mode| {
        let saved = played(mode, 2).client(0).save_game().unwrap();
        let config = sequel(&saved).build_id("2.0").record(true).build().unwrap();
        let mut game = if mode.relay {
            Match::relay(config.clone(), Newer::default)
        } else {
            Match::new(config.clone(), Newer::default)
        };
        game.hand_over(ms(0));
        game.join_all(mode.link(40));
        game.run(secs(4));
        game.restart(1);
        game.run(secs(3));
        finish_together(&mut game);
        assert_eq!(game.client(1).world().log.numbers(0), Vec::from_iter(0..10));
        assert_count!(game.events(), 0, Event::Desync { .. } | Event::SnapshotRejected { .. });
        let mut replay =
            Player::new(Reader::new(game.recording()), "2.0", Newer::default()).unwrap();
        replay.play_to_end().unwrap();
        assert_eq!(replay.world().steps, game.client(0).world().steps);

        assert!(Room::new(config, Buggy::with(Bug::FailsToLoad)).is_err());
        // The same build must give the same world.
        assert!(Room::new(sequel(&saved).build().unwrap(), Newer::default()).is_err());
    });
}

#[test]
fn a_config_that_contradicts_the_saved_game_names_the_setting() {
    let saved = played(Mode { relay: false, datagrams: false }, 2).client(0).save_game().unwrap();
    let with = || RoomConfig::builder(2).saved_game(saved.clone());
    let wrong = [
        with().seats(3),
        with().tick_rate(30),
        with().seed(1),
        with().setup_data("x"),
        with().max_snapshot_bytes(1),
    ];
    let fields = wrong.map(|config| config.build().unwrap_err().field());
    assert_eq!(fields, ["seats", "tick_rate", "seed", "setup_data", "saved_game"]);
}

#[test]
fn save_and_quit_saves_even_in_a_pause() {
    in_every_mode(|mode| {
        let mut game = played(mode, 2);
        game.room_mut().pause();
        game.room_mut().save_game().unwrap();
        let tick = game.room().tick();
        game.finish();
        assert_count!(game.events(), 1, Event::GameSaved(saved) if saved.tick() >= tick);
        assert_eq!(game.room_mut().save_game(), Err(RoomError::Ended));
    });
}

#[test]
fn a_relay_passes_over_a_donor_whose_bytes_do_not_have_the_agreed_checksum() {
    relayed(|mode| {
        let mut game = mode.start_with(seats(3), Newer::default);
        game.room_mut().pause();
        game.run(secs(1));
        game.corrupt(0, |world| world.steps = 0);
        let saved = saved_by_room(&mut game).unwrap();
        assert_eq!(codec::decode::<Newer>(saved.state()).unwrap().steps, saved.tick());
    });
}

#[test]
fn with_no_world_that_is_fit_to_save_the_caller_is_told() {
    in_every_mode(|mode| {
        let mut game = mode.empty(seats(3).desync_policy(DesyncPolicy::Report));
        game.join_all(mode.link(40));
        assert_eq!(game.client(0).save_game(), Err(SavedGameError::NoWorld));
        assert_eq!(game.room_mut().save_game(), Err(RoomError::NotStarted));
        game.run(secs(1));
        game.corrupt(0, |world| world.hash ^= 1);
        game.run(secs(1));
        assert_eq!(game.client(0).save_game(), Err(SavedGameError::NoWorld));

        let mut game = mode.start_with(seats(2), || Buggy::with(Bug::FailsToSave));
        assert!(matches!(game.client(0).save_game(), Err(SavedGameError::World(_))));
        assert_eq!(saved_by_room(&mut game), None);
    });
}
