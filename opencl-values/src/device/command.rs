//! Commands: the transfers and launches that a stream runs, with the memory that they touch.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::memory::Block;
use super::ticket::{Position, Ticket, VectorClock};
use super::timing::LaunchTiming;
use crate::driver::{self, Argument, Memory, Pages, Queue};
use crate::element::ElementBits;
use crate::host::HostBytes;
use crate::range::Grid;
use crate::{Device, Error, Result};

/// One of the driver's kernel objects, with what is known of its launches.
pub struct KernelObject {
    pub name: String,
    /// Only the thread that holds the device's streams takes this lock.
    pub kernel: Mutex<driver::Kernel>,
    pub(super) timing: LaunchTiming,
    /// Whether its time is known to grow only with the size of its operands.
    pub is_linear: bool,
    /// Whether a launch must follow the last one, even if they have no operand in common.
    pub(super) is_ordered: bool,
    /// Kernels that share a program's variables share this too.
    pub(super) last_launch: Arc<Ticket>,
}

impl KernelObject {
    pub fn new(name: String, kernel: driver::Kernel) -> Self {
        Self {
            name,
            kernel: Mutex::new(kernel),
            timing: LaunchTiming::default(),
            is_linear: false,
            is_ordered: false,
            last_launch: Arc::default(),
        }
    }

    /// A kernel that never overlaps, or overtakes, any that has the same `last_launch`.
    pub fn ordered(name: String, kernel: driver::Kernel, last_launch: Arc<Ticket>) -> Self {
        Self {
            is_ordered: true,
            last_launch,
            ..Self::new(name, kernel)
        }
    }

    /// A kernel whose time grows only with the size of its operands.
    pub fn linear(name: String, kernel: driver::Kernel) -> Self {
        Self {
            is_linear: true,
            ..Self::new(name, kernel)
        }
    }
}

/// An argument of a command.
pub enum Operand {
    Input(Arc<Block>),
    Output(Arc<Block>),
    Null,
    Scalar(ElementBits),
    LocalBytes(usize),
    /// A vector or a struct, by value.
    Bytes(Arc<[u8]>),
    Part(Box<Part>),
}

/// A range of a block, as a kernel's argument.
pub struct Part {
    pub block: Arc<Block>,
    pub is_written: bool,
    pub range: Range<usize>,
    /// Where the range is copied to and from, if the driver cannot address it as a sub-buffer.
    pub bounce_buffer: Option<Arc<Block>>,
}

pub enum Work {
    Upload {
        bytes: HostBytes,
        offset: usize,
    },
    Download {
        pages: Arc<Pages>,
        offset: usize,
    },
    Fill {
        element: ElementBits,
        size: usize,
    },
    Copy {
        from: usize,
        to: usize,
        size: usize,
    },
    Launch {
        object: Arc<KernelObject>,
        grid: Grid,
    },
}

/// Work with its operands. A transfer's last operand is its target.
pub struct Command {
    pub work: Work,
    pub operands: Vec<Operand>,
    /// The position of its latest run. A command can be submitted more than once.
    pub ticket: Ticket,
    pub failure: OnceLock<Box<Error>>,
}

impl Command {
    #[inline]
    pub fn new(work: Work, operands: Vec<Operand>) -> Arc<Self> {
        Arc::new(Self {
            work,
            operands,
            ticket: Ticket::default(),
            failure: OnceLock::new(),
        })
    }

    /// Visits each block that the command uses, and says whether it may write that.
    #[inline]
    pub fn for_each_block(&self, mut visit: impl FnMut(&Block, bool)) {
        for operand in &self.operands {
            match operand {
                Operand::Input(block) => visit(block, block.is_scratch),
                Operand::Output(block) => visit(block, true),
                Operand::Part(part) => {
                    visit(&part.block, part.is_written);
                    if let Some(bounce_buffer) = &part.bounce_buffer {
                        visit(bounce_buffer, true);
                    }
                }
                _ => {}
            }
        }
    }

    /// The last command of each stream that this one must follow: the writers of all that it uses,
    /// and also the readers of what it writes.
    #[inline]
    pub fn dependencies(&self) -> VectorClock {
        let mut clock = VectorClock::default();
        self.for_each_block(|block, writes| {
            let last_write = block.memory.last_write.get();
            clock[last_write.stream] = clock[last_write.stream].max(last_write.sequence);
            if writes {
                for (latest, last_use) in clock.iter_mut().zip(block.memory.last_uses()) {
                    *latest = last_use.max(*latest);
                }
            }
        });
        clock
    }

    /// Records the command's position in itself, and in all that it touches.
    #[inline]
    pub fn stamp(&self, position: Position) {
        self.ticket.set(position);
        if let Work::Launch { object, .. } = &self.work {
            object.last_launch.set(position);
        }
        self.for_each_block(|block, writes| {
            block.memory.note_use(position);
            if writes {
                block.writer.set(position);
                block.memory.last_write.set(position);
            }
        });
    }

