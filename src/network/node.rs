//! A bank of competing neurons, and what can be asked of it.

mod independent;

use ndarray::{Array1, Array2};
use rayon::prelude::*;

pub(super) use self::independent::dense;
use super::provenance::Scale;
use crate::code::{Coder, Codes, Dictionary, Nearest, search};
use crate::error::{Error, Result};
use crate::kernel::{DenseRows, Row, Rows, add_scaled, normalise};
use crate::learn::sparse::Sparse;
use crate::learn::{Learner, NodeRecipe};
use crate::signal::{Draws, Matrix, MatrixDraws, Whitening};

/// A bank of competing neurons that all see the same input vector. Alone, it is a clusterer, a
/// dictionary learner or ICA.
///
/// Each neuron holds a feature `w` of unit length. The **spherical** rule raises the mean cosine
/// between inputs and their nearest features, counting only the inputs that fire:
///
/// ```text
/// A = W x;   j = argmax A;   j fires if A_j > θ_j
/// firing:    w_j moves towards x;   θ_j = A_j
/// otherwise: θ *= 1 - eta
/// ```
///
/// So a neuron learns only from inputs about as good as the last that it accepted, and outliers
/// do not pull it off its cluster. Only an input's direction matters, and zeros are passed over.
///
/// The **sparse** rule lowers `½ ‖x - a W‖²`, where each code `a` has few non-zeros. The features
/// are fitted to running sums of the codes, the [lateral](Node::lateral) and
/// [feedback](Node::feedback) weights:
///
/// ```text
/// L = β L + Σ aᵀa;   F = β F + Σ aᵀx;   w_i = unit(w_i + (F_i - Σ_j L_ij w_j) / L_ii)
/// ```
///
/// Both are from Dutta and Banerjee's thesis on hierarchical feature learning, chapter 3.
///
/// **ICA**, **independent subspaces** and **topographic ICA** whiten the inputs and turn them to
/// lower a concave function `g` of the energies in pools `H`: see [`Node::unmixing`].
///
/// ```text
/// y = W whiten(x);   J = mean Σ_k g(Σ_i H_ki y_i²)
/// ```
///
/// **Variance components** and the **field** learn how the sizes of such outputs vary together: see
/// [`Node::variance_costs`] and [`Node::couplings`].
///
/// A node whose answers depend on its inputs' units refuses rows far from the scale that it learned
/// from. That is so with the lasso, an error bound, whitening, variance components or a field.
///
/// # Example
/// ```
/// use ndarray::array;
/// use striate::{Node, NodeRecipe};
///
/// let rows = array![[1.0, 0.1], [2.0, -0.1], [0.1, 1.0], [-0.1, 3.0]];
/// let node = Node::fit(&NodeRecipe::spherical(2), rows.view(), 0)?;
/// let cluster = node.nearest(rows.view())?.index;
/// assert!(cluster[0] == cluster[1] && cluster[2] == cluster[3] && cluster[0] != cluster[2]);
/// # Ok::<(), striate::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Node {
    pub(super) recipe: NodeRecipe,
    pub(super) whitening: Option<Whitening>,
    pub(super) rule: Learner,
    pub(super) curve: super::curve::Curve,
    /// Of the rows that it learned from alone. In a layer, the hierarchy knows the data's.
    pub(super) scale: Option<Scale>,
}

impl Node {
    /// The settings that it learned with.
    pub fn recipe(&self) -> &NodeRecipe {
        &self.recipe
    }

    /// The length of an input.
    pub fn inputs(&self) -> usize {
        self.rule.features().width()
    }

    /// The number of features.
    pub fn neurons(&self) -> usize {
        self.rule.features().len()
    }

    /// The features (neurons × inputs), each of unit length. If the node whitens, they are
    /// directions among the whitened inputs. Under ICA they are the directions of the filters.
    pub fn features(&self) -> Array2<f32> {
        self.rule.features().to_array()
    }

    /// The whitening, if the recipe asked for it.
    pub fn whitening(&self) -> Option<&Whitening> {
        self.whitening.as_ref()
    }

    /// Under the spherical rule, the cosine that each neuron's next input must exceed for it to fire.
    pub fn thresholds(&self) -> Option<Array1<f32>> {
        match &self.rule {
            Learner::Spherical(rule) => Some(rule.thresholds.current().into()),
            _ => None,
        }
    }

