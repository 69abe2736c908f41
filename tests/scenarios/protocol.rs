//! Peers of other releases: what a reader doesn't know is skipped, and what it can't skip is mapped
//! down or refused by name.

use std::collections::BTreeSet;
use std::time::Duration;

use lockstep_room::testkit::Machine;

use crate::raw::*;
use crate::support::*;

/// The last field id, extension and feature bit that a release will use.
const UNKNOWN_FIELD: [u8; 5] = [0x7f, 3, 0xff, 0xff, 0xff];
const UNKNOWN_EXTENSION: [u8; 5] = [0x6f, 1, 2, 0xff, 0xff];
const UNKNOWN_FEATURE: u64 = 1 << 63;

const PROGRESS: u64 = 1;
const NUMBERED_REFUSALS: u64 = 4;
const BRIEF_DATAGRAMS: u64 = 8;

/// A field that holds one number.
fn field(id: u8, number: u64) -> Vec<u8> {
    encode(&(id, encode(&number)))
}

fn hello_2(features: u64) -> Vec<u8> {
    [encode(&(0u8, 2u32, "", ticket(0), false, Held::Fresh)), field(1, features)].concat()
}

/// Where the fields of a fresh player's hello or welcome start, and the features that they name.
fn features(message: &[u8]) -> (usize, u64) {
    // With an empty build id and no setup data, the fixed part is so many numbers.
    let numbers = if message[0] == 0 { 21 } else { 22 };
    let mut ends = (0..message.len()).filter(|&index| message[index] < 0x80);
    let start = ends.nth(numbers - 1).unwrap() + 1;
    assert_eq!(message[start], 1, "the features come first in {message:?}");
    (start, codec::decode(&message[start + 2..][..message[start + 1].into()]).unwrap())
}

/// Changes one message into those that arrive. The flag is set for a message to the room.
type Filter = Box<dyn FnMut(bool, Vec<u8>) -> Vec<Vec<u8>>>;

/// A room and its one client, with a filter between them.
struct Pair {
    host: Host,
    client: Client<Log>,
    events: Vec<ClientEvent>,
    filter: Filter,
    /// The first two bytes of each message that the client sent.
    heads: Vec<[u8; 2]>,
    /// The first byte of each message that the room sent.
    kinds: BTreeSet<u8>,
}

impl Pair {
    fn new(filter: impl FnMut(bool, Vec<u8>) -> Vec<Vec<u8>> + 'static) -> Self {
        let config = ClientConfig::builder(ticket(0)).build().unwrap();
        let (host, client) = (Host::new(seats(1)), Client::new(config, Log::default()));
        let (events, heads, kinds) = Default::default();
        Self { host, client, events, filter: Box::new(filter), heads, kinds }
    }

    fn run(&mut self, time: Duration) {
        for _ in 0..time.as_millis() / 10 {
            self.poll_client();
            self.host.run(ms(10));
            for (to, bytes) in self.host.sent.drain(..) {
                self.kinds.insert(bytes[0]);
                for bytes in (self.filter)(false, bytes) {
                    self.client.handle(Message::received(to[0], &bytes));
                }
            }
        }
    }

    fn poll_client(&mut self) {
        loop {
            match self.client.poll(self.host.now) {
                ClientOutput::Connect(conn) => {
                    self.host.handle(Message::connected(conn));
                    self.client.handle(Message::connected(conn));
                }
                ClientOutput::Send(send) => {
                    self.heads.extend(send.bytes.first_chunk());
                    for bytes in (self.filter)(true, send.bytes.to_vec()) {
                        self.host.send(send.to[0], &bytes);
                    }
                }
                ClientOutput::Close(conn) => self.host.handle(Message::disconnected(conn)),
                ClientOutput::Event(event) => self.events.push(event),
                ClientOutput::Wait(_) | ClientOutput::Finished => return,
            }
        }
    }

    /// The protocol of each hello so far.
    fn offers(&self) -> Vec<u8> {
        self.heads.iter().filter(|head| head[0] == 0).map(|head| head[1]).collect()
    }

