//! Reading one file, of any format, into samples.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use rayon::prelude::*;

use super::array::{ArrayFile, refusal};
use super::bytes::{Bytes, Spool};
use super::classes::Classes;
use super::clip::Clip;
use super::folder::{Found, Labels};
use super::format::{self, Format};
use super::in_place::changed;
use super::stored::StoredArray;
use super::{ReadOptions, Table, cifar, ffmpeg, idx, mat, npy, npz, picture, sound, y4m};
use crate::error::{Error, Result, counted};
use crate::signal::{Sample, Shape, Source};

/// What a file held.
pub(super) struct Contents {
    pub samples: Box<dyn Source + Send>,
    /// Of the values, as decoded.
    pub checksum: u32,
    pub labels: Classes,
    /// What a user should know about how it was read.
    pub notes: Vec<String>,
    /// For a table, the names of its columns and each row's place in the file.
    pub columns: Vec<String>,
    pub has_header: bool,
    pub places: Vec<usize>,
}

impl Contents {
    fn of(samples: impl Source + Send + 'static, checksum: u32) -> Self {
        Self {
            samples: Box::new(samples),
            checksum,
            labels: Classes::default(),
            notes: Vec::new(),
            columns: Vec::new(),
            has_header: false,
            places: Vec::new(),
        }
    }

    fn of_clip(clip: Clip) -> Result<Self> {
        let checksum = clip.checksum()?;
        Ok(Self::of(clip.finish()?, checksum))
    }

    /// Makes the frames of a clip separate images.
    pub fn split_frames(&mut self) {
        if self.samples.shape(0).axes == 3 {
            let clip = std::mem::replace(&mut self.samples, Box::new(Vec::new()));
            self.samples = Box::new(FramesOf(clip));
        }
    }
}

pub(super) struct Reader<'a> {
    pub options: &'a ReadOptions,
    pub spool: Arc<Spool>,
    pub stop: &'a AtomicBool,
}

impl Reader<'_> {
    pub fn read(&self, found: &Found) -> Result<Contents> {
        let path = &found.path;
        let mut contents = self.read_samples(found).map_err(|error| match error {
            Error::Data { ref place, .. } if !Path::new(place).starts_with(path) => {
                error.at(path.display())
            }
            other => other,
        })?;
        match &found.labels {
            Some(Labels::Class(class)) if contents.labels.of(0).is_none() => {
                contents.labels = Classes::from_iter([class.clone()])
            }
            Some(Labels::File(labels)) => {
                let array = ArrayFile::open(labels, idx::read_header)?.read(labels)?;
                let len = contents.samples.len();
                if array.header.shape != [len] {
                    let problem = format!(
                        "found shape {:?}, expected a label for each of the {len} samples of {}",
                        array.header.shape,
                        path.display()
                    );
                    return Err(Error::file(labels, problem));
                }
                contents.labels = array.labels();
            }
            _ => {}
        }
        Ok(contents)
    }

    fn read_samples(&self, Found { path, format, frames, .. }: &Found) -> Result<Contents> {
        let (mut clip, variable) = (Clip::new(&self.spool), self.options.variable.as_deref());
        let array = match format {
            _ if !frames.is_empty() => return self.read_frames(frames),
            Format::CameraRaw => {
                return Err(Error::file(
                    path,
                    format!("found a camera's RAW file, expected {}", picture::READABLE),
                ));
            }
            Format::Picture => return self.read_picture(path),
            Format::Sound => return Ok(self.keep_or_drop(sound::read(path)?, path, Format::Sound)),
            Format::Y4m => {
                y4m::read(format::open(path)?, |frame| clip.push(frame, self.stop))?;
                return Contents::of_clip(clip);
            }
            Format::Video => {
                ffmpeg::read(path, |frame| clip.push(frame, self.stop))?;
                return Contents::of_clip(clip);
            }
            Format::Cifar => {
                let (images, labels) = cifar::read(path)?;
                return Ok(Contents { labels, ..self.keep(images)? });
            }
            Format::Delimited | Format::Arff => return self.read_table(path),
            Format::Idx => {
                return self.read_array(path, ArrayFile::open(path, idx::read_header)?, true);
            }
            Format::Npy => {
                return self.read_array(path, ArrayFile::open(path, npy::read_header)?, false);
            }
            Format::Npz => {
                npz::read(std::fs::File::open(path).map_err(Error::reading(path))?, variable)?
            }
            Format::Mat => mat::read(format::open(path)?, variable)?,
        };
        let axes = self.options.axes_of(&array.header.shape);
        self.keep(array.into_samples(axes.as_ref())?)
    }

    fn read_array(
        &self,
        path: &Path,
        mut file: ArrayFile,
        may_be_labels: bool,
    ) -> Result<Contents> {
        if may_be_labels && file.header.shape.len() == 1 {
            return Err(refusal(
                "found labels, expected images; give the file of images, or the folder",
            ));
        }
        let axes = self.options.axes_of(&file.header.shape);
        match file.in_place(path, axes.as_ref(), &self.spool)? {
            Some(array) => array.check().map(|checksum| Contents::of(array, checksum)),
            None => self.keep(file.read(path)?.into_samples(axes.as_ref())?),
        }
    }

    fn keep(&self, array: StoredArray<Bytes>) -> Result<Contents> {
        let checksum = array.check()?;
        Ok(Contents::of(array.moved(|bytes| self.spool.keep(bytes))?, checksum))
    }

    /// Pages of one size are a clip, and of several sizes separate images.
    fn read_picture(&self, path: &Path) -> Result<Contents> {
        let (mut first, mut runs): (Option<StoredArray>, Vec<Clip>) = (None, Vec::new());
        picture::read(path, |page| {
            if first.is_none() && runs.is_empty() {
                first = Some(page);
                return Ok(());
            }
            for page in first.take().into_iter().chain([page]) {
                if runs.last().is_none_or(|run| !run.takes(&page)) {
                    runs.push(Clip::new(&self.spool));
                }
                runs.last_mut().expect("there is a run").push(page, self.stop)?;
            }
            Ok(())
        })?;
        Ok(match (first, runs.len()) {
            (Some(only), _) => self.keep_or_drop(only, path, Format::Picture),
            (None, 0 | 1) => {
                Contents::of_clip(runs.pop().unwrap_or_else(|| Clip::new(&self.spool)))?
            }
            (None, _) => {
                let checksums = runs.iter().map(Clip::checksum).collect::<Result<Vec<_>>>()?;
                let pages = Pages(runs.into_iter().map(|run| FramesOf(Box::new(run))).collect());
                Contents::of(pages, crc32fast::hash(bytemuck::cast_slice(&checksums)))
            }
        })
    }

    fn read_frames(&self, paths: &[PathBuf]) -> Result<Contents> {
        let mut clip = Clip::new(&self.spool);
        for group in paths.chunks(4 * rayon::current_num_threads()) {
            for (path, frame) in group.iter().zip(
                group.par_iter().map(|path| read_one(path, Format::Picture)).collect::<Vec<_>>(),
            ) {
                clip.push(frame?, self.stop).map_err(|error| error.at(path.display()))?;
            }
        }
        Contents::of_clip(clip)
    }

    /// Keeps what was decoded if there is room, and otherwise only where to find it again.
    fn keep_or_drop(&self, sample: StoredArray, path: &Path, format: Format) -> Contents {
        let checksum = crc32fast::hash(&sample.bytes);
        match self.spool.claim(sample.bytes.len()) {
            true => Contents::of(sample, checksum),
            false => Contents::of(
                OnDisk { path: path.into(), format, shape: sample.shape, checksum },
                checksum,
            ),
        }
    }

    fn read_table(&self, path: &Path) -> Result<Contents> {
        let table = Table::read(path, &self.options.table)?;
        let array = StoredArray::of_table(table.values.view())?;
        let notes = table.notes.iter().map(|note| format!("{}: {note}", path.display())).collect();
        Ok(Contents {
            labels: table.labels().unwrap_or_default().iter().cloned().collect(),
            notes,
            has_header: table.has_header,
            columns: table.names,
            places: table.places,
            ..self.keep(array.moved(|bytes| Ok(Bytes::Held(bytes)))?)?
        })
    }
}

