//! Writes cells as the terms that would stand for them, inside the text of a statement.

use std::fmt::Write;

use super::Parsed;
use super::form::{self, Form, FormKind};
use crate::select::Cell;
use crate::select::error::{Fault, SelectError, Span};
use crate::text::lexer::{Lexer, TokenKind};
use crate::text::strings::ESCAPES;
use crate::types::{ConceptNode, PredicateNode};

/// A string that reads back as this text.
pub fn quoted(text: &str) -> String {
    let mut written = String::from('"');
    for character in text.chars() {
        match ESCAPES.iter().find(|(_, meant)| *meant == character) {
            Some((letter, _)) => written.extend(['\\', *letter]),
            None if character.is_control() => _ = write!(written, "\\u{:04x}", character as u32),
            None => written.push(character),
        }
    }
    written + "\""
}

/// A cell as a member of a fact.
pub fn term_text(cell: &Cell) -> String {
    match cell {
        Cell::Missing => "_".into(),
        Cell::Text(text) => quoted(text),
        Cell::Atom(atom) if atom.atom_type() == ConceptNode => quoted(atom.name()),
        Cell::Atom(atom) => format!("{atom:?}"),
        Cell::Number(number) if number.is_nan() => "+nan.0".into(),
        Cell::Number(number) if number.is_infinite() => format!("{number:+}.0"),
        other => other.to_string(),
    }
}

/// The text of a statement on one line, with each parameter written as a constant.
pub fn with_parameters(text: &str, parameters: &[(&str, Cell)]) -> Parsed<String> {
    let mut written = String::new();
    write_form(
        &form::read(text)?,
        false,
        &Texts { text, parameters },
        &mut written,
    )?;
    Ok(written)
}

struct Texts<'a> {
    text: &'a str,
    parameters: &'a [(&'a str, Cell)],
}

fn write_form(form: &Form<'_>, is_head: bool, texts: &Texts<'_>, out: &mut String) -> Parsed<()> {
    let error = |fault| SelectError::new(texts.text, &form.span, fault);
    match &form.kind {
        FormKind::Symbol(name) => *out += name,
        FormKind::Literal(cell) => *out += &term_text(cell),
        FormKind::Parameter(name) => {
            let Some((_, cell)) = texts.parameters.iter().rfind(|(own, _)| own == name) else {
                let name = (*name).into();
                return Err(error(Fault::MissingParameter { name }));
            };
            *out += &match cell {
                Cell::Atom(atom) if is_head && atom.atom_type() == PredicateNode => {
                    quoted(atom.name())
                }
                Cell::Atom(atom) => format!("{atom:?}"),
                Cell::Missing | Cell::Value(_) | Cell::List(_) => {
                    return Err(error(Fault::WrongKind {
                        expected: "an atom, a text, a number or a Boolean",
                        got: cell.describe(),
                    }));
                }
                _ => term_text(cell),
            };
        }
        FormKind::List(items) => {
            out.push('(');
            for (index, item) in items.iter().enumerate() {
                out.extend((index > 0).then_some(' '));
                write_form(item, index == 0, texts, out)?;
            }
            out.push(')');
        }
    }
    Ok(())
}

/// The name of the variable that stands for the `_` at this place.
pub(super) fn wildcard_name(place: usize) -> String {
    format!("_{place}")
}

/// A part of a text, with each variable that `cell_of` knows replaced by its cell.
pub fn fill_in<'a>(text: &str, span: &Span, cell_of: impl Fn(&str) -> Option<&'a Cell>) -> String {
    let mut lexer = Lexer::new(&text.as_bytes()[..span.end], span.start);
    let mut filled = String::new();
    let mut copied = span.start;
    while let Ok(Some(token)) = lexer.next_token() {
        let cell = match (&token.kind, &text[token.span.clone()]) {
            (TokenKind::Word, "_") => cell_of(&wildcard_name(token.span.start)),
            (TokenKind::Word, name) if name.starts_with('?') => cell_of(name),
            _ => None,
        };
        if let Some(cell) = cell.filter(|cell| !cell.is_missing()) {
            filled += &text[copied..token.span.start];
            filled += &term_text(cell);
            copied = token.span.end;
        }
    }
    filled + &text[copied..span.end]
}
