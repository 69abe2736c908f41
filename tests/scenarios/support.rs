//! Runs a scenario on every kind of room and lane, and says what went wrong when it fails.

use std::ops::Range;

pub use lockstep_room::testkit::{Link, Match};
pub use lockstep_room::*;

pub use test_common::*;

/// Asserts how many events match a pattern, and shows them all if not.
macro_rules! assert_count {
    ($events:expr, $count:expr, $pattern:pat $(if $guard:expr)?) => {{
        let events = &$events;
        let found = events.iter().filter(|event| matches!(event, $pattern $(if $guard)?)).count();
        let log = || events.iter().take(100).map(|event| format!("\n  {event}")).collect::<String>();
        assert_eq!(found, $count, "{} among:{}", stringify!($pattern), log());
    }};
}
pub(crate) use assert_count;

/// Runs until the room has had such an event, for at most this long.
macro_rules! await_event {
    ($game:expr, $limit:expr, $pattern:pat) => {{
        let came = |event: &Event| matches!(event, $pattern);
        let met = $game.run_until($limit, |game| game.events().iter().any(came));
        assert!(met, "no {} among {:?}", stringify!($pattern), $game.events());
    }};
}
pub(crate) use await_event;

#[derive(Clone, Copy, Debug)]
pub struct Mode {
    pub relay: bool,
    pub datagrams: bool,
}

impl Mode {
    /// A link whose round trip is exact.
    pub fn clean_link(self, rtt: u64) -> Link {
        if self.datagrams { Link::ms(rtt).datagrams(1200) } else { Link::ms(rtt) }
    }

    /// A link whose datagrams, if it has any, get lost, doubled and overtaken.
    pub fn link(self, rtt: u64) -> Link {
        self.clean_link(rtt).datagram_loss(0.05).duplication(0.05).reordering(0.05)
    }

    pub fn empty(self, config: RoomConfigBuilder) -> Game {
        empty(config, self.relay)
    }

    /// A full room at tick 30, with everyone 40 ms away.
    pub fn start(self, config: RoomConfigBuilder) -> Game {
        self.start_with(config, Log::default)
    }

    pub fn start_with<S: Simulation>(
        self,
        config: RoomConfigBuilder,
        world: impl FnMut() -> S + 'static,
    ) -> Match<'static, S> {
        let config = config.build().unwrap();
        let mut game =
            if self.relay { Match::relay(config, world) } else { Match::new(config, world) };
        game.join_all(self.link(40));
        game.run_to_tick(30);
        game
    }
}

fn on_both_lanes(relay: bool, scenario: impl Fn(Mode)) {
    for datagrams in [false, true] {
        let mode = Mode { relay, datagrams };
        // Shown only when the test fails. The seed is the match id.
        println!("{mode:?}, seed 1");
        scenario(mode);
    }
}

pub fn with_world(scenario: impl Fn(Mode)) {
    on_both_lanes(false, scenario);
}

pub fn relayed(scenario: impl Fn(Mode)) {
    on_both_lanes(true, scenario);
}

pub fn in_every_mode(scenario: impl Fn(Mode)) {
    with_world(&scenario);
    relayed(&scenario);
}

pub fn ticket(number: u8) -> Ticket {
    Ticket::new([number; 16])
}

/// A command that encodes to a few bytes more than `padding`.
pub fn padded(number: u32, padding: usize) -> Command {
    (number, vec![0; padding])
}

/// Adds a client that the host has not invited.
pub fn stranger(game: &mut Game, config: ClientConfigBuilder, link: Link) -> usize {
    game.add(config.build().unwrap(), Log::default(), link)
}

pub fn state<S: Simulation>(game: &Match<S>, seat: u16) -> SeatState {
    game.room().player(Seat(seat)).unwrap().state
}

#[track_caller]
pub fn assert_closed<S: Simulation>(game: &Match<S>, client: usize, reason: Reason) {
    assert_eq!(game.client(client).status(), ClientStatus::Closed(reason), "{:?}", game.events());
}

