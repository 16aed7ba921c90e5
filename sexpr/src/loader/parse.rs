//! Turns a piece of text into instructions for a stack machine. It touches no space.

use std::borrow::Cow;
use std::ops::Range;

use atomspace::internal::TypeExt;
use atomspace::types::{self, *};
use atomspace::{Atom, TruthValue, Type, Value};

pub use super::scan::Fault;
use super::scan::{Scanner, Stop};

/// Each one takes its operands from a stack, and leaves its result there.
pub enum Instruction<'a> {
    Node(Type, Cow<'a, str>),
    Link(Type, usize),
    /// An atom in no space, or a finished vector.
    Literal(Box<Value>),
    /// Any other value, of so many members.
    Collect(Type, usize),
    /// Stores a value under a key on the atom below them, which stays.
    Set,
    Remove,
    /// Gives the atom on the stack a truth value.
    Truth(Box<TruthValue>),
    Extract {
        is_recursive: bool,
    },
    /// Ends the record that starts at this offset.
    End(usize),
}

pub struct Piece<'a> {
    pub instructions: Vec<Instruction<'a>>,
    /// Whether adding its atoms could fail, or give another result in another order.
    pub needs_order: bool,
    pub ending: Ending,
}

pub enum Ending {
    Complete,
    /// More text is needed for the record or comment at this offset.
    Unfinished {
        record: usize,
    },
    Fault(Fault),
}

/// A bracket that is open.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// A node, after its name.
    Node,
    Link(Type),
    /// A link, after its members.
    Closing,
    Collection(Type),
    Alist,
    Cons,
    SetValue,
    Extract(bool),
}

const ORDERED: &[Type] = &[
    ExecutableLink,
    ConstraintSig,
    NumericInputSig,
    CrispInputSig,
    ScopeLink,
    ObjectNode,
    types::AtomSpace,
    StreamingSig,
    RelationalValue,
    OpenclDataValue,
    SectionValue,
];

struct Parser<'a> {
    scanner: Scanner<'a>,
    instructions: Vec<Instruction<'a>>,
    needs_order: bool,
    /// Each with its number of operands so far.
    open: Vec<(Form, usize)>,
    /// Those of the atoms that are open, each with the depth of its bracket.
    truths: Vec<(usize, TruthValue)>,
    declares_types: bool,
    /// Files use few types, so this is quicker than the table of all.
    recent_types: [(&'a [u8], Type); 16],
}

pub const CUT_OFF: &str = "the file ends before this bracket, or a string after it, is closed";

/// Parses a text that is one value of any type.
pub fn value(text: &[u8]) -> Piece<'_> {
    let mut parser = Parser::new(text, 0, false);
    parser.open.push((Form::Collection(LinkValue), 0));
    let ending = match parser.open_form().and_then(|()| parser.close_down_to(1)) {
        Err(Stop::Fault(fault)) => Ending::Fault(*fault),
        Ok(()) if parser.scanner.peek().is_err() => Ending::Complete,
        _ => Ending::Fault(Fault::at(0..0, "expected one value")),
    };
    Piece {
        instructions: parser.instructions,
        needs_order: true,
        ending,
    }
}

/// Parses `text` from `start` on.
pub fn piece(text: &[u8], start: usize, ends_the_file: bool, declares_types: bool) -> Piece<'_> {
    let mut parser = Parser::new(text, start, declares_types);
    let ending = loop {
        let is_in_comment = parser.scanner.skip_blanks();
        let (record, complete) = (parser.scanner.position(), parser.instructions.len());
        match is_in_comment {
            Some(record) if !ends_the_file => break Ending::Unfinished { record },
            _ if record == text.len() => break Ending::Complete,
            _ => {}
        }
        let Err(stop) = parser.read_until(0) else {
            parser.instructions.push(Instruction::End(record));
            continue;
        };
        parser.instructions.truncate(complete);
        break match stop {
            Stop::OutOfText if ends_the_file => {
                Ending::Fault(Fault::at(record..record + 1, CUT_OFF))
            }
            Stop::OutOfText => Ending::Unfinished { record },
            Stop::Fault(fault) => Ending::Fault(*fault),
        };
    };
    Piece {
        instructions: parser.instructions,
        needs_order: parser.needs_order,
        ending,
    }
}

