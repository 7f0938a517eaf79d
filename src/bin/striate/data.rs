//! The flags that say how data is read, and the words that say what was found.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use striate::Source;
use striate::io::{Axes, Dataset, Part, ReadOptions};

use crate::console::{Console, counted};

#[derive(clap::Args)]
#[command(next_help_heading = "Reading data")]
pub struct Reading {
    /// What an array's axes are, such as nhw or hwn: n samples, t time, h height, w width, c channels
    #[arg(long, value_name = "LETTERS")]
    axes: Option<Axes>,

    /// Leave out pictures that cannot be read, where otherwise they are an error
    #[arg(long)]
    skip_unreadable: bool,

    /// Use only this part of a data set that comes divided
    #[arg(long, value_parser = ["train", "validation", "test"], ignore_case = true)]
    part: Option<String>,
}

impl Reading {
    /// Everything at `paths`, or the part asked for.
    pub fn open(&self, paths: &[PathBuf], console: Console) -> Result<Dataset> {
        let data = Dataset::open(
            paths,
            &ReadOptions { axes: self.axes.clone(), skip_unreadable: self.skip_unreadable },
        )?;
        if let Some(first) = data.strays().first() {
            console.note(format_args!(
                "Passed over {}, such as {}.",
                counted(data.strays().len(), "other file"),
                first.display()
            ));
        }
        if let Some(first) = data.skipped().first() {
            console.note(format_args!(
                "Skipped {}, such as {first}.",
                counted(data.skipped().len(), "unreadable picture")
            ));
        }
        let Some(name) = &self.part else { return Ok(data) };
        let part = data.part(match name.to_lowercase().as_str() {
            "train" => Part::Train,
            "validation" => Part::Validation,
            _ => Part::Test,
        });
        ensure!(
            !part.is_empty(),
            "--part: the data has no {name} part; expected a folder with train and test parts"
        );
        Ok(part)
    }

    /// The part of `data` that is learned from.
    pub fn to_learn_from(&self, data: &Dataset) -> Dataset {
        if self.part.is_some() { data.clone() } else { data.training_part() }
    }
}

/// "60,000 images of 28x28 grey".
pub fn describe(data: &Dataset) -> String {
    let shapes = || (0..data.len()).map(|index| data.shape(index));
    let (Some(least), Some(most)) =
        (shapes().min_by_key(|shape| shape.values()), shapes().max_by_key(|shape| shape.values()))
    else {
        return "no samples".into();
    };
    let samples = counted(data.len(), ["row", "sequence", "image", "clip"][least.grid().len()]);
    if shapes().all(|shape| shape == least) {
        format!("{samples} of {least}")
    } else {
        format!("{samples} of mixed sizes, from {least} to {most}")
    }
}
