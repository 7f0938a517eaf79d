//! The settings of a node.

use serde::{Deserialize, Serialize};

use crate::error::{Result, require};
use crate::limits;

/// How the neurons of a node learn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Rule {
    /// Winner-take-all clustering of directions, with thresholds that shut out outliers.
    #[default]
    Spherical,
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
    /// Inputs to draw, over as many passes as that takes. By default 1,000 for each neuron, and
    /// at least 100,000.
    pub samples: Option<usize>,
    /// Inputs between updates of the features. By default up to 1,024, and fewer in short runs.
    pub batch: Option<usize>,
    /// How much each threshold falls per input, in (0, 1]. The lower, the fewer inputs fire.
    pub eta: f64,
    /// The features that learning starts from.
    pub start: Start,
    /// The learning rate.
    pub rate: Rate,
    /// A floor under the learning rate, for a stream that drifts.
    pub min_rate: f64,
    /// Whether to add neurons gradually by splitting the worst, and move those that are wasted.
    pub recruit: bool,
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
            whiten: false,
            whiten_floor: 0.1,
        }
    }

    /// Changes to the thesis's own settings: equal weights, its rate, one input at a time.
    #[must_use]
    pub fn thesis(self) -> Self {
        Self { start: Start::Ones, rate: Rate::Thesis, batch: Some(1), recruit: false, ..self }
    }

    /// The same settings, with `samples` decided.
    pub(crate) fn for_finite_run(&self) -> Self {
        Self { samples: Some(self.run_length()), ..self.clone() }
    }

    pub(crate) fn run_length(&self) -> usize {
        self.samples.unwrap_or((1000 * self.neurons).max(100_000))
    }

    pub(crate) fn batch_size(&self) -> usize {
        let in_run = |samples: usize| (samples / 160).clamp(1, 1024);
        self.batch.unwrap_or(self.samples.map_or((4 * self.neurons).clamp(64, 1024), in_run))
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
        require(eta > 0.0 && eta <= 1.0, "eta", eta, "more than 0 and at most 1")?;
        require((0.0..=1.0).contains(&min_rate), "min_rate", min_rate, "0 to 1")?;
        require((0.0..=1e6).contains(&whiten_floor), "whiten_floor", whiten_floor, "0 to 1000000")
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
