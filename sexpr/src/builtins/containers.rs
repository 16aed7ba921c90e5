//! Vectors, hash tables and records.

use std::sync::Arc;

use crate::data::Equivalence::{self, Equal, Eqv};
use crate::data::{Compound, Kind};
use crate::{Args, Error, Native, NativeClosure, Result, Value, Vm};

pub(super) static VECTORS: &[Native] = &[
    Native::new("vector? x", "Whether x is a vector.", |_, a| {
        Ok(a[0].of_kind(Kind::Vector).is_some().into())
    }),
    Native::new("vector item ...", "Makes a vector.", |_, a| {
        Ok(Value::vector(a.to_vec()))
    }),
    Native::new(
        "make-vector length [item]",
        "A vector that repeats an item.",
        |_, a| {
            Ok(Value::vector(vec![
                a.get(1).cloned().unwrap_or_default();
                a.length(0)?
            ]))
        },
    ),
    Native::new("vector-length vector", "The number of items.", |_, a| {
        Ok(vector(a)?.len().into())
    }),
    Native::new(
        "vector-ref vector index",
        "The item at an index, from 0.",
        |_, a| {
            vector(a)?
                .get(a.index(1)?)
                .ok_or_else(|| Error::out_of_range(1, &a[1]))
        },
    ),
    Native::new(
        "vector-set! vector index value",
        "Changes the item at an index.",
        |_, a| {
            vector(a)?
                .set(a.index(1)?, a[2].clone())
                .then(Value::default)
                .ok_or_else(|| Error::out_of_range(1, &a[1]))
        },
    ),
    Native::new("list->vector list", "A vector of the items.", |_, a| {
        a.list(0).map(Value::vector)
    }),
    Native::new(
        "vector->list vector [start] [end]",
        "A list of the items.",
        |_, a| items(a).map(Value::list),
    ),
    Native::new(
        "vector-copy vector [start] [end]",
        "A new vector with the same items.",
        |_, a| items(a).map(Value::vector),
    ),
    Native::new(
        "vector-fill! vector value [start] [end]",
        "Sets every item.",
        |_, a| {
            let vector = vector(a)?;
            a.range(2, vector.len())?
                .for_each(|index| _ = vector.set(index, a[1].clone()));
            Ok(Value::Unspecified)
        },
    ),
];

macro_rules! keyed {
    ($prefix:literal, $by:expr, $how:literal) => {
        &[
            Native::new(
                concat!($prefix, "-ref table key [default]"),
                concat!(
                    "The value under a key, by ",
                    $how,
                    "; else the default or #f."
                ),
                |_, a| {
                    Ok(table(a, 0)?
                        .lookup(&a[1], $by)
                        .unwrap_or_else(|| a.get(2).into()))
                },
            ),
            Native::new(
                concat!($prefix, "-set! table key value"),
                concat!("Stores a value under a key, by ", $how, "."),
                |_, a| store(a, $by),
            ),
            Native::new(
                concat!($prefix, "-remove! table key"),
                concat!("Removes a key, by ", $how, "."),
                |_, a| Ok(table(a, 0)?.remove_entry(&a[1], $by).into()),
            ),
            Native::new(
                concat!($prefix, "-get-handle table key"),
                "The (key . value) pair, or #f.",
                |_, a| Ok(table(a, 0)?.entry(&a[1], $by).into()),
            ),
            Native::new(
                concat!($prefix, "-create-handle! table key value"),
                "The (key . value) pair, which is made if there is none.",
                |_, a| Ok(table(a, 0)?.entry_or_insert(&a[1], &a[2], $by).0),
            ),
            Native::new(
                concat!($prefix, " key size"),
                concat!("A number below size that agrees with ", $how, "."),
                |_, a| {
                    $by.hash(&a[0])
                        .checked_rem(a.index(1)? as u64)
                        .map(Value::from)
                        .ok_or_else(|| Error::out_of_range(1, &a[1]))
                },
            ),
        ]
    };
}

pub(super) static BY_EQUAL: &[Native] = keyed!("hash", Equal, "equal?");
pub(super) static BY_EQV: &[Native] = keyed!("hashv", Eqv, "eqv?");
pub(super) static BY_EQ: &[Native] = keyed!("hashq", Eqv, "eq?");

pub(super) static TABLES: &[Native] = &[
    Native::new("make-hash-table [size]", "Makes an empty table.", |_, _| {
        Ok(Value::compound(Kind::Table, []))
    }),
    Native::new("hash-table? x", "Whether x is a hash table.", |_, a| {
        Ok(a[0].of_kind(Kind::Table).is_some().into())
    }),
    Native::new("hash-clear! table", "Removes every entry.", |_, a| {
        table(a, 0).map(|table| table.clear()).map(Value::from)
    }),
    Native::new("%hash-entries table", "", |_, a| {
        Ok(Value::list(table(a, 0)?.entries()))
    }),
    Native::new("%hash-size table", "", |_, a| {
        Ok(table(a, 0)?.entry_count().into())
    }),
];

