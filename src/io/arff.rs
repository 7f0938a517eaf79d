//! Weka's ARFF tables.

use super::delimited;
use super::table::Grid;

pub(super) fn read(text: &str) -> Result<Grid, String> {
    let (mut names, mut nominal, mut header) = (Vec::new(), Vec::new(), 0);
    for (before, line) in text.split_inclusive('\n').enumerate() {
        header += line.len();
        let (keyword, rest) =
            line.trim().split_once(char::is_whitespace).unwrap_or((line.trim(), ""));
        if keyword.eq_ignore_ascii_case("@attribute") {
            let rest = rest.trim();
            let quoted =
                rest.strip_prefix(['\'', '"']).and_then(|inside| inside.split_once(&rest[..1]));
            let (name, kind) = quoted
                .or(rest.split_once(char::is_whitespace))
                .ok_or(format!("line {}: expected a name and a type", before + 1))?;
            if !["numeric", "real", "integer"]
                .iter()
                .any(|numeric| kind.trim().to_lowercase().starts_with(numeric))
            {
                nominal.push(names.len());
            }
            names.push(name.to_owned());
        } else if keyword.eq_ignore_ascii_case("@data") {
            let data = &text[header..];
            let uncommented: String = data
                .split_inclusive('\n')
                .map(|line| if line.trim_start().starts_with('%') { "\n" } else { line })
                .collect();
            let quote = if uncommented.contains('"') { b'"' } else { b'\'' };
            let mut rows = delimited::all_records(&uncommented, b',', quote);
            rows.iter_mut().for_each(|row| row.line += before + 1);
            if let Some(row) = rows.iter().find(|row| row.cells[0].starts_with('{')) {
                return Err(format!(
                    "row {}: found a sparse row, expected every value written out",
                    row.line
                ));
            }
            return Ok(Grid {
                width: names.len(),
                names: Some(names),
                rows,
                passed_over: Vec::new(),
                nominal,
                points_are_usual: true,
            });
        }
    }
    Err("found no @data line, expected an ARFF table".into())
}
