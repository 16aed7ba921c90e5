//! The procedure that each type has, and the generic ones that take the type first.

use atomspace::internal::{SpaceExt, TypeExt};
use atomspace::types::{self, *};
use atomspace::{Atom, AtomSpace, Type};
use smallvec::SmallVec;

use super::{execution, older, trees};
use crate::data::Arity;
use crate::{Args, Error, Native, NativeClosure, Result, Value, Vm};

pub(super) static NATIVES: &[Native] = &[
    Native::new(
        "cog-new-node type name ...",
        "Makes a node of this type, or finds it.",
        |vm, args| of_family(vm, args, Node, "a node type"),
    ),
    Native::new(
        "cog-new-link type member ...",
        "Makes a link of this type, or finds it.",
        |vm, args| of_family(vm, args, Link, "a link type"),
    ),
    Native::new(
        "cog-new-value type member ...",
        "Makes a value or an atom of this type.",
        |vm, args| of_family(vm, args, types::Value, "a value type"),
    ),
    Native::new(
        "cog-new-atomspace name-or-parent ...",
        "Makes a space over these parents, or finds the one with this name.",
        space,
    ),
];

fn of_family(vm: &mut Vm, args: Args<'_>, family: Type, expected: &str) -> Result<Value> {
    let ty = Some(args.atom_type(0)?)
        .filter(|ty| ty.is_a(family))
        .ok_or_else(|| args.wrong(0, expected))?;
    construct(vm, ty, Args(&args[1..]))
}

/// The constructor with this name; or for `ConceptNodeType`, that type's number.
pub(super) fn resolve(name: &str) -> Option<Value> {
    let Some(ty) = Type::named(name).filter(|ty| ty.is_a(types::Value)) else {
        let long_name = name.strip_suffix("Type")?;
        return Type::named(long_name)
            .filter(|ty| ty.name() == long_name)
            .map(|ty| u32::from(ty.number()).into());
    };
    let (takes, help) = described(ty);
    let signature = format!("{name} {takes}").trim_end().to_owned();
    let is_named = ty.is_a(Node) && !ty.is_a(NumberNode);
    let constructor = if is_named {
        NativeClosure::new(signature, help, move |vm, args| node(vm, ty, args))
    } else if ty.is_a(Link) {
        NativeClosure::new(signature, help, move |vm, args| link(vm, ty, args))
    } else {
        NativeClosure::new(signature, help, move |vm, args| construct(vm, ty, args))
    };
    // Lists are spliced and values may follow, so the signature does not give the number of arguments.
    let arity = Arity::of(if is_named {
        "node name value ..."
    } else {
        "other item ..."
    });
    Some(
        NativeClosure {
            arity,
            is_constructor: only_adds(ty),
            ..constructor
        }
        .into(),
    )
}

fn only_adds(ty: Type) -> bool {
    ty.is_any(&[Node, Link]) && !ty.is_any(&[TriggerLink, DeleteLink])
}

/// Whether the atoms that are written among the operands of this procedure are not thereby stated.
pub(crate) fn only_mentions_operands(name: &str) -> bool {
    let reads = matches!(
        name,
        "cog-execute!"
            | "cog-evaluate!"
            | "cog-value"
            | "cog-value-ref"
            | "cog-keys"
            | "cog-keys->alist"
            | "cog-incoming-set"
            | "cog-incoming-by-type"
            | "cog-incoming-size"
            | "cog-incoming-size-by-type"
            | "cog-link"
            | "fetch-query"
            | "sparse-matrix"
            | "gather"
            | "nearest"
    );
    reads || Type::named(name).is_some_and(|ty| ty.is_a(Link))
}

/// What a type's constructor takes, and its help.
fn described(ty: Type) -> (&'static str, String) {
    let declared = (
        if ty.is_a(Node) { "name" } else { "atom ..." },
        "A declared type.",
    );
    let (takes, purpose) = ty.help().unwrap_or(declared);
    let parents = Vec::from_iter(
        ty.parents()
            .iter()
            .filter(|it| it.is_a(types::Value))
            .map(|it| it.name()),
    );
    match &parents[..] {
        [] => (takes, purpose.into()),
        _ => (
            takes,
            format!("{purpose}\n{ty} is a kind of {}.", parents.join(" and ")),
        ),
    }
}

