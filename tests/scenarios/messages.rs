//! The game's own messages: who gets them, who doesn't, and what limits them.

use crate::raw::{self, Held, Host};
use crate::support::*;

fn chatty(count: u16) -> RoomConfigBuilder {
    seats(count).messages(true).spectators(4)
}

fn say(
    game: &mut Game,
    client: usize,
    to: impl Into<Recipients>,
    text: &str,
) -> Result<(), RequestError> {
    ask(game, client, |client| client.send_message(to, text))
}

fn host_got(game: &Game) -> Vec<GameMessage> {
    let message =
        |event: &Event| if let Event::Message(it) = event { Some(it.clone()) } else { None };
    game.events().iter().filter_map(message).collect()
}

#[test]
fn each_message_reaches_its_recipients_and_nobody_else() {
    in_every_mode(|mode| {
        let mut game = mode.start(chatty(3));
        let watcher = game.watch(mode.link(40));
        game.run(secs(1));
        say(&mut game, 0, Recipients::Everyone, "all").unwrap();
        say(&mut game, 0, Recipients::Players, "players").unwrap();
        say(&mut game, 0, Recipients::from_iter([2, 0, 2].map(Seat)), "team").unwrap();
        say(&mut game, 1, Recipients::Spectators, "crowd").unwrap();
        say(&mut game, 1, Recipients::Host, "host").unwrap();
        game.room_mut().send_message(Seat(1), "psst").unwrap();
        game.run(secs(1));

        assert_eq!(heard(&game, 0), ["all", "players", "team"]);
        assert_eq!(heard(&game, 1), ["all", "players", "psst"]);
        assert_eq!(heard(&game, 2), ["all", "players", "team"]);
        assert_eq!(heard(&game, watcher), ["all", "crowd"]);
        let senders = Vec::from_iter(host_got(&game).into_iter().map(|it| it.from));
        assert_eq!(senders, [0, 1].map(|seat| Sender::Player(Seat(seat))));
        assert_count!(game.client_events(1), 1, ClientEvent::Message(it) if it.from == Sender::Host);
        finish_together(&mut game);
    });
}

#[test]
fn messages_pass_before_the_start_and_in_a_pause() {
    in_every_mode(|mode| {
        let mut game = mode.empty(chatty(2).auto_start(false));
        game.join_all(mode.link(40));
        say(&mut game, 0, Recipients::Players, "lobby").unwrap();
        game.room_mut().start();
        game.run_to_tick(10);
        game.room_mut().pause();
        say(&mut game, 0, Recipients::Players, "pause").unwrap();
        assert_eq!(heard(&game, 1), ["lobby", "pause"]);
    });
}

#[test]
fn team_chat_costs_an_enemy_not_one_byte() {
    let bytes_to_enemy = |lines| {
        let mut game = started(chatty(3), true, Link::ms(40));
        (0..lines).for_each(|_| _ = game.client_mut(0).send_message(Seat(2), "attack at dawn"));
        game.run(secs(1));
        game.restart(1);
        game.run(secs(3));
        assert_eq!(heard(&game, 2).len(), lines);
        game.client(1).stats().bytes_received
    };
    assert_eq!(bytes_to_enemy(20), bytes_to_enemy(0));
}

#[test]
fn spectators_reach_players_only_if_the_host_allows_it() {
    for allowed in [false, true] {
        let mut game = started(chatty(2).spectators_reach_players(allowed), true, Link::ms(40));
        let [one, other] = [(); 2].map(|()| game.watch(Link::ms(40)));
        let verdict = if allowed { Ok(()) } else { Err(RequestError::NotAllowed) };
        for to in [Recipients::Everyone, Recipients::Players, Seat(0).into()] {
            assert_eq!(say(&mut game, one, to, "he is behind you"), verdict);
        }
        say(&mut game, one, Recipients::Spectators, "nice").unwrap();
        assert_eq!(heard(&game, 0).len(), if allowed { 3 } else { 0 });
        assert_eq!(heard(&game, other).last().unwrap(), "nice");
    }
}

