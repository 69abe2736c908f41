//! Has the real clients use the room's services during an opening, so that there is something to
//! edit in their messages and in a checkpoint.

use super::options::SPECTATOR;
use super::rooms::Hosted;
use super::stage::Stage;
use super::world::Command;
use crate::request::{Audience, Request, Text};

impl<S: Hosted> Stage<S> {
    pub(super) fn chatter_in_lobby(&mut self) {
        self.request(0, Request::Setup(Text(1)));
        self.request(0, Request::Profile(Text(2)));
        self.request(1, Request::Profile(Text(1)));
        self.request(1, Request::Message(Audience::Seats(0b101), Text(2)));
        self.request(SPECTATOR, Request::Message(Audience::Spectators, Text(1)));
        self.run(3);
        self.request(1, Request::Ready(0));
        self.run(2);
    }

    pub(super) fn chatter_in_play(&mut self) {
        self.request(0, Request::Message(Audience::Everyone, Text(1)));
        self.request(1, Request::Result(Text(1)));
        _ = self.peers[1].client.submit_tracked(&Command::UNWELCOME);
        self.room.mute(super::options::ticket(2), true);
        self.run(4);
    }

    pub(super) fn request(&mut self, client: usize, request: Request) {
        request.make(&mut self.peers[client].client);
    }
}

#[cfg(test)]
mod tests {
    use lockstep_room::{Seat, SeatState};

    use super::*;
    use crate::container::kinds;
    use crate::services::Services;
    use crate::staged::options::Options;
    use crate::staged::stage::Victim;
    use crate::staged::world::World;

    #[test]
    fn the_paused_opening_has_every_service_in_use_and_in_its_checkpoint() {
        let options = Options([2, 0, 0, 0, Services::USUAL.0, 0b11]);
        let mut stage = Stage::<World>::open(Victim::Checkpoint, options);
        let lobby = stage.room.lobby().unwrap();
        assert_eq!((lobby.leader, lobby.paused_by), (Some(Seat(0)), Some(Seat(1))));
        assert_eq!(lobby.members[1].state, SeatState::Connected);
        assert_eq!(kinds(&stage.room.checkpoint().unwrap()), [1, 3, 4, 0]);
        let has_sent = |first| stage.peers[1].down.samples.iter().any(|bytes| bytes[0] == first);
        assert!((0x12..=0x18).chain([9]).all(has_sent));
    }
}
