//! The script's requests and the host's calls for what goes on beside the frames.

use lockstep_room::Phase;

use super::options::ticket;
use super::{Hosted, Rig};
use crate::request::{Request, times};
use crate::services::ServiceCall;

impl Rig<'_> {
    pub(super) fn request(&mut self, index: usize, request: Request, repeats: u8) {
        (0..times(repeats)).for_each(|_| self.puppets[index].tell(request.write()));
        self.flush(index);
    }

    pub(super) fn call_service(&mut self, call: ServiceCall) {
        on!(self, room => call.make(room, ticket, self.shown.as_ref()));
    }

    /// Whether no tick can come by itself. A player's pause runs out, and the host's does not.
    pub(super) fn is_held(&mut self) -> bool {
        on!(self, room => room.is_paused()
            && room.phase() == Phase::Running
            && room.lobby().is_none_or(|lobby| lobby.paused_by.is_none()))
    }
}
