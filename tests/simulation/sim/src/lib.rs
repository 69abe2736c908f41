//! Plays one match under faults that a seed picks, and holds it to the crate's promises.
//!
//! The oracle trusts nothing that the room counts. It compares what each world was given, as
//! `witness` notes it, with what the simulation did.

#![cfg(feature = "testkit")]

mod bystander;
mod faults;
mod heap;
mod majority;
mod oracle;
mod plan;
mod prediction;
mod requests;
mod saves;
mod witness;

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::time::Duration;

use lockstep_room::testkit::{Link, Machine, Match, Rng};
use lockstep_room::{ClientStatus, CommandId, Phase, RequestId, SavedGame, codec};

use bystander::Bystander;
use majority::Majority;
use plan::{Plan, Spared};
use witness::{Command, Ledger, Saves, Witness};

type Checked = Result<(), String>;

macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)+));
        }
    };
}
use ensure;

const fn ms(ms: u64) -> Duration {
    Duration::from_millis(ms)
}

/// Runs one seed. Every fourth runs twice, to see that it gives the same bytes. As many, and all with a
/// crowd, run again up to their busiest moment, since a room must be dropped to be weighed.
///
/// Returns a digest of all that was sent and counted, which must be the same in every build.
pub fn check(seed: u64) -> Result<u64, String> {
    let result = play(seed, Sim::run).and_then(|first| {
        if seed.is_multiple_of(4) {
            ensure!(
                play(seed, Sim::run)?.game.digest() == first.game.digest(),
                "a second run sent other bytes"
            );
        }
        if seed % 4 == 2 || first.plan.places > 3 {
            play(seed, |sim| sim.run_faults(first.busiest.1).and_then(|()| heap::check(sim)))?;
        }
        Ok(first.game.digest() ^ first.counted)
    });
    result.map_err(|cause| {
        let repeat = "cargo run --release --all-features --example soak -- --seeds 1 --from";
        format!("seed {seed} failed: {cause}\nrepeat with: {repeat} {seed}")
    })
}

fn play(seed: u64, run: impl FnOnce(&mut Sim) -> Checked) -> Result<Sim, String> {
    let mut sim = Sim::new(seed);
    match catch_unwind(AssertUnwindSafe(|| run(&mut sim))).unwrap_or(Err("a panic".into())) {
        Ok(()) => Ok(sim),
        Err(cause) => Err(format!("{cause}\n{:?}\n{}", sim.plan, sim.story.join("\n"))),
    }
}

/// What the simulation knows of one client.
#[derive(Debug, Default)]
struct Actor {
    spectator: bool,
    /// It speaks protocol 1.
    old: bool,
    /// Its machine or its loop has been slow.
    slow: bool,
    /// Its world has saved something else than itself.
    lied: bool,
    /// How often it has been restarted.
    life: u32,
    /// How many of its events are from earlier lives.
    events_before: usize,
    /// The commands that it has taken in this life, each with whether it is legal.
    submitted: Vec<(CommandId, bool)>,
    asked: Vec<requests::Asked>,
    result: Option<RequestId>,
    corruptions: usize,
    /// Something was done to it that may cost it its seat.
    doomed: bool,
    /// It has sent garbage, which may have passed for commands or checksums.
    rogue: bool,
    /// It may have lost its world, so a relay room can't count on it as a donor.
    shaken: bool,
}

struct Sim {
    rng: Rng,
    /// For prediction and what goes on beside the frames, so that a seed has the same faults without them.
    dice: Rng,
    saves: Vec<SavedGame>,
    plan: Plan,
    game: Match<'static, Witness>,
    ledger: Rc<RefCell<Ledger>>,
    actors: Vec<Actor>,
    checkpoint: Option<Vec<u8>>,
    crashes: u32,
    bystander: Bystander,
    majority: Majority,
    /// The most clients that were loading at once, and the last time that there were so many.
    busiest: (usize, Duration),
    /// A checksum of the room's last figures.
    counted: u64,
    /// The faults and events so far, for the report of a failure.
    story: Vec<String>,
    events_told: usize,
}

