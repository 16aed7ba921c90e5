//! Writes CSV, TSV and JSON Lines.

use std::borrow::Cow;
use std::io;

use super::fields::{Element, Field, TypedTable, element_text, measure};
use super::{Export, Out, WriteError};
use crate::lines;
use crate::spreadsheet::guard;

/// Writes CSV or TSV. A vector takes a column for each element, headed `key.0`, `key.1` and so on.
/// An array's columns are headed `key.0.0`.
pub fn write_csv(
    export: &Export,
    default_separator: u8,
    typed: &TypedTable<'_>,
    out: Out<'_>,
) -> Result<(), WriteError> {
    let separator = char::from(export.separator.unwrap_or(default_separator));
    let mut line = Line {
        text: String::new(),
        separator,
        is_raw: export.is_raw,
    };
    for column in &typed.columns {
        if column.is_list {
            for_each_index(&column.extents, |indices| {
                let suffix: String = indices.iter().map(|index| format!(".{index}")).collect();
                line.push_text(&format!("{}{suffix}", column.heading));
            });
        } else {
            line.push_text(&column.heading);
        }
    }
    line.write(out)?;
    typed.for_each_row(|row| {
        for (field, column) in row.iter().zip(&typed.columns) {
            for_each_index(&column.extents, |indices| match field.text_at(indices) {
                Some(text) if column.element == Element::Text => line.push_text(&text),
                other => line.push("", other.as_deref().unwrap_or("")),
            });
        }
        Ok(line.write(out)?)
    })
}

/// Visits the indices of each element, with the last axis moving fastest. No extent is 0.
fn for_each_index(extents: &[usize], mut visit: impl FnMut(&[usize])) {
    let mut indices = vec![0; extents.len()];
    loop {
        visit(&indices);
        let has_more = |axis: &usize| indices[*axis] + 1 < extents[*axis];
        let Some(axis) = (0..extents.len()).rfind(has_more) else {
            return;
        };
        indices[axis] += 1;
        indices[axis + 1..].fill(0);
    }
}

/// A line of CSV that is being put together.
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
        if is_plain {
            self.text.extend([guard, cell]);
        } else {
            self.text
                .extend(["\"", guard, &cell.replace('"', "\"\""), "\""]);
        }
        self.text.push(self.separator);
    }

    fn write(&mut self, out: Out<'_>) -> io::Result<()> {
        self.text.pop();
        // An empty line would be no row.
        self.text += if self.text.is_empty() { "\"\"\n" } else { "\n" };
        out.write_all(self.text.as_bytes())?;
        self.text.clear();
        Ok(())
    }
}

pub fn write_json(typed: &TypedTable<'_>, out: Out<'_>) -> Result<(), WriteError> {
    let keys: Vec<String> = typed
        .columns
        .iter()
        .map(|column| json_string(&column.heading))
        .collect();
    typed.for_each_row(|row| {
        let mut separator = '{';
        for ((field, column), key) in row.iter().zip(&typed.columns).zip(&keys) {
            write!(out, "{separator}{key}:{}", json(field, column.is_list))?;
            separator = ',';
        }
        Ok(out.write_all(b"}\n")?)
    })
}

fn json_string(text: &str) -> String {
    serde_json::to_string(text).expect("any text is a JSON string")
}

/// A field as JSON, with a level of lists for each axis. JSON has no NaN, which is `null`, and no
/// infinity, which is a number too large for a double.
pub fn json(field: &Field, is_list: bool) -> String {
    let Some((element, len)) = measure(&field.value) else {
        return "null".into();
    };
    let mut items = (0..len).map(|index| {
        let text = element_text(&field.value, index).unwrap_or_default();
        match &*text {
            _ if element == Element::Text => json_string(&text).into(),
            "NaN" => "null".into(),
            "inf" => "1e999".into(),
            "-inf" => "-1e999".into(),
            _ => text,
        }
    });
    let mut json = String::new();
    push_nested(
        if is_list { &field.shape } else { &[] },
        &mut items,
        &mut json,
    );
    json
}

fn push_nested<'a>(
    shape: &[usize],
    items: &mut impl Iterator<Item = Cow<'a, str>>,
    json: &mut String,
) {
    let Some((&extent, inner)) = shape.split_first() else {
        return json.extend(items.next());
    };
    json.push('[');
    for index in 0..extent {
        if index > 0 {
            json.push(',');
        }
        push_nested(inner, items, json);
    }
    json.push(']');
}
