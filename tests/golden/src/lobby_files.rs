//! Files of format 2 from a match with a lobby, which every later release must still open.
//!
//! Nothing rewrites `v2/`, and a new format version leaves these checks as they are. Each also runs
//! on what today's room writes in the same match.

use lockstep_room::replay::{Player, Reader};
use lockstep_room::{
    ClientEvent, Event, Recipients, RequestError, Room, RoomConfig, Seat, Sender, Stage, Tick,
};

use crate::rig::{Peer, Rig};
use crate::script::{BUILD, client, finish, say, ticket};
use crate::world::World;
use crate::{Outcome, checksum_of, expect, lobby_script, play};

const LOBBY: &[u8] = include_bytes!("../v2/lobby.bin");
const PAUSED: &[u8] = include_bytes!("../v2/paused.bin");
const REPLAY: &[u8] = include_bytes!("../v2/replay.bin");

/// Ticks, and the world's checksums there.
const AFTER_LOBBY: (Tick, u64) = (0, 0x4d3e_4c32_5413_ae2d);
const AT_PAUSE: (Tick, u64) = (4, 0xa50e_fe4e_5a89_8574);
const AT_END: (Tick, u64) = (4, 0xa9e2_e870_c93d_629c);

pub const PROFILES: [&[u8]; 3] = [b"red", b"blue", b""];
const PLAYERS: [u8; 3] = [0xa1, 0xb2, 0xc3];

fn config() -> Outcome<RoomConfig> {
    Ok(lobby_script::config().record(true).build()?)
}

/// A lobby in which only seat 2 is not ready. Its player has yet to come, and a message waits for it.
pub fn open_lobby() -> Outcome<Rig<World>> {
    let mut rig = Rig::speaking(2, Room::new(config()?, World::default())?);
    let (a, b) = (rig.add(client(0xa1), false)?, rig.add(client(0xb2), false)?);
    let spectator = rig.add(client(0xd4).spectator(true), false)?;
    rig.peers[spectator].client.send_message(Recipients::Spectators, *b"first")?;
    rig.peers[a].client.set_setup(*b"isles")?;
    rig.peers[b].client.send_message(Seat(2), *b"hurry")?;
    rig.run(6)?;
    for peer in [a, b] {
        rig.peers[peer].client.set_profile(PROFILES[peer])?;
        rig.peers[peer].client.set_ready(true)?;
    }
    rig.room.mute(ticket(0xb2), true);
    rig.run(4)?;
    Ok(rig)
}

/// That match once it runs. The third player is the last peer.
pub fn running() -> Outcome<Rig<World>> {
    let mut rig = open_lobby()?;
    let c = rig.add(client(0xc3), false)?;
    rig.peers[c].client.set_ready(true)?;
    rig.until("tick 2", |rig| rig.room.tick() == 2)?;
    Ok(rig)
}

/// Seat 0 has had a command rejected and has reported a result, and seat 1 has paused.
fn paused() -> Outcome<Rig<World>> {
    let mut rig = running()?;
    rig.peers[0].client.submit(&say("cheat"))?;
    rig.until_sent("CommandRefused")?;
    rig.peers[0].client.report_result(*b"red wins")?;
    rig.peers[1].client.request_pause()?;
    rig.room.set_late_join(true);
    rig.run(5)?;
    Ok(rig)
}

fn restore(checkpoint: &[u8]) -> Outcome<Rig<World>> {
    let mut rig = Rig::speaking(2, Room::restore(config()?, World::default(), checkpoint, 8)?);
    PLAYERS.into_iter().try_for_each(|number| rig.add(client(number), false).map(drop))?;
    Ok(rig)
}

fn refusals(peer: &Peer) -> Vec<RequestError> {
    let refusal = |event: &ClientEvent| match *event {
        ClientEvent::RequestRefused { error, .. } => Some(error),
        _ => None,
    };
    peer.events.iter().filter_map(refusal).collect()
}

