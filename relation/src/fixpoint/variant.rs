//! Plans a rule for one round: a join whose input is the new rows of one of its derived literals.
//!
//! The other derived literals have no rows yet when it is planned. Each gets a stand-in, whose tries
//! are replaced by the real ones in every round.

use std::sync::Arc;

use tensor::Runtime;

use super::bits::BitShape;
use super::{Literal, Program, Rule};
use crate::error::Result;
use crate::limits::MAX_VARIABLES;
use crate::plan::{Plan, Problem};
use crate::query::{Clause, Role, Variable, VariableSet};
use crate::relation::{ColumnOrder, Relation};
use crate::trie::Trie;

/// How the rows of a derived relation are laid out in a table.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Plain,
    Packed,
}

/// A derived relation in one form.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct View {
    pub relation: usize,
    pub form: Form,
}

pub(super) struct Variant {
    pub origin: usize,
    /// Whose new rows are the input.
    pub input: View,
    /// With bit matrices, the output has the head's keys first, in either form.
    pub output: View,
    pub plan: Plan,
    pub reads: Vec<Read>,
}

/// A derived literal that is looked up.
pub(super) struct Read {
    pub view: View,
    /// Whether its new rows are left out, since another variant joins those with the input's.
    pub skips_new: bool,
    /// The tries of its stand-in that the plan has.
    pub tries: Vec<(ColumnOrder, Arc<Trie>)>,
}

/// A variable that a rule hands from one derived literal to its head, and that nothing else has.
#[derive(Clone, Copy)]
struct Handover {
    literal: usize,
    column: usize,
    head_column: usize,
}

impl Rule {
    fn handovers(&self) -> Vec<Handover> {
        let constrained = self.constrained();
        let mut handovers = Vec::new();
        for (head_column, variable) in self.head.variables.iter().enumerate() {
            let mut places = Vec::new();
            for (literal, own) in self.derived.iter().enumerate() {
                let columns = 0..own.variables.len();
                let columns = columns.filter(|&column| own.variables[column] == *variable);
                places.extend(columns.map(|column| Handover {
                    literal,
                    column,
                    head_column,
                }));
            }
            let in_head = self.head.variables.iter().filter(|own| *own == variable);
            if places.len() == 1 && in_head.count() == 1 && !constrained.contains(*variable) {
                handovers.append(&mut places);
            }
        }
        handovers
    }

    /// The literal whose packed column is handed to that of the head.
    pub(super) fn packed_literal(&self, shapes: &[BitShape]) -> Option<usize> {
        let handover = self.handovers().into_iter().find(|handover| {
            shapes[self.head.relation].packed == handover.head_column
                && shapes[self.derived[handover.literal].relation].packed == handover.column
        });
        handover.map(|handover| handover.literal)
    }
}

impl Program {
    /// The column of each relation to pack, so that many rules hand a packed column on. It tries a
    /// greedy choice from each handover.
    pub(super) fn packed_columns(&self) -> Vec<usize> {
        let mut wishes = Vec::new();
        for rule in &self.rules {
            for handover in rule.handovers() {
                let body = (rule.derived[handover.literal].relation, handover.column);
                let head = (rule.head.relation, handover.head_column);
                if body.0 != head.0 || body == head {
                    wishes.push([body, head]);
                }
            }
        }

        let mut best = vec![None; self.seeds.len()];
        let mut most_granted = 0;
        for first in 0..wishes.len() {
            let mut chosen = vec![None; self.seeds.len()];
            let mut granted = 0;
            for wish in wishes[first..].iter().chain(&wishes[..first]) {
                let is_free = |&(relation, column): &(usize, usize)| {
                    chosen[relation].is_none_or(|own| own == column)
                };
                if wish.iter().all(is_free) {
                    for &(relation, column) in wish {
                        chosen[relation] = Some(column);
                    }
                    granted += 1;
                }
            }
            if granted > most_granted {
                best = chosen;
                most_granted = granted;
            }
        }
        let last_columns = self.seeds.iter().map(|seed| seed.columns().len() - 1);
        let pairs = best.into_iter().zip(last_columns);
        pairs.map(|(own, last)| own.unwrap_or(last)).collect()
    }

    /// The variants of all rules: for bit matrices of these shapes, or else for sorted rows.
    /// No column has more than `id_count` numbers.
    pub(super) fn variants(
        &self,
        shapes: Option<&[BitShape]>,
        id_count: usize,
    ) -> Result<Vec<Variant>> {
        let mut identity = None;
        let mut variants = Vec::new();
        for rule in &self.rules {
            for input in 0..rule.derived.len() {
                let builder = Builder {
                    rule: rule.clone(),
                    used: rule.variable_set(),
                    identity: &mut identity,
                    id_count,
                };
                variants.push(builder.build(input, shapes)?);
            }
        }
        Ok(variants)
    }
}

/// Rewrites a rule until the join engine can run it.
struct Builder<'a> {
    rule: Rule,
    used: VariableSet,
    /// Each number beside itself. It is made when it is first needed.
    identity: &'a mut Option<Arc<Relation>>,
    id_count: usize,
}

