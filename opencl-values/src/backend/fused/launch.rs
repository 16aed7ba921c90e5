//! Launches a fused kernel whose buffers all fit on the device.
//!
//! A reduction or a scan takes two launches: one for each group's partial result, and one to
//! combine those. The grid depends only on the length, and partial results are combined in order,
//! so a sum has the same bits on every run.

use smallvec::SmallVec;
use tensor::backend::{Launch, Outputs, Sink};
use tensor::limits::MAX_ORDERED_SUM;
use tensor::{Data, Reduction, Vector, VectorSharing};

use super::source::{Parameter, SCAN_RUN, Variant};
use super::{InputLayout, InputLayouts};
use crate::array::{BufferSlice, uploaded_buffer};
use crate::backend::programs::{GeneratedProgram, input, output, scalar};
use crate::backend::{DeviceVector, OpenclBackend, loop_bounds, storage_type};
use crate::device::{Buffer, Operand};
use crate::element::ElementBits;
use crate::tuning::{
    GROUPS_IN_ONE_WAVE, MAX_ONE_WAVE_LEN, MAX_REDUCING_GROUPS, MAX_SCANNING_GROUPS,
    MAX_SINGLE_GROUP_PACKS, MIN_CPU_CHUNK_LEN,
};
use crate::{Device, ElementType, Result};

/// A kernel's parameters have room for so many offsets. Any further view is copied.
const MAX_OFFSETS: usize = 8;
/// Drivers count groups in 32 bits.
const MAX_GROUPS: usize = 1 << 30;

/// How the positions are divided among work-groups.
#[derive(Clone, Copy)]
struct Grid {
    group_count: usize,
    group_size: usize,
    /// The positions of each group: a whole number of packs.
    chunk_len: usize,
}

impl Grid {
    fn new(launch: &Launch<'_>, variant: &Variant<'_>, group_size: usize) -> Self {
        let len = launch.len;
        let sink = launch.kernel.sink;
        if matches!(sink, Sink::Reduce(Reduction::Sum) | Sink::RunningSum) && len <= MAX_ORDERED_SUM
        {
            return Self {
                group_count: 1,
                group_size: 1,
                chunk_len: MAX_ORDERED_SUM,
            };
        }

        // What a group covers when each of its items takes one pack.
        let sweep = group_size * variant.pack_len;
        let (chunk_unit, max_groups) = match sink {
            Sink::Store | Sink::ReduceAxis { .. } => (sweep, MAX_GROUPS),
            Sink::Reduce(_) if len <= sweep * MAX_SINGLE_GROUP_PACKS => (sweep, 1),
            Sink::Reduce(_) if len <= MAX_ONE_WAVE_LEN => (2 * sweep, GROUPS_IN_ONE_WAVE),
            Sink::Reduce(_) => (sweep, MAX_REDUCING_GROUPS),
            Sink::RunningSum | Sink::Filter { .. } => (sweep * SCAN_RUN, MAX_SCANNING_GROUPS),
        };
        let min_chunk_len = if variant.max_group_size == 1 {
            MIN_CPU_CHUNK_LEN
        } else {
            1
        };
        let chunk_len = len
            .div_ceil(max_groups)
            .max(min_chunk_len)
            .next_multiple_of(chunk_unit);
        Self {
            group_count: len.div_ceil(chunk_len),
            group_size,
            chunk_len,
        }
    }
}

/// A launch whose program is built, and whose inputs are on the device.
pub(super) struct Launcher<'a> {
    pub backend: &'a OpenclBackend,
    pub launch: &'a Launch<'a>,
    pub program: &'a GeneratedProgram,
    /// The largest group that both the source and the built kernels take.
    pub max_group_size: usize,
    variant: Variant<'a>,
    grid: Grid,
    inputs: &'a [BufferSlice],
    side_outputs: &'a [Buffer],
    origin: usize,
}