/// Its leader, ready flags, profiles, setup, muting and kept message all hold, and the match starts.
pub fn checkpoint_of_a_lobby() -> Outcome {
    for checkpoint in [LOBBY, &open_lobby()?.room.checkpoint()?] {
        let mut rig = restore(checkpoint)?;
        let lobby = rig.room.lobby().ok_or("no lobby")?;
        expect("the head", (lobby.stage, lobby.leader), (Stage::Open, Some(Seat(0))))?;
        let members = lobby.members.iter().map(|member| (&member.profile[..], member.ready));
        let expected = PROFILES.into_iter().zip([true, true, false]);
        expect("the members", Vec::from_iter(members), expected.collect())?;
        expect("the spectator", rig.room.ticket(Sender::Spectator(0)), Some(ticket(0xd4)))?;

        rig.peers[1].client.send_message(Recipients::Everyone, *b"muted")?;
        rig.peers[2].client.set_ready(true)?;
        rig.until("the start", |rig| rig.room.lobby().is_some_and(|it| it.stage != Stage::Open))?;
        expect("the starting world", checksum_of(&rig.room)?, AFTER_LOBBY)?;
        rig.until("tick 3", |rig| rig.peers[2].client.tick() == 3)?;
        expect("the refusals", refusals(&rig.peers[1]), vec![RequestError::Muted])?;
        let kept = rig.peers[2].events.iter().filter_map(|event| match event {
            ClientEvent::Message(message) => Some((message.from, &message.bytes[..])),
            _ => None,
        });
        expect("the messages", Vec::from_iter(kept), vec![(Seat(1).into(), &b"hurry"[..])])?;
        expect("the desyncs", rig.room.stats().desyncs, 0)?;
    }
    Ok(())
}

/// Its pause, result, rejection, profiles and late join all hold, and the match goes on.
pub fn checkpoint_of_a_pause() -> Outcome {
    let frozen = restore(PAUSED)?;
    expect("the restored world", checksum_of(&frozen.room)?, AT_PAUSE)?;
    for mut rig in [frozen, restore(&paused()?.room.checkpoint()?)?] {
        let lobby = rig.room.lobby().ok_or("no lobby")?;
        let left = Vec::from_iter(lobby.members.iter().map(|member| member.pauses_left));
        expect("the pause", (lobby.paused_by, left), (Some(Seat(1)), vec![1, 0, 1]))?;

        rig.peers[2].client.request_resume()?;
        rig.peers[2].client.report_result(*b"red wins")?;
        rig.until_sent("Answers")?;
        rig.peers[1].client.request_resume()?;
        let tick = rig.room.tick() + 3;
        rig.until("three more ticks", |rig| rig.peers[0].client.tick() == tick)?;
        expect("the refusals", refusals(&rig.peers[2]), vec![RequestError::NotNow])?;
        let setup = rig.peers[0].client.setup().ok_or("no setup")?;
        expect("the profiles", &setup.profiles, &PROFILES.map(Vec::from).into())?;
        // Field 6 of seat 0's welcome: command 0, with the code 300.
        let is_told =
            |line: &str| line.contains("a <- Reliable Welcome") && line.ends_with("06 03 00 ac 02");
        expect("the rejection", rig.wire.text.lines().any(is_told), true)?;

        rig.room.kick(Seat(1), "replaced")?;
        expect("the late join", rig.room.invite(ticket(0xe5)).ok(), Some(Seat(1)))?;
        finish(&mut rig)?;
        let agreed = rig.events.iter().find_map(|event| match event {
            Event::Outcome(outcome) => Some((outcome.result.as_deref(), &outcome.agreed[..])),
            _ => None,
        });
        expect("the outcome", agreed, Some((Some(b"red wins"), &[Seat(0), Seat(2)])))?;
        expect("the desyncs", rig.room.stats().desyncs, 0)?;
    }
    Ok(())
}

fn write_replay() -> Outcome<Vec<u8>> {
    let mut rig = running()?;
    rig.peers[1].client.submit(&say("on record"))?;
    rig.run(4)?;
    finish(&mut rig)?;
    Ok(rig.replay)
}

/// The world is built from the profiles, so it verifies only if they are read.
pub fn replay_with_profiles() -> Outcome {
    expect("the replay's end", (0..).zip(play(REPLAY)?).last(), Some(AT_END))?;
    for replay in [REPLAY, &write_replay()?] {
        expect("the preamble", replay.get(..10), Some(b"LSREPLAY\x02\x00"))?;
        expect("the starting world", (0..).zip(play(replay)?).next(), Some(AFTER_LOBBY))?;
        let mut player = Player::new(Reader::new(replay), BUILD, World::default())?;
        let profiles = player.reader_mut().header()?.setup.profiles;
        expect("the profiles", profiles, PROFILES.map(Vec::from).into())?;
    }
    Ok(())
}
