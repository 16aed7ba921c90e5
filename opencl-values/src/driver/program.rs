//! Compiled programs, their kernels, and what the compiler says of the parameters.

use std::ffi::CString;
use std::ptr::null_mut;

use opencl3::device::CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
use opencl3::error_codes::ClError;
use opencl3::kernel::{
    CL_KERNEL_ARG_ADDRESS_CONSTANT, CL_KERNEL_ARG_ADDRESS_GLOBAL, CL_KERNEL_ARG_ADDRESS_LOCAL,
    CL_KERNEL_ARG_TYPE_CONST, set_kernel_arg,
};
use opencl3::types::{cl_device_id, cl_mem};

use serde::{Deserialize, Serialize};

use super::{Context, During, Handle, Memory, MemoryId};
use crate::Result;
use crate::element::ElementBits;

/// A null `cl_mem`.
static NO_MEMORY: [usize; 1] = [0];

/// What a program is built for, which decides the options that we add.
#[derive(Clone, Copy, PartialEq)]
pub enum BuildKind {
    /// The driver keeps the names and types of the kernels' parameters.
    WithParameterInfo,
    Plain,
    /// `float` divides and takes roots as the host does, if the device can.
    Formula,
}

/// A program, or the log of the compiler that refused it.
pub type BuildOutcome = Result<Program, String>;

/// A program in the form in which it is cached.
pub struct SavedProgram {
    pub binary: Vec<u8>,
    pub description: Description,
}

/// What a driver need not say of a program that it got as a binary.
#[derive(Clone, Serialize, Deserialize)]
pub struct Description {
    kernels: Vec<KernelDescription>,
    log: String,
    variable_bytes: Option<usize>,
}

#[derive(Clone, Serialize, Deserialize)]
struct KernelDescription {
    name: String,
    parameters: Option<Vec<ParameterInfo>>,
    required_group: Option<[usize; 3]>,
}

/// A program that compiled.
pub struct Program {
    raw: opencl3::program::Program,
    device: Handle,
    /// Present if the program came from a binary.
    saved: Option<Description>,
}

impl Program {
    pub fn from_source(
        context: &Context,
        source: &str,
        options: &str,
        kind: BuildKind,
    ) -> Result<BuildOutcome> {
        let raw = opencl3::program::Program::create_from_source(&context.raw, source)
            .during("clCreateProgramWithSource")?;
        Ok(Self::build(context, raw, options, kind))
    }

    pub fn from_spirv(context: &Context, module: &[u8], options: &str) -> Result<BuildOutcome> {
        let raw = opencl3::program::Program::create_from_il(&context.raw, module)
            .during("clCreateProgramWithIL")?;
        Ok(Self::build(context, raw, options, BuildKind::Plain))
    }

    /// Loads what [`Self::save`] gave for this device, driver and options.
    pub fn restore(
        context: &Context,
        saved: SavedProgram,
        options: &str,
        kind: BuildKind,
    ) -> Option<Self> {
        let devices = [context.raw.default_device()];
        // SAFETY: the device is the context's own.
        let raw = unsafe {
            opencl3::program::Program::create_from_binary(&context.raw, &devices, &[&saved.binary])
        };
        Some(Self {
            saved: Some(saved.description),
            ..Self::build(context, raw.ok()?, options, kind).ok()?
        })
    }

    pub fn save(&self, kind: BuildKind) -> Option<SavedProgram> {
        let names = self.kernel_names().ok()?;
        if names.is_empty() {
            return None;
        }
        let binary = self.raw.get_binaries().ok()?.pop()?;
        if binary.is_empty() {
            return None;
        }

        let mut kernels = Vec::new();
        for name in names {
            let kernel = self.kernel(&name).ok()?;
            let parameters = match kind {
                BuildKind::WithParameterInfo => Some(kernel.parameters().ok()?),
                BuildKind::Plain | BuildKind::Formula => None,
            };
            kernels.push(KernelDescription {
                name,
                parameters,
                required_group: kernel.limits.required_group,
            });
        }
        let description = Description {
            kernels,
            log: self.log(),
            variable_bytes: self.variable_bytes(),
        };
        Some(SavedProgram {
            binary,
            description,
        })
    }

