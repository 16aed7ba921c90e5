//! Builds the files of `kernels/matrix` for one device, and turns inputs into their arguments.

use std::sync::Arc;

use dashmap::DashMap;
use parking_lot::Mutex;
use tensor::{Data, Element, Narrow, Vector};

use super::blocks::Blocks;
use crate::array::uploaded_buffer;
use crate::backend::{DeviceVector, max_buffer_bytes};
use crate::tuning::GROUP_SIZE;
use crate::{
    Arg, Array, BuildOptions, Device, DeviceKind, ElementType, Error, Program, Range, Result,
};

/// The smallest work-group that the kernels are written for.
pub const MIN_GROUP_SIZE: usize = 32;

/// Converts each expression to an [`Arg`].
macro_rules! arguments {
    ($($argument:expr),* $(,)?) => {
        [$($crate::Arg::from($argument)),*]
    };
}
pub(super) use arguments;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Variant {
    file: &'static str,
    is_f64: bool,
    /// The macros that are defined. `None` stands for one that is not.
    macros: Vec<Option<&'static str>>,
}

impl Variant {
    fn is_tall(&self) -> bool {
        self.macros.contains(&Some("TALL"))
    }
}

pub struct Library {
    pub(super) device: Device,
    /// An entry is locked while it is built, so threads that want the same one share the build.
    programs: DashMap<Variant, Arc<Mutex<Option<BuiltFile>>>>,
}

/// A file that is built for the largest groups that all of its kernels take.
#[derive(Clone)]
pub(super) struct BuiltFile {
    program: Program,
    /// `GROUP` of `real.cl`: a power of two.
    pub group_size: usize,
}

impl Library {
    pub fn new(device: Device) -> Self {
        Self {
            device,
            programs: DashMap::new(),
        }
    }

    /// Whether the device can run the kernels, on buffers of these sizes in bytes.
    pub fn can_run(&self, sizes: &[usize]) -> bool {
        let total = sizes.iter().copied().fold(0, usize::saturating_add);
        // Indices, and the pool's rounding, add up to half as much again.
        self.device.info().largest_group >= MIN_GROUP_SIZE
            && total.saturating_add(total / 2) <= self.device.budget()
            && sizes
                .iter()
                .all(|&size| size <= max_buffer_bytes(self.device))
    }

