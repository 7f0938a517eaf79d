//! Files and folders as one source of samples.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use flate2::read::GzDecoder;
use rayon::prelude::*;

use super::array::{RawArray, StoredArray};
use super::folder::{self, Found, Labels};
use super::format::Format;
use super::{Axes, idx, picture};
use crate::error::{Error, Result};
use crate::signal::{Sample, Shape, Source};

/// Decoded pictures are kept up to this many bytes. The rest are decoded again when needed.
const PICTURE_CACHE: usize = 192 << 20;

/// A part of a data set that comes divided.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// What is learned from.
    Train,
    /// What settings are chosen on.
    Validation,
    /// What is scored.
    Test,
}

/// How to read data.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The meaning of an array's axes. By default it is told from the shape, if that is clear.
    pub axes: Option<Axes>,
    /// Whether to leave out pictures that cannot be read, which are otherwise an error.
    pub skip_unreadable: bool,
}

/// Where a sample came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin<'a> {
    /// The file.
    pub path: &'a Path,
    /// Its place in that file, from 0.
    pub index: usize,
}

/// The samples in some files and folders, all checked to be readable.
///
/// ```no_run
/// use striate::io::{Dataset, Part, ReadOptions};
///
/// let mnist = Dataset::open(&["mnist"], &ReadOptions::default())?;
/// let (train, test) = (mnist.training_part(), mnist.part(Part::Test));
/// # Ok::<(), striate::Error>(())
/// ```
#[derive(Clone)]
pub struct Dataset {
    files: Vec<Arc<DataFile>>,
    /// The number of samples up to the end of each file.
    ends: Vec<usize>,
    opened: Arc<Opened>,
}

/// What was met while opening, which every part of the data shares.
#[derive(Default)]
struct Opened {
    inputs: Vec<PathBuf>,
    strays: Vec<PathBuf>,
    skipped: Vec<Error>,
}

struct DataFile {
    path: PathBuf,
    part: Option<Part>,
    samples: Box<dyn Source + Send>,
    /// One for each sample, one for them all, or none.
    labels: Vec<String>,
}

impl Dataset {
    /// Opens pictures, IDX files, `.npy` arrays, and nested folders of them.
    ///
    /// Every file is decoded once now, so that a bad one is found before any long work.
    ///
    /// # Errors
    /// If a path is missing, a folder holds no data, a file is damaged or holds a value that is not
    /// finite, or an array's shape is ambiguous.
    pub fn open(paths: &[impl AsRef<Path>], options: &ReadOptions) -> Result<Self> {
        Self::open_until(paths, options, &AtomicBool::new(false))
    }

    /// As [`Dataset::open`], but ends soon after `stop` is set.
    ///
    /// # Errors
    /// As [`Dataset::open`], or [`Error::Cancelled`].
    pub fn open_until(
        paths: &[impl AsRef<Path>],
        options: &ReadOptions,
        stop: &AtomicBool,
    ) -> Result<Self> {
        let (mut found, mut strays) = (Vec::new(), Vec::new());
        for path in paths {
            found.extend(folder::find(path.as_ref(), &mut strays)?);
        }
        let cached = AtomicUsize::new(0);
        let (mut files, mut skipped) = (Vec::new(), Vec::new());
        // In groups, so that the first bad file ends the work soon, whatever the threads do.
        for group in found.chunks(64 * rayon::current_num_threads()) {
            let opened: Vec<Result<DataFile>> = group
                .par_iter()
                .filter(|_| !stop.load(Ordering::Relaxed))
                .map(|found| DataFile::open(found, options, &cached))
                .collect();
            if opened.len() < group.len() {
                return Err(Error::Cancelled);
            }
            for (found, opened) in group.iter().zip(opened) {
                match opened {
                    Ok(file) => files.push(Arc::new(file)),
                    Err(error) if !found.format.is_picture() => return Err(error),
                    Err(error) if options.skip_unreadable => skipped.push(error),
                    Err(error) => return Err(Error::UnreadablePicture(Box::new(error))),
                }
            }
        }
        if files.is_empty() {
            return Err(skipped
                .into_iter()
                .next()
                .unwrap_or_else(|| Error::data("data", "found no paths, expected at least one")));
        }
        let inputs = found.into_iter().flat_map(|found| match found.labels {
            Some(Labels::File(labels)) => vec![found.path, labels],
            _ => vec![found.path],
        });
        Ok(Self::of(files, Arc::new(Opened { inputs: inputs.collect(), strays, skipped })))
    }

    /// 4,000 handwritten digits of 28 × 28 pixels with their labels, built into the library.
    ///
    /// They are the first of MNIST's training set, by Y. LeCun, C. Cortes and C. Burges (CC BY-SA 3.0).
    pub fn digits() -> Self {
        let unpack =
            |bytes| idx::read(GzDecoder::new(bytes)).expect("the built-in digits are whole");
        let images = unpack(&include_bytes!("../../data/digits/digits-images-idx3-ubyte.gz")[..]);
        let labels = unpack(&include_bytes!("../../data/digits/digits-labels-idx1-ubyte.gz")[..]);
        let samples = Box::new(images.into_samples(None).expect("the built-in digits are images"));
        let file = DataFile {
            path: "built-in digits".into(),
            part: None,
            samples,
            labels: label_names(&labels),
        };
        Self::of(vec![Arc::new(file)], Arc::default())
    }

