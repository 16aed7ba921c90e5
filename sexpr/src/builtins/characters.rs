//! Characters, and sets of them.

use std::cmp::Ordering;

use crate::{Args, Error, Foreign, Native, Result, Value};

pub(super) static NATIVES: &[Native] = &[
    Native::new("char? x", "Whether x is a character.", |_, a| {
        Ok(matches!(a[0], Value::Char(_)).into())
    }),
    Native::new("char->integer character", "Its code point.", |_, a| {
        Ok(u32::from(a.char(0)?).into())
    }),
    Native::new(
        "integer->char code",
        "The character with a code point.",
        |_, a| {
            a.int(0)?
                .try_into()
                .ok()
                .and_then(char::from_u32)
                .map(Value::Char)
                .ok_or_else(|| Error::out_of_range(0, &a[0]))
        },
    ),
    Native::new("char-upcase character", "In upper case.", |_, a| {
        Ok(upcase(a.char(0)?).into())
    }),
    Native::new("char-downcase character", "In lower case.", |_, a| {
        Ok(downcase(a.char(0)?).into())
    }),
    Native::new(
        "char-alphabetic? character",
        "Whether it is a letter.",
        |_, a| Ok(a.char(0)?.is_alphabetic().into()),
    ),
    Native::new(
        "char-numeric? character",
        "Whether it is a digit.",
        |_, a| Ok(a.char(0)?.is_numeric().into()),
    ),
    Native::new(
        "char-whitespace? character",
        "Whether it is a blank.",
        |_, a| Ok(a.char(0)?.is_whitespace().into()),
    ),
    Native::new(
        "char-upper-case? character",
        "Whether it is a capital.",
        |_, a| Ok(a.char(0)?.is_uppercase().into()),
    ),
    Native::new(
        "char-lower-case? character",
        "Whether it is a small letter.",
        |_, a| Ok(a.char(0)?.is_lowercase().into()),
    ),
    Native::new(
        "char=? character ...",
        "Whether all are the same.",
        |_, a| chain(a, |c| c, Ordering::is_eq),
    ),
    Native::new("char<? character ...", "Whether they increase.", |_, a| {
        chain(a, |c| c, Ordering::is_lt)
    }),
    Native::new("char>? character ...", "Whether they decrease.", |_, a| {
        chain(a, |c| c, Ordering::is_gt)
    }),
    Native::new(
        "char<=? character ...",
        "Whether they never decrease.",
        |_, a| chain(a, |c| c, Ordering::is_le),
    ),
    Native::new(
        "char>=? character ...",
        "Whether they never increase.",
        |_, a| chain(a, |c| c, Ordering::is_ge),
    ),
    Native::new(
        "char-ci=? character ...",
        "As char=?, ignoring case.",
        |_, a| chain(a, upcase, Ordering::is_eq),
    ),
    Native::new(
        "char-ci<? character ...",
        "As char<?, ignoring case.",
        |_, a| chain(a, upcase, Ordering::is_lt),
    ),
    Native::new(
        "char-ci>? character ...",
        "As char>?, ignoring case.",
        |_, a| chain(a, upcase, Ordering::is_gt),
    ),
    Native::new("%char-set predicate", "", |_, a| {
        Ok(Value::foreign(CharSet(a.procedure(0)?.clone())))
    }),
    Native::new(
        "char-set? x",
        "Whether x is a set of characters.",
        |_, a| Ok(a[0].downcast::<CharSet>().is_some().into()),
    ),
    Native::new(
        "char-set-contains? set character",
        "Whether the set has the character.",
        |vm, a| {
            vm.tail_call(
                &a.foreign::<CharSet>(0, "a character set")?.0,
                [a.char(1)?.into()],
            )
        },
    ),
];

/// A set of characters, as the procedure that tests for them.
pub(super) struct CharSet(pub Value);

impl Foreign for CharSet {
    fn describe(&self) -> String {
        "#<charset>".into()
    }
}

/// A change of case that would take several characters is not made.
fn single(original: char, mut changed: impl ExactSizeIterator<Item = char>) -> char {
    if changed.len() == 1 {
        changed.next().unwrap_or(original)
    } else {
        original
    }
}

pub(super) fn upcase(c: char) -> char {
    single(c, c.to_uppercase())
}

pub(super) fn downcase(c: char) -> char {
    single(c, c.to_lowercase())
}

fn chain(args: Args<'_>, fold: fn(char) -> char, holds: fn(Ordering) -> bool) -> Result<Value> {
    let step = |all, at| Ok(holds(fold(args.char(at - 1)?).cmp(&fold(args.char(at)?))) && all);
    (1..args.len()).try_fold(true, step).map(Value::Bool)
}
