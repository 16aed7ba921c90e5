//! Hands recursive rules to the join engine's fixed point, if they are nothing but joins of atoms.

use std::sync::Arc;

use relation::fixpoint::{self, Literal};
use relation::limits::MAX_VARIABLES;
use relation::{Clause, Relation, Variable};

use super::evaluator::Evaluator;
use super::rule::Rule;
use crate::error::Result;
use crate::select::run::{Owners, Run, StoredPart};
use crate::select::syntax::{ExprKind, Fact, Source, Term};

/// Gives constants and wildcards variables of their own.
struct Namer<'a> {
    run: &'a Run<'a>,
    next_variable: usize,
    /// A clause of one row for each constant.
    clauses: Vec<Clause>,
}

impl Namer<'_> {
    fn variable(&mut self, term: &Term) -> Option<Variable> {
        let fresh = Variable::new(self.next_variable);
        match term {
            Term::Variable(variable) => return Some(*variable),
            Term::Link(..) => return None,
            Term::Any => {}
            Term::Atom(atom) => {
                let ids = vec![self.run.atom(*atom).id().number()];
                self.clauses
                    .push(Clause::new(&Arc::new(Relation::new(vec![ids])), [fresh]));
            }
        }
        self.next_variable += 1;
        Some(fresh)
    }

    fn literal(&mut self, relation: usize, terms: &[Term]) -> Option<Literal> {
        let variables = terms.iter().map(|term| self.variable(term));
        Some(Literal {
            relation,
            variables: variables.collect::<Option<_>>()?,
        })
    }
}

impl Evaluator<'_> {
    /// The recursive rules that can hold, with their stored relations loaded. `None` if one of them
    /// is not plain. `owners` gets what keeps the atoms of those relations alive.
    pub fn plain_rules(&self, owners: &mut Owners) -> Result<Option<Vec<fixpoint::Rule>>> {
        let reader = self.reader();
        let mut rules = Vec::new();
        for (origin, rule) in self.stratum.rules.iter().enumerate() {
            if !self.is_recursive(rule) {
                continue;
            }
            let run = reader.run_of(rule)?;
            let Some((facts, mut plain)) = self.recursive_part(rule, &run, origin) else {
                return Ok(None);
            };
            match run.stored_part(&facts).map_err(|error| rule.blame(error))? {
                StoredPart::NoJoin => return Ok(None),
                StoredPart::Empty => {}
                StoredPart::Join { clauses, not_equal } => {
                    plain.stored.extend(clauses);
                    plain.not_equal = not_equal;
                    rules.push(plain);
                }
            }
            owners.extend(run.take_owners());
        }
        Ok(Some(rules))
    }

    /// A rule's recursive facts, and a rule with just those and the head.
    fn recursive_part<'r>(
        &self,
        rule: &'r Rule,
        run: &Run<'_>,
        origin: usize,
    ) -> Option<(Vec<&'r Fact>, fixpoint::Rule)> {
        let statement = rule.statement();
        let mut namer = Namer {
            run,
            next_variable: statement.variables.len(),
            clauses: Vec::new(),
        };
        let mut facts = Vec::new();
        let mut derived = Vec::new();
        for (relation, own) in rule.derived_uses() {
            let Some(position) = self.position(relation) else {
                continue;
            };
            let mut sources = statement.body.sources.iter();
            let Source::Fact(fact) = sources.find(|source| source.span() == Some(&own.span))?
            else {
                return None;
            };
            let (_, members) = fact.term.as_edge().filter(|_| fact.link.is_none())?;
            derived.push(namer.literal(position, members)?);
            facts.push(fact);
        }

        let mut head = Vec::new();
        for (column, member) in rule.parsed.head.iter().enumerate() {
            head.push(match member.kind {
                ExprKind::Atom(atom) => Term::Atom(atom),
                _ => Term::Variable(rule.head_variable(column)?),
            });
        }
        let head = namer.literal(self.head_position(rule), &head)?;

        let program = &self.reasoner.program;
        let has_cells = self
            .stratum
            .relations
            .iter()
            .any(|&own| program[own].has_cells.contains(&true));
        let members: usize = derived
            .iter()
            .chain([&head])
            .map(|own| own.variables.len())
            .sum();
        if has_cells || namer.next_variable + members > MAX_VARIABLES / 3 {
            return None;
        }
        let plain = fixpoint::Rule {
            head,
            derived,
            stored: namer.clauses,
            not_equal: Vec::new(),
            origin,
        };
        Some((facts, plain))
    }
}
