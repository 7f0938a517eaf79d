//! The settings of a node.

use serde::{Deserialize, Serialize};

use super::Penalty;
use crate::code::{Coder, Selection};
use crate::error::{Result, require};
use crate::limits;
use crate::signal::Size;

const DEFAULT_NONZEROS: usize = 5;

/// How the neurons of a node learn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Rule {
    /// Winner-take-all clustering of directions, with thresholds that shut out outliers.
    #[default]
    Spherical,
    /// Dictionary learning: each input is coded as a sum of a few features, which then move to fit.
    Sparse,
    /// Independent component analysis: filters whose outputs are as far from Gaussian as can be.
    Ica,
    /// ICA by maximum likelihood, whose outputs need not be uncorrelated.
    Infomax,
    /// Independent subspace analysis: as ICA, but components of one subspace may be active together.
    Isa,
    /// Topographic ICA: as ICA, but components that are near on a map may be active together.
    Tica,
    /// Variance components: patterns in how large the inputs are, whatever their signs.
    Variance,
    /// A Markov random field, which learns which inputs are active together.
    #[serde(alias = "mrf")]
    Field,
}

/// The features that learning starts from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Start {
    /// Inputs drawn from the data.
    #[default]
    Data,
    /// Every weight the same, as in the thesis. Many neurons then never win.
    Ones,
}

/// How far a firing neuron moves towards its input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rate {
    /// One over its count of firings, in which early ones are forgotten.
    #[default]
    Average,
    /// `0.1 / (1 + t / 10⁶)` at sample `t`, as in the thesis.
    Thesis,
}

/// The settings of a [`Node`](crate::Node).
///
/// ```
/// use striate::NodeRecipe;
///
/// let choosy = NodeRecipe { eta: 1e-4, ..NodeRecipe::spherical(150) };
/// assert_eq!(choosy.neurons, 150);
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeRecipe {
    /// The learning rule.
    pub rule: Rule,
    /// The number of features. ICA and subspaces have fewer if the data has fewer directions.
    #[serde(skip_serializing_if = "is_left_out")]
    pub neurons: usize,
    #[doc(hidden)]
    #[serde(skip)]
    pub neurons_stated: Stated,
    /// Inputs to draw, over as many passes as that takes. By default 1,000 for each neuron, or
    /// 2,000 under the sparse rule, and as if there were at least 100 neurons. ICA and the
    /// rules above it keep this many, each once: by default all the rows of a matrix, or 100,000
    /// from a hierarchy's data or a stream.
    pub samples: Option<usize>,
    /// Inputs between updates of the features. By default about 1,024: fewer in short runs, and more
    /// for very large dictionaries or very long runs of them. ICA and the rules above it round it
    /// up to a multiple of 192, and choose their own.
    pub batch: Option<usize>,
    /// Spherical rule: how much each threshold falls per input, in (0, 1]. The lower, the fewer
    /// inputs fire.
    pub eta: f64,
    /// Spherical rule: the features that learning starts from.
    pub start: Start,
    /// Spherical rule: the learning rate.
    pub rate: Rate,
    /// A floor under the learning rate, for a stream that drifts.
    pub min_rate: f64,
    /// Whether to move neurons that are dead or redundant and, under the spherical rule, to add
    /// them gradually by splitting the worst.
    pub recruit: bool,
    /// Sparse rule: the most features in a code. By default 5, unless `max_error` or `alpha` is set.
    pub nonzeros: Option<usize>,
    /// Sparse rule: a code is complete once its residual is no longer than this.
    pub max_error: Option<f64>,
    /// Sparse rule: code with the lasso at this penalty, in place of matching pursuit. Variance
    /// components: the penalty on their causes, by default 1.
    pub alpha: Option<f64>,
    /// Sparse rule: how matching pursuit picks features.
    pub selection: Selection,
    /// Sparse rule: whether codes must not be negative.
    pub positive: bool,
    /// Sparse rule: whether features must not be negative.
    pub positive_atoms: bool,
    /// Whether to whiten the inputs: see [`Whitening`](crate::Whitening).
    pub whiten: bool,
    /// Added to each direction's variance before whitening, as a share of their mean.
    pub whiten_floor: f64,
    /// ICA, subspaces and maps: what is lowered. By default log cosh or, with pools, the root.
    pub penalty: Option<Penalty>,
    /// Subspaces: the neurons in each. By default 4.
    pub subspace: Option<usize>,
    /// Topographic ICA: the height and width of the map, which decide `neurons`. Its edges wrap
    /// around, so a height of 1 makes a ring. By default as near a square as `neurons` allows.
    pub grid: Option<Size>,
    /// Topographic ICA: the part of the map that each pool covers. By default 3×3.
    pub window: Option<Size>,
    /// Topographic ICA: in place of `window`, a row for each pool with a weight for each neuron.
    pub neighbourhoods: Option<Vec<Vec<f32>>>,
    /// ICA, subspaces and maps: the most passes over the inputs, by default 1,000. Variance
    /// components and fields: the passes, by default as many as a fixed number of batches takes.
    pub passes: Option<usize>,
    /// ICA, subspaces and maps: the gradient that counts as converged. By default it falls as the
    /// root of the number of inputs.
    pub tolerance: Option<f64>,
    /// Field: the number of hidden units, which are then its neurons. Otherwise each input has one.
    pub hidden: Option<usize>,
    /// Field: whether the inputs are probabilities already, and not values whose sizes make them.
    /// By default they are if all lie from 0 to 1 and some are over a half.
    pub probabilities: Option<bool>,
}