    pub fn outputs(&self) -> impl Iterator<Item = &Block> {
        self.operands.iter().filter_map(|operand| match operand {
            Operand::Output(block) => Some(&**block),
            Operand::Part(part) if part.is_written => Some(&*part.block),
            _ => None,
        })
    }

    fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.operands.iter().filter_map(|operand| match operand {
            Operand::Input(block) | Operand::Output(block) => Some(&**block),
            Operand::Part(part) => Some(&*part.block),
            _ => None,
        })
    }

    /// Whether the command can be submitted again, for a run on these blocks.
    #[inline]
    pub fn can_repeat_on<'a>(&self, blocks: impl Iterator<Item = &'a Arc<Block>>) -> bool {
        let mut pairs = self.blocks().zip(blocks);
        self.failure.get().is_none() && pairs.all(|(own, other)| std::ptr::eq(own, &**other))
    }

    /// The host memory that the command keeps alive.
    pub fn host_bytes(&self) -> usize {
        match &self.work {
            Work::Upload { bytes, .. } => bytes.len(),
            Work::Download { pages, .. } => pages.len(),
            _ => 0,
        }
    }

    /// Hands the command to the driver.
    pub fn enqueue(&self, queue: &Queue) -> Result<()> {
        match &self.work {
            Work::Upload { bytes, offset } => queue.start_upload(bytes, self.memory(0), *offset),
            Work::Download { pages, offset } => {
                queue.start_download(self.memory(0), *offset, pages)
            }
            Work::Fill { element, size } => queue.fill(*element, self.memory(0), *size),
            Work::Copy { from, to, size } => {
                queue.copy(self.memory(0), *from, self.memory(1), *to, *size)
            }
            Work::Launch { object, grid } => self.launch(queue, object, grid),
        }
    }

    fn memory(&self, operand: usize) -> &Memory {
        let block = self.blocks().nth(operand);
        &block.expect("a transfer has its operands").memory
    }

    #[inline]
    fn launch(&self, queue: &Queue, object: &KernelObject, grid: &Grid) -> Result<()> {
        let mut sub_buffers = Vec::new();
        for operand in &self.operands {
            let Operand::Part(part) = operand else {
                continue;
            };
            let whole = &part.block.memory;
            let range = &part.range;
            match &part.bounce_buffer {
                Some(copy) => queue.copy(whole, range.start, &copy.memory, 0, range.len())?,
                None => {
                    sub_buffers.push(whole.sub_buffer(queue.context, range.start, range.len())?)
                }
            }
        }

        let mut sub_buffers = sub_buffers.iter();
        let arguments = self.operands.iter().map(|operand| match operand {
            Operand::Input(block) | Operand::Output(block) => Argument::Memory(&block.memory),
            Operand::Null => Argument::Null,
            Operand::Scalar(bits) => Argument::Scalar(*bits),
            Operand::LocalBytes(size) => Argument::LocalBytes(*size),
            Operand::Bytes(bytes) => Argument::Bytes(bytes),
            Operand::Part(part) => Argument::Memory(match &part.bounce_buffer {
                Some(copy) => &copy.memory,
                None => sub_buffers.next().expect("each such part got one"),
            }),
        });
        queue.launch(&mut object.kernel.lock(), arguments, grid)?;

        for operand in &self.operands {
            if let Operand::Part(part) = operand
                && part.is_written
                && let Some(copy) = &part.bounce_buffer
            {
                let range = &part.range;
                queue.copy(
                    &copy.memory,
                    0,
                    &part.block.memory,
                    range.start,
                    range.len(),
                )?;
            }
        }
        Ok(())
    }

    /// The error that names this command as the place of a driver's error.
    pub fn failed(&self, cause: Error) -> Error {
        let work = match &self.work {
            Work::Upload { bytes, .. } => format!("an upload of {} bytes", bytes.len()),
            Work::Download { pages, .. } => format!("a download of {} bytes", pages.len()),
            Work::Fill { size, .. } => format!("filling {size} bytes"),
            Work::Copy { size, .. } => format!("copying {size} bytes"),
            Work::Launch { object, .. } => format!("kernel `{}`", object.name),
        };
        Error::Failed {
            work,
            cause: Box::new(cause),
        }
    }

    /// Records how the command ended. Commands settle in order, so a failure passes from a
    /// command to its outputs, and from those to the commands that use them.
    pub fn settle(&self, outcome: &Result<()>) {
        let mut earlier_failure = self.failure.get();
        if earlier_failure.is_none() {
            earlier_failure = self.blocks().find_map(|block| block.failure.get());
        }
        let failure = match (earlier_failure, outcome) {
            (Some(failure), _) => failure.clone(),
            (None, Err(cause)) => Box::new(self.failed(cause.clone())),
            (None, Ok(())) => return,
        };
        for block in self.outputs() {
            block.failure.get_or_init(|| failure.clone());
        }
        self.failure.get_or_init(|| failure);
    }

    /// Waits for the latest run, and reports its failure.
    pub fn wait(&self, device: Device) -> Result<()> {
        device.state.dispatcher.wait_for(&self.ticket)?;
        match self.failure.get() {
            Some(failure) => Err(Error::clone(failure)),
            None => Ok(()),
        }
    }
}
