//! What a host of many rooms needs of each: polls that can't block, and a way out after a panic.

use std::panic::{AssertUnwindSafe, catch_unwind};

use lockstep_room::replay::Reader;

use crate::raw::*;
use crate::support::*;

/// Panics on command 13.
#[derive(Default)]
struct Brittle(Log);

impl Simulation for Brittle {
    type Command = Command;

    fn step(&mut self, frame: &Frame<'_, Command>) {
        assert!(frame.commands().iter().all(|(_, command)| command.0 != 13), "unlucky");
        self.0.step(frame);
    }
    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        self.0.save(out)
    }
    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        self.0.load(bytes)
    }
}

#[test]
fn an_abort_records_the_fatal_frame_and_sends_only_the_reason() {
    let config = seats(2).record(true).build().unwrap();
    let mut host = Host::of(Room::new(config, Brittle::default()).unwrap()).filled();
    host.ticks(5);
    host.send(0, &order(6, 13));
    host.sent.clear();
    catch_unwind(AssertUnwindSafe(|| host.run(secs(1)))).unwrap_err();

    let reason = Reason::WorldFailed("it panicked".into());
    host.room.abort(reason.clone());
    assert_eq!(host.poll(), None);
    for conn in 0..2 {
        assert_eq!(Vec::from_iter(host.sent_to(conn)), [refusal(reason.clone())]);
    }
    assert!(host.events.contains(&Event::Ended { tick: 6, reason }), "{:?}", host.events);
    assert_eq!(Reader::new(&host.recorded).summary().unwrap().last_tick, 6);
}

#[test]
fn an_abort_finishes_a_room_in_any_phase_and_ends_it_once() {
    for phase in [Phase::Lobby, Phase::Running, Phase::Draining, Phase::Closing] {
        let mut host = Host::new(seats(2));
        host.connect(0, &hello(ticket(0), Held::Fresh));
        if phase > Phase::Lobby {
            host.room.start();
            host.send(0, &order(2, 1));
        }
        if phase > Phase::Running {
            host.room.end();
            host.run(if phase == Phase::Closing { secs(1) } else { ms(1) });
        }
        assert_eq!(host.room.phase(), phase);
        host.room.abort(Reason::HandedOver);
        host.room.abort(Reason::Ended);
        assert_eq!((host.poll(), host.close_reason(0)), (None, Some(Reason::HandedOver)));
        assert_count!(host.events, 1, Event::Ended { .. });
    }
}

#[test]
fn a_replay_that_is_flushed_with_a_checkpoint_goes_on_after_a_crash() {
    let config = || seats(1).record(true).build().unwrap();
    let mut host = Host::of(Room::new(config(), Log::default()).unwrap()).filled();
    host.ticks(7);
    let checkpoint = host.room.checkpoint().unwrap();
    host.recorded.extend(host.room.flush_replay());
    assert!(host.room.flush_replay().is_empty());

    host.room = Room::restore(config(), Log::default(), &checkpoint, 1).unwrap();
    host.run(secs(1));
    host.room.abort(Reason::Ended);
    host.poll();
    let mut player = replay::Player::new(Reader::new(&host.recorded), "", Log::default()).unwrap();
    assert!(player.play_to_end().is_ok() && host.room.tick() > 30);
    assert_eq!(player.world(), host.world());
}

#[test]
fn try_poll_leaves_steps_and_snapshots_to_poll() {
    let mut host = Host::started(seats(2));
    host.ticks(3);
    host.handle(Message::received(0, &order(5, 1)));
    assert!(matches!(host.room.try_poll(host.now + ms(1)), Some(Output::Wait(_))));

    host.handle(Message::connected(7));
    host.handle(Message::received(7, &hello(ticket(1), Held::Spoiled)));
    host.now += ms(50);
    while host.room.try_poll(host.now).is_some() {}
    assert_eq!((host.room.tick(), host.room.stats().snapshots_taken), (3, 0));
    host.poll();
    assert_eq!((host.room.tick(), host.room.stats().snapshots_taken), (4, 1));
}

#[test]
fn try_poll_leaves_routine_checks_to_the_next_tick() {
    let mut host = Host::started(seats(2));
    for _ in 0..60 {
        host.ticks(1);
        assert!(matches!(host.room.try_poll(host.now + ms(30)), Some(Output::Wait(_))));
    }
}

#[test]
fn try_poll_does_all_for_a_relay() {
    let mut host = Host::of(Room::relay(seats(1).build().unwrap())).filled();
    while !matches!(host.room.try_poll(ms(110)).unwrap(), Output::Wait(_)) {}
    assert_eq!(host.room.tick(), 3);
}

#[test]
fn a_refusal_needs_no_room() {
    for protocol in [1, 2] {
        let config = ClientConfig::builder(ticket(0)).max_protocol(protocol).build().unwrap();
        let mut client = Client::new(config, Log::default());
        let ClientOutput::Connect(conn) = client.poll(ms(0)) else { panic!("it must dial") };
        client.handle(Message::connected(conn));
        client.handle(Message::received(conn, &refusal(Reason::Ended)));
        assert!((0..9).any(|_| matches!(client.poll(ms(1)), ClientOutput::Finished)));
        assert_eq!(client.status(), ClientStatus::Closed(Reason::Ended));
    }
}

#[test]
fn a_ticket_survives_as_text() {
    let ticket = Ticket::new(std::array::from_fn(|index| index as u8));
    let text = ticket.to_hex();
    assert_eq!(text, "000102030405060708090a0b0c0d0e0f");
    assert_eq!(format!(" {}\r\n", text.to_uppercase()).parse(), Ok(ticket));
    for bad in [&text[1..], &format!("+{}", &text[1..]), &text.replace('a', "g"), ""] {
        assert!(bad.parse::<Ticket>().is_err(), "{bad}");
    }
}

#[cfg(feature = "serialize")]
#[test]
fn events_and_stats_serialise() {
    use serde_json::{json, to_value};

    let mut game = started(seats(1), false, Link::ms(40));
    play(&mut game, 0..3);
    finish_together(&mut game);
    assert_eq!(to_value(&game.events()[0]).unwrap()["Joined"]["seat"], 0);
    let closed = to_value(game.client_events(0).last()).unwrap();
    assert_eq!(closed, json!({"Closed": {"reason": "Ended"}}));
    assert_eq!(to_value(game.room().stats()).unwrap()["commands"], 3);
    assert_eq!(to_value(game.client(0).stats()).unwrap()["waiting_commands"], 0);
}