    /// Under the sparse rule, how much neurons have lately been active together (neurons × neurons):
    /// `Σ aᵀa` over the codes, with old ones forgotten.
    pub fn lateral(&self) -> Option<Array2<f32>> {
        self.sparse().map(|rule| rule.lateral.to_array() * rule.unit * rule.unit)
    }

    /// Under the sparse rule, how much each neuron has lately been active with each input
    /// (neurons × inputs): `Σ aᵀx`, with old terms forgotten.
    pub fn feedback(&self) -> Option<Array2<f32>> {
        self.sparse().map(|rule| rule.feedback.to_array() * rule.unit * rule.unit)
    }

    pub(super) fn sparse(&self) -> Option<&Sparse> {
        match &self.rule {
            Learner::Sparse(rule) => Some(rule),
            _ => None,
        }
    }

    /// The share of recent inputs that each neuron fired for.
    pub fn firing_rates(&self) -> Array1<f32> {
        self.rule.firing_rates().into()
    }

    /// What happened while it learned.
    pub fn usage(&self) -> Usage {
        let tally = self.rule.tally();
        let crate::learn::Clock { offered, used, fired, firings } = tally.clock;
        Usage { offered, used, fired, firings, replaced: tally.replaced, in_use: tally.in_use() }
    }

    /// The winner for each of `rows` (samples × inputs), and its cosine.
    ///
    /// # Errors
    /// If the width is wrong or a value is not finite.
    pub fn nearest<'a>(&self, rows: impl Into<Matrix<'a>>) -> Result<Nearest> {
        let rows = self.admit(rows)?;
        match self.whitening {
            None => search(self.rule.bank(), rows),
            Some(_) => {
                let white = map_rows(rows, [self.inputs(); 2], |rows, output| {
                    self.condition(rows);
                    rows.iter().for_each(|row| output.push(row));
                })?;
                search(self.rule.bank(), white.view().into())
            }
        }
    }

    /// The cosine of each of `rows` with each feature (samples × neurons).
    ///
    /// # Errors
    /// If the width is wrong or a value is not finite.
    pub fn activations<'a>(&self, rows: impl Into<Matrix<'a>>) -> Result<Array2<f32>> {
        map_rows(self.admit(rows)?, [self.inputs(), self.neurons()], |rows, output| {
            self.condition(rows);
            self.rule.bank().products(&*rows, output)
        })
    }

    /// The sparse code of each row, by the coder that the node learned with. Under the spherical
    /// rule that is the winner alone, with the row's length along it. Under ICA and the rules above
    /// it, it is [`Node::transform`].
    ///
    /// # Errors
    /// As [`Dictionary::code`], or if there is a mask and the node whitens.
    pub fn code<'a>(&self, rows: impl Into<Matrix<'a>>) -> Result<Codes> {
        let rows = self.admit(rows)?;
        check_mask(&self.recipe, rows.observed.is_some(), false)?;
        if self.batch().is_some() {
            return Ok(Codes::from_dense(self.transform(rows)?.view()));
        }
        match self.sparse() {
            Some(rule) => rule.dictionary.code_after(rows, rule.coder, |rows| self.whiten(rows)),
            None => Dictionary::of_unit(self.rule.features().clone()).code_after(
                rows,
                Coder::omp(1).positive(),
                |rows| self.whiten(rows),
            ),
        }
    }

    /// The rows that codes stand for, with any whitening undone.
    ///
    /// # Errors
    /// If the codes are over another number of neurons, or the rule cannot be inverted.
    pub fn decode(&self, codes: &Codes) -> Result<Array2<f32>> {
        self.recipe.check_invertible(None)?;
        if self.ica().is_some() {
            return self.inverse_transform(codes.to_dense().view());
        }
        match &self.whitening {
            Some(whitening) => Ok(codes
                .decode(self.features().dot(&whitening.inverse()).view())?
                + whitening.mean()),
            None => codes.decode(self.features().view()),
        }
    }

    /// Refuses rows in other units than it learned from, if its answers depend on them.
    pub(super) fn admit<'a>(&self, rows: impl Into<Matrix<'a>>) -> Result<Matrix<'a>> {
        let rows = rows.into();
        if self.recipe.depends_on_scale() {
            self.check_scale(rows)?;
        }
        Ok(rows)
    }

    /// Refuses rows far from the scale that it learned from. It does this itself where its own
    /// answers depend on that, so this is for coding with its features at a penalty of your own.
    ///
    /// # Errors
    /// If they are, or the width is wrong.
    pub fn check_scale<'a>(&self, rows: impl Into<Matrix<'a>>) -> Result<()> {
        let rows = rows.into();
        rows.check_shape(self.inputs())?;
        let checked = self.scale.map_or(Ok(()), |scale| scale.check_rows(rows));
        // A value that is not finite is the first thing to put right.
        checked.or_else(|error| rows.check_finite().and(Err(error)))
    }

    pub(super) fn whiten(&self, rows: &mut Rows) {
        if let Some(whitening) = &self.whitening {
            whitening.apply(rows);
        }
    }

    /// Whitens rows if the node does, and scales them to unit length. Rows of zeros stay.
    pub(super) fn condition(&self, rows: &mut Rows) {
        self.whiten(rows);
        rows.retain(|row| {
            normalise(row);
            true
        });
    }

    /// A weighted sum of the features or, under ICA, of what they stand for.
    pub(super) fn combine(&self, weights: Row) -> Vec<f32> {
        let features = self.ica().map_or(self.rule.features(), |rule| &rule.mixing);
        let mut sum = vec![0.0; features.stride()];
        weights
            .for_each_nonzero(|neuron, weight| add_scaled(&mut sum, features.row(neuron), weight));
        sum.truncate(self.inputs());
        sum
    }

    /// The input that a code stands for.
    pub(super) fn input_of(&self, code: Row) -> Vec<f32> {
        self.uncentre(self.unwhiten(self.combine(code)))
    }

    /// Adds back any mean that the node subtracts.
    pub(super) fn uncentre(&self, mut input: Vec<f32>) -> Vec<f32> {
        if let Some(mean) = self.offset() {
            add_scaled(&mut input, mean, 1.0);
        }
        input
    }

    /// The direction among the inputs that whitening turns into `white`.
    pub(super) fn unwhiten(&self, white: Vec<f32>) -> Vec<f32> {
        self.whitening.as_ref().map(|whitening| whitening.undo(&white)).unwrap_or(white)
    }
}

