//! The host's calls.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::authority::Authority;
use super::catchup::{Catchup, Fallback};
use super::checkpoint::{self, Parts};
use super::config::MAX_SETUP;
use super::lifecycle::Epochs;
use super::pacer::Pacer;
use super::services::{Facts, Services};
use crate::format::v1::MAX_PROFILE;
use crate::lobby::Lobby;
use crate::message::{GameMessage, Recipients, Sender};
use crate::request::RequestError;

use super::peers::Departure;
use super::referee::Referee;
use super::roster::Roster;
use super::sequencer::Sequencer;
use super::timers::Timer;
use super::{
    DesyncPolicy, NoWorld, Phase, PlayerStats, RestoreError, Room, RoomConfig, RoomError, RoomStats,
};
use crate::format::checkpoint::SeatNote;
use crate::format::control::{MAX_SPEED, MIN_SPEED};
use crate::ids::{ConnId, Seat, SeatState, Tick, Ticket};
use crate::reason::{CommandError, Reason};
use crate::runner::Runner;
use crate::simulation::{Simulation, StateError};

const MAX_KICK_WORDS: usize = 1024;

/// Making a room, and moving a match to another.
impl<S: Simulation> Room<S> {
    /// A room that steps `world` itself, and judges every player's checksums against it.
    ///
    /// # Errors
    /// When the world's [`start`](Simulation::start) fails, or it won't load the config's saved game. With a
    /// [`lobby`](crate::RoomConfigBuilder::lobby) a new game's world starts later, and a failure then ends
    /// the match.
    pub fn new(config: RoomConfig, world: S) -> Result<Self, StateError> {
        Self::with(config, Some(world))
    }

    /// A relay room that knows the game's command type.
    pub(crate) fn without_world(config: RoomConfig) -> Self {
        Self::assemble(config, None)
    }

    pub(crate) fn with(mut config: RoomConfig, world: Option<S>) -> Result<Self, StateError> {
        let mut world = world.map(Runner::new);
        if let Some(world) = world.as_mut().filter(|_| !config.defers_worlds()) {
            world.start(&config.setup, config.limits.command_depth)?;
            if let Some(saved) = &config.saved_game {
                let is_foreign = core::mem::take(&mut config.is_foreign);
                world.load_as(
                    saved.tick(),
                    saved.state(),
                    (!is_foreign).then_some(saved.0.checksum),
                )?;
            }
        }
        Ok(Self::assemble(config, world))
    }

    /// Writes all that another room needs to carry on from this tick, in case this one crashes.
    /// The match goes on.
    ///
    /// **The bytes hold every ticket.** Keep them as secret as those.
    ///
    /// # Errors
    /// When the match is ending, or the world can't be saved.
    pub fn checkpoint(&mut self) -> Result<Vec<u8>, RoomError> {
        // Checksums that were handled since the last poll may have something to say.
        self.act_on_verdicts();
        if self.lifecycle.is_ending() {
            return Err(RoomError::Ended);
        }
        let has_worlds = self.has_worlds();
        let world = match &mut self.authority {
            Authority::World(world) if has_worlds => Some(world.save().map_err(RoomError::World)?),
            _ => None,
        };
        let services = self.services.as_ref().map(|services| services.save(self.clock.awake()));
        let Self { config, epochs, lifecycle, roster, sequencer, referee, catchup, pacer, .. } =
            &*self;
        Ok(Parts { config, epochs, lifecycle, roster, sequencer, referee, catchup, pacer }
            .write(world, services))
    }

    /// What the room has recorded and not yet given out, to append to the replay. The replay then ends at this
    /// tick. So if it is stored with a [`checkpoint`](Self::checkpoint), a room that is restored from that
    /// after a crash continues the same file.
    #[must_use = "these bytes are given out only once"]
    pub fn flush_replay(&mut self) -> &[u8] {
        self.sequencer.recorder().map_or(&[], |recorder| recorder.flush())
    }

    /// False while a lobby may yet change the setup.
    fn has_worlds(&self) -> bool {
        self.lifecycle.has_started() || !self.config.defers_worlds()
    }

