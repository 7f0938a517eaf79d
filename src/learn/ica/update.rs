//! Learning on from sums over rows that are held elsewhere.
//!
//! New rows move the filters by their share of a Newton step. The same rows again and again are a
//! fit in rounds: the second round whitens them, and each later one is a pass of the search.

use super::objective::Contrast;
use super::search::{Search, within_reach};
use super::sphere::Sphere;
use super::sums::{Benches, Curvature, Inputs, Sums};
use super::{Ica, compose, mean_row, rotation_like};
use crate::error::{Error, Result};
use crate::kernel::{BLOCK, DenseRows, Moments, Row, all_finite};
use crate::learn::batch::{Features, in_blocks};
use crate::learn::{Load, NodeRecipe, Save};

/// What some rows have to teach.
#[derive(Clone, Debug)]
pub(crate) struct Evidence {
    sums: Sums,
    moments: Moments,
    /// Whether the moments lack what lies between columns, which a search has no use for.
    is_brief: bool,
}

impl Evidence {
    pub fn merge(&mut self, other: &Self) {
        self.sums.merge(&other.sums);
        self.moments.merge(&other.moments);
        self.is_brief |= other.is_brief;
    }

    pub fn save(&self, file: &mut impl Save) {
        let Sums { values, saturation, moment, curvature, .. } = &self.sums;
        let Curvature { count, bend, relief } = curvature.as_ref().expect("evidence has curvature");
        file.put_counts("curved", &[*count as u64, self.is_brief.into()]);
        for (name, values) in [
            ("values", values),
            ("saturation", saturation),
            ("mean", &self.moments.mean),
            ("covariance", &self.moments.triangle()),
        ] {
            file.put_doubles(name, values);
        }
        for (name, rows) in [("moment", moment), ("bend", bend), ("relief", relief)] {
            file.put_rows(name, rows);
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Rounds {
    /// The count, means and variances of the last rows, by which they are known again.
    last: Option<(usize, Vec<f64>, Vec<f64>)>,
    search: Option<Search>,
    /// Whether a search is under way, here or in the node that this is a worker's copy of.
    is_searching: bool,
}

impl Rounds {
    /// Whether these are the last rows again. They may have been merged in another order.
    fn recognise(&mut self, moments: &Moments) -> bool {
        let (means, variances) = (&moments.mean, moments.variances());
        let is_same = self.last.as_ref().is_some_and(|(count, last_means, last_variances)| {
            let is_close = |at: usize| {
                (means[at] - last_means[at]).powi(2) <= 1e-14 * variances[at]
                    && (variances[at] - last_variances[at]).abs() <= 1e-7 * variances[at]
            };
            *count == moments.count && (0..means.len()).all(is_close)
        });
        self.last = Some((moments.count, means.clone(), variances));
        is_same
    }
}

impl Ica {
    /// The filters whose outputs the objective is of.
    fn weights(&self) -> DenseRows {
        let mut weights = self.features.weights();
        weights.scale_rows(self.spreads.iter().copied());
        weights
    }

    /// `rows` are dense and padded.
    pub fn evidence(&self, rows: &[&[f32]]) -> Evidence {
        let (is_brief, mean) = (self.rounds.is_searching, &self.mean);
        let moments = match is_brief {
            true => Moments::of_columns(rows, mean.width()),
            false => Moments::of(&in_blocks(rows.iter().map(|row| Row::Dense(row)), mean.width())),
        };
        let blocks = Vec::from_iter(rows.chunks(BLOCK).map(|rows| Inputs::Loose { rows, mean }));
        let curved = Some(if is_brief { 16 } else { 3 });
        let sums = Benches::default().pass(&self.objective, &self.weights(), &blocks, curved);
        Evidence { sums, moments, is_brief }
    }

    pub fn save_underway(&self, file: &mut impl Save) {
        file.put_counts("searching", &[self.rounds.is_searching.into()]);
    }

    pub fn load_underway(&mut self, file: &mut impl Load) -> Result<()> {
        self.rounds.is_searching = file.take_sizes("searching", [1])? == [1];
        Ok(())
    }

    pub fn load_evidence(&self, count: usize, file: &mut impl Load) -> Result<Evidence> {
        let (neurons, inputs) = (self.spreads.len(), self.mean.width());
        let [curved, is_brief] = file.take_sizes("curved", [count, 1])?;
        let mut square = |name| file.take_rows(name, neurons, neurons);
        let (moment, bend, relief) = (square("moment")?, square("bend")?, square("relief")?);
        let sums = Sums {
            count,
            values: file.take_doubles("values", self.pools().members.len())?,
            saturation: file.take_doubles("saturation", neurons)?,
            moment,
            curvature: Some(Curvature { count: curved, bend, relief }),
        };
        let triangle = file.take_doubles("covariance", inputs * (inputs + 1) / 2)?;
        Ok(Evidence {
            sums,
            moments: Moments::from_parts(count, file.take_doubles("mean", inputs)?, &triangle),
            is_brief: is_brief == 1,
        })
    }

    /// `share` is the part of all that the node has seen that these rows are.
    pub fn update(&mut self, recipe: &NodeRecipe, evidence: &Evidence, share: f32) -> Result<()> {
        let Evidence { sums, moments, is_brief } = evidence;
        if !all_finite(sums.moment.values()) {
            return Err(Error::data(
                "rows",
                "found values far beyond those learned from, expected the same scale",
            ));
        }
        if !self.rounds.recognise(moments) {
            (self.rounds.search, self.rounds.is_searching) = (None, false);
            // Whether the filters are at rest on these rows is not known.
            self.convergence.converged = false;
            self.convergence.gradient =
                self.convergence.gradient.max(2.0 * self.convergence.tolerance);
            if let Some(preconditioner) = self.objective.preconditioner(sums) {
                self.turn(&within_reach(
                    preconditioner.apply(self.objective.gradient(sums)).scaled(-share),
                ));
            }
            return Ok(());
        }
        let Some(search) = &mut self.rounds.search else {
            return if *is_brief { Ok(()) } else { self.whiten_again(moments) };
        };
        let tolerance = recipe.tolerance_for(sums.count);
        let step = search.tell(&mut self.objective, sums, tolerance);
        self.convergence =
            search.convergence(search.passes, tolerance, self.convergence.rank, recipe.neurons);
        step.iter().for_each(|step| self.turn(step));
        Ok(())
    }

    fn whiten_again(&mut self, moments: &Moments) -> Result<()> {
        let neurons = self.spreads.len();
        let sphere = Sphere::new(moments, neurons)?;
        // Too few rows to whiten by teach no more the second time.
        if sphere.rank < neurons {
            return Ok(());
        }
        let (filters, patterns) = (sphere.filters(neurons), sphere.patterns(neurons));
        let mut weights = rotation_like(&self.features.unit, &patterns)?;
        weights.scale_rows(self.spreads.iter().copied());
        let log_volume = self.spreads.iter().map(|&spread| f64::from(spread).ln()).sum();
        (self.features, self.mixing, self.spreads) =
            compose(&self.objective, weights, [&filters, &patterns])?;
        (self.mean, self.convergence.rank) = (mean_row(&moments.mean), sphere.rank);
        (self.rounds.search, self.rounds.is_searching) = (Some(Search::new(log_volume)), true);
        Ok(())
    }

    /// Moves the filters by `exp(step)`, and the mixing so that it stays their inverse.
    fn turn(&mut self, step: &DenseRows) {
        let mut weights = self.weights();
        weights.turn(step);
        self.mixing.scale_rows(self.spreads.iter().map(|spread| spread.recip()));
        self.mixing.turn(&step.transposed().scaled(-1.0));
        if self.objective.contrast == Contrast::Infomax {
            // A change of a filter's own scale is a change of its spread.
            self.spreads
                .iter_mut()
                .zip(step.diagonal())
                .for_each(|(spread, log)| *spread *= log.exp());
        }
        weights.scale_rows(self.spreads.iter().map(|spread| spread.recip()));
        self.mixing.scale_rows(self.spreads.iter().copied());
        self.features = Features::new(weights);
    }
}
