//! Blurring each channel of a patch over the patch's own cells.
//!
//! Above the first layer this lets a feature count a little at the neighbouring nodes too, so that
//! patches which differ by a small shift look alike. Nothing outside the patch is drawn in.

use std::sync::OnceLock;

use ndarray::Array2;

use super::{Dims, Window};
use crate::kernel::{DenseRows, Eigen, Rows, spread};

#[derive(Clone, Debug)]
pub(crate) struct Blur {
    /// How much of each cell goes to each other.
    weights: DenseRows,
    /// Found when first needed, since that takes far longer than a small layer does to run.
    inverse: OnceLock<Array2<f32>>,
}

impl Blur {
    /// A Gaussian of `sigma` cells.
    pub fn new(patch: Dims, sigma: f64) -> Self {
        let cells: Vec<Dims> = Window::whole(patch).cells().collect();
        let weights = Array2::from_shape_fn((cells.len(), cells.len()), |(from, to)| {
            let square: f64 = (0..3)
                .map(|axis| (cells[from][axis].abs_diff(cells[to][axis]) as f64 / sigma).powi(2))
                .sum();
            // Weights too small to matter would be slow, as subnormal products.
            if square < 30.0 { (-0.5 * square).exp() } else { 0.0 }
        });
        let weights = DenseRows::from_array(weights.mapv(|weight| weight as f32).view());
        Self { weights, inverse: OnceLock::new() }
    }

    fn invert(&self) -> Array2<f32> {
        let eigen = Eigen::of_array(self.weights.to_array().mapv(f64::from).view())
            .expect("a small symmetric matrix has eigenvectors");
        // Detail that the blur all but erased is not worth the noise that would come back with it.
        let floor = 1e-3 * eigen.values[self.weights.len() - 1];
        eigen.rebuild(|value| value / (value * value + floor * floor))
    }

    pub fn apply(&self, rows: &mut Rows) {
        spread(&self.weights, rows);
    }

    pub fn undo(&self, patch: Vec<f32>) -> Vec<f32> {
        let cells = self.weights.len();
        let blurred = Array2::from_shape_vec((cells, patch.len() / cells), patch)
            .expect("a row for each cell");
        self.inverse.get_or_init(|| self.invert()).dot(&blurred).iter().copied().collect()
    }
}
