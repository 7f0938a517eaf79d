//! Telling what a file is.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use flate2::bufread::MultiGzDecoder;

use super::{cifar, idx, npy, picture, y4m};
use crate::error::{Error, Result, one_of};

/// These include pictures that cannot be read, which must not be overlooked.
const PICTURES: &str = "png jpg jpeg jpe jfif tif tiff btf tf8 tf2 stk bmp gif webp pbm pgm ppm pnm pam \
    heic heif hif avif jxl jp2 j2k psd exr hdr tga dcm raw cr3 crw raf orf rw2";
/// Camera files that begin as TIFF does, but whose first page is only a thumbnail.
const RAW_AS_TIFF: &str = "dng cr2 nef nrw arw pef srw";
const VIDEOS: &str = "avi mp4 m4v mov mkv webm mpg mpeg m2ts mts wmv flv ogv 3gp h264 hevc mjpeg";
const SOUNDS: &str = "wav wave rf64 flac mp3 ogg opus m4a aac aif aiff wma";
const TABLES: &str = "csv tsv tab data";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Picture,
    CameraRaw,
    Y4m,
    /// Whatever ffmpeg reads.
    Video,
    Sound,
    Idx,
    Cifar,
    Npy,
    Npz,
    Mat,
    Delimited,
    Arff,
}

/// What a folder can be a collection of. Where two are as common, the later is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Kind {
    /// CSV and its relatives, and ARFF.
    Table,
    /// NumPy's and MATLAB's files, IDX and CIFAR's batches.
    Array,
    /// WAV and FLAC.
    Sound,
    /// y4m, and whatever ffmpeg reads.
    Video,
    /// Image files, with any frames or pages.
    Picture,
}

const KINDS: [(&str, Kind); 5] = [
    ("tables", Kind::Table),
    ("arrays", Kind::Array),
    ("sound", Kind::Sound),
    ("video", Kind::Video),
    ("pictures", Kind::Picture),
];

impl Format {
    /// By its name if that says, so that a damaged file is an error and not a stray; or else by
    /// its first bytes.
    pub fn of(path: &Path) -> Result<Option<Self>> {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let name = name.trim_end_matches(".gz");
        let ending = name.rsplit_once('.').map_or("", |(_, ending)| ending);
        let among = |endings: &str| endings.split_whitespace().any(|known| known == ending);
        Ok(Some(match ending {
            _ if among(PICTURES) => Self::Picture,
            _ if among(RAW_AS_TIFF) => Self::CameraRaw,
            _ if among(VIDEOS) => Self::Video,
            _ if among(SOUNDS) => Self::Sound,
            _ if among(TABLES) => Self::Delimited,
            "y4m" => Self::Y4m,
            "npy" => Self::Npy,
            "npz" => Self::Npz,
            "mat" => Self::Mat,
            "arff" => Self::Arff,
            _ if ending == "idx" || name.ends_with("-ubyte") => Self::Idx,
            _ if cifar::has_name(name) => Self::Cifar,
            _ => {
                let mut start = Vec::new();
                // A stray archive that will not unpack is still only a stray.
                let _ = open(path)?.take(32).read_to_end(&mut start);
                return Ok(Self::of_contents(&start));
            }
        }))
    }

    fn of_contents(start: &[u8]) -> Option<Self> {
        // BMP and PNM are known by two letters, which a text file may well begin with.
        let certain = |format| !matches!(format, image::ImageFormat::Bmp | image::ImageFormat::Pnm);
        let signatures =
            [(npy::SIGNATURE, Self::Npy), (y4m::SIGNATURE, Self::Y4m), (b"fLaC", Self::Sound)];
        let signed = signatures.into_iter().find(|(signature, _)| start.starts_with(signature));
        (signed.map(|(_, format)| format))
            .or(idx::has_signature(start).then_some(Self::Idx))
            .or(picture::format_of(start).is_some_and(certain).then_some(Self::Picture))
    }

    /// For a file that was asked for by name, and so is surely meant as data.
    pub fn of_named(path: &Path) -> Result<Option<Self>> {
        let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        Ok(Self::of(path)?.or(match ending.as_str() {
            "txt" | "dat" => Some(Self::Delimited),
            "bin" => Some(Self::Cifar),
            "ts" | "mxf" | "dv" | "asf" | "vob" | "ivf" | "nut" => Some(Self::Video),
            _ => None,
        }))
    }

    pub fn kind(self) -> Kind {
        match self {
            Self::Picture | Self::CameraRaw => Kind::Picture,
            Self::Y4m | Self::Video => Kind::Video,
            Self::Sound => Kind::Sound,
            Self::Idx | Self::Cifar | Self::Npy | Self::Npz | Self::Mat => Kind::Array,
            Self::Delimited | Self::Arff => Kind::Table,
        }
    }

    pub fn is_of_a_known_set(self) -> bool {
        matches!(self, Self::Idx | Self::Cifar)
    }
}

impl Kind {
    /// Whether a file is one recording, of which there are usually many.
    pub(super) fn is_recording(self) -> bool {
        matches!(self, Self::Sound | Self::Video | Self::Picture)
    }
}

impl std::str::FromStr for Kind {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        one_of("kind", text, KINDS)
    }
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.pad(KINDS[*self as usize].0)
    }
}

/// A file's contents, unpacked if it is gzipped. `-` is standard input.
pub(super) fn open(path: &Path) -> Result<Box<dyn BufRead>> {
    let file: Box<dyn Read> = if path == Path::new("-") {
        Box::new(std::io::stdin())
    } else {
        Box::new(File::open(path).map_err(Error::reading(path))?)
    };
    let mut file = BufReader::new(file);
    let gzipped = is_gzipped(&mut file).map_err(Error::reading(path))?;
    Ok(if gzipped { Box::new(BufReader::new(MultiGzDecoder::new(file))) } else { Box::new(file) })
}

pub(super) fn is_gzipped(file: &mut impl BufRead) -> std::io::Result<bool> {
    Ok(file.fill_buf()?.starts_with(&[0x1f, 0x8b]))
}

/// A name with more after it, as the files that describe another have.
pub(super) fn with_ending(path: &Path, ending: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(ending);
    name.into()
}