    /// Plays a match with a pause, a snapshot and a command, in which no connection may be lost.
    fn play_to_the_end(&mut self) {
        self.run(secs(1));
        self.host.room.pause();
        self.run(secs(2));
        self.host.room.resume();
        self.host.room.repair(Seat(0)).unwrap();
        self.run(secs(1));
        self.client.submit(&command(7)).unwrap();
        self.run(secs(1));
        self.host.room.end();
        self.run(secs(1));
        assert_count!(self.events, 0, ClientEvent::Disconnected { .. });
        assert_count!(self.events, 1, ClientEvent::SnapshotLoaded { .. });
        assert_eq!(self.client.status(), ClientStatus::Closed(Reason::Ended));
        assert_eq!(self.client.world(), self.host.world());
        assert_eq!(self.host.world().numbers(0), [7]);
    }
}

#[test]
fn both_ends_skip_unknown_fields() {
    let mut pair = Pair::new(|to_room, bytes| {
        let is_control = bytes[0] < 0x80 && !(to_room && bytes[0] == 8);
        vec![if is_control { [bytes, UNKNOWN_FIELD.into()].concat() } else { bytes }]
    });
    pair.play_to_the_end();
    // Close, Welcome, Heartbeat, Pace, Snapshot, Chunk and End.
    assert!(pair.kinds.is_superset(&[0, 1, 2, 3, 4, 5, 12].into()), "{:?}", pair.kinds);
}

#[test]
fn both_ends_skip_unknown_messages() {
    // A room takes them after the hello, and a client before the welcome too.
    let mut pair = Pair::new(|to_room, bytes| match to_room {
        true => vec![bytes, UNKNOWN_EXTENSION.into()],
        false => vec![UNKNOWN_EXTENSION.into(), bytes],
    });
    pair.play_to_the_end();
}

#[test]
fn both_ends_skip_unknown_features_and_the_rest_of_a_known_field() {
    let mut pair = Pair::new(|to_room, mut bytes| {
        if bytes[0] == u8::from(!to_room) {
            let (start, known) = features(&bytes);
            let value = encode(&(known | UNKNOWN_FEATURE, "and more"));
            bytes.splice(start..start, encode(&(1u8, value)));
        }
        vec![bytes]
    });
    pair.play_to_the_end();
}

#[test]
fn a_connection_has_only_the_features_that_its_client_named() {
    let progress = [8, 0, 0, 0x80, 0];
    let brief = [0x70, 0, 1, 2, 3, 4, 5, 6, 7, 8];
    for (named, input, fault) in [
        (PROGRESS, &progress[..], None),
        (NUMBERED_REFUSALS, &progress, Some(Fault::Malformed)),
        (BRIEF_DATAGRAMS, &brief, None),
        (PROGRESS, &brief, Some(Fault::Malformed)),
    ] {
        let mut host = Host::new(seats(1));
        host.connect(0, &hello_2(named | UNKNOWN_FEATURE));
        assert_eq!(features(host.sent_to(0).next().unwrap()).1, named);
        host.send(0, input);
        assert_eq!(host.close_reason(0), fault.map(Reason::Fault));
    }
}

#[test]
fn what_cannot_be_skipped_is_malformed_at_both_ends() {
    // To a room it is Received, and to a client Heartbeat.
    let with_field = |field: &[u8]| [&[2, 1, 0], field].concat();
    let cases = [
        (1, with_field(&UNKNOWN_FIELD)),
        (1, UNKNOWN_EXTENSION.into()),
        (2, with_field(&UNKNOWN_FIELD[..4])),
        (2, UNKNOWN_EXTENSION[..4].into()),
        // A known extension without its field, and the first bytes on each side of the extensions.
        (2, vec![0x10]),
        (2, vec![0x0f]),
        (2, vec![0x70]),
    ];
    for (protocol, bytes) in cases {
        for to_room in [true, false] {
            let mut game = empty(seats(1), false);
            game.join_with(game.next_config().max_protocol(protocol), Link::ms(40));
            game.run_to_tick(10);
            if to_room {
                game.send_to_room(0, &bytes)
            } else {
                game.send_to_client(0, &bytes)
            }
            game.run(secs(1));
            let named = ClientEvent::Disconnected { reason: Reason::Fault(Fault::Malformed) };
            assert!(game.client_events(0).contains(&named), "{protocol} {to_room} {bytes:?}");
        }
    }
}

/// Makes a room refuse every protocol but 1, as release 0.1 does.
fn old_room(to_room: bool, mut bytes: Vec<u8>) -> Vec<Vec<u8>> {
    match (to_room, &mut bytes[..]) {
        (true, [0, version @ 2, ..]) => *version = 99,
        (false, [0, 0, _, 99]) => bytes = vec![0, 0, 1, 2],
        _ => {}
    }
    vec![bytes]
}

