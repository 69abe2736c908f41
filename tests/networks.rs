//! Bad networks and slow machines: the datagram lane, the playout and the input delay.

use std::time::Duration;

use lockstep_room::testkit::{Link, Match, Trace};
use lockstep_room::{
    ClientConfigBuilder, ClientStatus, DelayPolicy, Event, Message, Reason, RoomConfigBuilder, Seat,
};
use test_common::*;

const TICK: Duration = Duration::from_nanos(33_333_334);

/// A match with a player on each link, at tick 1.
fn over(config: RoomConfigBuilder, links: &[Link]) -> Game {
    let mut game = empty(config.seats(links.len() as u16), false);
    links.iter().for_each(|link| _ = game.join(link.clone()));
    game.run_to_tick(1);
    game
}

/// One player with settings of its own, after ten seconds to settle.
fn solo(link: Link, settings: impl FnOnce(ClientConfigBuilder) -> ClientConfigBuilder) -> Game {
    let mut game = empty(seats(1), false);
    game.join_with(settings(game.next_config()), link);
    game.run(secs(10));
    game
}

/// Every player submits these commands, one a tick.
fn play(game: &mut Game, numbers: std::ops::Range<u32>, size: impl Fn(u32) -> u32) {
    for number in numbers {
        for player in 0..game.clients() {
            game.submit(player, &(number, vec![1; size(number) as usize])).unwrap();
        }
        game.run(TICK);
    }
}

/// Ends the match. Each player's commands must have run once, in order, with no drop or snapshot.
#[track_caller]
fn finish_whole(game: &mut Game, commands: u32) {
    game.run(secs(5));
    finish_in_sync(game);
    for seat in 0..game.clients() as u16 {
        assert!(game.client(0).world().numbers(seat).into_iter().eq(0..commands), "{game:?}");
    }
    assert_eq!((drops(game), game.room().stats().snapshot_resyncs), (vec![], 0), "{game:?}");
}

fn drops(game: &Game) -> Vec<(u16, Reason)> {
    let drop = |event: &Event| match event {
        Event::Disconnected { seat, reason, .. } => Some((seat.0, reason.clone())),
        _ => None,
    };
    game.events().iter().filter_map(drop).collect()
}

fn delay(game: &Game, seat: u16) -> u32 {
    game.room().player(Seat(seat)).unwrap().delay
}

/// Runs for `time`, and returns when the first client stepped, and how many frames each time.
fn steps(game: &mut Game, time: Duration) -> Vec<(Duration, u64)> {
    let (mut steps, mut tick) = (Vec::new(), game.client(0).tick());
    game.run_until(time, |game| {
        let count = game.client(0).tick() - tick;
        tick += count;
        steps.extend((count > 0).then_some((game.now(), count)));
        false
    });
    steps
}

/// Runs for `time`, and returns the first client's longest wait for a step.
fn longest_gap(game: &mut Game, time: Duration) -> Duration {
    steps(game, time).windows(2).map(|pair| pair[1].0 - pair[0].0).max().unwrap()
}

/// A direction that carries 1.5 MB/s, but nothing for `gap` ms in every `period`.
fn gappy(gap: u32, period: u32) -> Trace {
    let times = (1..=period - gap).chain([period]);
    times.map(|ms| format!("{ms}\n")).collect::<String>().parse().unwrap()
}

#[test]
fn datagrams_survive_loss_duplication_and_reordering() {
    for seed in 0..20 {
        let link = Link::ms(100).jitter(ms(30)).loss(0.25).duplication(0.2).reordering(0.2);
        let mut game = started(seats(3).seed(seed), seed % 2 == 1, link.datagrams(1200));
        play(&mut game, 0..600, |number| number % 40);
        finish_whole(&mut game, 600);
    }
}

#[test]
fn datagrams_hide_the_losses_that_stall_a_stream_in_the_same_room() {
    let lossy = Link::ms(100).loss(0.05);
    let mut game = over(seats(2), &[lossy.clone(), lossy.datagrams(1200)]);
    play(&mut game, 0..3600, |_| 30);
    let stalls = [0, 1].map(|client| game.client(client).stats().network_stalls);
    let late = [0, 1].map(|seat| game.room().player(Seat(seat)).unwrap().late_commands);
    assert!(stalls[0] > 100 && stalls[1] * 10 <= stalls[0], "{stalls:?}");
    assert!(late[1] * 10 <= late[0], "{late:?}");
    finish_whole(&mut game, 3600);
}

