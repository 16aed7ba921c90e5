//! What the algorithms share: buffers, the pieces and frontiers of `pieces.cl`, and a limit on their rounds.

use std::sync::Arc;

use bytemuck::Pod;
use tensor::{Csr, Monitor, Vector, VectorMut};

use crate::ElementType::{F64, U32, U64};
use crate::array::uploaded_buffer;
use crate::backend::join::Launcher;
use crate::backend::programs::{input, output, scalar};
use crate::device::{Buffer, Operand};
use crate::tuning::{
    ENTRIES_PER_ROUND, FREE_ROUNDS, GRAPH_GROUPS_PER_UNIT, PIECE_ENTRIES, PIECES_PER_ROUND,
};
use crate::{Device, Element, Error, Result};

/// The work-items that share a piece. It is also the bits of a mask in `betweenness.cl`.
pub const TEAM_SIZE: usize = 32;

/// Lists a kernel's arguments. A buffer is read if it is given as `&buffer`, and written as `Out(&buffer)`.
macro_rules! operands {
    ($($argument:expr),* $(,)?) => {{
        let mut operands = Vec::with_capacity(20);
        $($crate::backend::graphs::launch::Argument::add_to($argument, &mut operands);)*
        operands
    }};
}
pub(super) use operands;

/// What stands for one parameter of a kernel, or for those of one macro.
pub trait Argument {
    fn add_to(self, operands: &mut Vec<Operand>);
}

/// A buffer that the kernel writes.
pub struct Out<'a>(pub &'a Buffer);

macro_rules! arguments {
    ($($ty:ty: |$own:ident| $operand:expr;)*) => {$(
        impl Argument for $ty {
            fn add_to(self, operands: &mut Vec<Operand>) {
                let $own = self;
                operands.push($operand);
            }
        }
    )*};
}

arguments! {
    Operand: |operand| operand;
    &Buffer: |buffer| input(buffer);
    &Arc<Buffer>: |buffer| input(buffer);
    Option<&Buffer>: |buffer| buffer.map_or(Operand::Null, input);
    Out<'_>: |buffer| output(buffer.0);
    Option<Out<'_>>: |buffer| buffer.map_or(Operand::Null, |Out(buffer)| output(buffer));
    usize: |count| scalar(U32, count);
    bool: |flag| scalar(U32, u32::from(flag));
    u64: |word| scalar(U64, word);
    f64: |number| scalar(F64, number);
}

impl Argument for Vec<Operand> {
    fn add_to(self, operands: &mut Vec<Operand>) {
        operands.extend(self);
    }
}

pub fn refusal(device: Device, cause: &'static str) -> Error {
    Error::Unsupported {
        place: device.info().name.clone(),
        program: "a graph algorithm".into(),
        cause,
    }
}

/// The program of one algorithm.
#[derive(Clone)]
pub struct Kernels {
    pub launcher: Launcher,
}

/// The parameters `GRAPH`.
pub struct DeviceGraph {
    pub node_count: usize,
    pub entry_count: usize,
    pub offsets: Arc<Buffer>,
    pub targets: Arc<Buffer>,
    owners: Buffer,
}

impl DeviceGraph {
    pub fn piece_count(&self) -> usize {
        self.node_count + self.entry_count.div_ceil(PIECE_ENTRIES)
    }

    /// The work-items for a team on each piece.
    pub fn team_items(&self) -> usize {
        self.piece_count() * TEAM_SIZE
    }
}

impl Argument for &DeviceGraph {
    fn add_to(self, operands: &mut Vec<Operand>) {
        operands.extend(operands![
            self.node_count,
            self.piece_count(),
            &self.offsets,
            &self.targets,
            &self.owners
        ]);
    }
}

/// The parameters `FRONTIER`.
pub struct Frontier {
    queues: Buffer,
    lens: Buffer,
    pub round: usize,
}

impl Frontier {
    /// Whether the present round has no piece. This waits for the rounds before it.
    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.lens.element::<u32>(self.round % 3)? == 0)
    }
}

impl Argument for &Frontier {
    fn add_to(self, operands: &mut Vec<Operand>) {
        operands.extend(operands![Out(&self.queues), Out(&self.lens), self.round]);
    }
}

/// Refuses a graph once its rounds have taken as long as the CPU takes for all of it. A chain needs a round for
/// each node, and so costs at worst twice the CPU's time.
pub struct RoundLimit {
    device: Device,
    left: usize,
    /// What a pass over all pieces costs, in rounds that do next to nothing.
    pass: usize,
}

