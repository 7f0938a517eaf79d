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
mod sums;
mod thresholds;

use self::relocate::Survey;
pub(super) use self::sums::Sums;
pub(crate) use self::thresholds::Thresholds;
use super::{Load, NodeRecipe, Part, Rate, Save, Start, Tally};
use crate::error::{Error, Result, require};
use crate::kernel::{Bank, DenseRows, blend, normalise};

/// The age of a node that has seen nothing, in samples.
const AGE_AT_START: f64 = 1024.0;

/// Values touched, below which a step is quicker on one thread.
const WORTH_THREADS: usize = 1 << 16;

/// What a neuron has done. The sums are forgotten as the node ages.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Record {
    pub firings: f32,
    pub wins: f32,
    /// The sum of `1 - cosine` over its firings.
    pub error: f32,
}

#[derive(Clone, Debug)]
pub(crate) struct Spherical {
    recipe: NodeRecipe,
    seed: u64,
    /// Every neuron's feature. Those not yet recruited hold distinct inputs.
    features: DenseRows,
    /// The neurons recruited so far.
    bank: Bank,
    pub thresholds: Thresholds,
    records: Vec<Record>,
    pub tally: Tally,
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
            tally: Tally { next_review: split::interval(recipe), ..Tally::new(features.len()) },
            survey: None,
            features,
        }
    }

    pub fn load(
        recipe: &NodeRecipe,
        seed: u64,
        features: DenseRows,
        file: &mut impl Load,
    ) -> Result<Self> {
        let neurons = features.len();
        let mut rule = Self::new(recipe, seed, features, neurons);
        rule.thresholds.levels = file.take_floats("thresholds", &[neurons])?;
        rule.records = Record::load(neurons, file)?;
        Ok(rule)
    }

    pub fn save(&self, file: &mut impl Save) {
        let neurons = self.features.len();
        file.put_floats("thresholds", &[neurons], self.thresholds.current());
        Record::save(&self.records, file);
    }

    pub fn save_underway(&self, file: &mut impl Save) {
        let surveyed = self.survey.as_ref().map_or(0, Survey::len);
        file.put_counts("sizes", &[self.bank.neurons(), surveyed].map(|size| size as u64));
        self.thresholds.save(file);
        self.survey.iter().for_each(|survey| survey.save(file));
    }

    pub fn load_underway(&mut self, file: &mut impl Load) -> Result<()> {
        let [recruited, surveyed] = file.take_sizes("sizes", [self.features.len(), 1 << 20])?;
        require(recruited > 0, "sizes", "no neurons", "some")?;
        self.bank = Bank::of_first(&self.features, recruited);
        self.thresholds.load(file)?;
        self.survey = (surveyed > 0)
            .then(|| Survey::load(surveyed, self.features.width(), file))
            .transpose()?;
        Ok(())
    }

    pub fn features(&self) -> &DenseRows {
        &self.features
    }

    pub fn bank(&self) -> &Bank {
        &self.bank
    }

    pub fn firing_rates(&self) -> Vec<f32> {
        let inputs: f32 = self.records.iter().map(|record| record.wins).sum();
        self.records.iter().map(|record| record.firings / inputs.max(f32::MIN_POSITIVE)).collect()
    }

    pub fn code(&self, part: &mut Part, _masked: bool) {
        part.rows.retain(normalise);
        self.bank.winners(&part.rows, &mut part.winners);
    }

    /// Passes a batch through the thresholds, and adds what fired to `sums`.
    pub fn accumulate(&mut self, batch: &[Part], offered: usize, sums: &mut Sums) {
        let mut fired = Vec::with_capacity(offered);
        for part in batch {
            self.thresholds.present(&part.winners, |index, winner, fires| {
                sums.count(winner, fires);
                if fires {
                    fired.push((winner.neuron as usize, part.rows.row(index)));
                }
            });
        }
        sums.clock.offered += offered as u64;
        sums.add_rows(&fired);
    }

    /// Moves each neuron towards the inputs that it fired for, and recruits more if it is time.
    pub fn update(&mut self, sums: &Sums) {
        let (records, stride) = (&self.records, self.features.stride());
        let thesis_rate = 0.1 / (1.0 + self.tally.clock.used as f32 / 1e6);
        let (rate, min_rate) = (self.recipe.rate, self.recipe.min_rate as f32);
        let parallel = self.bank.neurons().min(sums.clock.used as usize) * stride >= WORTH_THREADS;
        self.bank.edit(&mut self.features, parallel, |neurons, features| {
            let mut changed = false;
            for (neuron, feature) in neurons.zip(features.chunks_exact_mut(stride)) {
                let (old, new) = (records[neuron].firings, sums.records[neuron].firings);
                if new > 0.0 {
                    let keep = match rate {
                        Rate::Average => old / (old + new),
                        Rate::Thesis => (1.0 - thesis_rate).powi(new as i32),
                    };
                    let keep = keep.min((1.0 - min_rate).powi(new as i32));
                    // Each input that fired has a positive cosine, so the result is not zero.
                    blend(feature, keep, sums.inputs.row(neuron), (1.0 - keep) / new);
                    normalise(feature);
                    changed = true;
                }
            }
            changed
        });

        let age = |used: u64| used as f64 + AGE_AT_START;
        let used = self.tally.clock.used + sums.clock.used;
        let kept = (age(self.tally.clock.used) / age(used)).powf(self.forgetting()) as f32;
        self.records
            .iter_mut()
            .zip(&sums.records)
            .for_each(|(record, new)| *record = record.plus(new).times(kept));
        self.tally.advance(sums.clock, sums.records.iter().map(|record| record.firings));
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
    pub fn finish(&mut self) -> Result<()> {
        if self.recipe.start == Start::Ones
            && self.recipe.samples.is_some()
            && self.tally.clock.fired == 0
        {
            let problem = "no neuron ever fired from equal weights, which match nothing whose mean is removed; start from the data, or raise eta or samples";
            return Err(Error::setting("start", problem));
        }
        if self.bank.neurons() < self.features.len() {
            self.bank = Bank::new(&self.features);
        }
        Ok(())
    }
}

impl Record {
    fn save(records: &[Self], file: &mut impl Save) {
        let sums = records.iter().flat_map(|record| [record.firings, record.wins, record.error]);
        file.put_floats("records", &[records.len(), 3], sums);
    }

    fn load(neurons: usize, file: &mut impl Load) -> Result<Vec<Self>> {
        let sums = file.take_floats("records", &[neurons, 3])?;
        require(sums.iter().all(|&sum| sum >= 0.0), "records", "a negative sum", "none")?;
        Ok(sums
            .as_chunks()
            .0
            .iter()
            .map(|&[firings, wins, error]| Self { firings, wins, error })
            .collect())
    }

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
