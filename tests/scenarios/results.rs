//! What the players say came of the match.

use crate::support::*;

fn report(game: &mut Game, client: usize, result: &str) {
    ask(game, client, |client| client.report_result(result)).unwrap();
}

fn outcome(game: &Game) -> Option<&Outcome> {
    let mut all = game
        .events()
        .iter()
        .filter_map(|event| if let Event::Outcome(it) = event { Some(&**it) } else { None });
    let first = all.next();
    assert_eq!(all.next(), None);
    first
}

#[test]
fn the_host_learns_the_majority_the_dissent_and_the_silence_and_the_match_ends_on_it() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(5).end_on_result(true));
        for (client, result) in [(0, "red"), (1, "blue"), (2, "red")] {
            report(&mut game, client, result);
        }
        game.hand_over(ms(100));
        game.run(secs(20));
        assert_eq!(outcome(&game), None);
        report(&mut game, 4, "red");
        game.run(secs(7));

        let outcome = outcome(&game).unwrap();
        assert_eq!(
            (outcome.result.as_deref(), &outcome.agreed[..]),
            (Some(&b"red"[..]), &[0, 2, 4].map(Seat)[..])
        );
        assert_eq!(
            (&outcome.disagreed[..], &outcome.silent[..]),
            (&[(Seat(1), b"blue".to_vec())][..], &[Seat(3)][..])
        );
        assert!(game.worlds_agree());
    });
}

#[test]
fn a_loser_who_quits_or_pulls_the_cable_blocks_nothing() {
    relayed(|mode| {
        for quits in [true, false] {
            let mut game = mode.start(seats(2).end_on_result(true));
            if quits {
                game.client_mut(1).leave()
            } else {
                game.cut(1, secs(1000))
            }
            report(&mut game, 0, "I won");
            await_event!(game, secs(if quits { 1 } else { 31 }), Event::Ended { .. });
            let outcome = outcome(&game).unwrap();
            assert_eq!(
                (outcome.result.as_deref(), &outcome.silent[..]),
                (Some(&b"I won"[..]), &[Seat(1)][..])
            );
        }
    });
}

#[test]
fn an_early_claim_decides_nothing_and_one_against_one_is_a_dispute() {
    relayed(|mode| {
        let mut game = mode.start(seats(2).end_on_result(true));
        report(&mut game, 1, "blue");
        game.run(secs(60));
        game.client_mut(1).leave();
        game.run(secs(60));
        assert_eq!((outcome(&game), game.room().phase()), (None, Phase::Running));
        report(&mut game, 0, "red");
        let outcome = outcome(&game).unwrap();
        assert!(outcome.is_disputed() && outcome.disagreed.len() == 2, "{outcome:?}");
    });
}

#[test]
fn a_room_that_ends_waits_for_the_results_of_its_last_tick() {
    in_every_mode(|mode| {
        let mut game = mode.start(seats(3).results(true));
        game.cut(2, secs(1000));
        game.room_mut().end();
        game.run(secs(2));
        for client in [0, 1] {
            assert!(game.client(client).reached_end());
            report(&mut game, client, "draw");
        }
        game.run(secs(5));
        assert_eq!(outcome(&game).map(|it| (it.agreed.len(), it.silent.len())), Some((2, 1)));
        assert_closed(&game, 0, Reason::Ended);
    });
}

#[test]
fn a_match_that_nobody_reports_on_has_an_outcome_that_says_so() {
    let mut game = started(seats(2).results(true), true, Link::ms(40));
    game.finish();
    let outcome = outcome(&game).unwrap();
    assert_eq!((&outcome.result, outcome.is_disputed(), outcome.silent.len()), (&None, false, 2));
}

#[test]
fn a_result_is_refused_before_the_start_past_its_size_and_a_second_time() {
    let mut game = empty(seats(2).results(true).auto_start(false), true);
    game.join_all(Link::ms(40));
    assert_eq!(ask(&mut game, 0, |it| it.report_result("a")), Err(RequestError::NotNow));
    game.room_mut().start();
    let too_large = RequestError::TooLarge { size: 20_000, limit: 16 << 10 };
    assert_eq!(ask(&mut game, 0, |it| it.report_result([0; 20_000])), Err(too_large));
    report(&mut game, 0, "a");
    assert_eq!(ask(&mut game, 0, |it| it.report_result("b")), Err(RequestError::NotNow));
}
