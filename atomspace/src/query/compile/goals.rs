//! Compiles the logical structure of a body into [`Goal`]s.
//!
//! What a link means depends on where it stands. An `And` at the top joins clauses, but inside a
//! `Present` it is data to search for. So there is one function for each kind of place.

use super::clause::DataClause;
use super::pattern::{Always, Goal, Pattern, Test};
use super::survey::Survey;
use super::term::Term;
use super::term_compiler::{Target, TermCompiler};
use crate::error::{Error, Result};
use crate::limits::MAX_CLAUSES;
use crate::query::ids::{ClauseId, IdVec, TestId, VariableId};
use crate::query::is_test;
use crate::stack::deep;
use crate::store::Atom;
use crate::store::scope::{Restriction, Variable, free_variables};
use crate::types::{self, *};

const CONNECTIVES: &[Type] = &[
    AndLink,
    OrLink,
    NotLink,
    SequentialAndLink,
    SequentialOrLink,
];

impl Pattern {
    /// Compiles the body of a query. `parameters` are the constants that its shims refer to.
    pub fn compile(
        variables: Vec<Variable>,
        body: &Atom,
        parameters: Vec<Atom>,
        is_stored: bool,
    ) -> Result<Self> {
        let mut compiler = GoalCompiler::new(variables, parameters, Target::Atoms);
        compiler.ignores_constant_clauses = is_stored;

        // A query that is one untyped variable lists every atom, patterns included.
        if let Some(only) = compiler.terms.variable_of(body)
            && compiler.terms.variables[only].restriction == Restriction::Any
        {
            compiler.terms.meta_variables.push(only);
        }

        let root = compiler.clause(body)?;
        let always = std::mem::take(&mut compiler.always);
        let mut pattern = compiler.finish(root);
        pattern.body_hash = body.content_hash().into();
        if !always.is_empty() {
            let goal = Goal::All(always);
            let group_by = pattern.grouping_for(&goal);
            pattern.always = Some(Always { goal, group_by });
        }
        pattern.normalize()?;
        Ok(pattern)
    }

    /// Compiles a Filter's pattern as the only data clause.
    pub fn for_filter(variables: Vec<Variable>, term: &Atom) -> Result<Self> {
        Self::of_one_term(variables, term, Target::FilterInput)
    }

    /// Like [`Self::for_filter`], but Types are constants and nothing is executed.
    pub fn for_dual(variables: Vec<Variable>, term: &Atom) -> Result<Self> {
        Self::of_one_term(variables, term, Target::Atoms)
    }

    fn of_one_term(variables: Vec<Variable>, term: &Atom, target: Target) -> Result<Self> {
        let mut compiler = GoalCompiler::new(variables, Vec::new(), target);
        let term = compiler.terms.compile(term)?;
        let clause = compiler.add_clause(term)?;
        Ok(compiler.finish(Goal::Match(clause)))
    }
}

pub(super) struct GoalCompiler {
    pub terms: TermCompiler,
    /// How many variables the query has.
    width: usize,
    clauses: IdVec<ClauseId, DataClause>,
    tests: IdVec<TestId, Test>,
    always: Vec<Goal>,
    /// Set for a stored query. Its clauses without variables are in the space, as its parts.
    ignores_constant_clauses: bool,
    /// How many disjunctions and negations lie around the present clause.
    branching_depth: usize,
}

/// The function that compiles the atoms in one kind of place.
type Place = fn(&mut GoalCompiler, &Atom) -> Result<Goal>;

impl GoalCompiler {
    fn new(variables: Vec<Variable>, parameters: Vec<Atom>, target: Target) -> Self {
        Self {
            width: variables.len(),
            terms: TermCompiler::new(variables, parameters, target),
            clauses: IdVec::default(),
            tests: IdVec::default(),
            always: Vec::new(),
            ignores_constant_clauses: false,
            branching_depth: 0,
        }
    }

