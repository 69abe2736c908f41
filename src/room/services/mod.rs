//! All that goes on beside the frames: messages, the lobby, players' pauses and results. A room whose
//! settings ask for none of it has none of this.
//!
//! Clients ask for all of it by one kind of message, a request. Each is taken once, in order, and
//! answered, however often the connection breaks.

mod accounts;
mod board;
mod context;
mod courier;
mod mail;
mod pauses;
mod pings;
mod results;

use alloc::boxed::Box;
use alloc::vec::Vec;

pub(super) use context::{Context, Facts};

use super::config::RoomConfig;
use super::event::{Event, Outbox};
use super::peer::Role;
use super::peers::{PeerId, Peers};
use super::roster::Roster;
use super::timers::Timer;
use crate::format::board::{Head, Row};
use crate::format::extensions::Down;
use crate::format::mail::Bookmark;
use crate::format::requests::{Request, Terms, write_answer};
use crate::format::services::SavedServices;
use crate::ids::{Seat, Ticket};
use crate::lobby::{Lobby, Stage};
use crate::message::{GameMessage, Recipients, Sender};
use crate::reason::{Fault, Reason};
use crate::request::RequestError;
use crate::time::Awake;
use accounts::Accounts;
use board::Board;
use courier::Courier;
use mail::Mail;
use pauses::Pauses;
use pings::Pings;
use results::Results;

/// One step sends messages until the outbox has about so many recipients.
const BATCH: usize = 4096;
/// So many messages may wait for a poll before the host's own are refused.
const MAX_DELIVERIES: usize = 4096;

/// What only the room can carry out.
#[derive(Debug)]
pub(super) enum Effect {
    ChangeSetup(Seat, Vec<u8>),
    Start,
    SetPaused(bool),
    End,
}

#[derive(Debug)]
pub(super) struct Services {
    accounts: Accounts,
    mail: Mail,
    board: Board,
    pings: Pings,
    pauses: Pauses,
    results: Results,
    courier: Courier,
}

/// Making and keeping them.
impl Services {
    /// `None` if the settings ask for none.
    pub(super) fn new(config: &RoomConfig, saved: Option<&SavedServices>) -> Option<Box<Self>> {
        let (seats, rules) = (config.setup.seats, config.pauses);
        (config.messages.is_some() || config.results || config.shows_lobby()).then(|| {
            Box::new(Self {
                accounts: saved
                    .map_or_else(|| Accounts::new(seats), |it| Accounts::restore(&it.accounts)),
                mail: saved.map_or_else(|| Mail::new(seats), |it| Mail::restore(&it.mail)),
                board: saved.map_or_else(|| Board::new(seats), |it| Board::restore(&it.board)),
                pings: Pings::new(seats),
                pauses: saved.map_or_else(
                    || Pauses::new(rules, seats),
                    |it| Pauses::restore(rules, &it.pauses),
                ),
                results: saved
                    .map_or_else(|| Results::new(seats), |it| Results::restore(&it.results)),
                courier: Courier::default(),
            })
        })
    }

    pub(super) fn save(&self, now: Awake) -> SavedServices {
        SavedServices {
            accounts: self.accounts.save(),
            mail: self.mail.save(),
            board: self.board.save(),
            pauses: self.pauses.save(now),
            results: self.results.save(),
        }
    }

    /// What a welcome tells this role.
    pub(super) fn terms(&self, role: Role, config: &RoomConfig) -> Terms {
        let (taken, answers) = self.accounts.answers(role);
        Terms { message_bytes: config.messages.map(|rules| rules.bytes), taken, answers }
    }

    pub(super) fn note_welcome(
        &mut self,
        id: PeerId,
        bookmark: Option<Bookmark>,
        cx: &mut Context<'_>,
    ) {
        self.courier.add_newcomer(id, bookmark);
        if let Some(seat) = cx.peers[id].seat() {
            self.results.note_player(seat);
            self.board.elect(Some(seat), cx.facts.config);
            self.board.note_stale();
        }
        cx.timers.fire(Timer::Services);
    }

    /// A connection is going.
    pub(super) fn forget(&mut self, id: PeerId, seat: Option<Seat>) {
        self.courier.forget(id);
        seat.into_iter().for_each(|seat| self.pings.forget(seat));
    }

    /// A seat's player is gone for good. Its name and its result stay, unless it never saw the match start.
    pub(super) fn note_left(&mut self, seat: Seat, has_started: bool) {
        self.board.note_left(seat);
        if !has_started {
            self.reset_seat(seat);
        }
    }

    /// A seat is given to a new player.
    pub(super) fn reset_seat(&mut self, seat: Seat) {
        self.accounts.reset_seat(seat);
        self.mail.reset_seat(seat);
        self.board.reset_seat(seat);
        self.results.reset_seat(seat);
    }
}

