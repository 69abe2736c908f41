use std::collections::BTreeMap;

use lockstep_room::Tick;
use lockstep_room::parts::FrameHistory;
use proptest::collection::vec;
use proptest::prelude::*;

#[derive(Clone, Debug)]
enum Call {
    Push { size: usize },
    Pin { back: u64 },
    Unpin,
}

fn calls() -> impl Strategy<Value = Vec<Call>> {
    let call = (0..12, 0..20usize).prop_map(|(kind, number)| match kind {
        0 => Call::Pin { back: number as u64 / 2 },
        1 => Call::Unpin,
        _ => Call::Push { size: number },
    });
    vec(call, 0..80)
}

proptest! {
    #[test]
    fn keeps_the_newest_frames_that_fit(
        start in 0..1000u64,
        max_frames in 0..8usize,
        max_bytes in 0..200usize,
        calls in calls(),
    ) {
        let mut history = FrameHistory::starting_after(start, max_frames, max_bytes);
        let mut kept: BTreeMap<Tick, Vec<u8>> = BTreeMap::new();
        let (mut newest, mut pin) = (start, None);
        for call in calls {
            match call {
                Call::Push { size } => {
                    newest += 1;
                    kept.insert(newest, vec![newest as u8; size]);
                    history.push(&kept[&newest]);
                    let all = kept.clone();
                    kept.retain(|&tick, _| {
                        let bytes: usize = all.range(tick..).map(|(_, f)| f.len() + 8).sum();
                        let recent = newest - tick < max_frames as u64;
                        let pinned = pin.is_some_and(|pin| tick > pin);
                        tick == newest || (bytes <= max_bytes && (recent || pinned))
                    });
                }
                Call::Pin { back } => pin = Some(newest.saturating_sub(back)),
                Call::Unpin => pin = None,
            }
            history.pin_after(pin);

            let oldest = kept.keys().next().copied().unwrap_or(newest + 1);
            assert_eq!((history.oldest(), history.newest()), (oldest, newest));
            for tick in oldest.saturating_sub(3)..newest + 3 {
                assert_eq!(history.get(tick), kept.get(&tick).map(Vec::as_slice));
                let no_gap = (tick + 1..=newest).all(|tick| kept.contains_key(&tick));
                assert_eq!(history.continues(tick), tick <= newest && no_gap, "tick {tick}");
            }
        }
    }
}

#[test]
fn counts_on_from_a_tick_later_than_any_match_reaches() {
    let mut history = FrameHistory::starting_after(1 << 62, 1, 0);
    history.push(b"frame");
    assert_eq!(history.get((1 << 62) + 1), Some(&b"frame"[..]));
}
