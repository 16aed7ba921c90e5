//! Splits text into tokens.

use nom::bytes::complete::{take_till, take_until};
use nom::character::complete::anychar;
use nom::combinator::recognize;
use nom::error::{ErrorKind, ParseError};
use nom::{IResult, Parser};

use super::numeral;
use crate::{Symbol, Value};

pub(super) const CHARACTER_NAMES: &[(&str, char)] = &[
    ("space", ' '),
    ("newline", '\n'),
    ("tab", '\t'),
    ("nul", '\0'),
    ("return", '\r'),
    ("alarm", '\x07'),
    ("backspace", '\x08'),
    ("vtab", '\x0b'),
    ("page", '\x0c'),
    ("esc", '\x1b'),
    ("delete", '\x7f'),
    ("null", '\0'),
    ("linefeed", '\n'),
    ("nl", '\n'),
    ("escape", '\x1b'),
    ("del", '\x7f'),
    ("soh", '\x01'),
];

pub(super) const STRING_ESCAPES: &[(char, char)] = &[
    ('n', '\n'),
    ('t', '\t'),
    ('r', '\r'),
    ('a', '\x07'),
    ('b', '\x08'),
    ('f', '\x0c'),
    ('v', '\x0b'),
    ('"', '"'),
    ('\\', '\\'),
];

pub(super) enum Token {
    /// Holds the bracket that must close it.
    Open(char),
    OpenVector,
    Close(char),
    Dot,
    /// A quote mark, by its long name.
    Prefix(&'static str),
    DatumComment,
    Comment,
    Datum(Value),
}

/// Why there is no token here.
pub(super) enum Fault {
    /// More text could finish the named thing.
    Unfinished(&'static str),
    /// A message, and how much text was left at the fault.
    Invalid(String, usize),
}

impl ParseError<&str> for Fault {
    fn from_error_kind(input: &str, _: ErrorKind) -> Self {
        Fault::Invalid("unexpected text".into(), input.len())
    }

    fn append(_: &str, _: ErrorKind, other: Self) -> Self {
        other
    }
}

type Parsed<'a, T> = IResult<&'a str, T, Fault>;

fn invalid(at: &str, message: String) -> nom::Err<Fault> {
    nom::Err::Failure(Fault::Invalid(message, at.len()))
}

fn unfinished<E>(what: &'static str) -> impl Fn(E) -> nom::Err<Fault> {
    move |_| nom::Err::Failure(Fault::Unfinished(what))
}

pub(super) fn is_delimiter(c: char) -> bool {
    matches!(
        c,
        '(' | ')' | '[' | ']' | '"' | ';' | ' ' | '\t' | '\n' | '\r' | '\x0c'
    )
}

fn word(input: &str) -> Parsed<'_, &str> {
    take_till(is_delimiter)(input)
}

fn through<'a>(end: &'static str, what: &'static str, input: &'a str) -> Parsed<'a, &'a str> {
    let (rest, inside) = take_until::<_, _, Fault>(end)(input).map_err(unfinished(what))?;
    Ok((&rest[end.len()..], inside))
}

/// Reads the token at the very start of `input`.
pub(super) fn token(input: &str) -> Parsed<'_, Token> {
    let (rest, first) = anychar(input)?;
    Ok(match first {
        '(' => (rest, Token::Open(')')),
        '[' => (rest, Token::Open(']')),
        ')' | ']' => (rest, Token::Close(first)),
        '\'' => (rest, Token::Prefix("quote")),
        '`' => (rest, Token::Prefix("quasiquote")),
        ',' => match rest.strip_prefix('@') {
            Some(rest) => (rest, Token::Prefix("unquote-splicing")),
            None => (rest, Token::Prefix("unquote")),
        },
        ';' => (take_till(|c| c == '\n')(rest)?.0, Token::Comment),
        '"' => return string.map(Token::Datum).parse(rest),
        '#' => return after_hash(input),
        _ => match word(input)? {
            (rest, ".") => (rest, Token::Dot),
            (rest, text) => (
                rest,
                Token::Datum(numeral::parse(text, 10).unwrap_or_else(|| Value::symbol(text))),
            ),
        },
    })
}

