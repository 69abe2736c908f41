//! Whole runs of a short script.

use super::*;
use crate::verify::play_back;

/// A minute of three players.
fn script() -> Script {
    script_from(0)
}

fn script_from(start_ms: u32) -> Script {
    let line = |n: u32| format!("{}\t{}\t{n:08x}\n", start_ms + n * 100, n % 3);
    Script::parse(&(0..600).map(line).collect::<String>()).unwrap()
}

fn run(script: &Script, args: &str) -> Outcome {
    play(script, &Options::parse(args.split_whitespace()).unwrap().unwrap()).unwrap()
}

#[test]
fn a_clean_link_has_no_late_commands_and_no_stalls() {
    let Outcome { figures, problems, .. } = run(&script(), "--rtt 40");
    assert_eq!(problems, [""; 0]);
    assert!(figures["late"] == 0 && figures["stalls"] == 0, "{figures}");
    assert_eq!(figures["delay_mean"], 3.0);
    assert!((90.0..135.0).contains(&figures["latency_p50_ms"].as_f64().unwrap()), "{figures}");
    assert!(run(&script(), "--rtt 100 --loss 0.05").figures["stalls"].as_u64() > Some(10));
}

#[test]
fn figures_dump_and_replay_span_snapshots_and_a_handover() {
    let faults = "--outage 2:5:10 --corrupt 2:25 --handover 40 --record unused";
    for mode in ["", "--relay"] {
        let outcome = run(&script(), &format!("{faults} {mode}"));
        let figures = &outcome.figures;
        assert_eq!(outcome.problems, [""; 0], "{mode}");
        assert!(figures["desyncs"] == 1 && figures["snapshot_resyncs"] == 2, "{figures}");
        assert_eq!(outcome.history.len(), 600);

        let replayed = play_back(&outcome.recordings[0], Some(&script()));
        assert_eq!((replayed.problems, replayed.history), (vec![], outcome.history));
        let cut = play_back(outcome.recordings[0].split_last().unwrap().1, None);
        assert!(cut.problems[0].contains("cut short"), "{:?}", cut.problems);
    }
}

#[test]
fn saves_at_any_time_leave_every_command_to_run_once() {
    for args in [
        "--save 0",
        "--save 20 --save 20",
        "--save 90",
        "--rtt 0 --corrupt 0:20.02 --save 20.02",
        "--save 20.05 --save 20.1 --rtt 300 --loss 0.1 --datagrams",
        "--save 30 --slow 1:47.6",
        "--handover 20 --save 20 --handover 20",
        "--outage 0:10:8 --outage 1:10:8 --outage 2:10:8 --save 12",
    ] {
        for mode in ["", "--relay"] {
            let Outcome { figures, history, problems, .. } =
                run(&script(), &format!("{args} {mode}"));
            assert_eq!(problems, [""; 0], "{args} {mode}");
            assert_eq!(script().compare(&history), [""; 0], "{args} {mode}");
            assert!(figures["submitted"] == 600 && figures["executed"] == 600, "{figures}");
        }
    }
}

#[test]
fn figures_add_up_over_saves() {
    for mode in ["", "--relay"] {
        let faults = format!("--outage 0:5:2 --outage 1:15:20 --corrupt 2:40 {mode}");
        let whole = run(&script(), &faults).figures;
        let parts = run(&script(), &format!("{faults} --save 6 --save 25 --save 45")).figures;
        for name in ["desyncs", "frame_resyncs", "snapshot_resyncs", "worlds_agree"] {
            assert_eq!(parts[name], whole[name], "{name} {mode}");
        }
        // The slowest commands are those of the long outage, which a save must not shorten.
        for name in ["ticks", "bytes_up", "bytes_down", "latency_p50_ms", "latency_p99_ms"] {
            let ratio = parts[name].as_f64().unwrap() / whole[name].as_f64().unwrap();
            assert!((0.95..1.2).contains(&ratio), "{name} {mode}: {parts} against {whole}");
        }
    }
}

#[test]
fn each_match_of_a_saved_game_has_a_replay() {
    for mode in ["", "--relay"] {
        let outcome = run(&script(), &format!("--save 20 --save 40 --record unused {mode}"));
        let [first, second, last] = &outcome.recordings[..] else { panic!("not three") };
        for earlier in [first, second] {
            assert_eq!(play_back(earlier, None).problems, [""; 0], "{mode}");
        }
        let last = play_back(last, Some(&script()));
        assert_eq!(last.problems, [""; 0], "{mode}");
        assert!(last.history.len() >= 200 && outcome.history.ends_with(&last.history));
    }
}

#[test]
fn a_save_does_not_give_a_lost_seat_back() {
    let [whole, parts] =
        ["", "--save 45"].map(|save| run(&script(), &format!("--outage 1:5:40 {save}")));
    assert_eq!(parts.problems, whole.problems);
    assert_eq!(parts.figures["executed"], whole.figures["executed"]);
}

#[test]
fn a_save_does_not_wait_for_a_hopeless_machine() {
    let problems = run(&script(), "--slow 0:60000 --save 3").problems;
    assert!(problems[0].starts_with("player 0 stopped"), "{problems:?}");
}

#[test]
fn a_save_that_no_world_is_fit_for_fails_the_run() {
    let duel = Script::parse("0\t0\t01\n0\t1\t02").unwrap();
    let problems = run(&duel, "--relay --corrupt 0:1 --save 2").problems;
    assert_eq!(problems[0], "the game could not be saved at 2s");
}

