//! `syntax-rules`: matches a form against patterns, and fills in the template.

use std::rc::Rc;

use super::expander::{Alias, Expander, Origin, Scope, name_of};
use super::with_stack;
use crate::{Error, Result, Symbol, Value};

/// The most forms that one step of a macro may produce.
const MAX_FORMS: usize = 1 << 20;

pub(crate) struct Rules {
    rules: Vec<(Pattern, Template)>,
    origin: Origin,
    pub help: Option<String>,
}

enum Pattern {
    Anything,
    Variable(usize),
    Literal(Symbol),
    Datum(Value),
    /// `repeated` names the item before an ellipsis, and the variables in it.
    List {
        items: Vec<Pattern>,
        repeated: Option<(usize, std::ops::Range<usize>)>,
        tail: Box<Pattern>,
    },
    Vector(Box<Pattern>),
}

enum Template {
    Variable(usize),
    Identifier(Value),
    Datum(Value),
    List(Vec<Template>, Box<Template>),
    Vector(Box<Template>),
    /// An item before an ellipsis, and the variables that step together.
    Repeat(Box<Template>, Vec<usize>),
}

/// What a pattern variable matched.
#[derive(Clone)]
enum Matched {
    One(Value),
    Many(Rc<[Matched]>),
}

/// Compiles one rule.
struct RuleParser<'a> {
    ellipsis: Option<Symbol>,
    literals: &'a [Value],
    /// Each pattern variable, and under how many ellipses it stands.
    variables: Vec<(Value, usize)>,
}

/// The deepest that a pattern or template may nest.
const MAX_NESTING: usize = 200;

fn parts(list: &Value) -> (Vec<Value>, Value) {
    let mut walk = list.iter();
    (walk.by_ref().collect(), walk.rest().clone())
}

