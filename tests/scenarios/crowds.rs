//! Limits for the room as a whole.

use std::time::Duration;

use crate::raw::*;
use crate::support::*;

const MB: u64 = 1_000_000;
/// The connection of the first spectator.
const CROWD: ConnId = 1000;

/// A download's id, the bytes taken so far, and its length.
type Download = (u64, u64, u64);

/// A room whose outputs are counted and thrown away, so that the heap is the room's alone.
struct Gauge {
    room: Room<Log>,
    now: Duration,
    bytes: u64,
    /// For each spectator: the newest frame that it has, and its download.
    spectators: Vec<(Tick, Option<Download>)>,
}

impl Gauge {
    fn new(config: RoomConfigBuilder, ballast: usize) -> Self {
        let room = Room::new(config.build().unwrap(), Log::with_ballast(ballast)).unwrap();
        let mut gauge = Self { room, now: Duration::ZERO, bytes: 0, spectators: Vec::new() };
        gauge.connect(0, &hello(ticket(0), Held::Fresh));
        gauge
    }

    fn connect(&mut self, conn: ConnId, hello: &[u8]) {
        self.room.handle(Message::connected(conn)).unwrap();
        self.send(conn, hello);
    }

    fn send(&mut self, conn: ConnId, bytes: &[u8]) {
        self.room.handle(Message::received(conn, bytes)).unwrap();
    }

    fn add_spectator(&mut self, ticket: u128) {
        let conn = CROWD + self.spectators.len() as u64;
        self.spectators.push((0, None));
        self.connect(conn, &spectator_hello((ticket << 8).to_le_bytes().into()));
    }

    /// Lets time pass, and then has everyone acknowledge its frames.
    fn run(&mut self, time: Duration) {
        self.now += time;
        loop {
            match self.room.poll(self.now) {
                Output::Send(send) => {
                    self.bytes += (send.bytes.len() * send.to.len()) as u64;
                    for index in send.to.iter().filter_map(|conn| conn.checked_sub(CROWD)) {
                        note(&mut self.spectators[index as usize], send.bytes);
                    }
                }
                Output::Wait(_) | Output::Finished => break,
                _ => {}
            }
        }
        self.send(0, &ack(self.room.tick()));
        (0..self.spectators.len())
            .for_each(|it| self.send(CROWD + it as u64, &ack(self.spectators[it].0)));
    }
}

fn note((newest, download): &mut (Tick, Option<Download>), message: &[u8]) {
    let mut rest = &message[1..];
    let number = |rest: &mut &[u8]| {
        let len = rest.iter().position(|&byte| byte < 0x80).unwrap() + 1;
        codec::decode::<u64>(rest.split_off(..len).unwrap()).unwrap()
    };
    match message[0] {
        FRAME => *newest += 1,
        0x81 => {
            *newest = number(&mut rest) - 1;
            while !rest.is_empty() {
                let len = number(&mut rest) as usize;
                (rest, *newest) = (&rest[len..], *newest + 1);
            }
        }
        4 => {
            let [id, tick, len] = [(); 3].map(|()| number(&mut rest));
            (*newest, *download) = (tick, Some((id, 0, len)));
        }
        _ => {}
    }
}

#[test]
fn the_end_of_a_match_costs_no_memory_for_each_delayed_spectator() {
    let mut gauge = Gauge::new(seats(1).spectators(1000).spectator_delay(secs(120)), 0);
    (0..1000).for_each(|ticket| gauge.add_spectator(ticket));
    let heap = allocation_counter::measure(|| {
        for number in 0..130 {
            gauge.send(0, &input(0, &encode(&padded(number, 3000))));
            gauge.run(secs(1));
        }
        gauge.room.end();
        (0..130).for_each(|_| gauge.run(secs(1)));
    });
    assert!(heap.bytes_max < 4 * MB, "{heap:?}");
    assert_eq!(gauge.room.phase(), Phase::Finished);
    assert!(gauge.spectators.iter().all(|it| it.0 == gauge.room.tick()));
}

