//! Things that go wrong in a [`Match`].

use core::time::Duration;

use super::ends::{Peer, PeerClock};
use super::network::{End, Packet};
use super::{Link, Machine, Match};
use crate::{Lane, Phase, Room, RoomError, RoomStats, Simulation};

impl<S: Simulation> Match<'_, S> {
    /// Changes a client's link from now on. An open connection keeps its datagram size.
    pub fn set_link(&mut self, client: usize, link: Link) {
        self.network.paths[client].link = link;
    }

    /// Closes a client's connection, as both ends learn at once, and keeps it from opening
    /// another for `time`.
    pub fn cut(&mut self, client: usize, time: Duration) {
        self.black_out(client, time);
        if let Some(conn) = self.peers[client].conn {
            self.network.reset(&[conn], self.now);
        }
    }

    /// Lets nothing cross a client's link for `time`, and tells nobody. Datagrams are lost, and
    /// reliable messages wait.
    pub fn black_out(&mut self, client: usize, time: Duration) {
        let dark_until = &mut self.network.paths[client].dark_until;
        *dark_until = self.now.saturating_add(time).max(*dark_until);
    }

    /// Makes a client lose its connection while the room still thinks it open, as when a phone
    /// changes networks. What it had sent still arrives.
    pub fn sever(&mut self, client: usize) {
        if let Some(conn) = self.peers[client].conn
            && self.network.deafen(conn, End::Client)
        {
            self.deliver(conn, End::Client, Packet::Reset);
        }
    }

    /// Replaces a client with a new one that has only the ticket, as when a page is reloaded.
    pub fn restart(&mut self, client: usize) {
        self.sever(client);
        let old = &mut self.peers[client];
        let mut new = Peer::new(old.config.clone(), (self.make_world)());
        new.events = core::mem::take(&mut old.events);
        new.process = old.process.successor();
        let prediction = core::mem::replace(old, new).prediction;
        self.reschedule(client);
        prediction.into_iter().for_each(|settings| self.predict(client, settings));
    }

    /// Changes a client's world behind its back. The next checked tick is the first wrong one.
    pub fn corrupt(&mut self, client: usize, damage: impl FnOnce(&mut S)) {
        damage(self.client_mut(client).runner_mut().world_mut());
    }

    /// Changes the room's own world behind its back.
    ///
    /// # Panics
    /// If the room is a relay.
    pub fn corrupt_room(&mut self, damage: impl FnOnce(&mut S)) {
        let seed = self.seed;
        match self.room_mut().runner_mut() {
            Some(runner) => damage(runner.world_mut()),
            None => panic!("seed {seed}: a relay room has no world to corrupt"),
        }
    }

    /// Makes a client's calls into its world take time, from now on and after a
    /// [restart](Self::restart).
    pub fn set_machine(&mut self, client: usize, machine: Machine) {
        self.peers[client].charge(self.now);
        self.peers[client].process.set_machine(machine);
        self.reschedule(client);
    }

    /// Makes the room's calls into its world take time, from now on and in the rooms that follow a
    /// [handover](Self::hand_over) or a [crash](Self::crash). The time to restore such a room adds
    /// to its downtime. The first room's world has already started, and a relay room has none.
    pub fn set_host_machine(&mut self, machine: Machine) {
        self.host.charge(self.now);
        self.host.process.set_machine(machine);
    }

    /// Stops polling a client for `time`.
    pub fn freeze(&mut self, client: usize, time: Duration) {
        self.peers[client].asleep_until = self.now.saturating_add(time);
        self.reschedule(client);
    }

    /// Polls a client no more often than this, as in a game loop or a background tab.
    pub fn set_poll_interval(&mut self, client: usize, interval: Duration) {
        self.peers[client].poll_interval = interval;
    }

    /// Makes a client's clock run fast or slow, by parts in a million: 5,000 is half a percent.
    pub fn set_clock_drift(&mut self, client: usize, ppm: i32) {
        let clock = &mut self.peers[client].clock;
        *clock = PeerClock {
            since: (self.now, clock.read(self.now)),
            rate: (1_000_000 + i64::from(ppm)).max(1) as u128,
        };
    }

    /// Sends bytes of your own to the room, on a client's connection if it has one.
    pub fn send_to_room(&mut self, client: usize, bytes: &[u8]) {
        self.inject(client, End::Room, bytes);
    }

    /// Sends bytes of your own to a client, as if from the room.
    pub fn send_to_client(&mut self, client: usize, bytes: &[u8]) {
        self.inject(client, End::Client, bytes);
    }

    fn inject(&mut self, client: usize, to: End, bytes: &[u8]) {
        if let Some(conn) = self.peers[client].conn {
            self.network.send(conn, to, Lane::Reliable, &bytes.into(), self.now);
        }
    }

    /// Suspends the room's host for `time`. Messages wait for it.
    pub fn stall_host(&mut self, time: Duration) {
        let away_until = &mut self.network.room_away_until;
        *away_until = self.now.saturating_add(time).max(*away_until);
    }

    /// Sets the host's clock back.
    pub fn set_host_clock_back(&mut self, time: Duration) {
        self.host.clock_offset = self.host.clock_offset.saturating_sub(time);
    }

    /// Makes the host take only so many outputs at a time, and handle messages in between.
    pub fn set_host_outputs_per_wake(&mut self, outputs: usize) {
        self.host.outputs_per_wake = outputs.max(1);
    }

    /// Moves the match to a new room with another clock, which takes connections after `downtime`.
    /// On a slow [`Machine`], that counts from when the old room has done its work. Returns the old
    /// room's last figures. If what the room has yet to read ends the match, it stays where it is.
    ///
    /// # Panics
    /// If the checkpoint can't be written or restored.
    pub fn hand_over(&mut self, downtime: Duration) -> RoomStats {
        // The old room does all its work ahead of time, so that no time passes in this call.
        self.host.charge(self.now);
        let was_open = self.host.room.phase() <= Phase::Running;
        self.read_for_room(Duration::MAX);
        let checkpoint = self.host.room.hand_over();
        if was_open && checkpoint == Err(RoomError::Ended) {
            return self.host.room.stats();
        }
        let checkpoint = self.unwrap(checkpoint);
        self.host.charge(self.now);
        while !self.host.finished {
            self.host.poll(self.now, self.seed, self.peers.first_mut());
            self.do_host_duties(Duration::MAX);
        }
        let work = self.host.process.free_at(self.now) - self.now;
        self.replace_room(&checkpoint, downtime.saturating_add(work))
    }

    /// Kills the room, and after `downtime` carries on from one of its
    /// [checkpoints](Room::checkpoint). Returns the old room's last figures.
    ///
    /// # Panics
    /// If the checkpoint can't be restored.
    pub fn crash(&mut self, checkpoint: &[u8], downtime: Duration) -> RoomStats {
        self.network.reset(&self.network.established(), self.now);
        self.host.recording.clear();
        self.replace_room(checkpoint, downtime)
    }

    fn replace_room(&mut self, checkpoint: &[u8], downtime: Duration) -> RoomStats {
        let old = &self.host.room;
        let (stats, config) = (old.stats(), old.config().clone());
        let world = old.world().map(|_| (self.make_world)());
        let epoch = self.network.rng.next_u64() | 1;
        self.host.room = self.unwrap(Room::restore_with(config, world, checkpoint, epoch));
        self.host.clock_offset = self.network.rng.duration(Duration::from_secs(1_000_000_000));
        (self.host.finished, self.host.wake) = (false, Duration::ZERO);
        self.network.forget_room();
        self.host.process = self.host.process.successor();
        let restoring = self.host.process.time_for(self.host.room.runner_mut());
        self.stall_host(downtime.saturating_add(restoring));
        stats
    }
}