#[test]
fn a_delayed_spectator_hears_each_message_when_it_sees_that_moment() {
    in_every_mode(|mode| {
        let mut game = mode.empty(chatty(2).spectator_delay(secs(10)).player_pauses(1));
        let watcher = game.watch(mode.link(40));
        game.join_all(mode.link(40));
        game.run_to_tick(400);
        game.client_mut(1).send_message(Recipients::Everyone, "gg").unwrap();
        say(&mut game, watcher, Recipients::Spectators, "live").unwrap();
        ask(&mut game, 1, Client::request_pause).unwrap();
        game.run(secs(20));
        assert_eq!(heard(&game, watcher), ["live"]);
        assert_eq!(game.client(watcher).lobby().unwrap().paused_by, None);

        game.room_mut().resume();
        game.hand_over(ms(100));
        assert!(game.run_until(secs(20), |game| heard(game, watcher).len() == 2));
        assert!((398..415).contains(&game.client(watcher).tick()), "{:?}", game.client(watcher));

        say(&mut game, 1, Recipients::Everyone, "bye").unwrap();
        game.finish();
        assert_eq!(heard(&game, watcher), ["live", "gg", "bye"]);
    });
}

#[test]
fn a_muted_ticket_reaches_only_the_host_even_after_a_handover() {
    let mut game = started(chatty(2), true, Link::ms(40));
    let watcher = game.watch(Link::ms(40));
    for client in [0, watcher] {
        say(&mut game, client, Recipients::Host, "hello").unwrap();
        let ticket = game.room().ticket(host_got(&game).pop().unwrap().from).unwrap();
        game.room_mut().mute(ticket, true);
        game.hand_over(ms(100));
        assert_eq!(
            say(&mut game, client, Recipients::Spectators, "spam"),
            Err(RequestError::Muted)
        );
        say(&mut game, client, Recipients::Host, "sorry").unwrap();
        game.room_mut().mute(ticket, false);
        say(&mut game, client, Recipients::Spectators, "thanks").unwrap();
    }
    assert_eq!(heard(&game, watcher), ["thanks", "thanks"]);
}

#[test]
fn a_screened_message_passes_only_as_the_host_has_it() {
    let mut game = started(chatty(2).screen_messages(true), true, Link::ms(40));
    say(&mut game, 0, Seat(1), "darn").unwrap();
    say(&mut game, 0, Seat(1), "buy gold").unwrap();
    assert!(heard(&game, 1).is_empty());
    let mut message = host_got(&game).remove(0);
    message.bytes = b"****".to_vec();
    game.room_mut().pass_message(message.clone()).unwrap();
    game.run(secs(1));
    assert_eq!(heard(&game, 1), ["****"]);
    assert_count!(game.client_events(1), 1, ClientEvent::Message(it) if it.from == Seat(0).into());
}

#[test]
fn limits_give_the_sender_a_typed_error_and_cost_nobody_else() {
    let mut game = empty(chatty(2).max_message_bytes(100).message_bytes_per_second(640), true);
    game.join_all(Link::ms(40));
    let too_large = Err(RequestError::TooLarge { size: 101, limit: 100 });
    // First the room has to say so, and then the client knows.
    assert_eq!(say(&mut game, 0, Seat(1), &"x".repeat(101)), too_large);
    assert_eq!(game.client_mut(0).send_message(Seat(1), [0; 101]).map(drop), too_large);
    assert_eq!(say(&mut game, 0, Seat(2), "x"), Err(RequestError::NoSuchSeat));

    let flood = Vec::from_iter(std::iter::from_fn(|| {
        game.client_mut(0).send_message(Recipients::Players, "").ok()
    }));
    assert_eq!(game.client_mut(0).send_message(Seat(1), ""), Err(RequestError::QueueFull));
    say(&mut game, 1, Seat(0), "mine").unwrap();
    game.run(secs(4));
    let passed = flood.iter().filter(|&&id| answer(&game, 0, id) == Some(Ok(()))).count();
    assert!((20..50).contains(&passed), "{passed}");
    assert_count!(
        game.client_events(0),
        flood.len() - passed,
        ClientEvent::RequestRefused { error: RequestError::TooFast, .. }
    );
    assert_eq!(heard(&game, 1).len(), passed);
    assert_count!(game.events(), 0, Event::Disconnected { .. });
}

