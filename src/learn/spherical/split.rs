//! Recruiting by splitting: a large node starts small, and halves its worst clusters as it goes.
//! It reaches a given quality with several times fewer inputs than if it started whole.

use rand_distr::{Distribution, StandardNormal};

use super::Spherical;
use super::seed::MOST_TO_PLACE;
use crate::kernel::{Bank, add_scaled, normalise};
use crate::learn::{NodeRecipe, Start};
use crate::random;

/// The neurons in play at the start.
pub(super) fn first_recruits(recipe: &NodeRecipe) -> usize {
    let long_enough = recipe
        .samples
        .is_some_and(|samples| samples >= 20 * recipe.neurons.max(2 * recipe.batch_size()));
    let grows = recipe.recruit
        && recipe.start == Start::Data
        && recipe.neurons > MOST_TO_PLACE
        && long_enough;
    if grows { recipe.neurons.div_ceil(8) } else { recipe.neurons }
}

/// Inputs between rounds of splitting.
pub(super) fn interval(recipe: &NodeRecipe) -> u64 {
    (recipe.samples.unwrap_or(200 * recipe.neurons) as u64 / 40).max(1)
}

impl Spherical {
    /// Recruits more neurons, if some are waiting and it is time.
    pub(super) fn grow(&mut self) {
        let (recruited, neurons) = (self.bank.neurons(), self.features.len());
        if recruited == neurons || self.tally.clock.offered < self.tally.next_review {
            return;
        }
        let wanted = neurons.min(recruited + recruited.div_ceil(7));
        let places: Vec<usize> = (recruited..wanted).collect();
        // Where no cluster can be split, the waiting neurons join with the inputs that they hold.
        self.split_worst(&places);
        self.bank = Bank::of_first(&self.features, wanted);
        self.tally.next_review += interval(&self.recipe);
    }

    /// Splits the clusters with the most error, giving each one's other half to one of `places`.
    /// Returns how many could be split. The bank is left stale.
    pub(super) fn split_worst(&mut self, places: &[usize]) -> usize {
        let records = &self.records;
        let spread = |&neuron: &usize| records[neuron].error > 1e-6 * records[neuron].firings;
        let mut worst: Vec<usize> = (0..self.bank.neurons()).filter(spread).collect();
        worst.retain(|neuron| places.binary_search(neuron).is_err());
        worst.sort_by(|&a, &b| records[b].error.total_cmp(&records[a].error));

        let mut rng = random::generator(self.seed, &[self.tally.clock.offered]);
        let (mut apart, inputs) = (vec![0.0; self.features.stride()], self.features.width());
        for (&parent, &child) in worst.iter().zip(places) {
            apart[..inputs].fill_with(|| StandardNormal.sample(&mut rng));
            normalise(&mut apart);

            self.features.copy_row(parent, child);
            for (neuron, side) in [(parent, 0.05), (child, -0.05)] {
                add_scaled(self.features.row_mut(neuron), &apart, side);
                normalise(self.features.row_mut(neuron));
            }
            self.records[parent] = self.records[parent].times(0.5);
            self.records[child] = self.records[parent];
            self.tally.last_fired[child] = self.tally.last_fired[parent];
            self.thresholds.copy(parent, child);
        }
        worst.len().min(places.len())
    }
}
