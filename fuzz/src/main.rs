//! Feeds one parser whatever libFuzzer makes up. `KIND` says which: see `fuzz/run`.

#![no_main]

#[path = "../../tests/library/exercise.rs"]
mod exercise;

use std::sync::LazyLock;

static FILE: LazyLock<(tempfile::TempDir, String)> = LazyLock::new(|| {
    // Coverage is steadier on the fuzzer's own thread.
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
    (tempfile::tempdir().unwrap(), format!("input.{}", std::env::var("KIND").unwrap()))
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let path = FILE.0.path().join(&FILE.1);
    std::fs::write(&path, bytes).unwrap();
    let _ = exercise::file(&path);
});
