//! The settings of the rules that learn at once: their constructors and defaults.

use serde::{Deserialize, Serialize};

use super::{NodeRecipe, Rule};
use crate::code::Output;
use crate::kernel::LANES;
use crate::limits;
use crate::signal::Size;

/// The function of a source, or of a pool's energy `e`, whose mean ICA lowers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Penalty {
    /// `±log cosh y`, with each sign learned, so that sub-Gaussian sources separate too. It has no pools.
    LogCosh,
    /// `sqrt(0.005 + e)`.
    Root,
    /// `ln(1 + e)`, which suits heavier tails.
    Log,
}

impl Rule {
    /// Whether it finds independent components, subspaces or a map of them.
    pub fn is_ica(self) -> bool {
        matches!(self, Self::Ica | Self::Infomax) || self.has_pools()
    }

    pub(crate) fn has_pools(self) -> bool {
        matches!(self, Self::Isa | Self::Tica)
    }

    /// Whether it keeps its inputs, and learns from them all at once.
    pub fn is_batch(self) -> bool {
        self.is_ica() || matches!(self, Self::Variance | Self::Field)
    }
}

impl NodeRecipe {
    /// Up to `neurons` independent components.
    pub fn ica(neurons: usize) -> Self {
        Self { rule: Rule::Ica, ..Self::spherical(neurons) }
    }

    /// Up to `neurons` independent components, by maximum likelihood.
    pub fn infomax(neurons: usize) -> Self {
        Self { rule: Rule::Infomax, ..Self::spherical(neurons) }
    }

    /// Up to `subspaces` independent subspaces, each of `size` components.
    pub fn subspaces(subspaces: usize, size: usize) -> Self {
        Self {
            rule: Rule::Isa,
            subspace: Some(size),
            ..Self::spherical(subspaces.saturating_mul(size))
        }
    }

    /// Topographic ICA on a torus of `grid` (height, width), with energies pooled over `window`.
    pub fn topographic(grid: [usize; 2], window: [usize; 2]) -> Self {
        let usual = Self::spherical(grid[0].saturating_mul(grid[1]));
        Self { rule: Rule::Tica, grid: Some(grid.into()), window: Some(window.into()), ..usual }
    }

    /// Topographic ICA with any pools: a row of weights for each, with a column for each neuron.
    pub fn with_neighbourhoods(pools: ndarray::ArrayView2<f32>) -> Self {
        let neighbourhoods = Some(pools.rows().into_iter().map(|row| row.to_vec()).collect());
        Self { rule: Rule::Tica, neighbourhoods, ..Self::spherical(pools.ncols()) }
    }

    /// Variance components, of which the first is overall contrast.
    pub fn variance(neurons: usize) -> Self {
        Self { rule: Rule::Variance, ..Self::spherical(neurons) }
    }

    /// A Markov random field with this many hidden units or, for 0, a neuron for each input.
    pub fn field(hidden: usize) -> Self {
        Self { rule: Rule::Field, hidden: (hidden > 0).then_some(hidden), ..Self::default() }
            .decided()
    }

    /// The channels that a node over `inputs` values passes up as `output`. Before ICA has learned
    /// this is the most, since it drops the neurons that the data has no directions for.
    pub fn channels(&self, inputs: usize, output: Output) -> usize {
        let neurons = self.decided().neurons_for(inputs);
        match (&self.neighbourhoods, output) {
            (Some(pools), Output::Energies) => pools.len(),
            (None, Output::Energies) => neurons / self.subspace_size(),
            _ => neurons,
        }
    }

    /// The rows and columns that the neurons are laid out in, if they are on a map.
    pub fn map(&self) -> Option<[usize; 2]> {
        let is_map =
            self.rule == Rule::Tica && (self.grid.is_some() || self.neighbourhoods.is_none());
        is_map.then(|| self.map_size())
    }

    /// Whether the node holds a level in the units of its inputs. ICA is linear in them.
    pub(crate) fn depends_on_scale(&self) -> bool {
        let has_level = self.alpha.or(self.max_error).is_some_and(|level| level > 0.0);
        has_level || self.whiten || matches!(self.rule, Rule::Variance | Rule::Field)
    }

