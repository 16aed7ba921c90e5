//! The printer for atoms and values, in every [`Style`].
//!
//! It writes to an [`Output`], which decides what becomes of foreign values and how much text is
//! too much. `Display` and `Debug` print to a formatter; storage prints to a `Writer`.

use std::fmt::{self, Formatter, Write};
use std::sync::Arc;

use crate::float_text::{General, Lossless};
use crate::stack::deep;
use crate::store::{Atom, AtomSpace};
use crate::types::{self, Type};
use crate::value::{ForeignValue, TruthValue, Value};

/// Indentation stops growing at these levels, so that the text of a deep atom stays linear in size.
const MAX_INDENT: usize = 256;
const MAX_FILE_INDENT: usize = 33;
/// Spaces below this level print without their parents, which they may share many times over.
const MAX_SPACE_LEVEL: usize = 8;
/// So many bits or more print in hexadecimal.
const MIN_HEXADECIMAL_BITS: usize = 16;

/// A layout. The first three are for people; the others lose nothing, and read back.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    /// Short type names, and one member on each line. Scripts print this.
    Indented,
    /// As `Indented`, but the members of a LinkValue run together.
    Compact,
    /// One line, for messages. It reads no value, so it works while an atom's values are locked.
    Line,
    /// Long type names, and members that run together on one line.
    Wire,
    /// As `Wire`, but the atoms in a LinkValue are `IndentedInFile`, as in OpenCog's files.
    File,
    /// As `Indented`, but nothing is lost.
    IndentedInFile,
}

impl Style {
    #[inline]
    fn is_lossless(self) -> bool {
        matches!(self, Self::Wire | Self::File | Self::IndentedInFile)
    }

    /// Whether an atom shows its truth value, and a space its parents.
    #[inline]
    fn shows_attachments(self) -> bool {
        matches!(self, Self::Indented | Self::Compact)
    }

    #[inline]
    fn name_of(self, ty: Type) -> &'static str {
        match self {
            Self::Wire | Self::File => ty.name(),
            Self::IndentedInFile if Type::named(ty.short_name()) != Some(ty) => ty.name(),
            _ => ty.short_name(),
        }
    }
}

/// Where a [`Printer`] writes.
pub(super) trait Output: Write + Sized {
    /// Prints a stream, a container or a value on a device.
    fn foreign(
        printer: &mut Printer<'_, Self>,
        foreign: &Arc<dyn ForeignValue>,
        level: usize,
    ) -> fmt::Result;

    /// How many items of one vector or link to show.
    fn max_items(&self) -> usize {
        usize::MAX
    }

    /// Called before each atom of the tree under `root`, and before the root itself.
    fn before_atom(&mut self, _root: &Atom, _atom: &Atom) -> fmt::Result {
        Ok(())
    }

    /// Writes the closing bracket of an atom or a value.
    fn close(&mut self) -> fmt::Result {
        self.write_char(')')
    }
}

/// Each method takes the `level` of indentation at which the thing starts.
pub(super) struct Printer<'a, O> {
    pub out: &'a mut O,
    pub style: Style,
}

