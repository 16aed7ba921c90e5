//! What can be wrong with a `select`, and where in its text.

use std::cmp::Reverse;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::error::{Error, WaitError};

/// A part of a statement's text, in bytes.
pub(super) type Span = Range<usize>;

/// The characters of a statement that a message quotes.
const MAX_QUOTED: usize = 100;

/// A fault of a `select`, with its place.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SelectError {
    /// What is wrong.
    pub fault: Fault,
    /// The bytes of the text where it is. There are none if it is in a rule, or cannot be told.
    pub span: Range<usize>,
    /// The start of that text, on one line.
    pub excerpt: String,
    /// What would be right.
    pub help: Option<String>,
    /// The text of the rule that it is in, if it is in one.
    pub rule: Option<Arc<String>>,
}

/// What is wrong with a `select`.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(
    missing_docs,
    reason = "each variant's message shows what its fields mean"
)]
pub enum Fault {
    #[error("expected {expected}")]
    Syntax { expected: &'static str },
    #[error("{what} is never closed")]
    Unclosed { what: &'static str },
    #[error("too many {what} (the limit is {limit})")]
    Limit { what: &'static str, limit: usize },
    #[error("unknown relation `{name}`")]
    UnknownRelation { name: String },
    #[error("unknown key `{name}`")]
    UnknownKey { name: String },
    #[error("unknown type `{name}`")]
    UnknownType { name: String },
    #[error("unknown function `{name}`")]
    UnknownFunction { name: String },
    #[error("unknown option `{name}`")]
    UnknownOption { name: String },
    #[error("no positive clause grounds `{name}`")]
    Ungrounded { name: String },
    #[error("`{name}` is neither an output nor inside an aggregate")]
    Ungrouped { name: String },
    #[error("the parameter `{name}` was not given")]
    MissingParameter { name: String },
    #[error("there is no parameter `{name}`")]
    UnknownParameter { name: String },
    #[error("cannot compare {left} with {right}")]
    Unlike { left: String, right: String },
    #[error("expected {expected}, but got {got}")]
    WrongKind { expected: &'static str, got: String },
    #[error("bad regular expression ({reason})")]
    BadRegex { reason: String },
    #[error("`{name}` has {}, and not {got}", members(*.expected))]
    Arity {
        name: String,
        expected: usize,
        got: usize,
    },
    #[error("`{name}` depends on itself through {through}")]
    Unstratified { name: String, through: &'static str },
    #[error("a better `{name}` could make the result worse, so recursion has no right answer")]
    NotMonotone { name: String },
    #[error("a cycle improves `{name}` without end")]
    EndlessImprovement { name: String },
    #[error("the rules of `{name}` disagree on its `min` or `max`")]
    MixedExtrema { name: String },
    #[error("the facts of `{name}` are derived, and so have no links")]
    NoLink { name: String },
}

fn members(count: usize) -> String {
    format!("{count} member{}", if count == 1 { "" } else { "s" })
}

impl SelectError {
    pub(super) fn new(text: &str, span: &Span, fault: Fault) -> Self {
        let words: Vec<&str> = text[span.clone()]
            .split_whitespace()
            .take(MAX_QUOTED)
            .collect();
        let mut excerpt = words.join(" ");
        if let Some((cut, _)) = excerpt.char_indices().nth(MAX_QUOTED) {
            excerpt.replace_range(cut.., "...");
        }
        Self {
            fault,
            span: span.clone(),
            excerpt,
            help: None,
            rule: None,
        }
    }

    pub(super) fn with_help(self, help: impl Into<String>) -> Self {
        Self {
            help: Some(help.into()),
            ..self
        }
    }

    /// Says that it is a fault of this rule, unless it is known to be one of another.
    pub(super) fn in_rule(mut self, text: &str) -> Self {
        self.rule.get_or_insert_with(|| Arc::new(text.into()));
        self.span = 0..0;
        self
    }

    /// Moves the span from a rewritten text to the one that was given. It is empty if its words are not
    /// there just once.
    pub(super) fn moved_to(mut self, given: &str, rewritten: &str) -> Self {
        if given != rewritten {
            let words = rewritten.get(self.span).unwrap_or_default();
            self.span = match given.find(words) {
                Some(start) if given.rfind(words) == Some(start) => start..start + words.len(),
                _ => 0..0,
            };
        }
        self
    }

    /// Names the nearest of the `known` names, if there is any.
    pub(super) fn suggesting(self, name: &str, known: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let name = name.to_lowercase();
        let distance = |known: &str| strsim::damerau_levenshtein(&name, &known.to_lowercase());
        let candidates = known
            .into_iter()
            .map(|known| (distance(known.as_ref()), known.as_ref().to_owned()));
        // A letter is more often left out than replaced.
        match candidates
            .min_by_key(|(distance, known)| (*distance, Reverse(known.len()), known.clone()))
        {
            Some((_, nearest)) => self.with_help(format!("did you mean `{nearest}`?")),
            None => self,
        }
    }
}

impl fmt::Display for SelectError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.fault)?;
        if !self.excerpt.is_empty() {
            write!(f, ", in {}", self.excerpt)?;
        }
        if let Some(rule) = &self.rule {
            write!(f, "\nin the rule {rule}")?;
        }
        if let Some(help) = &self.help {
            write!(f, "\nhelp: {help}")?;
        }
        Ok(())
    }
}

impl std::error::Error for SelectError {}

impl From<SelectError> for Error {
    fn from(error: SelectError) -> Self {
        Self::Select(Box::new(error))
    }
}

impl From<relation::Error> for Error {
    fn from(error: relation::Error) -> Self {
        match error {
            relation::Error::Backend(tensor::Error::Cancelled) => WaitError::Interrupted.into(),
            relation::Error::Backend(error) => error.into(),
            relation::Error::OutOfMemory { limit } => Self::ResultTooLarge { limit },
            relation::Error::CountOverflow => Self::Limit {
                what: "matches to count",
                limit: i64::MAX as usize,
            },
            relation::Error::TooManyVariables => Self::Limit {
                what: "variables in a join",
                limit: relation::limits::MAX_VARIABLES,
            },
            relation::Error::TooManyRows { limit } => Self::Limit {
                what: "rows in a relation",
                limit,
            },
        }
    }
}
