//! Sorts the clauses of a body into what is searched for, what must be absent, and what is tested.

use super::candidates::DataClause;
use super::pattern::{Goal, Pattern, Test};
use super::term::{Compiler, Term};
use crate::error::{Error, Result};
use crate::limits::CLAUSES;
use crate::store::Atom;
use crate::store::scope::{Variable, free_variables};
use crate::types::{self, *};

/// Whether a clause is evaluated, and not searched for.
pub fn is_test(clause: &Atom) -> bool {
    match (clause.atom_type(), clause.members()) {
        (types::MemberLink | types::SubsetLink, _) => false,
        (types::EvaluationLink, [predicate, ..]) => {
            predicate.atom_type().is_any(&[ProcedureNode, LambdaLink, EvaluatableLink])
        }
        (types::ExecutionOutputLink, [schema, ..]) => {
            schema.atom_type().is_any(&[GroundedProcedureNode, DefinedProcedureNode, LambdaLink])
        }
        (types::PutLink, [.., body, _]) => {
            body.atom_type().is_any(&[DefinedProcedureNode, LambdaLink])
                || crate::stack::deep(|| is_test(body))
        }
        (ty, _) => {
            clause.is_executable()
                && ty.is_any(&[EvaluatableLink, BooleanOutputSig, CondLink, DefinedPredicateNode])
                && ty != EvaluationLink
        }
    }
}

pub(super) struct Goals {
    pub compiler: Compiler,
    clauses: Vec<DataClause>,
    tests: Vec<Test>,
    always: Vec<Goal>,
    /// In a stored query a clause without variables is there by being part of it, and is ignored.
    ignores_constants: bool,
}

impl Pattern {
    /// `constants` are those that the body, if it is a template, has shims for.
    pub(super) fn compile(
        variables: Vec<Variable>,
        body: &Atom,
        constants: Vec<Atom>,
        ignores_constants: bool,
    ) -> Result<Self> {
        let columns = variables.len();
        let mut goals = Goals {
            compiler: Compiler::new(variables, constants, false),
            clauses: Vec::new(),
            tests: Vec::new(),
            always: Vec::new(),
            ignores_constants,
        };
        let root = goals.clause(body)?;
        let always = Goal::All(std::mem::take(&mut goals.always));
        let mut pattern = Self { shape: body.content_hash().into(), ..goals.finish(columns, root) };
        if !matches!(&always, Goal::All(none) if none.is_empty()) {
            let group = pattern.group_of(&always);
            pattern.always = Some((always, group));
        }
        Ok(pattern)
    }

    /// One term for a Filter, as the only data clause.
    pub fn for_filter(variables: Vec<Variable>, term: &Atom) -> Result<Self> {
        Self::of_one_term(variables, term, true)
    }

    /// Like `for_filter`, but Types are constants and nothing is executed.
    pub fn for_dual(variables: Vec<Variable>, term: &Atom) -> Result<Self> {
        Self::of_one_term(variables, term, false)
    }

    fn of_one_term(variables: Vec<Variable>, term: &Atom, is_for_filter: bool) -> Result<Self> {
        let columns = variables.len();
        let mut goals = Goals {
            compiler: Compiler::new(variables, Vec::new(), is_for_filter),
            clauses: Vec::new(),
            tests: Vec::new(),
            always: Vec::new(),
            ignores_constants: false,
        };
        let term = goals.compiler.term(term)?;
        let root = Goal::Match(goals.number(term)?);
        Ok(goals.finish(columns, root))
    }
}

impl Goals {
    fn finish(self, columns: usize, root: Goal) -> Pattern {
        let Compiler { variables, constants, is_for_filter, .. } = self.compiler;
        Pattern {
            variables,
            columns,
            constants,
            clauses: self.clauses,
            tests: self.tests,
            root,
            executes_parts: is_for_filter,
            shape: 0,
            always: None,
        }
    }

    pub fn data(&mut self, term: Term) -> Result<Goal> {
        match term {
            Term::Choice(choices) => Ok(Goal::Any(
                choices.into_iter().map(|choice| self.data(choice)).collect::<Result<_>>()?,
            )),
            term => self.number(term).map(Goal::Match),
        }
    }

    fn number(&mut self, term: Term) -> Result<usize> {
        if self.clauses.len() + self.tests.len() >= CLAUSES {
            return Err(Error::Limit { what: "clauses in a query", limit: CLAUSES });
        }
        self.clauses.push(DataClause::new(term, &self.compiler.variables));
        Ok(self.clauses.len() - 1)
    }

    fn each(
        &mut self,
        atoms: &[Atom],
        compile: fn(&mut Self, &Atom) -> Result<Goal>,
    ) -> Result<Vec<Goal>> {
        self.compiler.nested(|_| Ok(()))?;
        crate::stack::deep(|| atoms.iter().map(|atom| compile(self, atom)).collect())
    }

    fn present(&mut self, clause: &Atom) -> Result<Goal> {
        match clause.atom_type() {
            types::ChoiceLink => Ok(Goal::Any(self.each(clause.members(), Self::alternative)?)),
            _ => self.compiler.term(clause).and_then(|term| self.data(term)),
        }
    }

