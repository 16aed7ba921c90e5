//! `syntax-rules`: matches a form against patterns, and fills in the template.
//!
//! Patterns and templates are parsed once, when the macro is defined. Pattern variables are then
//! numbers, in the order in which matching meets them.

use std::ops::Range;
use std::rc::Rc;

use super::expander::{Alias, Expander, Origin, Scope, name_of};
use crate::limits::{MAX_EXPANSION_FORMS, MAX_RULE_DEPTH};
use crate::stack::grow_stack;
use crate::{Result, Symbol, Value};

/// A macro that `syntax-rules` defines.
pub(crate) struct Rules {
    rules: Vec<Rule>,
    origin: Origin,
    pub help: Option<String>,
}

struct Rule {
    pattern: Pattern,
    template: Template,
}

/// What is wrong with a rule, or with one use of it.
#[derive(Debug, thiserror::Error)]
enum RuleError {
    #[error("a rule must be ((name pattern ...) template)")]
    Malformed,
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
}

enum Pattern {
    Anything,
    Variable(usize),
    Literal(Symbol),
    Datum(Value),
    List {
        items: Vec<Pattern>,
        repeated: Option<Repetition>,
        tail: Box<Pattern>,
    },
    Vector(Box<Pattern>),
}

/// The item of a list pattern that an ellipsis follows.
struct Repetition {
    item: usize,
    /// The pattern variables inside that item.
    variables: Range<usize>,
}

enum Template {
    Variable(usize),
    Identifier(Value),
    Datum(Value),
    List(Vec<Template>, Box<Template>),
    Vector(Box<Template>),
    /// An item that an ellipsis follows, and the variables that advance together for it.
    Repeat(Box<Template>, Vec<usize>),
}

/// What a pattern variable matched.
#[derive(Clone)]
enum Matched {
    One(Value),
    Many(Rc<[Matched]>),
}

/// Parses one rule.
struct RuleParser<'a> {
    ellipsis: Option<Symbol>,
    literals: &'a [Value],
    variables: Vec<PatternVariable>,
}

struct PatternVariable {
    identifier: Value,
    /// How many ellipses it stands under.
    depth: usize,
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
            (_, Some(name)) if self.literals.iter().any(|literal| literal.is_eqv(form)) => {
                Pattern::Literal(name)
            }
            _ if self.is_ellipsis(form) => return Err(RuleError::StrayEllipsis),
            (_, Some(name)) if name.name() == "_" => Pattern::Anything,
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
    ) -> Result<Template, RuleError> {
        let room = room.checked_sub(1).ok_or(RuleError::TemplateTooDeep)?;
        if let Some(items) = form.vector_items() {
            let list = self.template(&Value::list(items), uses, room)?;
            return Ok(Template::Vector(Box::new(list)));
        }
        if let Some(index) = self
            .variables
            .iter()
            .position(|variable| variable.identifier.is_eqv(form))
        {
            uses.push(VariableUse {
                variable: index,
                ellipses_needed: self.variables[index].depth,
            });
            return Ok(Template::Variable(index));
        }

        let (forms, tail) = parts(form);
        match &forms[..] {
            [] if name_of(form).is_some() => return Ok(Template::Identifier(form.clone())),
            [] => return Ok(Template::Datum(form.clone())),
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
                for inner in &mut uses[first..] {
                    if inner.ellipses_needed > 0 {
                        inner.ellipses_needed -= 1;
                        stepped.push(inner.variable);
                    }
                }
                if stepped.is_empty() {
                    return Err(RuleError::NothingToRepeat);
                }
                template = Template::Repeat(Box::new(template), stepped);
            }
            items.push(template);
        }
        Ok(Template::List(
            items,
            Box::new(self.template(&tail, uses, room)?),
        ))
    }

    fn rule(mut self, rule: &Value) -> Result<Rule, RuleError> {
        let parts = rule.list_items();
        let Some([Value::Pair(pattern), template]) = parts.as_deref() else {
            return Err(RuleError::Malformed);
        };
        let pattern = self.pattern(&pattern.cdr(), 0, MAX_RULE_DEPTH)?;

        let mut uses = Vec::new();
        let template = self.template(template, &mut uses, MAX_RULE_DEPTH)?;
        if uses.iter().any(|variable| variable.ellipses_needed > 0) {
            return Err(RuleError::MissingEllipsis);
        }
        Ok(Rule { pattern, template })
    }
}

impl Rules {
    /// Parses `(syntax-rules [ellipsis] (literal ...) [documentation] rule ...)`.
    pub(super) fn parse(expander: &mut Expander<'_>, form: &Value, scope: Scope) -> Result<Rules> {
        let items = form.list_items().unwrap_or_default();
        if items.len() < 2 || !expander.is_word(&items[0], "syntax-rules", scope) {
            return Err(expander
                .error("expected (syntax-rules (literal ...) rule ...)")
                .with_help("for a macro that computes, use define-macro"));
        }
        let (ellipsis, items) = match name_of(&items[1]) {
            Some(name) if items.len() > 2 => (name, &items[2..]),
            _ => (Symbol::new("..."), &items[1..]),
        };
        let literals = &expander.items(&items[0])?;
        let help = match items.get(1) {
            Some(Value::String(text)) => Some(text.as_str().into_owned()),
            _ => None,
        };

        let mut rules = Vec::new();
        for item in &items[1..] {
            if matches!(item, Value::String(_)) {
                continue;
            }
            let parser = RuleParser {
                ellipsis: Some(ellipsis),
                literals,
                variables: Vec::new(),
            };
            let rule = grow_stack(|| parser.rule(item));
            rules.push(rule.map_err(|error| expander.error(error.to_string()))?);
        }
        Ok(Rules {
            rules,
            origin: expander.origin(scope),
            help,
        })
    }

