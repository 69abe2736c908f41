//! Replays and checkpoints that release 0.1.0 wrote, which every later one must open.
//!
//! They are of one match, which `tests/releases/tests/files.rs` stages. Seats 0 and 1 play, seat 2
//! was kicked in the lobby, and seat 3 left after the start.

use std::fs;
use std::path::Path;
use std::time::Duration;

use golden::rig::Rig;
use golden::script::{self, BUILD, client};
use golden::world::{Command, World};
use lockstep_room::replay::{Ending, Error, Player, Reader};
use lockstep_room::{
    ClientStatus, NoWorld, Phase, Reason, Room, RoomConfig, RoomConfigBuilder, Seat, SeatState,
    Simulation, Tick,
};

const KINDS: [&str; 2] = ["world", "relay"];
const PLAYERS: [u8; 2] = [0xa1, 0xb2];
const KICKED: u8 = 0xc3;
const LEAVER: u8 = 0xd4;
const SPECTATOR: u8 = 0xe5;

/// A tick, and the world's checksum there.
type Mark = (Tick, u64);

/// A kept file, and where the release's own world stood at its last tick.
fn kept(name: &str) -> (Vec<u8>, Mark) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden/0.1.0");
    let worlds = fs::read_to_string(folder.join("worlds.txt")).unwrap();
    let line = worlds.lines().find_map(|line| line.strip_prefix(name)).expect(name);
    let (tick, checksum) = line.trim().split_once(' ').unwrap();
    let mark = (tick.parse().unwrap(), u64::from_str_radix(checksum, 16).unwrap());
    (fs::read(folder.join(name)).unwrap(), mark)
}

fn mark(world: &World) -> Mark {
    (world.state.tick, world.digest().unwrap())
}

fn player(replay: &[u8]) -> Player<World, &[u8]> {
    Player::new(Reader::new(replay), BUILD, World::default()).unwrap()
}

#[test]
fn whole_replays_play_to_their_end_and_seek() {
    let replays = [
        ("ended", Ending::Ended),
        ("handed-over", Ending::HandedOver),
        ("appended", Ending::Ended),
        ("appended-after-crash", Ending::Ended),
    ];
    for kind in KINDS {
        for (name, ending) in replays {
            let (bytes, end) = kept(&format!("{kind}-{name}.replay"));
            let mut player = player(&bytes);
            let mut marks = vec![mark(player.world())];
            while player.step().unwrap().is_some() {
                marks.push(mark(player.world()));
            }
            assert_eq!(player.play_to_end(), Ok(ending), "{kind} {name}");
            assert_eq!((marks.last(), player.verified_tick()), (Some(&end), Some(end.0)));
            for &(tick, checksum) in marks.iter().rev() {
                player.seek(tick).unwrap();
                assert_eq!(mark(player.world()), (tick, checksum), "{kind} {name}");
            }
        }
    }
}

#[test]
fn cut_replays_play_to_their_last_whole_record() {
    for kind in KINDS {
        let (bytes, end) = kept(&format!("{kind}-cut.replay"));
        let mut player = player(&bytes);
        let result = player.play_to_end();
        assert!(matches!(result, Err(Error::Cut { tick, .. }) if tick == end.0), "{result:?}");
        assert_eq!(mark(player.world()), end);
    }
}

#[test]
fn a_replay_begun_after_a_crash_plays_from_its_keyframe() {
    let (bytes, end) = kept("world-after-crash.replay");
    assert_ne!(Reader::new(&bytes).header().unwrap().first_tick, 0);
    let mut player = player(&bytes);
    assert_eq!(player.play_to_end(), Ok(Ending::Ended));
    assert_eq!(mark(player.world()), end);
}

#[test]
fn a_relay_replay_begun_after_a_crash_reads_whole_but_has_no_keyframe() {
    let (bytes, end) = kept("relay-after-crash.replay");
    let summary = Reader::new(&bytes).summary().unwrap();
    assert_eq!((summary.last_tick, summary.ending), (end.0, Some(Ending::Ended)));
    let player = Player::new(Reader::new(&bytes), BUILD, World::default());
    let result = player.and_then(|mut player| player.play_to_end());
    assert!(matches!(result, Err(Error::NoKeyframe { .. })), "{result:?}");
}

/// It names no tickets, since those must come from the checkpoint.
fn config() -> RoomConfigBuilder {
    script::config(4).spectators(1).record(true)
}

fn with_world(config: RoomConfig, checkpoint: &[u8]) -> Room<World> {
    Room::restore(config, World::default(), checkpoint, 9).unwrap()
}

fn as_relay(config: RoomConfig, checkpoint: &[u8]) -> Room<NoWorld> {
    Room::restore_relay(config, checkpoint, 9).unwrap()
}

type Restore<S> = fn(RoomConfig, &[u8]) -> Room<S>;

