//! Parses a `format` template into text and directives, by recursive descent.
//!
//! A directive is `~`, parameters between commas, the flags `:` and `@`, and a letter.

use super::FormatError;
use crate::limits::MAX_FORMAT_DEPTH;

type Result<T> = std::result::Result<T, FormatError>;

pub(super) enum Piece<'a> {
    Text(&'a str),
    Directive(Directive<'a>),
}

#[derive(Default)]
pub(super) struct Directive<'a> {
    /// In lower case.
    pub letter: char,
    pub colon: bool,
    pub at_sign: bool,
    pub parameters: Vec<Parameter>,
    /// What a bracket holds, cut at each `~;`. A bracket has at least one.
    pub clauses: Vec<Vec<Piece<'a>>>,
    /// Whether the last clause follows `~:;`.
    pub has_default: bool,
}

pub(super) enum Parameter {
    Absent,
    Number(i64),
    Char(char),
    /// `v`: the next argument.
    Argument,
    /// `#`: the number of arguments left.
    Count,
}

pub(super) fn parse(mut rest: &str) -> Result<Vec<Piece<'_>>> {
    match pieces(&mut rest, 0)? {
        (pieces, None) => Ok(pieces),
        (_, Some(stray)) => Err(FormatError::StrayDirective(stray.letter)),
    }
}

/// Reads to the end of the text, or through a directive that ends a clause, which it also returns.
fn pieces<'a>(rest: &mut &'a str, depth: usize) -> Result<(Vec<Piece<'a>>, Option<Directive<'a>>)> {
    let mut all = Vec::new();
    while let Some((text, after)) = rest.split_once('~') {
        all.push(Piece::Text(text));
        *rest = after;
        let mut found = directive(rest).ok_or(FormatError::Unfinished)?;
        match found.letter {
            ']' | '}' | ')' | ';' => return Ok((all, Some(found))),
            '[' | '{' | '(' if depth >= MAX_FORMAT_DEPTH => return Err(FormatError::TooDeep),
            '[' => bracket(&mut found, ']', rest, depth)?,
            '{' => bracket(&mut found, '}', rest, depth)?,
            '(' => bracket(&mut found, ')', rest, depth)?,
            // A tilde at the end of a line skips the line break and the indentation after it.
            '\n' => {
                if found.at_sign {
                    all.push(Piece::Text("\n"));
                }
                if !found.colon {
                    *rest = rest.trim_start();
                }
                continue;
            }
            _ => {}
        }
        all.push(Piece::Directive(found));
    }
    all.push(Piece::Text(std::mem::take(rest)));
    Ok((all, None))
}

/// Reads the clauses of `opener`, through its closing directive.
fn bracket<'a>(
    opener: &mut Directive<'a>,
    close: char,
    rest: &mut &'a str,
    depth: usize,
) -> Result<()> {
    loop {
        let (clause, end) = pieces(rest, depth + 1)?;
        opener.clauses.push(clause);
        match end {
            Some(end) if end.letter == close => return Ok(()),
            Some(end) if end.letter == ';' && close == ']' => opener.has_default = end.colon,
            _ => {
                return Err(FormatError::Unclosed {
                    open: opener.letter,
                    close,
                });
            }
        }
    }
}

/// Reads what follows a tilde. Returns `None` if the text ends first.
fn directive<'a>(rest: &mut &'a str) -> Option<Directive<'a>> {
    let mut found = Directive::default();
    let mut parameter = Parameter::Absent;
    loop {
        let mut characters = rest.chars();
        match characters.next()? {
            ':' => found.colon = true,
            '@' => found.at_sign = true,
            ',' => found
                .parameters
                .push(std::mem::replace(&mut parameter, Parameter::Absent)),
            '\'' => parameter = Parameter::Char(characters.next()?),
            'v' | 'V' => parameter = Parameter::Argument,
            '#' => parameter = Parameter::Count,
            '0'..='9' | '-' | '+' => {
                let after = characters
                    .as_str()
                    .trim_start_matches(|c: char| c.is_ascii_digit());
                parameter =
                    Parameter::Number(rest[..rest.len() - after.len()].parse().unwrap_or(i64::MAX));
                characters = after.chars();
            }
            letter => {
                found.letter = letter.to_ascii_lowercase();
                if !matches!(parameter, Parameter::Absent) {
                    found.parameters.push(parameter);
                }
                *rest = characters.as_str();
                return Some(found);
            }
        }
        *rest = characters.as_str();
    }
}