/// The room's answer to a request, once it has come.
pub fn answer<S: Simulation>(
    game: &Match<S>,
    client: usize,
    request: RequestId,
) -> Option<Result<(), RequestError>> {
    game.client_events(client).iter().find_map(|event| match *event {
        ClientEvent::RequestDone { id } if id == request => Some(Ok(())),
        ClientEvent::RequestRefused { id, error } if id == request => Some(Err(error)),
        _ => None,
    })
}

/// Makes a request, and runs until all have heard what came of it.
#[track_caller]
pub fn ask<S: Simulation>(
    game: &mut Match<S>,
    client: usize,
    request: impl FnOnce(&mut Client<S>) -> Result<RequestId, RequestError>,
) -> Result<(), RequestError> {
    let id = request(game.client_mut(client))?;
    game.run_until(secs(10), |game| answer(game, client, id).is_some());
    game.run(ms(200));
    answer(game, client, id).expect("no answer came")
}

/// The messages that a client has had, as text.
pub fn heard<S: Simulation>(game: &Match<S>, client: usize) -> Vec<String> {
    let text = |event: &ClientEvent| match event {
        ClientEvent::Message(message) => Some(String::from_utf8_lossy(&message.bytes).into_owned()),
        _ => None,
    };
    game.client_events(client).iter().filter_map(text).collect()
}

/// One thing of each seat, as a client's lobby shows it.
pub fn shown<S: Simulation, T>(
    game: &Match<S>,
    client: usize,
    of: impl Fn(&Member) -> T,
) -> Vec<T> {
    game.client(client).lobby().unwrap().members.iter().map(of).collect()
}

/// Every seat's player submits each of these numbers, 50 ms apart.
pub fn play(game: &mut Game, numbers: Range<u32>) {
    for number in numbers {
        for player in 0..game.room().config().setup().seats {
            game.submit(player.into(), &command(number)).unwrap();
        }
        game.run(ms(50));
    }
}

/// Ends the match, and checks that every client saw the end with the same world.
#[track_caller]
pub fn finish_together<S: Simulation>(game: &mut Match<S>) {
    game.run(secs(1));
    game.finish();
    (0..game.clients()).for_each(|client| assert_closed(game, client, Reason::Ended));
    assert!(game.worlds_agree(), "{game:?}: {:?}", game.events());
}

/// [`finish_together`], with all that [`play`] submitted run once and in order.
#[track_caller]
pub fn finish_having_run(game: &mut Game, numbers: Range<u32>) {
    finish_together(game);
    for seat in 0..game.room().config().setup().seats {
        assert_eq!(game.client(0).world().numbers(seat), Vec::from_iter(numbers.clone()), "{seat}");
    }
}

/// A bug for a [`Buggy`] world to have.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Bug {
    #[default]
    None,
    DivergesEveryStep,
    SavesAnotherState,
    FailsToSave,
    FailsToLoad,
    FailsToStart,
}

/// A world with a bug that no snapshot cures.
#[derive(Debug, Default)]
pub struct Buggy {
    pub log: Log,
    pub bug: Bug,
}

impl Buggy {
    pub fn with(bug: Bug) -> Self {
        Self { bug, ..Self::default() }
    }

    fn unless(&self, bug: Bug) -> Result<(), StateError> {
        if self.bug == bug { Err(StateError::new(format!("{bug:?}"))) } else { Ok(()) }
    }
}

impl Simulation for Buggy {
    type Command = Command;

    fn start(&mut self, setup: &Setup) -> Result<(), StateError> {
        self.unless(Bug::FailsToStart)?;
        self.log.start(setup)
    }

    fn step(&mut self, frame: &Frame<'_, Command>) {
        self.log.step(frame);
        self.log.hash ^= u64::from(self.bug == Bug::DivergesEveryStep);
    }

    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        self.unless(Bug::FailsToSave)?;
        let hash = self.log.hash ^ u64::from(self.bug == Bug::SavesAnotherState);
        Log { hash, ..self.log.clone() }.save(out)
    }

    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        self.unless(Bug::FailsToLoad)?;
        self.log.load(bytes)
    }

    fn checksum(&self, scratch: &mut Vec<u8>) -> Result<u64, StateError> {
        self.log.checksum(scratch)
    }
}
