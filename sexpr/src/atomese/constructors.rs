//! Constructors: the procedure that each type has, such as `Concept`, and the generic ones that
//! take the type first. A type's procedure is made when a script first names it.

use atomspace::internal::{SpaceExt, TypeExt};
use atomspace::types::{self, *};
use atomspace::{Atom, AtomSpace, Type};
use smallvec::SmallVec;

use super::{execution, legacy, trees};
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
    let ty = args.atom_type(0)?;
    if !ty.is_a(family) {
        return Err(args.wrong(0, expected));
    }
    construct(vm, ty, Args(&args[1..]))
}

/// The constructor with this name. For a name such as `ConceptNodeType`, that type's number.
pub(super) fn resolve(name: &str) -> Option<Value> {
    let Some(ty) = Type::named(name).filter(|ty| ty.is_a(types::Value)) else {
        let long_name = name.strip_suffix("Type")?;
        let ty = Type::named(long_name).filter(|ty| ty.name() == long_name)?;
        return Some(u32::from(ty.number()).into());
    };

    let (takes, help) = operands_and_help(ty);
    let signature = format!("{name} {takes}").trim_end().to_owned();
    let is_named = ty.is_a(Node) && !ty.is_a(NumberNode);
    let constructor = if is_named {
        NativeClosure::new(signature, help, move |vm, args| node(vm, ty, args))
    } else if ty.is_a(Link) {
        NativeClosure::new(signature, help, move |vm, args| link(vm, ty, args))
    } else {
        NativeClosure::new(signature, help, move |vm, args| construct(vm, ty, args))
    };

    // Lists are spliced and values may follow, so the signature does not give the arity.
    let arity = Arity::of(if is_named {
        "node name value ..."
    } else {
        "other item ..."
    });
    let is_constructor = ty.is_any(&[Node, Link]) && !ty.is_any(&[TriggerLink, DeleteLink]);
    let constructor = NativeClosure {
        arity,
        is_constructor,
        has_implicit_operands: ty.is_a(Link),
        ..constructor
    };
    Some(constructor.into())
}

/// What a type's constructor takes, and its help.
fn operands_and_help(ty: Type) -> (&'static str, String) {
    let (operands, purpose) = match ty.help() {
        Some(help) => help,
        None if ty.is_a(Node) => ("name", "A declared type."),
        None => ("atom ...", "A declared type."),
    };
    let parents: Vec<&str> = ty
        .parents()
        .iter()
        .filter(|parent| parent.is_a(types::Value))
        .map(|parent| parent.name())
        .collect();

    let mut help = purpose.to_owned();
    if !parents.is_empty() {
        help += &format!("\n{ty} is a kind of {}.", parents.join(" and "));
    }
    (operands, help)
}

/// The long and short names of all constructors.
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

/// The result of adding an atom. A read-only space gives `#f` for one that it does not have.
#[inline]
fn added(atom: atomspace::Result<Atom>) -> Result<Value> {
    match atom {
        Ok(atom) => Ok(atom.into()),
        Err(atomspace::Error::ReadOnly { .. }) => Ok(false.into()),
        Err(error) => Err(error.into()),
    }
}

/// As [`added`], after setting the values that were written among the constructor's arguments.
fn added_with_values(
    vm: &mut Vm,
    atom: atomspace::Result<Atom>,
    mut values: impl Iterator<Item = (Atom, atomspace::Value)>,
) -> Result<Value> {
    added(atom.and_then(|atom| {
        values.try_fold(atom, |atom, (key, value)| {
            vm.context().space().set_value(&atom, &key, value)
        })
    }))
}

#[inline]
fn node(vm: &mut Vm, ty: Type, args: Args<'_>) -> Result<Value> {
    match args.first() {
        Some(Value::Symbol(name)) if ty.is_a(TypeNode) => {
            added(vm.context().space().node(ty, name.name()))
        }
        Some(Value::Int(_)) if ty.is_a(TypeNode) => {
            added(vm.context().space().node(ty, args.atom_type(0)?.name()))
        }
        _ if args.len() == 1 => added(vm.context().space().node(ty, &args.string(0)?)),
        _ => {
            let node = vm.context().space().node(ty, &args.string(0)?);
            let values = args[1..].iter().filter_map(legacy::inline_values).flatten();
            added_with_values(vm, node, values)
        }
    }
}

fn number(vm: &mut Vm, ty: Type, args: Args<'_>) -> Result<Value> {
    if matches!(args.first(), None | Some(Value::String(_) | Value::Nil)) {
        return node(vm, ty, args);
    }
    let values = args.last().and_then(legacy::inline_values);
    let args = Args(&args[..args.len() - usize::from(values.is_some())]);
    let numbers = args.spliced(0, "a number", Value::to_f64)?;
    let space = vm.context().space();
    let node = if ty == NumberNode {
        space.number(numbers)
    } else {
        space.node(ty, Atom::number(numbers)?.name())
    };
    added_with_values(vm, node, values.into_iter().flatten())
}

