//! Finding, listing, comparing and extracting atoms.

use atomspace::internal::AtomExt;
use atomspace::{Atom, AtomSpace, types};

use super::arguments::{list_of, type_name};
use crate::{Args, Native, Result, Value, Vm};

pub(super) static NATIVES: &[Native] = &[
    Native::new(
        "cog-atom? object",
        "Whether this is a node, a link or a space.",
        |_, args| Ok(args[0].as_live_atom().is_some().into()),
    ),
    Native::new("cog-node? object", "Whether this is a node.", |_, args| {
        Ok(args[0]
            .as_live_atom()
            .is_some_and(|atom| atom.is_a(types::Node))
            .into())
    }),
    Native::new("cog-link? object", "Whether this is a link.", |_, args| {
        Ok(args[0]
            .as_live_atom()
            .is_some_and(|atom| atom.is_a(types::Link))
            .into())
    }),
    Native::new(
        "cog-name atom",
        "A node's name; empty for a link.",
        |_, args| {
            let atom = args.atom(0)?;
            let name = if atom.is_word() { "" } else { atom.name() };
            Ok(name.into())
        },
    ),
    Native::new(
        "cog-handle atom",
        "An integer that depends on the atom's content.",
        |_, args| Ok(args.atom(0)?.content_hash().into()),
    ),
    Native::new(
        "cog-equal? a b",
        "Whether two atoms or values have the same content, in whichever spaces. Anything else gives #f.",
        |_, args| match (args[0].to_atomese(), args[1].to_atomese()) {
            (Some(a), Some(b)) => Ok((a == b).into()),
            _ => Ok(false.into()),
        },
    ),
    Native::new(
        "cog-atom-less? a b",
        "An arbitrary strict order on atoms.",
        |_, args| Ok(args.atom(0)?.content_order(args.atom(1)?).is_lt().into()),
    ),
    Native::new(
        "cog-node type name [space]",
        "The node with this type and name, or #f.",
        find_node,
    ),
    Native::new(
        "cog-link type member ...",
        "The link with this type and these members, or #f.",
        find_link,
    )
    .reader(),
    Native::new(
        "cog-atom atom [space]",
        "The space's atom with the same content, or #f.",
        |vm, args| match &args[0] {
            // An atom that has been removed still has its content.
            Value::Atom(atom) if atom.is_stale() => {
                Ok(args.space(1, vm)?.find(&atom.revived()?).into())
            }
            _ => Ok(args.space(1, vm)?.find(args.atom(0)?).into()),
        },
    ),
    Native::new(
        "cog-new-atom atom [space]",
        "Copies an atom into the space, and its values over those there.",
        copy,
    ),
    Native::new(
        "cog-incoming-set atom [space]",
        "The links that hold the atom.",
        |vm, args| Ok(list_of(args.space(1, vm)?.incoming(args.atom(0)?))),
    )
    .reader(),
    Native::new(
        "cog-incoming-size atom [space]",
        "How many links hold the atom.",
        |vm, args| {
            let space = args.space(1, vm)?;
            Ok(space.incoming_count(args.atom(0)?, None).into())
        },
    )
    .reader(),
    Native::new(
        "cog-incoming-by-type atom type [space]",
        "The links of exactly this type that hold the atom.",
        |vm, args| {
            let space = args.space(2, vm)?;
            Ok(list_of(
                space.incoming_of_type(args.atom(0)?, args.atom_type(1)?),
            ))
        },
    )
    .reader(),
    Native::new(
        "cog-incoming-size-by-type atom type [space]",
        "How many links of exactly this type hold the atom.",
        |vm, args| {
            let space = args.space(2, vm)?;
            let count = space.incoming_count(args.atom(0)?, Some(args.atom_type(1)?));
            Ok(count.into())
        },
    )
    .reader(),
    Native::new(
        "cog-get-trunk atom",
        "All links above the atom.",
        |vm, args| {
            let atom_and_links = above(vm.context().space(), args.atom(0)?);
            Ok(Value::list(atom_and_links.into_iter().skip(1)))
        },
    ),
    Native::new(
        "cog-get-root atom",
        "The topmost links above the atom; or the atom, if none holds it.",
        |vm, args| {
            let space = vm.context().space();
            Ok(roots(space, above(space, args.atom(0)?).into_iter()))
        },
    ),
    Native::new(
        "cog-get-all-roots [space]",
        "The atoms that no link holds.",
        |vm, args| args.space(0, vm).map(|space| roots(&space, space.atoms())),
    ),
    Native::new(
        "cog-get-atoms type [with-subtypes] [space]",
        "The atoms of this type.",
        get_atoms,
    ),
    Native::new(
        "cog-count-atoms type [space]",
        "How many atoms have exactly this type.",
        |vm, args| Ok(args.space(1, vm)?.count(args.atom_type(0)?).into()),
    ),
    Native::new(
        "count-all [space]",
        "How many atoms there are.",
        |vm, args| Ok(args.space(0, vm)?.len().into()),
    ),
    Native::new(
        "cog-report-counts [space]",
        "Pairs of each type that has atoms, and their number.",
        |vm, args| {
            let pairs = args
                .space(0, vm)?
                .counts()
                .map(|(ty, count)| Value::cons(type_name(ty), count.into()));
            Ok(Value::list(pairs.collect::<Vec<_>>()))
        },
    ),
    Native::new(
        "cog-map-type procedure type [space]",
        "Calls the procedure on each atom of exactly this type, until a result is true.",
        map_type,
    ),
    Native::new(
        "cog-extract! atom ...",
        "Removes atoms that no link holds. Always returns #f.",
        |vm, args| extract(vm, args.members(0)?, AtomSpace::extract),
    ),
    Native::new(
        "cog-extract-recursive! atom ...",
        "Removes atoms and all links above them. Always returns #f.",
        |vm, args| extract(vm, args.members(0)?, AtomSpace::extract_recursive),
    ),
    Native::new(
        "extract-type type",
        "Removes the atoms of exactly this type, and all links above them.",
        |vm, args| {
            let atoms = vm
                .context()
                .space()
                .atoms_of_type(args.atom_type(0)?)
                .collect();
            extract(vm, atoms, AtomSpace::extract_recursive)?;
            Ok(Value::Unspecified)
        },
    ),
];

