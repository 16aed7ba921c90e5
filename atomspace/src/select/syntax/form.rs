//! Reads a statement's text into nested forms, with the lexer that scripts use.

use num_traits::ToPrimitive;

use crate::limits::MAX_SELECT_DEPTH;
use crate::select::Cell;
use crate::select::error::{Fault, SelectError, Span};
use crate::text::lexer::{Lexer, Token, TokenKind};
use crate::text::numeral::Numeral;
use crate::text::strings::unescape;

pub struct Form<'a> {
    pub kind: FormKind<'a>,
    pub span: Span,
}

pub enum FormKind<'a> {
    /// A name, a variable, `_`, or a keyword with its `#:`.
    Symbol(&'a str),
    /// A string, a number or a Boolean.
    Literal(Cell),
    /// `,name`.
    Parameter(&'a str),
    List(Vec<Form<'a>>),
}

impl<'a> Form<'a> {
    pub fn symbol(&self) -> Option<&'a str> {
        match self.kind {
            FormKind::Symbol(name) => Some(name),
            _ => None,
        }
    }

    pub fn items(&self) -> Option<&[Self]> {
        match &self.kind {
            FormKind::List(items) => Some(items),
            _ => None,
        }
    }

    /// The name at the head of a list, and the forms after it.
    pub fn call(&self) -> Option<(&'a str, &[Self])> {
        let (head, operands) = self.items()?.split_first()?;
        Some((head.symbol()?, operands))
    }
}

/// The one form that `text` holds.
pub fn read(text: &str) -> Result<Form<'_>, SelectError> {
    let mut reader = Reader {
        text,
        lexer: Lexer::new(text.as_bytes(), 0),
    };
    let Some(first) = reader.next_token()? else {
        return Err(reader.expected("(select (OUTPUT ...) CLAUSE ...)", &(0..0)));
    };
    let form = reader.form(first, 0)?;
    match reader.next_token()? {
        Some(token) => Err(reader.expected(
            "nothing after the closing bracket",
            &(token.span.start..text.len()),
        )),
        None => Ok(form),
    }
}

struct Reader<'a> {
    text: &'a str,
    lexer: Lexer<'a>,
}

impl<'a> Reader<'a> {
    fn expected(&self, expected: &'static str, span: &Span) -> SelectError {
        SelectError::new(self.text, span, Fault::Syntax { expected })
    }

    fn unclosed(&self, what: &'static str, start: usize) -> SelectError {
        SelectError::new(
            self.text,
            &(start..self.text.len()),
            Fault::Unclosed { what },
        )
    }

    fn next_token(&mut self) -> Result<Option<Token>, SelectError> {
        match self.lexer.next_token() {
            Ok(token) => Ok(token),
            Err(unfinished) => Err(self.unclosed(unfinished.what, unfinished.start)),
        }
    }

    /// The form that starts with `token`.
    fn form(&mut self, token: Token, depth: usize) -> Result<Form<'a>, SelectError> {
        let mut span = token.span;
        if depth > MAX_SELECT_DEPTH {
            let fault = Fault::Limit {
                what: "forms inside each other",
                limit: MAX_SELECT_DEPTH,
            };
            return Err(SelectError::new(self.text, &span, fault));
        }
        let written = &self.text[span.clone()];
        let kind = match token.kind {
            TokenKind::Word => word(written),
            TokenKind::String => {
                let refuse = |_, _| Err(self.expected("a string whose escapes are known", &span));
                FormKind::Literal((&*unescape(&written[1..written.len() - 1], refuse)?).into())
            }
            TokenKind::Open(closer) => FormKind::List(self.items(closer, span.start, depth)?),
            TokenKind::Prefix(prefix @ ("unquote" | "quote")) => {
                let Some(Token {
                    kind: TokenKind::Word,
                    span: name,
                }) = self.next_token()?
                else {
                    span.end = self.lexer.position();
                    return Err(self.expected("a name after the mark", &span));
                };
                let name = &self.text[name];
                if prefix == "quote" {
                    FormKind::Symbol(name)
                } else {
                    FormKind::Parameter(name)
                }
            }
            _ => return Err(self.expected("a name, a string, a number or a list", &span)),
        };
        span.end = self.lexer.position();
        Ok(Form { kind, span })
    }

    fn items(
        &mut self,
        closer: char,
        start: usize,
        depth: usize,
    ) -> Result<Vec<Form<'a>>, SelectError> {
        let mut items = Vec::new();
        let mut skipped = 0;
        loop {
            let Some(token) = self.next_token()? else {
                return Err(self.unclosed("a list", start));
            };
            match token.kind {
                TokenKind::Close(found) if found == closer => return Ok(items),
                TokenKind::DatumComment => skipped += 1,
                _ if skipped > 0 => {
                    self.form(token, depth + 1)?;
                    skipped -= 1;
                }
                _ => items.push(self.form(token, depth + 1)?),
            }
        }
    }
}

fn word(written: &str) -> FormKind<'_> {
    FormKind::Literal(match (written, Numeral::parse(written, 10)) {
        ("#t" | "#true", _) => Cell::Bool(true),
        ("#f" | "#false", _) => Cell::Bool(false),
        (_, Some(Numeral::Small(integer))) => Cell::Integer(integer),
        (_, Some(Numeral::Exact(ratio))) => Cell::Number(ratio.to_f64().unwrap_or(f64::NAN)),
        (_, Some(Numeral::Float(number))) => Cell::Number(number),
        (_, None) => return FormKind::Symbol(written),
    })
}