#[inline]
fn link(vm: &mut Vm, ty: Type, args: Args<'_>) -> Result<Value> {
    if ty.is_a(TriggerLink) {
        return execution::trigger(vm, args);
    }
    if ty == SexprAst
        && !args
            .iter()
            .any(|item| legacy::inline_values(item).is_some())
    {
        return added(vm.context().space().add(&trees::tree(args)?));
    }

    // The common case: every argument is an atom.
    if let Some(members) = args
        .iter()
        .map(Value::as_live_atom)
        .collect::<Option<SmallVec<[&Atom; 4]>>>()
        && !ty.is_a(DeleteLink)
    {
        return added(vm.context().link(ty, &members));
    }

    if ty.is_a(ForeignAst) && matches!(args[..], [Value::String(_)]) {
        let what = format!("parsing text into a {ty}");
        return Err(atomspace::Error::Unsupported { what }.into());
    }

    let mut values = Vec::new();
    let members = args.members_of(ty, 0, |item| {
        let Some(inline) = legacy::inline_values(item) else {
            return false;
        };
        values.extend(inline);
        true
    });
    let members = members.map_err(|error| match args.iter().find(|item| item.is_number()) {
        Some(number) => error.with_help(format!("a number in a link is written (Number {number})")),
        None => error,
    })?;
    if ty.is_a(DeleteLink) && members.iter().all(Atom::is_closed) {
        vm.context().compute(&Atom::link(ty, &members)?)?;
        return Ok(false.into());
    }
    let link = vm.context().link(ty, &members);
    added_with_values(vm, link, values.into_iter())
}

/// Makes a value that is not an atom.
fn value(vm: &mut Vm, ty: Type, args: Args<'_>) -> Result<Value> {
    let value: atomspace::Value = match ty {
        types::FloatValue => args.spliced(0, "a number", Value::to_f64)?.into(),
        types::BoolValue => args.spliced(0, "a boolean or an integer", bit)?.into(),
        types::StringValue => args.spliced(0, "a string", text)?.into(),
        _ if ty.has_long_integers() && are_all_integers(args) => {
            atomspace::internal::long_integers(ty, &args.spliced(0, "", Value::to_integer)?)?
        }
        _ => {
            let operands = value_operands(ty, args)?;
            vm.with_callbacks(|context| context.make_value(ty, &operands))?
        }
    };
    Ok(value.into())
}

fn are_all_integers(args: Args<'_>) -> bool {
    args.splice(0, "", |item| item.to_integer().is_some())
        .is_ok()
}

/// The operands for [`atomspace::Context::make_value`]. Plain Scheme data become one vector.
fn value_operands(ty: Type, args: Args<'_>) -> Result<Vec<atomspace::Value>> {
    if ty == OpenclBoolValue
        && let Ok(bits) = args.spliced(0, "", bit)
    {
        return Ok(vec![bits.into()]);
    }
    if ty == OpenclStringValue
        && let Ok(strings) = args.spliced(0, "", text)
    {
        return Ok(vec![strings.into()]);
    }
    if ty.is_any(&[
        FloatValue,
        Float32Value,
        OpenclComplexValue,
        OpenclComplex32Value,
    ]) {
        if !args.is_empty()
            && let Ok(numbers) = args.spliced(0, "", Value::to_f64)
        {
            return Ok(vec![numbers.into()]);
        }
        return args.spliced(0, "a number or a value", Value::to_atomese);
    }

    // Only the first item must be a value. Later ones that are not are dropped.
    let mut members = Vec::new();
    args.splice(0, "an atom or a value", |item| {
        members.extend(item.to_atomese());
        !members.is_empty() || matches!(item, Value::Atom(_))
    })?;
    Ok(members)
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

/// The space with this name that `current` lists, or is, or keeps unlisted. A script that gives
/// parents does not mean `current` itself.
fn find_space(current: &AtomSpace, name: &str, has_parents: bool) -> Option<Atom> {
    if let Some(listed) = current.find_node(types::AtomSpace, name) {
        return Some(listed);
    }
    if !has_parents && current.name() == name {
        return Some(current.as_atom().clone());
    }
    let unlisted = current.unlisted();
    let found = unlisted.iter().find(|space| space.name() == name)?;
    Some(found.as_atom().clone())
}

fn space(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let name = args.first().and_then(text);
    let first_parent = usize::from(name.is_some());
    let given = args.spliced(first_parent, "an AtomSpace", |item| {
        item.as_live_atom().cloned()
    })?;
    let current = vm.context().space().clone();
    if let Some(name) = &name
        && let Some(known) = find_space(&current, name, !given.is_empty())
    {
        return Ok(known.into());
    }

    let mut parents = Vec::new();
    for parent in given {
        let parent = vm.with_callbacks(|context| context.compute(&parent))?;
        match parent.as_atom().and_then(Atom::to_space) {
            Some(space) => parents.push(space),
            None => {
                return Err(Error::wrong_type(
                    0,
                    "an AtomSpace as a parent",
                    &parent.into(),
                ));
            }
        }
    }

    let space = AtomSpace::with_parents(name.as_deref(), &parents)?;
    match current.add(space.as_atom()) {
        // A read-only space cannot list the new one, but frames over it must still be possible.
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
