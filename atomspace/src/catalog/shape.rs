//! Shapes: trees of link types whose leaves are columns. The links of one shape are a relation.

use smallvec::SmallVec;

use crate::store::{Atom, AtomSpace};
use crate::types::{Type, UnorderedLink};

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Shape {
    /// Any atom. Columns are numbered from left to right.
    Column,
    /// This atom, such as a relation's predicate.
    Label(Atom),
    Link(Type, Vec<Shape>),
}

/// The types of the links around a leaf, from the outermost in.
pub type Enclosing = SmallVec<[Type; 2]>;

/// The parts of a shape that are still to be matched, each with its atom. The next is last.
type Pending<'a> = SmallVec<[(&'a Shape, &'a Atom); 6]>;

impl Shape {
    pub fn column_count(&self) -> usize {
        match self {
            Self::Column => 1,
            Self::Label(_) => 0,
            Self::Link(_, members) => members.iter().map(Self::column_count).sum(),
        }
    }

    /// The type of the links themselves.
    pub fn link_type(&self) -> Type {
        match self {
            Self::Link(ty, _) => *ty,
            _ => unreachable!("a relation's shape is a link"),
        }
    }

    /// The links around a column. The one after the last stands for the link itself.
    pub fn enclosing(&self, mut column: usize) -> Enclosing {
        let mut types = Enclosing::new();
        let mut shape = self;
        while let Self::Link(ty, members) = shape {
            let Some(inner) = members.iter().find(|member| {
                let is_inside = column < member.column_count();
                column -= if is_inside { 0 } else { member.column_count() };
                is_inside
            }) else {
                break;
            };
            types.push(*ty);
            shape = inner;
        }
        types
    }

    /// A label that is a member of the link itself.
    pub fn label(&self) -> Option<&Atom> {
        let Self::Link(_, members) = self else {
            return None;
        };
        members.iter().find_map(|member| match member {
            Self::Label(label) => Some(label),
            _ => None,
        })
    }

    /// An upper bound on the links of this shape.
    pub fn estimate(&self, space: &AtomSpace) -> usize {
        let ty = self.link_type();
        match self.label() {
            Some(label) => space.estimate_incoming(label, ty),
            None => space.estimate_count(|other| other == ty),
        }
    }

    /// Every link of this shape, and some that are not.
    pub fn candidates(&self, space: &AtomSpace) -> Vec<Atom> {
        let ty = self.link_type();
        let mut links = Vec::new();
        match self.label() {
            Some(label) => space.append_incoming(label, ty, &mut links),
            None => links.extend(space.atoms_of_type(ty)),
        }
        links
    }

    /// Like `candidates` in a space without frames, but leaves the lazy links out.
    pub fn made_candidates(&self, space: &AtomSpace) -> Vec<Atom> {
        let ty = self.link_type();
        let Some(label) = self.label() else {
            return space.made_atoms_where(|other| other == ty);
        };
        let mut links = Vec::new();
        space.append_made_incoming(label, ty, &mut links);
        links
    }

    /// The atom of this shape whose columns have the next `ids`.
    pub fn find(&self, space: &AtomSpace, ids: &mut impl Iterator<Item = u32>) -> Option<Atom> {
        match self {
            Self::Column => Atom::from_number(ids.next()?),
            Self::Label(label) => Some(label.clone()),
            Self::Link(ty, shapes) => {
                let members = shapes.iter().map(|shape| shape.find(space, ids));
                space.find_link(*ty, &members.collect::<Option<SmallVec<[Atom; 4]>>>()?)
            }
        }
    }

    /// Whether a link has this shape.
    pub fn matches(&self, link: &Atom) -> bool {
        let mut has_row = false;
        self.for_each_row(link, &mut |_| has_row = true);
        has_row
    }

    /// Calls `found` with each row that a link gives. An unordered link gives one for each order.
    pub fn for_each_row<'a>(&'a self, link: &'a Atom, found: &mut impl FnMut(&[&'a Atom])) {
        let mut pending = Pending::new();
        pending.push((self, link));
        match_pending(pending, SmallVec::new(), found);
    }
}

fn match_pending<'a>(
    mut pending: Pending<'a>,
    mut row: SmallVec<[&'a Atom; 4]>,
    found: &mut impl FnMut(&[&'a Atom]),
) {
    while let Some((shape, atom)) = pending.pop() {
        match shape {
            Shape::Column => row.push(atom),
            Shape::Label(label) if label == atom || label.same_content(atom) => {}
            Shape::Link(ty, shapes)
                if atom.atom_type() == *ty && atom.members().len() == shapes.len() =>
            {
                if !ty.is_a(UnorderedLink) {
                    pending.extend(shapes.iter().zip(atom.members()).rev());
                    continue;
                }
                let mut members: SmallVec<[&Atom; 4]> = atom.members().iter().collect();
                for_each_permutation(&mut members, 0, &mut |members| {
                    let mut pending = pending.clone();
                    pending.extend(shapes.iter().zip(members.iter().copied()).rev());
                    match_pending(pending, row.clone(), found);
                });
                return;
            }
            Shape::Label(_) | Shape::Link(..) => return,
        }
    }
    found(&row);
}

fn for_each_permutation<T>(items: &mut [T], fixed: usize, visit: &mut dyn FnMut(&[T])) {
    if fixed == items.len() {
        visit(items);
    }
    for next in fixed..items.len() {
        items.swap(fixed, next);
        for_each_permutation(items, fixed + 1, visit);
        items.swap(fixed, next);
    }
}