#[test]
fn each_message_comes_once_and_in_order_through_drops_and_handovers() {
    in_every_mode(|mode| {
        let mut game = mode.start(chatty(2));
        let watcher = game.watch(mode.link(40));
        game.run(secs(1));
        let lines = Vec::from_iter((0..200).map(|line| line.to_string()));
        for (at, line) in lines.iter().enumerate() {
            game.client_mut(0).send_message(Recipients::Everyone, line.as_str()).unwrap();
            game.run(ms(10 + at as u64 % 7 * 10));
            match at % 40 {
                5 => game.cut(0, ms(300)),
                13 => game.sever(0),
                20 => game.cut(1 + at / 40 % 2, ms(900)),
                27 => _ = game.hand_over(ms(100)),
                _ => {}
            }
        }
        game.run(secs(3));
        [0, 1, watcher].into_iter().for_each(|client| assert_eq!(heard(&game, client), lines));
        assert_count!(game.client_events(0), 200, ClientEvent::RequestDone { .. });
    });
}

#[test]
fn someone_who_was_away_too_long_is_told_how_many_messages_it_missed() {
    let mut game = started(chatty(2), true, Link::ms(40));
    game.run(secs(1));
    game.cut(1, secs(2));
    (0..100).for_each(|_| game.room_mut().send_message(Seat(1), [b'x'; 958]).unwrap());
    game.run(secs(5));
    assert_eq!(heard(&game, 1).len(), 64);
    assert_count!(game.client_events(1), 1, ClientEvent::MessagesMissed { count: 36 });
}

#[test]
fn a_seats_next_player_hears_nothing_that_was_meant_for_the_last() {
    let mut game = started(chatty(2).late_join(true), false, Link::ms(40));
    say(&mut game, 0, Seat(1), "secret").unwrap();
    game.room_mut().kick(Seat(1), "bye").unwrap();
    say(&mut game, 0, Seat(1), "still secret").unwrap();
    let substitute = game.join(Link::ms(40));
    say(&mut game, 0, Seat(1), "welcome").unwrap();
    assert_eq!(heard(&game, substitute), ["welcome"]);
}

#[test]
fn last_words_before_leaving_and_before_the_end_arrive() {
    in_every_mode(|mode| {
        let mut game = mode.start(chatty(2));
        let id = game.client_mut(0).send_message(Recipients::Players, "gg").unwrap();
        game.client_mut(0).leave();
        assert_eq!(game.client_mut(0).send_message(Seat(1), "late"), Err(RequestError::Ended));
        game.run(secs(1));
        game.room_mut().send_message(Recipients::Everyone, "closing").unwrap();
        game.finish();
        assert_eq!(
            (heard(&game, 1), answer(&game, 0, id)),
            (vec!["gg".into(), "closing".into()], Some(Ok(())))
        );
    });
}

#[test]
fn a_room_without_messages_refuses_them_and_an_old_client_plays_on_without() {
    let mut game = empty(seats(1), true);
    game.join_all(Link::ms(40));
    for _ in 0..2 {
        assert_eq!(say(&mut game, 0, Recipients::Host, "hi"), Err(RequestError::NotAllowed));
    }
    assert_eq!(game.room_mut().send_message(Seat(0), "hi"), Err(RequestError::NotAllowed));

    let mut game = empty(chatty(2).player_pauses(1).results(true), true);
    game.join(Link::ms(40));
    game.join_with(game.next_config().max_protocol(1), Link::ms(40));
    say(&mut game, 0, Recipients::Everyone, "hi").unwrap();
    assert_eq!(say(&mut game, 1, Recipients::Everyone, "hi"), Err(RequestError::NotAllowed));
    play(&mut game, 0..10);
    finish_having_run(&mut game, 0..10);
    assert_count!(game.events(), 0, Event::Disconnected { .. });
}

#[test]
fn a_thousand_players_who_all_talk_at_once_take_little_memory() {
    let mut host =
        Host::of(Room::relay(seats(1000).messages(true).auto_start(false).build().unwrap()));
    for conn in 0..1000u64 {
        let ticket = Ticket::new(u128::from(conn).to_le_bytes());
        host.connect(conn, &raw::encode(&(0u8, 2u32, "", ticket, false, Held::Fresh)));
    }
    let mut recipients = 0;
    let heap = allocation_counter::measure(|| {
        // An empty message to the players.
        for conn in (0..20_000).map(|at| at % 1000) {
            host.handle(Message::received(conn, &[0x11, 1, 1, 1, 3, 1, 2]));
        }
        while let Output::Send(send) = host.room.poll(host.now) {
            recipients += send.to.len() * usize::from(send.bytes[0] == 0x13);
        }
    });
    assert_eq!(recipients, 20_000 * 1000);
    assert!(heap.bytes_max < 8 << 20, "{heap:?}");
}
