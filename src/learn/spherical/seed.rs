//! The features that learning starts from.

use std::collections::{BinaryHeap, HashSet};
use std::hash::{DefaultHasher, Hasher};

use super::{Spherical, split};
use crate::error::{Error, Result, counted};
use crate::kernel::{Bank, DenseRows, Row, Rows, normalise};
use crate::learn::{NodeRecipe, Start};

/// Inputs searched for crowded places.
const SEARCHED: usize = 512;

/// Among more neurons than this a bad start matters little, and the search would cost much.
pub(super) const MOST_TO_PLACE: usize = SEARCHED / 8;

impl Spherical {
    /// Starts a node from batches of unit-length inputs, reading no more of them than it needs.
    pub fn seeded(
        recipe: &NodeRecipe,
        seed: u64,
        inputs: usize,
        mut batches: impl Iterator<Item = Rows>,
    ) -> Result<Self> {
        let neurons = recipe.neurons;
        let mut first = DenseRows::new(inputs);
        let wanted =
            if recipe.start == Start::Data && neurons <= MOST_TO_PLACE { SEARCHED } else { 1 };
        while first.len() < wanted
            && let Some(batch) = batches.next()
        {
            batch.iter().for_each(|row| first.push(row));
        }
        if first.len() == 0 {
            return Err(Error::data("rows", "every input is blank, expected some that vary"));
        }
        if recipe.start == Start::Ones {
            let mut features = DenseRows::zeros(neurons, inputs);
            for feature in features.iter_mut() {
                feature[..inputs].fill(1.0);
                normalise(feature);
            }
            return Ok(Self::new(recipe, seed, features, neurons));
        }

        let mut distinct =
            Distinct { rows: DenseRows::new(inputs), seen: HashSet::new(), wanted: neurons };
        if neurons <= MOST_TO_PLACE {
            distinct.extend(
                crowded_places(&first, neurons).into_iter().map(|at| Row::Dense(first.row(at))),
            );
        }
        distinct.extend(first.iter().map(Row::Dense));
        while distinct.rows.len() < neurons {
            let Some(batch) = batches.next() else {
                let found = distinct.rows.len();
                let problem = format!(
                    "the data has only {}, expected one for each of {neurons} neurons; set neurons to {found} or fewer",
                    counted(found, "direction")
                );
                return Err(Error::data("rows", problem));
            };
            distinct.extend(batch.iter());
        }
        Ok(Self::new(recipe, seed, distinct.rows, split::first_recruits(recipe)))
    }
}

/// The first few inputs that differ in direction.
struct Distinct {
    rows: DenseRows,
    seen: HashSet<u64>,
    wanted: usize,
}

impl Distinct {
    fn extend<'a>(&mut self, rows: impl Iterator<Item = Row<'a>>) {
        for row in rows {
            if self.rows.len() == self.wanted {
                return;
            }
            // Cosines in f32 cannot tell apart directions much closer than this rounding does.
            let mut hasher = DefaultHasher::new();
            row.for_each_nonzero(|column, value| {
                let level = (value * 4099.0) as i32;
                if level != 0 {
                    hasher.write_u64((column as u64) << 32 | u64::from(level as u32));
                }
            });
            if self.seen.insert(hasher.finish()) {
                self.rows.push(row);
            }
        }
    }
}

/// Up to `count` rows that together lie near as many others as possible. An outlier is near
/// nothing, so unlike in k-means++ it is picked last.
fn crowded_places(rows: &DenseRows, count: usize) -> Vec<usize> {
    let mut rows = rows.clone();
    let len = rows.len().min(SEARCHED);
    rows.resize(len);
    let mut nearness = DenseRows::new(len);
    Bank::new(&rows).products(rows.view(), &mut nearness);

    // "Near" is the usual distance to the neighbour that is a quarter of a cluster away.
    let neighbour = (len / (4 * count)).max(2).min(len - 1);
    let descending = |a: &f32, b: &f32| b.total_cmp(a);
    let to_neighbour =
        |row: &[f32]| *row[..len].to_vec().select_nth_unstable_by(neighbour, descending).1;
    let mut cosines: Vec<f32> =
        nearness.iter().step_by(len.div_ceil(128)).map(to_neighbour).collect();
    let middle = cosines.len() / 2;
    let reach = (1.0 - *cosines.select_nth_unstable_by(middle, descending).1).max(1e-6);
    for cosine in nearness.iter_mut().flat_map(|row| &mut row[..len]) {
        *cosine = ((*cosine - 1.0) / reach).max(-30.0).exp();
    }

    // A row's gain only falls as others are picked, so a stale gain is an upper bound. Gains are
    // not negative, so their bits sort as they do.
    let mut covered = vec![0.0; len];
    let gain = |row: usize, covered: &[f32]| {
        nearness
            .row(row)
            .iter()
            .zip(covered)
            .map(|(near, covered)| (near - covered).max(0.0))
            .sum::<f32>()
            .to_bits()
    };
    let mut queue: BinaryHeap<(u32, usize)> =
        (0..len).map(|row| (gain(row, &covered), row)).collect();
    let mut picked = Vec::new();
    while picked.len() < count
        && let Some((_, row)) = queue.pop()
    {
        let fresh = (gain(row, &covered), row);
        if queue.peek().is_some_and(|&next| next > fresh) {
            queue.push(fresh);
        } else {
            covered
                .iter_mut()
                .zip(nearness.row(row))
                .for_each(|(covered, &near)| *covered = covered.max(near));
            picked.push(row);
        }
    }
    picked
}
