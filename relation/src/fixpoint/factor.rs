//! Splits rules of three literals or more, by naming a part of the body as a relation of its own.
//!
//! In `sg(x, y) ← edge(a, x), sg(a, b), edge(b, y)`, many `a` give the same `x` and `b`. With
//! `part(x, b) ← edge(a, x), sg(a, b)`, each such pair is joined with the last clause only once.

use std::sync::Arc;

use super::{Literal, Program, Rule};
use crate::query::{Clause, Role, Variable};
use crate::relation::Relation;
use crate::tuning::FILTERING_CLAUSE_RATIO;

impl Program {
    pub(super) fn factor(&mut self) {
        let mut pending = std::mem::take(&mut self.rules);
        while let Some(rule) = pending.pop() {
            let hidden = rule.variable_set() - rule.head.variable_set();
            let relation = self.seeds.len();
            let Some([part, rest]) = hidden.iter().find_map(|at| rule.split(at, relation)) else {
                self.rules.push(rule);
                continue;
            };
            let columns = vec![Vec::new(); part.head.variables.len()];
            self.seeds.push(Arc::new(Relation::new(columns)));
            self.rules.push(part);
            pending.push(rest);
        }
    }
}

impl Rule {
    /// How many of its literals can multiply its matches.
    fn join_count(&self) -> usize {
        let joins =
            |clause: &&Clause| clause.role == Role::Positive && clause.variable_set().len() > 1;
        self.derived.len() + self.stored.iter().filter(joins).count()
    }

    /// A rule for `relation` with the literals that have a variable, and this rule with that
    /// relation in their place. `None` unless that eliminates the variable and is likely to pay.
    fn split(&self, variable: Variable, relation: usize) -> Option<[Self; 2]> {
        let mut rest = self.clone();
        let has_it = |literal: &mut Literal| literal.variables.contains(&variable);
        let is_joined = |clause: &mut Clause| {
            clause.role == Role::Positive && clause.column_of(variable).is_some()
        };
        let mut part = Self {
            head: Literal {
                relation,
                variables: Vec::new(),
            },
            derived: rest.derived.extract_if(.., has_it).collect(),
            stored: rest.stored.extract_if(.., is_joined).collect(),
            not_equal: Vec::new(),
            origin: self.origin,
        };

        let shared = part.variable_set() & (rest.variable_set() | rest.head.variable_set());
        let is_worthwhile = part.derived.len() == 1
            && part.join_count() > 1
            && rest.join_count() > 0
            && !shared.contains(variable)
            && (1..=self.head.variables.len().max(2)).contains(&shared.len());
        if !is_worthwhile {
            return None;
        }

        // A small clause of the rest would have ruled out most of the part's rows.
        let sizes = part.stored.iter().map(|clause| clause.relation.len());
        let small = sizes.max()? / FILTERING_CLAUSE_RATIO;
        for clause in &rest.stored {
            if clause.role == Role::Positive
                && clause.relation.len() <= small
                && clause.variable_set().intersects(shared)
            {
                let mut filter = clause.clone();
                for own in &mut filter.variables {
                    own.take_if(|own| !shared.contains(*own));
                }
                part.stored.push(filter);
            }
        }
        part.head.variables = shared.iter().collect();
        rest.derived.push(part.head.clone());
        Some([part, rest])
    }
}
