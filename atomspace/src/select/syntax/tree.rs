//! A parsed statement's clauses.

use relation::{Variable, VariableSet};

use super::Expr;
use crate::select::Cell;
use crate::select::error::Span;
use crate::types::{self, Type};

/// What is known before a run starts.
#[derive(Clone, PartialEq)]
pub enum Constant {
    Literal(Cell),
    /// An index among the statement's parameters.
    Parameter(usize),
}

/// An index among the statement's atoms, which each run looks up in its space.
#[derive(Clone, Copy, PartialEq)]
pub struct AtomIndex(pub usize);

/// An atom that the text names.
pub struct AtomName {
    pub constant: Constant,
    pub role: AtomRole,
    /// The form that a message shows.
    pub span: Span,
}

/// Says which atom a string stands for, and whether that must exist.
#[derive(Clone, Copy, PartialEq)]
pub enum AtomRole {
    /// A `Concept`.
    Member,
    /// A `Predicate` that has facts.
    Relation,
    /// A `Predicate` that is a key.
    Key,
    /// A node of this type.
    Node(Type),
}

#[derive(Clone)]
pub enum Term {
    Variable(Variable),
    /// `_`.
    Any,
    Atom(AtomIndex),
    Link(Type, Vec<Term>),
}

/// A link that must be in the space.
pub struct Fact {
    /// It is a [`Term::Link`].
    pub term: Term,
    /// The variable that `as` gives the link itself.
    pub link: Option<Variable>,
    pub span: Span,
}

pub struct Path {
    /// One step. Its two ends are [`Term::Any`].
    pub step: Term,
    /// Neither is a link.
    pub ends: [Term; 2],
    pub kind: PathKind,
    pub span: Span,
}

pub enum PathKind {
    Reach { least: Expr, most: Option<Expr> },
    Shortest { nodes: Option<Variable> },
}

/// A function of an atom, which may be undefined for it.
pub struct Attribute {
    pub subject: Variable,
    pub property: Property,
    pub object: Option<Variable>,
    /// Whether it is written after an `or` or an `optional` that may bind its subject.
    pub follows_stage: bool,
    pub span: Span,
}

#[derive(Clone, Copy)]
pub enum Property {
    Value {
        key: AtomIndex,
    },
    Name,
    TypeName,
    /// It is defined for the atoms of this type and below it.
    IsA(Type),
}

/// `row` or `nearest`: the rows of a table that is made before the run.
pub struct TableClause {
    /// An index among the statement's tables.
    pub table: usize,
    /// One for each column. `_` has none.
    pub variables: Vec<Option<Variable>>,
    pub span: Span,
}

/// Where the table of a [`TableClause`] comes from.
pub enum TableOrigin {
    /// A table or a matrix, which has so many columns.
    Parameter {
        index: usize,
        width: usize,
        span: Span,
    },
    Search(Search),
}

/// A `nearest` clause. Its table has the columns of the atom and of the score.
pub struct Search {
    pub key: AtomIndex,
    pub query: Expr,
    pub atom: Variable,
    pub score: Option<Variable>,
    pub count: Expr,
    pub index: Option<Expr>,
    pub metric: Option<Expr>,
    pub span: Span,
}

/// A clause that binds variables in its group's join.
pub enum Source {
    /// A variable that is one atom.
    Atom {
        variable: Variable,
        atom: AtomIndex,
    },
    Fact(Fact),
    Path(Path),
    Attribute(Attribute),
    Table(TableClause),
    /// An `or` whose branches all bind the same variables, and use no others.
    Union(Vec<Group>),
}

/// Clauses that depend on the matches so far. They are solved after the join, for all of its rows
/// at once, and the results are joined back.
pub struct Stage {
    pub kind: StageKind,
    /// Only [`StageKind::Either`] can have more than one.
    pub branches: Vec<Group>,
    /// Empty unless it is a `not` or an `optional`.
    pub span: Span,
}

/// Stages run in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum StageKind {
    Either,
    Optional,
    /// Attributes of variables that only earlier stages bind.
    Required,
    Not,
}

/// A conjunction of clauses.
#[derive(Default)]
pub struct Group {
    /// It differs between the groups of a statement.
    pub number: usize,
    pub sources: Vec<Source>,
    pub tests: Vec<Expr>,
    pub stages: Vec<Stage>,
    /// The variables that its sources bind.
    pub binds: VariableSet,
    /// Those, and the ones that its stages may bind.
    pub may_bind: VariableSet,
    /// All of its variables, at any depth.
    pub mentions: VariableSet,
}

