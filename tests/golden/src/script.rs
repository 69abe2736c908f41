//! Short matches that between them send every kind of message about frames and worlds.

use std::time::Duration;

use lockstep_room::{
    ClientConfig, ClientConfigBuilder, ClientStatus, DelayPolicy, LagPolicy, Message, Prediction,
    Room, RoomConfig, RoomConfigBuilder, Seat, Simulation, Ticket,
};

use crate::Outcome;
use crate::rig::{Rig, Wire};
use crate::world::{Command, World};

pub const BUILD: &str = "golden";

pub fn config(seats: u16) -> RoomConfigBuilder {
    RoomConfig::builder(0x1234_5678_9abc)
        .build_id(BUILD)
        .seats(seats)
        .tick_rate(5)
        .seed(u64::MAX - 1)
        .setup_data(*b"map")
        .delay_policy(DelayPolicy::Fixed(2))
}

pub fn ticket(number: u8) -> Ticket {
    Ticket::new([number; 16])
}

pub fn client(number: u8) -> ClientConfigBuilder {
    ClientConfig::builder(ticket(number)).build_id(BUILD)
}

pub fn say(words: &str) -> Command {
    Command::Say(words.into())
}

pub struct Played {
    pub wire: Wire,
    pub replay: Vec<u8>,
    pub checkpoint: Vec<u8>,
    /// Of the room's world, when the checkpoint was written and at the end.
    pub checksums: [u64; 2],
}

pub fn with_a_world(protocol: u32) -> Outcome<Played> {
    let config = config(3)
        .tickets([0xa1, 0xb2, 0xc3].map(ticket))
        .spectator_tickets([ticket(0xd4)])
        .diagnose(true)
        .record(true)
        .keyframe_interval(Duration::from_secs(4))
        .build()?;
    let mut rig = Rig::speaking(protocol, Room::new(config.clone(), World::default())?);
    rig.note("A room with a world. Player a has only the reliable lane, and b has both.");
    let (a, b) = (rig.add(client(0xa1), false)?, rig.add(client(0xb2), true)?);
    rig.until_sent("Welcome")?;

    rig.note("Another protocol and another build are refused. The host gives up the third seat.");
    rig.forge(None, &[0, 99])?;
    rig.add(client(0xc3).build_id("other"), false)?;
    rig.run(2)?;
    rig.room.kick(Seat(2), "absent")?;

    rig.note("Commands, before and after datagrams are known to get through.");
    rig.peers[b].client.submit(&say("héllo"))?;
    rig.until_sent("HearingRun")?;
    rig.run(2)?;
    let far = Command::Move { unit: 70_000, by: (-1, i64::MIN) };
    rig.peers[a].client.submit(&Command::Queue(vec![far.clone(), say("go")]))?;
    rig.peers[b].client.submit(&far)?;
    rig.room.submit(&say("host"))?;
    rig.run(4)?;

    rig.note("A pause, in which spectator d comes.");
    rig.room.pause();
    rig.add(client(0xd4).spectator(true), false)?;
    rig.until_sent("Loaded")?;
    rig.room.resume();

    desyncs(&mut rig, a)?;

    rig.note("A handover. Everyone returns by frames.");
    let handover = rig.room.hand_over()?;
    rig.poll_room()?;
    rig.room = Room::restore(config, World::default(), &handover, 7)?;
    rig.until_sent("Welcome")?;
    rig.run(4)?;

    rig.note(
        "The golden checkpoint is written, with a command of a's and one of the host's waiting.",
    );
    rig.peers[a].client.submit(&far)?;
    rig.run(2)?;
    rig.room.submit(&say("carried over"))?;
    let checkpoint = rig.room.checkpoint()?;
    let digest = |rig: &Rig<World>| Outcome::Ok(rig.room.world().ok_or("no world")?.digest()?);
    let at_checkpoint = digest(&rig)?;

    rig.note("Player a sends a command that does not decode, and leaves. The host ends the match.");
    rig.forge(Some(a), &[0x80, 0, 0, 1, 0xff])?;
    rig.until_sent("CommandRefused")?;
    rig.peers[a].client.leave();
    rig.until_sent("Close")?;
    finish(&mut rig)?;
    let checksums = [at_checkpoint, digest(&rig)?];
    Ok(Played { wire: rig.wire, replay: rig.replay, checkpoint, checksums })
}

