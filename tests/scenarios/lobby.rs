//! Choosing and getting ready, before any world is built.

use std::cell::RefCell;
use std::rc::Rc;

use lockstep_room::replay::{Player, Reader};

use crate::support::*;

fn lobby(count: u16) -> RoomConfigBuilder {
    seats(count).lobby(true).lobby_leader(true).spectators(1).setup_data("forest")
}

/// Everyone has come, one after the other.
fn gathered(mode: Mode, config: RoomConfigBuilder, players: u64) -> Game {
    let mut game = mode.empty(config);
    for player in 0..players {
        game.join(mode.clean_link(40 + 60 * player));
        game.run(ms(500));
    }
    game
}

fn ready(game: &mut Game, client: usize) {
    ask(game, client, |client| client.set_ready(true)).unwrap();
}

#[test]
fn everyone_sees_who_is_there_with_state_ping_flag_and_profile() {
    in_every_mode(|mode| {
        let mut game = gathered(mode, lobby(4), 3);
        ask(&mut game, 1, |client| client.set_profile("Bo")).unwrap();
        ready(&mut game, 1);
        game.cut(2, secs(10));
        let watcher = game.watch(mode.link(40));
        game.run(secs(2));

        use SeatState::*;
        for client in [0, 1, watcher] {
            assert_eq!(game.client(client).status(), ClientStatus::Lobby);
            assert_eq!(
                shown(&game, client, |it| it.state),
                [Connected, Connected, Disconnected, Vacant]
            );
            assert_eq!(
                shown(&game, client, |it| it.ping),
                [Some(ms(40)), Some(ms(100)), None, None]
            );
            assert_eq!(shown(&game, client, |it| it.ready), [false, true, false, false]);
            assert_eq!(shown(&game, client, |it| it.profile.len()), [0, 2, 0, 0]);
            assert_eq!(game.client(client).lobby(), game.room().lobby().as_ref());
        }
        assert_eq!(
            game.room().lobby().map(|it| (it.stage, it.leader)),
            Some((Stage::Open, Some(Seat(0))))
        );
    });
}

#[test]
fn the_lobby_stays_current_in_play_and_in_a_pause() {
    in_every_mode(|mode| {
        let mut game = gathered(mode, lobby(2), 2);
        game.room_mut().start();
        for (rtt, is_paused) in [(200, false), (60, true)] {
            game.run(secs(1));
            if is_paused {
                game.room_mut().pause();
            }
            game.set_link(1, mode.clean_link(rtt));
            game.run(secs(5));
            let ping = shown(&game, 0, |it| it.ping)[1].unwrap();
            assert!(ping.abs_diff(ms(rtt)) <= ms(rtt / 9), "{ping:?}");
        }
        game.cut(1, secs(5));
        game.run(ms(200));
        assert_eq!(shown(&game, 0, |it| it.state)[1], SeatState::Disconnected);
    });
}

#[test]
fn a_change_of_setup_clears_the_ready_flags_and_outdates_one_on_its_way() {
    in_every_mode(|mode| {
        let mut game = gathered(mode, lobby(3), 3);
        ready(&mut game, 1);
        assert_eq!(ask(&mut game, 1, |it| it.set_setup("mine")), Err(RequestError::NotLeader));
        game.client_mut(0).set_setup("desert").unwrap();
        // A leader knows its own change.
        game.client_mut(0).set_ready(true).unwrap();
        assert_eq!(ask(&mut game, 2, |it| it.set_ready(true)), Err(RequestError::Outdated));
        assert_eq!(shown(&game, 1, |it| it.ready), [true, false, false]);
        assert_eq!(game.client(2).setup().unwrap().data, b"desert");

        ready(&mut game, 1);
        game.cut(2, secs(1));
        game.room_mut().set_setup("ice").unwrap();
        game.run(secs(3));
        assert_eq!(shown(&game, 2, |it| it.ready), [false; 3]);
        assert_eq!(game.client(2).setup().unwrap().data, b"ice");
        assert_count!(game.client_events(2), 2, ClientEvent::SetupChanged);
        assert_count!(game.events(), 1, Event::SetupChanged { seat: Seat(0) });
    });
}