    /// What the compiler said of the source.
    pub fn log(&self) -> String {
        match &self.saved {
            Some(saved) => saved.log.clone(),
            None => self.raw.get_build_log(self.device.id()).unwrap_or_default(),
        }
    }

    /// The size of its program-scope variables. Only a device that offers those can tell.
    pub fn variable_bytes(&self) -> Option<usize> {
        if let Some(saved) = &self.saved {
            return saved.variable_bytes;
        }
        if self.device.max_global_variable_size().ok()? == 0 {
            return None;
        }
        self.raw
            .get_build_global_variable_total_size(self.device.id())
            .ok()
    }

    fn build(
        context: &Context,
        raw: opencl3::program::Program,
        options: &str,
        kind: BuildKind,
    ) -> BuildOutcome {
        let device = Handle::new(context.raw.default_device());
        let our_options = match kind {
            BuildKind::WithParameterInfo => "-cl-kernel-arg-info",
            BuildKind::Formula if rounds_correctly(device) => {
                "-cl-fp32-correctly-rounded-divide-sqrt"
            }
            BuildKind::Plain | BuildKind::Formula => "",
        };
        let options = CString::new(format!("{our_options} {options}").trim())
            .map_err(|_| "the options hold a NUL character")?;
        // opencl3's own `build` always asks for the kernels' names.
        let built =
            cl3::program::build_program(raw.get(), &[device.id()], &options, None, null_mut());
        match built.map_err(ClError) {
            Ok(()) => Ok(Self {
                raw,
                device,
                saved: None,
            }),
            Err(error) => match raw.get_build_log(device.id()) {
                Ok(log) if !log.trim().is_empty() => Err(log.trim().into()),
                _ => Err(error.to_string()),
            },
        }
    }

    pub fn kernel_names(&self) -> Result<Vec<String>> {
        if let Some(saved) = &self.saved {
            return Ok(saved
                .kernels
                .iter()
                .map(|kernel| kernel.name.clone())
                .collect());
        }
        // Asked for the names of no kernels, NVIDIA's driver crashes and PoCL makes one up.
        if self.raw.get_num_kernels().during("clGetProgramInfo")? == 0 {
            return Ok(Vec::new());
        }
        let names = self.raw.get_kernel_names().during("clGetProgramInfo")?;
        Ok(names
            .split([';', '\0'])
            .filter(|name| !name.is_empty())
            .map(String::from)
            .collect())
    }

    /// Makes a kernel object for one of [`Self::kernel_names`].
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let raw = opencl3::kernel::Kernel::create(&self.raw, name).during("clCreateKernel")?;
        let count = raw.num_args().during("clGetKernelInfo")?;
        let mut limits = limits(&raw, self.device.id()).during("clGetKernelWorkGroupInfo")?;
        let mut saved_parameters = None;
        if let Some(saved) = &self.saved
            && let Some(described) = saved.kernels.iter().find(|kernel| kernel.name == name)
        {
            limits.required_group = described.required_group;
            saved_parameters = described.parameters.clone();
        }
        Ok(Kernel {
            raw,
            name: name.into(),
            limits,
            saved_parameters,
            settings: vec![Setting::Unset; count as usize],
        })
    }
}

fn rounds_correctly(device: Handle) -> bool {
    device
        .single_fp_config()
        .is_ok_and(|config| config & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0)
}

fn limits(kernel: &opencl3::kernel::Kernel, device: cl_device_id) -> opencl3::Result<KernelLimits> {
    let required = <[usize; 3]>::try_from(kernel.get_compile_work_group_size(device)?);
    Ok(KernelLimits {
        largest_group: kernel.get_work_group_size(device)?,
        required_group: required.ok().filter(|extents| extents[0] != 0),
        local_memory: kernel.get_local_mem_size(device)?,
    })
}

/// What bounds a kernel's work-groups.
#[derive(Clone, Copy)]
pub struct KernelLimits {
    pub largest_group: usize,
    pub required_group: Option<[usize; 3]>,
    /// Bytes that the kernel declares itself.
    pub local_memory: u64,
}

