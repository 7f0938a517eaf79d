//! A large file, read where it lies.
//!
//! It is not mapped, because touching a map of a file that has since been cut short kills the process.

use std::fs::{File, Metadata};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use super::bytes::Store;
use crate::error::{Error, Result};

/// Small rows are drawn a few neighbours at a time, which one call then brings together.
const ROWS_AHEAD: usize = 16;
const BYTES_AHEAD: usize = 8 << 10;

/// The most that is read ahead for a thread that goes through the file in order.
const LONGEST_WINDOW: usize = 64 << 10;

/// The bytes of a file from some `start` to its end.
pub(super) struct InPlace {
    path: PathBuf,
    /// `None` if it is opened for each read, as a process may keep only so many open.
    file: Option<File>,
    start: u64,
    stamp: Stamp,
    /// What each thread read last.
    windows: Vec<Mutex<Window>>,
}

/// A file's length and date, which change when it does.
type Stamp = (u64, Option<SystemTime>);

#[derive(Default)]
#[repr(align(128))]
struct Window {
    span: Range<usize>,
    bytes: Vec<u8>,
}

fn stamp(metadata: &Metadata) -> Stamp {
    (metadata.len(), metadata.modified().ok())
}

impl InPlace {
    pub fn new(path: &Path, file: File, start: u64, keep_open: bool) -> io::Result<Self> {
        Ok(Self {
            path: std::path::absolute(path)?,
            stamp: stamp(&file.metadata()?),
            file: keep_open.then_some(file),
            start,
            windows: Vec::from_iter((0..rayon::current_num_threads()).map(|_| Mutex::default())),
        })
    }

    pub fn size(&self) -> u64 {
        self.stamp.0 - self.start
    }

    pub fn to_vec(&self, span: Range<usize>) -> Result<Vec<u8>> {
        if span.len() <= BYTES_AHEAD {
            // What is near it is often wanted next, as the next directory of a TIFF is.
            let start = span.start / BYTES_AHEAD * BYTES_AHEAD;
            let end = span.end.next_multiple_of(BYTES_AHEAD).min(self.size() as usize);
            return self
                .with_span(start..end, |near| near[span.start - start..][..span.len()].into());
        }
        let mut bytes = vec![0; span.len()];
        self.fill(&mut bytes, span.start).map(|()| bytes)
    }

    fn fill(&self, bytes: &mut [u8], start: usize) -> Result<()> {
        let failed = Error::reading(&self.path);
        let opened;
        let file = match &self.file {
            Some(file) => file,
            None => {
                opened = File::open(&self.path).map_err(&failed)?;
                &opened
            }
        };
        let read = read_exact_at(file, bytes, self.start + start as u64);
        if stamp(&file.metadata().map_err(&failed)?) != self.stamp {
            return Err(changed(&self.path));
        }
        read.map_err(failed)
    }
}

pub(super) fn changed(path: &Path) -> Error {
    Error::file(
        path,
        "was changed or cut short while it was being read, expected it to stay as it was",
    )
}

impl Store for InPlace {
    fn near(&self) -> Option<&[u8]> {
        None
    }

    fn with_span<T>(&self, span: Range<usize>, work: impl FnOnce(&[u8]) -> T) -> Result<T> {
        if span.len() > LONGEST_WINDOW {
            return self.to_vec(span).map(|bytes| work(&bytes));
        }
        let own = &self.windows[rayon::current_thread_index().unwrap_or(0) % self.windows.len()];
        let window = &mut *own.lock().unwrap_or_else(PoisonError::into_inner);
        if span.start < window.span.start || span.end > window.span.end {
            let wanted = match window.span.contains(&span.start.wrapping_sub(1)) {
                true => (2 * window.span.len()).min(LONGEST_WINDOW),
                false => (ROWS_AHEAD * span.len()).min(BYTES_AHEAD),
            };
            let left = self.size() as usize - span.start;
            let len = wanted.clamp(span.len(), left);
            window.span = 0..0;
            window.bytes.resize(window.bytes.len().max(len), 0);
            self.fill(&mut window.bytes[..len], span.start)?;
            window.span = span.start..span.start + len;
        }
        Ok(work(&window.bytes[span.start - window.span.start..][..span.len()]))
    }
}

#[cfg(unix)]
fn read_exact_at(file: &File, bytes: &mut [u8], start: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, bytes, start)
}

#[cfg(windows)]
fn read_exact_at(file: &File, mut bytes: &mut [u8], mut start: u64) -> io::Result<()> {
    while !bytes.is_empty() {
        match std::os::windows::fs::FileExt::seek_read(file, bytes, start)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            len => (bytes, start) = (&mut bytes[len..], start + len as u64),
        }
    }
    Ok(())
}
