//! What the program prints.

use std::fmt::Display;

use lockstep_room::{Room, Seat, Simulation, Tick};
use skirmish::game::World;

use crate::Result;

pub fn checksum(world: &World) -> Result<u64> {
    Ok(world.checksum(&mut Vec::new())?)
}

pub fn line(tick: Tick, text: impl Display) {
    println!("tick {tick:>4}  {text}");
}

pub fn progress(tick: Tick, world: &World) {
    let (mut units, mut scores) = (String::new(), String::new());
    for (seat, army) in (0..).map(Seat).zip(&world.armies) {
        units += &format!(" {:>2}", world.units_of(seat).count());
        scores += &format!(" {:>5}", army.score);
    }
    line(tick, format_args!("units{units}   score{scores}"));
}

pub fn standings(tick: Tick, world: &World) -> Result<()> {
    println!("\nat tick {tick}, with checksum {:016x}", checksum(world)?);
    println!("seat  units    score   damage  orders");
    for (seat, army) in (0..).zip(&world.armies) {
        let units = world.units_of(Seat(seat)).count();
        println!("{seat:>4} {units:>6} {:>8} {:>8} {:>7}", army.score, army.damage, army.orders);
    }
    Ok(())
}

/// Prints a row for each player. It fails unless each one's last tick and checksum, which `finals`
/// has by seat, are the room's.
pub fn verdict(room: &Room<World>, finals: Vec<Result<(Tick, u64)>>) -> Result<()> {
    let (tick, truth) = (room.tick(), checksum(room.world().ok_or("the room has no world")?)?);
    let mut wrong = 0;
    println!("\nseat       RTT   N  commands  late  bytes down  bytes up  final checksum");
    for ((seat, stats), last) in room.players().zip(finals) {
        wrong += usize::from(last.as_ref().ok() != Some(&(tick, truth)));
        let last = match last {
            Ok((at, _)) if at != tick => format!("none: it stopped at tick {at}"),
            Ok((_, checksum)) => format!("{checksum:016x}"),
            Err(why) => format!("none: {why}"),
        };
        let rtt = stats.rtt.map_or("-".into(), |rtt| format!("{:.1} ms", rtt.as_secs_f64() * 1e3));
        println!(
            "{:>4} {rtt:>9} {:>3} {:>9} {:>5} {:>11} {:>9}  {last}",
            seat.0,
            stats.delay,
            stats.commands,
            stats.late_commands,
            stats.bytes_sent,
            stats.bytes_received,
        );
    }
    println!("{:<58}{truth:016x}\n", "room");
    if wrong > 0 {
        return Err(format!("players who did not finish with the room's world: {wrong}").into());
    }
    println!("all worlds agree at tick {tick}");
    Ok(())
}
