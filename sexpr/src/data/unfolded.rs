//! How large data would be if nothing in them were shared. A few pairs can stand for vast trees,
//! which are then refused without being walked.

use atomspace::Atom;
use hashbrown::HashMap;

use super::Value;

impl Value {
    /// At least how many items lie in this and in the lists and vectors inside it.
    pub(crate) fn unfolded_items(&self) -> usize {
        Unfolding::default().data(self)
    }

    /// The same, with the members of links and of link values.
    pub(crate) fn unfolded_parts(&self) -> usize {
        Unfolding {
            opens_atomese: true,
            ..Unfolding::default()
        }
        .data(self)
    }
}

#[derive(Default)]
struct Unfolding {
    opens_atomese: bool,
    by_address: HashMap<usize, usize>,
    links: HashMap<Atom, usize>,
}

impl Unfolding {
    fn sum<T>(&mut self, items: &[T], size: fn(&mut Self, &T) -> usize) -> usize {
        stacker::maybe_grow(64 << 10, 2 << 20, || {
            items
                .iter()
                .map(|item| size(self, item))
                .fold(1, usize::saturating_add)
        })
    }

    fn once(&mut self, address: usize, size: impl FnOnce(&mut Self) -> usize) -> usize {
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
        match (value, value.container()) {
            (Value::Atom(atom), _) if self.opens_atomese => self.atom(atom),
            (Value::Atomese(value), _) if self.opens_atomese => self.atomese(value),
            (_, Some((address, _))) => self.once(address, |this| {
                let items = value.list_items().or_else(|| value.vector_items());
                this.sum(&items.unwrap_or_default(), Self::data)
            }),
            _ => 1,
        }
    }

    fn atomese(&mut self, value: &atomspace::Value) -> usize {
        match (value.as_atom(), value.as_values()) {
            (Some(atom), _) => self.atom(atom),
            (_, Some(members @ [_, ..])) => self.once(members.as_ptr().addr(), |this| {
                this.sum(members, Self::atomese)
            }),
            _ => 1,
        }
    }

    fn atom(&mut self, atom: &Atom) -> usize {
        if atom.members().is_empty() {
            return 1;
        }
        self.links.get(atom).copied().unwrap_or_else(|| {
            let size = self.sum(atom.members(), Self::atom);
            *self.links.entry(atom.clone()).or_insert(size)
        })
    }
}