pub(super) static RECORDS: &[Native] = &[
    Native::new(
        "make-record-type name fields [printer]",
        "Makes a type of record.",
        |_, a| {
            Ok(Value::compound(
                Kind::RecordType,
                [a[0].clone(), Value::list(a.list(1)?), a.get(2).into()],
            ))
        },
    ),
    Native::new("record? x", "Whether x is a record.", |_, a| {
        Ok(a[0].of_kind(Kind::Record).is_some().into())
    }),
    Native::new("record-type-descriptor record", "Its type.", |_, a| {
        Ok(a.expect(0, "a record", |it| it.of_kind(Kind::Record))?
            .field(0))
    }),
    // For `match`: #t and the fields, or #f if x is of another type.
    Native::new("%record-items type x", "", |_, a| {
        let fields = instance(&a[1], record_type(a)?)
            .map(|record| Value::list(record.to_vec().split_off(1)));
        Ok(fields.map(|fields| Value::cons(true.into(), fields)).into())
    }),
    Native::new("record-type-name type", "Its name.", |_, a| {
        Ok(record_type(a)?.field(0))
    }),
    Native::new(
        "record-type-fields type",
        "The names of its fields.",
        |_, a| Ok(record_type(a)?.field(1)),
    ),
    Native::new(
        "set-record-type-printer! type printer",
        "Prints records of this type by (printer record port).",
        |_, a| {
            record_type(a)?.set(2, a.procedure(1)?.clone());
            Ok(Value::Unspecified)
        },
    ),
    Native::new(
        "record-constructor type [fields] [name]",
        "The procedure that makes a record from these fields, or all.",
        constructor,
    ),
    Native::new(
        "record-predicate type [name]",
        "The procedure that tests for this type.",
        |_, a| {
            let class = record_type(a)?.clone();
            Ok(
                NativeClosure::new(format!("{} x", name(a, 1)), "", move |_, a| {
                    Ok(instance(&a[0], &class).is_some().into())
                })
                .into(),
            )
        },
    ),
    Native::new(
        "record-accessor type field [name]",
        "The procedure that reads a field.",
        |_, a| {
            let (class, at) = (record_type(a)?.clone(), position(a, &a[1])?);
            Ok(
                NativeClosure::new(format!("{} record", name(a, 2)), "", move |_, a| {
                    Ok(expect_instance(a, &class)?.field(at))
                })
                .into(),
            )
        },
    ),
    Native::new(
        "record-modifier type field [name]",
        "The procedure that changes a field.",
        |_, a| {
            let (class, at) = (record_type(a)?.clone(), position(a, &a[1])?);
            Ok(
                NativeClosure::new(format!("{} record value", name(a, 2)), "", move |_, a| {
                    expect_instance(a, &class)?.set(at, a[1].clone());
                    Ok(Value::Unspecified)
                })
                .into(),
            )
        },
    ),
];

fn vector(args: Args<'_>) -> Result<&Arc<Compound>> {
    args.expect(0, "a vector", |it| it.of_kind(Kind::Vector))
}

fn items(args: Args<'_>) -> Result<Vec<Value>> {
    let vector = vector(args)?;
    args.range(1, vector.len())
        .map(|range| vector.read(|items| items[range].to_vec()))
}

fn table(args: Args<'_>, at: usize) -> Result<&Arc<Compound>> {
    args.expect(at, "a hash table", |it| it.of_kind(Kind::Table))
}

fn store(args: Args<'_>, by: Equivalence) -> Result<Value> {
    if let (Value::Pair(entry), false) = table(args, 0)?.entry_or_insert(&args[1], &args[2], by) {
        entry.set(1, args[2].clone());
    }
    Ok(args[2].clone())
}

fn record_type(args: Args<'_>) -> Result<&Arc<Compound>> {
    args.expect(0, "a record type", |it| it.of_kind(Kind::RecordType))
}

fn name(args: Args<'_>, at: usize) -> String {
    args.get(at)
        .map_or("record-procedure".into(), Value::to_string)
}

/// Where a field lies in a record, whose first item is its type.
fn position(args: Args<'_>, field: &Value) -> Result<usize> {
    let found = record_type(args)?
        .field(1)
        .iter()
        .position(|it| it == *field);
    found
        .map(|at| at + 1)
        .ok_or_else(|| Error::new("misc-error", format!("{} has no field `{field}`", args[0])))
}

fn instance<'a>(value: &'a Value, class: &Arc<Compound>) -> Option<&'a Arc<Compound>> {
    let is_of_class = |items: &[Value]| matches!(items.first(), Some(Value::Compound(it)) if Arc::ptr_eq(it, class));
    value
        .of_kind(Kind::Record)
        .filter(|record| record.read(is_of_class))
}

fn expect_instance<'a>(args: Args<'a>, class: &Arc<Compound>) -> Result<&'a Arc<Compound>> {
    instance(&args.0[0], class).ok_or_else(|| args.wrong(0, &format!("a {}", class.field(0))))
}

fn constructor(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    let all = record_type(args)?.field(1);
    let given = args.get(1).filter(|it| it.is_true()).unwrap_or(&all);
    let positions = given
        .iter()
        .map(|field| position(args, &field))
        .collect::<Result<Vec<_>>>()?;
    let signature = given
        .iter()
        .fold(name(args, 2), |text, field| format!("{text} {field}"));
    let blank: Vec<_> = [args[0].clone()]
        .into_iter()
        .chain(all.iter().map(|_| false.into()))
        .collect();
    let make = NativeClosure::new(signature, "", move |_, args| {
        let mut items = blank.clone();
        positions
            .iter()
            .zip(args.0)
            .for_each(|(&at, value)| items[at] = value.clone());
        Ok(Value::compound(Kind::Record, items))
    });
    Ok(make.into())
}