fn get_atoms(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let ty = args.atom_type(0)?;
    // The space may follow the type directly.
    if let Some(Value::Atom(_)) = args.get(1) {
        return Ok(list_of(args.space(1, vm)?.atoms_of_type(ty)));
    }
    let space = args.space(2, vm)?;
    if args.get(1).is_some_and(Value::is_true) {
        Ok(list_of(space.atoms_under(ty)))
    } else {
        Ok(list_of(space.atoms_of_type(ty)))
    }
}

fn find_node(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let ty = args.atom_type(0)?;
    if !ty.is_a(types::Node) && ty != types::AtomSpace {
        return Err(args.wrong(0, "a node type"));
    }
    let space = args.space(2, vm)?;
    let found = match &args[1] {
        Value::Symbol(name) if ty.is_a(types::TypeNode) => space.find_node(ty, name.name()),
        number if number.is_number() && ty == types::NumberNode => {
            space.find(&Atom::number([args.float(1)?])?)
        }
        _ => space.find_node(ty, &args.string(1)?),
    };
    Ok(found.into())
}

fn find_link(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let ty = args.atom_type(0)?;
    if !ty.is_a(types::Link) {
        return Err(args.wrong(0, "a link type"));
    }
    let members = args.members_of(ty, 1, |_| false)?;
    Ok(vm.context().space().find_link(ty, &members).into())
}

fn copy(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let original = args.atom(0)?;
    let space = args.space(1, vm)?;
    let mut copy = match space.add(original) {
        Err(atomspace::Error::ReadOnly { .. }) => return Ok(false.into()),
        copy => copy?,
    };
    if copy != *original && !space.is_read_only() {
        for (key, value) in original.values() {
            copy = space.set_value(&copy, &key, value)?;
        }
    }
    Ok(copy.into())
}

/// The atom, and then each link above it once: a breadth-first search of the incoming sets.
fn above(space: &AtomSpace, atom: &Atom) -> Vec<Atom> {
    let mut found = vec![atom.clone()];
    let mut seen = foldhash::HashSet::default();
    let mut next = 0;
    while let Some(atom) = found.get(next) {
        found.extend(
            space
                .incoming(atom)
                .filter(|link| seen.insert(link.clone())),
        );
        next += 1;
    }
    found
}

fn roots(space: &AtomSpace, atoms: impl Iterator<Item = Atom>) -> Value {
    list_of(atoms.filter(|atom| space.incoming_count(atom, None) == 0))
}

fn map_type(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let procedure = args.procedure(0)?;
    let space = args.space(2, vm)?;
    for atom in space.atoms_of_type(args.atom_type(1)?) {
        // An earlier call may have extracted it.
        if atom.is_stale() {
            continue;
        }
        let result = vm.call(procedure, &[atom.into()])?;
        if result.is_true() {
            return Ok(result);
        }
    }
    Ok(false.into())
}

fn extract(
    vm: &mut Vm,
    atoms: Vec<Atom>,
    remove: fn(&AtomSpace, &Atom) -> atomspace::Result<bool>,
) -> Result<Value> {
    let space = vm.context().space();
    if !space.is_read_only() {
        for atom in &atoms {
            remove(space, atom)?;
        }
    }
    Ok(false.into())
}
