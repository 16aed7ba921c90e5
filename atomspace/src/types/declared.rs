//! The registry of types declared at run time. Reading a known type takes no lock.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, OnceLock};

use parking_lot::RwLock;

use super::{Ancestors, BUILTIN_BY_NAME, BUILTIN_COUNT, Link, Node, Type, hash_name, shorten};
use crate::error::{Error, Result, excerpt};
use crate::limits::DECLARED_TYPES;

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

static TYPES: [OnceLock<Box<Declared>>; DECLARED_TYPES] =
    [const { OnceLock::new() }; DECLARED_TYPES];
static COUNT: AtomicUsize = AtomicUsize::new(0);
static BY_NAME: LazyLock<RwLock<foldhash::HashMap<&str, Type>>> = LazyLock::new(RwLock::default);

pub(super) fn count() -> usize {
    COUNT.load(Ordering::Acquire)
}

pub(super) fn get(ty: Type) -> &'static Declared {
    TYPES[usize::from(ty.0) - BUILTIN_COUNT]
        .get()
        .expect("a type is stored before it is named")
}

pub(super) fn named(name: &str) -> Option<Type> {
    BY_NAME.read().get(name).copied()
}

pub(super) fn declare(name: &str, parents: &[Type]) -> Result<Type> {
    let refuse = |reason: String| {
        Err(Error::BadDeclaration {
            name: excerpt(name),
            reason,
        })
    };
    let is_plain = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
    if !name.starts_with(char::is_alphabetic) || !name.chars().all(is_plain) {
        return refuse("a name is a letter followed by letters, digits, `_` and `-`".into());
    }
    let descends = |root| parents.iter().any(|parent| parent.is_a(root));
    if descends(Node) == descends(Link) {
        return refuse("it must descend from either Node or Link".into());
    }
    if let Some(parent) = parents
        .iter()
        .find(|p| !p.is_any(&[Node, Link, super::Sig]))
    {
        return refuse(format!(
            "its parent {parent} is not a node, link or trait type"
        ));
    }

    let mut by_name = BY_NAME.write();
    if let Some(&known) = BUILTIN_BY_NAME.get(name).or_else(|| by_name.get(name)) {
        let same_parents = parents
            .iter()
            .all(|parent| known.parents().contains(parent))
            && known
                .parents()
                .iter()
                .all(|parent| parents.contains(parent));
        if known.name() == name && same_parents {
            return Ok(known);
        }
        return refuse(format!(
            "it already names {known}, a child of {:?}",
            known.parents()
        ));
    }
    let position = count();
    let slot = TYPES.get(position).ok_or(Error::Limit {
        what: "types declared at run time",
        limit: DECLARED_TYPES,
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
        if usize::from(parent.0) >= BUILTIN_COUNT {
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
