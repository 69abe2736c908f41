//! The same match in ggrs: a mesh of peers in lockstep mode, over in-memory sockets.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use bench_driver::WARM_UP;
use bench_driver::world::{Tally, command};
use ggrs::{
    Config, GgrsRequest, InputStatus, Message, NonBlockingSocket, P2PSession, PlayerType,
    PredictRepeatLast, SessionBuilder, SessionState,
};

const INPUT_DELAY: usize = 3;
const KEPT: usize = 2 * (INPUT_DELAY + 1);
/// The handshake takes five round trips.
const HANDSHAKE_ROUNDS: usize = 100;

struct Game;

impl Config for Game {
    /// Eight bytes in bincode, and quicker there than an array.
    type Input = u64;
    type InputPredictor = PredictRepeatLast;
    type State = Tally;
    type Address = usize;
}

/// Holds each packet decoded, so that the sockets need no buffer for each.
struct Network {
    inboxes: Vec<RefCell<Vec<(usize, Message)>>>,
    packet: RefCell<Vec<u8>>,
    bytes: Cell<usize>,
}

struct Socket {
    address: usize,
    network: Rc<Network>,
}

impl NonBlockingSocket<usize> for Socket {
    /// Encodes and decodes as ggrs's own UDP socket does, but into a buffer that is reused.
    fn send_to(&mut self, message: &Message, to: &usize) {
        let network = &self.network;
        let mut packet = network.packet.borrow_mut();
        packet.clear();
        bincode::serialize_into(&mut *packet, message).expect("a message encodes");
        network.bytes.set(network.bytes.get() + packet.len());
        let message = bincode::deserialize(&packet).expect("a message decodes");
        network.inboxes[*to].borrow_mut().push((self.address, message));
    }

    fn receive_all_messages(&mut self) -> Vec<(usize, Message)> {
        self.network.inboxes[self.address].take()
    }
}

struct Peer {
    session: P2PSession<Game>,
    /// The latest, by frame, since peers run a little apart.
    worlds: [Tally; KEPT],
    steps: usize,
}

pub struct Mesh {
    peers: Vec<Peer>,
    network: Rc<Network>,
}

impl Mesh {
    /// A match in its steady state.
    pub fn warm(players: u16) -> Self {
        let players = usize::from(players);
        let network = Rc::new(Network {
            inboxes: (0..players).map(|_| RefCell::default()).collect(),
            packet: RefCell::default(),
            bytes: Cell::new(0),
        });
        let peer = |address| {
            let socket = Socket { address, network: Rc::clone(&network) };
            let session = session(players, socket).expect("the settings are valid");
            Peer { session, worlds: Default::default(), steps: 0 }
        };
        let mut mesh = Self { peers: (0..players).map(peer).collect(), network };
        for _ in 0..HANDSHAKE_ROUNDS {
            mesh.peers.iter_mut().for_each(|peer| peer.session.poll_remote_clients());
        }
        assert!(mesh.peers.iter().all(|p| p.session.current_state() == SessionState::Running));
        mesh.run(WARM_UP);
        mesh
    }

    pub fn run(&mut self, frames: usize) {
        for _ in 0..frames {
            (0..).zip(&mut self.peers).for_each(|(player, peer)| peer.advance(player));
        }
    }

    /// Runs `work`, and panics unless it moved every peer on by `frames` frames, to the same new
    /// world. Afterwards [`Self::bytes_sent`] is that of those frames.
    pub fn checked<T>(&mut self, frames: usize, work: impl FnOnce(&mut Self) -> T) -> T {
        let before: Vec<_> = self.peers.iter().map(|peer| peer.steps).collect();
        let old_world = self.agreed_world();
        self.network.bytes.set(0);
        let result = work(self);
        for (peer, steps) in self.peers.iter().zip(before) {
            assert_eq!(peer.steps, steps + frames);
        }
        assert_ne!(self.agreed_world(), old_world);
        result
    }

    /// The world of the last frame that all have stepped.
    fn agreed_world(&self) -> Tally {
        let frame = self.peers.iter().map(|peer| peer.steps).min().unwrap_or(0);
        let world = self.peers[0].worlds[frame % KEPT];
        assert!(self.peers.iter().all(|peer| peer.worlds[frame % KEPT] == world));
        world
    }

    /// By all peers together. As many are received.
    pub fn bytes_sent(&self) -> usize {
        self.network.bytes.get()
    }
}

impl Peer {
    fn advance(&mut self, player: u16) {
        let input = command(self.steps as u64, player);
        self.session.add_local_input(player.into(), input).expect("the player is local");
        for request in self.session.advance_frame().expect("the session runs") {
            let GgrsRequest::AdvanceFrame { inputs } = request else {
                panic!("lockstep neither saves nor loads");
            };
            let mut world = self.worlds[self.steps % KEPT];
            for (input, status) in inputs {
                assert_eq!(status, InputStatus::Confirmed);
                world.add(input);
            }
            self.steps += 1;
            self.worlds[self.steps % KEPT] = world;
        }
    }
}

fn session(players: usize, socket: Socket) -> Result<P2PSession<Game>, ggrs::GgrsError> {
    let mut builder = SessionBuilder::new()
        .with_num_players(players)?
        .with_fps(30)?
        .with_max_prediction_window(0)
        .with_input_delay(INPUT_DELAY);
    for player in 0..players {
        let is_local = player == socket.address;
        let kind = if is_local { PlayerType::Local } else { PlayerType::Remote(player) };
        builder = builder.add_player(kind, player)?;
    }
    builder.start_p2p_session(socket)
}
