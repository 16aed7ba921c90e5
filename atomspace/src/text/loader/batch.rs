//! The fast path for *plain* records, which hold nothing but nodes and links. Most records do.
//!
//! Records are added in batches of two passes. The first hashes every atom, and prefetches the
//! memory that adding it will read. The second adds the atoms. A node that a batch repeats, such as
//! a predicate, is looked up once, so cores do not contend for its reference count.

use smallvec::SmallVec;

use super::instruction::Instruction;
use crate::error::Result;
use crate::store::{Atom, AtomSpace, Prefetcher};
use crate::tuning::{LOADER_BATCH_INSTRUCTIONS, LOADER_NODE_CACHE_SLOTS};

#[derive(Default)]
pub struct Batch {
    prefetcher: Prefetcher,
    /// The batch's nodes, with most repeats left out.
    nodes: Vec<BatchNode>,
    /// For each `Node` instruction that is still to run, its index in `nodes`. The next one is last.
    pending: Vec<u32>,
}

struct BatchNode {
    /// The position of the first instruction that names it.
    instruction: usize,
    /// Set when that instruction has run.
    atom: Option<Atom>,
}

enum Operand {
    /// An index into [`Batch::nodes`].
    Node(usize),
    Link(Atom),
}

impl Batch {
    /// Starts a batch with the first records of `instructions`, and returns how many it takes.
    pub fn prefetch(&mut self, space: &AtomSpace, instructions: &[Instruction<'_>]) -> usize {
        self.nodes.clear();
        self.pending.clear();
        // A direct-mapped cache from a node's hash to its index in `nodes`.
        let mut cache = [u32::MAX; LOADER_NODE_CACHE_SLOTS];
        let mut hashes = Vec::new();
        let mut batch_len = 0;

        for (position, instruction) in instructions.iter().enumerate() {
            match instruction {
                Instruction::Node(ty, name) => {
                    let hash = Prefetcher::hash_of(*ty, name);
                    let index = &mut cache[hash as usize % LOADER_NODE_CACHE_SLOTS];
                    let cached = self.nodes.get(*index as usize);
                    let is_repeat = matches!(
                        cached.map(|node| &instructions[node.instruction]),
                        Some(Instruction::Node(cached_ty, cached_name))
                            if cached_ty == ty && cached_name == name
                    );
                    if !is_repeat {
                        *index = self.nodes.len() as u32;
                        self.nodes.push(BatchNode {
                            instruction: position,
                            atom: None,
                        });
                        self.prefetcher.push(hash, *ty);
                    }
                    self.pending.push(*index);
                    hashes.push(hash);
                }
                Instruction::Link(ty, count) => {
                    // Other kinds of operand left no hash. The result is then wrong, and harmless.
                    let members = hashes.drain(hashes.len().saturating_sub(*count)..);
                    let hash = self.prefetcher.push_link(*ty, members);
                    hashes.push(hash);
                }
                Instruction::End(_) => {
                    hashes.clear();
                    batch_len = position + 1;
                    if batch_len >= LOADER_BATCH_INSTRUCTIONS {
                        break;
                    }
                }
                _ => {}
            }
        }

        self.pending.reverse();
        self.prefetcher.start(space);
        batch_len
    }

    /// Adds the batch's next record if it is plain, and says whether it was.
    pub fn add_if_plain(&mut self, space: &AtomSpace, record: &[Instruction<'_>]) -> Result<bool> {
        let is_plain = record.iter().all(|instruction| {
            matches!(instruction, Instruction::Node(..) | Instruction::Link(..))
        });
        if !is_plain {
            for instruction in record {
                if let Instruction::Node(..) = instruction {
                    self.pending.pop();
                }
            }
            return Ok(false);
        }

        let mut stack = SmallVec::<[Operand; 8]>::new();
        for instruction in record {
            match instruction {
                Instruction::Node(ty, name) => {
                    let index = self.pending.pop().expect("`prefetch` saw each node") as usize;
                    let node = &mut self.nodes[index];
                    if node.atom.is_none() {
                        node.atom = Some(space.node(*ty, name)?);
                    }
                    stack.push(Operand::Node(index));
                }
                Instruction::Link(ty, count) => {
                    let first = stack.len() - count;
                    let link = space.link(*ty, &self.atoms_of(&stack[first..]))?;
                    stack.truncate(first);
                    stack.push(Operand::Link(link));
                }
                _ => {}
            }
        }
        Ok(true)
    }

    #[inline]
    fn atoms_of<'a>(&'a self, operands: &'a [Operand]) -> SmallVec<[&'a Atom; 4]> {
        let atoms = operands.iter().filter_map(|operand| match operand {
            Operand::Node(index) => self.nodes[*index].atom.as_ref(),
            Operand::Link(link) => Some(link),
        });
        atoms.collect()
    }
}
