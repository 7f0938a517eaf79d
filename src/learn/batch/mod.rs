//! The rules that keep their inputs and learn from them all at once: ICA and those above it.
//!
//! A node of one of these only gathers until it is finished. After that it learns on from
//! statistics, as the other rules do.

mod features;
mod kept;
mod sums;

pub(super) use self::features::{Features, normal};
use self::kept::Kept;
pub(super) use self::kept::{annealed, batches, in_blocks, unit_gains};
use self::sums::Lesson;
pub(super) use self::sums::{Slopes, Sums};
use super::field::Field;
use super::ica::Ica;
use super::seeds::nothing_but_blanks;
use super::variance::Variance;
use super::{Clock, Load, NodeRecipe, Part, Rule, Save, Tally};
use crate::error::{Result, require};
use crate::kernel::{Bank, DenseRows, Row};
use crate::signal::Draws;

/// Is told the share of the work that is done, and may stop it.
pub(crate) type Report<'a> = &'a mut dyn FnMut(f64) -> Result<()>;

#[derive(Clone, Debug)]
pub(crate) struct Batch {
    pub recipe: NodeRecipe,
    pub model: Model,
    pub tally: Tally,
    rates: Vec<f32>,
}

#[derive(Clone, Debug)]
pub(crate) enum Model {
    Gathering(Gathering),
    Ica(Box<Ica>),
    Variance(Box<Variance>),
    Field(Box<Field>),
}

#[derive(Clone, Debug)]
pub(crate) struct Gathering {
    kept: Kept,
    /// The features to start from if `is_given`, and otherwise only their shape.
    start: Features,
    is_given: bool,
    /// Among a caller's rows one of zeros is a point like any other. Among patches it is a blank.
    keeps_zeros: bool,
    seed: u64,
}

impl Batch {
    pub fn gathering(
        recipe: &NodeRecipe,
        inputs: usize,
        start: Option<DenseRows>,
        seed: u64,
    ) -> Self {
        let is_given = start.is_some();
        let start =
            Features::new(start.unwrap_or_else(|| DenseRows::zeros(recipe.neurons, inputs)));
        let kept = Kept::new(inputs, recipe.most_kept(inputs), seed);
        Self::new(
            recipe,
            Model::Gathering(Gathering { kept, start, is_given, keeps_zeros: false, seed }),
        )
    }

    fn new(recipe: &NodeRecipe, model: Model) -> Self {
        let (tally, rates) = (Tally::new(recipe.neurons), vec![0.0; recipe.neurons]);
        Self { recipe: recipe.clone(), model, tally, rates }
    }

    pub fn load(recipe: &NodeRecipe, features: DenseRows, file: &mut impl Load) -> Result<Self> {
        let decided = recipe.decided().neurons_for(features.width());
        require(recipe.neurons == decided, "neurons", recipe.neurons, decided)?;
        let model = match recipe.rule {
            Rule::Variance => Model::Variance(Variance::load(recipe, features, file)?.into()),
            Rule::Field => Model::Field(Field::load(recipe, features.width(), file)?.into()),
            _ => Model::Ica(Ica::load(recipe, features, file)?.into()),
        };
        Ok(Self {
            rates: file.take_floats("rates", &[recipe.neurons])?,
            ..Self::new(recipe, model)
        })
    }

    pub fn save(&self, file: &mut impl Save) {
        file.put_floats("rates", &[self.rates.len()], self.rates.iter().copied());
        match &self.model {
            Model::Gathering(_) => unreachable!("a node is finished before it is handed out"),
            Model::Ica(rule) => rule.save(file),
            Model::Variance(rule) => rule.save(file),
            Model::Field(rule) => rule.save(file),
        }
    }

    fn weights(&self) -> &Features {
        match &self.model {
            Model::Gathering(gathering) => &gathering.start,
            Model::Ica(rule) => &rule.features,
            Model::Variance(rule) => &rule.features,
            Model::Field(rule) => &rule.features,
        }
    }

    pub fn features(&self) -> &DenseRows {
        &self.weights().unit
    }

    pub fn bank(&self) -> &Bank {
        &self.weights().bank
    }

    pub fn firing_rates(&self) -> Vec<f32> {
        self.rates.clone()
    }

    /// Each neuron's output for each of `rows`, which may be overwritten.
    pub fn respond(&self, rows: &mut DenseRows) -> DenseRows {
        match &self.model {
            Model::Gathering(_) => unreachable!("a node is finished before it is handed out"),
            Model::Ica(rule) => rule.respond(rows),
            Model::Variance(rule) => rule.respond(rows),
            Model::Field(rule) => rule.respond(rows),
        }
    }

    pub fn keep_zeros(&mut self) {
        if let Model::Gathering(gathering) = &mut self.model {
            gathering.keeps_zeros = true;
        }
    }

    pub fn code(&self, part: &mut Part, _masked: bool) {
        if let Model::Gathering(Gathering { keeps_zeros: false, .. }) | Model::Variance(_) =
            self.model
        {
            part.rows.retain(|row| row.iter().any(|&value| value != 0.0));
        }
    }

    /// Gathers the first `len` of a caller's shuffled rows in one go.
    pub fn take(&mut self, draws: &impl Draws, len: usize) {
        if let Model::Gathering(gathering) = &mut self.model {
            gathering.kept.take(draws, len);
            self.tally.clock.offered = len as u64;
        }
    }

