//! Where decoded data waits: in memory while there is room, and on disk after that.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::{Deref, Range};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use memmap2::Mmap;

use crate::error::{Error, Result};

/// One data set keeps this many bytes in memory.
const MEMORY: usize = 192 << 20;

/// An array of more bytes than this is never brought into memory.
pub(super) const LARGE: u64 = 64 << 20;

/// Bytes that can be read in any order.
pub(super) trait Store: Sync {
    /// All of them, if they can be had without reading a file.
    fn near(&self) -> Option<&[u8]>;

    fn with_span<T>(&self, span: Range<usize>, work: impl FnOnce(&[u8]) -> T) -> Result<T> {
        Ok(work(&self.near().expect("a store that is not near reads its own spans")[span]))
    }
}

impl Store for Vec<u8> {
    fn near(&self) -> Option<&[u8]> {
        Some(self)
    }
}

/// Bytes in memory, or in a temporary file that the system reads as they are touched.
pub(super) enum Bytes {
    Held(Vec<u8>),
    Mapped(Mmap),
}

impl Bytes {
    #[allow(unsafe_code)]
    fn map(temporary: &File) -> io::Result<Self> {
        // SAFETY: the file has no name, so nothing else can change it, and this never does again.
        unsafe { Mmap::map(temporary) }.map(Self::Mapped)
    }

    /// What `write` writes, which is at most about `size` bytes.
    pub fn written<T>(size: u64, write: impl FnOnce(&mut dyn Write) -> Result<T>) -> Result<Self> {
        if size <= LARGE {
            let mut held = Vec::with_capacity(size as usize + 1);
            return write(&mut held).map(|_| Self::Held(held));
        }
        let file = tempfile::tempfile().map_err(of_temporary_file)?;
        let mut writer = BufWriter::with_capacity(1 << 20, &file);
        write(&mut writer)?;
        writer.flush().and_then(|()| Self::map(&file)).map_err(of_temporary_file)
    }

    pub fn into_vec(self) -> Vec<u8> {
        match self {
            Self::Held(bytes) => bytes,
            Self::Mapped(map) => map.to_vec(),
        }
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Held(bytes) => bytes,
            Self::Mapped(map) => map,
        }
    }
}

impl Store for Bytes {
    fn near(&self) -> Option<&[u8]> {
        Some(self)
    }
}

pub(super) fn of_temporary_file(cause: io::Error) -> Error {
    Error::writing(&std::env::temp_dir())(cause)
}

/// The room that the files of one data set share.
#[derive(Default)]
pub(super) struct Spool {
    in_memory: AtomicUsize,
    open_files: AtomicUsize,
    file: Mutex<Option<File>>,
}

/// Bytes that a data set keeps.
pub(super) enum Kept {
    Near(Bytes),
    /// With where they start in the spool's file.
    Spooled(Arc<Spool>, u64),
    /// Left in their own file, with the way to read them again.
    Left(Box<dyn Fn() -> Result<Vec<u8>> + Send + Sync>),
}

impl Spool {
    /// Whether so many bytes are better left in their file than copied.
    pub fn would_leave(&self, bytes: u64) -> bool {
        let has_room = self.in_memory.load(Ordering::Relaxed) as u64 + bytes <= MEMORY as u64;
        bytes > LARGE || (bytes > LARGE / 16 && !has_room)
    }

    /// Whether there is memory for this many more bytes. If so, they are counted as used.
    pub fn claim(&self, bytes: usize) -> bool {
        self.in_memory
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |used| {
                Some(used + bytes).filter(|&used| used <= MEMORY)
            })
            .is_ok()
    }

    /// Whether one more file may be kept open. If so, it is counted.
    pub fn claim_file(&self) -> bool {
        self.open_files.fetch_add(1, Ordering::Relaxed) < 64
    }

    pub fn keep(self: &Arc<Self>, bytes: Bytes) -> Result<Kept> {
        if matches!(bytes, Bytes::Mapped(_)) || self.claim(bytes.len()) {
            return Ok(Kept::Near(bytes));
        }
        let start = self.with_file(|file| {
            file.seek(SeekFrom::End(0)).and_then(|end| file.write_all(&bytes).map(|()| end))
        })?;
        Ok(Kept::Spooled(self.clone(), start))
    }

    fn with_file<T>(&self, work: impl FnOnce(&mut File) -> io::Result<T>) -> Result<T> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let opened = file.take().map_or_else(tempfile::tempfile, Ok);
        opened.and_then(|opened| work(file.insert(opened))).map_err(of_temporary_file)
    }
}

impl Store for Kept {
    fn near(&self) -> Option<&[u8]> {
        if let Self::Near(bytes) = self { Some(bytes) } else { None }
    }

    fn with_span<T>(&self, span: Range<usize>, work: impl FnOnce(&[u8]) -> T) -> Result<T> {
        let (spool, start) = match self {
            Self::Near(bytes) => return bytes.with_span(span, work),
            Self::Left(read) => return read()?.with_span(span, work),
            Self::Spooled(spool, start) => (spool, start + span.start as u64),
        };
        let mut bytes = vec![0; span.len()];
        spool.with_file(|file| {
            file.seek(SeekFrom::Start(start)).and_then(|_| file.read_exact(&mut bytes))
        })?;
        Ok(work(&bytes))
    }
}
