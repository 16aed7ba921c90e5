//! The members of atoms and values, as Scheme data.

use atomspace::Value as Atomese;

use super::arguments::released;
use crate::{Args, Error, Native, Result, Value, Vm};

macro_rules! natives {
    ($($path:literal)*) => {&[
        Native::new("cog-value->list value", "The members of an atom or value. A stream is sampled.", all),
        Native::new("cog-outgoing-set link", "The members of a link.", all),
        Native::new("cog-arity value", "How many members an atom or value has.", |vm, args| {
            let value = args.atomese(0)?;
            Ok(vm.with_callbacks(|context| context.count_members(&value))?.into())
        }),
        Native::new("cog-value-ref value-or-atom index-or-key [index]", "One member of a value, or of the value under a key. The first is 0.", by_index),
        Native::new("cog-outgoing-atom link index", "One member of a link. The first is 0.", by_index),
        $(Native::new(concat!("g", $path, "r link"), "As car and cdr and their kin, but a is the first member and d the second.", |vm, args| {
            $path.bytes().rev().try_fold(args[0].clone(), |value, letter| member(vm, &Args(&[value]).atomese(0)?, usize::from(letter == b'd')))
        }),)*
    ]};
}

pub(super) static NATIVES: &[Native] =
    natives!("a" "d" "aa" "ad" "da" "dd" "aaa" "aad" "ada" "add" "daa" "dad" "dda" "ddd");

/// The member at a position of a plain value, if there is one.
fn get(plain: &Atomese, at: usize) -> Option<Result<Value>> {
    Some(Ok(match plain {
        Atomese::Float(items) => (*items.get(at)?).into(),
        Atomese::Float32(items) => f64::from(*items.get(at)?).into(),
        Atomese::Bool(items) => (*items.get(at)?).into(),
        Atomese::String(items) => items.get(at)?.as_str().into(),
        Atomese::Link(items) | Atomese::Section(items) => {
            return Some(released(items.get(at)?.clone()));
        }
        Atomese::Atom(link) if link.is_a(atomspace::types::Link) => {
            return Some(released(link.members().get(at)?.into()));
        }
        Atomese::Atom(atom) => match (atom.numbers(), atom.to_space()) {
            (Some(numbers), _) => (*numbers.get(at)?).into(),
            (_, Some(space)) => space.parents().get(at)?.as_atom().clone().into(),
            _ => (at == 0).then(|| atom.name())?.into(),
        },
        _ => return None,
    }))
}

fn all(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let value = args.atomese(0)?;
    let plain = vm.with_callbacks(|context| context.contents(&value))?;
    let members = (0..vm.context().count_members(&plain)?)
        .rev()
        .filter_map(|at| get(&plain, at));
    members
        .into_iter()
        .try_fold(Value::Nil, |rest, member| Ok(Value::cons(member?, rest)))
}

fn by_index(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    if args.len() == 2 {
        return member(vm, &args.atomese(0)?, args.index(1)?);
    }
    let (atom, key) = (args.atom(0)?, args.atom(1)?);
    let missing = || atomspace::Error::MissingValue {
        atom: format!("{atom:?}"),
        key: format!("{key:?}"),
    };
    let value = vm.context().value(atom, key)?.ok_or_else(missing)?;
    member(vm, &value, args.index(2)?)
}

fn member(vm: &mut Vm, value: &Atomese, at: usize) -> Result<Value> {
    let plain = match value {
        Atomese::Foreign(_) => &*vm.with_callbacks(|context| context.contents(value))?,
        plain => plain,
    };
    get(plain, at).unwrap_or_else(|| {
        let len = vm.context().count_members(plain)?;
        Err(Error::new(
            "out-of-range",
            atomspace::Error::OutOfRange {
                index: at as f64,
                len,
            }
            .to_string(),
        ))
    })
}
