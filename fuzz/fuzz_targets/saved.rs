#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| lockstep_room_fuzz::saved(data));
libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max: usize, seed: u32| {
    lockstep_room_fuzz::mutate_saved(data, size, max, seed)
        .unwrap_or_else(|| libfuzzer_sys::fuzzer_mutate(data, size, max))
});
