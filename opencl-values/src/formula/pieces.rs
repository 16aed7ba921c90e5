//! Streams a kernel through a device whose budget, or largest buffer, is too small for its vectors.
//!
//! Each piece of the positions is a launch of its own. Several threads each take one piece at a
//! time up, through the kernel and down again, so that copies and both directions of the bus overlap.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;
use std::thread;

use atomspace::backend::{
    Data, Element, Finish, Instruction, Kernel, Launch, Reduction, SEED_STEP,
};
use parking_lot::Mutex;

use super::{DeviceVector, Runner, passes, steps};
use crate::array::Placed;
use crate::device::{Buffer, is_interrupted, team_size};
use crate::host::HostBytes;
use crate::{Array, Device, ElementType, Error, Result, Scalar};

/// The positions of a piece, if there is room. With fewer, calls to the driver limit the speed.
const PIECE: usize = 1 << 19;
/// A piece is longer only to hold whole runs of an axis, and then no longer than this.
const LONGEST_PIECE: usize = 1 << 25;

fn bytes_of(data: &Data) -> usize {
    match data {
        Data::Resident(resident) => data.count() * held(&**resident).stored().size(),
        _ => data.count() * data.element().size(),
    }
}

fn held(resident: &dyn Any) -> &DeviceVector {
    resident
        .downcast_ref()
        .expect("this device holds the input")
}

pub fn largest_buffer(device: Device) -> usize {
    device
        .info()
        .largest_buffer
        .try_into()
        .unwrap_or(usize::MAX)
}

/// Whether the inputs and the output can be on the device at once.
#[inline]
pub fn fits(device: Device, launch: &Launch<'_>) -> bool {
    let sizes = launch
        .inputs
        .iter()
        .map(bytes_of)
        .chain([launch.output_len * launch.kernel.output().size()]);
    let (total, largest) = sizes.fold((0, 0), |(total, largest), size| {
        (total + size, size.max(largest))
    });
    total <= device.budget() && largest <= largest_buffer(device)
}

/// Where an input's part in a piece comes from.
enum Feed {
    /// Every piece reads all of it.
    Whole,
    /// The device has it, and a piece reads a view.
    Resident(Array),
    Host(HostBytes, ElementType),
}

struct Stream<'a> {
    runner: &'a Runner,
    launch: &'a Launch<'a>,
    feeds: Vec<Feed>,
    /// The buffers that must not be evicted meanwhile.
    _pinned: Vec<Placed>,
    /// The positions of a piece, and those that make one element of the output.
    len: usize,
    extent: usize,
    /// How many pieces are on their way at once.
    threads: usize,
}

/// The result, on the host. `None` for a kernel that cannot be cut to fit.
pub fn run(runner: &Runner, launch: &Launch<'_>) -> Result<Option<DeviceVector>> {
    let Some(stream) = Stream::plan(runner, launch)? else {
        return Ok(None);
    };
    let element = launch.kernel.output();
    let array = match launch.kernel.finish {
        Finish::Reduce(reduction) => Array::from_scalars(
            steps::stored_type(element),
            [stream.reduce(reduction)?.into()].into_iter(),
        )?,
        _ => stream.store()?,
    };
    Ok(Some(DeviceVector::new(array, runner.device, element)))
}

/// For each input, whether it is read in order and in no other way. `None` if one is read in both.
fn read_in_order(launch: &Launch<'_>) -> Option<Vec<bool>> {
    let of_input = |at| {
        let mut readings = launch
            .kernel
            .steps
            .iter()
            .filter_map(|step| match step.instruction {
                Instruction::Load { input } | Instruction::LoadPadded { input, .. } => {
                    (input == at).then_some(!step.is_uniform)
                }
                Instruction::Gather { input, .. } | Instruction::LoadRepeated { input, .. } => {
                    (input == at).then_some(false)
                }
                _ => None,
            });
        let first = readings.next()?;
        readings.all(|other| other == first).then_some(first)
    };
    (0..launch.inputs.len()).map(of_input).collect()
}

