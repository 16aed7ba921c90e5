//! Builds data from tokens, at any depth of nesting, and notes where each list stood.

use hashbrown::HashMap;

use super::Span;
use super::token::{Fault, Token, token};
use crate::Value;

/// Where each list was read, by the address of its first pair. The pair is held, so that the
/// address cannot come to mean another.
pub(crate) type Spans = HashMap<usize, (Span, Value)>;

pub(crate) struct ReadError {
    pub message: String,
    pub span: Span,
    /// Whether more text could put it right.
    pub unfinished: bool,
}

pub(crate) struct Reader<'a> {
    text: &'a str,
    pub position: usize,
    /// Where the last datum began.
    pub start: usize,
    /// Filled if present.
    pub spans: Option<Spans>,
}

enum Open {
    List {
        close: char,
        first: usize,
        dot: Option<usize>,
    },
    Vector {
        first: usize,
    },
    Prefix(&'static str),
    Comment,
}

fn fault(message: impl Into<String>, at: usize, unfinished: bool) -> ReadError {
    ReadError {
        message: message.into(),
        span: Span::new(at, at + 1),
        unfinished,
    }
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
        let mut open: Vec<(Open, usize)> = Vec::new();
        // The items of all open lists, end to end.
        let mut items = Vec::new();
        loop {
            let Some((token, mut at)) = self.next_token()? else {
                return match open.first() {
                    None => Ok(None),
                    Some((Open::Prefix(_) | Open::Comment, at)) => {
                        Err(fault("the text ends where a datum must follow", *at, true))
                    }
                    Some((_, at)) => Err(fault("this parenthesis is never closed", *at, true)),
                };
            };
            let first = items.len();
            let mut datum = match token {
                Token::Comment => continue,
                Token::Datum(datum) => datum,
                Token::Close(bracket) => {
                    let (opened, start) = open.pop().ok_or_else(|| {
                        fault(
                            format!("unexpected `{bracket}`: nothing is open"),
                            at,
                            false,
                        )
                    })?;
                    let datum =
                        close(opened, bracket, &mut items).map_err(|why| fault(why, at, false))?;
                    at = start;
                    self.note(datum, start)
                }
                Token::Dot => match open.last_mut() {
                    Some((
                        Open::List {
                            dot: dot @ None, ..
                        },
                        _,
                    )) => {
                        *dot = Some(first);
                        continue;
                    }
                    _ => return Err(fault("unexpected `.`", at, false)),
                },
                opener => {
                    let opened = match opener {
                        Token::Open(close) => Open::List {
                            close,
                            first,
                            dot: None,
                        },
                        Token::Prefix(name) => Open::Prefix(name),
                        Token::OpenVector => Open::Vector { first },
                        _ => Open::Comment,
                    };
                    open.push((opened, at));
                    continue;
                }
            };
            while let Some(&(Open::Prefix(name), start)) = open.last() {
                open.pop();
                datum = Value::list([Value::symbol(name), datum]);
                at = start;
            }
            match open.last() {
                None => {
                    self.start = at;
                    return Ok(Some(datum));
                }
                Some((Open::Comment, _)) => drop(open.pop()),
                Some(_) => items.push(datum),
            }
        }
    }

    fn next_token(&mut self) -> Result<Option<(Token, usize)>, ReadError> {
        let input = self.text[self.position..].trim_ascii_start();
        let at = self.text.len() - input.len();
        self.position = at;
        if input.is_empty() {
            return Ok(None);
        }
        match nom::Finish::finish(token(input)) {
            Ok((rest, token)) => {
                self.position = self.text.len() - rest.len();
                Ok(Some((token, at)))
            }
            Err(Fault::Unfinished(what)) => Err(fault(format!("this {what} never ends"), at, true)),
            Err(Fault::Invalid(message, left)) => {
                let at = self.text.len() - left;
                let width = self.text[at..].chars().next().map_or(0, char::len_utf8);
                Err(ReadError {
                    message,
                    span: Span::new(at, at + width),
                    unfinished: false,
                })
            }
        }
    }

    fn note(&mut self, list: Value, start: usize) -> Value {
        if let (Some(spans), Value::Pair(_)) = (&mut self.spans, &list) {
            spans.insert(
                list.address(),
                (Span::new(start, self.position), list.clone()),
            );
        }
        list
    }
}

fn close(opened: Open, bracket: char, items: &mut Vec<Value>) -> Result<Value, String> {
    match opened {
        Open::List { close, .. } if close != bracket => {
            Err(format!("expected `{close}`, but found `{bracket}`"))
        }
        Open::List {
            first, dot: None, ..
        } => Ok(Value::list(items.drain(first..))),
        Open::List {
            first,
            dot: Some(dot),
            ..
        } if dot + 1 == items.len() => {
            let tail = items.pop().unwrap_or_default();
            Ok(Value::list_onto(items.drain(first..), tail))
        }
        Open::List { .. } => Err("exactly one datum must follow a `.`".into()),
        Open::Vector { first } if bracket == ')' => Ok(Value::vector(items.split_off(first))),
        _ => Err(format!("expected a datum, but found `{bracket}`")),
    }
}
