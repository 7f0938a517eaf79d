//! The settings of the rules that learn at once: their defaults, and their checks.

use serde::{Deserialize, Serialize};

use super::{NodeRecipe, Rule};
use crate::code::Output;
use crate::error::{Error, Result, require};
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
        matches!(self, Self::Ica | Self::Isa | Self::Tica)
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
        let usual = if hidden > 0 { Self::spherical(hidden) } else { Self::default() };
        Self { rule: Rule::Field, hidden: hidden > 0, ..usual }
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

    pub(crate) fn usual_output(&self) -> Output {
        match self.rule {
            Rule::Spherical => Output::Sharpened,
            _ => Output::Codes,
        }
    }

    pub(crate) fn validate_output(&self, output: Output) -> Result<()> {
        use Output::{Codes, Energies, Magnitudes};
        let (allowed, expected) = match self.rule {
            Rule::Spherical => (
                !matches!(output, Codes | Magnitudes | Energies),
                "sharpened, states or activations",
            ),
            Rule::Sparse => {
                (output != Energies, "sharpened, states, activations, codes or magnitudes")
            }
            Rule::Variance => (matches!(output, Codes | Magnitudes), "codes or magnitudes"),
            Rule::Field => (output == Codes, "codes"),
            _ => (matches!(output, Codes | Magnitudes | Energies), "codes, magnitudes or energies"),
        };
        let is_sparse = self.rule == Rule::Spherical && output != Energies;
        require(
            allowed,
            "output",
            if is_sparse { "one of the sparse rule's" } else { "one of another rule's" },
            expected,
        )
    }

    /// Refuses a layer whose inputs cannot be rebuilt from `passed_up`, or from its own code if that is `None`.
    pub(crate) fn check_invertible(&self, passed_up: Option<Output>) -> Result<()> {
        let (key, what) = match (self.rule, passed_up) {
            (Rule::Variance, _) => ("rule", "variance components"),
            (Rule::Field, _) => ("rule", "a field"),
            (_, Some(Output::Magnitudes)) => ("output", "magnitudes"),
            (_, Some(Output::Energies)) => ("output", "pooled energies"),
            _ => return Ok(()),
        };
        Err(Error::setting(key, format!("{what} cannot be inverted, as the signs below are lost")))
    }

    /// The same settings, with the neurons that a map implies, and no second whitening for ICA.
    pub(crate) fn decided(&self) -> Self {
        let neurons = self.implied_neurons().unwrap_or(self.neurons);
        Self { neurons, whiten: self.whiten && !self.rule.is_ica(), ..self.clone() }
    }

    fn implied_neurons(&self) -> Option<usize> {
        let columns = self.neighbourhoods.as_ref().and_then(|pools| pools.first()).map(Vec::len);
        self.grid.map(|grid| sides(grid)[0].saturating_mul(sides(grid)[1])).or(columns)
    }

    pub(crate) fn neurons_for(&self, inputs: usize) -> usize {
        match self.rule {
            Rule::Ica | Rule::Isa => {
                self.neurons.min(inputs / self.subspace_size() * self.subspace_size())
            }
            Rule::Field if !self.hidden => inputs,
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
        self.penalty.unwrap_or(if self.rule == Rule::Ica {
            Penalty::LogCosh
        } else {
            Penalty::Root
        })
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

    pub(super) fn validate_batch(&self) -> Result<()> {
        let (passes, tolerance) = (self.most_passes(), self.tolerance.unwrap_or(0.0));
        require((1..=1 << 24).contains(&passes), "passes", passes, "1 to 2^24")?;
        require((0.0..=1.0).contains(&tolerance), "tolerance", tolerance, "0 to 1")?;
        for (key, size) in [("grid", self.grid), ("window", self.window)] {
            let is_flat = |size: &Size| size.numbers().len() < 3 && !size.numbers().contains(&0);
            size.iter().try_for_each(|size| {
                require(is_flat(size), key, size, "a height and a width of 1 or more")
            })?;
        }
        let (neurons, most) = (self.decided().neurons, limits::WHITENED_INPUTS);
        let is_unset = self.neurons == Self::default().neurons;
        require(
            is_unset || self.neurons == neurons,
            "neurons",
            self.neurons,
            format!("{neurons}, as the map has"),
        )?;
        require(
            (1..=most).contains(&neurons),
            "neurons",
            neurons,
            format!("1 to {most} under this rule"),
        )?;
        let size = self.subspace.unwrap_or(self.subspace_size());
        require(
            size > 0 && neurons.is_multiple_of(size),
            "subspace",
            size,
            format!("a divisor of the {neurons} neurons"),
        )?;
        let is_log_cosh = self.chosen_penalty() == Penalty::LogCosh;
        require(
            self.rule == Rule::Ica || !is_log_cosh,
            "penalty",
            "logcosh",
            "root or log for pools",
        )?;
        require(is_log_cosh || !self.infomax, "penalty", "another", "logcosh under infomax")?;
        match &self.neighbourhoods {
            Some(pools) => validate_pools(pools, neurons),
            None if self.rule == Rule::Tica => {
                let ([height, width], window) = (self.map_size(), self.window_size());
                let expected = format!(
                    "one that does not cover the whole {height}x{width} grid, since every rotation would then be as good"
                );
                require(
                    neurons == 1 || window[0] < height || window[1] < width,
                    "window",
                    Size::from(window),
                    expected,
                )
            }
            None => Ok(()),
        }
    }

    pub(super) fn validate_batch_for(&self, inputs: usize) -> Result<()> {
        let (found, most) = (format!("{inputs} inputs"), limits::WHITENED_INPUTS);
        require(inputs <= most, "patch", &found, format!("at most {most} under this rule"))?;
        let (neurons, fitting) = (self.decided().neurons, self.decided().neurons_for(inputs));
        let (allowed, expected) = match self.rule {
            Rule::Tica => (neurons <= inputs, format!("at most one for each of the {found}")),
            Rule::Field if neurons != Self::default().neurons => {
                (neurons == fitting, format!("one for each of the {found}, or hidden = true"))
            }
            _ => (fitting > 0, format!("subspaces no larger than the {found}")),
        };
        require(allowed, "neurons", neurons, expected)?;
        let (samples, kept) = (self.samples.unwrap_or(0), self.most_kept(inputs));
        require(
            samples <= kept,
            "samples",
            samples,
            format!("at most {kept} of {found}, since this rule keeps them all"),
        )
    }
}

fn sides(size: Size) -> [usize; 2] {
    [size.numbers()[0], size.numbers()[size.numbers().len() - 1]]
}

fn validate_pools(pools: &[Vec<f32>], neurons: usize) -> Result<()> {
    const KEY: &str = "neighbourhoods";
    let most = limits::WHITENED_INPUTS;
    require(
        (1..=most).contains(&pools.len()),
        KEY,
        format!("{} rows", pools.len()),
        format!("1 to {most}"),
    )?;
    for (at, pool) in pools.iter().enumerate() {
        require(
            pool.len() == neurons,
            KEY,
            format!("{} weights in row {at}", pool.len()),
            format!("one for each of {neurons} neurons"),
        )?;
        if let Some(weight) = pool.iter().find(|weight| !(0.0..=1e6).contains(*weight)) {
            return Err(Error::setting(
                KEY,
                format!(
                    "found {weight} in row {at}, expected 0 to 1000000, since an energy cannot be negative"
                ),
            ));
        }
    }
    let lonely = (0..neurons).find(|&neuron| pools.iter().all(|pool| pool[neuron] < 1e-12));
    lonely.map_or(Ok(()), |neuron| {
        Err(Error::setting(
            KEY,
            format!("found only zeros in column {neuron}, expected each neuron in a pool"),
        ))
    })
}
