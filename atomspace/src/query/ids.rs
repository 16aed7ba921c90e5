//! Typed numbers for the parts of a pattern and of a plan, and the tables that they index.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Index, IndexMut};

use smallvec::{SmallVec, smallvec};

/// A position in one kind of table.
pub(crate) trait TableId: Copy {
    fn new(index: usize) -> Self;
    fn index(self) -> usize;
}

macro_rules! table_ids {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(crate) struct $name(u32);

        impl TableId for $name {
            #[inline]
            fn new(index: usize) -> Self {
                Self(index as u32)
            }

            #[inline]
            fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

table_ids! {
    /// A variable of a pattern. The query's own come first, so their index is their column.
    VariableId;
    /// A term of a pattern that matches only one atom.
    ConstantId;
    /// A clause of a pattern that is searched for in the space.
    ClauseId;
    /// A clause of a pattern that is evaluated.
    TestId;
    /// A step at the top level of a plan.
    StepId;
}

/// A vector that is indexed by one type of id.
#[derive(Clone)]
pub(crate) struct IdVec<I, T> {
    items: Vec<T>,
    id: PhantomData<I>,
}

impl<I: TableId, T> IdVec<I, T> {
    /// Appends an item, and returns its id.
    pub fn push(&mut self, item: T) -> I {
        let id = I::new(self.items.len());
        self.items.push(item);
        id
    }

    pub fn truncate(&mut self, len: usize) {
        self.items.truncate(len);
    }

    pub fn ids(&self) -> impl Iterator<Item = I> + use<I, T> {
        (0..self.items.len()).map(I::new)
    }
}

impl<I, T> Default for IdVec<I, T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<I, T> From<Vec<T>> for IdVec<I, T> {
    fn from(items: Vec<T>) -> Self {
        Self {
            items,
            id: PhantomData,
        }
    }
}

impl<I, T> FromIterator<T> for IdVec<I, T> {
    fn from_iter<Items: IntoIterator<Item = T>>(items: Items) -> Self {
        Vec::from_iter(items).into()
    }
}

impl<I, T> Deref for IdVec<I, T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.items
    }
}

impl<I: TableId, T> Index<I> for IdVec<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, id: I) -> &T {
        &self.items[id.index()]
    }
}

impl<I: TableId, T> IndexMut<I> for IdVec<I, T> {
    #[inline]
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.items[id.index()]
    }
}

/// One item for each variable of a pattern. Most patterns need no allocation for it.
#[derive(Clone)]
pub(crate) struct PerVariable<T> {
    items: SmallVec<[T; 8]>,
}

impl<T: Clone> PerVariable<T> {
    #[inline]
    pub fn filled(item: T, variables: usize) -> Self {
        Self {
            items: smallvec![item; variables],
        }
    }
}

impl<T> Deref for PerVariable<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.items
    }
}

impl<T> DerefMut for PerVariable<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items
    }
}

impl<T> Index<VariableId> for PerVariable<T> {
    type Output = T;

    #[inline]
    fn index(&self, variable: VariableId) -> &T {
        &self.items[variable.index()]
    }
}

impl<T> IndexMut<VariableId> for PerVariable<T> {
    #[inline]
    fn index_mut(&mut self, variable: VariableId) -> &mut T {
        &mut self.items[variable.index()]
    }
}
