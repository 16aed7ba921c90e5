//! What the text between a string's quotes stands for.

use std::borrow::Cow;

use nom::Parser;
use nom::bytes::complete::take_while_m_n;
use nom::combinator::map_opt;

/// Each letter that may follow a backslash, with the character that the two stand for.
pub const ESCAPES: &[(char, char)] = &[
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

/// A backslash that starts no valid escape.
#[derive(Debug, thiserror::Error)]
pub enum BadEscape {
    /// No escape starts with this character.
    #[error("unknown escape `\\{0}` in a string")]
    Unknown(char),
    /// The digits after `\x`, `\u` or `\U` are too few, or name no character.
    #[error("`\\{mark}` needs a character code of {digits} hex digits")]
    Code {
        /// The letter after the backslash.
        mark: char,
        /// How many digits it takes.
        digits: usize,
    },
}

/// Replaces the escapes in the text between a string's quotes. A line break becomes a line feed,
/// however the file was saved.
///
/// `on_bad_escape` gets each invalid escape and its offset. If it returns `Ok`, the backslash stays
/// as it is written. Scripts refuse such escapes; data files keep them, as in `"C:\users"`.
pub fn unescape<E>(
    written: &str,
    mut on_bad_escape: impl FnMut(BadEscape, usize) -> Result<(), E>,
) -> Result<Cow<'_, str>, E> {
    let mut text = String::new();
    let mut rest = written;
    while let Some(position) = memchr::memchr2(b'\\', b'\r', rest.as_bytes()) {
        text.push_str(&rest[..position]);
        let marked = &rest[position..];
        rest = &marked[1..];

        if marked.starts_with('\r') {
            if !rest.starts_with('\n') {
                text.push('\r');
            }
            continue;
        }
        match escape(rest) {
            Ok((after, meaning)) => {
                text.extend(meaning);
                rest = after;
            }
            Err(error) => {
                on_bad_escape(error, written.len() - marked.len())?;
                text.push('\\');
            }
        }
    }

    if rest.len() == written.len() {
        return Ok(Cow::Borrowed(written));
    }
    Ok(Cow::Owned(text + rest))
}

/// Reads the escape after a backslash. An escaped line break stands for nothing.
fn escape(text: &str) -> Result<(&str, Option<char>), BadEscape> {
    if let Some(rest) = text.strip_prefix("\r\n") {
        return Ok((rest, None));
    }
    let mut characters = text.chars();
    let mark = characters.next().ok_or(BadEscape::Unknown('"'))?;
    let rest = characters.as_str();

    let digits = match mark {
        '\n' => return Ok((rest, None)),
        '0' => return Ok((rest, Some('\0'))),
        '(' | '|' => return Ok((rest, Some(mark))),
        'x' => 2,
        'u' => 4,
        'U' => 6,
        _ => {
            return match ESCAPES.iter().find(|(letter, _)| *letter == mark) {
                Some(&(_, meaning)) => Ok((rest, Some(meaning))),
                None => Err(BadEscape::Unknown(mark)),
            };
        }
    };
    let hex = take_while_m_n::<_, _, ()>(digits, digits, |digit: char| digit.is_ascii_hexdigit());
    match map_opt(hex, code_point).parse(rest) {
        Ok((rest, meaning)) => Ok((rest, Some(meaning))),
        Err(_) => Err(BadEscape::Code { mark, digits }),
    }
}

/// The character with this hexadecimal code.
pub fn code_point(hex: &str) -> Option<char> {
    char::from_u32(u32::from_str_radix(hex, 16).ok()?)
}