    /// Saves the game, to be continued in a new match. [`Event::GameSaved`](crate::Event::GameSaved) or
    /// [`Event::SaveFailed`](crate::Event::SaveFailed) follows, and the match goes on.
    ///
    /// A room with a world saves this tick. A relay room asks a player for its world, and so saves this
    /// tick or a later one; further calls meanwhile share one answer. It is safe to [`end`](Self::end)
    /// the match straight after. Commands that have not run are not saved.
    ///
    /// # Errors
    /// When the match has not started, or the players have been let go.
    pub fn save_game(&mut self) -> Result<(), RoomError> {
        if self.lifecycle.players_released() {
            return Err(RoomError::Ended);
        } else if !self.lifecycle.has_started() {
            return Err(RoomError::NotStarted);
        }
        self.check_backlog()?;
        self.with_catchup(Catchup::save_game);
        Ok(())
    }

    /// Whether a [`checkpoint`](Self::checkpoint) written now would let the match go on after a crash.
    ///
    /// It is false while the room's world is too large for a snapshot, and in a relay room that has no
    /// player's world on hand: see
    /// [`relay_keyframes`](crate::RoomConfigBuilder::relay_keyframes). A planned
    /// [`hand_over`](Self::hand_over) needs none.
    #[must_use]
    pub fn is_recoverable(&self) -> bool {
        let history = self.sequencer.history();
        self.authority.has_world_to_give()
            || self.catchup.snapshots().any(|it| history.continues(it.tick))
    }

    /// Writes a [`checkpoint`](Self::checkpoint) and stops, so that no command is lost or doubled.
    /// Clients are told to connect again. Poll until [`Output::Finished`](crate::Output::Finished).
    ///
    /// # Errors
    /// As [`Self::checkpoint`]; the match then goes on here.
    pub fn hand_over(&mut self) -> Result<Vec<u8>, RoomError> {
        let checkpoint = self.checkpoint()?;
        self.stop(Reason::HandedOver, Reason::HandedOver);
        Ok(checkpoint)
    }

    /// Carries on from a checkpoint, with a fresh `world` and any clock. Every player's seat starts
    /// out held.
    ///
    /// `config` must have the match's id, build id, seats, tick rate and command depth. The seed,
    /// the setup data, the tickets and whether the room is open come from the checkpoint.
    /// `epoch` must be a number that no
    /// room of this match has had, even one restored from the same checkpoint; the first has 0.
    ///
    /// # Errors
    /// When the bytes are not a whole checkpoint of this match, the epoch is known not to be
    /// fresh, or the world won't load.
    pub fn restore(
        config: RoomConfig,
        world: S,
        checkpoint: &[u8],
        epoch: u64,
    ) -> Result<Self, RestoreError> {
        Self::restore_with(config, Some(world), checkpoint, epoch)
    }

    pub(crate) fn restore_with(
        mut config: RoomConfig,
        world: Option<S>,
        checkpoint: &[u8],
        epoch: u64,
    ) -> Result<Self, RestoreError> {
        let mut unpacked = Vec::new();
        let saved = checkpoint::open(checkpoint, &mut unpacked, &mut config)?;
        let world = world.map(|world| checkpoint::world(world, &saved, &config)).transpose()?;
        let roster = Roster::restore(&config, &saved);
        let seats_at = |tick| checkpoint::seats_at(tick, &saved, roster.sealed());
        let mut room = Self {
            services: Services::new(&config, saved.services.as_ref()),
            sequencer: Sequencer::restore(&config, &saved)?,
            epochs: Epochs::restore(&saved, epoch).ok_or(RestoreError::EpochReused(epoch))?,
            referee: Referee::restore(&config, saved.seats.iter().map(|seat| seat.diverged)),
            catchup: Box::new(Catchup::restore(&config, &saved.snapshots, seats_at)),
            roster,
            pacer: Box::new(Pacer::new(&config, saved.pace.speed)),
            ..Self::assemble(config, world)
        };
        room.timers.fire(Timer::Hold);
        if saved.started {
            room.run(saved.extras.is_loading);
            if room.config.spectators > 0 {
                room.lifecycle.expect_spectators_until(room.clock.awake() + room.config.limbo);
            }
        }
        // The last room may have put off a removal for a diagnosis.
        let removes = room.config.desync_policy == DesyncPolicy::Remove;
        let diverged =
            room.roster.seats().filter(|seat| removes && saved.seats[seat.index()].diverged);
        let condemned = saved.notes.iter().filter(|note| note.1 == SeatNote::Condemned);
        for seat in diverged.chain(condemned.map(|note| note.0)) {
            room.depart(Departure::Unseat(seat, Reason::Desynced));
        }
        Ok(room)
    }
}

