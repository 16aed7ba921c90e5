//! One run of a statement.
//!
//! `solve` finds a group's matches: `load` makes a relation of each source, the crate `relation`
//! joins them, and `stages` applies what depends on the matches. Rows then stream through the
//! remaining attributes and tests, to `aggregate`, `output` or `plain_output`. `derived` loads what rules derive,
//! `rule` runs the body of a rule, and `tables` serves `row` and `nearest`.

mod aggregate;
mod attributes;
mod derived;
mod eval;
mod ids;
mod load;
mod log;
mod output;
mod paths;
mod plain_output;
mod rows;
mod rule;
mod solve;
mod stages;
mod tables;

use std::any::Any;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Mutex, RwLock};
use regex_lite::Regex;
use relation::{MemoryBudget, VariableSet};
use tensor::Runtime;

pub use self::derived::Change;
pub use self::ids::{Dictionary, is_atom};
pub use self::log::{RuleWork, RunLog};
pub use self::rule::Owners;
pub use self::solve::{Plans, StoredPart};
pub use self::tables::VectorSearch;
use super::error::{Fault, SelectError, Span};
use super::rules::{Reader, has_rules};
use super::syntax::{
    AtomIndex, AtomName, AtomRole, Constant, KEYWORDS, Source, Statement, test_names,
};
use super::value_index::{ValueIndexes, owners};
use super::{Cell, Table};
use crate::catalog::Catalog;
use crate::error::{Error, Result};
use crate::store::{Atom, AtomSpace};
use crate::types::{self, EdgeLink, EvaluationLink, PredicateNode};
use crate::{Context, Session};

/// Where a statement runs.
pub struct Setting<'a> {
    pub session: &'a Session,
    pub space: &'a AtomSpace,
    pub runtime: Runtime<'a>,
    /// In bytes, if it is not the default of a [`MemoryBudget`].
    pub memory_limit: Option<usize>,
}

impl<'a> Setting<'a> {
    pub fn of(context: &'a Context) -> Self {
        Self {
            session: context.session(),
            space: context.space(),
            runtime: context.runtime(),
            memory_limit: None,
        }
    }

    pub(super) fn budget(&self) -> MemoryBudget {
        self.memory_limit.map(MemoryBudget::new).unwrap_or_default()
    }
}

pub struct Run<'a> {
    statement: &'a Arc<Statement>,
    plans: &'a Plans,
    space: &'a AtomSpace,
    catalog: &'a Catalog,
    value_indexes: &'a ValueIndexes,
    runtime: Runtime<'a>,
    parameters: Vec<&'a Cell>,
    /// One for each of the statement's atoms.
    atoms: Arc<[Resolved]>,
    /// One for each of the statement's tables. The clause of one that is `None` is left out.
    tables: &'a [Option<Table>],
    /// Gives the derived relations. Without it, only stored facts are read.
    reader: Option<&'a Reader<'a>>,
    /// The source, by its place, that is read only where it has changed.
    change: Option<(usize, Change<'a>)>,
    dictionary: Dictionary,
    regexes: RwLock<foldhash::HashMap<Arc<str>, Arc<Regex>>>,
    budget: MemoryBudget,
    /// What keeps the atoms of this run's ids alive.
    owners: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
    log: Mutex<Vec<log::Entry>>,
    start: Instant,
}

/// An atom that the text names.
pub struct Resolved {
    /// The copy that the space sees, or else one that belongs to no space.
    atom: Atom,
    is_in_space: bool,
    has_rules: bool,
}

impl<'a> Run<'a> {
    /// Starts a run, and looks up the statement's atoms.
    pub fn new(
        statement: &'a Arc<Statement>,
        plans: &'a Plans,
        setting: &Setting<'a>,
        given: &'a [(&str, Cell)],
    ) -> Result<Self> {
        let mut run = Self::with_atoms(statement, plans, setting, Arc::default());
        run.parameters = bind_parameters(statement, given)?;
        let atoms = statement.atoms.iter().map(|name| run.resolve(name));
        run.atoms = atoms.collect::<Result<_>>()?;
        Ok(run)
    }

    /// Starts another run of a statement without parameters, with the [`Self::atoms`] of a first.
    pub fn with_atoms(
        statement: &'a Arc<Statement>,
        plans: &'a Plans,
        setting: &Setting<'a>,
        atoms: Arc<[Resolved]>,
    ) -> Self {
        let mut run = Self {
            statement,
            plans,
            space: setting.space,
            catalog: setting.session.extension(),
            value_indexes: setting.session.extension(),
            runtime: setting.runtime.clone(),
            parameters: Vec::new(),
            atoms,
            tables: &[],
            reader: None,
            change: None,
            dictionary: Dictionary::default(),
            regexes: RwLock::default(),
            budget: setting.budget(),
            owners: Mutex::default(),
            log: Mutex::default(),
            start: Instant::now(),
        };
        run.note_joins_of_numbers();
        run
    }

