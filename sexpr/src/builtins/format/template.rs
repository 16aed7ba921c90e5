//! Parses a template into text and directives.

use super::refuse;
use crate::Result;

/// How deep brackets may nest.
const MAX_NESTING: usize = 32;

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
        (_, Some(stray)) => Err(refuse(format!(
            "the template has a stray ~{}",
            stray.letter
        ))),
    }
}

/// Reads to the end, or through a directive that ends a clause.
fn pieces<'a>(rest: &mut &'a str, depth: usize) -> Result<(Vec<Piece<'a>>, Option<Directive<'a>>)> {
    let mut all = Vec::new();
    while let Some((text, after)) = rest.split_once('~') {
        all.push(Piece::Text(text));
        *rest = after;
        let mut found =
            directive(rest).ok_or_else(|| refuse("the template ends inside a directive"))?;
        match found.letter {
            ']' | '}' | ')' | ';' => return Ok((all, Some(found))),
            '[' | '{' | '(' if depth >= MAX_NESTING => {
                return Err(refuse("the template nests too deep"));
            }
            '[' => bracket(&mut found, ']', rest, depth)?,
            '{' => bracket(&mut found, '}', rest, depth)?,
            '(' => bracket(&mut found, ')', rest, depth)?,
            '\n' => {
                all.extend(found.at_sign.then_some(Piece::Text("\n")));
                *rest = if found.colon { rest } else { rest.trim_start() };
                continue;
            }
            _ => {}
        }
        all.push(Piece::Directive(found));
    }
    all.push(Piece::Text(std::mem::take(rest)));
    Ok((all, None))
}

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
                return Err(refuse(format!(
                    "the template's ~{} lacks its ~{close}",
                    opener.letter
                )));
            }
        }
    }
}

fn directive<'a>(rest: &mut &'a str) -> Option<Directive<'a>> {
    let (mut found, mut parameter) = (Directive::default(), Parameter::Absent);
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
                found
                    .parameters
                    .extend((!matches!(parameter, Parameter::Absent)).then_some(parameter));
                *rest = characters.as_str();
                return Some(found);
            }
        }
        *rest = characters.as_str();
    }
}