/// Running the match.
impl<S: Simulation> Room<S> {
    /// Starts the match without those who are missing, ready or not. A reserved seat can still be taken by
    /// its ticket. It does nothing once the match has started.
    pub fn start(&mut self) {
        if self.phase() == Phase::Lobby {
            self.begin();
        }
    }

    /// Ends the match. The commands that were accepted still run, which takes a few more ticks,
    /// even in a pause. Then the last checksums are checked, and the room finishes. Before the first
    /// tick it finishes at once.
    pub fn end(&mut self) {
        self.wind_down(Reason::Ended);
    }

    /// Stops at once, without calling the world, and tells every client `reason`. Poll until
    /// [`Output::Finished`](crate::Output::Finished).
    ///
    /// It is for a host that has caught a panic of the world. The replay ends with the last frame that was
    /// sealed, so playing it repeats the panic. What has not been given out to send is dropped, so that
    /// frame reaches no client.
    pub fn abort(&mut self, reason: Reason) {
        if self.phase() == Phase::Finished {
            return;
        }
        self.peers.iter().for_each(|peer| self.outbox.discard(peer.conn()));
        match self.phase() {
            Phase::Closing => self.finish(reason),
            _ => self.stop(reason.clone(), reason),
        }
    }

    /// Puts a command of the host's own into the next frame, as [`Issuer::Host`](crate::Issuer::Host). It has a
    /// player's limits.
    ///
    /// # Errors
    /// When the command is past a limit, or the match is ending.
    pub fn submit(&mut self, command: &S::Command) -> Result<(), CommandError> {
        self.submit_encoded(command)
    }

