//! The syntax tree: a program with its macros expanded and its variables resolved.
//!
//! Closures are flat: they copy the variables that they capture. A variable that can change after
//! it is captured therefore lives in a shared cell (assignment conversion).

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use hashbrown::HashSet;

use crate::id::{LambdaId, RuntimeId};
use crate::stack::grow_stack;
use crate::text::{Source, Span};
use crate::vm::Slot;
use crate::{Symbol, Value};

/// A local variable. Its flags are final once the top-level form is expanded. They are atomic only
/// because threads share the finished tree.
pub(crate) struct Local {
    pub name: Symbol,
    pub uses: AtomicUsize,
    /// Whether it is the target of a `set!`.
    pub assigned: AtomicBool,
    /// Whether an inner procedure refers to it.
    pub captured: AtomicBool,
    /// Whether it is referred to before it has its value, as in mutual recursion.
    pub early: AtomicBool,
    /// Whether it is bound to a procedure that can refer to it.
    pub recursive: AtomicBool,
}

pub(crate) type Var = Arc<Local>;

impl Local {
    pub fn new(name: Symbol) -> Var {
        Arc::new(Local {
            name,
            uses: 0.into(),
            assigned: false.into(),
            captured: false.into(),
            early: false.into(),
            recursive: false.into(),
        })
    }

    pub fn is_assigned(&self) -> bool {
        self.assigned.load(Relaxed)
    }

    /// Whether its cell must exist before its value is computed.
    pub fn is_early(&self) -> bool {
        self.early.load(Relaxed) || (self.recursive.load(Relaxed) && self.is_assigned())
    }

    /// Whether it lives in a cell, because copies of it would go stale.
    pub fn is_boxed(&self) -> bool {
        self.is_early() || (self.is_assigned() && self.captured.load(Relaxed))
    }
}

/// An expression and its place in the source.
pub(crate) struct Expr {
    pub node: Node,
    pub span: Span,
}

pub(crate) enum Node {
    Constant(Value),
    Local(Var),
    Global(Slot),
    SetLocal(Var, Box<Expr>),
    SetGlobal(Slot, Box<Expr>),
    Define(Slot, Box<Expr>),
    If(Box<Conditional>),
    Or(Vec<Expr>),
    /// Runs the steps in order, and then gives the value of the last expression.
    Block(Vec<Step>, Box<Expr>),
    /// A named `let` that is only ever jumped to.
    Loop {
        label: Var,
        variables: Vec<LoopVariable>,
        body: Box<Expr>,
    },
    Lambda(Arc<Lambda>),
    /// The procedure, then its arguments.
    Call(Vec<Expr>),
    /// Whether an optional argument was left out.
    IsMissing(Var),
}

pub(crate) struct Conditional {
    pub test: Expr,
    pub consequent: Expr,
    pub alternative: Expr,
}

/// One step of a block. Its value is bound to `var`, or else discarded.
pub(crate) struct Step {
    pub var: Option<Var>,
    pub value: Expr,
}

impl Step {
    pub fn bind(var: Var, value: Expr) -> Step {
        Step {
            var: Some(var),
            value,
        }
    }

    pub fn effect(value: Expr) -> Step {
        Step { var: None, value }
    }
}

pub(crate) struct LoopVariable {
    pub var: Var,
    pub initial: Expr,
}

/// Dropping a tree recurses as deep as the code nests, so it may need more stack.
impl Drop for Expr {
    fn drop(&mut self) {
        let node = std::mem::replace(&mut self.node, Node::Constant(Value::Unspecified));
        grow_stack(|| drop(node));
    }
}

impl Expr {
    /// Visits the nodes in preorder. It does not enter the bodies of procedures.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Node)) {
        visit(&self.node);
        grow_stack(|| match &self.node {
            Node::SetLocal(_, value) | Node::SetGlobal(_, value) | Node::Define(_, value) => {
                value.walk(visit)
            }
            Node::If(conditional) => {
                conditional.test.walk(visit);
                conditional.consequent.walk(visit);
                conditional.alternative.walk(visit);
            }
            Node::Or(parts) | Node::Call(parts) => {
                for part in parts {
                    part.walk(visit);
                }
            }
            Node::Block(steps, last) => {
                for step in steps {
                    step.value.walk(visit);
                }
                last.walk(visit);
            }
            Node::Loop {
                variables, body, ..
            } => {
                for variable in variables {
                    variable.initial.walk(visit);
                }
                body.walk(visit);
            }
            _ => {}
        });
    }

    /// Whether this is a plain reference to `var`.
    pub fn is(&self, var: &Var) -> bool {
        matches!(&self.node, Node::Local(other) if Arc::ptr_eq(other, var))
    }

    pub fn mentions(&self, var: &Var) -> bool {
        let mut found = false;
        self.walk(&mut |node| {
            found |= node.variables().iter().any(|other| Arc::ptr_eq(other, var))
        });
        found
    }

    /// How many calls of `label` with `count` arguments stand in tail position.
    pub fn tail_calls(&self, label: &Var, count: usize) -> usize {
        grow_stack(|| match &self.node {
            Node::If(conditional) => {
                conditional.consequent.tail_calls(label, count)
                    + conditional.alternative.tail_calls(label, count)
            }
            Node::Or(parts) => parts.last().map_or(0, |last| last.tail_calls(label, count)),
            Node::Block(_, body) | Node::Loop { body, .. } => body.tail_calls(label, count),
            Node::Call(parts) => usize::from(parts.len() == count + 1 && parts[0].is(label)),
            _ => 0,
        })
    }
}