/// The launch may be a piece of a longer one, in which it starts at the position `origin`.
pub(super) fn run(backend: &OpenclBackend, launch: &Launch<'_>, origin: usize) -> Result<Outputs> {
    let device = backend.device;
    let kernel = launch.kernel;
    device.state.dispatcher.make_room()?;

    let mut inputs = SmallVec::<[BufferSlice; 8]>::new();
    let mut layouts = InputLayouts::new();
    for data in launch.inputs {
        let element = loaded_type(data);
        let mut placed = place(data, device)?;
        if placed.is_shifted()
            && layouts.iter().filter(|layout| layout.has_offset).count() == MAX_OFFSETS
        {
            placed = placed.leading(data.len() * element.size())?.into();
        }
        layouts.push(InputLayout {
            element,
            has_offset: placed.is_shifted(),
        });
        inputs.push(placed);
    }

    let variant = Variant::new(kernel, &layouts, device);
    let program = backend
        .fused_programs
        .get(kernel, &layouts, || variant.source())?;
    let max_group_size = variant.max_group_size.min(program.max_group_size);
    let grid = Grid::new(launch, &variant, max_group_size);
    loop_bounds::check(
        device,
        "a formula",
        loop_bounds::fused(kernel, grid.chunk_len / grid.group_size),
    )?;

    let mut side_outputs = Vec::new();
    for &step in &kernel.side_outputs {
        side_outputs.push(Buffer::new(
            device,
            launch.len * kernel[step].element.size(),
        )?);
    }
    let launcher = Launcher {
        backend,
        launch,
        program: &program,
        max_group_size,
        variant,
        grid,
        inputs: &inputs,
        side_outputs: &side_outputs,
        origin,
    };
    let result = launcher.run_sink()?;

    let mut outputs = Outputs::new();
    outputs.push(
        DeviceVector::in_buffer(result, kernel.output_element(), launch.output_len).into_data(),
    );
    for (buffer, &step) in side_outputs.into_iter().zip(&kernel.side_outputs) {
        outputs.push(DeviceVector::in_buffer(buffer, kernel[step].element, launch.len).into_data());
    }
    Ok(outputs)
}

/// The type that an input has in its buffer.
pub(super) fn loaded_type(data: &Data) -> ElementType {
    match DeviceVector::of_data(data) {
        Some(vector) => vector.loaded_type(),
        None => storage_type(data.element()),
    }
}

/// Puts an input on the device. A vector on the host is uploaded only the first time.
pub(super) fn place(data: &Data, device: Device) -> Result<BufferSlice> {
    let buffer = match data {
        Data::Device(_) => {
            return DeviceVector::of_data(data)
                .expect("this device holds the input")
                .place();
        }
        Data::F64(floats) => uploaded_buffer(floats, device)?,
        Data::F32(floats) => uploaded_buffer(floats, device)?,
        Data::Narrow(_) => unreachable!("a kernel gets narrow rows widened"),
        Data::U32(indices) => uploaded_buffer(indices, device)?,
        Data::Bool(bits) => {
            let to_bytes = || Vector::<u8>::from(bytemuck::cast_slice::<bool, u8>(bits));
            let bytes = bits
                .attachment_or_init(to_bytes)
                .cloned()
                .unwrap_or_else(to_bytes);
            uploaded_buffer(&bytes, device)?
        }
    };
    Ok(buffer.into())
}

