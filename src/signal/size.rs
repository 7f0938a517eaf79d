//! Sizes as people write them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Dims;
use crate::error::{Error, Result};

/// A size along up to three grid axes: `10`, `10x20` (height by width) or `10x10x5` (time last).
///
/// One number stands for every axis. Two, on video, mean a single frame.
///
/// ```
/// use striate::Size;
///
/// assert_eq!("10x10x5".parse::<Size>()?, Size::from([10, 10, 5]));
/// assert_eq!(Size::from(8).to_string(), "8");
/// # Ok::<(), striate::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Written", into = "Written")]
pub struct Size {
    numbers: [usize; 3],
    len: usize,
}

impl Size {
    const EXPECTED: &str = "a size such as 10, 10x20 or 10x10x5";

    fn new(numbers: &[usize]) -> Option<Self> {
        let mut size = Self { numbers: [0; 3], len: numbers.len() };
        size.numbers.get_mut(..numbers.len())?.copy_from_slice(numbers);
        (size.len > 0).then_some(size)
    }

    /// The numbers, in the order written.
    pub fn numbers(&self) -> &[usize] {
        &self.numbers[..self.len]
    }

    /// The size of `dims` on a grid of `axes` axes.
    pub(crate) fn of([time, height, width]: Dims, axes: usize) -> Self {
        match axes {
            0 | 1 => width.into(),
            2 => [height, width].into(),
            _ => [height, width, time].into(),
        }
    }

    /// This size on a grid of `axes` axes, with `neutral` along the axes that it leaves out.
    pub(crate) fn on_grid(self, axes: usize, neutral: usize, key: &str) -> Result<Dims> {
        match (self.numbers(), axes) {
            (&[side], _) if axes > 0 || side == neutral => {
                Ok(std::array::from_fn(|axis| if axis + axes >= 3 { side } else { neutral }))
            }
            (&[height, width], 2 | 3) => Ok([neutral, height, width]),
            (&[height, width, time], 3) => Ok([time, height, width]),
            _ => {
                let expected = [
                    "none, because the data is rows with no grid",
                    "one number, because the data has one grid axis",
                    "height by width, because the data is images",
                ];
                Err(Error::setting(key, format!("found {self}, expected {}", expected[axes])))
            }
        }
    }
}

impl From<usize> for Size {
    fn from(side: usize) -> Self {
        Self { numbers: [side, 0, 0], len: 1 }
    }
}

impl From<[usize; 2]> for Size {
    fn from([height, width]: [usize; 2]) -> Self {
        Self { numbers: [height, width, 0], len: 2 }
    }
}

impl From<[usize; 3]> for Size {
    fn from(numbers: [usize; 3]) -> Self {
        Self { numbers, len: 3 }
    }
}

impl FromStr for Size {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers: Option<Vec<usize>> =
            text.split(['x', 'X', '×']).map(|number| number.trim().parse().ok()).collect();
        let size = numbers.and_then(|numbers| Self::new(&numbers));
        size.ok_or_else(|| {
            Error::setting("size", format!("found {text:?}, expected {}", Self::EXPECTED))
        })
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.numbers().iter().map(usize::to_string).collect::<Vec<_>>().join("x"))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a size such as 10, 10x20 or 10x10x5")]
enum Written {
    Number(usize),
    Text(String),
    List(Vec<usize>),
}

impl From<Size> for Written {
    fn from(size: Size) -> Self {
        match size.numbers() {
            &[side] => Self::Number(side),
            _ => Self::Text(size.to_string()),
        }
    }
}

impl TryFrom<Written> for Size {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        let size = match written {
            Written::Number(side) => Some(side.into()),
            Written::Text(text) => text.parse().ok(),
            Written::List(numbers) => Self::new(&numbers),
        };
        size.ok_or_else(|| format!("expected {}", Self::EXPECTED))
    }
}
