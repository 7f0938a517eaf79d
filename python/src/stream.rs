//! A hierarchy that learns from one frame at a time.

use numpy::{IntoPyArray, PyArrayDyn, PyReadonlyArrayDyn};
use pyo3::prelude::*;
use striate::{OnlineHierarchy, Sample, Shape};

use crate::arrays::{self, Array};
use crate::hierarchy::{Hierarchy, Recipe};
use crate::work::{raise, run};

#[pyclass(module = "striate._core")]
pub struct Stream(OnlineHierarchy);

#[pymethods]
impl Stream {
    #[new]
    fn new(recipe: &Recipe, frame: Vec<usize>) -> PyResult<Self> {
        Shape::new(&frame)
            .and_then(|frame| OnlineHierarchy::new(&recipe.0, frame))
            .map(Self)
            .map_err(raise)
    }

    #[staticmethod]
    fn resume(model: &Hierarchy, scale: Option<f64>) -> PyResult<Self> {
        let online = OnlineHierarchy::resume(model.0.clone()).map_err(raise)?;
        match scale {
            Some(scale) => online.rescaled(scale).map(Self).map_err(raise),
            None => Ok(Self(online)),
        }
    }

    fn step<'py>(
        &mut self,
        py: Python<'py>,
        frame: PyReadonlyArrayDyn<f32>,
        threads: usize,
    ) -> PyResult<Option<Array<'py>>> {
        let frame = Sample::new(frame.as_array()).map_err(raise)?;
        Ok(run(py, threads, |_| self.0.step(&frame))?.map(|output| arrays::sample(py, output)))
    }

    fn cut(&mut self) {
        self.0.cut();
    }

    fn output<'py>(&self, py: Python<'py>, layer: usize) -> PyResult<Option<Array<'py>>> {
        Ok(self.0.output(layer).map_err(raise)?.map(|output| arrays::sample(py, output)))
    }

    fn expected<'py>(
        &self,
        py: Python<'py>,
        layer: usize,
    ) -> PyResult<Option<Bound<'py, PyArrayDyn<isize>>>> {
        Ok(self
            .0
            .expected(layer)
            .map_err(raise)?
            .map(|winners| arrays::neurons(&winners).into_pyarray(py)))
    }

    fn hierarchy(&self, py: Python, threads: usize) -> PyResult<Hierarchy> {
        run(py, threads, |_| self.0.hierarchy()).map(Hierarchy)
    }
}
