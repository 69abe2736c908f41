//! Hands a live match of the `skirmish` example from one server process to another.
//!
//! The test starts its own program twice as the servers, and plays the bots on threads. Each step
//! waits for the one before it and never for a time, so a busy machine only makes it slower.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{self, Child, Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{env, thread};

use lockstep_room::{
    Client, ClientConfig, ClientEvent, ClientStatus, Event, Frame, Reason, Room, RoomConfig, Seat,
    Setup, Simulation, StateError, Ticket, codec, diff, replay,
};
use serde::{Deserialize, Serialize};
use skirmish::bot::Bot;
use skirmish::drive;
use skirmish::game::{Order, World};

const TEST: &str = "a_live_match_moves_to_another_process_and_every_command_runs_once";
/// Tell a process that it is a server, and where the checkpoint and the replay are.
const ROLE: &str = "HANDOVER_ROLE";
const FOLDER: &str = "HANDOVER_FOLDER";
/// Marks a server's lines among those of the test harness.
const MARK: &str = "server says: ";

const SEATS: u16 = 4;
/// How many commands each bot gives in each room, at least.
const COMMANDS: usize = 60;
/// Only a test that has failed waits this long.
const PATIENCE: Duration = Duration::from_secs(100);

#[derive(Serialize, Deserialize)]
struct Numbered {
    number: usize,
    order: Option<Order>,
    is_last: bool,
}

/// The game, and a list by seat of the commands that have run.
#[derive(Default, Serialize, Deserialize)]
struct Audited {
    game: World,
    numbers: [Vec<usize>; SEATS as usize],
    bots_done: u16,
}

impl Simulation for Audited {
    type Command = Numbered;

    fn start(&mut self, setup: &Setup) -> Result<(), StateError> {
        self.game.start(setup)
    }

    fn step(&mut self, frame: &Frame<'_, Numbered>) {
        let mut orders = Vec::new();
        for (issuer, command) in frame.commands() {
            self.numbers[issuer.seat().unwrap().index()].push(command.number);
            self.bots_done += u16::from(command.is_last);
            orders.extend(command.order.clone().map(|order| (*issuer, order)));
        }
        self.game.step(&Frame::new(frame.tick(), frame.seat_changes(), &orders));
    }

    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        codec::encode(self, out)
    }

    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        codec::decode_into(self, bytes)
    }
}

fn ticket(seat: u16) -> Ticket {
    Ticket::new([seat as u8; 16])
}

struct Server {
    is_first: bool,
    folder: PathBuf,
    replay: File,
    started: Instant,
}

impl Server {
    fn run(is_first: bool, folder: PathBuf) {
        let config = RoomConfig::builder(7)
            .tickets((0..SEATS).map(ticket))
            .record(true)
            .limbo(PATIENCE)
            .hello_timeout(PATIENCE)
            .silence_timeout(PATIENCE)
            .closing_timeout(PATIENCE);
        let config = config.build().unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        Self::say_and_wait(&listener.local_addr().unwrap().to_string());

        let mut room = if is_first {
            Room::new(config, Audited::default()).unwrap()
        } else {
            let checkpoint = fs::read(folder.join("checkpoint")).unwrap();
            Room::restore(config, Audited::default(), &checkpoint, 1).unwrap()
        };
        let replay = File::options().create(true).append(true).open(folder.join("replay")).unwrap();
        let mut server = Self { is_first, folder, replay, started: Instant::now() };
        drive::serve(&mut room, listener, &mut server).unwrap();

        let mut world = Vec::new();
        room.world().unwrap().save(&mut world).unwrap();
        fs::write(server.folder.join("world"), world).unwrap();
    }

    fn say_and_wait(words: &str) {
        println!("{MARK}{words}");
        io::stdin().lines().next().expect("the test has gone").unwrap();
    }
}

impl drive::Host<Audited> for Server {
    fn update(&mut self, room: &mut Room<Audited>) {
        assert!(self.started.elapsed() < 2 * PATIENCE, "the server is stuck: {room:?}");
        let world = room.world().unwrap();
        if world.bots_done >= SEATS {
            room.end();
        } else if self.is_first
            && world.numbers.iter().all(|numbers| numbers.len() >= COMMANDS)
            && room.players().any(|(_, player)| player.waiting_commands > 0)
        {
            Self::say_and_wait("ready");
            fs::write(self.folder.join("checkpoint"), room.hand_over().unwrap()).unwrap();
        }
    }

    fn on_event(&mut self, _: &mut Room<Audited>, event: Event) {
        assert!(!matches!(event, Event::Desync { .. } | Event::Left { .. }), "{event}");
    }

    fn record(&mut self, bytes: &[u8]) {
        self.replay.write_all(bytes).unwrap();
    }
}

