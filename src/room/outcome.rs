//! How a match came out, as its players tell it.

use alloc::vec::Vec;
use core::fmt;

use crate::ids::Seat;

/// What the players reported with [`Client::report_result`](crate::Client::report_result).
///
/// The majority is taken among those who reported and those who are still in the match. So a player
/// who quits without a word blocks nothing, and an early report decides nothing while the
/// others play on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serialize", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Outcome {
    /// What a strict majority said, if one did. These bytes come from peers.
    pub result: Option<Vec<u8>>,
    /// Who said that.
    pub agreed: Vec<Seat>,
    /// Who said something else, and what. With no majority, every report is here.
    pub disagreed: Vec<(Seat, Vec<u8>)>,
    /// Who played and said nothing.
    pub silent: Vec<Seat>,
}

impl Outcome {
    /// Whether reports contradict each other and none has a majority, as when each of two players
    /// claims the win.
    #[must_use]
    pub fn is_disputed(&self) -> bool {
        self.result.is_none() && self.disagreed.windows(2).any(|pair| pair[0].1 != pair[1].1)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (agreed, others, silent) = (self.agreed.len(), self.disagreed.len(), self.silent.len());
        match self.result {
            Some(_) => write!(f, "{agreed} agree on the result, {others} disagree")?,
            None if self.is_disputed() => write!(f, "the result is disputed among {others}")?,
            None => write!(f, "no majority: {others} reported")?,
        }
        write!(f, ", {silent} said nothing")
    }
}
