//! Streams a kernel through a device whose budget, or largest buffer, is too small for its vectors.
//!
//! Each piece of the positions is a launch of its own on views of the inputs. The result gathers
//! on the host, where a second thread downloads one piece while the next is uploaded.

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, mpsc};
use std::thread;

use atomspace::backend::{
    Data, Element, Finish, Instruction, Kernel, Launch, Reduction, SEED_STEP,
};

use super::{DeviceVector, Runner, passes, steps};
use crate::host::HostBytes;
use crate::{Array, Device, ElementType, Error, Result, Scalar};

/// Larger pieces of one vector gain nothing.
const LARGEST_PIECE: usize = 256 << 20;

fn bytes_of(data: &Data) -> usize {
    match data {
        Data::Resident(resident) => data.count() * held(&**resident).stored().size(),
        _ => data.count() * data.element().size(),
    }
}

fn held(resident: &dyn Any) -> &DeviceVector {
    resident.downcast_ref().expect("this device holds the input")
}

fn largest_buffer(device: Device) -> usize {
    device.info().largest_buffer.try_into().unwrap_or(usize::MAX)
}

/// Whether the inputs and the output can be on the device at once.
#[inline]
pub fn fits(device: Device, launch: &Launch<'_>) -> bool {
    let sizes = launch
        .inputs
        .iter()
        .map(bytes_of)
        .chain([launch.output_len * launch.kernel.output().size()]);
    let (total, largest) =
        sizes.fold((0, 0), |(total, largest), size| (total + size, size.max(largest)));
    total <= device.budget() && largest <= largest_buffer(device)
}

struct Stream<'a> {
    runner: &'a Runner,
    launch: &'a Launch<'a>,
    /// For each input that is read in order, the array to take its pieces from.
    sliced: Vec<Option<Array>>,
    /// The positions of a piece, and those that make one element of the output.
    len: usize,
    extent: usize,
}

