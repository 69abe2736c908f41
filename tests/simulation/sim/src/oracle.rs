//! The promises that must hold, whatever the faults.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use lockstep_room::replay::{Player, Reader};
use lockstep_room::{
    ClientEvent, ClientStatus, DesyncPolicy, Event, Fate, LagPolicy, Phase, Reason, Resync, Seat,
};

use crate::plan::Spared;
use crate::witness::{State, Witness};
use crate::{Actor, Checked, Sim, ensure, ms};

impl Sim {
    pub fn check_spectator_delay(&self) -> Checked {
        let room = self.game.room();
        let horizon = room.tick().saturating_sub(self.plan.spectator_ticks());
        for client in (0..self.actors.len()).filter(|&client| self.actors[client].spectator) {
            let tick = self.game.client(client).tick().max(self.newest_hearsay(client));
            let exempt = self.crashes > 0 || room.phase() >= Phase::Closing;
            ensure!(tick <= horizon || exempt, "spectator {client} knew of tick {tick} too soon");
        }
        Ok(())
    }

    pub fn check_progress(&mut self) -> Checked {
        let before = self.game.room().tick();
        self.run_for(ms(1000))?;
        let ticks = self.game.room().tick() - before;
        let on_time = ticks.abs_diff(self.plan.tick_rate.into()) <= 1;
        ensure!(on_time || !self.is_running(), "{ticks} ticks in a second");
        Ok(())
    }

    /// With nothing else going wrong, a corruption is blamed at once, and on the right player.
    pub fn check_blame_in_calm(&mut self) -> Checked {
        // One who left with no connection counts towards a majority until its silence shows.
        if self.plan.relay && (0..self.actors.len()).any(|c| self.exit(c) == Some(Reason::Left)) {
            self.run_for(ms(11_000))?;
        }
        self.settle()?;
        let players: Vec<_> =
            (0..self.actors.len()).filter_map(|c| Some((c, self.seat_of(c)?))).collect();
        let needed = if self.plan.relay { 2 } else { 1 };
        if players.len() < needed
            || !self.is_running()
            || self.majority.was_lost()
            || self.rng.chance(0.5)
        {
            return Ok(());
        }
        let victim = self.rng.below(players.len() as u64) as usize;
        let ((client, seat), (_, honest)) =
            (players[victim], players[(victim + 1) % players.len()]);
        // Let those who have only just returned be expected again.
        self.run_for(ms(1000))?;
        let is_spared = client == 0 && self.plan.spared != Spared::Nothing;
        if self.seat_of(client).is_none() || self.actors[client].rogue || is_spared {
            return Ok(());
        }
        let (seen, tick) = (self.game.events().len(), self.game.client(client).tick());
        let first_bad = (tick + 1).next_multiple_of(self.plan.checksum_interval.into());
        self.corrupt(client);
        self.note(format!("client {client} corrupted after tick {tick}"));
        let is_verdict =
            |event: &Event| matches!(event, Event::Desync { .. } | Event::Undecided { .. });
        self.game.run_until(ms(10_000), |game| game.events()[seen..].iter().any(is_verdict));
        // A listen server settles a tie by itself.
        if self.plan.relay && players.len() == 2 && !self.plan.listens() {
            self.game.room_mut().pick(honest).map_err(|error| error.to_string())?;
        }
        self.settle()?;
        self.run_for(ms(500))?;
        let blamed = self.game.events()[seen..].iter().filter_map(|event| match event {
            Event::Desync { seat, tick, .. } => Some((*seat, *tick)),
            _ => None,
        });
        let blamed: Vec<_> = blamed.collect();
        // A relay room that fetches a snapshot checks that tick too.
        let is_right = |&(who, at): &(Seat, u64)| who == seat && (tick..=first_bad).contains(&at);
        ensure!(
            blamed.len() == 1 && is_right(&blamed[0]),
            "blamed {blamed:?}, not {seat} at {first_bad}"
        );
        Ok(())
    }

    fn seat_of(&self, client: usize) -> Option<Seat> {
        let client = self.game.client(client);
        client.seat().filter(|_| client.status() == ClientStatus::Playing)
    }

