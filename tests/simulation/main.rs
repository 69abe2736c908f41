//! The fault simulation, on a few hundred seeds. The `soak` example runs more.

#[test]
fn seeded_faults_break_no_promise() {
    // The last two predict from a world that has failed to load, and from ticks that a crash undid.
    for seed in (0..300).chain([5506, 6144]) {
        if let Err(failure) = fault_sim::check(seed) {
            panic!("{failure}");
        }
    }
}