impl Builder<'_> {
    fn fresh(&mut self) -> Variable {
        let mut all = (0..MAX_VARIABLES).map(Variable::new);
        let fresh = all.find(|variable| !self.used.contains(*variable));
        let fresh = fresh.expect("a rule leaves room for more variables");
        self.used |= VariableSet::of(fresh);
        fresh
    }

    /// A new variable, and a clause that makes it equal to this one.
    fn twin(&mut self, variable: Variable) -> Variable {
        let twin = self.fresh();
        let numbers = 0..self.id_count as u32;
        let make = || Arc::new(Relation::new(vec![numbers.collect(); 2]));
        let clause = Clause::new(self.identity.get_or_insert_with(make), [twin, variable]);
        self.rule.stored.push(clause);
        twin
    }

    fn without_repeats(&mut self, mut literal: Literal) -> Literal {
        for column in 1..literal.variables.len() {
            let variable = literal.variables[column];
            if literal.variables[..column].contains(&variable) {
                literal.variables[column] = self.twin(variable);
            }
        }
        literal
    }

    fn build(mut self, input: usize, shapes: Option<&[BitShape]>) -> Result<Variant> {
        let packed = shapes.and_then(|shapes| self.rule.packed_literal(shapes));
        let mut head = self.without_repeats(self.rule.head.clone());
        let mut literals = std::mem::take(&mut self.rule.derived);
        for literal in &mut literals {
            *literal = self.without_repeats(literal.clone());
        }

        // A word's place and the word itself stand for the variable that is handed on.
        let mut word = Vec::new();
        if let Some(shapes) = shapes {
            head.variables = shapes[head.relation].keys_first(&head.variables);
            if let Some(packed) = packed {
                word = vec![self.fresh(), self.fresh()];
                let body = &mut literals[packed];
                body.variables = shapes[body.relation].keys_first(&body.variables);
                for variables in [&mut head.variables, &mut body.variables] {
                    variables.pop();
                    variables.extend(&word);
                }
            }
        }
        let view = |relation, is_packed| View {
            relation,
            form: if is_packed { Form::Packed } else { Form::Plain },
        };

        let mut stand_ins = Vec::new();
        for (index, literal) in literals
            .iter()
            .enumerate()
            .filter(|(index, _)| *index != input)
        {
            let stand_in = Arc::new(Relation::new(vec![vec![0]; literal.variables.len()]));
            let clause = Clause::new(&stand_in, literal.variables.iter().copied());
            self.rule.stored.push(clause);
            stand_ins.push((index, stand_in));
        }
        let given = self.given_variables(&literals[input]);
        let plan = self.plan(&given, &head.variables, &word)?;

        let mut reads = Vec::new();
        for (index, stand_in) in stand_ins {
            let mut tries = stand_in.built_tries();
            tries.retain(|(_, trie)| plan.tries().iter().any(|own| Arc::ptr_eq(own, trie)));
            reads.push(Read {
                view: view(literals[index].relation, packed == Some(index)),
                skips_new: index < input,
                tries,
            });
        }
        Ok(Variant {
            origin: self.rule.origin,
            input: view(literals[input].relation, packed == Some(input)),
            output: view(head.relation, packed.is_some()),
            plan,
            reads,
        })
    }

    /// The variables of the input's columns. A join tests a clause only as it binds a variable. So if
    /// the input has all variables of a clause, it gives a twin of one, which is then bound anew.
    fn given_variables(&mut self, input: &Literal) -> Vec<Variable> {
        let mut constraints = Vec::from_iter(self.rule.stored.iter().map(Clause::variable_set));
        for pair in &self.rule.not_equal {
            constraints.push(pair.iter().copied().collect());
        }
        let mut given = input.variables.clone();
        for constraint in constraints {
            if constraint.is_subset(given.iter().copied().collect())
                && let Some(column) = given.iter().position(|own| constraint.contains(*own))
            {
                given[column] = self.twin(given[column]);
            }
        }
        given
    }

    /// Binds next whichever variable the most clauses lead to, and those of `word` last.
    fn plan(&self, given: &[Variable], output: &[Variable], word: &[Variable]) -> Result<Plan> {
        let runtime = Runtime::on_cpu();
        let mut bound: VariableSet = given.iter().copied().collect();
        let problem = Problem {
            runtime: &runtime,
            clauses: self.rule.stored.iter().collect(),
            not_equal: self.rule.not_equal.clone(),
            output,
            variables: bound | self.rule.constrained(),
            optional: VariableSet::default(),
            factors: Vec::new(),
            messages: Vec::new(),
        };

        let mut order = Vec::new();
        let mut done = bound;
        loop {
            let leads = |variable: &Variable| {
                let clauses = self.rule.stored.iter().filter(|clause| {
                    clause.role == Role::Positive
                        && clause.column_of(*variable).is_some()
                        && clause.variable_set().intersects(bound)
                });
                let lateness = word.iter().position(|own| own == variable);
                (std::cmp::Reverse(lateness), clauses.count())
            };
            let Some(next) = (problem.variables - done).iter().max_by_key(leads) else {
                break;
            };
            order.push(next);
            bound |= VariableSet::of(next);
            done |= bound;
            done |= problem.countable(bound, done);
        }
        problem.into_plan(given, &order, &vec![0.0; order.len()])
    }
}

impl Variant {
    /// The plan with each of the reads' tries replaced. `tries` has the new ones, in their order.
    pub fn plan_with(&self, tries: &[Arc<Trie>]) -> Plan {
        let mut steps = self.plan.steps.clone();
        for source in steps.iter_mut().flat_map(|step| &mut step.sources) {
            let mut stand_ins = self.reads.iter().flat_map(|read| &read.tries);
            if let Some(index) = stand_ins.position(|(_, trie)| Arc::ptr_eq(trie, &source.trie)) {
                source.trie = Arc::clone(&tries[index]);
            }
        }
        Plan {
            messages: Vec::new(),
            steps,
            output: self.plan.output.clone(),
        }
    }
}
