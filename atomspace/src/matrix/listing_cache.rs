//! Lists the atoms of a type, with a key, or from a query, sorted by name.
//!
//! A session keeps its latest listings in an LRU cache, and edits them as the change log says.

use parking_lot::Mutex;

use super::Axis;
use super::axis::Origin;
use super::numbering::sorted_by_name;
use crate::Context;
use crate::error::{Error, Result};
use crate::query::Query;
use crate::store::{Atom, AtomSpace, Interest, TypeFilter, ValueFilter, ViewSubscription, rows};
use crate::tuning::MAX_CACHED_LISTINGS;
use crate::types::{Type, VariableNode};

/// Each of these gives its atoms once, in the order of their names.
impl Axis {
    /// The atoms of exactly this type, but for patterns. Listing them again reads only what has changed.
    pub fn of_type(context: &Context, ty: Type) -> Self {
        list(context, Selection::Type(ty))
    }

    pub(crate) fn of_type_and_subtypes(context: &Context, ty: Type) -> Self {
        list(context, Selection::TypeAndSubtypes(ty))
    }

    /// The atoms that have a value under `key`. Listing them again reads only what has changed.
    pub fn with_key(context: &Context, key: &Atom) -> Self {
        list(context, Selection::Key(key.clone()))
    }

    /// The groundings of a query's first variable.
    pub fn of_query(context: &mut Context, query: &Query) -> Result<Self> {
        let rows = query.groundings(context)?;
        if rows.width == 0 {
            return Err(Error::wrong_operand(
                "listing rows",
                "a query with a variable",
                &query.as_atom().into(),
            ));
        }
        let first_column = rows.cells.into_iter().step_by(rows.width);
        Ok(
            sorted_by_name(first_column.filter(Atom::is_closed).collect())
                .with_origin(Origin::Query),
        )
    }
}

fn list(context: &Context, selection: Selection) -> Axis {
    context
        .session()
        .extension::<ListingCache>()
        .list(context.space(), selection)
}

/// Which atoms are listed.
enum Selection {
    Type(Type),
    TypeAndSubtypes(Type),
    Key(Atom),
}

impl Selection {
    fn is_same_as(&self, other: &Self) -> bool {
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

    /// The changes that can alter the listing.
    fn interest(&self) -> Interest {
        match self {
            Self::Type(ty) => Interest::for_cache(TypeFilter::only(*ty), ValueFilter::None, 0),
            Self::TypeAndSubtypes(_) => Interest::for_cache(TypeFilter::ALL, ValueFilter::None, 0),
            Self::Key(key) => {
                Interest::for_cache(TypeFilter::NONE, ValueFilter::Owners(key.content_hash()), 0)
            }
        }
    }

    fn scan(&self, space: &AtomSpace) -> Axis {
        if let Self::Key(key) = self {
            space.make_owners(key);
            let mut owners = rows::owners(key);
            owners.retain(|atom| space.find(atom).as_ref() == Some(atom));
            return sorted_by_name(owners).with_origin(Origin::Key(key.clone()));
        }
        let atoms = space.atoms_where(|ty| self.admits_type(ty));
        sorted_by_name(atoms.filter(|atom| self.admits(atom)).collect()).with_origin(Origin::Type)
    }
}

struct Listing {
    /// The space's serial number. The cache must not keep the space alive.
    space: u64,
    selection: Selection,
    axis: Axis,
    /// The changes since `axis` was current.
    changes: ViewSubscription,
}

impl Listing {
    fn serves(&self, space: &AtomSpace, selection: &Selection) -> bool {
        self.space == space.serial() && self.selection.is_same_as(selection)
    }

    /// `None` if it has fallen too far behind.
    fn refreshed(mut self, space: &AtomSpace) -> Option<Self> {
        let mut changed = self.changes.changed_atoms()?;
        changed.retain(|atom| self.selection.admits_type(atom.atom_type()));
        let listed_copy = |atom: &Atom| space.find(atom).filter(|copy| self.selection.admits(copy));
        self.axis = self.axis.edited(changed, listed_copy);
        Some(self)
    }
}

#[derive(Default)]
struct ListingCache {
    /// The most recently used is last.
    listings: Mutex<Vec<Listing>>,
}

impl ListingCache {
    fn list(&self, space: &AtomSpace, selection: Selection) -> Axis {
        if let Some(axis) = self.refresh(space, &selection) {
            return axis;
        }
        // No lock is held here. A scan uses all cores, and a thread that waits for them may take
        // on work that needs this cache.
        let changes = space.subscribe_to_view(selection.interest());
        let axis = selection.scan(space);

        let mut listings = self.listings.lock();
        let evicted = match listings
            .iter()
            .position(|listing| listing.serves(space, &selection))
        {
            Some(twin) => Some(listings.remove(twin)),
            None if listings.len() == MAX_CACHED_LISTINGS => Some(listings.remove(0)),
            None => None,
        };
        listings.push(Listing {
            space: space.serial(),
            selection,
            axis: axis.clone(),
            changes,
        });
        // Dropping atoms can run foreign code, so the lock is released first.
        drop(listings);
        drop(evicted);
        axis
    }

    fn refresh(&self, space: &AtomSpace, selection: &Selection) -> Option<Axis> {
        let mut listings = self.listings.lock();
        let position = listings
            .iter()
            .position(|listing| listing.serves(space, selection))?;
        let listing = listings.remove(position).refreshed(space)?;
        let axis = listing.axis.clone();
        listings.push(listing);
        Some(axis)
    }
}
