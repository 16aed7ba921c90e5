//! A rule of a program, with what it reads.

use std::sync::Arc;

use relation::{Clause, Relation, Variable};

use super::program::{Definition, RelationId};
use crate::error::Error;
use crate::select::Cell;
use crate::select::error::{Fault, SelectError, Span};
use crate::select::run::Plans;
use crate::select::syntax::{
    AtomIndex, Constant, Expr, ParsedRule, PathKind, Property, Source, Statement, Term, quoted,
};

pub(super) struct Rule {
    pub parsed: Arc<ParsedRule>,
    pub head: RelationId,
    pub uses: Vec<Use>,
    /// Whether it is no user's, and gives a relation the facts that are stored under its name.
    pub reads_stored: bool,
    /// The expressions that a recursive extremum is multiplied by.
    pub factors: Vec<Expr>,
    pub plans: Plans,
}

/// One source of a rule's body.
pub(super) struct Use {
    pub span: Span,
    pub target: Target,
    pub is_path: bool,
    /// Whether more facts in it can only give more matches.
    pub is_monotone: bool,
}

pub(super) enum Target {
    Derived {
        relation: RelationId,
        arity: usize,
    },
    Stored(Term),
    Attribute {
        key: Option<AtomIndex>,
        /// Whether it ranges over all atoms, since no fact binds its subject.
        scans: bool,
    },
}

/// The name of the relation that a term is a fact of.
pub(super) fn relation_name<'a>(statement: &'a Statement, term: &Term) -> Option<&'a str> {
    let (AtomIndex(label), _) = term.as_edge()?;
    let label = &statement.atoms[label];
    match &label.constant {
        Constant::Literal(Cell::Text(name)) if label.is_label() => Some(name),
        _ => None,
    }
}

impl Rule {
    pub fn new(
        parsed: Arc<ParsedRule>,
        head: RelationId,
        find: impl Fn(&str) -> Option<RelationId>,
    ) -> Self {
        let statement = &parsed.statement;
        let mut uses = Vec::new();
        statement.body.for_each_source(&mut |source, around, is_required| {
            let target = match (source, source.term()) {
                (Source::Attribute(attribute), _) => {
                    let own = &around[around.len() - 1].sources;
                    let binds_subject = |other: &Source| {
                        matches!(other, Source::Fact(_) | Source::Atom { .. })
                            && other.variables().contains(attribute.subject)
                    };
                    Target::Attribute {
                        key: match attribute.property {
                            Property::Value { key } => Some(key),
                            _ => None,
                        },
                        scans: !own.iter().any(binds_subject),
                    }
                }
                (_, Some(term)) => match relation_name(statement, term).and_then(&find) {
                    Some(relation) => Target::Derived {
                        relation,
                        arity: term.as_edge().map_or(0, |(_, members)| members.len()),
                    },
                    None => Target::Stored(term.clone()),
                },
                _ => return,
            };
            let is_shortest =
                matches!(source, Source::Path(path) if matches!(path.kind, PathKind::Shortest { .. }));
            uses.push(Use {
                span: source.span().cloned().unwrap_or_default(),
                target,
                is_path: matches!(source, Source::Path(_)),
                is_monotone: is_required && !is_shortest,
            });
        });
        Self {
            parsed,
            head,
            uses,
            reads_stored: false,
            factors: Vec::new(),
            plans: Plans::default(),
        }
    }

    /// The rule that gives a relation its stored facts. A `Number` among them is the number that
    /// rules would compute.
    pub fn of_stored(head: RelationId, definition: &Definition) -> Result<Self, SelectError> {
        let members =
            String::from_iter((0..definition.arity()).map(|column| format!(" ?{column}")));
        let fact = format!("({}{members})", quoted(&definition.name));
        let parsed = ParsedRule::parse(&format!("(define-rule {fact} {fact})"))?;
        Ok(Self {
            reads_stored: true,
            ..Self::new(Arc::new(parsed), head, |_| None)
        })
    }

    pub fn statement(&self) -> &Arc<Statement> {
        &self.parsed.statement
    }

    pub fn text(&self) -> &str {
        &self.statement().text
    }

    pub fn has_aggregates(&self) -> bool {
        self.statement().output.grouping.is_some()
    }

    pub fn error(&self, span: &Span, fault: Fault) -> SelectError {
        self.statement().error(span, fault).in_rule(self.text())
    }

    /// Says that an error of a run is this rule's.
    pub fn blame(&self, error: Error) -> Error {
        match error {
            Error::Select(error) => error.in_rule(self.text()).into(),
            other => other,
        }
    }

    /// The derived relations that it reads, each with its use.
    pub fn derived_uses(&self) -> impl Iterator<Item = (RelationId, &Use)> {
        self.uses.iter().filter_map(|own| match own.target {
            Target::Derived { relation, .. } => Some((relation, own)),
            _ => None,
        })
    }

    /// The variable that a column of the head is, if every match binds it.
    pub fn head_variable(&self, column: usize) -> Option<Variable> {
        head_variable(self.statement(), &self.parsed.head, column)
    }

    /// A clause that admits at least the matches whose heads have one of `rows` in these columns.
    pub fn input(&self, columns: &[usize], rows: &Arc<Relation>) -> Option<Clause> {
        input_for(self.statement(), &self.parsed.head, columns, rows)
    }
}

fn head_variable(statement: &Statement, head: &[Expr], column: usize) -> Option<Variable> {
    let variable = head[column].as_variable()?;
    statement.body.binds.contains(variable).then_some(variable)
}

/// Like [`Rule::input`]. `None` stands for all matches.
pub(super) fn input_for(
    statement: &Statement,
    head: &[Expr],
    columns: &[usize],
    rows: &Arc<Relation>,
) -> Option<Clause> {
    let mut variables = Vec::new();
    for &column in columns {
        let variable = head_variable(statement, head, column);
        variables.push(variable.filter(|_| !variables.contains(&variable)));
    }
    variables.iter().any(Option::is_some).then(|| Clause {
        is_selective: true,
        ..Clause::new(rows, variables)
    })
}
