//! Lets clients in, and takes their connections and seats away.

use alloc::boxed::Box;

use super::link::{Fitness, Link, Role};
use super::links::LinkId;
use super::{DesyncPolicy, Event, Phase, Room, SeatState};
use crate::format::control::{Held, Hello, Standing, ToClient, Welcome};
use crate::ids::{Seat, Tick, Ticket};
use crate::parts::Resync;
use crate::reason::Reason;
use crate::simulation::Simulation;

impl<S: Simulation> Room<S> {
    pub(super) fn on_hello(&mut self, id: LinkId, hello: Hello) {
        let role = if hello.build_id != self.config.build_id {
            Err(Reason::BuildMismatch {
                room: self.config.build_id.clone(),
                client: hello.build_id,
            })
        } else if hello.spectator {
            self.place_spectator(id, hello.ticket)
        } else {
            self.place_player(id, hello.ticket)
        };
        match role {
            Ok(role) => self.welcome(id, role, hello.world),
            Err(reason) => self.close(id, reason),
        }
    }

    fn place_player(&mut self, id: LinkId, ticket: Ticket) -> Result<Role, Reason> {
        if let Some(old) = self.seats.find(ticket).and_then(|seat| self.seats[seat].link) {
            self.take_over(id, old)?;
        }
        // Found afresh: closing a connection that is under diagnosis can cost the seat.
        if let Some(seat) = self.seats.find(ticket) {
            return Ok(Role::Player(seat));
        }
        self.check_newcomer(ticket, self.config.open_to_play)?;
        let started = self.phase != Phase::Lobby;
        if started && !self.config.late_join {
            return Err(Reason::AlreadyStarted);
        }
        let seat = self.seats.free(started).ok_or(Reason::Full)?;
        self.seats.reserve(seat, ticket, false);
        Ok(Role::Player(seat))
    }

    fn place_spectator(&mut self, id: LinkId, ticket: Ticket) -> Result<Role, Reason> {
        let role = Role::Spectator(ticket);
        let invited = self.config.spectator_tickets.contains(&ticket);
        self.check_newcomer(ticket, self.config.open_to_watch || invited)?;
        let same = |&other: &LinkId| self.links.get(other).is_some_and(|link| link.role == role);
        if let Some(old) = self.links.ids().find(same) {
            self.take_over(id, old)?;
        }
        match self.links.spectators() < self.config.spectators {
            true => Ok(role),
            false => Err(Reason::Full),
        }
    }

    /// Of two connections with one ticket the newer wins, even if the older one's hello is later.
    fn take_over(&mut self, id: LinkId, holder: LinkId) -> Result<(), Reason> {
        let serial = |id| self.links.get(id).map(|link| link.serial);
        if serial(id) < serial(holder) {
            return Err(Reason::Superseded);
        }
        self.close(holder, Reason::Superseded);
        Ok(())
    }

    fn check_newcomer(&self, ticket: Ticket, allowed: bool) -> Result<(), Reason> {
        match self.seats.why_barred(ticket) {
            Some(reason) => Err(reason.clone()),
            None if !allowed => Err(Reason::UnknownTicket),
            None if self.phase > Phase::Running => Err(Reason::Ended),
            None => Ok(()),
        }
    }

    fn welcome(&mut self, id: LinkId, role: Role, world: Held) {
        let standing = self.standing(role);
        let resume = self.resume_point(role, world, standing.tick);
        self.links.admit(id, role);
        let Some(link) = self.links.get_mut(id) else {
            return;
        };
        let (conn, seat) = (link.conn, link.seat());
        let welcome = Welcome {
            timeline: self.lineage.timeline,
            seat,
            setup: self.config.setup.clone().into(),
            limits: self.config.limits,
            pace: self.schedule.pace(),
            standing,
            snapshot: resume.is_none(),
        };
        link.ask(&mut self.outbox, standing.tick, &ToClient::Welcome(welcome));
        if self.phase == Phase::Closing {
            link.tell(&mut self.outbox, &ToClient::End { tick: standing.tick });
        }
        link.behind_until = standing.tick;
        match resume {
            Some(tick) => {
                link.feed.start_after(tick, &self.history);
                link.next_checked = tick;
            }
            None => link.fitness = Fitness::Wanting(Box::default()),
        }
        match seat {
            Some(seat) => {
                self.take_seat(id, seat, resume.map_or(Resync::Snapshot, |_| Resync::Frames))
            }
            None => self.outbox.event(Event::SpectatorJoined { conn }),
        }
        self.feed(id);
    }

    /// The tick from which frames bring this world up to `goal`; `None` if it needs a snapshot.
    fn resume_point(&self, role: Role, world: Held, goal: Tick) -> Option<Tick> {
        // With nobody to give a snapshot, any number of frames is better than no way back.
        let last_resort = self.lacks_donors();
        let executed = match (world, role) {
            (_, Role::Player(seat)) if self.seats[seat].tenure.diverged => None,
            (Held::Fresh, _) => (goal == 0 || last_resort).then_some(0),
            _ => self.lineage.executed(world),
        };
        let max_behind = match last_resort {
            true => Tick::MAX,
            false => self.config.resync_frames.into(),
        };
        executed
            .filter(|_| Resync::decide(executed, goal, max_behind, &self.history) == Resync::Frames)
    }

