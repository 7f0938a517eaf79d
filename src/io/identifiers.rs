//! The columns of a table that say which row it is, or what. Learning from them would be cheating.

use super::words::words;

/// The last word of a name that may be of a count of the rows, as in `row_number`, or of a measure,
/// as in `refractive index`.
const COUNTS: [&str; 9] = ["index", "idx", "row", "no", "nr", "num", "number", "serial", "obs"];

/// With fewer rows than this, a first column of 1, 2, 3 may well be a measure.
const TOO_MANY_FOR_CHANCE: usize = 20;

pub(super) fn is_of_classes(name: &str) -> bool {
    ["class", "label"].contains(&&*name.to_lowercase())
}

/// Whether the column with this name and these cells is a class, an id or a count of the rows. It
/// `is_leading` if only ids come before it, as they do in a table that has been saved twice.
pub(super) fn is_telling<'a>(
    name: Option<&str>,
    is_leading: bool,
    cells: impl ExactSizeIterator<Item = &'a str> + Clone,
) -> bool {
    let numbers = || cells.clone().map(|cell| cell.parse::<f64>().unwrap_or(f64::NAN));
    let counts_from = |first| numbers().zip(first..).all(|(own, count)| own == f64::from(count));
    let counts_the_rows = || counts_from(0) || counts_from(1);
    let are_distinct = || {
        let mut seen = std::collections::HashSet::new();
        numbers().all(|own| own.fract() == 0.0 && seen.insert(own.to_bits()))
    };
    let is_named_so = name.is_some_and(|name| match words(name).last().map(String::as_str) {
        _ if is_of_classes(name) => true,
        _ if is_leading && (name.is_empty() || name.to_lowercase().starts_with("unnamed: 0")) => {
            true
        }
        Some("id") => true,
        Some(word) if word.ends_with("id") => cells.len() > 2 && counts_the_rows(),
        Some(word) => COUNTS.contains(&word) && are_distinct(),
        None => name == "#" && are_distinct(),
    });
    is_named_so || (is_leading && cells.len() >= TOO_MANY_FOR_CHANCE && counts_the_rows())
}
