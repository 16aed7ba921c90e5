//! The members of atoms and values, as Scheme data.

use super::arguments::to_scheme;
use crate::{Args, Error, Native, Result, Value, Vm};

pub(super) static NATIVES: &[Native] = &[
    Native::new(
        "cog-value->list value",
        "The members of an atom or value. A stream is sampled.",
        all,
    ),
    Native::new("cog-outgoing-set link", "The members of a link.", all),
    Native::new(
        "cog-arity value",
        "How many members an atom or value has.",
        |vm, args| {
            let value = args.atomese(0)?;
            let count = vm.with_callbacks(|context| context.count_members(&value))?;
            Ok(count.into())
        },
    ),
    Native::new(
        "cog-value-ref value-or-atom index-or-key [index]",
        "One member of a value, or of the value under a key. The first is 0.",
        by_index,
    )
    .reader(),
    Native::new(
        "cog-outgoing-atom link index",
        "One member of a link. The first is 0.",
        by_index,
    ),
];

macro_rules! paths {
    ($($path:literal)*) => {
        &[$(Native::new(
            concat!("g", $path, "r link"),
            "As car and cdr and their kin, but a is the first member and d the second.",
            |vm, args| follow(vm, &args[0], $path),
        )),*]
    };
}

/// `gar`, `gdr`, `gadr` and the like.
pub(super) static PATHS: &[Native] =
    paths!("a" "d" "aa" "ad" "da" "dd" "aaa" "aad" "ada" "add" "daa" "dad" "dda" "ddd");

/// Takes the first member for each `a` of `path` and the second for each `d`, from the right.
fn follow(vm: &mut Vm, start: &Value, path: &str) -> Result<Value> {
    let mut value = start.clone();
    for letter in path.bytes().rev() {
        let container = Args(&[value]).atomese(0)?;
        value = member(vm, &container, usize::from(letter == b'd'))?;
    }
    Ok(value)
}

/// A member of a value whose contents are at hand. Returns `None` past the end.
fn get(plain: &atomspace::Value, position: usize) -> Option<Result<Value>> {
    Some(Ok(match plain {
        atomspace::Value::Float(items) => (*items.get(position)?).into(),
        atomspace::Value::Float32(items) => f64::from(*items.get(position)?).into(),
        atomspace::Value::Bool(items) => (*items.get(position)?).into(),
        atomspace::Value::String(items) => items.get(position)?.as_str().into(),
        atomspace::Value::Link(items) | atomspace::Value::Section(items) => {
            return Some(to_scheme(items.get(position)?.clone()));
        }
        atomspace::Value::Atom(link) if link.is_a(atomspace::types::Link) => {
            return Some(to_scheme(link.members().get(position)?.into()));
        }
        atomspace::Value::Atom(atom) => match (atom.numbers(), atom.to_space()) {
            (Some(numbers), _) => (*numbers.get(position)?).into(),
            (_, Some(space)) => space.parents().get(position)?.as_atom().clone().into(),
            _ if position == 0 => atom.name().into(),
            _ => return None,
        },
        _ => return None,
    }))
}

fn all(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let value = args.atomese(0)?;
    let plain = vm.with_callbacks(|context| context.contents(&value))?;
    let mut list = Value::Nil;
    for position in (0..vm.context().count_members(&plain)?).rev() {
        if let Some(member) = get(&plain, position) {
            list = Value::cons(member?, list);
        }
    }
    Ok(list)
}

fn by_index(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    if args.len() == 2 {
        return member(vm, &args.atomese(0)?, args.index(1)?);
    }
    let atom = args.atom(0)?;
    let key = args.atom(1)?;
    let Some(value) = vm.context().value(atom, key)? else {
        let missing = atomspace::Error::MissingValue {
            atom: format!("{atom:?}"),
            key: format!("{key:?}"),
        };
        return Err(missing.into());
    };
    member(vm, &value, args.index(2)?)
}

fn member(vm: &mut Vm, value: &atomspace::Value, position: usize) -> Result<Value> {
    let plain = match value {
        atomspace::Value::Foreign(_) => &*vm.with_callbacks(|context| context.contents(value))?,
        plain => plain,
    };
    if let Some(member) = get(plain, position) {
        return member;
    }
    let error = atomspace::Error::OutOfRange {
        index: position as f64,
        len: vm.context().count_members(plain)?,
    };
    Err(Error::new("out-of-range", error.to_string()))
}
