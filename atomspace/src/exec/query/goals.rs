//! Sorts the clauses of a body into what is searched for, what must be absent, and what is tested.

use super::candidates::DataClause;
use super::pattern::{Goal, Pattern, Test};
use super::survey::Survey;
use super::term::{Compiler, Term};
use crate::error::{Error, Result};
use crate::exec::rewrite::is_function;
use crate::limits::MAX_CLAUSES;
use crate::store::Atom;
use crate::store::scope::{Restriction, Variable, free_variables};
use crate::types::{self, *};

/// Whether a clause is evaluated, and not searched for.
pub fn is_test(clause: &Atom) -> bool {
    match (clause.atom_type(), clause.members()) {
        (types::MemberLink | types::SubsetLink, [part, whole]) => {
            // A template's shim, which holds one number, stands for a node.
            let is_computed = |side: &Atom| {
                side.atom_type().is_any(&[ValueOfLink, ValueLiteralLink])
                    || side
                        .shim_value()
                        .is_some_and(|value| !matches!(value.as_floats(), Some([_])))
            };
            is_computed(part) || is_computed(whole) || (is_function(part) && whole.is_a(SetLink))
        }
        (types::MemberLink | types::SubsetLink, _) => false,
        (types::EvaluationLink, [predicate, ..]) => {
            predicate
                .atom_type()
                .is_any(&[ProcedureNode, LambdaLink, EvaluatableLink])
        }
        (types::ExecutionOutputLink, [schema, ..]) => {
            schema
                .atom_type()
                .is_any(&[GroundedProcedureNode, DefinedProcedureNode, LambdaLink])
        }
        (types::PutLink, [.., body, _]) => {
            body.atom_type().is_any(&[DefinedProcedureNode, LambdaLink])
                || crate::stack::deep(|| is_test(body))
        }
        (ty, _) => {
            clause.is_executable()
                && ty.is_any(&[
                    EvaluatableLink,
                    BooleanOutputSig,
                    CondLink,
                    DefinedPredicateNode,
                ])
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
    /// How many disjunctions and negations lie around the present clause.
    branching_depth: usize,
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
        let mut goals = Goals::new(
            Compiler::new(variables, constants, false),
            ignores_constants,
        );
        // A query that is one untyped variable lists every atom.
        if let Some(only) = goals.compiler.number_of(body)
            && goals.compiler.variables[only].restriction == Restriction::Any
        {
            goals.compiler.meta_variables.push(only);
        }
        let root = goals.clause(body)?;
        let always = Goal::All(std::mem::take(&mut goals.always));
        let mut pattern = Self {
            shape: body.content_hash().into(),
            ..goals.finish(columns, root)
        };
        if !matches!(&always, Goal::All(none) if none.is_empty()) {
            let group = pattern.group_of(&always);
            pattern.always = Some((always, group));
        }
        pattern.normalize()?;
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
        let mut goals = Goals::new(Compiler::new(variables, Vec::new(), is_for_filter), false);
        let term = goals.compiler.term(term)?;
        let root = Goal::Match(goals.number(term)?);
        Ok(goals.finish(columns, root))
    }
}

impl Goals {
    fn new(compiler: Compiler, ignores_constants: bool) -> Self {
        Self {
            compiler,
            clauses: Vec::new(),
            tests: Vec::new(),
            always: Vec::new(),
            ignores_constants,
            branching_depth: 0,
        }
    }

    fn finish(self, columns: usize, root: Goal) -> Pattern {
        let Compiler {
            variables,
            constants,
            mut meta_variables,
            is_for_filter,
            ..
        } = self.compiler;
        spread_through_names(&self.clauses, &mut meta_variables);
        Pattern {
            variables,
            columns,
            meta_variables,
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
                choices
                    .into_iter()
                    .map(|choice| self.data(choice))
                    .collect::<Result<_>>()?,
            )),
            term => self.number(term).map(Goal::Match),
        }
    }

    fn number(&mut self, term: Term) -> Result<usize> {
        if self.clauses.len() + self.tests.len() >= MAX_CLAUSES {
            return Err(Error::Limit {
                what: "clauses in a query",
                limit: MAX_CLAUSES,
            });
        }
        self.clauses
            .push(DataClause::new(term, &self.compiler.variables));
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

    /// Like `each`, for the members of a disjunction or a negation.
    fn branches(
        &mut self,
        atoms: &[Atom],
        compile: fn(&mut Self, &Atom) -> Result<Goal>,
    ) -> Result<Vec<Goal>> {
        self.branching_depth += 1;
        let goals = self.each(atoms, compile);
        self.branching_depth -= 1;
        goals
    }

    fn present(&mut self, clause: &Atom) -> Result<Goal> {
        match clause.atom_type() {
            types::ChoiceLink => Ok(Goal::Any(
                self.branches(clause.members(), Self::alternative)?,
            )),
            _ => self.compiler.term(clause).and_then(|term| self.data(term)),
        }
    }

    /// What an Absent holds. Searching for a condition as data would find nothing, and always pass.
    fn absent(&mut self, clause: &Atom) -> Result<Goal> {
        let is_condition = if clause.atom_type().is_any(CONNECTIVES) {
            clause
                .members()
                .iter()
                .all(|member| member.is_link() && member.is_open())
        } else {
            is_test(clause) && clause.atom_type().is_any(&[PresentLink, VirtualLink])
        };
        if is_condition {
            self.clause(clause)
        } else {
            self.present(clause)
        }
    }

    fn alternative(&mut self, clause: &Atom) -> Result<Goal> {
        if is_test(clause) {
            self.clause(clause)
        } else {
            self.present(clause)
        }
    }

    fn clause(&mut self, clause: &Atom) -> Result<Goal> {
        let members = clause.members();
        Ok(match clause.atom_type() {
            types::TypedVariableLink => Goal::All(Vec::new()),
            types::AndLink => all(self.each(members, Self::clause)?),
            types::PresentLink => all(self.each(members, Self::present)?),
            types::AbsentLink => all(self
                .branches(members, Self::absent)?
                .into_iter()
                .map(not)
                .collect()),
            types::AlwaysLink if self.branching_depth > 0 => {
                let reason =
                    "it applies to a whole query, so it cannot stand inside Or, Choice or Not";
                return Err(Error::malformed(AlwaysLink, reason));
            }
            types::AlwaysLink => {
                let goals = self.each(members, Self::alternative)?;
                self.always.extend(goals);
                Goal::All(Vec::new())
            }
            types::ChoiceLink | types::OrLink => {
                Goal::Any(self.branches(members, Self::alternative)?)
            }
            types::SequentialAndLink => Goal::Sequence(self.each(members, Self::alternative)?),
            types::SequentialOrLink => Goal::First(self.branches(members, Self::alternative)?),
            types::NotLink if members.iter().any(searches) => all(self
                .branches(members, Self::alternative)?
                .into_iter()
                .map(not)
                .collect()),
            types::IdenticalLink => self.unify_all(members)?,
            _ if is_test(clause) => self.test(clause)?,
            _ => match self.compiler.term(clause)? {
                Term::Constant(_) if self.ignores_constants => Goal::All(Vec::new()),
                Term::Variable(variable) => Goal::All(vec![
                    self.data(Term::Variable(variable))?,
                    Goal::Claim(variable),
                ]),
                term => self.data(term)?,
            },
        })
    }

    fn test(&mut self, atom: &Atom) -> Result<Goal> {
        let variables: Vec<usize> = free_variables(&[atom])
            .iter()
            .filter_map(|node| self.compiler.number_of(node))
            .collect();
        let survey = Survey::of(atom);
        let mut sources = Vec::new();
        for holder in survey.links_read {
            let term = self.compiler.term(holder)?;
            sources.push(self.number(term)?);
        }
        for node in free_variables(&survey.checked_for_variables) {
            self.compiler
                .meta_variables
                .extend(self.compiler.number_of(&node));
        }
        let is_harmless = survey.is_pure;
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
                .map(|node| {
                    self.compiler
                        .number_of(node)
                        .filter(|_| !node.is_a(GlobNode))
                })
                .collect()
        });
        self.tests.push(Test {
            atom: atom.clone(),
            variables,
            sources,
            distinct,
            is_harmless,
        });
        Ok(Goal::Test(self.tests.len() - 1))
    }
}