    /// Looks for a variable that is a value or a computed member in one source, and an atom in another.
    fn note_joins_of_numbers(&mut self) {
        let mut atoms = VariableSet::default();
        let mut cells = VariableSet::default();
        self.statement
            .body
            .for_each_source(&mut |source, _, _| match source {
                Source::Fact(fact) => {
                    let own = self.atom_variables(fact);
                    atoms |= own;
                    cells |= fact.variables() - own;
                }
                Source::Attribute(attribute) => cells |= attribute.object.into_iter().collect(),
                Source::Atom { .. } | Source::Path(_) => atoms |= source.variables(),
                Source::Table(clause) => {
                    let own = self.atom_columns(clause);
                    atoms |= own;
                    cells |= source.variables() - own;
                }
                Source::Union(_) => {}
            });
        self.dictionary.numbers_in = atoms.intersects(cells).then(|| self.space.clone());
    }

    pub fn atoms(&self) -> Arc<[Resolved]> {
        Arc::clone(&self.atoms)
    }

    pub fn names_derived_relations(&self) -> bool {
        self.atoms.iter().any(|resolved| resolved.has_rules)
    }

    #[must_use]
    pub fn reading(mut self, reader: &'a Reader<'a>) -> Self {
        self.reader = Some(reader);
        self.note_joins_of_numbers();
        self
    }

    #[must_use]
    pub fn with_tables(mut self, tables: &'a [Option<Table>]) -> Self {
        if !tables.is_empty() {
            self.tables = tables;
            self.note_joins_of_numbers();
        }
        self
    }

    /// Has the source at this place read only what has changed.
    #[must_use]
    pub fn with_change(mut self, place: usize, change: Change<'a>) -> Self {
        self.change = Some((place, change));
        self
    }

    pub fn into_table(self) -> Result<Table> {
        let table = match self.plain_columns()? {
            Some(table) => table,
            None => self.sorted_rows()?,
        };
        let log = RunLog {
            statement: Arc::clone(self.statement),
            rules: self.reader.map(Reader::take_log).unwrap_or_default(),
            entries: self.log.into_inner(),
            rows: table.len(),
            time: self.start.elapsed(),
        };
        Ok(table.with_log(log))
    }

    fn error(&self, span: &Span, fault: Fault) -> Error {
        self.statement.error(span, fault).into()
    }

    fn constant<'b>(&'b self, constant: &'b Constant) -> &'b Cell {
        match constant {
            Constant::Literal(cell) => cell,
            Constant::Parameter(index) => self.parameters[*index],
        }
    }

    pub fn atom(&self, AtomIndex(index): AtomIndex) -> &Atom {
        &self.atoms[index].atom
    }

    /// What the text has for a named atom.
    pub fn written(&self, AtomIndex(index): AtomIndex) -> &Cell {
        self.constant(&self.statement.atoms[index].constant)
    }

    /// The id of a named atom, if the space has it.
    fn id_of(&self, AtomIndex(index): AtomIndex) -> Option<u32> {
        let resolved = &self.atoms[index];
        resolved.is_in_space.then(|| resolved.atom.id().number())
    }

    fn keep_alive(&self, owner: Arc<dyn Any + Send + Sync>) {
        self.owners.lock().push(owner);
    }

