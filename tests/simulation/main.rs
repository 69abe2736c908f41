//! The fault simulation, on a few hundred seeds. The `soak` example runs more.

#[test]
fn seeded_faults_break_no_promise() {
    for seed in 0..300 {
        if let Err(failure) = fault_sim::check(seed) {
            panic!("{failure}");
        }
    }
}
