//! Has the release write a replay and a checkpoint of each kind, and compares them with those kept
//! in `tests/golden`. `tests/released_files.rs` opens the kept ones with today's source.
//!
//! `UPDATE_GOLDEN=1` writes them, for a new release or a new kind.

use std::fs;
use std::path::Path;
use std::time::Duration;

use cross_release::{Link, Released, Stage};
use golden::script::BUILD;
use golden::world::{Command, World};
use released::replay::{Player, Reader};
use released::{
    Client, ClientConfig, DelayPolicy, NoWorld, Room, RoomConfig, RoomConfigBuilder, Seat,
    Simulation, Ticket,
};

const FOLDER: &str = "../golden/0.1.0";
const PLAYERS: [u8; 4] = [0xa1, 0xb2, 0xc3, 0xd4];
const SPECTATOR: u8 = 0xe5;

type Game<W> = Stage<World, Room<W>>;

/// What differs between a room with a world and a relay room.
trait Kind: Simulation + Sized {
    const NAME: &str;
    fn open(config: RoomConfig) -> Room<Self>;
    fn restore(config: RoomConfig, checkpoint: &[u8]) -> Room<Self>;
    fn submit(room: &mut Room<Self>, command: &Command);
}

impl Kind for Released<World> {
    const NAME: &str = "world";

    fn open(config: RoomConfig) -> Room<Self> {
        Room::new(config, Self::default()).unwrap()
    }

    fn restore(config: RoomConfig, checkpoint: &[u8]) -> Room<Self> {
        Room::restore(config, Self::default(), checkpoint, 1).unwrap()
    }

    fn submit(room: &mut Room<Self>, command: &Command) {
        room.submit(command).unwrap();
    }
}

impl Kind for NoWorld {
    const NAME: &str = "relay";

    fn open(config: RoomConfig) -> Room<Self> {
        Room::relay(config)
    }

    fn restore(config: RoomConfig, checkpoint: &[u8]) -> Room<Self> {
        Room::restore_relay(config, checkpoint, 1).unwrap()
    }

    fn submit(room: &mut Room<Self>, command: &Command) {
        room.submit_any(command).unwrap();
    }
}

/// The match of `golden::script::config`.
fn config() -> RoomConfigBuilder {
    RoomConfig::builder(0x1234_5678_9abc)
        .build_id(BUILD)
        .tick_rate(5)
        .seed(u64::MAX - 1)
        .setup_data(*b"map")
        .delay_policy(DelayPolicy::Fixed(2))
        .tickets(PLAYERS.map(|number| Ticket::new([number; 16])))
        .spectator_tickets([Ticket::new([SPECTATOR; 16])])
        .keyframe_interval(secs(2))
        .record(true)
}

/// The history no longer reaches tick 0, so a world can only come from a snapshot.
fn with_keyframes() -> RoomConfigBuilder {
    config().relay_keyframes(true).history_frames(10).resync_frames(10)
}

fn secs(secs: u64) -> Duration {
    Duration::from_secs(secs)
}

fn say(words: &str) -> Command {
    Command::Say(words.into())
}

fn join<W: Kind>(game: &mut Game<W>, ticket: u8) {
    let config = ClientConfig::builder(Ticket::new([ticket; 16])).build_id(BUILD).build().unwrap();
    let client = Client::new(config, Released(World::default()));
    game.add(Box::new(client), Link { one_way: Duration::from_millis(20), datagrams: false });
}

/// Seat 0 has come, and seat 2 is kicked. Seats 1 and 3 are awaited.
fn lobby<W: Kind>(config: RoomConfigBuilder) -> Game<W> {
    let mut game = Stage::new(Box::new(W::open(config.build().unwrap())), 0);
    join(&mut game, PLAYERS[0]);
    game.room.kick(Seat(2), "absent").unwrap();
    game.run(secs(1));
    game
}

/// Seats 0 and 1 have played for some seconds, and seat 3 has left.
fn running<W: Kind>(config: RoomConfigBuilder) -> Game<W> {
    let mut game = lobby(config);
    join(&mut game, PLAYERS[1]);
    join(&mut game, PLAYERS[3]);
    play(&mut game, 2);
    game.peers[2].client.leave();
    play(&mut game, 5);
    game
}

fn play<W: Kind>(game: &mut Game<W>, seconds: usize) {
    for unit in 0..seconds {
        game.peers[unit % 2].client.submit(&Command::Move { unit, by: (-3, 1 << 40) });
        game.run(secs(1));
    }
}

/// Gives a command of seat 0's and one of the host's to a room that seals no frames.
fn queue_commands<W: Kind>(game: &mut Game<W>) {
    game.peers[0].client.submit(&say("from seat 0"));
    W::submit(&mut game.room, &say("from the host"));
    game.run(secs(1));
}

