//! A room and one of its clients on one thread: single player, or a listen server.

use alloc::borrow::ToOwned;
use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;

use crate::client::{Client, ClientConfig, ClientEvent, ClientOutput};
use crate::ids::ConnId;
use crate::io::{Kind, Message, Transmit, Wait};
use crate::reason::Reason;
use crate::room::{Event, Output, Room, RoomConfig, RoomError};
use crate::simulation::Simulation;

/// The room's id for the local client's connection.
const LOCAL: ConnId = ConnId::MAX;

/// A match that is hosted by one of its players, whose world is the only one on that machine.
///
/// The game uses [`client`](Self::client) as it would online, and [`room`](Self::room) as a host does.
/// For single player, that is all:
///
/// ```
/// # use lockstep_room::{Frame, Simulation, StateError, codec};
/// # #[derive(Default, serde::Serialize, serde::Deserialize)]
/// # struct Total(u64);
/// # impl Simulation for Total {
/// #     type Command = u8;
/// #     fn step(&mut self, frame: &Frame<'_, u8>) {
/// #         self.0 += frame.commands().iter().map(|c| u64::from(c.1)).sum::<u64>();
/// #     }
/// #     fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> { codec::encode(self, out) }
/// #     fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> { codec::decode_into(self, bytes) }
/// # }
/// use lockstep_room::{ClientConfig, Local, LocalOutput, RoomConfig, Ticket};
/// use std::time::Duration;
///
/// let room = RoomConfig::builder(1).seats(1).build()?;
/// let player = ClientConfig::builder(Ticket::new([7; 16])).build()?;
/// let mut game = Local::new(room, player, Total::default());
/// game.client_mut().submit(&5)?;
///
/// for now in [0, 17, 34].map(Duration::from_millis) {
///     while !matches!(game.poll(now), LocalOutput::Wait(_) | LocalOutput::Finished) {}
/// }
/// assert_eq!((game.client().tick(), game.client().world().0), (1, 5));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// A listen server also gives [`handle`](Self::handle) what its transport did, and carries out the
/// sends and closes. Its own ticket must then be as secret as any.
///
/// The room judges checksums as a [relay](Room::relay) does, by the majority, and settles a tie in
/// favour of the local player. It asks the local world to
/// [`check_command`](Simulation::check_command).
pub struct Local<S: Simulation> {
    room: Room<S>,
    client: Client<S>,
    loopback: Loopback,
}

/// The next duty of a [`Local`] match. It is exhaustive on purpose: none may be skipped.
#[derive(Debug)]
#[must_use = "each output is a duty"]
pub enum LocalOutput<'a> {
    /// Send these bytes to remote clients.
    Send(Transmit<'a>),
    /// Close this connection, after flushing what was sent to it.
    Close(ConnId),
    /// Append these bytes to the replay.
    Record(&'a [u8]),
    /// Something happened in the room.
    RoomEvent(Event),
    /// Something happened to the local client.
    ClientEvent(ClientEvent),
    /// Nothing is left to do. Poll again at the deadline, or after the next message or command.
    Wait(Wait),
    /// Both the room and the local client have finished.
    Finished,
}

impl<'a> From<Output<'a>> for LocalOutput<'a> {
    fn from(output: Output<'a>) -> Self {
        match output {
            Output::Send(transmit) => Self::Send(transmit),
            Output::Close(conn) => Self::Close(conn),
            Output::Record(bytes) => Self::Record(bytes),
            Output::Event(event) => Self::RoomEvent(event),
            Output::Wait(wait) => Self::Wait(wait),
            Output::Finished => Self::Finished,
        }
    }
}

impl<S: Simulation> Local<S> {
    /// Invites the client's ticket, so that it has the first free seat. The client gets the room's build
    /// id, and no jitter buffer.
    #[must_use]
    pub fn new(room: RoomConfig, client: ClientConfig, world: S) -> Self {
        let mut room = Room::without_world(room);
        let client = Client::new(Loopback::invite(&mut room, client), world);
        Self { room, client, loopback: Loopback::default() }
    }

    /// As [`Room::poll`], for both ends.
    pub fn poll(&mut self, now: Duration) -> LocalOutput<'_> {
        self.loopback.poll(&mut self.room, &mut self.client, now)
    }

    /// As [`Room::handle`], for the remote clients. The id `u64::MAX` is that of the local one.
    ///
    /// # Errors
    /// As [`Room::handle`].
    pub fn handle(&mut self, message: Message<'_>) -> Result<(), RoomError> {
        match (message.conn, message.kind) {
            (LOCAL, Kind::Connected) => Err(RoomError::ConnectionInUse(LOCAL)),
            (LOCAL, _) => Ok(()),
            _ => self.room.handle(message),
        }
    }

    /// The local client, which has the world.
    #[must_use]
    pub fn client(&self) -> &Client<S> {
        &self.client
    }

    /// The local client, for the game's calls. Leave its `poll` and `handle` to this type.
    pub fn client_mut(&mut self) -> &mut Client<S> {
        &mut self.client
    }

    /// The room, which has no world of its own.
    #[must_use]
    pub fn room(&self) -> &Room<S> {
        &self.room
    }

    /// The room, for the host's calls. Leave its `poll` and `handle` to this type.
    pub fn room_mut(&mut self) -> &mut Room<S> {
        &mut self.room
    }

    /// Gives up the match for its world.
    #[must_use]
    pub fn into_world(self) -> S {
        self.client.into_world()
    }
}

