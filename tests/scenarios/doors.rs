//! No slip in a config opens a room that was meant to be closed.

use lockstep_room::{
    Client, ClientConfig, ClientOutput, Event, Message, NoWorld, Output, Reason, Room, Ticket,
};
use test_common::{Log, ms, seats};

/// Whether a client with an unknown ticket is refused for that.
fn refuses_strangers(mut room: Room<NoWorld>, spectator: bool) -> bool {
    let config = ClientConfig::builder(Ticket::new([9; 16])).spectator(spectator);
    let mut client = Client::new(config.build().unwrap(), Log::default());
    let ClientOutput::Connect(conn) = client.poll(ms(0)) else { panic!("it connects first") };
    client.handle(Message::connected(conn));
    let ClientOutput::Send(hello) = client.poll(ms(0)) else { panic!("then it says hello") };
    room.handle(Message::connected(conn)).unwrap();
    room.handle(Message::received(conn, hello.bytes)).unwrap();
    loop {
        match room.poll(ms(0)) {
            Output::Event(Event::Refused { reason, .. }) => return reason == Reason::UnknownTicket,
            Output::Wait(_) => return false,
            _ => {}
        }
    }
}

#[test]
fn an_empty_list_of_tickets_closes_the_room() {
    assert!(refuses_strangers(Room::relay(seats(2).tickets([]).build().unwrap()), false));
}

#[test]
fn spectator_tickets_close_the_spectator_places_only() {
    let config = seats(2).spectator_tickets([Ticket::new([1; 16])]).build().unwrap();
    assert!(refuses_strangers(Room::relay(config.clone()), true));
    assert!(!refuses_strangers(Room::relay(config), false));
}

#[test]
fn a_restored_room_stays_closed_though_its_config_names_no_tickets() {
    let config = seats(2).spectators(1);
    let closed = config.clone().tickets([Ticket::new([1; 16])]).build().unwrap();
    let checkpoint = Room::relay(closed).hand_over().unwrap();
    for spectator in [false, true] {
        let room = Room::restore_relay(config.clone().build().unwrap(), &checkpoint, 1).unwrap();
        assert!(refuses_strangers(room, spectator));
    }
}