/// A file that is one sound or one still picture.
fn read_one(path: &Path, format: Format) -> Result<StoredArray> {
    if format == Format::Sound {
        return sound::read(path);
    }
    let mut pages = Vec::new();
    picture::read(path, |page| {
        pages.push(page);
        Ok(())
    })?;
    let count = pages.len();
    pages.pop().filter(|_| count == 1).ok_or_else(|| {
        Error::file(path, format!("found {}, expected one", counted(count, "frame")))
    })
}

struct OnDisk {
    path: PathBuf,
    format: Format,
    shape: Shape,
    checksum: u32,
}

impl Source for OnDisk {
    fn len(&self) -> usize {
        1
    }

    fn shape(&self, _: usize) -> Shape {
        self.shape
    }

    fn read(&self, _: usize) -> Result<Sample> {
        let sample = read_one(&self.path, self.format)?;
        if crc32fast::hash(&sample.bytes) != self.checksum {
            return Err(changed(&self.path));
        }
        sample.read(0)
    }
}

/// The frames of one clip, as images.
struct FramesOf(Box<dyn Source + Send>);

impl Source for FramesOf {
    fn len(&self) -> usize {
        self.0.shape(0).dims[0]
    }

    fn shape(&self, _: usize) -> Shape {
        Shape { axes: 2, ..self.0.shape(0).with_frames(1) }
    }

    fn read(&self, index: usize) -> Result<Sample> {
        Ok(Sample { shape: self.shape(index), ..self.0.read_frames(0, index..index + 1)? })
    }
}

/// Runs of images, one after another.
struct Pages(Vec<FramesOf>);

impl Pages {
    fn locate(&self, index: usize) -> (&FramesOf, usize) {
        let mut pages = self.0.iter().flat_map(|run| (0..run.len()).map(move |page| (run, page)));
        pages.nth(index).expect("the index is in range")
    }
}

impl Source for Pages {
    fn len(&self) -> usize {
        self.0.iter().map(Source::len).sum()
    }

    fn shape(&self, index: usize) -> Shape {
        self.locate(index).0.shape(0)
    }

    fn read(&self, index: usize) -> Result<Sample> {
        let (run, page) = self.locate(index);
        run.read(page)
    }
}
