//! Numbers as people and spreadsheets write them.

use super::Decimal;

/// Whether a cell says that it has no value.
pub(super) fn is_missing(cell: &str) -> bool {
    const MARKERS: [&str; 10] = ["", "?", "-", ".", "na", "n/a", "#n/a", "nan", "null", "none"];
    cell.len() <= 4 && MARKERS.iter().any(|marker| cell.eq_ignore_ascii_case(marker))
}

/// The cell's value, if it is a finite number with this decimal mark.
pub(super) fn parse(cell: &str, decimal: Decimal) -> Option<f64> {
    let (mark, grouping) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    if let (Decimal::Point, Ok(value)) = (decimal, cell.parse::<f64>()) {
        return value.is_finite().then_some(value);
    }
    let (whole, fraction) = cell.split_once(mark).unwrap_or((cell, ""));
    let mut groups = whole.split([grouping, ' ', '\'', '\u{a0}', '\u{202f}']);
    let first = groups.next()?;
    let lead = first.trim_start_matches(['-', '−', '+']);
    let is_group =
        |group: &str| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit());
    let is_grouped =
        || (1..=3).contains(&lead.len()) && !lead.starts_with('0') && groups.clone().all(is_group);
    if first.len() < whole.len() && !is_grouped() {
        return None;
    }
    let point = if fraction.is_empty() { "" } else { "." };
    let plain: String = [first].into_iter().chain(groups).chain([point, fraction]).collect();
    plain.replace('−', "-").parse().ok().filter(|value: &f64| value.is_finite())
}

/// The cell's value with whichever mark gives it one.
pub(super) fn value_of(cell: &str) -> Option<f64> {
    parse(cell, Decimal::Point).or_else(|| parse(cell, Decimal::Comma))
}

pub(super) fn is_number(cell: &str) -> bool {
    value_of(cell).is_some()
}

/// The decimal mark that the cells show, or else a cell that reads differently with each.
/// `usual` settles `1.234`, which in most places is no thousand.
pub(super) fn decimal_mark<'a>(
    cells: impl Iterator<Item = &'a str>,
    usual: Option<Decimal>,
) -> Result<Decimal, &'a str> {
    let (mut points, mut commas, mut doubtful) = (0, 0, None);
    for cell in cells.filter(|cell| cell.contains(['.', ','])).take(100_000) {
        match (parse(cell, Decimal::Point), parse(cell, Decimal::Comma)) {
            (Some(_), None) => points += 1,
            (None, Some(_)) => commas += 1,
            (Some(_), Some(_)) if usual.is_none() || cell.contains(',') => {
                doubtful = doubtful.or(Some(cell))
            }
            _ => {}
        }
    }
    match doubtful {
        Some(cell) if points + commas == 0 => Err(cell),
        _ => Ok(if commas > points { Decimal::Comma } else { Decimal::Point }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_is_decimal_or_groups_by_threes() {
        for (cell, with_point, with_comma) in [
            ("1.5e3", Some(1500.0), None),
            ("−1,5E-1", None, Some(-0.15)),
            ("1,234", Some(1234.0), Some(1.234)),
            ("0.234", Some(0.234), None),
            ("1.234.567,5", None, Some(1_234_567.5)),
            ("12 345", Some(12345.0), Some(12345.0)),
            ("1.2.2024", None, None),
            ("inf", None, None),
            ("", None, None),
        ] {
            assert_eq!(
                (parse(cell, Decimal::Point), parse(cell, Decimal::Comma)),
                (with_point, with_comma),
                "{cell}"
            );
        }
    }
}