impl Sim {
    fn new(seed: u64) -> Self {
        let (mut rng, mut dice) = (Rng::new(seed), Rng::new(!seed));
        let plan = Plan::pick(seed, &mut rng, &mut dice);
        let ledger = Rc::<RefCell<Ledger>>::default();
        let (shared, ballast, quick) = (ledger.clone(), plan.ballast, plan.quick);
        let make = move || Witness::new(shared.clone(), ballast, quick);
        let config = plan.config(seed);
        let listens = plan.listens();
        let game = match plan.relay {
            _ if listens => Match::listen(config, make),
            true => Match::relay(config, make),
            false => Match::new(config, make),
        };
        let (actors, story) = (Vec::from_iter(listens.then(Actor::default)), Vec::new());
        Self {
            rng,
            dice,
            saves: Vec::new(),
            plan,
            game,
            ledger,
            actors,
            checkpoint: None,
            crashes: 0,
            bystander: Bystander::default(),
            majority: Majority::default(),
            busiest: Default::default(),
            counted: 0,
            story,
            events_told: 0,
        }
    }

    /// Plays the part of the match that has faults, or so much of it.
    fn run_faults(&mut self, limit: Duration) -> Checked {
        if self.plan.listens() {
            self.perhaps_predict(0);
        }
        for _ in self.actors.len()..self.plan.players.into() {
            self.add_actor(false);
        }
        if self.plan.spared != Spared::Nothing {
            self.game.run(ms(100));
            self.game.room_mut().start();
        }
        // A machine that is a little slow takes long to fall far behind.
        let is_long = self.rng.chance(if self.plan.spared == Spared::Links { 0.3 } else { 0.05 });
        let longest = if is_long { 27_000 } else { 7000 };
        let end = ms(3000 + self.rng.below(longest));
        while self.game.now() < end.min(limit) {
            self.submit_some();
            self.request_some();
            self.save_some();
            self.swell_crowd();
            if self.rng.chance(self.plan.fault_rate) {
                self.inject_fault();
            }
            let step = self.rng.duration(ms(200));
            self.run_for(step)?;
            let is_loading = |&client: &usize| {
                matches!(self.game.client(client).status(), ClientStatus::Loading { .. })
            };
            self.busiest = self
                .busiest
                .max(((0..self.actors.len()).filter(is_loading).count(), self.game.now()));
        }
        Ok(())
    }

    fn run(&mut self) -> Checked {
        self.run_faults(Duration::MAX)?;
        self.heal()?;
        self.check_progress()?;
        self.check_blame_in_calm()?;
        self.check_lobbies()?;
        self.submit_some();
        self.run_for(ms(300))?;
        self.settle()?;
        self.check_predictions()?;
        self.report_results();
        self.game.finish();
        self.note("finished".into());
        self.check_outcome()?;
        self.check_requests()?;
        self.check_saves()?;
        self.counted = codec::checksum(format!("{:?}", self.game.room().stats()).as_bytes());
        heap::check(self)
    }

    fn add_actor(&mut self, spectator: bool) {
        let old = self.rng.chance(self.plan.old_share);
        let config = self.game.next_config().spectator(spectator).even_pace(self.rng.chance(0.8));
        let link = self.new_link();
        self.game.join_with(config.max_protocol(if old { 1 } else { 2 }), link);
        let late = self.game.now() > Duration::ZERO;
        self.actors.push(Actor { spectator, old, shaken: late, ..Actor::default() });
        self.perhaps_predict(self.actors.len() - 1);
    }

    fn new_link(&mut self) -> Link {
        match self.plan.spared {
            Spared::Bystander if self.actors.is_empty() => bystander::link(&mut self.rng),
            Spared::Links => bystander::link(&mut self.rng),
            _ => plan::link(&mut self.rng),
        }
    }

    fn submit_some(&mut self) {
        for client in 0..self.actors.len() {
            let count = if self.rng.chance(0.002) { 100 } else { self.rng.below(3) };
            for _ in 0..count {
                let size = if self.rng.chance(0.02) { 2000 } else { 12 };
                let actor = &mut self.actors[client];
                let order = (client as u32, actor.life, actor.submitted.len() as u32);
                let command = Command::order(order, self.rng.below(size) as usize);
                let is_legal = self.plan.services.is_none() || self.dice.chance(0.9);
                let command = if is_legal { command } else { Command::illegal(order) };
                let id = self.game.client_mut(client).submit_tracked(&command);
                actor.submitted.extend(id.map(|id| (id, is_legal)));
            }
        }
    }

