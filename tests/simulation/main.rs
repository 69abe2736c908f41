//! The fault simulation, on a few hundred seeds. The `soak` example runs more.

mod sim;

#[test]
fn seeded_faults_break_no_promise() {
    for seed in 0..300 {
        if let Err(failure) = sim::check(seed) {
            panic!("{failure}");
        }
    }
}
