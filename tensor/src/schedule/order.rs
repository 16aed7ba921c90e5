//! Lists each node of a graph once, with operands before their consumers.
//!
//! This is an iterative depth-first search that visits the deepest operand first. A term of a long
//! sum then lies next to the addition that takes it, so it finds room in that addition's kernel.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use foldhash::HashMap;
use smallvec::{SmallVec, smallvec};

use crate::graph::{Node, Op};
use crate::tuning::MAX_LINEAR_SEARCH;

/// The most operands of any operation.
const MAX_OPERANDS: usize = 4;

/// The position of a node in an [`Order`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct NodeId(u32);

impl NodeId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The distinct nodes of a graph, in topological order.
pub(super) struct Order<'a> {
    entries: Vec<Entry<'a>>,
    /// The nodes that were asked for.
    pub results: SmallVec<[NodeId; 2]>,
}

/// One node, and what the passes of the scheduler have decided about it.
pub(super) struct Entry<'a> {
    pub node: &'a Arc<Node>,
    operands: [Option<NodeId>; MAX_OPERANDS],
    /// Whether it needs no computing: it is a leaf, or a routine that has run before. Its operands
    /// are then not listed.
    pub is_computed: bool,
    pub is_result: bool,
    /// Whether it is the root of a stage.
    pub is_root: bool,
    /// The root of the kernel that computes it. Before fusion has reached the node, this is the
    /// kernel of the last consumer that was seen.
    pub kernel: Option<NodeId>,
    /// For a kernel's root: the buffers and constants, and the operations, that it has so far.
    pub argument_count: usize,
    pub step_count: usize,
}

impl Entry<'_> {
    pub fn operands(&self) -> impl Iterator<Item = NodeId> + use<> {
        self.operands.into_iter().flatten()
    }

    pub fn operand(&self, position: usize) -> NodeId {
        self.operands[position].expect("the operation has this operand")
    }
}

impl<'a> Order<'a> {
    pub fn new(roots: &'a [Arc<Node>]) -> Self {
        let mut order = Self {
            entries: Vec::with_capacity(8),
            results: SmallVec::new(),
        };
        let mut seen = Seen::default();
        for root in roots.iter().map(Node::resolved) {
            let id = match seen.get(Identity::of(root)) {
                Some(id) => id,
                None => order.visit(root, &mut seen),
            };
            order[id].is_result = true;
            order.results.push(id);
        }
        order
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = NodeId> + use<> {
        (0..self.entries.len() as u32).map(NodeId)
    }

    /// Lists `root` after those of its operands that are not listed yet.
    fn visit(&mut self, root: &'a Arc<Node>, seen: &mut Seen) -> NodeId {
        let mut path: SmallVec<[Entry<'a>; 8]> = smallvec![Entry::new(root)];
        while let Some(entry) = path.last_mut() {
            let Some(position) = entry.deepest_unlisted_operand() else {
                let id = NodeId(self.entries.len() as u32);
                seen.insert(Identity::of(entry.node), id);
                self.entries.extend(path.pop());
                if let Some(user) = path.last_mut()
                    && let Some(position) = user.deepest_unlisted_operand()
                {
                    user.operands[position] = Some(id);
                }
                continue;
            };
            let operand = entry.node.operands[position].resolved();
            // A view is listed for each use, so that it is never stored only to be shared.
            let is_shared = !operand.op.is_view() || entry.node.op.needs_stored(position);
            match seen.get(Identity::of(operand)).filter(|_| is_shared) {
                Some(id) => entry.operands[position] = Some(id),
                None => path.push(Entry::new(operand)),
            }
        }
        NodeId(self.entries.len() as u32 - 1)
    }
}

impl<'a> Entry<'a> {
    fn new(node: &'a Arc<Node>) -> Self {
        Self {
            node,
            operands: [None; MAX_OPERANDS],
            is_computed: node.is_computed(),
            is_result: false,
            is_root: false,
            kernel: None,
            argument_count: 0,
            step_count: 0,
        }
    }

    /// Of equally deep operands, it is the first.
    fn deepest_unlisted_operand(&self) -> Option<usize> {
        if self.is_computed {
            return None;
        }
        let operands = &self.node.operands;
        let mut deepest: Option<usize> = None;
        for (position, operand) in operands.iter().enumerate() {
            let is_deeper = deepest.is_none_or(|other| operand.depth > operands[other].depth);
            if self.operands[position].is_none() && is_deeper {
                deepest = Some(position);
            }
        }
        deepest
    }
}

impl<'a> Index<NodeId> for Order<'a> {
    type Output = Entry<'a>;

    fn index(&self, id: NodeId) -> &Entry<'a> {
        &self.entries[id.index()]
    }
}

impl IndexMut<NodeId> for Order<'_> {
    fn index_mut(&mut self, id: NodeId) -> &mut Self::Output {
        &mut self.entries[id.index()]
    }
}

/// What makes two nodes the same one. Inputs that share their elements count as one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Identity {
    Elements { address: usize },
    Node { address: usize },
}

impl Identity {
    fn of(node: &Arc<Node>) -> Self {
        match &node.op {
            Op::Input(data) if !data.is_empty() => Self::Elements {
                address: data.address(),
            },
            _ => Self::Node {
                address: Arc::as_ptr(node).addr(),
            },
        }
    }
}

/// The nodes that are listed. Most graphs are small, and never need the hash table.
#[derive(Default)]
struct Seen {
    first: SmallVec<[Identity; MAX_LINEAR_SEARCH]>,
    later: HashMap<Identity, NodeId>,
}

impl Seen {
    fn get(&self, identity: Identity) -> Option<NodeId> {
        match self.first.iter().position(|&known| known == identity) {
            Some(index) => Some(NodeId(index as u32)),
            None => self.later.get(&identity).copied(),
        }
    }

    /// Ids arrive in order.
    fn insert(&mut self, identity: Identity, id: NodeId) {
        if id.index() < MAX_LINEAR_SEARCH {
            self.first.push(identity);
        } else {
            self.later.insert(identity, id);
        }
    }
}
