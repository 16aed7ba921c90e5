//! Runs a formula's kernel: as one launch, or as two where groups must combine their results.
//!
//! How the positions are shared out depends on their count alone, and their results are combined in
//! order, so a sum has the same bits on every run.

use std::sync::Arc;

use atomspace::Vector;
use atomspace::backend::{Data, Finish, LONGEST_ORDERED_SUM, Launch, Reduction};
use smallvec::SmallVec;

use super::programs::Built;
use super::source::{Parameter, RUN, Shape};
use super::{DeviceVector, Runner, rounds, steps};
use crate::array::{Placed, uploaded_buffer};
use crate::device::{Buffer, Operand};
use crate::element::Bits;
use crate::{Device, ElementType, Result, Scalar};

/// How an input lies in memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stored {
    pub element: ElementType,
    /// Whether it starts at an offset that the kernel is told, where nothing is known to be aligned.
    pub is_shifted: bool,
}

pub type Storage = SmallVec<[Stored; 8]>;

/// A kernel's parameters have room for so many offsets. Further views are copied.
const MOST_SHIFTED: usize = 8;

/// The most groups whose results are combined.
const MOST_REDUCING: usize = 4096;
/// About as many groups as a large GPU runs at once. A reduction that is not long has no more.
const ONE_WAVE: usize = 1024;
const LONGEST_IN_ONE_WAVE: usize = 1 << 24;
/// The most groups of a scan, each of which sums the totals of those before it.
const MOST_SCANNING: usize = 2048;
/// The most groups of any launch. Drivers count them in 32 bits.
const MOST_GROUPS: usize = 1 << 30;
/// While each item has no more packs than this, one group beats a second launch.
const MOST_PACKS_ALONE: usize = 8;
/// The fewest elements that are worth a turn of a CPU's core.
const SHORTEST_CPU_SHARE: usize = 8192;

/// How the positions are shared out.
#[derive(Clone, Copy)]
struct Grid {
    groups: usize,
    items: usize,
    /// The positions of each group: a whole number of packs.
    share: usize,
}

impl Grid {
    fn new(launch: &Launch<'_>, shape: &Shape<'_>, built: &Built) -> Self {
        let (len, finish, items) = (
            launch.len,
            launch.kernel.finish,
            shape.group.min(built.largest_group),
        );
        let is_sum = matches!(finish, Finish::Reduce(Reduction::Sum) | Finish::RunningSum);
        if is_sum && len <= LONGEST_ORDERED_SUM {
            return Self {
                groups: 1,
                items: 1,
                share: LONGEST_ORDERED_SUM,
            };
        }
        let sweep = items * shape.width;
        let (unit, most) = match finish {
            Finish::Store | Finish::Along { .. } => (sweep, MOST_GROUPS),
            Finish::Reduce(_) if len <= sweep * MOST_PACKS_ALONE => (sweep, 1),
            Finish::Reduce(_) if len <= LONGEST_IN_ONE_WAVE => (2 * sweep, ONE_WAVE),
            Finish::Reduce(_) => (sweep, MOST_REDUCING),
            Finish::RunningSum | Finish::Keep { .. } => (sweep * RUN, MOST_SCANNING),
        };
        let least = if shape.group == 1 {
            SHORTEST_CPU_SHARE
        } else {
            1
        };
        let share = len.div_ceil(most).max(least).next_multiple_of(unit);
        Self {
            groups: len.div_ceil(share),
            items,
            share,
        }
    }
}

pub struct Passes<'a> {
    runner: &'a Runner,
    pub device: Device,
    pub launch: &'a Launch<'a>,
    pub shape: Shape<'a>,
    inputs: &'a [Placed],
    pub built: &'a Built,
    grid: Grid,
    origin: usize,
}

/// The launch may be a piece of a longer one, in which it starts at the position `origin`.
pub fn run(runner: &Runner, launch: &Launch<'_>, origin: usize) -> Result<DeviceVector> {
    let (device, kernel) = (runner.device, launch.kernel);
    device.0.dispatcher.make_room()?;
    let (mut inputs, mut storage) = (SmallVec::<[_; 8]>::new(), Storage::new());
    for data in launch.inputs {
        let (mut input, element) = placed(data, device)?;
        if input.is_shifted() && storage.iter().filter(|it| it.is_shifted).count() == MOST_SHIFTED {
            input = input.leading(data.count() * element.size())?.into();
        }
        storage.push(Stored {
            element,
            is_shifted: input.is_shifted(),
        });
        inputs.push(input);
    }
    let shape = Shape::new(kernel, &storage, device);
    let built = runner.formulas.get(kernel, &storage, || shape.source())?;
    let grid = Grid::new(launch, &shape, &built);
    rounds::check(
        device,
        "a formula",
        rounds::formula(kernel, grid.share / grid.items),
    )?;
    let passes = Passes {
        runner,
        device,
        launch,
        shape,
        inputs: &inputs,
        built: &built,
        grid,
        origin,
    };
    let output = match kernel.finish {
        Finish::Store => passes.store(),
        Finish::Reduce(_) if passes.shape.last_group_combines => passes.sum_in_one_launch(),
        Finish::Reduce(reduction) => passes.reduce(reduction),
        Finish::Along {
            reduction,
            argument,
        } => passes.along(
            reduction,
            launch.arguments[argument] as usize,
            launch.arguments[argument + 1] as usize,
        ),
        Finish::RunningSum => passes.scan(kernel.output().size()),
        Finish::Keep { .. } => passes.scan(size_of::<u64>()),
    };
    Ok(DeviceVector::computed(
        output?,
        kernel.output(),
        launch.output_len,
    ))
}

