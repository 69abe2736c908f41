//! What happens at each limit, and just past it.

use serde::{Deserialize, Serialize};

use crate::raw::*;
use crate::support::*;

#[derive(Debug, Serialize, Deserialize)]
enum Nested {
    End,
    Within(Box<Nested>),
    Units(Vec<()>),
}

fn nested(depth: usize) -> Nested {
    (0..depth).fold(Nested::End, |inner, _| Nested::Within(Box::new(inner)))
}

/// Counts its commands.
#[derive(Debug, Default)]
struct Tally(usize);

impl Simulation for Tally {
    type Command = Nested;

    fn step(&mut self, frame: &Frame<'_, Nested>) {
        self.0 += frame.commands().len();
    }

    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        codec::encode(&self.0, out)
    }

    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        codec::decode_into(&mut self.0, bytes)
    }
}

#[test]
fn a_command_may_have_sixteen_kibibytes_and_no_more() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(2));
        let error = CommandError::TooLarge { size: 16_385, limit: 16_384 };
        assert_eq!(game.submit(0, &padded(0, 16_382)), Err(error));
        game.submit(0, &padded(1, 16_381)).unwrap();
        game.send_to_room(1, &input(0, &encode(&padded(0, 16_382))));
        finish_together(&mut game);
        assert_eq!((game.client(0).world().numbers(0), game.room().stats().commands), (vec![1], 1));
        assert!(game.events().contains(&Event::CommandRefused { seat: Seat(1), error }));
        assert!(game.client_events(1).contains(&ClientEvent::CommandRefused { error }));
    });
}

#[test]
fn submit_refuses_a_command_that_nests_too_deep() {
    let mut game = Match::new(seats(1).build().unwrap(), Tally::default);
    game.join(Link::ms(0));
    assert_eq!(game.submit(0, &nested(63)), Ok(()));
    assert_eq!(game.submit(0, &nested(65)), Err(CommandError::TooDeep));
    assert_eq!(game.room_mut().submit(&nested(65)), Err(CommandError::TooDeep));
    finish_together(&mut game);
    assert_eq!(game.client(0).world().0, 1);
}

#[test]
fn endless_nesting_or_a_huge_claimed_length_from_the_wire_reaches_no_world() {
    let endless = [vec![1; 16_000], vec![0]].concat();
    let huge = encode(&(2u8, u64::MAX >> 1));
    in_every_mode(|mode| {
        for bytes in [&endless, &huge] {
            let mut game = mode.start_with(seats(2), Tally::default);
            game.send_to_room(1, &input(0, bytes));
            game.submit(0, &nested(3)).unwrap();
            finish_together(&mut game);
            assert_eq!(game.client(1).world().0, 1);
            // A relay room can't look inside, so there each client skips it.
            let refused = usize::from(!mode.relay);
            assert_count!(game.events(), refused, Event::CommandRefused { seat: Seat(1), .. });
            assert_count!(game.events(), 0, Event::Desync { .. });
        }
    });
}

#[test]
fn a_claimed_length_allocates_nothing_like_it() {
    let claim = 1u64 << 31;
    let messages = [
        input(0, &encode(&(0u32, claim))),
        encode(&(0x80u8, 0u64, 0u64, claim)),
        encode(&(0u8, PROTOCOL, claim)),
    ];
    for message in messages {
        let mut host = Host::started(seats(2));
        let heap = allocation_counter::measure(|| {
            host.send(1, &message);
            host.ticks(1);
        });
        assert!(heap.bytes_max < 64 << 10, "{heap:?}");
        assert_count!(host.events, 1, Event::CommandRefused { .. } | Event::Disconnected { .. });
    }
}

#[test]
fn a_target_over_256_ticks_ahead_is_refused_before_any_allocation() {
    let mut host = Host::started(seats(1));
    // The first refusal grows the buffers of its event and its message.
    host.send(0, &order(257, 0));
    for target in [257, 30_000, Tick::MAX] {
        let message = order(target, 0);
        let heap = allocation_counter::measure(|| host.handle(Message::received(0, &message)));
        assert_eq!(heap.count_total, 0, "{target}");
        host.poll();
    }
    host.send(0, &order(256, 1));
    host.ticks(260);
    assert_eq!(host.refusals(0), [CommandError::TooFarAhead; 4]);
    assert_eq!(host.world().commands, [(256, Seat(0).into(), 1)]);
}

#[test]
fn a_burst_is_spread_over_ticks_within_the_budget_and_delays_nobody_else() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(2));
        // With its overhead each costs 512 bytes, so these are two seconds' worth.
        (0..128).for_each(|number| game.submit(0, &padded(number, 505)).unwrap());
        game.submit(1, &command(0)).unwrap();
        finish_together(&mut game);
        let world = game.client(0).world();
        assert_eq!(world.numbers(0), Vec::from_iter(0..128));
        let span = world.commands.last().unwrap().0 - world.commands[0].0;
        assert!((58..=62).contains(&span), "{span} ticks");
        assert!(world.commands[..12].iter().any(|ran| ran.1 == Seat(1).into()));
    });
}

