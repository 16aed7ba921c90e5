//! Gives each column of a table one type, and hands the rows out in those types.

use std::borrow::Cow;

use atomspace::{Atom, Result, Session, Value, types};
use opencl_values::{Array, ElementType};

use super::{Export, Stop, Table};
use crate::interchange::{Fault, check_interrupt, progress, quoted};

#[derive(Clone, Copy, PartialEq)]
pub enum Element {
    Bool,
    F32,
    F64,
    /// The cells are `Array`s, since doubles do not hold all integers.
    Integer(ElementType),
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
    /// Whether no row has had a value yet.
    is_blank: bool,
}

/// A table with the types of its columns.
pub struct Sheet<'a> {
    export: &'a Export,
    pub table: &'a Table,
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

fn integers(value: &Value) -> Option<&Array> {
    value.downcast_ref::<Array>().filter(|array| array.element_type().is_integer())
}

/// Nothing, or a vector of one of the elements.
pub fn plain(value: &Value) -> Result<Value> {
    if integers(value).is_some() {
        return Ok(value.clone());
    }
    Ok(match value.contents()?.into_owned() {
        Value::Atom(atom) => match atom.numbers() {
            Some(numbers) => numbers.clone().into(),
            None => Value::from(&*label(&atom)),
        },
        Value::Link(members) | Value::Section(members)
            if members.iter().all(|member| member.as_atom().is_some()) =>
        {
            Value::String(
                members.iter().filter_map(Value::as_atom).map(|atom| label(atom).into()).collect(),
            )
        }
        members @ (Value::Link(_) | Value::Section(_)) => format!("{members:?}").into(),
        other => other,
    })
}

pub fn measure(value: &Value) -> Option<(Element, usize)> {
    match value {
        Value::Bool(all) => Some((Element::Bool, all.len())),
        Value::Float32(all) => Some((Element::F32, all.len())),
        Value::Float(all) => Some((Element::F64, all.len())),
        Value::String(all) => Some((Element::Text, all.len())),
        _ => integers(value).map(|array| (Element::Integer(array.element_type()), array.len())),
    }
}

/// One element as text. A number is the shortest that reads back the same.
pub fn element_text(value: &Value, index: usize) -> Option<Cow<'_, str>> {
    match value {
        Value::String(all) => all.get(index).map(Into::into),
        Value::Bool(all) => all.get(index).map(|bit| if *bit { "true" } else { "false" }.into()),
        Value::Float32(all) => all.get(index).map(|number| format!("{number:?}").into()),
        Value::Float(all) => all.get(index).map(|number| format!("{number:?}").into()),
        _ => Some(integers(value)?.get(index).ok()??.to_string().into()),
    }
}

impl<'a> Sheet<'a> {
    pub fn survey(
        export: &'a Export,
        table: &'a Table,
        session: &'a Session,
    ) -> Result<Self, Stop> {
        let mut columns = Vec::new();
        let mut seen = foldhash::HashSet::default();
        for heading in headings(export, table)? {
            columns.push(Column::new(&heading));
            if let Some(twice) = seen.replace(heading) {
                let cause = format!("two columns have the heading {}", quoted(&twice));
                return Err(Fault::mismatch(cause, "give --headings").into());
            }
        }
        for row in 0..table.len() {
            check_interrupt(session)?;
            for (value, column) in table.row(row)?.iter().zip(&mut columns) {
                column.add(value)?;
            }
        }
        Ok(Self { export, table, session, columns })
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    /// Calls `write` with each row as the table has it.
    pub fn for_each_raw_row(
        &self,
        mut write: impl FnMut(Vec<Value>) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let bar = progress::of_records(self.export.shows_progress, self.len() as u64);
        for row in bar.wrap_iter(0..self.len()) {
            check_interrupt(self.session)?;
            write(self.table.row(row)?)?;
        }
        Ok(())
    }

    /// Calls `write` with each row, whose values are void or have their column's element.
    pub fn for_each_row(
        &self,
        mut write: impl FnMut(Vec<Value>) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        self.for_each_raw_row(|mut row| {
            for (value, column) in row.iter_mut().zip(&self.columns) {
                *value = column.fit(plain(value)?)?;
            }
            write(row)
        })
    }
}

fn headings(export: &Export, table: &Table) -> Result<Vec<String>, Fault> {
    let given: Vec<String> = match &export.headings[..] {
        [] => return Ok(table.headings.clone()),
        [all] if table.headings.len() > 1 => all.split(',').map(String::from).collect(),
        all => all.into(),
    };
    if given.len() != table.headings.len() && !table.is_empty() {
        let cause =
            format!("there are {} headings for {} columns", given.len(), table.headings.len());
        return Err(Fault::mismatch(
            cause,
            format!("its columns are {}", table.headings.join(", ")),
        ));
    }
    Ok(given)
}

impl Element {
    /// Whether a double holds every such element.
    fn fits_double(self) -> bool {
        match self {
            Self::F32 | Self::F64 => true,
            Self::Integer(element) => element.size() < size_of::<f64>(),
            Self::Bool | Self::Text => false,
        }
    }
}

impl Column {
    pub fn new(heading: &str) -> Self {
        let heading = heading.into();
        Self {
            heading,
            element: Element::F64,
            width: 1,
            is_list: false,
            is_mixed: false,
            is_blank: true,
        }
    }

    /// Widens the column so that it holds this value too.
    pub fn add(&mut self, value: &Value) -> Result<()> {
        let Some((element, len)) = measure(&plain(value)?).filter(|_| !self.is_mixed) else {
            return Ok(());
        };
        if self.is_blank || self.element == element {
            self.element = element;
        } else if self.element.fits_double() && element.fits_double() {
            self.element = Element::F64;
        } else {
            *self = Self { element: Element::Text, is_mixed: true, ..Self::new(&self.heading) };
            return Ok(());
        }
        self.is_blank = false;
        self.width = self.width.max(len);
        self.is_list |= len != 1;
        Ok(())
    }

    /// A plain value with the column's element, or void.
    pub fn fit(&self, value: Value) -> Result<Value, Stop> {
        let Some((element, len)) = measure(&value) else { return Ok(Value::Void) };
        if self.is_mixed {
            let single = element_text(&value, 0).filter(|_| len == 1);
            return Ok(single.map_or_else(|| format!("{value:?}"), Cow::into_owned).into());
        }
        let has_room = len <= self.width && (len == 1 || self.is_list);
        if has_room && element == self.element {
            Ok(value)
        } else if has_room && self.element == Element::F64 && element.fits_double() {
            Ok(value.to_floats()?.into())
        } else {
            Err(self.changed().into())
        }
    }

    pub fn changed(&self) -> Fault {
        let cause = format!("{} changed while it was written", quoted(&self.heading));
        Fault::mismatch(cause, "export again once nothing else sets it")
    }
}