    fn submit_encoded<C: Serialize + DeserializeOwned>(
        &mut self,
        command: &C,
    ) -> Result<(), CommandError> {
        if self.lifecycle.is_ending() {
            return Err(CommandError::Ended);
        }
        self.sequencer.push_for_host(command, &self.config.limits)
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
        if self.roster.state(self.known(seat)?) != SeatState::Left {
            self.depart(Departure::Unseat(seat, reason));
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
        if let Some((id, ticket)) = self.peers.find(conn).zip(self.spectator(conn)) {
            self.roster.bar(ticket, reason.clone());
            self.depart(Departure::Drop(id, reason));
        }
        Ok(())
    }

    /// Keeps a ticket out, whether or not it is connected. A player that holds it is
    /// [kicked](Self::kick). The room remembers the latest 4,096.
    ///
    /// # Errors
    /// As [`Self::kick`].
    pub fn bar(&mut self, ticket: Ticket, why: impl Into<String>) -> Result<(), RoomError> {
        let reason = self.kick_reason(why.into())?;
        self.check_backlog()?;
        if let Some(id) = self.peers.watching(ticket) {
            self.depart(Departure::Drop(id, reason.clone()));
        }
        self.roster.unbar(ticket);
        match self.roster.find(ticket) {
            Some(seat) => self.depart(Departure::Unseat(seat, reason)),
            None => self.roster.bar(ticket, reason),
        }
        Ok(())
    }

    /// Opens or closes [late join](crate::RoomConfigBuilder::late_join) from now on, in the rooms that
    /// follow a handover too. Seats that are reserved or held stay so.
    pub fn set_late_join(&mut self, late_join: bool) {
        Arc::make_mut(&mut self.config).late_join_now = Some(late_join);
    }

    fn kick_reason(&self, why: String) -> Result<Reason, RoomError> {
        match self.phase() {
            Phase::Finished => Err(RoomError::Ended),
            _ if why.len() > MAX_KICK_WORDS => Err(RoomError::ReasonTooLong),
            _ => Ok(Reason::Kicked(why)),
        }
    }

    fn known(&self, seat: Seat) -> Result<Seat, RoomError> {
        self.roster.has(seat).then_some(seat).ok_or(RoomError::NoSuchSeat(seat))
    }

    /// Reserves a free seat for a ticket, even one that was barred, and returns the seat. A ticket
    /// that has one keeps it.
    ///
    /// # Errors
    /// [`RoomError::Full`] if no seat is free, or the match has started and allows no late
    /// join; [`RoomError::Ended`] if it is ending.
    pub fn invite(&mut self, ticket: Ticket) -> Result<Seat, RoomError> {
        if let Some(seat) = self.roster.find(ticket) {
            return Ok(seat);
        }
        let seat = match self.phase() {
            Phase::Lobby => self.roster.free(true),
            Phase::Running => self.roster.free(true).filter(|_| self.config.allows_late_join()),
            _ => return Err(RoomError::Ended),
        };
        let seat = seat.ok_or(RoomError::Full)?;
        self.roster.unbar(ticket);
        self.reserve(seat, ticket, true);
        Ok(seat)
    }

    /// Lets a ticket watch a closed room, even one that was barred, while there is a place.
    ///
    /// # Errors
    /// [`RoomError::Full`] if the config allows no spectators, or 100,000 are invited.
    pub fn invite_spectator(&mut self, ticket: Ticket) -> Result<(), RoomError> {
        let is_invited = self.roster.may_watch(ticket)
            || (self.config.spectators > 0 && self.roster.invite_spectator(ticket));
        is_invited.then(|| self.roster.unbar(ticket)).ok_or(RoomError::Full)
    }

    /// Sends a player a snapshot, whatever the desync policy. It does nothing if the seat has no
    /// connection, or a snapshot is on its way there.
    ///
    /// # Errors
    /// When there is no such seat, or this is a relay room with no other healthy player.
    pub fn repair(&mut self, seat: Seat) -> Result<(), RoomError> {
        // The same snapshot might be offered again, and answers to the first offer be taken for the second.
        if let Some(id) = self.peers.in_seat(self.known(seat)?)
            && !self.peers[id].has_download()
        {
            return self.with_catchup(|catchup, cx| {
                if cx.authority.donors().is_some()
                    && cx.able_donors().all(|(donor, _)| donor == seat)
                {
                    return Err(RoomError::NoDonor);
                }
                catchup.request(id, Fallback::None, cx);
                Ok(())
            });
        }
        Ok(())
    }

    /// Settles the open tie of a relay room in favour of this seat. Those who reported another
    /// checksum have diverged, and the desync policy applies to them.
    ///
    /// # Errors
    /// [`RoomError::NoTie`] unless the seat is in the last [`Event::Undecided`](crate::Event::Undecided), still has that
    /// world, and no [`Event::Decided`](crate::Event::Decided) has come since. [`RoomError::Ended`] once the room has
    /// finished.
    pub fn pick(&mut self, winner: Seat) -> Result<(), RoomError> {
        if self.lifecycle.players_released() {
            return Err(RoomError::Ended);
        }
        let (tick, now) = (self.tick(), self.clock.awake());
        let losers = self.referee.pick(winner, tick, &self.roster, &self.config, now);
        for loser in losers.ok_or(RoomError::NoTie(winner))? {
            self.on_diverged(loser);
        }
        self.catchup.revisit(&mut self.timers);
        self.timers.fire(Timer::Phase);
        Ok(())
    }

    /// Stops the ticks. Connections stay up, commands wait, and players can still return. No
    /// held seat expires, so a host can pause to wait for a player. Only the host can resume, even if a
    /// player had paused already.
    pub fn pause(&mut self) {
        if !self.lifecycle.is_ending() {
            self.overrule_pause(true);
        }
    }

    /// Carries on after [`Self::pause`] or a player's pause, with no burst of ticks.
    pub fn resume(&mut self) {
        self.overrule_pause(false);
    }

    /// Seals ticks at this percentage of the tick rate from now on.
    ///
    /// # Errors
    /// When that is outside 10 to 1,600.
    pub fn set_speed(&mut self, percent: u32) -> Result<(), RoomError> {
        if !(MIN_SPEED..=MAX_SPEED).contains(&percent) {
            return Err(RoomError::Speed(percent));
        }
        self.pacer.set_host_speed(percent, &mut self.outbox);
        self.set_pace(self.is_paused());
        Ok(())
    }
}

/// The lobby and messages.
impl<S: Simulation> Room<S> {
    /// Who is there, as clients are told it. `None` unless the config has a
    /// [`lobby`](crate::RoomConfigBuilder::lobby), waits for worlds or lets players pause.
    #[must_use]
    pub fn lobby(&self) -> Option<Lobby> {
        let Self { config, lifecycle, roster, sequencer, peers, services, .. } = self;
        services
            .as_ref()
            .filter(|_| config.shows_lobby())?
            .lobby(peers, Facts { config, lifecycle, roster, sequencer })
    }

    /// Replaces a lobby's [`Setup::data`](crate::Setup::data), and clears every ready flag.
    ///
    /// # Errors
    /// When the config has no lobby, the lobby is over, it continues a saved game, or `data` is over
    /// 1 MiB.
    pub fn set_setup(&mut self, data: impl Into<Vec<u8>>) -> Result<(), RequestError> {
        let data = data.into();
        self.check_lobby(None)?;
        RequestError::check_size(data.len(), MAX_SETUP)?;
        if self.has_worlds() {
            return Err(RequestError::NotNow);
        }
        self.change_setup(data, None);
        Ok(())
    }

