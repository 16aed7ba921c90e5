//! Programs with their macros expanded and their variables resolved.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use hashbrown::HashSet;

use super::with_stack;
use crate::text::{Source, Span};
use crate::{Symbol, Value};

/// A local variable. Its flags are final once the top-level form is expanded.
pub(crate) struct Local {
    pub name: Symbol,
    pub uses: AtomicUsize,
    pub assigned: AtomicBool,
    pub captured: AtomicBool,
    /// Whether it is named before it has its value, as in mutual recursion.
    pub early: AtomicBool,
    /// Whether it is bound to a procedure that can name it.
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

    pub fn is_early(&self) -> bool {
        self.early.load(Relaxed) || (self.recursive.load(Relaxed) && self.is_assigned())
    }

    /// Whether it lives in a cell, because copies of it would go stale.
    pub fn is_boxed(&self) -> bool {
        self.is_early() || (self.is_assigned() && self.captured.load(Relaxed))
    }
}

pub(crate) struct Expr {
    pub node: Node,
    pub span: Span,
}

pub(crate) enum Node {
    Constant(Value),
    Local(Var),
    /// A global, by its slot.
    Global(u32),
    SetLocal(Var, Box<Expr>),
    SetGlobal(u32, Box<Expr>),
    Define(u32, Box<Expr>),
    If(Box<[Expr; 3]>),
    Or(Vec<Expr>),
    /// Steps in order, each of which may bind a variable, and then the result.
    Block(Vec<(Option<Var>, Expr)>, Box<Expr>),
    /// A named `let` that is only ever jumped to.
    Loop {
        label: Var,
        variables: Vec<(Var, Expr)>,
        body: Box<Expr>,
    },
    Lambda(Arc<Lambda>),
    /// The procedure, then its arguments.
    Call(Vec<Expr>),
    /// Whether an optional argument was left out.
    IsMissing(Var),
}

impl Drop for Expr {
    fn drop(&mut self) {
        let node = std::mem::replace(&mut self.node, Node::Global(0));
        with_stack(|| drop(node));
    }
}

impl Expr {
    /// Visits this and all that it holds, but not the bodies of procedures.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Node)) {
        visit(&self.node);
        with_stack(|| match &self.node {
            Node::SetLocal(_, value) | Node::SetGlobal(_, value) | Node::Define(_, value) => {
                value.walk(visit)
            }
            Node::If(parts) => parts.iter().for_each(|it| it.walk(visit)),
            Node::Or(parts) | Node::Call(parts) => parts.iter().for_each(|it| it.walk(visit)),
            Node::Block(steps, last) => steps
                .iter()
                .map(|it| &it.1)
                .chain([&**last])
                .for_each(|it| it.walk(visit)),
            Node::Loop {
                variables, body, ..
            } => variables
                .iter()
                .map(|it| &it.1)
                .chain([&**body])
                .for_each(|it| it.walk(visit)),
            _ => {}
        });
    }

    pub fn is(&self, var: &Var) -> bool {
        matches!(&self.node, Node::Local(it) if Arc::ptr_eq(it, var))
    }

    pub fn mentions(&self, var: &Var) -> bool {
        let mut found = false;
        self.walk(&mut |node| found |= node.variables().iter().any(|it| Arc::ptr_eq(it, var)));
        found
    }

    /// How many calls of `label` with `count` arguments stand in tail position.
    pub fn tail_calls(&self, label: &Var, count: usize) -> usize {
        with_stack(|| match &self.node {
            Node::If(parts) => parts[1..]
                .iter()
                .map(|it| it.tail_calls(label, count))
                .sum(),
            Node::Or(parts) => parts.last().map_or(0, |it| it.tail_calls(label, count)),
            Node::Block(_, body) | Node::Loop { body, .. } => body.tail_calls(label, count),
            Node::Call(parts) => usize::from(parts.len() == count + 1 && parts[0].is(label)),
            _ => 0,
        })
    }
}

impl Node {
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

pub(crate) struct Lambda {
    /// Unique in the process.
    pub id: u64,
    /// The runtime whose slots the body names.
    pub runtime: u64,
    pub name: Option<Symbol>,
    pub help: Option<String>,
    pub source: Option<Arc<Source>>,
    pub parameters: Parameters,
    /// The local variable that this procedure is bound to.
    pub own: Option<Var>,
    pub free: Vec<Var>,
    pub body: Expr,
}

impl Lambda {
    pub fn new(
        runtime: u64,
        source: Option<Arc<Source>>,
        parameters: Parameters,
        body: Expr,
    ) -> Lambda {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let mut known: HashSet<_> = parameters.all.iter().map(Arc::as_ptr).collect();
        let mut free = Vec::new();
        body.walk(&mut |node| match node {
            Node::Block(steps, _) => {
                known.extend(steps.iter().flat_map(|it| &it.0).map(Arc::as_ptr))
            }
            Node::Loop {
                label, variables, ..
            } => known.extend(
                variables
                    .iter()
                    .map(|it| &it.0)
                    .chain([label])
                    .map(Arc::as_ptr),
            ),
            _ => free.extend(
                node.variables()
                    .iter()
                    .filter(|it| known.insert(Arc::as_ptr(it)))
                    .cloned(),
            ),
        });
        free.iter()
            .for_each(|var| var.captured.store(true, Relaxed));
        Lambda {
            id: NEXT_ID.fetch_add(1, Relaxed),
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

    /// The variable that can be read as the running closure, which then need not capture itself.
    pub fn itself(&self) -> Option<&Var> {
        self.own.as_ref().filter(|var| !var.is_assigned())
    }

    pub fn captures(&self) -> impl Iterator<Item = &Var> {
        self.free
            .iter()
            .filter(|var| !self.itself().is_some_and(|own| Arc::ptr_eq(own, var)))
    }

    /// The variables that the procedure binds or captures.
    pub fn local_names(&self) -> Vec<String> {
        let mut all: Vec<_> = self.parameters.all.iter().chain(&self.free).collect();
        self.body.walk(&mut |node| match node {
            Node::Block(steps, _) => all.extend(steps.iter().flat_map(|it| &it.0)),
            Node::Loop {
                label, variables, ..
            } => all.extend(variables.iter().map(|it| &it.0).chain([label])),
            _ => {}
        });
        all.into_iter().map(|var| var.name.to_string()).collect()
    }

    pub fn signature(&self) -> String {
        let Parameters {
            all,
            required,
            optional,
            keywords,
            ..
        } = &self.parameters;
        let words = all
            .iter()
            .map(|var| var.name)
            .enumerate()
            .map(|(at, name)| match at {
                _ if at < *required => format!(" {name}"),
                _ if at < required + optional => format!(" [{name}]"),
                _ if at < required + optional + keywords.len() => format!(" [#:{name}]"),
                _ => format!(" {name} ..."),
            });
        self.name.map_or("lambda", Symbol::name).to_owned() + &words.collect::<String>()
    }
}
