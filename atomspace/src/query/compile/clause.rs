//! Data clauses, with the index lookups by which their candidates can be found.
//!
//! The store's index is the incoming set: each atom knows the links that contain it. So any part of
//! a clause that stands for one known atom is an *anchor*. A lookup starts there, and follows
//! incoming sets up a *path* to the top of the clause. In `(Edge knows (List $a $b))` the path from
//! `knows` is `Edge`, and the path from a grounded `$a` is `List`, `Edge`.

use smallvec::{SmallVec, smallvec};

use super::term::Term;
use crate::query::ids::{IdVec, VariableId};
use crate::store::scope::Variable;
use crate::tuning::MAX_TABULATED_WAYS;
use crate::types::Type;

/// A clause that is searched for in the space.
pub(crate) struct DataClause {
    pub term: Term,
    /// Each variable once. These are the columns of the clause's table.
    pub variables: Vec<VariableId>,
    /// The variables that every match grounds.
    pub certain_variables: Vec<VariableId>,
    /// An anchor comes after the anchors inside it.
    pub anchors: Vec<Anchor>,
    /// Whether its matches can be put in a table: each atom gives few, and they are stored atoms.
    pub is_tabular: bool,
    /// Whether two matches can give the same groundings.
    pub may_repeat: bool,
}

/// A part of a clause that stands for one atom, once its variables are grounded.
pub(crate) struct Anchor {
    pub variables: SmallVec<[VariableId; 2]>,
    /// The links above it, outermost first.
    pub path: Vec<PathStep>,
    /// Whether the anchor is the variable of a [`Term::Named`], and not the term that it names.
    pub is_name: bool,
}

/// One link on the path between an anchor and the top of its clause.
#[derive(Clone, Copy)]
pub(crate) struct PathStep {
    pub ty: Type,
    /// The position among the link term's members at which the path goes on.
    pub position: usize,
    /// Whether it has that position in each match too. A Glob or an unordered link can move it.
    pub is_position_fixed: bool,
}

impl DataClause {
    pub fn new(term: Term, all_variables: &IdVec<VariableId, Variable>) -> Self {
        // An upper bound on the ways in which the term can match one atom.
        let mut ways: usize = 1;
        let mut may_repeat = false;
        term.walk(&mut |part| match part {
            Term::Link(link) if link.is_unordered => {
                ways = (1..=link.members.len()).fold(ways, usize::saturating_mul);
                may_repeat = true;
            }
            Term::Glob(_) | Term::Scope { .. } | Term::Choice(_) => {
                ways = usize::MAX;
                may_repeat = true;
            }
            Term::Wildcard(_) => may_repeat = true,
            _ => {}
        });

        let mut anchors = Vec::new();
        find_anchors(&term, &mut Vec::new(), &mut anchors);

        let variables = term.variables();
        let has_glob = variables.iter().any(|&id| all_variables[id].is_glob());
        Self {
            is_tabular: ways <= MAX_TABULATED_WAYS && !variables.is_empty() && !has_glob,
            certain_variables: term.certain_variables(),
            term,
            variables,
            anchors,
            may_repeat,
        }
    }

    /// The part of the clause at the end of an anchor's path.
    pub fn term_at(&self, anchor: &Anchor) -> &Term {
        let mut term = self.term.unwrapped();
        for step in &anchor.path {
            term = term.parts()[step.position].unwrapped();
        }
        term
    }
}

/// Appends the anchors in a term, and says whether the term is one itself.
fn find_anchors(term: &Term, path: &mut Vec<PathStep>, anchors: &mut Vec<Anchor>) -> bool {
    let is_anchor = match term {
        Term::Constant(_) | Term::Variable(_) => true,
        Term::Named(variable, inner) => {
            anchors.push(Anchor {
                variables: smallvec![*variable],
                path: path.clone(),
                is_name: true,
            });
            return find_anchors(inner, path, anchors);
        }
        Term::Scope { term, .. } => {
            // The parts of a scope are anchors. The whole is not, since it matches up to renaming.
            if find_anchors(term, path, anchors) {
                anchors.pop();
            }
            false
        }
        Term::Link(link) => {
            let mut all_are_anchors = true;
            for (position, member) in link.members.iter().enumerate() {
                path.push(PathStep {
                    ty: link.ty,
                    position,
                    is_position_fixed: !link.is_unordered && !link.has_glob,
                });
                all_are_anchors &= find_anchors(member, path, anchors);
                path.pop();
            }
            all_are_anchors
        }
        _ => false,
    };
    if is_anchor {
        anchors.push(Anchor {
            variables: term.variables().into(),
            path: path.clone(),
            is_name: false,
        });
    }
    is_anchor
}
