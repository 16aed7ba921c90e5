//! Characters.

use std::cmp::Ordering;
use std::convert::identity;

use unicode_properties::UnicodeGeneralCategory;

use crate::{Args, Error, Native, Result, Value};

pub(super) static NATIVES: &[Native] = &[
    Native::new("char? x", "Whether x is a character.", |_, args| {
        Ok(matches!(args[0], Value::Char(_)).into())
    }),
    Native::new("char->integer character", "Its code point.", |_, args| {
        Ok(u32::from(args.char(0)?).into())
    }),
    Native::new(
        "integer->char code",
        "The character with a code point.",
        |_, args| {
            let code = u32::try_from(args.int(0)?).ok();
            match code.and_then(char::from_u32) {
                Some(character) => Ok(character.into()),
                None => Err(Error::out_of_range(0, &args[0])),
            }
        },
    ),
    Native::new("char-upcase character", "In upper case.", |_, args| {
        Ok(upcase(args.char(0)?).into())
    }),
    Native::new("char-downcase character", "In lower case.", |_, args| {
        Ok(downcase(args.char(0)?).into())
    }),
    Native::new(
        "char-alphabetic? character",
        "Whether it is a letter.",
        |_, args| Ok(is_letter(args.char(0)?).into()),
    ),
    Native::new(
        "char-numeric? character",
        "Whether it is a digit.",
        |_, args| Ok(is_digit(args.char(0)?).into()),
    ),
    Native::new(
        "char-whitespace? character",
        "Whether it is a blank.",
        |_, args| Ok(args.char(0)?.is_whitespace().into()),
    ),
    Native::new(
        "char-upper-case? character",
        "Whether it is a capital.",
        |_, args| Ok(args.char(0)?.is_uppercase().into()),
    ),
    Native::new(
        "char-lower-case? character",
        "Whether it is a small letter.",
        |_, args| Ok(args.char(0)?.is_lowercase().into()),
    ),
    Native::new(
        "char=? character ...",
        "Whether all are the same.",
        |_, args| compare_all(args, identity, Ordering::is_eq),
    ),
    Native::new(
        "char<? character ...",
        "Whether they increase.",
        |_, args| compare_all(args, identity, Ordering::is_lt),
    ),
    Native::new(
        "char>? character ...",
        "Whether they decrease.",
        |_, args| compare_all(args, identity, Ordering::is_gt),
    ),
    Native::new(
        "char<=? character ...",
        "Whether they never decrease.",
        |_, args| compare_all(args, identity, Ordering::is_le),
    ),
    Native::new(
        "char>=? character ...",
        "Whether they never increase.",
        |_, args| compare_all(args, identity, Ordering::is_ge),
    ),
    Native::new(
        "char-ci=? character ...",
        "As char=?, ignoring case.",
        |_, args| compare_all(args, upcase, Ordering::is_eq),
    ),
    Native::new(
        "char-ci<? character ...",
        "As char<?, ignoring case.",
        |_, args| compare_all(args, upcase, Ordering::is_lt),
    ),
    Native::new(
        "char-ci>? character ...",
        "As char>?, ignoring case.",
        |_, args| compare_all(args, upcase, Ordering::is_gt),
    ),
    Native::new(
        "char-ci<=? character ...",
        "As char<=?, ignoring case.",
        |_, args| compare_all(args, upcase, Ordering::is_le),
    ),
    Native::new(
        "char-ci>=? character ...",
        "As char>=?, ignoring case.",
        |_, args| compare_all(args, upcase, Ordering::is_ge),
    ),
    Native::new(
        "char-general-category character",
        "Its category in Unicode, such as Lu or Nd.",
        |_, args| Ok(Value::symbol(category(args.char(0)?))),
    ),
];

/// The short name of a character's general category in Unicode.
pub(super) fn category(character: char) -> &'static str {
    use unicode_properties::GeneralCategory::*;
    match character.general_category() {
        UppercaseLetter => "Lu",
        LowercaseLetter => "Ll",
        TitlecaseLetter => "Lt",
        ModifierLetter => "Lm",
        OtherLetter => "Lo",
        NonspacingMark => "Mn",
        SpacingMark => "Mc",
        EnclosingMark => "Me",
        DecimalNumber => "Nd",
        LetterNumber => "Nl",
        OtherNumber => "No",
        ConnectorPunctuation => "Pc",
        DashPunctuation => "Pd",
        OpenPunctuation => "Ps",
        ClosePunctuation => "Pe",
        InitialPunctuation => "Pi",
        FinalPunctuation => "Pf",
        OtherPunctuation => "Po",
        MathSymbol => "Sm",
        CurrencySymbol => "Sc",
        ModifierSymbol => "Sk",
        OtherSymbol => "So",
        SpaceSeparator => "Zs",
        LineSeparator => "Zl",
        ParagraphSeparator => "Zp",
        Control => "Cc",
        Format => "Cf",
        Surrogate => "Cs",
        PrivateUse => "Co",
        Unassigned => "Cn",
    }
}

pub(super) fn is_letter(character: char) -> bool {
    character.is_ascii_alphabetic()
        || (!character.is_ascii() && category(character).starts_with('L'))
}

pub(super) fn is_digit(character: char) -> bool {
    character.is_ascii_digit() || (!character.is_ascii() && category(character) == "Nd")
}

/// The character in the other case, unless that takes several characters, as for `ß`.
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

/// Whether `holds` is true of the order of each character and the next, after `fold`.
fn compare_all(
    args: Args<'_>,
    fold: fn(char) -> char,
    holds: fn(Ordering) -> bool,
) -> Result<Value> {
    let mut all_hold = true;
    for position in 1..args.len() {
        let left = fold(args.char(position - 1)?);
        let right = fold(args.char(position)?);
        all_hold &= holds(left.cmp(&right));
    }
    Ok(all_hold.into())
}
