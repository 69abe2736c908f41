//! Players' pauses, and the host's say in who comes in.

use crate::support::*;

fn pausable() -> RoomConfigBuilder {
    seats(2).player_pauses(2).min_pause(secs(10)).max_pause(secs(60))
}

#[test]
fn a_player_pauses_and_resumes_until_its_budget_is_gone() {
    in_every_mode(|mode| {
        let mut game = mode.start(pausable());
        for left in [1, 0] {
            ask(&mut game, 0, Client::request_pause).unwrap();
            let tick = game.room().tick();
            assert_eq!(ask(&mut game, 1, Client::request_pause), Err(RequestError::NotNow));
            assert_eq!(
                (game.client(1).status(), game.client(1).tick()),
                (ClientStatus::Paused, tick)
            );
            assert_eq!(game.client(1).lobby().unwrap().paused_by, Some(Seat(0)));
            assert_eq!(shown(&game, 1, |it| it.pauses_left), [left, 2]);
            ask(&mut game, 0, Client::request_resume).unwrap();
            assert!(game.room().tick() > tick);
            game.hand_over(ms(100));
        }
        assert_eq!(ask(&mut game, 0, Client::request_pause), Err(RequestError::NoPausesLeft));
        assert_eq!(ask(&mut game, 0, Client::request_resume), Err(RequestError::NotNow));
        finish_together(&mut game);
    });
}

#[test]
fn another_player_can_resume_only_after_a_while() {
    relayed(|mode| {
        let mut game = mode.start(pausable());
        ask(&mut game, 0, Client::request_pause).unwrap();
        assert_eq!(ask(&mut game, 1, Client::request_resume), Err(RequestError::NotNow));
        game.run(secs(10));
        ask(&mut game, 1, Client::request_resume).unwrap();
        assert_count!(game.events(), 1, Event::Resumed { seat: Some(Seat(1)) });
        assert_eq!(game.client(0).lobby().unwrap().paused_by, None);
    });
}

#[test]
fn a_pause_runs_out_though_its_player_has_gone_and_the_room_has_moved() {
    relayed(|mode| {
        let mut game = mode.start(pausable());
        ask(&mut game, 0, Client::request_pause).unwrap();
        game.cut(0, secs(1000));
        game.run(secs(40));
        game.hand_over(ms(0));
        game.run(secs(19));
        assert!(game.room().is_paused());
        game.run(secs(2));
        assert_eq!(game.client(1).status(), ClientStatus::Playing);
        assert_count!(game.events(), 1, Event::Resumed { seat: None });
    });
}

#[test]
fn the_hosts_pause_is_the_hosts_to_end() {
    let mut game = started(pausable(), true, Link::ms(40));
    ask(&mut game, 0, Client::request_pause).unwrap();
    game.room_mut().pause();
    game.run(secs(100));
    assert_eq!(ask(&mut game, 0, Client::request_resume), Err(RequestError::NotAllowed));
    assert!(game.room().is_paused());
}

#[test]
fn nobody_pauses_unless_the_host_allows_it_and_a_spectator_never() {
    for config in [seats(2), seats(2).messages(true)] {
        let mut game = started(config, true, Link::ms(40));
        assert_eq!(ask(&mut game, 0, Client::request_pause), Err(RequestError::NotAllowed));
    }
    let mut game = started(pausable().spectators(1), true, Link::ms(40));
    let watcher = game.watch(Link::ms(40));
    game.run(secs(1));
    assert_eq!(ask(&mut game, watcher, Client::request_pause), Err(RequestError::NotAllowed));
    // The same request, from a client that doesn't hold itself back.
    game.send_to_room(watcher, &[0x11, 1, 1, 7]);
    game.run(secs(1));
    assert!(!game.room().is_paused());
}

#[test]
fn a_request_whose_answer_was_lost_is_not_carried_out_twice() {
    relayed(|mode| {
        let mut game = mode.start(pausable());
        let ids = [Client::request_pause, Client::request_resume, Client::request_resume]
            .map(|request| request(game.client_mut(0)).unwrap());
        await_event!(game, secs(1), Event::Resumed { .. });
        game.cut(0, secs(1));
        game.hand_over(ms(100));
        game.run(secs(3));
        assert_eq!(
            ids.map(|id| answer(&game, 0, id).unwrap()),
            [Ok(()), Ok(()), Err(RequestError::NotNow)]
        );
        assert_count!(game.events(), 1, Event::Paused { .. });
    });
}

#[test]
fn a_client_that_finishes_says_which_requests_got_no_answer() {
    let mut game = started(pausable(), true, Link::ms(40));
    game.black_out(0, secs(1000));
    let sent = game.client_mut(0).request_pause().unwrap();
    game.run(secs(20));
    let unsent = game.client_mut(0).request_resume().unwrap();
    game.run(secs(200));
    let errors = [sent, unsent].map(|id| answer(&game, 0, id).unwrap().unwrap_err());
    assert_eq!(errors, [RequestError::Unanswered, RequestError::Ended]);
}

#[test]
fn the_host_closes_late_join_for_good() {
    in_every_mode(|mode| {
        let mut game = mode.empty(seats(3).late_join(true));
        game.join(mode.link(40));
        game.room_mut().start();
        game.run(secs(1));
        game.room_mut().set_late_join(false);
        game.hand_over(ms(100));
        let refused = stranger(&mut game, ClientConfig::builder(ticket(7)), mode.link(40));
        game.run(secs(2));
        assert_closed(&game, refused, Reason::AlreadyStarted);
        game.room_mut().set_late_join(true);
        let taken = stranger(&mut game, ClientConfig::builder(ticket(7)), mode.link(40));
        game.run(secs(2));
        assert_eq!(game.client(taken).status(), ClientStatus::Playing);
    });
}

#[test]
fn the_host_tells_spectators_apart_and_bars_one_who_is_not_connected() {
    let mut game = started(seats(1).spectators(3), false, Link::ms(40));
    let [away, there] = [7, 8].map(|number| {
        stranger(&mut game, ClientConfig::builder(ticket(number)).spectator(true), Link::ms(40))
    });
    game.run(secs(1));
    let spectators = Vec::from_iter(game.room().spectators());
    assert_eq!(Vec::from_iter(spectators.iter().map(|it| it.1)), [ticket(7), ticket(8)]);
    assert_eq!(game.room().spectator(spectators[1].0), Some(ticket(8)));

    game.cut(away, secs(2));
    game.run(secs(1));
    [7, 8].into_iter().for_each(|number| game.room_mut().bar(ticket(number), "no").unwrap());
    game.hand_over(ms(100));
    game.run(secs(5));
    [away, there].into_iter().for_each(|it| assert_closed(&game, it, Reason::Kicked("no".into())));

    let player = game.room().ticket(Seat(0)).unwrap();
    game.room_mut().bar(player, "you too").unwrap();
    assert_eq!(state(&game, 0), SeatState::Left);
}
