//! The printed forms of atoms and values.

use std::fmt::{self, Formatter, Write};

use crate::float_text::General;
use crate::stack::deep;
use crate::store::{Atom, AtomSpace};
use crate::types::{SexprAst, Type};
use crate::value::{TruthValue, Value};

/// Indentation stops growing here, so that the text of a deep atom stays linear in its size.
const DEEPEST_INDENT: usize = 256;
/// Spaces further down than this print without their parents, which they may share many times over.
const DEEPEST_SPACE: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Style {
    /// One member on each line.
    Indented,
    /// As `Indented`, but the members of a LinkValue run together.
    Compact,
    /// One line, on which nothing is sampled or fetched.
    Line,
}

struct Printer<'a, 'b> {
    out: &'a mut Formatter<'b>,
    style: Style,
}

impl Printer<'_, '_> {
    fn atom(&mut self, atom: &Atom, level: usize) -> fmt::Result {
        if let Some(value) = atom.shim_value() {
            return self.value(value, level);
        }
        if atom.atom_type() == SexprAst {
            return self.syntax_tree(atom);
        }
        write!(self.out, "({}", atom.atom_type().short_name())?;
        if !atom.is_link() {
            self.quoted(atom.name(), true)?;
        }
        // Messages print on one line, and may be written while the atom's values are locked.
        let truth = (self.style != Style::Line).then(|| atom.truth_value());
        if let Some(truth) = truth.filter(|truth| *truth != TruthValue::default()) {
            write!(self.out, " {truth}")?;
        }
        self.members(atom.members(), level, Self::atom)?;
        let parents = atom.to_space().filter(|space| !space.parents().is_empty());
        if let Some(space) = parents.filter(|_| self.style != Style::Line && level < DEEPEST_SPACE)
        {
            self.members(space.parents(), level, |this, parent, level| {
                this.out.write_char(' ')?;
                this.atom(parent.as_atom(), level)
            })?;
            self.separate(level)?;
        }
        self.out.write_char(')')
    }

    fn syntax_tree(&mut self, tree: &Atom) -> fmt::Result {
        if tree.is_word() {
            return self.out.write_str(tree.name());
        }
        if tree.atom_type() != SexprAst {
            return write!(self.out, "(atomese {tree:?})");
        }
        self.out.write_char('(')?;
        for (at, member) in tree.members().iter().enumerate() {
            self.out.write_str(if at == 0 { "" } else { " " })?;
            deep(|| self.syntax_tree(member))?;
        }
        self.out.write_char(')')
    }

    fn value(&mut self, value: &Value, level: usize) -> fmt::Result {
        let Value::Foreign(foreign) = value else {
            return self.plain(value.value_type(), value, level);
        };
        if self.style == Style::Line {
            return write!(self.out, "({} ...)", foreign.value_type());
        }
        deep(|| foreign.print(self.out)).unwrap_or_else(|| match foreign.contents(None) {
            Ok(contents) => self.plain(foreign.value_type(), &contents, level),
            Err(error) => write!(self.out, "({}) ;; {error}", foreign.value_type()),
        })
    }

    fn plain(&mut self, ty: Type, value: &Value, level: usize) -> fmt::Result {
        if let Value::Atom(atom) = value {
            return self.atom(atom, level);
        }
        write!(self.out, "({ty}")?;
        match value {
            Value::Float(floats) => {
                self.each(floats, |this, &n| {
                    write!(this.out, " {}", General::new(n, 16))
                })?;
            }
            Value::Float32(floats) => {
                self.each(floats, |this, &n| {
                    write!(this.out, " {}", General::new(n.into(), 8))
                })?;
            }
            Value::Bool(bits) if bits.len() >= 16 => self.hexadecimal(bits)?,
            Value::Bool(bits) => {
                self.each(bits, |this, &bit| write!(this.out, " {}", u8::from(bit)))?
            }
            Value::String(texts) => self.each(texts, |this, text| this.quoted(text, false))?,
            Value::Link(members) | Value::Section(members) if self.style == Style::Compact => {
                self.out
                    .write_str(if members.is_empty() { "" } else { " " })?;
                deep(|| self.each(members, |this, member| this.value(member, 0)))?;
            }
            Value::Link(members) | Value::Section(members) => {
                self.members(members, level, Self::value)?
            }
            Value::Void | Value::Atom(_) | Value::Foreign(_) => {}
        }
        self.out.write_char(')')
    }

    fn members<T>(
        &mut self,
        members: &[T],
        level: usize,
        print: impl Fn(&mut Self, &T, usize) -> fmt::Result,
    ) -> fmt::Result {
        deep(|| {
            self.each(members, |this, member| {
                this.separate(level + 1)?;
                print(this, member, level + 1)
            })
        })
    }

    /// Prints as many items as the formatter's precision allows.
    fn each<T>(
        &mut self,
        items: &[T],
        print: impl Fn(&mut Self, &T) -> fmt::Result,
    ) -> fmt::Result {
        let shown = self.out.precision().unwrap_or(usize::MAX).min(items.len());
        items[..shown]
            .iter()
            .try_for_each(|item| print(self, item))?;
        match items.len() - shown {
            0 => Ok(()),
            more => write!(self.out, " ... {more} more"),
        }
    }

    fn separate(&mut self, level: usize) -> fmt::Result {
        match self.style {
            Style::Line => self.out.write_char(' '),
            _ => write!(self.out, "\n{:1$}", "", 2 * level.min(DEEPEST_INDENT)),
        }
    }

    fn quoted(&mut self, text: &str, escape_controls: bool) -> fmt::Result {
        self.out.write_str(" \"")?;
        let mut written = 0;
        for (at, byte) in text.bytes().enumerate() {
            let letter = match byte {
                b'"' | b'\\' => byte,
                0x08..=0x0d if escape_controls => b"btnvfr"[usize::from(byte - 0x08)],
                _ => continue,
            };
            write!(self.out, "{}\\{}", &text[written..at], char::from(letter))?;
            written = at + 1;
        }
        write!(self.out, "{}\"", &text[written..])
    }

    fn hexadecimal(&mut self, bits: &[bool]) -> fmt::Result {
        self.out.write_str(" #x")?;
        let digit = |bits: &[bool]| {
            bits.iter()
                .fold(0u8, |digit, &bit| digit << 1 | u8::from(bit))
        };
        let digits: Vec<u8> = bits.rchunks(4).rev().map(digit).collect();
        self.each(&digits, |this, digit| write!(this.out, "{digit:x}"))
    }
}

/// A value with the members of its LinkValues run together, as some links and streams print it.
pub(crate) struct Compact<'a>(pub &'a Value);

macro_rules! print_as {
    ($($trait:ident for $ty:ty: $style:ident, |$this:ident| $method:ident($what:expr);)*) => {$(
        impl fmt::$trait for $ty {
            fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
                let $this = self;
                Printer { out, style: Style::$style }.$method($what, 0)
            }
        }
    )*};
}

print_as! {
    Display for Atom: Indented, |this| atom(this);
    Debug for Atom: Line, |this| atom(this);
    Display for AtomSpace: Indented, |this| atom(this.as_atom());
    Debug for AtomSpace: Line, |this| atom(this.as_atom());
    Display for Value: Indented, |this| value(this);
    Debug for Value: Line, |this| value(this);
    Display for Compact<'_>: Compact, |this| value(this.0);
}
