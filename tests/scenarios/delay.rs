//! The input delay follows the slowest connected player.

use crate::raw::*;
use crate::support::*;

fn delays(game: &Game) -> Vec<u32> {
    (0..game.clients()).map(|client| game.client(client).stats().delay).collect()
}

#[test]
fn the_delay_is_the_round_trip_in_ticks_plus_two_within_its_range() {
    in_every_mode(|mode| {
        for (rate, rtt, delay) in
            [(30, 0, 2), (30, 100, 5), (20, 100, 4), (30, 99, 4), (30, 900, 15)]
        {
            let mut game = started(seats(2).tick_rate(rate), mode.relay, mode.clean_link(rtt));
            game.run(secs(20));
            assert_eq!(delays(&game), [delay; 2], "{rtt} ms at {rate} Hz");
            assert_eq!(game.room().player(Seat(0)).unwrap().delay, delay);
        }
    });
}

#[test]
fn both_ends_know_the_round_trip() {
    in_every_mode(|mode| {
        let mut game = started(seats(1), mode.relay, mode.clean_link(120));
        game.run(secs(5));
        assert_eq!(game.client(0).stats().rtt, Some(ms(120)));
        let measured = game.room().player(Seat(0)).unwrap().rtt.unwrap();
        assert!(measured.abs_diff(ms(120)) < ms(1), "{measured:?}");
    });
}

#[test]
fn a_client_aims_at_its_newest_frame_plus_a_delay_that_starts_at_three() {
    let mut game = started(seats(1), false, Link::ms(0));
    game.run_to_tick(5);
    game.run(ms(5));
    game.submit(0, &command(0)).unwrap();
    finish_together(&mut game);
    assert_eq!(game.client(0).world().commands, [(8, Seat(0).into(), 0)]);
}

#[test]
fn once_the_delay_has_settled_no_command_is_late() {
    in_every_mode(|mode| {
        let mut game = started(seats(2), mode.relay, mode.clean_link(230));
        game.run(secs(10));
        play(&mut game, 0..200);
        finish_having_run(&mut game, 0..200);
        assert_eq!(game.room().stats().late_commands, 0);
    });
}

#[test]
fn the_delay_falls_when_the_slowest_player_drops() {
    in_every_mode(|mode| {
        let mut game = mode.empty(seats(3));
        _ = [40, 40, 310].map(|rtt| game.join(mode.clean_link(rtt)));
        game.run(secs(10));
        assert_eq!(delays(&game), [11; 3]);
        game.cut(2, secs(25));
        game.run(secs(10));
        assert_eq!(delays(&game)[..2], [3; 2]);
    });
}

#[test]
fn a_change_is_announced_at_a_check_and_takes_effect_twice_the_new_delay_later() {
    let mut game = started(seats(1).delay_policy(DelayPolicy::Plain), false, Link::ms(110));
    game.run_to_tick(29);
    assert_count!(game.events(), 1, Event::DelayAnnounced { seat: None, delay: 5, at: 30 });
    assert_count!(game.client_events(0), 1, ClientEvent::DelayAnnounced { delay: 5, at: 30 });
    assert_eq!(game.room().player(Seat(0)).unwrap().delay, 3);
    game.run_to_tick(30);
    assert_eq!(game.room().player(Seat(0)).unwrap().delay, 5);
    assert_eq!(game.room().stats().delay_changes, 1);
}

#[test]
fn the_transports_figure_is_used_and_a_new_change_cancels_a_pending_one() {
    let mut host = Host::started(seats(1).delay_policy(DelayPolicy::Plain));
    host.handle(Message::rtt(0, ms(440)));
    host.ticks(20);
    assert_count!(host.events, 1, Event::DelayAnnounced { delay: 15, at: 50, .. });
    host.handle(Message::rtt(0, ms(110)));
    for _ in 0..80 {
        host.ticks(1);
        assert_ne!(host.room.player(Seat(0)).unwrap().delay, 15);
    }
    assert_eq!(host.room.player(Seat(0)).unwrap().delay, 5);
}

#[test]
fn a_player_who_was_away_for_a_change_learns_the_delay_in_force() {
    in_every_mode(|mode| {
        for away in [secs(2), secs(8)] {
            let mut game = mode.start(seats(2).delay_policy(DelayPolicy::Plain));
            game.set_link(0, mode.clean_link(310));
            game.cut(1, away);
            game.run(away + secs(2));
            assert_eq!(delays(&game), [11; 2]);
        }
    });
}
