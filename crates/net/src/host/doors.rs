//! Leads each new connection to its room, or tells it why there is none.

use std::collections::{HashMap, VecDeque};

use lockstep_room::{Reason, RoomConfig};
use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::HostConfig;
use super::guests::Guest;
use crate::link::Limits;

/// So many connections may wait for a room that is busy.
const NEWCOMERS: usize = 1024;
/// So many finished matches are remembered, for players who return too late.
const REMEMBERED: usize = 16_384;

#[derive(Debug, Default)]
pub(crate) struct Doors {
    table: Mutex<Table>,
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
    newcomers: mpsc::Sender<Guest>,
    limits: Limits,
}

impl Doors {
    /// Returns where its guests arrive, or `None` if the match is open already.
    pub(super) fn open(
        &self,
        room: &RoomConfig,
        host: &HostConfig,
    ) -> Option<mpsc::Receiver<Guest>> {
        let mut table = self.table.lock();
        if table.open.contains_key(&room.match_id()) {
            return None;
        }
        let limits = Limits {
            message_in: room.max_client_message(),
            bytes_in_per_second: host.max_bytes_per_second,
            queued_out: host.max_queued_bytes.saturating_add(room.max_room_message()),
        };
        let (sender, newcomers) = mpsc::channel(NEWCOMERS);
        table.open.insert(room.match_id(), Door { newcomers: sender, limits });
        Some(newcomers)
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

    /// A place in line for the match, and the limits of its connections.
    pub(super) fn knock(
        &self,
        match_id: u64,
    ) -> Result<(mpsc::OwnedPermit<Guest>, Limits), Reason> {
        let table = self.table.lock();
        let door = table.open.get(&match_id).ok_or_else(|| table.farewell(match_id))?;
        let place = door.newcomers.clone().try_reserve_owned().map_err(|_| Reason::Crowded)?;
        Ok((place, door.limits))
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
