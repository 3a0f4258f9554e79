#![no_main]

libfuzzer_sys::fuzz_target!(|input: &str| berth::internals::fuzz::annotation(input));
