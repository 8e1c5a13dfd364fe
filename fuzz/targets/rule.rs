#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| tenon_core::fuzz::rule(text));