impl RuleParser<'_> {
    fn is_ellipsis(&self, form: &Value) -> bool {
        self.ellipsis.is_some() && name_of(form) == self.ellipsis
    }

    fn pattern(
        &mut self,
        form: &Value,
        level: usize,
        room: usize,
    ) -> Result<Pattern, &'static str> {
        let room = room.checked_sub(1).ok_or("a pattern nests too deep")?;
        if let Some(items) = form.vector_items() {
            return Ok(Pattern::Vector(Box::new(self.pattern(
                &Value::list(items),
                level,
                room,
            )?)));
        }
        Ok(match (form, name_of(form)) {
            (_, Some(name)) if self.literals.iter().any(|it| it.is_eqv(form)) => {
                Pattern::Literal(name)
            }
            _ if self.is_ellipsis(form) => {
                return Err("an ellipsis must follow a pattern, once in a list");
            }
            (_, Some(name)) if name.name() == "_" => Pattern::Anything,
            (_, Some(_)) => {
                self.variables.push((form.clone(), level));
                Pattern::Variable(self.variables.len() - 1)
            }
            (Value::Pair(_), _) => {
                let (forms, tail) = parts(form);
                let (mut forms, mut items, mut repeated) =
                    (forms.iter().peekable(), Vec::new(), None);
                while let Some(item) = forms.next() {
                    let repeats = repeated.is_none()
                        && forms.next_if(|next| self.is_ellipsis(next)).is_some();
                    let first = self.variables.len();
                    items.push(self.pattern(item, level + usize::from(repeats), room)?);
                    if repeats {
                        repeated = Some((items.len() - 1, first..self.variables.len()));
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

    /// Adds to `open` each variable of `form` with the number of ellipses that it still needs.
    fn template(
        &mut self,
        form: &Value,
        open: &mut Vec<(usize, usize)>,
        room: usize,
    ) -> Result<Template, &'static str> {
        let room = room.checked_sub(1).ok_or("a template nests too deep")?;
        if let Some(items) = form.vector_items() {
            return Ok(Template::Vector(Box::new(self.template(
                &Value::list(items),
                open,
                room,
            )?)));
        }
        if let Some(index) = self.variables.iter().position(|it| it.0.is_eqv(form)) {
            open.push((index, self.variables[index].1));
            return Ok(Template::Variable(index));
        }
        let (forms, tail) = parts(form);
        match &forms[..] {
            [] if name_of(form).is_some() => return Ok(Template::Identifier(form.clone())),
            [] => return Ok(Template::Datum(form.clone())),
            [escape, inner] if self.is_ellipsis(escape) => {
                let ellipsis = self.ellipsis.take();
                let template = self.template(inner, open, room);
                self.ellipsis = ellipsis;
                return template;
            }
            _ => {}
        }
        let (mut forms, mut items) = (forms.iter().peekable(), Vec::new());
        while let Some(item) = forms.next() {
            let first = open.len();
            let mut template = self.template(item, open, room)?;
            while forms.next_if(|next| self.is_ellipsis(next)).is_some() {
                let needy = open[first..].iter_mut().filter(|it| it.1 > 0);
                let stepped: Vec<_> = needy.map(|it| (it.1 -= 1, it.0).1).collect();
                if stepped.is_empty() {
                    return Err("an ellipsis in a template follows no variable that repeats");
                }
                template = Template::Repeat(Box::new(template), stepped);
            }
            items.push(template);
        }
        Ok(Template::List(
            items,
            Box::new(self.template(&tail, open, room)?),
        ))
    }

    fn rule(mut self, rule: &Value) -> Result<(Pattern, Template), &'static str> {
        let Some([Value::Pair(pattern), template]) = &rule
            .list_items()
            .and_then(|it| <[Value; 2]>::try_from(it).ok())
        else {
            return Err("a rule must be ((name pattern ...) template)");
        };
        let (pattern, mut open) = (self.pattern(&pattern.cdr(), 0, MAX_NESTING)?, Vec::new());
        let template = self.template(template, &mut open, MAX_NESTING)?;
        if open.iter().any(|it| it.1 > 0) {
            return Err("a variable that repeats lacks its ellipsis in the template");
        }
        Ok((pattern, template))
    }
}

impl Rules {
    pub(super) fn parse(expander: &mut Expander<'_>, form: &Value, scope: Scope) -> Result<Rules> {
        let items = form
            .list_items()
            .filter(|it| it.len() > 1 && expander.is_word(&it[0], "syntax-rules", scope));
        let items = items.ok_or_else(|| {
            expander
                .error("expected (syntax-rules (literal ...) rule ...)")
                .with_help("for a macro that computes, use define-macro")
        })?;
        let (ellipsis, items) = match name_of(&items[1]) {
            Some(name) if items.len() > 2 => (name, &items[2..]),
            _ => (Symbol::new("..."), &items[1..]),
        };
        let literals = &expander.items(&items[0])?;
        let rules = items[1..]
            .iter()
            .filter(|it| !matches!(it, Value::String(_)));
        let rules = rules.map(|rule| {
            with_stack(|| {
                RuleParser {
                    ellipsis: Some(ellipsis),
                    literals,
                    variables: Vec::new(),
                }
                .rule(rule)
            })
        });
        let rules = rules
            .collect::<Result<_, _>>()
            .map_err(|why| expander.error(why))?;
        let help = items
            .get(1)
            .filter(|it| matches!(it, Value::String(_)))
            .map(Value::to_string);
        Ok(Rules {
            rules,
            origin: expander.origin(scope),
            help,
        })
    }

    pub(super) fn expand(
        &self,
        expander: &mut Expander<'_>,
        form: &Value,
        scope: Scope,
    ) -> Result<Value> {
        let (head, operands) = form.split().unwrap_or_default();
        for (pattern, template) in &self.rules {
            let mut matched = Vec::new();
            if pattern.matches(
                &operands,
                &|form, name| expander.is_word(form, name.name(), scope),
                &mut matched,
            ) {
                expander.has_aliases = true;
                let mut filler = Filler {
                    matched,
                    aliases: Vec::new(),
                    origin: self.origin,
                    room: MAX_FORMS,
                };
                return filler.one(template).map_err(|why| expander.error(why));
            }
        }
        let error = expander.error(format!(
            "bad syntax: no rule of `{head}` matches {}",
            form.brief()
        ));
        Err(self.help.iter().fold(error, Error::with_help))
    }
}

impl Pattern {
    /// Variables are numbered in the order of their matching, so each is pushed onto `matched`.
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
            } => with_stack(|| {
                let mut forms = form.iter();
                for (index, item) in items.iter().enumerate() {
                    if let Some((_, variables)) = repeated.as_ref().filter(|it| it.0 == index) {
                        let Some(count) = (form.iter().count() + 1).checked_sub(items.len()) else {
                            return false;
                        };
                        let mut columns = vec![Vec::new(); variables.len()];
                        for form in forms.by_ref().take(count) {
                            if !item.matches(&form, is_word, matched) {
                                return false;
                            }
                            columns
                                .iter_mut()
                                .zip(matched.drain(variables.start..))
                                .for_each(|(column, it)| column.push(it));
                        }
                        matched.extend(
                            columns
                                .into_iter()
                                .map(|column| Matched::Many(column.into())),
                        );
                    } else if !forms
                        .next()
                        .is_some_and(|form| item.matches(&form, is_word, matched))
                    {
                        return false;
                    }
                }
                tail.matches(forms.rest(), is_word, matched)
            }),
        }
    }
}

