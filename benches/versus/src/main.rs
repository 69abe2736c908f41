//! Measures lockstep-room beside ggrs, in one run.

mod figures;
mod mesh;
mod profile;

use std::io::{self, Write};
use std::process::ExitCode;

use duel::{Duel, Side};
use figures::{Comparison, FleetTimes, ManyRooms};
use lockstep_room::Lane;

const USAGE: &str = "\
usage: versus [--json | --ticks N [PLAYERS LANE]]

Prints a table of figures for 2 and 8 players, for 20,000 rooms, and for a duel with prediction. It
needs about 1 GB of memory.
  --json     Prints an object a line instead.
  --ticks N  Only runs N busy ticks, from 1 to 1,000,000, for a profiler: the room alone in
             `room_ticks`, the room and its clients in `match_ticks`, and 100 rooms that share the
             ticks in `fleet_ticks`. PLAYERS is from 1 to 64, and LANE `reliable` or `datagrams`; by
             default 8 and `reliable`. For example:
             valgrind --tool=callgrind --toggle-collect='*room_ticks*' versus --ticks 6000";

const PLAYERS: [u16; 2] = [2, 8];

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args_os().skip(1).collect();
    let args: Vec<_> = args.iter().map(|arg| arg.to_str().unwrap_or_default()).collect();
    let out = &mut io::stdout();
    let result = match args[..] {
        [] => print_table(out),
        ["--json"] => print_json(out),
        ["--help" | "-h"] => writeln!(out, "{USAGE}"),
        ["--ticks", ticks] => run_profile(out, ticks, "8", "reliable"),
        ["--ticks", ticks, players, lane] => run_profile(out, ticks, players, lane),
        _ => Err(io::Error::other(format!("bad arguments: {}\n\n{USAGE}", args.join(" ")))),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("versus: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run_profile(out: &mut impl Write, ticks: &str, players: &str, lane: &str) -> io::Result<()> {
    let Ok(ticks @ 1..=1_000_000) = ticks.parse() else {
        return Err(io::Error::other(format!("--ticks takes 1 to 1000000, not `{ticks}`")));
    };
    let Ok(players @ 1..=64) = players.parse() else {
        return Err(io::Error::other(format!("PLAYERS is 1 to 64, not `{players}`")));
    };
    let lane = match lane {
        "reliable" => Lane::Reliable,
        "datagrams" => Lane::Datagram,
        _ => return Err(io::Error::other(format!("LANE is reliable or datagrams, not `{lane}`"))),
    };
    profile::run(ticks, players, lane);
    writeln!(out, "ran {ticks} ticks in room_ticks, and {ticks} in match_ticks")
}

fn print_json(out: &mut impl Write) -> io::Result<()> {
    for players in PLAYERS {
        writeln!(out, "{}", serde_json::to_string(&figures::compare(players))?)?;
    }
    writeln!(out, "{}", serde_json::to_string(&figures::many_rooms())?)?;
    writeln!(out, "{}", serde_json::to_string(&duel::compare())?)
}

fn print_table(out: &mut impl Write) -> io::Result<()> {
    let mut ggrs_ns = 0.0;
    for players in PLAYERS {
        let comparison = figures::compare(players);
        let title = format!("{players} players, per tick");
        writeln!(out, "{title:<34}{:>12}{:>12}{:>12}", "reliable", "datagrams", "ggrs")?;
        print_rows(out, &rows(&comparison))?;
        ggrs_ns = comparison.ggrs_ns;
    }
    let many = figures::many_rooms();
    let title = format!("{} busy rooms of 8, per tick", many.rooms);
    writeln!(out, "{title:<34}{:>12}{:>12}", "reliable", "datagrams")?;
    print_rows(out, &fleet_rows(&many, ggrs_ns))?;
    print_duel(out, &duel::compare())
}

fn print_rows(out: &mut impl Write, rows: &[Row]) -> io::Result<()> {
    for (label, decimals, cells) in rows {
        let cells: String = cells.iter().map(|cell| format!("{cell:>12.decimals$}")).collect();
        writeln!(out, "{label:<34}{cells}")?;
    }
    writeln!(out)
}

fn print_duel(out: &mut impl Write, duel: &Duel) -> io::Result<()> {
    let Duel { duel_hz, rtt_ms, changes_per_second, .. } = duel;
    writeln!(
        out,
        "A duel at {duel_hz} Hz, with {changes_per_second:.1} changes of input a second"
    )?;
    let titles = ["steps", "saves", "loads", "felt p50", "felt p99", "other p50", "other p99"];
    let titles = titles.map(|title| format!("{title:>10}")).concat();
    writeln!(out, "{:<34}{titles}", "per player and tick, or ms")?;
    for (label, side) in [
        (format!("{rtt_ms} ms to the room"), &duel.ours),
        ("  with a checksum a second".into(), &duel.ours_few_checksums),
        (format!("{} ms to the room", rtt_ms / 2), &duel.ours_same_path),
        (format!("ggrs, {rtt_ms} ms between peers"), &duel.ggrs),
        ("  with sparse saving".into(), &duel.ggrs_sparse),
    ] {
        writeln!(out, "{label:<34}{}", duel_cells(side))?;
    }
    Ok(())
}

fn duel_cells(side: &Side) -> String {
    let work = [side.steps_per_tick, side.saves_per_tick, side.loads_per_tick];
    let times = [side.felt_p50_ms, side.felt_p99_ms, side.remote_p50_ms, side.remote_p99_ms];
    let work = work.map(|count| format!("{count:>10.2}")).concat();
    work + &times.map(|ms| format!("{ms:>10.1}")).concat()
}

/// A label, its decimal places, and its cells from the left.
type Row = (&'static str, usize, Vec<f64>);

/// `ggrs_ns` is the tick of a match of 8.
fn fleet_rows(many: &ManyRooms, ggrs_ns: f64) -> [Row; 5] {
    let cells =
        |cell: &dyn Fn(&FleetTimes) -> f64| vec![cell(&many.reliable), cell(&many.datagram)];
    let ratio = |ms: f64| ggrs_ns / (ms * 1e6 / many.rooms as f64);
    [
        ("all together, ms", 1, cells(&|it| it.tick_ms)),
        ("  with interruptions", 1, cells(&|it| it.wall_tick_ms)),
        ("  one room, times as fast as ggrs", 1, cells(&|it| ratio(it.tick_ms))),
        ("without prefetch, ms", 1, cells(&|it| it.plain_tick_ms)),
        ("  one room, times as fast as ggrs", 1, cells(&|it| ratio(it.plain_tick_ms))),
    ]
}

fn rows(c: &Comparison) -> [Row; 10] {
    let allocations = vec![c.allocs_per_tick, c.datagram_allocs_per_tick, c.ggrs_allocs_per_tick];
    let heap = vec![c.room_heap_bytes as f64, c.datagram_room_heap_bytes as f64];
    [
        ("everyone together, ns", 0, vec![c.ours_ns, c.datagram_ns, c.ggrs_ns]),
        ("times as fast as ggrs", 1, vec![c.ggrs_ns / c.ours_ns, c.ggrs_ns / c.datagram_ns]),
        ("the room alone, ns", 0, vec![c.room_ns, c.datagram_room_ns]),
        ("allocations", 1, allocations),
        ("bytes down per player", 1, vec![c.bytes_down, c.datagram_bytes_down, c.ggrs_bytes]),
        ("bytes up per player", 1, vec![c.bytes_up, c.datagram_bytes_up, c.ggrs_bytes]),
        ("idle: bytes down per player", 1, vec![c.idle_bytes_down, c.datagram_idle_bytes_down]),
        ("idle: bytes up per player", 1, vec![c.idle_bytes_up, c.datagram_idle_bytes_up]),
        ("room's heap at 10 minutes, bytes", 0, heap),
        ("room's heap at 10 hours, bytes", 0, vec![c.room_heap_bytes_10h as f64]),
    ]
}
