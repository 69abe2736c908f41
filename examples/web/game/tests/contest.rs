use lockstep_room::{Frame, Seat, SeatChange, Setup, Simulation};
use skirmish_contest::{Contest, Pilot};

/// With a person in seat 0, who gives no orders.
fn contest(seconds: u16) -> Contest {
    let (mut setup, mut contest) = (Setup::new(7, 4), Contest::default());
    setup.data = Contest::setup_data(seconds).into();
    contest.start(&setup).unwrap();
    change(&mut contest, SeatChange::Joined);
    contest
}

fn change(contest: &mut Contest, change: SeatChange) {
    contest.step(&Frame::new(contest.tick() + 1, &[(Seat(0), change)], &[]));
}

fn run(contest: &mut Contest, ticks: u64) {
    (0..ticks).for_each(|_| contest.step(&Frame::new(contest.tick() + 1, &[], &[])));
}

/// How many orders each army has obeyed, a bot's included.
fn obeyed(contest: &Contest) -> Vec<u64> {
    contest.battle().armies.iter().map(|army| army.orders).collect()
}

#[test]
fn bots_play_the_empty_seats_and_stand_in_for_a_person_who_is_away() {
    let mut contest = contest(60);
    run(&mut contest, 200);
    assert!(matches!(obeyed(&contest)[..], [0, (1..), (1..), (1..)]));

    change(&mut contest, SeatChange::Disconnected);
    run(&mut contest, 200);
    change(&mut contest, SeatChange::Reconnected);
    let by_the_bot = obeyed(&contest)[0];
    run(&mut contest, 200);
    assert!(by_the_bot > 0 && obeyed(&contest)[0] == by_the_bot);

    change(&mut contest, SeatChange::Left);
    run(&mut contest, 200);
    let side = contest.sides()[0];
    assert!(obeyed(&contest)[0] > by_the_bot);
    assert_eq!((side.pilot(), side.orders()), (Pilot::Gone, 0));
}

#[test]
fn the_highest_score_wins_when_the_time_is_up_and_then_nothing_moves() {
    let mut contest = contest(20);
    run(&mut contest, 598);
    assert_eq!(contest.winners(), []);
    run(&mut contest, 1);
    let (armies, units) = (contest.battle().armies.clone(), contest.battle().units.clone());
    let best = (0..4).map(Seat).max_by_key(|seat| armies[seat.index()].score).unwrap();
    run(&mut contest, 100);
    assert_eq!((contest.winners(), &contest.battle().units), (vec![best], &units));
}

#[test]
fn the_hill_moves_just_when_the_countdown_says() {
    let mut contest = contest(60);
    let mut moves = 0;
    while contest.ticks_left() > 1 {
        let (hill, countdown) = (contest.battle().hill, contest.ticks_until_hill_moves());
        run(&mut contest, 1);
        assert_eq!(contest.battle().hill != hill, countdown == Some(1), "{}", contest.tick());
        moves += u32::from(countdown == Some(1));
    }
    assert_eq!(moves, 2);
}

#[test]
fn a_snapshot_carries_the_bots() {
    let (mut first, mut second, mut bytes) = (contest(60), contest(1), Vec::new());
    run(&mut first, 100);
    first.save(&mut bytes).unwrap();
    second.load(&bytes).unwrap();
    let [first, second] = [first, second].map(|mut contest| {
        run(&mut contest, 300);
        contest.checksum(&mut Vec::new()).unwrap()
    });
    assert_eq!(first, second);
}
