//! What can be asked of a node of ICA, of variance components or of a field.

use ndarray::{Array1, Array2, ArrayView2};

use super::{Node, map_rows};
use crate::code::Codes;
use crate::error::{Error, Result};
use crate::kernel::{Bank, DenseRows, Rows, add_scaled};
use crate::learn::batch::{Batch, Model};
use crate::learn::ica::Ica;
use crate::learn::{Convergence, Learner, NodeRecipe, VarianceCosts};
use crate::network::{Hierarchy, LayerRecipe, Recipe};
use crate::signal::{Matrix, check_finite};

impl Node {
    pub(in crate::network) fn batch(&self) -> Option<&Batch> {
        if let Learner::Batch(rule) = &self.rule { Some(rule) } else { None }
    }

    pub(in crate::network) fn ica(&self) -> Option<&Ica> {
        if let Model::Ica(rule) = &self.batch()?.model { Some(rule) } else { None }
    }

    /// Under ICA, the filters (neurons × inputs): `sources = (rows - mean) · unmixingᵀ`. Over the
    /// rows learned from, each source has unit variance.
    pub fn unmixing(&self) -> Option<Array2<f32>> {
        self.ica().map(|rule| rule.features.weights().to_array())
    }

    /// Under ICA, what each source adds to a row (neurons × inputs): `rows ≈ mean + sources · mixing`.
    pub fn mixing(&self) -> Option<Array2<f32>> {
        self.ica().map(|rule| rule.mixing.to_array())
    }

    /// The mean input, if the node subtracts it: under ICA, or if it whitens.
    pub fn mean(&self) -> Option<Array1<f32>> {
        self.offset().map(|mean| mean.to_vec().into())
    }

    pub(in crate::network) fn offset(&self) -> Option<&[f32]> {
        let of_whitening = || self.whitening.as_ref()?.mean().to_slice();
        self.ica().map(|rule| &rule.mean.values()[..self.inputs()]).or_else(of_whitening)
    }

    /// Under ICA, how the search ended. Running out of passes is no error, so check this.
    pub fn convergence(&self) -> Option<Convergence> {
        self.ica().map(|rule| rule.convergence)
    }

    /// Under ICA, the weights with which energies are pooled (pools × neurons).
    pub fn pools(&self) -> Option<Array2<f32>> {
        self.ica().map(|rule| rule.pools().matrix.to_array())
    }

    /// How well variance components describe held-out rows. `None` if there were too few to spare any.
    pub fn variance_costs(&self) -> Option<VarianceCosts> {
        if let Model::Variance(rule) = &self.batch()?.model { rule.costs } else { None }
    }

    /// A field's symmetric weights between its inputs (inputs × inputs).
    pub fn couplings(&self) -> Option<Array2<f32>> {
        if let Model::Field(rule) = &self.batch()?.model {
            Some(rule.couplings.to_array())
        } else {
            None
        }
    }

    /// The neighbourhoods that a field has learned (inputs × inputs), for
    /// [`NodeRecipe::with_neighbourhoods`](crate::NodeRecipe::with_neighbourhoods). Each row has 1
    /// for its own input and for up to `neighbours` others, the most strongly coupled to it.
    ///
    /// # Errors
    /// If the node is not a field, or has hidden units, which take over from the couplings.
    pub fn neighbourhoods(&self, neighbours: usize) -> Result<Array2<f32>> {
        let couplings = self.couplings().filter(|_| self.recipe.hidden.is_none());
        let couplings = couplings.ok_or_else(|| self.unsuited("a field with no hidden units"))?;
        let mut pools = Array2::eye(self.inputs());
        for (mut pool, weights) in pools.rows_mut().into_iter().zip(couplings.rows()) {
            let mut order: Vec<usize> =
                (0..weights.len()).filter(|&at| weights[at] > 0.0).collect();
            order.sort_by(|&a, &b| weights[b].total_cmp(&weights[a]));
            order.iter().take(neighbours).for_each(|&at| pool[at] = 1.0);
        }
        Ok(pools)
    }

