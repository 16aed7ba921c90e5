//! The name of a `NumberNode`. It is read leniently, and written in one canonical way.

use crate::error::{Error, Result, excerpt};
use crate::float_text::General;
use crate::types::Type;

/// Enough digits that different numbers have different names.
const NAME_DIGITS: usize = 18;

pub(super) fn name(numbers: &[f64]) -> Box<str> {
    let words: Vec<String> = numbers
        .iter()
        .map(|&number| General::new(number, NAME_DIGITS).to_string())
        .collect();
    words.join(" ").into()
}

/// Reads numbers that are separated by spaces or commas, perhaps inside `[ ]` or `#( )`.
pub(super) fn parse(ty: Type, name: &str) -> Result<Vec<f64>> {
    let text = name.trim_start();
    let text = text
        .strip_prefix('[')
        .or(text.strip_prefix("#("))
        .unwrap_or(text);
    let text = text.split([']', ')']).next().unwrap_or_default();

    let mut numbers = Vec::new();
    for word in text.split(|character: char| character == ',' || character.is_whitespace()) {
        if word.is_empty() {
            continue;
        }
        match leading_number(word) {
            Some(number) => numbers.push(number),
            None => {
                return Err(Error::malformed(
                    ty,
                    format!("`{}` is not a number", excerpt(word)),
                ));
            }
        }
    }
    Ok(numbers)
}

/// The number that a word starts with, as for C's `strtod`. `true` is 1, and `false` is 0.
fn leading_number(word: &str) -> Option<f64> {
    let bytes = word.as_bytes();
    match bytes[0].to_ascii_lowercase() {
        b't' => return Some(1.0),
        b'f' => return Some(0.0),
        _ => {}
    }

    let start = skip_sign(bytes, 0);
    if bytes.get(start).is_some_and(u8::is_ascii_alphabetic) {
        // Only `inf` and `nan` parse.
        return word.get(..start + 3)?.parse().ok();
    }
    let mut end = skip_digits(bytes, start);
    if bytes.get(end) == Some(&b'.') {
        end = skip_digits(bytes, end + 1);
    }
    if let Some(b'e' | b'E') = bytes.get(end) {
        let exponent_start = skip_sign(bytes, end + 1);
        let exponent_end = skip_digits(bytes, exponent_start);
        if exponent_end > exponent_start {
            end = exponent_end;
        }
    }
    word[..end].parse().ok()
}

fn skip_sign(bytes: &[u8], position: usize) -> usize {
    position + usize::from(matches!(bytes.get(position), Some(b'+' | b'-')))
}

fn skip_digits(bytes: &[u8], position: usize) -> usize {
    let digits = bytes[position..]
        .iter()
        .take_while(|byte| byte.is_ascii_digit());
    position + digits.count()
}