    pub fn check_outcome(&self) -> Checked {
        if let Some(violation) = &self.ledger.borrow().violation {
            return Err(violation.clone());
        }
        if !self.majority.was_lost() {
            self.check_no_false_blame()?;
        }
        (0..self.actors.len()).try_for_each(|client| self.check_exit(client))?;
        let stayers = (0..self.actors.len())
            .filter(|&client| self.stayed(client) && !self.is_unchecked(client));
        let mut worlds =
            stayers.map(|client| self.game.client(client).world()).chain(self.game.room().world());
        let Some(last) = worlds.next().map(|world| &world.state) else {
            return Ok(());
        };
        ensure!(last.tick == self.game.room().tick(), "a world stopped at tick {}", last.tick);
        ensure!(worlds.all(|world| world.state == *last), "the worlds differ at the end");
        ensure!(last.taint.is_none() || self.majority.was_lost(), "every world is wrong");
        (0..self.actors.len()).try_for_each(|client| self.check_commands(client, last))?;
        self.check_replay(last)
    }

    fn exit(&self, client: usize) -> Option<Reason> {
        match self.game.client(client).status() {
            ClientStatus::Closed(reason) => Some(reason),
            _ => None,
        }
    }

    /// Whether it saw the end. One that was away when the last other player left did not.
    pub fn stayed(&self, client: usize) -> bool {
        let end = ClientEvent::Ended { tick: self.game.client(client).tick() };
        self.exit(client) == Some(Reason::Ended)
            && !self.actors[client].rogue
            && self.recent_events(client).contains(&end)
    }

    fn check_no_false_blame(&self) -> Checked {
        let mut blames = vec![0; self.actors.len()];
        let was_in = |client: usize, seat| {
            let welcomed = |event: &ClientEvent| matches!(event, ClientEvent::Welcomed { seat: at, .. } if *at == Some(seat));
            self.game.client_events(client).iter().any(welcomed)
        };
        for event in self.game.events() {
            let &Event::Desync { seat, tick, actual, .. } = event else { continue };
            let mut suspects = (0..self.actors.len()).filter(|&client| was_in(client, seat));
            if suspects.clone().any(|client| self.actors[client].rogue) {
                continue;
            }
            let guilty =
                suspects.find(|&c| self.ledger.borrow().tainted.contains(&(c, tick, actual)));
            let guilty = guilty.ok_or(format!("a false desync: {event}"))?;
            blames[guilty] += 1;
            let allowed = self.actors[guilty].corruptions + self.crashes as usize;
            ensure!(blames[guilty] <= allowed, "one corruption was blamed twice: {event}");
        }
        Ok(())
    }

    /// Whether the last player's going ended the match.
    pub fn ended_early(&self) -> bool {
        let is_hosts = |reason: &Reason| matches!(reason, Reason::Ended | Reason::HandedOver);
        let mut events = self.game.events().iter();
        events.any(|event| matches!(event, Event::Ended { reason, .. } if !is_hosts(reason)))
    }

    /// Whether a player has had a good world from the start, and never gave it up.
    fn is_sure_donor(&self, client: usize) -> bool {
        let seat = self.game.client(client).seat();
        let gave_up = |event: &Event| matches!(event, Event::Reconnecting { seat: at, by: Resync::Snapshot, .. } if Some(*at) == seat);
        let came_late = |event| matches!(event, &ClientEvent::Welcomed { snapshot: true, .. });
        seat.is_some()
            && !self.actors[client].shaken
            && self.actors[client].corruptions == 0
            && !self.game.events().iter().any(gave_up)
            && !self.game.client_events(client).iter().any(came_late)
    }

    /// Nobody is put out of the match without cause.
    fn check_exit(&self, client: usize) -> Checked {
        let actor = &self.actors[client];
        let has_sure_donor =
            self.crashes == 0 && (0..self.actors.len()).any(|other| self.is_sure_donor(other));
        let repairs = if self.plan.desync_policy == DesyncPolicy::Repair { 3 } else { 0 };
        let may_be_too_slow =
            (actor.slow || actor.rogue) && matches!(self.plan.lag_policy, LagPolicy::Remove(_));
        let justified = match self.exit(client) {
            Some(Reason::Ended) => self.stayed(client) || self.ended_early() || actor.doomed,
            Some(Reason::Desynced) => {
                actor.corruptions + self.crashes as usize > repairs && actor.corruptions > 0
                    || actor.rogue
                    || self.majority.was_lost()
            }
            Some(Reason::TooSlow) => may_be_too_slow,
            // Protocol 1 has no such reason, and nor has the checkpoint that bars a restarted client.
            Some(Reason::Kicked(why)) if why == Reason::TooSlow.to_string() => {
                may_be_too_slow && (actor.old || actor.life > 0)
            }
            Some(Reason::NoDonor) => {
                self.plan.relay && (!has_sure_donor || self.majority.was_lost())
            }
            Some(Reason::Full) => client >= self.plan.players.into(),
            // After a crash its seat may be from the lost timeline, and that of someone kicked.
            _ => actor.doomed || (self.crashes > 0 && self.actors.iter().any(|other| other.doomed)),
        };
        ensure!(justified, "client {client} ended with {:?}", self.game.client(client));
        Ok(())
    }

