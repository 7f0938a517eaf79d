//! What is done to each patch on its own.

use crate::kernel::{Rows, add_scaled, centre, norm, scale};

/// Removes a patch's mean, zeroes it if it is blank, and evens out its contrast.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Normaliser {
    pub remove_mean: bool,
    /// If more than 0, the frames in a patch, whose mean is removed from each.
    pub still_frames: usize,
    /// Patches with a norm below this become zeros.
    pub blank_below: f32,
    /// Patches are divided by `hypot(norm, floor)`.
    pub contrast_floor: Option<f32>,
}

/// A patch is `mean + divisor * normalised`. A blank one has divisor 0, and so keeps only its mean.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Taken {
    pub mean: f32,
    pub divisor: f32,
}

impl Normaliser {
    /// Sparse rows must not be given if anything is to be removed.
    pub fn apply(&self, rows: &mut Rows) {
        if *self != Self::default() {
            self.apply_noting(rows, |_, _| {});
        }
    }

    /// As [`Normaliser::apply`], telling `note` what was taken from each row, and its
    /// mean frame if that was too.
    pub fn apply_noting(&self, rows: &mut Rows, mut note: impl FnMut(Taken, &[f32])) {
        let width = rows.width();
        let mut still = vec![0.0; width.checked_div(self.still_frames).unwrap_or(0)];
        rows.retain(|row| {
            let stillness = if self.still_frames > 0 {
                remove_still(&mut row[..width], &mut still)
            } else {
                0.0
            };
            let mean = if self.remove_mean { centre(row, width) } else { 0.0 };
            let length = norm(row);
            // What is left of a flat patch is the rounding error of its mean.
            let rounding = 4.0 * f32::EPSILON * (mean.abs() * (width as f32).sqrt() + stillness);
            let is_blank = length < self.blank_below || length <= rounding || !length.is_normal();
            let divisor = self.contrast_floor.map_or(1.0, |floor| length.hypot(floor));
            if is_blank {
                row.fill(0.0);
            } else if self.contrast_floor.is_some() {
                scale(row, divisor.recip());
            }
            note(Taken { mean, divisor: if is_blank { 0.0 } else { divisor } }, &still);
            true
        });
    }

    /// The scale of the data: the upper quartile of the norms that are not zero. Neither a
    /// picture that is mostly sky nor a few hot pixels move it far.
    pub fn typical(mut norms: Vec<f32>) -> f32 {
        norms.retain(|&norm| norm > 0.0);
        if norms.is_empty() {
            return 0.0;
        }
        let quartile = norms.len() * 3 / 4;
        *norms.select_nth_unstable_by(quartile, f32::total_cmp).1
    }
}

/// Puts the mean frame in `still` and subtracts it from each. Returns the length of what it took.
fn remove_still(patch: &mut [f32], still: &mut [f32]) -> f32 {
    let frames = (patch.len() / still.len()) as f32;
    still.fill(0.0);
    patch.chunks(still.len()).for_each(|frame| add_scaled(still, frame, frames.recip()));
    patch.chunks_mut(still.len()).for_each(|frame| add_scaled(frame, still, -1.0));
    norm(still) * frames.sqrt()
}
