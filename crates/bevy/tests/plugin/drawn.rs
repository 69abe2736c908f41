//! What the drawn world sees of a match, over a transport of the test's own, in virtual time.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use arena::{Hit, Input, Position, Ship, Shot};
use bevy_app::{App, Update};
use bevy_ecs::prelude::*;
use lockstep_bevy::lockstep_room::{
    self as room, Client, ClientOutput, CommandError, Output, Recipients, Room, RoomConfigBuilder,
};
use lockstep_bevy::prelude::*;
use lockstep_bevy::{ClientMut, ClientRef, Sim, Transport};

const FRAME: Duration = Duration::from_millis(10);
const ONE_WAY: Duration = Duration::from_millis(80);

/// Each message with when it arrives, its connection, and whether it is for the room.
#[derive(Default)]
struct Wires {
    now: Duration,
    messages: Vec<(Duration, u64, bool, Vec<u8>)>,
}

impl Wires {
    fn send(&mut self, conn: u64, to_room: bool, bytes: &[u8]) {
        self.messages.push((self.now + ONE_WAY, conn, to_room, bytes.into()));
    }

    fn receive(&mut self, conn: u64, to_room: bool) -> Vec<Vec<u8>> {
        let now = self.now;
        self.messages
            .extract_if(.., |it| it.0 <= now && (it.1, it.2) == (conn, to_room))
            .map(|it| it.3)
            .collect()
    }
}

struct Wire {
    client: Client<Sim<Input>>,
    wires: Arc<Mutex<Wires>>,
    /// The room's name for the connection, and the client's.
    conn: (u64, u64),
}

impl Transport<Input> for Wire {
    fn poll(&mut self) -> Option<ClientEvent> {
        let mut wires = self.wires.lock().unwrap();
        wires
            .receive(self.conn.0, false)
            .iter()
            .for_each(|it| self.client.handle(room::Message::received(self.conn.1, it)));
        loop {
            match self.client.poll(wires.now) {
                ClientOutput::Connect(conn) => {
                    self.conn.1 = conn;
                    self.client.handle(room::Message::connected(conn));
                }
                ClientOutput::Send(transmit) => wires.send(self.conn.0, true, transmit.bytes),
                ClientOutput::Event(event) => return Some(event),
                ClientOutput::Close(_) => {}
                ClientOutput::Wait(_) | ClientOutput::Finished => return None,
            }
        }
    }

    fn client(&self) -> ClientRef<'_, Input> {
        Box::new(&self.client)
    }

    fn client_mut(&mut self) -> ClientMut<'_, Input> {
        Box::new(&mut self.client)
    }
}

#[derive(Resource)]
struct Seen<M>(Vec<M>);

fn keep<M: Message + Clone>(app: &mut App) {
    let keep = |mut messages: MessageReader<M>, mut seen: ResMut<Seen<M>>| {
        seen.0.extend(messages.read().cloned())
    };
    app.insert_resource(Seen::<M>(Vec::new())).add_systems(Update, keep);
}

fn app() -> App {
    let mut app = App::new();
    app.add_plugins((arena::plugin(), keep::<Heard<Hit>>, keep::<Chat>, keep::<MatchEvent>));
    app
}

fn player(number: u8) -> room::ClientConfigBuilder {
    ClientConfig::builder(Ticket::new([number; 16]))
}

struct Table {
    room: Room<Sim<Input>>,
    wires: Arc<Mutex<Wires>>,
    apps: [App; 2],
}

impl Table {
    /// Player 0 predicts, and player 1 does not.
    fn new(config: RoomConfigBuilder) -> Self {
        let (rules, wires) = (arena::rules(), Arc::<Mutex<Wires>>::default());
        let mut room = Room::new(config.seats(2).build().unwrap(), rules.sim()).unwrap();
        let apps = [0, 1].map(|number| {
            room.handle(room::Message::connected(number)).unwrap();
            let wire = |client| Wire { client, wires: wires.clone(), conn: (number, 0) };
            let (mut app, mut session) =
                (app(), Session::over(&rules, player(number as u8), wire).unwrap());
            if number == 0 {
                session.predict(Prediction::default());
            }
            app.insert_resource(session);
            app
        });
        let mut table = Self { room, wires, apps };
        table.run(300);
        table
    }

    fn run(&mut self, frames: usize) {
        for _ in 0..frames {
            self.apps.iter_mut().for_each(App::update);
            let mut wires = self.wires.lock().unwrap();
            wires.now += FRAME;
            for conn in 0..2 {
                wires
                    .receive(conn, true)
                    .iter()
                    .for_each(|it| self.room.handle(room::Message::received(conn, it)).unwrap());
            }
            loop {
                match self.room.poll(wires.now) {
                    Output::Send(transmit) => {
                        transmit.to.iter().for_each(|&conn| wires.send(conn, false, transmit.bytes))
                    }
                    Output::Wait(_) | Output::Finished => break,
                    _ => {}
                }
            }
        }
    }

