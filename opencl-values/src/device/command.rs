//! The units of work that a device's queue takes, and the memory that they touch.

use std::ops::{Deref, Range};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::pace::Pace;
use crate::driver::{self, Argument, Memory, Pages, Queue};
use crate::element::Bits;
use crate::host::HostBytes;
use crate::range::Grid;
use crate::{Error, Result};

/// The most queues that one device runs commands on.
pub const LANES: usize = 4;

/// A place on a lane, counted from 1.
#[derive(Clone, Copy)]
pub struct Place {
    pub lane: usize,
    pub count: u64,
}

/// A command's latest place. Its count is 0 until the command is enqueued.
#[derive(Default)]
pub struct Ticket(AtomicU64);

impl Ticket {
    #[inline]
    pub fn get(&self) -> Place {
        let word = self.0.load(Ordering::Acquire);
        Place {
            lane: word as usize % LANES,
            count: word / LANES as u64,
        }
    }

    #[inline]
    pub fn set(&self, place: Place) {
        self.0.store(
            place.count * LANES as u64 + place.lane as u64,
            Ordering::Release,
        );
    }
}

/// Device memory, with the commands that used it last, whichever tenant they were for.
pub struct Allocation {
    memory: Memory,
    written: Ticket,
    used: [AtomicU64; LANES],
    /// How many commands on it wait in the backlog.
    pub backlogged: AtomicUsize,
}

impl Allocation {
    pub fn new(memory: Memory) -> Self {
        Self {
            memory,
            written: Ticket::default(),
            used: Default::default(),
            backlogged: 0.into(),
        }
    }

    /// The last command on each lane that uses it.
    pub fn uses(&self) -> [u64; LANES] {
        self.used
            .each_ref()
            .map(|count| count.load(Ordering::Relaxed))
    }

    /// Releases memory that has no tenant now, since a job may keep its last command for ever.
    pub fn let_go(&self) {
        if self.backlogged.load(Ordering::Acquire) == 0 {
            self.memory.release();
        }
    }
}

impl Deref for Allocation {
    type Target = Memory;

    fn deref(&self) -> &Memory {
        &self.memory
    }
}

/// One tenancy of a block of device memory.
pub struct Block {
    pub memory: Arc<Allocation>,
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
    /// Whether its time is known to grow only with the size of its operands.
    pub is_linear: bool,
    /// Whether a launch must follow the last one, even if they have no operand in common.
    pub(super) is_ordered: bool,
    /// Kernels that share a program's variables share this too.
    pub(super) last_launch: Arc<Ticket>,
}

