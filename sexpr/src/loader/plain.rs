//! The quick way for the bulk of most files: records of nothing but nodes and links.

use atomspace::internal::Prefetcher;
use atomspace::{Atom, AtomSpace, Result};
use smallvec::SmallVec;

use super::parse::Instruction;

const RECENT: usize = 1024;

/// Adds the records of one batch after another.
#[derive(Default)]
pub struct PlainRecords {
    ahead: Prefetcher,
    /// The batch's different nodes, each with its instruction's place, and its atom once that is added.
    /// A predicate is thus looked up once, and cores do not fight over its count.
    nodes: Vec<(usize, Option<Atom>)>,
    /// Which of those each node of the batch is, last first.
    mentions: Vec<u32>,
}

enum Operand {
    Node(usize),
    Link(Atom),
}

impl PlainRecords {
    /// Starts to fetch what the first records will need, and says how many instructions those have.
    pub fn look_ahead(&mut self, space: &AtomSpace, instructions: &[Instruction<'_>]) -> usize {
        self.nodes.clear();
        self.mentions.clear();
        let (mut hashes, mut recent, mut end) = (Vec::new(), [u32::MAX; RECENT], 0);
        for (at, instruction) in instructions.iter().enumerate() {
            match instruction {
                Instruction::Node(ty, name) => {
                    let hash = Prefetcher::hash_of(*ty, name);
                    let known = &mut recent[hash as usize % RECENT];
                    if !self.nodes.get(*known as usize).is_some_and(|first| {
                        matches!(&instructions[first.0], Instruction::Node(a, b) if a == ty && b == name)
                    }) {
                        *known = self.nodes.len() as u32;
                        self.nodes.push((at, None));
                        self.ahead.note(hash, *ty);
                    }
                    self.mentions.push(*known);
                    hashes.push(hash);
                }
                Instruction::Link(ty, count) => {
                    let hash = self
                        .ahead
                        .link(*ty, hashes.drain(hashes.len().saturating_sub(*count)..));
                    hashes.push(hash);
                }
                Instruction::End(_) => {
                    hashes.clear();
                    end = at + 1;
                    if end >= Prefetcher::ENOUGH * 3 / 2 {
                        break;
                    }
                }
                _ => {}
            }
        }
        self.mentions.reverse();
        self.ahead.start(space);
        end
    }

    /// Adds the batch's next record if it is plain, and says whether it was.
    pub fn add(&mut self, space: &AtomSpace, record: &[Instruction<'_>]) -> Result<bool> {
        if !record
            .iter()
            .all(|it| matches!(it, Instruction::Node(..) | Instruction::Link(..)))
        {
            let nodes = record
                .iter()
                .filter(|it| matches!(it, Instruction::Node(..)))
                .count();
            self.mentions.truncate(self.mentions.len() - nodes);
            return Ok(false);
        }
        let mut stack = SmallVec::<[Operand; 8]>::new();
        for instruction in record {
            match instruction {
                Instruction::Node(ty, name) => {
                    let node = self.mentions.pop().expect("each node was looked at") as usize;
                    if self.nodes[node].1.is_none() {
                        self.nodes[node].1 = Some(space.node(*ty, name)?);
                    }
                    stack.push(Operand::Node(node));
                }
                Instruction::Link(ty, count) => {
                    let from = stack.len() - count;
                    let members = stack[from..].iter().filter_map(|operand| match operand {
                        Operand::Node(node) => self.nodes[*node].1.as_ref(),
                        Operand::Link(link) => Some(link),
                    });
                    let link = space.link(*ty, &members.collect::<SmallVec<[&Atom; 4]>>())?;
                    stack.truncate(from);
                    stack.push(Operand::Link(link));
                }
                _ => {}
            }
        }
        Ok(true)
    }
}
