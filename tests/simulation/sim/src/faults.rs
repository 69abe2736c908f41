//! All that the simulation does to a match.

use std::time::Duration;

use lockstep_room::ClientStatus;

use crate::plan::{self, LIMBO, Spared, pick};
use crate::witness::{Command, Saves};
use crate::{Sim, ms};

pub const LONGEST_OUTAGE: Duration = ms(5000);

impl Sim {
    pub fn inject_fault(&mut self) {
        let client = self.rng.below(self.actors.len() as u64) as usize;
        let longest = pick(&mut self.rng, &[ms(100), ms(1000), LONGEST_OUTAGE]);
        let time = self.rng.duration(longest);
        let spared = self.plan.spared;
        if self.rng.chance(0.7) {
            let what = match self.game.client(client).status() {
                ClientStatus::Closed(_) => return,
                _ if client == 0 && spared != Spared::Nothing => return,
                _ if spared == Spared::Links || self.rng.chance(0.25) => {
                    self.trouble_machine(client)
                }
                _ => self.trouble_client(client, time).into(),
            };
            self.note(format!("client {client}: {what} ({time:.3?})"));
        } else if self.is_open() {
            let what = match spared {
                _ if self.rng.chance(0.15) => self.add_guest(),
                Spared::Nothing => self.trouble_host(time),
                Spared::Bystander | Spared::Links => return,
            };
            self.note(format!("host: {what} ({time:.3?})"));
        }
    }

    /// A crowd comes one by one, so that each wants a snapshot of its own.
    pub fn swell_crowd(&mut self) {
        if self.plan.places > 3
            && self.actors.len() < self.plan.places
            && self.is_running()
            && self.rng.chance(0.5)
        {
            self.add_actor(true);
            let link = self.new_link().bandwidth(plan::NARROW);
            self.game.set_link(self.actors.len() - 1, link);
        }
    }

