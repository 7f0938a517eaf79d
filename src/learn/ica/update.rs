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
use crate::random;

/// What some rows have to teach.
#[derive(Clone, Debug)]
pub(crate) struct Evidence {
    sums: Sums,
    /// `None` during a search, which has no use for them.
    moments: Option<Moments>,
    /// The wrapping sum of the rows' hashes, so the same in whatever order they were merged.
    identity: u64,
}

impl Evidence {
    pub fn merge(&mut self, other: &Self) {
        self.sums.merge(&other.sums);
        match (&mut self.moments, &other.moments) {
            (Some(own), Some(other)) => own.merge(other),
            (own, _) => *own = None,
        }
        self.identity = self.identity.wrapping_add(other.identity);
    }

    pub fn save(&self, file: &mut impl Save) {
        let Sums { values, saturation, moment, curvature, .. } = &self.sums;
        let Curvature { count, bend, relief } = curvature.as_ref().expect("evidence has curvature");
        file.put_counts("curved", &[*count as u64, self.moments.is_none().into()]);
        file.put_counts("identity", &[self.identity]);
        file.put_doubles("values", values);
        file.put_doubles("saturation", saturation);
        if let Some(moments) = &self.moments {
            file.put_doubles("mean", &moments.mean);
            file.put_doubles("covariance", &moments.triangle());
        }
        for (name, rows) in [("moment", moment), ("bend", bend), ("relief", relief)] {
            file.put_rows(name, rows);
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Rounds {
    /// The identity of the last rows, unless they were a stream's.
    last: Option<u64>,
    search: Option<Search>,
    /// Whether a search is under way, here or in the node that this is a worker's copy of.
    is_searching: bool,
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
        let (is_searching, mean) = (self.rounds.is_searching, &self.mean);
        let moments = (!is_searching)
            .then(|| Moments::of(&in_blocks(rows.iter().map(|row| Row::Dense(row)), mean.width())));
        let blocks = Vec::from_iter(rows.chunks(BLOCK).map(|rows| Inputs::Loose { rows, mean }));
        let curved = Some(if is_searching { 16 } else { 3 });
        let sums = Benches::default().pass(&self.objective, &self.weights(), &blocks, curved);
        let hash = |row: &&[f32]| {
            let checksum = crc32fast::hash(bytemuck::cast_slice(&row[..mean.width()]));
            random::derive(checksum.into(), &[0])
        };
        Evidence { sums, moments, identity: rows.iter().map(hash).fold(0, u64::wrapping_add) }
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
        let [curved, is_searching] = file.take_sizes("curved", [count, 1])?;
        let mut square = |name| file.take_rows(name, neurons, neurons);
        let (moment, bend, relief) = (square("moment")?, square("bend")?, square("relief")?);
        let sums = Sums {
            count,
            values: file.take_doubles("values", self.pools().members.len())?,
            saturation: file.take_doubles("saturation", neurons)?,
            moment,
            curvature: Some(Curvature { count: curved, bend, relief }),
        };
        let moments = match is_searching {
            0 => {
                let triangle = file.take_doubles("covariance", inputs * (inputs + 1) / 2)?;
                Some(Moments::from_parts(count, file.take_doubles("mean", inputs)?, &triangle))
            }
            _ => None,
        };
        Ok(Evidence { sums, moments, identity: file.take_counts("identity", 1)?[0] })
    }

    /// `share` is the part of all that the node has seen that these rows are. Those of a stream are
    /// new even if they come twice. Otherwise, exactly the last rows again are a round of a fit.
    pub fn update(
        &mut self,
        recipe: &NodeRecipe,
        evidence: &Evidence,
        share: f32,
        is_stream: bool,
    ) -> Result<()> {
        let Evidence { sums, moments, identity } = evidence;
        if !all_finite(sums.moment.values()) {
            return Err(Error::data(
                "rows",
                "found values far beyond those learned from, expected the same scale",
            ));
        }
        let last = std::mem::replace(&mut self.rounds.last, (!is_stream).then_some(*identity));
        if is_stream || last != Some(*identity) {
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
            return moments.as_ref().map_or(Ok(()), |moments| self.whiten_again(moments));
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
