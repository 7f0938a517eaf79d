//! Measuring the noise in a picture, by the idea of Ponomarenko and others.
//!
//! White noise is as strong at every frequency, and the frequencies are independent. So blocks are
//! chosen for being flat at the low ones, and measured at the high ones, without bias.

use std::f64::consts::PI;

use ndarray::Array2;
use rayon::prelude::*;

use super::canvas::{Image, quantile};
use super::clipping::{Bounds, variance_kept};

/// The side of a block.
const SIDE: usize = 8;

/// About the most values that are looked at.
const MOST_VALUES: usize = 1 << 21;

/// A block of one channel, with zeros past the edge of a picture that is smaller.
type Square = [[f64; SIDE]; SIDE];

/// What one block shows, scaled up for what clipping took from it.
struct Block {
    /// The mean square of the coefficients at low frequencies.
    structure: f64,
    /// The coefficients at high ones, with a row for each channel.
    fine: Array2<f64>,
    /// The share of its squares of four pixels that have one value, in the channel with fewest.
    level: f64,
}

/// The covariance of the noise between the channels.
pub(super) fn covariance(image: &dyn Image, bounds: &[Bounds]) -> Array2<f64> {
    let (covariance, is_flat) = measure(image, bounds, SIDE);
    if is_flat {
        return covariance;
    }
    // Smaller blocks may fit between the strokes or the grains.
    let (other, _) = measure(image, bounds, SIDE / 2);
    if 0.0 < other.diag().sum() && other.diag().sum() < covariance.diag().sum() {
        other
    } else {
        covariance
    }
}

/// The covariance in the flattest blocks of this `side`, and whether they hold nothing but noise.
fn measure(image: &dyn Image, bounds: &[Bounds], side: usize) -> (Array2<f64>, bool) {
    let [height, width, channels] = image.dims();
    let size = [height, width].map(|length| length.min(side));
    let places = [height - size[0] + 1, width - size[1] + 1];
    // Each channel costs more, but the covariance of many needs no fewer blocks than that of a few.
    let values = places[0] * places[1] * size[0] * size[1] * channels.min(4);
    // An odd step meets JPEG's grid of 8 at every phase.
    let step = (values as f64 / MOST_VALUES as f64).sqrt().ceil() as usize | 1;
    let rows = (0..places[0]).step_by(step);
    let corners: Vec<[usize; 2]> =
        rows.flat_map(|y| (0..places[1]).step_by(step).map(move |x| [y, x])).collect();
    let [down, across] = size.map(cosine_basis);
    let waves = [down.view(), across.t()].map(|waves| {
        std::array::from_fn(|y| std::array::from_fn(|x| waves.get((y, x)).copied().unwrap_or(0.0)))
    });
    let block = |&corner: &[usize; 2]| Block::at(image, bounds, corner, size, &waves);
    let mut blocks: Vec<Block> = corners.par_iter().map(block).collect();

    // A border or a burnt-out sky is level, and says nothing about the rest.
    blocks.retain(|block| block.level < 1.0);
    let varied = blocks.len();
    blocks.retain(|block| block.level < 0.25);
    let (grainy, area) = (blocks.len(), size[0] * size[1]);
    let pixels_each = (step * step).min(area);
    keep_flattest(&mut blocks, pixels_each);

    let (mut covariance, is_flat) = (Array2::zeros((channels, channels)), is_white(&blocks));
    // A drawing or a page is level between its strokes, and those are not noise.
    if 3 * grainy <= 2 * varied || (!is_flat && 10 * grainy < 9 * corners.len()) {
        return (covariance, true);
    }
    blocks.iter().for_each(|block| covariance += &block.fine.dot(&block.fine.t()));
    let terms = (blocks.len() * blocks[0].fine.ncols()) as f64;
    let samples = terms * pixels_each as f64 / area as f64;
    (without_chance_correlation(covariance / terms, samples), is_flat)
}

/// Keeps a twentieth of the blocks, but enough to cover about 5,000 pixels or half the picture.
fn keep_flattest(blocks: &mut Vec<Block>, pixels_each: usize) {
    blocks.sort_by(|a, b| a.structure.total_cmp(&b.structure));
    let enough = (5000 / pixels_each).min(blocks.len().div_ceil(2));
    blocks.truncate(enough.max(blocks.len() / 20));
    // Print or dense texture leaves fewer that are flat.
    while blocks.len() >= 32 && !is_white(blocks) {
        blocks.truncate(blocks.len() / 2);
    }
    // An edge or a hot pixel may hide among the high frequencies alone.
    let usual = quantile(blocks.iter().map(Block::energy), 0.5);
    blocks.retain(|block| block.energy() <= 3.0 * usual);
}

