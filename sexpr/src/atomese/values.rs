//! Reading, setting and incrementing the values on atoms.

use atomspace::types;

use super::arguments::{to_scheme, type_name};
use super::constructors::text;
use crate::{Args, Native, Result, Value, Vm};

pub(super) static NATIVES: &[Native] = &[
    Native::new(
        "cog-value? object",
        "Whether this is an atom or any other value.",
        |_, args| Ok(args[0].to_atomese().is_some().into()),
    ),
    Native::new(
        "cog-value atom key",
        "The value under the key, or #f.",
        |vm, args| match read(vm, args)? {
            Some(value) => to_scheme(value),
            None => Ok(false.into()),
        },
    )
    .reader(),
    Native::new(
        "cog-value-type atom key",
        "The type of the value under the key, or #f.",
        |vm, args| {
            Ok(read(vm, args)?
                .map(|value| type_name(value.value_type()))
                .into())
        },
    ),
    Native::new(
        "cog-set-value! atom key value ...",
        "Stores a value, or with #f removes it. Returns the atom that took it.",
        set,
    ),
    Native::new(
        "cog-keys atom",
        "The keys under which the atom has values.",
        |vm, args| {
            Ok(Value::list(
                entries(vm, args)?.into_iter().map(|(key, _)| key),
            ))
        },
    )
    .reader(),
    Native::new(
        "cog-keys->alist atom",
        "Pairs of each key and its value.",
        |vm, args| {
            Ok(Value::list(
                entries(vm, args)?
                    .into_iter()
                    .map(|(key, value)| Value::cons(key, value)),
            ))
        },
    )
    .reader(),
    Native::new(
        "cog-inc-value! atom key amount index",
        "Adds to one number of the FloatValue under the key, in one atomic step.",
        |vm, args| add(vm, args, args.index(3)?, &[args.float(2)?]),
    ),
    Native::new(
        "cog-update-value! atom key amounts",
        "Adds a FloatValue to the one under the key, in one atomic step.",
        |vm, args| {
            let amounts = args.expect(2, "a FloatValue", |value| {
                value
                    .to_atomese()
                    .filter(|value| value.is_a(types::FloatValue))
            })?;
            let amounts = vm
                .with_callbacks(|context| context.contents(&amounts))?
                .to_floats()?;
            add(vm, args, 0, &amounts)
        },
    ),
];

fn read(vm: &mut Vm, args: Args<'_>) -> Result<Option<atomspace::Value>> {
    Ok(vm.context().value(args.atom(0)?, args.atom(1)?)?)
}

fn set(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let atom = args.atom(0)?;
    let key = args.atom(1)?;
    let value = match &args[2..] {
        [] => atomspace::Value::Void,
        [Value::Bool(false) | Value::Nil] => {
            return Ok(vm.context().space().remove_value(atom, key)?.into());
        }
        [Value::Pair(_)] => from_list(vm, args)?,
        [_] => args.atomese(2)?,
        _ => args
            .spliced(2, "an atom or a value", Value::to_atomese)?
            .into(),
    };
    // Only an object, which takes the value as a message, can call back.
    let owner = match atom.object() {
        Some(_) => vm.with_callbacks(|context| context.set_value(atom, key, value))?,
        None => vm.context().set_value(atom, key, value)?,
    };
    Ok(owner.into())
}

/// The value that a list stands for. A symbol in it is the name of a variable, and its first item
/// decides the type.
fn from_list(vm: &mut Vm, args: Args<'_>) -> Result<atomspace::Value> {
    let mut items = args.list(2)?;
    for item in &mut items {
        if let Value::Symbol(name) = item {
            *item = vm.lookup(name.name())?;
        }
    }

    let value = match &items[0] {
        Value::String(_) => convert_all(&items, text),
        first if first.is_number() => convert_all(&items, Value::to_f64),
        _ => convert_all(&items, Value::to_atomese),
    };
    value.ok_or_else(|| args.wrong(2, "a list of numbers, of strings or of values"))
}

fn convert_all<T>(items: &[Value], convert: fn(&Value) -> Option<T>) -> Option<atomspace::Value>
where
    Vec<T>: Into<atomspace::Value>,
{
    let converted: Vec<T> = items.iter().map(convert).collect::<Option<_>>()?;
    Some(converted.into())
}

/// An atom's keys and values. The keys are added to the atom's space, as scripts expect.
fn entries(vm: &mut Vm, args: Args<'_>) -> Result<Vec<(Value, Value)>> {
    let atom = args.atom(0)?;
    let home = atom.space().filter(|home| !home.is_read_only());
    let mut entries = Vec::new();
    for (key, value) in vm.context().values(atom)? {
        let key = match &home {
            Some(home) => home.add(&key)?,
            None => key,
        };
        entries.push((key.into(), to_scheme(value)?));
    }
    Ok(entries)
}

#[inline]
fn add(vm: &mut Vm, args: Args<'_>, start: usize, amounts: &[f64]) -> Result<Value> {
    let atom = args.atom(0)?;
    match vm.context().increment(atom, args.atom(1)?, start, amounts) {
        // A value of another type is left alone.
        Err(atomspace::Error::WrongOperand { .. }) => Ok(args[0].clone()),
        owner => Ok(owner?.into()),
    }
}
