//! Builds the library's files for a device, and passes them their arrays.

use std::sync::Arc;

use atomspace::Vector;
use atomspace::backend::{Data, Element};
use dashmap::DashMap;

use crate::array::uploaded_buffer;
use crate::formula::DeviceVector;
use crate::formula::pieces::largest_buffer;
use crate::{
    Arg, Array, BuildOptions, Device, DeviceKind, ElementType, Error, Program, Range, Result,
};

/// The work-items in a group, unless the device or a kernel allows fewer.
pub const MAX_GROUP: usize = 256;
/// The smallest group that the kernels are written for.
pub const MIN_GROUP: usize = 32;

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
    programs: DashMap<Variant, Built>,
}

/// A file that is built for the largest groups that all its kernels take.
#[derive(Clone)]
pub struct Built {
    program: Program,
    /// `GROUP` of `real.cl`: a power of two.
    pub group: usize,
}

impl Library {
    pub fn new(device: Device) -> Self {
        Self {
            device,
            programs: DashMap::new(),
        }
    }

    /// Whether the device can run the kernels, on buffers of these sizes.
    pub fn can_take(&self, sizes: &[usize]) -> bool {
        let total = sizes.iter().copied().fold(0, usize::saturating_add);
        // Indexes, and the pool's rounding, add to what the caller knows of.
        self.device.info().largest_group >= MIN_GROUP
            && total.saturating_add(total / 2) <= self.device.budget()
            && sizes
                .iter()
                .all(|&size| size <= largest_buffer(self.device))
    }

    /// A file with these macros, of which an empty one stands for none.
    pub(super) fn program(
        &self,
        file: &'static str,
        element: ElementType,
        macros: &[&'static str],
    ) -> Result<Built> {
        let variant = (file, element == ElementType::F64, macros.to_vec());
        if let Some(built) = self.programs.get(&variant) {
            return Ok(built.clone());
        }
        let info = self.device.info();
        if variant.1 && !info.has_f64 {
            return Err(self.unsupported(file, "it lacks f64"));
        }
        let is_nvidia = info.is_nvidia();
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
        let mut options = macros.fold(BuildOptions::default(), |options, name| {
            options.define(name, 1)
        });
        if is_nvidia && !variant.1 {
            // With one register more, only one group of a tiled product would run on a core.
            options = options.flags("-cl-nv-maxrregcount=128");
        }
        let built = self.build(file, &options)?;
        Ok(self.programs.entry(variant).or_insert(built).clone())
    }

    /// A kernel's own limit on its groups, and its need of local memory, are known only once it is
    /// built. So this may take several tries.
    fn build(&self, file: &str, options: &BuildOptions) -> Result<Built> {
        let info = self.device.info();
        let source = kernels::matrix::source(file);
        let mut limit = MAX_GROUP.min(info.largest_group).min(info.group_extents[0]);
        while limit >= MIN_GROUP {
            let group = 1 << limit.ilog2();
            let options = options.clone().define("GROUP", group);
            let program = Program::from_source_with(self.device, file, &source, &options)?;
            for kernel in program.kernels() {
                if kernel.0.limits.local_memory > info.local_memory {
                    limit = limit.min(group / 2);
                }
                limit = limit.min(kernel.largest_group());
            }
            if limit >= group {
                return Ok(Built { program, group });
            }
        }
        Err(self.unsupported(file, "its work-groups or its local memory are too small"))
    }

    fn unsupported(&self, file: &str, cause: &'static str) -> Error {
        Error::Unsupported {
            place: self.device.info().name.clone(),
            program: file.into(),
            cause,
        }
    }

    /// An array of its own that starts a buffer. Numbers on the host are uploaded only the first time.
    pub(super) fn numbers(&self, data: &Data) -> Result<Array> {
        match data {
            Data::F32(floats) => self.uploaded(floats),
            Data::F64(floats) => self.uploaded(floats),
            Data::Resident(resident) => {
                let held = DeviceVector::of(&**resident);
                let buffer = held
                    .to_array(held.element_type(), held.len())?
                    .leading_buffer(self.device)?;
                Ok(Array::in_buffer(held.element_type(), held.len(), buffer))
            }
            Data::Bool(_) => unreachable!("the library takes only floats"),
        }
    }

    pub(super) fn uploaded<T: crate::Element>(&self, elements: &Vector<T>) -> Result<Array> {
        Ok(Array::in_buffer(
            T::TYPE,
            elements.len(),
            uploaded_buffer(elements, self.device)?,
        ))
    }

    /// An array that nobody writes any more. Integers read as doubles.
    pub(super) fn result(&self, array: Array) -> Data {
        let element = if array.element_type() == ElementType::F32 {
            Element::F32
        } else {
            Element::F64
        };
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
        let range = Range::default()
            .items(items.next_multiple_of(self.group))
            .group(self.group);
        self.program.kernel(kernel)?.job(arguments, range)?.run()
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
    if widths.iter().all(|width| width.is_multiple_of(4)) {
        "WIDE"
    } else {
        ""
    }
}