impl RoundLimit {
    pub fn new(graph: &DeviceGraph) -> Self {
        Self {
            device: graph.offsets.device,
            left: FREE_ROUNDS + graph.entry_count / ENTRIES_PER_ROUND,
            pass: 1 + graph.piece_count() / PIECES_PER_ROUND,
        }
    }

    pub fn spend(&mut self, rounds: usize, monitor: Monitor<'_>) -> tensor::Result<()> {
        monitor.check()?;
        let left = self.left.checked_sub(rounds);
        self.left = left.ok_or_else(|| refusal(self.device, "the graph needs too many rounds"))?;
        Ok(())
    }

    pub fn spend_passes(&mut self, passes: usize, monitor: Monitor<'_>) -> tensor::Result<()> {
        self.spend(passes * self.pass, monitor)
    }
}

/// A word that kernels raise.
pub struct Flag(Buffer);

impl Flag {
    /// Waits for those kernels.
    pub fn is_raised(&self) -> Result<bool> {
        Ok(self.0.element::<u32>(0)? != 0)
    }
}

impl Argument for &Flag {
    fn add_to(self, operands: &mut Vec<Operand>) {
        operands.push(output(&self.0));
    }
}

impl Kernels {
    pub fn device(&self) -> Device {
        self.launcher.device
    }

    /// Starts a kernel that loops over its work, on no more items than the device runs at once.
    pub fn run(&self, kernel: &str, items: usize, operands: Vec<Operand>) -> Result<()> {
        let groups = GRAPH_GROUPS_PER_UNIT * self.device().info().compute_units;
        self.launcher.run(
            kernel,
            items.min(groups * self.launcher.group_size()),
            operands,
        )
    }

    /// Room for so many elements.
    pub fn buffer<T>(&self, len: usize) -> Result<Buffer> {
        Buffer::new(self.device(), len.max(1) * size_of::<T>())
    }

    pub fn filled<T: Element>(&self, len: usize, element: T) -> Result<Buffer>
    where
        crate::Scalar: From<T>,
    {
        let buffer = self.buffer::<T>(len)?;
        buffer.fill(T::TYPE.encode(element.into())?)?;
        Ok(buffer)
    }

    pub fn upload<T: Pod>(&self, elements: &[T]) -> Result<Buffer> {
        let buffer = self.buffer::<T>(elements.len())?;
        buffer.upload(0, bytemuck::cast_slice(elements))?;
        Ok(buffer)
    }

    /// The upload of a vector, which stays until the device needs the room.
    pub fn resident<T: Element>(&self, elements: &Vector<T>) -> Result<Arc<Buffer>> {
        uploaded_buffer(elements, self.device())
    }

    pub fn weights(&self, weights: Option<&Vector<f64>>) -> Result<Option<Arc<Buffer>>> {
        weights.map(|weights| self.resident(weights)).transpose()
    }

    pub fn flag(&self) -> Result<Flag> {
        self.filled(1, 0_u32).map(Flag)
    }

    pub fn graph(&self, csr: &Csr) -> Result<DeviceGraph> {
        let offsets = self.resident(csr.offsets())?;
        self.graph_in(
            csr.height(),
            csr.entry_count(),
            offsets,
            self.resident(csr.columns())?,
        )
    }

    pub fn graph_in(
        &self,
        node_count: usize,
        entry_count: usize,
        offsets: Arc<Buffer>,
        targets: Arc<Buffer>,
    ) -> Result<DeviceGraph> {
        let block_count = entry_count.div_ceil(PIECE_ENTRIES);
        let owners = self.buffer::<u32>(block_count)?;
        self.run(
            "find_owners",
            block_count,
            operands![node_count, block_count, &offsets, Out(&owners)],
        )?;
        Ok(DeviceGraph {
            node_count,
            entry_count,
            offsets,
            targets,
            owners,
        })
    }

    pub fn frontier(&self, graph: &DeviceGraph) -> Result<Frontier> {
        Ok(Frontier {
            queues: self.buffer::<u32>(2 * graph.piece_count())?,
            lens: self.filled(3, 0_u32)?,
            round: 0,
        })
    }
}

/// The first `len` elements of a buffer.
pub fn download<T: Pod>(buffer: &Buffer, len: usize) -> Result<Vec<T>> {
    let mut elements = bytemuck::zeroed_vec(len);
    buffer.download_into(0, bytemuck::cast_slice_mut(&mut elements))?;
    Ok(elements)
}

/// The same for a long result, which gets huge pages.
pub fn download_vector<T: Pod>(buffer: &Buffer, len: usize) -> tensor::Result<Vector<T>> {
    let mut elements = VectorMut::zeroed(len)?;
    buffer.download_into(0, bytemuck::cast_slice_mut(elements.as_mut_slice()))?;
    Ok(elements.freeze())
}
