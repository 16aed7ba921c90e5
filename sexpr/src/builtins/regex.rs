//! Regular expressions in POSIX's extended syntax, on `regex-lite`. Matching takes linear time.

use regex_lite::{Captures, Regex, RegexBuilder};

use crate::{Args, Error, Foreign, Native, Result, Value, Vm};

/// The values of `regexp/icase` and `regexp/newline`.
const IGNORE_CASE: i64 = 2;
const NEWLINE: i64 = 4;

pub(super) static NATIVES: &[Native] = &[
    Native::new(
        "make-regexp pattern flag ...",
        "Compiles a pattern. The flags are regexp/icase and regexp/newline.",
        compile,
    ),
    Native::new(
        "regexp? x",
        "Whether x is a compiled pattern.",
        |_, args| Ok(args[0].downcast::<Pattern>().is_some().into()),
    ),
    Native::new(
        "regexp-exec regexp text [start]",
        "The first match, or #f.",
        |_, args| {
            let text = super::strings::part(args, 1, 2)?;
            let start = args.optional(2, Args::index)?.unwrap_or(0);
            let Some(found) = pattern(args)?.captures(&text) else {
                return Ok(false.into());
            };
            let known = Position {
                offset: 0,
                index: start,
            };
            Ok(to_vector(&args[1], &text, &found, known))
        },
    ),
    Native::new("%regexp-matches regexp text", "", |_, args| {
        let text = args.string(1)?;
        let mut known = Position {
            offset: 0,
            index: 0,
        };
        let mut matches = Vec::new();
        for found in pattern(args)?.captures_iter(&text) {
            if let Some(whole) = found.get(0) {
                known = known.advanced_to(whole.start(), &text);
            }
            matches.push(to_vector(&args[1], &text, &found, known));
        }
        Ok(Value::list(matches))
    }),
];

struct Pattern {
    regex: Regex,
}

impl Foreign for Pattern {
    fn describe(&self) -> String {
        format!("#<regexp {}>", self.regex)
    }
}

fn pattern(args: Args<'_>) -> Result<&Regex> {
    let pattern: &Pattern = args.foreign(0, "a regular expression")?;
    Ok(&pattern.regex)
}

fn compile(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    let mut flags = 0;
    for position in 1..args.len() {
        flags |= args.int(position)?;
    }

    let built = RegexBuilder::new(&escape_brackets(&args.string(0)?))
        .case_insensitive(flags & IGNORE_CASE != 0)
        .multi_line(flags & NEWLINE != 0)
        .dot_matches_new_line(flags & NEWLINE == 0)
        .build();
    match built {
        Ok(regex) => Ok(Value::foreign(Pattern { regex })),
        Err(error) => Err(Error::new(
            "regular-expression-syntax",
            format!("{error} in {}", args[0].brief()),
        )),
    }
}

/// Translates POSIX bracket expressions to the syntax of `regex-lite`. In POSIX, a backslash and a
/// bracket that opens no class stand for themselves there.
fn escape_brackets(pattern: &str) -> String {
    let mut out = String::new();
    let mut rest = pattern;
    // Inside brackets: how long `out` was when their members began.
    let mut opened = None;
    while let Some(c) = rest.chars().next() {
        let mut length = c.len_utf8();
        match (opened, c) {
            (None, '\\') => length += rest[1..].chars().next().map_or(0, char::len_utf8),
            (None, '[') => {
                length += usize::from(rest.starts_with("[^"));
                opened = Some(out.len() + length);
            }
            (Some(_), '[') if rest.starts_with("[:") => {
                length = rest.find(":]").map_or(1, |end| end + 2)
            }
            (Some(start), ']') if out.len() > start => opened = None,
            (Some(_), '\\' | '[' | ']' | '&' | '~') => out.push('\\'),
            _ => {}
        }
        out.push_str(&rest[..length]);
        rest = &rest[length..];
    }
    out
}

/// A place in a string, in both units.
#[derive(Clone, Copy)]
struct Position {
    /// In bytes of the searched text.
    offset: usize,
    /// In characters of the whole string.
    index: usize,
}

impl Position {
    fn advanced_to(self, offset: usize, text: &str) -> Position {
        let index = self.index + text[self.offset..offset].chars().count();
        Position { offset, index }
    }
}

/// A match as Guile has it: the string, then `(start . end)` for each group. `known` lies at or
/// before the match.
fn to_vector(subject: &Value, text: &str, found: &Captures<'_>, known: Position) -> Value {
    let mut items = vec![subject.clone()];
    for group in found.iter() {
        items.push(match group {
            Some(group) => {
                let start = known.advanced_to(group.start(), text);
                let end = start.advanced_to(group.end(), text);
                Value::cons(start.index.into(), end.index.into())
            }
            None => Value::cons((-1).into(), (-1).into()),
        });
    }
    Value::vector(items)
}