fn desyncs(rig: &mut Rig<World>, a: usize) -> Outcome {
    let faults = rig.peers[a].faults.clone();
    rig.note("Player a diverges and is diagnosed. It rejects one snapshot, and loads the next.");
    faults.step.set(true);
    faults.load.set(true);
    rig.until_sent("Loaded")?;

    rig.note("It diverges again, and can't save. The host calls the diagnosis off.");
    faults.step.set(true);
    faults.save.set(true);
    rig.until_sent("Probe")?;
    rig.run(1)?;
    rig.room.repair(Seat(0))?;

    rig.note("It reconnects with its spoiled world.");
    rig.run(1)?;
    rig.peers[a].client.reconnect();
    rig.until_sent("Loaded")?;
    rig.run(3)
}

pub fn relayed(protocol: u32) -> Outcome<Wire> {
    let mut rig = Rig::speaking(protocol, Room::relay(config(2).checksum_interval(2).build()?));
    rig.note("A relay room that checks every second tick. Its players tie, and the host picks a.");
    rig.add(client(0xa1), false)?;
    let b = rig.add(client(0xb2), false)?;
    rig.until_sent("Next")?;
    rig.peers[b].faults.step.set(true);
    rig.until_sent("Undecided")?;
    rig.room.pick(Seat(0))?;
    rig.until_sent("Loaded")?;
    finish(&mut rig)?;
    Ok(rig.wire)
}

/// The plain policy is a formula, and the round trip is given, so no tuning moves this either.
pub fn changing_delay(protocol: u32) -> Outcome<Wire> {
    let config = config(1).delay_policy(DelayPolicy::Plain).per_player_delay(true);
    let config = config.min_delay(2).start_delay(2).max_delay(3).delay_check_interval(4);
    let mut rig = Rig::speaking(protocol, Room::relay(config.build()?));
    rig.note("At double speed, a player's own input delay is announced and takes effect.");
    rig.room.set_speed(200)?;
    let a = rig.add(client(0xa1), false)?;
    rig.until_sent("Welcome")?;
    rig.room.handle(Message::rtt(0, Duration::from_millis(150)))?;
    rig.until("a longer delay", |rig| rig.peers[a].client.stats().delay == 3)?;
    if protocol >= 2 {
        rig.note("The player starts to predict, and has no more use for that delay.");
        rig.peers[a].client.predict(World::default(), Prediction::default());
        rig.until_sent("AimsItself")?;
    }
    Ok(rig.wire)
}

/// A client that steps one frame in each poll.
fn slow(number: u8) -> ClientConfigBuilder {
    client(number).max_steps_per_poll(1)
}

pub fn caught_up() -> Outcome<Wire> {
    let config = config(1).checksum_interval(1000).closing_timeout(Duration::ZERO);
    let mut rig = Rig::speaking(2, Room::new(config.build()?, World::default())?);
    rig.note("Player a steps too slowly for the speed, and says so. A snapshot catches it up.");
    rig.room.set_speed(1600)?;
    rig.add(slow(0xa1), true)?;
    rig.until_sent("Loaded")?;

    rig.note("The match ends before it gets there, so it is left to check itself.");
    rig.room.end();
    rig.until_sent("Close")?;
    Ok(rig.wire)
}

pub fn too_slow() -> Outcome<Wire> {
    let policy = LagPolicy::Remove(Duration::from_secs(1));
    let config = config(1).lag_policy(policy).checksum_interval(4).max_snapshot_bytes(16);
    let mut rig = Rig::speaking(2, Room::relay(config.build()?));
    rig.note("Player a's world outgrows a snapshot.");
    let a = rig.add(slow(0xa1), false)?;
    rig.peers[a].client.submit(&say("too many words"))?;
    rig.until_sent("WorldTooLarge")?;

    rig.note("The host speeds up, and a is removed for a reason that protocol 1 lacks.");
    rig.room.set_speed(400)?;
    rig.until_sent("Close")?;
    Ok(rig.wire)
}

pub fn large_world() -> Outcome<Wire> {
    let config = config(3).setup_data(*b"large").relay_keyframes(true);
    let mut rig = Rig::speaking(2, Room::relay(config.build()?));
    rig.wire.is_terse = true;
    rig.note(
        "A relay room gets a keyframe of a large world, compressed. It has no pieces of it yet.",
    );
    rig.add(client(0xa1), false)?;
    let b = rig.add(client(0xb2), false)?;
    rig.add(client(0xc3), false)?;
    rig.until_sent("Next")?;
    rig.until("the keyframe", |rig| rig.room.is_recoverable())?;
    rig.run(12)?;

    rig.note("Player b diverges. The others audit the donor. Only what differs goes up, and down.");
    rig.peers[b].faults.step.set(true);
    rig.until_sent("Loaded")?;
    Ok(rig.wire)
}

pub(crate) fn finish(rig: &mut Rig<impl Simulation>) -> Outcome {
    rig.room.end();
    rig.until("the end", |rig| {
        rig.peers.iter().all(|peer| matches!(peer.client.status(), ClientStatus::Closed(_)))
    })
}
