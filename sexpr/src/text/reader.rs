//! Scheme's `read`: builds data from the lexer's tokens, and records where each list stood.
//!
//! Open brackets are kept on a stack of its own, so data may nest to any depth.

use atomspace::internal::text::{Lexer, Token, TokenKind, Unfinished};
use hashbrown::HashMap;

use super::Span;
use super::array_prefix::ArrayPrefix;
use super::literal::{self, BadLiteral};
use crate::Value;

/// Where each list was read.
#[derive(Default)]
pub(crate) struct Spans {
    /// By the address of a list's first pair. The pair is held, so that the address is not reused.
    by_address: HashMap<usize, (Span, Value)>,
}

impl Spans {
    pub fn get(&self, list: &Value) -> Option<Span> {
        let (span, _) = self.by_address.get(&list.address())?;
        Some(*span)
    }

    pub fn insert(&mut self, list: &Value, span: Span) {
        self.by_address.insert(list.address(), (span, list.clone()));
    }
}

/// What is wrong with a text.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ReadFault {
    #[error(transparent)]
    UnfinishedToken(Unfinished),
    #[error("this parenthesis is never closed")]
    Unclosed,
    #[error("the text ends where a datum must follow")]
    MissingDatum,
    #[error(transparent)]
    Literal(BadLiteral),
    #[error("unexpected `{0}`: nothing is open")]
    StrayBracket(char),
    #[error("expected `{expected}`, but found `{found}`")]
    WrongBracket { expected: char, found: char },
    #[error("expected a datum, but found `{0}`")]
    EarlyBracket(char),
    #[error("unexpected `.`")]
    StrayDot,
    #[error("exactly one datum must follow a `.`")]
    BadTail,
    #[error("bad array: {0}")]
    BadArray(String),
}

impl ReadFault {
    fn at(self, position: usize) -> ReadError {
        ReadError {
            fault: self,
            span: Span::new(position, position + 1),
        }
    }
}

pub(crate) struct ReadError {
    pub fault: ReadFault,
    pub span: Span,
}

impl ReadError {
    /// Whether more text could put it right.
    pub fn is_unfinished(&self) -> bool {
        matches!(
            self.fault,
            ReadFault::UnfinishedToken(_) | ReadFault::Unclosed | ReadFault::MissingDatum
        )
    }
}

pub(crate) struct Reader<'a> {
    text: &'a str,
    /// Where the next datum is looked for.
    pub position: usize,
    /// Where the last datum began.
    pub start: usize,
    /// Filled if present.
    pub spans: Option<Spans>,
}

/// Something that has begun, and waits for data.
struct Open {
    kind: OpenKind,
    start: usize,
    /// How many items the enclosing lists had when it began.
    first_item: usize,
}

enum OpenKind {
    List {
        closer: char,
        /// The index of the item after a `.`.
        tail: Option<usize>,
    },
    Vector,
    Array(Box<ArrayPrefix>),
    /// A quote mark, by the name of its form.
    Prefix(&'static str),
    DatumComment,
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a str) -> Self {
        Reader {
            text,
            position: 0,
            start: 0,
            spans: None,
        }
    }

    /// The next datum, or `None` at the end of the text.
    pub fn read(&mut self) -> Result<Option<Value>, ReadError> {
        let mut open: Vec<Open> = Vec::new();
        // The items of all open lists, end to end.
        let mut items = Vec::new();

        'tokens: while let Some(token) = self.next_token()? {
            let mut start = token.span.start;
            if let Some(kind) = opened_by(token.kind).or_else(|| self.array_opened_by(&token)) {
                let first_item = items.len();
                open.push(Open {
                    kind,
                    start,
                    first_item,
                });
                continue;
            }

            let mut datum = match token.kind {
                TokenKind::Close(bracket) => {
                    let Some(closed) = open.pop() else {
                        return Err(ReadFault::StrayBracket(bracket).at(start));
                    };
                    let datum = closed
                        .close(bracket, &mut items)
                        .map_err(|fault| fault.at(start))?;
                    start = closed.start;
                    self.record_span(&datum, start);
                    datum
                }
                TokenKind::Word if &self.text[token.span.clone()] == "." => 'dot: {
                    match open.last_mut().map(|innermost| &mut innermost.kind) {
                        Some(OpenKind::List {
                            tail: tail @ None, ..
                        }) => *tail = Some(items.len()),
                        Some(OpenKind::Prefix(_)) => break 'dot Value::symbol("."),
                        _ => return Err(ReadFault::StrayDot.at(start)),
                    }
                    continue 'tokens;
                }
                _ => self.literal(token)?,
            };