/// Where a kernel's parameter lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AddressSpace {
    /// A pointer to device memory.
    Global,
    /// A pointer to device memory that no kernel may write.
    Constant,
    /// A pointer to a work-group's scratch memory.
    Local,
    /// A value.
    Private,
}

/// A parameter as the compiler describes it.
#[derive(Clone, Serialize, Deserialize)]
pub struct ParameterInfo {
    pub name: String,
    pub type_name: String,
    pub space: AddressSpace,
    pub is_const: bool,
}

/// What a parameter is set to.
pub enum Argument<'a> {
    Memory(&'a Memory),
    Null,
    /// A vector or a struct, by value.
    Bytes(&'a [u8]),
    Scalar(ElementBits),
    LocalBytes(usize),
}

/// What the driver was last told of a parameter. `Unset` is equal to nothing.
#[derive(Clone, Copy, PartialEq)]
enum Setting {
    Unset,
    Memory(MemoryId),
    Null,
    Scalar(ElementBits),
    LocalBytes(usize),
}

/// A kernel object, with the arguments that it was last given.
pub struct Kernel {
    pub(super) raw: opencl3::kernel::Kernel,
    pub(super) name: String,
    pub limits: KernelLimits,
    /// Present if the program came from a binary.
    saved_parameters: Option<Vec<ParameterInfo>>,
    settings: Vec<Setting>,
}

impl Kernel {
    pub fn parameter_count(&self) -> usize {
        self.settings.len()
    }

    pub fn is_parameterless(&self) -> bool {
        self.settings.is_empty()
    }

    pub fn parameters(&self) -> Result<Vec<ParameterInfo>> {
        if let Some(saved) = &self.saved_parameters {
            return Ok(saved.clone());
        }
        let mut parameters = Vec::new();
        for index in 0..self.parameter_count() as u32 {
            parameters.push(self.parameter(index).during("clGetKernelArgInfo")?);
        }
        Ok(parameters)
    }

    fn parameter(&self, index: u32) -> opencl3::Result<ParameterInfo> {
        let qualifiers = self.raw.get_arg_type_qualifier(index)?;
        Ok(ParameterInfo {
            name: self.raw.get_arg_name(index)?,
            type_name: self.raw.get_arg_type_name(index)?,
            space: match self.raw.get_arg_address_qualifier(index)? {
                CL_KERNEL_ARG_ADDRESS_GLOBAL => AddressSpace::Global,
                CL_KERNEL_ARG_ADDRESS_CONSTANT => AddressSpace::Constant,
                CL_KERNEL_ARG_ADDRESS_LOCAL => AddressSpace::Local,
                _ => AddressSpace::Private,
            },
            is_const: qualifiers & u64::from(CL_KERNEL_ARG_TYPE_CONST) != 0,
        })
    }

    /// Sets one argument, unless the kernel already has it. The caller has matched its kind
    /// with the parameter's.
    #[inline]
    pub(super) fn set(&mut self, index: usize, argument: &Argument<'_>) -> Result<()> {
        let (setting, size, value) = match argument {
            Argument::Memory(memory) => (
                Setting::Memory(memory.id),
                size_of::<cl_mem>(),
                memory.raw.as_ptr().cast_const().cast(),
            ),
            Argument::Null => (
                Setting::Null,
                size_of::<cl_mem>(),
                NO_MEMORY.as_ptr().cast(),
            ),
            Argument::Bytes(bytes) => (Setting::Unset, bytes.len(), bytes.as_ptr().cast()),
            Argument::Scalar(bits) => (
                Setting::Scalar(*bits),
                bits.bytes().len(),
                bits.bytes().as_ptr().cast(),
            ),
            Argument::LocalBytes(size) => (Setting::LocalBytes(*size), *size, std::ptr::null()),
        };
        if self.settings[index] != setting || setting == Setting::Unset {
            self.settings[index] = Setting::Unset;
            // SAFETY: `value` is null or points to `size` bytes of `argument`, which the driver
            // copies. `&mut self` keeps other threads off the kernel object.
            unsafe { set_kernel_arg(self.raw.get(), index as u32, size, value) }
                .during("clSetKernelArg")?;
            self.settings[index] = setting;
        }
        Ok(())
    }
}
