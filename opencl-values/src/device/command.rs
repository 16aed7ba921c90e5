//! The units of work that a device's queue takes, and the memory that they touch.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::pace::Pace;
use crate::driver::{self, Argument, Memory, Queue};
use crate::element::Bits;
use crate::host::HostBytes;
use crate::{Error, Extents, Result};

/// A command's latest place in its queue, counted from 1. It is 0 until the command is enqueued.
#[derive(Default)]
pub struct Ticket(AtomicU64);

impl Ticket {
    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Acquire)
    }

    pub fn set(&self, ticket: u64) {
        self.0.store(ticket, Ordering::Release);
    }
}

/// One tenancy of a block of device memory.
pub struct Block {
    pub memory: Arc<Memory>,
    /// The last command that writes it.
    pub writer: Ticket,
    /// Whether only kernels read it, so that the host never waits for its writer.
    pub is_scratch: bool,
    /// Why its contents are lost.
    pub failure: OnceLock<Box<Error>>,
}

/// A kernel object. Only the holder of the device's timeline takes the lock.
pub struct Entry {
    pub name: String,
    pub kernel: Mutex<driver::Kernel>,
    pub(super) pace: Pace,
}

impl Entry {
    pub fn new(name: String, kernel: driver::Kernel) -> Self {
        Self { name, kernel: Mutex::new(kernel), pace: Pace::default() }
    }
}

/// An argument of a launch.
pub enum Operand {
    Input(Arc<Block>),
    Output(Arc<Block>),
    Scalar(Bits),
    LocalBytes(usize),
}

pub enum Work {
    Upload(HostBytes),
    Fill { element: Bits, size: usize },
    Copy { size: usize },
    Launch { entry: Arc<Entry>, items: Extents, group: Option<Extents> },
}

/// Work with its operands. A transfer's last operand is its target.
pub struct Command {
    pub work: Work,
    pub operands: Vec<Operand>,
    pub ticket: Ticket,
    pub failure: OnceLock<Box<Error>>,
}

impl Command {
    #[inline]
    pub fn new(work: Work, operands: Vec<Operand>) -> Arc<Self> {
        Arc::new(Self { work, operands, ticket: Ticket::default(), failure: OnceLock::new() })
    }

    pub fn outputs(&self) -> impl Iterator<Item = &Block> {
        self.operands.iter().filter_map(|operand| match operand {
            Operand::Output(block) => Some(&**block),
            _ => None,
        })
    }

    fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.operands.iter().filter_map(|operand| match operand {
            Operand::Input(block) | Operand::Output(block) => Some(&**block),
            _ => None,
        })
    }

    /// Whether the command can be submitted again, for a run on these blocks.
    #[inline]
    pub fn can_repeat_on<'a>(&self, blocks: impl Iterator<Item = &'a Arc<Block>>) -> bool {
        self.failure.get().is_none()
            && self.blocks().zip(blocks).all(|(mine, other)| std::ptr::eq(mine, &**other))
    }

    /// The host memory that the command keeps alive.
    pub fn host_bytes(&self) -> usize {
        match &self.work {
            Work::Upload(bytes) => bytes.len(),
            _ => 0,
        }
    }

    pub fn enqueue(&self, queue: &Queue) -> Result<()> {
        let memory = |at| &self.blocks().nth(at).expect("a transfer has its operands").memory;
        match &self.work {
            Work::Upload(bytes) => queue.upload(bytes, memory(0)),
            Work::Fill { element, size } => queue.fill(*element, memory(0), *size),
            Work::Copy { size } => queue.copy(memory(0), memory(1), *size),
            Work::Launch { entry, items, group } => {
                let arguments = self.operands.iter().map(|operand| match operand {
                    Operand::Input(block) | Operand::Output(block) => {
                        Argument::Memory(&block.memory)
                    }
                    Operand::Scalar(bits) => Argument::Scalar(*bits),
                    Operand::LocalBytes(size) => Argument::LocalBytes(*size),
                });
                let group = group.as_ref().map(Extents::as_slice);
                queue.launch(&mut entry.kernel.lock(), arguments, items.as_slice(), group)
            }
        }
    }

    /// Names this command as the place of a driver's error.
    pub fn blame(&self, cause: Error) -> Error {
        let work = match &self.work {
            Work::Upload(bytes) => format!("an upload of {} bytes", bytes.len()),
            Work::Fill { size, .. } => format!("filling {size} bytes"),
            Work::Copy { size } => format!("copying {size} bytes"),
            Work::Launch { entry, .. } => format!("kernel `{}`", entry.name),
        };
        Error::Failed { work, cause: Box::new(cause) }
    }

    /// Records how the command ended. Commands settle in order, so a failure passes from a
    /// command to its outputs, and from those to the commands that use them.
    pub fn settle(&self, outcome: &Result<()>) {
        let inherited = self.failure.get().or_else(|| self.blocks().find_map(|b| b.failure.get()));
        let failure = match (inherited, outcome) {
            (Some(failure), _) => failure.clone(),
            (None, Err(cause)) => Box::new(self.blame(cause.clone())),
            (None, Ok(())) => return,
        };
        for block in self.outputs() {
            block.failure.get_or_init(|| failure.clone());
        }
        self.failure.get_or_init(|| failure);
    }
}