/// Replaces the room, plays on, and ends the match.
fn carry_on<W: Kind>(game: &mut Game<W>, checkpoint: &[u8]) {
    (0..2).for_each(|peer| game.cut(peer, Duration::ZERO));
    *game.room = W::restore(with_keyframes().build().unwrap(), checkpoint);
    game.room.resume();
    finish(game);
}

fn finish<W: Kind>(game: &mut Game<W>) {
    play(game, 3);
    game.room.end();
    game.run(secs(2));
}

#[derive(Default)]
struct Files {
    files: Vec<(String, Vec<u8>)>,
    /// A line for each file: its name, its last tick, and the world's checksum there.
    worlds: String,
}

impl Files {
    fn keep<W: Kind>(&mut self, name: &str, bytes: &[u8], tick: u64, whole_replay: &[u8]) {
        let world = Released(World::default());
        let mut player = Player::new(Reader::new(whole_replay), BUILD, world).unwrap();
        player.seek(tick).unwrap();
        let name = format!("{}-{name}", W::NAME);
        self.worlds += &format!("{name} {tick} {:016x}\n", player.world().0.digest().unwrap());
        self.files.push((name, bytes.to_vec()));
    }

    fn replay<W: Kind>(&mut self, name: &str, bytes: &[u8], whole_replay: &[u8]) {
        let tick = Reader::new(bytes).summary().unwrap().last_tick;
        self.keep::<W>(&format!("{name}.replay"), bytes, tick, whole_replay);
    }

    /// Keeps a checkpoint of the game as it is, and returns the match's replay.
    fn checkpoint<W: Kind>(&mut self, name: &str, mut game: Game<W>) -> Vec<u8> {
        let (bytes, tick) = (game.room.checkpoint().unwrap(), game.room.tick());
        game.room.start();
        game.room.end();
        game.run(secs(3));
        self.keep::<W>(&format!("{name}.checkpoint"), &bytes, tick, &game.replay);
        game.replay
    }

    fn steady<W: Kind>(&mut self) {
        let mut game = lobby::<W>(config());
        queue_commands(&mut game);
        self.checkpoint("lobby", game);

        let delayed = with_keyframes().spectator_delay(secs(4));
        self.checkpoint("delayed", running::<W>(delayed));

        let ended = self.checkpoint("running", running::<W>(with_keyframes()));
        self.replay::<W>("ended", &ended, &ended);
        self.replay::<W>("cut", &ended[..ended.len() * 2 / 3], &ended);
    }

    fn handover<W: Kind>(&mut self) {
        let mut game = running::<W>(with_keyframes());
        game.room.set_speed(200).unwrap();
        game.room.pause();
        queue_commands(&mut game);
        let (tick, checkpoint) = (game.room.tick(), game.hand_over());
        let first = game.replay.clone();
        carry_on(&mut game, &checkpoint);
        self.keep::<W>("paused.checkpoint", &checkpoint, tick, &game.replay);
        self.replay::<W>("handed-over", &first, &game.replay);
        self.replay::<W>("appended", &game.replay, &game.replay);
    }

    /// The room crashes just as it has recorded a batch, so the next segment can also be appended.
    fn crash<W: Kind>(&mut self) {
        let mut game = running::<W>(with_keyframes());
        while Reader::new(&game.replay).summary().unwrap().last_tick < game.room.tick() {
            game.step();
        }
        let (checkpoint, recorded) = (game.room.checkpoint().unwrap(), game.replay.len());
        carry_on(&mut game, &checkpoint);
        self.replay::<W>("after-crash", &game.replay[recorded..], &game.replay);
        self.replay::<W>("appended-after-crash", &game.replay, &game.replay);
    }

    fn of_kind<W: Kind>(&mut self) {
        self.steady::<W>();
        self.handover::<W>();
        self.crash::<W>();
    }
}

#[test]
fn the_release_wrote_the_kept_files() {
    let mut made = Files::default();
    made.of_kind::<Released<World>>();
    made.of_kind::<NoWorld>();
    made.checkpoint("no-keyframe", running::<NoWorld>(config().history_frames(200)));
    made.files.push(("worlds.txt".into(), made.worlds.into()));

    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(FOLDER);
    for (name, bytes) in &made.files {
        if std::env::var_os("UPDATE_GOLDEN").is_some_and(|value| value == "1") {
            fs::create_dir_all(&folder).unwrap();
            fs::write(folder.join(name), bytes).unwrap();
        }
        assert!(fs::read(folder.join(name)).unwrap() == *bytes, "{name} differs");
    }
    assert_eq!(fs::read_dir(folder).unwrap().count(), made.files.len());
}
