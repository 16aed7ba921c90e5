//! Writes atoms and values as the text that files and the server's protocol share. Nothing is lost.

pub mod brackets;
mod floats;

use std::collections::BTreeSet;
use std::fmt::Write;

use atomspace::internal::TypeExt;
use atomspace::{ArrayBytes, Atom, Error, Result, Type, Value, types};

use super::backend::deep;
use super::recipe::{self, Enclosing, Recipe};

/// The reader takes no longer record.
pub const LONGEST_RECORD: usize = 1 << 31;
/// After so many links of one atom, its whole size is worked out, in case it shares subtrees.
const MANY_LINKS: usize = 1 << 16;
const DEEPEST_INDENT: usize = 32;

pub struct Text {
    pub out: String,
    /// The types in the text that its reader must be told of.
    pub declared: BTreeSet<Type>,
    known: Vec<bool>,
    /// Whether atoms in a LinkValue span lines, as in the reference's files.
    spans_lines: bool,
    limit: usize,
    /// Where the present record starts, and how many links of its present atom were written.
    start: usize,
    links: usize,
    enclosing: Enclosing,
}

impl AsMut<Enclosing> for Text {
    fn as_mut(&mut self) -> &mut Enclosing {
        &mut self.enclosing
    }
}

impl Text {
    pub fn for_file() -> Self {
        Self {
            spans_lines: true,
            ..Self::one_line(LONGEST_RECORD)
        }
    }

    pub fn one_line(limit: usize) -> Self {
        Self {
            out: String::new(),
            declared: BTreeSet::new(),
            known: Vec::new(),
            spans_lines: false,
            limit,
            start: 0,
            links: 0,
            enclosing: Enclosing::default(),
        }
    }

    /// Adds what `write` writes and a line break; or after an error, nothing.
    pub fn line(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.start = self.out.len();
        let written = write(self).and_then(|()| self.check_length());
        if written.is_ok() {
            self.out.push('\n')
        } else {
            self.out.truncate(self.start)
        }
        written
    }

    pub fn push(&mut self, text: &str) -> &mut Self {
        self.out.push_str(text);
        self
    }

    /// Adds a line with an atom and these values of it.
    pub fn record(&mut self, atom: &Atom, values: &[(Atom, Value)]) -> Result<()> {
        self.line(|this| {
            this.atom(atom)?;
            if !values.is_empty() {
                this.out.pop();
                this.push(" (alist ").pairs(values, ["(cons ", "", ")"])?;
                this.push("))");
            }
            Ok(())
        })
    }

    /// Writes keys and values between the three marks, in the order of their text.
    pub fn pairs(&mut self, values: &[(Atom, Value)], marks: [&str; 3]) -> Result<()> {
        let mut bounds = vec![self.out.len()];
        for (key, value) in values {
            self.push(marks[0]).atom(key)?;
            self.push(marks[1]).value(value)?;
            self.push(marks[2]);
            bounds.push(self.out.len());
        }
        if values.len() > 1 {
            let mut pairs: Vec<&str> = bounds
                .windows(2)
                .map(|it| &self.out[it[0]..it[1]])
                .collect();
            pairs.sort_unstable();
            let sorted = pairs.concat();
            self.out.replace_range(bounds[0].., &sorted);
        }
        Ok(())
    }

    pub fn atom(&mut self, atom: &Atom) -> Result<()> {
        self.links = 0;
        self.tree(atom, atom, None)
    }

    /// With a `level`, writes the form that scripts print.
    fn tree(&mut self, whole: &Atom, atom: &Atom, level: Option<usize>) -> Result<()> {
        let ty = atom.atom_type();
        self.note(ty);
        let is_short = level.is_some() && Type::named(ty.short_name()) == Some(ty);
        self.push("(")
            .push(if is_short { ty.short_name() } else { ty.name() });
        if !ty.is_a(types::Link) || atom.is_word() {
            atom.named_type().inspect(|&named| self.note(named));
            self.quoted(atom.name());
        } else if level.is_none() {
            self.push(" ");
        }
        self.links += usize::from(!atom.members().is_empty());
        if self.links == MANY_LINKS && least_length(whole, &mut Default::default()) > self.limit {
            return Err(self.too_long());
        }
        for member in atom.members() {
            if let Some(level) = level {
                self.push("\n")
                    .out
                    .extend((0..=level.min(DEEPEST_INDENT)).map(|_| "  "));
            }
            deep(|| self.tree(whole, member, level.map(|level| level + 1)))?;
        }
        self.push(")").check_length()
    }

    pub fn value(&mut self, value: &Value) -> Result<()> {
        if recipe::holds_more_than(value, self.limit / "(List)".len()) {
            return Err(self.too_long());
        }
        self.part(value)
    }

    fn part(&mut self, value: &Value) -> Result<()> {
        match value {
            Value::Atom(atom) => self.atom(atom),
            Value::Foreign(foreign) => recipe::save(self, foreign, |this, recipe| match recipe {
                Recipe::Plain(plain) => this.value(&plain),
                Recipe::Array(array) => this.array(&array),
                Recipe::Made(ty, arguments) => match &arguments[..] {
                    [vector @ (Value::Float(_) | Value::String(_))]
                        if !ty.is_a(types::LinkValue) =>
                    {
                        this.plain(ty, vector)
                    }
                    _ => this.plain(ty, &arguments.into()),
                },
            }),
            plain => self.plain(plain.value_type(), plain),
        }
    }

