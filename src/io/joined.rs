//! Sources made of others: several end to end, and clips taken as their frames.

use std::ops::Range;

use crate::error::Result;
use crate::signal::{Sample, Shape, Source};

type Boxed = Box<dyn Source + Send>;

/// For runs of things one after another, how many there are up to the end of each.
#[derive(Clone)]
pub(super) struct Ends(Vec<usize>);

impl Ends {
    pub fn of(lengths: impl Iterator<Item = usize>) -> Self {
        let ends = lengths.scan(0, |end, length| {
            *end += length;
            Some(*end)
        });
        Self(ends.collect())
    }

    pub fn total(&self) -> usize {
        self.0.last().copied().unwrap_or(0)
    }

    /// The run that a thing is in, and its place there.
    pub fn locate(&self, index: usize) -> (usize, usize) {
        let run = self.0.partition_point(|&end| end <= index);
        (run, index - run.checked_sub(1).map_or(0, |before| self.0[before]))
    }
}

pub(super) struct Joined(Vec<Boxed>, Ends);

impl Joined {
    pub fn new(parts: Vec<Boxed>) -> Self {
        let ends = Ends::of(parts.iter().map(|part| part.len()));
        Self(parts, ends)
    }
}

impl Source for Joined {
    fn len(&self) -> usize {
        self.1.total()
    }

    fn shape(&self, index: usize) -> Shape {
        let (part, index) = self.1.locate(index);
        self.0[part].shape(index)
    }

    fn read(&self, index: usize) -> Result<Sample> {
        let (part, index) = self.1.locate(index);
        self.0[part].read(index)
    }

    fn read_frames(&self, index: usize, frames: Range<usize>) -> Result<Sample> {
        let (part, index) = self.1.locate(index);
        self.0[part].read_frames(index, frames)
    }
}

/// The frames of clips, as images.
pub(super) struct FramesOf(Boxed, Ends);

impl FramesOf {
    pub fn new(clips: Boxed) -> Self {
        let ends = Ends::of((0..clips.len()).map(|clip| clips.shape(clip).dims[0]));
        Self(clips, ends)
    }
}

impl Source for FramesOf {
    fn len(&self) -> usize {
        self.1.total()
    }

    fn shape(&self, index: usize) -> Shape {
        Shape { axes: 2, ..self.0.shape(self.1.locate(index).0).with_frames(1) }
    }

    fn read(&self, index: usize) -> Result<Sample> {
        let (clip, frame) = self.1.locate(index);
        Ok(Sample { shape: self.shape(index), ..self.0.read_frames(clip, frame..frame + 1)? })
    }
}
