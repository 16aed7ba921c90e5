//! Asking about types, and declaring new ones.

use atomspace::Type;
use atomspace::internal::TypeExt;

use super::arguments::type_name;
use crate::{Args, Native, Result, Value, Vm};

pub(super) static NATIVES: &[Native] = &[
    Native::new(
        "cog-type object",
        "The long name of an atom's or value's type; #f for anything else.",
        |_, args| {
            Ok(args[0]
                .to_atomese()
                .map(|value| type_name(value.value_type()))
                .into())
        },
    ),
    Native::new("cog-type? name", "Whether this names a type.", |_, args| {
        Ok(known(&args[0]).is_some().into())
    }),
    Native::new(
        "cog-type->int type",
        "The type's number, which holds for this process only.",
        |_, args| Ok(u32::from(args.atom_type(0)?.number()).into()),
    ),
    Native::new(
        "cog-subtype? parent child",
        "Whether child is parent, or descends from it.",
        |_, args| match (known(&args[0]), known(&args[1])) {
            (Some(parent), Some(child)) => Ok(child.is_a(parent).into()),
            _ => Ok(false.into()),
        },
    ),
    Native::new("cog-version", "The release of Atomese.", |_, _| {
        Ok(env!("CARGO_PKG_VERSION").into())
    }),
    Native::new("cog-get-types", "The long names of all types.", |_, _| {
        Ok(types_where(|_| true))
    }),
    Native::new(
        "cog-get-subtypes type",
        "The type's direct children.",
        |_, args| {
            let parent = args.atom_type(0)?;
            Ok(types_where(|ty| ty.parents().contains(&parent)))
        },
    ),
    Native::new(
        "cog-get-all-subtypes type",
        "All types that descend from this one.",
        |_, args| {
            let parent = args.atom_type(0)?;
            Ok(types_where(|ty| ty != parent && ty.is_a(parent)))
        },
    ),
    Native::new(
        "cog-declare-type! name parent more-parents ...",
        "Declares a type of node or link. Its long and short names become constructors.",
        declare,
    ),
];

fn known(name: &Value) -> Option<Type> {
    name.to_type()?.ok()
}

fn types_where(wanted: impl Fn(Type) -> bool) -> Value {
    Value::list(
        Type::all()
            .filter(|&ty| wanted(ty))
            .map(type_name)
            .collect::<Vec<_>>(),
    )
}

fn declare(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    let name = match &args[0] {
        Value::Symbol(name) => name.name().into(),
        _ => args.string(0)?,
    };
    let parents: Vec<Type> = (1..args.len())
        .map(|position| args.atom_type(position))
        .collect::<Result<_>>()?;
    Ok(type_name(Type::declare(&name, &parents)?))
}

pub(super) static UTILITIES: &[Native] = &[Native::new(
    "cog-value-is-type? description value",
    "Whether the value is what a Type, Signature or DefinedType describes.",
    |_, args| Ok(args.atomese(1)?.fits_type(args.atom(0)?)?.into()),
)];
