//! Binding analysis: which variables a goal grounds, and which it needs to be grounded already.
//!
//! This decides where in a plan the goal may stand.

use smallvec::SmallVec;

use super::pattern::{Goal, Pattern};
use crate::query::ids::VariableId;
use crate::stack::deep;

/// A list of variables. One may come several times.
pub(crate) type Variables = SmallVec<[VariableId; 4]>;

/// What a goal does with its variables. All that a negation mentions counts as `needed`, since no
/// row keeps what is grounded inside it.
#[derive(Default)]
pub(crate) struct Uses {
    /// The variables that one of its clauses may ground.
    pub searched: Variables,
    /// The variables that its clauses ground in every solution.
    pub certain: Variables,
    /// The variables of its tests.
    pub tested: Variables,
    /// The variables that it reads before it has grounded them itself.
    pub needed: Variables,
}

impl Uses {
    /// Every variable of the goal.
    pub fn mentioned(self) -> Variables {
        self.searched.into_iter().chain(self.needed).collect()
    }

    /// Adds the uses of a part, except for `certain`, which depends on the connective.
    fn include(&mut self, part: &Self) {
        self.searched.extend_from_slice(&part.searched);
        self.tested.extend_from_slice(&part.tested);
        self.needed.extend_from_slice(&part.needed);
    }
}

impl Pattern {
    pub fn uses(&self, goal: &Goal) -> Uses {
        let mut uses = Uses::default();
        let parts = goal.parts().iter().map(|part| deep(|| self.uses(part)));
        match goal {
            Goal::Match(clause) => {
                let clause = &self.clauses[*clause];
                uses.searched.extend_from_slice(&clause.variables);
                uses.certain.extend_from_slice(&clause.certain_variables);
            }
            Goal::Unify { term, .. } => {
                uses.searched.extend(term.variables());
                uses.certain.extend(term.certain_variables());
            }
            Goal::Test(test) => {
                uses.tested.extend_from_slice(&self.tests[*test].variables);
                uses.needed.clone_from(&uses.tested);
            }
            Goal::Call(variable) => uses.needed.push(*variable),
            Goal::Not(_) => uses.needed.extend(parts.flat_map(Uses::mentioned)),
            Goal::All(_) => {
                for part in parts {
                    uses.include(&part);
                    uses.certain.extend(part.certain);
                }
                uses.needed.retain(|id| !uses.certain.contains(id));
            }
            Goal::Sequence(_) => {
                for mut part in parts {
                    part.needed.retain(|id| !uses.certain.contains(id));
                    uses.include(&part);
                    uses.certain.extend(part.certain);
                }
            }
            Goal::Any(_) | Goal::First(_) => {
                for (position, part) in parts.enumerate() {
                    uses.include(&part);
                    if position == 0 {
                        uses.certain = part.certain;
                    } else {
                        uses.certain.retain(|id| part.certain.contains(id));
                    }
                }
                // Which branch is the first to succeed depends on all that is grounded.
                if matches!(goal, Goal::First(_)) {
                    uses.needed.extend_from_slice(&uses.searched);
                }
            }
        }
        uses
    }
}
