//! The table of connections.

use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::ops::Range;

use hashbrown::HashTable;

use super::link::{Link, Role};
use crate::ids::ConnId;

/// A place in the table. It is used again once its link is removed.
pub(super) type LinkId = usize;

/// Finding a link takes constant time. Going through them follows the places, never the hash, so
/// the order is the same everywhere.
#[derive(Debug, Default)]
pub(super) struct Links {
    places: Vec<Option<Link>>,
    free: Vec<LinkId>,
    by_conn: HashTable<(ConnId, LinkId)>,
    /// Oldest first.
    strangers: VecDeque<LinkId>,
    spectators: usize,
    opened: u64,
    /// Those that await the time of the next poll.
    touched: Vec<LinkId>,
}

/// The host picks the ids, not a peer, so a fixed hash is safe.
#[inline]
fn hash(conn: ConnId) -> u64 {
    let mixed = conn.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    mixed ^ (mixed >> 32)
}

impl Links {
    pub(super) fn insert(&mut self, conn: ConnId) -> LinkId {
        let id = self.free.pop().unwrap_or_else(|| {
            self.places.push(None);
            self.places.len() - 1
        });
        self.opened += 1;
        self.places[id] = Some(Link::new(conn, self.opened));
        self.by_conn.insert_unique(hash(conn), (conn, id), |entry| hash(entry.0));
        self.strangers.push_back(id);
        self.touch(id);
        id
    }

    pub(super) fn remove(&mut self, id: LinkId) -> Option<Link> {
        self.set_role(id, None);
        let link = self.places.get_mut(id)?.take()?;
        if let Ok(entry) = self.by_conn.find_entry(hash(link.conn), |entry| entry.1 == id) {
            entry.remove();
        }
        if link.touched {
            self.touched.retain(|&touched| touched != id);
        }
        self.free.push(id);
        Some(link)
    }

    /// Lets a stranger in.
    pub(super) fn admit(&mut self, id: LinkId, role: Role) {
        self.set_role(id, Some(role));
    }

    /// Keeps the counts in step with a link that takes a role, or goes.
    fn set_role(&mut self, id: LinkId, role: Option<Role>) {
        let Some(Some(link)) = self.places.get_mut(id) else {
            return;
        };
        match link.role {
            Role::Stranger => self.strangers.retain(|&stranger| stranger != id),
            Role::Spectator(_) => self.spectators -= 1,
            Role::Player(_) => {}
        }
        if let Some(role) = role {
            link.role = role;
            self.spectators += usize::from(matches!(role, Role::Spectator(_)));
        }
    }

    #[inline]
    pub(super) fn find(&self, conn: ConnId) -> Option<LinkId> {
        let entry = self.by_conn.find(hash(conn), |entry| entry.0 == conn);
        entry.map(|entry| entry.1)
    }

    #[inline]
    pub(super) fn get(&self, id: LinkId) -> Option<&Link> {
        self.places.get(id)?.as_ref()
    }

    #[inline]
    pub(super) fn get_mut(&mut self, id: LinkId) -> Option<&mut Link> {
        self.places.get_mut(id)?.as_mut()
    }

    /// Every place, full or not, for loops that may remove links.
    #[inline]
    pub(super) fn ids(&self) -> Range<LinkId> {
        0..self.places.len()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Link> {
        self.places.iter().flatten()
    }

    /// The players and spectators.
    #[inline]
    pub(super) fn admitted(&mut self) -> impl Iterator<Item = &mut Link> {
        let links = self.places.iter_mut().flatten();
        links.filter(|link| !matches!(link.role, Role::Stranger))
    }

    /// The oldest stranger, if there are more than `limit`.
    pub(super) fn stranger_over(&self, limit: usize) -> Option<LinkId> {
        let oldest = self.strangers.front().copied();
        oldest.filter(|_| self.strangers.len() > limit)
    }

    #[inline]
    pub(super) fn spectators(&self) -> usize {
        self.spectators
    }

    /// Notes that a link showed life.
    #[inline]
    pub(super) fn touch(&mut self, id: LinkId) -> Option<&mut Link> {
        let link = self.places.get_mut(id)?.as_mut()?;
        if !core::mem::replace(&mut link.touched, true) {
            self.touched.push(id);
        }
        Some(link)
    }

    #[inline]
    pub(super) fn pop_touched(&mut self) -> Option<(LinkId, &mut Link)> {
        let id = self.touched.pop()?;
        let link = self.places.get_mut(id)?.as_mut()?;
        link.touched = false;
        Some((id, link))
    }
}
