//! What a script can do to a match.

use std::time::Duration;

use lockstep_room::{ClientStatus, Lane, Message, Output, Phase, Room, Seat};
use serde::Deserialize;

use super::options::{CLIENTS, Opening, Options, SPECTATOR, ticket};
use super::rooms::Hosted;
use super::stage::{Peer, STEP, Stage, Victim, check_saved};
use super::wires::Packet;
use super::world::{Command, Sickness};
use crate::container::{Damage, damaged};
use crate::edit::{Edit, Number};
use crate::fields::Extension;
use crate::request::{Request, times};
use crate::services::ServiceCall;

/// The mutator favours low numbers, so the variants that matter most come first.
#[derive(Debug, Deserialize)]
pub enum Action<'a> {
    /// Aimed at any client but the honest one, at the room in its name, or at a checkpoint.
    Forge(u8, #[serde(borrow)] Forgery<'a>),
    Run(u8),
    Client(u8, ClientCall),
    Host(HostCall),
    /// One step of a power of two in milliseconds.
    Leap(u8),
    ClockBack(u8),
    /// Only so many of the room's outputs.
    Poll(u8),
    /// Moves to a new room, from a checkpoint of now or the last one kept.
    Restore {
        planned: bool,
        damage: Vec<Damage<'a>>,
    },
    Request {
        client: u8,
        request: Request,
        repeats: u8,
    },
    Service(ServiceCall),
}

