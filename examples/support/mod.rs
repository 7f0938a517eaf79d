//! Data for the examples.

#![allow(dead_code, reason = "each example uses a part")]

use ndarray::{Array4, Axis, s};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use striate::io::{Dataset, ReadOptions};
use striate::{Result, Sample, Source};

pub fn rng(seed: u64) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed)
}

pub fn photos() -> Result<Dataset> {
    Dataset::open(&[concat!(env!("CARGO_MANIFEST_DIR"), "/data/photos")], &ReadOptions::default())
}

/// The file or folder that an argument, counted from 1, names; or else the shipped photographs.
pub fn argument(number: usize) -> Result<Dataset> {
    let open = |path| Dataset::open(&[path], &ReadOptions::default());
    std::env::args().nth(number).map_or_else(photos, open)
}

/// Video as it is, or each photograph made into `each` clips of `[frames, height, width]`.
pub fn clips(data: &Dataset, each: usize, size: [usize; 3]) -> Result<Vec<Sample>> {
    let mut clips = Vec::new();
    for index in 0..data.len() {
        let sample = data.read(index)?;
        match sample.shape().grid() {
            [_, _] => (0..each).try_for_each(|clip| {
                drift(&sample, size, index * each + clip).map(|clip| clips.push(clip))
            })?,
            _ => clips.push(sample),
        }
    }
    Ok(clips)
}

/// A window that moves across a photograph by a pixel a frame, in one of eight directions, and
/// turns back at the edges.
fn drift(
    photograph: &Sample,
    [frames, height, width]: [usize; 3],
    number: usize,
) -> Result<Sample> {
    const DIRECTIONS: [[isize; 2]; 8] =
        [[0, 1], [1, 0], [0, -1], [-1, 0], [1, 1], [-1, 1], [-1, -1], [1, -1]];
    let (image, mut rng) = (photograph.view(), rng(number as u64));
    let start = [0, 1].map(|axis| rng.random_range(0..image.shape()[axis]) as isize);
    let place = |axis: usize, time: usize, within: usize| {
        let side = image.shape()[axis] as isize;
        let folded = (start[axis] + DIRECTIONS[number % 8][axis] * time as isize + within as isize)
            .rem_euclid(2 * side);
        folded.min(2 * side - 1 - folded) as usize
    };
    let pixel = |(t, y, x, _)| image[[place(0, t, y), place(1, t, x), 0]];
    Sample::new(Array4::from_shape_fn((frames, height, width, 1), pixel).view())
}

/// Each clip with its own frames in a random order.
pub fn shuffled_within(clips: &[Sample]) -> Result<Vec<Sample>> {
    let mut rng = rng(0);
    let shuffle = |clip: &Sample| {
        let mut order = Vec::from_iter(0..clip.shape().grid()[0]);
        order.shuffle(&mut rng);
        Sample::new(clip.view().select(Axis(0), &order).view())
    };
    clips.iter().map(shuffle).collect()
}

/// The frames of all the clips, cut to the smallest and to one channel, as one clip in a random order.
pub fn shuffled_together(clips: &[Sample]) -> Result<Vec<Sample>> {
    let [height, width] =
        [1, 2].map(|axis| clips.iter().map(|clip| clip.shape().grid()[axis]).min().unwrap_or(1));
    let parts: Vec<_> =
        clips.iter().map(|clip| clip.view().slice_move(s![.., ..height, ..width, ..1])).collect();
    let joined = ndarray::concatenate(Axis(0), &parts).expect("they were cut to one size");
    shuffled_within(&[Sample::new(joined.view())?])
}

/// In decibels, for values from 0 to 1.
pub fn psnr(mean_squared_error: f64) -> f64 {
    -10.0 * mean_squared_error.log10()
}

/// A picture with black where `hidden` is true.
pub fn blacked_out(picture: &Sample, hidden: &ndarray::ArrayD<bool>) -> Result<Sample> {
    Sample::new(
        (&picture.view() * &hidden.mapv(|hidden| f32::from(!hidden)).insert_axis(Axis(2))).view(),
    )
}