impl<'a> Stream<'a> {
    fn plan(runner: &'a Runner, launch: &'a Launch<'a>) -> Result<Option<Self>> {
        let (kernel, device) = (launch.kernel, runner.device);
        let (extent, inner) = match kernel.finish {
            Finish::Keep { .. } => return Ok(None),
            Finish::Along { argument, .. } => (
                launch.arguments[argument] as usize,
                launch.arguments[argument + 1] as usize,
            ),
            _ => (1, 1),
        };
        let Some(in_order) = read_in_order(launch) else {
            return Ok(None);
        };
        let inputs = || launch.inputs.iter().zip(in_order.iter().copied());
        let whole = || {
            inputs()
                .filter(|(_, is_cut)| !is_cut)
                .map(|(data, _)| bytes_of(data))
        };
        let mut room = device.budget().saturating_sub(whole().sum());
        let cut = inputs().filter(|(_, is_cut)| *is_cut);
        let stores = !matches!(kernel.finish, Finish::Reduce(_));
        let width = cut
            .map(|(data, _)| bytes_of(data) / data.count())
            .sum::<usize>()
            + usize::from(stores) * kernel.output().size();
        // The rest of the room is for the pool's rounding and for partial results.
        let positions = |room: usize| room / 4 * 3 / width.max(1);
        let slab = extent * inner;
        let longest = LONGEST_PIECE.min(largest_buffer(device) / size_of::<f64>());
        let len = (positions(room) / 2).max(1);
        let len = (1 << len.min(PIECE).ilog2()).max(slab) / slab * slab;
        if len < 256
            || len > longest.min(positions(room))
            || whole().any(|it| it > largest_buffer(device))
        {
            return Ok(None);
        }

        let (mut feeds, mut pinned) = (Vec::new(), Vec::new());
        for (data, is_cut) in inputs() {
            if !is_cut {
                pinned.push(passes::placed(data, device)?.0);
                feeds.push(Feed::Whole);
                continue;
            }
            let array = as_array(data);
            let left = room.saturating_sub(array.root_size());
            if array.device() == Some(device) && positions(left) >= 2 * len {
                room = left;
                pinned.push(array.place_on(device)?);
                feeds.push(Feed::Resident(array));
            } else {
                feeds.push(Feed::Host(array.bytes()?, array.element_type()));
            }
        }
        let most = if device.info().is_checker() {
            1
        } else {
            team_size()
        };
        let threads = (positions(room) / len)
            .min(most)
            .min(launch.len.div_ceil(len));
        Ok(Some(Self {
            runner,
            launch,
            feeds,
            _pinned: pinned,
            len,
            extent,
            threads,
        }))
    }

    /// Calls `work` with each piece, its inputs and the next of `places`, from several threads.
    fn for_each_piece<P>(
        &self,
        places: impl Iterator<Item = P> + Send,
        work: impl Fn(&Range<usize>, &[Data], P) -> Result<()> + Sync,
    ) -> Result<()> {
        let len = self.launch.len;
        let pieces = (0..len)
            .step_by(self.len)
            .map(|start| start..len.min(start + self.len));
        let left = Mutex::new(Some(pieces.zip(places)));
        let take_turns = || {
            std::iter::from_fn(|| left.lock().as_mut()?.next())
                .try_for_each(|(piece, place)| work(&piece, &self.upload(&piece)?, place))
                .inspect_err(|_| *left.lock() = None)
        };
        thread::scope(|scope| {
            let helpers: Vec<_> = (1..self.threads)
                .filter_map(|_| thread::Builder::new().spawn_scoped(scope, take_turns).ok())
                .collect();
            take_turns()?;
            helpers
                .into_iter()
                .try_for_each(|it| it.join().expect("streaming does not panic"))
        })
    }

    fn upload(&self, piece: &Range<usize>) -> Result<Vec<Data>> {
        if is_interrupted() {
            return Err(Error::Interrupted);
        }
        let device = self.runner.device;
        let part = |(data, feed): (&Data, &Feed)| {
            let range = piece.start.min(data.count())..piece.end.min(data.count());
            let array = match feed {
                Feed::Whole => return Ok(data.clone()),
                Feed::Resident(array) => array.slice(range)?,
                Feed::Host(bytes, element) => {
                    let size = element.size();
                    let bytes = bytes.clone().slice(range.start * size..range.end * size);
                    let buffer = Buffer::holding_piece(device, &bytes)?;
                    Array::in_buffer(*element, range.len(), Arc::new(buffer))
                }
            };
            Ok(Data::Resident(Arc::new(DeviceVector::new(
                array,
                device,
                data.element(),
            ))))
        };
        self.launch
            .inputs
            .iter()
            .zip(&self.feeds)
            .map(part)
            .collect()
    }

