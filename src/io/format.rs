//! Telling what a file is.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

use super::array::RawArray;
use super::{idx, npy, picture};
use crate::error::{Error, Result};

/// The endings of pictures, including those that cannot be read and must not be overlooked.
const PICTURES: [&str; 40] = [
    "png", "jpg", "jpeg", "jpe", "jfif", "tif", "tiff", "bmp", "gif", "webp", "pbm", "pgm", "ppm",
    "pnm", "pam", "heic", "heif", "hif", "avif", "jxl", "jp2", "j2k", "psd", "exr", "hdr", "tga",
    "dcm", "raw", "dng", "cr2", "cr3", "crw", "nef", "nrw", "arw", "raf", "orf", "rw2", "pef",
    "srw",
];

/// Camera files that begin as TIFF does, but whose first page is only a thumbnail.
const RAW_AS_TIFF: [&str; 7] = ["dng", "cr2", "nef", "nrw", "arw", "pef", "srw"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Picture,
    CameraRaw,
    Idx,
    Npy,
}

impl Format {
    /// By its name if that says, so that a damaged file is an error and not a stray; or else by
    /// its first bytes.
    pub fn of(path: &Path) -> Result<Option<Self>> {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let name = name.trim_end_matches(".gz");
        Ok(match name.rsplit_once('.').map_or("", |(_, ending)| ending) {
            ending if RAW_AS_TIFF.contains(&ending) => Some(Self::CameraRaw),
            ending if PICTURES.contains(&ending) => Some(Self::Picture),
            "npy" => Some(Self::Npy),
            "idx" => Some(Self::Idx),
            _ if name.ends_with("-ubyte") => Some(Self::Idx),
            _ => {
                let mut start = Vec::new();
                // A stray archive that will not unpack is still only a stray.
                let _ = open(path)?.take(32).read_to_end(&mut start);
                Self::of_contents(&start)
            }
        })
    }

    fn of_contents(start: &[u8]) -> Option<Self> {
        // BMP and PNM are known by two letters, which a text file may well begin with.
        let certain = |format| !matches!(format, image::ImageFormat::Bmp | image::ImageFormat::Pnm);
        if start.starts_with(npy::SIGNATURE) {
            Some(Self::Npy)
        } else if idx::has_signature(start) {
            Some(Self::Idx)
        } else {
            image::guess_format(start)
                .is_ok_and(|format| certain(format) && picture::is_readable(format))
                .then_some(Self::Picture)
        }
    }

    pub fn is_picture(self) -> bool {
        matches!(self, Self::Picture | Self::CameraRaw)
    }

    /// Reads a file of one of the array formats.
    pub fn read_array(self, path: &Path) -> Result<RawArray> {
        let array = if self == Self::Npy { npy::read(open(path)?) } else { idx::read(open(path)?) };
        array.map_err(|problem| Error::file(path, problem))
    }
}

/// A file's contents, unpacked if it is gzipped.
fn open(path: &Path) -> Result<Box<dyn Read>> {
    let mut file = BufReader::new(File::open(path).map_err(Error::reading(path))?);
    let gzipped = file.fill_buf().map_err(Error::reading(path))?.starts_with(&[0x1f, 0x8b]);
    Ok(if gzipped { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) })
}
