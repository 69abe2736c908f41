//! The contract of `handle` and `poll`.

use std::time::Duration;

use crate::raw::*;
use crate::support::*;

/// A match with a bit of everything in it.
fn eventful(mode: Mode, config: RoomConfigBuilder, prepare: impl FnOnce(&mut Game)) -> Game {
    let mut game = mode.start(config.seats(4).record(true).diagnose(true));
    prepare(&mut game);
    game.cut(1, secs(5));
    game.corrupt(2, |world| world.hash ^= 1);
    play(&mut game, 0..200);
    finish_having_run(&mut game, 0..200);
    game
}

#[test]
fn the_same_calls_give_the_same_bytes() {
    in_every_mode(|mode| {
        let digest = |seed| eventful(mode, seats(4).seed(seed), |_| {}).digest();
        assert_eq!(digest(1), digest(1));
        assert_ne!(digest(1), digest(2));
    });
}

#[test]
fn messages_may_come_between_any_two_outputs() {
    in_every_mode(|mode| {
        let game = eventful(mode, seats(4), |game| game.set_host_outputs_per_wake(1));
        assert_count!(game.events(), 1, Event::Repaired { .. });
    });
}

#[test]
fn all_that_was_handled_is_taken_in_before_a_poll_seals() {
    let mut host = Host::started(seats(2));
    host.handle(Message::received(0, &order(1, 7)));
    host.handle(Message::disconnected(1));
    host.now += secs(1);
    host.poll();
    assert_eq!(host.world().commands, [(1, Seat(0).into(), 7)]);
    assert_eq!(host.world().seat_changes.last().unwrap(), &(1, Seat(1), "Disconnected".into()));
    assert_eq!(host.room.stats().late_commands, 0);
}

#[test]
fn a_wait_names_the_next_tick_both_ways() {
    let mut host = Host::started(seats(1).tick_rate(20));
    let Output::Wait(wait) = host.room.poll(ms(20)) else { panic!("nothing is due") };
    assert_eq!((wait.deadline, wait.timeout), (ms(50), ms(30)));
}

#[test]
fn an_idle_room_does_not_spin() {
    let mut paused = Host::started(seats(1));
    paused.room.pause();
    for mut host in [Host::new(seats(1)), paused] {
        (0..100).for_each(|_| host.now = host.poll().unwrap());
        assert!(host.now > secs(10), "{:?}", host.now);
    }
}

#[test]
fn a_host_that_stops_polling_meets_back_pressure_and_loses_no_event() {
    let mut host = Host::started(seats(1));
    let mut refuse_one = |conn| {
        host.room.handle(Message::connected(conn))?;
        host.room.handle(Message::received(conn, &[0x7f]))
    };
    let (end, error) =
        (1..1_000_000).find_map(|conn| Some((conn, refuse_one(conn).err()?))).unwrap();
    assert_eq!(error, RoomError::Backlog);
    host.poll();
    assert_count!(host.events, end as usize - 1, Event::Refused { .. });
    assert_eq!(host.room.handle(Message::connected(end)), Ok(()));
}

#[test]
fn a_players_messages_pile_nothing_up_in_a_room_that_is_not_polled() {
    let messages = [ack(5), checksum(5, 0xbad), numbered(0), order(Tick::MAX, 0), vec![3, 1]];
    for message in messages {
        let mut host = Host::started(seats(2));
        host.ticks(5);
        let flood = || (0..100_000).for_each(|_| host.handle(Message::received(1, &message)));
        let heap = allocation_counter::measure(flood);
        assert!(heap.bytes_current < 64 << 10, "{message:?}: {heap:?}");
    }
}

#[test]
fn a_disconnect_discards_what_was_queued_so_the_id_can_be_reused() {
    let mut host = Host::new(seats(3));
    // A welcome is queued for the first holder of the id, and a close for the second.
    for bytes in [hello(ticket(0), Held::Fresh), vec![0x7f]] {
        host.handle(Message::connected(5));
        host.handle(Message::received(5, &bytes));
        host.handle(Message::disconnected(5));
    }
    host.handle(Message::connected(5));
    host.run(secs(2));
    assert_eq!((host.sent_to(5).count(), host.closed.len()), (0, 0));
    host.send(5, &hello(ticket(1), Held::Fresh));
    assert_count!(host.events, 1, Event::Joined { seat: Seat(1), conn: 5 });
}

#[test]
fn a_disconnect_takes_one_recipient_out_of_a_queued_frame() {
    let mut host = Host::started(seats(3).delay_policy(DelayPolicy::Plain));
    host.handle(Message::rtt(0, ms(200)));
    host.ticks(19);
    // Tick 20 announces a delay, and its frame waits behind that event.
    host.now += ms(34);
    assert!(matches!(host.room.poll(host.now), Output::Event(Event::DelayAnnounced { .. })));
    host.sent.clear();
    host.handle(Message::disconnected(1));
    host.poll();
    assert_eq!(host.sent[0].0, [0, 2]);
}