    fn finish(mut self, root: Goal) -> Pattern {
        spread_through_names(&self.clauses, &mut self.terms.meta_variables);
        Pattern {
            variables: self.terms.variables,
            width: self.width,
            meta_variables: self.terms.meta_variables,
            constants: self.terms.constants,
            clauses: self.clauses,
            tests: self.tests,
            root,
            always: None,
            executes_parts: self.terms.target == Target::FilterInput,
            body_hash: 0,
        }
    }

    /// Compiles the body, or a member of an `And`.
    fn clause(&mut self, clause: &Atom) -> Result<Goal> {
        let members = clause.members();
        Ok(match clause.atom_type() {
            types::TypedVariableLink => Goal::TRUE,
            types::AndLink => Goal::all(self.each(members, Self::clause)?),
            types::PresentLink => Goal::all(self.each(members, Self::present)?),
            types::AbsentLink => none_of(self.branches(members, Self::absent)?),
            types::AlwaysLink => self.always(members)?,
            types::ChoiceLink | types::OrLink => Goal::Any(self.branches(members, Self::operand)?),
            types::SequentialAndLink => Goal::Sequence(self.each(members, Self::operand)?),
            types::SequentialOrLink => Goal::First(self.branches(members, Self::operand)?),
            types::NotLink if members.iter().any(needs_search) => {
                none_of(self.branches(members, Self::operand)?)
            }
            types::IdenticalLink => self.unify_all(members)?,
            _ if is_test(clause) => self.test(clause)?,
            _ => match self.terms.compile(clause)? {
                Term::Constant(_) if self.ignores_constant_clauses => Goal::TRUE,
                Term::Variable(variable) => {
                    let search = self.search_for(Term::Variable(variable))?;
                    Goal::All(vec![search, Goal::Call(variable)])
                }
                term => self.search_for(term)?,
            },
        })
    }

    /// Compiles a member of any other connective.
    fn operand(&mut self, clause: &Atom) -> Result<Goal> {
        if is_test(clause) {
            self.clause(clause)
        } else {
            self.present(clause)
        }
    }

    /// Compiles a member of a `Present`, which is data whatever its type.
    fn present(&mut self, clause: &Atom) -> Result<Goal> {
        if clause.atom_type() == ChoiceLink {
            return Ok(Goal::Any(self.branches(clause.members(), Self::operand)?));
        }
        let term = self.terms.compile(clause)?;
        self.search_for(term)
    }

    /// Compiles a member of an `Absent`. A condition there is evaluated, since a search for it as
    /// data would find nothing and always pass.
    fn absent(&mut self, clause: &Atom) -> Result<Goal> {
        let is_condition = if clause.atom_type().is_any(CONNECTIVES) {
            clause.members().iter().all(is_open_link)
        } else {
            is_test(clause) && clause.atom_type().is_any(&[PresentLink, VirtualLink])
        };
        if is_condition {
            self.clause(clause)
        } else {
            self.present(clause)
        }
    }

    /// Sets the members of an `Always` aside. They are checked after the search.
    fn always(&mut self, members: &[Atom]) -> Result<Goal> {
        if self.branching_depth > 0 {
            let reason = "it applies to a whole query, so it cannot stand inside Or, Choice or Not";
            return Err(Error::malformed(AlwaysLink, reason));
        }
        let goals = self.each(members, Self::operand)?;
        self.always.extend(goals);
        Ok(Goal::TRUE)
    }

    fn each(&mut self, atoms: &[Atom], place: Place) -> Result<Vec<Goal>> {
        self.terms.count_term()?;
        deep(|| atoms.iter().map(|atom| place(self, atom)).collect())
    }

    /// Like [`Self::each`], for the members of a disjunction or a negation.
    fn branches(&mut self, atoms: &[Atom], place: Place) -> Result<Vec<Goal>> {
        self.branching_depth += 1;
        let goals = self.each(atoms, place);
        self.branching_depth -= 1;
        goals
    }

