//! The name of a NumberNode: reading it leniently, and writing it in one canonical way.

use crate::error::excerpt;
use crate::float_text::General;

pub(super) fn name(numbers: &[f64]) -> Box<str> {
    let words: Vec<_> = numbers
        .iter()
        .map(|&n| General::new(n, 18).to_string())
        .collect();
    words.join(" ").into()
}

/// Reads numbers that are separated by spaces or commas, perhaps inside `[ ]` or `#( )`.
pub(super) fn parse(text: &str) -> Result<Vec<f64>, String> {
    let text = text.trim_start();
    let text = text
        .strip_prefix('[')
        .or_else(|| text.strip_prefix("#("))
        .unwrap_or(text);
    let text = text.split([']', ')']).next().unwrap_or_default();
    text.split(|c: char| c == ',' || c.is_whitespace())
        .filter(|word| !word.is_empty())
        .map(|word| parse_word(word).ok_or_else(|| format!("`{}` is not a number", excerpt(word))))
        .collect()
}

/// The number that a word starts with.
fn parse_word(word: &str) -> Option<f64> {
    match word.as_bytes()[0].to_ascii_lowercase() {
        b't' => return Some(1.0),
        b'f' => return Some(0.0),
        _ => {}
    }
    let bytes = word.as_bytes();
    let after_sign = |at: usize| at + usize::from(matches!(bytes.get(at), Some(b'+' | b'-')));
    let after_digits = |at: usize| {
        at + bytes[at..]
            .iter()
            .take_while(|b| b.is_ascii_digit())
            .count()
    };
    let start = after_sign(0);
    if bytes.get(start).is_some_and(u8::is_ascii_alphabetic) {
        return word.get(..start + 3)?.parse().ok();
    }
    let mut end = after_digits(start);
    if bytes.get(end) == Some(&b'.') {
        end = after_digits(end + 1);
    }
    if matches!(bytes.get(end), Some(b'e' | b'E')) {
        let exponent = after_sign(end + 1);
        if after_digits(exponent) > exponent {
            end = after_digits(exponent);
        }
    }
    word[..end].parse().ok()
}
