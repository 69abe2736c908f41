//! Who gets a seat, how long it is held, and what the worlds are told of it.

use crate::raw::*;
use crate::support::*;

fn closed_room(count: u8) -> RoomConfigBuilder {
    RoomConfig::builder(1).tickets((0..count).map(ticket))
}

#[test]
fn a_known_ticket_gets_its_own_seat_whatever_the_order() {
    let mut game = empty(closed_room(3), false);
    for number in [2, 0, 1] {
        let client = stranger(&mut game, ClientConfig::builder(ticket(number)), Link::ms(10));
        game.run(secs(1));
        assert_eq!(game.client(client).seat(), Some(Seat(number.into())));
    }
    finish_together(&mut game);
}

#[test]
fn an_unknown_ticket_is_seated_only_in_an_open_lobby_with_room() {
    let cases = [
        (seats(2), None),
        (closed_room(1).seats(2), Some(Reason::UnknownTicket)),
        (closed_room(1).seats(2).open(true), None),
        (closed_room(2).open(true), Some(Reason::Full)),
        (seats(1), Some(Reason::AlreadyStarted)),
    ];
    for (config, refusal) in cases {
        let mut host = Host::new(config);
        host.connect(0, &hello(ticket(0), Held::Fresh));
        host.connect(9, &hello(ticket(9), Held::Fresh));
        assert_eq!(host.close_reason(9), refusal);
        assert_eq!(host.welcome(9).is_some(), refusal.is_none());
    }
}

#[test]
fn a_resume_with_a_wrong_ticket_is_refused_and_the_seat_stays_held() {
    in_every_mode(|mode| {
        let mut game = mode.start(closed_room(2));
        game.cut(1, secs(5));
        let mut guess = ticket(1).to_bytes();
        guess[15] ^= 1;
        let thief = stranger(&mut game, ClientConfig::builder(guess.into()), mode.link(40));
        game.run(secs(2));
        assert_closed(&game, thief, Reason::UnknownTicket);
        assert_count!(game.events(), 1, Event::Refused { reason: Reason::UnknownTicket, .. });
        assert_eq!(state(&game, 1), SeatState::Disconnected);
        await_event!(game, secs(6), Event::Reconnected { seat: Seat(1) });
    });
}

#[test]
fn a_held_seat_is_not_free_for_a_late_joiner() {
    let mut host = Host::started(seats(2).late_join(true));
    host.handle(Message::disconnected(1));
    host.connect(9, &hello(ticket(9), at(0)));
    assert_eq!(host.close_reason(9), Some(Reason::Full));
}

#[test]
fn another_build_is_refused_with_both_names() {
    let mut game = empty(seats(1).build_id("1.4"), false);
    game.join_with(game.next_config().build_id("1.3"), Link::ms(40));
    game.run(secs(5));
    let reason = Reason::BuildMismatch { room: "1.4".into(), client: "1.3".into() };
    assert!(["1.4", "1.3"].iter().all(|build| reason.to_string().contains(build)));
    assert_count!(game.events(), 1, Event::Refused { reason: told, .. } if *told == reason);
    assert_closed(&game, 0, reason);
}

#[test]
fn another_protocol_is_refused_with_both_versions_whatever_follows() {
    let mut host = Host::new(seats(1));
    host.connect(0, &encode(&(0u8, 700u32, "a hello of another shape")));
    let reason = Reason::ProtocolMismatch { room: 2, client: 700 };
    assert_eq!(host.close_reason(0), Some(reason));
}

#[test]
fn clients_learn_the_setup_from_the_room() {
    let game = started(seats(2).tick_rate(50).seed(9).setup_data(*b"map"), true, Link::ms(40));
    assert_eq!(game.client(1).setup(), Some(game.room().config().setup()));
    assert_eq!(game.client(1).setup().unwrap().data, b"map");
}

#[test]
fn every_world_sees_each_seat_change_at_the_same_tick() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(3));
        game.cut(1, secs(5));
        game.cut(2, secs(60));
        game.run(secs(35));
        finish_in_sync(&mut game);
        let world = game.client(0).world();
        assert_eq!(world.changes(1), ["Joined", "Disconnected", "Reconnecting", "Reconnected"]);
        assert_eq!(world.changes(2), ["Joined", "Disconnected", "Left"]);
        assert_eq!(world.seat_changes, game.client(1).world().seat_changes);
    });
}

#[test]
fn a_new_connection_takes_over_from_one_that_looks_alive() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(2));
        play(&mut game, 0..20);
        game.sever(1);
        play(&mut game, 20..300);
        finish_having_run(&mut game, 0..300);
        assert_count!(game.events(), 1, Event::Disconnected { .. });
        assert_count!(game.events(), 1, Event::Disconnected { reason: Reason::Superseded, .. });
    });
}

#[test]
fn a_superseded_connections_late_bytes_and_close_are_ignored() {
    let mut host = Host::started(seats(2));
    host.ticks(3);
    host.connect(9, &hello(ticket(1), at(3)));
    assert_eq!(host.close_reason(1), Some(Reason::Superseded));
    host.send(1, &order(0, 666));
    host.send(1, &[0x7f]);
    host.handle(Message::disconnected(1));
    host.send(9, &numbered(0));
    host.ticks(3);
    assert_eq!(host.world().numbers(1), [0]);
    assert_eq!(host.room.player(Seat(1)).unwrap().state, SeatState::Connected);
}

