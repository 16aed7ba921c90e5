//! Writes the records of data files and the lines of the wire. The loader reads them back exactly.
//!
//! The layout is the printer's. This adds a limit on the size of a record, the list of types that
//! a reader must be told of, and the forms of foreign values.

use std::collections::BTreeSet;
use std::fmt::{self, Write};
use std::sync::Arc;

use super::print::{Output, Printer, Style};
use crate::error::{Error, Result};
use crate::limits::MAX_RECORD_BYTES;
use crate::stack::deep;
use crate::store::Atom;
use crate::tuning::LINKS_BEFORE_SIZING;
use crate::types::{self, Type};
use crate::value::recipe::{self, Enclosing, Recipe, RecipeOf};
use crate::value::{ArrayBytes, ForeignValue, Value};

/// A buffer of records.
pub struct Writer {
    /// The text so far.
    pub out: String,
    /// The types in the text that its reader must be told of.
    pub declared: BTreeSet<Type>,
    /// By a type's number, whether it was considered for `declared`.
    noted_types: Vec<bool>,
    style: Style,
    max_record_bytes: usize,
    /// Where the current record starts in `out`.
    record_start: usize,
    /// How many links of the current atom were written.
    links_written: usize,
    recipe_of: RecipeOf,
    enclosing: Enclosing,
    /// Why printing stopped. A `fmt::Error` cannot carry that.
    failure: Option<Error>,
}

impl Writer {
    /// A writer for a data file, in which an atom inside a LinkValue spans lines.
    pub fn for_file(recipe_of: RecipeOf) -> Self {
        Self {
            style: Style::File,
            ..Self::one_line(MAX_RECORD_BYTES, recipe_of)
        }
    }

    /// A writer that keeps each record on one line, of at most so many bytes.
    pub fn one_line(max_record_bytes: usize, recipe_of: RecipeOf) -> Self {
        Self {
            out: String::new(),
            declared: BTreeSet::new(),
            noted_types: Vec::new(),
            style: Style::Wire,
            max_record_bytes,
            record_start: 0,
            links_written: 0,
            recipe_of,
            enclosing: Enclosing::default(),
            failure: None,
        }
    }

    /// Adds what `write` writes, and a line break. After an error it adds nothing.
    pub fn line(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.record_start = self.out.len();
        let written = write(self).and_then(|()| self.check_length());
        match written {
            Ok(()) => self.out.push('\n'),
            Err(_) => self.out.truncate(self.record_start),
        }
        written
    }

    /// Adds text as it is.
    pub fn push(&mut self, text: &str) -> &mut Self {
        self.out.push_str(text);
        self
    }

    /// Adds a line with an atom and these keys and values of it.
    pub fn record(&mut self, atom: &Atom, values: &[(Atom, Value)]) -> Result<()> {
        self.line(|this| {
            this.atom(atom)?;
            if !values.is_empty() {
                // The alist goes inside the atom's brackets.
                this.out.pop();
                this.push(" (alist ").pairs(values, ["(cons ", "", ")"])?;
                this.push("))");
            }
            Ok(())
        })
    }

    /// Adds keys and values, sorted by their text. `marks` go before, between and after each pair.
    pub fn pairs(&mut self, values: &[(Atom, Value)], marks: [&str; 3]) -> Result<()> {
        let [before, between, after] = marks;
        let start = self.out.len();
        let mut spans = Vec::with_capacity(values.len());
        for (key, value) in values {
            let pair_start = self.out.len();
            self.push(before).atom(key)?;
            self.push(between).value(value)?;
            self.push(after);
            spans.push(pair_start..self.out.len());
        }

        if spans.len() > 1 {
            let mut pairs: Vec<&str> = spans.into_iter().map(|span| &self.out[span]).collect();
            pairs.sort_unstable();
            let sorted = pairs.concat();
            self.out.replace_range(start.., &sorted);
        }
        Ok(())
    }

    /// Adds an atom, without its values.
    pub fn atom(&mut self, atom: &Atom) -> Result<()> {
        self.print(|printer| printer.atom(atom, 0))
    }

    /// Adds a value.
    pub fn value(&mut self, value: &Value) -> Result<()> {
        if recipe::holds_more_than(value, self.max_record_bytes / "(List)".len()) {
            return Err(self.too_long());
        }
        self.print(|printer| printer.value(value, 0))
    }

    /// Adds a space and a string in quotes.
    pub fn quoted(&mut self, text: &str) {
        self.print(|printer| printer.string(text, false))
            .expect("only atoms and values can be refused");
    }

    /// Adds a type and its ancestors to `declared`, if they need declaring.
    #[inline]
    pub fn note(&mut self, ty: Type) {
        let number = usize::from(ty.number());
        if self.noted_types.get(number) == Some(&true) {
            return;
        }
        if self.noted_types.len() <= number {
            self.noted_types.resize(number + 1, false);
        }
        self.noted_types[number] = true;

        if ty.needs_declaring() {
            self.declared.insert(ty);
            for &parent in ty.parents() {
                deep(|| self.note(parent));
            }
        }
    }