    pub(crate) fn usual_output(&self) -> Output {
        match self.rule {
            Rule::Spherical => Output::Sharpened,
            _ => Output::Codes,
        }
    }

    /// The same settings, with the neurons that a map or hidden units imply, and no second whitening for ICA.
    pub(crate) fn decided(&self) -> Self {
        let neurons = self.implied_neurons().unwrap_or(self.neurons);
        Self { neurons, whiten: self.whiten && !self.rule.is_ica(), ..self.clone() }
    }

    fn implied_neurons(&self) -> Option<usize> {
        let columns = self.neighbourhoods.as_ref().and_then(|pools| pools.first()).map(Vec::len);
        self.grid
            .map(|grid| sides(grid)[0].saturating_mul(sides(grid)[1]))
            .or(columns)
            .or(self.hidden)
    }

    pub(crate) fn neurons_for(&self, inputs: usize) -> usize {
        match self.rule {
            Rule::Ica | Rule::Infomax | Rule::Isa => {
                self.neurons.min(inputs) / self.subspace_size() * self.subspace_size()
            }
            Rule::Field if self.hidden.is_none() => inputs,
            _ => self.neurons,
        }
    }

    /// By default as near a square as the neurons allow.
    pub(crate) fn map_size(&self) -> [usize; 2] {
        let height =
            (1..=self.neurons.isqrt()).rfind(|&height| self.neurons.is_multiple_of(height));
        self.grid.map_or(height.map_or([1, 1], |height| [height, self.neurons / height]), sides)
    }

    /// By default 3×3, unless that is the whole map.
    pub(crate) fn window_size(&self) -> [usize; 2] {
        let longest = self.map_size().into_iter().fold(2, usize::max);
        self.window.map_or([3.min(longest - 1); 2], sides)
    }

    pub(crate) fn subspace_size(&self) -> usize {
        if self.rule == Rule::Isa { self.subspace.unwrap_or(4).max(1) } else { 1 }
    }

    pub(crate) fn chosen_penalty(&self) -> Penalty {
        self.penalty.unwrap_or(if self.rule.has_pools() { Penalty::Root } else { Penalty::LogCosh })
    }

    pub(crate) fn most_passes(&self) -> usize {
        self.passes.unwrap_or(1000)
    }

    /// By default well within the error that `count` samples leave in the gradient itself.
    pub(crate) fn tolerance_for(&self, count: usize) -> f32 {
        // With few neurons the last digits come in a pass or two.
        let share = 0.005 * (self.neurons.min(100) as f64).sqrt();
        self.tolerance.unwrap_or((share / (count as f64).sqrt()).min(1e-3)) as f32
    }

    /// The most rows of `inputs` values that the rule keeps.
    pub(crate) fn most_kept(&self, inputs: usize) -> usize {
        self.run_length().min(limits::KEPT_VALUES / inputs.next_multiple_of(LANES))
    }

    /// The settings for learning from a matrix of `len` rows, with the defaults decided.
    pub(crate) fn for_matrix(&self, len: usize, inputs: usize) -> Self {
        let all = Self { samples: self.samples.or(Some(len)), ..self.clone() };
        let samples =
            if self.rule.is_batch() { Some(all.most_kept(inputs).min(len)) } else { self.samples };
        Self { samples, ..all }.for_finite_run()
    }

    /// The progress to report after `drawn` inputs. For a rule that keeps them, most work is to come.
    pub(crate) fn progress(&self, drawn: usize) -> usize {
        if self.rule.is_batch() { drawn / 20 } else { drawn }
    }

    /// How many to draw of `distinct` inputs. A rule that keeps them has no use for one twice.
    pub(crate) fn draws_from(&self, distinct: usize) -> usize {
        self.run_length().min(if self.rule.is_batch() { distinct } else { usize::MAX })
    }
}

fn sides(size: Size) -> [usize; 2] {
    [size.numbers()[0], size.numbers()[size.numbers().len() - 1]]
}
