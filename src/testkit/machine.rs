//! How long a virtual machine takes for each call into a world.

use core::time::Duration;

use crate::runner::{Call, Calls};

/// Keeps sums of costs far from overflow. No test waits this long for a world.
const LONGEST_CALL: Duration = Duration::from_secs(24 * 3600);

/// The virtual time that each call into a world takes, up to a day. By default all are free.
///
/// Give one to a client with [`Match::set_machine`](super::Match::set_machine), or to the room
/// with [`Match::set_host_machine`](super::Match::set_host_machine). That end then runs like a
/// loop on one thread:
///
/// - It is polled with one `now` until it says to wait. Each message and event leaves when the
///   calls before it are done.
/// - Meanwhile it reads nothing. Messages wait for it, in order, and none is lost.
/// - It is polled again at its deadline or when the work is done, whichever is later.
/// - Calls outside a poll, as for a [checkpoint](crate::Room::checkpoint), take their time too.
///
/// A test that looks at a busy end sees its world as the poll will leave it.
///
/// ```
/// # use lockstep_room::{Frame, Simulation, StateError, codec};
/// # #[derive(Default, serde::Serialize, serde::Deserialize)]
/// # struct Total(u64);
/// # impl Simulation for Total {
/// #     type Command = u8;
/// #     fn step(&mut self, frame: &Frame<'_, u8>) { self.0 += frame.tick() }
/// #     fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> { codec::encode(self, out) }
/// #     fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> { codec::decode_into(self, bytes) }
/// # }
/// use lockstep_room::RoomConfig;
/// use lockstep_room::testkit::{Link, Machine, Match};
/// use std::time::Duration;
///
/// let mut game = Match::new(RoomConfig::builder(1).seats(2).build()?, Total::default);
/// game.join_all(Link::ms(40));
/// let laptop = Machine::default().step(Duration::from_millis(20)).load(Duration::from_secs(2));
/// game.set_machine(1, laptop);
///
/// game.run(Duration::from_secs(20));
/// game.restart(1); // it comes back by a snapshot
/// game.run(Duration::from_secs(20));
/// game.finish();
/// assert!(game.worlds_agree());
/// assert!(game.longest_poll(1) >= Duration::from_secs(2));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Machine {
    costs: [Duration; Call::KINDS],
}

impl Machine {
    /// Takes this long for [`Simulation::start`](crate::Simulation::start).
    pub fn start(self, time: Duration) -> Self {
        self.with(Call::Start, time)
    }

    /// Takes this long for [`Simulation::step`](crate::Simulation::step).
    pub fn step(self, time: Duration) -> Self {
        self.with(Call::Step, time)
    }

    /// Takes this long for [`Simulation::save`](crate::Simulation::save).
    pub fn save(self, time: Duration) -> Self {
        self.with(Call::Save, time)
    }

    /// Takes this long for [`Simulation::load`](crate::Simulation::load).
    pub fn load(self, time: Duration) -> Self {
        self.with(Call::Load, time)
    }

    /// Takes this long for [`Simulation::copy_from`](crate::Simulation::copy_from), including any `save` and
    /// `load` that the world makes for it.
    pub fn copy(self, time: Duration) -> Self {
        self.with(Call::Copy, time)
    }

    /// Takes this long for [`Simulation::checksum`](crate::Simulation::checksum), including any
    /// `save` that the world makes for it.
    pub fn checksum(self, time: Duration) -> Self {
        self.with(Call::Checksum, time)
    }

    fn with(mut self, call: Call, time: Duration) -> Self {
        self.costs[call as usize] = time.min(LONGEST_CALL);
        self
    }

    /// The time that the calls since the last look have taken.
    pub(super) fn time_for(&self, calls: &mut Calls) -> Duration {
        let made = self.costs.iter().zip(calls.take()).filter(|&(_, count)| count > 0);
        made.map(|(&cost, count)| cost * count).sum()
    }
}
