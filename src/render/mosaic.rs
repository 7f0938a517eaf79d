//! Features side by side.

use std::io::Cursor;
use std::path::Path;

use image::{ImageFormat, RgbImage, imageops};
use rayon::prelude::*;

use super::tile::{GAP, Shading};
use crate::atomic::AtomicFile;
use crate::error::{Error, Result};
use crate::network::{Column, Hierarchy};
use crate::signal::Sample;

const GAP_WIDTH: u32 = 3;

/// A mosaic shows as many features as fit in this many pixels, and at least one.
const MOST_PIXELS: usize = 1 << 25;

/// A picture of many features, in reading order, each scaled to its own strongest value.
///
/// Zero is black or, if the features have negative values, a neutral grey. Video is drawn as a row
/// of frames, and a row of a table as bars.
///
/// ```
/// use striate::{Hierarchy, LayerRecipe, Recipe, render::Mosaic};
///
/// let recipe = Recipe::new([LayerRecipe::spherical(12)]);
/// let hierarchy = Hierarchy::train(&recipe, &striate::io::Dataset::digits())?;
/// let png = Mosaic::of_layer(&hierarchy, 1)?.to_png();
/// assert_eq!(&png[1..4], b"PNG");
/// # Ok::<(), striate::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Mosaic {
    image: RgbImage,
    shown: usize,
}

impl Mosaic {
    /// The [picture](Column::picture) of each neuron of a layer.
    ///
    /// # Errors
    /// If there is no such layer.
    pub fn of_layer(hierarchy: &Hierarchy, layer: usize) -> Result<Self> {
        let most = (MOST_PIXELS / hierarchy.field(layer)?.values()).max(1);
        let columns = hierarchy.columns(layer)?;
        Self::new(&columns.par_iter().take(most).map(Column::picture).collect::<Result<Vec<_>>>()?)
    }

    /// Any samples of one shape.
    ///
    /// # Errors
    /// If there are none, or their shapes differ.
    pub fn new(features: &[Sample]) -> Result<Self> {
        Self::of_groups(features, 1)
    }

    /// As [`Mosaic::new`], with each `group` of consecutive samples kept on one row.
    ///
    /// # Errors
    /// As [`Mosaic::new`].
    pub fn of_groups(features: &[Sample], group: usize) -> Result<Self> {
        let Some(first) = features
            .first()
            .filter(|first| features.iter().all(|other| other.shape() == first.shape()))
        else {
            return Err(Error::data(
                "mosaic",
                "found no samples or mixed shapes, expected samples of one shape",
            ));
        };
        let shading = Shading::suiting(features);
        let (width, height) = shading.draw(first).dimensions();
        let (width, height) = (width + GAP_WIDTH, height + GAP_WIDTH);
        let shown = features.len().min(MOST_PIXELS / (width as usize * height as usize)).max(1);
        let group = group.clamp(1, shown) as u32;
        let across = group
            * tiles_across(
                (shown as u32).div_ceil(group),
                f64::from(group * width) / f64::from(height),
            );
        let down = (shown as u32).div_ceil(across);
        let mut image =
            RgbImage::from_pixel(across * width + GAP_WIDTH, down * height + GAP_WIDTH, GAP);
        for (at, feature) in (0..).zip(&features[..shown]) {
            let (x, y) = (at % across * width + GAP_WIDTH, at / across * height + GAP_WIDTH);
            imageops::replace(&mut image, &shading.draw(feature), x.into(), y.into());
        }
        Ok(Self { image, shown })
    }

    /// How many features it shows: all of them, unless they would pass 32 megapixels.
    pub fn shown(&self) -> usize {
        self.shown
    }

    /// The picture as a PNG file's bytes.
    pub fn to_png(&self) -> Vec<u8> {
        let mut bytes = Cursor::new(Vec::new());
        self.image.write_to(&mut bytes, ImageFormat::Png).expect("memory takes any PNG");
        bytes.into_inner()
    }

    /// Writes it as PNG.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        AtomicFile::write_bytes(path, &self.to_png())
    }
}

/// A width that makes the mosaic a little wider than tall, and fills its last row if it can.
fn tiles_across(tiles: u32, tile_aspect: f64) -> u32 {
    let square = ((f64::from(tiles) / tile_aspect).sqrt().ceil() as u32).clamp(1, tiles);
    (square..=square * 3 / 2).find(|across| tiles.is_multiple_of(*across)).unwrap_or(square)
}
