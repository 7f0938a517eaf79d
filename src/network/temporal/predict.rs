//! Counting a layer's transitions in some data, and scoring its own against them.

use serde::Serialize;

use super::transitions::likeliest;
use super::{Transitions, along_time};
use crate::error::{Error, Result};
use crate::network::Hierarchy;
use crate::network::input::shapes_of;
use crate::network::layout::check_span;
use crate::network::pool::Supply;
use crate::network::tap::Tap;
use crate::signal::{Dims, Source};

/// How well a layer's [`Transitions`] predict the next winner, beside the guess "stay, or else go
/// where winners usually go", which is fitted to the same training data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Prediction {
    /// Pairs of consecutive steps at which a node was not blank.
    pub transitions: u64,
    /// The mean of `-log₂` of the probability given to the winner that came.
    pub bits: f64,
    /// The same, for the guess.
    pub baseline_bits: f64,
    /// The share of winners that were the likeliest.
    pub accuracy: f64,
    /// The same, for the guess.
    pub baseline_accuracy: f64,
}

impl Hierarchy {
    /// Scores a layer's prediction of its next winners, at every node and step of `source`.
    ///
    /// # Errors
    /// If there is no such layer, or it has no transitions; or if a sample is of another kind, is
    /// too short for two steps, or cannot be read; or if every node is blank.
    pub fn prediction(&self, layer: usize, source: &dyn Source) -> Result<Prediction> {
        let learned = self.transitions(layer)?;
        let source = &self.on(source)?.source;
        let (below, pair) =
            (self.up_to(layer)?.at(Tap::Winners), along_time(2, self.input.axes, "transitions")?);
        for (index, shape) in shapes_of(source)? {
            check_span(&self.input, below.fields(), shape, pair, "transitions")
                .map_err(|error| error.at(source.name(index)))?;
        }
        let supply = Supply { source, input: &self.input, below };
        let seen = Transitions::counted(supply, pair, usize::MAX, 0, |_| Ok(()))?.counts;
        let total = seen.sum();
        if total == 0.0 {
            return Err(Error::data(
                "data",
                "no node has a winner at two steps in a row, expected data that is not blank",
            ));
        }
        let (guess, mut sum) = (learned.guess(), Prediction::default());
        for (from, seen) in seen.rows().into_iter().enumerate() {
            let baseline = guess.after(from);
            let chances = learned.chances(from, baseline.clone());
            sum.bits -= seen.dot(&chances.mapv(f64::log2)) / total;
            sum.baseline_bits -= seen.dot(&baseline.mapv(f64::log2)) / total;
            sum.accuracy += seen[likeliest(chances.view())] / total;
            sum.baseline_accuracy += seen[likeliest(baseline.view())] / total;
        }
        Ok(Prediction { transitions: total as u64, ..sum })
    }

    /// A layer's [`Transitions`].
    ///
    /// # Errors
    /// If there is no such layer, or it was trained without them.
    pub fn transitions(&self, layer: usize) -> Result<&Transitions> {
        self.layer(layer)?.transitions().ok_or_else(|| lacking("transitions", "= true", layer))
    }
}

pub(in crate::network) fn lacking(key: &str, wanted: &str, layer: usize) -> Error {
    Error::setting(key, format!("found none, expected a model trained with {key} {wanted}"))
        .in_layer(layer - 1)
}

impl Transitions {
    /// Counts those of up to `most` pairs of steps.
    pub(in crate::network) fn counted(
        supply: Supply,
        pair: Dims,
        most: usize,
        seed: u64,
        report: impl FnMut(f64) -> Result<()>,
    ) -> Result<Self> {
        let neurons = supply.channels();
        let mut transitions = Self::new(neurons);
        supply.for_each_window(pair, most, seed, report, |windows| {
            for window in 0..windows.len() {
                if let (&[from, to], _) = windows.entries(window) {
                    transitions.count(from, to - neurons as u32);
                }
            }
        })?;
        Ok(transitions.rounded())
    }
}