pub(super) fn names() -> Vec<String> {
    let constructible = Type::all().filter(|ty| ty.is_a(types::Value));
    constructible
        .flat_map(|ty| [ty.name(), ty.short_name()])
        .map(String::from)
        .collect()
}

fn construct(vm: &mut Vm, ty: Type, args: Args<'_>) -> Result<Value> {
    if ty.is_a(NumberNode) {
        number(vm, ty, args)
    } else if ty.is_a(Node) {
        node(vm, ty, args)
    } else if ty.is_a(Link) {
        link(vm, ty, args)
    } else if ty == types::AtomSpace {
        space(vm, args)
    } else {
        value(vm, ty, args)
    }
}

/// A read-only space answers `#f` for an atom that it does not have.
#[inline]
fn made(atom: atomspace::Result<Atom>) -> Result<Value> {
    match atom {
        Ok(atom) => Ok(atom.into()),
        Err(atomspace::Error::ReadOnly { .. }) => Ok(false.into()),
        Err(error) => Err(error.into()),
    }
}

/// The same, after the atom has taken the values that were written inside it.
fn made_with(
    vm: &mut Vm,
    atom: atomspace::Result<Atom>,
    mut values: impl Iterator<Item = (Atom, atomspace::Value)>,
) -> Result<Value> {
    made(atom.and_then(|atom| {
        values.try_fold(atom, |atom, (key, value)| {
            vm.context().space().set_value(&atom, &key, value)
        })
    }))
}

#[inline]
fn node(vm: &mut Vm, ty: Type, args: Args<'_>) -> Result<Value> {
    match args.first() {
        Some(Value::Symbol(name)) if ty.is_a(TypeNode) => {
            made(vm.context().space().node(ty, name.name()))
        }
        Some(Value::Int(_)) if ty.is_a(TypeNode) => {
            made(vm.context().space().node(ty, args.atom_type(0)?.name()))
        }
        _ if args.len() == 1 => made(vm.context().space().node(ty, &args.string(0)?)),
        _ => {
            let node = vm.context().space().node(ty, &args.string(0)?);
            made_with(
                vm,
                node,
                args[1..].iter().filter_map(older::inline_values).flatten(),
            )
        }
    }
}

fn number(vm: &mut Vm, ty: Type, args: Args<'_>) -> Result<Value> {
    if matches!(args.first(), None | Some(Value::String(_) | Value::Nil)) {
        return node(vm, ty, args);
    }
    let values = args.last().and_then(older::inline_values);
    let args = Args(&args[..args.len() - values.iter().len()]);
    let (numbers, space) = (
        args.spliced(0, "a number", Value::to_f64)?,
        vm.context().space(),
    );
    let node = if ty == NumberNode {
        space.number(numbers)
    } else {
        space.node(ty, Atom::number(numbers)?.name())
    };
    made_with(vm, node, values.into_iter().flatten())
}

#[inline]
fn link(vm: &mut Vm, ty: Type, args: Args<'_>) -> Result<Value> {
    if ty.is_a(TriggerLink) {
        return execution::trigger(vm, args);
    }
    if ty == SexprAst && !args.iter().any(|it| older::inline_values(it).is_some()) {
        return made(vm.context().space().add(&trees::tree(args)?));
    }
    if let Some(members) = args
        .iter()
        .map(Value::fresh_atom)
        .collect::<Option<SmallVec<[&Atom; 4]>>>()
        && !ty.is_a(DeleteLink)
    {
        return made(vm.context().link(ty, &members));
    }
    let mut values = Vec::new();
    let members = args.members_of(ty, 0, |item| {
        older::inline_values(item)
            .map(|inline| values.extend(inline))
            .is_some()
    });
    let members = members.map_err(|error| match args.iter().find(|it| it.is_number()) {
        Some(number) => error.with_help(format!("a number in a link is written (Number {number})")),
        None => error,
    })?;
    if ty.is_a(DeleteLink) && members.iter().all(Atom::is_closed) {
        vm.context().compute(&Atom::link(ty, &members)?)?;
        return Ok(false.into());
    }
    let link = vm.context().link(ty, &members);
    made_with(vm, link, values.into_iter())
}

