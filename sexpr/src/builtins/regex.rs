//! Regular expressions, in POSIX's extended syntax. Matching takes linear time.

use regex_lite::{Captures, Regex, RegexBuilder};

use crate::{Args, Error, Foreign, Native, Result, Value, Vm};

pub(super) static NATIVES: &[Native] = &[
    Native::new(
        "make-regexp pattern flag ...",
        "Compiles a pattern. The flags are regexp/icase and regexp/newline.",
        compile,
    ),
    Native::new("regexp? x", "Whether x is a compiled pattern.", |_, a| {
        Ok(a[0].downcast::<Pattern>().is_some().into())
    }),
    Native::new(
        "regexp-exec regexp text [start]",
        "The first match, or #f.",
        |_, a| {
            let text = super::strings::part(a, 1, 2)?;
            let start = a.optional(2, Args::index)?.unwrap_or(0);
            Ok(pattern(a)?
                .captures(&text)
                .map(|found| to_vector(&a[1], &text, &found, (0, start)))
                .into())
        },
    ),
    Native::new("%regexp-matches regexp text", "", |_, a| {
        let (text, mut known) = (a.string(1)?, (0, 0));
        let all = pattern(a)?.captures_iter(&text).map(|found| {
            let start = found.get(0).map_or(known.0, |it| it.start());
            known = (start, known.1 + text[known.0..start].chars().count());
            to_vector(&a[1], &text, &found, known)
        });
        Ok(Value::list(all.collect::<Vec<_>>()))
    }),
];

struct Pattern(Regex);

impl Foreign for Pattern {
    fn describe(&self) -> String {
        format!("#<regexp {}>", self.0)
    }
}

fn pattern(args: Args<'_>) -> Result<&Regex> {
    args.foreign(0, "a regular expression")
        .map(|it: &Pattern| &it.0)
}

fn compile(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    let flags = (1..args.len()).try_fold(0, |flags, at| args.int(at).map(|flag| flags | flag))?;
    let (ignores_case, by_line) = (flags & 2 != 0, flags & 4 != 0);
    let mut builder = RegexBuilder::new(&escape_brackets(&args.string(0)?));
    let built = builder
        .case_insensitive(ignores_case)
        .multi_line(by_line)
        .dot_matches_new_line(!by_line)
        .build();
    built
        .map(|regex| Value::foreign(Pattern(regex)))
        .map_err(|error| {
            Error::new(
                "regular-expression-syntax",
                format!("{error} in {}", args[0].brief()),
            )
        })
}

/// In POSIX brackets, a backslash and a bracket that opens no class stand for themselves.
fn escape_brackets(pattern: &str) -> String {
    let (mut out, mut rest) = (String::new(), pattern);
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

/// `known` is a byte offset at or before the match, and its index in characters.
fn to_vector(subject: &Value, text: &str, found: &Captures<'_>, known: (usize, usize)) -> Value {
    let index = |offset| Value::from(known.1 + text[known.0..offset].chars().count());
    let bounds = |group: Option<regex_lite::Match<'_>>| {
        group.map_or_else(
            || Value::cons((-1).into(), (-1).into()),
            |it| Value::cons(index(it.start()), index(it.end())),
        )
    };
    Value::vector(
        [subject.clone()]
            .into_iter()
            .chain(found.iter().map(bounds))
            .collect(),
    )
}
