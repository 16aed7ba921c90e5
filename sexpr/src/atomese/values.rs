//! The values on atoms.

use atomspace::{Value as Atomese, types};

use super::arguments::{released, type_name};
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
        |vm, args| read(vm, args)?.map_or(Ok(false.into()), released),
    ),
    Native::new(
        "cog-value-type atom key",
        "The type of the value under the key, or #f.",
        |vm, args| Ok(read(vm, args)?.map(|it| type_name(it.value_type())).into()),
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
    ),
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
    ),
    Native::new(
        "cog-inc-value! atom key amount index",
        "Adds to one number of the FloatValue under the key, in one atomic step.",
        |vm, args| add(vm, args, args.index(3)?, &[args.float(2)?]),
    ),
    Native::new(
        "cog-update-value! atom key amounts",
        "Adds a FloatValue to the one under the key, in one atomic step.",
        |vm, args| {
            let amounts = args.expect(2, "a FloatValue", |it| {
                it.to_atomese().filter(|it| it.is_a(types::FloatValue))
            })?;
            let amounts = vm
                .with_callbacks(|context| context.contents(&amounts))?
                .to_floats()?;
            add(vm, args, 0, &amounts)
        },
    ),
];

fn read(vm: &mut Vm, args: Args<'_>) -> Result<Option<Atomese>> {
    Ok(vm.context().value(args.atom(0)?, args.atom(1)?)?)
}

fn set(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let (atom, key) = (args.atom(0)?, args.atom(1)?);
    let value = match &args[2..] {
        [] => Atomese::Void,
        [Value::Bool(false) | Value::Nil] => {
            return Ok(vm.context().space().remove_value(atom, key)?.into());
        }
        [Value::Pair(_)] => from_list(vm, args)?,
        [_] => args.atomese(2)?,
        _ => args
            .spliced(2, "an atom or a value", Value::to_atomese)?
            .into(),
    };
    Ok(match atom.object() {
        Some(_) => vm.with_callbacks(|context| context.set_value(atom, key, value)),
        None => vm.context().set_value(atom, key, value),
    }?
    .into())
}

fn from_list(vm: &mut Vm, args: Args<'_>) -> Result<Atomese> {
    let look_up = |item| {
        if let Value::Symbol(name) = item {
            vm.lookup(name.name())
        } else {
            Ok(item)
        }
    };
    let items: Vec<Value> = args
        .list(2)?
        .into_iter()
        .map(look_up)
        .collect::<Result<_>>()?;
    match items[0] {
        Value::String(_) => items
            .iter()
            .map(text)
            .collect::<Option<Vec<_>>>()
            .map(Atomese::from),
        ref first if first.is_number() => items
            .iter()
            .map(Value::to_f64)
            .collect::<Option<Vec<_>>>()
            .map(Atomese::from),
        _ => items
            .iter()
            .map(Value::to_atomese)
            .collect::<Option<Vec<_>>>()
            .map(Atomese::from),
    }
    .ok_or_else(|| args.wrong(2, "a list of numbers, of strings or of values"))
}

/// Listing keys adds them to the atom's space, as the reference's does.
fn entries(vm: &mut Vm, args: Args<'_>) -> Result<Vec<(Value, Value)>> {
    let atom = args.atom(0)?;
    let home = atom.space().filter(|home| !home.is_read_only());
    let entry = |(key, value)| {
        Ok((
            home.as_ref()
                .map_or(Ok(atomspace::Atom::clone(&key)), |home| home.add(&key))?
                .into(),
            released(value)?,
        ))
    };
    vm.context().values(atom)?.map(entry).collect()
}

#[inline]
fn add(vm: &mut Vm, args: Args<'_>, start: usize, amounts: &[f64]) -> Result<Value> {
    let atom = args.atom(0)?;
    match vm.context().increment(atom, args.atom(1)?, start, amounts) {
        // A value of another type is left alone.
        Err(atomspace::Error::WrongOperand { .. }) => Ok(args[0].clone()),
        holder => Ok(holder?.into()),
    }
}
