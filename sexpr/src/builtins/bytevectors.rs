//! `(rnrs bytevectors)`, and the numeric vectors of SRFI-4.

use std::ops::Range;

use num_bigint::{BigInt, Sign};

use crate::data::Element::{self, *};
use crate::data::{Bytevector, MAX_ELEMENT_BYTES};
use crate::encoding::Encoding;
use crate::{Args, Error, Native, Result, Value, Vm, number};

/// The procedures of SRFI-4 for each type of element.
macro_rules! numeric_vectors {
    ($($tag:literal $element:ident)*) => {
        &[$(
            Native::new(
                concat!($tag, "vector? x"),
                concat!("Whether x is a vector of ", $tag, "."),
                |_, args| {
                    let vector = args[0].downcast::<Bytevector>();
                    Ok(vector.is_some_and(|vector| vector.element == $element).into())
                },
            ),
            Native::new(
                concat!($tag, "vector number ..."),
                concat!("Makes a vector of ", $tag, "."),
                |_, args| Bytevector::of_items($element, &args),
            ),
            Native::new(
                concat!("make-", $tag, "vector length [number]"),
                "A vector that repeats a number, or zero.",
                |_, args| {
                    Bytevector::filled($element, args.length(0)?, args.get(1))
                },
            ),
            Native::new(
                concat!("list->", $tag, "vector list"),
                "A vector of the numbers.",
                |_, args| Bytevector::of_items($element, &args.list(0)?),
            ),
            Native::new(
                concat!($tag, "vector->list vector"),
                "A list of the numbers.",
                |_, args| to_list(args, $element),
            ),
            Native::new(
                concat!($tag, "vector-length vector"),
                "The number of items.",
                |_, args| Ok((bytevector(args, 0)?.size / $element.size()).into()),
            ),
            Native::new(
                concat!($tag, "vector-ref vector index"),
                "The number at an index.",
                |_, args| get(args, $element, $element.size(), false),
            ),
            Native::new(
                concat!($tag, "vector-set! vector index number"),
                "Changes the number at an index.",
                |_, args| set(args, $element, $element.size(), false),
            ),
        )*]
    };
}

pub(super) static SRFI_4: &[Native] = numeric_vectors!(
    "u8" U8 "s8" S8 "u16" U16 "s16" S16 "u32" U32 "s32" S32 "u64" U64 "s64" S64 "f32" F32 "f64" F64
);
pub(super) static COMPLEX: &[Native] = numeric_vectors!("c32" C32 "c64" C64);

/// The procedures that read and write a number of several bytes, at any offset.
macro_rules! fields {
    ($($name:literal $element:ident)*) => {
        &[$(
            Native::new(
                concat!("bytevector-", $name, "-ref bytes offset endianness"),
                "The number at an offset.",
                |_, args| get(args, $element, 1, is_foreign_order(args, 2)?),
            ),
            Native::new(
                concat!("bytevector-", $name, "-set! bytes offset number endianness"),
                "Stores a number at an offset.",
                |_, args| set(args, $element, 1, is_foreign_order(args, 3)?),
            ),
            Native::new(
                concat!("bytevector-", $name, "-native-ref bytes offset"),
                "The number at an offset, in the machine's byte order.",
                |_, args| get(args, $element, 1, false),
            ),
            Native::new(
                concat!("bytevector-", $name, "-native-set! bytes offset number"),
                "Stores a number at an offset, in the machine's byte order.",
                |_, args| set(args, $element, 1, false),
            ),
        )*]
    };
}

pub(super) static FIELDS: &[Native] = fields!(
    "u16" U16 "s16" S16 "u32" U32 "s32" S32 "u64" U64 "s64" S64 "ieee-single" F32 "ieee-double" F64
);