    fn alternative(&mut self, clause: &Atom) -> Result<Goal> {
        if is_test(clause) { self.clause(clause) } else { self.present(clause) }
    }

    fn clause(&mut self, clause: &Atom) -> Result<Goal> {
        let members = clause.members();
        Ok(match clause.atom_type() {
            types::TypedVariableLink => Goal::All(Vec::new()),
            types::AndLink => all(self.each(members, Self::clause)?),
            types::PresentLink => all(self.each(members, Self::present)?),
            types::AbsentLink => {
                all(self.each(members, Self::present)?.into_iter().map(not).collect())
            }
            types::AlwaysLink => {
                let goals = self.each(members, Self::alternative)?;
                self.always.extend(goals);
                Goal::All(Vec::new())
            }
            types::ChoiceLink | types::OrLink => Goal::Any(self.each(members, Self::alternative)?),
            types::SequentialAndLink => Goal::Sequence(self.each(members, Self::alternative)?),
            types::SequentialOrLink => Goal::First(self.each(members, Self::alternative)?),
            types::NotLink if members.iter().any(searches) => {
                all(self.each(members, Self::alternative)?.into_iter().map(not).collect())
            }
            types::IdenticalLink => self.unify_all(members)?,
            _ if is_test(clause) => self.test(clause)?,
            _ => match self.compiler.term(clause)? {
                Term::Constant(_) if self.ignores_constants => Goal::All(Vec::new()),
                Term::Variable(variable) => {
                    Goal::All(vec![self.data(Term::Variable(variable))?, Goal::Claim(variable)])
                }
                term => self.data(term)?,
            },
        })
    }

    fn test(&mut self, atom: &Atom) -> Result<Goal> {
        let variables: Vec<usize> = free_variables(&[atom])
            .iter()
            .filter_map(|node| self.compiler.number_of(node))
            .collect();
        let (mut sources, mut is_harmless) = (Vec::new(), true);
        self.inspect(atom, &mut sources, &mut is_harmless, &mut foldhash::HashSet::default())?;
        for &variable in &variables {
            sources.push(self.number(Term::Variable(variable))?);
        }
        let compared = match (atom.atom_type(), atom.members()) {
            (types::ExclusiveLink, all) => Some(all),
            (types::NotLink, [same])
                if same.atom_type().is_any(&[EqualLink, IdenticalLink])
                    && same.members().len() == 2 =>
            {
                Some(same.members())
            }
            _ => None,
        };
        let distinct = compared.and_then(|all| {
            all.iter()
                .map(|node| self.compiler.number_of(node).filter(|_| !node.is_a(GlobNode)))
                .collect()
        });
        self.tests.push(Test { atom: atom.clone(), variables, sources, distinct, is_harmless });
        Ok(Goal::Test(self.tests.len() - 1))
    }

    /// Finds the links whose values a test reads, and whether it can do more than read and compute.
    fn inspect(
        &mut self,
        atom: &Atom,
        sources: &mut Vec<usize>,
        is_harmless: &mut bool,
        seen: &mut foldhash::HashSet<Atom>,
    ) -> Result<()> {
        const HARMLESS: &[Type] = &[
            NumericInputSig,
            CrispInputSig,
            BoolOpLink,
            ElementOfLink,
            ValueOfLink,
            EqualLink,
            IdenticalLink,
            ExclusiveLink,
            IsClosedLink,
        ];
        *is_harmless &= !atom.is_executable()
            || (atom.atom_type().is_any(HARMLESS)
                && !atom.atom_type().is_any(&[SleepLink, StreamValueOfLink, RandomNumberLink]));
        if !atom.is_executable() || !seen.insert(atom.clone()) {
            return Ok(());
        }
        if let Some(holder) = atom.members().first().filter(|it| {
            atom.is_a(ValueOfLink)
                && it.is_link()
                && it.is_open()
                && !is_test(it)
                && !it.is_a(ExecutableLink)
        }) {
            let term = self.compiler.term(holder)?;
            sources.push(self.number(term)?);
        }
        crate::stack::deep(|| {
            atom.members()
                .iter()
                .try_for_each(|member| self.inspect(member, sources, is_harmless, seen))
        })
    }
}

/// Whether a condition has a part that is searched for.
fn searches(condition: &Atom) -> bool {
    let is_connective = condition.atom_type().is_any(&[
        AndLink,
        OrLink,
        NotLink,
        SequentialAndLink,
        SequentialOrLink,
    ]);
    let is_unifying = condition.is_a(IdenticalLink)
        && condition.members().iter().any(|side| side.is_link() && side.is_open());
    condition.is_a(PresentLink)
        || is_unifying
        || (condition.is_link() && !is_test(condition))
        || (is_connective && crate::stack::deep(|| condition.members().iter().any(searches)))
}

pub(super) fn all(goals: Vec<Goal>) -> Goal {
    Goal::All(
        goals
            .into_iter()
            .flat_map(|goal| if let Goal::All(inner) = goal { inner } else { vec![goal] })
            .collect(),
    )
}

fn not(goal: Goal) -> Goal {
    match goal {
        Goal::Not(inner) => *inner,
        Goal::All(mut only) if only.len() == 1 => not(only.remove(0)),
        goal => Goal::Not(Box::new(goal)),
    }
}
