//! Reads the edge lists of NetworkX. Each line has two names, and a Python dictionary of values.
//! The dictionary is rewritten as JSON, and parsed as that.

use atomspace::Result;

use super::json;
use crate::import::batch::{Names, Shape};
use crate::import::numbers;
use crate::import::sink::Sink;
use crate::lines::{Line, Lines};
use crate::{Import, Layout};

fn is_content(line: &Line) -> bool {
    !line.is_blank() && line.comment().is_none()
}

/// Detects a NetworkX edge list, and returns the separator of its names. An option may rule it out.
pub fn separator(import: &Import, sample: &[Line]) -> Option<char> {
    let options_allow_it = import.columns.is_empty()
        && import.header != Some(true)
        && import.layout.is_none_or(|layout| layout == Layout::Edges);
    if !options_allow_it {
        return None;
    }
    let first = sample.iter().find(|line| is_content(line))?;
    let (names, _) = first.text.split_once('{')?;
    let separator = names
        .chars()
        .next_back()
        .filter(|last| " \t,;|".contains(*last))?;
    split(&first.text, separator).ok().map(|_| separator)
}

pub fn read(mut lines: Lines, separator: char, sink: &mut Sink<'_>) -> Result<()> {
    let import = sink.import;
    sink.note("edges as NetworkX writes them");
    let [source, target] = sink.end_types();
    let shape = Shape::Edge { source, target };
    let mut line = Line::default();
    while lines.read(&mut line)? {
        let parts = line.checked().and_then(|text| split(text, separator));
        let ([source, target], dictionary) = match parts {
            Ok(parts) => parts,
            Err(_) if !is_content(&line) => continue,
            Err(cause) => {
                sink.reject(line.place(), cause)?;
                continue;
            }
        };
        let object = as_json(dictionary);
        match json::keyed_cells(&object, sink) {
            Ok(cells) => {
                sink.record(
                    line.place(),
                    shape,
                    Names {
                        source,
                        relation: &import.relation,
                        target,
                    },
                )?;
                for (key, cell) in cells {
                    sink.cell(key, cell);
                }
            }
            Err(cause) => sink.reject(
                line.place(),
                format!("its dictionary is not one of literals: {cause}"),
            )?,
        }
    }
    Ok(())
}

/// Splits a line into its two names and its dictionary.
fn split(text: &str, separator: char) -> Result<([&str; 2], &str), &'static str> {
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
        _ => Err("expected two names and a dictionary in braces"),
    }
}

/// Rewrites Python's literals as JSON. Anything else is copied, and fails when it is parsed.
fn as_json(python: &str) -> String {
    let mut json = String::new();
    let mut rest = python;
    while let Some(first) = rest.chars().next() {
        let len = match first {
            '\'' | '"' => push_string(rest, first, &mut json),
            // A letter after a digit is an exponent, as in `1e5`, and starts no word.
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

/// Appends the Python string that `text` starts with, and returns its length in `text`.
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
