#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| tenon_providers::fuzz_streams(text));