impl Entry {
    pub fn new(name: String, kernel: driver::Kernel) -> Self {
        Self {
            name,
            kernel: Mutex::new(kernel),
            pace: Pace::default(),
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

    pub fn linear(name: String, kernel: driver::Kernel) -> Self {
        Self {
            is_linear: true,
            ..Self::new(name, kernel)
        }
    }
}

/// An argument of a launch.
pub enum Operand {
    Input(Arc<Block>),
    Output(Arc<Block>),
    Null,
    Scalar(Bits),
    LocalBytes(usize),
    /// A vector or a struct, by value.
    Bytes(Arc<[u8]>),
    Part(Box<Part>),
}

/// A part of a block, as an argument.
pub struct Part {
    pub block: Arc<Block>,
    pub is_written: bool,
    pub range: Range<usize>,
    /// The block that stands in for a part which the driver cannot address.
    pub stand_in: Option<Arc<Block>>,
}

pub enum Work {
    Upload { bytes: HostBytes, offset: usize },
    Download { pages: Arc<Pages>, offset: usize },
    Fill { element: Bits, size: usize },
    Copy { from: usize, to: usize, size: usize },
    Launch { entry: Arc<Entry>, grid: Grid },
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
        Arc::new(Self {
            work,
            operands,
            ticket: Ticket::default(),
            failure: OnceLock::new(),
        })
    }

    /// Each block that the command uses, and whether it writes it.
    #[inline]
    pub fn each_block(&self, mut visit: impl FnMut(&Block, bool)) {
        for operand in &self.operands {
            match operand {
                Operand::Input(block) => visit(block, block.is_scratch),
                Operand::Output(block) => visit(block, true),
                Operand::Part(part) => {
                    visit(&part.block, part.is_written);
                    part.stand_in.iter().for_each(|block| visit(block, true));
                }
                _ => {}
            }
        }
    }

    /// The last command on each lane that this one must follow.
    #[inline]
    pub fn needs(&self) -> [u64; LANES] {
        let mut needs = [0; LANES];
        self.each_block(|block, writes| {
            let written = block.memory.written.get();
            needs[written.lane] = needs[written.lane].max(written.count);
            if writes {
                needs
                    .iter_mut()
                    .zip(block.memory.uses())
                    .for_each(|(need, used)| *need = used.max(*need));
            }
        });
        needs
    }

    /// Notes the command's place in all that it touches.
    #[inline]
    pub fn take_place(&self, place: Place) {
        self.ticket.set(place);
        if let Work::Launch { entry, .. } = &self.work {
            entry.last_launch.set(place);
        }
        self.each_block(|block, writes| {
            block.memory.used[place.lane].store(place.count, Ordering::Relaxed);
            if writes {
                block.writer.set(place);
                block.memory.written.set(place);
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
        self.failure.get().is_none()
            && self
                .blocks()
                .zip(blocks)
                .all(|(mine, other)| std::ptr::eq(mine, &**other))
    }

    /// The host memory that the command keeps alive.
    pub fn host_bytes(&self) -> usize {
        match &self.work {
            Work::Upload { bytes, .. } => bytes.len(),
            Work::Download { pages, .. } => pages.len(),
            _ => 0,
        }
    }

    pub fn enqueue(&self, queue: &Queue) -> Result<()> {
        let memory = |at| -> &Memory {
            &self
                .blocks()
                .nth(at)
                .expect("a transfer has its operands")
                .memory
        };
        match &self.work {
            Work::Upload { bytes, offset } => queue.start_upload(bytes, memory(0), *offset),
            Work::Download { pages, offset } => queue.start_download(memory(0), *offset, pages),
            Work::Fill { element, size } => queue.fill(*element, memory(0), *size),
            Work::Copy { from, to, size } => {
                queue.copy((memory(0), *from), (memory(1), *to), *size)
            }
            Work::Launch { entry, grid } => self.launch(queue, entry, grid),
        }
    }

    #[inline]
    fn launch(&self, queue: &Queue, entry: &Entry, grid: &Grid) -> Result<()> {
        let parts = || {
            self.operands.iter().filter_map(|it| {
                if let Operand::Part(part) = it {
                    Some(part)
                } else {
                    None
                }
            })
        };
        let mut sub_buffers = Vec::new();
        for Part {
            block,
            range,
            stand_in,
            ..
        } in parts().map(|part| &**part)
        {
            match stand_in {
                Some(other) => queue.copy(
                    (&block.memory, range.start),
                    (&other.memory, 0),
                    range.len(),
                )?,
                None => sub_buffers.push(block.memory.part(range.start, range.len())?),
            }
        }
        let mut sub_buffers = sub_buffers.iter();
        let arguments = self.operands.iter().map(|operand| match operand {
            Operand::Input(block) | Operand::Output(block) => Argument::Memory(&block.memory),
            Operand::Null => Argument::Null,
            Operand::Scalar(bits) => Argument::Scalar(*bits),
            Operand::LocalBytes(size) => Argument::LocalBytes(*size),
            Operand::Bytes(bytes) => Argument::Bytes(bytes),
            Operand::Part(part) => Argument::Memory(match &part.stand_in {
                Some(other) => &other.memory,
                None => sub_buffers.next().expect("each such part got one"),
            }),
        });
        queue.launch(&mut entry.kernel.lock(), arguments, grid)?;
        for part in parts().filter(|part| part.is_written) {
            if let Some(other) = &part.stand_in {
                queue.copy(
                    (&other.memory, 0),
                    (&part.block.memory, part.range.start),
                    part.range.len(),
                )?;
            }
        }
        Ok(())
    }

    /// Names this command as the place of a driver's error.
    pub fn blame(&self, cause: Error) -> Error {
        let work = match &self.work {
            Work::Upload { bytes, .. } => format!("an upload of {} bytes", bytes.len()),
            Work::Download { pages, .. } => format!("a download of {} bytes", pages.len()),
            Work::Fill { size, .. } => format!("filling {size} bytes"),
            Work::Copy { size, .. } => format!("copying {size} bytes"),
            Work::Launch { entry, .. } => format!("kernel `{}`", entry.name),
        };
        Error::Failed {
            work,
            cause: Box::new(cause),
        }
    }

    /// Records how the command ended. Commands settle in order, so a failure passes from a
    /// command to its outputs, and from those to the commands that use them.
    pub fn settle(&self, outcome: &Result<()>) {
        let inherited = self
            .failure
            .get()
            .or_else(|| self.blocks().find_map(|b| b.failure.get()));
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
