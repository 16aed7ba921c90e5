//! Parses the text of a `select` or a rule by recursive descent. It reads no space.

mod clauses;
mod expr;
mod form;
mod output;
mod rule;
mod tables;
mod terms;
mod tree;

use relation::limits::MAX_VARIABLES;
use relation::{Variable, VariableSet};

pub use self::clauses::KEYWORDS;
pub use self::expr::{Aggregator, Comparison, Expr, ExprKind, Function, test_names};
use self::form::{Form, FormKind};
pub use self::output::{Aggregate, Grouping, Output};
pub use self::rule::{Extremum, ParsedRule, ProofClauses};
pub use self::terms::{fill_in, quoted, term_text, with_parameters};
pub use self::tree::*;
use super::error::{Fault, SelectError, Span};
use crate::limits::MAX_SELECT_TERMS;
use crate::types::{self, Type};

type Parsed<T> = Result<T, SelectError>;

const USAGE: &str = "(select (OUTPUT ...) CLAUSE ...)";

pub struct Statement {
    pub text: Box<str>,
    /// The name of each variable. One that the parser made has the text of what it stands for.
    pub variables: Vec<String>,
    pub parameters: Vec<Parameter>,
    pub atoms: Vec<AtomName>,
    pub tables: Vec<TableOrigin>,
    pub body: Group,
    pub output: Output,
}

pub struct Parameter {
    pub name: String,
    /// Where it first appears.
    pub span: Span,
}

#[derive(Default)]
struct Parser<'a> {
    text: &'a str,
    variables: Vec<String>,
    parameters: Vec<Parameter>,
    atoms: Vec<AtomName>,
    /// `None` in a rule, which must depend on nothing but the space.
    tables: Option<Vec<TableOrigin>>,
    group_count: usize,
    term_count: usize,
    /// Set while clauses are parsed for a proof, outside any `not`.
    choices: Option<rule::Choices>,
}

impl Statement {
    pub fn parse(text: &str) -> Parsed<Self> {
        let form = form::read(text)?;
        let mut parser = Parser {
            text,
            tables: Some(Vec::new()),
            ..Parser::default()
        };
        let Some(("select", [outputs, ..])) = form.call() else {
            return Err(parser.expected(USAGE, &form));
        };
        let is_call = outputs
            .call()
            .is_some_and(|(head, _)| !head.starts_with('?'));
        if is_call || outputs.items().is_none_or(<[_]>::is_empty) {
            let error = parser.expected("a list of outputs", outputs);
            return Err(error.with_help(
                "write them as in (select (?a (count)) ...), or (select ((count)) ...)",
            ));
        }

        let FormKind::List(mut items) = form.kind else {
            unreachable!("it is a call")
        };
        let mut rest = items.split_off(2).into_iter();
        let mut clauses = Vec::new();
        let mut options = Vec::new();
        while let Some(item) = rest.next() {
            if !item.symbol().is_some_and(|symbol| symbol.starts_with("#:")) {
                clauses.push(item);
                continue;
            }
            let Some(setting) = rest.next() else {
                return Err(parser.expected("a setting after the keyword", &item));
            };
            options.push([item, setting]);
        }

        let body = parser.group(&clauses)?;
        parser.check_grounded(&body, VariableSet::default())?;
        parser.check_searches(&body)?;
        let output = parser.output(
            items[1].items().unwrap_or_default(),
            &options,
            body.may_bind,
        )?;
        Ok(parser.into_statement(body, output))
    }

    pub fn error(&self, span: &Span, fault: Fault) -> SelectError {
        SelectError::new(&self.text, span, fault)
    }
}

impl<'a> Parser<'a> {
    fn into_statement(self, body: Group, output: Output) -> Statement {
        Statement {
            text: self.text.into(),
            variables: self.variables,
            parameters: self.parameters,
            atoms: self.atoms,
            tables: self.tables.unwrap_or_default(),
            body,
            output,
        }
    }

    fn error(&self, span: &Span, fault: Fault) -> SelectError {
        SelectError::new(self.text, span, fault)
    }

    fn expected(&self, expected: &'static str, form: &Form<'_>) -> SelectError {
        self.error(&form.span, Fault::Syntax { expected })
    }

