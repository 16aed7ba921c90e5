//! The registry of types declared at run time. Reading a known type takes no lock.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, OnceLock};

use parking_lot::RwLock;

use super::{
    Ancestors, BUILTIN_BY_NAME, BUILTIN_COUNT, Link, Node, Type, add_ons, hash_name, shorten,
};
use crate::error::{Error, Result, excerpt};
use crate::limits::MAX_DECLARED_TYPES;

pub(super) struct Declared {
    pub name: Box<str>,
    pub parents: Box<[Type]>,
    pub hash: u64,
    pub builtin_ancestors: Ancestors,
    /// Sorted.
    declared_ancestors: Box<[Type]>,
}

impl Declared {
    pub fn descends_from(&self, ancestor: Type) -> bool {
        self.declared_ancestors.binary_search(&ancestor).is_ok()
    }
}

// Types belong to the process, since an atom holds only its type's number and may pass between
// spaces. A slot of `TYPES` is filled before `COUNT` and `BY_NAME` tell of it.
static TYPES: [OnceLock<Box<Declared>>; MAX_DECLARED_TYPES] =
    [const { OnceLock::new() }; MAX_DECLARED_TYPES];
static COUNT: AtomicUsize = AtomicUsize::new(0);
static BY_NAME: LazyLock<RwLock<foldhash::HashMap<&str, Type>>> = LazyLock::new(RwLock::default);

pub(super) fn count() -> usize {
    COUNT.load(Ordering::Acquire)
}

pub(super) fn get(ty: Type) -> &'static Declared {
    TYPES[ty.index() - BUILTIN_COUNT]
        .get()
        .expect("a type is stored before it is named")
}

pub(super) fn named(name: &str) -> Option<Type> {
    BY_NAME.read().get(name).copied()
}

fn refusal(name: &str, reason: impl Into<String>) -> Error {
    Error::BadDeclaration {
        name: excerpt(name),
        reason: reason.into(),
    }
}

fn check_declaration(name: &str, parents: &[Type]) -> Result<()> {
    let is_name_part = |character: char| character.is_alphanumeric() || "_-".contains(character);
    if !name.starts_with(char::is_alphabetic) || !name.chars().all(is_name_part) {
        return Err(refusal(
            name,
            "a name is a letter followed by letters, digits, `_` and `-`",
        ));
    }

    let is_node = parents.iter().any(|parent| parent.is_a(Node));
    let is_link = parents.iter().any(|parent| parent.is_a(Link));
    if is_node == is_link {
        return Err(refusal(name, "it must descend from either Node or Link"));
    }
    for parent in parents {
        if !parent.is_any(&[Node, Link, super::Sig]) {
            let reason = format!("its parent {parent} is not a node, link or trait type");
            return Err(refusal(name, reason));
        }
    }
    Ok(())
}

fn is_same_set(a: &[Type], b: &[Type]) -> bool {
    a.iter().all(|ty| b.contains(ty)) && b.iter().all(|ty| a.contains(ty))
}

pub(super) fn declare(name: &str, parents: &[Type]) -> Result<Type> {
    check_declaration(name, parents)?;

    let mut by_name = BY_NAME.write();
    if let Some(&known) = BUILTIN_BY_NAME.get(name).or_else(|| by_name.get(name)) {
        // Merely naming an add-on type declares it, perhaps before a script does so itself.
        let is_implied =
            add_ons::includes(known) && parents.iter().all(|&parent| known.is_a(parent));
        if known.name() == name && (is_implied || is_same_set(known.parents(), parents)) {
            return Ok(known);
        }
        let reason = format!("it already names {known}, a child of {:?}", known.parents());
        return Err(refusal(name, reason));
    }

    let position = count();
    let slot = TYPES.get(position).ok_or(Error::Limit {
        what: "types declared at run time",
        limit: MAX_DECLARED_TYPES,
    })?;
    let declared = slot.get_or_init(|| Box::new(describe(name, parents)));
    COUNT.store(position + 1, Ordering::Release);
    let ty = Type((BUILTIN_COUNT + position) as u16);
    by_name.insert(&declared.name, ty);
    by_name.entry(shorten(&declared.name)).or_insert(ty);
    Ok(ty)
}

fn describe(name: &str, parents: &[Type]) -> Declared {
    let mut builtin_ancestors = Ancestors::NONE;
    let mut declared_ancestors = Vec::new();
    for &parent in parents {
        builtin_ancestors.include(parent.ancestors());
        if !parent.is_builtin() {
            declared_ancestors.push(parent);
            declared_ancestors.extend(&get(parent).declared_ancestors);
        }
    }
    declared_ancestors.sort_unstable();
    declared_ancestors.dedup();
    Declared {
        name: name.into(),
        parents: parents.into(),
        hash: hash_name(name),
        builtin_ancestors,
        declared_ancestors: declared_ancestors.into(),
    }
}