fn after_hash(input: &str) -> Parsed<'_, Token> {
    let (rest, mark) = anychar::<_, Fault>(&input[1..]).map_err(unfinished("`#` form"))?;
    let (rest, datum) = match mark {
        '(' => return Ok((rest, Token::OpenVector)),
        ';' => return Ok((rest, Token::DatumComment)),
        '\'' => return Ok((rest, Token::Prefix("syntax"))),
        '!' => return Ok((through("!#", "`#!` comment", rest)?.0, Token::Comment)),
        '|' => return Ok((block_comment(rest)?.0, Token::Comment)),
        '{' => through("}#", "`#{` symbol", rest)
            .map(|(rest, name)| (rest, Value::symbol(&unescape_name(name))))?,
        ':' => word
            .map(|name| Value::Keyword(Symbol::new(name)))
            .parse(rest)?,
        '\\' => character.map(Value::Char).parse(rest)?,
        _ => match word(input)? {
            (rest, "#t" | "#T" | "#true") => (rest, true.into()),
            (rest, "#f" | "#F" | "#false") => (rest, false.into()),
            (rest, text) => (
                rest,
                numeral::parse(text, 10)
                    .ok_or_else(|| invalid(input, format!("unknown syntax `{text}`")))?,
            ),
        },
    };
    Ok((rest, Token::Datum(datum)))
}

fn block_comment(mut input: &str) -> Parsed<'_, ()> {
    let mut depth = 1;
    while depth > 0 {
        let (rest, inside) = through("|#", "`#|` comment", input)?;
        depth = depth + inside.matches("#|").count() - 1;
        input = rest;
    }
    Ok((input, ()))
}

fn code_point(hex: &str) -> Option<char> {
    char::from_u32(u32::from_str_radix(hex, 16).ok()?)
}

/// Replaces each `\x20;` in the name of a symbol in braces.
fn unescape_name(name: &str) -> String {
    let mut parts = name.split("\\x");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |name, part| {
        match part
            .split_once(';')
            .and_then(|it| Some((code_point(it.0)?, it.1)))
        {
            Some((c, rest)) => name + c.encode_utf8(&mut [0; 4]) + rest,
            None => name + "\\x" + part,
        }
    })
}

fn character(input: &str) -> Parsed<'_, char> {
    let (rest, first) = anychar::<_, Fault>(input).map_err(unfinished("character"))?;
    if is_delimiter(first) || rest.chars().next().is_none_or(is_delimiter) {
        return Ok((rest, first));
    }
    let (rest, name) = recognize((anychar, word)).parse(input)?;
    let named = CHARACTER_NAMES
        .iter()
        .find(|it| it.0.eq_ignore_ascii_case(name))
        .map(|it| it.1);
    let found = named.or_else(|| code_point(name.strip_prefix('x')?));
    Ok((
        rest,
        found.ok_or_else(|| invalid(input, format!("unknown character name `{name}`")))?,
    ))
}

fn string(mut input: &str) -> Parsed<'_, Value> {
    let mut text = String::new();
    loop {
        let (at, plain) = take_till(|c| c == '"' || c == '\\')(input)?;
        if let Some(rest) = at.strip_prefix('"') {
            return Ok((
                rest,
                if text.is_empty() {
                    plain.into()
                } else {
                    (text + plain).into()
                },
            ));
        }
        text.push_str(plain);
        let (escaped, (_, mark)) = (anychar::<_, Fault>, anychar)
            .parse(at)
            .map_err(unfinished("string"))?;
        let (meaning, rest) = escape(mark, escaped).map_err(|message| invalid(at, message))?;
        text.extend(meaning);
        input = rest;
    }
}

/// What a backslash and `mark` stand for in a string, and the text after that escape.
/// Scripts, data files and the wire all go by this.
pub(crate) fn escape(mark: char, rest: &str) -> Result<(Option<char>, &str), String> {
    let digits = match mark {
        '\n' => return Ok((None, rest)),
        '0' => return Ok((Some('\0'), rest)),
        '(' | '|' => return Ok((Some(mark), rest)),
        'x' => 2,
        'u' => 4,
        'U' => 6,
        _ => {
            return match STRING_ESCAPES.iter().find(|(letter, _)| *letter == mark) {
                Some((_, meaning)) => Ok((Some(*meaning), rest)),
                None => Err(format!("unknown escape `\\{mark}` in a string")),
            };
        }
    };
    let hex = rest
        .get(..digits)
        .filter(|hex| hex.bytes().all(|byte| byte.is_ascii_hexdigit()));
    match hex.and_then(code_point) {
        Some(meaning) => Ok((Some(meaning), &rest[digits..])),
        None => Err(format!(
            "`\\{mark}` needs a character code of {digits} hex digits"
        )),
    }
}
