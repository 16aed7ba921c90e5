//! The table of special forms. Other syntax is written in Scheme, under `library/`.

use super::binding::christen;
use super::expander::{Expander, Macro, Meaning, Scope, Special, TOP, name_of};
use super::rules::Rules;
use super::tree::{Expr, Local, Node};
use crate::{Result, Symbol, Value};

/// The usage, help and expansion of each form. The number of operands is checked against the usage.
pub(crate) static SPECIAL_FORMS: &[(&str, &str, Special)] = &[
    (
        "quote datum",
        "The datum itself, not evaluated.",
        |x, o, _| x.quote(&o[0]),
    ),
    (
        "quasiquote template",
        "The template, with its unquoted parts evaluated.",
        |x, o, s| x.template(&o[0], 0, s),
    ),
    (
        "if test consequent [alternative]",
        "Chooses by whether the test is other than #f.",
        |x, o, s| {
            let parts = [
                x.expand(&o[0], s)?,
                x.expand(&o[1], s)?,
                x.expand(o.get(2).unwrap_or(&Value::Unspecified), s)?,
            ];
            Ok(x.at(Node::If(Box::new(parts))))
        },
    ),
    ("begin form ...", "Runs the forms in order.", |x, o, s| {
        x.sequence(o, s)
    }),
    (
        "and test ...",
        "The first #f, or else the last value.",
        |x, o, s| x.and(o, s),
    ),
    (
        "or test ...",
        "The first value that is not #f.",
        |x, o, s| x.expand_all(o, s).map(|parts| x.at(Node::Or(parts))),
    ),
    (
        "cond clause ...",
        "Runs the first (test form ...) whose test holds.",
        |x, o, s| x.cond(o, s),
    ),
    (
        "lambda parameters form more ...",
        "Makes a procedure.",
        |x, o, s| x.lambda(&o[0], &o[1..], false, s),
    ),
    (
        "λ parameters form more ...",
        "Makes a procedure.",
        |x, o, s| x.lambda(&o[0], &o[1..], false, s),
    ),
    (
        "lambda* parameters form more ...",
        "Makes a procedure with #:optional and #:key parameters.",
        |x, o, s| x.lambda(&o[0], &o[1..], true, s),
    ),
    (
        "define name value ...",
        "Binds a name; (define (name parameter ...) form ...) binds a procedure.",
        |x, o, s| x.define(o, false, s),
    ),
    (
        "define* name value ...",
        "As define, with #:optional and #:key parameters.",
        |x, o, s| x.define(o, true, s),
    ),
    ("set! name value", "Changes a variable.", |x, o, s| {
        x.assignment(o, s)
    }),
    (
        "let bindings form more ...",
        "Binds ((name value) ...). With a name in front, makes a loop.",
        |x, o, s| match name_of(&o[0]) {
            Some(_) => x.named_let(o, s),
            None => x.plain_let(o, false, s),
        },
    ),
    (
        "let* bindings form more ...",
        "As let; each value sees the names before it.",
        |x, o, s| x.plain_let(o, true, s),
    ),
    (
        "letrec bindings form more ...",
        "As let; each value sees all the names.",
        |x, o, s| x.letrec(o, s),
    ),
    ("letrec* bindings form more ...", "As letrec.", |x, o, s| {
        x.letrec(o, s)
    }),
    (
        "define-syntax name rules",
        "Defines a macro from syntax-rules.",
        |x, o, s| {
            let rules = Rules::parse(x, &o[1], s)?;
            x.define_syntax(&o[0], Macro::Rules(rules), s)
        },
    ),
    (
        "define-macro name value more ...",
        "Defines a macro from a procedure on forms. It is not hygienic.",
        |x, o, s| {
            let (name, value) = x.definition(o, false)?;
            let value = x.definiens(&value, s)?;
            let procedure = x.execute(value)?;
            x.define_syntax(&name, Macro::Procedure(procedure), s)
        },
    ),
    (
        "let-syntax bindings form more ...",
        "Binds macros.",
        |x, o, s| x.let_syntax(o, false, s),
    ),
    (
        "letrec-syntax bindings form more ...",
        "Binds macros that see each other.",
        |x, o, s| x.let_syntax(o, true, s),
    ),
    (
        "syntax-error message detail ...",
        "Refuses a use of a macro.",
        |x, o, _| {
            Err(
                x.error(o[1..].iter().fold(o[0].to_string(), |text, detail| {
                    format!("{text} {}", detail.brief())
                })),
            )
        },
    ),
    (
        "@ module name",
        "A name that a module exports.",
        |x, o, _| x.module_reference(o, false),
    ),
    ("@@ module name", "Any name of a module.", |x, o, _| {
        x.module_reference(o, true)
    }),
    (
        "current-filename",
        "The path of the file that holds this form, or #f.",
        |x, _, _| Ok(x.constant(x.file_name())),
    ),
    (
        "load file",
        "Runs a file. A relative path starts from the file that holds this form.",
        |x, o, s| {
            let file = x.expand(&o[0], s)?;
            Ok(x.call_built_in("%load-beside", [x.constant(x.file_name()), file]))
        },
    ),
    ("%location", "", |x, _, _| {
        Ok(x.constant(
            x.location()
                .map(|it| format!("{}:{}", it.source.name, it.line())),
        ))
    }),
    ("%if-mentioned name forms yes no", "", |x, o, s| {
        let is_mentioned = x.mention(&o[0], &o[1])?.is_some();
        x.expand(&o[if is_mentioned { 2 } else { 3 }], s)
    }),
    // Binds a name as the forms spell it, which breaks hygiene on purpose.
    ("%with-name name value forms body ...", "", |x, o, s| {
        let name = x.mention(&o[0], &o[2])?.unwrap_or_else(|| o[0].clone());
        let bindings = Value::list([Value::list([name, o[1].clone()])]);
        x.plain_let(&[&[bindings], &o[3..]].concat(), false, s)
    }),
    ("%match value clause ...", "", |x, o, s| x.match_form(o, s)),
];

