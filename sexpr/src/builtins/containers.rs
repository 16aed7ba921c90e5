//! Vectors, hash tables and records.

use std::sync::Arc;

use crate::data::Equivalence::{self, Equal, Eqv};
use crate::data::{Compound, Kind, field};
use crate::{Args, Error, Native, NativeClosure, Result, Value, Vm};

pub(super) static VECTORS: &[Native] = &[
    Native::new("vector? x", "Whether x is a vector.", |_, args| {
        Ok(args[0].of_kind(Kind::Vector).is_some().into())
    }),
    Native::new("vector item ...", "Makes a vector.", |_, args| {
        Ok(Value::vector(args.to_vec()))
    }),
    Native::new(
        "make-vector length [item]",
        "A vector that repeats an item.",
        |_, args| {
            let item = args.get(1).cloned().unwrap_or_default();
            Ok(Value::vector(vec![item; args.length(0)?]))
        },
    ),
    Native::new("vector-length vector", "The number of items.", |_, args| {
        Ok(vector(args)?.len().into())
    }),
    Native::new(
        "vector-ref vector index",
        "The item at an index, from 0.",
        |_, args| {
            vector(args)?
                .get(args.index(1)?)
                .ok_or_else(|| Error::out_of_range(1, &args[1]))
        },
    ),
    Native::new(
        "vector-set! vector index value",
        "Changes the item at an index.",
        |_, args| {
            if !vector(args)?.set(args.index(1)?, args[2].clone()) {
                return Err(Error::out_of_range(1, &args[1]));
            }
            Ok(Value::Unspecified)
        },
    ),
    Native::new("list->vector list", "A vector of the items.", |_, args| {
        args.list(0).map(Value::vector)
    }),
    Native::new(
        "vector->list vector [start] [end]",
        "A list of the items.",
        |_, args| items(args).map(Value::list),
    ),
    Native::new(
        "vector-copy vector [start] [end]",
        "A new vector with the same items.",
        |_, args| items(args).map(Value::vector),
    ),
    Native::new(
        "vector-fill! vector value [start] [end]",
        "Sets every item.",
        |_, args| {
            let vector = vector(args)?;
            for index in args.range(2, vector.len())? {
                vector.set(index, args[1].clone());
            }
            Ok(Value::Unspecified)
        },
    ),
];

/// The procedures on hash tables for one equivalence, such as `hashq-ref` and `hashq-set!`.
macro_rules! table_procedures {
    ($prefix:literal, $equivalence:expr, $predicate:literal) => {
        &[
            Native::new(
                concat!($prefix, "-ref table key [default]"),
                concat!(
                    "The value under a key, by ",
                    $predicate,
                    "; else the default or #f."
                ),
                |_, args| {
                    Ok(table(args, 0)?
                        .lookup(&args[1], $equivalence)
                        .unwrap_or_else(|| args.get(2).into()))
                },
            ),
            Native::new(
                concat!($prefix, "-set! table key value"),
                concat!("Stores a value under a key, by ", $predicate, "."),
                |_, args| set_entry(args, $equivalence),
            ),
            Native::new(
                concat!($prefix, "-remove! table key"),
                concat!("Removes a key, by ", $predicate, "."),
                |_, args| Ok(table(args, 0)?.remove_entry(&args[1], $equivalence).into()),
            ),
            Native::new(
                concat!($prefix, "-get-handle table key"),
                "The (key . value) pair, or #f.",
                |_, args| Ok(table(args, 0)?.entry(&args[1], $equivalence).into()),
            ),
            Native::new(
                concat!($prefix, "-create-handle! table key value"),
                "The (key . value) pair, which is made if there is none.",
                |_, args| {
                    Ok(table(args, 0)?
                        .entry_or_insert(&args[1], &args[2], $equivalence)
                        .entry)
                },
            ),
            Native::new(
                concat!($prefix, " key size"),
                concat!("A number below size that agrees with ", $predicate, "."),
                |_, args| {
                    $equivalence
                        .hash(&args[0])
                        .checked_rem(args.index(1)? as u64)
                        .map(Value::from)
                        .ok_or_else(|| Error::out_of_range(1, &args[1]))
                },
            ),
        ]
    };
}