#[test]
fn the_match_starts_when_every_seat_is_filled_and_ready() {
    in_every_mode(|mode| {
        let mut game = gathered(mode, lobby(2), 2);
        ready(&mut game, 0);
        ask(&mut game, 0, |it| it.set_ready(false)).unwrap();
        ready(&mut game, 1);
        game.submit(1, &command(0)).unwrap();
        game.run(secs(60));
        assert_eq!(game.room().phase(), Phase::Lobby);
        ready(&mut game, 0);
        game.run_to_tick(10);
        assert_eq!(ask(&mut game, 0, |it| it.set_setup("late")), Err(RequestError::NotNow));
        assert_eq!(game.room_mut().set_setup("late"), Err(RequestError::NotNow));
        finish_together(&mut game);
        assert_eq!(game.client(0).world().numbers(1), [0]);
    });
}

#[test]
fn a_leader_starts_with_seats_empty_once_the_others_are_ready() {
    relayed(|mode| {
        let mut game = gathered(mode, lobby(8), 2);
        assert_eq!(ask(&mut game, 0, Client::request_start), Err(RequestError::NotReady));
        ready(&mut game, 1);
        assert_eq!(ask(&mut game, 1, Client::request_start), Err(RequestError::NotLeader));
        ask(&mut game, 0, Client::request_start).unwrap();
        game.run_to_tick(10);
        finish_together(&mut game);
    });
}

#[test]
fn someone_who_leaves_may_come_back_but_not_someone_who_is_kicked() {
    for invited in [false, true] {
        let config = if invited { lobby(2).tickets([ticket(0), ticket(1)]) } else { lobby(2) };
        let mut game = empty(config, true);
        let come = |game: &mut Game, number| {
            let client = stranger(game, ClientConfig::builder(ticket(number)), Link::ms(40));
            game.run(secs(1));
            client
        };
        let (first, other) = (come(&mut game, 0), come(&mut game, 1));
        ask(&mut game, first, |it| it.set_profile("Al")).unwrap();
        ready(&mut game, first);
        game.client_mut(first).leave();
        game.run(secs(1));
        assert_eq!(game.client(other).lobby().unwrap().leader, Some(Seat(1)));

        let again = come(&mut game, 0);
        assert_eq!(game.client(again).seat(), Some(Seat(0)));
        assert_eq!(shown(&game, other, |it| (it.ready, it.profile.len()))[0], (false, 0));
        game.room_mut().kick(Seat(0), "out").unwrap();
        let once_more = come(&mut game, 0);
        assert_closed(&game, once_more, Reason::Kicked("out".into()));
    }
}

/// Notes each setup that it is started with.
struct Noting(Rc<RefCell<Vec<Setup>>>, Log);

impl Simulation for Noting {
    type Command = Command;

    fn start(&mut self, setup: &Setup) -> Result<(), StateError> {
        self.0.borrow_mut().push(setup.clone());
        self.1.hash = codec::checksum(format!("{setup:?}").as_bytes());
        if setup.data == b"no such map" { Err(StateError::new("no")) } else { Ok(()) }
    }

    fn step(&mut self, frame: &Frame<'_, Command>) {
        self.1.step(frame);
    }

    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        self.1.save(out)
    }

    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        self.1.load(bytes)
    }
}

