//! A whole match in virtual time: setting it up, running it, and looking at it.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;

use super::Link;
use super::ends::{Host, Peer};
use super::network::Network;
use super::timers::Timers;
use crate::local::Loopback;
use crate::simulation::full_checksum;
use crate::{
    Client, ClientConfig, ClientConfigBuilder, ClientEvent, ClientStatus, CommandError, Event,
    Phase, Prediction, Reason, Room, RoomConfig, SeatState, Simulation, Tick, Ticket,
};

/// Virtual time after which a match that has not got where it was sent is taken to be stuck.
const PATIENCE: Duration = Duration::from_secs(3600);

/// A real [`Room`] and real [`Client`]s on a seeded virtual network.
///
/// Clients are numbered from 0 in the order they are added. It is made for tests, so it panics on
/// a number that it doesn't have, and when something that it was told to do fails; the message
/// gives the seed.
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
/// use lockstep_room::RoomConfig;
/// use lockstep_room::testkit::{Link, Match};
/// use std::time::Duration;
///
/// let mut game = Match::new(RoomConfig::builder(1).seats(3).build()?, Total::default);
/// game.join_all(Link::ms(80).loss(0.02));
/// game.run_to_tick(30);
/// game.cut(1, Duration::from_secs(10));
/// game.submit(1, &7)?;
/// game.run(Duration::from_secs(12));
/// game.finish();
/// assert!(game.worlds_agree());
/// assert_eq!(game.client(2).world().0, 7);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Match<'a, S: Simulation> {
    pub(super) seed: u64,
    pub(super) now: Duration,
    pub(super) make_world: Box<dyn FnMut() -> S + 'a>,
    pub(super) network: Network,
    pub(super) host: Host<S>,
    pub(super) peers: Vec<Peer<S>>,
    pub(super) timers: Timers,
    pub(super) digest: u64,
}

impl<'a, S: Simulation> Match<'a, S> {
    /// A room with a world, and no clients yet. The network's seed is the config's.
    ///
    /// # Panics
    /// If the world does not start.
    pub fn new(config: RoomConfig, mut make_world: impl FnMut() -> S + 'a) -> Self {
        let world = make_world();
        Self::with(config, Some(world), Box::new(make_world))
    }

    /// A relay room, and no clients yet. Only they get worlds.
    pub fn relay(config: RoomConfig, make_world: impl FnMut() -> S + 'a) -> Self {
        Self::with(config, None, Box::new(make_world))
    }

    /// A listen server, as [`Local`](crate::Local) runs one. Client 0 is its own player: it has no link,
    /// and shares the host's clock and [machine](Self::set_host_machine).
    pub fn listen(config: RoomConfig, make_world: impl FnMut() -> S + 'a) -> Self {
        let mut game = Self::relay(config, make_world);
        let config = game.unwrap(game.next_config().build());
        let (config, world) = (Loopback::invite(&mut game.host.room, config), (game.make_world)());
        game.host.loopback = Some(Loopback::default());
        game.add(config, world, Link::ms(0));
        game
    }

    fn with(config: RoomConfig, world: Option<S>, make_world: Box<dyn FnMut() -> S + 'a>) -> Self {
        let seed = config.setup.seed;
        let room = Room::with(config, world).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        Self {
            seed,
            now: Duration::ZERO,
            make_world,
            network: Network::new(seed),
            host: Host::new(room),
            peers: Vec::new(),
            timers: Timers::new(),
            digest: 0,
        }
    }

    /// The settings that the next client would get: the room's build id, and the room's ticket of
    /// the same number or a made-up one.
    pub fn next_config(&self) -> ClientConfigBuilder {
        let (index, config) = (self.peers.len(), self.room().config());
        let made_up =
            Ticket::new((!(index as u128)).wrapping_mul(0x2545_f491_4f6c_dd1d).to_le_bytes());
        let ticket = config.tickets.get(index).copied().unwrap_or(made_up);
        ClientConfig::builder(ticket).build_id(config.build_id.clone())
    }

    /// Adds a player, and returns its number. It is invited first, so players take the free seats
    /// in the order they join, whatever their links.
    pub fn join(&mut self, link: Link) -> usize {
        self.join_with(self.next_config(), link)
    }

