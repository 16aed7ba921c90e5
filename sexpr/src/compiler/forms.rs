//! The table of special forms, and the expansion of the simpler ones.
//!
//! To add a form, add a row here. Syntax that `syntax-rules` can express belongs under `library/`.

use super::binding::{DefinedValue, name_procedure};
use super::expander::{Expander, Macro};
use super::rules::Rules;
use super::scopes::{Meaning, Scope, name_of};
use super::tree::{Expr, Local, Node, Step};
use crate::vm::ModuleId;
use crate::{Result, Symbol, Value};

/// Expands a form, given its operands.
type Expand = fn(&mut Expander<'_>, &[Value], Scope) -> Result<Expr>;

/// A form that is built into the expander.
pub(crate) struct SpecialForm {
    /// A signature, as a native procedure has. The number of operands is checked against it.
    pub usage: &'static str,
    pub help: &'static str,
    pub(super) expand: Expand,
}

impl SpecialForm {
    const fn new(usage: &'static str, help: &'static str, expand: Expand) -> SpecialForm {
        SpecialForm {
            usage,
            help,
            expand,
        }
    }

    pub fn name(&self) -> &'static str {
        self.usage.split(' ').next().unwrap_or_default()
    }
}

pub(crate) static SPECIAL_FORMS: &[SpecialForm] = &[
    SpecialForm::new(
        "quote datum",
        "The datum itself, not evaluated.",
        |expander, operands, _| expander.quote(&operands[0]),
    ),
    SpecialForm::new(
        "quasiquote template",
        "The template, with its unquoted parts evaluated.",
        |expander, operands, scope| expander.quasiquote(&operands[0], 0, scope),
    ),
    SpecialForm::new(
        "if test consequent [alternative]",
        "Chooses by whether the test is other than #f.",
        |expander, operands, scope| {
            let test = expander.expand(&operands[0], scope)?;
            let consequent = expander.expand(&operands[1], scope)?;
            let alternative = operands.get(2).unwrap_or(&Value::Unspecified);
            let alternative = expander.expand(alternative, scope)?;
            Ok(expander.conditional(test, consequent, alternative))
        },
    ),
    SpecialForm::new(
        "begin form ...",
        "Runs the forms in order.",
        |expander, operands, scope| expander.sequence(operands, scope),
    ),
    SpecialForm::new(
        "and test ...",
        "The first #f, or else the last value.",
        |expander, operands, scope| expander.and(operands, scope),
    ),
    SpecialForm::new(
        "or test ...",
        "The first value that is not #f.",
        |expander, operands, scope| {
            let parts = expander.expand_all(operands, scope)?;
            Ok(expander.expr(Node::Or(parts)))
        },
    ),
    SpecialForm::new(
        "cond clause ...",
        "Runs the first (test form ...) whose test holds.",
        |expander, operands, scope| expander.cond(operands, scope),
    ),
    SpecialForm::new(
        "lambda parameters form more ...",
        "Makes a procedure.",
        |expander, operands, scope| expander.lambda(&operands[0], &operands[1..], false, scope),
    ),
    SpecialForm::new(
        "λ parameters form more ...",
        "Makes a procedure.",
        |expander, operands, scope| expander.lambda(&operands[0], &operands[1..], false, scope),
    ),
    SpecialForm::new(
        "lambda* parameters form more ...",
        "Makes a procedure with #:optional and #:key parameters.",
        |expander, operands, scope| expander.lambda(&operands[0], &operands[1..], true, scope),
    ),
    SpecialForm::new(
        "define name value ...",
        "Binds a name; (define (name parameter ...) form ...) binds a procedure.",
        |expander, operands, scope| expander.define(operands, false, scope),
    ),
    SpecialForm::new(
        "define* name value ...",
        "As define, with #:optional and #:key parameters.",
        |expander, operands, scope| expander.define(operands, true, scope),
    ),
    SpecialForm::new(
        "set! name value",
        "Changes a variable.",
        |expander, operands, scope| expander.assignment(operands, scope),
    ),
    SpecialForm::new(
        "let bindings form more ...",
        "Binds ((name value) ...). With a name in front, makes a loop.",
        |expander, operands, scope| match name_of(&operands[0]) {
            Some(_) => expander.named_let(operands, scope),
            None => expander.plain_let(operands, false, scope),
        },
    ),
    SpecialForm::new(
        "let* bindings form more ...",
        "As let; each value sees the names before it.",
        |expander, operands, scope| expander.plain_let(operands, true, scope),
    ),
    SpecialForm::new(
        "letrec bindings form more ...",
        "As let; each value sees all the names.",
        |expander, operands, scope| expander.letrec(operands, scope),
    ),
    SpecialForm::new(
        "letrec* bindings form more ...",
        "As letrec.",
        |expander, operands, scope| expander.letrec(operands, scope),
    ),
    SpecialForm::new(
        "define-syntax name transformer",
        "Defines a macro from syntax-rules, or from a procedure on syntax.",
        define_syntax,
    ),
    SpecialForm::new(
        "define-syntax-parameter name transformer",
        "Defines a macro for syntax-parameterize.",
        define_syntax,
    ),
    SpecialForm::new(
        "syntax-parameterize bindings form more ...",
        "Gives macros other transformers while the forms are expanded.",
        |expander, operands, scope| expander.syntax_parameterize(operands, scope),
    ),
    SpecialForm::new(
        "syntax-rules literals rule ...",
        "A transformer that rewrites by the first (pattern template) that matches.",
        |expander, operands, scope| {
            let rules = Rules::parse(expander, operands, scope)?;
            Ok(expander.constant(Value::foreign(Macro::Rules(rules))))
        },
    ),
    SpecialForm::new(
        "syntax-case syntax literals clause ...",
        "Runs the first (pattern [fender] form) that matches the syntax.",
        |expander, operands, scope| expander.syntax_case(operands, scope),
    ),
    SpecialForm::new(
        "syntax template",
        "The template, with its pattern variables filled in. It is also written #'template.",
        |expander, operands, scope| expander.syntax(&operands[0], false, scope),
    ),
    SpecialForm::new(
        "quasisyntax template",
        "As syntax, with the parts after #, and #,@ evaluated.",
        |expander, operands, scope| expander.syntax(&operands[0], true, scope),
    ),
    SpecialForm::new(
        "with-ellipsis name form more ...",
        "Lets another name mark repetition in the forms' patterns and templates.",
        |expander, operands, scope| expander.with_ellipsis(operands, scope),
    ),
    SpecialForm::new(
        "define-macro name value more ...",
        "Defines a macro from a procedure on forms. It is not hygienic.",
        |expander, operands, scope| {
            let (name, value) = expander.definition(operands, false)?;
            let value = expander.defined_value(&value, scope)?;
            let procedure = expander.execute(value)?;
            expander.bind_macro(&name, Value::foreign(Macro::Procedure(procedure)), scope)
        },
    ),
    SpecialForm::new(
        "let-syntax bindings form more ...",
        "Binds macros.",
        |expander, operands, scope| expander.let_syntax(operands, false, scope),
    ),
    SpecialForm::new(
        "letrec-syntax bindings form more ...",
        "Binds macros that see each other.",
        |expander, operands, scope| expander.let_syntax(operands, true, scope),
    ),
    SpecialForm::new(
        "syntax-error message detail ...",
        "Refuses a use of a macro.",
        |expander, operands, _| {
            let mut message = operands[0].to_string();
            for detail in &operands[1..] {
                message += &format!(" {}", detail.brief());
            }
            Err(expander.error(message))
        },
    ),
    SpecialForm::new(
        "@ module name",
        "A name that a module exports.",
        |expander, operands, _| expander.module_reference(operands, false),
    ),
    SpecialForm::new(
        "@@ module name",
        "Any name of a module.",
        |expander, operands, _| expander.module_reference(operands, true),
    ),
    SpecialForm::new(
        "current-filename",
        "The path of the file that holds this form, or #f.",
        |expander, _, _| Ok(expander.constant(expander.file_name())),
    ),
    SpecialForm::new(
        "load file",
        "Runs a file. A relative path starts from the file that holds this form.",
        |expander, operands, scope| {
            let file = expander.expand(&operands[0], scope)?;
            Ok(expander.call_built_in(
                "%load-beside",
                [expander.constant(expander.file_name()), file],
            ))
        },
    ),
    SpecialForm::new("%location", "", |expander, _, _| {
        let place = expander
            .location()
            .map(|location| format!("{}:{}", location.source.name, location.line()));
        Ok(expander.constant(place))
    }),
    // Expands to `yes` if the name occurs anywhere in the forms, and else to `no`.
    SpecialForm::new(
        "%if-mentioned name forms yes no",
        "",
        |expander, operands, scope| {
            let is_mentioned = expander
                .find_identifier(&operands[0], &operands[1])?
                .is_some();
            expander.expand(&operands[if is_mentioned { 2 } else { 3 }], scope)
        },
    ),
    // Binds a name as the forms spell it, which breaks hygiene on purpose.
    SpecialForm::new(
        "%with-name name value forms body ...",
        "",
        |expander, operands, scope| {
            let name = expander
                .find_identifier(&operands[0], &operands[2])?
                .unwrap_or_else(|| operands[0].clone());
            let bindings = Value::list([Value::list([name, operands[1].clone()])]);
            expander.plain_let(&[&[bindings], &operands[3..]].concat(), false, scope)
        },
    ),
    SpecialForm::new(
        "%match value clause ...",
        "",
        |expander, operands, scope| expander.match_form(operands, scope),
    ),
];