    fn print(&mut self, print: impl FnOnce(&mut Printer<'_, Self>) -> fmt::Result) -> Result<()> {
        let style = self.style;
        match print(&mut Printer { out: self, style }) {
            Ok(()) => Ok(()),
            Err(fmt::Error) => Err(self.failure.take().expect("`stop_on` stored the cause")),
        }
    }

    /// Turns an error into the `fmt::Error` that stops the printer. `print` turns it back.
    #[inline]
    fn stop_on(&mut self, outcome: Result<()>) -> fmt::Result {
        outcome.map_err(|error| {
            self.failure = Some(error);
            fmt::Error
        })
    }

    fn value_as(&mut self, ty: Type, contents: &Value) -> Result<()> {
        self.print(|printer| printer.value_as(ty, contents, 0))
    }

    fn recipe(&mut self, recipe: Recipe) -> Result<()> {
        match recipe {
            Recipe::Plain(plain) => self.value(&plain),
            Recipe::Array(array) => self.array(&array),
            Recipe::Made(ty, arguments) => match &arguments[..] {
                [vector @ (Value::Float(_) | Value::String(_))] if !ty.is_a(types::LinkValue) => {
                    self.value_as(ty, vector)
                }
                _ => self.value_as(ty, &arguments.into()),
            },
        }
    }

    /// A flat array is written as its numbers. Any other is `(OpenclDataValue shape elements)`, whose
    /// elements are bytes in hexadecimal if numbers would not be exact.
    fn array(&mut self, array: &ArrayBytes) -> Result<()> {
        let numbers = exact_numbers(array)?;
        if let Some(numbers) = &numbers
            && array.shape.len() == 1
        {
            return self.value_as(array.ty, numbers);
        }

        let shape: Vec<f64> = array.shape.iter().map(|&extent| extent as f64).collect();
        self.push("(OpenclDataValue ").value(&shape.into())?;
        match &numbers {
            Some(numbers) => self.value_as(array.ty, numbers)?,
            None => {
                self.push("(StringValue \"")
                    .push(array.ty.name())
                    .push("\" \"");
                for byte in array.bytes.iter() {
                    write!(self.out, "{byte:02x}").expect("a String takes any text");
                }
                self.push("\")");
            }
        }
        self.push(")").check_length()
    }

    /// Fails if the current record is longer than the limit.
    #[inline]
    pub fn check_length(&self) -> Result<()> {
        if self.out.len() - self.record_start > self.max_record_bytes {
            return Err(self.too_long());
        }
        Ok(())
    }

    #[cold]
    fn too_long(&self) -> Error {
        Error::Limit {
            what: "bytes in the text of one record",
            limit: self.max_record_bytes,
        }
    }
}

impl Write for Writer {
    #[inline]
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.out.push_str(text);
        Ok(())
    }

    #[inline]
    fn write_char(&mut self, character: char) -> fmt::Result {
        self.out.push(character);
        Ok(())
    }
}

impl AsMut<Enclosing> for Writer {
    fn as_mut(&mut self) -> &mut Enclosing {
        &mut self.enclosing
    }
}

impl Output for Writer {
    fn foreign(
        printer: &mut Printer<'_, Self>,
        foreign: &Arc<dyn ForeignValue>,
        _level: usize,
    ) -> fmt::Result {
        let writer = &mut *printer.out;
        let recipe_of = writer.recipe_of;
        let saved = recipe::save(writer, foreign, recipe_of, Self::recipe);
        writer.stop_on(saved)
    }

    #[inline]
    fn before_atom(&mut self, root: &Atom, atom: &Atom) -> fmt::Result {
        self.note(atom.atom_type());
        if let Some(named) = atom.named_type() {
            self.note(named);
        }

        // Shared subtrees let a small atom have a vast text, which is refused without being written.
        if atom == root {
            self.links_written = 0;
        }
        if atom.members().is_empty() {
            return Ok(());
        }
        self.links_written += 1;
        if self.links_written == LINKS_BEFORE_SIZING
            && min_text_len(root, &mut Default::default()) > self.max_record_bytes
        {
            return self.stop_on(Err(self.too_long()));
        }
        Ok(())
    }

    #[inline]
    fn close(&mut self) -> fmt::Result {
        self.out.push(')');
        self.stop_on(self.check_length())
    }
}

/// The elements of an array as a plain value, unless some would not read back with the same bits.
fn exact_numbers(array: &ArrayBytes) -> Result<Option<Value>> {
    if array.has_integers_beyond_doubles() {
        return Ok(None);
    }
    let numbers = array.clone().into_value()?.contents()?.into_owned();
    let has_nan = match &numbers {
        Value::Float(floats) => floats.iter().any(|float| float.is_nan()),
        Value::Float32(floats) => floats.iter().any(|float| float.is_nan()),
        _ => false,
    };
    Ok((!has_nan).then_some(numbers))
}

/// A lower bound on the bytes of an atom's text. `known` holds those of the subtrees seen so far.
fn min_text_len(atom: &Atom, known: &mut foldhash::HashMap<Atom, usize>) -> usize {
    if let Some(&len) = known.get(atom) {
        return len;
    }
    let mut len = "()".len() + atom.atom_type().short_name().len() + atom.name().len();
    for member in atom.members() {
        len = len.saturating_add(deep(|| min_text_len(member, known)));
    }
    known.insert(atom.clone(), len);
    len
}

/// The record that declares a type.
pub fn declaration(ty: Type) -> String {
    let mut text = format!("(cog-declare-type! '{ty}");
    for parent in ty.parents() {
        text.extend([" '", parent.name()]);
    }
    text + ")"
}
