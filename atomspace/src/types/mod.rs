//! The type hierarchy: a constant for each built-in type, and types declared at run time.
//!
//! A type may have several parents. [`Type::is_a`] is one bit test for a built-in ancestor.

mod add_ons;
mod builtin;
mod declared;

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

pub use builtin::*;

use crate::error::{Error, Result};

const BUILTIN_COUNT: usize = TABLE.len();

const ANCESTOR_WORDS: usize = BUILTIN_COUNT.div_ceil(64);

/// A bit set of the built-in types that some type descends from, itself included.
#[derive(Clone, Copy)]
struct Ancestors {
    words: [u64; ANCESTOR_WORDS],
}

impl Ancestors {
    const NONE: Self = Self { words: [0; _] };

    #[inline]
    const fn contains(&self, index: usize) -> bool {
        self.words[index / 64] >> (index % 64) & 1 == 1
    }

    const fn insert(&mut self, index: usize) {
        self.words[index / 64] |= 1 << (index % 64);
    }

    const fn include(&mut self, other: &Self) {
        let mut word = 0;
        while word < ANCESTOR_WORDS {
            self.words[word] |= other.words[word];
            word += 1;
        }
    }
}

/// The transitive closure of the parents. One pass does it, since parents come first in the table.
static ANCESTORS: [Ancestors; BUILTIN_COUNT] = {
    let mut all = [Ancestors::NONE; BUILTIN_COUNT];
    let mut child = 0;
    while child < BUILTIN_COUNT {
        all[child].insert(child);
        let mut parents = TABLE[child].parents;
        while let [parent, others @ ..] = parents {
            let inherited = all[parent.index()];
            all[child].include(&inherited);
            parents = others;
        }
        child += 1;
    }
    all
};

/// Hashes of the built-in names. Content hashes use these, so that the order of an unordered
/// link does not depend on how types are numbered.
static NAME_HASHES: [u64; BUILTIN_COUNT] = {
    let mut all = [0; BUILTIN_COUNT];
    let mut index = 0;
    while index < BUILTIN_COUNT {
        all[index] = hash_name(TABLE[index].name);
        index += 1;
    }
    all
};

const fn hash_name(name: &str) -> u64 {
    let mut hash = 0;
    let mut bytes = name.as_bytes();
    while let [byte, rest @ ..] = bytes {
        hash = crate::hash::mix(hash, *byte as u64);
        bytes = rest;
    }
    hash
}

static BUILTIN_BY_NAME: LazyLock<foldhash::HashMap<&str, Type>> = LazyLock::new(|| {
    let types = (0..BUILTIN_COUNT as u16).map(Type);
    // Later entries win: `Tag` is TagLink, and a long name beats any short one.
    let mut by_name = foldhash::HashMap::default();
    by_name.extend(types.clone().map(|ty| (ty.short_name(), ty)));
    by_name.extend(types.map(|ty| (ty.name(), ty)));
    by_name
});

/// The type of an atom or value. Types belong to the process, not to one space.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Type(u16);

impl Type {
    /// Finds a type by its long name (`ConceptNode`) or its short one (`Concept`).
    /// `str::parse` does the same, with an error that suggests a spelling.
    pub fn named(name: &str) -> Option<Self> {
        BUILTIN_BY_NAME
            .get(name)
            .copied()
            .or_else(|| declared::named(name))
            .or_else(|| add_ons::declare(name))
    }

    /// Declares a type of node or link. Declaring it again with the same parents is harmless.
    ///
    /// ```
    /// use atomese_atomspace::{Type, types};
    /// let city = Type::declare("CityNode", &[types::ConceptNode])?;
    /// assert!(city.is_a(types::Node));
    /// assert_eq!(Type::named("City"), Some(city));
    /// # Ok::<(), atomese_atomspace::Error>(())
    /// ```
    pub fn declare(name: &str, parents: &[Self]) -> Result<Self> {
        declared::declare(name, parents)
    }

    /// Like [`Self::declare`], for a declaration in stored data. If an add-on type of node has taken
    /// the name meanwhile, that type stands for the stored one, so that the data still opens.
    pub(crate) fn declare_stored(name: &str, parents: &[Self]) -> Result<Self> {
        let is_node = |ty: &Self| ty.is_a(Node);
        Self::declare(name, parents).or_else(|refusal| match declared::named(name) {
            Some(known)
                if known.name() == name
                    && add_ons::includes(known)
                    && is_node(&known)
                    && parents.iter().any(is_node) =>
            {
                Ok(known)
            }
            _ => Err(refusal),
        })
    }