/// Takes blocks of rows of `inputs` values in parallel, and collects the `width` values that `map` makes of each.
fn map_rows(
    matrix: Matrix,
    [inputs, width]: [usize; 2],
    map: impl Fn(&mut Rows, &mut DenseRows) + Sync,
) -> Result<Array2<f32>> {
    const BLOCK: usize = 96;
    matrix.check_unmasked()?;
    matrix.check(inputs)?;
    let (draws, rows) = (MatrixDraws::in_order(matrix), matrix.rows);
    let mut values = vec![0.0; rows.nrows() * width];
    let buffers = || (draws.buffer(), DenseRows::new(width));
    values.par_chunks_mut(BLOCK * width).enumerate().try_for_each_init(
        buffers,
        |(block, output), (at, values)| {
            block.clear();
            output.resize(0);
            draws.gather(at * BLOCK..at * BLOCK + values.len() / width, block);
            map(block, output);
            values
                .chunks_mut(width)
                .zip(output.iter())
                .for_each(|(to, row)| to.copy_from_slice(&row[..width]));
            matrix.check_running()
        },
    )?;
    Ok(Array2::from_shape_vec((rows.nrows(), width), values).expect("a row for each row"))
}

pub(super) fn check_mask(recipe: &NodeRecipe, masked: bool, learning: bool) -> Result<()> {
    let needed = match recipe.rule {
        rule if masked && rule.is_batch() => "the sparse rule",
        _ if masked && recipe.whiten => "a node that does not whiten",
        crate::learn::Rule::Spherical if masked && learning => "the sparse rule",
        _ => return Ok(()),
    };
    Err(Error::data("mask", format!("missing values need {needed}")))
}

/// Counts of what happened while a [`Node`] learned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Usage {
    /// Inputs drawn.
    pub offered: u64,
    /// Of those, the ones that were not blank.
    pub used: u64,
    /// Of those, the ones that made a neuron fire.
    pub fired: u64,
    /// Firings of all neurons together: under the sparse rule, the non-zeros of all codes.
    pub firings: u64,
    /// Times that an idle or redundant neuron was moved elsewhere.
    pub replaced: u64,
    /// Neurons that fired in the later half of learning.
    pub in_use: usize,
}
