//! The duel in ggrs: two peers with rollback and no input delay.
//!
//! ggrs reads the wall clock only to repeat lost packets, to keep a quiet link alive, to time a peer out,
//! and for the ping behind its advice to wait. This link loses nothing, and neither peer runs ahead, so
//! none of that bears on the figures.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use ggrs::{
    Config, GgrsError, GgrsRequest, Message, NonBlockingSocket, P2PSession, PlayerType,
    PredictRepeatLast, SessionBuilder, SessionState,
};

use crate::game::{Paddles, Work};
use crate::input::{Change, LENGTH};
use crate::screens::Screens;
use crate::{Side, TICK_RATE};

/// Half a second, as in this crate. The default of 8 frames would make sparse saving roll back more often.
const PREDICTION_WINDOW: usize = TICK_RATE as usize / 2;
/// The handshake takes five round trips.
const HANDSHAKE_ROUNDS: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub enum Saving {
    EveryFrame,
    Sparse,
}

struct Game;

impl Config for Game {
    type Input = i8;
    type InputPredictor = PredictRepeatLast;
    type State = Paddles;
    type Address = usize;
}

#[derive(Default)]
struct Network {
    now: Duration,
    one_way: Duration,
    /// Each packet with the time that it arrives.
    inboxes: [VecDeque<(Duration, Message)>; 2],
}

struct Socket {
    address: usize,
    network: Rc<RefCell<Network>>,
}

impl NonBlockingSocket<usize> for Socket {
    fn send_to(&mut self, message: &Message, to: &usize) {
        let Network { now, one_way, inboxes } = &mut *self.network.borrow_mut();
        inboxes[*to].push_back((*now + *one_way, message.clone()));
    }

    fn receive_all_messages(&mut self) -> Vec<(usize, Message)> {
        let Network { now, inboxes, .. } = &mut *self.network.borrow_mut();
        let inbox = &mut inboxes[self.address];
        let arrived = inbox.partition_point(|packet| packet.0 <= *now);
        inbox.drain(..arrived).map(|packet| (1 - self.address, packet.1)).collect()
    }
}

struct Peer {
    session: P2PSession<Game>,
    world: Paddles,
}

/// `rtt` is between the peers. Panics unless the worlds agree.
pub fn play(changes: &[Change], rtt: Duration, saving: Saving) -> Side {
    let network = Rc::<RefCell<Network>>::default();
    let mut peers = [0, 1].map(|address| {
        let session = session(Socket { address, network: Rc::clone(&network) }, saving);
        Peer { session: session.expect("the settings are valid"), world: Paddles::default() }
    });
    for _ in 0..HANDSHAKE_ROUNDS {
        peers.iter_mut().for_each(|peer| peer.session.poll_remote_clients());
    }
    assert!(peers.iter().all(|peer| peer.session.current_state() == SessionState::Running));
    network.borrow_mut().one_way = rtt / 2;

    let (mut work, mut screens) = (Work::default(), Screens::default());
    let (mut held, mut to_come) = ([0; 2], changes.iter().peekable());
    let frames = LENGTH.as_secs() * u64::from(TICK_RATE);
    // The peers step half a tick apart. In step, each input would arrive at the very instant of a frame.
    for (turn, player) in (0..2 * frames as u32).zip([0, 1].into_iter().cycle()) {
        let now = Duration::from_secs(turn.into()) / (2 * TICK_RATE);
        network.borrow_mut().now = now;
        while let Some(change) = to_come.next_if(|change| change.at <= now) {
            held[change.player] = change.direction;
        }
        peers[player].advance(player, held[player], &mut work);
        screens.note(player, &peers[player].world, now);
    }
    assert!(peers.iter().all(|peer| peer.session.current_frame() == frames as i32));
    assert_eq!(peers[0].world, peers[1].world);
    Side::new(work, frames, &screens, changes)
}

impl Peer {
    fn advance(&mut self, player: usize, held: i8, work: &mut Work) {
        self.session.add_local_input(player, held).expect("the player is local");
        for request in self.session.advance_frame().expect("the session runs") {
            match request {
                GgrsRequest::SaveGameState { cell, frame } => {
                    work.saves += 1;
                    cell.save(frame, Some(self.world.clone()), None);
                }
                GgrsRequest::LoadGameState { cell, .. } => {
                    work.loads += 1;
                    self.world = cell.load().expect("the frame was saved");
                }
                GgrsRequest::AdvanceFrame { inputs } => {
                    work.steps += 1;
                    self.world.step([inputs[0].0, inputs[1].0]);
                }
            }
        }
    }
}

fn session(socket: Socket, saving: Saving) -> Result<P2PSession<Game>, GgrsError> {
    let other = 1 - socket.address;
    SessionBuilder::new()
        .with_num_players(2)?
        .with_fps(TICK_RATE as usize)?
        .with_input_delay(0)
        .with_max_prediction_window(PREDICTION_WINDOW)
        .with_sparse_saving_mode(saving == Saving::Sparse)
        // So that a busy machine is not taken for a lost peer.
        .with_disconnect_timeout(LENGTH)
        .add_player(PlayerType::Local, socket.address)?
        .add_player(PlayerType::Remote(other), other)?
        .start_p2p_session(socket)
}