/// A server, as the test sees it.
struct Process(Child, BufReader<process::ChildStdout>);

impl Process {
    fn start(role: &str, folder: &Path) -> Self {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args([TEST, "--exact", "--nocapture"]).env(ROLE, role).env(FOLDER, folder);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        Self(child, output)
    }

    fn hear(&mut self) -> String {
        let mut lines = (&mut self.1).lines().map(Result::unwrap);
        lines.find_map(|line| Some(line.split_once(MARK)?.1.into())).expect("the server has gone")
    }

    fn go_on(&mut self) {
        writeln!(self.0.stdin.as_ref().unwrap()).unwrap();
    }

    fn finish(&mut self) {
        assert!(self.0.wait().unwrap().success(), "a server failed");
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

/// Where the match is: a matchmaker's answer.
static ROOM: Mutex<Option<SocketAddr>> = Mutex::new(None);

/// Gives a command whenever it wakes, connected or not.
struct Player {
    bot: Bot,
    submitted: usize,
    /// How many it will give in all. It knows once it has reached the second room.
    total: Option<usize>,
    events: Vec<ClientEvent>,
}

impl drive::Player<Audited> for Player {
    fn update(&mut self, client: &mut Client<Audited>) {
        let Some(seat) = client.seat().filter(|_| self.total != Some(self.submitted)) else {
            return;
        };
        let order = self.bot.think(&client.world().game, seat, client.tick());
        let is_last = self.total == Some(self.submitted + 1);
        client.submit(&Numbered { number: self.submitted, order, is_last }).unwrap();
        self.submitted += 1;
    }

    fn on_event(&mut self, event: ClientEvent) {
        let is_welcome = |event: &ClientEvent| matches!(event, ClientEvent::Welcomed { .. });
        if is_welcome(&event) && self.events.iter().any(is_welcome) {
            self.total.get_or_insert(self.submitted + COMMANDS);
        }
        self.events.push(event);
    }

    fn room_address(&self) -> Option<SocketAddr> {
        *ROOM.lock().unwrap()
    }
}

fn play(seat: u16) -> (Client<Audited>, Player) {
    let config = ClientConfig::builder(ticket(seat)).connect_timeout(PATIENCE).build().unwrap();
    let mut client = Client::new(config, Audited::default());
    let mut player =
        Player { bot: Bot::new(seat.into()), submitted: 0, total: None, events: Vec::new() };
    drive::play(&mut client, &mut player);
    (client, player)
}

#[test]
fn a_live_match_moves_to_another_process_and_every_command_runs_once() {
    if let Ok(role) = env::var(ROLE) {
        return Server::run(role == "first", env::var_os(FOLDER).unwrap().into());
    }
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("handover-{}", process::id()));
    fs::remove_dir_all(&folder).ok();
    fs::create_dir_all(&folder).unwrap();
    let [mut first, mut second] = ["first", "second"].map(|role| Process::start(role, &folder));

    *ROOM.lock().unwrap() = Some(first.hear().parse().unwrap());
    first.go_on();
    let bots: Vec<_> = (0..SEATS).map(|seat| thread::spawn(move || play(seat))).collect();

    assert_eq!(first.hear(), "ready");
    *ROOM.lock().unwrap() = Some(second.hear().parse().unwrap());
    // Commands now wait in the room. Let more pile up unread in its sockets, too.
    thread::sleep(Duration::from_millis(200));
    first.go_on();
    first.finish();
    second.go_on();
    second.finish();

    let truth: Audited = codec::decode(&fs::read(folder.join("world")).unwrap()).unwrap();
    for (seat, bot) in (0..).map(Seat).zip(bots) {
        let (client, Player { submitted, events, .. }) = bot.join().unwrap();
        assert_eq!(client.status(), ClientStatus::Closed(Reason::Ended), "{seat}: {events:#?}");
        let lost = |event| matches!(event, &ClientEvent::CommandsLost { .. });
        assert!(!events.iter().any(lost), "{seat}: {events:#?}");
        assert_eq!(truth.numbers[seat.index()], Vec::from_iter(0..submitted), "{seat}");
        assert!(truth.game.armies[seat.index()].orders > 0, "{seat} gave no order");
        let differences = diff::values(&truth, client.world());
        assert!(differences.is_equal(), "{seat}: {differences}");
    }

    // The two recordings, one after the other, play as one match.
    let reader = replay::Reader::new(fs::read(folder.join("replay")).unwrap());
    let mut replay = replay::Player::new(reader, "", Audited::default()).unwrap();
    assert_eq!(replay.play_to_end(), Ok(replay::Ending::Ended));
    assert!(diff::values(&truth, replay.world()).is_equal());
    fs::remove_dir_all(folder).unwrap();
}
