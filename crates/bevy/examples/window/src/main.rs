//! The arena in a window. The arrow keys steer, and the space bar fires.

use std::error::Error;

use arena::{FIELD, Hit, Input, Position, SHIP_RADIUS, Ship, Shot};
use bevy::prelude::*;
use clap::{Parser, Subcommand};
use lockstep_bevy::lockstep_net::{Route, ServerConfig};
use lockstep_bevy::prelude::*;

/// With no command, it plays alone.
#[derive(Parser)]
struct Args {
    #[command(subcommand)]
    mode: Option<Mode>,
}

#[derive(Subcommand)]
enum Mode {
    /// Host a match of two, on this machine
    Host,
    /// Join a match
    Join {
        #[arg(default_value = "http://127.0.0.1:7777/matches/1/address")]
        url: Route,
    },
}

fn main() -> Result<(), Box<dyn Error>> {
    let (rules, room, mut ticket) = (arena::rules(), RoomConfig::builder(1), [0; 16]);
    getrandom::fill(&mut ticket)?;
    let player = ClientConfig::builder(Ticket::new(ticket));
    let mut session = match Args::parse().mode {
        None => Session::offline(&rules, player, room.seats(1))?,
        Some(Mode::Host) => {
            Session::listen(&rules, player, room.seats(2), ServerConfig::default())?
        }
        Some(Mode::Join { url }) => Session::online(&rules, player, url)?,
    };
    session.predict(Prediction::default());

    let window = Window { title: "Arena".into(), resolution: (680, 500).into(), ..default() };
    App::new()
        .add_plugins((
            DefaultPlugins.set(WindowPlugin { primary_window: Some(window), ..default() }),
            arena::plugin(),
        ))
        .insert_resource(session)
        .add_systems(Startup, set_stage)
        .add_systems(Update, (control, (dress, place).chain(), flash, caption))
        .run();
    Ok(())
}

fn set_stage(mut commands: Commands) {
    let size = 2.0 * (Vec2::from(FIELD) + SHIP_RADIUS);
    commands.spawn(Camera2d);
    commands.spawn((
        Sprite::from_color(Color::srgb(0.05, 0.06, 0.1), size),
        Transform::from_xyz(0.0, 0.0, -1.0),
    ));
    commands.spawn((
        Text2d::default(),
        TextFont::from_font_size(16.0),
        Transform::from_xyz(0.0, FIELD[1] + 38.0, 0.0),
    ));
}

fn control(
    keys: Res<ButtonInput<KeyCode>>,
    mut events: MessageReader<MatchEvent>,
    mut held: Local<[i8; 2]>,
    mut out: MessageWriter<Submit<Input>>,
) {
    let axis = |less, more| i8::from(keys.pressed(more)) - i8::from(keys.pressed(less));
    let direction =
        [axis(KeyCode::ArrowLeft, KeyCode::ArrowRight), axis(KeyCode::ArrowDown, KeyCode::ArrowUp)];
    // A ship stops when its player drops.
    let is_back = events.read().any(|event| matches!(event.0, ClientEvent::Welcomed { .. }));
    if std::mem::replace(&mut *held, direction) != direction || is_back {
        out.write(Submit(Input::Steer(direction)));
    }
    if keys.just_pressed(KeyCode::Space) {
        out.write(Submit(Input::Fire));
    }
}

fn colour(ship: &Ship) -> Color {
    Color::hsl(30.0 + 170.0 * f32::from(ship.seat.0), 0.85, 0.6)
}

/// Gives a new mirror its looks.
fn dress(
    new: Query<(Entity, Option<&Shot>), Added<Position>>,
    ships: Query<&Ship>,
    mut commands: Commands,
) {
    for (entity, shot) in &new {
        let (owner, size) = shot.map_or((entity, 2.0 * SHIP_RADIUS), |shot| (shot.ship, 8.0));
        commands.entity(entity).insert(Sprite::from_color(
            ships.get(owner).map_or(Color::WHITE, colour),
            Vec2::splat(size),
        ));
    }
}

fn place(mut mirrors: Query<(&Position, &mut Transform)>) {
    for (position, mut transform) in &mut mirrors {
        transform.translation = Vec2::from(position.0).extend(0.0);
    }
}

/// A ship that is hit turns white, and fades back.
fn flash(
    mut hits: MessageReader<Heard<Hit>>,
    mut ships: Query<(&Mirror, &Ship, &mut Sprite)>,
    time: Res<Time>,
) {
    let hits = Vec::from_iter(hits.read().map(|heard| &heard.0));
    for (mirror, ship, mut sprite) in &mut ships {
        sprite.color = match hits.contains(&&Effect::New(Hit { victim: mirror.id })) {
            true => Color::WHITE,
            false => sprite.color.mix(&colour(ship), (4.0 * time.delta_secs()).min(1.0)),
        };
    }
}

fn caption(status: Res<MatchStatus>, ships: Query<&Ship>, mut text: Single<&mut Text2d>) {
    let score = |own: bool| {
        ships
            .iter()
            .filter(|it| (Some(it.seat) == status.seat) == own)
            .map(|it| it.score)
            .sum::<u32>()
    };
    text.0 = match &status.status {
        ClientStatus::Playing => {
            format!("You {} : {} the other. Arrows steer, space fires.", score(true), score(false))
        }
        ClientStatus::Lobby => "Waiting for the other player".into(),
        ClientStatus::Closed(reason) => format!("The match is over: {reason}"),
        _ => "Connecting".into(),
    };
}