pub(super) static BY_EQUAL: &[Native] = table_procedures!("hash", Equal, "equal?");
pub(super) static BY_EQV: &[Native] = table_procedures!("hashv", Eqv, "eqv?");
// `eq?` is the same as `eqv?` here.
pub(super) static BY_EQ: &[Native] = table_procedures!("hashq", Eqv, "eq?");

pub(super) static TABLES: &[Native] = &[
    Native::new("make-hash-table [size]", "Makes an empty table.", |_, _| {
        Ok(Value::compound(Kind::Table, []))
    }),
    Native::new("hash-table? x", "Whether x is a hash table.", |_, args| {
        Ok(args[0].of_kind(Kind::Table).is_some().into())
    }),
    Native::new("hash-clear! table", "Removes every entry.", |_, args| {
        table(args, 0)?.clear();
        Ok(Value::Unspecified)
    }),
    Native::new("%hash-entries table", "", |_, args| {
        Ok(Value::list(table(args, 0)?.entries()))
    }),
    Native::new("%hash-size table", "", |_, args| {
        Ok(table(args, 0)?.entry_count().into())
    }),
];

pub(super) static RECORDS: &[Native] = &[
    Native::new(
        "make-record-type name fields [printer]",
        "Makes a type of record.",
        |_, args| {
            Ok(Value::compound(
                Kind::RecordType,
                [
                    args[0].clone(),
                    Value::list(args.list(1)?),
                    args.get(2).into(),
                ],
            ))
        },
    ),
    Native::new("record? x", "Whether x is a record.", |_, args| {
        Ok(args[0].of_kind(Kind::Record).is_some().into())
    }),
    Native::new("record-type-descriptor record", "Its type.", |_, args| {
        let record = args.expect(0, "a record", |value| value.of_kind(Kind::Record))?;
        Ok(record.field(field::RECORD_TYPE))
    }),
    // For `match`: #t and the fields, or #f if x is of another type.
    Native::new("%record-items type x", "", |_, args| {
        let Some(record) = instance(&args[1], record_type(args)?) else {
            return Ok(false.into());
        };
        let fields = Value::list(record.to_vec().split_off(1));
        Ok(Value::cons(true.into(), fields))
    }),
    Native::new(
        "record-type? x",
        "Whether x is a type of record.",
        |_, args| Ok(record_type(args).is_ok().into()),
    ),
    Native::new("record-type-name type", "Its name.", |_, args| {
        Ok(record_type(args)?.field(field::TYPE_NAME))
    }),
    Native::new(
        "record-type-fields type",
        "The names of its fields.",
        |_, args| Ok(record_type(args)?.field(field::TYPE_FIELDS)),
    ),
    Native::new(
        "set-record-type-printer! type printer",
        "Prints records of this type by (printer record port).",
        |_, args| {
            record_type(args)?.set(field::TYPE_PRINTER, args.procedure(1)?.clone());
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
        predicate,
    ),
    Native::new(
        "record-accessor type field [name]",
        "The procedure that reads a field.",
        accessor,
    ),
    Native::new(
        "record-modifier type field [name]",
        "The procedure that changes a field.",
        modifier,
    ),
];

fn vector(args: Args<'_>) -> Result<&Arc<Compound>> {
    args.expect(0, "a vector", |value| value.of_kind(Kind::Vector))
}

fn items(args: Args<'_>) -> Result<Vec<Value>> {
    let vector = vector(args)?;
    args.range(1, vector.len())
        .map(|range| vector.read(|items| items[range].to_vec()))
}

fn table(args: Args<'_>, position: usize) -> Result<&Arc<Compound>> {
    args.expect(position, "a hash table", |value| value.of_kind(Kind::Table))
}

fn set_entry(args: Args<'_>, equivalence: Equivalence) -> Result<Value> {
    let insertion = table(args, 0)?.entry_or_insert(&args[1], &args[2], equivalence);
    if !insertion.is_new
        && let Value::Pair(entry) = insertion.entry
    {
        entry.set(field::CDR, args[2].clone());
    }
    Ok(args[2].clone())
}

fn record_type(args: Args<'_>) -> Result<&Arc<Compound>> {
    args.expect(0, "a record type", |value| value.of_kind(Kind::RecordType))
}

/// The optional name of a procedure that is being made for a record type.
fn procedure_name(args: Args<'_>, position: usize) -> String {
    match args.get(position) {
        Some(name) => name.to_string(),
        None => "record-procedure".into(),
    }
}

/// The index of a field among a record's items, which start with its type.
fn field_index(args: Args<'_>, name: &Value) -> Result<usize> {
    let names = record_type(args)?.field(field::TYPE_FIELDS);
    match names.iter().position(|other| other == *name) {
        Some(position) => Ok(position + 1),
        None => Err(Error::new(
            "misc-error",
            format!("{} has no field `{name}`", args[0]),
        )),
    }
}

/// The record that `value` is, if it has this type.
fn instance<'a>(value: &'a Value, ty: &Arc<Compound>) -> Option<&'a Arc<Compound>> {
    let record = value.of_kind(Kind::Record)?;
    let has_type = record.read(|items| match items.get(field::RECORD_TYPE) {
        Some(Value::Compound(actual)) => Arc::ptr_eq(actual, ty),
        _ => false,
    });
    has_type.then_some(record)
}

