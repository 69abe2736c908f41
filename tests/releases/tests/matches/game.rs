//! One match, in which the players give numbered commands all the time, and what can befall it.
//!
//! Each incident waits for its outcome and not for a time, so the releases may differ in timing.

use std::time::Duration;

use cross_release::{Link, Note, Stage};
use fastrand::Rng;

use crate::ledger::Ledger;
use crate::release::{Release, SEATS};

const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub first_room: Release,
    /// Of the clients with even tickets, and with odd ones.
    pub clients: [Release; 2],
    pub relay: bool,
    pub datagrams: bool,
    pub seed: u64,
}

pub struct Game {
    plan: Plan,
    /// Its first peers are the players, by seat.
    stage: Stage<Ledger>,
    /// By peer.
    releases: Vec<Release>,
    host: Release,
    epoch: u64,
    rng: Rng,
    /// By seat.
    submitted: Vec<u32>,
    /// The seats that give commands.
    playing: Vec<usize>,
    /// The peers that are to see the end.
    present: Vec<usize>,
    left: Vec<u16>,
    planted_bugs: Vec<Note>,
}

impl Game {
    pub fn start(plan: Plan) -> Self {
        let mut game = Self {
            plan,
            stage: Stage::new(plan.first_room.room(plan.relay, None), plan.seed),
            releases: Vec::new(),
            host: plan.first_room,
            epoch: 0,
            rng: Rng::with_seed(plan.seed),
            submitted: vec![0; SEATS.into()],
            playing: Vec::new(),
            present: Vec::new(),
            left: Vec::new(),
            planted_bugs: Vec::new(),
        };
        game.present = (0..SEATS).map(|ticket| game.add(ticket)).collect();
        game.expect_all(&game.present.clone(), &[Note::Welcomed { snapshot: false }]);
        game.playing = game.present.clone();
        game.play_on();
        game
    }

    pub fn watch(&mut self, ticket: u8) {
        let peer = self.add(ticket);
        self.present.push(peer);
        self.expect(peer, &[Note::Welcomed { snapshot: true }, Note::SnapshotLoaded]);
    }

    pub fn return_by_frames(&mut self, seat: usize) {
        self.stage.cut(seat, Duration::from_millis(300));
        self.expect(seat, &[Note::Welcomed { snapshot: false }]);
    }

    pub fn return_by_snapshot(&mut self, seat: usize) {
        self.stage.cut(seat, Duration::from_secs(4));
        self.expect(seat, &[Note::Welcomed { snapshot: true }, Note::SnapshotLoaded]);
    }

    pub fn repair(&mut self, seat: usize) {
        self.stage.peers[seat].client.world().plant_bug();
        self.planted_bugs.push(Note::Blamed(seat as u16));
        self.expect(seat, &[Note::Desync, Note::SnapshotLoaded, Note::Repaired]);
    }

    /// The player leaves right after a command, which must still run.
    pub fn leave(&mut self, seat: usize) {
        self.submit(seat);
        self.stage.peers[seat].client.leave();
        self.playing.retain(|&other| other != seat);
        self.present.retain(|&other| other != seat);
        self.left.push(seat as u16);
        self.expect(seat, &[Note::Closed("Left".into())]);
    }

    pub fn turn_away(&mut self, barred_ticket: u8) {
        let peer = self.add(barred_ticket);
        self.expect(peer, &[Note::Closed("Left".into())]);
    }

    /// Moves the match to a room of the other release, and waits for everyone to follow.
    pub fn hand_over(&mut self) {
        let checkpoint = self.stage.hand_over();
        (self.host, self.epoch) = (self.host.other(), self.epoch + 1);
        self.stage.room = self.host.room(self.plan.relay, Some((&checkpoint, self.epoch)));
        self.expect_all(&self.present.clone(), &[Note::Welcomed { snapshot: false }]);
    }

    /// Ends the match, and checks what every world and both releases' replay players make of it.
    pub fn finish(mut self) {
        self.playing.clear();
        self.play_on();
        self.stage.room.end();
        self.expect_all(&self.present.clone(), &[Note::Closed("Ended".into())]);

        let Self { stage, plan, .. } = &self;
        let world = Release::Released.play(&stage.replay);
        assert!(Release::Today.play(&stage.replay) == world, "the replay players disagree");
        assert_eq!(stage.room.checksum(), Some((world.tick, world.hash)));
        assert_eq!(world.left, self.left);
        for (seat, &count) in self.submitted.iter().enumerate() {
            assert_eq!(world.commands[seat], Vec::from_iter(0..count), "seat {seat}");
        }
        for &index in &self.present {
            let peer = &stage.peers[index];
            assert!(*peer.client.world() == world, "peer {index} has another world");
            for traffic in [peer.up, peer.down] {
                let mostly_datagrams = traffic.datagrams > traffic.reliable;
                assert_eq!(mostly_datagrams, plan.datagrams, "peer {index}: {traffic:?}");
            }
        }
        assert_eq!(stage.notes, self.planted_bugs);
        assert!(stage.peers.iter().all(|peer| peer.notes.is_empty()), "{}", self.unexpected());
    }

    fn add(&mut self, ticket: u8) -> usize {
        let release = self.plan.clients[usize::from(ticket % 2)];
        self.releases.push(release);
        let one_way = Duration::from_millis(self.rng.u64(5..80));
        self.stage.add(release.client(ticket), Link { one_way, datagrams: self.plan.datagrams })
    }

    fn submit(&mut self, seat: usize) {
        self.stage.peers[seat].client.submit(&self.submitted[seat]);
        self.submitted[seat] += 1;
    }

    fn expect(&mut self, peer: usize, notes: &[Note]) {
        self.expect_all(&[peer], notes);
    }

    /// Plays until each of `peers` has had just these notes, and takes them. A welcome must be in the
    /// newest protocol that both ends have.
    fn expect_all(&mut self, peers: &[usize], notes: &[Note]) {
        let had_them = |stage: &Stage<_>| peers.iter().all(|&it| stage.peers[it].notes == notes);
        self.until(&format!("{notes:?} for peers {peers:?}"), had_them);
        for &peer in peers {
            self.stage.peers[peer].notes.clear();
            let offers = std::mem::take(&mut self.stage.peers[peer].offers);
            let has_dialled = matches!(notes[0], Note::Welcomed { .. });
            let expected = self.releases[peer].offers_to(self.host);
            assert!(!has_dialled || offers == expected, "peer {peer} offered {offers:?}");
        }
        self.play_on();
    }

    fn play_on(&mut self) {
        let end = self.stage.now() + Duration::from_millis(self.rng.u64(1000..1500));
        self.until("time to pass", |stage| stage.now() >= end);
    }

    fn until(&mut self, what: &str, done: impl Fn(&Stage<Ledger>) -> bool) {
        let deadline = self.stage.now() + PATIENCE;
        while !done(&self.stage) {
            assert!(self.stage.now() < deadline, "waited for {what}; {}", self.unexpected());
            for seat in self.playing.clone() {
                if self.rng.u8(0..8) == 0 {
                    self.submit(seat);
                }
            }
            self.stage.step();
        }
    }

    fn unexpected(&self) -> String {
        let notes: Vec<_> = self.stage.peers.iter().map(|peer| &peer.notes).collect();
        format!("in a {:?} room with {:?}, the peers had {notes:?}", self.host, self.stage.notes)
    }
}
