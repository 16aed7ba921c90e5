//! Reverse-mode differentiation. It only extends the graph, so a backward pass fuses like any other,
//! and can be differentiated in turn.
//!
//! Each node that the loss reaches gets an *adjoint*: the gradient of the loss with respect to it.
//! `rules` hands a node's adjoint on to its operands, and `term` is the arithmetic for that.

mod rules;
mod term;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use smallvec::smallvec;

use self::rules::Share;
use self::term::Term;
use crate::error::{Error, Result};
use crate::graph::{Alias, Node, Op, Tensor, Watch};

/// One differentiation. Until it is dropped, a runtime refuses to compute what depends on the tensors
/// that it watches, since the gradient would miss whatever is made of the result.
pub struct Watcher {
    watch: Arc<Watch>,
}

/// The gradient with respect to one tensor, as a sum of parts. With no parts, the loss does not depend on it.
#[derive(Default)]
pub struct Gradient {
    /// It has the tensor's length, or one element that stands for all.
    dense: Option<Term>,
    rows: Vec<RowGradient>,
}

/// The gradient of a row lookup.
pub struct RowGradient {
    /// Some may repeat, and any that is out of range counts for nothing.
    pub indices: Tensor,
    /// Flat, with a row for each index.
    pub rows: Tensor,
}

impl Watcher {
    /// `depth` is the number of watchers that are under way around it.
    pub fn new(depth: usize) -> Self {
        let is_over = false.into();
        Self {
            watch: Arc::new(Watch { depth, is_over }),
        }
    }

    /// The same floats, as something to take a gradient with respect to.
    pub fn watch(&self, tensor: Tensor) -> Tensor {
        let node = tensor.clone().into_floats().into_node();
        let op = Op::Alias(Alias::Watched);
        let watch = Some(Arc::clone(&self.watch));
        let watched = Node::watched(op, node.element, node.len, smallvec![node], watch);
        Tensor::from_node(watched).shaped_like(&tensor)
    }

    /// The gradients of a loss of one element, with respect to tensors that this watches. `custom` gets
    /// the number of a [custom gradient](Tensor::with_custom_gradient) and the flat adjoint of its
    /// result, and gives one tensor for each input.
    pub fn gradients<E: From<Error>>(
        &self,
        loss: &Tensor,
        watched: &[Tensor],
        mut custom: impl FnMut(usize, Tensor) -> Result<Vec<Tensor>, E>,
    ) -> Result<Vec<Gradient>, E> {
        let watched = Vec::from_iter(watched.iter().map(|tensor| tensor.clone().into_node()));
        let loss = loss.clone().into_node();
        let between = nodes_between(&loss, &watched);
        let mut adjoints: HashMap<*const Node, Gradient> = HashMap::default();
        for node in &between {
            adjoints.insert(Arc::as_ptr(node), Gradient::default());
        }
        if let Some(adjoint) = adjoints.get_mut(&Arc::as_ptr(&loss)) {
            adjoint.dense = Some(Term::of(&loss).constant(1.0));
        }

        for &node in between.iter().rev() {
            let is_between = |operand| adjoints.contains_key(&Arc::as_ptr(operand));
            if !node.operands.iter().any(is_between) {
                continue;
            }
            let adjoint = adjoints.remove(&Arc::as_ptr(node)).unwrap_or_default();
            let Some(adjoint) = adjoint.into_term(node.len)? else {
                continue;
            };
            // One watched tensor may be made of another.
            if watched.iter().any(|own| Arc::ptr_eq(own, node)) {
                adjoints
                    .entry(Arc::as_ptr(node))
                    .or_default()
                    .add(adjoint.clone().into());
            }
            let adjoint = rules::prepared(node, adjoint);
            let mut given = Vec::new();
            if let Op::Alias(Alias::Custom(number)) = node.op {
                given = custom(number, adjoint.spread(node.len))?;
            }
            for (position, operand) in node.operands.iter().enumerate() {
                let Some(total) = adjoints.get_mut(&Arc::as_ptr(operand)) else {
                    continue;
                };
                total.add(match given.get(position.wrapping_sub(1)) {
                    Some(own) => Term::from(own.clone().convert(operand.element)).into(),
                    None => rules::share(node, position, &adjoint)?,
                });
            }
        }
        let of_node = |node| adjoints.remove(&Arc::as_ptr(node)).unwrap_or_default();
        Ok(watched.iter().map(of_node).collect())
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.watch.is_over.store(true, Relaxed);
    }
}