impl<O: Output> Printer<'_, O> {
    pub fn atom(&mut self, atom: &Atom, level: usize) -> fmt::Result {
        self.subtree(atom, atom, level)
    }

    fn subtree(&mut self, root: &Atom, atom: &Atom, level: usize) -> fmt::Result {
        let ty = atom.atom_type();
        if !self.style.is_lossless() {
            if let Some(value) = atom.shim_value() {
                return self.value(value, level);
            }
            if ty == types::SexprAst {
                return self.syntax_tree(atom);
            }
        }

        self.out.before_atom(root, atom)?;
        self.out.write_char('(')?;
        self.out.write_str(self.style.name_of(ty))?;
        if !ty.is_a(types::Link) || atom.is_word() {
            self.string(atom.name(), true)?;
        } else if matches!(self.style, Style::Wire | Style::File) {
            self.out.write_char(' ')?;
        }
        if self.style.shows_attachments() {
            self.attachments(atom, level)?;
        }

        self.each(atom.members(), |this, member| {
            this.separate(level + 1)?;
            deep(|| this.subtree(root, member, level + 1))
        })?;
        self.out.close()
    }

    fn attachments(&mut self, atom: &Atom, level: usize) -> fmt::Result {
        let truth = atom.truth_value();
        if truth != TruthValue::default() {
            write!(self.out, " {truth}")?;
        }

        if let Some(space) = atom.to_space()
            && !space.parents().is_empty()
            && level < MAX_SPACE_LEVEL
        {
            self.each(space.parents(), |this, parent| {
                this.separate(level + 1)?;
                this.out.write_char(' ')?;
                this.atom(parent.as_atom(), level + 1)
            })?;
            self.separate(level)?;
        }
        Ok(())
    }

    /// Prints a `SexprAst` as the s-expression that it stands for.
    fn syntax_tree(&mut self, tree: &Atom) -> fmt::Result {
        if tree.is_word() {
            return self.out.write_str(tree.name());
        }
        if tree.atom_type() != types::SexprAst {
            return write!(self.out, "(atomese {tree:?})");
        }

        self.out.write_char('(')?;
        for (position, member) in tree.members().iter().enumerate() {
            if position > 0 {
                self.out.write_char(' ')?;
            }
            deep(|| self.syntax_tree(member))?;
        }
        self.out.close()
    }

    pub fn value(&mut self, value: &Value, level: usize) -> fmt::Result {
        match value {
            Value::Foreign(foreign) if self.style == Style::Line => {
                write!(self.out, "({} ...)", foreign.value_type())
            }
            Value::Foreign(foreign) => O::foreign(self, foreign, level),
            plain => self.value_as(plain.value_type(), plain, level),
        }
    }

    /// Prints the contents of a plain value under the name of `ty`.
    pub fn value_as(&mut self, ty: Type, value: &Value, level: usize) -> fmt::Result {
        if let Value::Atom(atom) = value {
            return self.atom(atom, level);
        }
        self.out.write_char('(')?;
        self.out.write_str(ty.name())?;

        let is_lossless = self.style.is_lossless();
        match value {
            Value::Float(floats) if is_lossless => self.words(floats, |&float| Lossless(float))?,
            Value::Float32(floats) if is_lossless => {
                self.words(floats, |&float| Lossless(float))?
            }
            Value::Float(floats) => {
                self.words(floats, |&float| General::new(float, General::F64_DIGITS))?;
            }
            Value::Float32(floats) => {
                self.words(floats, |&float| {
                    General::new(float.into(), General::F32_DIGITS)
                })?;
            }
            Value::Bool(bits) => self.bits(bits)?,
            Value::String(texts) => self.each(texts, |this, text| this.string(text, false))?,
            Value::Link(members) | Value::Section(members) => {
                deep(|| self.value_members(members, level))?;
            }
            Value::Void | Value::Atom(_) | Value::Foreign(_) => {}
        }
        self.out.close()
    }

    fn value_members(&mut self, members: &[Value], level: usize) -> fmt::Result {
        if matches!(self.style, Style::Indented | Style::Line) {
            return self.each(members, |this, member| {
                this.separate(level + 1)?;
                this.value(member, level + 1)
            });
        }

        if self.style.is_lossless() || !members.is_empty() {
            self.out.write_char(' ')?;
        }
        self.each(members, |this, member| match member {
            Value::Atom(atom) if this.style == Style::File => {
                let mut indented = Printer {
                    out: &mut *this.out,
                    style: Style::IndentedInFile,
                };
                indented.atom(atom, 0)
            }
            _ => this.value(member, 0),
        })
    }

    fn bits(&mut self, bits: &[bool]) -> fmt::Result {
        // Hexadecimal tells how many bits there are only if they fill its digits.
        let loses_length = self.style.is_lossless() && !bits.len().is_multiple_of(4);
        if bits.len() < MIN_HEXADECIMAL_BITS || loses_length {
            return self.each(bits, |this, &bit| {
                this.out.write_str(if bit { " 1" } else { " 0" })
            });
        }

        let mut digits = Vec::with_capacity(bits.len().div_ceil(4));
        for nibble in bits.rchunks(4).rev() {
            let number = nibble
                .iter()
                .fold(0, |sum, &bit| 2 * sum + usize::from(bit));
            digits.push(b"0123456789abcdef"[number]);
        }
        self.out.write_str(" #x")?;
        self.each(&digits, |this, &digit| this.out.write_char(digit.into()))
    }

    /// Writes a space and a string in quotes.
    ///
    /// The lossless styles escape line breaks, so that a record stays on one line. The others escape
    /// white space in a name, and leave a StringValue's as it is.
    pub fn string(&mut self, text: &str, is_name: bool) -> fmt::Result {
        let is_lossless = self.style.is_lossless();
        self.out.write_str(" \"")?;
        let mut written = 0;
        for (position, byte) in text.bytes().enumerate() {
            let letter = match byte {
                b'"' | b'\\' => byte,
                b'\n' if is_lossless => b'n',
                b'\r' if is_lossless => b'r',
                0x08..=0x0d if is_name && !is_lossless => b"btnvfr"[usize::from(byte - 0x08)],
                _ => continue,
            };
            self.out.write_str(&text[written..position])?;
            self.out.write_char('\\')?;
            self.out.write_char(letter.into())?;
            written = position + 1;
        }
        self.out.write_str(&text[written..])?;
        self.out.write_char('"')
    }

    fn words<T, D: fmt::Display>(&mut self, items: &[T], word: impl Fn(&T) -> D) -> fmt::Result {
        self.each(items, |this, item| write!(this.out, " {}", word(item)))
    }

    /// Prints as many items as the output shows, and counts the others.
    fn each<T>(
        &mut self,
        items: &[T],
        print: impl Fn(&mut Self, &T) -> fmt::Result,
    ) -> fmt::Result {
        let (shown, omitted) = items.split_at(self.out.max_items().min(items.len()));
        for item in shown {
            print(self, item)?;
        }
        if !omitted.is_empty() {
            write!(self.out, " ... {} more", omitted.len())?;
        }
        Ok(())
    }

    /// Writes what comes before a member.
    #[inline]
    fn separate(&mut self, level: usize) -> fmt::Result {
        let max_level = match self.style {
            Style::Wire | Style::File => return Ok(()),
            Style::Line => return self.out.write_char(' '),
            Style::Indented | Style::Compact => MAX_INDENT,
            Style::IndentedInFile => MAX_FILE_INDENT,
        };
        write!(self.out, "\n{:1$}", "", 2 * level.min(max_level))
    }
}

