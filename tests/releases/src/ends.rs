//! One interface for the rooms of both releases, and one for their clients.

use std::borrow::Borrow;
use std::time::Duration;

use today::{ConnId, Lane, Simulation, Tick};

use crate::wires::Packet;

const DATAGRAM_SIZE: usize = 1200;

/// An output of `poll`, in a form that both releases share.
#[derive(Debug)]
pub enum Duty {
    Connect(ConnId),
    Send(ConnId, Packet),
    Record(Vec<u8>),
    Note(Note),
}

/// The events that say how a match went. Those that only tell of dialling are left out, since a
/// client may need a second connection to agree on a protocol.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Note {
    Welcomed {
        snapshot: bool,
    },
    SnapshotLoaded,
    Desync,
    Repaired,
    /// With the name of the `Reason`.
    Closed(String),
    /// What no match here should see: a lost command, a rejected snapshot, or a protocol fault.
    Trouble(String),
    /// The room blames this seat for a desync.
    Blamed(u16),
}

pub trait AnyRoom {
    fn receive(&mut self, conn: ConnId, packet: &Packet);
    /// Polls until the room waits.
    fn duties(&mut self, now: Duration) -> Vec<Duty>;
    fn tick(&self) -> Tick;
    /// The newest checksum that the room holds to be true.
    fn checksum(&self) -> Option<(Tick, u64)>;
    fn hand_over(&mut self) -> Vec<u8>;
    fn end(&mut self);
}

pub trait AnyClient<S: Simulation> {
    fn receive(&mut self, conn: ConnId, packet: &Packet);
    /// Polls until the client waits.
    fn duties(&mut self, now: Duration) -> Vec<Duty>;
    fn submit(&mut self, command: &S::Command);
    fn leave(&mut self);
    fn world(&self) -> &S;
}

/// Implements both traits for one release's types.
macro_rules! ends {
    ($release:ident) => {
        const _: () = {
            use $release::{Client, ClientEvent, ClientOutput, Event, Message, Output};
            use $release::{Reason, Room, Transmit};

            fn message(conn: ConnId, packet: &Packet) -> Message<'_> {
                match packet {
                    Packet::Open => Message::connected(conn),
                    Packet::AllowDatagrams => Message::datagram_size(conn, DATAGRAM_SIZE),
                    Packet::Data(Lane::Reliable, bytes) => Message::received(conn, bytes),
                    Packet::Data(Lane::Datagram, bytes) => Message::datagram(conn, bytes),
                    Packet::Close => Message::disconnected(conn),
                }
            }

            fn sends(transmit: Transmit<'_>) -> impl Iterator<Item = Duty> {
                let lane = match transmit.lane {
                    $release::Lane::Reliable => Lane::Reliable,
                    $release::Lane::Datagram => Lane::Datagram,
                };
                let packet = Packet::Data(lane, transmit.bytes.to_vec());
                transmit.to.iter().map(move |&conn| Duty::Send(conn, packet.clone()))
            }

            fn room_note(event: Event) -> Option<Note> {
                match event {
                    Event::Desync { seat, .. } => Some(Note::Blamed(seat.0)),
                    Event::Disconnected { reason: Reason::Fault(_), .. }
                    | Event::SpectatorLeft { reason: Reason::Fault(_), .. }
                    | Event::Refused { reason: Reason::Fault(_), .. }
                    | Event::CommandRefused { .. } => Some(Note::Trouble(event.to_string())),
                    _ => None,
                }
            }

            fn client_note(event: ClientEvent) -> Option<Note> {
                Some(match event {
                    ClientEvent::Welcomed { snapshot, .. } => Note::Welcomed { snapshot },
                    ClientEvent::SnapshotLoaded { .. } => Note::SnapshotLoaded,
                    ClientEvent::Desync { .. } => Note::Desync,
                    ClientEvent::Repaired => Note::Repaired,
                    ClientEvent::Closed { reason } => Note::Closed(format!("{reason:?}")),
                    ClientEvent::Disconnected { reason: Reason::Fault(_) }
                    | ClientEvent::SnapshotRejected { .. }
                    | ClientEvent::CommandsLost { .. } => Note::Trouble(event.to_string()),
                    _ => return None,
                })
            }

            impl<W: $release::Simulation> AnyRoom for Room<W> {
                fn receive(&mut self, conn: ConnId, packet: &Packet) {
                    self.handle(message(conn, packet)).expect("no id is used twice");
                }

                fn duties(&mut self, now: Duration) -> Vec<Duty> {
                    let mut duties = Vec::new();
                    loop {
                        match self.poll(now) {
                            Output::Send(transmit) => duties.extend(sends(transmit)),
                            Output::Close(conn) => duties.push(Duty::Send(conn, Packet::Close)),
                            Output::Record(bytes) => duties.push(Duty::Record(bytes.to_vec())),
                            Output::Event(event) => duties.extend(room_note(event).map(Duty::Note)),
                            Output::Wait(_) | Output::Finished => return duties,
                        }
                    }
                }

                fn tick(&self) -> Tick {
                    Room::tick(self)
                }

                fn checksum(&self) -> Option<(Tick, u64)> {
                    self.stats().checksum
                }

                fn hand_over(&mut self) -> Vec<u8> {
                    Room::hand_over(self).expect("the match is not ending")
                }

                fn end(&mut self) {
                    Room::end(self);
                }
            }

            impl<S, W> AnyClient<S> for Client<W>
            where
                S: Simulation,
                W: $release::Simulation<Command = S::Command> + Borrow<S>,
            {
                fn receive(&mut self, conn: ConnId, packet: &Packet) {
                    self.handle(message(conn, packet));
                }

                fn duties(&mut self, now: Duration) -> Vec<Duty> {
                    let mut duties = Vec::new();
                    loop {
                        match self.poll(now) {
                            ClientOutput::Connect(conn) => duties.push(Duty::Connect(conn)),
                            ClientOutput::Send(transmit) => duties.extend(sends(transmit)),
                            ClientOutput::Close(conn) => {
                                duties.push(Duty::Send(conn, Packet::Close));
                            }
                            ClientOutput::Event(event) => {
                                duties.extend(client_note(event).map(Duty::Note));
                            }
                            ClientOutput::Wait(_) | ClientOutput::Finished => return duties,
                        }
                    }
                }

                fn submit(&mut self, command: &S::Command) {
                    Client::submit(self, command).expect("the client holds a seat");
                }

                fn leave(&mut self) {
                    Client::leave(self);
                }

                fn world(&self) -> &S {
                    Client::world(self).borrow()
                }
            }
        };
    };
}

ends!(released);
ends!(today);