impl Expander<'_> {
    fn sequence(&mut self, forms: &[Value], scope: Scope) -> Result<Expr> {
        let mut parts = self.expand_all(forms, scope)?;
        let last = parts.pop().unwrap_or_else(|| self.constant(()));
        Ok(self.block(parts.into_iter().map(|part| (None, part)).collect(), last))
    }

    /// The first identifier in `form`, at any depth, that has the same name as `wanted`.
    fn mention(&mut self, wanted: &Value, form: &Value) -> Result<Option<Value>> {
        if !matches!(form, Value::Pair(_)) {
            return Ok((name_of(form) == name_of(wanted)).then(|| form.clone()));
        }
        self.inside(form, |this| {
            form.iter()
                .find_map(|part| this.mention(wanted, &part).transpose())
                .transpose()
        })
    }

    fn and(&mut self, tests: &[Value], scope: Scope) -> Result<Expr> {
        match tests {
            [] => Ok(self.constant(true)),
            [last] => self.expand(last, scope),
            [first, rest @ ..] => self.inside(&Value::Nil, |this| {
                let parts = [
                    this.expand(first, scope)?,
                    this.and(rest, scope)?,
                    this.constant(false),
                ];
                Ok(this.at(Node::If(Box::new(parts))))
            }),
        }
    }

    fn cond(&mut self, clauses: &[Value], scope: Scope) -> Result<Expr> {
        let Some((clause, later)) = clauses.split_first() else {
            return Ok(self.constant(()));
        };
        self.inside(clause, |this| {
            let node = match &this.items(clause)?[..] {
                [] => return Err(this.error("a `cond` clause needs a test")),
                [test, body @ ..] if this.is_word(test, "else", scope) => {
                    return this.sequence(body, scope);
                }
                [test] => Node::Or(vec![this.expand(test, scope)?, this.cond(later, scope)?]),
                [test, arrow, receiver] if this.is_word(arrow, "=>", scope) => {
                    let (var, test) = (Local::new(Symbol::new("test")), this.expand(test, scope)?);
                    let call =
                        Node::Call(vec![this.expand(receiver, scope)?, this.read_local(&var)]);
                    let choice = Node::If(Box::new([
                        this.read_local(&var),
                        this.at(call),
                        this.cond(later, scope)?,
                    ]));
                    Node::Block(vec![(Some(var), test)], Box::new(this.at(choice)))
                }
                [test, body @ ..] => Node::If(Box::new([
                    this.expand(test, scope)?,
                    this.sequence(body, scope)?,
                    this.cond(later, scope)?,
                ])),
            };
            Ok(this.at(node))
        })
    }

    /// A definition outside any body. Those in a body never come here.
    fn define(&mut self, operands: &[Value], extended: bool, scope: Scope) -> Result<Expr> {
        if scope != TOP {
            return Err(self
                .error("a definition cannot stand where an expression must")
                .with_help("wrap the forms in (let () ...)"));
        }
        let (identifier, value) = self.definition(operands, extended)?;
        let (module, name) = (self.vm.module, self.name(&identifier)?);
        if matches!(value, super::binding::Definiens::Procedure { .. })
            && self.vm.find_macro(module, name)?.is_some()
        {
            // The body must see the name as a procedure.
            self.vm.runtime.define(module, name, Value::Unspecified);
        }
        let mut value = self.definiens(&value, scope)?;
        christen(&mut value, name, None);
        Ok(self.at(Node::Define(
            self.vm.runtime.slot(module, name),
            Box::new(value),
        )))
    }

    fn define_syntax(
        &mut self,
        identifier: &Value,
        transformer: Macro,
        scope: Scope,
    ) -> Result<Expr> {
        let (name, transformer) = (self.name(identifier)?, Value::foreign(transformer));
        match scope {
            TOP => self.vm.runtime.define(self.vm.module, name, transformer),
            _ => self.declare(identifier, Meaning::Macro(transformer), scope),
        }
        Ok(self.constant(()))
    }

    fn let_syntax(&mut self, operands: &[Value], recursive: bool, outer: Scope) -> Result<Expr> {
        let scope = self.new_scope(outer);
        for (name, form) in self.bindings(&operands[0])? {
            let rules = Rules::parse(self, &form, if recursive { scope } else { outer })?;
            self.define_syntax(&name, Macro::Rules(rules), scope)?;
        }
        self.body(&operands[1..], scope)
    }

    fn module_reference(&mut self, operands: &[Value], private: bool) -> Result<Expr> {
        let (path, name) = (self.strip(&operands[0])?, self.name(&operands[1])?);
        let module = self.vm.require_module(&path)?;
        let inner = if private {
            Some(name)
        } else {
            self.vm.runtime.namespace().exported_as(module, name)
        };
        let inner = inner
            .ok_or_else(|| self.error(format!("the module {path} does not export `{name}`")))?;
        Ok(self.at(Node::Global(self.vm.runtime.slot(module, inner))))
    }

    /// The operand of `form`, if it is `(word operand)`.
    fn operand_of(&self, word: &str, form: &Value, scope: Scope) -> Option<Value> {
        let (operand, rest) = form
            .split()
            .filter(|it| self.is_word(&it.0, word, scope))?
            .1
            .split()?;
        rest.is_nil().then_some(operand)
    }

    /// Expands a quasiquoted template that lies within `level` inner quasiquotes.
    fn template(&mut self, form: &Value, level: usize, scope: Scope) -> Result<Expr> {
        self.inside(form, |this| {
            if let Some(items) = form.vector_items() {
                let list = this.template(&Value::list(items), level, scope)?;
                return Ok(this.call_built_in("list->vector", [list]));
            }
            for (word, step) in [("unquote", -1), ("unquote-splicing", -1), ("quasiquote", 1)] {
                let Some(operand) = this.operand_of(word, form, scope) else {
                    continue;
                };
                let Some(level) = level.checked_add_signed(step) else {
                    return this.expand(&operand, scope);
                };
                let rest = this.template(&Value::list([operand]), level, scope)?;
                return Ok(this.call_built_in("cons", [this.constant(Value::symbol(word)), rest]));
            }
            let Some((head, tail)) = form.split() else {
                return this.quote(form);
            };
            if let Some(spliced) = this
                .operand_of("unquote-splicing", &head, scope)
                .filter(|_| level == 0)
            {
                let parts = [
                    this.expand(&spliced, scope)?,
                    this.template(&tail, level, scope)?,
                ];
                return Ok(if tail.is_nil() {
                    parts
                        .into_iter()
                        .next()
                        .unwrap_or_else(|| this.constant(()))
                } else {
                    this.call_built_in("append", parts)
                });
            }
            let parts = [
                this.template(&head, level, scope)?,
                this.template(&tail, level, scope)?,
            ];
            Ok(match [&parts[0].node, &parts[1].node] {
                [Node::Constant(car), Node::Constant(cdr)] => {
                    this.constant(Value::cons(car.clone(), cdr.clone()))
                }
                _ => this.call_built_in("cons", parts),
            })
        })
    }
}
