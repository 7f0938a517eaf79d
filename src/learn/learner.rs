//! The one place that tells the rules apart.

use super::batch::{self, Batch};
use super::sparse::{self, Sparse};
use super::spherical::{self, Spherical};
use super::{Load, NodeRecipe, Rule, Save, Tally};
use crate::code::{Coded, Fit, Workbench};
use crate::error::{Error, Result};
use crate::kernel::{Bank, DenseRows, Rows, Winner};

/// One thread's share of a batch: inputs, and what the rule made of them.
#[derive(Clone, Debug)]
pub(crate) struct Part {
    pub rows: Rows,
    pub winners: Vec<Winner>,
    pub coded: Coded,
    pub workbench: Option<Workbench>,
}

impl Part {
    pub fn new(rows: Rows, neurons: usize) -> Self {
        Self { rows, winners: Vec::new(), coded: Coded::new(neurons), workbench: None }
    }

    /// How well each input was matched.
    pub fn fits(&self) -> impl Iterator<Item = Fit> {
        let of_winner = |winner: &Winner| Fit {
            length: 1.0,
            cosine: winner.activation,
            error: 1.0 - winner.activation.max(0.0).powi(2),
        };
        self.winners.iter().map(of_winner).chain(self.coded.fits.iter().copied())
    }
}

/// A rule, with its features and its state.
#[derive(Clone, Debug)]
pub(crate) enum Learner {
    Spherical(Spherical),
    Sparse(Sparse),
    Batch(Batch),
}

/// Runs the same code on whichever rule it is.
macro_rules! each {
    ($learner:expr, $rule:ident => $body:expr) => {
        match $learner {
            Learner::Spherical($rule) => $body,
            Learner::Sparse($rule) => $body,
            Learner::Batch($rule) => $body,
        }
    };
}

impl Learner {
    /// Starts from batches of inputs, reading no more of them than it needs. `features`, if given,
    /// are of unit length and take the place of seeds from the data.
    pub fn start(
        recipe: &NodeRecipe,
        seed: u64,
        features: Option<DenseRows>,
        mut batches: impl Iterator<Item = Rows>,
    ) -> Result<Self> {
        Ok(match (recipe.rule, features) {
            (Rule::Spherical, Some(features)) => {
                Self::Spherical(Spherical::new(recipe, seed, features, recipe.neurons))
            }
            (Rule::Spherical, None) => Self::Spherical(Spherical::seeded(recipe, seed, batches)?),
            (Rule::Sparse, features) => Self::Sparse(Sparse::seeded(recipe, features, batches)?),
            (_, features) => {
                let inputs = batches.next().ok_or_else(super::seeds::nothing_but_blanks)?.width();
                Self::Batch(Batch::gathering(recipe, inputs, features, seed))
            }
        })
    }

    pub fn load(
        recipe: &NodeRecipe,
        seed: u64,
        features: DenseRows,
        tally: Tally,
        file: &mut impl Load,
    ) -> Result<Self> {
        let mut learner = match recipe.rule {
            Rule::Spherical => Self::Spherical(Spherical::load(recipe, seed, features, file)?),
            Rule::Sparse => Self::Sparse(Sparse::load(recipe, features, file)?),
            _ => Self::Batch(Batch::load(recipe, features, file)?),
        };
        each!(&mut learner, rule => rule.tally = tally);
        Ok(learner)
    }

    /// Saves what there is besides the features and the tally.
    pub fn save(&self, file: &mut impl Save) {
        each!(self, rule => rule.save(file));
    }

    /// Saves what a model lacks, and a run needs in order to go on exactly as it would have.
    pub fn save_underway(&self, file: &mut impl Save) {
        match self {
            Self::Spherical(rule) => rule.save_underway(file),
            Self::Batch(Batch { model: batch::Model::Ica(rule), .. }) => rule.save_underway(file),
            _ => {}
        }
    }

    pub fn load_underway(&mut self, file: &mut impl Load) -> Result<()> {
        match self {
            Self::Spherical(rule) => rule.load_underway(file),
            Self::Batch(Batch { model: batch::Model::Ica(rule), .. }) => rule.load_underway(file),
            _ => Ok(()),
        }
    }

    pub fn features(&self) -> &DenseRows {
        each!(self, rule => rule.features())
    }

    pub fn bank(&self) -> &Bank {
        each!(self, rule => rule.bank())
    }

    pub fn tally(&self) -> &Tally {
        each!(self, rule => &rule.tally)
    }

    pub fn tally_mut(&mut self) -> &mut Tally {
        each!(self, rule => &mut rule.tally)
    }

    /// How many of the first inputs that are not blank the features may have been seeded from.
    pub fn seeding_inputs(recipe: &NodeRecipe) -> usize {
        match recipe.rule {
            Rule::Spherical => Spherical::seeding_inputs(recipe),
            _ => recipe.neurons,
        }
    }

    /// The share of recent inputs that each neuron fired for.
    pub fn firing_rates(&self) -> Vec<f32> {
        each!(self, rule => rule.firing_rates())
    }

    /// Drops the blank rows of a part, and codes the rest. If `masked`, NaN marks gaps.
    pub fn code(&self, part: &mut Part, masked: bool) {
        each!(self, rule => rule.code(part, masked));
    }

