//! A predicting client in a game's own loop, which sees each event as it comes.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::support::*;

/// Each command is a shot, and there is ammunition for so many.
#[derive(Default, Serialize, Deserialize)]
struct Range {
    fired: u32,
    #[serde(skip)]
    shots: Vec<(Issuer, u8)>,
}

const AMMUNITION: u32 = 1000;

impl Simulation for Range {
    type Command = u8;

    fn step(&mut self, frame: &Frame<'_, u8>) {
        self.shots.clear();
        for &(issuer, weapon) in frame.commands() {
            // Weapon 0 uses up all that is left.
            if self.fired < AMMUNITION {
                self.fired = if weapon == 0 { AMMUNITION } else { self.fired + 1 };
                self.shots.push((issuer, weapon));
            }
        }
    }

    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        codec::encode(self, out)
    }

    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        codec::decode_into(self, bytes)
    }

    fn copy_from(&mut self, source: &Self, _: &mut Vec<u8>) -> Result<(), StateError> {
        self.fired = source.fired;
        Ok(())
    }
}

/// A relay room and one client, which is polled every millisecond.
struct Rig {
    room: Room<NoWorld>,
    client: Client<Range>,
    now: Duration,
    /// How long the way up takes. The way down takes no time.
    uplink: Duration,
    on_the_way: VecDeque<(Duration, Vec<u8>)>,
    effects: Effects<(Issuer, u8)>,
    played: Vec<Effect<(Issuer, u8)>>,
    /// Those that the client has made in its polls.
    allocations: u64,
}

const ME: Issuer = Issuer::Player(Seat(0));

impl Rig {
    fn new(predicts: bool) -> Self {
        let config = ClientConfig::builder(ticket(1)).build().unwrap();
        let mut client = Client::new(config, Range::default());
        let mut rig = Self {
            room: Room::relay(seats(1).build().unwrap()),
            effects: Effects::new(&mut client),
            client,
            now: Duration::ZERO,
            uplink: ms(150),
            on_the_way: VecDeque::new(),
            played: Vec::new(),
            allocations: 0,
        };
        if predicts {
            rig.client.predict(Range::default(), Prediction::default());
        }
        rig.run(5000);
        rig
    }

    fn run(&mut self, millis: u64) {
        for _ in 0..millis {
            self.now += ms(1);
            while let Some((_, bytes)) = self.on_the_way.front().filter(|it| it.0 <= self.now) {
                self.room.handle(Message::received(1, bytes)).unwrap();
                self.on_the_way.pop_front();
            }
            loop {
                match self.room.poll(self.now) {
                    Output::Send(send) => self.client.handle(Message::received(1, send.bytes)),
                    Output::Wait(_) | Output::Finished => break,
                    _ => {}
                }
            }
            while self.poll_client() {}
        }
    }

    fn poll_client(&mut self) -> bool {
        let (client, now, mut output) = (&mut self.client, self.now, None);
        self.allocations += allocation_counter::measure(|| {
            // Moved in, so that the output may outlive the closure.
            let client = client;
            output = Some(client.poll(now));
        })
        .count_total;
        match output.unwrap() {
            ClientOutput::Connect(conn) => {
                self.room.handle(Message::connected(conn)).unwrap();
                self.client.handle(Message::connected(conn));
            }
            ClientOutput::Send(send) => {
                self.on_the_way.push_back((now + self.uplink, send.bytes.into()))
            }
            ClientOutput::Event(event) => {
                self.played.extend(self.effects.observe(&self.client, &event, |world| &world.shots))
            }
            _ => return false,
        }
        true
    }
}

#[test]
fn a_sound_plays_once_and_at_once_however_late_its_command_runs() {
    for extra in [0, 40, 70, 250] {
        let mut rig = Rig::new(true);
        rig.uplink += ms(extra);
        rig.client.submit(&1).unwrap();
        rig.run(35);
        assert_eq!(rig.played, [Effect::New((ME, 1))]);
        rig.run(1000);
        assert_eq!(rig.played, [Effect::New((ME, 1)), Effect::Confirmed((ME, 1))]);
        assert_eq!(rig.room.stats().late_commands, u64::from(extra > 0));
    }
}

#[test]
fn a_shot_that_another_made_impossible_is_cancelled() {
    let mut rig = Rig::new(true);
    rig.client.submit(&1).unwrap();
    rig.run(35);
    rig.room.submit_any(&0u8).unwrap();
    rig.run(1000);
    let (mine, theirs) = ((ME, 1), (Issuer::Host, 0));
    assert_eq!(
        rig.played,
        [
            Effect::New(mine),
            Effect::New(theirs),
            Effect::Confirmed(theirs),
            Effect::Cancelled(mine)
        ]
    );
}

#[test]
fn rapid_fire_plays_each_shot_once_with_prediction_and_without() {
    for predicts in [true, false] {
        let mut rig = Rig::new(predicts);
        for shot in 0..200 {
            rig.uplink = ms(130 + shot % 9 * 10);
            rig.client.submit(&1).unwrap();
            rig.room.submit_any(&2u8).unwrap();
            rig.run(33);
        }
        rig.run(1000);
        for shot in [(ME, 1), (Issuer::Host, 2)] {
            let count = |effect: Effect<_>| rig.played.iter().filter(|it| **it == effect).count();
            assert_eq!(
                [Effect::New, Effect::Confirmed, Effect::Cancelled].map(|it| count(it(shot))),
                [200, 200, 0]
            );
        }
    }
}

#[test]
fn rolling_back_allocates_nothing() {
    let mut rig = Rig::new(true);
    let mut measure = || {
        let before = (rig.allocations, rig.client.stats().rollbacks);
        for _ in 0..200 {
            rig.client.submit(&1).unwrap();
            rig.room.submit_any(&2u8).unwrap();
            rig.run(34);
        }
        (rig.allocations - before.0, rig.client.stats().rollbacks - before.1)
    };
    // The first round grows the buffers.
    measure();
    assert_eq!(measure(), (0, 200));
}

#[test]
fn blending_by_the_fraction_gives_even_motion() {
    let mut rig = Rig::new(true);
    let position = |rig: &Rig| rig.client.predicted_tick() as f32 + rig.client.predicted_fraction();
    for millisecond in 0..2000 {
        if millisecond % 100 == 0 {
            rig.room.submit_any(&2u8).unwrap();
        }
        let before = position(&rig);
        rig.run(1);
        assert!((0.028..0.032).contains(&(position(&rig) - before)), "at {millisecond} ms");
    }
}
