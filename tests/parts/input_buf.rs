use std::collections::BTreeMap;

use lockstep_room::parts::{Arrival, InputBuf, InputLimits};
use lockstep_room::{CommandError, Issuer, Seat, Tick};
use proptest::collection::vec;
use proptest::prelude::*;

const SEATS: u16 = 3;
/// The last has no seat.
const ISSUERS: [Issuer; 5] = [
    Issuer::Player(Seat(0)),
    Issuer::Player(Seat(1)),
    Issuer::Player(Seat(2)),
    Issuer::Host,
    Issuer::Player(Seat(SEATS)),
];

type Sealed = Vec<(Issuer, Vec<u8>)>;

fn seal(inputs: &mut InputBuf) -> Sealed {
    let mut frame = Vec::new();
    let tick = inputs.seal(|issuer, bytes| frame.push((issuer, bytes.to_vec())));
    assert_eq!(tick, inputs.sealed());
    frame
}

fn cost(bytes: &[u8]) -> usize {
    bytes.len() + 4
}

/// One list for everybody, and a token bucket for each.
struct Model {
    limits: InputLimits,
    sealed: Tick,
    waiting: Vec<(Issuer, Tick, Vec<u8>)>,
    credit: BTreeMap<Issuer, i64>,
}

impl Model {
    fn of(&self, issuer: Issuer) -> Vec<(Tick, &[u8])> {
        let own = self.waiting.iter().filter(|command| command.0 == issuer);
        own.map(|(_, target, bytes)| (*target, &bytes[..])).collect()
    }

    fn push(&mut self, who: Issuer, target: Tick, bytes: &[u8]) -> Result<Arrival, CommandError> {
        let held: usize = self.of(who).iter().map(|(_, bytes)| cost(bytes)).sum();
        let (size, limit) = (bytes.len() as u64, self.limits.command_bytes as u64);
        if who.seat().is_some_and(|seat| seat.0 >= SEATS) {
            Err(CommandError::NoSeat)
        } else if size > limit {
            Err(CommandError::TooLarge { size, limit })
        } else if target > self.sealed + u64::from(self.limits.ticks_ahead) {
            Err(CommandError::TooFarAhead)
        } else if held + cost(bytes) > self.limits.waiting_bytes {
            Err(CommandError::QueueFull)
        } else {
            self.waiting.push((who, target, bytes.to_vec()));
            Ok(if target <= self.sealed { Arrival::Late } else { Arrival::InTime })
        }
    }

    fn seal(&mut self) -> Sealed {
        self.sealed += 1;
        let budget = self.limits.bytes_per_tick.max(1) as i64;
        self.credit.values_mut().for_each(|credit| *credit = budget.min(*credit + budget));
        let (mut frame, mut held_up) = (Vec::new(), Vec::new());
        self.waiting.retain(|(issuer, target, bytes)| {
            let credit = self.credit.entry(*issuer).or_insert(budget);
            let waits = *target > self.sealed || *credit <= 0 || held_up.contains(issuer);
            if waits {
                held_up.push(*issuer);
            } else {
                *credit -= cost(bytes) as i64;
                frame.push((*issuer, bytes.clone()));
            }
            waits
        });
        frame.sort_by_key(|(issuer, _)| *issuer);
        frame
    }
}

#[derive(Clone, Debug)]
enum Call {
    Push { issuer: Issuer, ahead: i64, size: usize },
    Seal,
    Discard(Issuer),
}

fn calls() -> impl Strategy<Value = Vec<Call>> {
    let call = (0..20, 0..ISSUERS.len(), -3..8i64, 0..14usize);
    let call = call.prop_map(|(kind, issuer, ahead, size)| match kind {
        0..6 => Call::Seal,
        6 => Call::Discard(ISSUERS[issuer]),
        _ => Call::Push { issuer: ISSUERS[issuer], ahead, size },
    });
    vec(call, 0..150)
}

fn limits() -> impl Strategy<Value = InputLimits> {
    (0..14usize, 0..24usize, 0..80usize, 0..8u32).prop_map(|(command, tick, waiting, ahead)| {
        let mut limits = InputLimits::default();
        (limits.command_bytes, limits.bytes_per_tick) = (command, tick);
        (limits.waiting_bytes, limits.ticks_ahead) = (waiting, ahead);
        limits
    })
}

