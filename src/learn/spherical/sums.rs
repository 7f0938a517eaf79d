//! What a batch tells a node.

use rayon::prelude::*;

use super::{Record, WORTH_THREADS};
use crate::error::Result;
use crate::kernel::{DenseRows, Row, Winner, add_scaled};
use crate::learn::{Clock, Load, Save};

#[derive(Clone, Debug)]
pub(crate) struct Sums {
    /// For each neuron, the sum of the inputs that it fired for.
    pub inputs: DenseRows,
    pub records: Vec<Record>,
    pub clock: Clock,
}

impl Sums {
    pub fn new(neurons: usize, inputs: usize) -> Self {
        Self {
            inputs: DenseRows::zeros(neurons, inputs),
            records: vec![Record::default(); neurons],
            clock: Clock::default(),
        }
    }

    pub fn save(&self, file: &mut impl Save) {
        file.put_rows("inputs", &self.inputs);
        Record::save(&self.records, file);
        self.clock.save(file);
    }

    pub fn load(neurons: usize, inputs: usize, file: &mut impl Load) -> Result<Self> {
        let inputs = file.take_rows("inputs", neurons, inputs)?;
        Ok(Self { inputs, records: Record::load(neurons, file)?, clock: Clock::load(file)? })
    }

    pub fn merge(&mut self, other: &Self) {
        add_scaled(self.inputs.values_mut(), other.inputs.values(), 1.0);
        self.records.iter_mut().zip(&other.records).for_each(|(own, other)| *own = own.plus(other));
        self.clock += other.clock;
    }

    pub fn clear(&mut self) {
        for (sum, record) in self.inputs.iter_mut().zip(&mut self.records) {
            if std::mem::take(record).firings > 0.0 {
                sum.fill(0.0);
            }
        }
        self.clock = Clock::default();
    }

    pub(super) fn count(&mut self, winner: Winner, fires: bool) {
        let record = &mut self.records[winner.neuron as usize];
        record.wins += 1.0;
        self.clock.used += 1;
        if fires {
            record.firings += 1.0;
            record.error += (1.0 - winner.activation).max(0.0);
            self.clock.fired += 1;
            self.clock.firings += 1;
        }
    }

    /// Each thread owns a range of neurons and adds in input order, so sums never depend on threads.
    pub(super) fn add_rows(&mut self, fired: &[(usize, Row)]) {
        let (neurons, stride) = (self.inputs.len(), self.inputs.stride());
        let work = fired.first().map_or(0, |(_, row)| row.values().len() * fired.len());
        let owned =
            neurons.div_ceil(if work >= WORTH_THREADS { rayon::current_num_threads() } else { 1 });
        self.inputs.values_mut().par_chunks_mut(owned * stride).enumerate().for_each(
            |(at, sums)| {
                for &(neuron, row) in fired {
                    let place = neuron.wrapping_sub(at * owned);
                    if place < owned {
                        row.add_to(&mut sums[place * stride..][..stride]);
                    }
                }
            },
        );
    }
}