/// The harness panics on a datagram over the stated size.
#[test]
fn no_datagram_is_too_large_while_acknowledgements_are_withheld() {
    let (open, withheld) = (gappy(0, 1), gappy(2000, 5000));
    for size in [1, 40, 508, 1200] {
        for (up, down) in [(&open, &withheld), (&withheld, &open)] {
            let link = Link::ms(40).datagrams(size).traces(up.clone(), down.clone());
            let mut game = started(seats(2), false, link);
            play(&mut game, 0..501, |number| number * 137 % 501 * 4);
            finish_whole(&mut game, 501);
        }
    }
}

#[test]
fn large_frames_take_the_reliable_lane_among_small_ones() {
    for seed in 0..10 {
        let link = Link::ms(60).loss(0.1).reordering(0.1).datagrams(1200);
        let mut game = started(seats(2).seed(seed), false, link);
        play(&mut game, 0..300, |number| if number % 25 == 0 { 10_000 } else { 5 });
        finish_whole(&mut game, 300);
    }
}

#[test]
fn a_gap_longer_than_the_history_is_bridged_by_the_reliable_lane() {
    let mut game = started(seats(2), false, Link::ms(60).datagrams(1200));
    play(&mut game, 0..60, |_| 5);
    game.black_out(0, secs(8));
    play(&mut game, 60..400, |_| 5);
    finish_whole(&mut game, 400);
}

#[test]
fn a_path_that_drops_every_datagram_is_left_and_taken_up_again() {
    let blocked = Link::ms(100).datagrams(1200).datagram_loss(1.0);
    // Here only the datagram lane can be smooth.
    let working = Link::ms(100).datagrams(1200).datagram_loss(0.0).loss(0.2);
    let mut game = started(seats(2), false, blocked.clone());
    for (round, link) in (0..).zip([&blocked, &working, &blocked, &working]) {
        game.set_link(0, link.clone());
        play(&mut game, round * 60..round * 60 + 60, |_| 5);
        assert_eq!(game.client(0).world().numbers(0).len() as u32 / 30, round * 2 + 1);
        assert!(longest_gap(&mut game, secs(20)) < TICK * 2, "round {round}");
    }
    finish_whole(&mut game, 240);
}

#[test]
fn a_jittery_link_is_played_at_an_even_pace() {
    let mut game = solo(Link::ms(60).jitter(ms(50)), |config| config);
    for pair in steps(&mut game, secs(60)).windows(2) {
        assert!((pair[1].0 - pair[0].0).abs_diff(TICK) < TICK / 8 && pair[1].1 == 1, "{pair:?}");
    }
}

#[test]
fn the_jitter_buffer_grows_to_its_limit_and_shrinks_again() {
    let mut game = solo(Link::ms(60), |config| config.max_jitter_buffer(ms(100)));
    let buffer = |game: &Game| game.client(0).stats().jitter_buffer;
    assert!(buffer(&game) < ms(5));
    game.set_link(0, Link::ms(60).jitter(ms(400)));
    game.run(secs(10));
    assert!((ms(90)..=ms(100)).contains(&buffer(&game)), "{:?}", buffer(&game));
    game.set_link(0, Link::ms(60));
    game.run(secs(40));
    assert!(buffer(&game) < ms(10), "{:?}", buffer(&game));
    assert!(game.room().tick() - game.client(0).tick() <= 2);
}

#[test]
fn a_reconnect_is_not_taken_for_jitter() {
    let mut game = solo(Link::ms(60), |config| config);
    game.cut(0, secs(1));
    game.run(secs(2));
    assert_eq!(game.room().stats().frame_resyncs, 1);
    assert!(game.client(0).stats().jitter_buffer < ms(5), "{:?}", game.client(0).stats());
}

