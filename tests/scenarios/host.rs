//! Starting, kicking, leaving, the host's own commands, and the end.

use crate::raw::*;
use crate::support::*;

/// Seven of eight have joined, and the room has said who is missing.
fn one_missing(mode: Mode) -> Game {
    let mut game = mode.empty(RoomConfig::builder(1).tickets((0..8).map(ticket)));
    _ = [(); 7].map(|()| game.join(mode.link(40)));
    game.run(secs(70));
    assert_count!(game.events(), 1, Event::StillWaiting { missing } if missing == &[Seat(7)]);
    assert_eq!(Vec::from_iter(game.room().missing()), [Seat(7)]);
    game
}

#[test]
fn the_host_can_start_without_a_missing_player_who_may_still_come() {
    in_every_mode(|mode| {
        let mut game = one_missing(mode);
        game.room_mut().start();
        game.run_to_tick(300);
        game.join(mode.link(40));
        play(&mut game, 0..40);
        finish_having_run(&mut game, 0..40);
    });
}

#[test]
fn kicking_a_missing_player_starts_the_match() {
    in_every_mode(|mode| {
        let mut game = one_missing(mode);
        game.room_mut().kick(Seat(7), "too late").unwrap();
        game.run_to_tick(30);
        let late = stranger(&mut game, ClientConfig::builder(ticket(7)), mode.link(40));
        game.run(secs(1));
        assert_closed(&game, late, Reason::Kicked("too late".into()));
        finish_in_sync(&mut game);
    });
}

#[test]
fn the_host_can_abort_a_lobby() {
    in_every_mode(|mode| {
        let mut game = one_missing(mode);
        finish_together(&mut game);
        assert_count!(game.events(), 1, Event::Ended { tick: 0, reason: Reason::Ended });
        assert_count!(game.events(), 0, Event::Started);
    });
}

#[test]
fn without_auto_start_a_full_room_waits_for_the_hosts_word() {
    let mut host = Host::started(seats(2).auto_start(false));
    host.run(secs(5));
    assert_eq!(host.room.phase(), Phase::Lobby);
    host.room.start();
    host.room.start();
    host.run(secs(1));
    assert_eq!(host.room.tick(), 30);
    assert_count!(host.events, 1, Event::Started);
}

#[test]
fn a_kicked_player_is_told_why_and_its_waiting_commands_never_run() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(2).delay_policy(DelayPolicy::Fixed(60)));
        play(&mut game, 0..5);
        game.room_mut().kick(Seat(1), "rude").unwrap();
        game.run(secs(1));
        finish_in_sync(&mut game);
        assert_closed(&game, 1, Reason::Kicked("rude".into()));
        let world = game.client(0).world();
        assert_eq!((world.numbers(0).len(), world.numbers(1).len()), (5, 0));
        assert_eq!(world.changes(1), ["Joined", "Left"]);
    });
}

#[test]
fn a_kicked_ticket_is_no_newcomer_until_the_host_invites_it() {
    let mut host = Host::started(seats(2).late_join(true).spectators(1));
    host.room.kick(Seat(1), "rude").unwrap();
    host.ticks(5);
    host.connect(7, &hello(ticket(1), Held::Fresh));
    host.connect(8, &spectator_hello(ticket(1)));
    let kicked = Some(Reason::Kicked("rude".into()));
    assert_eq!([host.close_reason(7), host.close_reason(8)], [kicked.clone(), kicked]);
    assert_eq!(host.room.invite(ticket(1)), Ok(Seat(1)));
    host.connect(9, &hello(ticket(1), Held::Fresh));
    assert_eq!(host.welcome(9), Some(Resync::Snapshot));
}

#[test]
fn a_player_who_leaves_has_its_last_commands_run_first() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(2));
        (0..20).for_each(|number| game.submit(1, &padded(number, 500)).unwrap());
        game.client_mut(1).leave();
        assert_eq!(game.submit(1, &command(20)), Err(CommandError::Ended));
        game.run(secs(2));
        assert_closed(&game, 1, Reason::Left);
        assert_count!(game.client_events(1), 0, ClientEvent::CommandsLost { .. });
        finish_in_sync(&mut game);
        let world = game.client(0).world();
        assert_eq!(world.numbers(1), Vec::from_iter(0..20));
        assert_eq!(world.changes(1), ["Joined", "Left"]);
        assert!(world.seat_changes.last().unwrap().0 > world.commands.last().unwrap().0);
    });
}

#[test]
fn the_hosts_commands_run_on_every_world_as_its_own() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(2));
        game.room_mut().submit(&command(7)).unwrap();
        let too_large = game.room_mut().submit(&padded(8, 20_000));
        assert!(matches!(too_large, Err(CommandError::TooLarge { .. })));
        finish_together(&mut game);
        assert_eq!(game.client(1).world().commands, [(31, Issuer::Host, 7)]);
    });
}

