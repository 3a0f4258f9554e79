#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| berth::internals::fuzz::review(input));
