//! Writes CSV, TSV and JSON Lines.

use std::io;

use atomspace::Value;

use super::fields::{Element, Sheet, element_text, measure};
use super::{Export, Out, Stop};
use crate::interchange::lines;
use crate::interchange::spreadsheet::guard;

/// A vector takes a column for each element: `key.0`, `key.1` and so on.
pub fn write_csv(export: &Export, usual: u8, sheet: &Sheet<'_>, out: Out<'_>) -> Result<(), Stop> {
    let separator = char::from(export.separator.unwrap_or(usual));
    let mut line = Line { text: String::new(), separator, is_raw: export.is_raw };
    for column in &sheet.columns {
        if column.is_list {
            for index in 0..column.width {
                line.push_text(&format!("{}.{index}", column.heading));
            }
        } else {
            line.push_text(&column.heading);
        }
    }
    line.write(out)?;
    sheet.for_each_row(|row| {
        for (value, column) in row.iter().zip(&sheet.columns) {
            for index in 0..column.width {
                match element_text(value, index) {
                    Some(text) if column.element == Element::Text => line.push_text(&text),
                    other => line.push("", other.as_deref().unwrap_or("")),
                }
            }
        }
        Ok(line.write(out)?)
    })
}

struct Line {
    text: String,
    separator: char,
    is_raw: bool,
}

impl Line {
    fn push_text(&mut self, cell: &str) {
        self.push(if self.is_raw { "" } else { guard(cell) }, cell);
    }

    /// A spreadsheet may cut at another separator than ours, so a cell with any of them is quoted.
    /// So is one that looks like a comment.
    fn push(&mut self, guard: &str, cell: &str) {
        let is_plain = !cell.contains([self.separator, ',', ';', '\t', '"', '\n', '\r'])
            && cell.trim_matches(' ') == cell
            && lines::Line::comment_in(cell).is_none();
        match is_plain {
            true => self.text.extend([guard, cell]),
            false => self.text.extend(["\"", guard, &cell.replace('"', "\"\""), "\""]),
        }
        self.text.push(self.separator);
    }

    fn write(&mut self, out: Out<'_>) -> io::Result<()> {
        self.text.pop();
        // An empty line would be no row.
        self.text += if self.text.is_empty() { "\"\"\n" } else { "\n" };
        out.write_all(self.text.as_bytes()).map(|()| self.text.clear())
    }
}

pub fn write_json(sheet: &Sheet<'_>, out: Out<'_>) -> Result<(), Stop> {
    let keys: Vec<String> =
        sheet.columns.iter().map(|column| json_string(&column.heading)).collect();
    sheet.for_each_row(|row| {
        let mut separator = '{';
        for ((value, column), key) in row.iter().zip(&sheet.columns).zip(&keys) {
            write!(out, "{separator}{key}:{}", json(value, column.is_list))?;
            separator = ',';
        }
        Ok(out.write_all(b"}\n")?)
    })
}

fn json_string(text: &str) -> String {
    serde_json::to_string(text).expect("any text is a JSON string")
}

/// A plain value as JSON. That has no NaN, which is `null`, and no infinity, which is a number too
/// large for a double.
pub fn json(value: &Value, is_list: bool) -> String {
    let Some((element, len)) = measure(value) else { return "null".into() };
    let mut json = String::from(if is_list { "[" } else { "" });
    for index in 0..len {
        if index > 0 {
            json.push(',');
        }
        match &*element_text(value, index).unwrap_or_default() {
            text if element == Element::Text => json += &json_string(text),
            "NaN" => json += "null",
            "inf" => json += "1e999",
            "-inf" => json += "-1e999",
            text => json += text,
        }
    }
    json + if is_list { "]" } else { "" }
}