#[test]
fn worlds_are_built_once_from_the_final_setup_and_profiles_which_the_replay_carries() {
    in_every_mode(|mode| {
        let setups = Rc::<RefCell<Vec<Setup>>>::default();
        let make = || Noting(setups.clone(), Log::default());
        let config = lobby(3).record(true).late_join(true).build().unwrap();
        let mut game =
            if mode.relay { Match::relay(config, make) } else { Match::new(config, make) };
        (0..2).for_each(|_| _ = game.join(mode.link(40)));
        for (client, name) in [(0, "Al"), (1, "Bo"), (0, "Cy")] {
            ask(&mut game, client, |it| it.set_profile(name)).unwrap();
        }
        game.room_mut().set_profile(Seat(2), "bot").unwrap();
        game.room_mut().set_setup("desert").unwrap();
        ask(&mut game, 1, |it| it.set_ready(true)).unwrap_err();
        ask(&mut game, 1, |it| it.set_ready(true)).unwrap();
        game.hand_over(ms(100));
        game.run(secs(1));
        assert_eq!(shown(&game, 0, |it| it.ready), [false, true, false]);
        assert!(setups.borrow().is_empty());

        game.room_mut().start();
        game.run_to_tick(30);
        assert_eq!(setups.borrow().len(), 2 + usize::from(!mode.relay));
        game.hand_over(ms(100));
        let late = game.join(mode.link(40));
        ask(&mut game, late, |it| it.set_profile("Di")).unwrap();
        assert_eq!(ask(&mut game, 0, |it| it.set_profile("Bo")), Err(RequestError::NotNow));
        assert_eq!(shown(&game, 0, |it| it.profile.clone())[2], b"Di");
        game.run(secs(2));
        finish_together(&mut game);

        let mut replay = Player::new(Reader::new(game.recording()), "", make()).unwrap();
        replay.play_to_end().unwrap();
        assert_eq!(replay.world().1, game.client(0).world().1);
        assert_eq!(setups.borrow().len(), 4 + 2 * usize::from(!mode.relay));
        for setup in setups.borrow().iter() {
            assert_eq!(
                (&setup.data[..], setup.profiles.concat()),
                (&b"desert"[..], b"CyBobot".to_vec())
            );
        }
    });
}

#[test]
fn a_setup_that_the_rooms_world_refuses_ends_the_match() {
    let config = lobby(1).setup_data("no such map").build().unwrap();
    let mut game = Match::new(config, || Noting(Rc::default(), Log::default()));
    game.join_all(Link::ms(40));
    game.client_mut(0).set_ready(true).unwrap();
    game.run(secs(2));
    assert_count!(game.events(), 1, Event::Ended { reason: Reason::WorldFailed(_), .. });
    assert_closed(&game, 0, Reason::Ended);
}

#[test]
fn a_crash_back_into_the_lobby_builds_on_the_new_setup() {
    with_world(|mode| {
        let mut game = gathered(mode, lobby(2), 2);
        let checkpoint = game.room_mut().checkpoint().unwrap();
        game.room_mut().start();
        game.run_until(secs(1), |game| game.client(1).lobby().unwrap().stage == Stage::Loading);
        game.cut(1, secs(3));
        game.crash(&checkpoint, ms(100));
        game.run(secs(1));
        assert_eq!(game.client(0).status(), ClientStatus::Lobby);
        game.room_mut().set_setup("ice").unwrap();
        game.room_mut().start();
        game.run_to_tick(30);
        assert_eq!(game.client(1).setup().unwrap().data, b"ice");
        finish_together(&mut game);
    });
}

#[test]
fn a_client_of_protocol_1_is_refused_with_that_reason() {
    let mut game = empty(lobby(2), true);
    let old = game.join_with(game.next_config().max_protocol(1), Link::ms(40));
    game.run(secs(1));
    assert_closed(&game, old, Reason::ProtocolMismatch { room: 2, client: 1 });
    assert_eq!(lobby(2).min_protocol(1).build().unwrap_err().field(), "min_protocol");
}

#[test]
fn a_setting_that_would_do_nothing_is_refused() {
    let error = seats(2).lobby_leader(true).build().unwrap_err();
    assert_eq!(error.to_string(), "`lobby_leader` needs `lobby(true)`");
    let mut game = empty(seats(2), true);
    assert_eq!(game.room_mut().set_setup("x"), Err(RequestError::NotAllowed));
    assert_eq!(game.room().lobby(), None);
}

#[test]
fn a_player_who_changes_its_profile_without_end_sends_the_others_little() {
    let mut game = gathered(Mode { relay: true, datagrams: false }, lobby(3), 2);
    let before = game.client(1).stats().bytes_received;
    for number in 0..10_000u32 {
        game.client_mut(0).set_profile(number.to_le_bytes()).unwrap();
        game.run(ms(1));
    }
    let bytes = game.client(1).stats().bytes_received - before;
    assert!((1000..5000).contains(&bytes), "{bytes}");
}
