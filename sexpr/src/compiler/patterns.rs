//! The patterns and templates of `syntax-rules` and `syntax-case`.
//!
//! They are parsed once, when the macro is defined. Pattern variables are then numbers, in the
//! order in which matching meets them.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use super::scopes::{Alias, Mark, Origin, is_same_identifier, name_of};
use crate::limits::{MAX_EXPANSION_FORMS, MAX_RULE_DEPTH};
use crate::stack::grow_stack;
use crate::{Error, Symbol, Value};

/// What is wrong with a rule, or with one use of it.
#[derive(Debug, thiserror::Error)]
pub(super) enum RuleError {
    #[error("a rule must be ((name pattern ...) template)")]
    Malformed,
    #[error("the pattern variable `{0}` is repeated")]
    RepeatedVariable(Symbol),
    #[error("a pattern nests too deep")]
    PatternTooDeep,
    #[error("a template nests too deep")]
    TemplateTooDeep,
    #[error("an ellipsis must follow a pattern, once in a list")]
    StrayEllipsis,
    #[error("an ellipsis in a template follows no variable that repeats")]
    NothingToRepeat,
    #[error("a variable that repeats lacks its ellipsis in the template")]
    MissingEllipsis,
    #[error("variables under one ellipsis matched different numbers of forms")]
    UnevenMatches,
    #[error("a macro's expansion is too large")]
    TooLarge,
    #[error("`#,@` needs a list, but got {0}")]
    NotAList(String),
}

impl From<RuleError> for Error {
    fn from(error: RuleError) -> Error {
        Error::new("syntax-error", error.to_string())
    }
}

/// Whether a form is the given literal identifier.
type IsLiteral<'a> = dyn Fn(&Value, &Value) -> bool + 'a;

pub(super) enum Pattern {
    Anything,
    Variable(usize),
    Literal(Value),
    Datum(Value),
    List {
        items: Vec<Pattern>,
        repeated: Option<Repetition>,
        tail: Box<Pattern>,
    },
    Vector(Box<Pattern>),
}

/// The item of a list pattern that an ellipsis follows.
pub(super) struct Repetition {
    item: usize,
    /// The pattern variables inside that item.
    variables: Range<usize>,
}

/// A parsed template.
pub(super) struct Template {
    body: Piece,
    /// The pattern variable of each use. Two uses of one variable may advance separately.
    uses: Vec<usize>,
}

enum Piece {
    /// A use of a pattern variable.
    Variable(usize),
    Identifier(Value),
    Datum(Value),
    List(Vec<Piece>, Box<Piece>),
    Vector(Box<Piece>),
    /// An item that an ellipsis follows, and the uses that advance together for it.
    Repeat(Box<Piece>, Vec<usize>),
}

/// What a pattern variable matched.
#[derive(Clone)]
pub(super) enum Matched {
    One(Value),
    Many(Rc<[Matched]>),
}

impl Matched {
    /// The matches as nested lists.
    pub fn to_value(&self) -> Value {
        match self {
            Matched::One(form) => form.clone(),
            Matched::Many(all) => Value::list(all.iter().map(Matched::to_value)),
        }
    }

    /// The inverse of [`Matched::to_value`], for a variable under `depth` ellipses.
    pub fn from_value(value: &Value, depth: usize) -> Result<Matched, RuleError> {
        if depth == 0 {
            return Ok(Matched::One(value.clone()));
        }
        let items = value
            .list_items()
            .ok_or_else(|| RuleError::NotAList(value.brief()))?;
        let all = items
            .iter()
            .map(|item| Matched::from_value(item, depth - 1));
        Ok(Matched::Many(all.collect::<Result<_, _>>()?))
    }
}

/// Parses one pattern, and the templates that use its variables.
pub(super) struct RuleParser<'a> {
    pub ellipsis: Option<Symbol>,
    pub literals: &'a [Value],
    pub variables: Vec<PatternVariable>,
}

pub(super) struct PatternVariable {
    pub identifier: Value,
    /// How many ellipses it stands under.
    pub depth: usize,
}

/// A use of a pattern variable in a template.
struct VariableUse {
    variable: usize,
    ellipses_needed: usize,
}

/// The items of a list, and its tail.
fn parts(list: &Value) -> (Vec<Value>, Value) {
    let mut walk = list.iter();
    (walk.by_ref().collect(), walk.rest().clone())
}

