//! From the grid below a layer to its node's inputs.

use std::sync::Arc;

use super::{LayerRecipe, Node};
use crate::kernel::{DenseRows, Row, Rows, SparseRows};
use crate::signal::{Blur, Cells, Geometry, Map, Normaliser, Shape, Taken};

/// How a layer turns the grid below it into its node's inputs.
#[derive(Clone, Debug)]
pub(super) struct Patches {
    pub axes: usize,
    pub channels: usize,
    pub geometry: Geometry,
    pub normaliser: Normaliser,
    blur: Option<Arc<Blur>>,
    whitened: bool,
}

impl Patches {
    /// With no cut or floor yet: those wait for the scale of the data.
    pub fn new(recipe: &LayerRecipe, geometry: Geometry, axes: usize, channels: usize) -> Self {
        let normaliser = Normaliser {
            remove_mean: recipe.remove_mean == Some(true),
            still_frames: if recipe.remove_still { geometry.patch[0] } else { 0 },
            ..Normaliser::default()
        };
        let blur = (recipe.blur > 0.0).then(|| Arc::new(Blur::new(geometry.patch, recipe.blur)));
        Self { axes, channels, geometry, normaliser, blur, whitened: recipe.node.whiten }
    }

    pub fn shape(&self) -> Shape {
        Shape { axes: self.axes, dims: self.geometry.patch, channels: self.channels, rate: 0 }
    }

    /// No rows, in the layout that patches of `map` keep until they reach the features.
    pub fn buffer(&self, map: &Map) -> Rows {
        let inputs = self.shape().values();
        if matches!(map.cells, Cells::Sparse(_))
            && !self.normaliser.remove_mean
            && self.normaliser.still_frames == 0
            && !self.whitened
        {
            Rows::Sparse(SparseRows::new(inputs))
        } else {
            Rows::Dense(DenseRows::new(inputs))
        }
    }

    /// Blurs and normalises gathered patches.
    pub fn prepare(&self, rows: &mut Rows) {
        if let Some(blur) = &self.blur {
            blur.apply(rows);
        }
        self.normaliser.apply(rows);
    }

    /// As [`Patches::prepare`], and returns what was taken from each patch, with its mean frame.
    pub fn prepare_noting(&self, rows: &mut Rows) -> Vec<(Taken, Vec<f32>)> {
        if let Some(blur) = &self.blur {
            blur.apply(rows);
        }
        let mut taken = Vec::new();
        self.normaliser.apply_noting(rows, |note, still| taken.push((note, still.to_vec())));
        taken
    }

    pub fn unblur(&self, patch: Vec<f32>) -> Vec<f32> {
        match &self.blur {
            Some(blur) => blur.undo(patch),
            None => patch,
        }
    }

    /// The patch that a weighted sum of features stands for, with whitening and blur undone.
    pub fn restore(&self, node: &Node, weights: Row) -> Vec<f32> {
        self.unblur(node.unwhiten(node.combine(weights)))
    }
}