/// Whether the low frequencies are little stronger than the high ones, as in noise alone.
fn is_white(blocks: &[Block]) -> bool {
    blocks.iter().map(|block| block.structure - 1.5 * block.energy()).sum::<f64>() < 0.0
}

/// Shrinks the covariance between channels by as much as so many independent `samples` could give
/// by chance. With many channels, that would make some mixtures of them seem free of noise.
fn without_chance_correlation(covariance: Array2<f64>, samples: f64) -> Array2<f64> {
    let (mut found, mut by_chance) = (0.0, 0.0);
    for ((a, b), value) in
        covariance.indexed_iter().filter(|&((a, b), &value)| a < b && value != 0.0)
    {
        let square = value / covariance[(a, a)] * value / covariance[(b, b)];
        (found, by_chance) = (found + square, by_chance + (1.0 - square).powi(2) / samples);
    }
    let kept = (1.0 - 2.0 * by_chance / found).max(0.0);
    Array2::from_shape_fn(covariance.dim(), |(a, b)| {
        covariance[(a, b)] * if a == b { 1.0 } else { kept }
    })
}

impl Block {
    fn at(
        image: &dyn Image,
        bounds: &[Bounds],
        [top, left]: [usize; 2],
        [height, width]: [usize; 2],
        [down, across]: &[Square; 2],
    ) -> Self {
        let first_fine = (2 * (height + width - 2)).div_ceil(3).max(1);
        let (mut structure, mut fine) = (0.0, Vec::with_capacity(2 * SIDE * bounds.len()));
        let mut level = 1.0f64;
        for (channel, bounds) in bounds.iter().enumerate() {
            let (first, mut pixels) = (image.get([top, left, channel]), Square::default());
            let (mut squares, mut level_squares, mut clipped) = (0, 0, 0);
            for (y, x) in (0..height).flat_map(|y| (0..width).map(move |x| (y, x))) {
                let value = image.get([top + y, left + x, channel]);
                pixels[y][x] = value - first;
                clipped += usize::from(bounds.side(value) != 0.0);
                if (y > 0 || height == 1) && (x > 0 || width == 1) {
                    let (up, back) = (y.saturating_sub(1), x.saturating_sub(1));
                    let others = [pixels[up][x], pixels[y][back], pixels[up][back]];
                    squares += 1;
                    level_squares += u32::from(others == [pixels[y][x]; 3]);
                }
            }
            level = level.min(f64::from(level_squares) / f64::from(squares));
            let gain = variance_kept(clipped as f64 / (height * width) as f64).recip();
            for (u, row) in product(&product(down, &pixels), across)[..height].iter().enumerate() {
                let (coarse, finer) =
                    row[..width].split_at(first_fine.saturating_sub(u).min(width));
                structure += gain
                    * coarse[usize::from(u == 0)..].iter().map(|value| value * value).sum::<f64>();
                fine.extend(finer.iter().map(|value| value * gain.sqrt()));
            }
        }
        structure /= (bounds.len() * (height * width - 1) - fine.len()).max(1) as f64;
        let fine = Array2::from_shape_vec((bounds.len(), fine.len() / bounds.len()), fine);
        Self { structure, fine: fine.expect("each channel gave as many"), level }
    }

    /// The mean square of the coefficients at high frequencies.
    fn energy(&self) -> f64 {
        self.fine.iter().map(|value| value * value).sum::<f64>() / self.fine.len() as f64
    }
}

fn product(left: &Square, right: &Square) -> Square {
    left.map(|shares| {
        let mut sums = [0.0; SIDE];
        for (share, row) in shares.iter().zip(right) {
            sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += share * value);
        }
        sums
    })
}

/// The orthonormal discrete cosine transform, with a row for each frequency.
pub(super) fn cosine_basis(length: usize) -> Array2<f64> {
    Array2::from_shape_fn((length, length), |(frequency, at)| {
        let gain = (if frequency == 0 { 1.0 } else { 2.0 } / length as f64).sqrt();
        gain * (PI * frequency as f64 * (at as f64 + 0.5) / length as f64).cos()
    })
}
