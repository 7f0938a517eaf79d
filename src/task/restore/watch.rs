//! How a caller follows the work, and stops it.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::error::{Error, Result};

/// A flag that stops the work, and a listener that hears what share of it is done.
#[derive(Clone, Copy)]
pub(super) struct Watch<'a> {
    stop: Option<&'a AtomicBool>,
    listener: Option<&'a (dyn Fn(f32) + Sync)>,
    /// The share done before this part of the work, and the share that this part is.
    start: f32,
    length: f32,
}

impl<'a> Watch<'a> {
    pub fn new(stop: Option<&'a AtomicBool>, listener: Option<&'a (dyn Fn(f32) + Sync)>) -> Self {
        Self { stop, listener, start: 0.0, length: 1.0 }
    }

    pub fn check(self) -> Result<()> {
        match self.stop {
            Some(flag) if flag.load(Ordering::Relaxed) => Err(Error::Cancelled),
            _ => Ok(()),
        }
    }

    /// The watch over what is left once a `share` of this work is done.
    pub fn after(self, share: f32) -> Self {
        Self {
            start: self.start + share * self.length,
            length: (1.0 - share) * self.length,
            ..self
        }
    }

    /// Reports that one of so many equal `parts` begins, and returns the watch over it.
    pub fn begin(self, part: usize, parts: usize) -> Self {
        let length = self.length / parts as f32;
        let start = self.start + part as f32 * length;
        self.listener.inspect(|listener| listener(start));
        Self { start, length, ..self }
    }
}
