//! Leads each new connection to its room, or tells it why there is none.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};

use lockstep_room::{ConnId, Lane, Reason, RoomConfig, refusal};
use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::HostConfig;
use crate::link::{Delivery, Inbox, Limits, Outlet, Pipe};

/// So many connections may wait for a room that is busy.
const NEWCOMERS: usize = 1024;
/// So many finished matches are remembered, for players who return too late.
const REMEMBERED: usize = 16_384;
/// Enough for the hello of a client that is turned away.
const REFUSED_LIMITS: Limits =
    Limits { message_in: 1 << 10, bytes_in_per_second: 64 << 10, queued_out: 4 << 10 };

#[derive(Debug, Default)]
pub(crate) struct Doors {
    table: Mutex<Table>,
    last_conn: AtomicU64,
}

#[derive(Debug, Default)]
struct Table {
    open: HashMap<u64, Door>,
    farewells: HashMap<u64, Reason>,
    /// The keys of `farewells`, oldest first.
    finished: VecDeque<u64>,
    /// A match that is unknown here may be on another host.
    is_in_fleet: bool,
}

#[derive(Debug)]
struct Door {
    newcomers: mpsc::Sender<(ConnId, Outlet)>,
    inbox: Inbox,
    limits: Limits,
}

/// The room's side of its door. A connection's outlet is in `newcomers` before it delivers anything.
#[derive(Debug)]
pub(super) struct Hall {
    pub(super) newcomers: mpsc::Receiver<(ConnId, Outlet)>,
    pub(super) deliveries: mpsc::UnboundedReceiver<Delivery>,
}

impl Doors {
    /// `None` if the match is open already.
    pub(super) fn open(&self, room: &RoomConfig, host: &HostConfig) -> Option<Hall> {
        let mut table = self.table.lock();
        if table.open.contains_key(&room.match_id()) {
            return None;
        }
        let limits = Limits {
            message_in: room.max_client_message(),
            bytes_in_per_second: host.max_bytes_per_second,
            queued_out: host.max_queued_bytes.saturating_add(room.max_room_message()),
        };
        let ((sender, newcomers), (inbox, deliveries)) =
            (mpsc::channel(NEWCOMERS), mpsc::unbounded_channel());
        table.open.insert(room.match_id(), Door { newcomers: sender, inbox, limits });
        Some(Hall { newcomers, deliveries })
    }

    pub(super) fn close(&self, match_id: u64, farewell: Reason) {
        let mut table = self.table.lock();
        table.open.remove(&match_id);
        table.remember(match_id, farewell);
    }

    /// Whether the match runs here, or lately did.
    pub(crate) fn knows(&self, match_id: u64) -> bool {
        let table = self.table.lock();
        table.open.contains_key(&match_id) || table.farewells.contains_key(&match_id)
    }

    /// With no room to go to, the pipe gives the reason and closes.
    pub(super) fn connect(&self, match_id: u64) -> Pipe {
        let conn = self.last_conn.fetch_add(1, Ordering::Relaxed);
        let table = self.table.lock();
        let reason =
            match table.open.get(&match_id).map(|door| (door, door.newcomers.try_reserve())) {
                Some((door, Ok(place))) => {
                    let (outlet, pipe) = Pipe::new(conn, door.inbox.clone(), door.limits);
                    place.send((conn, outlet));
                    return pipe;
                }
                Some(_) => Reason::Crowded,
                None => table.farewell(match_id),
            };
        let (mut outlet, pipe) = Pipe::new(conn, mpsc::unbounded_channel().0, REFUSED_LIMITS);
        outlet.stage(Lane::Reliable, refusal(reason).into());
        _ = outlet.flush();
        pipe
    }
}

#[cfg(feature = "fleet")]
impl Doors {
    pub(crate) fn join_fleet(&self) {
        self.table.lock().is_in_fleet = true;
    }

    pub(crate) fn is_open(&self, match_id: u64) -> bool {
        self.table.lock().open.contains_key(&match_id)
    }

    /// For a match that has finished on another host.
    pub(crate) fn note_ended(&self, match_id: u64) {
        self.table.lock().remember(match_id, Reason::Ended);
    }
}

impl Table {
    fn remember(&mut self, match_id: u64, farewell: Reason) {
        if self.farewells.insert(match_id, farewell).is_none() {
            self.finished.push_back(match_id);
        }
        if self.finished.len() > REMEMBERED
            && let Some(oldest) = self.finished.pop_front()
        {
            self.farewells.remove(&oldest);
        }
    }

    /// A client that is told of a handover asks for the address again. At the others it gives up.
    fn farewell(&self, match_id: u64) -> Reason {
        let unknown = if self.is_in_fleet { Reason::HandedOver } else { Reason::UnknownTicket };
        self.farewells.get(&match_id).cloned().unwrap_or(unknown)
    }
}
