//! Writes CSV, TSV and JSON Lines.

use std::io;

use atomspace::Value;

use super::fields::{Element, Sheet, element_text};
use super::{Export, Out, Stop};
use crate::interchange::spreadsheet::guard;

/// A vector takes a column for each element: `key.0`, `key.1` and so on.
pub fn write_csv(export: &Export, usual: u8, sheet: &Sheet<'_>, out: Out<'_>) -> Result<(), Stop> {
    let separator = char::from(export.separator.unwrap_or(usual));
    let mut line = Line { text: String::new(), separator, is_raw: export.is_raw };
    for column in &sheet.columns {
        match column.is_list {
            true => {
                (0..column.width).for_each(|at| line.push_text(&format!("{}.{at}", column.heading)))
            }
            false => line.push_text(&column.heading),
        }
    }
    line.write(out)?;
    sheet.for_each_row(|row| {
        for (value, column) in row.iter().zip(&sheet.columns) {
            for at in 0..column.width {
                match element_text(value, at) {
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
    fn push(&mut self, guard: &str, cell: &str) {
        let is_plain = !cell.contains([self.separator, ',', ';', '\t', '"', '\n', '\r'])
            && cell.trim_matches(' ') == cell;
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

/// JSON has no NaN and no infinity, so those are `null`.
pub fn write_json(sheet: &Sheet<'_>, out: Out<'_>) -> Result<(), Stop> {
    sheet.for_each_row(|row| {
        for (at, (value, column)) in row.iter().zip(&sheet.columns).enumerate() {
            out.write_all(if at == 0 { b"{" } else { b"," })?;
            serde_json::to_writer(&mut *out, &column.heading).map_err(io::Error::from)?;
            out.write_all(b":")?;
            match value {
                Value::Bool(all) => json(out, all, !column.is_list),
                Value::Float32(all) => json(out, all, !column.is_list),
                Value::Float(all) => json(out, all, !column.is_list),
                Value::String(all) => json(out, all, !column.is_list),
                _ => out.write_all(b"null"),
            }?;
        }
        Ok(out.write_all(b"}\n")?)
    })
}

fn json<T: serde::Serialize>(out: Out<'_>, items: &[T], is_single: bool) -> io::Result<()> {
    Ok(if is_single {
        serde_json::to_writer(out, &items[0])
    } else {
        serde_json::to_writer(out, items)
    }?)
}
