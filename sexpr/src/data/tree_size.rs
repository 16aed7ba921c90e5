//! The size that data would have as a tree, with nothing shared.
//!
//! A few dozen pairs can stand for a tree that is too large to print or flatten. The size is
//! memoised for each shared part, so such a tree is refused without being walked.

use atomspace::Atom;
use hashbrown::HashMap;

use super::Value;
use crate::stack::grow_stack;

impl Value {
    /// A lower bound on the items in this value and in the lists and vectors inside it.
    pub(crate) fn tree_size(&self) -> usize {
        Sizer::default().data(self)
    }

    /// As [`Value::tree_size`], and also counts the members of links and of link values.
    pub(crate) fn tree_size_with_atoms(&self) -> usize {
        Sizer {
            counts_members: true,
            ..Sizer::default()
        }
        .data(self)
    }
}

#[derive(Default)]
struct Sizer {
    counts_members: bool,
    by_address: HashMap<usize, usize>,
    links: HashMap<Atom, usize>,
}

impl Sizer {
    fn sum<T>(&mut self, items: &[T], size: fn(&mut Self, &T) -> usize) -> usize {
        grow_stack(|| {
            items
                .iter()
                .map(|item| size(self, item))
                .fold(1, usize::saturating_add)
        })
    }

    fn memoised(&mut self, address: usize, size: impl FnOnce(&mut Self) -> usize) -> usize {
        if let Some(&known) = self.by_address.get(&address) {
            return known;
        }
        // A cycle that leads back here adds nothing.
        self.by_address.insert(address, 0);
        let size = size(self);
        self.by_address.insert(address, size);
        size
    }

    fn data(&mut self, value: &Value) -> usize {
        match (value, value.container_address()) {
            (Value::Atom(atom), _) if self.counts_members => self.atom(atom),
            (Value::Atomese(value), _) if self.counts_members => self.atomese(value),
            (_, Some(address)) => self.memoised(address, |this| {
                let items = value.list_items().or_else(|| value.vector_items());
                this.sum(&items.unwrap_or_default(), Self::data)
            }),
            _ => 1,
        }
    }

    fn atomese(&mut self, value: &atomspace::Value) -> usize {
        match (value.as_atom(), value.as_values()) {
            (Some(atom), _) => self.atom(atom),
            (_, Some(members @ [_, ..])) => self.memoised(members.as_ptr().addr(), |this| {
                this.sum(members, Self::atomese)
            }),
            _ => 1,
        }
    }

    fn atom(&mut self, atom: &Atom) -> usize {
        if atom.members().is_empty() {
            return 1;
        }
        if let Some(&known) = self.links.get(atom) {
            return known;
        }
        let size = self.sum(atom.members(), Self::atom);
        self.links.insert(atom.clone(), size);
        size
    }
}
