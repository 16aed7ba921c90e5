//! Parses a chunk of text into instructions. It touches no space, so chunks parse in parallel.
//!
//! The parser keeps its open brackets on a stack of its own, so records may nest to any depth.

use std::ops::Range;

use super::cursor::{Cursor, Stop};
use super::error::{Fault, root_by_suffix};
use super::instruction::{Chunk, Ending, Instruction};
use crate::error::Error;
use crate::float_text::narrow;
use crate::store::Atom;
use crate::text::forms::likely_record_start;
use crate::types::{self, Type};
use crate::value::{TruthValue, Value};

/// Making one of these can fail, or depends on what was added before.
const ORDER_SENSITIVE: &[Type] = &[
    types::ExecutableLink,
    types::ConstraintSig,
    types::NumericInputSig,
    types::CrispInputSig,
    types::ScopeLink,
    types::ObjectNode,
    types::AtomSpace,
    types::StreamingSig,
    types::RelationalValue,
    types::OpenclDataValue,
    types::SectionValue,
];

const A_BRACKET: &str = "an opening or closing bracket";
const A_NUMBER: &str = "a number or a closing bracket";

/// What an open bracket started.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// A link, while its members are read.
    Link(Type),
    /// An atom whose name or members were read. Only its values may follow.
    Atom,
    /// A value that is made from other values.
    Construct(Type),
    Alist,
    /// `(cons key value)`, inside an alist.
    Cons,
    /// `(cog-set-value! atom key value)`.
    SetValue,
    Extract {
        is_recursive: bool,
    },
}

/// What may come next inside a form.
#[derive(PartialEq)]
enum Expected {
    Atom,
    Value,
    /// A value, or `#f` to remove one.
    StoredValue,
    Pair,
    /// An alist or a truth value.
    Attachment,
    Nothing,
}

#[derive(Clone, Copy)]
struct OpenForm {
    form: Form,
    operands: usize,
}

impl OpenForm {
    #[inline]
    fn expects(self) -> Expected {
        match (self.form, self.operands) {
            (Form::Atom, _) => Expected::Attachment,
            (Form::Alist, _) => Expected::Pair,
            (Form::Construct(_), _) => Expected::Value,
            (Form::Cons, 1) | (Form::SetValue, 2) => Expected::StoredValue,
            (Form::Cons, 2) | (Form::SetValue, 3) | (Form::Extract { .. }, 1) => Expected::Nothing,
            _ => Expected::Atom,
        }
    }
}

/// A truth value that is set when its atom's bracket closes.
struct PendingTruth {
    /// How many brackets are open inside the atom's.
    depth: usize,
    truth: TruthValue,
}

#[derive(Clone, Copy)]
struct CachedType<'a> {
    name: &'a [u8],
    ty: Type,
}

struct Parser<'a> {
    cursor: Cursor<'a>,
    instructions: Vec<Instruction<'a>>,
    needs_order: bool,
    open: Vec<OpenForm>,
    truths: Vec<PendingTruth>,
    declares_types: bool,
    /// A direct-mapped cache. Files use few types, so it is quicker than the table of all.
    type_cache: [CachedType<'a>; 16],
}

/// Parses a text that is one value of any type.
pub fn value(text: &[u8]) -> Chunk<'_> {
    let mut parser = Parser::new(text, 0, false);
    parser.push_form(Form::Construct(types::LinkValue));
    let ending = match parser.whole_form() {
        Err(Stop::Fault(fault)) => Ending::Fault(fault),
        Ok(()) if parser.cursor.finish().is_ok() => Ending::Complete,
        _ => Ending::Fault(Fault::NotOneValue.at(0..0)),
    };
    parser.into_chunk(ending)
}

/// Parses the records of `text` from `start` on.
pub fn records(text: &[u8], start: usize, ends_the_file: bool, declares_types: bool) -> Chunk<'_> {
    let mut parser = Parser::new(text, start, declares_types);
    let ending = loop {
        let has_token = parser.cursor.peek().is_ok();
        let start = parser.cursor.position();
        if start == text.len() {
            break Ending::Complete;
        }
        if !has_token && ends_the_file {
            break match parser.cursor.finish() {
                Ok(()) => Ending::Complete,
                Err(unfinished) => Ending::Fault(unfinished.into()),
            };
        }

        let whole_records = parser.instructions.len();
        let Err(stop) = parser.read_to_depth(0) else {
            parser.instructions.push(Instruction::End(start));
            continue;
        };
        parser.instructions.truncate(whole_records);
        break match stop {
            Stop::Fault(fault) => Ending::Fault(fault),
            Stop::OutOfText if ends_the_file => {
                let is_last = likely_record_start(&text[start..]).is_none();
                Ending::Fault(Fault::Unclosed { is_last }.at_byte(start))
            }
            Stop::OutOfText => Ending::Unfinished { start },
        };
    };
    parser.into_chunk(ending)
}

