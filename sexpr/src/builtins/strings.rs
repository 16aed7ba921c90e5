//! Building, cutting and comparing strings; symbols and keywords.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::characters::{downcase, upcase};
use crate::{Args, Error, Native, Result, Symbol, Value, Vm};

/// The longest string that joining may make.
const MAX_BYTES: usize = 1 << 31;

pub(super) static NATIVES: &[Native] = &[
    Native::new("string? x", "Whether x is a string.", |_, a| {
        Ok(matches!(a[0], Value::String(_)).into())
    }),
    Native::new("string-null? string", "Whether it is empty.", |_, a| {
        Ok((a.text(0)?.length() == 0).into())
    }),
    Native::new(
        "string-length string",
        "The number of characters.",
        |_, a| Ok(a.text(0)?.length().into()),
    ),
    Native::new(
        "string-ref string index",
        "The character at an index, from 0.",
        |_, a| {
            a.text(0)?
                .get(a.index(1)?)
                .map(Value::Char)
                .ok_or_else(|| Error::out_of_range(1, &a[1]))
        },
    ),
    Native::new(
        "string-set! string index character",
        "Changes one character.",
        |_, a| match (a.text(0)?, a.index(1)?) {
            (text, index) if index < text.length() => {
                a.char(2).map(|c| text.set(index, c)).map(Value::from)
            }
            _ => Err(Error::out_of_range(1, &a[1])),
        },
    ),
    Native::new(
        "string character ...",
        "Makes a string of characters.",
        |_, a| from_characters(a),
    ),
    Native::new(
        "list->string characters",
        "Makes a string of a list of characters.",
        |_, a| from_characters(Args(&a.list(0)?)),
    ),
    Native::new(
        "string->list string [start] [end]",
        "The characters.",
        |_, a| Ok(Value::list(part(a, 0, 1)?.chars())),
    ),
    Native::new(
        "make-string length [character]",
        "A string that repeats a character.",
        |_, a| {
            Ok(a.optional(1, Args::char)?
                .unwrap_or('\0')
                .to_string()
                .repeat(a.length(0)?)
                .into())
        },
    ),
    Native::new(
        "substring string start [end]",
        "The characters from start up to end.",
        |_, a| Ok((*part(a, 0, 1)?).into()),
    ),
    Native::new(
        "string-copy string [start] [end]",
        "A new string with the same characters.",
        |_, a| Ok((*part(a, 0, 1)?).into()),
    ),
    Native::new("string-append string ...", "Joins strings.", |_, a| {
        join(a, "").map(Value::from)
    }),
    Native::new(
        "string-concatenate strings",
        "Joins a list of strings.",
        |_, a| join(Args(&a.list(0)?), "").map(Value::from),
    ),
    Native::new(
        "string-join strings [delimiter] [grammar]",
        "Joins a list of strings, with a space between them unless told.",
        join_with_grammar,
    ),
    Native::new(
        "string-reverse string",
        "The characters in the opposite order.",
        |_, a| Ok(a.string(0)?.chars().rev().collect::<String>().into()),
    ),
    Native::new("string-upcase string", "In upper case.", |_, a| {
        Ok(a.string(0)?.chars().map(upcase).collect::<String>().into())
    }),
    Native::new("string-downcase string", "In lower case.", |_, a| {
        Ok(a.string(0)?
            .chars()
            .map(downcase)
            .collect::<String>()
            .into())
    }),
    Native::new(
        "string-capitalize string",
        "With each word's first letter in upper case, and the rest in lower.",
        |_, a| {
            let mut in_word = false;
            let change = |c: char| {
                if std::mem::replace(&mut in_word, c.is_alphabetic()) {
                    downcase(c)
                } else {
                    upcase(c)
                }
            };
            Ok(a.string(0)?.chars().map(change).collect::<String>().into())
        },
    ),
    Native::new(
        "string-pad string width [character]",
        "Pads or cuts on the left.",
        |_, a| pad(a, true),
    ),
    Native::new(
        "string-pad-right string width [character]",
        "Pads or cuts on the right.",
        |_, a| pad(a, false),
    ),
    Native::new(
        "string=? string ...",
        "Whether all are the same.",
        |_, a| chain(a, false, Ordering::is_eq),
    ),
    Native::new(
        "string<? string ...",
        "Whether they increase, by code point.",
        |_, a| chain(a, false, Ordering::is_lt),
    ),
    Native::new("string>? string ...", "Whether they decrease.", |_, a| {
        chain(a, false, Ordering::is_gt)
    }),
    Native::new(
        "string<=? string ...",
        "Whether they never decrease.",
        |_, a| chain(a, false, Ordering::is_le),
    ),
    Native::new(
        "string>=? string ...",
        "Whether they never increase.",
        |_, a| chain(a, false, Ordering::is_ge),
    ),
    Native::new(
        "string-ci=? string ...",
        "As string=?, ignoring case.",
        |_, a| chain(a, true, Ordering::is_eq),
    ),
    Native::new(
        "string-ci<? string ...",
        "As string<?, ignoring case.",
        |_, a| chain(a, true, Ordering::is_lt),
    ),
    Native::new(
        "string-ci>? string ...",
        "As string>?, ignoring case.",
        |_, a| chain(a, true, Ordering::is_gt),
    ),
    Native::new(
        "string-ci<=? string ...",
        "As string<=?, ignoring case.",
        |_, a| chain(a, true, Ordering::is_le),
    ),
    Native::new(
        "string-ci>=? string ...",
        "As string>=?, ignoring case.",
        |_, a| chain(a, true, Ordering::is_ge),
    ),
    Native::new("symbol? x", "Whether x is a symbol.", |_, a| {
        Ok(matches!(a[0], Value::Symbol(_)).into())
    }),
    Native::new("symbol->string symbol", "Its name.", |_, a| {
        Ok(a.symbol(0)?.name().into())
    }),
    Native::new(
        "string->symbol string",
        "The symbol with this name.",
        |_, a| Ok(Value::symbol(&a.string(0)?)),
    ),
    Native::new(
        "make-symbol string",
        "A symbol that differs from every other.",
        |_, a| Ok(Symbol::uninterned(&a.string(0)?).into()),
    ),
    Native::new("gensym [prefix]", "A symbol with a new name.", |_, a| {
        static NEXT: AtomicU64 = AtomicU64::new(100);
        let prefix = a.optional(0, Args::string)?.unwrap_or(" g".into());
        Ok(Value::symbol(&format!(
            "{prefix}{}",
            NEXT.fetch_add(1, Relaxed)
        )))
    }),
    Native::new(
        "keyword? x",
        "Whether x is a keyword, such as #:size.",
        |_, a| Ok(matches!(a[0], Value::Keyword(_)).into()),
    ),
    Native::new(
        "symbol->keyword symbol",
        "The keyword with this name.",
        |_, a| a.symbol(0).map(Value::Keyword),
    ),
    Native::new(
        "keyword->symbol keyword",
        "The symbol with this name.",
        |_, a| {
            a.expect(0, "a keyword", |it| {
                if let Value::Keyword(name) = it {
                    Some((*name).into())
                } else {
                    None
                }
            })
        },
    ),
];