impl<'a> Parser<'a> {
    fn new(text: &'a [u8], start: usize, declares_types: bool) -> Self {
        Parser {
            scanner: Scanner::new(text, start),
            instructions: Vec::with_capacity((text.len() - start).min(1 << 20) / 12),
            needs_order: false,
            open: Vec::new(),
            truths: Vec::new(),
            declares_types,
            recent_types: [(b"Node", Node); 16],
        }
    }

    fn close_down_to(&mut self, depth: usize) -> Result<(), Stop> {
        if self.open.len() > depth {
            self.read_until(depth)
        } else {
            Ok(())
        }
    }

    /// Reads on until only so many brackets are open.
    fn read_until(&mut self, depth: usize) -> Result<(), Stop> {
        loop {
            let byte = self.scanner.peek()?;
            let at = self.scanner.position();
            match (byte, self.open.last()) {
                (b'(', _) => self.open_form()?,
                (b')', Some(&(form, operands))) => self.close_form(form, operands)?,
                (b'#', Some((Form::Cons, 1) | (Form::SetValue, 2)))
                    if matches!(self.scanner.word()?, b"#f" | b"#false") =>
                {
                    self.scanner.expect(b')', "a closing bracket")?;
                    self.open.pop();
                    self.instructions.push(Instruction::Remove);
                }
                (b')', None) => {
                    return Err(Fault::at(at..at + 1, "this bracket closes nothing").into());
                }
                (_, None) => {
                    return Err(self
                        .scanner
                        .unexpected(at, "an atom in brackets, or a comment after `;`"));
                }
                _ => return Err(self.scanner.unexpected(at, "an opening or closing bracket")),
            }
            if self.open.len() == depth {
                return Ok(());
            }
        }
    }

    fn open_form(&mut self) -> Result<(), Stop> {
        self.scanner.expect(b'(', "an opening bracket")?;
        let word = self.scanner.word()?;
        let span = self.scanner.position() - word.len()..self.scanner.position();
        let form = match (word, self.open.last_mut()) {
            (b"alist", Some((form @ (Form::Node | Form::Link(_)), operands))) => {
                if let Form::Link(ty) = std::mem::replace(form, Form::Closing) {
                    self.instructions.push(Instruction::Link(ty, *operands));
                }
                Form::Alist
            }
            (b"stv" | b"ctv", Some((Form::Node | Form::Link(_) | Form::Closing, _))) => {
                let truth = self.truth(word, span)?;
                self.truths.push((self.open.len(), truth));
                return Ok(());
            }
            (
                b"stv" | b"ctv",
                Some(
                    (Form::Collection(_), operands)
                    | (Form::Cons, operands @ 1)
                    | (Form::SetValue, operands @ 2),
                ),
            ) => {
                *operands += 1;
                let truth = self.truth(word, span)?;
                self.instructions
                    .push(Instruction::Literal(Box::new(truth.into())));
                return Ok(());
            }
            (b"cons", Some((Form::Alist, _))) => Form::Cons,
            (b"cog-declare-type!", None) => return self.declaration(span),
            (b"cog-set-value!", None) => Form::SetValue,
            (b"cog-extract!" | b"cog-extract-recursive!", None) => {
                Form::Extract(word.len() > b"cog-extract!".len())
            }
            _ => return self.open_typed(word, span),
        };
        self.needs_order |= matches!(form, Form::Extract(_));
        self.open.push((form, 0));
        Ok(())
    }

    /// A type is declared as soon as it is read, for the records after it need it to be parsed.
    fn declaration(&mut self, span: Range<usize>) -> Result<(), Stop> {
        let mut names = Vec::new();
        while self.scanner.peek()? == b'\'' {
            names.push(String::from_utf8_lossy(&self.scanner.word()?[1..]));
        }
        self.scanner
            .expect(b')', "a type's name after `'`, or a closing bracket")?;
        let parents: atomspace::Result<Vec<_>> =
            names.iter().skip(1).map(|it| it.parse()).collect();
        let name = names.first().map_or("", |name| name);
        match parents.and_then(|parents| Type::declare(name, &parents)) {
            Ok(_) => Ok(()),
            Err(error) => Err(Fault::at(span, error.to_string()).into()),
        }
    }

