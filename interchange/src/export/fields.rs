//! Gives each column of a table one type, and converts the rows to those types. A column's type is
//! the narrowest that holds all of its values. Numbers of different precisions widen to doubles,
//! and values of different kinds are printed as text.

use std::borrow::Cow;

use atomspace::matrix::Matrix;
use atomspace::{Atom, Result, Session, Value, types};
use opencl_values::{Array, ElementType};

use super::{Export, Table, WriteError, text};
use crate::Fault;
use crate::error::{check_interrupt, quoted};
use crate::progress::Progress;
use crate::tuning::PROGRESS_ROWS;

/// The type of a column's elements.
#[derive(Clone, Copy, PartialEq)]
pub enum Element {
    Bool,
    F32,
    F64,
    /// The cells are `Array`s, since doubles do not hold all integers.
    Integer(ElementType),
    Text,
}

/// The type of a column.
pub struct Column {
    pub heading: String,
    pub element: Element,
    /// Along each axis, the most elements that a row has. All but arrays have one axis.
    pub extents: Vec<usize>,
    /// Whether some row has no element, or several.
    pub is_list: bool,
    /// Whether its rows are of different kinds, and are therefore printed.
    is_mixed: bool,
    /// Whether no row has had a value yet.
    is_blank: bool,
}

/// One cell of a table.
pub struct Field {
    /// Nothing, or a vector of one of the elements.
    pub value: Value,
    /// How the elements are nested, the outermost axis first.
    pub shape: Vec<usize>,
}

impl Field {
    /// Flattens a value to a vector and a shape. `heading` names its column in an error.
    pub fn new(raw: &Value, heading: &str) -> Result<Self, WriteError> {
        if Matrix::if_labelled(raw).is_some() {
            let cause = format!("a value of {} is a matrix with atoms", quoted(heading));
            let help = "export it alone with --query, and choose the other keys with --key";
            return Err(Fault::mismatch(cause, help).into());
        }
        let mut field = Self::flat(plain(raw)?);
        let len = field.shape[0];
        if let Value::Foreign(foreign) = raw
            && let Some(mut shape) = foreign.shape()
        {
            // The parts of a complex number or of a struct are a further axis.
            let count: usize = shape.iter().product();
            if count != len {
                shape.push(len / count.max(1));
            }
            field.shape = shape;
        }
        Ok(field)
    }

    fn flat(value: Value) -> Self {
        let len = measure(&value).map_or(0, |(_, len)| len);
        Self {
            value,
            shape: vec![len],
        }
    }

    /// The text of the element with these indices, if there is one.
    pub fn text_at(&self, indices: &[usize]) -> Option<Cow<'_, str>> {
        let mut position = 0;
        for (&index, &extent) in indices.iter().zip(&self.shape) {
            if index >= extent {
                return None;
            }
            position = position * extent + index;
        }
        element_text(&self.value, position)
    }
}

/// A table with the types of its columns.
pub struct TypedTable<'a> {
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
    value
        .downcast_ref::<Array>()
        .filter(|array| array.element_type().is_integer())
}

/// Converts a value to void, or to a vector of one of the [`Element`]s.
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
                members
                    .iter()
                    .filter_map(Value::as_atom)
                    .map(|atom| label(atom).into())
                    .collect(),
            )
        }
        members @ (Value::Link(_) | Value::Section(_)) => format!("{members:?}").into(),
        other => other,
    })
}

/// The element type and the length of a plain value. Void has none.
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
        Value::Bool(all) => all
            .get(index)
            .map(|bit| if *bit { "true" } else { "false" }.into()),
        Value::Float32(all) => all.get(index).map(|number| format!("{number:?}").into()),
        Value::Float(all) => all.get(index).map(|number| format!("{number:?}").into()),
        _ => Some(integers(value)?.get(index).ok()??.to_string().into()),
    }
}