/// Whether `neurons` was written out, which tells a 100 that is meant from the default. It makes no
/// two recipes differ.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stated(pub(crate) bool);

impl PartialEq for Stated {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

fn is_left_out(&neurons: &usize) -> bool {
    neurons == NodeRecipe::LEFT_OUT
}

impl Default for NodeRecipe {
    fn default() -> Self {
        Self::spherical(100)
    }
}

impl NodeRecipe {
    /// Stands for `neurons` in a copy that is to be written without them.
    const LEFT_OUT: usize = usize::MAX;

    /// Whether `neurons` is only the default, which gives way to what other settings imply.
    pub(crate) fn are_neurons_open(&self) -> bool {
        !self.neurons_stated.0 && self.neurons == Self::default().neurons
    }

    /// A copy to write out, without a default for `neurons` that would be refused if read back.
    pub(crate) fn as_written(&self) -> Self {
        let is_implied = self.decided().neurons_for(usize::MAX) != self.neurons;
        let neurons =
            if is_implied && self.are_neurons_open() { Self::LEFT_OUT } else { self.neurons };
        Self { neurons, ..self.clone() }
    }

    /// Spherical clustering, with the working defaults.
    pub fn spherical(neurons: usize) -> Self {
        Self {
            rule: Rule::Spherical,
            neurons,
            neurons_stated: Stated(false),
            samples: None,
            batch: None,
            eta: 0.01,
            start: Start::Data,
            rate: Rate::Average,
            min_rate: 0.0,
            recruit: true,
            nonzeros: None,
            max_error: None,
            alpha: None,
            selection: Selection::OrderRecursive,
            positive: false,
            positive_atoms: false,
            whiten: false,
            whiten_floor: 0.1,
            penalty: None,
            subspace: None,
            grid: None,
            window: None,
            neighbourhoods: None,
            passes: None,
            tolerance: None,
            hidden: None,
            probabilities: None,
        }
    }

    /// Dictionary learning, with codes of up to `nonzeros` features.
    pub fn sparse(neurons: usize, nonzeros: usize) -> Self {
        Self { rule: Rule::Sparse, nonzeros: Some(nonzeros), ..Self::spherical(neurons) }
    }

    /// Dictionary learning, with codes from the lasso at penalty `alpha`.
    pub fn lasso(neurons: usize, alpha: f64) -> Self {
        Self { rule: Rule::Sparse, alpha: Some(alpha), ..Self::spherical(neurons) }
    }

    /// Changes to the thesis's own settings: for the spherical rule equal weights, its rate and one
    /// input at a time, and for the sparse rule classic selection.
    #[must_use]
    pub fn thesis(self) -> Self {
        match self.rule {
            Rule::Spherical => Self {
                start: Start::Ones,
                rate: Rate::Thesis,
                batch: Some(1),
                recruit: false,
                ..self
            },
            Rule::Sparse if self.alpha.is_none() => Self { selection: Selection::Classic, ..self },
            _ => self,
        }
    }

