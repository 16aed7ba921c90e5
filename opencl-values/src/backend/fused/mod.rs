//! Runs a fused kernel: generates its source, and launches it whole or streams it in pieces.

mod expressions;
mod launch;
mod reduce_axis;
mod source;
mod streaming;

use smallvec::SmallVec;
use tensor::Data;
use tensor::backend::{InputId, Kernel, Launch, Outputs};

pub(super) use self::source::ENABLE_F64;
use self::source::Variant;
use super::{DeviceVector, OpenclBackend, storage_type};
use crate::{Device, ElementType, Result};

/// How an input lies in memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct InputLayout {
    pub element: ElementType,
    /// Whether it starts inside its buffer. The kernel then gets the offset, and cannot assume that
    /// anything is aligned.
    pub has_offset: bool,
}

impl InputLayout {
    /// The layout of an input that is an upload, or the result of another stage.
    fn plain(kernel: &Kernel, index: usize) -> Self {
        Self {
            element: storage_type(kernel.input_element(InputId::new(index))),
            has_offset: false,
        }
    }
}

pub type InputLayouts = SmallVec<[InputLayout; 8]>;

pub(super) fn run(backend: &OpenclBackend, launch: &Launch<'_>) -> Result<Outputs> {
    if streaming::fits_whole(backend.device, launch) {
        launch::run(backend, launch, 0)
    } else {
        streaming::run(backend, launch)
    }
}

/// Builds the program that [`run`] needs, if no input is a user's array.
pub(super) fn build_ahead(backend: &OpenclBackend, kernel: &Kernel) -> Result<()> {
    let inputs = kernel
        .steps
        .iter()
        .filter_map(|step| step.instruction.input());
    let input_count = inputs.map(|input| input.index() + 1).max().unwrap_or(0);
    let layouts: InputLayouts = (0..input_count)
        .map(|index| InputLayout::plain(kernel, index))
        .collect();
    let source = || Variant::new(kernel, &layouts, backend.device).source();
    backend.fused_programs.get(kernel, &layouts, source)?;
    Ok(())
}

/// The source that [`run`] would build. An input is `None` if it is not computed yet.
pub(super) fn source_for(device: Device, kernel: &Kernel, inputs: &[Option<Data>]) -> String {
    let mut layouts = InputLayouts::new();
    for (index, input) in inputs.iter().enumerate() {
        layouts.push(match input.as_ref().and_then(DeviceVector::of_data) {
            Some(vector) if vector.device == device => InputLayout {
                element: vector.loaded_type(),
                has_offset: vector.loaded_type() == vector.array.element_type()
                    && vector.array.is_shifted(),
            },
            _ => InputLayout::plain(kernel, index),
        });
    }
    Variant::new(kernel, &layouts, device).source()
}
