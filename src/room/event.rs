//! What a room tells its host.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;

use super::outcome::Outcome;
use crate::ids::{ConnId, Seat, Tick};
use crate::io::{Transmit, Wait};
use crate::message::GameMessage;
use crate::parts::Resync;
use crate::reason::{CommandError, Reason};
use crate::saved::SavedGame;
use crate::simulation::StateError;

/// Where every part of a room puts what the host is to do or to know.
pub(super) type Outbox = crate::transport::outbox::Outbox<Event>;

/// The host's next duty. It is exhaustive on purpose: none may be skipped.
#[derive(Debug)]
#[must_use = "each output is a duty"]
pub enum Output<'a> {
    /// Send these bytes.
    Send(Transmit<'a>),
    /// Close this connection, after flushing what was sent to it. The room has forgotten it.
    Close(ConnId),
    /// Append these bytes to the replay.
    Record(&'a [u8]),
    /// Something happened, for the host to log or act on.
    Event(Event),
    /// Nothing is left to do. Poll again at the deadline, or after the next message.
    Wait(Wait),
    /// The match is over, or handed over, and every connection is closed.
    Finished,
}

/// Something that happened in a room. Its `Display` is a line for a log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serialize", derive(serde::Serialize))]
#[non_exhaustive]
pub enum Event {
    /// A player took its seat.
    Joined {
        /// The seat.
        seat: Seat,
        /// The player's connection.
        conn: ConnId,
    },
    /// A player's connection closed, and its seat is held.
    Disconnected {
        /// The seat.
        seat: Seat,
        /// The connection that closed.
        conn: ConnId,
        /// Why.
        reason: Reason,
    },
    /// A dropped player is back, and catching up.
    Reconnecting {
        /// The seat.
        seat: Seat,
        /// The new connection.
        conn: ConnId,
        /// How it catches up.
        by: Resync,
    },
    /// A player who returned has caught up.
    Reconnected {
        /// The seat.
        seat: Seat,
    },
    /// A player is gone for good.
    Left {
        /// The seat.
        seat: Seat,
        /// Why.
        reason: Reason,
    },
    /// A spectator came.
    SpectatorJoined {
        /// The spectator's connection.
        conn: ConnId,
    },
    /// A spectator went.
    SpectatorLeft {
        /// The spectator's connection.
        conn: ConnId,
        /// Why.
        reason: Reason,
    },
    /// A connection was closed without being let in.
    Refused {
        /// The connection.
        conn: ConnId,
        /// Why.
        reason: Reason,
    },
    /// The match has not started in the time that the config allows. The host may start it, kick
    /// those missing, end it or go on waiting. It comes once.
    StillWaiting {
        /// The seats that have no connected player.
        missing: Vec<Seat>,
    },
    /// The clock is running.
    Started,
    /// One command was not taken, and its player was told.
    CommandRefused {
        /// Whose.
        seat: Seat,
        /// Why.
        error: CommandError,
    },
    /// A new input delay was announced. A later announcement cancels it if it is not yet in force.
    DelayAnnounced {
        /// Whose, or `None` for everyone's.
        seat: Option<Seat>,
        /// The delay, in ticks.
        delay: u32,
        /// The tick at which it takes effect.
        at: Tick,
    },
    /// A player's world diverged. It comes once for each divergence.
    Desync {
        /// Whose.
        seat: Seat,
        /// The first tick that is known to be wrong.
        tick: Tick,
        /// The true checksum.
        expected: u64,
        /// The player's.
        actual: u64,
    },
    /// A spectator's world diverged. It is told, and repaired unless the policy is
    /// [`Report`](crate::DesyncPolicy::Report).
    SpectatorDesync {
        /// The spectator's connection.
        conn: ConnId,
        /// The first tick that is known to be wrong.
        tick: Tick,
        /// The true checksum.
        expected: u64,
        /// The spectator's.
        actual: u64,
    },
    /// No player has the room's checksum, and a majority of them agree on another: either the room's
    /// own world is wrong, or they all run a changed game. The room's world still rules, and the
    /// players are repaired to it, but one is removed for a desync only if another matches the room.
    StandsAlone {
        /// The first such tick.
        tick: Tick,
    },
    /// A diverged world beside the right one, for [`diff::states`](crate::diff::states).
    Diagnosis {
        /// Whose.
        seat: Seat,
        /// The tick of both states, a little after the first wrong one.
        tick: Tick,
        /// The right state, as `save` wrote it.
        expected: Vec<u8>,
        /// The player's. These bytes come from a peer.
        actual: Vec<u8>,
    },
    /// One of the two states for a diagnosis could not be had.
    DiagnosisFailed {
        /// Whose.
        seat: Seat,
    },
    /// A diverged player has loaded a correct world.
    Repaired {
        /// The seat.
        seat: Seat,
    },
    /// The players of a relay room disagree, with no majority. The match runs on, and the host
    /// may [`pick`](crate::Room::pick) whom to believe.
    Undecided {
        /// The first such tick.
        tick: Tick,
        /// What each reported.
        checksums: Vec<(Seat, u64)>,
    },
    /// A tie ended without the host: a majority formed, or one side is gone for good.
    Decided {
        /// The first tick that has a majority again.
        tick: Tick,
    },
    /// A player's world is two seconds behind the match, by its machine or its link.
    Lagging {
        /// Whose.
        seat: Seat,
        /// How far behind.
        ticks: u64,
    },
    /// A player who was lagging has been within a second of the match for ten.
    KeepingUp {
        /// The seat.
        seat: Seat,
    },
    /// A player's machine is too far behind to catch up soon, and is being sent a snapshot.
    FellBehind {
        /// Whose.
        seat: Seat,
        /// How far behind.
        ticks: u64,
    },
    /// The [`LagPolicy`](crate::LagPolicy) has changed the pace.
    Throttled {
        /// The new pace, in percent of the host's speed: 100 when the match is slowed no more.
        percent: u32,
    },
    /// A tick takes the room's own machine longer than there is between two, so the match runs
    /// slower.
    Overloaded,
    /// The room has kept time again for 20 seconds.
    OverloadEnded,
    /// A player's checksums stopped coming in time. It comes again only after they have resumed, and
    /// at most once a minute.
    ChecksumTimeout {
        /// Whose.
        seat: Seat,
        /// The first tick that it missed.
        tick: Tick,
    },
    /// A client says that a snapshot would not load, or had the wrong checksum. It gets another.
    /// With a world in the room, this points to a bug in `save` or `load`.
    SnapshotRejected {
        /// The client's connection.
        conn: ConnId,
        /// The snapshot's tick.
        tick: Tick,
    },
    /// A relay room got no usable snapshot from the player that it asked, and asks the next.
    DonorFailed {
        /// The player that it asked.
        seat: Seat,
    },
    /// The room's own world could not be saved or checksummed.
    WorldFailed(StateError),
    /// The room's own world saves to more bytes than a snapshot may have. It comes when the world
    /// passes the limit, and whenever a snapshot is then needed.
    SnapshotTooLarge {
        /// Its size.
        size: usize,
        /// The limit.
        limit: usize,
    },
    /// A player of a relay room says that the world has passed the size that a snapshot may have.
    /// From then on, whoever needs one loses its seat.
    WorldTooLarge {
        /// Who says so.
        seat: Seat,
        /// The size that it gives.
        size: u64,
        /// The limit.
        limit: usize,
    },
    /// The host stalled for so long that the room skipped the time and carries on from now.
    Stalled {
        /// How much time it skipped.
        skipped: Duration,
    },
    /// The last frame is sealed, or the match was handed over. Players can still return, and
    /// desyncs still be found, until the room has finished.
    Ended {
        /// The last tick.
        tick: Tick,
        /// [`Reason::Ended`] at the host's word, [`Reason::HandedOver`], [`Reason::Abandoned`], why
        /// the last player lost its seat, or that of an [`abort`](crate::Room::abort).
        reason: Reason,
    },
    /// A client's message that is for the host or for everyone. With
    /// [`screen_messages`](crate::RoomConfigBuilder::screen_messages) it is any message, and has gone
    /// no further.
    Message(GameMessage),
    /// A seat has a new profile, which [`Room::lobby`](crate::Room::lobby) shows.
    ProfileChanged {
        /// Whose.
        seat: Seat,
    },
    /// A player in the lobby has said that it is ready, or no longer is.
    ReadyChanged {
        /// Who.
        seat: Seat,
        /// Whether it is ready now.
        ready: bool,
    },
    /// The lobby's leader has replaced the setup data, so nobody is ready any more.
    SetupChanged {
        /// The leader.
        seat: Seat,
    },
    /// The lobby is over, and the first tick waits for the worlds. [`Started`](Self::Started) follows.
    Loading,
    /// The wait for the worlds is over, and these have not been built or have not agreed. They keep
    /// their seats, and catch up.
    StartedWithout {
        /// Whose.
        seats: Vec<Seat>,
    },
    /// A player has paused the match.
    Paused {
        /// Who.
        seat: Seat,
    },
    /// A player's pause is over, and not at the host's word.
    Resumed {
        /// Who ended it, or `None` if its time ran out.
        seat: Option<Seat>,
    },
    /// A player has reported a result.
    ResultReported {
        /// Who.
        seat: Seat,
    },
    /// What the players say came of the match. It comes once: when all who are left have reported,
    /// five seconds after a majority has, or else when the match is over.
    Outcome(Box<Outcome>),
    /// Answers [`Room::save_game`](crate::Room::save_game).
    GameSaved(SavedGame),
    /// Answers [`Room::save_game`](crate::Room::save_game), when no world could be had.
    SaveFailed,
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Joined { seat, conn } => write!(f, "{seat} joined on connection {conn}"),
            Self::Disconnected { seat, reason, .. } => write!(f, "{seat} dropped: {reason}"),
            Self::Reconnecting { seat, conn, by } => {
                write!(f, "{seat} returned on connection {conn}, by {by}")
            }
            Self::Reconnected { seat } => write!(f, "{seat} caught up"),
            Self::Left { seat, reason } => write!(f, "{seat} is gone: {reason}"),
            Self::SpectatorJoined { conn } => write!(f, "spectator {conn} joined"),
            Self::SpectatorLeft { conn, reason } => write!(f, "spectator {conn} left: {reason}"),
            Self::Refused { conn, reason } => write!(f, "connection {conn} refused: {reason}"),
            Self::StillWaiting { missing } => {
                f.write_str("still waiting for seats:")?;
                missing.iter().try_for_each(|seat| write!(f, " {}", seat.0))
            }
            Self::Started => f.write_str("the match started"),
            Self::CommandRefused { seat, error } => write!(f, "{seat}'s command refused: {error}"),
            Self::DelayAnnounced { seat, delay, at } => {
                write!(f, "input delay will be {delay} from tick {at}")?;
                seat.map_or(Ok(()), |seat| write!(f, " for {seat}"))
            }
            Self::Desync { seat, tick, expected, actual } => {
                write!(f, "{seat} diverged at tick {tick}: {actual:016x}, not {expected:016x}")
            }
            Self::SpectatorDesync { conn, tick, expected, actual } => write!(
                f,
                "spectator {conn} diverged at tick {tick}: {actual:016x}, not {expected:016x}"
            ),
            Self::StandsAlone { tick } => {
                write!(f, "no player has the room's world at tick {tick}")
            }
            Self::Lagging { seat, ticks } => write!(f, "{seat} has a {ticks}-tick lag"),
            Self::KeepingUp { seat } => write!(f, "{seat} is keeping up again"),
            Self::FellBehind { seat, ticks } => {
                write!(f, "{seat} gets a snapshot for its {ticks}-tick lag")
            }
            Self::Throttled { percent } => write!(f, "the pace is now {percent}% of the speed"),
            Self::Overloaded => f.write_str("the room can't keep time, so the match runs slower"),
            Self::OverloadEnded => f.write_str("the room keeps time again"),
            Self::WorldTooLarge { seat, size, limit } => {
                write!(f, "{seat}'s world saves to {size} bytes, over the limit of {limit}")
            }
            Self::Diagnosis { seat, tick, .. } => {
                write!(f, "{seat}'s state and the right one are in hand, at tick {tick}")
            }
            Self::DiagnosisFailed { seat } => write!(f, "{seat}'s desync could not be diagnosed"),
            Self::Repaired { seat } => write!(f, "{seat} was repaired"),
            Self::Undecided { tick, checksums } => {
                write!(f, "no majority at tick {tick}")?;
                let mut reports = checksums.iter();
                reports.try_for_each(|(seat, sum)| write!(f, ", {seat} has {sum:016x}"))
            }
            Self::Decided { tick } => write!(f, "there is a majority again at tick {tick}"),
            Self::ChecksumTimeout { seat, tick } => {
                write!(f, "{seat}'s checksums are overdue from tick {tick}")
            }
            Self::SnapshotRejected { conn, tick } => {
                write!(f, "connection {conn} rejected the snapshot of tick {tick}")
            }
            Self::DonorFailed { seat } => write!(f, "{seat} gave no usable snapshot"),
            Self::WorldFailed(error) => write!(f, "the room's world failed: {error}"),
            Self::SnapshotTooLarge { size, limit } => {
                write!(f, "the world saves to {size} bytes, over the limit of {limit}")
            }
            Self::Stalled { skipped } => write!(f, "the host stalled; {skipped:.1?} skipped"),
            Self::Ended { tick, reason } => write!(f, "stopped at tick {tick}: {reason}"),
            Self::Message(GameMessage { from, bytes, .. }) => {
                write!(f, "a {}-byte message from {from}", bytes.len())
            }
            Self::ProfileChanged { seat } => write!(f, "{seat} has a new profile"),
            Self::ReadyChanged { seat, ready: true } => write!(f, "{seat} is ready"),
            Self::ReadyChanged { seat, .. } => write!(f, "{seat} is no longer ready"),
            Self::SetupChanged { seat } => write!(f, "{seat} changed the setup"),
            Self::Loading => f.write_str("waiting for the worlds to be built"),
            Self::StartedWithout { seats } => {
                f.write_str("starting without the worlds of seats:")?;
                seats.iter().try_for_each(|seat| write!(f, " {}", seat.0))
            }
            Self::Paused { seat } => write!(f, "{seat} paused"),
            Self::Resumed { seat: Some(seat) } => write!(f, "{seat} resumed"),
            Self::Resumed { .. } => f.write_str("the pause ran out"),
            Self::ResultReported { seat } => write!(f, "{seat} reported a result"),
            Self::Outcome(outcome) => outcome.fmt(f),
            Self::GameSaved(saved) => write!(f, "saved the game at tick {}", saved.tick()),
            Self::SaveFailed => f.write_str("the game could not be saved"),
        }
    }
}