    fn resolve(&self, name: &AtomName) -> Result<Resolved> {
        let ty = match name.role {
            AtomRole::Member => types::ConceptNode,
            AtomRole::Relation | AtomRole::Key => PredicateNode,
            AtomRole::Node(ty) => ty,
        };
        let takes_numbers = name.role == AtomRole::Member || ty == types::NumberNode;
        let cell = self.constant(&name.constant);
        let named = match cell {
            Cell::Text(text) => match self.space.find_node(ty, text) {
                Some(found) => found,
                None => Atom::node(ty, text)?,
            },
            Cell::Atom(atom) if !matches!(name.role, AtomRole::Node(_)) => atom.revived()?,
            Cell::Integer(_) | Cell::Number(_) | Cell::Value(_) if takes_numbers => {
                Atom::number(cell.to_value().to_floats()?)?
            }
            _ => {
                let expected = if takes_numbers {
                    "an atom, a text or a number"
                } else {
                    "a text"
                };
                return Err(self.error(
                    &name.span,
                    Fault::WrongKind {
                        expected,
                        got: cell.describe(),
                    },
                ));
            }
        };

        let found = self.space.find(&named);
        // Imports make names of numeric ids, and programs go on holding those as integers.
        if let (None, Constant::Parameter(_), AtomRole::Member, Cell::Integer(integer)) =
            (&found, &name.constant, name.role, cell)
            && self.space.find_node(ty, &integer.to_string()).is_some()
        {
            let expected = "the name of a node";
            let got = cell.describe();
            let error = self
                .statement
                .error(&name.span, Fault::WrongKind { expected, got });
            let help = format!(
                "give the text \"{integer}\" for the node of that name, or {integer}.0 for the number"
            );
            return Err(error.with_help(help).into());
        }
        let resolved = Resolved {
            is_in_space: found.is_some(),
            has_rules: name.is_label()
                && found
                    .as_ref()
                    .is_some_and(|label| has_rules(self.space, label)),
            atom: found.unwrap_or(named),
        };
        match name.role {
            AtomRole::Relation => self.check_relation(&resolved, &name.span)?,
            AtomRole::Key => self.check_key(&resolved, &name.span)?,
            AtomRole::Member | AtomRole::Node(_) => {}
        }
        Ok(resolved)
    }

    /// A predicate without facts is an empty relation, unless it is plainly used for something else.
    fn check_relation(&self, relation: &Resolved, span: &Span) -> Result<(), SelectError> {
        let predicate = &relation.atom;
        if relation.has_rules || (relation.is_in_space && self.has_facts(predicate)) {
            return Ok(());
        }
        let name = predicate.name();
        let error = self
            .statement
            .error(span, Fault::UnknownRelation { name: name.into() });
        if relation.is_in_space && self.space.incoming_count(predicate, Some(EvaluationLink)) > 0 {
            return Err(error.with_help(format!("its facts are Evaluation links, so write (Evaluation (Predicate {name:?}) (List ...))")));
        }
        if !owners(self.space, predicate).is_empty() {
            return Err(
                error.with_help(format!("that is a key, so write (value ?atom {name:?} ?v)"))
            );
        }
        if relation.is_in_space {
            return Ok(());
        }

        let mut known = self.predicate_names(|predicate| {
            self.has_facts(predicate) || has_rules(self.space, predicate)
        });
        let syntax = KEYWORDS.iter().copied().chain(test_names());
        let builtin = syntax.chain(self.space.counts().map(|(ty, _)| ty.short_name()));
        known.extend(
            builtin
                .filter(|other| strsim::damerau_levenshtein(name, other) <= name.len() / 3)
                .map(String::from),
        );
        Err(error.suggesting(name, known))
    }

    fn check_key(&self, key: &Resolved, span: &Span) -> Result<(), SelectError> {
        let is_relation = key.is_in_space && self.has_facts(&key.atom);
        if (key.is_in_space && !is_relation) || !owners(self.space, &key.atom).is_empty() {
            return Ok(());
        }
        let name = key.atom.name();
        let error = self
            .statement
            .error(span, Fault::UnknownKey { name: name.into() });
        if is_relation {
            return Err(error.with_help(format!("that is a relation, so write ({name:?} ?a ?b)")));
        }
        Err(error.suggesting(
            name,
            self.predicate_names(|predicate| !self.has_facts(predicate)),
        ))
    }

    fn has_facts(&self, predicate: &Atom) -> bool {
        self.space.incoming_count(predicate, Some(EdgeLink)) > 0
    }

    fn predicate_names(&self, is_wanted: impl Fn(&Atom) -> bool) -> Vec<String> {
        let predicates = self.space.atoms_of_type(PredicateNode).filter(is_wanted);
        predicates
            .map(|predicate| predicate.name().into())
            .collect()
    }
}

/// The cells of a statement's parameters, in its order.
fn bind_parameters<'a>(
    statement: &Statement,
    given: &'a [(&str, Cell)],
) -> Result<Vec<&'a Cell>, SelectError> {
    let known = || statement.parameters.iter().map(|parameter| &parameter.name);
    for (name, _) in given {
        if !known().any(|known| known == name) {
            let fault = Fault::UnknownParameter {
                name: (*name).into(),
            };
            return Err(statement.error(&(0..0), fault).suggesting(name, known()));
        }
    }
    let mut cells = Vec::with_capacity(statement.parameters.len());
    for parameter in &statement.parameters {
        let Some((_, cell)) = given.iter().rfind(|(name, _)| *name == parameter.name) else {
            return Err(statement.error(
                &parameter.span,
                Fault::MissingParameter {
                    name: parameter.name.clone(),
                },
            ));
        };
        cells.push(cell);
    }
    Ok(cells)
}
