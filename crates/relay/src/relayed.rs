//! One match as the relay knows it, and what a backend may ask of it.

use lockstep_net::RoomHandle;
use lockstep_net::fleet::{FleetMatch, Resume};
use lockstep_room::{Event, NoWorld, Outcome, Phase, Room, RoomError, Seat, Ticket};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::refusal::Refusal;
use crate::settings::Settings;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Relayed {
    settings: Settings,
    tickets: Vec<Ticket>,
    report: Report,
}

/// What outlives the room.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    /// The last tick, and why it was the last.
    end: Option<Value>,
    outcome: Option<Value>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Request {
    Inspect,
    Result,
    Start,
    End,
    Kick(Kick),
    /// The ticket is made beforehand, so that asking twice takes one place.
    Invite(Invitation, Ticket),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object such as {\"seat\": 1}")]
pub struct Kick {
    seat: Seat,
    #[serde(default)]
    reason: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object such as {}")]
pub struct Invitation {
    #[serde(default)]
    spectator: bool,
}

pub type Reply = Result<Value, Refusal>;

pub fn new_ticket() -> Result<Ticket, Refusal> {
    let mut secret = [0; 16];
    getrandom::fill(&mut secret).map_err(Refusal::unavailable)?;
    Ok(Ticket::new(secret))
}

impl Relayed {
    pub fn new(settings: Settings) -> Result<Self, Refusal> {
        let tickets =
            (0..settings.ticket_count()?).map(|_| new_ticket()).collect::<Result<_, _>>()?;
        Ok(Self { settings, tickets, report: Report::default() })
    }

    pub fn tickets(&self) -> &[Ticket] {
        &self.tickets
    }

    pub fn survive_crashes(&mut self) {
        self.settings.keep_keyframes();
    }

    pub fn report(&self) -> &Report {
        &self.report
    }

    fn carry_out(&self, room: &mut Room<NoWorld>, request: Request) -> Reply {
        match request {
            Request::Inspect => return Ok(self.inspect(room)),
            Request::Result if self.report.outcome.is_some() => return Ok(json!(self.report)),
            Request::Result => return Err(Refusal::conflict("the match has no result yet")),
            Request::Start => room.start(),
            Request::End => room.end(),
            Request::Kick(Kick { seat, reason }) => room.kick(seat, reason).map_err(refuse)?,
            Request::Invite(Invitation { spectator }, ticket) => {
                let seat = match spectator {
                    true => room.invite_spectator(ticket).map(|()| None),
                    false => room.invite(ticket).map(Some),
                };
                return Ok(json!({"seat": seat.map_err(refuse)?, "ticket": ticket.to_hex()}));
            }
        }
        Ok(json!({}))
    }

    fn inspect(&self, room: &Room<NoWorld>) -> Value {
        json!({
            // Until the replay is written and the report is whole.
        "phase": room.phase().min(Phase::Closing),
            "tick": room.tick(),
            "paused": room.is_paused(),
            "players": Vec::from_iter(room.players().map(|(_, player)| player)),
            "stats": room.stats(),
            "end": self.report.end,
            "outcome": self.report.outcome,
        })
    }
}

/// A relay that is alone calls these itself.
impl FleetMatch for Relayed {
    type World = NoWorld;
    type Request = Request;
    type Reply = Reply;

    fn room(
        &self,
        match_id: u64,
        resume: Option<Resume<'_>>,
    ) -> Result<Room<NoWorld>, Box<dyn std::error::Error>> {
        let config = self.settings.config(match_id, &self.tickets)?;
        Ok(match resume {
            Some(Resume { checkpoint, epoch, .. }) => {
                Room::restore_relay(config, checkpoint, epoch)?
            }
            None => Room::relay(config),
        })
    }

    fn answer(&mut self, room: Option<&mut Room<NoWorld>>, request: Request) -> Reply {
        match room {
            Some(room) => self.carry_out(room, request),
            None => self.report.answer(&request),
        }
    }

    fn observe(&mut self, event: Event, _: &RoomHandle<NoWorld>) -> bool {
        match event {
            Event::Ended { tick, reason } => {
                self.report.end = Some(json!({"tick": tick, "reason": reason}))
            }
            Event::Outcome(outcome) => self.report.outcome = Some(show_outcome(&outcome)),
            _ => return false,
        }
        true
    }

    fn only_reads(request: &Request) -> bool {
        matches!(request, Request::Inspect | Request::Result)
    }
}

impl Report {
    /// For a match that has finished.
    pub fn answer(&self, request: &Request) -> Reply {
        match request {
            Request::Inspect => {
                Ok(json!({"phase": Phase::Finished, "end": self.end, "outcome": self.outcome}))
            }
            Request::Result => Ok(json!(self)),
            Request::End => Ok(json!({})),
            _ => Err(Refusal::conflict(RoomError::Ended)),
        }
    }
}

fn refuse(error: RoomError) -> Refusal {
    match error {
        RoomError::NoSuchSeat(_) => Refusal::bad_request(format!("`seat`: {error}")),
        RoomError::ReasonTooLong => Refusal::bad_request(format!("`reason`: {error}")),
        _ => Refusal::conflict(error),
    }
}

fn show_outcome(outcome: &Outcome) -> Value {
    let dissent =
        |(seat, result): &(Seat, Vec<u8>)| json!({"seat": seat, "result": hex::encode(result)});
    json!({
        "result": outcome.result.as_ref().map(hex::encode),
        "agreed": outcome.agreed,
        "disagreed": Vec::from_iter(outcome.disagreed.iter().map(dissent)),
        "silent": outcome.silent,
    })
}