#[test]
fn messages_for_unknown_connections_are_ignored() {
    let hello = hello(ticket(0), Held::Fresh);
    let mut host = Host::new(seats(1));
    let mut client = lone_client();
    let (received, datagram) = (Message::received(9, &hello), Message::datagram(9, &hello));
    let (size, rtt) = (Message::datagram_size(9, usize::MAX), Message::rtt(9, Duration::MAX));
    for message in [received, datagram, size, rtt, Message::disconnected(9)] {
        host.handle(message);
        client.handle(message);
    }
    host.poll();
    assert_eq!((host.events, host.sent), (vec![], vec![]));
    assert!(matches!(client.poll(secs(0)), ClientOutput::Connect(_)));
}

#[test]
fn extreme_figures_from_the_transport_are_harmless() {
    for size in [0, 1, usize::MAX] {
        let mut host = Host::started(seats(1).delay_policy(DelayPolicy::Plain));
        host.handle(Message::datagram_size(0, size));
        host.handle(Message::rtt(0, Duration::MAX));
        host.ticks(60);
        assert_eq!(host.room.player(Seat(0)).unwrap().delay, 15);
    }
}

#[test]
fn tickets_reach_no_other_client_replay_or_debug_output() {
    let secret = ticket(0xab);
    let config = seats(2).tickets([secret, ticket(1)]).spectator_tickets([secret]).record(true);
    let mut host = Host::new(config.clone());
    host.connect(0, &hello(secret, Held::Fresh));
    host.connect(1, &hello(ticket(1), Held::Fresh));
    host.ticks(10);
    let mut game = started(config.clone(), false, Link::ms(0));
    game.finish();
    for bytes in host.sent_to(1).chain([game.recording()]) {
        assert!(!bytes.windows(16).any(|window| window == secret.to_bytes()));
    }

    let client_config = ClientConfig::builder(secret);
    let mut client = Client::new(client_config.clone().build().unwrap(), Log::default());
    let ClientOutput::Connect(conn) = client.poll(secs(0)) else { panic!("no connection") };
    client.handle(Message::connected(conn));
    let hello = hello(secret, Held::Fresh);
    let room_side = (secret, config, host.room.config(), &host.room, &host.events, &game);
    let client_side =
        (client_config, game.client(0), Message::received(0, &hello), client.poll(secs(0)));
    let shown = format!("{room_side:?} {client_side:?}");
    for leak in ["171, 171", "abab", &u128::from_le_bytes(secret.to_bytes()).to_string()] {
        assert!(!shown.contains(leak), "{shown}");
    }
}

/// Hands a client all that the room has sent on a connection, and polls it until it waits.
fn deliver(host: &mut Host, conn: ConnId, client: &mut Client<Log>, now: Duration) -> Wait {
    loop {
        for (_, bytes) in host.sent.extract_if(.., |sent| sent.0.contains(&conn)) {
            client.handle(Message::received(conn, &bytes));
        }
        match client.poll(now) {
            ClientOutput::Connect(id) => {
                assert_eq!(id, conn);
                host.handle(Message::connected(conn));
                client.handle(Message::connected(conn));
            }
            ClientOutput::Send(send) => host.send(conn, send.bytes),
            ClientOutput::Wait(wait) => return wait,
            ClientOutput::Close(_) | ClientOutput::Event(_) => {}
            ClientOutput::Finished => panic!("{client:?}"),
        }
    }
}

fn lone_client() -> Client<Log> {
    Client::new(ClientConfig::builder(ticket(0)).build().unwrap(), Log::default())
}

#[test]
fn a_clients_time_going_backwards_counts_as_no_time() {
    let (mut host, mut client) = (Host::new(seats(1)), lone_client());
    for now in [100_000, 99_990, 100_000, 50_000, 0].map(ms) {
        let wait = deliver(&mut host, 1, &mut client, now);
        assert!(wait.deadline > now && wait.deadline - now == wait.timeout, "{wait:?} at {now:?}");
        assert_eq!(client.status(), ClientStatus::Lobby);
    }
}

#[test]
fn a_client_that_reaches_another_match_takes_its_world_and_brings_no_commands() {
    let (mut first, mut client) = (Host::new(seats(1)), lone_client());
    let mut second = Host::new(RoomConfig::builder(2).seats(1).late_join(true));
    second.room.start();
    second.run(ms(500));
    for (conn, host) in [(1, &mut first), (2, &mut second)] {
        for step in 0..20 {
            deliver(host, conn, &mut client, secs(conn) + ms(step * 25));
            host.run(ms(25));
        }
        client.submit(&command(666)).unwrap();
        client.reconnect();
    }
    assert_eq!((client.setup().unwrap().seed, client.stats().snapshots), (2, 1));
    assert_eq!((second.room.stats().commands, second.room.stats().desyncs), (0, 0));
    assert!(client.tick() > 15);
}
