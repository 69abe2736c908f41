use lockstep_room::{Room, RoomConfig};
use skirmish::game::World;

use crate::report::{checksum, verdict};

#[test]
fn the_verdict_needs_every_player_at_the_rooms_tick_and_checksum() {
    let room = Room::new(RoomConfig::builder(1).build().unwrap(), World::default()).unwrap();
    let truth = checksum(room.world().unwrap()).unwrap();
    let beside_a_good_one = |last| verdict(&room, vec![Ok((0, truth)), last]);
    assert!(beside_a_good_one(Ok((0, truth))).is_ok());
    assert!(beside_a_good_one(Ok((0, truth ^ 1))).is_err());
    assert!(beside_a_good_one(Ok((1, truth))).is_err());
    assert!(beside_a_good_one(Err("gone".into())).is_err());
}