fn value(vm: &mut Vm, ty: Type, args: Args<'_>) -> Result<Value> {
    let is_of_numbers = |args: Args<'_>| args.splice(0, "", Value::is_number).is_ok();
    let arguments: Vec<atomspace::Value> = match ty {
        types::FloatValue => {
            return Ok(atomspace::Value::from(args.spliced(0, "a number", Value::to_f64)?).into());
        }
        types::BoolValue => {
            return Ok(
                atomspace::Value::from(args.spliced(0, "a boolean or an integer", bit)?).into(),
            );
        }
        types::StringValue => {
            return Ok(atomspace::Value::from(args.spliced(0, "a string", text)?).into());
        }
        types::OpenclBoolValue if args.spliced(0, "", bit).is_ok() => {
            vec![args.spliced(0, "", bit)?.into()]
        }
        types::OpenclStringValue if args.spliced(0, "", text).is_ok() => {
            vec![args.spliced(0, "", text)?.into()]
        }
        _ if ty.has_long_integers()
            && args.splice(0, "", |item| item.to_whole().is_some()).is_ok() =>
        {
            return Ok(atomspace::internal::long_integers(
                ty,
                &args.spliced(0, "", Value::to_whole)?,
            )?
            .into());
        }
        _ if [
            FloatValue,
            Float32Value,
            types::OpenclComplexValue,
            types::OpenclComplex32Value,
        ]
        .iter()
        .any(|it| ty.is_a(*it)) =>
        {
            match is_of_numbers(args) && !args.is_empty() {
                true => vec![args.spliced(0, "a number", Value::to_f64)?.into()],
                false => args.spliced(0, "a number or a value", Value::to_atomese)?,
            }
        }
        _ => {
            // Only the first item must be a value. Later ones that are not are dropped.
            let mut members = Vec::new();
            args.splice(0, "an atom or a value", |item| {
                members.extend(item.to_atomese());
                !members.is_empty() || matches!(item, Value::Atom(_))
            })?;
            members
        }
    };
    Ok(vm
        .with_callbacks(|context| context.make_value(ty, &arguments))?
        .into())
}

fn bit(item: &Value) -> Option<bool> {
    match item {
        Value::Bool(bit) => Some(*bit),
        Value::Int(number) => Some(*number != 0),
        _ => None,
    }
}

pub(super) fn text(item: &Value) -> Option<String> {
    if let Value::String(text) = item {
        Some(text.as_str().into_owned())
    } else {
        None
    }
}

fn space(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let name = args.first().and_then(text);
    let given = args.spliced(name.iter().len(), "an AtomSpace", |it| {
        it.fresh_atom().cloned()
    })?;
    let current = vm.context().space().clone();
    if let Some(name) = &name {
        let own = (given.is_empty() && current.name() == name).then(|| current.as_atom().clone());
        let unlisted = || {
            Some(
                current
                    .unlisted()
                    .iter()
                    .find(|space| space.name() == name)?
                    .as_atom()
                    .clone(),
            )
        };
        if let Some(known) = current
            .find_node(types::AtomSpace, name)
            .or(own)
            .or_else(unlisted)
        {
            return Ok(known.into());
        }
    }
    let parents = given.into_iter().map(|parent| {
        let parent = vm.with_callbacks(|context| context.compute(&parent))?;
        parent
            .as_atom()
            .and_then(Atom::to_space)
            .ok_or_else(|| Error::wrong_type(0, "an AtomSpace as a parent", &parent.into()))
    });
    let space = AtomSpace::with_parents(name.as_deref(), &parents.collect::<Result<Vec<_>>>()?)?;
    match current.add(space.as_atom()) {
        // A frame over a read-only space is what that is for.
        Err(atomspace::Error::ReadOnly { .. }) => {
            current.add_unlisted(&space);
            Ok(space.as_atom().clone().into())
        }
        Err(atomspace::Error::Redefinition { .. }) => {
            Ok(current.find_node(types::AtomSpace, space.name()).into())
        }
        listed => Ok(listed?.into()),
    }
}
