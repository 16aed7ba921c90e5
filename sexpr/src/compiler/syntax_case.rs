//! Macros that compute: transformers, `syntax-case`, `syntax` and `quasisyntax`.
//!
//! Syntax is ordinary data whose identifiers are symbols or aliases. A pattern or a template
//! compiles to a call of a native closure, and a pattern variable is a local variable that holds
//! its matches.

use std::sync::Arc;

use super::expander::{Expander, Macro};
use super::patterns::{Matched, PatternVariable, RuleParser};
use super::scopes::{Alias, Mark, Meaning, Scope, Scopes, name_of, written_beside};
use super::tree::{Expr, Local, Node, Step, Var};
use crate::text::Span;
use crate::text::reader::Spans;
use crate::{Error, NativeClosure, Result, Symbol, Value, Vm};

/// `with-ellipsis` declares its choice under this name, which the reader never makes of a word.
const ELLIPSIS_KEY: &str = " ellipsis";

/// The use of a macro whose transformer is running.
pub(crate) struct MacroUse {
    mark: Arc<Mark>,
    /// Lent by the expander, which waits for the transformer.
    scopes: Scopes,
    scope: Scope,
}

/// The pattern variables of a template, and the expression for the value of each.
struct Holes {
    parser: RuleParser<'static>,
    values: Vec<Expr>,
}

impl Holes {
    fn add(&mut self, identifier: &Value, depth: usize, value: Expr) {
        let identifier = identifier.clone();
        self.parser
            .variables
            .push(PatternVariable { identifier, depth });
        self.values.push(value);
    }
}