#[test]
fn a_client_falls_back_at_once_and_the_game_hears_nothing() {
    let mut pair = Pair::new(old_room);
    pair.run(ms(30));
    assert_eq!(pair.events, [ClientEvent::Welcomed { seat: Some(Seat(0)), snapshot: false }]);
    pair.play_to_the_end();
    assert_eq!(pair.offers(), [2, 1]);
}

#[test]
fn a_client_that_fell_back_offers_protocol_2_to_the_next_room() {
    let mut pair = Pair::new(old_room);
    pair.run(secs(1));
    pair.filter = Box::new(|_, bytes| vec![bytes]);
    pair.client.reconnect();
    pair.run(secs(1));
    assert_eq!((pair.offers(), pair.client.status()), (vec![2, 1, 2], ClientStatus::Playing));
}

#[test]
fn a_room_names_its_protocol_to_a_newer_client_whatever_else_the_hello_holds() {
    let mut host = Host::new(seats(1));
    host.connect(0, &[0, 3, 0xff]);
    assert_eq!(Vec::from_iter(host.sent_to(0)), [[0, 0, 2, 3]]);
    assert_eq!(host.closed, [0]);
}

#[test]
fn min_protocol_refuses_an_older_client_once_and_keeps_the_seat_free() {
    in_every_mode(|mode| {
        let mut game = mode.empty(seats(1).min_protocol(2));
        let old =
            stranger(&mut game, ClientConfig::builder(ticket(9)).max_protocol(1), mode.link(40));
        game.run(secs(10));
        assert_closed(&game, old, Reason::ProtocolMismatch { room: 2, client: 1 });
        assert_count!(game.events(), 1, Event::Refused { .. });
        let new = stranger(&mut game, ClientConfig::builder(ticket(8)), mode.link(40));
        game.run(secs(1));
        assert_eq!(game.client(new).status(), ClientStatus::Playing);
    });
}

#[test]
fn an_old_client_is_given_a_final_reason_that_it_knows() {
    let stand_in = Reason::Kicked("the machine is too slow for the match".into());
    for (protocol, told) in [(1, stand_in), (2, Reason::TooSlow)] {
        let mut game = empty(seats(2).lag_policy(LagPolicy::Remove(secs(2))), false);
        let slow = game.join_with(game.next_config().max_protocol(protocol), Link::ms(40));
        game.join(Link::ms(40));
        game.set_machine(slow, Machine::default().step(ms(100)));
        game.run(secs(20));
        assert_closed(&game, slow, told);
        assert_count!(game.events(), 1, Event::Left { reason: Reason::TooSlow, .. });
        assert_count!(game.client_events(slow), 0, ClientEvent::Disconnected { .. });
    }
}

#[test]
fn a_client_takes_the_stand_in_for_a_reason_that_it_does_not_know() {
    let mut game = started(seats(1), false, Link::ms(40));
    game.send_to_client(0, &[encode(&(0u8, Reason::Expired)), field(1, 1000)].concat());
    game.run(secs(1));
    assert_closed(&game, 0, Reason::Expired);
}

#[test]
fn every_refusal_reaches_a_client_of_either_protocol() {
    let refused = [
        (1, CommandError::TooFarAhead),
        (2, CommandError::TooLarge { size: 101, limit: 100 }),
        // A room decodes a command only when its tick comes.
        (3, CommandError::Malformed),
    ];
    let hellos = [hello(ticket(0), Held::Fresh), hello_2(PROGRESS), hello_2(NUMBERED_REFUSALS)];
    for (hello, is_numbered) in hellos.iter().zip([false, false, true]) {
        let mut host = Host::new(seats(1).max_command_bytes(100));
        host.connect(0, hello);
        for bytes in [order(3, 0), order(9999, 1), input(3, &[0; 101]), input(3, &[]), order(3, 4)]
        {
            host.send(0, &bytes);
        }
        host.ticks(5);
        let expected = refused.map(|(number, error)| {
            [encode(&(9u8, error)), if is_numbered { field(1, number) } else { vec![] }].concat()
        });
        assert_eq!(Vec::from_iter(host.sent_to(0).filter(|bytes| bytes[0] == 9)), expected);
        assert_eq!(host.world().numbers(0), [0, 4]);
    }
}
