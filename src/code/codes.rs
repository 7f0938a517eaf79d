//! Sparse codes, a row for each signal.

use ndarray::{Array2, ArrayView2};
use rayon::prelude::*;

use crate::error::{Error, Result};
use crate::kernel::{Row, SparseRows, add_scaled};

/// A matrix (signals × atoms) in compressed sparse rows, with each row's columns in order.
///
/// ```
/// use ndarray::array;
/// use striate::Codes;
///
/// let codes = Codes::from_dense(array![[0.0, 2.0, 0.0], [1.0, 0.0, -1.0]].view());
/// assert_eq!(codes.row(1), (&[0, 2][..], &[1.0, -1.0][..]));
/// assert_eq!(codes.into_parts(), (vec![0, 1, 3], vec![1, 0, 2], vec![2.0, 1.0, -1.0]));
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Codes {
    atoms: usize,
    starts: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<f32>,
}

impl Codes {
    pub(crate) fn join(atoms: usize, blocks: &[SparseRows]) -> Self {
        let (rows, nonzeros) = blocks.iter().fold((0, 0), |(rows, nonzeros), block| {
            (rows + block.len(), nonzeros + block.nonzeros())
        });
        let mut codes = Self {
            atoms,
            starts: Vec::with_capacity(rows + 1),
            columns: Vec::with_capacity(nonzeros),
            values: Vec::with_capacity(nonzeros),
        };
        codes.starts.push(0);
        for (starts, columns, values) in blocks.iter().map(SparseRows::parts) {
            let offset = codes.values.len();
            codes.starts.extend(starts[1..].iter().map(|start| start + offset));
            codes.columns.extend_from_slice(columns);
            codes.values.extend_from_slice(values);
        }
        codes
    }

    /// The non-zeros of a matrix.
    pub fn from_dense(matrix: ArrayView2<f32>) -> Self {
        let mut rows = SparseRows::new(matrix.ncols());
        for row in matrix.rows() {
            rows.push(Row::Dense(
                row.as_standard_layout().as_slice().expect("the layout is standard"),
            ));
        }
        Self::join(matrix.ncols(), &[rows])
    }

    /// The signals and the atoms.
    pub fn dim(&self) -> (usize, usize) {
        (self.starts.len() - 1, self.atoms)
    }

    /// The non-zeros in all rows together.
    pub fn nonzeros(&self) -> usize {
        self.values.len()
    }

    /// The atoms that a signal uses, and their coefficients.
    ///
    /// # Panics
    /// If there is no such row.
    pub fn row(&self, index: usize) -> (&[u32], &[f32]) {
        let span = self.starts[index]..self.starts[index + 1];
        (&self.columns[span.clone()], &self.values[span])
    }

    /// The whole matrix, zeros included.
    pub fn to_dense(&self) -> Array2<f32> {
        self.map_rows(self.atoms, |row, column, value| row[column] = value)
    }

    /// The signals that the codes stand for, given the atoms (atoms × inputs).
    ///
    /// # Errors
    /// If the number of atoms is not that of the codes.
    pub fn decode(&self, atoms: ArrayView2<f32>) -> Result<Array2<f32>> {
        if atoms.nrows() != self.atoms || atoms.is_empty() {
            return Err(Error::data(
                "atoms",
                format!("found shape {:?}, expected {} rows", atoms.shape(), self.atoms),
            ));
        }
        let (inputs, atoms) = (atoms.ncols(), atoms.as_standard_layout());
        let atoms = atoms.as_slice().expect("the layout is standard");
        Ok(self.map_rows(inputs, |row, atom, value| {
            add_scaled(row, &atoms[atom * inputs..][..inputs], value)
        }))
    }

    fn map_rows(&self, width: usize, add: impl Fn(&mut [f32], usize, f32) + Sync) -> Array2<f32> {
        let mut values = vec![0.0; self.dim().0 * width];
        values.par_chunks_mut(width.max(1)).enumerate().with_min_len(256).for_each(
            |(index, row)| {
                let (columns, values) = self.row(index);
                columns
                    .iter()
                    .zip(values)
                    .for_each(|(&column, &value)| add(row, column as usize, value));
            },
        );
        Array2::from_shape_vec((self.dim().0, width), values).expect("a row for each row")
    }

    /// What SciPy calls `indptr`, `indices` and `data`.
    pub fn into_parts(self) -> (Vec<usize>, Vec<u32>, Vec<f32>) {
        (self.starts, self.columns, self.values)
    }
}