const CONNECTIVES: &[Type] = &[
    AndLink,
    OrLink,
    NotLink,
    SequentialAndLink,
    SequentialOrLink,
];

/// A variable that names a pattern's match, or stands in a term that a pattern names, takes patterns too.
fn spread_through_names(clauses: &[DataClause], meta_variables: &mut Vec<usize>) {
    loop {
        let is_meta = |variable: &usize| meta_variables.contains(variable);
        let mixed = clauses.iter().find(|clause| {
            matches!(clause.term, Term::Named(..))
                && clause.variables.iter().any(is_meta)
                && !clause.variables.iter().all(is_meta)
        });
        let Some(clause) = mixed else { return };
        meta_variables.extend(&clause.variables);
    }
}

/// Whether a condition has a part that is searched for.
fn searches(condition: &Atom) -> bool {
    let is_connective = condition.atom_type().is_any(CONNECTIVES);
    let is_unifying = condition.is_a(IdenticalLink)
        && condition
            .members()
            .iter()
            .any(|side| side.is_link() && side.is_open());
    condition.is_a(PresentLink)
        || is_unifying
        || (condition.is_link() && !is_test(condition))
        || (is_connective && crate::stack::deep(|| condition.members().iter().any(searches)))
}

pub(super) fn all(goals: Vec<Goal>) -> Goal {
    Goal::All(
        goals
            .into_iter()
            .flat_map(|goal| {
                if let Goal::All(inner) = goal {
                    inner
                } else {
                    vec![goal]
                }
            })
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