    fn truth(&mut self, word: &[u8], span: Range<usize>) -> Result<TruthValue, Stop> {
        let numbers = self.scanner.numbers()?;
        self.scanner.expect(b')', "a number or a closing bracket")?;
        match (word, &numbers[..]) {
            (b"stv", &[mean, confidence]) => Ok(TruthValue::new(mean, confidence)),
            (b"ctv", &[mean, confidence, count]) => {
                Ok(TruthValue::new(mean, confidence).counted(count))
            }
            _ => Err(Fault::at(
                span,
                "stv takes a mean and a confidence, and ctv a count too",
            )
            .into()),
        }
    }

    fn open_typed(&mut self, word: &'a [u8], span: Range<usize>) -> Result<(), Stop> {
        let ty = self.named_type(word, &span)?;
        let refusal = match self.open.last() {
            Some((Form::Node | Form::Closing, _)) => {
                Some("the atom before this one is not closed: only an alist can follow inside it")
            }
            Some((Form::Alist, _)) => Some("an alist holds pairs: (cons KEY VALUE)"),
            Some((Form::Cons, 2) | (Form::SetValue, 3) | (Form::Extract(_), 1)) => {
                Some("this is one argument too many")
            }
            Some((Form::Collection(_), _) | (Form::Cons, 1) | (Form::SetValue, 2)) => None,
            _ => (!ty.is_a(types::Atom)).then_some("an atom must stand here, not another value"),
        };
        refusal.map_or(Ok(()), |message| Err(Fault::at(span.clone(), message)))?;
        if let Some((_, operands)) = self.open.last_mut() {
            *operands += 1;
        }
        if ty == SexprAst && self.scanner.peek()? == b'"' {
            let tree = Atom::syntax_tree(&self.scanner.string("an s-expression")?);
            let tree = tree.map_err(|error| Fault::at(span, error.to_string()))?;
            self.instructions
                .push(Instruction::Literal(Box::new(tree.into())));
            self.open.push((Form::Node, 0));
        } else if ty.is_a(Link) {
            self.open.push((Form::Link(ty), 0));
        } else if ty.is_a(types::Atom) {
            self.name(ty, span)?;
            self.open.push((Form::Node, 0));
        } else if ty.is_a(LinkValue) || ty == VoidValue || ty == FormulaStream {
            self.needs_order |= ty == VoidValue && self.scanner.peek()? != b')';
            self.open.push((Form::Collection(ty), 0));
        } else if ty.is_a(OpenclDataValue) && self.scanner.peek()? == b'(' {
            self.open.push((Form::Collection(ty), 0));
        } else {
            self.vector(ty)?;
        }
        Ok(())
    }

    #[inline]
    fn named_type(&mut self, word: &'a [u8], span: &Range<usize>) -> Result<Type, Stop> {
        let slot = &mut self.recent_types
            [(word.len() + 3 * usize::from(word.first().copied().unwrap_or(0))) % 16];
        if slot.0 != word {
            let ty = find_type(&String::from_utf8_lossy(word), self.declares_types, span)?;
            *slot = (word, ty);
            self.needs_order |=
                ORDERED.iter().any(|&family| ty.is_a(family)) || !ty.is_a(types::Value);
        }
        Ok(slot.1)
    }

    #[inline]
    fn name(&mut self, ty: Type, span: Range<usize>) -> Result<(), Stop> {
        let is_checked = ty.is_a(NumberNode) || ty.is_a(TypeNode);
        if !is_checked {
            self.instructions.push(Instruction::Node(
                ty,
                self.scanner.string("a name in double quotes")?,
            ));
            return Ok(());
        }
        let node = match self.scanner.peek()? {
            b'"' => Atom::node(ty, &self.scanner.string("a name")?),
            b'\'' if ty.is_a(TypeNode) => {
                Atom::node(ty, &String::from_utf8_lossy(&self.scanner.word()?[1..]))
            }
            _ if ty == NumberNode => Atom::number(self.scanner.numbers()?),
            _ => {
                return Err(self
                    .scanner
                    .unexpected(self.scanner.position(), "a name in double quotes"));
            }
        };
        let node = node
            .map_err(|error| Fault::at(span.start..self.scanner.position(), error.to_string()))?;
        self.instructions
            .push(Instruction::Literal(Box::new(node.into())));
        Ok(())
    }

