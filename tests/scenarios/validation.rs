//! Refusing a command before it is sealed, and following one to its fate.

use crate::support::*;

/// Takes each number once.
#[derive(Default)]
struct Shop(Log);

const SOLD_OUT: Fate = Fate::Refused(CommandError::Rejected { code: 7 });

impl Simulation for Shop {
    type Command = Command;

    fn check_command(&self, _: Seat, command: &Command) -> Result<(), u16> {
        if self.0.commands.iter().any(|sold| sold.2 == command.0) { Err(7) } else { Ok(()) }
    }

    fn step(&mut self, frame: &Frame<'_, Command>) {
        self.0.step(frame);
    }

    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        self.0.save(out)
    }

    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        self.0.load(bytes)
    }
}

fn fates<S: Simulation>(game: &Match<S>, client: usize, of: CommandId) -> Vec<Fate> {
    let fate = |event: &ClientEvent| match *event {
        ClientEvent::CommandSettled { id, fate } if id == of => Some(fate),
        _ => None,
    };
    game.client_events(client).iter().filter_map(fate).collect()
}

fn track<S: Simulation<Command = Command>>(
    game: &mut Match<S>,
    client: usize,
    number: u32,
) -> CommandId {
    game.client_mut(client).submit_tracked(&command(number)).unwrap()
}

fn no_odd_numbers(config: RoomConfigBuilder) -> RoomConfigBuilder {
    config.command_filter(|_, bytes| match codec::decode::<Command>(bytes) {
        Ok((number, _)) if number % 2 == 0 => Ok(()),
        _ => Err(7),
    })
}

#[test]
fn the_world_refuses_a_command_and_its_sender_learns_which() {
    with_world(|mode| {
        let listen = {
            let mut game = Match::listen(seats(2).build().unwrap(), Shop::default);
            game.join_all(mode.link(40));
            game
        };
        for mut game in [mode.start_with(seats(2), Shop::default), listen] {
            game.submit(0, &command(5)).unwrap();
            game.run(secs(1));
            let ids = [4, 5, 6].map(|number| track(&mut game, 1, number));
            game.run(secs(1));
            let ran = Fate::Ran { tick: Some(game.client(0).world().0.commands[1].0) };
            assert_eq!(ids.map(|id| fates(&game, 1, id)), [[ran], [SOLD_OUT], [ran]]);
            assert_eq!(game.client(0).world().0.numbers(1), [4, 6]);
            assert_count!(
                game.events(),
                1,
                Event::CommandRefused { seat: Seat(1), error: CommandError::Rejected { code: 7 } }
            );
            finish_together(&mut game);
        }
    });
}

#[test]
fn a_flood_of_illegal_commands_reaches_nobody_and_its_sender_stays_connected() {
    in_every_mode(|mode| {
        for protocol in [1, 2] {
            let mut game = mode.empty(no_odd_numbers(seats(2)));
            game.join(mode.link(40));
            game.join_with(game.next_config().max_protocol(protocol), mode.link(40));
            for second in 0..5 {
                (0..1000).for_each(|at| game.submit(1, &command(2 * at + 1)).unwrap());
                game.submit(1, &command(2 * second)).unwrap();
                game.run(secs(1));
            }
            finish_together(&mut game);
            assert_eq!(game.client(0).world().numbers(1), [0, 2, 4, 6, 8]);
            assert!(game.client(0).stats().bytes_received < 5000);
            assert_count!(game.client_events(1), 5000, ClientEvent::CommandRefused { .. });
            assert_count!(
                game.client_events(1),
                0,
                ClientEvent::CommandsLost { .. } | ClientEvent::Disconnected { .. }
            );
        }
    });
}

#[test]
fn a_sender_who_was_away_at_the_refusal_learns_of_it_in_the_next_room() {
    in_every_mode(|mode| {
        let mut game = mode.start(no_odd_numbers(seats(2).delay_policy(DelayPolicy::Fixed(10))));
        let ids = [0, 1, 2].map(|number| track(&mut game, 1, number));
        game.run_until(secs(1), |game| game.room().player(Seat(1)).unwrap().waiting_commands == 3);
        game.cut(1, secs(2));
        game.run(secs(1));
        game.hand_over(ms(100));
        game.run(secs(3));
        game.client_mut(1).reconnect();
        game.run(secs(1));
        let ran = Fate::Ran { tick: None };
        assert_eq!(ids.map(|id| fates(&game, 1, id)), [[ran], [SOLD_OUT], [ran]]);
        finish_together(&mut game);
    });
}

#[test]
fn a_tracked_command_is_lost_when_a_crash_undoes_it_or_the_client_finishes() {
    with_world(|mode| {
        let mut game = mode.start(seats(2));
        let kept = track(&mut game, 0, 0);
        game.run(secs(1));
        let checkpoint = game.room_mut().checkpoint().unwrap();
        game.submit(0, &command(1)).unwrap();
        let undone = track(&mut game, 0, 2);
        game.run(secs(1));
        game.crash(&checkpoint, ms(100));
        game.run(secs(2));
        game.cut(0, secs(1000));
        let unsent = track(&mut game, 0, 3);
        game.run(secs(200));

        assert!(matches!(fates(&game, 0, kept)[..], [Fate::Ran { tick: Some(_) }]));
        assert!(matches!(fates(&game, 0, undone)[..], [Fate::Ran { .. }, Fate::Lost]));
        assert_eq!(fates(&game, 0, unsent), [Fate::Lost]);
        assert_count!(game.client_events(0), 4, ClientEvent::CommandSettled { .. });
    });
}
