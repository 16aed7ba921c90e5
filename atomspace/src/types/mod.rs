//! The type hierarchy: a constant for each built-in type, and types declared at run time.

mod add_ons;
mod builtin;
mod declared;

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

pub use builtin::*;

use crate::error::{Error, Result};

const BUILTIN_COUNT: usize = TABLE.len();

/// The built-in types that some type descends from, itself included.
#[derive(Clone, Copy)]
struct Ancestors([u64; BUILTIN_COUNT.div_ceil(64)]);

impl Ancestors {
    const NONE: Self = Self([0; BUILTIN_COUNT.div_ceil(64)]);

    const fn include(&mut self, other: &Self) {
        let mut word = 0;
        while word < self.0.len() {
            self.0[word] |= other.0[word];
            word += 1;
        }
    }
}

static ANCESTORS: [Ancestors; BUILTIN_COUNT] = {
    let mut all = [Ancestors::NONE; BUILTIN_COUNT];
    let mut child = 0;
    while child < BUILTIN_COUNT {
        all[child].0[child / 64] |= 1 << (child % 64);
        let parents = TABLE[child].1;
        let mut parent = 0;
        while parent < parents.len() {
            let inherited = all[parents[parent].0 as usize];
            all[child].include(&inherited);
            parent += 1;
        }
        child += 1;
    }
    all
};

/// Hashes of the built-in names. Content hashes use these, so that the order of an unordered
/// link does not depend on how types are numbered.
static NAME_HASHES: [u64; BUILTIN_COUNT] = {
    let mut all = [0; BUILTIN_COUNT];
    let mut at = 0;
    while at < BUILTIN_COUNT {
        all[at] = hash_name(TABLE[at].0);
        at += 1;
    }
    all
};

const fn hash_name(name: &str) -> u64 {
    let mut hash = 0;
    let mut at = 0;
    while at < name.len() {
        hash = crate::hash::mix(hash, name.as_bytes()[at] as u64);
        at += 1;
    }
    hash
}

static BUILTIN_BY_NAME: LazyLock<foldhash::HashMap<&str, Type>> = LazyLock::new(|| {
    let all = || (0..BUILTIN_COUNT as u16).map(Type);
    // Later entries win: `Tag` is TagLink, and a long name beats any short one.
    all()
        .map(|ty| (ty.short_name(), ty))
        .chain(all().map(|ty| (ty.name(), ty)))
        .collect()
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

    /// Whether another process knows the type only after it has declared it too.
    pub(crate) fn needs_declaring(self) -> bool {
        usize::from(self.0) >= BUILTIN_COUNT && !add_ons::includes(self)
    }

    /// Every type, parents first.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..(BUILTIN_COUNT + declared::count()) as u16).map(Self)
    }

    /// The type's position in [`Type::all`]. It holds for one process only: store the name.
    pub(crate) const fn number(self) -> u16 {
        self.0
    }

    /// The inverse of [`Type::number`].
    pub(crate) fn from_number(number: u16) -> Option<Self> {
        (usize::from(number) < BUILTIN_COUNT + declared::count()).then_some(Self(number))
    }

    pub(crate) const fn from_stored(number: u16) -> Self {
        Self(number)
    }

    /// The long name, such as `ConceptNode`.
    pub fn name(self) -> &'static str {
        TABLE
            .get(usize::from(self.0))
            .map_or_else(|| &*declared::get(self).name, |row| row.0)
    }

    /// The name without a final `Node` or `Link`.
    pub fn short_name(self) -> &'static str {
        shorten(self.name())
    }

    /// For a built-in type: what its constructor takes, as in `atom key [default]`, and what it is for.
    pub fn help(self) -> Option<(&'static str, &'static str)> {
        HELP.get(usize::from(self.0)).copied()
    }

    /// The direct parents.
    pub fn parents(self) -> &'static [Self] {
        TABLE
            .get(usize::from(self.0))
            .map_or_else(|| &*declared::get(self).parents, |row| row.1)
    }

    /// Whether this type is `ancestor` or descends from it.
    #[inline]
    pub fn is_a(self, ancestor: Self) -> bool {
        let at = usize::from(ancestor.0);
        if at < BUILTIN_COUNT {
            self.ancestors().0[at / 64] >> (at % 64) & 1 == 1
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
        ANCESTORS
            .get(usize::from(self.0))
            .unwrap_or_else(|| &declared::get(self).builtin_ancestors)
    }

    #[inline]
    pub(crate) fn name_hash(self) -> u64 {
        NAME_HASHES
            .get(usize::from(self.0))
            .copied()
            .unwrap_or_else(|| declared::get(self).hash)
    }
}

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

fn nearest_name(name: &str) -> Option<&'static str> {
    Type::all()
        .flat_map(|ty| [ty.short_name(), ty.name()])
        .filter(|known| known.len().abs_diff(name.len()) <= 2)
        .map(|known| (strsim::osa_distance(known, name), known))
        .filter(|&(distance, _)| distance <= 2 && distance * 3 <= name.len())
        .min()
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