#[test]
fn slow_downloads_stay_within_the_limit_and_all_get_in() {
    const RATE: u64 = 8192;
    let mut gauge = Gauge::new(seats(1).spectators(100).transfer_bytes(8_000_000), 1_000_000);
    (0..2).for_each(|_| gauge.run(secs(1)));
    let mut loaded = 0;
    let heap = allocation_counter::measure(|| {
        for second in 0..400 {
            if second < 100 {
                gauge.add_spectator(second);
            }
            gauge.run(secs(1));
            for index in 0..gauge.spectators.len() {
                let (conn, download) = (CROWD + index as u64, &mut gauge.spectators[index].1);
                let Some((id, total, len)) = *download else { continue };
                let total = len.min(total + RATE);
                *download = (total < len).then_some((id, total, len));
                gauge.send(conn, &encode(&(2u8, id, total)));
                if total == len {
                    gauge.send(conn, &encode(&(3u8, id)));
                    loaded += 1;
                }
            }
        }
    });
    assert!(heap.bytes_max < 8 * MB, "{heap:?}");
    assert_eq!((loaded, gauge.room.stats().spectators), (100, 100));
}

#[test]
fn many_hellos_between_two_polls_hold_one_copy_of_the_setup() {
    let config = seats(1).spectators(512).auto_start(false).setup_data(vec![7; 1 << 20]);
    let mut gauge = Gauge::new(config, 0);
    let heap = allocation_counter::measure(|| {
        (0..512).for_each(|ticket| gauge.add_spectator(ticket));
        gauge.run(ms(1));
    });
    assert!(heap.bytes_max < 8 * MB && gauge.bytes > 513 << 20, "{heap:?}");
    assert_eq!(gauge.room.stats().bytes_sent, gauge.bytes);
    let mut host = Host::new(seats(2).setup_data(vec![7; 20_000]));
    host.connect(0, &hello(ticket(0), Held::Fresh));
    assert_eq!(host.room.player(Seat(0)).unwrap().bytes_sent, host.room.stats().bytes_sent);
}

#[test]
fn a_spectator_that_reconnects_in_a_loop_backs_off_even_with_new_tickets() {
    for new_tickets in [false, true] {
        let mut host = Host::started(seats(1).spectators(1));
        for conn in 10..610 {
            host.ticks(3);
            host.handle(Message::disconnected(conn - 1));
            let secret = u128::from(if new_tickets { conn } else { 1 });
            host.connect(conn, &spectator_hello(secret.to_le_bytes().into()));
        }
        let offers = host.sent.iter().filter(|sent| sent.1[0] == 4).count();
        assert!((5..=12).contains(&offers), "{offers} snapshots in a minute");
    }
}

#[test]
fn a_player_who_uses_its_whole_budget_does_not_blind_delayed_spectators() {
    for relay in [false, true] {
        let mut game =
            started(seats(2).spectators(2).spectator_delay(secs(300)), relay, Link::ms(40));
        game.watch(Link::ms(40));
        for number in 0..700 {
            game.submit(0, &padded(number, 16_000)).unwrap();
            game.run(ms(500));
        }
        game.watch(Link::ms(40));
        game.run(secs(5));
        assert!([2, 3].iter().all(|&it| game.room().tick() - game.client(it).tick() < 9010));
    }
}

#[test]
fn datagrams_repeat_only_so_much_at_a_thousand_ticks_a_second() {
    for (rate, rtt) in [(1000, 40), (1000, 10), (500, 40), (250, 40)] {
        let mut game = started(seats(2).tick_rate(rate), false, Link::ms(rtt).datagrams(1200));
        for number in 0..10 * rate {
            game.submit(0, &command(number)).unwrap();
            game.run(secs(1) / rate);
        }
        let stats = game.room().player(Seat(0)).unwrap();
        let [down, up] = [stats.bytes_sent, stats.bytes_received].map(|bytes| bytes / 10);
        assert!(down < 40_000 && up < 80_000, "{down} down and {up} up at {rate} Hz, {rtt} ms");
        finish_in_sync(&mut game);
    }
}
