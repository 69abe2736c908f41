use lockstep_room::Seat;
use lockstep_room::parts::Limbo;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::ms;

const SEATS: u16 = 6;

/// Times come in any order.
#[derive(Clone, Debug)]
enum Call {
    Hold(Seat, u64),
    Release(Seat),
    PopExpired(u64),
}

fn calls() -> impl Strategy<Value = Vec<Call>> {
    let call = (0..5, 0..SEATS, 0..12u64).prop_map(|(kind, seat, now)| match kind {
        0 => Call::Release(Seat(seat)),
        1..3 => Call::PopExpired(now),
        _ => Call::Hold(Seat(seat), now),
    });
    vec(call, 0..80)
}

proptest! {
    #[test]
    fn seats_expire_by_deadline_and_then_in_the_order_they_dropped(
        hold_for in 0..6u64,
        calls in calls(),
    ) {
        let mut limbo = Limbo::new(ms(hold_for));
        // Each held seat and when it dropped, in the order of the calls.
        let mut held: Vec<(Seat, u64)> = Vec::new();
        let holds = |held: &[(Seat, u64)], seat| held.iter().any(|entry| entry.0 == seat);
        for call in calls {
            match call {
                Call::Hold(seat, now) => {
                    limbo.hold(seat, ms(now));
                    held.extend((!holds(&held, seat)).then_some((seat, now)));
                }
                Call::Release(seat) => {
                    assert_eq!(limbo.release(seat), holds(&held, seat));
                    held.retain(|entry| entry.0 != seat);
                }
                Call::PopExpired(now) => {
                    let due = held.iter().filter(|entry| entry.1 + hold_for <= now);
                    let first = due.min_by_key(|entry| entry.1).map(|entry| entry.0);
                    assert_eq!(limbo.pop_expired(ms(now)), first);
                    held.retain(|entry| Some(entry.0) != first);
                }
            }
            let deadlines = held.iter().map(|entry| ms(entry.1 + hold_for));
            assert_eq!(limbo.next_deadline(), deadlines.min());
            for seat in (0..SEATS).map(Seat) {
                assert_eq!(limbo.holds(seat), holds(&held, seat));
            }
        }
    }
}
