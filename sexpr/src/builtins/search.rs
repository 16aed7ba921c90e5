//! Searching, splitting and trimming strings. A pattern is a character, a set or a predicate.

use super::characters::CharSet;
use super::strings::part;
use crate::{Args, Native, Result, Value, Vm};

pub(super) static NATIVES: &[Native] = &[
    Native::new(
        "string-prefix? prefix string",
        "Whether the string starts so.",
        |_, a| Ok(a.string(1)?.starts_with(&*a.string(0)?).into()),
    ),
    Native::new(
        "string-suffix? suffix string",
        "Whether the string ends so.",
        |_, a| Ok(a.string(1)?.ends_with(&*a.string(0)?).into()),
    ),
    Native::new(
        "string-contains string part [start] [end]",
        "The index at which the part first stands, or #f.",
        |_, a| {
            let text = part(a, 0, 2)?;
            index_of(a, &text, text.find(&*a.string(1)?))
        },
    ),
    Native::new(
        "string-index string pattern [start] [end]",
        "The index of the first match, or #f.",
        |vm, a| {
            let text = part(a, 0, 2)?;
            index_of(
                a,
                &text,
                Pattern::at(a, 1)?.find(vm, text.char_indices(), true)?,
            )
        },
    ),
    Native::new(
        "string-rindex string pattern [start] [end]",
        "The index of the last match, or #f.",
        |vm, a| {
            let text = part(a, 0, 2)?;
            index_of(
                a,
                &text,
                Pattern::at(a, 1)?.find(vm, text.char_indices().rev(), true)?,
            )
        },
    ),
    Native::new(
        "string-skip string pattern [start] [end]",
        "The index of the first character that does not match, or #f.",
        |vm, a| {
            let text = part(a, 0, 2)?;
            index_of(
                a,
                &text,
                Pattern::at(a, 1)?.find(vm, text.char_indices(), false)?,
            )
        },
    ),
    Native::new(
        "string-count string pattern [start] [end]",
        "The number of matches.",
        |vm, a| {
            Ok(Pattern::at(a, 1)?
                .keep(vm, &part(a, 0, 2)?, true)?
                .chars()
                .count()
                .into())
        },
    ),
    Native::new(
        "string-filter pattern string [start] [end]",
        "The characters that match.",
        |vm, a| {
            Pattern::at(a, 0)?
                .keep(vm, &part(a, 1, 2)?, true)
                .map(Value::from)
        },
    ),
    Native::new(
        "string-delete pattern string [start] [end]",
        "The characters that do not match.",
        |vm, a| {
            Pattern::at(a, 0)?
                .keep(vm, &part(a, 1, 2)?, false)
                .map(Value::from)
        },
    ),
    Native::new(
        "string-trim string [pattern]",
        "Drops blanks, or matches, on the left.",
        |vm, a| trim(vm, a, true, false),
    ),
    Native::new(
        "string-trim-right string [pattern]",
        "Drops blanks, or matches, on the right.",
        |vm, a| trim(vm, a, false, true),
    ),
    Native::new(
        "string-trim-both string [pattern]",
        "Drops blanks, or matches, on both sides.",
        |vm, a| trim(vm, a, true, true),
    ),
    Native::new(
        "string-split string pattern",
        "The pieces between matches, empty ones included.",
        |vm, a| {
            let text = a.string(0)?;
            match Pattern::at(a, 1)? {
                Pattern::Char(c) => Ok(Value::list(text.split(c))),
                pattern => pattern.split(vm, &text, true).map(Value::list),
            }
        },
    ),
    Native::new(
        "string-tokenize string [pattern]",
        "The runs of matches, or of characters that are not blank.",
        |vm, a| {
            let text = a.string(0)?;
            let pieces = Pattern::at(a, 1)?.split(vm, &text, a.len() == 1)?;
            Ok(Value::list(
                pieces.into_iter().filter(|piece| !piece.is_empty()),
            ))
        },
    ),
    Native::new(
        "string-replace-substring string part replacement",
        "Replaces every occurrence of the part.",
        |_, a| Ok(a.string(0)?.replace(&*a.string(1)?, &a.string(2)?).into()),
    ),
];

enum Pattern<'a> {
    Blank,
    Char(char),
    Predicate(&'a Value),
}

impl<'a> Pattern<'a> {
    fn at(args: Args<'a>, at: usize) -> Result<Self> {
        match args.0.get(at) {
            None => Ok(Pattern::Blank),
            Some(Value::Char(c)) => Ok(Pattern::Char(*c)),
            Some(predicate) if predicate.is_procedure() => Ok(Pattern::Predicate(predicate)),
            _ => args
                .foreign(at, "a character, a set or a predicate")
                .map(|set: &CharSet| Pattern::Predicate(&set.0)),
        }
    }

    fn matches(&self, vm: &mut Vm, c: char) -> Result<bool> {
        match self {
            Pattern::Blank => Ok(c.is_whitespace()),
            Pattern::Char(wanted) => Ok(c == *wanted),
            Pattern::Predicate(predicate) => Ok(vm.call(predicate, &[c.into()])?.is_true()),
        }
    }

    /// The offset of the first character whose matching equals `wanted`.
    fn find(
        &self,
        vm: &mut Vm,
        characters: impl Iterator<Item = (usize, char)>,
        wanted: bool,
    ) -> Result<Option<usize>> {
        for (offset, c) in characters {
            if self.matches(vm, c)? == wanted {
                return Ok(Some(offset));
            }
        }
        Ok(None)
    }

    fn keep(&self, vm: &mut Vm, text: &str, wanted: bool) -> Result<String> {
        text.chars()
            .filter_map(|c| {
                self.matches(vm, c)
                    .map(|it| (it == wanted).then_some(c))
                    .transpose()
            })
            .collect()
    }

    /// Cuts at each character whose matching equals `wanted`.
    fn split<'t>(&self, vm: &mut Vm, text: &'t str, wanted: bool) -> Result<Vec<&'t str>> {
        let (mut pieces, mut start) = (Vec::new(), 0);
        for (offset, c) in text.char_indices() {
            if self.matches(vm, c)? == wanted {
                pieces.push(&text[start..offset]);
                start = offset + c.len_utf8();
            }
        }
        pieces.push(&text[start..]);
        Ok(pieces)
    }
}

/// Turns an offset in the searched part into an index in the whole string.
fn index_of(args: Args<'_>, text: &str, offset: Option<usize>) -> Result<Value> {
    let start = args.optional(2, Args::index)?.unwrap_or(0);
    Ok(offset
        .map(|offset| start + text[..offset].chars().count())
        .into())
}

fn trim(vm: &mut Vm, args: Args<'_>, left: bool, right: bool) -> Result<Value> {
    let (text, pattern) = (args.string(0)?, Pattern::at(args, 1)?);
    let mut kept = &*text;
    if left {
        kept = &kept[pattern
            .find(vm, kept.char_indices(), false)?
            .unwrap_or(kept.len())..];
    }
    if right {
        let ends = kept
            .char_indices()
            .rev()
            .map(|(offset, c)| (offset + c.len_utf8(), c));
        kept = &kept[..pattern.find(vm, ends, false)?.unwrap_or(0)];
    }
    Ok(kept.into())
}