    pub fn statistics(&self) -> Statistics {
        let (neurons, inputs) = (self.features().len(), self.features().width());
        Statistics(match self {
            Self::Spherical(_) => Sums::Spherical(spherical::Sums::new(neurons, inputs)),
            Self::Sparse(rule) => Sums::Sparse(sparse::Sums::new(neurons, inputs, rule.unit)),
            Self::Batch(rule) => Sums::Batch(batch::Sums::new(&rule.recipe, inputs)),
        })
    }

    /// Adds a coded batch, which is what was left of `offered` inputs, to this learner's own statistics.
    pub fn accumulate(&mut self, batch: &[Part], offered: usize, statistics: &mut Statistics) {
        match (self, &mut statistics.0) {
            (Self::Spherical(rule), Sums::Spherical(sums)) => rule.accumulate(batch, offered, sums),
            (Self::Sparse(rule), Sums::Sparse(sums)) => rule.accumulate(batch, offered, sums),
            (Self::Batch(rule), Sums::Batch(sums)) => rule.accumulate(batch, offered, sums),
            _ => unreachable!("the statistics are this learner's own"),
        }
    }

    pub fn update(&mut self, statistics: &Statistics) -> Result<()> {
        statistics.check_shape([self.features().len(), self.features().width()])?;
        match (self, &statistics.0) {
            (Self::Spherical(rule), Sums::Spherical(sums)) => rule.update(sums),
            (Self::Sparse(rule), Sums::Sparse(sums)) => rule.update(sums),
            (Self::Batch(rule), Sums::Batch(sums))
                if sums.kind == batch::Sums::kind_of(&rule.recipe) =>
            {
                rule.update(sums)?
            }
            _ => return Err(of_another_rule()),
        }
        Ok(())
    }

    /// Learns from one coded batch. `scratch` is this learner's own statistics.
    pub fn learn(&mut self, batch: &[Part], offered: usize, scratch: &mut Statistics) {
        if let Self::Batch(rule) = self {
            return rule.learn(batch, offered);
        }
        match &mut scratch.0 {
            Sums::Spherical(sums) => sums.clear(),
            Sums::Sparse(sums) => sums.clear(),
            Sums::Batch(_) => {}
        }
        self.accumulate(batch, offered, scratch);
        self.update(scratch).expect("the statistics are this learner's own");
        self.review(batch);
    }

    /// Looks in a coded batch for better places for neurons, if it is time to.
    pub fn review(&mut self, batch: &[Part]) {
        if let Self::Spherical(rule) = self {
            rule.review(batch);
        }
    }

    pub fn load_statistics(&self, file: &mut impl Load) -> Result<Statistics> {
        let (neurons, inputs) = (self.features().len(), self.features().width());
        Ok(Statistics(match self {
            Self::Spherical(_) => Sums::Spherical(spherical::Sums::load(neurons, inputs, file)?),
            Self::Sparse(rule) => {
                Sums::Sparse(sparse::Sums::load(neurons, inputs, rule.unit, file)?)
            }
            Self::Batch(rule) => Sums::Batch(rule.load_sums(file)?),
        }))
    }

    /// Makes the features ready to be used, at the end of a run.
    pub fn finish(&mut self) -> Result<()> {
        each!(self, rule => rule.finish())
    }
}

/// What some inputs have to teach a [`Node`](crate::Node): sums over them, of a fixed size.
///
/// Copies of a node can each [`accumulate`](crate::Node::accumulate) their own rows; the results
/// [`merge`](Statistics::merge), and one [`update`](crate::Node::update) learns from them all.
///
/// Under ICA, rounds over exactly the same rows, in any order, are the passes of a fit to all of
/// them, however few the node began with. Go on until [`convergence`](crate::Node::convergence) says
/// so, with one node taking every update. To an [`OnlineNode`](crate::OnlineNode), all rows are new.
#[derive(Clone, Debug)]
pub struct Statistics(Sums);

#[derive(Clone, Debug)]
enum Sums {
    Spherical(spherical::Sums),
    Sparse(sparse::Sums),
    Batch(batch::Sums),
}

impl Statistics {
    /// Adds the statistics of other rows.
    ///
    /// # Errors
    /// If they came from a node of another rule or shape.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        other.check_shape(self.shape())?;
        match (&mut self.0, &other.0) {
            (Sums::Spherical(own), Sums::Spherical(other)) => own.merge(other),
            (Sums::Sparse(own), Sums::Sparse(other)) => own.merge(other),
            (Sums::Batch(own), Sums::Batch(other)) if own.kind == other.kind => own.merge(other),
            _ => return Err(of_another_rule()),
        }
        Ok(())
    }

    pub(crate) fn save(&self, file: &mut impl Save) {
        match &self.0 {
            Sums::Spherical(sums) => sums.save(file),
            Sums::Sparse(sums) => sums.save(file),
            Sums::Batch(sums) => sums.save(file),
        }
    }

    /// The neurons and the inputs.
    fn shape(&self) -> [usize; 2] {
        match &self.0 {
            Sums::Spherical(sums) => [sums.inputs.len(), sums.inputs.width()],
            Sums::Sparse(sums) => [sums.feedback.len(), sums.feedback.width()],
            Sums::Batch(sums) => sums.shape,
        }
    }

    fn check_shape(&self, expected: [usize; 2]) -> Result<()> {
        let found = self.shape();
        if found == expected {
            return Ok(());
        }
        Err(Error::data("statistics", format!("found shape {found:?}, expected {expected:?}")))
    }
}

fn of_another_rule() -> Error {
    Error::data("statistics", "found those of another rule, expected those of the same node")
}
