//! Gives each column of a table one type, and hands the rows out in those types.

use std::borrow::Cow;

use atomspace::{Atom, Result, Session, Value, types};

use super::{Export, Stop, Table};
use crate::interchange::import::quoted;
use crate::interchange::{check_interrupt, failure, progress};

#[derive(Clone, Copy, PartialEq)]
pub enum Element {
    Bool,
    F32,
    F64,
    Text,
}

pub struct Column {
    pub heading: String,
    pub element: Element,
    /// The most elements that a row has.
    pub width: usize,
    /// Whether some row has no element, or several.
    pub is_list: bool,
    /// Whether its rows are of different kinds, and are therefore printed.
    is_mixed: bool,
}

/// A table with the types of its columns.
pub struct Sheet<'a> {
    export: &'a Export,
    table: &'a Table,
    session: &'a Session,
    pub columns: Vec<Column>,
}

/// A node's name, or any other atom's text on one line.
pub fn label(atom: &Atom) -> Cow<'_, str> {
    if atom.is_a(types::Node) || atom.is_word() {
        atom.name().into()
    } else {
        format!("{atom:?}").into()
    }
}

/// Nothing, or a vector of one of the four elements.
fn plain(value: &Value) -> Result<Value> {
    Ok(match value.contents()?.into_owned() {
        Value::Atom(atom) => {
            atom.numbers().map_or_else(|| Value::from(&*label(&atom)), |it| it.clone().into())
        }
        members @ (Value::Link(_) | Value::Section(_)) => {
            let labels = members
                .as_values()
                .into_iter()
                .flatten()
                .map(|it| Some(label(it.as_atom()?).into_owned()));
            labels
                .collect::<Option<Vec<_>>>()
                .map_or_else(|| format!("{members:?}").as_str().into(), Value::from)
        }
        other => other,
    })
}

pub fn measure(value: &Value) -> Option<(Element, usize)> {
    match value {
        Value::Bool(all) => Some((Element::Bool, all.len())),
        Value::Float32(all) => Some((Element::F32, all.len())),
        Value::Float(all) => Some((Element::F64, all.len())),
        Value::String(all) => Some((Element::Text, all.len())),
        _ => None,
    }
}

/// One element as text. A number is the shortest that reads back the same.
pub fn element_text(value: &Value, at: usize) -> Option<Cow<'_, str>> {
    match value {
        Value::String(all) => all.get(at).map(Into::into),
        Value::Bool(all) => all.get(at).map(|bit| if *bit { "true" } else { "false" }.into()),
        Value::Float32(all) => all.get(at).map(|number| format!("{number:?}").into()),
        Value::Float(all) => all.get(at).map(|number| format!("{number:?}").into()),
        _ => None,
    }
}

impl<'a> Sheet<'a> {
    pub fn survey(export: &'a Export, table: &'a Table, session: &'a Session) -> Result<Self> {
        let mut found: Vec<Option<Column>> = Vec::new();
        found.resize_with(table.headings.len(), || None);
        for row in 0..table.len() {
            check_interrupt(session)?;
            for (value, column) in table.row(row).iter().zip(&mut found) {
                let Some((element, len)) = measure(&plain(value)?) else { continue };
                column.get_or_insert(Column::of(element)).widen(element, len);
            }
        }
        let mut columns =
            Vec::from_iter(found.into_iter().map(|it| it.unwrap_or(Column::of(Element::F64))));
        let mut seen = foldhash::HashSet::default();
        for (column, heading) in columns.iter_mut().zip(headings(export, table)?) {
            if !seen.insert(heading.clone()) {
                let cause = format!(
                    "two columns have the heading {}\nhelp: give --headings",
                    quoted(&heading)
                );
                return Err(failure(&export.path, cause));
            }
            column.heading = heading;
        }
        Ok(Self { export, table, session, columns })
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    /// Calls `write` with each row, whose values are void or have their column's element.
    pub fn for_each_row(
        &self,
        mut write: impl FnMut(Vec<Value>) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let bar = progress::of_records(self.export.shows_progress, self.len() as u64);
        bar.wrap_iter(0..self.len()).try_for_each(|row| {
            check_interrupt(self.session)?;
            let fit = |(value, column): (&Value, &Column)| {
                let changed = || {
                    failure(
                        &self.export.path,
                        format!("{} changed while it was written", quoted(&column.heading)),
                    )
                };
                column.fit(plain(value)?).ok_or_else(changed)
            };
            write(self.table.row(row).iter().zip(&self.columns).map(fit).collect::<Result<_>>()?)
        })
    }
}

fn headings(export: &Export, table: &Table) -> Result<Vec<String>> {
    let given: Vec<String> = match &export.headings[..] {
        [] => return Ok(table.headings.clone()),
        [all] if table.headings.len() > 1 => all.split(',').map(String::from).collect(),
        all => all.into(),
    };
    match [given.len(), table.headings.len()] {
        [headings, columns] if headings != columns && !table.is_empty() => Err(failure(
            &export.path,
            format!("there are {headings} headings for {columns} columns"),
        )),
        _ => Ok(given),
    }
}

impl Column {
    fn of(element: Element) -> Self {
        Self { heading: String::new(), element, width: 1, is_list: false, is_mixed: false }
    }

    fn widen(&mut self, element: Element, len: usize) {
        match (self.element, element) {
            _ if self.is_mixed => return,
            (Element::F32, Element::F64) | (Element::F64, Element::F32) => {
                self.element = Element::F64
            }
            (mine, other) if mine == other => {}
            _ => return *self = Self { is_mixed: true, ..Self::of(Element::Text) },
        }
        (self.width, self.is_list) = (self.width.max(len), self.is_list || len != 1);
    }

    fn fit(&self, value: Value) -> Option<Value> {
        match measure(&value) {
            None => Some(Value::Void),
            Some((_, 1)) if self.is_mixed => {
                element_text(&value, 0).map(|text| Value::from(&*text))
            }
            Some(_) if self.is_mixed => Some(format!("{value:?}").as_str().into()),
            Some((_, len)) if len > self.width || (len != 1 && !self.is_list) => None,
            Some((Element::F32, _)) if self.element == Element::F64 => {
                value.to_floats().ok().map(Value::from)
            }
            Some((element, _)) => (element == self.element).then_some(value),
        }
    }
}