    /// The error for a keyword with the wrong operands, which may have been meant as a relation.
    fn misused(&self, usage: &'static str, head: &str, form: &Form<'_>) -> SelectError {
        let help = format!("for a relation of that name, write (\"{head}\" ...)");
        self.expected(usage, form).with_help(help)
    }

    /// The error for a name where a term belongs.
    fn bare_name(&self, form: &Form<'_>, name: &str) -> SelectError {
        let help = format!(
            "write ?{name} for a variable, \"{name}\" for a name, or ,{name} for a parameter"
        );
        self.expected("a variable, a string, a number or a parameter", form)
            .with_help(help)
    }

    fn count_clause(&mut self, form: &Form<'_>) -> Parsed<()> {
        self.term_count += 1;
        if self.term_count > MAX_SELECT_TERMS {
            let fault = Fault::Limit {
                what: "clauses and terms",
                limit: MAX_SELECT_TERMS,
            };
            return Err(self.error(&form.span, fault));
        }
        Ok(())
    }

    /// The variable that a form is, if it is one.
    fn variable(&mut self, form: &Form<'_>) -> Parsed<Option<Variable>> {
        let Some(name) = form.symbol().filter(|name| name.starts_with('?')) else {
            return Ok(None);
        };
        Ok(Some(
            match self.variables.iter().position(|known| known == name) {
                Some(index) => Variable::new(index),
                None => self.hidden_variable(form)?,
            },
        ))
    }

    /// A new variable, named by the form's text.
    fn hidden_variable(&mut self, form: &Form<'_>) -> Parsed<Variable> {
        if self.variables.len() == MAX_VARIABLES {
            return Err(self.error(
                &form.span,
                Fault::Limit {
                    what: "variables",
                    limit: MAX_VARIABLES,
                },
            ));
        }
        let name = form.symbol().unwrap_or(&self.text[form.span.clone()]);
        self.variables.push(name.into());
        Ok(Variable::new(self.variables.len() - 1))
    }

    /// The literal or the parameter that a form is, if it is one.
    fn constant(&mut self, form: &Form<'_>) -> Option<Constant> {
        match &form.kind {
            FormKind::Literal(cell) => Some(Constant::Literal(cell.clone())),
            FormKind::Parameter(name) => {
                let known = self.parameters.iter().position(|known| known.name == *name);
                if known.is_none() {
                    self.parameters.push(Parameter {
                        name: (*name).into(),
                        span: form.span.clone(),
                    });
                }
                Some(Constant::Parameter(
                    known.unwrap_or(self.parameters.len() - 1),
                ))
            }
            _ => None,
        }
    }

    fn atom(&mut self, constant: Constant, role: AtomRole, form: &Form<'_>) -> AtomIndex {
        self.atoms.push(AtomName {
            constant,
            role,
            span: form.span.clone(),
        });
        AtomIndex(self.atoms.len() - 1)
    }

    /// The node that a form such as `(Gene "TP53")` is, if its head is a type of node.
    fn node(&mut self, form: &Form<'_>) -> Parsed<Option<AtomIndex>> {
        let Some((head, operands)) = form.call() else {
            return Ok(None);
        };
        let Some(ty) = Type::named(head).filter(|ty| ty.is_a(types::Node)) else {
            return Ok(None);
        };
        if let [name] = operands
            && let Some(constant) = self.constant(name)
        {
            return Ok(Some(self.atom(constant, AtomRole::Node(ty), form)));
        }
        let help =
            format!("for any such node, write (type ?x {head}); for its name, (name ?x ?text)");
        Err(self.expected("one name for a node", form).with_help(help))
    }

    fn type_named(&self, name: &str, form: &Form<'_>) -> Parsed<Type> {
        Type::named(name).ok_or_else(|| {
            let error = self.error(&form.span, Fault::UnknownType { name: name.into() });
            error.suggesting(name, Type::all().map(Type::short_name))
        })
    }

    fn check_variables(&self, expr: &Expr, bound: VariableSet) -> Parsed<()> {
        let Some(variable) = (expr.variables() - bound).iter().next() else {
            return Ok(());
        };
        let name = &self.variables[variable.index()];
        let known = bound
            .iter()
            .map(|variable| &self.variables[variable.index()]);
        let error = self.error(&expr.span, Fault::Ungrounded { name: name.clone() });
        Err(error.suggesting(name, known.filter(|name| name.starts_with('?'))))
    }
}
