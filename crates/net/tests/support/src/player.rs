//! A game that numbers its commands, and notes what it is told.

use std::time::{Duration, Instant};

use lockstep_net::{Dialer, Route};
use lockstep_room::{Client, ClientConfig, ClientEvent, ClientStatus, Reason, Tick, Ticket};

use crate::{Ledger, PATIENCE};

const TICKS_PER_COMMAND: Tick = 3;
/// As a game that draws 120 frames a second.
const FRAME: Duration = Duration::from_millis(8);

#[derive(Debug)]
pub struct Player {
    pub dialer: Dialer<Ledger>,
    pub events: Vec<ClientEvent>,
    /// The longest time so far in which the world stood still, after its first step.
    pub longest_stop: Duration,
    submitted: u32,
    submitted_at: Tick,
    last_step: Option<(Tick, Instant)>,
}

impl Player {
    pub fn new(ticket: Ticket, route: Route) -> Self {
        Self::with(ClientConfig::builder(ticket).build().unwrap(), route)
    }

    pub fn with(config: ClientConfig, route: Route) -> Self {
        Self {
            dialer: Dialer::new(Client::new(config, Ledger::default()), route),
            events: Vec::new(),
            longest_stop: Duration::ZERO,
            submitted: 0,
            submitted_at: 0,
            last_step: None,
        }
    }

    pub fn tick(&self) -> Tick {
        self.dialer.client().tick()
    }

    pub fn status(&self) -> ClientStatus {
        self.dialer.client().status()
    }

    pub fn world(&self) -> Ledger {
        self.dialer.client().world().clone()
    }

    /// Why each of its connections closed, or did not open.
    pub fn drops(&self) -> Vec<Reason> {
        let reason = |event: &ClientEvent| match event {
            ClientEvent::Disconnected { reason } => Some(reason.clone()),
            _ => None,
        };
        self.events.iter().filter_map(reason).collect()
    }

    /// How many commands it was told are lost.
    pub fn lost(&self) -> u64 {
        let count = |event: &ClientEvent| match event {
            ClientEvent::CommandsLost { count } => *count,
            _ => 0,
        };
        self.events.iter().map(count).sum()
    }

    fn frame(&mut self, gives_commands: bool) {
        let tick = self.tick();
        if gives_commands && tick.abs_diff(self.submitted_at) >= TICKS_PER_COMMAND {
            self.submitted += u32::from(self.dialer.client_mut().submit(&self.submitted).is_ok());
            self.submitted_at = tick;
        }
        self.events.extend(std::iter::from_fn(|| self.dialer.poll()));
        let (tick, now) = (self.tick(), Instant::now());
        if tick > 0 && self.last_step.is_none_or(|last| last.0 != tick) {
            let since = self.last_step.replace((tick, now)).map_or(now, |last| last.1);
            self.longest_stop = self.longest_stop.max(now - since);
        }
    }
}

/// Has the players give commands until `done` holds.
pub async fn play(players: &mut [Player], done: impl FnMut(&[Player]) -> bool) {
    run(players, true, done).await;
}

/// Plays until each has stepped so many ticks beyond where the furthest is now.
pub async fn play_ticks(players: &mut [Player], ticks: Tick) {
    let goal = players.iter().map(Player::tick).max().unwrap_or(0) + ticks;
    play(players, |players| players.iter().all(|it| it.tick() >= goal)).await;
}

/// Lets the waiting commands run, has the match ended, and waits until all have finished.
pub async fn finish(players: &mut [Player], end: impl Future) {
    let is_settled = |it: &Player| it.dialer.client().stats().waiting_commands == 0;
    run(players, false, |players| players.iter().all(is_settled)).await;
    tokio::join!(
        end,
        run(players, false, |players| players.iter().all(|it| it.dialer.is_finished()))
    );
}

async fn run(
    players: &mut [Player],
    gives_commands: bool,
    mut done: impl FnMut(&[Player]) -> bool,
) {
    let start = Instant::now();
    while !done(players) {
        if start.elapsed() > PATIENCE {
            let latest =
                |it: &Player| it.events.iter().rev().take(12).map(ToString::to_string).collect();
            let state = |it: &Player| (it.status(), it.tick(), it.dialer.last_error(), latest(it));
            let states: Vec<(_, _, _, Vec<_>)> = players.iter().take(6).map(state).collect();
            panic!("played in vain: {states:#?}");
        }
        players.iter_mut().for_each(|player| player.frame(gives_commands));
        tokio::time::sleep(FRAME).await;
    }
}

/// Checks that one match's players saw its end with the same world, in which each command ran once and in
/// order, unless its player was told that it is lost.
#[track_caller]
pub fn assert_each_ran_once(players: &[Player]) {
    for player in players {
        assert_eq!(player.status(), ClientStatus::Closed(Reason::Ended), "{:?}", player.events);
        assert!(player.dialer.client().reached_end() && player.world() == players[0].world());
        let ran = player.world().commands_of(player.dialer.client().seat().unwrap());
        assert!(!ran.is_empty() && ran.is_sorted_by(|a, b| a < b), "{ran:?}");
        assert_eq!(
            ran.len() as u64 + player.lost(),
            u64::from(player.submitted),
            "{:?}",
            player.events
        );
    }
}