#[test]
fn a_full_jitter_buffer_causes_no_stall_after_a_reconnect() {
    let mut game = solo(Link::ms(60), |config| config);
    game.black_out(0, ms(500));
    game.run(secs(1));
    game.cut(0, secs(1));
    assert!(game.client(0).stats().jitter_buffer > ms(60));
    game.run(secs(1));
    assert!(longest_gap(&mut game, secs(5)) < TICK * 2);
}

#[test]
fn without_even_pace_a_frame_is_stepped_as_it_arrives() {
    let mut game = solo(Link::ms(60).jitter(ms(50)), |config| config.even_pace(false));
    assert!(!game.run_until(secs(10), |game| game.client(0).stats().buffered_frames > 0));
    assert!(longest_gap(&mut game, secs(10)) > TICK * 2);
    assert_eq!(game.client(0).stats().jitter_buffer, Duration::ZERO);
}

#[test]
fn a_drifting_clock_follows_the_room_for_two_hours() {
    let mut game = started(seats(2), false, Link::ms(40).jitter(ms(10)));
    game.set_clock_drift(0, 5000);
    game.set_clock_drift(1, -5000);
    let lags = |game: &Game| (0..2).any(|id| game.room().tick() - game.client(id).tick() > 2);
    assert!(!game.run_until(secs(2 * 3600), lags), "{game:?}");
    for stats in [0, 1].map(|client| game.client(client).stats()) {
        assert_eq!(stats.network_stalls + stats.cpu_stalls, 0);
    }
    finish_whole(&mut game, 0);
}

#[test]
fn tick_and_fraction_move_evenly_in_a_game_loop() {
    let mut game = solo(Link::ms(60).jitter(ms(20)), |config| config);
    game.set_poll_interval(0, ms(7));
    let mut positions = Vec::new();
    for _ in 0..2000 {
        // This asks for a poll, as a drawn frame would.
        game.client_mut(0);
        game.run(ms(7));
        let client = game.client(0);
        assert!((0.0..=1.0).contains(&client.tick_fraction()));
        positions.push(client.tick() as f64 + f64::from(client.tick_fraction()));
    }
    for pair in positions[100..].windows(2) {
        assert!((pair[1] - pair[0] - 0.007 * 30.0).abs() < 0.07, "{pair:?}");
    }
}

#[test]
fn catching_up_takes_a_bounded_number_of_steps_per_poll() {
    let mut game = solo(Link::ms(40), |config| config.max_steps_per_poll(4));
    game.black_out(0, secs(3));
    let most = steps(&mut game, ms(3200)).into_iter().map(|step| step.1).max();
    assert_eq!(most, Some(4));
    assert!(game.room().tick() - game.client(0).tick() <= 4);
}

#[test]
fn a_client_polled_once_a_second_keeps_its_seat_and_keeps_up() {
    for link in [Link::ms(40), Link::ms(40).datagrams(1200)] {
        let mut game = started(seats(2), false, link);
        game.set_poll_interval(0, secs(1));
        game.freeze(0, secs(5));
        play(&mut game, 0..90, |_| 5);
        let steps = steps(&mut game, secs(120));
        assert_eq!(steps.iter().map(|step| step.1).max(), Some(60));
        assert!(game.room().tick() - game.client(0).tick() <= 35);
        finish_whole(&mut game, 90);
    }
}

#[test]
fn stats_tell_a_slow_network_from_a_slow_cpu() {
    let mut game = started(seats(3), false, Link::ms(40));
    for _ in 0..5 {
        game.run(secs(2));
        game.black_out(0, ms(300));
        game.freeze(1, ms(300));
    }
    game.run(secs(2));
    let stats = [0, 1, 2].map(|client| game.client(client).stats());
    assert_eq!(stats.map(|s| (s.network_stalls, s.cpu_stalls)), [(5, 0), (0, 5), (0, 0)]);
}

#[test]
fn a_steady_link_gets_the_delay_of_the_formula_under_either_policy() {
    for policy in [DelayPolicy::Steady, DelayPolicy::Plain] {
        for (rate, rtt, n) in [(30, 0, 2), (30, 40, 3), (30, 100, 5), (20, 100, 4), (60, 210, 14)] {
            let config = seats(2).tick_rate(rate).delay_policy(policy);
            let mut game = over(config, &[Link::ms(0), Link::ms(rtt)]);
            game.run(secs(3));
            play(&mut game, 0..300, |_| 5);
            let stats = game.room().stats();
            assert_eq!((delay(&game, 0), stats.late_commands), (n, 0), "{rate} Hz, {rtt} ms");
            assert!(stats.delay_changes <= 1);
        }
    }
}

