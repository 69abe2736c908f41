//! Three apps with no windows play over loopback. One hosts, one predicts and drops, and one is given a bug for a tick.
//! It fails unless their worlds end up the same.

use std::error::Error;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use arena::{Input, Position, Ship};
use bevy_app::{App, Update};
use bevy_ecs::prelude::*;
use lockstep_bevy::lockstep_net::ServerConfig;
use lockstep_bevy::lockstep_room::{Simulation, diff};
use lockstep_bevy::prelude::*;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// The client's events so far.
#[derive(Resource, Default)]
struct Log(Vec<ClientEvent>);

fn main() -> Outcome {
    let (rules, strikes) = (arena::rules(), Arc::new(AtomicBool::new(false)));
    let player = |number| ClientConfig::builder(Ticket::new([number; 16]));
    let room = RoomConfig::builder(1).seats(3);
    let host =
        Session::listen(&rules, player(1), room, ServerConfig::new((Ipv4Addr::LOCALHOST, 0)))?;
    let url = host.url().ok_or("no server")?;
    let mut predicting = Session::online(&rules, player(2), url.parse()?)?;
    predicting.predict(Prediction::default());
    let buggy = Session::online(&with_bug(strikes.clone()), player(3), url.parse()?)?;
    let mut apps = [host, predicting, buggy].map(app);

    play_until(&mut apps, "the start", |apps| session(&apps[1]).client().tick() >= 40)?;
    apps[1].world_mut().resource_mut::<Session<Input>>().client_mut().reconnect();
    play_until(&mut apps, "the return", |apps| {
        count(&apps[1], |it| matches!(it, ClientEvent::Welcomed { .. })) == 2
    })?;
    strikes.store(true, Ordering::Relaxed);
    play_until(&mut apps, "the repair", |apps| {
        count(&apps[2], |it| *it == ClientEvent::Repaired) == 1
    })?;
    let repaired_at = session(&apps[2]).client().tick();
    play_until(&mut apps, "more play", |apps| {
        session(&apps[2]).client().tick() >= repaired_at + 60
    })?;
    session(&apps[0]).call_room(|room| room.end());
    play_until(&mut apps, "the end", |apps| {
        apps.iter().all(|app| session(app).client().reached_end())
    })?;

    let first = session(&apps[0]).client();
    for (app, expected_desyncs) in apps.iter().zip([0, 0, 1]) {
        let (client, desyncs) =
            (session(app).client(), count(app, |it| matches!(it, ClientEvent::Desync { .. })));
        let checksum = client.world().checksum(&mut Vec::new())?;
        println!(
            "{:?} ended at tick {} with checksum {checksum:016x}, after {desyncs} desyncs",
            client.seat(),
            client.tick()
        );
        let diff = diff::values(first.world(), client.world());
        if !diff.is_equal() || desyncs != expected_desyncs {
            return Err(format!("the worlds did not keep in step: {diff}").into());
        }
    }
    println!("the worlds agree");
    Ok(())
}

/// The same rules, with a system that moves a ship once, on this machine alone. Probes would find it first.
fn with_bug(strikes: Arc<AtomicBool>) -> Rules<Input> {
    let rules = Rules::new(move |app: &mut App| {
        let strikes = strikes.clone();
        let bug = move |mut ships: Query<&mut Position, With<Ship>>| {
            if strikes.swap(false, Ordering::Relaxed) {
                ships.iter_mut().for_each(|mut position| position.0[1] += 1.0);
            }
        };
        app.add_plugins(arena::simulation).add_systems(Step, bug.after(arena::Systems));
    });
    rules.probe_interval(0)
}

fn app(session: Session<Input>) -> App {
    let mut app = App::new();
    app.add_plugins(arena::plugin())
        .insert_resource(session)
        .init_resource::<Log>()
        .add_systems(Update, (bot, log));
    app
}

/// Turns and fires now and then. It sees the match only as a game would, through the mirrors.
fn bot(
    status: Res<MatchStatus>,
    ships: Query<(&Ship, &Position)>,
    mut frame: Local<u32>,
    mut out: MessageWriter<Submit<Input>>,
) {
    *frame += 1;
    let own = ships.iter().find(|(ship, _)| Some(ship.seat) == status.seat);
    if let Some((_, position)) =
        own.filter(|_| status.status == ClientStatus::Playing && frame.is_multiple_of(20))
    {
        out.write_batch(
            [Input::Steer(position.0.map(|it| if it > 0.0 { -1 } else { 1 })), Input::Fire]
                .map(Submit),
        );
    }
}

fn log(mut events: MessageReader<MatchEvent>, mut log: ResMut<Log>) {
    log.0.extend(events.read().map(|event| event.0.clone()));
}

fn session(app: &App) -> &Session<Input> {
    app.world().resource()
}

fn count(app: &App, is_it: impl Fn(&ClientEvent) -> bool) -> usize {
    app.world().resource::<Log>().0.iter().filter(|it| is_it(it)).count()
}

fn play_until(apps: &mut [App], what: &str, is_done: impl Fn(&[App]) -> bool) -> Outcome {
    let start = Instant::now();
    while !is_done(apps) {
        if start.elapsed() > Duration::from_secs(60) {
            return Err(format!(
                "waited in vain for {what}: {:?}",
                Vec::from_iter(apps.iter().map(session))
            )
            .into());
        }
        apps.iter_mut().for_each(App::update);
        std::thread::sleep(Duration::from_millis(8));
    }
    println!("{what}: tick {}", session(&apps[0]).client().tick());
    Ok(())
}
