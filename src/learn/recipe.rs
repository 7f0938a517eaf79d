//! The settings of a node.

use serde::{Deserialize, Serialize};

use crate::code::{Coder, Selection};
use crate::error::{Error, Result, require};
use crate::limits;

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
    /// The number of features.
    pub neurons: usize,
    /// Inputs to draw, over as many passes as that takes. By default 1,000 for each neuron, or
    /// 2,000 under the sparse rule, and as if there were at least 100 neurons.
    pub samples: Option<usize>,
    /// Inputs between updates of the features. By default up to 1,024, and fewer in short runs.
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
    /// Sparse rule: code with the lasso at this penalty, in place of matching pursuit.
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
}

impl Default for NodeRecipe {
    fn default() -> Self {
        Self::spherical(100)
    }
}

impl NodeRecipe {
    /// Spherical clustering, with the working defaults.
    pub fn spherical(neurons: usize) -> Self {
        Self {
            rule: Rule::Spherical,
            neurons,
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
            Rule::Sparse => Self { selection: Selection::Classic, ..self },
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
        Self { samples: Some(self.run_length()), nonzeros, ..self.clone() }
    }

    pub(crate) fn run_length(&self) -> usize {
        let per_neuron = if self.rule == Rule::Sparse { 2000 } else { 1000 };
        self.samples.unwrap_or(per_neuron * self.neurons.max(100))
    }

    pub(crate) fn batch_size(&self) -> usize {
        let enough = |least| (4 * self.neurons).clamp(least, 1024);
        self.batch.unwrap_or(match (self.samples, self.rule) {
            (None, _) => enough(64),
            (Some(samples), Rule::Spherical) => (samples / 160).clamp(1, 1024),
            (Some(samples), Rule::Sparse) => (samples / 80).clamp(1, enough(256)),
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

    /// A setting that the rule would ignore is more likely a forgotten `rule` than meant.
    fn validate_rule(&self) -> Result<()> {
        let usual = Self::spherical(self.neurons);
        let pursuit =
            [("nonzeros", self.nonzeros.is_some()), ("max_error", self.max_error.is_some())];
        let foreign = match self.rule {
            Rule::Spherical => {
                let rest = [
                    ("alpha", self.alpha.is_some()),
                    ("selection", self.selection != usual.selection),
                    ("positive", self.positive),
                    ("positive_atoms", self.positive_atoms),
                ];
                pursuit
                    .into_iter()
                    .chain(rest)
                    .find(|&(_, set)| set)
                    .map(|(key, _)| (key, "rule = sparse"))
            }
            Rule::Sparse => {
                let spherical = [
                    ("eta", self.eta != usual.eta),
                    ("start", self.start != usual.start),
                    ("rate", self.rate != usual.rate),
                ];
                let beside_alpha =
                    pursuit.into_iter().find(|&(_, set)| set && self.alpha.is_some());
                (spherical
                    .into_iter()
                    .find(|&(_, set)| set)
                    .map(|(key, _)| (key, "rule = spherical")))
                .or(beside_alpha.map(|(key, _)| (key, "no alpha, which chooses the lasso")))
            }
        };
        if let Some((key, needed)) = foreign {
            return Err(Error::setting(key, format!("has no effect here; expected {needed}")));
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
