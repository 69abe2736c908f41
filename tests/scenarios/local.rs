//! Single player, and a server that one of the players runs.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use lockstep_room::testkit::Machine;

use crate::support::*;

fn listening(config: RoomConfigBuilder, link: Link) -> Game {
    let mut game = Match::listen(config.build().unwrap(), Log::default);
    game.join_all(link);
    game.run_to_tick(30);
    game
}

/// Counts the steps of every world that shares its cell.
struct Counted(Rc<Cell<u64>>, Log);

impl Simulation for Counted {
    type Command = Command;

    fn step(&mut self, frame: &Frame<'_, Command>) {
        self.0.set(self.0.get() + 1);
        self.1.step(frame);
    }

    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        self.1.save(out)
    }

    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        self.1.load(bytes)
    }
}

/// Polls until there is nothing to do. Returns the replay's bytes, or `None` at the finish.
fn drain<S: Simulation>(game: &mut Local<S>, now: Duration) -> Option<usize> {
    let mut recorded = 0;
    loop {
        match game.poll(now) {
            LocalOutput::Record(bytes) => recorded += bytes.len(),
            LocalOutput::RoomEvent(_) | LocalOutput::ClientEvent(_) => {}
            LocalOutput::Wait(_) => return Some(recorded),
            LocalOutput::Finished => return None,
            other => panic!("{other:?} with nobody else there"),
        }
    }
}

fn solo<S: Simulation>(config: RoomConfigBuilder, world: S) -> Local<S> {
    Local::new(
        config.build_id("1.0").build().unwrap(),
        ClientConfig::builder(ticket(1)).build().unwrap(),
        world,
    )
}

#[test]
fn alone_the_world_steps_once_a_tick_and_each_command_runs_at_the_next() {
    let steps = Rc::new(Cell::new(0));
    let mut game = solo(seats(1).record(true), Counted(steps.clone(), Log::default()));
    let (mut expected, mut recorded) = (Vec::new(), 0);
    for frame in 0..600 {
        game.client_mut().submit(&command(frame)).unwrap();
        expected.push((game.client().tick() + 1, Issuer::Player(Seat(0)), frame));
        recorded += drain(&mut game, ms(u64::from(frame) * 17)).unwrap();
        assert_eq!((game.client().tick(), steps.get()), (game.room().tick(), game.room().tick()));
    }
    assert_eq!((game.room().stats().late_commands, game.room().tick()), (0, 305));
    assert!(recorded > 0);
    game.client_mut().leave();
    assert!((600..700).any(|frame| drain(&mut game, ms(frame * 17)).is_none()));
    let ran = game.into_world().1.commands;
    assert!(ran.len() >= 598 && ran == expected[..ran.len()]);
}

#[test]
fn a_steady_local_tick_allocates_nothing() {
    let mut game = solo(seats(1), Log::default());
    let mut run = |frames: std::ops::Range<u64>| {
        frames.for_each(|frame| _ = drain(&mut game, ms(frame * 17)))
    };
    // Until the history has filled.
    run(0..2000);
    assert_eq!(allocation_counter::measure(|| run(2000..3000)).count_total, 0);
}

#[test]
fn a_remote_connection_cannot_pass_for_the_local_one() {
    let mut game = solo(seats(1), Log::default());
    drain(&mut game, ms(0));
    assert_eq!(
        game.handle(Message::connected(u64::MAX)),
        Err(RoomError::ConnectionInUse(u64::MAX))
    );
    game.handle(Message::disconnected(u64::MAX)).unwrap();
    assert_eq!(game.room().player(Seat(0)).unwrap().state, SeatState::Connected);
}

#[test]
fn a_local_match_that_is_handed_over_finishes() {
    let mut game = solo(seats(1), Log::default());
    drain(&mut game, ms(0));
    game.room_mut().hand_over().unwrap();
    assert_eq!(drain(&mut game, ms(1)), None);
    assert_eq!(game.client().status(), ClientStatus::Closed(Reason::HandedOver));
}

#[test]
fn guests_play_drop_and_return_and_the_host_then_has_their_input_delay() {
    relayed(|mode| {
        let mut game = listening(seats(3), mode.link(100));
        play(&mut game, 0..20);
        game.restart(1);
        game.cut(2, secs(1));
        game.client_mut(0).reconnect();
        game.run(secs(5));
        let (tick, delay) = (game.room().tick(), game.client(0).stats().delay);
        play(&mut game, 20..21);
        finish_having_run(&mut game, 0..21);
        let own = game.client(0).world().commands.iter().rfind(|it| it.1 == Seat(0).into());
        assert!(delay > 2 && own.unwrap().0 == tick + u64::from(delay));
    });
}

#[test]
fn one_against_one_the_hosts_world_is_the_true_one() {
    relayed(|mode| {
        let mut game = listening(seats(2), mode.link(40));
        game.corrupt(1, |world| world.hash ^= 1);
        game.run(secs(3));
        assert_count!(game.events(), 1, Event::Repaired { seat: Seat(1) });
        finish_together(&mut game);
    });
}

#[test]
fn on_a_machine_that_is_too_slow_the_game_runs_slower_and_stays_responsive() {
    let mut game = listening(seats(1), Link::ms(0));
    game.set_host_machine(Machine::default().step(ms(50)));
    game.run(secs(20));
    assert_count!(game.events(), 1, Event::Overloaded);
    game.submit(0, &command(0)).unwrap();
    assert!(game.run_until(ms(300), |game| game.client(0).world().numbers(0) == [0]));
    assert!(game.longest_host_poll() < secs(1), "{:?}", game.longest_host_poll());
}
