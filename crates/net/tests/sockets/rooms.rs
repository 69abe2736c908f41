//! Rooms that hang, panic or fill a disk, beside one that must not notice.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use lockstep_room::replay::{self, Reader};
use lockstep_room::{Frame, Setup, StateError};
use parking_lot::RwLock;
use tokio::io::AsyncReadExt;

use crate::stage::*;

/// Hangs in one of its calls for as long as the test holds the lock.
struct Hanging {
    call: &'static str,
    lock: Arc<RwLock<()>>,
    hung: Arc<AtomicUsize>,
}

impl Hanging {
    fn hang(&self, call: &str) {
        if call == self.call {
            self.hung.fetch_add(1, Ordering::Relaxed);
            drop(self.lock.read());
        }
    }
}

impl Simulation for Hanging {
    type Command = u32;

    fn start(&mut self, _: &Setup) -> Result<(), StateError> {
        self.hang("start");
        Ok(())
    }
    fn step(&mut self, _: &Frame<'_, u32>) {
        self.hang("step");
    }
    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        self.hang("save");
        Ledger::default().save(out)
    }
    fn load(&mut self, _: &[u8]) -> Result<(), StateError> {
        Ok(())
    }
    /// No player's, so each is sent a snapshot.
    fn checksum(&self, _: &mut Vec<u8>) -> Result<u64, StateError> {
        Ok(1)
    }
}

/// The runtime has one thread, so any call of a world on it would stop everything.
#[tokio::test]
#[expect(clippy::await_holding_lock, reason = "only the worlds wait for it")]
async fn worlds_that_hang_hold_up_no_other_room() {
    let stage = Stage::new().await;
    let (lock, hung) = (Arc::new(RwLock::new(())), Arc::new(AtomicUsize::new(0)));
    let held = lock.write();
    let mut victims = Vec::new();
    for (match_id, call) in (1..).zip(["start", "step", "save"]) {
        let config = config(match_id, 1).lobby(call == "start").lobby_leader(call == "start");
        let config = config.auto_start(call != "start").build().unwrap();
        let world = Hanging { call, lock: lock.clone(), hung: hung.clone() };
        stage.host.open(Room::new(config, world).unwrap()).unwrap();
        victims.push(stage.player(match_id, 0, Transport::WebSocket));
    }
    victims[0].dialer.client_mut().request_start().unwrap();
    play(&mut victims, |_| hung.load(Ordering::Relaxed) == 3).await;

    let (room, mut players) = stage.duel(config(9, 2)).await;
    end_undisturbed(&room, &mut players).await;
    drop(held);
}

#[tokio::test]
async fn a_room_that_panics_ends_alone_and_records_the_fatal_frame() {
    let stage = Stage::new().await;
    let (bystander, mut bystanders) = stage.duel(config(1, 2)).await;
    let (writer, mut disk) = tokio::io::duplex(1 << 20);
    let room = stage.host.open_recorded(room(config(2, 2).record(true)), writer).unwrap();
    let mut players = stage.pair(2);
    beside(&mut bystanders, async {
        play_ticks(&mut players, 10).await;
        players[0].dialer.client_mut().submit(&FATAL).unwrap();
        play(&mut players, |players| players.iter().all(|it| it.dialer.is_finished())).await;
    })
    .await;
    end_undisturbed(&bystander, &mut bystanders).await;

    let reason = Reason::WorldFailed("the room panicked".into());
    players
        .iter()
        .for_each(|player| assert_eq!(player.status(), ClientStatus::Closed(reason.clone())));
    assert_eq!(closing_reason(stage.player(2, 0, Transport::Quic)).await, reason);
    assert_eq!(room.finished().await.panic.unwrap(), "the fatal command");
    assert!(room.call(|_| ()).await.is_err());

    let mut file = Vec::new();
    disk.read_to_end(&mut file).await.unwrap();
    let playing = || replay::Player::new(Reader::new(&file), "", Ledger::default())?.play_to_end();
    let panic = std::panic::catch_unwind(playing).unwrap_err();
    assert_eq!(panic.downcast_ref(), Some(&"the fatal command"));
}

#[tokio::test]
async fn a_call_that_panics_ends_its_room() {
    let stage = Stage::new().await;
    let (room, [player, _]) = stage.duel(config(1, 2)).await;
    assert!(room.call::<()>(|_| panic!("oops")).await.is_err());
    assert!(matches!(closing_reason(player).await, Reason::WorldFailed(_)));
}

#[tokio::test]
async fn a_full_disk_ends_the_recording_and_not_the_match() {
    let stage = Stage::new().await;
    let disk = std::io::Cursor::new(Box::<[u8]>::from([0; 200]));
    let room = stage.host.open_recorded(room(config(1, 2).record(true)), disk).unwrap();
    let mut players = stage.pair(1);
    play_ticks(&mut players, 60).await;
    end_undisturbed(&room, &mut players).await;
    assert_eq!(room.finished().await.replay_error.unwrap().kind(), std::io::ErrorKind::WriteZero);
}

#[test]
fn a_host_refuses_what_it_could_not_run() {
    let host = Host::default();
    let open = |config| host.open(room(config)).map(drop);
    assert_eq!(open(config(1, 1)), Err(OpenError::NoRuntime));
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        assert_eq!(
            [open(config(1, 1)), open(config(1, 1))],
            [Ok(()), Err(OpenError::MatchInUse(1))]
        );
        assert_eq!(open(config(2, 1).record(true)), Err(OpenError::NoWriter));
        let unrecorded = host.open_recorded(room(config(2, 1)), tokio::io::sink());
        assert_eq!(unrecorded.unwrap_err(), OpenError::NotRecording);
    });
}
