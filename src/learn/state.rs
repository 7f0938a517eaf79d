//! How a rule hands its arrays to the model file, and takes them back.

use crate::error::Result;
use crate::kernel::DenseRows;

pub(crate) trait Save {
    fn put_floats(&mut self, name: &str, shape: &[usize], values: impl IntoIterator<Item = f32>);

    fn put_rows(&mut self, name: &str, rows: &DenseRows) {
        self.put_floats(
            name,
            &[rows.len(), rows.width()],
            rows.iter().flat_map(|row| &row[..rows.width()]).copied(),
        );
    }
}

/// Each method checks the shape, and that every value is finite.
pub(crate) trait Load {
    fn take_floats(&mut self, name: &str, shape: &[usize]) -> Result<Vec<f32>>;

    fn take_rows(&mut self, name: &str, len: usize, width: usize) -> Result<DenseRows> {
        let values = self.take_floats(name, &[len, width])?;
        Ok(DenseRows::from_array(
            ndarray::aview1(&values)
                .into_shape_with_order((len, width))
                .expect("the shape was checked"),
        ))
    }
}
