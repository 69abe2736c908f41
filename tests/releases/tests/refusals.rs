//! What the release can't take part in, it refuses by name.

use std::time::Duration;

use cross_release::{Link, Note, Released, Stage};
use golden::script::{BUILD, config};
use golden::world::World;
use released::{Client, ClientConfig, RestoreError, Room, RoomConfig, Ticket, replay};

#[test]
fn a_released_client_is_told_once_that_a_room_needs_protocol_2() {
    let room = today::Room::relay(config(1).min_protocol(2).build().unwrap());
    let mut stage = Stage::<World, _>::new(Box::new(room), 0);
    let config = ClientConfig::builder(Ticket::new([1; 16])).build_id(BUILD).build().unwrap();
    let client = Client::new(config, Released(World::default()));
    stage.add(Box::new(client), Link { one_way: Duration::from_millis(20), datagrams: false });
    stage.run(Duration::from_secs(5));
    let refusal = Note::Closed("ProtocolMismatch { room: 2, client: 1 }".into());
    assert_eq!((&stage.peers[0].notes, &stage.peers[0].offers), (&vec![refusal], &vec![1]));
}

#[test]
fn the_release_calls_a_checkpoint_of_format_2_newer() {
    let checkpoint = include_bytes!("../../golden/v2/checkpoint.bin");
    let restored = Room::restore_relay(RoomConfig::builder(1).build().unwrap(), checkpoint, 1);
    assert!(matches!(restored, Err(RestoreError::NewerVersion(2))));
}

#[test]
fn the_release_calls_a_replay_of_format_2_newer() {
    let file = include_bytes!("../../../src/replay/tests/format2.bin");
    let summary = replay::Reader::new(&file[..]).summary();
    assert!(matches!(summary, Err(replay::Error::NewerVersion { .. })), "{summary:?}");
}
