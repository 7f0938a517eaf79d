//! What a batch tells a node.

use rayon::prelude::*;

use super::{Record, WORTH_THREADS};
use crate::error::{Error, Result};
use crate::kernel::{DenseRows, Row, Winner, add_scaled};

/// For each neuron, the sum and the number of the inputs that it fired for.
///
/// Copies of a node can each [`accumulate`](crate::Node::accumulate) their own rows; the results
/// [`merge`](Statistics::merge), and one [`update`](crate::Node::update) learns from them all.
#[derive(Clone, Debug)]
pub struct Statistics {
    pub(super) sums: DenseRows,
    pub(super) records: Vec<Record>,
    pub(super) offered: u64,
    pub(super) used: u64,
    pub(super) fired: u64,
}

impl Statistics {
    pub(crate) fn new(neurons: usize, inputs: usize) -> Self {
        let (sums, records) = (DenseRows::zeros(neurons, inputs), vec![Record::default(); neurons]);
        Self { sums, records, offered: 0, used: 0, fired: 0 }
    }

    /// Adds the statistics of other rows.
    ///
    /// # Errors
    /// If they came from a node of another shape.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        other.check_shape(&self.sums)?;
        add_scaled(self.sums.values_mut(), other.sums.values(), 1.0);
        self.records.iter_mut().zip(&other.records).for_each(|(own, other)| *own = own.plus(other));
        self.offered += other.offered;
        self.used += other.used;
        self.fired += other.fired;
        Ok(())
    }

    pub(crate) fn check_shape(&self, features: &DenseRows) -> Result<()> {
        let [found, expected] = [&self.sums, features].map(|rows| [rows.len(), rows.width()]);
        if found == expected {
            return Ok(());
        }
        Err(Error::data("statistics", format!("found shape {found:?}, expected {expected:?}")))
    }

    pub(super) fn clear(&mut self) {
        for (sum, record) in self.sums.iter_mut().zip(&mut self.records) {
            if std::mem::take(record).firings > 0.0 {
                sum.fill(0.0);
            }
        }
        (self.offered, self.used, self.fired) = (0, 0, 0);
    }

    pub(super) fn count(&mut self, winner: Winner, fires: bool) {
        let record = &mut self.records[winner.neuron as usize];
        record.wins += 1.0;
        self.used += 1;
        if fires {
            record.firings += 1.0;
            record.error += (1.0 - winner.activation).max(0.0);
            self.fired += 1;
        }
    }

    /// Each thread owns a range of neurons and adds in input order, so sums never depend on threads.
    pub(super) fn add_rows(&mut self, fired: &[(usize, Row)]) {
        let (neurons, stride) = (self.sums.len(), self.sums.stride());
        let work = fired.first().map_or(0, |(_, row)| row.values().len() * fired.len());
        let owned =
            neurons.div_ceil(if work >= WORTH_THREADS { rayon::current_num_threads() } else { 1 });
        self.sums.values_mut().par_chunks_mut(owned * stride).enumerate().for_each(|(at, sums)| {
            for &(neuron, row) in fired {
                let place = neuron.wrapping_sub(at * owned);
                if place < owned {
                    row.add_to(&mut sums[place * stride..][..stride]);
                }
            }
        });
    }
}
