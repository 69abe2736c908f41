//! One room's connections, and what is to be written to each.

use std::collections::HashMap;

use bytes::Bytes;
use lockstep_room::{ConnId, Transmit};

use crate::link::Outlet;

#[derive(Debug, Default)]
pub(super) struct Outlets {
    by_conn: HashMap<ConnId, Outlet>,
    staged: Vec<ConnId>,
}

impl Outlets {
    pub(super) fn insert(&mut self, conn: ConnId, outlet: Outlet) {
        self.by_conn.insert(conn, outlet);
    }

    pub(super) fn stage(&mut self, transmit: Transmit<'_>) {
        let bytes = Bytes::copy_from_slice(transmit.bytes);
        for conn in transmit.to {
            if self.by_conn.get_mut(conn).is_some_and(|it| it.stage(transmit.lane, bytes.clone())) {
                self.staged.push(*conn);
            }
        }
    }

    pub(super) fn close(&mut self, conn: ConnId) {
        _ = self.by_conn.remove(&conn).map(|mut outlet| outlet.flush());
    }

    /// Gives each connection all that was staged for it, as one write. Those that have left too much unread
    /// are closed, and returned.
    pub(super) fn flush(&mut self) -> Vec<ConnId> {
        let overflows =
            |conn: &ConnId| self.by_conn.get_mut(conn).is_some_and(|it| it.flush().is_err());
        let overflowed: Vec<_> = self.staged.drain(..).filter(overflows).collect();
        overflowed.iter().for_each(|conn| _ = self.by_conn.remove(conn));
        overflowed
    }
}
