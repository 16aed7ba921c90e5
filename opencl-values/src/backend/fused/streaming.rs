//! Out-of-core execution, for a kernel whose vectors exceed the device's budget or largest buffer.
//!
//! Each piece of the positions is a launch of its own. Several threads each upload a piece, run it
//! and download its result, so copies and both directions of the bus overlap. The result ends up
//! on the host.

use std::ops::Range;
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;
use smallvec::SmallVec;
use tensor::backend::{InputId, Instruction, Kernel, Launch, Outputs, SEED_STEP, Sink};
use tensor::{Data, Element, Reduction};

use super::launch::{self, loaded_type};
use crate::array::BufferSlice;
use crate::backend::{DeviceVector, OpenclBackend, max_buffer_bytes, storage_type};
use crate::device::{Buffer, is_interrupted};
use crate::host::HostBytes;
use crate::tuning::{MAX_PIECE_LEN, MIN_PIECE_LEN, PIECE_LEN};
use crate::{Array, Device, ElementType, Error, Result, Scalar};

fn bytes_on_device(data: &Data) -> usize {
    data.len() * loaded_type(data).size()
}

/// Whether all inputs and outputs can be on the device at once.
#[inline]
pub(super) fn fits_whole(device: Device, launch: &Launch<'_>) -> bool {
    let kernel = launch.kernel;
    let mut total = launch.output_len * kernel.output_element().size();
    let mut largest = total;
    let side_outputs = kernel
        .side_outputs
        .iter()
        .map(|&step| launch.len * kernel[step].element.size());
    for bytes in launch
        .inputs
        .iter()
        .map(bytes_on_device)
        .chain(side_outputs)
    {
        total += bytes;
        largest = largest.max(bytes);
    }
    total <= device.budget() && largest <= max_buffer_bytes(device)
}

/// Each output takes a pass of its own.
pub(super) fn run(backend: &OpenclBackend, launch: &Launch<'_>) -> Result<Outputs> {
    let main = Kernel {
        side_outputs: SmallVec::new(),
        ..launch.kernel.clone()
    };
    let mut outputs = Outputs::new();
    outputs.push(run_one(
        backend,
        &Launch {
            kernel: &main,
            ..*launch
        },
    )?);
    for &result in &launch.kernel.side_outputs {
        let kernel = Kernel {
            result,
            sink: Sink::Store,
            ..main.clone()
        };
        outputs.push(run_one(
            backend,
            &Launch {
                kernel: &kernel,
                output_len: launch.len,
                ..*launch
            },
        )?);
    }
    Ok(outputs)
}

fn run_one(backend: &OpenclBackend, launch: &Launch<'_>) -> Result<Data> {
    let Some(stream) = Stream::plan(backend, launch)? else {
        let place = backend.device.info().name.clone();
        return Err(Error::Unsupported {
            place,
            program: "a formula".into(),
            cause: "it cannot be cut to fit",
        });
    };
    let element = launch.kernel.output_element();
    let array = match launch.kernel.sink {
        Sink::Reduce(reduction) => Array::from_scalars(
            storage_type(element),
            std::iter::once(stream.reduce(reduction)?.into()),
        )?,
        _ => stream.store()?,
    };
    Ok(DeviceVector::new(array, backend.device, element).into_data())
}

/// How a kernel reads one input.
#[derive(Clone, Copy, PartialEq)]
enum Access {
    /// At its own position, so a piece needs only its part.
    Sequential,
    /// Anywhere, so every piece needs all of it.
    Random,
}

/// `None` if the input is read in both ways.
fn access_of(kernel: &Kernel, input: InputId) -> Option<Access> {
    let readers = kernel
        .steps
        .iter()
        .filter(|step| step.instruction.input() == Some(input));
    let mut accesses = readers.map(|step| match step.instruction {
        Instruction::Load { .. } | Instruction::LoadPadded { .. } if !step.is_uniform => {
            Access::Sequential
        }
        _ => Access::Random,
    });
    let first = accesses.next()?;
    accesses.all(|other| other == first).then_some(first)
}

/// Where a piece gets one input from.
enum Feed {
    /// All of it stays on the device.
    Whole,
    /// The device has it, and a piece reads a view.
    View(Array),
    /// Each piece uploads its part.
    Upload {
        bytes: HostBytes,
        element: ElementType,
    },
}

/// The device memory that is left for pieces.
#[derive(Clone, Copy)]
struct Room {
    bytes: usize,
    /// What one position takes, in all sequential inputs and the output.
    bytes_per_position: usize,
}

impl Room {
    /// A quarter is left for the pool's rounding, and for partial results.
    fn positions(self) -> usize {
        self.bytes / 4 * 3 / self.bytes_per_position.max(1)
    }

    fn without(self, bytes: usize) -> Self {
        Self {
            bytes: self.bytes.saturating_sub(bytes),
            ..self
        }
    }
}

struct Stream<'a> {
    backend: &'a OpenclBackend,
    launch: &'a Launch<'a>,
    feeds: Vec<Feed>,
    /// The buffers that must not be evicted meanwhile.
    _pinned: Vec<BufferSlice>,
    piece_len: usize,
    /// The positions that make one element of the output.
    reduced_extent: usize,
    /// How many pieces are under way at once.
    thread_count: usize,
}

