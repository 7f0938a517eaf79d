//! Independent components, independent subspaces and topographic ICA.
//!
//! ```text
//! z = whiten(x);   y = W z;   J = mean Σ_k g(Σ_i H_ki y_i²)
//! ```
//!
//! `W` is orthogonal, except under infomax. The three rules differ only in the pools `H`.

mod arrange;
mod narrow;
mod objective;
mod pools;
mod search;
mod solve;
mod sphere;
mod sums;
#[cfg(test)]
mod tests;
mod untangle;
mod update;

use rayon::prelude::*;

use self::objective::{Contrast, Objective};
pub(crate) use self::pools::Pools;
use self::solve::Solver;
use self::sphere::Sphere;
use self::sums::Block;
pub(super) use self::update::Evidence;
use self::update::Rounds;
use super::batch::{Features, Report, normal};
use super::{Load, NodeRecipe, Rule, Save};
use crate::error::{Error, Result, counted, require};
use crate::kernel::{
    BLOCK, Bank, DenseRows, Moments, add_scaled, all_finite, multiply, norm, normalise,
    pseudo_inverse,
};

/// How the search for independent components ended.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Convergence {
    /// Whether `gradient` came within `tolerance` before the passes ran out.
    pub converged: bool,
    /// Passes over the inputs.
    pub passes: usize,
    /// The objective, divided by the number of neurons.
    pub objective: f32,
    /// The root mean square of the gradient, for the neuron where that is greatest.
    pub gradient: f32,
    /// What that had to come within.
    pub tolerance: f32,
    /// The number of directions in which the inputs vary. Among more than 1,024 inputs it may be
    /// counted only up to about twice the neurons.
    pub rank: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Ica {
    objective: Objective,
    /// One row.
    pub mean: DenseRows,
    /// Filters whose outputs have unit variance.
    pub features: Features,
    /// What one unit of each output adds to the input.
    pub mixing: DenseRows,
    /// The deviation at which infomax's densities fit each output, and otherwise 1.
    spreads: Vec<f32>,
    pub convergence: Convergence,
    rounds: Rounds,
}

impl Ica {
    /// Lowers the recipe's neurons to the rank of `rows`, if that is less and the rule allows it.
    pub fn solve(
        recipe: &mut NodeRecipe,
        rows: Vec<DenseRows>,
        start: Option<&DenseRows>,
        seed: u64,
        report: Report,
    ) -> Result<Self> {
        let count = rows.iter().map(DenseRows::len).sum();
        let (sphere, mean) = match narrow::sphere(&rows, recipe.neurons, seed, report)? {
            Some(found) => found,
            None => {
                let moments = Moments::of(&rows);
                (Sphere::new(&moments, recipe.neurons)?, mean_row(&moments.mean))
            }
        };
        recipe.neurons = neurons_for(recipe, sphere.rank, count, start.is_some())?;
        let neurons = recipe.neurons;
        let (filters, patterns) = (sphere.filters(neurons), sphere.patterns(neurons));
        let size = f64::from(filters.largest().max(patterns.largest()).max(mean.largest()));
        if size > 1e36 {
            return Err(Error::data(
                "rows",
                "found values at the ends of f32's range, expected a spread of 1e-30 to 1e30",
            ));
        }
        report(0.0)?;
        let blocks: Vec<Block> =
            rows.into_par_iter().map(|rows| whitened_block(rows, &mean, &filters)).collect();
        let weights = match start {
            Some(start) => rotation_like(start, &patterns)?,
            None => {
                normal(neurons, neurons, seed).orthonormal().unwrap_or(DenseRows::identity(neurons))
            }
        };

        let tolerance = recipe.tolerance_for(count);
        let mut solver = Solver::new(recipe, &blocks, weights, report);
        if start.is_none() && neurons > 1 {
            solver.explore(seed)?;
        }
        let search = solver.descend(tolerance, seed)?;
        let passes = solver.passes();
        let Solver { mut objective, mut weights, .. } = solver;
        if !recipe.rule.has_pools() && start.is_none() {
            sort_by_power(&mut weights, &mut objective.signs, &patterns);
        }
        let convergence = search.convergence(passes, tolerance, sphere.rank, neurons);
        let (features, mixing, spreads) = compose(&objective, weights, [&filters, &patterns])?;
        let rounds = Rounds::default();
        Ok(Self { objective, mean, features, mixing, spreads, convergence, rounds })
    }

    pub fn load(recipe: &NodeRecipe, unit: DenseRows, file: &mut impl Load) -> Result<Self> {
        let (neurons, inputs) = (unit.len(), unit.width());
        let signs = file.take_floats("signs", &[neurons])?;
        require(signs.iter().all(|sign| sign.abs() == 1.0), "signs", "other values", "1 and -1")?;
        let spreads = file.take_floats("spreads", &[neurons])?;
        require(
            spreads.iter().all(|&spread| spread > 0.0),
            "spreads",
            "other values",
            "positive ones",
        )?;
        let end = file.take_floats("convergence", &[5])?;
        Ok(Self {
            objective: Objective { signs, ..Objective::new(recipe) },
            mean: file.take_rows("mean", 1, inputs)?,
            features: Features::load(unit, file)?,
            mixing: file.take_rows("mixing", neurons, inputs)?,
            spreads,
            convergence: Convergence {
                converged: end[2] <= end[3],
                passes: end[0] as usize,
                objective: end[1],
                gradient: end[2],
                tolerance: end[3],
                rank: end[4] as usize,
            },
            rounds: Rounds::default(),
        })
    }