    /// Adds a player for every seat that has none yet.
    pub fn join_all(&mut self, link: Link) {
        let players = self.peers.iter().filter(|peer| !peer.config.spectator).count();
        for _ in players..self.room().config().setup.seats.into() {
            self.join(link.clone());
        }
    }

    /// Invites and adds a spectator, and returns its number.
    pub fn watch(&mut self, link: Link) -> usize {
        self.join_with(self.next_config().spectator(true), link)
    }

    /// [`Self::join`] or [`Self::watch`] with settings of your own.
    ///
    /// # Panics
    /// If the settings are out of range.
    pub fn join_with(&mut self, config: ClientConfigBuilder, link: Link) -> usize {
        let config = self.unwrap(config.build());
        // A client that the room has no place for learns that when it connects.
        _ = match config.spectator {
            true => self.room_mut().invite_spectator(config.ticket),
            false => self.room_mut().invite(config.ticket).map(drop),
        };
        let world = (self.make_world)();
        self.add(config, world, link)
    }

    /// Adds any client, with no invitation, and returns its number.
    pub fn add(&mut self, config: ClientConfig, world: S, link: Link) -> usize {
        self.network.add_path(link);
        self.peers.push(Peer::new(config, world));
        let client = self.peers.len() - 1;
        self.reschedule(client);
        client
    }

    /// Gives a client a second world to [predict](Client::predict) with, now and after a
    /// [restart](Self::restart).
    pub fn predict(&mut self, client: usize, settings: Prediction) {
        let world = (self.make_world)();
        self.peers[client].prediction = Some(settings);
        self.client_mut(client).predict(world, settings);
    }

    /// Calls [`Client::submit`].
    ///
    /// # Errors
    /// As that does.
    pub fn submit(&mut self, client: usize, command: &S::Command) -> Result<(), CommandError> {
        self.client_mut(client).submit(command)
    }

    /// Lets this much virtual time pass.
    pub fn run(&mut self, time: Duration) {
        self.run_until(time, |_| false);
    }

    /// Runs until `done`, which is asked after each instant at which something happened, but for
    /// no longer than `limit`. Returns whether it was met.
    pub fn run_until(&mut self, limit: Duration, mut done: impl FnMut(&Self) -> bool) -> bool {
        let end = self.now.saturating_add(limit);
        while !done(self) {
            if !self.advance(end) {
                return false;
            }
        }
        true
    }

    /// Runs until the room has sealed this tick.
    ///
    /// # Panics
    /// If an hour passes without a tick.
    pub fn run_to_tick(&mut self, tick: Tick) {
        while self.room().tick() < tick {
            let before = self.room().tick();
            let moved = self.run_until(PATIENCE, |game| game.room().tick() > before);
            assert!(moved, "seed {}: the room is stuck at tick {before}", self.seed);
        }
    }

    /// Ends the match, and runs until the room and every client have finished.
    ///
    /// # Panics
    /// If they have not after an hour.
    pub fn finish(&mut self) {
        self.room_mut().end();
        // A client stays finished, so each is passed only once.
        let mut finished = 0;
        let done = |game: &Self| {
            finished += game.peers[finished..].iter().take_while(|peer| peer.finished).count();
            game.host.finished && finished == game.peers.len()
        };
        assert!(self.run_until(PATIENCE, done), "seed {}: the match does not finish", self.seed);
    }

    /// After [`Self::finish`]: whether every client that was still in the match reached the last
    /// tick, with the same checksum as the others and the room. A desync that was repaired does not
    /// show here, but in [`Self::events`].
    ///
    /// It is false if there is no world to compare. It is also false if no player is left, and one
    /// was put out for the state of its world: [`Reason::Desynced`], [`Reason::NoSnapshot`],
    /// [`Reason::NoDonor`] or [`Reason::WorldFailed`]. In a match that had no players, the same
    /// goes for the spectators.
    #[must_use]
    pub fn worlds_agree(&self) -> bool {
        let stayed = |client: &&Client<S>| {
            // One that lost its seat while it was away hears only that the match is over.
            let player = client.seat().and_then(|seat| self.room().player(seat));
            player.is_none_or(|player| player.state != SeatState::Left)
                && matches!(
                    client.status(),
                    ClientStatus::Closed(Reason::Ended | Reason::Unreachable)
                )
        };
        let clients = self.peers.iter().map(|peer| &peer.client).filter(stayed);
        let worlds = clients.clone().map(Client::world).chain(self.room().world());
        let checksums: Vec<_> = worlds.map(|world| full_checksum(world, &mut Vec::new())).collect();
        self.room().phase() == Phase::Finished
            && !self.lost_everyone_to_bad_worlds(stayed)
            && clients.clone().all(|client| client.tick() == self.room().tick())
            && checksums.first().is_some_and(Result::is_ok)
            && checksums.windows(2).all(|pair| pair[0] == pair[1])
    }

