//! The choices that a file does not make for itself.

use std::str::FromStr;

use super::Axes;
use crate::error::{Error, Result, one_of};

/// How to read data.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The meaning of an array's axes. By default it is told from the shape, if that is clear.
    pub axes: Option<Axes>,
    /// The array to take from a `.mat` or `.npz` file that has several.
    pub variable: Option<String>,
    /// Whether a folder of pictures, or an array of grey ones, is the frames of a clip.
    pub frames: bool,
    /// Whether an array of two or three axes is sounds: n × t, or n × t × channels.
    pub sounds: bool,
    /// Whether to leave out pictures, clips and sounds that cannot be read, which are otherwise an error.
    pub skip_unreadable: bool,
    /// How to read tables.
    pub table: TableOptions,
}

impl ReadOptions {
    /// The axes of an array of this shape, if they are given or follow from `frames` or `sounds`.
    pub fn axes_of(&self, shape: &[usize]) -> Option<Axes> {
        match (&self.axes, shape.len()) {
            (Some(axes), _) => Some(axes.clone()),
            _ if self.frames => Axes::of_one_clip(shape),
            (None, axes @ 2..=3) if self.sounds => "ntc"[..axes].parse().ok(),
            _ => None,
        }
    }
}

/// How to read a [`Table`](super::Table). A column is given by its name, or its number from 1.
#[derive(Clone, Debug, Default)]
pub struct TableOptions {
    /// The column of labels, which is not learned from.
    pub label: Option<String>,
    /// Other columns not to learn from.
    pub ignore: Vec<String>,
    /// Columns to learn from even though they are called class, label or id, or have no name.
    pub keep: Vec<String>,
    /// Whether the first row is a header. By default that is told from its cells.
    pub header: Option<bool>,
    /// What to do about empty cells.
    pub missing: Missing,
    /// The decimal mark, where the numbers leave it in doubt.
    pub decimal: Option<Decimal>,
}

/// What to do about a cell that is empty, `?`, `NA` or the like.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Missing {
    /// Refuse the table, naming the row and the column.
    #[default]
    Refuse,
    /// Leave out the row.
    Drop,
    /// Use the mean of the column.
    Mean,
}

/// The mark before a number's fraction. The other one may group its thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decimal {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

impl FromStr for Missing {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        one_of(
            "missing",
            text,
            [("refuse", Self::Refuse), ("drop", Self::Drop), ("mean", Self::Mean)],
        )
    }
}

impl FromStr for Decimal {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        one_of("decimal", text, [("point", Self::Point), ("comma", Self::Comma)])
    }
}
