//! The fault simulation, on a few hundred seeds. The `soak` example runs more.

#[test]
fn seeded_faults_break_no_promise() {
    let rare = [
        2975,   // The only player leaves while the worlds are built.
        3426,   // An old client is slow from its first step.
        5506,   // Prediction starts from a world that has failed to load.
        6144,   // Prediction starts from ticks that a crash undid.
        7764,   // A snapshot of an earlier tick fails to load under a prediction.
        8206,   // Prediction starts from a world that a crash has sent back to the lobby.
        33338,  // A game is saved from a restored keyframe, from before a seat was taken.
        36185,  // A crash goes back to the lobby, which then ends with other profiles.
        69868,  // A newcomer predicts from a protocol 1 snapshot, before its world has heard of it.
        103182, // A player leaves a lobby, misses the answer, and dials again.
        150132, // The host repairs a player who is loading a snapshot.
    ];
    for seed in (0..300).chain(rare) {
        if let Err(failure) = fault_sim::check(seed) {
            panic!("{failure}");
        }
    }
}