impl RuleParser<'_> {
    pub fn parse_pattern(&mut self, form: &Value) -> Result<Pattern, RuleError> {
        grow_stack(|| self.pattern(form, 0, MAX_RULE_DEPTH))
    }

    pub fn parse_template(&mut self, form: &Value) -> Result<Template, RuleError> {
        let mut uses = Vec::new();
        let body = grow_stack(|| self.template(form, &mut uses, MAX_RULE_DEPTH))?;
        if uses.iter().any(|one| one.ellipses_needed > 0) {
            return Err(RuleError::MissingEllipsis);
        }
        let uses = uses.iter().map(|one| one.variable).collect();
        Ok(Template { body, uses })
    }

    /// The number of the pattern variable that `form` is.
    pub fn variable(&self, form: &Value) -> Option<usize> {
        self.variables
            .iter()
            .position(|variable| is_same_identifier(&variable.identifier, form))
    }

    fn is_ellipsis(&self, form: &Value) -> bool {
        self.ellipsis.is_some() && name_of(form) == self.ellipsis
    }

    /// Parses a pattern that stands under `level` ellipses, and may nest `room` levels deep.
    fn pattern(&mut self, form: &Value, level: usize, room: usize) -> Result<Pattern, RuleError> {
        let room = room.checked_sub(1).ok_or(RuleError::PatternTooDeep)?;
        if let Some(items) = form.vector_items() {
            let list = self.pattern(&Value::list(items), level, room)?;
            return Ok(Pattern::Vector(Box::new(list)));
        }
        Ok(match (form, name_of(form)) {
            (_, Some(_))
                if self
                    .literals
                    .iter()
                    .any(|literal| is_same_identifier(literal, form)) =>
            {
                Pattern::Literal(form.clone())
            }
            _ if self.is_ellipsis(form) => return Err(RuleError::StrayEllipsis),
            (_, Some(name)) if name.name() == "_" => Pattern::Anything,
            (_, Some(name)) if self.variable(form).is_some() => {
                return Err(RuleError::RepeatedVariable(name));
            }
            (_, Some(_)) => {
                self.variables.push(PatternVariable {
                    identifier: form.clone(),
                    depth: level,
                });
                Pattern::Variable(self.variables.len() - 1)
            }
            (Value::Pair(_), _) => {
                let (forms, tail) = parts(form);
                let mut forms = forms.iter().peekable();
                let mut items = Vec::new();
                let mut repeated = None;
                while let Some(item) = forms.next() {
                    let repeats = repeated.is_none()
                        && forms.next_if(|next| self.is_ellipsis(next)).is_some();
                    let first = self.variables.len();
                    items.push(self.pattern(item, level + usize::from(repeats), room)?);
                    if repeats {
                        repeated = Some(Repetition {
                            item: items.len() - 1,
                            variables: first..self.variables.len(),
                        });
                    }
                }
                Pattern::List {
                    items,
                    repeated,
                    tail: Box::new(self.pattern(&tail, level, room)?),
                }
            }
            _ => Pattern::Datum(form.clone()),
        })
    }

    /// Parses a template, and adds the pattern variables in it to `uses`.
    fn template(
        &mut self,
        form: &Value,
        uses: &mut Vec<VariableUse>,
        room: usize,
    ) -> Result<Piece, RuleError> {
        let room = room.checked_sub(1).ok_or(RuleError::TemplateTooDeep)?;
        if let Some(items) = form.vector_items() {
            let list = self.template(&Value::list(items), uses, room)?;
            return Ok(Piece::Vector(Box::new(list)));
        }
        if let Some(index) = self.variable(form) {
            uses.push(VariableUse {
                variable: index,
                ellipses_needed: self.variables[index].depth,
            });
            return Ok(Piece::Variable(uses.len() - 1));
        }

        let (forms, tail) = parts(form);
        match &forms[..] {
            [] if name_of(form).is_some() => return Ok(Piece::Identifier(form.clone())),
            [] => return Ok(Piece::Datum(form.clone())),
            // In `(... template)`, an ellipsis is an ordinary name.
            [escape, inner] if self.is_ellipsis(escape) => {
                let ellipsis = self.ellipsis.take();
                let template = self.template(inner, uses, room);
                self.ellipsis = ellipsis;
                return template;
            }
            _ => {}
        }

        let mut forms = forms.iter().peekable();
        let mut items = Vec::new();
        while let Some(item) = forms.next() {
            let first = uses.len();
            let mut template = self.template(item, uses, room)?;
            while forms.next_if(|next| self.is_ellipsis(next)).is_some() {
                let mut stepped = Vec::new();
                for (index, inner) in uses.iter_mut().enumerate().skip(first) {
                    if inner.ellipses_needed > 0 {
                        inner.ellipses_needed -= 1;
                        stepped.push(index);
                    }
                }
                if stepped.is_empty() {
                    return Err(RuleError::NothingToRepeat);
                }
                template = Piece::Repeat(Box::new(template), stepped);
            }
            items.push(template);
        }
        Ok(Piece::List(
            items,
            Box::new(self.template(&tail, uses, room)?),
        ))
    }
}