impl Node {
    /// Visits the local variables that this node itself binds.
    fn for_each_bound<'a>(&'a self, mut visit: impl FnMut(&'a Var)) {
        match self {
            Node::Block(steps, _) => {
                for var in steps.iter().filter_map(|step| step.var.as_ref()) {
                    visit(var);
                }
            }
            Node::Loop {
                label, variables, ..
            } => {
                for variable in variables {
                    visit(&variable.var);
                }
                visit(label);
            }
            _ => {}
        }
    }

    /// The local variables that this node itself reads or writes.
    fn variables(&self) -> &[Var] {
        match self {
            Node::Local(var) | Node::SetLocal(var, _) | Node::IsMissing(var) => {
                std::slice::from_ref(var)
            }
            Node::Lambda(lambda) => &lambda.free,
            _ => &[],
        }
    }
}

/// How a procedure takes its arguments.
#[derive(Default)]
pub(crate) struct Parameters {
    /// The required ones, the optional ones, one for each keyword, and the rest.
    pub all: Vec<Var>,
    pub required: usize,
    pub optional: usize,
    pub keywords: Vec<Symbol>,
    /// Whether `#:allow-other-keys` was given.
    pub other_keywords: bool,
    pub rest: bool,
}

impl Parameters {
    pub fn takes_keywords(&self) -> bool {
        self.other_keywords || !self.keywords.is_empty()
    }

    pub fn admits(&self, count: usize) -> bool {
        count >= self.required
            && (self.rest || self.takes_keywords() || count <= self.required + self.optional)
    }
}

/// A `lambda` expression.
pub(crate) struct Lambda {
    pub id: LambdaId,
    /// The interpreter whose slots the body refers to.
    pub runtime: RuntimeId,
    pub name: Option<Symbol>,
    pub help: Option<String>,
    pub source: Option<Arc<Source>>,
    pub parameters: Parameters,
    /// The local variable that this procedure is bound to.
    pub own: Option<Var>,
    /// The variables of outer procedures that the body refers to.
    pub free: Vec<Var>,
    pub body: Expr,
}

impl Lambda {
    /// Finds the free variables of `body`, and marks them as captured.
    pub fn new(
        runtime: RuntimeId,
        source: Option<Arc<Source>>,
        parameters: Parameters,
        body: Expr,
    ) -> Lambda {
        let mut known: HashSet<_> = parameters.all.iter().map(Arc::as_ptr).collect();
        let mut free = Vec::new();
        body.walk(&mut |node| {
            node.for_each_bound(|var| {
                known.insert(Arc::as_ptr(var));
            });
            for var in node.variables() {
                if known.insert(Arc::as_ptr(var)) {
                    var.captured.store(true, Relaxed);
                    free.push(var.clone());
                }
            }
        });

        Lambda {
            id: LambdaId::fresh(),
            runtime,
            name: None,
            help: None,
            source,
            parameters,
            own: None,
            free,
            body,
        }
    }

    /// The variable that always holds this procedure. The code reads it from the running closure,
    /// which therefore need not capture itself.
    pub fn itself(&self) -> Option<&Var> {
        self.own.as_ref().filter(|var| !var.is_assigned())
    }

    /// The variables that a closure of this procedure stores, in order.
    pub fn captures(&self) -> impl Iterator<Item = &Var> {
        self.free
            .iter()
            .filter(|var| !self.itself().is_some_and(|own| Arc::ptr_eq(own, var)))
    }

    /// The variables that the procedure binds or captures.
    pub fn local_names(&self) -> Vec<String> {
        let mut all: Vec<_> = self.parameters.all.iter().chain(&self.free).collect();
        self.body
            .walk(&mut |node| node.for_each_bound(|var| all.push(var)));
        all.into_iter().map(|var| var.name.to_string()).collect()
    }

    /// The name and parameters, in the notation of [`Native::new`](crate::Native::new).
    pub fn signature(&self) -> String {
        let Parameters {
            all,
            required,
            optional,
            keywords,
            ..
        } = &self.parameters;
        let mut signature = self.name.map_or("lambda", Symbol::name).to_owned();
        for (index, var) in all.iter().enumerate() {
            let name = var.name;
            signature += &if index < *required {
                format!(" {name}")
            } else if index < required + optional {
                format!(" [{name}]")
            } else if index < required + optional + keywords.len() {
                format!(" [#:{name}]")
            } else {
                format!(" {name} ...")
            };
        }
        signature
    }
}