    fn submit(&mut self, player: usize, input: Input) {
        self.apps[player].world_mut().write_message(Submit(input));
    }

    /// A ship's mirror in a player's drawn world, and its height there.
    fn ship(&mut self, player: usize, seat: u16) -> (Entity, f32) {
        let world = self.apps[player].world_mut();
        let mut ships = world.query::<(Entity, &Ship, &Position)>();
        ships.iter(world).find(|it| it.1.seat.0 == seat).map(|it| (it.0, it.2.0[1])).unwrap()
    }

    fn seen<M: Message>(&self, player: usize) -> &[M] {
        &self.apps[player].world().resource::<Seen<M>>().0
    }

    fn session(&mut self, player: usize) -> Mut<'_, Session<Input>> {
        self.apps[player].world_mut().resource_mut()
    }
}

#[test]
fn a_predicting_player_sees_its_ship_move_long_before_the_other_does() {
    let mut table = Table::new(RoomConfig::builder(1));
    (0..2).for_each(|player| table.submit(player, Input::Steer([0, 1])));
    table.run(7);
    assert!(table.ship(0, 0).1 > 0.0 && table.ship(1, 1).1 == 0.0);
}

#[test]
fn a_blended_component_moves_evenly_between_ticks_predicted_or_not() {
    let mut table = Table::new(RoomConfig::builder(1));
    (0..2).for_each(|player| table.submit(player, Input::Steer([0, 1])));
    table.run(50);
    for _ in 0..30 {
        let before = [table.ship(0, 0).1, table.ship(1, 1).1];
        table.run(1);
        // A tick's move is 6, and a frame's share of it 1.8.
        let moves = [table.ship(0, 0).1 - before[0], table.ship(1, 1).1 - before[1]];
        assert!(moves.iter().all(|it| (1.0..2.6).contains(it)), "{moves:?}");
    }
}

#[test]
fn a_shot_has_a_mirror_while_it_flies_and_its_hit_is_heard_once_despite_rollbacks() {
    let mut table = Table::new(RoomConfig::builder(1));
    table.submit(0, Input::Fire);
    table.run(40);
    let shots = |table: &mut Table, player: usize| {
        let world = table.apps[player].world_mut();
        Vec::from_iter(world.query::<&Shot>().iter(world).map(|shot| shot.ship))
    };
    (0..2).for_each(|player| assert_eq!(shots(&mut table, player), [table.ship(player, 0).0]));
    for _ in 0..30 {
        table.submit(1, Input::Steer([0, 0]));
        table.run(4);
    }
    assert!(table.session(0).client().stats().rollbacks > 20);
    for player in 0..2 {
        let heard = table.seen::<Heard<Hit>>(player);
        assert!(matches!(heard, [Heard(Effect::New(_)), Heard(Effect::Confirmed(_))]), "{heard:?}");
        assert_eq!(shots(&mut table, player), []);
    }
}

#[test]
fn the_lobby_the_status_and_chat_come_out_as_resources_and_messages() {
    let mut table = Table::new(RoomConfig::builder(1).lobby(true).messages(true));
    let status = |table: &Table| table.apps[1].world().resource::<MatchStatus>().clone();
    assert_eq!((status(&table).status, status(&table).seat), (ClientStatus::Lobby, Some(Seat(1))));
    table.session(0).client_mut().set_ready(true).unwrap();
    table.session(0).client_mut().send_message(Recipients::Everyone, b"hello").unwrap();
    table.run(50);
    assert_eq!(table.seen::<Chat>(1)[0].0.bytes, b"hello");
    assert!(table.apps[1].world().resource::<MatchLobby>().0.members[0].ready);
    table.session(1).client_mut().set_ready(true).unwrap();
    table.run(100);
    assert_eq!((status(&table).status, table.ship(1, 0).1), (ClientStatus::Playing, 0.0));
}

#[test]
fn with_its_session_an_app_loses_its_mirrors_and_its_commands_are_refused() {
    let mut table = Table::new(RoomConfig::builder(1));
    let ship = table.ship(0, 0).0;
    table.apps[0].world_mut().remove_resource::<Session<Input>>();
    table.submit(0, Input::Fire);
    table.run(2);
    let world = table.apps[0].world();
    assert!(world.get_entity(ship).is_err() && !world.contains_resource::<MatchStatus>());
    assert_eq!(
        table.seen::<MatchEvent>(0).last().unwrap().0,
        ClientEvent::CommandRefused { error: CommandError::NoSeat }
    );
}

#[test]
fn an_offline_match_needs_nothing_else() {
    let mut app = app();
    app.insert_resource(
        Session::offline(&arena::rules(), player(1), RoomConfig::builder(1).seats(1)).unwrap(),
    );
    app.world_mut().write_message(Submit(Input::Steer([0, 1])));
    let has_moved = (0..6000).any(|_| {
        std::thread::sleep(FRAME);
        app.update();
        let world = app.world_mut();
        world.query::<&Position>().iter(world).any(|position| position.0[1] > 0.0)
    });
    assert!(has_moved);
}