    fn plain(&mut self, ty: Type, value: &Value) -> Result<()> {
        self.push("(").push(ty.name());
        match value {
            Value::Float(numbers) => numbers
                .iter()
                .for_each(|&it| floats::f64(&mut self.out, it)),
            Value::Float32(numbers) => numbers
                .iter()
                .for_each(|&it| floats::f32(&mut self.out, it)),
            // Only whole digits tell how many bits there are.
            Value::Bool(bits) if bits.len() >= 16 && bits.len() % 4 == 0 => {
                let digit =
                    |bits: &[bool]| bits.iter().fold(0, |sum, &bit| sum << 1 | u32::from(bit));
                self.push(" #x").out.extend(
                    bits.chunks(4)
                        .flat_map(|it| char::from_digit(digit(it), 16)),
                );
            }
            Value::Bool(bits) => self
                .out
                .extend(bits.iter().map(|&it| if it { " 1" } else { " 0" })),
            Value::String(texts) => texts.iter().for_each(|text| self.quoted(text)),
            Value::Link(members) | Value::Section(members) => {
                self.push(" ");
                for member in members {
                    match member {
                        Value::Atom(atom) if self.spans_lines => {
                            self.links = 0;
                            self.tree(atom, atom, Some(0))?;
                        }
                        _ => deep(|| self.part(member))?,
                    }
                }
            }
            _ => {}
        }
        self.push(")").check_length()
    }

    fn array(&mut self, array: &ArrayBytes) -> Result<()> {
        let ty = array.ty;
        let numbers = array.clone().into_value()?;
        let is_wide = [types::OpenclInt64Value, types::OpenclUint64Value].contains(&ty);
        let numbers = match numbers.contents() {
            // Doubles cannot hold them, so they are written as bytes.
            Err(_) if is_wide => std::borrow::Cow::Owned(Value::Void),
            numbers => numbers?,
        };
        let is_exact = match &*numbers {
            Value::Void => false,
            Value::Float(all) => all
                .iter()
                .all(|it| !it.is_nan() && (!is_wide || it.abs() < 9e15)),
            Value::Float32(all) => all.iter().all(|it| !it.is_nan()),
            _ => true,
        };
        if is_exact && array.shape.len() == 1 {
            return self.plain(ty, &numbers);
        }
        let shape: Vec<f64> = array.shape.iter().map(|&extent| extent as f64).collect();
        self.push("(OpenclDataValue ").value(&shape.into())?;
        if is_exact {
            self.plain(ty, &numbers)?;
        } else {
            self.push("(StringValue \"").push(ty.name()).push("\" \"");
            array
                .bytes
                .iter()
                .for_each(|byte| _ = write!(self.out, "{byte:02x}"));
            self.push("\")");
        }
        self.push(")").check_length()
    }

    pub fn quoted(&mut self, mut text: &str) {
        self.push(" \"");
        while let Some(at) = text
            .bytes()
            .position(|it| matches!(it, b'"' | b'\\' | b'\n' | b'\r'))
        {
            let escaped = match &text[at..=at] {
                "\n" => "n",
                "\r" => "r",
                mark => mark,
            };
            self.push(&text[..at]).push("\\").push(escaped);
            text = &text[at + 1..];
        }
        self.push(text).push("\"");
    }

    /// Adds a type, and its ancestors, to `declared` if they need it.
    #[inline]
    pub fn note(&mut self, ty: Type) {
        let at = usize::from(ty.number());
        if self.known.get(at) == Some(&true) {
            return;
        }
        self.known.resize(self.known.len().max(at + 1), false);
        self.known[at] = true;
        if ty.needs_declaring() {
            self.declared.insert(ty);
            ty.parents()
                .iter()
                .for_each(|&parent| deep(|| self.note(parent)));
        }
    }

    #[inline]
    fn check_length(&self) -> Result<()> {
        if self.out.len() - self.start > self.limit {
            Err(self.too_long())
        } else {
            Ok(())
        }
    }

    fn too_long(&self) -> Error {
        Error::Limit {
            what: "bytes in the text of one record",
            limit: self.limit,
        }
    }
}

/// The command that declares a type.
pub fn declaration(ty: Type) -> String {
    let parents: String = ty
        .parents()
        .iter()
        .flat_map(|parent| [" '", parent.name()])
        .collect();
    format!("(cog-declare-type! '{ty}{parents})")
}

fn least_length(atom: &Atom, known: &mut foldhash::HashMap<Atom, usize>) -> usize {
    if let Some(&length) = known.get(atom) {
        return length;
    }
    let own = 2 + atom.atom_type().short_name().len() + atom.name().len();
    let members = atom.members().iter();
    let length = deep(|| {
        members
            .map(|it| least_length(it, known))
            .fold(own, usize::saturating_add)
    });
    known.insert(atom.clone(), length);
    length
}