#[test]
fn the_delay_comes_back_within_ten_seconds_of_a_slow_spell() {
    for phase in 0..7 {
        let mut game = started(seats(2), false, Link::ms(40));
        game.run(secs(10) + ms(100) * phase);
        game.set_link(0, Link::ms(300));
        game.run(secs(5));
        assert_eq!(delay(&game, 1), 11);
        game.set_link(0, Link::ms(40));
        game.run(secs(10));
        assert_eq!(delay(&game, 1), 3);
    }
}

#[test]
fn the_default_delay_rides_out_spikes_that_the_plain_rule_chases() {
    let changes = [DelayPolicy::Steady, DelayPolicy::Plain].map(|policy| {
        let mut game = started(seats(2).delay_policy(policy), false, Link::ms(40));
        for spike in 0..20 {
            game.run(secs(5) + ms(37) * spike);
            game.set_link(0, Link::ms([300, 2000][spike as usize % 2]));
            game.run(secs(1));
            game.set_link(0, Link::ms(40));
        }
        game.room().stats().delay_changes
    });
    assert!(changes[0] == 0 && changes[1] >= 10, "{changes:?}");
}

#[test]
fn stray_spikes_do_not_hold_the_delay_up() {
    let mut game = started(seats(1), false, Link::ms(300));
    game.run(secs(5));
    for _ in 0..4 {
        game.set_link(0, Link::ms(300));
        game.run(ms(200));
        game.set_link(0, Link::ms(40));
        game.run(secs(5));
    }
    assert_eq!(delay(&game, 0), 3);
}

#[test]
fn the_default_delay_is_steadier_on_a_fading_link_at_little_cost() {
    let [steady, plain] = [DelayPolicy::Steady, DelayPolicy::Plain].map(|policy| {
        let mut game = started(seats(1).delay_policy(policy), false, Link::ms(40));
        let mut delays = 0;
        for second in 0..600 {
            game.set_link(0, Link::ms(40).jitter(ms([5, 120, 20, 60][second as usize / 7 % 4])));
            play(&mut game, second * 30..second * 30 + 30, |_| 5);
            delays += delay(&game, 0);
        }
        let stats = game.room().stats();
        (stats.delay_changes, stats.late_commands as f64 / 18_000.0, f64::from(delays) / 600.0)
    });
    let is_better = steady.0 * 2 <= plain.0 && steady.1 <= plain.1 + 0.01;
    assert!(is_better && steady.2 <= plain.2 + 1.5, "{steady:?} against {plain:?}");
}

#[test]
fn a_link_that_stays_slow_gets_the_largest_delay_and_loses_it_again() {
    for rtt in [450, 800, 3000] {
        let mut game = started(seats(2), false, Link::ms(40));
        for (link, n) in [(40, 3), (rtt, 15), (40, 3)] {
            game.set_link(0, Link::ms(link));
            game.run(secs(10));
            assert_eq!(delay(&game, 1), n, "{rtt} ms");
        }
    }
}

#[test]
fn a_fixed_delay_holds_on_any_link() {
    let config = seats(2).delay_policy(DelayPolicy::Fixed(6));
    let mut game = over(config, &[Link::ms(0), Link::ms(400)]);
    play(&mut game, 0..600, |_| 5);
    assert_eq!([0, 1].map(|client| game.client(client).stats().delay), [6, 6]);
    assert_eq!(game.room().stats().delay_changes, 0);
    assert_eq!(game.room().player(Seat(0)).unwrap().late_commands, 0);
    finish_whole(&mut game, 600);
}