    fn check_commands(&self, client: usize, last: &State) -> Checked {
        let actor = &self.actors[client];
        let own = last.orders.iter().filter(|(_, order)| order.0 == client as u32);
        let numbers: Vec<_> = own.clone().map(|(_, order)| (order.1, order.2)).collect();
        ensure!(
            actor.rogue || numbers.is_sorted_by(|a, b| a < b),
            "client {client}'s commands ran as {numbers:?}"
        );
        let seats: Vec<_> = own.map(|(seat, _)| seat).collect();
        ensure!(
            seats.windows(2).all(|pair| pair[0] == pair[1]),
            "client {client} spoke for two seats"
        );

        let ran =
            BTreeSet::from_iter(numbers.iter().filter(|it| it.0 == actor.life).map(|it| it.1));
        self.check_fates(client, &ran)?;
        let legal = actor.submitted.iter().filter(|command| command.1).count();
        let lost = self.game.client_events(client).iter().map(|event| match event {
            ClientEvent::CommandsLost { count } => *count,
            _ => 0,
        });
        let (missing, reported) = (legal.saturating_sub(ran.len()) as u64, lost.sum::<u64>());
        // Only a crash may lose the commands of a player who stays, and no loss goes unreported.
        let allowed = match (self.stayed(client), self.crashes) {
            (true, 0) if !self.ended_early() => 0,
            // Protocol 1 can't tell a newcomer that the seat's numbers are its predecessor's.
            (_, 1..) if actor.old && client >= self.plan.players.into() => missing,
            (true, _) | (false, 0) if !actor.rogue => reported,
            _ => missing,
        };
        ensure!(
            missing <= allowed,
            "client {client} lost {missing} commands, and was told of {reported}"
        );
        Ok(())
    }

    /// A client that stayed is told of each command what became of it, and that is true.
    fn check_fates(&self, client: usize, ran: &BTreeSet<u32>) -> Checked {
        let actor = &self.actors[client];
        let mut fates = BTreeMap::<_, Vec<_>>::new();
        for event in self.recent_events(client) {
            if let &ClientEvent::CommandSettled { id, fate } = event {
                fates.entry(id).or_default().push(fate);
            }
        }
        // Protocol 1 can't tell a client what was refused while it was away, or which command it was.
        let is_exact = self.stayed(client)
            && !self.ended_early()
            && !(actor.old && self.plan.services.is_some());
        for (number, (id, is_legal)) in (0..).zip(&actor.submitted) {
            let is_true = match fates.get(id).map_or(&[][..], Vec::as_slice) {
                [] => false,
                _ if !is_exact || self.crashes > 0 => true,
                [Fate::Ran { .. }] => ran.contains(&number),
                [Fate::Refused(_)] => !is_legal,
                _ => false,
            };
            ensure!(
                is_true,
                "client {client} was told of {id}, legal {is_legal}: {:?}",
                fates.get(id)
            );
        }
        Ok(())
    }

    fn check_replay(&self, last: &State) -> Checked {
        // A relay room's file holds the players' word, and after a crash it needs a donor's keyframe.
        let is_doubtful = |actor: &Actor| actor.rogue || actor.lied;
        let unplayable = self.plan.relay
            && (self.crashes > 0
                || self.majority.was_lost()
                || self.actors.iter().any(is_doubtful));
        if !self.plan.record || unplayable || last.tick == 0 {
            return Ok(());
        }
        let world = Witness::new(Rc::default(), self.plan.ballast, self.plan.quick);
        let explain = |error| format!("the replay fails: {error}");
        let mut player =
            Player::new(Reader::new(self.game.recording()), "", world).map_err(explain)?;
        player.play_to_end().map_err(explain)?;
        ensure!(player.world().state == *last, "the replay ends in another world");
        Ok(())
    }
}
