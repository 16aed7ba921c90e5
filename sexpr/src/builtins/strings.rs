//! Building, cutting and comparing strings; symbols and keywords.

use std::borrow::Cow;
use std::cmp::Ordering;

use unicode_normalization::UnicodeNormalization;

use super::characters::{downcase, upcase};
use crate::limits::MAX_STRING_BYTES;
use crate::{Args, Error, Native, Result, Symbol, Value, Vm};

pub(super) static NATIVES: &[Native] = &[
    Native::new("string? x", "Whether x is a string.", |_, args| {
        Ok(matches!(args[0], Value::String(_)).into())
    }),
    Native::new("string-null? string", "Whether it is empty.", |_, args| {
        Ok((args.text(0)?.length() == 0).into())
    }),
    Native::new(
        "string-length string",
        "The number of characters.",
        |_, args| Ok(args.text(0)?.length().into()),
    ),
    Native::new(
        "string-ref string index",
        "The character at an index, from 0.",
        |_, args| {
            args.text(0)?
                .get(args.index(1)?)
                .map(Value::Char)
                .ok_or_else(|| Error::out_of_range(1, &args[1]))
        },
    ),
    Native::new(
        "string-set! string index character",
        "Changes one character.",
        |_, args| {
            let text = args.text(0)?;
            let index = args.index(1)?;
            if index >= text.length() {
                return Err(Error::out_of_range(1, &args[1]));
            }
            text.set(index, args.char(2)?);
            Ok(Value::Unspecified)
        },
    ),
    Native::new(
        "string character ...",
        "Makes a string of characters.",
        |_, args| from_characters(args),
    ),
    Native::new(
        "list->string characters",
        "Makes a string of a list of characters.",
        |_, args| from_characters(Args(&args.list(0)?)),
    ),
    Native::new(
        "string->list string [start] [end]",
        "The characters.",
        |_, args| Ok(Value::list(part(args, 0, 1)?.chars())),
    ),
    Native::new(
        "make-string length [character]",
        "A string that repeats a character.",
        |_, args| {
            let character = args.optional(1, Args::char)?.unwrap_or('\0');
            Ok(character.to_string().repeat(args.length(0)?).into())
        },
    ),
    Native::new(
        "substring string start [end]",
        "The characters from start up to end.",
        |_, args| Ok((*part(args, 0, 1)?).into()),
    ),
    Native::new(
        "string-copy string [start] [end]",
        "A new string with the same characters.",
        |_, args| Ok((*part(args, 0, 1)?).into()),
    ),
    Native::new("string-append string ...", "Joins strings.", |_, args| {
        join(args, "").map(Value::from)
    }),
    Native::new(
        "string-concatenate strings",
        "Joins a list of strings.",
        |_, args| join(Args(&args.list(0)?), "").map(Value::from),
    ),
    Native::new(
        "string-join strings [delimiter] [grammar]",
        "Joins a list of strings, with a space between them unless told.",
        join_with_grammar,
    ),
    Native::new(
        "string-reverse string",
        "The characters in the opposite order.",
        |_, args| Ok(args.string(0)?.chars().rev().collect::<String>().into()),
    ),
    Native::new("string-upcase string", "In upper case.", |_, args| {
        Ok(args
            .string(0)?
            .chars()
            .map(upcase)
            .collect::<String>()
            .into())
    }),
    Native::new("string-downcase string", "In lower case.", |_, args| {
        Ok(args
            .string(0)?
            .chars()
            .map(downcase)
            .collect::<String>()
            .into())
    }),
    Native::new(
        "string-capitalize string",
        "With each word's first letter in upper case, and the rest in lower.",
        |_, args| {
            let mut in_word = false;
            let mut capitalized = String::new();
            for c in args.string(0)?.chars() {
                capitalized.push(if in_word { downcase(c) } else { upcase(c) });
                in_word = c.is_alphabetic();
            }
            Ok(capitalized.into())
        },
    ),
    Native::new(
        "string-pad string width [character]",
        "Pads or cuts on the left.",
        |_, args| pad(args, true),
    ),
    Native::new(
        "string-pad-right string width [character]",
        "Pads or cuts on the right.",
        |_, args| pad(args, false),
    ),
    Native::new(
        "string=? string ...",
        "Whether all are the same.",
        |_, args| compare_all(args, false, Ordering::is_eq),
    ),
    Native::new(
        "string<? string ...",
        "Whether they increase, by code point.",
        |_, args| compare_all(args, false, Ordering::is_lt),
    ),
    Native::new(
        "string>? string ...",
        "Whether they decrease.",
        |_, args| compare_all(args, false, Ordering::is_gt),
    ),
    Native::new(
        "string<=? string ...",
        "Whether they never decrease.",
        |_, args| compare_all(args, false, Ordering::is_le),
    ),
    Native::new(
        "string>=? string ...",
        "Whether they never increase.",
        |_, args| compare_all(args, false, Ordering::is_ge),
    ),
    Native::new(
        "string-ci=? string ...",
        "As string=?, ignoring case.",
        |_, args| compare_all(args, true, Ordering::is_eq),
    ),
    Native::new(
        "string-ci<? string ...",
        "As string<?, ignoring case.",
        |_, args| compare_all(args, true, Ordering::is_lt),
    ),
    Native::new(
        "string-ci>? string ...",
        "As string>?, ignoring case.",
        |_, args| compare_all(args, true, Ordering::is_gt),
    ),
    Native::new(
        "string-ci<=? string ...",
        "As string<=?, ignoring case.",
        |_, args| compare_all(args, true, Ordering::is_le),
    ),
    Native::new(
        "string-ci>=? string ...",
        "As string>=?, ignoring case.",
        |_, args| compare_all(args, true, Ordering::is_ge),
    ),
    Native::new(
        "string-normalize-nfc string",
        "In Unicode's normal form C.",
        |_, args| Ok(args.string(0)?.nfc().collect::<String>().into()),
    ),
    Native::new(
        "string-normalize-nfd string",
        "In Unicode's normal form D.",
        |_, args| Ok(args.string(0)?.nfd().collect::<String>().into()),
    ),
    Native::new(
        "string-normalize-nfkc string",
        "In Unicode's normal form KC.",
        |_, args| Ok(args.string(0)?.nfkc().collect::<String>().into()),
    ),
    Native::new(
        "string-normalize-nfkd string",
        "In Unicode's normal form KD.",
        |_, args| Ok(args.string(0)?.nfkd().collect::<String>().into()),
    ),
    Native::new(
        "string-utf8-length string",
        "The number of bytes in UTF-8.",
        |_, args| Ok(args.string(0)?.len().into()),
    ),
    Native::new("symbol? x", "Whether x is a symbol.", |_, args| {
        Ok(matches!(args[0], Value::Symbol(_)).into())
    }),
    Native::new("symbol->string symbol", "Its name.", |_, args| {
        Ok(args.symbol(0)?.name().into())
    }),
    Native::new(
        "string->symbol string",
        "The symbol with this name.",
        |_, args| Ok(Value::symbol(&args.string(0)?)),
    ),
    Native::new(
        "make-symbol string",
        "A symbol that differs from every other.",
        |_, args| Ok(Symbol::uninterned(&args.string(0)?).into()),
    ),
    Native::new("gensym [prefix]", "A symbol with a new name.", |_, args| {
        let prefix = args.optional(0, Args::string)?.unwrap_or(" g".into());
        Ok(Symbol::generate(&prefix).into())
    }),
    Native::new(
        "keyword? x",
        "Whether x is a keyword, such as #:size.",
        |_, args| Ok(matches!(args[0], Value::Keyword(_)).into()),
    ),
    Native::new(
        "symbol->keyword symbol",
        "The keyword with this name.",
        |_, args| args.symbol(0).map(Value::Keyword),
    ),
    Native::new(
        "keyword->symbol keyword",
        "The symbol with this name.",
        |_, args| match args[0] {
            Value::Keyword(name) => Ok(name.into()),
            _ => Err(args.wrong(0, "a keyword")),
        },
    ),
];