#[test]
fn a_seat_is_held_for_thirty_seconds() {
    for (away, refusal) in [(29_900, None), (30_100, Some(Reason::Expired))] {
        let mut host = Host::started(seats(2).late_join(true));
        host.handle(Message::disconnected(1));
        host.ticks(away * 30 / 1000);
        host.connect(9, &hello(ticket(1), at(0)));
        assert_eq!(host.close_reason(9), refusal, "after {away} ms");
        assert_count!(host.events, usize::from(refusal.is_none()), Event::Reconnecting { .. });
    }
}

#[test]
fn a_player_who_is_too_late_is_told_so_and_what_it_lost() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(2).late_join(true));
        game.cut(1, secs(31));
        game.submit(1, &command(0)).unwrap();
        game.run(secs(35));
        assert_closed(&game, 1, Reason::Expired);
        assert_count!(game.client_events(1), 1, ClientEvent::CommandsLost { count: 1 });
        assert_count!(game.events(), 1, Event::Left { seat: Seat(1), reason: Reason::Expired });
    });
}

#[test]
fn a_silent_client_is_a_timeout_and_never_a_desync() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(3));
        game.freeze(2, secs(20));
        game.run(ms(9800));
        assert_count!(game.events(), 1, Event::ChecksumTimeout { seat: Seat(2), .. });
        assert_eq!(state(&game, 2), SeatState::Connected);
        game.run(ms(600));
        assert_count!(
            game.events(),
            1,
            Event::Disconnected { seat: Seat(2), reason: Reason::Silent, .. }
        );
        await_event!(game, secs(15), Event::Reconnected { seat: Seat(2) });
        finish_in_sync(&mut game);
    });
}

#[test]
fn a_client_notices_a_silent_room_and_comes_back() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(2));
        game.black_out(1, secs(15));
        play(&mut game, 0..400);
        let silent = ClientEvent::Disconnected { reason: Reason::Silent };
        assert!(game.client_events(1).contains(&silent));
        finish_having_run(&mut game, 0..400);
    });
}

#[test]
fn a_long_lobby_drops_nobody() {
    in_every_mode(|mode| {
        let mut game = mode.empty(seats(2));
        game.join(mode.link(40));
        game.run(secs(300));
        assert_eq!(game.client(0).status(), ClientStatus::Lobby);
        game.join(mode.link(40));
        finish_together(&mut game);
        assert_count!(game.events(), 0, Event::Disconnected { .. } | Event::ChecksumTimeout { .. });
    });
}

#[test]
fn a_seat_given_up_in_an_open_lobby_is_offered_again() {
    in_every_mode(|mode| {
        let mut game = mode.empty(seats(2));
        let first = stranger(&mut game, ClientConfig::builder(ticket(9)), mode.link(40));
        game.submit(first, &command(666)).unwrap();
        game.run(secs(1));
        game.client_mut(first).leave();
        game.run(secs(1));
        _ = [(); 2].map(|()| game.join(mode.link(40)));
        game.run(secs(2));
        finish_in_sync(&mut game);
        assert_eq!(game.client(1).world().changes(0), ["Joined"]);
        assert_eq!(game.client(1).world().commands, []);
    });
}

#[test]
fn a_late_joiner_takes_a_free_seat_by_snapshot() {
    in_every_mode(|mode| {
        let mut game = mode.empty(seats(3).late_join(true));
        _ = [(); 2].map(|()| game.join(mode.link(40)));
        game.room_mut().start();
        game.run(secs(20));
        let late = stranger(&mut game, ClientConfig::builder(ticket(9)), mode.link(40));
        play(&mut game, 0..100);
        finish_having_run(&mut game, 0..100);
        assert_eq!(game.client(late).stats().snapshots, 1);
        assert_eq!(game.client(late).world().changes(2), ["Joined"]);
        assert_eq!(game.client(late).world().seat_changes, game.client(0).world().seat_changes);
    });
}

#[test]
fn a_late_joiner_inherits_nothing_from_the_seats_last_player() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(3).late_join(true).desync_policy(DesyncPolicy::Remove));
        play(&mut game, 0..10);
        game.corrupt(2, |world| world.hash ^= 1);
        game.run(secs(2));
        let late = stranger(&mut game, ClientConfig::builder(ticket(9)), mode.link(40));
        game.submit(late, &command(10)).unwrap();
        game.run(secs(3));
        game.finish();
        assert!(game.worlds_agree() && desyncs(&game).len() == 1, "{:?}", game.events());
        assert_eq!(game.client(late).world().changes(2), ["Joined", "Left", "Joined"]);
        assert_eq!(game.client(late).world().numbers(2), Vec::from_iter(0..=10));
    });
}

#[test]
fn a_thousand_seats_play_together() {
    let mut game = started(seats(1000), false, Link::ms(40));
    play(&mut game, 0..2);
    finish_having_run(&mut game, 0..2);
}

#[test]
fn two_clients_with_one_ticket_do_not_fight_over_the_seat() {
    in_every_mode(|mode| {
        let mut game = mode.start(closed_room(2));
        let second = stranger(&mut game, ClientConfig::builder(ticket(1)), mode.link(40));
        game.run(secs(10));
        assert_closed(&game, 1, Reason::Superseded);
        assert_eq!(game.client(second).status(), ClientStatus::Playing);
        assert_count!(game.events(), 1, Event::Reconnecting { .. });
    });
}

#[test]
fn a_player_who_drops_in_the_lobby_holds_up_the_start() {
    in_every_mode(|mode| {
        let mut game = mode.empty(seats(2));
        game.join(mode.link(40));
        game.run(secs(1));
        game.cut(0, secs(5));
        game.join(mode.link(40));
        play(&mut game, 0..80);
        assert_eq!(game.room().phase(), Phase::Lobby);
        play(&mut game, 80..160);
        finish_having_run(&mut game, 0..160);
        assert_eq!(game.client(1).world().changes(0), ["Joined"]);
    });
}
