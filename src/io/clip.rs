//! Decoded video, kept in memory while there is room and in a temporary file after that.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use super::array::StoredArray;
use super::element::Element;
use crate::error::{Error, Result};
use crate::limits;
use crate::signal::{Sample, Shape, Source};

/// Decoded data is kept in memory up to this many bytes.
const MEMORY: usize = 192 << 20;

/// The room that the files of one data set share.
#[derive(Default)]
pub(super) struct Spool {
    in_memory: AtomicUsize,
    file: Mutex<Option<File>>,
}

impl Spool {
    /// Whether there is memory for this many more bytes. If so, they are counted as used.
    pub fn claim(&self, bytes: usize) -> bool {
        self.in_memory
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |used| {
                Some(used + bytes).filter(|&used| used <= MEMORY)
            })
            .is_ok()
    }

    fn with_file<T>(&self, work: impl FnOnce(&mut File) -> io::Result<T>) -> Result<T> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let opened = file.take().map_or_else(tempfile::tempfile, Ok);
        opened
            .and_then(|opened| work(file.insert(opened)))
            .map_err(|cause| Error::writing(&std::env::temp_dir())(cause))
    }
}

enum Frame {
    InMemory(Vec<u8>),
    /// Where it starts in the spool's file.
    OnDisk(u64),
}

/// One clip, built frame by frame.
pub(super) struct Clip {
    spool: Arc<Spool>,
    frames: Vec<Frame>,
    /// Those of the first frame, which the rest must share.
    layout: Option<(Shape, Element, f32)>,
}

impl Clip {
    pub fn new(spool: &Arc<Spool>) -> Self {
        Self { spool: spool.clone(), frames: Vec::new(), layout: None }
    }

    /// Whether an image has the size, channels and depth of the frames so far.
    pub fn takes(&self, frame: &StoredArray) -> bool {
        self.layout.is_none_or(|layout| layout == (frame.shape, frame.element, frame.white))
    }

    /// Adds an image as the next frame.
    pub fn push(&mut self, frame: StoredArray, stop: &AtomicBool) -> Result<()> {
        if stop.load(Ordering::Relaxed) {
            return Err(Error::Cancelled);
        }
        let (shape, element, _) =
            *self.layout.get_or_insert((frame.shape, frame.element, frame.white));
        if !self.takes(&frame) {
            let depths = [frame.element, element].map(|element| 8 * element.size());
            let problem = format!(
                "found a frame of {} at {} bits, expected {shape} at {} like the first",
                frame.shape, depths[0], depths[1]
            );
            return Err(Error::data("clip", problem));
        }
        if (self.frames.len() as u64 + 1) * frame.bytes.len() as u64 > limits::CLIP_BYTES {
            let problem = format!(
                "decodes to more than {} GB, expected less; shrink it or cut it into parts",
                limits::CLIP_BYTES >> 30
            );
            return Err(Error::data("clip", problem));
        }
        self.frames.push(match self.spool.claim(frame.bytes.len()) {
            true => Frame::InMemory(frame.bytes),
            false => Frame::OnDisk(self.spool.with_file(|file| {
                file.seek(SeekFrom::End(0))
                    .and_then(|end| file.write_all(&frame.bytes).map(|()| end))
            })?),
        });
        Ok(())
    }

    pub fn finish(self) -> Result<Self> {
        if self.frames.is_empty() {
            Err(Error::data("clip", "found no frames, expected at least one"))
        } else {
            Ok(self)
        }
    }
}

impl Source for Clip {
    fn len(&self) -> usize {
        1
    }

    fn shape(&self, _: usize) -> Shape {
        self.layout.expect("a finished clip has a frame").0.with_frames(self.frames.len())
    }

    fn read(&self, _: usize) -> Result<Sample> {
        self.read_frames(0, 0..self.frames.len())
    }

    fn read_frames(&self, _: usize, frames: Range<usize>) -> Result<Sample> {
        let (frame, element, white) = self.layout.expect("a finished clip has a frame");
        let shape = Shape::new(&frame.with_frames(frames.len()).to_vec())?;
        let mut values = Vec::with_capacity(shape.values());
        for stored in &self.frames[frames] {
            let bytes = match *stored {
                Frame::InMemory(ref bytes) => Cow::Borrowed(bytes),
                Frame::OnDisk(start) => {
                    let mut bytes = vec![0; frame.values() * element.size()];
                    self.spool.with_file(|file| {
                        file.seek(SeekFrom::Start(start)).and_then(|_| file.read_exact(&mut bytes))
                    })?;
                    Cow::Owned(bytes)
                }
            };
            element.decode_scaled(&bytes, white, &mut values);
        }
        Sample::checked(shape, values)
    }
}