impl Group {
    /// Calls `visit` with each source at any depth. It also gets the groups around that, from this one
    /// in, and whether they are all needed for a match, as those of `not` and `optional` are not.
    pub fn for_each_source<'a>(&'a self, visit: &mut dyn FnMut(&'a Source, &[&'a Self], bool)) {
        self.visit_sources(&mut Vec::new(), true, visit);
    }

    fn visit_sources<'a>(
        &'a self,
        around: &mut Vec<&'a Self>,
        is_required: bool,
        visit: &mut dyn FnMut(&'a Source, &[&'a Self], bool),
    ) {
        around.push(self);
        for source in &self.sources {
            visit(source, around, is_required);
            if let Source::Union(branches) = source {
                for branch in branches {
                    branch.visit_sources(around, is_required, visit);
                }
            }
        }
        for stage in &self.stages {
            let is_positive = matches!(stage.kind, StageKind::Either | StageKind::Required);
            for branch in &stage.branches {
                branch.visit_sources(around, is_required && is_positive, visit);
            }
        }
        around.pop();
    }

    /// Whether the source that starts at this place of the text is in it.
    pub fn has_source_at(&self, place: usize) -> bool {
        let mut is_found = false;
        self.for_each_source(&mut |source, _, _| is_found |= source.place() == Some(place));
        is_found
    }
}

impl Term {
    /// The label and the members, if it has the form of a relation's fact.
    pub fn as_edge(&self) -> Option<(AtomIndex, &[Self])> {
        let Self::Link(types::EdgeLink, parts) = self else {
            return None;
        };
        match &parts[..] {
            [Self::Atom(label), Self::Link(types::ListLink, members)] => Some((*label, members)),
            _ => None,
        }
    }

    pub fn as_variable(&self) -> Option<Variable> {
        match self {
            Self::Variable(variable) => Some(*variable),
            _ => None,
        }
    }

    pub fn variables(&self) -> VariableSet {
        match self {
            Self::Variable(variable) => VariableSet::of(*variable),
            Self::Any | Self::Atom(_) => VariableSet::default(),
            Self::Link(_, members) => members
                .iter()
                .flat_map(|member| member.variables().iter())
                .collect(),
        }
    }

    /// Whether it names an atom other than a relation.
    pub fn has_constant(&self, atoms: &[AtomName]) -> bool {
        match self {
            Self::Variable(_) | Self::Any => false,
            Self::Atom(AtomIndex(index)) => !atoms[*index].is_label(),
            Self::Link(_, members) => members.iter().any(|member| member.has_constant(atoms)),
        }
    }
}

impl AtomName {
    /// Whether it says which relation a link belongs to, and is not a member of that relation's row.
    pub fn is_label(&self) -> bool {
        matches!(
            self.role,
            AtomRole::Relation | AtomRole::Node(crate::types::PredicateNode)
        )
    }
}

impl Fact {
    pub fn variables(&self) -> VariableSet {
        self.term.variables() | self.link.into_iter().collect()
    }
}

impl Source {
    /// Its text, unless it is an atom or a union.
    pub fn span(&self) -> Option<&Span> {
        match self {
            Self::Fact(Fact { span, .. })
            | Self::Path(Path { span, .. })
            | Self::Table(TableClause { span, .. })
            | Self::Attribute(Attribute { span, .. }) => Some(span),
            Self::Atom { .. } | Self::Union(_) => None,
        }
    }

    /// Where that text starts. No two sources have one place.
    pub fn place(&self) -> Option<usize> {
        self.span().map(|span| span.start)
    }

    /// The links that it reads, if it is a fact or a path.
    pub fn term(&self) -> Option<&Term> {
        match self {
            Self::Fact(fact) => Some(&fact.term),
            Self::Path(path) => Some(&path.step),
            _ => None,
        }
    }

    pub fn variables(&self) -> VariableSet {
        match self {
            Self::Atom { variable, .. } => VariableSet::of(*variable),
            Self::Fact(fact) => fact.variables(),
            Self::Path(path) => {
                let [from, to] = &path.ends;
                let ends = from.variables() | to.variables();
                match path.kind {
                    PathKind::Shortest { nodes: Some(nodes) } => ends | VariableSet::of(nodes),
                    _ => ends,
                }
            }
            Self::Attribute(attribute) => attribute
                .object
                .into_iter()
                .chain([attribute.subject])
                .collect(),
            Self::Table(clause) => clause.variables.iter().flatten().copied().collect(),
            Self::Union(branches) => branches[0].binds,
        }
    }
}

impl Stage {
    pub fn mentions(&self) -> VariableSet {
        self.branches
            .iter()
            .flat_map(|branch| branch.mentions.iter())
            .collect()
    }

    pub fn may_bind(&self) -> VariableSet {
        if self.kind == StageKind::Not {
            return VariableSet::default();
        }
        self.branches
            .iter()
            .flat_map(|branch| branch.may_bind.iter())
            .collect()
    }

    /// Its one fact, if it has nothing else.
    pub fn only_fact(&self) -> Option<&Fact> {
        let [group] = &*self.branches else {
            return None;
        };
        match &*group.sources {
            [Source::Fact(fact)] if group.tests.is_empty() && group.stages.is_empty() => Some(fact),
            _ => None,
        }
    }
}
