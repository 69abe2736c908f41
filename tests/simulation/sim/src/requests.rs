//! Has clients talk, choose, pause and report, and holds the room to what it promises of those.

use std::collections::{BTreeMap, BTreeSet};

use lockstep_room::{
    ClientEvent, ClientStatus, Event, GameMessage, Lobby, Phase, Recipients, RequestId, Seat,
    Sender, Tick, codec,
};
use serde::{Deserialize, Serialize};

use crate::plan::{PAUSES, Spared, pick};
use crate::{Checked, Sim, ensure};

/// What a message says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Line {
    client: usize,
    life: u32,
    number: u64,
    /// The room's tick when it was said.
    tick: Tick,
}

/// A request that a client has taken in its present life.
#[derive(Debug)]
pub struct Asked {
    id: RequestId,
    message: Option<(Line, Recipients)>,
}

fn line(message: &GameMessage) -> Option<Line> {
    codec::decode(&message.bytes).ok()
}

fn is_for(to: &Recipients, seat: Option<Seat>) -> bool {
    match (to, seat) {
        (Recipients::Seats(seats), Some(seat)) => seats.contains(&seat),
        (Recipients::Everyone, _)
        | (Recipients::Players, Some(_))
        | (Recipients::Spectators, None) => true,
        _ => false,
    }
}

impl Sim {
    pub fn request_some(&mut self) {
        for client in 0..self.actors.len() {
            if self.plan.services.is_some() && self.dice.chance(0.3) {
                self.request(client);
            }
        }
    }

    fn request(&mut self, index: usize) {
        let (dice, tick) = (&mut self.dice, self.game.room().tick());
        let (seats, actor) = (self.game.room().config().setup().seats, &mut self.actors[index]);
        let (client, mut message) = (self.game.client_mut(index), None);
        let noise = dice.next_u64().to_le_bytes();
        let result = match dice.below(20) {
            0..12 => {
                let to = match dice.below(4) {
                    0 => pick(
                        dice,
                        &[&Recipients::Host, &Recipients::Players, &Recipients::Spectators],
                    )
                    .clone(),
                    1 => Recipients::Everyone,
                    _ => (0..seats).map(Seat).filter(|_| dice.chance(0.5)).collect(),
                };
                let line = Line {
                    client: index,
                    life: actor.life,
                    number: actor.asked.len() as u64,
                    tick,
                };
                let mut bytes = Vec::new();
                codec::encode(&line, &mut bytes).expect("a line encodes");
                message = Some((line, to.clone()));
                client.send_message(to, bytes)
            }
            12..15 => client.set_ready(dice.chance(0.9)),
            15 => client.set_profile(noise),
            16 if dice.chance(0.3) => client.set_setup(noise),
            16 => client.request_start(),
            17 if self.plan.spared == Spared::Nothing && dice.chance(0.3) => client.request_pause(),
            _ => client.request_resume(),
        };
        actor.asked.extend(result.ok().map(|id| Asked { id, message }));
    }

    /// A client's events in its present life.
    pub fn recent_events(&self, client: usize) -> &[ClientEvent] {
        &self.game.client_events(client)[self.actors[client].events_before..]
    }

    fn messages(&self, client: usize) -> impl DoubleEndedIterator<Item = &GameMessage> {
        self.recent_events(client).iter().filter_map(|event| match event {
            ClientEvent::Message(message) => Some(message),
            _ => None,
        })
    }

    /// The newest that it has had from a player, and the room's tick when that was said.
    pub fn newest_hearsay(&self, spectator: usize) -> Tick {
        let from_players =
            self.messages(spectator).filter(|it| matches!(it.from, Sender::Player(_)));
        from_players.filter_map(line).next_back().map_or(0, |line| line.tick)
    }

    /// In calm, every player sees the lobby that the room has.
    pub fn check_lobbies(&mut self) -> Checked {
        let without_pings = |mut lobby: Lobby| {
            lobby.members.iter_mut().for_each(|member| member.ping = None);
            lobby
        };
        let differs = |sim: &Self| {
            let truth = sim.game.room().lobby().map(without_pings);
            (0..sim.actors.len()).find(|&index| {
                let (client, actor) = (sim.game.client(index), &sim.actors[index]);
                let is_told =
                    client.status() == ClientStatus::Playing && !(actor.old || actor.spectator);
                is_told && sim.is_running() && client.lobby().cloned().map(without_pings) != truth
            })
        };
        // News may be on its way at any one look.
        for _ in 0..20 {
            if differs(self).is_none() {
                return Ok(());
            }
            self.run_for(crate::ms(500))?;
        }
        Err(format!("client {:?} does not see {:?}", differs(self), self.game.room().lobby()))
    }

    /// Every player says the same.
    pub fn report_results(&mut self) {
        for (index, actor) in self.actors.iter_mut().enumerate() {
            actor.result = self.game.client_mut(index).report_result("over").ok();
        }
    }

