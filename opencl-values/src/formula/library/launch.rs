//! Builds the library's files for a device, and passes them their arrays.

use std::sync::Arc;

use atomspace::Vector;
use atomspace::backend::{Data, Element};
use dashmap::DashMap;

use crate::array::uploaded_buffer;
use crate::formula::DeviceVector;
use crate::formula::pieces::largest_buffer;
use crate::{Arg, Array, BuildOptions, Device, DeviceKind, ElementType, Program, Range, Result};

/// The work-items in a group of every kernel.
pub const GROUP: usize = 256;
/// The local memory that the hungriest kernel needs, which OpenCL 1.2 promises.
const LOCAL_MEMORY: u64 = 32 << 10;

macro_rules! arguments {
    ($($argument:expr),*) => {
        [$($crate::Arg::from($argument)),*]
    };
}
pub(super) use arguments;

/// A file, whether it is for doubles, and the macros that are defined.
type Variant = (&'static str, bool, Vec<&'static str>);

pub struct Library {
    pub(super) device: Device,
    programs: DashMap<Variant, Program>,
}

pub struct Built(Program);

impl Library {
    pub fn new(device: Device) -> Self {
        Self { device, programs: DashMap::new() }
    }

    /// Whether the device can run the kernels, on buffers of these sizes.
    pub fn can_take(&self, sizes: &[usize]) -> bool {
        let (info, total) =
            (self.device.info(), sizes.iter().copied().fold(0, usize::saturating_add));
        // Indexes, and the pool's rounding, add to what the caller knows of.
        info.largest_group >= GROUP
            && info.local_memory >= LOCAL_MEMORY
            && total.saturating_add(total / 2) <= self.device.budget()
            && sizes.iter().all(|&size| size <= largest_buffer(self.device))
    }

    /// A file with these macros, of which an empty one stands for none.
    pub(super) fn program(
        &self,
        file: &'static str,
        element: ElementType,
        macros: &[&'static str],
    ) -> Result<Built> {
        let variant = (file, element == ElementType::F64, macros.to_vec());
        if let Some(program) = self.programs.get(&variant) {
            return Ok(Built(program.clone()));
        }
        let info = self.device.info();
        let is_nvidia = info.platform == "NVIDIA CUDA";
        let general = [
            (variant.1, "DOUBLES"),
            (is_nvidia, "ON_NVIDIA"),
            (info.kind == DeviceKind::Cpu || info.is_checker(), "ON_CPU"),
        ];
        let macros = general
            .iter()
            .filter(|it| it.0)
            .map(|it| &it.1)
            .chain(macros)
            .filter(|it| !it.is_empty());
        let mut options =
            macros.fold(BuildOptions::default(), |options, name| options.define(name, 1));
        if is_nvidia && !variant.1 {
            // With one register more, only one group of a tiled product would run on a core.
            options = options.flags("-cl-nv-maxrregcount=128");
        }
        let program =
            Program::from_source_with(self.device, file, &kernels::matrix::source(file), &options)?;
        Ok(Built(self.programs.entry(variant).or_insert(program).clone()))
    }

    /// An array of its own that starts a buffer. Numbers on the host are uploaded only the first time.
    pub(super) fn numbers(&self, data: &Data) -> Result<Array> {
        match data {
            Data::F32(floats) => self.uploaded(floats),
            Data::F64(floats) => self.uploaded(floats),
            Data::Resident(resident) => {
                let held = DeviceVector::of(&**resident);
                let buffer =
                    held.to_array(held.element_type(), held.len())?.leading_buffer(self.device)?;
                Ok(Array::in_buffer(held.element_type(), held.len(), buffer))
            }
            Data::Bool(_) => unreachable!("the library takes only floats"),
        }
    }

    pub(super) fn uploaded<T: crate::Element>(&self, elements: &Vector<T>) -> Result<Array> {
        Ok(Array::in_buffer(T::TYPE, elements.len(), uploaded_buffer(elements, self.device)?))
    }

    /// An array that nobody writes any more. Integers read as doubles.
    pub(super) fn result(&self, array: Array) -> Data {
        let element =
            if array.element_type() == ElementType::F32 { Element::F32 } else { Element::F64 };
        Data::Resident(Arc::new(DeviceVector::new(array, self.device, element)))
    }
}

impl Built {
    /// Starts at least so many work-items, in whole groups.
    pub fn run<const N: usize>(
        &self,
        kernel: &str,
        items: usize,
        arguments: [Arg; N],
    ) -> Result<()> {
        let range = Range::default().items(items.next_multiple_of(GROUP)).group(GROUP);
        self.0.kernel(kernel)?.job(arguments, range)?.run()
    }
}

/// Room for a kernel's results.
pub fn room(element: ElementType, len: usize) -> Result<Array> {
    Array::unspecified(element, &[len])
}

/// Numbers on the host that will not be used again.
pub fn fresh(data: &Data) -> Array {
    match data {
        Data::F32(floats) => floats.clone().into(),
        Data::F64(floats) => floats.clone().into(),
        _ => unreachable!("these are floats on the host"),
    }
}

/// The macro that lets a kernel load four elements at a time, if rows of these widths allow it.
pub fn wide_if(widths: &[usize]) -> &'static str {
    if widths.iter().all(|width| width.is_multiple_of(4)) { "WIDE" } else { "" }
}
