//! Keeping a decoder's panic from the user.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

/// Why a decoder gave up.
pub(super) type Failure = Box<dyn std::error::Error + Send + Sync>;

thread_local! {
    static IS_DECODING: Cell<bool> = const { Cell::new(false) };
}

/// Runs a decoder. If it panics on this thread, that is a failure like any other and prints nothing.
pub(super) fn guarded<T>(decode: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    static QUIET: Once = Once::new();
    QUIET.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            // The fuzzer must still hear of a panic in striate's own code.
            let is_own = || panic.location().is_some_and(|at| !at.file().contains("registry"));
            if !IS_DECODING.get() || (cfg!(fuzzing) && is_own()) {
                usual(panic);
            }
        }));
    });
    let was_decoding = IS_DECODING.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(decode));
    IS_DECODING.set(was_decoding);
    outcome.unwrap_or_else(|panic| {
        let said = panic.downcast_ref::<String>().map(String::as_str);
        let said = said.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
        Err(format!("it is damaged, or its decoder failed ({said})").into())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_a_failure_with_its_message() {
        let failure = guarded::<()>(|| panic!("index {} of 3", 7)).unwrap_err();
        assert!(failure.to_string().contains("index 7 of 3"), "{failure}");
        assert!(!IS_DECODING.get());
    }
}