#[derive(Debug, Deserialize)]
pub enum Forgery<'a> {
    /// A first byte and then numbers, as most messages are.
    Fields {
        kind: u8,
        numbers: Vec<Number>,
    },
    /// Changes a message that is on its way.
    Tamper(u8, Edit<'a>),
    Raw {
        datagram: bool,
        bytes: &'a [u8],
    },
    /// An edited copy of an earlier message, up to 255 times.
    Copy {
        datagram: bool,
        sample: u8,
        edits: Vec<Edit<'a>>,
        repeats: u8,
    },
    Lose(u8),
    /// On a new connection to the room.
    Stranger(&'a [u8]),
    Sicken(Sickness),
    Extension(#[serde(borrow)] Extension<'a>),
}

#[derive(Debug, Deserialize)]
pub enum ClientCall {
    Submit {
        size: u8,
        repeats: u8,
    },
    Leave,
    Reconnect,
    Restart,
    ToggleAwake,
    ToggleUp,
    ToggleDown,
    ToggleDatagrams,
    Poll(u8),
    /// The transport's figure, as a power of two in nanoseconds.
    Rtt(u8),
    SubmitTracked(u8),
    SaveGame,
}

#[derive(Debug, Deserialize)]
pub enum HostCall {
    Start,
    End,
    Pause,
    Resume,
    Speed(u16),
    Submit(u8),
    Kick(u8),
    KickSpectator,
    Invite(u8),
    InviteSpectator(u8),
    Repair(u8),
    Pick(u8),
    KeepCheckpoint,
}

impl<S: Hosted> Stage<S> {
    /// A match in the state that the options name, or as near as their other settings allow.
    pub fn open(victim: Victim, options: Options) -> Self {
        let mut stage = Self::new(victim, options, options.room()).unwrap();
        stage.play_opening();
        stage
    }

    pub fn play_opening(&mut self) {
        let (opening, chatters) = (self.options.opening(), self.options.chatters());
        if opening != Opening::Lobby {
            (self.peers[2].awake, self.peers[SPECTATOR].awake) = (true, true);
        }
        self.run(2);
        if chatters {
            self.chatter_in_lobby();
        }
        if opening == Opening::Lobby {
            return;
        }
        self.room.start();
        self.run_until(|stage| {
            stage.room.lobby().is_none_or(|it| it.stage == lockstep_room::Stage::Playing)
        });
        self.call_client(1, ClientCall::Submit { size: 5, repeats: 1 });
        self.run(3);
        if chatters {
            self.chatter_in_play();
        }
        match opening {
            Opening::Lobby | Opening::Running => {}
            Opening::Paused => {
                if chatters {
                    self.request(1, Request::Pause);
                    self.run(2);
                }
                if !self.room.is_paused() {
                    self.room.pause();
                }
            }
            Opening::Download => {
                self.call_host(HostCall::Repair(1));
                self.run_until(Self::is_downloading);
            }
            Opening::Upload => {
                self.peers[1].sickness.set(Some(Sickness::Diverge));
                self.run_until(Self::is_uploading);
            }
            Opening::Draining => {
                self.call_host(HostCall::Submit(0));
                self.room.end();
            }
            Opening::Closing => {
                self.room.end();
                self.run_until(|stage| stage.room.phase() == Phase::Closing);
            }
            Opening::Restored => self.restore(true, &[]),
        }
    }

    /// Whether the room is waiting for client 1 to answer a snapshot.
    fn is_downloading(&self) -> bool {
        let peer = &self.peers[1];
        let loading = matches!(peer.client.status(), ClientStatus::Loading { total: 1.., .. });
        loading || self.is_sending(2)
    }

    fn is_uploading(&self) -> bool {
        self.is_sending(5)
    }

    /// Whether a message with this first byte is on its way from client 1.
    fn is_sending(&self, first: u8) -> bool {
        let mut queue = self.peers[1].up.queue.iter();
        queue.any(|(_, packet)| matches!(packet, Packet::Bytes(_, bytes) if bytes[0] == first))
    }

    pub(super) fn run(&mut self, steps: u8) {
        (0..steps).for_each(|_| self.step_within_budget(STEP));
    }

    fn run_until(&mut self, done: impl Fn(&Self) -> bool) {
        for _ in 0..15 {
            if !done(self) {
                self.run(1);
            }
        }
    }

    fn step_within_budget(&mut self, time: Duration) {
        if self.steps_left > 0 {
            self.steps_left -= 1;
            self.step(time);
        }
    }

    pub fn perform(&mut self, action: Action<'_>) {
        match action {
            Action::Run(steps) => self.run(steps % 24 + 1),
            Action::Leap(power) => {
                self.step_within_budget(Duration::from_millis(1 << (power % 48)))
            }
            Action::ClockBack(steps) => self.now = self.now.saturating_sub(STEP * steps.into()),
            Action::Poll(outputs) => _ = (0..outputs % 8).all(|_| self.poll_room()),
            Action::Forge(client, forgery) => match (self.victim, forgery) {
                (Victim::Checkpoint, Forgery::Fields { kind, numbers }) => {
                    numbers.first().into_iter().for_each(|&value| self.sweep(client, kind, value));
                }
                (Victim::Checkpoint, Forgery::Tamper(record, edit)) => {
                    self.restore(false, &[Damage::Payload(record, edit)]);
                }
                (Victim::Checkpoint, Forgery::Copy { sample, edits, .. }) => {
                    let damage: Vec<_> =
                        edits.iter().map(|&edit| Damage::Payload(sample, edit)).collect();
                    self.restore(false, &damage);
                }
                (
                    Victim::Checkpoint,
                    Forgery::Raw { .. } | Forgery::Lose(_) | Forgery::Extension(_),
                ) => {}
                (_, forgery) => self.forge(1 + usize::from(client) % (CLIENTS - 1), forgery),
            },
            Action::Client(client, call) => self.call_client(usize::from(client) % CLIENTS, call),
            Action::Host(call) => self.call_host(call),
            Action::Request { client, request, repeats } => {
                (0..times(repeats))
                    .for_each(|_| self.request(usize::from(client) % CLIENTS, request));
            }
            Action::Service(call) => {
                call.make(&mut self.room, |number| ticket(number.into()), self.shown.as_ref());
            }
            Action::Restore { planned, damage } => match self.victim {
                Victim::Checkpoint => self.restore(planned, &damage),
                _ => self.restore(planned, &[]),
            },
        }
    }

    fn forge(&mut self, index: usize, forgery: Forgery<'_>) {
        let peer = &mut self.peers[index];
        let (wire, conn) = match self.victim {
            Victim::Clients => (&mut peer.down, peer.conn.map(|ids| ids.1)),
            _ => (&mut peer.up, peer.conn.map(|ids| ids.0)),
        };
        let pick = |choice: u8, count: usize| usize::from(choice) % count.max(1);
        let (datagram, bytes, repeats) = match forgery {
            Forgery::Fields { kind, numbers } => {
                let fields = numbers.into_iter().flat_map(Number::varint);
                (false, [kind].into_iter().chain(fields).collect(), 0)
            }
            Forgery::Raw { datagram, bytes } => (datagram, bytes.to_vec(), 0),
            Forgery::Extension(extension) => (false, extension.bytes(), 0),
            Forgery::Copy { datagram, sample, edits, repeats } => {
                let sample = wire.samples.get(pick(sample, wire.samples.len()));
                let mut bytes = sample.cloned().unwrap_or_default();
                edits.iter().take(8).for_each(|edit| edit.apply(&mut bytes));
                let repeats = if bytes.len() < 1024 { repeats } else { repeats % 4 };
                (datagram, bytes, repeats)
            }
            Forgery::Tamper(which, edit) => {
                let which = pick(which, wire.queue.len());
                if let Some((_, Packet::Bytes(_, bytes))) = wire.queue.get_mut(which) {
                    edit.apply(bytes);
                }
                return;
            }
            Forgery::Lose(which) => return drop(wire.queue.remove(pick(which, wire.queue.len()))),
            Forgery::Stranger(bytes) => {
                let conn = self.connect();
                return self.room.handle(Message::received(conn, bytes)).unwrap();
            }
            Forgery::Sicken(sickness) => return peer.sickness.set(Some(sickness)),
        };
        let packet = Packet::Bytes(if datagram { Lane::Datagram } else { Lane::Reliable }, bytes);
        for conn in conn.into_iter().cycle().take(usize::from(repeats) + 1) {
            match self.victim {
                Victim::Clients => peer.client.handle(packet.message(conn)),
                _ => self.room.handle(packet.message(conn)).unwrap(),
            }
        }
    }

    fn call_client(&mut self, index: usize, call: ClientCall) {
        let peer = &mut self.peers[index];
        match call {
            // Until it is welcomed, a client can't know that a command is over the room's limits.
            ClientCall::Submit { .. } | ClientCall::SubmitTracked(_)
                if index == 0 && peer.client.setup().is_none() => {}
            ClientCall::Submit { size, repeats } => {
                let command = Command::sample(size);
                (0..=repeats % 16).for_each(|_| _ = peer.client.submit(&command));
            }
            ClientCall::SubmitTracked(size) => {
                _ = peer.client.submit_tracked(&Command::sample(size))
            }
            ClientCall::SaveGame => peer.client.save_game().iter().for_each(check_saved),
            ClientCall::Leave => peer.client.leave(),
            ClientCall::Reconnect => peer.client.reconnect(),
            ClientCall::Restart => {
                let old = std::mem::replace(peer, Peer::new(self.options, index, true));
                peer.up = old.up;
            }
            ClientCall::ToggleAwake => peer.awake ^= true,
            ClientCall::ToggleUp => peer.up.blocked ^= true,
            ClientCall::ToggleDown => peer.down.blocked ^= true,
            ClientCall::ToggleDatagrams => {
                (peer.up.loses_datagrams, peer.down.loses_datagrams) =
                    (peer.down.loses_datagrams, !peer.up.loses_datagrams);
            }
            ClientCall::Poll(outputs) => _ = (0..outputs % 8).all(|_| self.poll_client(index)),
            ClientCall::Rtt(power) => {
                let rtt =
                    1u64.checked_shl(power.into()).map_or(Duration::MAX, Duration::from_nanos);
                if let Some((conn, _)) = peer.conn {
                    self.room.handle(Message::rtt(conn, rtt)).unwrap();
                }
            }
        }
    }

    /// A call may be refused. That is no finding, so results are dropped.
    fn call_host(&mut self, call: HostCall) {
        let room = &mut self.room;
        let seat = |seat: u8| Seat((seat % 5).into());
        let ticket = |client: u8| ticket(usize::from(client) % CLIENTS);
        match call {
            HostCall::Start => room.start(),
            HostCall::End => room.end(),
            HostCall::Pause => room.pause(),
            HostCall::Resume => room.resume(),
            // Higher speeds only make inputs slow.
            HostCall::Speed(percent) => _ = room.set_speed((percent % 400).into()),
            HostCall::Submit(size) => _ = S::submit(room, &Command::sample(size)),
            HostCall::Kick(number) => _ = room.kick(seat(number), "out"),
            HostCall::KickSpectator => {
                if let Some((conn, _)) = self.peers[SPECTATOR].conn {
                    _ = room.kick_spectator(conn, "out");
                }
            }
            HostCall::Invite(client) => _ = room.invite(ticket(client)),
            HostCall::InviteSpectator(client) => _ = room.invite_spectator(ticket(client)),
            HostCall::Repair(number) => _ = room.repair(seat(number)),
            HostCall::Pick(number) => _ = room.pick(seat(number)),
            HostCall::KeepCheckpoint => self.checkpoint = room.checkpoint().ok(),
        }
    }

    /// Puts a number in each of many places of a checkpoint's record, and runs each room that comes of
    /// it with no clients, which is quick.
    fn sweep(&mut self, record: u8, stretch: u8, value: Number) {
        const PLACES: u16 = 32;
        let Some(bytes) = self.room.checkpoint().ok().filter(|_| self.steps_left >= 50) else {
            return;
        };
        self.steps_left -= 50;
        for at in (u16::from(stretch) * PLACES..).take(PLACES.into()) {
            let bytes = damaged(&bytes, &[Damage::Payload(record, Edit::Number { at, value })]);
            if let Ok(room) =
                S::restore(self.config.clone(), self.options.world(), &bytes, self.serial + 1)
            {
                run_alone(room);
            }
        }
    }

    pub fn restore(&mut self, planned: bool, damage: &[Damage<'_>]) {
        let bytes = match planned {
            true => self.room.hand_over().ok(),
            false => self.checkpoint.clone().or_else(|| self.room.checkpoint().ok()),
        };
        let Some(bytes) = bytes else {
            return;
        };
        self.drain_room();
        self.serial += 1;
        let sound = self.room_is_sound && damage.is_empty();
        match S::restore(
            self.config.clone(),
            self.options.world(),
            &damaged(&bytes, damage),
            self.serial,
        ) {
            Ok(room) => self.room = room,
            Err(error) => return assert!(!sound, "a real checkpoint fails: {error}"),
        }
        self.room_is_sound = sound;
        if !planned || !self.room_is_sound {
            self.recording.clear();
        }
        self.open.clear();
        for peer in &mut self.peers {
            peer.conn.into_iter().for_each(|(_, own)| peer.down.close(own));
        }
        if self.victim == Victim::Checkpoint {
            self.run(4);
        }
    }
}

fn run_alone<S: Hosted>(mut room: Room<S>) {
    for step in 0..6 {
        while !matches!(room.poll(2 * STEP * step), Output::Wait(_) | Output::Finished) {}
        if step == 2 {
            _ = (room.checkpoint(), room.stats(), room.lobby());
            room.end();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::staged::world::World;
    use lockstep_room::{NoWorld, SeatState};

    fn check_openings<S: Hosted>(relay: u8, services: u8, extras: u8) {
        for (bits, opening) in (0..).zip(Opening::ALL) {
            let mut stage = Stage::<S>::open(
                Victim::Room,
                Options([bits | relay << 3, 0, 0, 0, services, extras]),
            );
            let (phase, player) = (stage.room.phase(), stage.room.player(Seat(1)).unwrap());
            let reached = match opening {
                Opening::Lobby => phase == Phase::Lobby && player.state == SeatState::Connected,
                Opening::Running => phase == Phase::Running && stage.peers[1].client.tick() > 0,
                Opening::Paused => stage.room.is_paused(),
                Opening::Download => stage.is_downloading(),
                Opening::Upload => stage.is_uploading(),
                Opening::Draining => phase == Phase::Draining,
                Opening::Closing => phase == Phase::Closing,
                Opening::Restored => player.state == SeatState::Disconnected,
            };
            assert!(reached, "{opening:?}, relay {relay}, {services}, {extras}");
            stage.finish();
        }
    }

    #[test]
    fn each_opening_reaches_its_state() {
        // Plain, with every service in use, and from a saved game.
        for (services, extras) in [(0, 0), (crate::services::Services::USUAL.0, 0b11), (0, 0b1100)]
        {
            check_openings::<World>(0, services, extras);
            check_openings::<NoWorld>(1, services, extras);
        }
    }
}