    fn lost_everyone_to_bad_worlds(&self, stayed: impl Fn(&&Client<S>) -> bool) -> bool {
        let has_players = self.peers.iter().any(|peer| peer.client.seat().is_some());
        let clients = self.peers.iter().map(|peer| &peer.client);
        let mut clients = clients.filter(|client| client.seat().is_some() || !has_players);
        // Either end may be alone in knowing the reason, if the other was out of reach.
        let room_says = |event: &Event| match event {
            Event::Left { reason, .. } => is_about_the_world(reason),
            _ => false,
        };
        let client_says = |client: &Client<S>| match client.status() {
            ClientStatus::Closed(reason) => is_about_the_world(&reason),
            _ => false,
        };
        !clients.clone().any(|client| stayed(&client))
            && (self.events().iter().any(room_says) || clients.any(client_says))
    }

    /// The virtual time since the match was made.
    #[must_use]
    pub fn now(&self) -> Duration {
        self.now
    }

    /// The room.
    #[must_use]
    pub fn room(&self) -> &Room<S> {
        &self.host.room
    }

    /// The room, for the host's calls.
    pub fn room_mut(&mut self) -> &mut Room<S> {
        self.host.wake = Duration::ZERO;
        &mut self.host.room
    }

    /// How many clients have been added.
    #[must_use]
    pub fn clients(&self) -> usize {
        self.peers.len()
    }

    /// A client.
    #[must_use]
    pub fn client(&self, client: usize) -> &Client<S> {
        &self.peers[client].client
    }

    /// A client, for the game's calls.
    pub fn client_mut(&mut self, client: usize) -> &mut Client<S> {
        self.wake_client(client);
        &mut self.peers[client].client
    }

    /// Every event of the room so far, and of the rooms before it.
    #[must_use]
    pub fn events(&self) -> &[Event] {
        &self.host.events
    }

    /// Every event of a client so far.
    #[must_use]
    pub fn client_events(&self, client: usize) -> &[ClientEvent] {
        &self.peers[client].events
    }

    /// The longest that a client's [`Machine`](super::Machine) has taken from the start of a poll
    /// until it said to wait, since that machine was set. A game would be frozen for so long.
    #[must_use]
    pub fn longest_poll(&self, client: usize) -> Duration {
        self.peers[client].process.longest_poll()
    }

    /// [`Self::longest_poll`] for the room, and the rooms before it.
    #[must_use]
    pub fn longest_host_poll(&self) -> Duration {
        self.host.process.longest_poll()
    }

    /// The replay so far, if the config asks for one. A handover appends to it, and a crash starts
    /// it afresh.
    #[must_use]
    pub fn recording(&self) -> &[u8] {
        &self.host.recording
    }

    /// A checksum of every byte sent so far, and when. The same seed and calls give the same.
    #[must_use]
    pub fn digest(&self) -> u64 {
        self.digest
    }

    #[track_caller]
    pub(super) fn unwrap<T>(&self, result: Result<T, impl fmt::Display>) -> T {
        match result {
            Ok(value) => value,
            Err(error) => panic!("seed {}: {error}", self.seed),
        }
    }
}

fn is_about_the_world(reason: &Reason) -> bool {
    matches!(
        reason,
        Reason::Desynced | Reason::NoSnapshot | Reason::NoDonor | Reason::WorldFailed(_)
    )
}

impl<S: Simulation> fmt::Debug for Match<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Match")
            .field("seed", &self.seed)
            .field("now", &self.now)
            .field("room", self.room())
            .field("clients", &self.clients())
            .finish_non_exhaustive()
    }
}