/// The nodes on all paths from `loss` down to the `watched`, each after its operands.
fn nodes_between<'a>(loss: &'a Arc<Node>, watched: &[Arc<Node>]) -> Vec<&'a Arc<Node>> {
    let mut depends: HashMap<*const Node, bool> = HashMap::default();
    let mut between = Vec::new();
    let mut pending = vec![loss];
    while let Some(&node) = pending.last() {
        let is_watched = watched.iter().any(|own| Arc::ptr_eq(own, node));
        let operands = match node.live_watch() {
            Some(_) => &node.operands[..],
            None => &[],
        };
        let old_len = pending.len();
        let is_new = |operand: &&Arc<Node>| !depends.contains_key(&Arc::as_ptr(operand));
        pending.extend(operands.iter().filter(is_new));
        if pending.len() > old_len {
            continue;
        }
        pending.pop();
        let is_between = is_watched || operands.iter().any(|own| depends[&Arc::as_ptr(own)]);
        if depends.insert(Arc::as_ptr(node), is_between).is_none() && is_between {
            between.push(node);
        }
    }
    between
}

impl Tensor {
    /// The same elements as a function of `inputs`, whose gradient the caller of [`Watcher::gradients`]
    /// knows by `number`. This tensor itself must not be watched.
    #[must_use]
    pub fn with_custom_gradient(self, number: usize, inputs: &[Self]) -> Self {
        let result = self.into_floats();
        let operands = std::iter::once(&result).chain(inputs);
        let operands = operands.map(|own| own.clone().into_node()).collect();
        let op = Op::Alias(Alias::Custom(number));
        Self::from_node(Node::new(op, result.element(), result.len(), operands))
            .shaped_like(&result)
    }
}

impl RowGradient {
    fn width(&self) -> usize {
        self.rows.len() / self.indices.len()
    }

    fn concat(parts: &[Self]) -> Result<Self> {
        let all = |field: fn(&Self) -> &Tensor| {
            Tensor::concat(&Vec::from_iter(parts.iter().map(field).cloned()), 0)
        };
        Ok(Self {
            indices: all(|part| &part.indices)?,
            rows: all(|part| &part.rows)?,
        })
    }
}

impl Gradient {
    /// Whether the loss does not depend on the tensor.
    pub fn is_empty(&self) -> bool {
        self.dense.is_none() && self.rows.is_empty()
    }

    fn add(&mut self, share: Share) {
        match share {
            Share::Dense(term) => {
                self.dense = Some(match self.dense.take() {
                    Some(before) => before + term,
                    None => term,
                });
            }
            Share::Rows(rows) => self.rows.push(rows),
        }
    }

    /// All parts as one. The tensor has `len` elements.
    fn into_term(mut self, len: usize) -> Result<Option<Term>> {
        let parts = std::mem::take(&mut self.rows);
        for alike in parts.chunk_by(|left, right| left.width() == right.width()) {
            let width = alike[0].width();
            let RowGradient { indices, rows } = RowGradient::concat(alike)?;
            let rows = rows.reshape(&[indices.len(), width])?;
            self.add(Term::from(rows.scatter_add(indices, len / width)?).into());
        }
        Ok(self.dense)
    }

    /// The whole gradient, flat, for a tensor of `len` elements.
    pub fn into_dense(self, len: usize) -> Result<Option<Tensor>> {
        Ok(self.into_term(len)?.map(|term| term.spread(len)))
    }

    /// The same as a dense part, and the lookups of rows of this width.
    pub fn into_parts(
        mut self,
        len: usize,
        width: usize,
    ) -> Result<(Option<Tensor>, Option<RowGradient>)> {
        let own = Vec::from_iter(self.rows.extract_if(.., |rows| rows.width() == width));
        let rows = (!own.is_empty()).then(|| RowGradient::concat(&own));
        Ok((self.into_dense(len)?, rows.transpose()?))
    }
}