#[test]
fn a_step_that_outlasts_two_ticks_stalls_its_player() {
    let quick = run(&script(), "--slow 1:5 --slow 2:0.5");
    assert_eq!((quick.problems, quick.figures["stalls"].as_u64()), (vec![], Some(0)));
    assert!(run(&script(), "--slow 1:70").figures["stalls"].as_u64() > Some(0));
}

#[test]
fn a_slow_player_must_be_in_the_file() {
    let options = Options::parse(["--slow", "3:10"]).unwrap().unwrap();
    let error = play(&script(), &options).unwrap_err();
    assert_eq!(error.to_string(), "there is no player 3: the file has 0 to 2");
}

#[test]
fn a_player_who_loses_its_seat_fails_the_run() {
    let outcome = run(&script(), "--outage 1:5:40");
    assert!(outcome.problems[0].contains("expired"), "{:?}", outcome.problems);
    assert_eq!(outcome.figures["worlds_agree"], false);
}

#[test]
fn a_burst_waits_for_room_in_the_client() {
    let burst = format!("0\t0\t{}\n", "ab".repeat(10_000)).repeat(40);
    let outcome = run(&Script::parse(&burst).unwrap(), "");
    assert_eq!((outcome.problems, outcome.history.len()), (vec![], 40));
}

fn number(figures: &serde_json::Value, name: &str) -> f64 {
    figures[name].as_f64().unwrap_or_else(|| panic!("no {name} in {figures}"))
}

#[test]
fn only_prediction_adds_its_figures() {
    let [plain, predicted] = ["", "--predict"].map(|args| run(&script(), args).figures);
    let names = predicted.as_object().unwrap().keys();
    let mut added: Vec<_> = names.filter(|name| plain.get(name).is_none()).collect();
    added.sort();
    assert_eq!(added, ["felt_p50_ms", "felt_p99_ms", "felt_stalls", "rollbacks", "steps_per_tick"]);
}

#[test]
fn prediction_hides_the_round_trip_and_pays_for_it_in_steps() {
    // Until the first heartbeat tells the round trip, commands are late, and cost rollbacks of their own.
    let figures = run(&script_from(1500), "--predict --rtt 200").figures;
    let number = |name| number(&figures, name);
    assert!(number("felt_p99_ms") <= 35.0 && number("latency_p50_ms") > 200.0, "{figures}");
    // The seats' joining surprises everyone. Each command surprises the two other players, who then
    // step a round trip's ticks again.
    assert!(figures["late"] == 0 && figures["rollbacks"] == 3 + 2 * 600, "{figures}");
    let repeats = (number("steps_per_tick") - 2.0) * 3.0 * number("ticks");
    assert!((5.0..7.5).contains(&(repeats / number("rollbacks"))), "{figures}");
}

#[test]
fn a_lone_player_steps_each_world_once_a_tick_across_saves() {
    let lone: String = (0..60).map(|n| format!("{}\t0\t01\n", n * 1000 + 500)).collect();
    let figures = run(&Script::parse(&lone).unwrap(), "--predict --save 20 --save 40").figures;
    assert!((1.99..2.03).contains(&number(&figures, "steps_per_tick")), "{figures}");
    assert!(figures["felt_stalls"] == 0 && number(&figures, "felt_p99_ms") <= 35.0, "{figures}");
}

#[test]
fn felt_stalls_are_those_that_prediction_cannot_hide() {
    let lossy = run(&script(), "--predict --rtt 100 --loss 0.05").figures;
    assert!(number(&lossy, "felt_stalls") * 20.0 < number(&lossy, "stalls"), "{lossy}");
    let slow = run(&script(), "--predict --slow 1:70").figures;
    assert!(number(&slow, "felt_stalls") > 0.0, "{slow}");
}

#[test]
fn the_dump_and_the_replay_of_a_predicted_match_hold_only_confirmed_steps() {
    for args in [
        "--outage 2:5:10 --corrupt 2:25 --handover 40",
        "--save 0 --save 20.05 --outage 0:18:4 --rtt 300 --loss 0.1",
        "--slow 1:47.6 --slow 2:8 --save 30",
        "--soonest --loss 0.25 --datagrams",
    ] {
        for mode in ["", "--relay"] {
            let outcome = run(&script(), &format!("--predict --record unused {args} {mode}"));
            assert_eq!(outcome.problems, [""; 0], "{args} {mode}");
            assert_eq!(script().compare(&outcome.history), [""; 0], "{args} {mode}");
            let replayed = play_back(outcome.recordings.last().unwrap(), Some(&script()));
            assert_eq!(replayed.problems, [""; 0], "{args} {mode}");
            assert!(outcome.history.ends_with(&replayed.history), "{args} {mode}");
            let number = |name| number(&outcome.figures, name);
            assert!(number("felt_p50_ms") < number("latency_p50_ms"), "{args} {mode}");
        }
    }
}

#[test]
fn the_soonest_policy_has_the_least_latency() {
    let [steady, soonest] = ["", "--soonest"].map(|args| run(&script(), args).figures);
    assert!(soonest["delay_mean"] == 1.0 && soonest["late"] == 0, "{soonest}");
    assert!(number(&soonest, "latency_p50_ms") + 30.0 < number(&steady, "latency_p50_ms"));
}