    /// A file, built for floats of the type `element` and with these macros defined.
    pub(super) fn file(
        &self,
        file: &'static str,
        element: ElementType,
        macros: &[Option<&'static str>],
    ) -> Result<BuiltFile> {
        let variant = Variant {
            file,
            is_f64: element == ElementType::F64,
            macros: macros.to_vec(),
        };
        let slot = Arc::clone(&self.programs.entry(variant.clone()).or_default());
        let mut slot = slot.lock();
        if let Some(built) = &*slot {
            return Ok(built.clone());
        }
        if variant.is_f64 && !self.device.info().has_f64 {
            return Err(self.unsupported(file, "it lacks f64"));
        }
        let built = self.build(&variant)?;
        Ok(slot.insert(built).clone())
    }

    fn build_options(&self, variant: &Variant) -> BuildOptions {
        let info = self.device.info();
        let general = [
            variant.is_f64.then_some("DOUBLES"),
            info.is_nvidia().then_some("ON_NVIDIA"),
            info.has_warpgroups.then_some("WARPGROUPS"),
            (info.kind == DeviceKind::Cpu).then_some("ON_CPU"),
        ];
        let mut options = BuildOptions::default();
        for name in general.iter().chain(&variant.macros).flatten() {
            options = options.define(name, 1);
        }
        let fills_registers =
            matches!(variant.file, "matrix_units.cl" | "sift.cl") || variant.is_tall();
        if info.is_nvidia() && !variant.is_f64 && !fills_registers {
            // With one register more, only one group of a tiled kernel would run on a core.
            options = options.flags("-cl-nv-maxrregcount=128");
        }
        options
    }

    /// A kernel's own limit on its groups, and its need of local memory, are known only once it is
    /// built. So this may take several tries.
    fn build(&self, variant: &Variant) -> Result<BuiltFile> {
        let file = variant.file;
        let options = self.build_options(variant);
        let info = self.device.info();
        let source = kernels::builtin::source(file);
        // A tall tile has the same area with half the work-items.
        let mut limit = (GROUP_SIZE >> usize::from(variant.is_tall()))
            .min(info.largest_group)
            .min(info.group_extents[0]);
        while limit >= MIN_GROUP_SIZE {
            let group_size = 1 << limit.ilog2();
            let options = options.clone().define("GROUP", group_size);
            let program = Program::from_source_with(self.device, file, &source, &options)?;
            for kernel in program.kernels() {
                let declared = kernel.compiled.limits.local_memory;
                if declared > info.local_memory_for(declared) {
                    limit = limit.min(group_size / 2);
                }
                limit = limit.min(kernel.largest_group());
            }
            if limit >= group_size {
                return Ok(BuiltFile {
                    program,
                    group_size,
                });
            }
        }
        Err(self.unsupported(file, "its work-groups or its local memory are too small"))
    }

    pub(super) fn unsupported(&self, file: &str, cause: &'static str) -> Error {
        Error::Unsupported {
            place: self.device.info().name.clone(),
            program: file.into(),
            cause,
        }
    }

    /// An input, as an array that starts its buffer. One on the host is uploaded only the first time.
    pub(super) fn array_of(&self, data: &Data) -> Result<Array> {
        match data {
            Data::F32(floats) => self.uploaded(floats),
            Data::F64(floats) => self.uploaded(floats),
            Data::U32(indices) => self.uploaded(indices),
            Data::Narrow(rows) => self.uploaded(&rows.words),
            Data::Bool(_) => unreachable!("routines take floats and indices"),
            Data::Device(_) => {
                if let Some(blocks) = Blocks::of_data(data) {
                    return Ok(blocks.unpacked()?.into());
                }
                let vector = DeviceVector::of_data(data).expect("this device holds the input");
                let element = vector.element_type();
                let buffer = vector
                    .to_array(element, vector.len())?
                    .leading_buffer(self.device)?;
                Ok(Array::in_buffer(element, vector.len(), buffer))
            }
        }
    }

    /// Like [`Self::array_of`], for an input that will not be used again, so its upload is not kept.
    pub(super) fn transient(&self, data: &Data) -> Result<Array> {
        match data {
            Data::F32(floats) => Ok(floats.clone().into()),
            Data::F64(floats) => Ok(floats.clone().into()),
            Data::U32(indices) => Ok(indices.clone().into()),
            _ => self.array_of(data),
        }
    }

    pub(super) fn uploaded<T: crate::Element>(&self, elements: &Vector<T>) -> Result<Array> {
        Ok(Array::in_buffer(
            T::TYPE,
            elements.len(),
            uploaded_buffer(elements, self.device)?,
        ))
    }

    /// Makes an array that nobody writes any more a routine's output.
    pub(super) fn output(&self, array: Array) -> Data {
        let element = match array.element_type() {
            ElementType::U32 => Element::U32,
            ElementType::F32 => Element::F32,
            _ => Element::F64,
        };
        DeviceVector::new(array, self.device, element).into_data()
    }
}

impl BuiltFile {
    /// Starts at least so many work-items, in whole groups.
    pub fn run_items<const N: usize>(
        &self,
        kernel: &str,
        item_count: usize,
        arguments: [Arg; N],
    ) -> Result<()> {
        self.run_groups(kernel, item_count.div_ceil(self.group_size), arguments)
    }

    pub fn run_groups<const N: usize>(
        &self,
        kernel: &str,
        group_count: usize,
        arguments: [Arg; N],
    ) -> Result<()> {
        let range = Range::default()
            .items(group_count * self.group_size)
            .group(self.group_size);
        self.program.kernel(kernel)?.job(arguments, range)?.run()
    }
}

/// An array for a kernel to fill.
pub(super) fn uninitialized(element: ElementType, len: usize) -> Result<Array> {
    Array::unspecified(element, &[len])
}

/// The macro of `stored.cl` for rows of this format.
pub(super) fn stored_as(format: Narrow) -> &'static str {
    match format {
        Narrow::F16 => "F16",
        Narrow::Bf16 => "BF16",
        _ => "I8",
    }
}

/// The macro that lets a kernel load four elements at a time, if rows of these widths allow it.
pub(super) fn wide_loads(widths: &[usize]) -> Option<&'static str> {
    widths
        .iter()
        .all(|width| width.is_multiple_of(4))
        .then_some("WIDE")
}
