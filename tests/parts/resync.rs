use lockstep_room::Resync::{self, Frames, Snapshot};
use lockstep_room::parts::FrameHistory;
use proptest::prelude::*;

fn history(keep: usize, newest: u64) -> FrameHistory {
    let mut history = FrameHistory::new(keep, 1 << 20);
    (0..newest).for_each(|_| history.push(b"frame"));
    history
}

proptest! {
    #[test]
    fn frames_are_chosen_when_the_missing_ones_are_few_and_all_kept(
        keep in 1..20usize,
        newest in 0..30u64,
        lag in 0..4u64,
        max_behind in 0..20u64,
    ) {
        let (history, goal) = (history(keep, newest), newest.saturating_sub(lag));
        assert_eq!(Resync::decide(None, goal, max_behind, &history), Snapshot);
        for executed in 0..newest + 3 {
            let few = (executed..=executed + max_behind).contains(&goal);
            let kept = (executed + 1..=newest).all(|tick| history.get(tick).is_some());
            let choice = Resync::decide(Some(executed), goal, max_behind, &history);
            assert_eq!(choice, if few && kept { Frames } else { Snapshot }, "from {executed}");
        }
    }
}

#[test]
fn a_player_0_to_100_ticks_behind_gets_frames() {
    let history = history(200, 500);
    let choices = [399, 400, 500, 501].map(|tick| Resync::decide(Some(tick), 500, 100, &history));
    assert_eq!(choices, [Snapshot, Frames, Frames, Snapshot]);
}

#[test]
fn a_choice_prints_as_a_word() {
    assert_eq!(format!("{Frames} or {Snapshot}"), "frames or snapshot");
}