fn expect_instance<'a>(args: Args<'a>, ty: &Arc<Compound>) -> Result<&'a Arc<Compound>> {
    instance(&args.as_slice()[0], ty)
        .ok_or_else(|| args.wrong(0, &format!("a {}", ty.field(field::TYPE_NAME))))
}

fn constructor(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    let all_fields = record_type(args)?.field(field::TYPE_FIELDS);
    let given_fields = args
        .get(1)
        .filter(|list| list.is_true())
        .unwrap_or(&all_fields);

    let mut signature = procedure_name(args, 2);
    let mut indexes = Vec::new();
    for name in given_fields.iter() {
        signature += &format!(" {name}");
        indexes.push(field_index(args, &name)?);
    }
    let mut blank = vec![args[0].clone()];
    blank.resize(1 + all_fields.iter().count(), false.into());

    let constructor = NativeClosure::new(signature, "", move |_, args| {
        let mut items = blank.clone();
        for (&index, value) in indexes.iter().zip(args.iter()) {
            items[index] = value.clone();
        }
        Ok(Value::compound(Kind::Record, items))
    });
    Ok(constructor.into())
}

fn predicate(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    let ty = record_type(args)?.clone();
    let signature = format!("{} x", procedure_name(args, 1));
    let predicate = NativeClosure::new(signature, "", move |_, args| {
        Ok(instance(&args[0], &ty).is_some().into())
    });
    Ok(predicate.into())
}

fn accessor(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    let ty = record_type(args)?.clone();
    let index = field_index(args, &args[1])?;
    let signature = format!("{} record", procedure_name(args, 2));
    let accessor = NativeClosure::new(signature, "", move |_, args| {
        Ok(expect_instance(args, &ty)?.field(index))
    });
    Ok(accessor.into())
}

fn modifier(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    let ty = record_type(args)?.clone();
    let index = field_index(args, &args[1])?;
    let signature = format!("{} record value", procedure_name(args, 2));
    let modifier = NativeClosure::new(signature, "", move |_, args| {
        expect_instance(args, &ty)?.set(index, args[1].clone());
        Ok(Value::Unspecified)
    });
    Ok(modifier.into())
}
