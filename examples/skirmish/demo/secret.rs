//! Tickets and match ids that nobody can guess.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read};

use lockstep_room::Ticket;

pub fn ticket() -> io::Result<Ticket> {
    Ok(Ticket::new(random()?.to_be_bytes()))
}

/// From the operating system. A game that can take a dependency would call `getrandom`.
pub fn random() -> io::Result<u128> {
    if cfg!(unix) {
        let mut bytes = [0; 16];
        File::open("/dev/urandom")?.read_exact(&mut bytes)?;
        Ok(u128::from_be_bytes(bytes))
    } else {
        // Elsewhere std's only way to that source is the key of its hasher.
        let key = RandomState::new();
        Ok(u128::from(key.hash_one(0)) << 64 | u128::from(key.hash_one(1)))
    }
}