    fn take_seat(&mut self, id: LinkId, seat: Seat, by: Resync) {
        let Some(link) = self.links.get_mut(id) else {
            return;
        };
        let conn = link.conn;
        let player = &mut self.seats[seat];
        player.link = Some(id);
        link.returning = player.state().is_taken();
        match by {
            Resync::Frames => self.hashes.expect(seat),
            Resync::Snapshot => player.judged_from = self.inputs.sealed() + 1,
        }
        if link.returning {
            self.holds.release(seat);
            self.seats.set_state(seat, SeatState::Reconnecting);
            self.totals.frame_resyncs += u64::from(by == Resync::Frames);
            self.outbox.event(Event::Reconnecting { seat, conn, by });
        } else {
            self.seats.set_state(seat, SeatState::Connected);
            self.outbox.event(Event::Joined { seat, conn });
        }
    }

    pub(super) fn standing(&self, role: Role) -> Standing {
        let tick = self.horizon(role);
        match role {
            Role::Player(seat) => Standing {
                tick,
                delay: self.delays.current(seat),
                next_command: self.seats[seat].tenure.next_command,
                waiting: self.inputs.waiting_count(seat.into()) as u64,
            },
            _ => Standing { tick, ..Standing::default() },
        }
    }

    pub(super) fn on_leave(&mut self, id: LinkId) {
        if let Some(link) = self.links.get_mut(id)
            && let Some(seat) = link.seat()
            && self.phase != Phase::Lobby
        {
            let next_command = self.seats[seat].tenure.next_command;
            link.tell(&mut self.outbox, &ToClient::Farewell { next_command });
        }
        self.dismiss(id, Reason::Left);
    }

    /// Closes a connection and tells the peer why. A player's seat is held.
    pub(super) fn close(&mut self, id: LinkId, reason: Reason) {
        self.hang_up(id, &reason);
        self.forget(id, reason);
    }

    /// Closes a connection, and takes its player's seat for good.
    pub(super) fn dismiss(&mut self, id: LinkId, reason: Reason) {
        match self.links.get(id).and_then(Link::seat) {
            Some(seat) => self.remove_player(seat, reason),
            None => self.close(id, reason),
        }
    }

    /// Accounts for a connection that is closed.
    pub(super) fn forget(&mut self, id: LinkId, reason: Reason) {
        let Some(link) = self.detach(id) else {
            return;
        };
        let conn = link.conn;
        match link.role {
            Role::Stranger if reason == Reason::ConnectionLost => {}
            Role::Stranger => self.outbox.event(Event::Refused { conn, reason }),
            Role::Spectator(_) => self.outbox.event(Event::SpectatorLeft { conn, reason }),
            Role::Player(seat) => {
                self.seats.set_state(seat, SeatState::Disconnected);
                self.holds.hold(seat);
                self.outbox.event(Event::Disconnected { seat, conn, reason });
                if let Fitness::Examined(case) = link.fitness {
                    self.outbox.event(Event::DiagnosisFailed { seat });
                    if case.then == DesyncPolicy::Remove {
                        self.remove_player(seat, Reason::Desynced);
                    }
                }
            }
        }
    }

    pub(super) fn remove_player(&mut self, seat: Seat, reason: Reason) {
        if let Some(id) = self.seats[seat].link {
            self.hang_up(id, &reason);
            self.detach(id);
        }
        let started = self.phase != Phase::Lobby;
        // Someone who is thrown out gives no more orders. Anyone else's accepted ones still run.
        if !started || matches!(reason, Reason::Kicked(_)) {
            self.inputs.discard(seat.into());
        }
        self.holds.release(seat);
        self.seats.vacate(seat, reason.clone(), started);
        self.agenda.pressing = true;
        self.outbox.event(Event::Left { seat, reason: reason.clone() });
        self.end_if_deserted(reason);
    }

    pub(super) fn hang_up(&mut self, id: LinkId, reason: &Reason) {
        if let Some(link) = self.links.get_mut(id) {
            link.tell(&mut self.outbox, &ToClient::Close(reason.clone().into()));
            self.outbox.close(link.conn);
        }
    }

    /// Takes a link out of everything that counts on it.
    pub(super) fn detach(&mut self, id: LinkId) -> Option<Link> {
        let link = self.links.remove(id)?;
        if let Some(seat) = link.seat() {
            self.seats[seat].link = None;
            link.add_to(&mut self.seats[seat].totals);
            self.hashes.excuse(seat);
            self.delays.forget(seat);
        }
        self.agenda.pressing |= link.role != Role::Stranger;
        Some(link)
    }
}