/// The result, on the host. `None` for a kernel that cannot be cut to fit.
pub fn run(runner: &Runner, launch: &Launch<'_>) -> Result<Option<DeviceVector>> {
    let Some(stream) = Stream::plan(runner, launch) else { return Ok(None) };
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

impl<'a> Stream<'a> {
    fn plan(runner: &'a Runner, launch: &'a Launch<'a>) -> Option<Self> {
        let (kernel, device) = (launch.kernel, runner.device);
        let (extent, slab) = match kernel.finish {
            Finish::Keep { .. } => return None,
            Finish::Along { argument, .. } => (
                launch.arguments[argument],
                launch.arguments[argument] * launch.arguments[argument + 1],
            ),
            _ => (1, 1),
        };
        let (mut room, mut sliced) = (device.budget(), Vec::new());
        // One output is being computed, one waits, and one is being downloaded.
        let mut width =
            if matches!(kernel.finish, Finish::Reduce(_)) { 0 } else { 3 * kernel.output().size() };
        for (at, data) in launch.inputs.iter().enumerate() {
            let mut readings = kernel.steps.iter().filter_map(|step| match step.instruction {
                Instruction::Load { input } | Instruction::LoadPadded { input, .. } => {
                    (input == at).then_some(!step.is_uniform)
                }
                Instruction::Gather { input, .. } | Instruction::LoadRepeated { input, .. } => {
                    (input == at).then_some(false)
                }
                _ => None,
            });
            let is_sliced = readings.next()?;
            if readings.any(|other| other != is_sliced)
                || (!is_sliced && bytes_of(data) > largest_buffer(device))
            {
                return None;
            }
            if is_sliced {
                width += bytes_of(data) / data.count();
            } else {
                room = room.checked_sub(bytes_of(data))?;
            }
            sliced.push(is_sliced.then(|| as_array(data)));
        }
        // The rest of the room is for the pool's rounding and for partial results.
        let len = (room / 4 * 3 / width.max(1))
            .min(LARGEST_PIECE.min(largest_buffer(device)) / size_of::<f64>());
        let len = (1 << len.checked_ilog2()?) / slab as usize * slab as usize;
        (len >= 256).then_some(Self { runner, launch, sliced, len, extent: extent as usize })
    }

    fn pieces(&self) -> impl Iterator<Item = Range<usize>> {
        (0..self.launch.len)
            .step_by(self.len)
            .map(|start| start..self.launch.len.min(start + self.len))
    }

    fn upload(&self, piece: &Range<usize>) -> Result<Vec<Data>> {
        if crate::device::is_interrupted() {
            return Err(Error::Interrupted);
        }
        let device = self.runner.device;
        let part = |(data, sliced): (&Data, &Option<Array>)| {
            let Some(array) = sliced else { return Ok(data.clone()) };
            let view = array.slice(piece.start.min(array.len())..piece.end.min(array.len()))?;
            let part = DeviceVector::new(view, device, data.element());
            let array = Array::in_buffer(part.stored(), part.len(), part.buffer()?);
            Ok(Data::Resident(Arc::new(DeviceVector::new(array, device, data.element()))))
        };
        self.launch.inputs.iter().zip(&self.sliced).map(part).collect()
    }

    fn compute(&self, kernel: &Kernel, inputs: &[Data], piece: &Range<usize>) -> Result<Array> {
        let mut arguments = self.launch.arguments.to_vec();
        for step in &kernel.steps {
            if let Instruction::Random { argument } = step.instruction {
                arguments[argument] =
                    arguments[argument].wrapping_add(SEED_STEP.wrapping_mul(piece.start as u64));
            }
        }
        let output_len =
            if matches!(kernel.finish, Finish::Reduce(_)) { 1 } else { piece.len() / self.extent };
        let launch = Launch { kernel, inputs, arguments: &arguments, len: piece.len(), output_len };
        Ok(passes::run(self.runner, &launch, piece.start)?.array)
    }

    fn reduce(&self, reduction: Reduction) -> Result<f64> {
        let extreme = if reduction.seeks_least() { Reduction::Least } else { Reduction::Greatest };
        let of_values = Kernel { finish: Finish::Reduce(extreme), ..self.launch.kernel.clone() };
        let (mut sum, mut best) = (0.0, (f64::NAN, 0.0));
        for piece in self.pieces() {
            let inputs = self.upload(&piece)?;
            let number = |kernel| {
                Ok::<_, Error>(
                    self.compute(kernel, &inputs, &piece)?.get(0)?.map_or(f64::NAN, Scalar::to_f64),
                )
            };
            if reduction == Reduction::Sum {
                sum += number(self.launch.kernel)?;
                continue;
            }
            let value = number(&of_values)?;
            if reduction.prefers(value, best.0) {
                best = (
                    value,
                    if reduction.gives_position() {
                        piece.start as f64 + number(self.launch.kernel)?
                    } else {
                        0.0
                    },
                );
            }
        }
        Ok(match reduction {
            Reduction::Sum => sum,
            _ if reduction.gives_position() => best.1,
            _ => best.0,
        })
    }

    fn store(&self) -> Result<Array> {
        let kernel = self.launch.kernel;
        let element = steps::stored_type(kernel.output());
        let piece_size = self.len / self.extent * element.size();
        let bytes = HostBytes::make(element, self.launch.output_len * element.size(), |bytes| {
            thread::scope(|scope| {
                let (sender, results) = mpsc::sync_channel::<Array>(1);
                let places = bytes.chunks_mut(piece_size);
                let collect = move || {
                    places
                        .zip(results)
                        .try_for_each(|(to, piece)| piece.cast(ElementType::U8)?.read_into(to))
                };
                let no_thread =
                    |_| Error::OutOfMemory { place: "the host".into(), bytes: piece_size };
                let collector =
                    thread::Builder::new().spawn_scoped(scope, collect).map_err(no_thread)?;
                for piece in self.pieces() {
                    if sender.send(self.compute(kernel, &self.upload(&piece)?, &piece)?).is_err() {
                        break;
                    }
                }
                drop(sender);
                collector.join().expect("downloading does not panic")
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
        sums[start..].iter_mut().take(len).for_each(|sum| *sum += before);
    }
}

fn as_array(data: &Data) -> Array {
    match data {
        Data::Resident(resident) => {
            held(&**resident).array.reshape(&[data.count()]).expect("it has that many elements")
        }
        Data::F64(floats) => floats.clone().into(),
        Data::F32(floats) => floats.clone().into(),
        Data::Bool(bits) => bytemuck::cast_slice::<bool, u8>(bits).to_vec().into(),
    }
}
