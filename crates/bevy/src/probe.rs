//! Finds what a step depends on besides its state and its frame.
//!
//! A world that has loaded a snapshot has the same state, but its rows lie in another order, its entities have other
//! handles, its systems have never run, and everything in it is new. So a step is repeated in worlds that differ in
//! one of those ways each, and the one that comes out otherwise names the cause.

use lockstep_room::{Frame, Setup, StateError, diff};

use crate::Command;
use crate::sim::Sim;
use crate::state::Layout;
use crate::tick::MatchSetup;

const QUERY_ORDER: &str = "the result depends on the order of a query, which a snapshot changes. That includes spawning \
    in a loop over one, and `par_iter`. Use `query.iter().sort::<&Id>()`";
const HANDLES: &str = "the result depends on the value of an `Entity`, which differs between machines. Sort, compare and \
    seed by `Id`, and mark each `Entity` in a component or resource with `#[entities]`";
const CHANGES: &str = "the result depends on `Changed`, `Added` or `is_changed`, and after a snapshot everything is new. \
    Use a marker component, or a `tick_message`";
const MEMORY: &str = "the result depends on something that is not saved. That is most likely a `Local` in a system or a \
    run condition: use a `state_resource`. It may also be a static, a field that serde skips, or the order of a query \
    over entities with different components";

/// `sim` has just been started.
pub(crate) fn start<C: Command>(sim: &Sim<C>, setup: &Setup) -> Result<(), StateError> {
    expect_same(sim, &sim.twin(setup, false)?, MEMORY)?;
    expect_same(sim, &sim.twin(setup, true)?, HANDLES)
}

/// Steps `sim`, and its twins beside it.
pub(crate) fn step<C: Command>(sim: &mut Sim<C>, frame: &Frame<'_, C>) -> Result<(), StateError> {
    let before = sim.saved()?;
    sim.advance(frame)?;
    let setup = sim
        .world()
        .get_resource::<MatchSetup>()
        .ok_or_else(|| StateError::new("the world was never started"))?;
    let twin = |layout: Layout, is_aged| {
        let mut twin = sim.twin(setup, layout.reverses_handles)?;
        twin.lay_out(&before, layout, is_aged)?;
        twin.advance(frame).map(|()| twin)
    };
    let plain = Layout::default();
    let loaded = twin(plain, false)?;
    // What would make any two worlds differ must not be taken for one of the causes below.
    let blame = |other: Sim<C>, cause| match expect_same(&loaded, &other, cause) {
        Err(error) => expect_same(&loaded, &twin(plain, false)?, MEMORY).and(Err(error)),
        same => same,
    };
    blame(twin(Layout { reverses_rows: true, ..plain }, false)?, QUERY_ORDER)?;
    blame(twin(Layout { reverses_handles: true, ..plain }, false)?, HANDLES)?;
    // A system that only skips work by change detection does no harm, so that is asked only now.
    expect_same(sim, &loaded, MEMORY)
        .or_else(|error| blame(twin(plain, true)?, CHANGES).and(Err(error)))
}

fn expect_same<C: Command>(left: &Sim<C>, right: &Sim<C>, cause: &str) -> Result<(), StateError> {
    match left.saved()? == right.saved()? {
        true => Ok(()),
        false => Err(StateError::new(format_args!("{cause}.\n{}", diff::values(left, right)))),
    }
}