#[test]
fn one_distant_player_slows_no_tick_and_with_delays_per_player_nobody_else() {
    for (per_player, others) in [(false, 15), (true, 3)] {
        let mut links = vec![Link::ms(40); 8];
        links[7] = Link::ms(800);
        let mut game = over(seats(8).per_player_delay(per_player), &links);
        play(&mut game, 0..1800, |_| 5);
        assert_eq!(game.room().tick(), 1 + 1800);
        let delays: Vec<_> = (0..8).map(|client| game.client(client).stats().delay).collect();
        assert_eq!((&delays[..7], delays[7]), (&[others; 7][..], 15));
        assert_eq!(game.client(0).stats().network_stalls, 0);
        finish_whole(&mut game, 1800);
    }
}

#[test]
fn a_round_trip_from_the_host_replaces_the_measured_one() {
    let mut game = started(seats(1), false, Link::ms(40));
    let Event::Joined { conn, .. } = game.events()[0] else { panic!("{:?}", game.events()) };
    for (rtt, n) in [(200, 8), (10, 2)] {
        game.room_mut().handle(Message::rtt(conn, ms(rtt))).unwrap();
        game.run(secs(10));
        assert_eq!((delay(&game, 0), game.client(0).stats().rtt), (n, Some(ms(rtt))));
    }
}

#[test]
fn a_returning_burst_is_spread_over_ticks_and_drops_none_of_200_players() {
    let mut game = started(seats(200), false, Link::ms(40).bandwidth(50_000));
    game.cut(7, secs(1));
    (0..400).for_each(|number| game.submit(7, &(number, vec![1; 200])).unwrap());
    game.run(secs(6));
    finish_in_sync(&mut game);
    assert_eq!(drops(&game), [(7, Reason::ConnectionLost)]);
    let world = game.client(199).world();
    assert!(world.numbers(7).into_iter().eq(0..400));
    let most = world.commands.chunk_by(|a, b| a.0 == b.0).map(<[_]>::len).max().unwrap();
    assert!(most <= 32 * 1024 / 30 / 200 + 1, "{most} commands in one tick");
}

/// Three players of a 2 MB world. The first is half way through a download at 20 kB/s.
fn half_way_through_a_download(relay: bool) -> Game {
    let (config, world) = (seats(3).build().unwrap(), || Log::with_ballast(2_000_000));
    let mut game = if relay { Match::relay(config, world) } else { Match::new(config, world) };
    game.join(Link::ms(100).bandwidth(20_000));
    game.join_all(Link::ms(40));
    game.run_to_tick(30);
    game.cut(0, secs(5));
    let half_way = |game: &Game| {
        matches!(game.client(0).status(), ClientStatus::Loading { received: 1_000_000.., .. })
    };
    assert!(game.run_until(secs(70), half_way), "{:?}", game.events());
    game
}

#[test]
fn a_2_mb_snapshot_over_20_kb_a_second_gets_the_player_back_in() {
    for relay in [false, true] {
        let mut game = half_way_through_a_download(relay);
        play(&mut game, 0..1800, |_| 5);
        assert_eq!(game.client(0).status(), ClientStatus::Playing);
        assert_eq!((game.client(0).stats().snapshots, drops(&game).len()), (1, 1));
        assert_eq!(delay(&game, 1), 5);
        game.run(secs(1));
        finish_in_sync(&mut game);
        assert!(game.client(1).world().numbers(0).into_iter().eq(0..1800));
    }
}

#[test]
fn a_stalled_download_times_out_while_ticks_and_other_returns_go_on() {
    let trickle = |game: &mut Game| game.set_link(0, Link::ms(100).bandwidth(2000));
    let stop = |game: &mut Game| game.black_out(0, secs(3600));
    for stall in [trickle, stop] {
        let mut game = half_way_through_a_download(false);
        let tick = game.room().tick();
        stall(&mut game);
        game.restart(1);
        game.run(secs(5));
        assert_eq!(game.client(1).stats().snapshots, 1);
        game.run(secs(25));
        assert_eq!(game.room().tick() - tick, 900);
        let timeout = drops(&game).into_iter().skip(1).find(|drop| drop.0 == 0);
        assert!(matches!(timeout, Some((_, Reason::TransferStalled | Reason::Silent))), "{game:?}");
        assert_eq!((game.client(2).stats().network_stalls, delay(&game, 2)), (0, 3));
    }
}