#[test]
fn a_large_command_goes_whole_and_is_paid_off() {
    let mut host = Host::started(seats(1));
    host.send(0, &input(1, &encode(&padded(0, 16_000))));
    host.send(0, &order(1, 1));
    host.ticks(30);
    let ticks: Vec<_> = host.world().commands.iter().map(|ran| ran.0).collect();
    assert_eq!(ticks, [1, 15]);
}

#[test]
fn submit_fails_while_256_kibibytes_wait_and_works_again_once_there_is_room() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(2));
        let mut next = 0;
        for _ in 0..100 {
            while game.submit(0, &padded(next, 1017)).is_ok() {
                next += 1;
            }
            assert_eq!(game.submit(0, &padded(next, 1017)), Err(CommandError::QueueFull));
            assert!((255..=256).contains(&game.client(0).stats().waiting_commands));
            game.run(ms(100));
        }
        finish_together(&mut game);
        assert!(next > 500, "{next}");
        assert_eq!(game.client(1).world().numbers(0), Vec::from_iter(0..next));
        assert_count!(game.events(), 0, Event::Disconnected { .. });
    });
}

#[test]
fn a_peer_that_ignores_the_waiting_limit_is_closed() {
    let mut host = Host::started(seats(2));
    for sent in 0..=256 {
        assert_eq!(host.close_reason(1), None, "after {sent}");
        host.send(1, &input(200, &encode(&padded(0, 1017))));
    }
    assert_eq!((host.close_reason(1), host.closed), (Some(Reason::Fault(Fault::Flood)), vec![1]));
}

#[test]
fn a_peer_whose_commands_keep_being_refused_is_closed() {
    let mut host = Host::started(seats(2));
    (0..1000).for_each(|_| host.send(1, &order(Tick::MAX, 0)));
    assert_eq!(host.close_reason(1), Some(Reason::Fault(Fault::TooManyRefusals)));
    assert_count!(host.events, 65, Event::CommandRefused { .. });
}

#[test]
fn past_the_limit_on_connections_with_no_hello_the_oldest_is_closed() {
    let mut host = Host::started(seats(2).spectators(3));
    for conn in 100..100 + 2 + 3 + 64 + 2 {
        host.handle(Message::connected(conn));
    }
    host.poll();
    assert_eq!((host.close_reason(100), &host.closed), (Some(Reason::Crowded), &vec![100, 101]));
    assert_count!(host.events, 2, Event::Refused { reason: Reason::Crowded, .. });
}

#[test]
fn a_connection_has_ten_seconds_to_say_hello() {
    let mut host = Host::started(seats(1));
    host.ticks(600);
    host.handle(Message::connected(9));
    host.ticks(297);
    assert!(host.closed.is_empty(), "{:?}", host.closed);
    host.ticks(15);
    assert_eq!(host.close_reason(9), Some(Reason::Silent));
}

#[test]
fn a_peer_that_acknowledges_nothing_is_sent_only_so_much() {
    let mut host = Host::started(seats(1).spectators(1));
    host.connect(9, &spectator_hello(ticket(9)));
    for number in 0..3000 {
        host.send(0, &input(0, &encode(&padded(number, 1000))));
        host.send(9, &ack(0));
        host.ticks(1);
    }
    let frames = host.sent_to(9).filter(|bytes| bytes[0] >= FRAME).map(<[u8]>::len).sum::<usize>();
    assert!(frames < 600 << 10, "{frames} bytes");
    assert!(host.close_reason(9).is_some());
    assert_eq!((host.world().numbers(0).len(), host.close_reason(0)), (3000, None));
}

#[test]
fn a_player_whose_line_is_too_thin_for_a_while_resyncs_and_the_others_never_notice() {
    in_every_mode(|mode| {
        let config = seats(2).max_unacked_bytes(4096).history_bytes(100_000);
        let mut game = mode.start(config);
        game.set_link(1, mode.link(40).bandwidth(3000));
        for number in 0..900 {
            game.submit(0, &padded(number, 500)).unwrap();
            game.run(ms(33));
        }
        game.set_link(1, mode.link(40));
        game.run(secs(20));
        finish_together(&mut game);
        assert!(game.client(1).stats().snapshots > 0);
        assert_eq!(game.client(0).world().numbers(0), Vec::from_iter(0..900));
        assert_count!(
            game.events(),
            0,
            Event::Disconnected { seat: Seat(0), .. } | Event::Desync { .. }
        );
    });
}

#[test]
fn a_restarted_client_does_not_overfill_the_queue_that_it_left_behind() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(2));
        for numbers in [0..250, 250..500] {
            game.restart(0);
            numbers.for_each(|number| game.submit(0, &padded(number, 1000)).unwrap());
            game.run(secs(2));
        }
        game.run(secs(15));
        finish_together(&mut game);
        assert_eq!(game.client(1).world().numbers(0), Vec::from_iter(0..500));
        assert_count!(game.events(), 0, Event::Disconnected { reason: Reason::Fault(_), .. });
    });
}
