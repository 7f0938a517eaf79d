//! Spherical clustering with adaptive thresholds.
//!
//! ```text
//! A = W x;   j = argmax A;   j fires if A_j > θ_j
//! firing:    n_j += 1;   w_j = unit((1 - 1/n_j) w_j + x / n_j);   θ_j = A_j
//! otherwise: θ *= 1 - η
//! ```
//!
//! A batch is matched against frozen features, but meets the thresholds in order.

mod relocate;
mod seed;
mod split;
mod statistics;
mod thresholds;

use serde::{Deserialize, Serialize};

use self::relocate::Survey;
pub use self::statistics::Statistics;
use self::thresholds::Thresholds;
use super::{NodeRecipe, Rate};
use crate::kernel::{Bank, DenseRows, Rows, Winner, blend, normalise};

/// The age of a node that has seen nothing, in samples.
const AGE_AT_START: f64 = 1024.0;

/// Values touched, below which a step is quicker on one thread.
const WORTH_THREADS: usize = 1 << 16;

/// Unit-length inputs and their winners: one thread's share of a batch.
#[derive(Clone, Debug)]
pub(crate) struct Matched {
    pub rows: Rows,
    pub winners: Vec<Winner>,
}

/// What a neuron has done. The sums are forgotten as the node ages.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Record {
    pub firings: f32,
    pub wins: f32,
    /// The sum of `1 - cosine` over its firings.
    pub error: f32,
}

/// How far learning has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Clock {
    /// Inputs drawn, blank ones included.
    pub offered: u64,
    /// Inputs that were not blank.
    pub used: u64,
    pub fired: u64,
    /// Neurons moved because they were idle or redundant.
    pub replaced: u64,
    /// The value of `offered` at which neurons are next split or reviewed.
    pub next_review: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Spherical {
    recipe: NodeRecipe,
    seed: u64,
    /// Every neuron's feature. Those not yet recruited hold distinct inputs.
    pub features: DenseRows,
    /// The neurons recruited so far.
    pub bank: Bank,
    pub thresholds: Thresholds,
    pub records: Vec<Record>,
    /// The value of `clock.used` after the batch in which each neuron last fired, or 0.
    pub last_fired: Vec<u64>,
    pub clock: Clock,
    survey: Option<Survey>,
}

impl Spherical {
    /// A node that has learned nothing, with the first `recruited` of `features` in play.
    pub fn new(recipe: &NodeRecipe, seed: u64, features: DenseRows, recruited: usize) -> Self {
        Self {
            recipe: recipe.clone(),
            seed,
            bank: Bank::of_first(&features, recruited),
            thresholds: Thresholds::new(features.len(), recipe.eta),
            records: vec![Record { firings: 1.0, wins: 1.0, error: 0.0 }; features.len()],
            last_fired: vec![0; features.len()],
            clock: Clock { next_review: split::interval(recipe), ..Clock::default() },
            survey: None,
            features,
        }
    }

    /// Learns from one batch, which is what was left of `offered` inputs without the blank ones.
    pub fn learn(&mut self, batch: &[Matched], offered: usize, scratch: &mut Statistics) {
        scratch.clear();
        self.accumulate(batch, offered, scratch);
        self.update(scratch);
        self.review(batch);
    }

    /// Passes a batch through the thresholds, and adds what fired to `statistics`.
    pub fn accumulate(&mut self, batch: &[Matched], offered: usize, statistics: &mut Statistics) {
        let mut fired = Vec::with_capacity(offered);
        for part in batch {
            self.thresholds.present(&part.winners, |index, winner, fires| {
                statistics.count(winner, fires);
                if fires {
                    fired.push((winner.neuron as usize, part.rows.row(index)));
                }
            });
        }
        statistics.offered += offered as u64;
        statistics.add_rows(&fired);
    }

    /// Moves each neuron towards the inputs that it fired for, and recruits more if it is time.
    pub fn update(&mut self, statistics: &Statistics) {
        let (records, stride) = (&self.records, self.features.stride());
        let thesis_rate = 0.1 / (1.0 + self.clock.used as f32 / 1e6);
        let (rate, min_rate) = (self.recipe.rate, self.recipe.min_rate as f32);
        let parallel = self.bank.neurons().min(statistics.used as usize) * stride >= WORTH_THREADS;
        self.bank.edit(&mut self.features, parallel, |neurons, features| {
            let mut changed = false;
            for (neuron, feature) in neurons.zip(features.chunks_exact_mut(stride)) {
                let (old, new) = (records[neuron].firings, statistics.records[neuron].firings);
                if new > 0.0 {
                    let keep = match rate {
                        Rate::Average => old / (old + new),
                        Rate::Thesis => (1.0 - thesis_rate).powi(new as i32),
                    };
                    let keep = keep.min((1.0 - min_rate).powi(new as i32));
                    // Each input that fired has a positive cosine, so the result is not zero.
                    blend(feature, keep, statistics.sums.row(neuron), (1.0 - keep) / new);
                    normalise(feature);
                    changed = true;
                }
            }
            changed
        });

        let age = |used: u64| used as f64 + AGE_AT_START;
        let used = self.clock.used + statistics.used;
        let kept = (age(self.clock.used) / age(used)).powf(self.forgetting()) as f32;
        for ((record, new), last_fired) in
            self.records.iter_mut().zip(&statistics.records).zip(&mut self.last_fired)
        {
            *record = record.plus(new).times(kept);
            if new.firings > 0.0 {
                *last_fired = used;
            }
        }
        self.clock.used = used;
        self.clock.offered += statistics.offered;
        self.clock.fired += statistics.fired;
        self.grow();
    }

    /// Sums fall as the node's age to the power of minus this, so the rate declines like a running
    /// mean's while the first, poor assignments fade. A longer run can afford to forget more.
    fn forgetting(&self) -> f64 {
        let per_neuron = |samples: usize| samples as f64 / self.features.len() as f64;
        self.recipe
            .samples
            .map_or(6.0, |samples| (0.27 * per_neuron(samples).sqrt()).clamp(2.0, 10.0))
    }

    /// Puts every neuron in play, as coding needs.
    pub fn recruit_all(&mut self) {
        if self.bank.neurons() < self.features.len() {
            self.bank = Bank::new(&self.features);
        }
    }

    /// Whether a neuron has fired in the later half of what the node has seen.
    pub fn is_in_use(&self, neuron: usize) -> bool {
        self.last_fired[neuron] > self.clock.used / 2
    }
}

impl Record {
    fn plus(self, other: &Self) -> Self {
        Self {
            firings: self.firings + other.firings,
            wins: self.wins + other.wins,
            error: self.error + other.error,
        }
    }

    fn times(self, factor: f32) -> Self {
        Self {
            firings: self.firings * factor,
            wins: self.wins * factor,
            error: self.error * factor,
        }
    }
}