    fn add_guest(&mut self) -> &'static str {
        if self.actors.len() >= 20 {
            return "has guests enough";
        }
        let spectator = self.plan.spare_seats == 0 || self.rng.chance(0.5);
        self.add_actor(spectator);
        if spectator { "added a spectator" } else { "added a player" }
    }

    fn trouble_machine(&mut self, client: usize) -> String {
        let actor = &mut self.actors[client];
        match self.rng.below(10) {
            0..6 => {
                actor.slow = true;
                let machine = self.plan.machine(&mut self.rng);
                self.game.set_machine(client, machine);
                format!("{machine:?}")
            }
            // With a quick checksum, a world that saves something else has diverged.
            6..8 if !self.plan.quick => {
                (actor.shaken, actor.lied) = (true, true);
                let saves =
                    pick(&mut self.rng, &[Saves::AnotherState, Saves::Garbage, Saves::AnError]);
                self.game.corrupt(client, |world| world.saves = saves);
                format!("saves {saves:?}")
            }
            _ => self.corrupt(client).into(),
        }
    }

    fn trouble_client(&mut self, client: usize, time: Duration) -> &'static str {
        let (game, actor) = (&mut self.game, &mut self.actors[client]);

        let mut act = |what, action: &mut dyn FnMut(&mut crate::Match<'static, _>)| {
            action(game);
            what
        };
        match self.rng.below(100) {
            0..20 => act("cut", &mut |game| game.cut(client, time)),
            20..32 => act("blacked out", &mut |game| game.black_out(client, time)),
            32..42 => act("severed", &mut |game| game.sever(client)),
            42..46 => act("reconnects", &mut |game| game.client_mut(client).reconnect()),
            46..52 => {
                actor.slow = true;
                act("frozen", &mut |game| game.freeze(client, time))
            }
            52..55 => {
                actor.slow = true;
                act("polled seldom", &mut |game| game.set_poll_interval(client, time / 5))
            }
            55..58 => act("clock drifts", &mut |game| game.set_clock_drift(client, 5000)),
            58..68 => act("new link", &mut |game| game.set_link(client, plan::link(&mut self.rng))),
            68..76 => {
                (actor.life, actor.shaken) = (actor.life + 1, true);
                (actor.submitted, actor.asked) = Default::default();
                game.restart(client);
                actor.events_before = game.client_events(client).len();
                "restarted"
            }
            76..80 => {
                actor.shaken = true;
                let seat = game.client(client).seat();
                seat.map(|seat| game.room_mut().repair(seat));
                "repaired by the host"
            }
            80..84 => {
                (actor.rogue, actor.doomed, actor.shaken) = (true, true, true);
                let len = pick(&mut self.rng, &[0, 1, 2, 4, 12, 40]);
                let mask = pick(&mut self.rng, &[0xff, 0x83, 0x07]);
                let bytes: Vec<_> = (0..len).map(|_| self.rng.next_u64() as u8 & mask).collect();
                game.send_to_room(client, &bytes);
                "sends garbage"
            }
            84..94 => self.corrupt(client),
            94..96 => {
                (actor.doomed, actor.shaken) = (true, true);
                act("leaves", &mut |game| game.client_mut(client).leave())
            }
            // One that is out may not know yet that its seat is another's.
            96..99 if !actor.doomed => {
                (actor.doomed, actor.shaken) = (true, true);
                let seat = game.client(client).seat();
                seat.map(|seat| game.room_mut().kick(seat, "bye"));
                "kicked"
            }
            99 => {
                (actor.doomed, actor.shaken) = (true, true);
                act("cut for good", &mut |game| game.cut(client, LIMBO + time))
            }
            _ => "spared",
        }
    }

    pub fn corrupt(&mut self, client: usize) -> &'static str {
        let target = self.game.client(client);
        // A spectator of protocol 1 reports no checksums.
        let is_checked =
            target.seat().is_some() || (self.actors[client].spectator && !self.actors[client].old);
        if !is_checked || !self.is_open() || target.world().is_tainted() {
            return "spared";
        }
        let noise = self.rng.next_u64();
        self.game.corrupt(client, |world| world.corrupt(client, noise));
        self.actors[client].corruptions += 1;
        "corrupted"
    }

    fn trouble_host(&mut self, time: Duration) -> &'static str {
        let game = &mut self.game;
        match self.rng.below(100) {
            0..12 => {
                game.stall_host(time);
                "stalled"
            }
            12..20 => {
                game.set_host_clock_back(time);
                "clock set back"
            }
            20..26 => {
                game.set_host_outputs_per_wake(1 + self.rng.below(4) as usize);
                "drains a little at a time"
            }
            26..32 => {
                game.room_mut().pause();
                "paused"
            }
            32..44 => {
                game.room_mut().resume();
                "resumed"
            }
            44..50 => {
                _ = game.room_mut().set_speed(pick(&mut self.rng, &[25, 100, 300]));
                "changed speed"
            }
            50..58 => {
                game.hand_over(time / 2);
                "handed over"
            }
            58..70 => {
                self.checkpoint = game.room_mut().checkpoint().ok();
                "wrote a checkpoint"
            }
            70..77 if self.checkpoint.is_some() => {
                game.crash(self.checkpoint.as_deref().unwrap_or_default(), time / 2);
                self.crashes += 1;
                let (mut ledger, tick) = (self.ledger.borrow_mut(), game.room().tick());
                ledger.fork =
                    Some((self.crashes, ledger.fork.map_or(tick, |fork| fork.1.min(tick))));
                // The match is over if its last player was about to be removed.
                _ = game.room_mut().submit(&Command::Fork(self.crashes));
                "crashed"
            }
            77..85 => {
                game.set_host_machine(self.plan.machine(&mut self.rng));
                "has a slow machine"
            }
            _ => {
                game.room_mut().start();
                "said start"
            }
        }
    }
}
