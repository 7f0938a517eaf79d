//! The counting that every rule does.

use serde::{Deserialize, Serialize};

use super::{Load, Save};
use crate::error::Result;

/// Counts of inputs: in a batch, or since learning began.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Clock {
    /// Drawn, blank ones included.
    pub offered: u64,
    /// Not blank.
    pub used: u64,
    /// Made at least one neuron fire.
    pub fired: u64,
    /// Firings of all neurons together.
    pub firings: u64,
}

impl Clock {
    pub fn save(self, file: &mut impl Save) {
        file.put_counts("clock", &[self.offered, self.used, self.fired, self.firings]);
    }

    pub fn load(file: &mut impl Load) -> Result<Self> {
        let [offered, used, fired, firings] =
            file.take_sizes("clock", [usize::MAX >> 2; 4])?.map(|count| count as u64);
        Ok(Self { offered, used, fired, firings })
    }
}

impl std::ops::AddAssign for Clock {
    fn add_assign(&mut self, other: Self) {
        self.offered += other.offered;
        self.used += other.used;
        self.fired += other.fired;
        self.firings += other.firings;
    }
}

/// How far a node's learning has come.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tally {
    pub clock: Clock,
    /// Neurons moved because they were idle or redundant.
    pub replaced: u64,
    /// The value of `clock.offered` at which neurons are next recruited or reviewed.
    pub next_review: u64,
    /// The value of `clock.used` after the batch in which each neuron last fired, or 0.
    pub last_fired: Vec<u64>,
    /// The value of `clock.offered` when the present run began.
    pub began: u64,
}

impl Tally {
    pub fn new(neurons: usize) -> Self {
        Self { last_fired: vec![0; neurons], ..Self::default() }
    }

    /// Counts a batch, given each neuron's firings in it.
    pub fn advance(&mut self, batch: Clock, firings: impl Iterator<Item = f32>) {
        self.clock += batch;
        for (last_fired, _) in
            self.last_fired.iter_mut().zip(firings).filter(|&(_, firings)| firings > 0.0)
        {
            *last_fired = self.clock.used;
        }
    }

    /// The neurons that have not fired for more than `patience` inputs.
    pub fn idle(&self, patience: u64) -> impl Iterator<Item = usize> {
        (0..self.last_fired.len())
            .filter(move |&neuron| self.clock.used - self.last_fired[neuron] > patience)
    }

    /// The number that have fired in the later half of learning.
    pub fn in_use(&self) -> usize {
        self.last_fired.iter().filter(|&&time| time > self.clock.used / 2).count()
    }

    /// Whether a run of `samples` is in its last fifth, when a neuron moved would have no time to settle.
    pub fn is_ending(&self, samples: Option<usize>) -> bool {
        samples.is_some_and(|samples| {
            (samples as u64 * 4 / 5..=samples as u64).contains(&(self.clock.offered - self.began))
        })
    }
}