    /// Keeps a batch or, once the node is finished, learns on from it.
    pub fn learn(&mut self, batch: &[Part], offered: usize) {
        if let Model::Gathering(gathering) = &mut self.model {
            batch
                .iter()
                .flat_map(|part| part.rows.iter())
                .for_each(|row| gathering.kept.offer(row));
            self.tally.clock.offered += offered as u64;
            return;
        }
        let mut sums = Sums::new(&self.recipe, self.features().width());
        self.accumulate(batch, offered, &mut sums);
        // A batch so far out of scale that it overflows changes nothing, and is not counted as used.
        if self.take_in(&sums, true).is_err() {
            self.tally.clock.offered += offered as u64;
        }
    }

    pub fn finish(&mut self) -> Result<()> {
        self.solve(&mut |_| Ok(()))
    }

    /// Learns from all that was gathered. The recipe's neurons may change.
    pub fn solve(&mut self, report: Report) -> Result<()> {
        let Model::Gathering(gathering) = &mut self.model else { return Ok(()) };
        let rows = std::mem::take(&mut gathering.kept.blocks);
        if !rows.iter().any(|block| block.largest() > 0.0) {
            return Err(nothing_but_blanks());
        }
        let (used, mut probes) =
            (rows.iter().map(DenseRows::len).sum(), rows[..rows.len().min(8)].to_vec());
        let start = gathering.is_given.then_some(&gathering.start.unit);
        let (recipe, seed) = (&mut self.recipe, gathering.seed);
        self.model = match recipe.rule {
            Rule::Variance => {
                Model::Variance(Variance::solve(recipe, rows, start, seed, report)?.into())
            }
            Rule::Field => Model::Field(Field::solve(recipe, rows, start, seed, report)?.into()),
            _ => Model::Ica(Ica::solve(recipe, rows, start, seed, report)?.into()),
        };
        let share_fired = self.measure_rates(&mut probes);
        let offered = self.tally.clock.offered;
        self.tally = Tally::new(self.recipe.neurons);
        self.count(offered, used, share_fired);
        Ok(())
    }

    /// Sets the share of `probes` that each neuron fires for, and returns the share that any does.
    fn measure_rates(&mut self, probes: &mut [DenseRows]) -> f64 {
        let threshold = match self.recipe.rule {
            Rule::Variance => 0.0,
            Rule::Field => 0.5,
            _ => 1.0,
        };
        let (mut firings, mut fired, mut count) = (vec![0.0; self.recipe.neurons], 0.0, 0.0);
        for probe in probes {
            for outputs in self.respond(probe).iter() {
                let fires = || outputs.iter().map(|output| output.abs() > threshold);
                firings.iter_mut().zip(fires()).for_each(|(sum, fires)| *sum += f32::from(fires));
                (fired, count) = (fired + f64::from(fires().any(|fires| fires)), count + 1.0);
            }
        }
        self.rates = firings.iter().map(|firings| firings / count).collect();
        fired / f64::from(count)
    }

    /// Counts inputs, of which as many are taken to have fired as did among the probes.
    fn count(&mut self, offered: u64, used: usize, share_fired: f64) {
        let of_used = |share: f64| (share * used as f64).round() as u64;
        let (fired, firings) =
            (of_used(share_fired), of_used(self.rates.iter().sum::<f32>().into()));
        let clock = Clock { offered, used: used as u64, fired, firings };
        self.tally.advance(clock, self.rates.iter().copied());
    }

    pub fn accumulate(&self, batch: &[Part], offered: usize, sums: &mut Sums) {
        let rows = Vec::from_iter(batch.iter().flat_map(|part| part.rows.iter().map(Row::values)));
        let blocks = || in_blocks(rows.iter().map(|row| Row::Dense(row)), self.features().width());
        let used = rows.len();
        let lesson = match &self.model {
            _ if used == 0 => None,
            Model::Gathering(_) => None,
            Model::Ica(rule) => Some(Lesson::Ica(rule.evidence(&rows).into())),
            Model::Variance(rule) => Some(Lesson::Slopes(rule.slopes_of(blocks()))),
            Model::Field(rule) => Some(Lesson::Slopes(rule.slopes_of(blocks()))),
        };
        sums.merge(&Sums { offered, used, lesson, ..*sums });
    }

    pub fn load_sums(&self, file: &mut impl Load) -> Result<Sums> {
        let [offered, used] = file.take_sizes("counts", [usize::MAX >> 2; 2])?;
        let lesson = match &self.model {
            Model::Ica(rule) if used > 0 => {
                Some(Lesson::Ica(rule.load_evidence(used, file)?.into()))
            }
            _ => None,
        };
        Ok(Sums { offered, used, lesson, ..Sums::new(&self.recipe, self.features().width()) })
    }

    pub fn update(&mut self, sums: &Sums) -> Result<()> {
        self.take_in(sums, false)
    }

    fn take_in(&mut self, sums: &Sums, is_stream: bool) -> Result<()> {
        let Clock { used: before, fired, .. } = self.tally.clock;
        // Twice their share forgets the early inputs, which were met with worse weights.
        let share = 2.0 * sums.used as f64 / (sums.used as f64 + before as f64).max(1.0);
        let share =
            share.max(1.0 - (1.0 - self.recipe.min_rate).powf(sums.used as f64)).min(1.0) as f32;
        match (&mut self.model, &sums.lesson) {
            (Model::Ica(rule), Some(Lesson::Ica(evidence))) => {
                rule.update(&self.recipe, evidence, share, is_stream)?
            }
            (Model::Variance(rule), Some(Lesson::Slopes(slopes))) => rule.step(slopes, share),
            (Model::Field(rule), Some(Lesson::Slopes(slopes))) => rule.step(slopes, share),
            _ => {}
        }
        self.count(sums.offered as u64, sums.used, fired as f64 / before.max(1) as f64);
        Ok(())
    }
}
