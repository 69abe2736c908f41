//! Short matches that between them send all that goes on beside the frames.

use lockstep_room::{
    DelayPolicy, Recipients, Room, RoomConfig, RoomConfigBuilder, SavedGame, Seat,
};

use crate::rig::{Rig, Wire};
use crate::script::{self, client, finish, say, ticket};
use crate::world::World;
use crate::{Outcome, saved};

/// The code with which the host rejects the command `say("cheat")`.
const CHEATING: u16 = 300;

/// Three seats and a spectator, with every service on.
pub fn config() -> RoomConfigBuilder {
    script::config(3)
        .tickets([0xa1, 0xb2, 0xc3].map(ticket))
        .spectator_tickets([ticket(0xd4)])
        .lobby(true)
        .lobby_leader(true)
        .messages(true)
        .player_pauses(1)
        .results(true)
        .command_filter(|_, bytes| if bytes.ends_with(b"cheat") { Err(CHEATING) } else { Ok(()) })
}

pub fn from_lobby_to_result() -> Outcome<Wire> {
    let config = config().max_message_bytes(4).message_bytes_per_second(100).late_join(true);
    let mut rig = Rig::speaking(2, Room::new(config.build()?, World::default())?);
    rig.wire.is_terse = true;
    rig.note("From here on, plain inputs, frames and heartbeats are left out.");
    rig.note("A lobby, led by a. Player b sends too much, to no seat, and too quickly.");
    let (a, b) = (rig.add(client(0xa1), false)?, rig.add(client(0xb2), false)?);
    rig.peers[a].client.set_profile(*b"red")?;
    rig.peers[b].client.send_message(Recipients::Host, *b"hello")?;
    let team = Recipients::Seats(vec![Seat(0), Seat(1)]);
    for to in [Seat(9).into(), Recipients::Host, team, Recipients::Players] {
        rig.peers[b].client.send_message(to, *b"hi")?;
    }
    rig.until_sent("Answers")?;

    rig.note("The leader changes the setup as b agrees to the old one. Neither can start.");
    rig.peers[a].client.set_setup(*b"isles")?;
    rig.peers[a].client.request_start()?;
    rig.peers[b].client.set_ready(true)?;
    rig.peers[b].client.request_start()?;
    rig.until_sent("Answers")?;
    rig.run(1)?;

    rig.note("Player b wavers and gets ready. It is too early to pause, and a starts the match.");
    rig.peers[b].client.set_ready(false)?;
    rig.peers[b].client.set_ready(true)?;
    rig.peers[b].client.request_pause()?;
    rig.until_sent("Answers")?;
    rig.peers[a].client.request_start()?;
    rig.until_sent("Next")?;

    rig.note("A command of a's is rejected. It returns, with a bookmark, to a message that waits.");
    rig.peers[a].client.submit(&say("cheat"))?;
    rig.until_sent("CommandRefused")?;
    rig.peers[a].client.reconnect();
    rig.room.send_message(Recipients::Players, *b"gl")?;
    rig.until_sent("MessagesFrom")?;

    rig.note("Spectator c may talk only to spectators. Player b is muted, and a is not.");
    let c = rig.add(client(0xd4).spectator(true), false)?;
    rig.peers[c].client.send_message(Recipients::Everyone, *b"!")?;
    rig.peers[c].client.send_message(Recipients::Spectators, *b"?")?;
    rig.until_sent("Loaded")?;
    rig.peers[c].client.leave();
    rig.room.mute(ticket(0xb2), true);
    rig.peers[b].client.send_message(Recipients::Everyone, *b"ez")?;
    rig.peers[a].client.send_message(Recipients::Everyone, *b"gg")?;
    rig.until_sent("Answers")?;

    rig.note("Player a pauses and resumes, and has no pause left.");
    rig.peers[a].client.request_pause()?;
    rig.until_sent("Board")?;
    rig.peers[a].client.request_resume()?;
    rig.peers[a].client.request_pause()?;
    rig.until_sent("Answers")?;

    rig.note("In the host's pause b gives a command and leaves. Player d takes its seat.");
    rig.room.pause();
    rig.peers[b].client.submit(&say("bye"))?;
    rig.peers[b].client.leave();
    rig.until_sent("Farewell")?;
    rig.room.invite(ticket(0xe5))?;
    let d = rig.add(client(0xe5), false)?;
    rig.until_sent("Loaded")?;

    rig.note("Both report a result, and the host ends the match.");
    [a, d].into_iter().try_for_each(|peer| rig.peers[peer].client.report_result([1]).map(drop))?;
    finish(&mut rig)?;
    Ok(rig.wire)
}

pub fn continued() -> Outcome<Wire> {
    let config =
        RoomConfig::builder(2).saved_game(SavedGame::read(saved::FILE)?).build_id("patched");
    let config = config.lobby(true).delay_policy(DelayPolicy::Fixed(2));
    let mut rig = Rig::speaking(2, Room::relay(config.build()?));
    rig.wire.is_terse = true;
    rig.note("A relay room of another build continues the golden saved game, after a lobby.");
    rig.add(client(0xa1).build_id("patched"), false)?;
    rig.until_sent("Welcome")?;
    rig.room.start();
    rig.until_sent("Next")?;
    Ok(rig.wire)
}
