//! What a model knows of the data that it learned from, and the check that other data must pass.

mod applied;
mod columns;
mod fingerprint;
mod origin;
mod scale;

use serde::{Deserialize, Serialize};

pub use self::applied::Applied;
pub use self::columns::match_columns;
pub(super) use self::fingerprint::Fingerprint;
pub use self::origin::origin_of;
pub(super) use self::origin::{Centring, restore_origin};
pub(super) use self::scale::{Evidence, Extent, Extents, Scale, ScaleCheck, Trial};
use super::Hierarchy;
use super::input::Input;
use crate::error::{Error, Result, require};
use crate::limits;

/// Each part is missing from a model of format 1, and from any whose data did not have it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Provenance {
    /// The names of a table's columns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub columns: Option<Vec<String>>,
    /// Subtracted from the data before it is narrowed: one number, or one for each channel.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Vec<f64>>,
    /// Of the data once that is done, if the model's answers depend on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) scale: Option<Scale>,
    /// Of the data of the last run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) fingerprint: Option<Fingerprint>,
}

impl Input {
    pub fn check_provenance(&self) -> Result<()> {
        let Provenance { columns, origin, .. } = &self.provenance;
        if let Some(names) = columns {
            let fits = self.axes == 0 && names.len() == self.channels;
            require(fits, "columns", format!("{} names", names.len()), "one for each of a row")?;
            let bytes: usize = names.iter().map(|name| name.len() + 1).sum();
            let expected = format!("at most {}", limits::NAME_BYTES);
            require(bytes <= limits::NAME_BYTES, "columns", format!("{bytes} bytes"), expected)?;
        }
        if let Some(origin) = origin {
            let fits = origin.len() == 1 || (origin.len() == self.channels && self.axes < 2);
            let fits = fits && origin.len() <= limits::WHITENED_INPUTS;
            let is_finite = origin.iter().all(|&value| (value as f32).is_finite());
            require(fits && is_finite, "origin", "another", "a finite number for each channel")?;
        }
        Ok(())
    }
}

impl Hierarchy {
    /// The names of the columns that it learned from, if they had any.
    pub fn column_names(&self) -> Option<&[String]> {
        self.input.provenance.columns.as_deref()
    }

    /// What is subtracted from data that lay far from zero, in double precision, before the first
    /// layer sees it: one number, or one for each channel. Results have it added back, but a
    /// layer's own [`mean`](crate::Node::mean) does not.
    pub fn origin(&self) -> Option<&[f64]> {
        self.input.provenance.origin.as_deref()
    }

    /// Tells a model made [from a node](Hierarchy#impl-From<Node>-for-Hierarchy) the names of its
    /// rows' columns, and the [origin](origin_of) that was subtracted from them.
    ///
    /// # Errors
    /// If there is not one of each for each column.
    pub fn described(
        mut self,
        columns: Option<Vec<String>>,
        origin: Option<Vec<f64>>,
    ) -> Result<Self> {
        (self.input.provenance.columns, self.input.provenance.origin) = (columns, origin);
        self.input.check_provenance().map(|()| self)
    }

    /// The caller's own text, which is saved with the model and has no effect on it.
    pub fn annotation(&self) -> Option<&str> {
        self.annotation.as_deref()
    }

    /// Sets or clears the [annotation](Hierarchy::annotation).
    ///
    /// # Errors
    /// If it is longer than [`limits::NAME_BYTES`].
    pub fn annotated(self, annotation: Option<String>) -> Result<Self> {
        match annotation.as_ref().map_or(0, String::len) {
            ..=limits::NAME_BYTES => Ok(Self { annotation, ..self }),
            bytes => Err(Error::setting(
                "annotation",
                format!("found {bytes} bytes, expected at most {}", limits::NAME_BYTES),
            )),
        }
    }
}
