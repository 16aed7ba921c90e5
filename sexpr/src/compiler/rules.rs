//! `syntax-rules`: rewrites a form by the first rule whose pattern matches it.

use std::sync::Arc;

use super::expander::Expander;
use super::patterns::{Pattern, RuleError, RuleParser, Template};
use super::scopes::{Origin, Scope, name_of};
use crate::{Result, Value};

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

impl Rule {
    fn parse(mut parser: RuleParser<'_>, rule: &Value) -> Result<Rule, RuleError> {
        let parts = rule.list_items();
        let Some([Value::Pair(pattern), template]) = parts.as_deref() else {
            return Err(RuleError::Malformed);
        };
        Ok(Rule {
            pattern: parser.parse_pattern(&pattern.cdr())?,
            template: parser.parse_template(template)?,
        })
    }
}

impl Rules {
    /// Parses the operands of `(syntax-rules [ellipsis] (literal ...) [documentation] rule ...)`.
    pub(super) fn parse(
        expander: &mut Expander<'_>,
        operands: &[Value],
        scope: Scope,
    ) -> Result<Rules> {
        let (ellipsis, items) = match name_of(&operands[0]) {
            Some(name) if operands.len() > 1 => (name, &operands[1..]),
            _ => (expander.ellipsis(scope), operands),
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
            rules.push(Rule::parse(parser, item)?);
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
            let is_literal = |form: &Value, literal: &Value| {
                name_of(literal).is_some_and(|name| expander.is_word(form, name.name(), scope))
            };
            let mut matched = Vec::new();
            if pattern.matches(&operands, &is_literal, &mut matched) {
                expander.has_aliases = true;
                return Ok(template.instantiate(&matched, self.origin, Some(Arc::default()))?);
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