/// One piece's part of a reduction.
#[derive(Clone, Copy)]
struct Partial {
    value: f64,
    position: f64,
}

impl<'a> Stream<'a> {
    /// `None` for a kernel that cannot be cut to fit.
    fn plan(backend: &'a OpenclBackend, launch: &'a Launch<'a>) -> Result<Option<Self>> {
        let kernel = launch.kernel;
        let device = backend.device;
        // A piece holds whole slabs of an axis that is reduced.
        let mut reduced_extent = 1;
        let mut slab_len = 1;
        match kernel.sink {
            Sink::Filter { .. } => return Ok(None),
            Sink::ReduceAxis { extent, inner, .. } => {
                reduced_extent = launch.argument(extent) as usize;
                slab_len = reduced_extent * launch.argument(inner) as usize;
            }
            _ => {}
        }

        let output_size = if matches!(kernel.sink, Sink::Reduce(_)) {
            0
        } else {
            kernel.output_element().size()
        };
        let mut room = Room {
            bytes: device.budget(),
            bytes_per_position: output_size,
        };
        let mut accesses = Vec::new();
        for (index, data) in launch.inputs.iter().enumerate() {
            let Some(access) = access_of(kernel, InputId::new(index)) else {
                return Ok(None);
            };
            match access {
                Access::Sequential => room.bytes_per_position += loaded_type(data).size(),
                Access::Random if bytes_on_device(data) > max_buffer_bytes(device) => {
                    return Ok(None);
                }
                Access::Random => room = room.without(bytes_on_device(data)),
            }
            accesses.push(access);
        }

        // There should be room for two pieces, so that one moves while the other is computed.
        let wanted_len = 1 << (room.positions() / 2).clamp(1, PIECE_LEN).ilog2();
        let piece_len = slab_len.max(wanted_len) / slab_len * slab_len;
        let max_len = MAX_PIECE_LEN
            .min(max_buffer_bytes(device) / size_of::<f64>())
            .min(room.positions());
        if !(MIN_PIECE_LEN..=max_len).contains(&piece_len) {
            return Ok(None);
        }

        let mut feeds = Vec::new();
        let mut pinned = Vec::new();
        for (data, access) in launch.inputs.iter().zip(accesses) {
            if access == Access::Random {
                pinned.push(launch::place(data, device)?);
                feeds.push(Feed::Whole);
                continue;
            }
            let array = to_flat_array(data)?;
            let room_beside = room.without(array.root_size());
            if array.device() == Some(device) && room_beside.positions() >= 2 * piece_len {
                room = room_beside;
                pinned.push(array.place_on(device)?);
                feeds.push(Feed::View(array));
            } else {
                feeds.push(Feed::Upload {
                    bytes: array.bytes()?,
                    element: array.element_type(),
                });
            }
        }

        let max_threads = if device.info().is_thread_safe() {
            device.state.transfer_queues.copy_threads
        } else {
            1
        };
        let thread_count = (room.positions() / piece_len)
            .min(max_threads)
            .min(launch.len.div_ceil(piece_len));
        Ok(Some(Self {
            backend,
            launch,
            feeds,
            _pinned: pinned,
            piece_len,
            reduced_extent,
            thread_count,
        }))
    }

    /// Calls `work` with each piece, its inputs, and the next of `targets`, from several threads.
    fn for_each_piece<T>(
        &self,
        targets: impl Iterator<Item = T> + Send,
        work: impl Fn(&Range<usize>, &[Data], T) -> Result<()> + Sync,
    ) -> Result<()> {
        let len = self.launch.len;
        let pieces = (0..len)
            .step_by(self.piece_len)
            .map(|start| start..len.min(start + self.piece_len));
        // An error empties the queue, which stops the other threads.
        let queue = Mutex::new(Some(pieces.zip(targets)));
        let next_piece = || queue.lock().as_mut()?.next();
        let worker = || {
            while let Some((piece, target)) = next_piece() {
                let outcome = self
                    .inputs_of(&piece)
                    .and_then(|inputs| work(&piece, &inputs, target));
                if outcome.is_err() {
                    *queue.lock() = None;
                    return outcome;
                }
            }
            Ok(())
        };

        thread::scope(|scope| {
            // If a thread cannot be started, the others do its share.
            let spawn = |_| thread::Builder::new().spawn_scoped(scope, worker).ok();
            let helpers: Vec<_> = (1..self.thread_count).filter_map(spawn).collect();
            worker()?;
            for helper in helpers {
                helper.join().expect("streaming does not panic")?;
            }
            Ok(())
        })
    }