/// The string at `position`, cut to the optional start and end arguments at `bounds`.
pub(super) fn part(args: Args<'_>, position: usize, bounds: usize) -> Result<Cow<'_, str>> {
    let text = args.text(position)?;
    Ok(text.slice(args.range(bounds, text.length())?))
}

fn from_characters(args: Args<'_>) -> Result<Value> {
    (0..args.len())
        .map(|position| args.char(position))
        .collect::<Result<String>>()
        .map(Value::from)
}

fn join(args: Args<'_>, delimiter: &str) -> Result<String> {
    let mut bytes = 0;
    for position in 0..args.len() {
        bytes += args.string(position)?.len() + delimiter.len();
    }
    if bytes > MAX_STRING_BYTES {
        return Err(Error::new(
            "out-of-range",
            format!("a string may have {MAX_STRING_BYTES} bytes"),
        ));
    }

    let mut joined = String::with_capacity(bytes);
    for position in 0..args.len() {
        if position > 0 {
            joined.push_str(delimiter);
        }
        joined.push_str(&args.string(position)?);
    }
    Ok(joined)
}

fn join_with_grammar(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    let mut strings = args.list(0)?;
    let delimiter = args.optional(1, Args::string)?.unwrap_or(" ".into());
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
    let text = args.text(0)?;
    let width = args.length(1)?;
    let fill = args.optional(2, Args::char)?.unwrap_or(' ');

    let length = text.length();
    let shown = length.min(width);
    let padding = fill.to_string().repeat(width - shown);
    let padded = if on_left {
        padding + &text.slice(length - shown..length)
    } else {
        text.slice(0..shown).into_owned() + &padding
    };
    Ok(padded.into())
}

/// Whether `holds` is true of the order of each string and the next.
fn compare_all(args: Args<'_>, ignore_case: bool, holds: fn(Ordering) -> bool) -> Result<Value> {
    for position in 1..args.len() {
        let a = args.string(position - 1)?;
        let b = args.string(position)?;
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