    fn run_for(&mut self, time: Duration) -> Checked {
        self.game.run(time);
        self.tell_events();
        self.majority.watch(&mut self.game, &self.plan);
        if !self.majority.was_lost() {
            self.bystander.check(&self.game, &self.plan)?;
        }
        self.check_leads()?;
        self.check_spectator_delay()
    }

    /// Stops the faults, and lets those under way run out.
    fn heal(&mut self) -> Checked {
        self.note("healing".into());
        for client in 0..self.actors.len() {
            if self.plan.spared == Spared::Nothing
                || self.actors[client].spectator
                || (client > 0 && self.plan.spared == Spared::Bystander)
            {
                self.game.set_link(client, Link::ms(self.rng.below(100)).datagrams(1200));
            }
            self.game.set_machine(client, Machine::default());
            self.game.corrupt(client, |world| world.saves = Saves::Itself);
            self.game.set_poll_interval(client, Duration::ZERO);
        }
        self.game.set_host_outputs_per_wake(usize::MAX);
        self.game.set_host_machine(Machine::default());
        let room = self.game.room_mut();
        room.start();
        room.resume();
        room.set_speed(100).map_err(|error| error.to_string())?;
        // A player's pause may still be on its way.
        if self.plan.services.is_some() {
            self.run_for(ms(3000))?;
        }
        // The host's stalls add up.
        let tick = self.game.room().tick();
        self.game.run_until(plan::LIMBO, |game| {
            game.room().tick() > tick || game.room().phase() > Phase::Running
        });
        self.run_for(faults::LONGEST_OUTAGE)?;
        self.settle()
    }

    /// Runs until every client is playing, in step and with no command waiting, or is out.
    fn settle(&mut self) -> Checked {
        for _ in 0..900 {
            let is_at_pace = self.game.room().throttle() == 100 || !self.is_running();
            if is_at_pace && (0..self.actors.len()).all(|client| self.is_settled(client)) {
                return Ok(());
            }
            self.run_for(ms(200))?;
        }
        let stuck = (0..self.actors.len()).filter(|&client| !self.is_settled(client));
        let stuck: Vec<_> =
            stuck.map(|c| (c, self.game.client(c), self.game.client(c).stats())).collect();
        Err(format!("stuck after the faults stopped: {stuck:?}"))
    }

    fn is_settled(&self, index: usize) -> bool {
        let (client, room) = (self.game.client(index), self.game.room());
        let lag = if self.actors[index].spectator { self.plan.spectator_ticks() } else { 0 };
        match client.status() {
            ClientStatus::Closed(_) => true,
            ClientStatus::Playing | ClientStatus::Lobby => {
                client.tick() + lag + u64::from(self.plan.tick_rate) / 2 >= room.tick()
                    && client
                        .seat()
                        .and_then(|seat| room.player(seat))
                        .is_none_or(|it| it.ticks_behind.is_some())
                    && (client.stats().waiting_commands == 0 || self.actors[index].rogue)
                    && (client.world().state.taint == self.majority.taint(&self.game)
                        || self.is_unchecked(index))
            }
            _ => false,
        }
    }

    /// Whether it is a spectator that nobody can put right: a relay room needs players for that, and
    /// one of protocol 1 can't be told that the majority has changed its mind.
    fn is_unchecked(&self, client: usize) -> bool {
        let actor = &self.actors[client];
        actor.spectator && (self.majority.is_absent() || (actor.old && self.majority.was_lost()))
    }

    fn is_open(&self) -> bool {
        self.game.room().phase() <= Phase::Running
    }

    fn is_running(&self) -> bool {
        self.game.room().phase() == Phase::Running
    }

    fn note(&mut self, what: String) {
        self.tell_events();
        self.story.push(format!(
            "{:>8.3?} tick {}: {what}",
            self.game.now(),
            self.game.room().tick()
        ));
    }

    fn tell_events(&mut self) {
        let (now, events) = (self.game.now(), self.game.events());
        self.story.extend(events[self.events_told..].iter().map(|e| format!("{now:>8.3?}   {e}")));
        self.events_told = events.len();
    }
}