    fn of(files: Vec<Arc<DataFile>>, opened: Arc<Opened>) -> Self {
        let ends = files.iter().scan(0, |end, file| {
            *end += file.samples.len();
            Some(*end)
        });
        Self { ends: ends.collect(), files, opened }
    }

    fn filtered(&self, keep: impl Fn(Option<Part>) -> bool) -> Self {
        let files = self.files.iter().filter(|file| keep(file.part)).cloned().collect();
        Self::of(files, self.opened.clone())
    }

    /// One part of the data that came divided, which may be empty.
    #[must_use]
    pub fn part(&self, part: Part) -> Self {
        self.filtered(|own| own == Some(part))
    }

    /// What may be learned from: everything but test and validation parts.
    #[must_use]
    pub fn training_part(&self) -> Self {
        self.filtered(|part| part.is_none_or(|part| part == Part::Train))
    }

    /// The files that the samples are in.
    pub fn files(&self) -> impl ExactSizeIterator<Item = &Path> {
        self.files.iter().map(|file| file.path.as_path())
    }

    /// Every file that was read as data, in any part. No output should replace one.
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        self.opened.inputs.iter().map(PathBuf::as_path)
    }

    /// The files in the folders that were passed over because they are not data.
    pub fn strays(&self) -> &[PathBuf] {
        &self.opened.strays
    }

    /// Why each picture left out under [`ReadOptions::skip_unreadable`] could not be read.
    pub fn skipped(&self) -> &[Error] {
        &self.opened.skipped
    }

    /// Where a sample came from.
    pub fn origin(&self, index: usize) -> Origin<'_> {
        let (file, index) = self.locate(index);
        Origin { path: &file.path, index }
    }

    /// A sample's class: from the IDX labels beside its file, or the folder that it is in.
    pub fn label(&self, index: usize) -> Option<&str> {
        let (file, index) = self.locate(index);
        file.labels.get(index).or(file.labels.first()).map(String::as_str)
    }

    fn locate(&self, index: usize) -> (&DataFile, usize) {
        let at = self.ends.partition_point(|&end| end <= index);
        (&self.files[at], index - at.checked_sub(1).map_or(0, |before| self.ends[before]))
    }
}

impl std::fmt::Debug for Dataset {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Dataset")
            .field("samples", &self.len())
            .field("files", &self.files.len())
            .finish_non_exhaustive()
    }
}

impl Source for Dataset {
    fn len(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }

    fn shape(&self, index: usize) -> Shape {
        let (file, index) = self.locate(index);
        file.samples.shape(index)
    }

    fn read(&self, index: usize) -> Result<Sample> {
        let (file, inside) = self.locate(index);
        file.samples.read(inside).map_err(|error| error.at(self.name(index)))
    }

    fn name(&self, index: usize) -> String {
        match self.locate(index) {
            (file, _) if file.samples.len() == 1 => file.path.display().to_string(),
            (file, index) => format!("{}, {}", file.path.display(), file.samples.name(index)),
        }
    }
}

impl DataFile {
    fn open(found: &Found, options: &ReadOptions, cached: &AtomicUsize) -> Result<Self> {
        let path = &found.path;
        let samples: Box<dyn Source + Send> = match found.format {
            Format::CameraRaw => {
                return Err(Error::file(
                    path,
                    format!("found a camera's RAW file, expected {}", picture::READABLE),
                ));
            }
            Format::Picture => {
                let picture = picture::read(path)?;
                if cached.fetch_add(picture.bytes.len(), Ordering::Relaxed) + picture.bytes.len()
                    <= PICTURE_CACHE
                {
                    Box::new(picture)
                } else {
                    Box::new(PictureOnDisk { path: path.clone(), shape: picture.shape })
                }
            }
            format => Box::new(read_samples(path, format, options)?),
        };
        let labels = match &found.labels {
            None => Vec::new(),
            Some(Labels::Class(class)) => vec![class.clone()],
            Some(Labels::File(labels)) => {
                let array = Format::Idx.read_array(labels)?;
                if array.shape != [samples.len()] {
                    let problem = format!(
                        "found shape {:?}, expected a label for each of the {} samples of {}",
                        array.shape,
                        samples.len(),
                        path.display()
                    );
                    return Err(Error::file(labels, problem));
                }
                label_names(&array)
            }
        };
        Ok(Self { path: path.clone(), part: found.part, samples, labels })
    }
}

fn read_samples(path: &Path, format: Format, options: &ReadOptions) -> Result<StoredArray> {
    let array = format.read_array(path)?;
    if format == Format::Idx && array.shape.len() == 1 {
        return Err(Error::file(
            path,
            "found labels, expected images; give the file of images, or the folder",
        ));
    }
    array.into_samples(options.axes.as_ref()).map_err(|problem| Error::file(path, problem))
}

fn label_names(labels: &RawArray) -> Vec<String> {
    let mut values = Vec::new();
    labels.element.decode(&labels.bytes, &mut values);
    values.iter().map(f32::to_string).collect()
}

struct PictureOnDisk {
    path: PathBuf,
    shape: Shape,
}

impl Source for PictureOnDisk {
    fn len(&self) -> usize {
        1
    }

    fn shape(&self, _: usize) -> Shape {
        self.shape
    }

    fn read(&self, _: usize) -> Result<Sample> {
        picture::read(&self.path)?.read(0)
    }
}
