//! The server's part in one match: it starts it, vouches for its world, logs it and closes it.

use std::io::{Write, stdout};
use std::time::Duration;

use lockstep_net::RoomHandle;
use lockstep_room::{Event, Phase, Recipients, Room, SeatState, Simulation, codec};
use skirmish_contest::{Contest, Notice};
use tokio::time::{Instant, MissedTickBehavior, interval};

/// How long a lobby that is ready waits for someone who is away, and may only be reloading.
const WAIT_FOR_ABSENT: Duration = Duration::from_secs(8);
/// How long people can chat and agree on a rematch.
const AFTERMATH: Duration = Duration::from_secs(300);

/// Returns when the room has finished.
pub async fn follow(room: &RoomHandle<Contest>) {
    let (mut umpire, mut seconds) = (Umpire::default(), interval(Duration::from_secs(1)));
    seconds.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            _ = seconds.tick() => {}
            event = room.next_event() => match event {
                None => return,
                Some(Event::ReadyChanged { .. }) => {}
                Some(Event::Message(_)) => continue,
                Some(event) => {
                    _ = writeln!(stdout(), "match {}: {event}", room.match_id());
                    continue;
                }
            },
        }
        umpire = room.call(move |room| umpire.look_at(room)).await.unwrap_or(umpire);
    }
}

/// Tells everyone in the room.
pub fn announce(room: &mut Room<Contest>, notice: Notice) {
    let mut bytes = Vec::new();
    if codec::encode(&notice, &mut bytes).is_ok() {
        // It fails only in a room that has finished.
        _ = room.send_message(Recipients::Everyone, bytes);
    }
}

#[derive(Clone, Copy, Default)]
struct Umpire {
    /// Since when all who are connected have been ready.
    ready_since: Option<Instant>,
    over_since: Option<Instant>,
}

impl Umpire {
    fn look_at(mut self, room: &mut Room<Contest>) -> Self {
        if room.phase() == Phase::Lobby {
            self.start_if_ready(room);
        } else if let Some(world) = room.world() {
            let (tick, is_over) = (world.tick(), world.is_over());
            if let Ok(checksum) = world.checksum(&mut Vec::new()) {
                announce(room, Notice::Checksum { tick, checksum });
            }
            if is_over && self.over_since.get_or_insert_with(Instant::now).elapsed() >= AFTERMATH {
                room.end();
            }
        }
        self
    }

    fn start_if_ready(&mut self, room: &mut Room<Contest>) {
        let lobby = room.lobby().unwrap_or_default();
        let (here, away): (Vec<_>, Vec<_>) =
            lobby.players().map(|it| it.1).partition(|it| it.state == SeatState::Connected);
        let is_ready = !here.is_empty() && here.iter().all(|member| member.ready);
        self.ready_since = is_ready.then(|| self.ready_since.unwrap_or_else(Instant::now));
        if self.ready_since.is_some_and(|at| away.is_empty() || at.elapsed() >= WAIT_FOR_ABSENT) {
            room.start();
        }
    }
}
