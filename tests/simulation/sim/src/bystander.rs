//! Holds that a player with a good link and a fast machine feels nothing of the others' troubles.

use std::time::Duration;

use lockstep_room::testkit::{Link, Match, Rng};
use lockstep_room::{ClientStatus, Event, LagPolicy, Phase, Reason, Tick};

use crate::plan::{Plan, Spared};
use crate::witness::Witness;
use crate::{Checked, ensure, ms};

const FURTHEST_BEHIND: Duration = ms(10_000);

pub fn link(rng: &mut Rng) -> Link {
    if rng.chance(0.5) { Link::ms(40).datagrams(1200) } else { Link::ms(40) }
}

/// Watches client 0.
#[derive(Default)]
pub struct Bystander {
    /// When it was first seen playing, and the room's tick then.
    start: Option<(Duration, Tick)>,
    events_seen: usize,
}

impl Bystander {
    pub fn check(&mut self, game: &Match<'_, Witness>, plan: &Plan) -> Checked {
        let (room, client) = (game.room(), game.client(0));
        let is_playing = client.status() == ClientStatus::Playing;
        if plan.spared == Spared::Nothing
            || room.phase() != Phase::Running
            || (self.start.is_none() && !is_playing)
        {
            return Ok(());
        }
        let ticks = |time: Duration| time.as_millis() as u64 * u64::from(plan.tick_rate) / 1000;
        let (since, first) = *self.start.get_or_insert((game.now(), room.tick()));
        ensure!(
            room.tick() + 1 >= first + ticks(game.now() - since),
            "the room has waited for someone"
        );
        ensure!(is_playing, "the bystander is {:?}", client.status());
        let behind = room.tick() - client.tick();
        // A burst of everyone's commands takes a small window several round trips.
        let slack = if plan.window < 10_000 { 4 } else { 2 };
        ensure!(behind <= ticks(ms(100)) + slack, "the bystander is {behind} ticks behind");
        let delay = client.seat().and_then(|seat| room.player(seat)).map_or(0, |it| it.delay);
        let is_short = u64::from(delay) <= ticks(ms(100)).max(4);
        ensure!(
            is_short || plan.spared != Spared::Links,
            "the bystander's input delay is {delay} ticks"
        );
        for event in &game.events()[std::mem::replace(&mut self.events_seen, game.events().len())..]
        {
            let is_unjust = match *event {
                Event::DonorFailed { seat } => Some(seat) == client.seat(),
                Event::Disconnected { reason: Reason::Silent, .. } => {
                    plan.spared == Spared::Links && !plan.slow_steps
                }
                _ => false,
            };
            ensure!(!is_unjust, "for no fault of its own, {event}");
        }
        // In a relay room each donor that lies costs time, and a client of protocol 1 shows its lag late.
        let has_quick_snapshots = plan.spared == Spared::Links
            && !plan.slow_chores
            && !plan.relay
            && plan.old_share == 0.0;
        if has_quick_snapshots && plan.lag_policy == LagPolicy::CatchUp {
            // A diagnosis needs the diverged world itself, however long that takes to reach the tick.
            let players = (0..game.clients())
                .map(|it| game.client(it))
                .filter(|it| it.seat().is_some() && !(plan.diagnose && it.world().is_tainted()));
            let last =
                players.filter(|it| it.status() == ClientStatus::Playing).map(|it| it.tick()).min();
            let behind = room.tick() - last.unwrap_or(0);
            ensure!(behind <= ticks(FURTHEST_BEHIND), "a slow player is {behind} ticks behind");
        }
        Ok(())
    }
}