            while let Some(innermost) = open.last()
                && let OpenKind::Prefix(name) = innermost.kind
            {
                datum = Value::list([Value::symbol(name), datum]);
                start = innermost.start;
                open.pop();
            }
            match open.last().map(|innermost| &innermost.kind) {
                None => {
                    self.start = start;
                    return Ok(Some(datum));
                }
                Some(OpenKind::DatumComment) => drop(open.pop()),
                Some(_) => items.push(datum),
            }
        }

        let Some(outermost) = open.first() else {
            return Ok(None);
        };
        let fault = match outermost.kind {
            OpenKind::Prefix(_) | OpenKind::DatumComment => ReadFault::MissingDatum,
            OpenKind::List { .. } | OpenKind::Vector | OpenKind::Array(_) => ReadFault::Unclosed,
        };
        Err(fault.at(outermost.start))
    }

    fn next_token(&mut self) -> Result<Option<Token>, ReadError> {
        let mut lexer = Lexer::new(self.text.as_bytes(), self.position);
        let token = lexer.next_token();
        self.position = lexer.position();
        token.map_err(|unfinished| {
            let start = unfinished.start;
            ReadFault::UnfinishedToken(unfinished).at(start)
        })
    }

    /// If the token is an array's prefix, also takes the bracket that follows it.
    fn array_opened_by(&mut self, token: &Token) -> Option<OpenKind> {
        if token.kind != TokenKind::Word || !self.text[self.position..].starts_with('(') {
            return None;
        }
        let prefix = ArrayPrefix::parse(&self.text[token.span.clone()])?;
        self.position += 1;
        Some(OpenKind::Array(Box::new(prefix)))
    }

    fn literal(&self, token: Token) -> Result<Value, ReadError> {
        let text = &self.text[token.span.clone()];
        let datum = match token.kind {
            TokenKind::String => literal::string(text),
            TokenKind::Character => literal::character(text),
            TokenKind::BracedSymbol => Ok(literal::braced_symbol(text)),
            _ => literal::word(text),
        };
        datum.map_err(|error| {
            let start = token.span.start + error.offset();
            let width = self.text[start..].chars().next().map_or(0, char::len_utf8);
            ReadError {
                fault: ReadFault::Literal(error),
                span: Span::new(start, start + width),
            }
        })
    }

    fn record_span(&mut self, datum: &Value, start: usize) {
        if let (Some(spans), Value::Pair(_)) = (&mut self.spans, datum) {
            spans.insert(datum, Span::new(start, self.position));
        }
    }
}

fn opened_by(token: TokenKind) -> Option<OpenKind> {
    match token {
        TokenKind::Open(closer) => Some(OpenKind::List { closer, tail: None }),
        TokenKind::OpenVector => Some(OpenKind::Vector),
        TokenKind::Prefix(name) => Some(OpenKind::Prefix(name)),
        TokenKind::DatumComment => Some(OpenKind::DatumComment),
        _ => None,
    }
}

impl Open {
    /// Makes the datum that `bracket` ends, from the last of `items`.
    fn close(&self, bracket: char, items: &mut Vec<Value>) -> Result<Value, ReadFault> {
        match self.kind {
            OpenKind::List { closer, .. } if closer != bracket => Err(ReadFault::WrongBracket {
                expected: closer,
                found: bracket,
            }),
            OpenKind::List { tail: None, .. } => Ok(Value::list(items.drain(self.first_item..))),
            OpenKind::List {
                tail: Some(tail), ..
            } if tail + 1 == items.len() => {
                let tail = items.pop().unwrap_or_default();
                Ok(Value::list_onto(items.drain(self.first_item..), tail))
            }
            OpenKind::List { .. } => Err(ReadFault::BadTail),
            OpenKind::Vector if bracket == ')' => {
                Ok(Value::vector(items.split_off(self.first_item)))
            }
            OpenKind::Array(ref prefix) if bracket == ')' => prefix
                .array_of(items.split_off(self.first_item))
                .map_err(|error| ReadFault::BadArray(error.to_string())),
            _ => Err(ReadFault::EarlyBracket(bracket)),
        }
    }
}