    /// Sets a seat's profile, as its player can: to give a team, or to fill an empty seat with a bot. It
    /// is cleared when the seat goes to a new ticket. After the lobby it reaches no world.
    ///
    /// # Errors
    /// When the config has no lobby, there is no such seat, or `profile` is over 1 KiB.
    pub fn set_profile(
        &mut self,
        seat: Seat,
        profile: impl Into<Vec<u8>>,
    ) -> Result<(), RequestError> {
        let profile = profile.into();
        self.check_lobby(Some(seat))?;
        RequestError::check_size(profile.len(), MAX_PROFILE)?;
        self.with_services(|services, cx| services.set_profile(seat, profile, cx.outbox));
        self.timers.fire(Timer::Phase);
        Ok(())
    }

    /// Makes this seat the lobby's leader, until its player leaves. With `None` there is no leader,
    /// unless the config [has one chosen](crate::RoomConfigBuilder::lobby_leader).
    ///
    /// # Errors
    /// When the config has no lobby, or there is no such seat.
    pub fn set_leader(&mut self, leader: Option<Seat>) -> Result<(), RequestError> {
        self.check_lobby(leader)?;
        self.with_services(|services, _| services.set_leader(leader));
        self.timers.fire(Timer::Phase);
        Ok(())
    }

    pub(super) fn change_setup(&mut self, data: Vec<u8>, by: Option<Seat>) {
        Arc::make_mut(&mut self.config).setup.data = data;
        self.with_services(|services, cx| services.announce_setup(by, cx));
        self.timers.fire(Timer::Phase);
    }

    fn check_lobby(&self, seat: Option<Seat>) -> Result<(), RequestError> {
        match seat {
            _ if !self.config.lobby => Err(RequestError::NotAllowed),
            _ if self.check_backlog().is_err() => Err(RequestError::QueueFull),
            Some(seat) if !self.roster.has(seat) => Err(RequestError::NoSuchSeat),
            _ => Ok(()),
        }
    }

    /// Sends a message of the host's own. It has no budget.
    ///
    /// # Errors
    /// When the config allows no [`messages`](crate::RoomConfigBuilder::messages), this one is too large
    /// or names no seat, thousands wait for a poll, or the room has finished.
    pub fn send_message(
        &mut self,
        to: impl Into<Recipients>,
        bytes: impl Into<Vec<u8>>,
    ) -> Result<(), RequestError> {
        self.pass_message(GameMessage { from: Sender::Host, to: to.into(), bytes: bytes.into() })
    }

    /// Lets a [screened](crate::RoomConfigBuilder::screen_messages) message through, in its sender's
    /// name. The host may have changed it. One that is never passed is dropped, and nobody is told.
    ///
    /// # Errors
    /// As [`Self::send_message`].
    pub fn pass_message(&mut self, message: GameMessage) -> Result<(), RequestError> {
        if self.phase() == Phase::Finished {
            return Err(RequestError::Ended);
        }
        let message = GameMessage { to: message.to.sorted(), ..message };
        self.with_services(|services, cx| services.pass(&message, cx))
            .ok_or(RequestError::NotAllowed)?
    }

    /// Refuses a ticket's messages, except those to the host alone, or lets them through again.
    pub fn mute(&mut self, ticket: Ticket, muted: bool) {
        self.with_services(|services, _| services.set_muted(ticket, muted));
    }

    /// The ticket of a seat's player or of a message's sender, to [`mute`](Self::mute) or
    /// [`bar`](Self::bar) it.
    #[must_use]
    pub fn ticket(&self, who: impl Into<Sender>) -> Option<Ticket> {
        match who.into() {
            Sender::Player(seat) => self.roster.ticket(seat),
            other => self.services.as_ref()?.ticket(other, &self.roster),
        }
    }

    /// The ticket that a spectator's connection presented.
    #[must_use]
    pub fn spectator(&self, conn: ConnId) -> Option<Ticket> {
        self.peers[self.peers.find(conn)?].role()?.spectator_ticket()
    }