/// An input's buffer, and its type there. A vector on the host is uploaded only the first time.
pub fn placed(data: &Data, device: Device) -> Result<(Placed, ElementType)> {
    let buffer = match data {
        Data::Resident(resident) => {
            let held = DeviceVector::of(&**resident);
            return Ok((held.placed()?, held.stored()));
        }
        Data::F64(floats) => uploaded_buffer(floats, device),
        Data::F32(floats) => uploaded_buffer(floats, device),
        Data::Bool(bits) => {
            let bytes = || Vector::<u8>::from(bytemuck::cast_slice::<bool, u8>(bits));
            uploaded_buffer(
                &bits.companion(bytes).cloned().unwrap_or_else(bytes),
                device,
            )
        }
    };
    Ok((buffer?.into(), steps::stored_type(data.element())))
}

pub fn scalar(ty: ElementType, number: impl Into<Scalar>) -> Operand {
    Operand::Scalar(
        ty.try_encode(number.into())
            .expect("the parameter's type holds the number"),
    )
}

pub fn reading(buffer: &Buffer) -> Operand {
    Operand::Input(Arc::clone(&buffer.block))
}

pub fn writing(buffer: &Buffer) -> Operand {
    Operand::Output(Arc::clone(&buffer.block))
}

impl Passes<'_> {
    fn output(&self) -> Result<Buffer> {
        Buffer::new(
            self.device,
            self.launch.output_len * self.launch.kernel.output().size(),
        )
    }

    /// Launches a kernel that runs the steps. Its own operands come `last`.
    fn over_steps(&self, name: &str, last: impl IntoIterator<Item = Operand>) -> Result<()> {
        self.built
            .launch(name, self.operands(last), self.grid.groups, self.grid.items)
    }

    pub fn operands(&self, last: impl IntoIterator<Item = Operand>) -> Vec<Operand> {
        let Launch {
            inputs,
            arguments,
            len,
            ..
        } = *self.launch;
        let mut operands = Vec::with_capacity(inputs.len() + arguments.len() + 4);
        operands.extend([len, self.grid.share].map(|count| scalar(ElementType::U64, count)));
        operands.extend(self.shape.parameters().map(|parameter| match parameter {
            Parameter::Input(input) => reading(&self.inputs[input].buffer),
            Parameter::Skip(input) => {
                let size = self.shape.storage[input].element.size();
                scalar(ElementType::U64, self.inputs[input].offset / size)
            }
            Parameter::Length(input) => scalar(ElementType::U64, inputs[input].count()),
            Parameter::Origin => scalar(ElementType::U64, self.origin),
            Parameter::Word(argument) => scalar(ElementType::U64, arguments[argument]),
            Parameter::Constant(argument, element) => scalar(
                steps::stored_type(element),
                f64::from_bits(arguments[argument]),
            ),
        }));
        operands.extend(last);
        operands
    }

    fn store(&self) -> Result<Buffer> {
        let output = self.output()?;
        self.over_steps("formula", [writing(&output)])
            .map(|()| output)
    }

    fn reduce(&self, reduction: Reduction) -> Result<Buffer> {
        let (kernel, groups) = (self.launch.kernel, self.grid.groups);
        // Each group leaves its result, and for an extreme also the position of that.
        let sizes = [kernel.steps[kernel.result].element.size(), size_of::<u64>()];
        let sizes = &sizes[..if reduction == Reduction::Sum { 1 } else { 2 }];
        let buffers = |count: usize| -> Result<SmallVec<[Buffer; 2]>> {
            let make = if count > 1 {
                Buffer::scratch
            } else {
                Buffer::new
            };
            sizes
                .iter()
                .map(|size| make(self.device, count * size))
                .collect()
        };
        let mut results = buffers(groups)?;
        self.over_steps("formula", results.iter().map(writing))?;
        if groups > 1 {
            let partial = std::mem::replace(&mut results, buffers(1)?);
            let operands = std::iter::once(scalar(ElementType::U32, groups))
                .chain(partial.iter().map(reading))
                .chain(results.iter().map(writing));
            self.built
                .launch("combine", operands.collect(), 1, self.grid.items)?;
        }
        Ok(results.swap_remove(usize::from(reduction.gives_position())))
    }

    fn sum_in_one_launch(&self) -> Result<Buffer> {
        let (output, size) = (self.output()?, self.launch.kernel.output().size());
        let sums = Buffer::scratch(self.device, self.grid.groups * size)?;
        let arrived = match &mut *self.runner.arrived.lock() {
            Some(counter) => reading(counter),
            none => {
                let counter = Buffer::scratch(self.device, size_of::<u32>())?;
                counter.fill(Bits::zero(ElementType::U32))?;
                reading(none.insert(counter))
            }
        };
        self.over_steps("formula", [writing(&sums), arrived, writing(&output)])
            .map(|()| output)
    }

    fn scan(&self, total_size: usize) -> Result<Buffer> {
        let output = self.output()?;
        let totals = Buffer::scratch(self.device, self.grid.groups * total_size)?;
        if self.grid.groups > 1 {
            self.over_steps("totals_of_shares", [writing(&totals)])?;
        }
        self.over_steps("formula", [reading(&totals), writing(&output)])
            .map(|()| output)
    }
}
