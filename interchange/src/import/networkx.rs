//! Reads the edge lists of NetworkX: on each line two names, and a Python dictionary of values.

use atomspace::Result;

use super::batch::{Names, Shape};
use super::intake::Intake;
use super::{Import, Layout, json, numbers};
use crate::lines::{Line, Lines};

fn is_content(line: &Line) -> bool {
    !line.is_blank() && line.comment().is_none()
}

/// What stands between the names, if the lines are such a list and no option says otherwise.
pub fn separator(import: &Import, sample: &[Line]) -> Option<char> {
    let is_open = import.columns.is_empty()
        && import.header != Some(true)
        && import.layout.is_none_or(|layout| layout == Layout::Edges);
    let first = sample
        .iter()
        .find(|line| is_content(line))
        .filter(|_| is_open)?;
    let (names, _) = first.text.split_once('{')?;
    let separator = names
        .chars()
        .next_back()
        .filter(|last| " \t,;|".contains(*last))?;
    split(&first.text, separator).ok().map(|_| separator)
}

pub fn read(mut lines: Lines, separator: char, intake: &mut Intake<'_>) -> Result<()> {
    let import = intake.import;
    intake
        .schema
        .reading
        .push("edges as NetworkX writes them".into());
    let [source, target] = intake.end_types();
    let shape = Shape::Edge { source, target };
    let mut line = Line::default();
    while lines.read(&mut line)? {
        let parts = line.checked().and_then(|text| split(text, separator));
        let ([source, target], dictionary) = match parts {
            Ok(parts) => parts,
            Err(_) if !is_content(&line) => continue,
            Err(cause) => {
                intake.reject(line.place(), cause)?;
                continue;
            }
        };
        let object = as_json(dictionary);
        match json::keyed_cells(&object, intake) {
            Ok(cells) => {
                intake.record(
                    line.place(),
                    shape,
                    Names {
                        source,
                        relation: &import.relation,
                        target,
                    },
                )?;
                for (key, cell) in cells {
                    intake.cell(key, cell);
                }
            }
            Err(cause) => intake.reject(
                line.place(),
                format!("its dictionary is not one of literals: {cause}"),
            )?,
        }
    }
    Ok(())
}

fn split(text: &str, separator: char) -> Result<([&str; 2], &str), &'static str> {
    let fault = "expected two names and a dictionary in braces";
    let mut cells = text.trim().splitn(3, separator);
    match [cells.next(), cells.next(), cells.next()] {
        [Some(source), Some(target), Some(rest)]
            if rest.starts_with('{')
                && rest.ends_with('}')
                && !source.is_empty()
                && !target.is_empty() =>
        {
            Ok(([source, target], rest))
        }
        _ => Err(fault),
    }
}

/// Respells Python's literals. What JSON has no spelling for is left to fail as JSON.
fn as_json(python: &str) -> String {
    let mut json = String::new();
    let mut rest = python;
    while let Some(first) = rest.chars().next() {
        let len = match first {
            '\'' | '"' => push_string(rest, first, &mut json),
            _ if first.is_alphabetic() && !json.ends_with(|last: char| last.is_ascii_digit()) => {
                let end = rest.find([',', '}', ']', ':']).unwrap_or(rest.len());
                json += match numbers::unwrapped(&rest[..end]) {
                    "True" | "np.True_" => "true",
                    "False" | "np.False_" => "false",
                    "None" => "null",
                    "nan" => "NaN",
                    "inf" => "Infinity",
                    other => other,
                };
                end
            }
            _ => {
                json.push(match first {
                    '(' => '[',
                    ')' => ']',
                    other => other,
                });
                first.len_utf8()
            }
        };
        rest = &rest[len..];
    }
    json
}

/// Appends the string that `text` starts with, and gives its length there.
fn push_string(text: &str, quote: char, json: &mut String) -> usize {
    json.push('"');
    let mut characters = text.char_indices().skip(1);
    while let Some((offset, character)) = characters.next() {
        match character {
            _ if character == quote => {
                json.push('"');
                return offset + 1;
            }
            '"' => *json += "\\\"",
            '\\' => match characters.next() {
                Some((_, '\'')) => json.push('\''),
                Some((_, 'x')) => *json += "\\u00",
                Some((_, other)) => json.extend(['\\', other]),
                None => {}
            },
            other => json.push(other),
        }
    }
    text.len()
}