impl Expander<'_> {
    /// Evaluates the right-hand side of `define-syntax`. The result holds a [`Macro`].
    pub(super) fn transformer(&mut self, form: &Value, scope: Scope) -> Result<Value> {
        if name_of(form).is_some()
            && let Meaning::Macro(found) = self.meaning(form, scope)?
        {
            return Ok(found);
        }
        let expression = self.expand(form, scope)?;
        let value = match &expression.node {
            Node::Constant(value) => value.clone(),
            _ => self.execute(expression)?.first_value(),
        };
        if value.downcast::<Macro>().is_some() {
            Ok(value)
        } else if value.is_procedure() {
            Ok(Value::foreign(Macro::Transformer {
                procedure: value,
                is_variable: false,
            }))
        } else {
            let found = value.brief();
            Err(self.error(format!(
                "a macro needs syntax-rules or a procedure, but got {found}"
            )))
        }
    }

    /// Calls a transformer on one use of its macro.
    pub(super) fn transform(
        &mut self,
        procedure: &Value,
        form: &Value,
        scope: Scope,
    ) -> Result<Value> {
        self.has_aliases = true;
        let outer = self.vm.macro_use.replace(MacroUse {
            mark: Arc::default(),
            scopes: std::mem::take(&mut self.scopes),
            scope,
        });
        let result = self.vm.call(procedure, std::slice::from_ref(form));
        if let Some(finished) = std::mem::replace(&mut self.vm.macro_use, outer) {
            self.scopes = finished.scopes;
        }

        result.map_err(|mut error| {
            // A complaint about syntax blames the use, and any other error the transformer.
            if error
                .key_and_arguments()
                .is_some_and(|(key, _)| key == Value::symbol("syntax-error"))
            {
                error.details.location = self.location();
            }
            error
        })
    }

    pub(super) fn syntax_parameterize(&mut self, operands: &[Value], scope: Scope) -> Result<Expr> {
        let mut replacements = Vec::new();
        for (name, form) in self.bindings(&operands[0])? {
            let original = match self.lexical_meaning(&name, scope)? {
                Meaning::Macro(found) => Some(found),
                Meaning::Global(module, name) => self.vm.find_macro(module, name)?,
                _ => None,
            };
            let original = original
                .ok_or_else(|| self.error(format!("`{name}` is not a syntax parameter")))?;
            replacements.push((original, self.transformer(&form, scope)?));
        }
        let outer_count = self.parameterized.len();
        self.parameterized.extend(replacements);
        let body = self.body(&operands[1..], scope);
        self.parameterized.truncate(outer_count);
        body
    }

    pub(super) fn with_ellipsis(&mut self, operands: &[Value], outer: Scope) -> Result<Expr> {
        let scope = self.new_scope(outer);
        let choice = Meaning::Global(self.vm.module, self.name(&operands[0])?);
        self.scopes
            .declare(&Value::symbol(ELLIPSIS_KEY), choice, scope);
        self.body(&operands[1..], scope)
    }

    /// The name that marks repetition in `scope`.
    pub(super) fn ellipsis(&self, scope: Scope) -> Symbol {
        match self.lexical_meaning(&Value::symbol(ELLIPSIS_KEY), scope) {
            Ok(Meaning::Global(_, name)) if name.name() != ELLIPSIS_KEY => name,
            _ => Symbol::new("..."),
        }
    }

    pub(super) fn syntax_case(&mut self, operands: &[Value], scope: Scope) -> Result<Expr> {
        let subject = Local::new(Symbol::new("subject"));
        let value = self.expand(&operands[0], scope)?;
        let literals = self.items(&operands[1])?;

        let refuse = NativeClosure::new("syntax-case form", "", |_, args| {
            let message = format!("bad syntax: no pattern matches {}", args[0].brief());
            Err(Error::new("syntax-error", message))
        });
        let mut choice = self.expr(Node::Call(vec![
            self.constant(refuse),
            self.read_local(&subject),
        ]));
        for clause in operands[2..].iter().rev() {
            choice = self.nested(clause, |this| {
                this.syntax_clause(clause, &literals, &subject, choice, scope)
            })?;
        }
        Ok(self.block(vec![Step::bind(subject, value)], choice))
    }

    /// Expands `(pattern [fender] form)`, which leaves `otherwise` to run if it does not apply.
    fn syntax_clause(
        &mut self,
        clause: &Value,
        literals: &[Value],
        subject: &Var,
        otherwise: Expr,
        outer: Scope,
    ) -> Result<Expr> {
        let parts = self.items(clause)?;
        let (pattern, fender, form) = match &parts[..] {
            [pattern, form] => (pattern, &Value::Bool(true), form),
            [pattern, fender, form] => (pattern, fender, form),
            _ => return Err(self.error("a clause must be (pattern form) or (pattern fender form)")),
        };
        let mut parser = RuleParser {
            ellipsis: Some(self.ellipsis(outer)),
            literals,
            variables: Vec::new(),
        };
        let pattern = parser.parse_pattern(pattern)?;

        // Gives a vector of what each variable matched, or #f.
        let origin = self.origin(outer);
        let matcher = NativeClosure::new("syntax-case form", "", move |vm, args| {
            let is_literal = |form: &Value, literal: &Value| {
                vm.have_same_meaning(form, &Alias::wrap(literal.clone(), origin, None))
            };
            let mut matched = Vec::new();
            if !pattern.matches(&args[0], &is_literal, &mut matched) {
                return Ok(false.into());
            }
            Ok(Value::vector(
                matched.iter().map(Matched::to_value).collect(),
            ))
        });
        let found = Local::new(Symbol::new("matches"));
        let call = Node::Call(vec![self.constant(matcher), self.read_local(subject)]);
        let mut steps = vec![Step::bind(found.clone(), self.expr(call))];

        let scope = self.new_scope(outer);
        for (index, PatternVariable { identifier, depth }) in
            parser.variables.into_iter().enumerate()
        {
            let var = Local::new(self.name(&identifier)?);
            let item = self.call_built_in(
                "vector-ref",
                [self.read_local(&found), self.constant(index)],
            );
            steps.push(Step::bind(
                var.clone(),
                self.both(self.read_local(&found), item),
            ));
            self.scopes
                .declare(&identifier, Meaning::Pattern { var, depth }, scope);
        }
        let fender = self.expand(fender, scope)?;
        let test = self.both(self.read_local(&found), fender);
        let result = self.expand(form, scope)?;
        Ok(self.block(steps, self.conditional(test, result, otherwise)))
    }

    /// `syntax`, or `quasisyntax` if `is_quasi`.
    pub(super) fn syntax(
        &mut self,
        template: &Value,
        is_quasi: bool,
        scope: Scope,
    ) -> Result<Expr> {
        let parser = RuleParser {
            ellipsis: Some(self.ellipsis(scope)),
            literals: &[],
            variables: Vec::new(),
        };
        let mut holes = Holes {
            parser,
            values: Vec::new(),
        };
        let template = if is_quasi {
            self.replace_unsyntax(template, 0, scope, &mut holes)?
        } else {
            template.clone()
        };
        self.map_identifiers(&template, &mut |this, identifier| {
            if holes.parser.variable(identifier).is_none()
                && let Ok(Meaning::Pattern { var, depth }) = this.lexical_meaning(identifier, scope)
            {
                holes.add(identifier, depth, this.read_local(&var));
            }
            identifier.clone()
        })?;

        let template = holes.parser.parse_template(&template)?;
        let depths: Vec<usize> = holes
            .parser
            .variables
            .iter()
            .map(|variable| variable.depth)
            .collect();
        let origin = self.origin(scope);
        let fill = NativeClosure::new("syntax match ...", "", move |vm, args| {
            let mut matched = Vec::new();
            for (value, &depth) in args.iter().zip(&depths) {
                matched.push(Matched::from_value(value, depth)?);
            }
            let mark = vm.macro_use.as_ref().map(|current| current.mark.clone());
            Ok(template.instantiate(&matched, origin, mark)?)
        });
        let call = [self.constant(fill)].into_iter().chain(holes.values);
        Ok(self.expr(Node::Call(call.collect())))
    }

    /// Turns each `#,form` and `#,@form` outside `level` inner quasisyntaxes into a pattern
    /// variable.
    fn replace_unsyntax(
        &mut self,
        form: &Value,
        level: usize,
        scope: Scope,
        holes: &mut Holes,
    ) -> Result<Value> {
        self.nested(form, |this| {
            if let Some(items) = form.vector_items() {
                let list = this.replace_unsyntax(&Value::list(items), level, scope, holes)?;
                return Ok(Value::vector(list.iter().collect()));
            }
            let Some((head, tail)) = form.split() else {
                return Ok(form.clone());
            };

            for (word, step) in [
                ("unsyntax", -1),
                ("unsyntax-splicing", -1),
                ("quasisyntax", 1),
            ] {
                if let Some(operand) = this.operand_of(word, form, scope) {
                    return match level.checked_add_signed(step) {
                        Some(level) => Ok(Value::cons(
                            head,
                            this.replace_unsyntax(&tail, level, scope, holes)?,
                        )),
                        None => this.hole(&operand, 0, scope, holes),
                    };
                }
            }

            let front = match this.operand_of("unsyntax-splicing", &head, scope) {
                Some(operand) if level == 0 => vec![
                    this.hole(&operand, 1, scope, holes)?,
                    holes.parser.ellipsis.into(),
                ],
                _ => vec![this.replace_unsyntax(&head, level, scope, holes)?],
            };
            Ok(Value::list_onto(
                front,
                this.replace_unsyntax(&tail, level, scope, holes)?,
            ))
        })
    }

    /// A new pattern variable that stands for the value of `form`.
    fn hole(
        &mut self,
        form: &Value,
        depth: usize,
        scope: Scope,
        holes: &mut Holes,
    ) -> Result<Value> {
        let identifier = Alias::wrap(
            Value::symbol("unsyntax-value"),
            self.origin(scope),
            Some(Arc::default()),
        );
        holes.add(&identifier, depth, self.expand(form, scope)?);
        Ok(identifier)
    }
}

