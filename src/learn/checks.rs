//! The checks on a node's output, and on the settings of the rules that learn at once.

use super::{NodeRecipe, Penalty, Rule};
use crate::code::Output;
use crate::error::{Error, Result, require};
use crate::limits;
use crate::signal::Size;

impl NodeRecipe {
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
        let is_unset = self.are_neurons_open();
        require(
            is_unset || self.neurons == neurons,
            "neurons",
            self.neurons,
            format!("{neurons}, as grid, neighbourhoods or hidden implies"),
        )?;
        require(
            (1..=most).contains(&neurons),
            "neurons",
            neurons,
            format!("1 to {most} under this rule"),
        )?;
        let size = self.subspace.unwrap_or(self.subspace_size());
        require(
            size > 0 && (is_unset || neurons.is_multiple_of(size)),
            "subspace",
            size,
            format!("a divisor of the {neurons} neurons"),
        )?;
        let is_log_cosh = self.chosen_penalty() == Penalty::LogCosh;
        require(
            !self.rule.has_pools() || !is_log_cosh,
            "penalty",
            "logcosh",
            "root or log for pools",
        )?;
        require(
            is_log_cosh || self.rule != Rule::Infomax,
            "penalty",
            "another",
            "logcosh under infomax",
        )?;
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
            Rule::Field if !self.are_neurons_open() => {
                (neurons == fitting, format!("one for each of the {found}, or set hidden"))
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
