//! Searching, splitting and trimming strings. A pattern is a character, a set or a predicate.

use super::char_sets::{CharSet, Members};
use super::strings::part;
use crate::{Args, Native, Result, Value, Vm};

pub(super) static NATIVES: &[Native] = &[
    Native::new(
        "string-prefix? prefix string [start1] [end1] [start2] [end2]",
        "Whether the string starts so.",
        |_, args| Ok(part(args, 1, 4)?.starts_with(&*part(args, 0, 2)?).into()),
    ),
    Native::new(
        "string-suffix? suffix string [start1] [end1] [start2] [end2]",
        "Whether the string ends so.",
        |_, args| Ok(part(args, 1, 4)?.ends_with(&*part(args, 0, 2)?).into()),
    ),
    Native::new(
        "string-contains string part [start] [end] [part-start] [part-end]",
        "The index at which the part first stands, or #f.",
        |_, args| {
            let text = part(args, 0, 2)?;
            index_of(args, &text, text.find(&*part(args, 1, 4)?))
        },
    ),
    Native::new(
        "string-index string pattern [start] [end]",
        "The index of the first match, or #f.",
        |vm, args| {
            let text = part(args, 0, 2)?;
            let offset = Pattern::at(args, 1)?.find(vm, text.char_indices(), true)?;
            index_of(args, &text, offset)
        },
    ),
    Native::new(
        "string-rindex string pattern [start] [end]",
        "The index of the last match, or #f.",
        |vm, args| {
            let text = part(args, 0, 2)?;
            let offset = Pattern::at(args, 1)?.find(vm, text.char_indices().rev(), true)?;
            index_of(args, &text, offset)
        },
    ),
    Native::new(
        "string-skip string pattern [start] [end]",
        "The index of the first character that does not match, or #f.",
        |vm, args| {
            let text = part(args, 0, 2)?;
            let offset = Pattern::at(args, 1)?.find(vm, text.char_indices(), false)?;
            index_of(args, &text, offset)
        },
    ),
    Native::new(
        "string-count string pattern [start] [end]",
        "The number of matches.",
        |vm, args| {
            Ok(Pattern::at(args, 1)?
                .keep(vm, &part(args, 0, 2)?, true)?
                .chars()
                .count()
                .into())
        },
    ),
    Native::new(
        "string-filter pattern string [start] [end]",
        "The characters that match.",
        |vm, args| {
            Pattern::at(args, 0)?
                .keep(vm, &part(args, 1, 2)?, true)
                .map(Value::from)
        },
    ),
    Native::new(
        "string-delete pattern string [start] [end]",
        "The characters that do not match.",
        |vm, args| {
            Pattern::at(args, 0)?
                .keep(vm, &part(args, 1, 2)?, false)
                .map(Value::from)
        },
    ),
    Native::new(
        "string-trim string [pattern] [start] [end]",
        "Drops blanks, or matches, on the left.",
        |vm, args| trim(vm, args, true, false),
    ),
    Native::new(
        "string-trim-right string [pattern] [start] [end]",
        "Drops blanks, or matches, on the right.",
        |vm, args| trim(vm, args, false, true),
    ),
    Native::new(
        "string-trim-both string [pattern] [start] [end]",
        "Drops blanks, or matches, on both sides.",
        |vm, args| trim(vm, args, true, true),
    ),
    Native::new(
        "string-split string pattern",
        "The pieces between matches, empty ones included.",
        |vm, args| {
            let text = args.string(0)?;
            match Pattern::at(args, 1)? {
                Pattern::Char(c) => Ok(Value::list(text.split(c))),
                pattern => pattern.split(vm, &text, true).map(Value::list),
            }
        },
    ),
    Native::new(
        "string-tokenize string [pattern] [start] [end]",
        "The runs of matches, or of characters that are not blank.",
        |vm, args| {
            let text = part(args, 0, 2)?;
            let pieces = Pattern::at(args, 1)?.split(vm, &text, args.len() == 1)?;
            Ok(Value::list(
                pieces.into_iter().filter(|piece| !piece.is_empty()),
            ))
        },
    ),
    Native::new(
        "string-replace-substring string part replacement",
        "Replaces every occurrence of the part.",
        |_, args| {
            Ok(args
                .string(0)?
                .replace(&*args.string(1)?, &args.string(2)?)
                .into())
        },
    ),
];

/// A test of one character.
enum Pattern<'a> {
    Blank,
    Char(char),
    Set(Members),
    Predicate(&'a Value),
}

impl<'a> Pattern<'a> {
    fn at(args: Args<'a>, position: usize) -> Result<Self> {
        match args.as_slice().get(position) {
            None => Ok(Pattern::Blank),
            Some(Value::Char(c)) => Ok(Pattern::Char(*c)),
            Some(predicate) if predicate.is_procedure() => Ok(Pattern::Predicate(predicate)),
            _ => args
                .foreign(position, "a character, a set or a predicate")
                .map(|set: &CharSet| Pattern::Set(set.members())),
        }
    }

    fn matches(&self, vm: &mut Vm, c: char) -> Result<bool> {
        match self {
            Pattern::Blank => Ok(c.is_whitespace()),
            Pattern::Char(wanted) => Ok(c == *wanted),
            Pattern::Set(members) => Ok(members.contains(c)),
            Pattern::Predicate(predicate) => Ok(vm.call(predicate, &[c.into()])?.is_true()),
        }
    }

    /// The offset of the first character that matches if `wanted` is true, or else that does not.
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

    /// The characters that match if `wanted` is true, or else those that do not.
    fn keep(&self, vm: &mut Vm, text: &str, wanted: bool) -> Result<String> {
        let mut selected = String::new();
        for c in text.chars() {
            if self.matches(vm, c)? == wanted {
                selected.push(c);
            }
        }
        Ok(selected)
    }

    /// Splits at each character that matches if `wanted` is true, or else at each that does not.
    fn split<'t>(&self, vm: &mut Vm, text: &'t str, wanted: bool) -> Result<Vec<&'t str>> {
        let mut pieces = Vec::new();
        let mut start = 0;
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
    let text = part(args, 0, 2)?;
    let pattern = Pattern::at(args, 1)?;
    let mut rest = &*text;
    if left {
        let start = pattern.find(vm, rest.char_indices(), false)?;
        rest = &rest[start.unwrap_or(rest.len())..];
    }
    if right {
        let ends = rest
            .char_indices()
            .rev()
            .map(|(offset, c)| (offset + c.len_utf8(), c));
        rest = &rest[..pattern.find(vm, ends, false)?.unwrap_or(0)];
    }
    Ok(rest.into())
}
