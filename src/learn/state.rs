//! How a rule hands its arrays to the model file, and takes them back.

use crate::error::{Result, require};
use crate::kernel::DenseRows;

pub(crate) trait Save {
    fn put_floats(&mut self, name: &str, shape: &[usize], values: impl IntoIterator<Item = f32>);

    fn put_counts(&mut self, name: &str, counts: &[u64]);

    fn put_doubles(&mut self, name: &str, values: &[f64]) {
        self.put_counts(name, bytemuck::cast_slice(values));
    }

    fn put_rows(&mut self, name: &str, rows: &DenseRows);
}

/// Each method checks the shape, and that every value is finite.
pub(crate) trait Load {
    fn take_floats(&mut self, name: &str, shape: &[usize]) -> Result<Vec<f32>>;

    fn take_counts(&mut self, name: &str, len: usize) -> Result<Vec<u64>>;

    /// A few counts, none of which may be more than `most`.
    fn take_sizes<const N: usize>(&mut self, name: &str, most: [usize; N]) -> Result<[usize; N]> {
        let counts = self.take_counts(name, N)?;
        let is_within = counts.iter().zip(most).all(|(&count, most)| count <= most as u64);
        require(is_within, name, format!("{counts:?}"), format!("at most {most:?}"))?;
        Ok(std::array::from_fn(|at| counts[at] as usize))
    }

    fn take_doubles(&mut self, name: &str, len: usize) -> Result<Vec<f64>> {
        let values: Vec<f64> = bytemuck::cast_vec(self.take_counts(name, len)?);
        require(
            values.iter().all(|value| value.is_finite()),
            name,
            "NaN or infinity",
            "finite numbers",
        )?;
        Ok(values)
    }

    fn take_rows(&mut self, name: &str, len: usize, width: usize) -> Result<DenseRows> {
        let values = self.take_floats(name, &[len, width])?;
        Ok(DenseRows::from_array(
            ndarray::aview1(&values)
                .into_shape_with_order((len, width))
                .expect("the shape was checked"),
        ))
    }
}