/// The string at `at`, between the optional start and end at `bounds`.
pub(super) fn part(args: Args<'_>, at: usize, bounds: usize) -> Result<Cow<'_, str>> {
    let text = args.text(at)?;
    Ok(text.slice(args.range(bounds, text.length())?))
}

fn from_characters(args: Args<'_>) -> Result<Value> {
    (0..args.len())
        .map(|at| args.char(at))
        .collect::<Result<String>>()
        .map(Value::from)
}

fn join(args: Args<'_>, delimiter: &str) -> Result<String> {
    let bytes = (0..args.len())
        .map(|at| Ok(args.string(at)?.len() + delimiter.len()))
        .sum::<Result<usize>>()?;
    if bytes > MAX_BYTES {
        return Err(Error::new(
            "out-of-range",
            format!("a string may have {MAX_BYTES} bytes"),
        ));
    }
    let mut joined = String::with_capacity(bytes);
    for at in 0..args.len() {
        joined.push_str(if at > 0 { delimiter } else { "" });
        joined.push_str(&args.string(at)?);
    }
    Ok(joined)
}

fn join_with_grammar(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    let (mut strings, delimiter) = (
        args.list(0)?,
        args.optional(1, Args::string)?.unwrap_or(" ".into()),
    );
    match args
        .optional(2, Args::symbol)?
        .map_or("infix", Symbol::name)
    {
        "strict-infix" if strings.is_empty() => {
            return Err(args.wrong(0, "a list that is not empty"));
        }
        "infix" | "strict-infix" => {}
        "prefix" => strings.insert(0, "".into()),
        "suffix" => strings.push("".into()),
        _ => return Err(args.wrong(2, "infix, strict-infix, prefix or suffix")),
    }
    join(Args(&strings), &delimiter).map(Value::from)
}

fn pad(args: Args<'_>, on_left: bool) -> Result<Value> {
    let (text, width) = (args.text(0)?, args.length(1)?);
    let (length, kept) = (text.length(), text.length().min(width));
    let padding = args
        .optional(2, Args::char)?
        .unwrap_or(' ')
        .to_string()
        .repeat(width - kept);
    Ok(if on_left {
        padding + &text.slice(length - kept..length)
    } else {
        text.slice(0..kept).into_owned() + &padding
    }
    .into())
}

fn chain(args: Args<'_>, ignore_case: bool, holds: fn(Ordering) -> bool) -> Result<Value> {
    for at in 1..args.len() {
        let (a, b) = (args.string(at - 1)?, args.string(at)?);
        let order = if ignore_case {
            a.chars().map(downcase).cmp(b.chars().map(downcase))
        } else {
            a.cmp(&b)
        };
        if !holds(order) {
            return Ok(false.into());
        }
    }
    Ok(true.into())
}