/// What clients ask for.
impl Services {
    pub(super) fn on_request(
        &mut self,
        (id, role): (PeerId, Role),
        request: Request,
        cx: &mut Context<'_>,
    ) -> Result<Option<Effect>, Fault> {
        self.courier.check_window(id)?;
        let sender = self.accounts.open(role);
        let result = self.grant(sender, request, cx);
        let answer = write_answer(result.as_ref().map(drop).map_err(|error| *error));
        self.accounts.note_answer(sender, answer);
        self.courier.queue_answer(id, answer);
        cx.timers.fire(Timer::Services);
        Ok(result.ok().flatten())
    }

    fn grant(
        &mut self,
        from: Sender,
        request: Request,
        cx: &mut Context<'_>,
    ) -> Result<Option<Effect>, RequestError> {
        let config = cx.facts.config;
        let is_player = matches!(from, Sender::Player(_));
        let is_allowed = match &request {
            Request::Message(to, _) => config
                .messages
                .is_some_and(|it| is_player || it.spectators_reach_players || !to.has_players()),
            Request::Profile(_)
            | Request::Ready(_)
            | Request::Unready
            | Request::Setup(_)
            | Request::Start => is_player && config.lobby,
            Request::Pause | Request::Resume => is_player && config.pauses.count > 0,
            Request::Result(_) => is_player && config.results,
            Request::Unknown => false,
        };
        require(is_allowed, RequestError::NotAllowed)?;
        let rules = config.messages.unwrap_or_default();
        RequestError::check_size(request.bytes().len(), request.limit(rules.bytes))?;
        self.accounts.charge(from, &request, cx.now, rules.bytes_per_second)?;
        match (from, request) {
            (_, Request::Message(to, bytes)) => {
                self.take_message(GameMessage { from, to, bytes }, cx).map(|()| None)
            }
            (Sender::Player(seat), request) => {
                // That looks at the pauses, the results and the lobby again.
                cx.timers.fire(Timer::Phase);
                self.grant_player(seat, request, cx)
            }
            _ => Err(RequestError::NotAllowed),
        }
    }

    fn take_message(
        &mut self,
        message: GameMessage,
        cx: &mut Context<'_>,
    ) -> Result<(), RequestError> {
        let is_muted =
            self.ticket(message.from, cx.facts.roster).is_some_and(|it| self.accounts.is_muted(it));
        require(!is_muted || message.to == Recipients::Host, RequestError::Muted)?;
        check_seats(&message, cx.facts)?;
        let is_screened = cx.facts.config.messages.is_some_and(|rules| rules.screened);
        if !is_screened {
            self.post(&message, cx.facts);
        }
        if is_screened || message.to.has_host() {
            cx.outbox.event(Event::Message(message));
        }
        Ok(())
    }

    fn grant_player(
        &mut self,
        seat: Seat,
        request: Request,
        cx: &mut Context<'_>,
    ) -> Result<Option<Effect>, RequestError> {
        let (facts, is_paused) = (cx.facts, cx.facts.sequencer.pace().paused);
        let is_timely = match &request {
            // Someone who joins late still needs a name, and a restarted client may give its own again.
            Request::Profile(new) => {
                let old = &self.board.profiles()[seat.index()];
                facts.is_open() || old.is_empty() || old == new
            }
            Request::Setup(_) => facts.is_open() && facts.config.first_tick == 0,
            Request::Pause => facts.is_in_play() && !is_paused,
            Request::Resume => is_paused,
            Request::Result(_) => facts.lifecycle.stage() == Stage::Playing,
            _ => facts.is_open(),
        };
        require(is_timely, RequestError::NotNow)?;
        let as_leader = require(self.board.leader() == Some(seat), RequestError::NotLeader);
        match request {
            Request::Profile(profile) => self.board.choose_profile(seat, profile, cx.outbox),
            Request::Ready(revision) => {
                require(self.board.is_known_to(seat, revision), RequestError::Outdated)?;
                self.board.set_ready(seat, true, cx.outbox);
            }
            Request::Unready => self.board.set_ready(seat, false, cx.outbox),
            Request::Setup(data) => {
                return as_leader.map(|()| Some(Effect::ChangeSetup(seat, data)));
            }
            Request::Start => {
                as_leader?;
                require(self.board.are_ready(Some(seat), facts.roster), RequestError::NotReady)?;
                return Ok(Some(Effect::Start));
            }
            Request::Pause => {
                self.pauses.pause(seat, cx.now)?;
                cx.outbox.event(Event::Paused { seat });
                return Ok(Some(Effect::SetPaused(true)));
            }
            Request::Resume => {
                self.pauses.resume(seat, cx.now)?;
                cx.outbox.event(Event::Resumed { seat: Some(seat) });
                return Ok(Some(Effect::SetPaused(false)));
            }
            Request::Result(result) => {
                if self.results.report(seat, result)? {
                    cx.outbox.event(Event::ResultReported { seat });
                }
            }
            Request::Message(..) | Request::Unknown => return Err(RequestError::NotAllowed),
        }
        Ok(None)
    }

