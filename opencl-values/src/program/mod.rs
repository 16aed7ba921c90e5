//! Compiled programs and their kernels.

mod compile;
mod signature;
mod typedefs;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

pub use signature::Parameter;

use crate::device::Entry;
use crate::driver::KernelLimits;
use crate::{Device, Error, Result};

/// The most bytes of source that a file may hold.
const LARGEST_FILE: u64 = 64 << 20;

/// The first bytes of a SPIR-V module, in either byte order.
const SPIRV_MAGIC: [[u8; 4]; 2] = [[3, 2, 0x23, 7], [7, 0x23, 2, 3]];

/// OpenCL C, compiled for one device.
///
/// A kernel is native code. Its arguments are checked against its signature, but nothing can
/// stop it from indexing past their ends, which on a CPU device overwrites the host's memory.
#[derive(Clone, Debug)]
pub struct Program {
    name: Arc<str>,
    device: Device,
    kernels: Arc<[Kernel]>,
}

impl Program {
    /// Compiles `source`. Messages and the compiler's log call it `name`.
    pub fn from_source(device: Device, name: &str, source: &str) -> Result<Self> {
        if source.contains('\0') {
            let cause = "it holds a NUL character".into();
            return Err(Error::ProgramFile { path: name.into(), cause });
        }
        let source = source.trim_start_matches('\u{feff}');
        let mut kernels = Vec::new();
        for (name, kernel) in compile::kernels(device, name, source)? {
            let parameters = kernel.parameters()?.into_iter().map(Parameter::new).collect();
            let limits = kernel.limits;
            let entry = Arc::new(Entry::new(name, kernel));
            kernels.push(Compiled { device, entry, parameters, limits });
        }
        resolve_typedefs(device, source, &mut kernels)?;
        let kernels = kernels.into_iter().map(|kernel| Kernel(Arc::new(kernel))).collect();
        Ok(Self { name: name.into(), device, kernels })
    }

    /// Reads and compiles a file of OpenCL C.
    pub fn from_file(device: Device, path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let source =
            read_source(path).map_err(|cause| Error::ProgramFile { path: path.into(), cause })?;
        Self::from_source(device, &path.to_string_lossy(), &source)
    }

    /// The device that the program was compiled for.
    pub fn device(&self) -> Device {
        self.device
    }

    /// All kernels of the program.
    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    /// The kernel with this name.
    pub fn kernel(&self, name: &str) -> Result<&Kernel> {
        self.kernels.iter().find(|kernel| kernel.name() == name).ok_or_else(|| {
            Error::UnknownKernel {
                program: self.name.to_string(),
                name: name.into(),
                known: self.kernels.iter().map(|kernel| kernel.name().into()).collect(),
            }
        })
    }
}

fn read_source(path: &Path) -> Result<String, String> {
    const SPIRV: &str = "SPIR-V is not supported; give OpenCL C source";
    if path.extension().is_some_and(|extension| extension == "spv") {
        return Err(SPIRV.into());
    }
    let metadata = path.metadata().map_err(|error| error.to_string())?;
    if !metadata.is_file() {
        return Err("it is not a plain file".into());
    }
    if metadata.len() > LARGEST_FILE {
        return Err(format!("it is larger than {} MiB", LARGEST_FILE >> 20));
    }
    match std::fs::read(path).map_err(|error| error.to_string())? {
        bytes if bytes.is_empty() => Err("it is empty".into()),
        bytes if SPIRV_MAGIC.iter().any(|magic| bytes.starts_with(magic)) => Err(SPIRV.into()),
        bytes if bytes.contains(&0) => Err("it is binary or UTF-16; save it as UTF-8".into()),
        bytes => Ok(String::from_utf8_lossy(&bytes).into_owned()),
    }
}

fn resolve_typedefs(device: Device, source: &str, kernels: &mut [Compiled]) -> Result<()> {
    let unknown: Vec<_> = (kernels.iter_mut().flat_map(|kernel| &mut kernel.parameters))
        .filter(|it| it.number.is_none() && typedefs::may_be_number(&it.type_name))
        .collect();
    let mut names: Vec<_> = unknown.iter().map(|parameter| parameter.type_name.clone()).collect();
    names.sort();
    names.dedup();
    if !names.is_empty() {
        let resolved = typedefs::resolve(device, source, &names)?;
        for parameter in unknown {
            parameter.number = resolved.get(&parameter.type_name).copied();
        }
    }
    Ok(())
}

/// A kernel of a [`Program`]. It prints as its declaration, and any thread may use it.
#[derive(Clone)]
pub struct Kernel(pub(crate) Arc<Compiled>);

pub(crate) struct Compiled {
    device: Device,
    parameters: Box<[Parameter]>,
    pub entry: Arc<Entry>,
    pub limits: KernelLimits,
}

impl Kernel {
    /// The name in the source.
    pub fn name(&self) -> &str {
        &self.0.entry.name
    }

    /// The parameters in order.
    pub fn parameters(&self) -> &[Parameter] {
        &self.0.parameters
    }

    /// The device that the kernel runs on.
    pub fn device(&self) -> Device {
        self.0.device
    }

    /// The most work-items that one of its groups can have.
    pub fn largest_group(&self) -> usize {
        self.0.limits.largest_group
    }
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parameters: Vec<_> = self.parameters().iter().map(Parameter::to_string).collect();
        write!(out, "{}({})", self.name(), parameters.join(", "))
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Kernel({self})")
    }
}