    /// The coder of the sparse rule.
    pub fn coder(&self) -> Coder {
        let coder = match (self.alpha, self.max_error) {
            (Some(alpha), _) => Coder::lasso(alpha as f32),
            (_, Some(bound)) => {
                Coder::omp_within(bound as f32).at_most(self.nonzeros.unwrap_or(usize::MAX))
            }
            _ => Coder::omp(self.nonzeros.unwrap_or(DEFAULT_NONZEROS)),
        };
        Coder { positive: self.positive, ..coder.selecting(self.selection) }
    }

    /// The same settings, with the defaults that may change between releases decided.
    pub(crate) fn for_finite_run(&self) -> Self {
        let counted = self.rule == Rule::Sparse && self.alpha.is_none() && self.max_error.is_none();
        let nonzeros = self.nonzeros.or(counted.then_some(DEFAULT_NONZEROS));
        Self { samples: Some(self.run_length()), nonzeros, ..self.decided() }
    }

    /// [`NodeRecipe::samples`], or its default.
    pub fn run_length(&self) -> usize {
        self.samples.unwrap_or(match self.rule {
            Rule::Spherical => 1000 * self.neurons.max(100),
            Rule::Sparse => 2000 * self.neurons.max(100),
            _ => 100_000,
        })
    }

    pub(crate) fn batch_size(&self) -> usize {
        let enough = |least| (4 * self.neurons).clamp(least, 1024);
        self.batch.unwrap_or(match (self.samples, self.rule) {
            (Some(samples), Rule::Spherical) => (samples / 160).clamp(1, 1024),
            (Some(samples), Rule::Sparse) => {
                // An update costs about as much as coding as many inputs as there are atoms, and
                // a very long run loses little by making only a few thousand.
                let repaid = (2 * self.neurons).min(self.neurons.max(1024)).min(samples / 12);
                (samples / 80).clamp(1, enough(256)).max(repaid).max((samples / 4000).min(8192))
            }
            (None, Rule::Spherical | Rule::Sparse) => enough(64),
            _ => 1536,
        })
    }

    pub(crate) fn validate(&self) -> Result<()> {
        let Self { neurons, eta, min_rate, whiten_floor, .. } = *self;
        let (samples, batch) = (self.samples.unwrap_or(1), self.batch.unwrap_or(1));
        require(
            (1..=limits::NEURONS).contains(&neurons),
            "neurons",
            neurons,
            format!("1 to {}", limits::NEURONS),
        )?;
        require((1..=1 << 48).contains(&(samples as u64)), "samples", samples, "1 to 2^48")?;
        require((1..=1 << 16).contains(&batch), "batch", batch, "1 to 65536")?;
        self.validate_rule()?;
        require(eta > 0.0 && eta <= 1.0, "eta", eta, "more than 0 and at most 1")?;
        require((0.0..=1.0).contains(&min_rate), "min_rate", min_rate, "0 to 1")?;
        require((0.0..=1e6).contains(&whiten_floor), "whiten_floor", whiten_floor, "0 to 1000000")
    }

    fn validate_rule(&self) -> Result<()> {
        self.refuse_foreign_settings()?;
        if self.rule.is_batch() {
            self.validate_batch()?;
        }
        let expected = format!("at most {} under the sparse rule", limits::SPARSE_NEURONS);
        require(
            self.rule != Rule::Sparse || self.neurons <= limits::SPARSE_NEURONS,
            "neurons",
            self.neurons,
            expected,
        )?;
        self.coder().validate()
    }

    /// Checks the settings, and that they suit inputs of this length.
    pub(crate) fn validate_for(&self, inputs: usize) -> Result<()> {
        self.validate()?;
        let found = format!("{inputs} inputs");
        require(
            (1..=limits::INPUTS).contains(&inputs),
            "patch",
            &found,
            format!("1 to {}", limits::INPUTS),
        )?;
        if self.rule.is_batch() {
            self.validate_batch_for(inputs)?;
        }
        let expected = format!("at most {} to whiten", limits::WHITENED_INPUTS);
        require(!self.whiten || inputs <= limits::WHITENED_INPUTS, "whiten", &found, expected)?;
        let weights = self.neurons.saturating_mul(inputs);
        let found = format!("{} of {found}, which is {weights} weights", self.neurons);
        require(
            weights <= limits::WEIGHTS,
            "neurons",
            found,
            format!("at most {}", limits::WEIGHTS),
        )
    }
}