proptest! {
    #[test]
    fn follows_the_model(limits in limits(), sealed in 0..1000u64, calls in calls()) {
        let mut inputs = InputBuf::starting_after(sealed, SEATS, limits);
        let mut model = Model { limits, sealed, waiting: Vec::new(), credit: BTreeMap::new() };
        for (number, call) in calls.into_iter().enumerate() {
            match call {
                Call::Push { issuer, ahead, size } => {
                    let target = model.sealed.saturating_add_signed(ahead);
                    let bytes = vec![number as u8; size];
                    let expected = model.push(issuer, target, &bytes);
                    assert_eq!(inputs.push(issuer, target, &bytes), expected);
                }
                Call::Seal => assert_eq!(seal(&mut inputs), model.seal()),
                Call::Discard(issuer) => {
                    inputs.discard(issuer);
                    model.waiting.retain(|command| command.0 != issuer);
                    model.credit.remove(&issuer);
                }
            }
            assert_eq!(inputs.sealed(), model.sealed);
            assert_eq!(inputs.is_empty(), model.waiting.is_empty());
            for issuer in ISSUERS {
                let expected = model.of(issuer);
                assert_eq!(inputs.waiting_count(issuer), expected.len());
                assert_eq!(inputs.waiting(issuer).collect::<Vec<_>>(), expected);
            }
        }
    }

    #[test]
    fn every_accepted_command_runs_once_in_order_and_never_early(
        limits in limits(),
        calls in calls(),
    ) {
        let mut inputs = InputBuf::new(SEATS, limits);
        let (mut accepted, mut ran) = (Vec::new(), Vec::new());
        let mut run = |inputs: &mut InputBuf| {
            let frame = seal(inputs);
            ran.extend(frame.into_iter().map(|(issuer, bytes)| (issuer, bytes, inputs.sealed())));
        };
        for (number, call) in calls.into_iter().enumerate() {
            let Call::Push { issuer, ahead, size } = call else {
                run(&mut inputs);
                continue;
            };
            let target = inputs.sealed().saturating_add_signed(ahead);
            let bytes = vec![number as u8; size];
            if inputs.push(issuer, target, &bytes).is_ok() {
                accepted.push((issuer, bytes, target));
            }
        }
        // Enough to reach the furthest target and pay for a full queue at a byte a tick.
        (0..120).for_each(|_| run(&mut inputs));

        accepted.sort_by_key(|command| command.0);
        ran.sort_by_key(|command| command.0);
        assert_eq!(ran.len(), accepted.len());
        for (ran, accepted) in ran.iter().zip(&accepted) {
            assert_eq!((ran.0, &ran.1), (accepted.0, &accepted.1));
            assert!(ran.2 >= accepted.2, "{accepted:?} ran at tick {}", ran.2);
        }
    }
}

#[test]
fn the_default_limits_are_those_of_a_room_at_30_hz() {
    let InputLimits { command_bytes, bytes_per_tick, waiting_bytes, ticks_ahead, .. } =
        InputLimits::default();
    assert_eq!((command_bytes, waiting_bytes), (16 * 1024, 256 * 1024));
    assert_eq!((bytes_per_tick, ticks_ahead), (1092, 256));
}

#[test]
fn a_large_command_goes_whole_and_holds_up_only_its_issuer() {
    let [ann, bob, ..] = ISSUERS;
    let mut inputs = InputBuf::new(SEATS, InputLimits::default());
    let large = vec![1; 16 * 1024];
    inputs.push(ann, 1, &large).unwrap();
    inputs.push(ann, 1, b"next").unwrap();
    inputs.push(bob, 2, b"other").unwrap();
    assert_eq!(seal(&mut inputs), [(ann, large)]);
    assert_eq!(seal(&mut inputs), [(bob, b"other".to_vec())]);
    // 16 KiB takes half a second at 32 KiB/s.
    (3..=15).for_each(|_| assert_eq!(seal(&mut inputs), []));
    assert_eq!(seal(&mut inputs), [(ann, b"next".to_vec())]);
}