pub(super) static NATIVES: &[Native] = &[
    Native::new(
        "bytevector? x",
        "Whether x is a bytevector. The vectors of SRFI-4 are.",
        |_, args| Ok(bytevector(args, 0).is_ok().into()),
    ),
    Native::new(
        "native-endianness",
        "The machine's byte order: big or little.",
        |_, _| Ok(Value::symbol(if IS_BIG_ENDIAN { "big" } else { "little" })),
    ),
    Native::new(
        "make-bytevector length [byte]",
        "A bytevector that repeats a byte, or zero.",
        |_, args| {
            let byte = args.optional(1, fill_byte)?.unwrap_or(0);
            Ok(Bytevector::wrap(Byte, vec![byte; args.length(0)?]))
        },
    ),
    Native::new(
        "bytevector-length bytes",
        "The number of bytes.",
        |_, args| Ok(bytevector(args, 0)?.size.into()),
    ),
    Native::new(
        "bytevector=? a b",
        "Whether two have the same type and bytes.",
        |_, args| Ok(bytevector(args, 0)?.is_equal(bytevector(args, 1)?).into()),
    ),
    Native::new(
        "bytevector-fill! bytes byte [start] [end]",
        "Sets every byte.",
        |_, args| {
            let vector = bytevector(args, 0)?;
            let byte = fill_byte(args, 1)?;
            let range = args.range(2, vector.size)?;
            vector.bytes.write()[range].fill(byte);
            Ok(Value::Unspecified)
        },
    ),
    Native::new(
        "bytevector-copy bytes [start] [end]",
        "A new bytevector with the same bytes.",
        |_, args| Ok(Bytevector::wrap(Byte, part(args)?)),
    ),
    Native::new(
        "bytevector-copy! from start to at count",
        "Copies bytes. The two ranges may overlap.",
        |_, args| {
            let from = bytevector(args, 0)?;
            let to = bytevector(args, 2)?;
            let count = args.index(4)?;
            let source = span(from, args, 1, 1, count)?;
            let target = span(to, args, 3, 1, count)?;
            let bytes = from.bytes.read()[source].to_vec();
            to.bytes.write()[target].copy_from_slice(&bytes);
            Ok(Value::Unspecified)
        },
    ),
    Native::new(
        "bytevector-u8-ref bytes offset",
        "The byte at an offset.",
        |_, args| get(args, U8, 1, false),
    ),
    Native::new(
        "bytevector-s8-ref bytes offset",
        "The signed byte at an offset.",
        |_, args| get(args, S8, 1, false),
    ),
    Native::new(
        "bytevector-u8-set! bytes offset byte",
        "Stores a byte.",
        |_, args| set(args, U8, 1, false),
    ),
    Native::new(
        "bytevector-s8-set! bytes offset byte",
        "Stores a signed byte.",
        |_, args| set(args, S8, 1, false),
    ),
    Native::new(
        "bytevector->u8-list bytes",
        "A list of the bytes.",
        |_, args| to_list(args, U8),
    ),
    Native::new(
        "u8-list->bytevector list",
        "A bytevector of the bytes.",
        |_, args| Bytevector::of_items(Byte, &args.list(0)?),
    ),
    Native::new(
        "bytevector-uint-ref bytes offset endianness size",
        "The unsigned integer in so many bytes.",
        |_, args| get_integer(args, false),
    ),
    Native::new(
        "bytevector-sint-ref bytes offset endianness size",
        "The signed integer in so many bytes.",
        |_, args| get_integer(args, true),
    ),
    Native::new(
        "bytevector-uint-set! bytes offset integer endianness size",
        "Stores an unsigned integer in so many bytes.",
        |_, args| set_integer(args, false),
    ),
    Native::new(
        "bytevector-sint-set! bytes offset integer endianness size",
        "Stores a signed integer in so many bytes.",
        |_, args| set_integer(args, true),
    ),
    Native::new(
        "string->utf8 text",
        "The text's bytes in UTF-8.",
        |_, args| {
            Ok(Bytevector::wrap(
                Byte,
                args.string(0)?.into_owned().into_bytes(),
            ))
        },
    ),
    Native::new(
        "utf8->string bytes [start] [end]",
        "The text that the bytes spell in UTF-8.",
        |_, args| Ok(Encoding::Utf8.decode(&part(args)?, None)?.into()),
    ),
];

/// The module `(ice-9 iconv)`.
pub(super) static CONVERSIONS: &[Native] = &[
    Native::new(
        "string->bytevector text encoding [strategy]",
        "The text in UTF-8, UTF-16BE, UTF-32LE and the like, ISO-8859-1 or ASCII. The strategy is error or substitute.",
        |_, args| {
            let bytes =
                Encoding::named(&args.string(1)?)?.encode(&args.string(0)?, substitute(args)?)?;
            Ok(Bytevector::wrap(Byte, bytes))
        },
    ),
    Native::new(
        "bytevector->string bytes encoding [strategy]",
        "The inverse of string->bytevector.",
        decode,
    ),
];

const IS_BIG_ENDIAN: bool = cfg!(target_endian = "big");

pub(super) fn bytevector(args: Args<'_>, position: usize) -> Result<&Bytevector> {
    args.expect(position, "a bytevector", |value| {
        value
            .downcast::<Bytevector>()
            .filter(|vector| vector.element != Bit)
    })
}

/// A copy of the bytes between the optional start and end.
fn part(args: Args<'_>) -> Result<Vec<u8>> {
    let vector = bytevector(args, 0)?;
    let range = args.range(1, vector.size)?;
    Ok(vector.bytes.read()[range].to_vec())
}

