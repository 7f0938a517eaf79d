//! CIFAR's binary batches: for each image its label, or in CIFAR-100 a coarse and a fine one, and
//! then 32 rows of 32 red values, of green ones and of blue ones.

use std::io::Read;
use std::path::Path;

use super::array::{RawArray, StoredArray};
use super::element::{Element, Number};
use crate::error::{Error, Result};
use crate::limits;

const PIXELS: usize = 3 * 32 * 32;

pub(super) fn has_name(name: &str) -> bool {
    name.strip_suffix(".bin").is_some_and(|stem| {
        stem.starts_with("data_batch") || matches!(stem, "test_batch" | "train" | "test")
    })
}

pub(super) fn read(path: &Path) -> Result<(StoredArray, Vec<String>)> {
    let mut records = Vec::new();
    super::format::open(path)?
        .take(limits::ARRAY_BYTES)
        .read_to_end(&mut records)
        .map_err(Error::reading(path))?;
    let fits = |labels: usize, classes: u8| {
        records.len().is_multiple_of(labels + PIXELS)
            && records.chunks(labels + PIXELS).all(|record| record[labels - 1] < classes)
    };
    let Some((labels, _)) =
        [(1, 10), (2, 100)].into_iter().find(|&(labels, classes)| fits(labels, classes))
    else {
        let problem = format!(
            "found {} bytes, expected a CIFAR batch: whole records of 3073 or 3074 bytes, each with a label",
            records.len()
        );
        return Err(Error::file(path, problem));
    };
    let records = || records.chunks(labels + PIXELS);
    let bytes = records().map(|record| &record[labels..]).collect::<Vec<_>>().concat();
    let raw = RawArray {
        element: Element::native(Number::U8),
        shape: vec![records().len(), 3, 32, 32],
        column_major: false,
        bytes,
    };
    let images =
        raw.into_samples(Some(&"nchw".parse()?)).map_err(|problem| Error::file(path, problem))?;
    Ok((images, records().map(|record| record[labels - 1].to_string()).collect()))
}