    /// Rewrites a use of the macro by the first rule that matches it.
    pub(super) fn expand(
        &self,
        expander: &mut Expander<'_>,
        form: &Value,
        scope: Scope,
    ) -> Result<Value> {
        let (head, operands) = form.split().unwrap_or_default();
        for Rule { pattern, template } in &self.rules {
            let mut matched = Vec::new();
            if pattern.matches(
                &operands,
                &|form, name| expander.is_word(form, name.name(), scope),
                &mut matched,
            ) {
                expander.has_aliases = true;
                let mut instantiator = Instantiator {
                    matched,
                    aliases: Vec::new(),
                    origin: self.origin,
                    forms_left: MAX_EXPANSION_FORMS,
                };
                return instantiator
                    .one(template)
                    .map_err(|error| expander.error(error.to_string()));
            }
        }
        let error = expander.error(format!(
            "bad syntax: no rule of `{head}` matches {}",
            form.brief()
        ));
        Err(match &self.help {
            Some(help) => error.with_help(help),
            None => error,
        })
    }
}

impl Pattern {
    /// Matches a form, and pushes what each variable matched onto `matched`.
    fn matches(
        &self,
        form: &Value,
        is_word: &dyn Fn(&Value, Symbol) -> bool,
        matched: &mut Vec<Matched>,
    ) -> bool {
        match self {
            Pattern::Anything => true,
            Pattern::Variable(index) => {
                matched.resize(*index, Matched::One(Value::Nil));
                matched.push(Matched::One(form.clone()));
                true
            }
            Pattern::Literal(name) => is_word(form, *name),
            Pattern::Datum(datum) => datum == form,
            Pattern::Vector(list) => form
                .vector_items()
                .is_some_and(|items| list.matches(&Value::list(items), is_word, matched)),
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
                                is_word,
                                matched,
                            )
                        }
                        _ => forms
                            .next()
                            .is_some_and(|form| item.matches(&form, is_word, matched)),
                    };
                    if !is_match {
                        return false;
                    }
                }
                tail.matches(forms.rest(), is_word, matched)
            }),
        }
    }

    /// Matches each of `forms`, and gathers each variable's matches into one [`Matched::Many`].
    fn matches_each(
        &self,
        forms: impl Iterator<Item = Value>,
        repetition: &Repetition,
        is_word: &dyn Fn(&Value, Symbol) -> bool,
        matched: &mut Vec<Matched>,
    ) -> bool {
        let mut columns = vec![Vec::new(); repetition.variables.len()];
        for form in forms {
            if !self.matches(&form, is_word, matched) {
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

/// Fills in a template, for one use of a macro.
struct Instantiator {
    matched: Vec<Matched>,
    /// Each name inserted so far, and its alias.
    aliases: Vec<(Value, Value)>,
    origin: Origin,
    forms_left: usize,
}

impl Instantiator {
    fn one(&mut self, template: &Template) -> Result<Value, RuleError> {
        let mut out = Vec::with_capacity(1);
        self.fill(template, &mut out)?;
        Ok(out.pop().unwrap_or_default())
    }

    /// Pushes the forms that `template` stands for onto `out`. Only a repetition has other than
    /// one.
    fn fill(&mut self, template: &Template, out: &mut Vec<Value>) -> Result<(), RuleError> {
        self.forms_left = self.forms_left.checked_sub(1).ok_or(RuleError::TooLarge)?;
        let form = match template {
            Template::Variable(index) => match &self.matched[*index] {
                Matched::One(form) => form.clone(),
                Matched::Many(_) => return Err(RuleError::UnevenMatches),
            },
            Template::Identifier(name) => self.alias(name),
            Template::Datum(datum) => datum.clone(),
            Template::Vector(list) => Value::vector(self.one(list)?.iter().collect()),
            Template::List(items, tail) => {
                let first = out.len();
                for item in items {
                    grow_stack(|| self.fill(item, out))?;
                }
                Value::list_onto(out.drain(first..), self.one(tail)?)
            }
            Template::Repeat(item, stepped) => return self.repeat(item, stepped, out),
        };
        out.push(form);
        Ok(())
    }

    /// Fills in `item` once for each match of the `stepped` variables.
    fn repeat(
        &mut self,
        item: &Template,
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

    /// The alias of an inserted name. All insertions of one name share it.
    fn alias(&mut self, name: &Value) -> Value {
        if let Some((_, alias)) = self.aliases.iter().find(|(known, _)| known.is_eqv(name)) {
            return alias.clone();
        }
        let alias = Value::foreign(Alias {
            name: name.clone(),
            origin: self.origin,
        });
        self.aliases.push((name.clone(), alias.clone()));
        alias
    }
}