impl<'a> TypedTable<'a> {
    /// Reads all rows, and finds the type of each column.
    pub fn survey(
        export: &Export,
        table: &'a Table,
        session: &'a Session,
    ) -> Result<Self, WriteError> {
        let mut columns = Vec::new();
        let mut seen = foldhash::HashSet::default();
        for heading in headings(export, table)? {
            columns.push(Column::new(&heading));
            if let Some(twice) = seen.replace(heading) {
                let cause = format!("two columns have the heading {}", quoted(&twice));
                let help =
                    "name an output of a select with (as ?name ...), or give export --headings";
                return Err(Fault::mismatch(cause, help).into());
            }
        }
        for row in 0..table.len() {
            check_interrupt(session)?;
            for (value, column) in table.row(row)?.iter().zip(&mut columns) {
                column.add(value)?;
            }
        }
        for (position, column) in columns.iter_mut().enumerate() {
            column.is_list |= !column.is_mixed && !table.is_empty() && table.has_lists(position);
        }
        Ok(Self {
            table,
            session,
            columns,
        })
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    /// Calls `write` with each row as the table has it.
    pub fn for_each_raw_row(
        &self,
        mut write: impl FnMut(Vec<Value>) -> Result<(), WriteError>,
    ) -> Result<(), WriteError> {
        let progress = Progress::new(self.session, "rows written", Some(self.len() as u64));
        for row in 0..self.len() {
            if (row + 1) % PROGRESS_ROWS == 0 {
                progress.advance(PROGRESS_ROWS);
            }
            check_interrupt(self.session)?;
            write(self.table.row(row)?)?;
        }
        Ok(())
    }

    /// Calls `write` with each row, whose values are void or have their column's element.
    pub fn for_each_row(
        &self,
        mut write: impl FnMut(Vec<Field>) -> Result<(), WriteError>,
    ) -> Result<(), WriteError> {
        self.for_each_raw_row(|row| {
            let fields = row
                .iter()
                .zip(&self.columns)
                .map(|(value, column)| column.fit(value));
            write(fields.collect::<Result<_, _>>()?)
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
        let cause = format!(
            "there are {} headings for {} columns",
            given.len(),
            table.headings.len()
        );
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
            extents: vec![1],
            is_list: false,
            is_mixed: false,
            is_blank: true,
        }
    }

    pub fn rank(&self) -> usize {
        self.extents.len()
    }

    /// The most elements that a row can have.
    pub fn width(&self) -> usize {
        self.extents.iter().product()
    }

    /// Widens the column so that it holds this value too.
    pub fn add(&mut self, value: &Value) -> Result<(), WriteError> {
        let Field { value, shape } = Field::new(value, &self.heading)?;
        let Some((element, _)) = measure(&value).filter(|_| !self.is_mixed) else {
            return Ok(());
        };
        if self.is_blank {
            self.element = element;
            self.extents = vec![1; shape.len()];
        } else if self.element != element && self.element.fits_double() && element.fits_double() {
            self.element = Element::F64;
        }
        if !self.accepts(element) || shape.len() != self.rank() {
            *self = Self {
                element: Element::Text,
                is_mixed: true,
                ..Self::new(&self.heading)
            };
            return Ok(());
        }
        self.is_blank = false;
        self.is_list |= shape != [1];
        for (max_extent, extent) in self.extents.iter_mut().zip(shape) {
            *max_extent = extent.max(*max_extent);
        }
        Ok(())
    }

    fn accepts(&self, element: Element) -> bool {
        element == self.element || (self.element == Element::F64 && element.fits_double())
    }

    /// Converts a value to the column's type.
    pub fn fit(&self, value: &Value) -> Result<Field, WriteError> {
        let mut field = Field::new(value, &self.heading)?;
        let Some((element, _)) = measure(&field.value) else {
            return Ok(Field::flat(Value::Void));
        };
        if self.is_mixed {
            let printed = match field.shape[..] {
                [1] => element_text(&field.value, 0)
                    .unwrap_or_default()
                    .into_owned(),
                [_] => format!("{:?}", field.value),
                _ => text::json(&field, true),
            };
            return Ok(Field::flat(printed.into()));
        }
        let has_room = field.shape.len() == self.rank()
            && field
                .shape
                .iter()
                .zip(&self.extents)
                .all(|(extent, max_extent)| extent <= max_extent)
            && (field.shape == [1] || self.is_list);
        if !has_room || !self.accepts(element) {
            return Err(self.changed().into());
        }
        if element != self.element {
            field.value = field.value.to_floats()?.into();
        }
        Ok(field)
    }

    /// The error for a value that no longer fits the type that the first pass found.
    pub fn changed(&self) -> Fault {
        let cause = format!("{} changed while it was written", quoted(&self.heading));
        Fault::mismatch(cause, "export again once nothing else sets it")
    }
}
