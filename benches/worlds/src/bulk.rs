//! Worlds of many megabytes, which save at the speed of a copy.

use std::time::Duration;

use lockstep_room::testkit::{Link, Match};
use lockstep_room::{
    Client, ClientConfig, ClientOutput, Message, Output, Room, RoomConfig, RoomConfigBuilder,
    Ticket,
};
use test_common::{Terrain, noise};

use crate::{repair, timed};

const MB: usize = 1_000_000;

fn config(seats: u16) -> RoomConfigBuilder {
    RoomConfig::builder(1).seats(seats).max_snapshot_bytes(200 * MB)
}

pub fn report() {
    println!("A world of 10 MB that does not compress, repaired after it changed in 60 places");
    let world = || Terrain::new(noise(1, 10 * MB), 30);
    let build = |config: RoomConfigBuilder| config.build().expect("it is valid");
    for (name, mut game) in [
        ("with a world", Match::new(build(config(3)), world)),
        ("relay", Match::relay(build(config(3)), world)),
        ("relay with keyframes", Match::relay(build(config(3).relay_keyframes(true)), world)),
    ] {
        game.join_all(Link::ms(40));
        game.run(Duration::from_secs(5));
        let costs = repair(&mut game, |world| world.dig(60));
        println!(
            "  {name}: {} kB for the player, and {} kB for any other",
            costs[0],
            costs[1].max(costs[2])
        );
    }

    println!("A world of 100 MB, of which half compresses");
    let ground = Vec::from_iter(
        noise(1, 100 * MB)
            .into_iter()
            .enumerate()
            .map(|(at, it)| if at % 64 < 32 { it } else { 0 }),
    );
    let world = || Terrain::new(ground.clone(), u32::MAX);
    let save = timed(|| ground.clone()).1;
    for compress in [false, true] {
        let mut room =
            Room::new(build(config(1).compress_files(compress)), world()).expect("it starts");
        room.start();
        let mut time = Duration::ZERO;
        let heap =
            allocation_counter::measure(|| time = timed(|| room.checkpoint().expect("it runs")).1)
                .bytes_max;
        println!(
            "  a checkpoint, compressed {compress}: {} MB more heap, {time:.0?}",
            heap / MB as u64
        );
    }
    let room =
        Room::new(build(config(1).record(true).compress_files(true)), world()).expect("it starts");
    let (saving, others) = longest_wakes(room);
    println!(
        "  a download and a compressed keyframe: a wake that saves takes {saving:.0?} a save, and a plain copy {save:.0?}"
    );
    println!("  the longest other wake takes {others:.1?}");
}

/// A player who has no ground is repaired, while the room writes a keyframe. The room is woken each millisecond.
/// Returns the longest wake in which it saved, for each save, and the longest other.
fn longest_wakes(mut room: Room<Terrain>) -> (Duration, Duration) {
    let config = ClientConfig::builder(Ticket::new([1; 16])).build().expect("it is valid");
    let mut client = Client::new(config, Terrain::new(Vec::new(), u32::MAX));
    let (mut now, mut conn, mut up, mut longest) =
        (Duration::ZERO, 0, Vec::<Vec<u8>>::new(), [Duration::ZERO; 2]);
    let mut recorded = 0;
    while client.stats().snapshots == 0 || recorded < 50 * MB {
        assert!(now < Duration::from_secs(20), "{client:?}");
        now += Duration::from_millis(1);
        loop {
            match client.poll(now) {
                ClientOutput::Connect(id) => {
                    conn = id;
                    client.handle(Message::connected(conn));
                    room.handle(Message::connected(0)).expect("it connects once");
                }
                ClientOutput::Send(transmit) => up.push(transmit.bytes.to_vec()),
                ClientOutput::Wait(_) | ClientOutput::Finished => break,
                _ => {}
            }
        }
        let saves = |room: &Room<Terrain>| room.world().map_or(0, |world| world.saves.get());
        let (before, mut down) = (saves(&room), Vec::new());
        let ((), time) = timed(|| {
            up.drain(..).for_each(|bytes| {
                room.handle(Message::received(0, &bytes)).expect("it is connected")
            });
            loop {
                match room.poll(now) {
                    Output::Send(transmit) => down.push(transmit.bytes.to_vec()),
                    Output::Record(bytes) => recorded += bytes.len(),
                    Output::Wait(_) | Output::Finished => break,
                    _ => {}
                }
            }
        });
        let count = saves(&room) - before;
        let longest = &mut longest[usize::from(count == 0)];
        *longest = (time / count.max(1)).max(*longest);
        down.iter().for_each(|bytes| client.handle(Message::received(conn, bytes)));
    }
    (longest[0], longest[1])
}