    /// Whether another process knows the type only after it has declared it too.
    pub(crate) fn needs_declaring(self) -> bool {
        !self.is_builtin() && !add_ons::includes(self)
    }

    /// Every type, parents first.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..Self::count() as u16).map(Self)
    }

    /// How many types there are. It only grows.
    pub(crate) fn count() -> usize {
        BUILTIN_COUNT + declared::count()
    }

    /// The type's position in [`Type::all`]. It holds for one process only: store the name.
    pub(crate) const fn number(self) -> u16 {
        self.0
    }

    /// The inverse of [`Type::number`].
    pub(crate) fn from_number(number: u16) -> Option<Self> {
        (usize::from(number) < BUILTIN_COUNT + declared::count()).then_some(Self(number))
    }

    #[inline]
    const fn index(self) -> usize {
        self.0 as usize
    }

    #[inline]
    fn is_builtin(self) -> bool {
        self.index() < BUILTIN_COUNT
    }

    /// Like `from_number`, for a number that is known to be a type's.
    pub(crate) const fn from_stored(number: u16) -> Self {
        Self(number)
    }

    /// The long name, such as `ConceptNode`.
    pub fn name(self) -> &'static str {
        match TABLE.get(self.index()) {
            Some(builtin) => builtin.name,
            None => &declared::get(self).name,
        }
    }

    /// The name without a final `Node` or `Link`.
    pub fn short_name(self) -> &'static str {
        shorten(self.name())
    }

    /// For a built-in type: what its constructor takes, as in `atom key [default]`, and what it is
    /// for.
    pub fn help(self) -> Option<(&'static str, &'static str)> {
        let builtin = TABLE.get(self.index())?;
        Some((builtin.usage, builtin.help))
    }

    /// The direct parents.
    pub fn parents(self) -> &'static [Self] {
        match TABLE.get(self.index()) {
            Some(builtin) => builtin.parents,
            None => &declared::get(self).parents,
        }
    }

    /// Whether this type is `ancestor` or descends from it.
    #[inline]
    pub fn is_a(self, ancestor: Self) -> bool {
        if ancestor.is_builtin() {
            self.ancestors().contains(ancestor.index())
        } else {
            self == ancestor || (self > ancestor && declared::get(self).descends_from(ancestor))
        }
    }

    /// Whether this is one of the types, or descends from one.
    #[inline]
    pub fn is_any(self, ancestors: &[Self]) -> bool {
        ancestors.iter().any(|&ancestor| self.is_a(ancestor))
    }

    #[inline]
    fn ancestors(self) -> &'static Ancestors {
        match ANCESTORS.get(self.index()) {
            Some(ancestors) => ancestors,
            None => &declared::get(self).builtin_ancestors,
        }
    }

    #[inline]
    pub(crate) fn name_hash(self) -> u64 {
        match NAME_HASHES.get(self.index()) {
            Some(&hash) => hash,
            None => declared::get(self).hash,
        }
    }
}

/// A name without its final `Node` or `Link`.
fn shorten(name: &str) -> &str {
    let stem = name
        .strip_suffix("Node")
        .or_else(|| name.strip_suffix("Link"));
    stem.filter(|stem| !stem.is_empty()).unwrap_or(name)
}

impl FromStr for Type {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::named(name).ok_or_else(|| Error::UnknownType {
            name: crate::error::excerpt(name),
            suggestion: nearest_name(name),
        })
    }
}

/// The name that is at most two typing mistakes away, and fewer for a short one.
fn nearest_name(name: &str) -> Option<&'static str> {
    Type::all()
        .flat_map(|ty| [ty.short_name(), ty.name()])
        .filter(|known| known.len().abs_diff(name.len()) <= 2)
        .map(|known| (strsim::osa_distance(known, name), known))
        .filter(|&(distance, _)| distance <= 2 && distance * 3 <= name.len())
        // A letter is more often left out than replaced.
        .min_by_key(|&(distance, known)| (distance, std::cmp::Reverse(known.len()), known))
        .map(|(_, known)| known)
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