impl Pattern {
    /// Matches a form, and pushes what each variable matched onto `matched`.
    pub fn matches(
        &self,
        form: &Value,
        is_literal: &IsLiteral<'_>,
        matched: &mut Vec<Matched>,
    ) -> bool {
        match self {
            Pattern::Anything => true,
            Pattern::Variable(index) => {
                matched.resize(*index, Matched::One(Value::Nil));
                matched.push(Matched::One(form.clone()));
                true
            }
            Pattern::Literal(literal) => is_literal(form, literal),
            Pattern::Datum(datum) => datum == form,
            Pattern::Vector(list) => form
                .vector_items()
                .is_some_and(|items| list.matches(&Value::list(items), is_literal, matched)),
            Pattern::List {
                items,
                repeated,
                tail,
            } => grow_stack(|| {
                let mut forms = form.iter();
                for (index, item) in items.iter().enumerate() {
                    let is_match = match repeated {
                        Some(repetition) if repetition.item == index => {
                            // The repeated item takes all the forms that the others leave.
                            let Some(count) = (form.iter().count() + 1).checked_sub(items.len())
                            else {
                                return false;
                            };
                            item.matches_each(
                                forms.by_ref().take(count),
                                repetition,
                                is_literal,
                                matched,
                            )
                        }
                        _ => forms
                            .next()
                            .is_some_and(|form| item.matches(&form, is_literal, matched)),
                    };
                    if !is_match {
                        return false;
                    }
                }
                tail.matches(forms.rest(), is_literal, matched)
            }),
        }
    }

    /// Matches each of `forms`, and gathers each variable's matches into one [`Matched::Many`].
    fn matches_each(
        &self,
        forms: impl Iterator<Item = Value>,
        repetition: &Repetition,
        is_literal: &IsLiteral<'_>,
        matched: &mut Vec<Matched>,
    ) -> bool {
        let mut columns = vec![Vec::new(); repetition.variables.len()];
        for form in forms {
            if !self.matches(&form, is_literal, matched) {
                return false;
            }
            let row = matched.drain(repetition.variables.start..);
            for (column, one) in columns.iter_mut().zip(row) {
                column.push(one);
            }
        }
        for column in columns {
            matched.push(Matched::Many(column.into()));
        }
        true
    }
}

impl Template {
    /// Fills in what the pattern variables matched. The other identifiers get `origin` and `mark`.
    pub fn instantiate(
        &self,
        matched: &[Matched],
        origin: Origin,
        mark: Option<Arc<Mark>>,
    ) -> Result<Value, RuleError> {
        let mut instantiator = Instantiator {
            matched: self
                .uses
                .iter()
                .map(|&variable| matched[variable].clone())
                .collect(),
            origin,
            mark,
            forms_left: MAX_EXPANSION_FORMS,
        };
        instantiator.one(&self.body)
    }
}

/// Fills in a template, for one use of a macro.
struct Instantiator {
    /// What each use of a pattern variable now stands for.
    matched: Vec<Matched>,
    origin: Origin,
    mark: Option<Arc<Mark>>,
    forms_left: usize,
}

impl Instantiator {
    fn one(&mut self, template: &Piece) -> Result<Value, RuleError> {
        let mut out = Vec::with_capacity(1);
        self.fill(template, &mut out)?;
        Ok(out.pop().unwrap_or_default())
    }

    /// Pushes the forms that `template` stands for onto `out`. Only a repetition has other than
    /// one.
    fn fill(&mut self, template: &Piece, out: &mut Vec<Value>) -> Result<(), RuleError> {
        self.forms_left = self.forms_left.checked_sub(1).ok_or(RuleError::TooLarge)?;
        let form = match template {
            Piece::Variable(index) => match &self.matched[*index] {
                Matched::One(form) => form.clone(),
                Matched::Many(_) => return Err(RuleError::UnevenMatches),
            },
            Piece::Identifier(name) => Alias::wrap(name.clone(), self.origin, self.mark.clone()),
            Piece::Datum(datum) => datum.clone(),
            Piece::Vector(list) => Value::vector(self.one(list)?.iter().collect()),
            Piece::List(items, tail) => {
                let first = out.len();
                for item in items {
                    grow_stack(|| self.fill(item, out))?;
                }
                Value::list_onto(out.drain(first..), self.one(tail)?)
            }
            Piece::Repeat(item, stepped) => return self.repeat(item, stepped, out),
        };
        out.push(form);
        Ok(())
    }

    /// Fills in `item` once for each match of the `stepped` variables.
    fn repeat(
        &mut self,
        item: &Piece,
        stepped: &[usize],
        out: &mut Vec<Value>,
    ) -> Result<(), RuleError> {
        let mut columns = Vec::new();
        for &variable in stepped {
            if let Matched::Many(column) = &self.matched[variable] {
                columns.push((variable, column.clone()));
            }
        }
        let rows = columns.iter().map(|(_, column)| column.len()).max();

        for row in 0..rows.ok_or(RuleError::UnevenMatches)? {
            for (variable, column) in &columns {
                self.matched[*variable] = column.get(row).ok_or(RuleError::UnevenMatches)?.clone();
            }
            self.fill(item, out)?;
        }

        for (variable, column) in columns {
            self.matched[variable] = Matched::Many(column);
        }
        Ok(())
    }
}
