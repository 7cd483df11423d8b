#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| linewire_oracles::splitter::run(data));