    pub fn check_requests(&self) -> Checked {
        // Garbage can pass for a request, which upsets that client's count of its own.
        if self.plan.services.is_none() || self.actors.iter().any(|actor| actor.rogue) {
            return Ok(());
        }
        let mut done = BTreeSet::new();
        for client in 0..self.actors.len() {
            done.extend(self.check_answers(client)?.into_iter().map(|id| (client, id)));
        }
        (0..self.actors.len()).try_for_each(|client| self.check_messages(client, &done))?;
        if self.crashes == 0 {
            self.check_pauses()?;
            self.check_result(&done)?;
        }
        Ok(())
    }

    /// Each request is answered once, in order. Returns those that were carried out.
    fn check_answers(&self, client: usize) -> Result<Vec<RequestId>, String> {
        let answers = self.recent_events(client).iter().filter_map(|event| match *event {
            ClientEvent::RequestDone { id } => Some((id, true)),
            ClientEvent::RequestRefused { id, .. } => Some((id, false)),
            _ => None,
        });
        let asked =
            self.actors[client].asked.iter().map(|it| it.id).chain(self.actors[client].result);
        ensure!(
            answers.clone().map(|it| it.0).eq(asked),
            "client {client}'s answers are {:?}",
            Vec::from_iter(answers)
        );
        Ok(answers.filter(|it| it.1).map(|it| it.0).collect())
    }

    fn check_messages(&self, client: usize, done: &BTreeSet<(usize, RequestId)>) -> Checked {
        let seats = |client| {
            self.game.client_events(client).iter().filter_map(|event| match *event {
                ClientEvent::Welcomed { seat, .. } => Some(seat),
                _ => None,
            })
        };
        let (mut heard, mut latest) = (BTreeSet::new(), BTreeMap::new());
        for message in self.messages(client) {
            let line = line(message).ok_or(format!("client {client} heard {message:?}"))?;
            ensure!(
                seats(client).any(|seat| is_for(&message.to, seat)),
                "client {client} overheard {message:?}"
            );
            let is_from = |seat: Option<Seat>| {
                seat.map_or(matches!(message.from, Sender::Spectator(_)), |it| {
                    message.from == it.into()
                })
            };
            ensure!(seats(line.client).any(is_from), "{line:?} came from {}", message.from);
            // After a crash a sender repeats what was not answered, though some may have heard it.
            let in_order = latest.insert((line.client, line.life), line.number) < Some(line.number);
            ensure!(in_order || self.crashes > 0, "client {client} heard {line:?} out of order");
            heard.insert(line);
        }

        // A player who had its seat from first to last is owed all that was sent to it.
        let actor = &self.actors[client];
        if self.crashes > 0
            || actor.old
            || actor.doomed
            || client >= self.plan.players.into()
            || !self.stayed(client)
            || self.ended_early()
        {
            return Ok(());
        }
        let seat = self.game.client(client).seat();
        let sent = self.actors.iter().enumerate().flat_map(|(sender, actor)| {
            actor
                .asked
                .iter()
                .filter(move |it| done.contains(&(sender, it.id)))
                .flat_map(|it| &it.message)
        });
        let unheard =
            Vec::from_iter(sent.filter(|(line, to)| is_for(to, seat) && !heard.contains(line)));
        let missed = self.recent_events(client).iter().map(|event| match *event {
            ClientEvent::MessagesMissed { count } => count as usize,
            _ => 0,
        });
        ensure!(
            unheard.len() <= missed.sum() || actor.life > 0,
            "client {client} never heard {unheard:?}"
        );
        Ok(())
    }

    fn check_pauses(&self) -> Checked {
        let mut pauses = BTreeMap::new();
        for event in self.game.events() {
            if let Event::Paused { seat } = event {
                let count = pauses.entry(seat).or_insert(0);
                *count += 1;
                ensure!(*count <= PAUSES, "{seat} has paused {count} times");
            }
        }
        Ok(())
    }

    fn check_result(&self, done: &BTreeSet<(usize, RequestId)>) -> Checked {
        let outcomes = Vec::from_iter(self.game.events().iter().filter_map(|event| match event {
            Event::Outcome(outcome) => Some(outcome),
            _ => None,
        }));
        let has_reported = |&client: &usize| {
            self.actors[client].result.is_some_and(|id| done.contains(&(client, id)))
        };
        let reporters = BTreeSet::from_iter(
            (0..self.actors.len()).filter(has_reported).flat_map(|it| self.game.client(it).seat()),
        );
        let counted = |outcome: &&lockstep_room::Outcome| {
            reporters.iter().all(|seat| {
                outcome.agreed.contains(seat) || outcome.disagreed.iter().any(|it| it.0 == *seat)
            })
        };
        let is_right = match outcomes[..] {
            [] => reporters.is_empty(),
            [outcome] => counted(&&**outcome) && !outcome.is_disputed(),
            _ => false,
        };
        ensure!(
            is_right && self.game.room().phase() == Phase::Finished,
            "{reporters:?} reported, and the host got {outcomes:?}"
        );
        Ok(())
    }
}