/// Restores a checkpoint and pauses. Both players return with no world, and must get the release's.
fn rejoined<S: Simulation>(name: &str, config: RoomConfigBuilder, restore: Restore<S>) -> Rig<S> {
    let (bytes, at) = kept(&format!("{name}.checkpoint"));
    let mut rig = Rig::new(restore(config.auto_start(false).build().unwrap(), &bytes));
    assert_eq!(rig.room.tick(), at.0);
    assert_eq!(rig.room.is_paused(), name.ends_with("paused"));
    rig.room.pause();
    for ticket in PLAYERS {
        rig.add(client(ticket), ticket == PLAYERS[1]).unwrap();
    }
    rig.run(20).unwrap();
    for (seat, peer) in (0..).map(Seat).zip(&rig.peers) {
        assert_eq!((peer.client.seat(), mark(peer.client.world())), (Some(seat), at), "{name}");
    }
    rig
}

fn refusal<S: Simulation>(rig: &mut Rig<S>, ticket: u8) -> Option<Reason> {
    let peer = rig.add(client(ticket), false).unwrap();
    rig.run(10).unwrap();
    match rig.peers[peer].client.status() {
        ClientStatus::Closed(reason) => Some(reason),
        _ => None,
    }
}

/// Resumes, gives one more command, and ends the match. Returns the players' last world.
fn play_on<S: Simulation>(rig: &mut Rig<S>) -> Mark {
    rig.room.resume();
    rig.run(10).unwrap();
    rig.peers[1].client.submit(&Command::Say("played on".into())).unwrap();
    rig.run(10).unwrap();
    rig.room.end();
    rig.until("the end", |rig| rig.room.phase() == Phase::Finished).unwrap();

    let stats = rig.room.stats();
    assert_eq!(stats.desyncs, 0);
    for peer in &rig.peers[..PLAYERS.len()] {
        assert_eq!(peer.client.world().state.last_words, "played on");
        assert_eq!(Some(mark(peer.client.world())), stats.checksum);
    }
    mark(rig.peers[0].client.world())
}

fn assert_waiting_commands_run<S: Simulation>(rig: &mut Rig<S>) {
    rig.room.resume();
    rig.run(10).unwrap();
    assert_eq!(rig.room.stats().commands, 2);
    assert_eq!(rig.peers[1].client.world().state.last_words, "from seat 0");
}

#[test]
fn a_lobby_keeps_its_seats_and_commands() {
    fn check<S: Simulation>(name: &str, restore: Restore<S>) {
        let mut rig = rejoined(name, config(), restore);
        assert_eq!(rig.room.phase(), Phase::Lobby);
        assert_eq!(rig.room.player(Seat(3)).unwrap().state, SeatState::Reserved);
        assert_eq!(refusal(&mut rig, KICKED), Some(Reason::Kicked("absent".into())));
        rig.room.start();
        assert_waiting_commands_run(&mut rig);
        play_on(&mut rig);
    }
    check("world-lobby", with_world);
    check("relay-lobby", as_relay);
}

#[test]
fn a_running_match_keeps_its_tickets_in_either_kind_of_room() {
    fn check<S: Simulation>(name: &str, restore: Restore<S>) {
        let mut rig = rejoined(name, config(), restore);
        assert_eq!(refusal(&mut rig, KICKED), Some(Reason::Kicked("absent".into())));
        assert_eq!(refusal(&mut rig, LEAVER), Some(Reason::Left));
        assert_eq!(refusal(&mut rig, 0xff), Some(Reason::UnknownTicket));
        play_on(&mut rig);
    }
    for name in ["world-running", "relay-running", "relay-no-keyframe"] {
        check(name, with_world);
        check(name, as_relay);
    }
}

#[test]
fn a_paused_handover_keeps_its_pace_and_commands_and_its_replay_goes_on() {
    fn check<S: Simulation>(kind: &str, restore: Restore<S>) {
        let mut rig = rejoined(&format!("{kind}-paused"), config(), restore);
        assert_eq!(rig.room.speed(), 200);
        assert_waiting_commands_run(&mut rig);
        let end = play_on(&mut rig);

        let appended = [kept(&format!("{kind}-handed-over.replay")).0, rig.replay].concat();
        let mut player = player(&appended);
        assert_eq!(player.play_to_end(), Ok(Ending::Ended));
        assert_eq!(mark(player.world()), end);
    }
    check("world", with_world);
    check("relay", as_relay);
}

#[test]
fn a_delayed_spectator_starts_from_a_kept_keyframe() {
    fn check<S: Simulation>(kind: &str, restore: Restore<S>) {
        let config = config().spectator_delay(Duration::from_secs(4));
        let config = config.keyframe_interval(Duration::from_secs(2));
        let mut rig = rejoined(&format!("{kind}-delayed"), config, restore);
        let spectator = rig.add(client(SPECTATOR).spectator(true), false).unwrap();
        rig.run(20).unwrap();

        let (replay, _) = kept(&format!("{kind}-ended.replay"));
        let mut player = player(&replay);
        player.seek(rig.room.tick() - 4 * u64::from(rig.room.config().setup().tick_rate)).unwrap();
        let watching = &rig.peers[spectator].client;
        assert_eq!((mark(watching.world()), watching.stats().snapshots), (mark(player.world()), 1));
        play_on(&mut rig);
    }
    check("world", with_world);
    check("relay", as_relay);
}