    fn inputs_of(&self, piece: &Range<usize>) -> Result<Vec<Data>> {
        if is_interrupted() {
            return Err(Error::Interrupted);
        }
        let device = self.backend.device;
        let mut inputs = Vec::with_capacity(self.feeds.len());
        for (data, feed) in self.launch.inputs.iter().zip(&self.feeds) {
            // A padded input may end before the piece does.
            let range = piece.start.min(data.len())..piece.end.min(data.len());
            let array = match feed {
                Feed::Whole => {
                    inputs.push(data.clone());
                    continue;
                }
                Feed::View(array) => array.slice(range)?,
                Feed::Upload { bytes, element } => {
                    let part = bytes
                        .clone()
                        .slice(range.start * element.size()..range.end * element.size());
                    Array::in_buffer(
                        *element,
                        range.len(),
                        Arc::new(Buffer::holding_piece(device, &part)?),
                    )
                }
            };
            inputs.push(DeviceVector::new(array, device, data.element()).into_data());
        }
        Ok(inputs)
    }

    fn compute(&self, kernel: &Kernel, inputs: &[Data], piece: &Range<usize>) -> Result<Array> {
        let mut arguments = self.launch.arguments.to_vec();
        for step in &kernel.steps {
            if let Instruction::Random { seed } = step.instruction {
                let skipped = SEED_STEP.wrapping_mul(piece.start as u64);
                arguments[seed.index()] = self.launch.argument(seed).wrapping_add(skipped);
            }
        }
        let output_len = if matches!(kernel.sink, Sink::Reduce(_)) {
            1
        } else {
            piece.len() / self.reduced_extent
        };
        let launch = Launch {
            kernel,
            inputs,
            arguments: &arguments,
            len: piece.len(),
            output_len,
        };
        let outputs = launch::run(self.backend, &launch, piece.start)?;
        Ok(DeviceVector::of_data(&outputs[0])
            .expect("a device made it")
            .array
            .clone())
    }

    fn compute_number(
        &self,
        kernel: &Kernel,
        inputs: &[Data],
        piece: &Range<usize>,
    ) -> Result<f64> {
        Ok(self
            .compute(kernel, inputs, piece)?
            .get(0)?
            .map_or(f64::NAN, Scalar::to_f64))
    }

    fn reduce(&self, reduction: Reduction) -> Result<f64> {
        // Positions in different pieces can be compared only through their values.
        let kernel = self.launch.kernel;
        let of_values = match reduction {
            Reduction::ArgMin => Reduction::Min,
            Reduction::ArgMax => Reduction::Max,
            other => other,
        };
        let value_kernel = Kernel {
            sink: Sink::Reduce(of_values),
            ..kernel.clone()
        };

        let none = Partial {
            value: f64::NAN,
            position: 0.0,
        };
        let mut partials = vec![none; self.launch.len.div_ceil(self.piece_len)];
        self.for_each_piece(partials.iter_mut(), |piece, inputs, partial| {
            if reduction.returns_position() {
                partial.position =
                    piece.start as f64 + self.compute_number(kernel, inputs, piece)?;
            }
            partial.value = self.compute_number(&value_kernel, inputs, piece)?;
            Ok(())
        })?;

        if reduction == Reduction::Sum {
            return Ok(partials.iter().map(|partial| partial.value).sum());
        }
        let mut best = none;
        for partial in partials {
            if reduction.prefers(partial.value, best.value) {
                best = partial;
            }
        }
        Ok(if reduction.returns_position() {
            best.position
        } else {
            best.value
        })
    }

    fn store(&self) -> Result<Array> {
        let kernel = self.launch.kernel;
        let element = storage_type(kernel.output_element());
        let bytes_per_piece = self.piece_len / self.reduced_extent * element.size();
        let bytes =
            HostBytes::overwritten(element, self.launch.output_len * element.size(), |bytes| {
                self.for_each_piece(
                    bytes.chunks_mut(bytes_per_piece),
                    |piece, inputs, target| {
                        self.compute(kernel, inputs, piece)?
                            .leading_buffer(self.backend.device)?
                            .download_piece(target)
                    },
                )?;
                match (kernel.sink, kernel.output_element()) {
                    (Sink::RunningSum, Element::F32) => {
                        add_carries::<f32>(bytemuck::cast_slice_mut(bytes), self.piece_len)
                    }
                    (Sink::RunningSum, _) => {
                        add_carries::<f64>(bytemuck::cast_slice_mut(bytes), self.piece_len)
                    }
                    _ => {}
                }
                Ok(())
            })?;
        Ok(Array::from_bytes(element, bytes))
    }
}

/// Adds to each piece's running sums the total of the pieces before it.
fn add_carries<T: Copy + std::ops::AddAssign>(sums: &mut [T], piece_len: usize) {
    for start in (piece_len..sums.len()).step_by(piece_len) {
        let carry = sums[start - 1];
        for sum in sums[start..].iter_mut().take(piece_len) {
            *sum += carry;
        }
    }
}

fn to_flat_array(data: &Data) -> Result<Array> {
    Ok(match data {
        Data::Device(_) => DeviceVector::of_data(data)
            .expect("this device holds the input")
            .array
            .reshape(&[data.len()])?,
        Data::F64(floats) => floats.clone().into(),
        Data::F32(floats) => floats.clone().into(),
        Data::Narrow(_) => unreachable!("a kernel gets narrow rows widened"),
        Data::U32(indices) => indices.clone().into(),
        Data::Bool(bits) => bytemuck::cast_slice::<bool, u8>(bits).to_vec().into(),
    })
}