impl Vm {
    /// Whether two identifiers would refer to one binding, where the macro is used:
    /// `free-identifier=?`.
    pub(crate) fn have_same_meaning(&self, a: &Value, b: &Value) -> bool {
        let resolve = |identifier| match &self.macro_use {
            Some(current) => current
                .scopes
                .resolve(identifier, current.scope, self.module),
            None => Scopes::default().resolve(identifier, Scope::TOP, self.module),
        };
        match (resolve(a), resolve(b)) {
            (Some(Meaning::Local(a)), Some(Meaning::Local(b)))
            | (Some(Meaning::Pattern { var: a, .. }), Some(Meaning::Pattern { var: b, .. })) => {
                Arc::ptr_eq(&a, &b)
            }
            (Some(Meaning::Macro(a)), Some(Meaning::Macro(b))) => a.is_eqv(&b),
            (Some(Meaning::Global(a_module, a)), Some(Meaning::Global(b_module, b))) => {
                let mut namespace = self.runtime.namespace();
                match (
                    namespace.resolve(a_module, a),
                    namespace.resolve(b_module, b),
                ) {
                    (Some(a), Some(b)) => Arc::ptr_eq(&a, &b),
                    // Words such as `else` have no binding.
                    _ => a == b,
                }
            }
            _ => false,
        }
    }

    /// Puts the names in `form` where the first identifier of `context` was written. The context
    /// `#f` strips all aliases.
    pub(crate) fn with_context_of(&mut self, context: &Value, form: &Value) -> Result<Value> {
        let head = context.iter().find(|item| name_of(item).is_some());
        let context = head.as_ref().unwrap_or(context);
        let is_stripping = !context.is_true();
        let mut expander = Expander::new(self, None, Spans::default(), Span::default());
        expander.map_identifiers(form, &mut |_, identifier| match identifier {
            Value::Symbol(_) => written_beside(context, identifier),
            _ if is_stripping => name_of(identifier).into(),
            _ => identifier.clone(),
        })
    }

    /// An identifier that differs from every other.
    pub(crate) fn temporary_identifier(&self) -> Value {
        let origin = Scopes::default().origin(self.module, Scope::TOP);
        Alias::wrap(Symbol::generate("t-").into(), origin, Some(Arc::default()))
    }
}