    /// The goal that a term matches an atom of the space. Each alternative gets its own clause.
    pub fn search_for(&mut self, term: Term) -> Result<Goal> {
        let Term::Choice(alternatives) = term else {
            return self.add_clause(term).map(Goal::Match);
        };
        let mut goals = Vec::with_capacity(alternatives.len());
        for alternative in alternatives {
            goals.push(self.search_for(alternative)?);
        }
        Ok(Goal::Any(goals))
    }

    fn add_clause(&mut self, term: Term) -> Result<ClauseId> {
        if self.clauses.len() + self.tests.len() >= MAX_CLAUSES {
            return Err(Error::Limit {
                what: "clauses in a query",
                limit: MAX_CLAUSES,
            });
        }
        let clause = DataClause::new(term, &self.terms.variables);
        Ok(self.clauses.push(clause))
    }

    fn test(&mut self, atom: &Atom) -> Result<Goal> {
        let variables = self.variables_in(&[atom]);
        let survey = Survey::of(atom);

        let mut generators = Vec::new();
        for link in survey.links_read {
            let term = self.terms.compile(link)?;
            generators.push(self.add_clause(term)?);
        }
        for &variable in &variables {
            generators.push(self.add_clause(Term::Variable(variable))?);
        }

        // Asking whether an atom is closed makes sense only if it may be a pattern.
        let inspected = self.variables_in(&survey.checked_for_variables);
        self.terms.meta_variables.extend(inspected);

        let test = Test {
            atom: atom.clone(),
            variables,
            generators,
            distinct: self.variables_said_to_differ(atom),
            is_pure: survey.is_pure,
        };
        Ok(Goal::Test(self.tests.push(test)))
    }

    fn variables_in(&self, atoms: &[&Atom]) -> Vec<VariableId> {
        free_variables(atoms)
            .iter()
            .filter_map(|node| self.terms.variable_of(node))
            .collect()
    }

    /// The variables of a test such as `(Not (Equal $a $b))`, which says only that they differ.
    fn variables_said_to_differ(&self, test: &Atom) -> Option<Vec<VariableId>> {
        let compared = match (test.atom_type(), test.members()) {
            (types::ExclusiveLink, members) => members,
            (types::NotLink, [equality])
                if equality.atom_type().is_any(&[EqualLink, IdenticalLink])
                    && equality.members().len() == 2 =>
            {
                equality.members()
            }
            _ => return None,
        };
        if compared.iter().any(|member| member.is_a(GlobNode)) {
            return None;
        }
        compared
            .iter()
            .map(|member| self.terms.variable_of(member))
            .collect()
    }
}

/// The goal that none of these has a solution.
fn none_of(goals: Vec<Goal>) -> Goal {
    Goal::all(goals.into_iter().map(Goal::negated))
}

fn is_open_link(atom: &Atom) -> bool {
    atom.is_link() && atom.is_open()
}

/// Whether a condition has a part that must be searched for, so that it cannot be one test.
fn needs_search(condition: &Atom) -> bool {
    let members = condition.members();
    condition.is_a(PresentLink)
        || (condition.is_a(IdenticalLink) && members.iter().any(is_open_link))
        || (condition.is_link() && !is_test(condition))
        || (condition.atom_type().is_any(CONNECTIVES) && deep(|| members.iter().any(needs_search)))
}

/// Makes all variables of a named clause meta variables if one is. A link that holds a pattern is a
/// pattern, and a pattern's parts may be too.
fn spread_through_names(clauses: &[DataClause], meta_variables: &mut Vec<VariableId>) {
    while let Some(clause) = clauses
        .iter()
        .find(|clause| is_mixed(clause, meta_variables))
    {
        meta_variables.extend(&clause.variables);
    }
}

/// Whether a clause is named, and has both meta variables and others.
fn is_mixed(clause: &DataClause, meta_variables: &[VariableId]) -> bool {
    let is_meta = |variable| meta_variables.contains(variable);
    matches!(clause.term, Term::Named(..))
        && clause.variables.iter().any(is_meta)
        && !clause.variables.iter().all(is_meta)
}