impl Launcher<'_> {
    fn run_sink(&self) -> Result<Buffer> {
        let launch = self.launch;
        match launch.kernel.sink {
            Sink::Store => self.store(),
            Sink::Reduce(_) if self.variant.sums_in_one_pass => self.sum_in_one_pass(),
            Sink::Reduce(reduction) => self.reduce(reduction),
            Sink::ReduceAxis {
                reduction,
                extent,
                inner,
            } => self.reduce_axis(
                reduction,
                launch.argument(extent) as usize,
                launch.argument(inner) as usize,
            ),
            Sink::RunningSum => self.scan(launch.kernel.output_element().size()),
            // A filter scans the count of the elements that pass.
            Sink::Filter { .. } => self.scan(size_of::<u64>()),
        }
    }

    /// The operands of a kernel that computes the steps: those of the steps, and then `own`.
    pub fn operands(&self, own: impl IntoIterator<Item = Operand>) -> Vec<Operand> {
        let launch = self.launch;
        let count = |number: usize| scalar(ElementType::U64, number);
        let mut operands = Vec::with_capacity(launch.inputs.len() + launch.arguments.len() + 4);
        operands.push(count(launch.len));
        operands.push(count(self.grid.chunk_len));
        self.variant.for_each_parameter(|parameter| {
            operands.push(match parameter {
                Parameter::Input(id) => input(&self.inputs[id.index()].buffer),
                Parameter::Offset(id) => {
                    count(self.inputs[id.index()].offset / self.variant.layout(id).element.size())
                }
                Parameter::Length(id) => count(launch.input(id).len()),
                Parameter::Constant(id, element) => {
                    scalar(storage_type(element), f64::from_bits(launch.argument(id)))
                }
                Parameter::Word(id) => scalar(ElementType::U64, launch.argument(id)),
                Parameter::Origin => count(self.origin),
                Parameter::SideOutput(index) => output(&self.side_outputs[index]),
            });
        });
        operands.extend(own);
        operands
    }

    fn launch_steps(&self, name: &str, own: impl IntoIterator<Item = Operand>) -> Result<()> {
        self.program.launch(
            name,
            self.operands(own),
            self.grid.group_count,
            self.grid.group_size,
        )
    }

    fn allocate_output(&self) -> Result<Buffer> {
        Buffer::new(
            self.backend.device,
            self.launch.output_len * self.launch.kernel.output_element().size(),
        )
    }

    fn store(&self) -> Result<Buffer> {
        let result = self.allocate_output()?;
        self.launch_steps("formula", [output(&result)])?;
        Ok(result)
    }

    fn reduce(&self, reduction: Reduction) -> Result<Buffer> {
        let group_count = self.grid.group_count;
        let mut results = self.allocate_reduced(reduction, group_count)?;
        self.launch_steps("formula", results.iter().map(output))?;
        if group_count > 1 {
            let partial = std::mem::replace(&mut results, self.allocate_reduced(reduction, 1)?);
            let mut operands = vec![scalar(ElementType::U32, group_count)];
            operands.extend(partial.iter().map(input));
            operands.extend(results.iter().map(output));
            self.program
                .launch("combine", operands, 1, self.grid.group_size)?;
        }
        Ok(results.swap_remove(usize::from(reduction.returns_position())))
    }

    /// A buffer for so many values. An extreme has a second one, for their positions.
    fn allocate_reduced(
        &self,
        reduction: Reduction,
        count: usize,
    ) -> Result<SmallVec<[Buffer; 2]>> {
        let kernel = self.launch.kernel;
        let device = self.backend.device;
        let allocate = if count > 1 {
            Buffer::scratch
        } else {
            Buffer::new
        };
        let mut buffers = SmallVec::new();
        buffers.push(allocate(
            device,
            count * kernel[kernel.result].element.size(),
        )?);
        if reduction != Reduction::Sum {
            buffers.push(allocate(device, count * size_of::<u64>())?);
        }
        Ok(buffers)
    }

    fn sum_in_one_pass(&self) -> Result<Buffer> {
        let device = self.backend.device;
        let result = self.allocate_output()?;
        let sums = Buffer::scratch(
            device,
            self.grid.group_count * self.launch.kernel.output_element().size(),
        )?;
        let counter = match &mut *self.backend.arrival_counter.lock() {
            Some(counter) => input(counter),
            none => {
                let counter = Buffer::scratch(device, size_of::<u32>())?;
                counter.fill(ElementBits::zero(ElementType::U32))?;
                input(none.insert(counter))
            }
        };
        self.launch_steps("formula", [output(&sums), counter, output(&result)])?;
        Ok(result)
    }

    /// `total_size` is the size in bytes of what is summed.
    fn scan(&self, total_size: usize) -> Result<Buffer> {
        let result = self.allocate_output()?;
        let totals = Buffer::scratch(self.backend.device, self.grid.group_count * total_size)?;
        if self.grid.group_count > 1 {
            self.launch_steps("chunk_totals", [output(&totals)])?;
        }
        self.launch_steps("formula", [input(&totals), output(&result)])?;
        Ok(result)
    }
}