    pub(super) fn on_pong(&mut self, seat: Seat, cx: &mut Context<'_>) {
        self.pings.note_answer(seat);
        cx.timers.fire(Timer::Services);
    }
}

/// What the host asks for.
impl Services {
    /// Sends a message on in its sender's name, with no budget and no muting.
    pub(super) fn pass(
        &mut self,
        message: &GameMessage,
        cx: &mut Context<'_>,
    ) -> Result<(), RequestError> {
        let rules = cx.facts.config.messages.ok_or(RequestError::NotAllowed)?;
        RequestError::check_size(message.bytes.len(), rules.bytes)?;
        check_seats(message, cx.facts)?;
        require(self.mail.deliveries() < MAX_DELIVERIES, RequestError::QueueFull)?;
        self.post(message, cx.facts);
        cx.timers.fire(Timer::Services);
        Ok(())
    }

    fn post(&mut self, message: &GameMessage, facts: Facts<'_>) {
        self.mail.post(message, facts.sequencer.tick(), facts.sequencer.horizon(None));
    }

    pub(super) fn ticket(&self, sender: Sender, roster: &Roster) -> Option<Ticket> {
        match sender {
            Sender::Host => None,
            Sender::Player(seat) => roster.ticket(seat),
            Sender::Spectator(number) => self.accounts.spectator_ticket(number),
        }
    }

    pub(super) fn set_muted(&mut self, ticket: Ticket, muted: bool) {
        self.accounts.set_muted(ticket, muted);
    }

    pub(super) fn set_profile(&mut self, seat: Seat, profile: Vec<u8>, outbox: &mut Outbox) {
        self.board.choose_profile(seat, profile, outbox);
    }

    pub(super) fn set_leader(&mut self, leader: Option<Seat>) {
        self.board.set_leader(leader);
    }

    /// The host has paused, resumed or ended the match.
    pub(super) fn overrule_pause(&mut self) {
        self.pauses.overrule();
    }

    /// Tells those in the lobby of the config's new setup, to which nobody has agreed yet.
    pub(super) fn announce_setup(&mut self, by: Option<Seat>, cx: &mut Context<'_>) {
        self.board.revise(by);
        let message = Down::Setup { revision: self.revision(), data: &cx.facts.config.setup.data };
        cx.peers.tell_all(cx.peers.in_lobby(), &message, cx.outbox);
    }

    pub(super) fn revision(&self) -> u64 {
        self.board.revision()
    }

    /// As a setup has them.
    pub(super) fn profiles(&self) -> Vec<Vec<u8>> {
        let profiles = self.board.profiles();
        if profiles.iter().all(Vec::is_empty) { Vec::new() } else { profiles.to_vec() }
    }

    pub(super) fn are_ready(&self, roster: &Roster) -> bool {
        self.board.are_ready(None, roster)
    }

    pub(super) fn lobby(&self, peers: &Peers, facts: Facts<'_>) -> Option<Lobby> {
        let (mut lobby, (head, rows)) = (Lobby::default(), self.picture(peers, facts));
        self.board
            .whole(head, rows)
            .apply(&mut lobby, facts.config.setup.seats)
            .ok()
            .map(|()| lobby)
    }

    fn picture(&self, peers: &Peers, facts: Facts<'_>) -> (Head, Vec<Row>) {
        let row = |seat| {
            let by_frames = peers.in_seat(seat).and_then(|id| peers[id].connection().rtt_ms());
            let by_ping = self.pings.millis(seat);
            Row {
                state: facts.roster.state(seat),
                ready: self.board.is_ready(seat),
                loading: facts.lifecycle.awaits_world(seat),
                ping_ms: if facts.is_ticking() {
                    by_frames.or(by_ping)
                } else {
                    by_ping.or(by_frames)
                },
                pauses_left: self.pauses.left(seat),
            }
        };
        let head = Head {
            stage: facts.lifecycle.stage(),
            leader: self.board.leader(),
            paused_by: self.pauses.paused_by(),
        };
        (head, facts.roster.seats().map(row).collect())
    }
}