    /// The dense code of each row (samples × neurons): ICA's sources, the causes of variance
    /// components, a field's probabilities, or else [`Node::code`].
    ///
    /// # Errors
    /// If the width is wrong, or a value or its code is not finite.
    pub fn transform<'a>(&self, rows: impl Into<Matrix<'a>>) -> Result<Array2<f32>> {
        let Some(rule) = self.batch() else { return Ok(self.code(rows)?.to_dense()) };
        finite(map_rows(self.admit(rows)?, [self.inputs(), self.neurons()], |rows, codes| {
            *codes = rule.respond(dense(rows))
        })?)
    }

    /// Under ICA, the root of each pool's weighted sum of squared sources (samples × pools).
    ///
    /// # Errors
    /// As [`Node::transform`], or if the rule is another.
    pub fn energies<'a>(&self, rows: impl Into<Matrix<'a>>) -> Result<Array2<f32>> {
        let rule = self.ica().ok_or_else(|| self.unsuited("ica, infomax, isa or tica"))?;
        finite(map_rows(
            rows.into(),
            [self.inputs(), rule.pools().matrix.len()],
            |rows, energies| {
                *energies = rule.pools().energies(&rule.respond(dense(rows)));
            },
        )?)
    }

    /// The rows that dense codes (samples × neurons) stand for: [`Node::transform`] undone.
    ///
    /// # Errors
    /// If the width is wrong, a value is not finite, or the rule cannot be inverted.
    pub fn inverse_transform(&self, codes: ArrayView2<f32>) -> Result<Array2<f32>> {
        let Some(rule) = self.ica() else { return self.decode(&Codes::from_dense(codes)) };
        let bank = Bank::of_columns(&rule.mixing);
        map_rows(codes.into(), [self.neurons(), self.inputs()], |codes, rows: &mut DenseRows| {
            bank.products(&*codes, rows);
            rows.iter_mut().for_each(|row| add_scaled(row, rule.mean.values(), 1.0));
        })
    }

    fn unsuited(&self, expected: &str) -> Error {
        let hidden = if self.recipe.hidden.is_some() { " with hidden units" } else { "" };
        let found = format!("{:?}", self.recipe.rule).to_lowercase();
        Error::setting("rule", format!("found {found}{hidden}, expected {expected}"))
    }
}

impl Hierarchy {
    /// A recipe that hands the [neighbourhoods](Node::neighbourhoods) of the field at `layer` to
    /// topographic ICA: this one's, up to the ICA below the field, which now pools over them.
    ///
    /// # Errors
    /// If the layer is not a field, with no hidden units, over one node of ICA.
    pub fn topographic_recipe(&self, layer: usize, neighbours: usize) -> Result<Recipe> {
        let pools = self.layer(layer)?.node().neighbourhoods(neighbours)?;
        let mut recipe = self.recipe();
        recipe.layers.truncate(layer - 1);
        let fits = |below: &&mut LayerRecipe| {
            below.node.rule.is_ica() && below.node.neurons == pools.ncols()
        };
        let Some(LayerRecipe { node, .. }) = recipe.layers.last_mut().filter(fits) else {
            return Err(Error::setting(
                "layer",
                "found a field over other inputs, expected one with patch = 1 over ICA",
            ));
        };
        *node =
            NodeRecipe { samples: node.samples, ..NodeRecipe::with_neighbourhoods(pools.view()) };
        Ok(recipe)
    }
}

pub(in crate::network) fn dense(rows: &mut Rows) -> &mut DenseRows {
    let Rows::Dense(rows) = rows else { unreachable!("these rules gather their rows densely") };
    rows
}

fn finite(codes: Array2<f32>) -> Result<Array2<f32>> {
    check_finite(codes.view(), "the codes of rows far larger than those learned from")?;
    Ok(codes)
}