impl Output for Formatter<'_> {
    fn foreign(
        printer: &mut Printer<'_, Self>,
        foreign: &Arc<dyn ForeignValue>,
        level: usize,
    ) -> fmt::Result {
        if let Some(printed) = deep(|| foreign.print(printer.out)) {
            return printed;
        }
        match foreign.contents(None) {
            Ok(contents) => printer.value_as(foreign.value_type(), &contents, level),
            Err(error) => write!(printer.out, "({}) ;; {error}", foreign.value_type()),
        }
    }

    fn max_items(&self) -> usize {
        self.precision().unwrap_or(usize::MAX)
    }
}

impl Style {
    fn printer<O>(self, out: &mut O) -> Printer<'_, O> {
        Printer { out, style: self }
    }
}

impl fmt::Display for Atom {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Style::Indented.printer(f).atom(self, 0)
    }
}

impl fmt::Debug for Atom {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Style::Line.printer(f).atom(self, 0)
    }
}

impl fmt::Display for AtomSpace {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self.as_atom(), f)
    }
}

impl fmt::Debug for AtomSpace {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_atom(), f)
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Style::Indented.printer(f).value(self, 0)
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Style::Line.printer(f).value(self, 0)
    }
}

/// Displays a value in [`Style::Compact`], as some links and streams print it.
pub(crate) struct Compact<'a>(pub &'a Value);

impl fmt::Display for Compact<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Style::Compact.printer(f).value(self.0, 0)
    }
}