    fn vector(&mut self, ty: Type) -> Result<(), Stop> {
        let (plain, expected): (Value, _) = if ty.is_a(StringValue) {
            (
                self.scanner.strings()?.into(),
                "a string or a closing bracket",
            )
        } else if ty.is_a(BoolValue) {
            (self.scanner.bits()?.into(), "a bit or a closing bracket")
        } else if ty.has_long_integers() {
            let start = self.scanner.position();
            let array = atomspace::internal::long_integers(ty, &self.scanner.integers()?);
            let span = start..self.scanner.position();
            let array = array.map_err(|error| Fault::at(span, error.to_string()))?;
            (array, "a whole number or a closing bracket")
        } else if ty == Float32Value {
            let numbers = self.scanner.numbers()?.into_iter().map(narrowed);
            (
                Value::Float32(numbers.collect()),
                "a number or a closing bracket",
            )
        } else {
            (
                self.scanner.numbers()?.into(),
                "a number or a closing bracket",
            )
        };
        self.scanner.expect(b')', expected)?;
        let is_converted = plain.value_type() != ty;
        self.needs_order |= is_converted;
        self.instructions
            .push(Instruction::Literal(Box::new(plain)));
        self.instructions
            .extend(is_converted.then_some(Instruction::Collect(ty, 1)));
        Ok(())
    }

    fn close_form(&mut self, form: Form, operands: usize) -> Result<(), Stop> {
        let at = self.scanner.position();
        self.scanner.expect(b')', "a closing bracket")?;
        self.open.pop();
        self.instructions.extend(match (form, operands) {
            (Form::Node | Form::Closing | Form::Alist, _) => None,
            (Form::Link(ty), _) => Some(Instruction::Link(ty, operands)),
            (Form::Collection(ty), _) => Some(Instruction::Collect(ty, operands)),
            (Form::Cons, 2) | (Form::SetValue, 3) => Some(Instruction::Set),
            (Form::Extract(is_recursive), 1) => Some(Instruction::Extract { is_recursive }),
            _ => {
                return Err(
                    Fault::at(at..at + 1, "an argument is missing before this bracket").into(),
                );
            }
        });
        let own = self
            .truths
            .partition_point(|(depth, _)| *depth <= self.open.len());
        if own < self.truths.len() {
            self.instructions.extend(
                self.truths
                    .drain(own..)
                    .map(|(_, truth)| Instruction::Truth(Box::new(truth))),
            );
        }
        Ok(())
    }
}

/// Unlike `as`, this keeps the upper bits of a NaN as they are.
fn narrowed(number: f64) -> f32 {
    let bits = number.to_bits();
    let nan = f32::from_bits((bits >> 32) as u32 & 0xff80_0000 | (bits >> 29) as u32 & 0x007f_ffff);
    if number.is_nan() && nan.is_nan() {
        nan
    } else {
        number as f32
    }
}

#[cold]
fn find_type(name: &str, declares_types: bool, span: &Range<usize>) -> Result<Type, Fault> {
    let parent = [Node, Link]
        .into_iter()
        .find(|parent| name.ends_with(parent.name()));
    let found = name.parse().or_else(|error| {
        parent
            .filter(|_| declares_types)
            .map_or(Err(error), |parent| Type::declare(name, &[parent]))
    });
    found.map_err(|error| {
        let help = match parent {
            Some(parent) => format!("declare it first, with (cog-declare-type! '{name} '{parent}); or give load-file #:declare-types #t"),
            None if name.starts_with(char::is_uppercase) => "declare a new type first, with cog-declare-type!".into(),
            None => "load-file reads only atoms and values; run Scheme with `load`".into(),
        };
        Fault { help: Some(help), ..Fault::at(span.start..span.end.max(span.start + 1), error.to_string()) }
    })
}
