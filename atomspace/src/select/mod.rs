//! `select`: asks a question in one expression, and gives a table. It adds nothing to the space.
//!
//! ```
//! use atomese_atomspace::select::Select;
//! use atomese_atomspace::{Atom, AtomSpace, Context, Session, text};
//!
//! let space = AtomSpace::new();
//! text::load_text(&space, "people", r#"
//!     (Edge (Predicate "knows") (List (Concept "ann") (Concept "bob")))
//!     (Edge (Predicate "knows") (List (Concept "bob") (Concept "cat")))
//!     (Edge (Predicate "knows") (List (Concept "bob") (Concept "dan")))"#.as_bytes())?;
//!
//! let friends = Select::new("(select (?b (count)) (knows ,who ?b) (knows ?b ?c))")?;
//! let context = Context::new(&Session::new(), space);
//! let table = friends.run(&context, &[("who", "ann".into())])?;
//! let rows: Vec<(Atom, u64)> = table.to_rows()?;
//! assert_eq!((rows[0].0.name(), rows[0].1), ("bob", 2));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//
// `syntax` parses the text. `run` turns each group of clauses into a join of the catalog's
// relations, and its matches into a table. `rules` gives it the relations that are derived.

mod cell;
pub(crate) mod column;
mod convert;
mod describe;
mod error;
pub(crate) mod rules;
mod run;
mod syntax;
mod table;
mod value_index;

use std::fmt;
use std::hash::BuildHasher;
use std::sync::Arc;

use parking_lot::Mutex;

pub use cell::Cell;
pub use convert::{FromCell, FromCells};
pub use describe::describe;
pub use error::{Fault, SelectError};
pub use table::Table;

use self::rules::Reasoner;
use self::run::{Plans, Run};
pub(crate) use self::run::{Setting, VectorSearch};
use self::syntax::Statement;
use crate::error::{Error, Result};
use crate::tuning::MAX_CACHED_SELECTS;
use crate::{Context, Session, Type};

/// A parsed `select`. It can run any number of times, on any space and from any thread, and keeps
/// its plans from one run to the next.
#[derive(Clone)]
pub struct Select {
    statement: Arc<Statement>,
    plans: Arc<Plans>,
    memory_limit: Option<usize>,
    /// How many types there were when it was parsed. A new type changes what its name means.
    type_count: usize,
}

/// The statements that a session has run from text.
#[derive(Default)]
struct SelectCache {
    by_text: Mutex<foldhash::HashMap<Box<str>, Select>>,
}

impl Select {
    /// Parses the text of a `select`. A parameter is written `,name`.
    pub fn new(text: &str) -> Result<Self> {
        Ok(Self {
            type_count: Type::count(),
            statement: Arc::new(Statement::parse(text)?),
            plans: Arc::default(),
            memory_limit: None,
        })
    }

    /// Like [`Self::new`], but a text that the session has seen lately is not parsed or planned again.
    pub fn cached(session: &Session, text: &str) -> Result<Self> {
        let mut by_text = session.extension::<SelectCache>().by_text.lock();
        if let Some(known) = by_text.get(text)
            && known.type_count == Type::count()
        {
            return Ok(known.clone());
        }
        let select = Self::new(text)?;
        if by_text.len() >= MAX_CACHED_SELECTS {
            by_text.clear();
        }
        by_text.insert(text.into(), select.clone());
        Ok(select)
    }

    /// Refuses a run whose rows would take more bytes than this. By default the limit is half of
    /// the memory that is available.
    #[must_use]
    pub fn memory_limit(self, bytes: usize) -> Self {
        Self {
            memory_limit: Some(bytes),
            ..self
        }
    }

    /// The names of its parameters, in the order in which they first appear.
    pub fn parameters(&self) -> impl ExactSizeIterator<Item = &str> {
        self.statement
            .parameters
            .iter()
            .map(|parameter| &*parameter.name)
    }

    /// Answers the question in the context's space. Each parameter must be given.
    pub fn run(&self, context: &Context, parameters: &[(&str, Cell)]) -> Result<Table> {
        let _isolation = context.space().isolate()?;
        let setting = Setting {
            memory_limit: self.memory_limit,
            ..Setting::of(context)
        };
        let run = Run::new(&self.statement, &self.plans, &setting, parameters)?;
        let mut tables = Vec::new();
        if !self.statement.tables.is_empty() {
            tables = run.make_tables(context, &|tables, variable| {
                let plans = Plans::default();
                let trial = Run::new(&self.statement, &plans, &setting, parameters)?;
                with_rules(trial.with_tables(tables), &setting, |trial| {
                    trial.matched_atoms(variable)
                })
            })?;
        }
        let table = with_rules(run.with_tables(&tables), &setting, |run| run.into_table())?;
        if let Some(trace) = context.runtime().trace() {
            let key = foldhash::fast::FixedState::default().hash_one(&self.statement.text);
            trace.report_once(key, || {
                Ok::<_, Error>(format!("{self}\n{}\n", table.plan()))
            })?;
        }
        Ok(table)
    }
}

/// Finishes a run, which gets the derived relations if it names any.
fn with_rules<T>(
    run: Run<'_>,
    setting: &Setting<'_>,
    finish: impl FnOnce(Run<'_>) -> Result<T>,
) -> Result<T> {
    if run.names_derived_relations() {
        finish(run.reading(&Reasoner::new(setting).reader()))
    } else {
        finish(run)
    }
}

impl fmt::Display for Select {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.statement.text)
    }
}

impl fmt::Debug for Select {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Select").field(&self.statement.text).finish()
    }
}