/// A byte to fill with, which may be signed or not.
fn fill_byte(args: Args<'_>, position: usize) -> Result<u8> {
    match args.int(position)? {
        byte @ -128..=255 => Ok(byte as u8),
        _ => Err(Error::out_of_range(position, &args[position])),
    }
}

fn is_big_endian(args: Args<'_>, position: usize) -> Result<bool> {
    match args.symbol(position)?.name() {
        "big" => Ok(true),
        "little" => Ok(false),
        _ => Err(args.wrong(position, "big or little")),
    }
}

fn is_foreign_order(args: Args<'_>, position: usize) -> Result<bool> {
    Ok(is_big_endian(args, position)? != IS_BIG_ENDIAN)
}

/// The `size` bytes at the index in the argument at `position`, which counts in `unit` bytes.
fn span(
    vector: &Bytevector,
    args: Args<'_>,
    position: usize,
    unit: usize,
    size: usize,
) -> Result<Range<usize>> {
    let start = args.index(position)?.saturating_mul(unit);
    let end = start.saturating_add(size);
    if end > vector.size {
        return Err(Error::out_of_range(position, &args[position]));
    }
    Ok(start..end)
}

fn get(args: Args<'_>, element: Element, unit: usize, is_reversed: bool) -> Result<Value> {
    let vector = bytevector(args, 0)?;
    let range = span(vector, args, 1, unit, element.size())?;
    let bytes = &mut [0; MAX_ELEMENT_BYTES][..element.size()];
    bytes.copy_from_slice(&vector.bytes.read()[range]);
    if is_reversed {
        bytes.reverse();
    }
    Ok(element.decode(bytes))
}

fn set(args: Args<'_>, element: Element, unit: usize, is_reversed: bool) -> Result<Value> {
    let vector = bytevector(args, 0)?;
    let range = span(vector, args, 1, unit, element.size())?;
    let bytes = &mut vector.bytes.write()[range];
    element.encode(&args[2], bytes)?;
    if is_reversed {
        bytes.reverse();
    }
    Ok(Value::Unspecified)
}

fn to_list(args: Args<'_>, element: Element) -> Result<Value> {
    let bytes = bytevector(args, 0)?.bytes.read();
    Ok(Value::list(
        bytes
            .chunks_exact(element.size())
            .map(|item| element.decode(item)),
    ))
}

/// The bytes of an integer, whose size is the argument at `position`.
fn integer_span(vector: &Bytevector, args: Args<'_>, position: usize) -> Result<Range<usize>> {
    let size = args.length(position)?;
    if size == 0 {
        return Err(Error::out_of_range(position, &args[position]));
    }
    number::check_size(size as u64 * 8)?;
    span(vector, args, 1, 1, size)
}

fn get_integer(args: Args<'_>, is_signed: bool) -> Result<Value> {
    let vector = bytevector(args, 0)?;
    let range = integer_span(vector, args, 3)?;
    let mut bytes = vector.bytes.read()[range].to_vec();
    if is_big_endian(args, 2)? {
        bytes.reverse();
    }
    if is_signed {
        Ok(BigInt::from_signed_bytes_le(&bytes).into())
    } else {
        Ok(BigInt::from_bytes_le(Sign::Plus, &bytes).into())
    }
}

fn set_integer(args: Args<'_>, is_signed: bool) -> Result<Value> {
    let vector = bytevector(args, 0)?;
    let range = integer_span(vector, args, 4)?;
    let integer = args.expect(2, "an exact integer", number::exact_integer)?;
    let (sign, magnitude) = integer.to_bytes_le();
    let mut bytes = if is_signed {
        integer.to_signed_bytes_le()
    } else {
        magnitude
    };
    if bytes.len() > range.len() || (sign == Sign::Minus && !is_signed) {
        return Err(Error::out_of_range(2, &args[2]));
    }
    bytes.resize(range.len(), if sign == Sign::Minus { 0xff } else { 0 });
    if is_big_endian(args, 3)? {
        bytes.reverse();
    }
    vector.bytes.write()[range].copy_from_slice(&bytes);
    Ok(Value::Unspecified)
}

/// What the optional strategy puts in place of a character that cannot be converted.
fn substitute(args: Args<'_>) -> Result<Option<char>> {
    match args
        .optional(2, Args::symbol)?
        .map(|strategy| strategy.name())
    {
        None | Some("error") => Ok(None),
        Some("substitute") => Ok(Some('?')),
        _ => Err(args.wrong(2, "error or substitute")),
    }
}

fn decode(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    let encoding = Encoding::named(&args.string(1)?)?;
    let substitute = substitute(args)?.map(|_| char::REPLACEMENT_CHARACTER);
    Ok(encoding
        .decode(&bytevector(args, 0)?.bytes.read(), substitute)?
        .into())
}
