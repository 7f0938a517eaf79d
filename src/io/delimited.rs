//! CSV and its relatives: finding the separator, the header and the rows.

use super::numbers::{is_missing, is_number};
use super::table::{Grid, Record};

/// Rows looked at to choose a separator, and to tell a header from data.
const LOOKED_AT: usize = 200;

/// In order of preference: a comma is the likeliest to be something else, such as a decimal mark.
const SEPARATORS: [u8; 5] = [b'\t', b';', b'|', b',', b' '];

pub(super) fn records(text: &str, separator: u8, quote: u8) -> impl Iterator<Item = Record> {
    let reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .quote(quote)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let (mut line, mut counted) = (1, 0);
    let records = reader.into_records().flatten().map(move |record| {
        // The reader's position is from before any empty lines that it passed over.
        let from = record.position().map_or(counted, |position| position.byte() as usize);
        let start =
            from + text[from..].bytes().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
        line += text[counted..start].replace("\r\n", "\n").matches(['\r', '\n']).count();
        counted = start;
        let cells = record.iter().filter(|cell| separator != b' ' || !cell.is_empty());
        Record { line, cells: cells.map(str::trim).collect() }
    });
    records.filter(|record| record.filled() > 0)
}

/// The commonest number of cells in a row, and the share of rows that have it.
fn usual_width(records: &[Record]) -> (usize, f64) {
    let count = |width: usize| records.iter().filter(|record| record.cells.len() == width).count();
    let widest = records.iter().map(|record| (count(record.cells.len()), record.cells.len())).max();
    widest.map_or((0, 0.0), |(rows, width)| (width, rows as f64 / records.len() as f64))
}

pub(super) fn read(text: &str) -> Result<Grid, String> {
    let splits_evenly = |&separator: &u8| {
        let (width, share) =
            usual_width(&records(text, separator, b'"').take(LOOKED_AT).collect::<Vec<_>>());
        width > 1 && share >= 0.5
    };
    let separator = SEPARATORS.into_iter().find(splits_evenly).unwrap_or(b',');
    let mut rows: Vec<Record> = records(text, separator, b'"').collect();
    let width = usual_width(&rows[..rows.len().min(LOOKED_AT)]).0;
    let in_use = rows
        .iter()
        .take(LOOKED_AT)
        .filter(|row| row.cells.len() == width)
        .map(Record::filled)
        .max()
        .unwrap_or(0);

    // A title or a note is text that falls well short of the table's width.
    let is_note = |row: &Record| {
        let is_short = (row.filled() == 1 && in_use > 1)
            || (row.cells.len() + 1 < width && 2 * row.filled() <= in_use);
        (row.cells[0].starts_with('#') && row.cells.len() != width)
            || (is_short && row.cells.iter().any(is_text))
    };
    let first =
        rows.iter().position(|row| !is_note(row)).ok_or("found no rows, expected a table")?;
    let end = rows.iter().rposition(|row| !is_note(row)).map_or(0, |last| last + 1);
    rows.truncate(end);
    rows.drain(..first);
    rows.retain(|row| !row.cells[0].starts_with('#') || row.cells.len() == width);

    // Of several rows of text, such as names and units, the names are in the one that is fullest, or else the first.
    let heading = rows
        .iter()
        .take(4)
        .take(rows.len() - 1)
        .enumerate()
        .take_while(|&(at, row)| {
            is_header(row, &rows[at + 1..]) || (at > 0 && !row.cells.iter().any(is_number))
        })
        .count();
    let header = rows.drain(..heading).rev().max_by_key(Record::filled);
    let mut names: Vec<String> =
        header.iter().flat_map(|header| header.cells.iter().map(String::from)).collect();
    // R leaves out the name of its column of row names.
    if names.len() + 1 == width
        && header.is_some()
        && rows.iter().all(|row| row.cells.len() == width && !row.cells[width - 1].is_empty())
    {
        names.insert(0, String::new());
    }
    rows.retain(|row| header.as_ref().is_none_or(|header| header.cells != row.cells));
    Ok(Grid {
        names: header.map(|_| names),
        width,
        rows,
        nominal: Vec::new(),
        points_are_usual: separator != b';',
    })
}

fn is_text(cell: &str) -> bool {
    !is_missing(cell) && !is_number(cell)
}

/// Whether a row has words above most of the columns of numbers, or merely counts the columns.
fn is_header(row: &Record, below: &[Record]) -> bool {
    let below = &below[..below.len().min(LOOKED_AT)];
    let is_numeric = |column: usize| {
        2 * below.iter().filter(|row| row.cells.get(column).is_some_and(is_number)).count()
            >= below.len()
    };
    let over_numbers: Vec<&str> = row
        .cells
        .iter()
        .enumerate()
        .filter(|&(column, _)| is_numeric(column))
        .map(|(_, cell)| cell)
        .collect();
    let words = over_numbers.iter().filter(|cell| is_text(cell)).count();
    let named = || row.cells.iter().skip_while(|cell| cell.is_empty());
    let counts_columns =
        named().count() > 2 && named().zip(0..).all(|(cell, number)| cell == number.to_string());
    let has_fractions =
        || below.iter().any(|row| row.cells.iter().any(|cell| cell.contains(['.', ','])));
    // Where the names are years or wavelengths, only the first gives the header away.
    let names_rows = row.cells.get(0).is_some_and(|first| {
        ["id", "name", "sample", "label", "class"].contains(&&*first.to_lowercase())
    });
    (words > 0 && 2 * words >= over_numbers.iter().filter(|cell| !is_missing(cell)).count())
        || names_rows
        || (counts_columns && has_fractions())
}
