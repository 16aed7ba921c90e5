//! The atoms of a type or with a key, which a session keeps sorted by following the change log.

use std::fmt;

use parking_lot::Mutex;

use super::Axis;
use super::axis::Origin;
use super::numbering::in_order;
use crate::store::{Atom, AtomSpace, Interest, TypeFilter, ValueFilter, ViewSubscription, rows};
use crate::types::{Type, VariableNode};

const MAX_LISTINGS: usize = 16;

/// Which atoms are listed.
#[derive(Clone)]
pub enum Selection {
    Type(Type),
    TypeAndSubtypes(Type),
    Key(Atom),
}

impl Selection {
    fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Type(a), Self::Type(b))
            | (Self::TypeAndSubtypes(a), Self::TypeAndSubtypes(b)) => a == b,
            (Self::Key(a), Self::Key(b)) => a.same_content(b),
            _ => false,
        }
    }

    fn admits_type(&self, ty: Type) -> bool {
        match *self {
            Self::Type(wanted) => ty == wanted,
            Self::TypeAndSubtypes(wanted) => ty.is_a(wanted),
            Self::Key(_) => true,
        }
    }

    fn admits(&self, atom: &Atom) -> bool {
        match self {
            Self::Type(ty) | Self::TypeAndSubtypes(ty) => {
                self.admits_type(atom.atom_type()) && (ty.is_a(VariableNode) || atom.is_closed())
            }
            Self::Key(key) => rows::is_owner(atom, key),
        }
    }

    fn interest(&self) -> Interest {
        let (types, values) = match self {
            Self::Type(ty) => (TypeFilter::only(*ty), ValueFilter::None),
            Self::TypeAndSubtypes(_) => (TypeFilter::ALL, ValueFilter::None),
            Self::Key(key) => (TypeFilter::NONE, ValueFilter::Owners(key.content_hash())),
        };
        Interest::for_cache(types, values, 0)
    }

    fn list(&self, space: &AtomSpace) -> Axis {
        if let Self::Key(key) = self {
            let mut owners = rows::owners(key);
            owners.retain(|atom| space.find(atom).as_ref() == Some(atom));
            return in_order(owners).chosen_as(Origin::Owners(key.clone()));
        }
        let atoms = space.atoms_where(|ty| self.admits_type(ty));
        in_order(atoms.filter(|atom| self.admits(atom)).collect()).chosen_as(Origin::Listed)
    }
}

struct Listing {
    space: u64,
    selection: Selection,
    axis: Axis,
    changes: ViewSubscription,
}

impl Listing {
    /// `None` if it has fallen too far behind.
    fn caught_up(mut self, space: &AtomSpace) -> Option<Self> {
        let mut changed = self.changes.changed_atoms()?;
        changed.retain(|atom| self.selection.admits_type(atom.atom_type()));
        let listed_copy = |atom: &Atom| space.find(atom).filter(|copy| self.selection.admits(copy));
        self.axis = self.axis.edited(changed, listed_copy);
        Some(self)
    }
}

/// The listing that was used last is at the end.
#[derive(Default)]
pub(crate) struct ListingCache(Mutex<Vec<Listing>>);

impl ListingCache {
    pub(super) fn list(&self, space: &AtomSpace, selection: Selection) -> Axis {
        let is_wanted =
            |listing: &Listing| listing.space == space.serial() && listing.selection.is(&selection);
        let mut listings = self.0.lock();
        if let Some(position) = listings.iter().position(is_wanted)
            && let Some(listing) = listings.remove(position).caught_up(space)
        {
            let axis = listing.axis.clone();
            listings.push(listing);
            return axis;
        }
        // Listing uses all cores, and a thread that waits for them may take up another search.
        drop(listings);
        let changes = space.subscribe_to_view(selection.interest());
        let axis = selection.list(space);

        let mut listings = self.0.lock();
        let is_full = listings.len() == MAX_LISTINGS;
        let evicted = listings.iter().position(is_wanted).or(is_full.then_some(0));
        let evicted = evicted.map(|position| listings.remove(position));
        listings.push(Listing {
            space: space.serial(),
            selection,
            axis: axis.clone(),
            changes,
        });
        drop(listings);
        drop(evicted);
        axis
    }
}

impl fmt::Debug for ListingCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ListingCache")
    }
}