fn refused(span: Range<usize>) -> impl FnOnce(Error) -> Stop {
    |error| Fault::Refused(error).at(span).into()
}

impl<'a> Parser<'a> {
    fn new(text: &'a [u8], start: usize, declares_types: bool) -> Self {
        const TYPICAL_BYTES_PER_INSTRUCTION: usize = 12;
        let expected_bytes = (text.len() - start).min(1 << 20);
        let node = CachedType {
            name: b"Node",
            ty: types::Node,
        };
        Parser {
            cursor: Cursor::new(text, start),
            instructions: Vec::with_capacity(expected_bytes / TYPICAL_BYTES_PER_INSTRUCTION),
            needs_order: false,
            open: Vec::new(),
            truths: Vec::new(),
            declares_types,
            type_cache: [node; _],
        }
    }

    fn into_chunk(self, ending: Ending) -> Chunk<'a> {
        Chunk {
            instructions: self.instructions,
            needs_order: self.needs_order,
            ending,
        }
    }

    #[inline]
    fn push_form(&mut self, form: Form) {
        self.open.push(OpenForm { form, operands: 0 });
    }

    fn push_literal(&mut self, literal: impl Into<Value>) {
        let literal = Box::new(literal.into());
        self.instructions.push(Instruction::Literal(literal));
    }

    /// What may come next. Outside all brackets that is an atom.
    #[inline]
    fn expects(&self) -> Expected {
        self.open
            .last()
            .map_or(Expected::Atom, |open| open.expects())
    }

    #[inline]
    fn count_operand(&mut self) {
        if let Some(open) = self.open.last_mut() {
            open.operands += 1;
        }
    }

    /// Reads one form, from its opening bracket to its closing one.
    fn whole_form(&mut self) -> Result<(), Stop> {
        let depth = self.open.len();
        self.open_form()?;
        if self.open.len() > depth {
            self.read_to_depth(depth)?;
        }
        Ok(())
    }

    /// Reads at least one token, and on until only `depth` brackets are open.
    fn read_to_depth(&mut self, depth: usize) -> Result<(), Stop> {
        loop {
            match (self.cursor.peek()?, self.open.last()) {
                (b'(', _) => self.open_form()?,
                (b')', Some(&open)) => self.close_form(open)?,
                (b')', None) => {
                    return Err(Fault::StrayBracket.at_byte(self.cursor.position()).into());
                }
                (b'#', Some(open)) if open.expects() == Expected::StoredValue => self.removal()?,
                (_, Some(_)) => return Err(self.cursor.unexpected(A_BRACKET)),
                (_, None) => {
                    let expected = "an atom in brackets, or a comment after `;`";
                    return Err(self.cursor.unexpected(expected));
                }
            }
            if self.open.len() == depth {
                return Ok(());
            }
        }
    }

    /// Reads the `#f` that stands in place of a value, and the bracket after it.
    fn removal(&mut self) -> Result<(), Stop> {
        let before = self.cursor.clone();
        if !matches!(self.cursor.word()?, b"#f" | b"#false") {
            return Err(before.unexpected(A_BRACKET));
        }
        self.cursor.expect(b')', "a closing bracket")?;
        self.open.pop();
        self.instructions.push(Instruction::RemoveValue);
        Ok(())
    }

    /// Reads an opening bracket and the word after it. A form without inner forms is read whole.
    fn open_form(&mut self) -> Result<(), Stop> {
        self.cursor.expect(b'(', "an opening bracket")?;
        let word = self.cursor.word()?;
        let span = self.cursor.position() - word.len()..self.cursor.position();

        let enclosing = self.open.last().map(|open| open.form);
        let form = match (word, enclosing) {
            (b"alist", Some(Form::Atom | Form::Link(_))) => {
                self.end_members();
                Form::Alist
            }
            (b"cons", Some(Form::Alist)) => Form::Cons,
            (b"stv" | b"ctv", Some(Form::Atom | Form::Link(_))) => {
                let truth = self.truth(word, span)?;
                let depth = self.open.len();
                self.truths.push(PendingTruth { depth, truth });
                return Ok(());
            }
            // Older files carry attention values, which nothing here uses.
            (b"av", Some(Form::Atom | Form::Link(_))) => {
                self.cursor.floats()?;
                self.cursor.expect(b')', A_NUMBER)?;
                return Ok(());
            }
            (b"stv" | b"ctv", _)
                if matches!(self.expects(), Expected::Value | Expected::StoredValue) =>
            {
                self.count_operand();
                let truth = self.truth(word, span)?;
                self.push_literal(truth);
                return Ok(());
            }
            (b"cog-declare-type!", None) => return self.declaration(span),
            (b"cog-set-value!", None) => Form::SetValue,
            (b"cog-extract!" | b"cog-extract-recursive!", None) => {
                self.needs_order = true;
                let is_recursive = word == b"cog-extract-recursive!";
                Form::Extract { is_recursive }
            }
            _ => return self.open_typed_form(word, span),
        };
        self.push_form(form);
        Ok(())
    }

    /// Makes the innermost link now, so that its alist has an atom to store values on.
    fn end_members(&mut self) {
        if let Some(open) = self.open.last_mut()
            && let Form::Link(ty) = open.form
        {
            self.instructions.push(Instruction::Link(ty, open.operands));
            open.form = Form::Atom;
        }
    }

    /// Declares a type as soon as it is read, since the records after it need it to be parsed.
    fn declaration(&mut self, span: Range<usize>) -> Result<(), Stop> {
        let mut names = Vec::new();
        while self.cursor.peek()? == b'\'' {
            names.push(self.cursor.quoted_name()?);
        }
        self.cursor
            .expect(b')', "a type's name after `'`, or a closing bracket")?;

        let mut parents = Vec::new();
        for name in names.iter().skip(1) {
            parents.push(name.parse().map_err(refused(span.clone()))?);
        }
        let name = names.first().map_or("", |name| name);
        Type::declare_stored(name, &parents).map_err(refused(span))?;
        Ok(())
    }

    fn truth(&mut self, word: &[u8], span: Range<usize>) -> Result<TruthValue, Stop> {
        let numbers = self.cursor.floats()?;
        self.cursor.expect(b')', A_NUMBER)?;
        match (word, &numbers[..]) {
            (b"stv", &[mean, confidence]) => Ok(TruthValue::new(mean, confidence)),
            (b"ctv", &[mean, confidence, count]) => {
                Ok(TruthValue::new(mean, confidence).counted(count))
            }
            _ => Err(Fault::BadTruthValue.at(span).into()),
        }
    }

    /// Goes on after a bracket and the name of a type.
    fn open_typed_form(&mut self, word: &'a [u8], span: Range<usize>) -> Result<(), Stop> {
        let ty = self.named_type(word, &span)?;
        let fault = match self.expects() {
            Expected::Atom if !ty.is_a(types::Atom) => Some(Fault::NotAnAtom),
            Expected::Atom | Expected::Value | Expected::StoredValue => None,
            Expected::Pair => Some(Fault::NotAPair),
            Expected::Attachment => Some(Fault::AtomNotClosed),
            Expected::Nothing => Some(Fault::ExtraArgument),
        };
        if let Some(fault) = fault {
            return Err(fault.at(span).into());
        }
        self.count_operand();

        if ty == types::SexprAst && self.cursor.peek()? == b'"' {
            let text = self.cursor.string("an s-expression")?;
            self.push_literal(Atom::syntax_tree(&text).map_err(refused(span))?);
            self.push_form(Form::Atom);
        } else if ty.is_a(types::Link) {
            self.push_form(Form::Link(ty));
        } else if ty.is_a(types::Atom) {
            self.node_name(ty, span.start)?;
            self.push_form(Form::Atom);
        } else if ty.is_a(types::LinkValue) || ty == types::VoidValue || ty == types::FormulaStream
        {
            // A VoidValue with arguments will be refused.
            self.needs_order |= ty == types::VoidValue && self.cursor.peek()? != b')';
            self.push_form(Form::Construct(ty));
        } else if ty.is_a(types::OpenclDataValue) && self.cursor.peek()? == b'(' {
            self.push_form(Form::Construct(ty));
        } else {
            self.vector(ty)?;
        }
        Ok(())
    }

    #[inline]
    fn named_type(&mut self, name: &'a [u8], span: &Range<usize>) -> Result<Type, Stop> {
        let first_byte = name.first().copied().unwrap_or(0);
        let slot = (name.len() + 3 * usize::from(first_byte)) % self.type_cache.len();
        if self.type_cache[slot].name != name {
            let ty = find_type(&String::from_utf8_lossy(name), self.declares_types, span)?;
            self.type_cache[slot] = CachedType { name, ty };
            self.needs_order |= ty.is_any(ORDER_SENSITIVE) || !ty.is_a(types::Value);
        }
        Ok(self.type_cache[slot].ty)
    }

    /// Numbers and types can be refused, so those nodes are made here, where the place is known.
    #[inline]
    fn node_name(&mut self, ty: Type, start: usize) -> Result<(), Stop> {
        const A_NAME: &str = "a name in double quotes";
        if !ty.is_any(&[types::NumberNode, types::TypeNode]) {
            let name = self.cursor.string(A_NAME)?;
            self.instructions.push(Instruction::Node(ty, name));
            return Ok(());
        }

        let node = match self.cursor.peek()? {
            b'"' => Atom::node(ty, &self.cursor.string(A_NAME)?),
            b'\'' if ty.is_a(types::TypeNode) => Atom::node(ty, &self.cursor.quoted_name()?),
            _ if ty == types::NumberNode => Atom::number(self.cursor.floats()?),
            _ => return Err(self.cursor.unexpected(A_NAME)),
        };
        self.push_literal(node.map_err(refused(start..self.cursor.position()))?);
        Ok(())
    }

    /// Reads the elements of a vector and its closing bracket.
    fn vector(&mut self, ty: Type) -> Result<(), Stop> {
        let mut expected = A_NUMBER;
        let elements: Value = if ty.is_a(types::StringValue) {
            expected = "a string or a closing bracket";
            self.cursor.strings()?.into()
        } else if ty.is_a(types::BoolValue) {
            expected = "a bit or a closing bracket";
            self.cursor.bits()?.into()
        } else if ty.has_long_integers() {
            expected = "a whole number or a closing bracket";
            let start = self.cursor.position();
            let integers = self.cursor.integers()?;
            Value::long_integers(ty, &integers).map_err(refused(start..self.cursor.position()))?
        } else if ty == types::Float32Value {
            Value::Float32(self.cursor.floats()?.into_iter().map(narrow).collect())
        } else {
            self.cursor.floats()?.into()
        };
        self.cursor.expect(b')', expected)?;

        let needs_converting = elements.value_type() != ty;
        self.push_literal(elements);
        if needs_converting {
            self.needs_order = true;
            self.instructions.push(Instruction::Construct(ty, 1));
        }
        Ok(())
    }

    fn close_form(&mut self, OpenForm { form, operands }: OpenForm) -> Result<(), Stop> {
        let position = self.cursor.position();
        self.cursor.expect(b')', "a closing bracket")?;
        self.open.pop();

        let instruction = match (form, operands) {
            (Form::Atom | Form::Alist, _) => None,
            (Form::Link(ty), _) => Some(Instruction::Link(ty, operands)),
            (Form::Construct(ty), _) => Some(Instruction::Construct(ty, operands)),
            (Form::Cons, 2) | (Form::SetValue, 3) => Some(Instruction::SetValue),
            (Form::Extract { is_recursive }, 1) => Some(Instruction::Extract { is_recursive }),
            _ => return Err(Fault::MissingArgument.at_byte(position).into()),
        };
        self.instructions.extend(instruction);

        let depth = self.open.len();
        let first_own = self
            .truths
            .partition_point(|pending| pending.depth <= depth);
        if first_own < self.truths.len() {
            for PendingTruth { truth, .. } in self.truths.drain(first_own..) {
                self.instructions.push(Instruction::SetTruth(truth.into()));
            }
        }
        Ok(())
    }
}

#[cold]
fn find_type(name: &str, declares_types: bool, span: &Range<usize>) -> Result<Type, Stop> {
    let found = match (name.parse(), root_by_suffix(name)) {
        (Err(_), Some(root)) if declares_types => Type::declare(name, &[root]),
        (found, _) => found,
    };
    found.map_err(|source| {
        let name = name.into();
        let marked = span.start..span.end.max(span.start + 1);
        Fault::UnknownType { name, source }.at(marked).into()
    })
}