impl<S: Simulation> fmt::Debug for Local<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Local")
            .field("room", &self.room)
            .field("client", &self.client)
            .finish_non_exhaustive()
    }
}

/// Carries messages between a room and its local client.
#[derive(Debug, Default)]
pub(crate) struct Loopback {
    /// The client's id for the connection.
    conn: ConnId,
    /// The output that was last given out.
    to: Vec<ConnId>,
    bytes: Vec<u8>,
}

impl Loopback {
    /// Keeps a place for a client, and returns the settings that it needs beside this room.
    pub(crate) fn invite<S: Simulation>(room: &mut Room<S>, client: ClientConfig) -> ClientConfig {
        // A client that the room has no place for learns that when it connects.
        _ = match client.spectator {
            true => room.invite_spectator(client.ticket),
            false => room.invite(client.ticket).map(drop),
        };
        ClientConfig { build_id: room.config().build_id().into(), even_pace: false, ..client }
    }

    /// The client goes first and does all that it can, so its commands are in and its world is up to date
    /// whenever the room seals a tick.
    pub(crate) fn poll<S: Simulation>(
        &mut self,
        room: &mut Room<S>,
        client: &mut Client<S>,
        now: Duration,
    ) -> LocalOutput<'_> {
        client.skip_delay(room.has_one_player());
        loop {
            let client_wait = match self.poll_client(room, client, now) {
                LocalOutput::Wait(wait) => Some(wait),
                LocalOutput::Finished => None,
                event => return event,
            };
            match room.poll_beside(now, Some(client.runner())) {
                Output::Send(Transmit { to, lane, bytes }) => {
                    self.to.clear();
                    self.to.extend(to.iter().filter(|&&conn| conn != LOCAL));
                    if self.to.len() < to.len() {
                        client.handle(Message::received(self.conn, bytes));
                    }
                    if !self.to.is_empty() {
                        bytes.clone_into(&mut self.bytes);
                        return LocalOutput::Send(Transmit {
                            to: &self.to,
                            lane,
                            bytes: &self.bytes,
                        });
                    }
                }
                Output::Close(LOCAL) => client.handle(Message::disconnected(self.conn)),
                Output::Close(conn) => return LocalOutput::Close(conn),
                Output::Record(bytes) => {
                    bytes.clone_into(&mut self.bytes);
                    return LocalOutput::Record(&self.bytes);
                }
                Output::Event(event) => {
                    if let (Event::Undecided { .. }, Some(seat)) = (&event, client.seat()) {
                        // It fails only if the local player is in no side of the tie.
                        _ = room.pick(seat);
                    }
                    return LocalOutput::RoomEvent(event);
                }
                Output::Wait(wait) => {
                    return LocalOutput::Wait(
                        client_wait.filter(|it| it.deadline < wait.deadline).unwrap_or(wait),
                    );
                }
                Output::Finished => {
                    return client_wait.map_or(LocalOutput::Finished, LocalOutput::Wait);
                }
            }
        }
    }

    /// Returns an event, a wait or the finish.
    fn poll_client<S: Simulation>(
        &mut self,
        room: &mut Room<S>,
        client: &mut Client<S>,
        now: Duration,
    ) -> LocalOutput<'static> {
        loop {
            // Only a new connection can be refused, and its id is freed first.
            _ = match client.poll(now) {
                ClientOutput::Connect(conn) => {
                    self.conn = conn;
                    _ = room.handle(Message::disconnected(LOCAL));
                    let opened = room.handle(Message::connected(LOCAL));
                    client.handle(if opened.is_ok() {
                        Message::connected(conn)
                    } else {
                        Message::disconnected(conn)
                    });
                    opened
                }
                ClientOutput::Send(send) => room.handle(Message::received(LOCAL, send.bytes)),
                ClientOutput::Close(_) => room.handle(Message::disconnected(LOCAL)),
                ClientOutput::Event(event) => {
                    // The next room is somewhere else.
                    if event == (ClientEvent::Disconnected { reason: Reason::HandedOver }) {
                        client.abort(Reason::HandedOver);
                    }
                    return LocalOutput::ClientEvent(event);
                }
                ClientOutput::Wait(wait) => match client.has_backlog() {
                    true => continue,
                    false => return LocalOutput::Wait(wait),
                },
                ClientOutput::Finished => return LocalOutput::Finished,
            };
        }
    }
}
