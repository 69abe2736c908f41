//! Hosts a match: shows its progress, explains desyncs, records it and ends it.

use std::fs::File;
use std::io::{self, Write};
use std::net::{SocketAddr, TcpListener};
use std::path::Path;

use lockstep_room::{Event, Room, RoomConfig, RoomConfigBuilder, diff};
use skirmish::drive::{self, Host};
use skirmish::game::{BUILD_ID, World};

use crate::{Result, report};

/// The settings that every match has.
pub fn config() -> Result<RoomConfigBuilder> {
    Ok(RoomConfig::builder(getrandom::u64()?).build_id(BUILD_ID).diagnose(true))
}

pub fn listen(address: SocketAddr) -> Result<TcpListener> {
    let listener =
        TcpListener::bind(address).map_err(|why| format!("can't listen on {address}: {why}"))?;
    println!("listening on {}", listener.local_addr()?);
    Ok(listener)
}

/// Hosts a match of `seconds`, and returns the finished room.
pub fn run(
    config: RoomConfigBuilder,
    listener: TcpListener,
    seconds: u64,
    record: Option<&Path>,
) -> Result<Room<World>> {
    let about_replay =
        |why| format!("can't write {}: {why}", record.unwrap_or(Path::new("")).display());
    let replay = record.map(File::create).transpose().map_err(about_replay)?;
    let mut room = Room::new(config.record(replay.is_some()).build()?, World::default())?;
    let mut server = Server { seconds, shown_second: 0, replay: Ok(replay) };
    drive::serve(&mut room, listener, &mut server)?;
    server.replay.map_err(about_replay)?;
    Ok(room)
}

struct Server {
    seconds: u64,
    shown_second: u64,
    /// A full disk stops the recording, and not the match.
    replay: io::Result<Option<File>>,
}

impl Host<World> for Server {
    fn update(&mut self, room: &mut Room<World>) {
        let second = room.tick() / u64::from(room.config().setup().tick_rate);
        if let Some(world) = room.world().filter(|_| second > self.shown_second) {
            self.shown_second = second;
            report::progress(room.tick(), world);
        }
        if second >= self.seconds {
            room.end();
        }
    }

    fn on_event(&mut self, room: &mut Room<World>, event: Event) {
        report::line(room.tick(), &event);
        if let Event::Diagnosis { expected, actual, .. } = event {
            let fields = diff::states::<World>(&expected, &actual)
                .map_or_else(|error| error.to_string(), |diff| diff.to_string());
            fields.lines().for_each(|field| report::line(room.tick(), format_args!("    {field}")));
        }
    }

    fn record(&mut self, bytes: &[u8]) {
        if let Ok(Some(file)) = &mut self.replay
            && let Err(error) = file.write_all(bytes)
        {
            eprintln!("the recording has stopped: {error}");
            self.replay = Err(error);
        }
    }
}
