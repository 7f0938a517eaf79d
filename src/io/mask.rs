//! The one reading of a mask.

use std::path::Path;

use ndarray::{ArrayD, ArrayViewD, Axis, Slice, Zip};

use super::array::ArrayFile;
use super::format::Format;
use super::{Dataset, Picture, ReadOptions, npy, picture};
use crate::error::{Error, Result};
use crate::signal::Source;

/// What a mask marks. In one of labels, that is all that is not zero. In one that was blurred or
/// saved as JPEG, it is all that is over half as bright as the brightest.
///
/// ```
/// let marked = |levels: &[f64]| striate::io::marked(ndarray::aview1(levels).into_dyn());
/// assert!(marked(&[0.0, 1.0, 2.0, 3.0])?.into_iter().eq([false, true, true, true]));
/// let blurred = marked(&[0.0, 1.0, 4.0, 240.0, 255.0])?;
/// assert!(blurred.into_iter().eq([false, false, false, true, true]));
/// # Ok::<(), striate::Error>(())
/// ```
///
/// # Errors
/// If a level is negative or not finite.
pub fn marked(levels: ArrayViewD<f64>) -> Result<ArrayD<bool>> {
    if let Some(level) = levels.iter().find(|level| !(0.0..=f64::MAX).contains(*level)) {
        let problem = format!(
            "found {level}, expected true, white or a label where it marks, and 0 elsewhere"
        );
        return Err(Error::data("mask", problem));
    }
    let brightest = levels.fold(0.0, |brightest, &level| level.max(brightest));
    let faintest = levels.iter().copied().filter(|&level| level > 0.0).fold(brightest, f64::min);
    // Blur and compression leave levels close to black, and seldom the same at two neighbours.
    let is_of_labels = levels.iter().any(|&level| level == 0.0)
        && (100.0 * faintest > brightest || are_level(&levels, brightest / 2.0));
    let cut = if is_of_labels { 0.0 } else { brightest / 2.0 };
    Ok(levels.mapv(|level| level > cut))
}

/// Whether most of the values above 0 and up to `most` equal the next along every axis.
fn are_level(levels: &ArrayViewD<f64>, most: f64) -> bool {
    let mut is_level = levels.mapv(|level| 0.0 < level && level <= most);
    let count = |flags: &ArrayD<bool>| flags.iter().filter(|&&flag| flag).count();
    let faint = count(&is_level);
    // An axis of a few places holds channels.
    for axis in (0..levels.ndim()).map(Axis).filter(|&axis| levels.len_of(axis) > 4) {
        let (own, next) = (Slice::from(..-1), Slice::from(1..));
        Zip::from(is_level.slice_axis_mut(axis, own))
            .and(levels.slice_axis(axis, own))
            .and(levels.slice_axis(axis, next))
            .for_each(|is_level, own, next| *is_level &= own == next);
    }
    2 * count(&is_level) > faint
}

/// What the mask in a file [marks](marked): height × width for a picture, an array's own shape, or
/// the shape of one sample of any other data, less the channels of a clip.
///
/// # Errors
/// If the file cannot be read, holds several samples, or as [`marked`].
pub fn read_mask(path: impl AsRef<Path>) -> Result<ArrayD<bool>> {
    let path = path.as_ref();
    let levels = match Format::of(path)? {
        Some(Format::Npy) => {
            let array = ArrayFile::open(path, npy::read_header)?.read(path)?;
            array.doubles()
        }
        Some(Format::Picture) if !picture::has_frames(path) => {
            Picture::open(path)?.brightness().into_dyn()
        }
        _ => {
            let data = Dataset::open(&[path], &ReadOptions::default())?;
            if data.len() > 1 {
                return Err(Error::file(
                    path,
                    format!("found {} samples, expected one mask", data.len()),
                ));
            }
            let levels = data.read(0)?.into_array().mapv(f64::from);
            match levels.ndim() {
                axes @ 3.. => levels.fold_axis(Axis(axes - 1), 0.0, |most, level| level.max(*most)),
                _ => levels,
            }
        }
    };
    marked(levels.view()).map_err(|error| error.at(path.display()))
}
