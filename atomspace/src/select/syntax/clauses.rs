//! Parses clauses into groups, and checks that their variables are grounded.

use relation::{Variable, VariableSet};

use super::expr::{Comparison, Expr, ExprKind, Function, is_test};
use super::form::{Form, FormKind};
use super::tree::{
    AtomIndex, AtomRole, Attribute, Fact, Group, Path, PathKind, Property, Source, Stage,
    StageKind, Term,
};
use super::{Constant, Parsed, Parser};
use crate::limits::MAX_UNORDERED_MEMBERS;
use crate::select::Cell;
use crate::select::error::Fault;
use crate::types::{self, Type};

/// The heads of the clauses that are no facts and no tests.
pub const KEYWORDS: &[&str] = &[
    "and",
    "as",
    "name",
    "nearest",
    "not",
    "optional",
    "or",
    "path",
    "row",
    "shortest-path",
    "type",
    "value",
];

impl<'a> Parser<'a> {
    pub fn group(&mut self, clauses: &[Form<'a>]) -> Parsed<Group> {
        let mut group = Group::default();
        for clause in clauses {
            self.clause(clause, &mut group)?;
        }
        Ok(self.finish(group))
    }

    /// Puts the stages in order.
    fn finish(&mut self, mut group: Group) -> Group {
        let sources = take_late_attributes(&mut group);
        if !sources.is_empty() {
            let late = Group {
                sources,
                ..Group::default()
            };
            let branches = vec![self.number(late)];
            group.stages.push(Stage {
                kind: StageKind::Required,
                branches,
                span: 0..0,
            });
        }
        group.stages.sort_by_key(|stage| stage.kind);
        self.number(group)
    }

    /// Gives a group its number, and its sets of variables.
    fn number(&mut self, mut group: Group) -> Group {
        for source in &group.sources {
            group.binds |= source.variables();
        }
        group.may_bind = group.binds;
        group.mentions = group.binds;
        for stage in &group.stages {
            group.may_bind |= stage.may_bind();
            group.mentions |= stage.mentions();
        }
        for test in &group.tests {
            group.mentions |= test.variables();
        }
        group.number = self.group_count;
        self.group_count += 1;
        group
    }

    fn clause(&mut self, form: &Form<'a>, group: &mut Group) -> Parsed<()> {
        self.count_clause(form)?;
        let span = form.span.clone();
        match form.call() {
            Some(("and", clauses)) => {
                for clause in clauses {
                    self.clause(clause, group)?;
                }
            }
            _ if is_test(form) => group.tests.push(self.plain_expr(form)?),
            Some(("or", clauses)) => match self.choices.as_mut() {
                Some(choices) => {
                    let chosen = choices.next(clauses.len());
                    self.clause(&clauses[chosen], group)?;
                }
                None => self.alternatives(clauses, group)?,
            },
            Some((head @ ("not" | "optional"), clauses)) => {
                let kind = if head == "not" {
                    StageKind::Not
                } else {
                    StageKind::Optional
                };
                let choices = self.choices.take();
                let branches = vec![self.group(clauses)?];
                self.choices = choices;
                group.stages.push(Stage {
                    kind,
                    branches,
                    span,
                });
            }
            Some(("as", operands)) => {
                let usage = "(as ?VARIABLE FACT)";
                let [name, fact] = operands else {
                    return Err(self.expected(usage, form));
                };
                group
                    .sources
                    .push(match (self.variable(name)?, self.term(fact)?) {
                        (Some(variable), Term::Atom(atom)) => Source::Atom { variable, atom },
                        (link @ Some(_), term @ Term::Link(..)) => {
                            Source::Fact(Fact { term, link, span })
                        }
                        _ => return Err(self.expected(usage, form)),
                    });
            }
            Some((head @ ("value" | "name" | "type"), operands)) => {
                self.attribute(form, head, operands, group)?
            }
            Some(("row", operands)) => group.sources.push(self.row_clause(form, operands)?),
            Some(("nearest", operands)) => group.sources.push(self.nearest_clause(form, operands)?),
            Some((head @ ("path" | "shortest-path"), operands)) => {
                group
                    .sources
                    .push(Source::Path(self.path(form, head, operands)?));
            }
            _ => match self.term(form)? {
                term @ Term::Link(..) => group.sources.push(Source::Fact(Fact {
                    term,
                    link: None,
                    span,
                })),
                _ => return Err(self.expected("a clause, such as (knows ?a ?b)", form)),
            },
        }
        Ok(())
    }

    fn alternatives(&mut self, clauses: &[Form<'a>], group: &mut Group) -> Parsed<()> {
        let mut branches = Vec::new();
        for clause in clauses {
            branches.push(self.group(std::slice::from_ref(clause))?);
        }
        let variables = branches[0].binds;
        let is_closed = |branch: &Group| branch.binds == variables && branch.mentions == variables;
        if !variables.is_empty() && branches.iter().all(is_closed) {
            group.sources.push(Source::Union(branches));
        } else {
            group.stages.push(Stage {
                kind: StageKind::Either,
                branches,
                span: 0..0,
            });
        }
        Ok(())
    }

    fn attribute(
        &mut self,
        form: &Form<'a>,
        head: &str,
        operands: &[Form<'a>],
        group: &mut Group,
    ) -> Parsed<()> {
        let (subject, property, object) = match (head, operands) {
            ("value", [subject, key, object]) => {
                let key = self.key(key, form)?;
                (subject, Property::Value { key }, Some(object))
            }
            ("name", [subject, object]) => (subject, Property::Name, Some(object)),
            ("type", [subject, object]) => match object.symbol() {
                Some(name) if !name.starts_with('?') && name != "_" => {
                    (subject, Property::IsA(self.type_named(name, form)?), None)
                }
                _ if matches!(object.kind, FormKind::Symbol(_)) => {
                    (subject, Property::TypeName, Some(object))
                }
                _ => {
                    return Err(self.expected(
                        "(type ATOM TYPE), with a name or a variable as the type",
                        form,
                    ));
                }
            },
            _ => {
                let usage = match head {
                    "value" => "(value ATOM KEY VALUE)",
                    "name" => "(name NODE TEXT)",
                    _ => "(type ATOM TYPE)",
                };
                return Err(self.misused(usage, head, form));
            }
        };

        let subject = self.subject(subject, group)?;
        let object = match object {
            Some(object) => self.object(object, form, group)?,
            None => None,
        };
        let span = form.span.clone();
        let may_bind_subject = |stage: &Stage| stage.may_bind().contains(subject);
        group.sources.push(Source::Attribute(Attribute {
            subject,
            property,
            object,
            follows_stage: group.stages.iter().any(may_bind_subject),
            span,
        }));
        Ok(())
    }

    pub(super) fn key(&mut self, form: &Form<'a>, clause: &Form<'a>) -> Parsed<AtomIndex> {
        let key = match self.constant(form) {
            Some(constant) => Some(self.atom(constant, AtomRole::Key, clause)),
            None => self.node(form)?,
        };
        key.ok_or_else(|| self.expected("a string or a node as the key", clause))
    }

    /// The variable for an attribute's atom. Any other term gets one, with a clause that binds it.
    fn subject(&mut self, form: &Form<'a>, group: &mut Group) -> Parsed<Variable> {
        let term = self.term(form)?;
        if let Term::Variable(variable) = term {
            return Ok(variable);
        }
        let variable = self.hidden_variable(form)?;
        group.sources.push(match term {
            Term::Atom(atom) => Source::Atom { variable, atom },
            Term::Link(..) if !has_wildcard(&term) => Source::Fact(Fact {
                term,
                link: Some(variable),
                span: form.span.clone(),
            }),
            _ => return Err(self.expected("a variable or an atom, without `_`", form)),
        });
        Ok(variable)
    }

    /// The variable for an attribute's result. Any other expression gets one, which must equal it.
    fn object(
        &mut self,
        form: &Form<'a>,
        clause: &Form<'a>,
        group: &mut Group,
    ) -> Parsed<Option<Variable>> {
        if form.symbol() == Some("_") {
            return Ok(None);
        }
        let expr = self.plain_expr(form)?;
        if let Some(variable) = expr.as_variable() {
            return Ok(Some(variable));
        }
        let variable = self.hidden_variable(form)?;
        let own = Expr {
            kind: ExprKind::Variable(variable),
            span: form.span.clone(),
        };
        let kind = ExprKind::Call(Function::Compare(Comparison::Equal), vec![own, expr]);
        group.tests.push(Expr {
            kind,
            span: clause.span.clone(),
        });
        Ok(Some(variable))
    }

    fn path(&mut self, form: &Form<'a>, head: &str, operands: &[Form<'a>]) -> Parsed<Path> {
        let usage = if head == "path" {
            "(path RELATION FROM TO [LEAST [MOST]])"
        } else {
            "(shortest-path RELATION FROM TO ?NODES)"
        };
        let [relation, from, to, rest @ ..] = operands else {
            return Err(self.expected(usage, form));
        };
        let step = self.link(form, relation, vec![Term::Any, Term::Any])?;
        let ends = [self.term(from)?, self.term(to)?];
        if !step.variables().is_empty()
            || relation.symbol() == Some("_")
            || ends.iter().any(|end| matches!(end, Term::Link(..)))
        {
            return Err(self.expected(
                "a named relation, and ends that are variables or nodes",
                form,
            ));
        }

        let kind = match (head, rest) {
            ("path", []) => {
                let one = ExprKind::Constant(Constant::Literal(Cell::Integer(1)));
                PathKind::Reach {
                    least: Expr {
                        kind: one,
                        span: form.span.clone(),
                    },
                    most: None,
                }
            }
            ("path", [least]) => PathKind::Reach {
                least: self.constant_expr(least)?,
                most: None,
            },
            ("path", [least, most]) => PathKind::Reach {
                least: self.constant_expr(least)?,
                most: Some(self.constant_expr(most)?),
            },
            ("shortest-path", [nodes]) => match self.term(nodes)? {
                Term::Variable(nodes) => PathKind::Shortest { nodes: Some(nodes) },
                Term::Any => PathKind::Shortest { nodes: None },
                _ => return Err(self.expected(usage, form)),
            },
            _ => return Err(self.expected(usage, form)),
        };
        Ok(Path {
            step,
            ends,
            kind,
            span: form.span.clone(),
        })
    }

    fn term(&mut self, form: &Form<'a>) -> Parsed<Term> {
        if let Some(constant) = self.constant(form) {
            return Ok(Term::Atom(self.atom(constant, AtomRole::Member, form)));
        }
        if let Some(variable) = self.variable(form)? {
            return Ok(Term::Variable(variable));
        }
        if let Some(atom) = self.node(form)? {
            return Ok(Term::Atom(atom));
        }
        match (form.symbol(), form.items()) {
            (Some("_"), _) if self.choices.is_some() => self.named_wildcard(form),
            (Some("_"), _) => Ok(Term::Any),
            (Some(name), _) => Err(self.bare_name(form, name)),
            (_, Some([head, forms @ ..])) => {
                let mut members = Vec::with_capacity(forms.len());
                for member in forms {
                    self.count_clause(member)?;
                    members.push(self.term(member)?);
                }
                self.link(form, head, members)
            }
            _ => Err(self.expected("a relation or a type at the head", form)),
        }
    }

    /// A link of the type that `head` names, or else a fact of that relation.
    fn link(&mut self, form: &Form<'a>, head: &Form<'a>, members: Vec<Term>) -> Parsed<Term> {
        let relation = match head.symbol() {
            Some(name) if name == "_" || name.starts_with('?') => self.term(head)?,
            Some(name) => match Type::named(name) {
                Some(ty)
                    if ty.is_a(types::UnorderedLink) && members.len() > MAX_UNORDERED_MEMBERS =>
                {
                    let fault = Fault::Limit {
                        what: "members of an unordered link",
                        limit: MAX_UNORDERED_MEMBERS,
                    };
                    return Err(self.error(&form.span, fault));
                }
                Some(ty) if ty.is_a(types::Link) => return Ok(Term::Link(ty, members)),
                Some(_) => return Err(self.expected("a type of link", form)),
                None => {
                    Term::Atom(self.atom(Constant::Literal(name.into()), AtomRole::Relation, form))
                }
            },
            None => match self.constant(head) {
                Some(constant) => Term::Atom(self.atom(constant, AtomRole::Relation, form)),
                None => return Err(self.expected("a relation or a type at the head", form)),
            },
        };
        Ok(Term::Link(
            types::EdgeLink,
            vec![relation, Term::Link(types::ListLink, members)],
        ))
    }

    /// Checks that each variable of a test is bound in the group, or in `outer`.
    pub fn check_grounded(&self, group: &Group, outer: VariableSet) -> Parsed<()> {
        for test in &group.tests {
            self.check_variables(test, outer | group.may_bind)?;
        }
        let mut bound = outer | group.binds;
        for stage in &group.stages {
            for branch in &stage.branches {
                self.check_grounded(branch, bound)?;
            }
            bound |= stage.may_bind();
        }
        Ok(())
    }
}

fn has_wildcard(term: &Term) -> bool {
    match term {
        Term::Any => true,
        Term::Link(_, members) => members.iter().any(has_wildcard),
        Term::Variable(_) | Term::Atom(_) => false,
    }
}

/// Removes the attributes whose subject only a stage binds. They are read after that stage, so
/// `(optional (knows ?a ?b)) (name ?b ?name)` does not range over every node.
fn take_late_attributes(group: &mut Group) -> Vec<Source> {
    let mut joined = VariableSet::default();
    for source in &group.sources {
        if !matches!(source, Source::Attribute(attribute) if attribute.follows_stage) {
            joined |= source.variables();
        }
    }
    let is_late = |source: &mut Source| match source {
        Source::Attribute(attribute) => !joined.contains(attribute.subject),
        _ => false,
    };
    group.sources.extract_if(.., is_late).collect()
}
