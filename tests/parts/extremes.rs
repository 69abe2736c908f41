//! No arguments, in any order of calls, make a part panic or break its bounds.

use std::time::Duration;

use lockstep_room::parts::{AdaptiveN, FrameHistory, HashAgg, InputBuf, InputLimits, Limbo};
use lockstep_room::{DelayPolicy, Issuer, Resync, Seat};
use proptest::collection::vec;
use proptest::prelude::*;

/// A number at or near the edge of whichever type it is cut down to.
#[derive(Clone, Copy, Debug)]
struct Edge(u64);

impl Edge {
    fn seat(self) -> Seat {
        Seat(self.0 as u16)
    }

    fn time(self) -> Duration {
        Duration::new(self.0, if self.0 == u64::MAX { 999_999_999 } else { 0 })
    }

    fn bytes(self) -> Vec<u8> {
        vec![0; usize::from(self.0 as u8)]
    }
}

fn edge() -> impl Strategy<Value = Edge> {
    let bases = [0, 0, 0, 1 << 16, 1 << 32, 1 << 63];
    (0..bases.len(), -2..3i64)
        .prop_map(move |(at, by)| Edge(u64::wrapping_add_signed(bases[at], by)))
}

/// A constructor's arguments, then calls: which method, and its arguments.
fn scripts() -> impl Strategy<Value = ([Edge; 6], Vec<(u8, [Edge; 3])>)> {
    let edge = edge().boxed();
    let call = (0..6u8, proptest::array::uniform3(edge.clone()));
    (proptest::array::uniform6(edge), vec(call, 0..40))
}

proptest! {
    #[test]
    fn input_buf((new, calls) in scripts()) {
        let mut limits = InputLimits::default();
        (limits.command_bytes, limits.bytes_per_tick) = (new[0].0 as usize, new[1].0 as usize);
        (limits.waiting_bytes, limits.ticks_ahead) = (new[2].0 as usize, new[3].0 as u32);
        let mut inputs = InputBuf::starting_after(new[4].0, new[5].seat().0, limits);
        // A seal visits every seat, so the largest buffers get few calls.
        let most = if new[5].seat().0 > 2 { 6 } else { calls.len() };
        for (method, [a, b, c]) in calls.into_iter().take(most) {
            let issuer = if a.0 == 2 { Issuer::Host } else { a.seat().into() };
            let before = inputs.sealed();
            match method {
                0 => assert!(inputs.seal(|_, bytes| assert!(bytes.len() < 256)) >= before),
                1 => inputs.discard(issuer),
                _ => _ = inputs.push(issuer, b.0, &c.bytes()),
            }
            let held: usize = inputs.waiting(issuer).map(|(_, bytes)| bytes.len() + 4).sum();
            assert!(held <= limits.waiting_bytes);
        }
    }

    #[test]
    fn hash_agg((new, calls) in scripts()) {
        let mut hashes = HashAgg::new(new[0].seat().0, new[1].0 as usize, new[2].time());
        let mut opened = 0;
        for (method, [a, b, c]) in calls {
            match method {
                0 => hashes.expect(a.seat()),
                1 => hashes.excuse(a.seat()),
                2 => hashes.expire(a.time()),
                3 => {
                    hashes.open(b.0, (a.0 % 2 == 0).then_some(a.0), c.time());
                    opened += 1;
                }
                _ => assert!(!hashes.report(a.seat(), b.0, c.0) || hashes.state(b.0).is_some()),
            }
            assert!(hashes.truth(b.0).is_none() || hashes.state(b.0).is_some());
            assert!(hashes.verified() + hashes.unverified() <= opened);
        }
    }

    #[test]
    fn adaptive_n((new, calls) in scripts(), policy in 0..3usize) {
        let [rate, min, max, start, fixed, _] = new.map(|edge| edge.0 as u32);
        let (policy, allowed) = match policy {
            0 => (DelayPolicy::Fixed(fixed), fixed..=fixed),
            1 => (DelayPolicy::Plain, min..=max.max(min)),
            _ => (DelayPolicy::Steady, min..=max.max(min)),
        };
        let mut n = AdaptiveN::new(policy, rate, min..=max, start);
        // Each seat up to the highest takes room, so that one is sampled seldom.
        let seat = |edge: Edge| if new[5].0 == u64::MAX { edge.seat() } else { Seat(edge.0 as u16 % 3) };
        for (method, [a, b, _]) in calls {
            match method {
                0 => n.forget(a.seat()),
                1 => n.set_speed(a.0 as u32),
                2 => assert!(n.reconsider(a.0).is_none_or(|change| change.at >= a.0)),
                3 => _ = n.advance(a.0),
                _ => n.sample(seat(a), b.time()),
            }
            assert!(allowed.contains(&n.current()));
        }
    }

    #[test]
    fn limbo((new, calls) in scripts()) {
        let mut limbo = Limbo::new(new[0].time());
        for (method, [a, b, _]) in calls {
            match method {
                0 => _ = limbo.release(a.seat()),
                1 => assert!(limbo.pop_expired(b.time()).is_none_or(|seat| !limbo.holds(seat))),
                _ => {
                    limbo.hold(a.seat(), b.time());
                    assert!(limbo.holds(a.seat()) && limbo.next_deadline().is_some());
                }
            }
        }
    }

    #[test]
    fn frame_history_and_resync((new, calls) in scripts()) {
        let (max_frames, max_bytes) = (new[1].0 as usize, new[2].0 as usize);
        let mut history = FrameHistory::starting_after(new[0].0, max_frames, max_bytes);
        for (method, [a, b, c]) in calls {
            match method {
                0 => history.pin_after(Some(a.0)),
                1 => history.pin_after(None),
                _ => {
                    history.push(&a.bytes());
                    assert_eq!(history.get(history.newest()), Some(&a.bytes()[..]));
                }
            }
            let kept = history.oldest()..=history.newest();
            assert_eq!(history.get(b.0).is_some(), kept.contains(&b.0));
            let choice = Resync::decide(Some(a.0), b.0, c.0, &history);
            assert!(choice == Resync::Snapshot || history.continues(a.0));
        }
    }
}