#[test]
fn the_end_runs_what_was_accepted_delivers_it_and_checks_it() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(3).delay_policy(DelayPolicy::Fixed(30)));
        play(&mut game, 0..5);
        game.run(ms(300));
        game.finish();
        finish_having_run(&mut game, 0..5);
        let (last, stats) = (game.room().tick(), game.room().stats());
        assert_eq!((stats.verified_ticks, stats.unverified_ticks), (last + 1, 0));
        let end =
            [ClientEvent::Ended { tick: last }, ClientEvent::Closed { reason: Reason::Ended }];
        assert!(game.client_events(1).ends_with(&end), "{:?}", game.client_events(1));
        assert_eq!(game.submit(1, &command(5)), Err(CommandError::Ended));
    });
}

#[test]
fn a_command_that_misses_the_end_is_reported_lost() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(2));
        game.submit(1, &command(0)).unwrap();
        game.finish();
        assert_eq!(game.client(0).world().commands, []);
        assert_count!(game.client_events(1), 1, ClientEvent::CommandsLost { count: 1 });
    });
}

#[test]
fn the_closing_phase_is_bounded() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(3));
        game.freeze(2, secs(100));
        game.room_mut().end();
        game.run(ms(4900));
        assert_eq!(game.room().phase(), Phase::Closing);
        game.run(ms(500));
        assert_eq!(game.room().phase(), Phase::Finished);
    });
}

#[test]
fn a_player_who_returns_while_the_room_closes_gets_the_end() {
    in_every_mode(|mode| {
        for away in [secs(1), secs(10)] {
            let mut game = mode.start(seats(3));
            game.cut(2, away + secs(1));
            game.run(away);
            game.finish();
            finish_together(&mut game);
            assert_count!(game.client_events(2), 1, ClientEvent::Ended { .. });
        }
    });
}

#[test]
fn a_match_ends_when_its_last_player_is_gone() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(2));
        game.client_mut(0).leave();
        game.cut(1, secs(600));
        game.run(secs(31));
        assert_count!(game.events(), 1, Event::Ended { reason: Reason::Expired, .. });
        assert_eq!(game.room().phase(), Phase::Finished);
        game.run(secs(100));
        assert_closed(&game, 1, Reason::Unreachable);
    });
}

#[test]
fn the_hosts_own_mistakes_are_errors_that_change_nothing() {
    let mut host = Host::started(seats(2));
    let (room, events) = (&mut host.room, host.events.len());
    assert_eq!(room.handle(Message::connected(1)), Err(RoomError::ConnectionInUse(1)));
    assert_eq!(room.kick(Seat(2), ""), Err(RoomError::NoSuchSeat(Seat(2))));
    assert_eq!(room.kick(Seat(1), "x".repeat(1025)), Err(RoomError::ReasonTooLong));
    assert_eq!(room.repair(Seat(2)), Err(RoomError::NoSuchSeat(Seat(2))));
    assert_eq!(room.pick(Seat(0)), Err(RoomError::NoTie(Seat(0))));
    assert_eq!(room.invite(ticket(9)), Err(RoomError::Full));
    assert_eq!(room.invite_spectator(ticket(9)), Err(RoomError::Full));
    assert_eq!([9, 1601].map(|n| room.set_speed(n)), [9, 1601].map(|n| Err(RoomError::Speed(n))));
    host.ticks(3);
    assert_eq!((host.events.len(), host.room.speed(), host.closed), (events, 100, vec![]));
}

#[test]
fn a_finished_room_turns_everything_away() {
    let mut host = Host::started(seats(1));
    host.room.end();
    host.run(secs(6));
    assert_eq!(host.room.submit(&command(0)), Err(CommandError::Ended));
    assert_eq!(host.room.kick(Seat(0), ""), Err(RoomError::Ended));
    assert_eq!(host.room.checkpoint(), Err(RoomError::Ended));
    host.connect(9, &hello(ticket(0), at(0)));
    assert_eq!((host.close_reason(9), host.poll()), (Some(Reason::Ended), None));
}

#[test]
fn a_world_that_will_not_start_says_why() {
    let broken = || Buggy::with(Bug::FailsToStart);
    let config = seats(1).build().unwrap();
    assert_eq!(Room::new(config.clone(), broken()).err(), Some(StateError::new("FailsToStart")));
    let mut game = Match::relay(config, broken);
    game.join(Link::ms(40));
    game.run(secs(1));
    assert_closed(&game, 0, Reason::WorldFailed("FailsToStart".into()));
}