    pub fn save(&self, file: &mut impl Save) {
        let Convergence { passes, objective, gradient, tolerance, rank, .. } = self.convergence;
        self.features.save(file);
        file.put_rows("mean", &self.mean);
        file.put_rows("mixing", &self.mixing);
        file.put_floats("signs", &[self.spreads.len()], self.objective.signs.iter().copied());
        file.put_floats("spreads", &[self.spreads.len()], self.spreads.iter().copied());
        file.put_floats(
            "convergence",
            &[5],
            [passes as f32, objective, gradient, tolerance, rank as f32],
        );
    }

    pub fn pools(&self) -> &Pools {
        &self.objective.pools
    }

    /// The sources of `rows`, which are left centred.
    pub fn respond(&self, rows: &mut DenseRows) -> DenseRows {
        centre(rows, &self.mean);
        let mut sources = DenseRows::new(self.spreads.len());
        self.features.bank.products(rows.view(), &mut sources);
        let lengths = &self.features.lengths;
        sources.iter_mut().for_each(|row| multiply(&mut row[..lengths.len()], lengths));
        sources
    }
}

fn neurons_for(recipe: &NodeRecipe, rank: usize, count: usize, is_fixed: bool) -> Result<usize> {
    let size = recipe.subspace_size();
    let least = if is_fixed || recipe.rule == Rule::Tica { recipe.neurons } else { size };
    if rank >= least {
        return Ok(recipe.neurons.min(rank / size * size));
    }
    let (found, samples) = (counted(rank, "direction"), counted(count, "sample"));
    let remedy = match rank {
        0 => "some variation".into(),
        _ => {
            format!("one for each of {least} neurons; use fewer neurons, or inputs that vary more")
        }
    };
    Err(Error::data("rows", format!("the data ({samples}) varies in {found}, expected {remedy}")))
}

fn mean_row(means: &[f64]) -> DenseRows {
    DenseRows::from_fn(1, means.len(), |_, input| means[input] as f32)
}

fn centre(rows: &mut DenseRows, mean: &DenseRows) {
    rows.iter_mut().for_each(|row| add_scaled(row, mean.values(), -1.0));
}

fn whitened_block(mut rows: DenseRows, mean: &DenseRows, filters: &DenseRows) -> Block {
    let (mut block, mut white) = (Block::new(rows.width()), DenseRows::new(BLOCK));
    block.fill(&mut rows, mean);
    block.inputs.products(filters.view(), &mut white);
    Block { inputs: Bank::of_columns(&white), ..block }
}

/// The rotation of whitened inputs whose outputs are most like those of `filters`.
fn rotation_like(filters: &DenseRows, patterns: &DenseRows) -> Result<DenseRows> {
    let mut weights = Bank::new(patterns).shared_products(filters);
    weights.iter_mut().for_each(|row| _ = normalise(row));
    weights.orthonormal().ok_or_else(|| {
        Error::data("features", "found rows whose outputs are dependent, expected independent ones")
    })
}

/// Puts first the components that account for most of the inputs' variance.
fn sort_by_power(weights: &mut DenseRows, signs: &mut Vec<f32>, patterns: &DenseRows) {
    let powers: Vec<f32> = weights.times(patterns).iter().map(norm).collect();
    let mut order: Vec<usize> = (0..powers.len()).collect();
    order.sort_by(|&a, &b| powers[b].total_cmp(&powers[a]));
    *weights = weights.select(&order);
    *signs = order.iter().map(|&at| signs[at]).collect();
}

/// The filters, the mixing and the spreads of `weights` on inputs whitened by `filters`.
fn compose(
    objective: &Objective,
    mut weights: DenseRows,
    [filters, patterns]: [&DenseRows; 2],
) -> Result<(Features, DenseRows, Vec<f32>)> {
    let mut spreads = vec![1.0; weights.len()];
    let inverse = if objective.contrast == Contrast::Infomax {
        spreads = weights.iter().map(norm).collect();
        weights.scale_rows(spreads.iter().map(|spread| spread.recip()));
        pseudo_inverse(&weights)
    } else {
        Some(weights.clone())
    };
    let mixing =
        inverse.map(|inverse| inverse.times(patterns)).filter(|mixing| all_finite(mixing.values()));
    let mixing =
        mixing.ok_or_else(|| Error::data("rows", "their unmixing could not be inverted"))?;
    Ok((Features::new(weights.times(filters)), mixing, spreads))
}
