//! What a goal does with each of its variables, which decides where in a plan it may stand.

use smallvec::SmallVec;

use super::pattern::{Goal, Pattern};
use crate::stack::deep;

/// Variables by number. One may come several times.
pub type Variables = SmallVec<[usize; 4]>;

/// Nothing inside a negation counts as searched or tested, since no row keeps what it grounds.
#[derive(Default)]
pub struct Uses {
    /// Those that one of its clauses may ground.
    pub searched: Variables,
    /// Those that its clauses ground in every solution.
    pub certain: Variables,
    /// Those of its tests.
    pub tested: Variables,
    /// Those that it reads before it has grounded them itself.
    pub needed: Variables,
}

impl Uses {
    /// Every variable of the goal.
    pub fn mentioned(self) -> Variables {
        self.searched.into_iter().chain(self.needed).collect()
    }

    fn extend(&mut self, other: &Self) {
        self.searched.extend_from_slice(&other.searched);
        self.tested.extend_from_slice(&other.tested);
        self.needed.extend_from_slice(&other.needed);
    }
}

impl Pattern {
    pub(super) fn uses(&self, goal: &Goal) -> Uses {
        let mut uses = Uses::default();
        let parts = goal.parts().iter().map(|part| deep(|| self.uses(part)));
        match goal {
            Goal::Match(clause) => {
                uses.searched
                    .extend_from_slice(&self.clauses[*clause].variables);
                uses.certain
                    .extend_from_slice(&self.clauses[*clause].certain_variables);
            }
            Goal::Alike(terms) => {
                for term in terms {
                    uses.searched.extend(term.variables());
                    uses.certain.extend(term.certain_variables());
                }
            }
            Goal::Test(test) => {
                uses.tested.extend_from_slice(&self.tests[*test].variables);
                uses.needed.clone_from(&uses.tested);
            }
            Goal::Claim(variable) => uses.needed.push(*variable),
            Goal::Not(_) => uses.needed.extend(parts.flat_map(Uses::mentioned)),
            Goal::All(_) => {
                for part in parts {
                    uses.extend(&part);
                    uses.certain.extend(part.certain);
                }
                uses.needed
                    .retain(|variable| !uses.certain.contains(variable));
            }
            Goal::Sequence(_) => {
                for mut part in parts {
                    part.needed
                        .retain(|variable| !uses.certain.contains(variable));
                    uses.extend(&part);
                    uses.certain.extend(part.certain);
                }
            }
            Goal::Any(_) | Goal::First(_) => {
                for (position, part) in parts.enumerate() {
                    uses.extend(&part);
                    if position == 0 {
                        uses.certain = part.certain;
                    } else {
                        uses.certain
                            .retain(|variable| part.certain.contains(variable));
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
