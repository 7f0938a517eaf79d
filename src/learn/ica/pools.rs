//! The neighbourhoods whose energies are pooled: the matrix `H`, with a row for each pool.

use crate::kernel::{Bank, DenseRows, Row, SparseRows, multiply};
use crate::learn::{NodeRecipe, Rule};

#[derive(Clone, Debug)]
pub(crate) struct Pools {
    pub matrix: DenseRows,
    bank: Bank,
    /// `H`, `Hᵀ`, and `Hᵀ` with its values squared.
    pub members: SparseRows,
    pub owners: SparseRows,
    pub owners_squared: SparseRows,
}

impl Pools {
    /// The pools of a recipe whose neurons are decided. Under plain ICA each neuron has its own.
    pub fn new(recipe: &NodeRecipe) -> Self {
        let neurons = recipe.neurons;
        let matrix = match (&recipe.neighbourhoods, recipe.rule) {
            (Some(rows), _) => DenseRows::from_fn(rows.len(), neurons, |pool, at| rows[pool][at]),
            (_, Rule::Tica) => torus(recipe.map_size(), recipe.window_size()),
            _ => {
                let size = recipe.subspace_size();
                DenseRows::from_fn(neurons / size, neurons, |pool, at| f32::from(at / size == pool))
            }
        };
        let mut transposed = matrix.transposed();
        let (members, owners) = (sparse(&matrix), sparse(&transposed));
        transposed.values_mut().iter_mut().for_each(|weight| *weight *= *weight);
        Self {
            bank: Bank::new(&matrix),
            matrix,
            members,
            owners,
            owners_squared: sparse(&transposed),
        }
    }

    /// For each pair of neurons, from 0 if they are in all the same pools to 1 if they share none.
    pub fn separation(&self) -> DenseRows {
        let shared = self.matrix.outer(&self.matrix);
        let own: Vec<f32> = shared.diagonal().collect();
        DenseRows::from_fn(own.len(), own.len(), |i, j| {
            1.0 - 2.0 * shared.row(i)[j] / (own[i] + own[j])
        })
    }

    /// For each row of sources, the root of each pool's weighted sum of their squares.
    pub fn energies(&self, sources: &DenseRows) -> DenseRows {
        let mut squares = sources.clone();
        multiply(squares.values_mut(), sources.values());
        let mut energies = DenseRows::new(self.matrix.len());
        self.bank.products(squares.view(), &mut energies);
        energies.values_mut().iter_mut().for_each(|energy| *energy = energy.sqrt());
        energies
    }

    /// The neuron that a pool is drawn as.
    pub fn representative(&self, pool: usize) -> usize {
        strongest(&self.members, pool)
    }

    /// The pool that a neuron belongs to most.
    pub fn home(&self, neuron: usize) -> usize {
        strongest(&self.owners, neuron)
    }
}

/// The column of a row's greatest weight: of several, the one on the diagonal or else the first.
fn strongest(matrix: &SparseRows, row: usize) -> usize {
    let (columns, weights) = matrix.entries(row);
    let entries = columns.iter().map(|&column| column as usize).zip(weights).rev();
    let rank = |&(column, weight): &(usize, &f32)| (weight.to_bits(), column == row);
    entries.max_by_key(rank).map_or(0, |(column, _)| column)
}

/// A window around each cell of a grid whose edges wrap around.
fn torus([height, width]: [usize; 2], window: [usize; 2]) -> DenseRows {
    let covers = |centre: usize, at: usize, side: usize, window: usize| {
        (at + side + (window.min(side) - 1) / 2 - centre) % side < window
    };
    DenseRows::from_fn(height * width, height * width, |pool, at| {
        let in_rows = covers(pool / width, at / width, height, window[0]);
        f32::from(in_rows && covers(pool % width, at % width, width, window[1]))
    })
}

fn sparse(matrix: &DenseRows) -> SparseRows {
    let mut sparse = SparseRows::new(matrix.width());
    matrix.iter().for_each(|row| sparse.push(Row::Dense(row)));
    sparse
}
