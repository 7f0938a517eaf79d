//! What is done to each patch on its own.

use crate::kernel::{Rows, centre, norm, scale};

/// Removes a patch's mean, zeroes it if it is blank, and evens out its contrast.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Normaliser {
    pub remove_mean: bool,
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
    /// Sparse rows must not be given if the mean is to be removed.
    pub fn apply(&self, rows: &mut Rows) {
        if *self != Self::default() {
            self.apply_noting(rows, |_| {});
        }
    }

    /// As [`Normaliser::apply`], telling `note` what was taken from each row.
    pub fn apply_noting(&self, rows: &mut Rows, mut note: impl FnMut(Taken)) {
        let width = rows.width();
        rows.retain(|row| {
            let mean = if self.remove_mean { centre(row, width) } else { 0.0 };
            let length = norm(row);
            // What is left of a flat patch is the rounding error of its mean.
            let rounding = 4.0 * f32::EPSILON * mean.abs() * (width as f32).sqrt();
            let is_blank = length < self.blank_below || length <= rounding || !length.is_normal();
            let divisor = self.contrast_floor.map_or(1.0, |floor| length.hypot(floor));
            if is_blank {
                row.fill(0.0);
            } else if self.contrast_floor.is_some() {
                scale(row, divisor.recip());
            }
            note(Taken { mean, divisor: if is_blank { 0.0 } else { divisor } });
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