/// What time brings.
impl Services {
    /// Follows the rest of the room. It runs at every round, and when someone has come or gone.
    pub(super) fn review(&mut self, cx: &mut Context<'_>) -> Option<Effect> {
        let Facts { config, roster, sequencer, .. } = cx.facts;
        self.mail.release(sequencer.horizon(None));
        self.board.elect(cx.peers.players().next().map(|player| player.0), config);
        self.board.note_stale();
        if config.shows_lobby() && !cx.facts.is_ticking() {
            let seated = roster.seats().filter_map(|seat| Some((seat, cx.peers.in_seat(seat)?)));
            let due = Vec::from_iter(
                seated.filter(|it| self.pings.take_due(it.0, cx.now)).map(|it| it.1),
            );
            cx.peers.tell_all(due, &Down::Ping, cx.outbox);
        }
        cx.timers.fire(Timer::Services);
        if let Some(outcome) = self.results.poll(cx.now, |seat| roster.state(seat).is_taken()) {
            cx.outbox.event(Event::Outcome(Box::new(outcome)));
            return config.end_on_result.then_some(Effect::End);
        }
        self.pauses.expire(cx.now).then(|| {
            cx.outbox.event(Event::Resumed { seat: None });
            Effect::SetPaused(false)
        })
    }

    /// Sends a bounded share of what is owed, and sets the timer for the rest.
    pub(super) fn step(&mut self, cx: &mut Context<'_>) {
        let (shows_lobby, stage) = (cx.facts.config.shows_lobby(), cx.facts.lifecycle.stage());
        if self.pings.stamp(cx.now) {
            self.board.note_stale();
        }
        if shows_lobby && self.board.next_update(stage).is_some_and(|due| due <= cx.now) {
            let (head, rows) = self.picture(cx.peers, cx.facts);
            self.board
                .update(head, rows, cx.now)
                .into_iter()
                .for_each(|it| self.courier.publish(it, cx));
        }
        self.send(BATCH, cx);
        // A backlog counts the messages that wait as sent, so it comes after them.
        if self.mail.deliveries() == 0
            && let Some((id, bookmark)) = self.courier.pop_newcomer()
        {
            self.brief(id, bookmark, cx);
        }
        let has_more = self.mail.deliveries() > 0 || self.courier.has_newcomers();
        let next_update = self.board.next_update(stage).filter(|_| shows_lobby);
        cx.timers.set(Timer::Services, if has_more { Some(cx.now) } else { next_update });
    }

    fn brief(&mut self, id: PeerId, bookmark: Option<Bookmark>, cx: &mut Context<'_>) {
        let seat = cx.peers[id].seat();
        if cx.facts.config.shows_lobby() && (seat.is_some() || cx.facts.spectators_see_lobby()) {
            cx.peers.tell_all([id], &Down::Board(self.board.told()), cx.outbox);
        }
        if cx.facts.config.messages.is_some() {
            self.courier.send_backlog(id, self.mail.backlog(seat, bookmark, cx.timeline), cx);
        }
    }

    /// Sends the answers, and messages until the outbox has about `limit` recipients.
    fn send(&mut self, limit: usize, cx: &mut Context<'_>) {
        self.courier.send_answers(cx);
        let end = cx.outbox.backlog().saturating_add(limit);
        while cx.outbox.backlog() < end
            && let Some(delivery) = self.mail.next_delivery()
        {
            self.courier.deliver(&delivery, cx);
        }
    }

    /// For a peer that leaves, and will not be there at the next step.
    pub(super) fn send_answers(&mut self, cx: &mut Context<'_>) {
        self.courier.send_answers(cx);
    }

    /// Gives the outcome and sends all that is owed, before peers are let go. After a handover that is
    /// for the next room, whose checkpoint has been written.
    pub(super) fn conclude(&mut self, cx: &mut Context<'_>) {
        let Facts { config, lifecycle, sequencer, .. } = cx.facts;
        if lifecycle.farewell() == Reason::HandedOver {
            return;
        }
        self.mail.release(sequencer.horizon(None));
        self.send(usize::MAX, cx);
        // Whoever is away now will say nothing.
        if config.results
            && lifecycle.stage() == Stage::Playing
            && let Some(outcome) = self.results.settle(|seat| cx.peers.in_seat(seat).is_some())
        {
            cx.outbox.event(Event::Outcome(Box::new(outcome)));
        }
    }

    /// Whether a player who could report a result has yet to.
    pub(super) fn awaits_results(&self, peers: &Peers, config: &RoomConfig) -> bool {
        config.results
            && peers.players().any(|(seat, peer)| {
                peer.connection().dialect().has_fields() && self.results.awaits(seat)
            })
    }
}

fn require(holds: bool, otherwise: RequestError) -> Result<(), RequestError> {
    if holds { Ok(()) } else { Err(otherwise) }
}

fn check_seats(message: &GameMessage, facts: Facts<'_>) -> Result<(), RequestError> {
    let sender = if let Sender::Player(seat) = message.from { Some(seat) } else { None };
    let mut named = message.to.listed().iter().copied().chain(sender);
    require(named.all(|seat| facts.roster.has(seat)), RequestError::NoSuchSeat)
}
