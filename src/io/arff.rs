//! Weka's ARFF tables.

use csv::StringRecord;
use rayon::prelude::*;

use super::table::{Grid, Record};

pub(super) fn read(text: &str) -> Result<Grid, String> {
    let (mut names, mut nominal) = (Vec::new(), Vec::new());
    let mut lines = (1..).zip(text.lines().flat_map(|line| line.split('\r')).map(str::trim));
    while let Some((number, line)) = lines.next() {
        let (keyword, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        if keyword.eq_ignore_ascii_case("@attribute") {
            let (name, kind) = word(rest.trim_start(), &[' ', '\t', '{'])
                .filter(|(_, kind)| !kind.is_empty())
                .ok_or(format!("line {number}: expected a name and a type"))?;
            let is = |own: &str| kind.trim().to_lowercase().starts_with(own);
            if is("relational") {
                return Err(format!(
                    "line {number}: found a table in each row, expected plain values"
                ));
            }
            if !["numeric", "real", "integer"].into_iter().any(is) {
                nominal.push(names.len());
            }
            names.push(name);
        } else if keyword.eq_ignore_ascii_case("@data") {
            let lines = Vec::from_iter(
                lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('%')),
            );
            let record = |(line, text)| match cells(text, names.len()) {
                Ok(cells) => Ok(Record { line, cells }),
                Err(problem) => Err(format!("row {line}: {problem}")),
            };
            let rows: Vec<_> = lines.into_par_iter().with_min_len(256).map(record).collect();
            return Ok(Grid {
                rows: rows.into_iter().collect::<Result<_, _>>()?,
                width: names.len(),
                names: Some(names),
                passed_over: Vec::new(),
                nominal,
                points_are_usual: true,
            });
        }
    }
    Err("found no @data line, expected an ARFF table".into())
}

fn cells(line: &str, width: usize) -> Result<StringRecord, &'static str> {
    let mut cells = StringRecord::with_capacity(line.len(), width);
    if line.bytes().fold(true, |all, byte| all & (byte > b'\'') & (byte < b'{')) {
        line.split(',').for_each(|cell| cells.push_field(cell));
        return Ok(cells);
    }
    // Weka takes spaces for commas, and other writers leave them unquoted between commas.
    let ends: &[char] = if line.contains(',') || width == 1 { &[',', '\t'] } else { &[' ', '\t'] };
    let mut rest = line;
    while !rest.is_empty() && !rest.starts_with('%') {
        if rest.starts_with('{') {
            return Err(match cells.len() {
                0 => "found a sparse row, expected every value written out",
                _ => "found a weight for the row, expected its values alone",
            });
        }
        let (cell, after) =
            word(rest, ends).ok_or("a quotation mark opens here, expected it to close")?;
        let is_quoted = rest.starts_with(['\'', '"']);
        match cell.split_once(" %").filter(|_| !is_quoted) {
            Some((before_comment, _)) => {
                cells.push_field(before_comment.trim_end());
                break;
            }
            None => cells.push_field(if is_quoted { &cell } else { cell.trim_end() }),
        }
        rest = after.trim_start();
        rest = rest.strip_prefix(',').unwrap_or(rest).trim_start();
    }
    Ok(cells)
}

/// The first word, which is in either kind of quotation marks or runs up to one of `ends`, and what
/// follows it. Between quotation marks a backslash escapes.
fn word<'a>(text: &'a str, ends: &[char]) -> Option<(String, &'a str)> {
    let mut letters = text.chars();
    let Some(quote @ ('\'' | '"')) = letters.next() else {
        let (word, rest) = text.split_at(text.find(ends).unwrap_or(text.len()));
        return Some((word.into(), rest));
    };
    let mut word = String::new();
    loop {
        word.push(match letters.next()? {
            '\\' => match letters.next()? {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                letter => letter,
            },
            letter if letter == quote => return Some((word, letters.as_str())),
            letter => letter,
        });
    }
}