struct Filler {
    matched: Vec<Matched>,
    /// Each name inserted so far, and its alias.
    aliases: Vec<(Value, Value)>,
    origin: Origin,
    room: usize,
}

impl Filler {
    fn one(&mut self, template: &Template) -> Result<Value, &'static str> {
        let mut out = Vec::with_capacity(1);
        self.fill(template, &mut out)?;
        Ok(out.pop().unwrap_or_default())
    }

    fn fill(&mut self, template: &Template, out: &mut Vec<Value>) -> Result<(), &'static str> {
        const UNEVEN: &str = "variables under one ellipsis matched different numbers of forms";
        self.room = self
            .room
            .checked_sub(1)
            .ok_or("a macro's expansion is too large")?;
        let form = match template {
            Template::Variable(index) => match &self.matched[*index] {
                Matched::One(form) => form.clone(),
                Matched::Many(_) => return Err(UNEVEN),
            },
            Template::Identifier(name) => self.alias(name),
            Template::Datum(datum) => datum.clone(),
            Template::Vector(list) => Value::vector(self.one(list)?.iter().collect()),
            Template::List(items, tail) => {
                let first = out.len();
                with_stack(|| items.iter().try_for_each(|item| self.fill(item, out)))?;
                Value::list_onto(out.drain(first..), self.one(tail)?)
            }
            Template::Repeat(item, stepped) => {
                let many = |&index: &usize| {
                    if let Matched::Many(all) = &self.matched[index] {
                        Some((index, all.clone()))
                    } else {
                        None
                    }
                };
                let columns: Vec<_> = stepped.iter().filter_map(many).collect();
                let count = columns.first().ok_or(UNEVEN)?.1.len();
                for row in 0..columns.iter().map(|it| it.1.len()).max().unwrap_or(count) {
                    for (index, column) in &columns {
                        self.matched[*index] = column.get(row).ok_or(UNEVEN)?.clone();
                    }
                    self.fill(item, out)?;
                }
                columns
                    .into_iter()
                    .for_each(|(index, column)| self.matched[index] = Matched::Many(column));
                return Ok(());
            }
        };
        out.push(form);
        Ok(())
    }

    fn alias(&mut self, name: &Value) -> Value {
        if let Some((_, alias)) = self.aliases.iter().find(|it| it.0.is_eqv(name)) {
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
