//! Ctrl-C and SIGTERM, for the commands that have something to do before they end.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};

/// Notes a signal in place of being ended by it. A second one does no more than the first, since
/// `timeout` and job schedulers send two.
pub struct Listener(Arc<AtomicUsize>);

impl Listener {
    pub fn new() -> std::io::Result<Self> {
        let heard = Arc::default();
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register_usize(signal, Arc::clone(&heard), signal as usize)?;
        }
        Ok(Self(heard))
    }

    pub fn check(&self) -> Result<(), Interrupted> {
        match self.0.load(Ordering::Relaxed) {
            0 => Ok(()),
            signal => {
                Err(Interrupted { signal: signal as i32, outcome: "Nothing was written.".into() })
            }
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("Stopped. {outcome}")]
pub struct Interrupted {
    pub signal: i32,
    pub outcome: String,
}
