//! What the host can order.

use alloc::string::String;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::config::MAX_SPECTATORS;
use super::link::Role;
use super::{Phase, Room, RoomError, SeatState};
use crate::format::control::Pace;
use crate::ids::{ConnId, Issuer, Seat, Ticket};
use crate::reason::{CommandError, Reason};
use crate::simulation::Simulation;

const MAX_KICK_WORDS: usize = 1024;

impl<S: Simulation> Room<S> {
    /// Starts the match without those who are missing. A reserved seat can still be taken by its
    /// ticket. It does nothing once the match has started.
    pub fn start(&mut self) {
        if self.phase == Phase::Lobby {
            self.begin();
        }
    }

    /// Ends the match. The commands that were accepted still run, which takes a few more ticks,
    /// even in a pause. Then the last checksums are checked, and the room finishes.
    pub fn end(&mut self) {
        self.wind_down(Reason::Ended);
    }

    /// Puts a command of the host's own into the next frame, as [`Issuer::Host`]. It has a
    /// player's limits.
    ///
    /// # Errors
    /// When the command is past a limit, or the match is ending.
    pub fn submit(&mut self, command: &S::Command) -> Result<(), CommandError> {
        self.queue_host_command(command)
    }

    pub(super) fn queue_host_command<C>(&mut self, command: &C) -> Result<(), CommandError>
    where
        C: Serialize + DeserializeOwned,
    {
        if self.phase > Phase::Running {
            return Err(CommandError::Ended);
        }
        self.config.limits.encode_command(command, &mut self.scratch)?;
        self.inputs.push(Issuer::Host, self.tick() + 1, &self.scratch)?;
        Ok(())
    }

    /// Takes a seat from its player for good, with its waiting commands, and tells the player
    /// why. An empty seat is given up, so that the start no longer waits for it. It does nothing
    /// if the player has left already.
    ///
    /// # Errors
    /// When there is no such seat, `why` is over 1,024 bytes, or the room has finished.
    pub fn kick(&mut self, seat: Seat, why: impl Into<String>) -> Result<(), RoomError> {
        let reason = self.kick_reason(why.into())?;
        self.check_backlog()?;
        if self.seats.get(seat).ok_or(RoomError::NoSuchSeat(seat))?.state() != SeatState::Left {
            self.remove_player(seat, reason);
        }
        Ok(())
    }

    /// Closes a spectator's connection, and bars its ticket. It does nothing if that connection is
    /// no spectator's.
    ///
    /// # Errors
    /// When `why` is over 1,024 bytes, or the room has finished.
    pub fn kick_spectator(
        &mut self,
        conn: ConnId,
        why: impl Into<String>,
    ) -> Result<(), RoomError> {
        let reason = self.kick_reason(why.into())?;
        if let Some(id) = self.links.find(conn)
            && let Some(Role::Spectator(ticket)) = self.links.get(id).map(|link| link.role)
        {
            self.seats.bar(ticket, reason.clone());
            self.close(id, reason);
        }
        Ok(())
    }

    fn kick_reason(&self, why: String) -> Result<Reason, RoomError> {
        match self.phase {
            Phase::Finished => Err(RoomError::Ended),
            _ if why.len() > MAX_KICK_WORDS => Err(RoomError::ReasonTooLong),
            _ => Ok(Reason::Kicked(why)),
        }
    }

    /// Reserves a free seat for a ticket, even one that was barred, and returns the seat. A ticket
    /// that has one keeps it.
    ///
    /// # Errors
    /// [`RoomError::Full`] if no seat is free, or the match has started and allows no late
    /// join; [`RoomError::Ended`] if it is ending.
    pub fn invite(&mut self, ticket: Ticket) -> Result<Seat, RoomError> {
        if let Some(seat) = self.seats.find(ticket) {
            return Ok(seat);
        }
        let seat = match self.phase {
            Phase::Lobby => self.seats.free(true),
            Phase::Running => self.seats.free(true).filter(|_| self.config.late_join),
            _ => return Err(RoomError::Ended),
        };
        let seat = seat.ok_or(RoomError::Full)?;
        self.seats.unbar(ticket);
        self.seats.reserve(seat, ticket, true);
        Ok(seat)
    }

    /// Lets a ticket watch a closed room, even one that was barred, while there is a place.
    ///
    /// # Errors
    /// [`RoomError::Full`] if the config allows no spectators, or 100,000 are invited.
    pub fn invite_spectator(&mut self, ticket: Ticket) -> Result<(), RoomError> {
        let tickets = &mut self.config.spectator_tickets;
        if !tickets.contains(&ticket) {
            if self.config.spectators == 0 || tickets.len() >= MAX_SPECTATORS {
                return Err(RoomError::Full);
            }
            tickets.push(ticket);
        }
        self.seats.unbar(ticket);
        Ok(())
    }

    /// Sends a player a snapshot, whatever the desync policy. It does nothing if the seat has no
    /// connection.
    ///
    /// # Errors
    /// When there is no such seat, or this is a relay room with no other healthy player.
    pub fn repair(&mut self, seat: Seat) -> Result<(), RoomError> {
        if let Some(id) = self.seats.get(seat).ok_or(RoomError::NoSuchSeat(seat))?.link {
            if self.world.is_none() && self.able_donors().all(|donor| donor == seat) {
                return Err(RoomError::NoDonor);
            }
            self.want_snapshot(id);
        }
        Ok(())
    }

    /// Stops the ticks. Connections stay up, commands wait, and players can still return. No
    /// held seat expires, so a host can pause to wait for a player.
    pub fn pause(&mut self) {
        if self.phase <= Phase::Running {
            self.set_pace(Pace { paused: true, ..self.schedule.pace() });
        }
    }

    /// Carries on after [`Self::pause`], with no burst of ticks.
    pub fn resume(&mut self) {
        self.set_pace(Pace { paused: false, ..self.schedule.pace() });
    }

    /// Whether the match is paused.
    #[must_use]
    pub fn is_paused(&self) -> bool {
        self.schedule.pace().paused
    }

    /// Seals ticks at this percentage of the tick rate from now on.
    ///
    /// # Errors
    /// When that is outside 10 to 1,600.
    pub fn set_speed(&mut self, percent: u32) -> Result<(), RoomError> {
        let pace = Pace { speed: percent, ..self.schedule.pace() };
        if !pace.is_valid() {
            return Err(RoomError::Speed(percent));
        }
        self.set_pace(pace);
        Ok(())
    }

    /// The game speed, in percent of the tick rate.
    #[must_use]
    pub fn speed(&self) -> u32 {
        self.schedule.pace().speed
    }

    pub(super) fn set_pace(&mut self, pace: Pace) {
        let old = self.schedule.pace();
        if pace.speed != old.speed {
            self.delays.set_speed(pace.speed);
        }
        if pace != old {
            self.schedule.set_pace(pace);
            self.agenda.pace_changed = true;
            self.agenda.pressing = true;
        }
    }
}