fn define_syntax(expander: &mut Expander<'_>, operands: &[Value], scope: Scope) -> Result<Expr> {
    let transformer = expander.transformer(&operands[1], scope)?;
    expander.bind_macro(&operands[0], transformer, scope)
}

impl Expander<'_> {
    fn sequence(&mut self, forms: &[Value], scope: Scope) -> Result<Expr> {
        let mut parts = self.expand_all(forms, scope)?;
        let last = parts.pop().unwrap_or_else(|| self.constant(()));
        Ok(self.block(parts.into_iter().map(Step::effect).collect(), last))
    }

    /// The first identifier in `form`, at any depth, that has the same name as `wanted`.
    fn find_identifier(&mut self, wanted: &Value, form: &Value) -> Result<Option<Value>> {
        if !matches!(form, Value::Pair(_)) {
            return Ok((name_of(form) == name_of(wanted)).then(|| form.clone()));
        }
        self.nested(form, |this| {
            for part in form.iter() {
                if let Some(found) = this.find_identifier(wanted, &part)? {
                    return Ok(Some(found));
                }
            }
            Ok(None)
        })
    }

    fn and(&mut self, tests: &[Value], scope: Scope) -> Result<Expr> {
        match tests {
            [] => Ok(self.constant(true)),
            [last] => self.expand(last, scope),
            [first, rest @ ..] => self.nested(&Value::Nil, |this| {
                let first = this.expand(first, scope)?;
                let rest = this.and(rest, scope)?;
                Ok(this.conditional(first, rest, this.constant(false)))
            }),
        }
    }

    fn cond(&mut self, clauses: &[Value], scope: Scope) -> Result<Expr> {
        let Some((clause, later)) = clauses.split_first() else {
            return Ok(self.constant(()));
        };
        self.nested(clause, |this| match &this.items(clause)?[..] {
            [] => Err(this.error("a `cond` clause needs a test")),
            [test, body @ ..] if this.is_word(test, "else", scope) => this.sequence(body, scope),
            [test] => {
                let parts = vec![this.expand(test, scope)?, this.cond(later, scope)?];
                Ok(this.expr(Node::Or(parts)))
            }
            [test, arrow, receiver] if this.is_word(arrow, "=>", scope) => {
                let var = Local::new(Symbol::new("test"));
                let test = this.expand(test, scope)?;
                let call = Node::Call(vec![this.expand(receiver, scope)?, this.read_local(&var)]);
                let otherwise = this.cond(later, scope)?;
                let choice = this.conditional(this.read_local(&var), this.expr(call), otherwise);
                Ok(this.block(vec![Step::bind(var, test)], choice))
            }
            [test, body @ ..] => {
                let test = this.expand(test, scope)?;
                let body = this.sequence(body, scope)?;
                let otherwise = this.cond(later, scope)?;
                Ok(this.conditional(test, body, otherwise))
            }
        })
    }

    /// A top-level definition. [`Expander::body`] handles those inside a body.
    fn define(&mut self, operands: &[Value], extended: bool, scope: Scope) -> Result<Expr> {
        if scope != Scope::TOP {
            return Err(self
                .error("a definition cannot stand where an expression must")
                .with_help("wrap the forms in (let () ...)"));
        }
        let (identifier, value) = self.definition(operands, extended)?;
        let name = self.top_level_name(&identifier)?;
        let module = self.vm.module;
        if matches!(value, DefinedValue::Procedure { .. })
            && self.vm.find_macro(module, name)?.is_some()
        {
            // The procedure replaces a macro, and its own body must see it as a procedure.
            self.vm.runtime.define(module, name, Value::Unspecified);
        }
        let mut value = self.defined_value(&value, scope)?;
        name_procedure(&mut value, self.name(&identifier)?, None);
        Ok(self.expr(Node::Define(
            self.vm.runtime.slot(module, name),
            Box::new(value),
        )))
    }

    /// Binds a name to `transformer`, which holds a [`Macro`].
    fn bind_macro(&mut self, identifier: &Value, transformer: Value, scope: Scope) -> Result<Expr> {
        if scope == Scope::TOP {
            let name = self.top_level_name(identifier)?;
            self.vm.runtime.define(self.vm.module, name, transformer);
        } else {
            self.name(identifier)?;
            self.scopes
                .declare(identifier, Meaning::Macro(transformer), scope);
        }
        Ok(self.constant(()))
    }

    fn let_syntax(&mut self, operands: &[Value], recursive: bool, outer: Scope) -> Result<Expr> {
        let scope = self.new_scope(outer);
        for (name, form) in self.bindings(&operands[0])? {
            let transformer = self.transformer(&form, if recursive { scope } else { outer })?;
            self.bind_macro(&name, transformer, scope)?;
        }
        self.body(&operands[1..], scope)
    }

    fn module_reference(&mut self, operands: &[Value], is_private: bool) -> Result<Expr> {
        let (module, name) = self.name_in_module(operands, is_private)?;
        Ok(self.expr(Node::Global(self.vm.runtime.slot(module, name))))
    }

    /// The module and the inner name that the operands of `@`, or of `@@` if `is_private`, mean.
    pub(super) fn name_in_module(
        &mut self,
        operands: &[Value],
        is_private: bool,
    ) -> Result<(ModuleId, Symbol)> {
        let [path, name] = operands else {
            return Err(self.error("`@` and `@@` take a module and a name"));
        };
        let path = self.strip(path)?;
        let name = self.name(name)?;
        let module = self.vm.require_module(&path)?;
        if is_private {
            return Ok((module, name));
        }
        let inner = self.vm.runtime.namespace().exported_as(module, name);
        match inner {
            Some(inner) => Ok((module, inner)),
            None => Err(self.vm.unsupported(module, name).unwrap_or_else(|| {
                self.error(format!("the module {path} does not export `{name}`"))
            })),
        }
    }

    /// The operand of `form`, if it is `(word operand)`.
    pub(super) fn operand_of(&self, word: &str, form: &Value, scope: Scope) -> Option<Value> {
        let (head, tail) = form.split()?;
        if !self.is_word(&head, word, scope) {
            return None;
        }
        let (operand, rest) = tail.split()?;
        rest.is_nil().then_some(operand)
    }

    /// Expands a quasiquoted template that lies within `level` inner quasiquotes.
    fn quasiquote(&mut self, form: &Value, level: usize, scope: Scope) -> Result<Expr> {
        self.nested(form, |this| {
            if let Some(items) = form.vector_items() {
                let list = this.quasiquote(&Value::list(items), level, scope)?;
                return Ok(this.call_built_in("list->vector", [list]));
            }

            // An unquote at level 0 is evaluated. Deeper ones, and quasiquotes, change the level.
            for (word, step) in [("unquote", -1), ("unquote-splicing", -1), ("quasiquote", 1)] {
                let Some(operand) = this.operand_of(word, form, scope) else {
                    continue;
                };
                let Some(level) = level.checked_add_signed(step) else {
                    return this.expand(&operand, scope);
                };
                let rest = this.quasiquote(&Value::list([operand]), level, scope)?;
                return Ok(this.call_built_in("cons", [this.constant(Value::symbol(word)), rest]));
            }

            let Some((head, tail)) = form.split() else {
                return this.quote(form);
            };
            if level == 0
                && let Some(spliced) = this.operand_of("unquote-splicing", &head, scope)
            {
                let spliced = this.expand(&spliced, scope)?;
                if tail.is_nil() {
                    return Ok(spliced);
                }
                let rest = this.quasiquote(&tail, level, scope)?;
                return Ok(this.call_built_in("append", [spliced, rest]));
            }

            let car = this.quasiquote(&head, level, scope)?;
            let cdr = this.quasiquote(&tail, level, scope)?;
            if let (Node::Constant(car), Node::Constant(cdr)) = (&car.node, &cdr.node) {
                return Ok(this.constant(Value::cons(car.clone(), cdr.clone())));
            }
            Ok(this.call_built_in("cons", [car, cdr]))
        })
    }
}