    /// Every spectator's connection and ticket.
    pub fn spectators(&self) -> impl Iterator<Item = (ConnId, Ticket)> {
        self.peers.iter().filter_map(|peer| Some((peer.conn(), peer.role()?.spectator_ticket()?)))
    }
}

/// Looking at the match.
impl<S: Simulation> Room<S> {
    /// The room's own world, or `None` in a relay room.
    #[must_use]
    pub fn world(&self) -> Option<&S> {
        self.authority.runner().map(Runner::world)
    }

    /// Gives up the room for its world, or `None` in a relay room.
    #[must_use]
    pub fn into_world(self) -> Option<S> {
        self.authority.into_runner().map(Runner::into_world)
    }

    #[cfg(feature = "testkit")]
    pub(crate) fn runner_mut(&mut self) -> Option<&mut Runner<S>> {
        self.authority.runner_mut()
    }

    /// The last tick that was sealed.
    #[must_use]
    #[inline]
    pub fn tick(&self) -> Tick {
        self.sequencer.tick()
    }

    /// Whether no more than one player is connected.
    pub(crate) fn has_one_player(&self) -> bool {
        self.peers.players().nth(1).is_none()
    }

    /// How far the match has come.
    #[must_use]
    pub fn phase(&self) -> Phase {
        self.lifecycle.phase()
    }

    /// Whether the match is paused.
    #[must_use]
    pub fn is_paused(&self) -> bool {
        self.sequencer.pace().paused
    }

    /// The game speed that the host has set, in percent of the tick rate.
    #[must_use]
    pub fn speed(&self) -> u32 {
        self.pacer.host_speed()
    }

    /// The pace that the [`LagPolicy`](crate::LagPolicy) holds the match to, in percent of
    /// [`Self::speed`].
    #[must_use]
    pub fn throttle(&self) -> u32 {
        self.pacer.throttle()
    }

    /// The settings.
    #[must_use]
    pub fn config(&self) -> &RoomConfig {
        &self.config
    }

    /// The seats that have no connected player, and have not been given up.
    pub fn missing(&self) -> impl Iterator<Item = Seat> {
        self.roster.seats().filter(|&seat| {
            self.peers.in_seat(seat).is_none() && self.roster.state(seat) != SeatState::Left
        })
    }

    /// The room's totals.
    #[must_use]
    pub fn stats(&self) -> RoomStats {
        let mut stats = RoomStats { bytes_sent: self.outbox.bytes_sent(), ..RoomStats::default() };
        self.peers.fill_stats(&mut stats);
        self.sequencer.fill_stats(&mut stats);
        self.referee.fill_stats(&mut stats);
        self.catchup.fill_stats(&mut stats);
        stats
    }

    /// One seat's figures, or `None` if there is no such seat.
    #[must_use]
    pub fn player(&self, seat: Seat) -> Option<PlayerStats> {
        let state = self.roster.state(self.known(seat).ok()?);
        let mut stats =
            PlayerStats { state, lagging: self.pacer.is_lagging(seat), ..PlayerStats::default() };
        self.peers.fill_player_stats(seat, self.tick(), &mut stats);
        self.sequencer.fill_player_stats(seat, &mut stats);
        self.referee.fill_player_stats(seat, &mut stats);
        Some(stats)
    }

    /// Every seat's figures, in order.
    pub fn players(&self) -> impl Iterator<Item = (Seat, PlayerStats)> {
        self.roster.seats().filter_map(|seat| Some((seat, self.player(seat)?)))
    }
}

impl Room<NoWorld> {
    /// A room that only relays. It takes commands as opaque bytes, judges checksums by the
    /// majority of the players, and gets snapshots from one of them. Clients need not know.
    #[must_use]
    pub fn relay(config: RoomConfig) -> Self {
        Self::without_world(config)
    }

    /// [`Room::restore`] for a relay room.
    ///
    /// # Errors
    /// When the bytes are not a whole checkpoint of this match, or the epoch is not fresh.
    pub fn restore_relay(
        config: RoomConfig,
        checkpoint: &[u8],
        epoch: u64,
    ) -> Result<Self, RestoreError> {
        Self::restore_with(config, None, checkpoint, epoch)
    }

    /// [`Room::submit`] for a relay room, which does not know the game's command type. `C` must be
    /// that type: clients read the bytes as one.
    ///
    /// # Errors
    /// As [`Room::submit`].
    pub fn submit_any<C>(&mut self, command: &C) -> Result<(), CommandError>
    where
        C: Serialize + DeserializeOwned,
    {
        self.submit_encoded(command)
    }
}