    fn compute(&self, kernel: &Kernel, inputs: &[Data], piece: &Range<usize>) -> Result<Array> {
        let mut arguments = self.launch.arguments.to_vec();
        for step in &kernel.steps {
            if let Instruction::Random { argument } = step.instruction {
                arguments[argument] =
                    arguments[argument].wrapping_add(SEED_STEP.wrapping_mul(piece.start as u64));
            }
        }
        let output_len = if matches!(kernel.finish, Finish::Reduce(_)) {
            1
        } else {
            piece.len() / self.extent
        };
        let launch = Launch {
            kernel,
            inputs,
            arguments: &arguments,
            len: piece.len(),
            output_len,
        };
        Ok(passes::run(self.runner, &launch, piece.start)?.array)
    }

    fn reduce(&self, reduction: Reduction) -> Result<f64> {
        let extreme = if reduction.seeks_least() {
            Reduction::Least
        } else {
            Reduction::Greatest
        };
        let of_values = Kernel {
            finish: Finish::Reduce(extreme),
            ..self.launch.kernel.clone()
        };
        // Each piece's sum, or its extreme with the position of that.
        let mut found = vec![(f64::NAN, 0.0); self.launch.len.div_ceil(self.len)];
        self.for_each_piece(found.iter_mut(), |piece, inputs, (value, position)| {
            let number = |kernel| -> Result<f64> {
                Ok(self
                    .compute(kernel, inputs, piece)?
                    .get(0)?
                    .map_or(f64::NAN, Scalar::to_f64))
            };
            if reduction.gives_position() {
                *position = piece.start as f64 + number(self.launch.kernel)?;
            }
            *value = number(if reduction.gives_position() {
                &of_values
            } else {
                self.launch.kernel
            })?;
            Ok(())
        })?;
        if reduction == Reduction::Sum {
            return Ok(found.iter().map(|(sum, _)| sum).sum());
        }
        let better = |best: (f64, f64), next: (f64, f64)| {
            if reduction.prefers(next.0, best.0) {
                next
            } else {
                best
            }
        };
        let (value, position) = found.into_iter().fold((f64::NAN, 0.0), better);
        Ok(if reduction.gives_position() {
            position
        } else {
            value
        })
    }

    fn store(&self) -> Result<Array> {
        let (kernel, device) = (self.launch.kernel, self.runner.device);
        let element = steps::stored_type(kernel.output());
        let piece_size = self.len / self.extent * element.size();
        let size = self.launch.output_len * element.size();
        let bytes = HostBytes::overwritten(element, size, |bytes| {
            self.for_each_piece(bytes.chunks_mut(piece_size), |piece, inputs, to| {
                self.compute(kernel, inputs, piece)?
                    .leading_buffer(device)?
                    .download_piece(to)
            })?;
            match (kernel.finish, kernel.output()) {
                (Finish::RunningSum, Element::F32) => {
                    carry::<f32>(bytemuck::cast_slice_mut(bytes), self.len)
                }
                (Finish::RunningSum, _) => carry::<f64>(bytemuck::cast_slice_mut(bytes), self.len),
                _ => {}
            }
            Ok(())
        })?;
        Ok(Array::from_bytes(element, bytes))
    }
}

/// Adds to each piece's running sums the total of the pieces before it.
fn carry<T: Copy + std::ops::AddAssign>(sums: &mut [T], len: usize) {
    for start in (len..sums.len()).step_by(len) {
        let before = sums[start - 1];
        sums[start..]
            .iter_mut()
            .take(len)
            .for_each(|sum| *sum += before);
    }
}

fn as_array(data: &Data) -> Array {
    match data {
        Data::Resident(resident) => held(&**resident)
            .array
            .reshape(&[data.count()])
            .expect("it has that many elements"),
        Data::F64(floats) => floats.clone().into(),
        Data::F32(floats) => floats.clone().into(),
        Data::Bool(bits) => bytemuck::cast_slice::<bool, u8>(bits).to_vec().into(),
    }
}
